// SPDX-License-Identifier: Apache-2.0
/* Holds a launch back while the job is ahead of its share, and tells the others how the job stands.
 */
#pragma once

#include "cuda/probe.h"

struct hs_turn {
	/* NULL if there is nobody to take turns with. */
	struct hs_gpu *gpu;
	struct hs_sample *sample;
	int64_t started_ns;
	uint64_t launches;
	bool is_watching;
	/* hs_turn_after_launch has something to do. */
	bool has_more;
};

/* Returns how long the thread waited for other jobs. */
int64_t hs_turn_before_launch(struct hs_turn *turn, CUstream stream, uint64_t what, uint64_t size);
void hs_turn_after_launch(struct hs_turn *turn, CUstream stream, CUresult result);

/* Around a call that may wait. `ended` is the work that has ended for sure, or NULL. */
void hs_turn_before_wait(struct hs_turn *turn, struct hs_target target);
void hs_turn_after_wait(struct hs_turn *turn, const struct hs_target *ended);

void hs_turn_recorded(CUevent event, CUstream stream);
void hs_turn_queried(struct hs_target target, CUresult result);
