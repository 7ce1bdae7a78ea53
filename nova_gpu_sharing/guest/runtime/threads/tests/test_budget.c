// SPDX-License-Identifier: Apache-2.0
/* How much a process may poll, and how long a loop with a limit may sleep, on a fake clock. */
#include "os/clock.h"
#include "tests/check.h"
#include "threads/budget.h"
#include "threads/limit.h"

static struct hs_budget budget;
static int64_t now_ns = HS_SECOND;

static void wait_often(int count, bool is_late)
{
	for (int i = 0; i < count; i++)
		hs_budget_note_wait(&budget, is_late, now_ns);
}

static void stall(int64_t length_ns)
{
	now_ns += length_ns;
	hs_budget_note_delay(&budget, now_ns - length_ns, now_ns);
}

TEST(the_margin_follows_lateness_within_bounds)
{
	wait_often(1000, true);
	CHECK_EQUAL(hs_budget_margin_ns(&budget), 300 * HS_US);
	wait_often(10000, false);
	CHECK_WITHIN(hs_budget_margin_ns(&budget), 0, 2 * HS_US);
}

TEST(a_slow_wake_up_or_a_stop_is_no_stall)
{
	stall(500 * HS_US);
	CHECK(!hs_budget_is_thrifty(&budget, now_ns));
	stall(HS_SECOND);
	CHECK(!hs_budget_is_thrifty(&budget, now_ns));
}

TEST(a_lone_stall_is_soon_forgotten_however_many_threads_see_it)
{
	wait_often(1000, true);
	stall(4 * HS_MS);
	for (int thread = 0; thread < 16; thread++)
		hs_budget_note_delay(&budget, now_ns - 3 * HS_MS, now_ns + thread);
	CHECK(hs_budget_is_thrifty(&budget, now_ns));
	CHECK(!hs_budget_is_thrifty(&budget, now_ns + 30 * HS_MS));
	CHECK_EQUAL(hs_budget_margin_ns(&budget), 300 * HS_US);
}

TEST(stalls_that_recur_end_the_polling_until_they_stop)
{
	wait_often(1000, true);
	for (int i = 0; i < 100; i++, now_ns += 10 * HS_MS)
		stall(4 * HS_MS);
	wait_often(1000, true);
	CHECK_EQUAL(hs_budget_margin_ns(&budget), 0);
	CHECK(hs_budget_is_thrifty(&budget, now_ns + HS_SECOND));
	CHECK(!hs_budget_is_thrifty(&budget, now_ns + 2 * HS_SECOND));
}

TEST(a_loop_that_always_reaches_its_limit_is_hardly_slowed)
{
	const int64_t spin_ns = 50 * HS_US;
	struct hs_limit limit = {0};
	int64_t slept_ns = 0;

	for (int i = 0; i < 10000; i++) {
		const int64_t allowance_ns = hs_limit_allowance_ns(&limit);

		slept_ns += allowance_ns;
		hs_limit_learn(&limit, allowance_ns + spin_ns, spin_ns);
	}
	CHECK_WITHIN(slept_ns, 0, 10000 * spin_ns / 200);
}

TEST(a_loop_that_is_released_in_time_sleeps_after_two_waits)
{
	struct hs_limit limit = {0};

	hs_limit_learn(&limit, HS_MS, HS_MS);
	hs_limit_learn(&limit, HS_MS, HS_MS);
	for (int i = 0; i < 100; i++) {
		CHECK_WITHIN(hs_limit_allowance_ns(&limit), HS_MS, 2 * HS_MS);
		hs_limit_learn(&limit, HS_MS, 20 * HS_US);
	}
}
