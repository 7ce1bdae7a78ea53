// SPDX-License-Identifier: Apache-2.0
#include "policy/backlog.h"

#include "os/clock.h"

/* Several times what a launch costs when there is room. */
#define STALL_NS (15 * HS_US)
/* A thousand of the shortest kernels take longer than this. */
#define SHORTEST_REST_NS HS_MS
#define LONGEST_REST_NS (100 * HS_MS)

enum {
	/* A stall lasts one kernel at most, so a rest frees a small part of the queue. */
	REST_PER_STALL = 32,
	/* Stalls further apart than this have another cause. */
	STALL_DISTANCE = 512,
	GREATEST_PENALTY = 4096,
};

int64_t hs_backlog_launched(struct hs_backlog *backlog, int64_t took_ns)
{
	int64_t shortest_ns = took_ns;

	if (took_ns < STALL_NS) {
		if (++backlog->launches_since_stall > STALL_DISTANCE)
			backlog->stalls = 0;
		return 0;
	}
	backlog->launches_since_stall = 0;
	backlog->stall_ns[backlog->stalls++ % HS_BACKLOG_STALLS] = took_ns;
	if (backlog->stalls < HS_BACKLOG_STALLS)
		return 0;
	if (backlog->stalls_to_skip) {
		backlog->stalls_to_skip--;
		return 0;
	}
	for (int i = 0; i < HS_BACKLOG_STALLS; i++)
		shortest_ns = hs_min(shortest_ns, backlog->stall_ns[i]);
	return hs_min(hs_max(shortest_ns * REST_PER_STALL, SHORTEST_REST_NS), LONGEST_REST_NS);
}

void hs_backlog_rested(struct hs_backlog *backlog, bool starved)
{
	if (starved) {
		backlog->penalty = (unsigned int)hs_min(4 * backlog->penalty + 16, GREATEST_PENALTY);
		backlog->stalls_to_skip = backlog->penalty;
	} else if (backlog->penalty) {
		backlog->penalty--;
	}
}
