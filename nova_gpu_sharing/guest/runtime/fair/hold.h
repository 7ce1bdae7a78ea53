// SPDX-License-Identifier: Apache-2.0
/* Keeps a launch waiting, for the GPU to catch up or for the job's turn. */
#pragma once

#include "fair/gpu.h"

/* One launch that is being held back. */
struct hs_hold {
	struct hs_gpu *gpu;
	CUstream stream;
	int64_t now_ns;
	int64_t paused_ns;
	int64_t spun_for_turn_ns;
};

/* Called under the GPU's lock, which it drops while it sleeps. */
void hs_hold_as_needed(struct hs_hold *hold, int64_t cost_ns);
