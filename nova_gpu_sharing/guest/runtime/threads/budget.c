// SPDX-License-Identifier: Apache-2.0
#include "threads/budget.h"

#include "os/clock.h"

#define MARGIN_STEP_NS (4 * HS_US)
#define GREATEST_MARGIN_NS (300 * HS_US)
/* Against growth by an eighth, this settles where under one wait in 100 is late. */
#define MARGIN_DECAY 1024
/* An idle CPU wakes sooner than the first; past the second, the process was stopped. */
#define SHORTEST_STALL_NS (1500 * HS_US)
#define LONGEST_STALL_NS (100 * HS_MS)
/* A lone stall may be chance. Each that follows soon lengthens the thrift. */
#define SHORTEST_THRIFT_NS (20 * HS_MS)
#define LONGEST_THRIFT_NS (1280 * HS_MS)
#define SOON_NS (200 * HS_MS)

#define GET(field) atomic_load_explicit(&budget->field, memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&budget->field, value, memory_order_relaxed)

bool hs_budget_is_thrifty(const struct hs_budget *budget, int64_t now_ns)
{
	return now_ns < GET(stalled_ns) + GET(thrift_ns);
}

int64_t hs_budget_margin_ns(const struct hs_budget *budget)
{
	return GET(margin_ns);
}

void hs_budget_note_delay(struct hs_budget *budget, int64_t ready_ns, int64_t ran_ns)
{
	/* Several threads report the same stall. */
	if (ran_ns - ready_ns < SHORTEST_STALL_NS || ran_ns - ready_ns > LONGEST_STALL_NS ||
	    ready_ns < GET(stalled_ns))
		return;

	const bool recurs = GET(thrift_ns) && hs_budget_is_thrifty(budget, ready_ns - SOON_NS);

	SET(thrift_ns, recurs ? hs_min(4 * GET(thrift_ns), LONGEST_THRIFT_NS) : SHORTEST_THRIFT_NS);
	SET(stalled_ns, ran_ns);
	if (recurs)
		SET(margin_ns, 0);
}

void hs_budget_note_wait(struct hs_budget *budget, bool was_late, int64_t now_ns)
{
	const int64_t margin_ns = GET(margin_ns);

	if (hs_budget_is_thrifty(budget, now_ns))
		return;
	SET(margin_ns,
	    was_late ? hs_min(margin_ns + margin_ns / 8 + MARGIN_STEP_NS, GREATEST_MARGIN_NS)
		     : margin_ns - margin_ns / MARGIN_DECAY);
}
