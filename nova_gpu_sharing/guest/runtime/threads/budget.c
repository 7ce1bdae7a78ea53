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
/* Past this time from the last wait, the team's steps are too long for a cold start to matter. */
#define BUSY_NS (20 * HS_MS)
/*
 * A stall in spite of thrift, even a short one, adds a step to the fast in each
 * cycle. Cycles are about as long as a quota's period, which evens them out.
 */
#define SHORT_STALL_NS (600 * HS_US)
#define CYCLE_NS (16 * HS_MS)
#define FAST_STEP_NS (4 * HS_MS)
#define FAST_DECAY 256

#define GET(field) atomic_load_explicit(&budget->field, memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&budget->field, value, memory_order_relaxed)

bool hs_budget_is_thrifty(const struct hs_budget *budget, int64_t now_ns)
{
	return now_ns < GET(stalled_ns) + GET(thrift_ns);
}

static int64_t fast_ns(const struct hs_budget *budget, int64_t now_ns)
{
	return hs_max(GET(fast_ns) - (now_ns - GET(fast_set_ns)) / FAST_DECAY, 0);
}

bool hs_budget_is_fasting(const struct hs_budget *budget, int64_t now_ns)
{
	return hs_budget_is_thrifty(budget, now_ns) && now_ns % CYCLE_NS < fast_ns(budget, now_ns);
}

bool hs_budget_is_ample(const struct hs_budget *budget, int64_t now_ns)
{
	return now_ns < GET(waited_ns) + BUSY_NS && !hs_budget_is_thrifty(budget, now_ns);
}

int64_t hs_budget_margin_ns(const struct hs_budget *budget)
{
	return GET(margin_ns);
}

static void begin_thrift(struct hs_budget *budget, int64_t ready_ns, int64_t ran_ns)
{
	const bool recurs = GET(thrift_ns) && hs_budget_is_thrifty(budget, ready_ns - SOON_NS);

	SET(thrift_ns, recurs ? hs_min(4 * GET(thrift_ns), LONGEST_THRIFT_NS) : SHORTEST_THRIFT_NS);
	SET(stalled_ns, ran_ns);
	if (recurs)
		SET(margin_ns, 0);
}

void hs_budget_note_delay(struct hs_budget *budget, int64_t ready_ns, int64_t ran_ns)
{
	const int64_t delay_ns = ran_ns - ready_ns;

	/* Several threads report the same stall. */
	if (delay_ns < SHORT_STALL_NS || delay_ns > LONGEST_STALL_NS ||
	    ready_ns < hs_max(GET(stalled_ns), GET(fast_set_ns)))
		return;
	/* It does not prolong the thrift, or a noisy machine would keep that up for ever. */
	if (hs_budget_is_thrifty(budget, ready_ns) && !GET(margin_ns)) {
		SET(fast_ns, hs_min(fast_ns(budget, ran_ns) + FAST_STEP_NS, CYCLE_NS));
		SET(fast_set_ns, ran_ns);
	} else if (delay_ns >= SHORTEST_STALL_NS) {
		begin_thrift(budget, ready_ns, ran_ns);
	}
}

void hs_budget_note_wait(struct hs_budget *budget, bool was_late, int64_t now_ns)
{
	const int64_t margin_ns = GET(margin_ns);

	if (hs_budget_is_thrifty(budget, now_ns))
		return;
	SET(waited_ns, now_ns);
	SET(margin_ns,
	    was_late ? hs_min(margin_ns + margin_ns / 8 + MARGIN_STEP_NS, GREATEST_MARGIN_NS)
		     : margin_ns - margin_ns / MARGIN_DECAY);
}
