// SPDX-License-Identifier: Apache-2.0
/* How long each kernel or graph takes on the GPU, from a few samples of it. */
#pragma once

#include <stdint.h>

#include "base/clock.h"

/* So long that two launches that were never timed fill the queue. */
#define HS_UNKNOWN_COST_NS (8 * HS_MS)
#define HS_MOST_COST_NS (60 * HS_SECOND)

enum { HS_COSTS = 4096, HS_COST_SAMPLES = 3 };

/* All zeroes is a fresh table. */
struct hs_costs {
	struct hs_cost {
		uint64_t key;
		int64_t time_ns;
		/* The last two samples, the later first. */
		int64_t took_ns[2];
		unsigned int samples;
	} entries[HS_COSTS];
};

/* A size that was never timed borrows the time of another, and has no samples. */
struct hs_cost hs_costs_guess(struct hs_costs *costs, uint64_t what, uint64_t size);
void hs_costs_add(struct hs_costs *costs, uint64_t what, uint64_t size, int64_t took_ns);
