// SPDX-License-Identifier: Apache-2.0
#include "policy/backlog.h"

#include "os/clock.h"

/* Several times what a launch costs when there is room. */
#define STALL_NS (15 * HS_US)
/* A thousand of the shortest kernels take longer than this. */
#define SHORTEST_REST_NS HS_MS
#define LONGEST_REST_NS (100 * HS_MS)

#define ENOUGH_EVIDENCE_NS (2 * HS_MS)
/* One long stall may be a lost time slice, or a module being loaded. */
#define EVIDENCE_PER_STALL_NS (250 * HS_US)

enum {
	/* A stall lasts one kernel at most, so a rest frees a small part of the queue. */
	REST_PER_STALL = 32,
	/* This many launches without a stall, and the queue is no longer full. */
	STALL_DISTANCE = 512,
	TIME_ALL_AFTER_STALL = 16,
	TIME_EVERY = 8,
	MOST_MISTAKES = 10,
};

bool hs_backlog_wants_timing(struct hs_backlog *backlog)
{
	if (++backlog->launches_since_stall > STALL_DISTANCE)
		backlog->is_full = false;
	return backlog->is_full || backlog->launches_since_stall <= TIME_ALL_AFTER_STALL ||
	       backlog->launches_since_stall % TIME_EVERY == 0;
}

int64_t hs_backlog_launched(struct hs_backlog *backlog, int64_t started_ns, int64_t now_ns)
{
	int64_t stall_ns = now_ns - started_ns;

	if (stall_ns < STALL_NS)
		return 0;
	backlog->evidence_ns =
		hs_max(backlog->evidence_ns - (started_ns - backlog->stalled_until_ns), 0) +
		hs_min(stall_ns, EVIDENCE_PER_STALL_NS);
	backlog->stalled_until_ns = now_ns;
	backlog->launches_since_stall = 0;
	backlog->stall_ns[backlog->stalls++ % HS_BACKLOG_STALLS] = stall_ns;
	if (backlog->evidence_ns >= ENOUGH_EVIDENCE_NS << backlog->mistakes)
		backlog->is_full = true;
	if (!backlog->is_full)
		return 0;
	for (int i = 0; i < HS_BACKLOG_STALLS; i++)
		stall_ns = hs_min(stall_ns, backlog->stall_ns[i]);
	return hs_min(hs_max(stall_ns * REST_PER_STALL, SHORTEST_REST_NS), LONGEST_REST_NS);
}

void hs_backlog_starved(struct hs_backlog *backlog)
{
	backlog->is_full = false;
	backlog->evidence_ns = 0;
	if (backlog->mistakes < MOST_MISTAKES)
		backlog->mistakes++;
}
