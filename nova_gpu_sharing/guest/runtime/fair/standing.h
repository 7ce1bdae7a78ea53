// SPDX-License-Identifier: Apache-2.0
/* What a process tells one GPU's queue, and what it may do. All are called under the lock. */
#pragma once

#include "fair/gpu.h"

/* Writes the progress in the registration. The first sets a shorter claim, to end a turn. */
void hs_tell_claiming(struct hs_gpu *gpu, int64_t claim_until_ns, int64_t now_ns);
void hs_tell(struct hs_gpu *gpu, int64_t now_ns);

/* Learns from the samples that have ended, and notes what a new one stands for. */
struct hs_pending hs_collect(struct hs_gpu *gpu, int64_t now_ns);
void hs_describe_sample(struct hs_gpu *gpu, struct hs_sample *sample, void *stream, int64_t now_ns);

struct hs_decision hs_step(struct hs_gpu *gpu);
/* A job that goes ahead without asking tells the others afterwards, while the GPU works. */
bool hs_owes_step(const struct hs_gpu *gpu, int64_t now_ns);

bool hs_claims(const struct hs_gpu *gpu, int64_t now_ns);
bool hs_holds_turn(const struct hs_gpu *gpu);
/* It holds the turn, and a launch would start before the turn's end. */
bool hs_is_in_turn(const struct hs_gpu *gpu, int64_t now_ns);
bool hs_needs_no_turn(const struct hs_gpu *gpu, int64_t now_ns);

/* How much work it may have in hand, and whether it has more. */
int64_t hs_depth_ns(const struct hs_gpu *gpu, int64_t now_ns);
bool hs_is_deep(const struct hs_gpu *gpu, int64_t now_ns);
