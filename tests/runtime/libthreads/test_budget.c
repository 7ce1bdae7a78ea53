// SPDX-License-Identifier: Apache-2.0
/* How much a process may poll, and how long a loop with a limit may sleep, on a fake clock. */
#include "base/clock.h"
#include "base/wake_delay.h"
#include "libthreads/policy/bounded_loop.h"
#include "libthreads/policy/poll_budget.h"
#include "tests/runtime/check.h"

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
	CHECK(!hs_budget_is_backed_off(&budget, now_ns));
	stall(HS_SECOND);
	CHECK(!hs_budget_is_backed_off(&budget, now_ns));
}

TEST(a_lone_stall_is_soon_forgotten_however_many_threads_see_it)
{
	wait_often(1000, true);
	stall(4 * HS_MS);
	for (int thread = 0; thread < 16; thread++)
		hs_budget_note_delay(&budget, now_ns - 3 * HS_MS, now_ns + thread);
	CHECK(hs_budget_is_backed_off(&budget, now_ns));
	CHECK(!hs_budget_is_backed_off(&budget, now_ns + 30 * HS_MS));
	CHECK_EQUAL(hs_budget_margin_ns(&budget), 300 * HS_US);
}

static int percent_of_next(int64_t length_ns, bool (*holds)(const struct hs_budget *, int64_t))
{
	int count = 0;

	for (int i = 0; i < 100; i++)
		count += holds(&budget, now_ns + length_ns * i / 100);
	return count;
}

/* As a quota does. Returns the stalls in ten seconds. */
static int stall_whenever_it_polls(void)
{
	int stalls = 0;

	for (const int64_t end_ns = now_ns + 10 * HS_SECOND; now_ns < end_ns; now_ns += HS_MS) {
		wait_often(10, true);
		if (!hs_budget_is_backed_off(&budget, now_ns)) {
			stall(4 * HS_MS);
			stalls++;
		}
	}
	return stalls;
}

TEST(stalls_that_recur_end_the_polling_until_they_stop)
{
	CHECK_WITHIN(stall_whenever_it_polls(), 8, 12);
	CHECK_EQUAL(hs_budget_margin_ns(&budget), 0);
	CHECK(hs_budget_is_backed_off(&budget, now_ns) &&
	      !hs_budget_has_time_to_spare(&budget, now_ns));
	CHECK_EQUAL(percent_of_next(16 * HS_MS, hs_budget_skips_polling), 0);
	CHECK(!hs_budget_is_backed_off(&budget, now_ns + 2 * HS_SECOND));
}

TEST(stalls_that_backoff_does_not_cure_do_not_keep_it_up)
{
	stall_whenever_it_polls();
	for (int i = 0; i < 10; i++, now_ns += 600 * HS_MS)
		stall(4 * HS_MS);
	CHECK(!hs_budget_is_backed_off(&budget, now_ns - 500 * HS_MS));
}

TEST(each_stall_in_spite_of_backoff_lengthens_the_time_without_polling_which_then_wears_off)
{
	stall_whenever_it_polls();
	while (hs_budget_is_backed_off(&budget, now_ns))
		now_ns += HS_MS;
	stall(4 * HS_MS);
	for (int quarters = 1; quarters <= 3; quarters++) {
		now_ns += HS_MS;
		stall(HS_MS);
		CHECK_WITHIN(percent_of_next(16 * HS_MS, hs_budget_skips_polling),
			     25 * quarters - 2, 25 * quarters + 1);
	}
	now_ns += HS_SECOND;
	CHECK_WITHIN(percent_of_next(16 * HS_MS, hs_budget_skips_polling), 48, 52);
}

TEST(only_a_team_with_short_steps_keeps_its_cores_warm)
{
	CHECK(!hs_budget_has_time_to_spare(&budget, now_ns));
	wait_often(1, false);
	CHECK(hs_budget_has_time_to_spare(&budget, now_ns + 5 * HS_MS));
	CHECK(!hs_budget_has_time_to_spare(&budget, now_ns + 50 * HS_MS));
}

static struct hs_wake_model model;

/* The naps in each 100 sleeps of 500 us, over two seconds, if long naps end this late. */
static int64_t count_naps(int64_t cold_ns)
{
	int64_t naps = 0;

	for (int i = 0; i < 4000; i++) {
		for (int64_t left_ns = 500 * HS_US, nap_ns; left_ns; left_ns -= nap_ns, naps++) {
			nap_ns = hs_wake_nap_ns(&model, left_ns, now_ns);
			hs_wake_learn(&model, nap_ns, nap_ns < 200 * HS_US ? 6 * HS_US : cold_ns);
			now_ns += nap_ns;
		}
	}
	return naps / 40;
}

TEST(naps_are_short_only_while_long_ones_end_late)
{
	for (int round = 0; round < 2; round++) {
		count_naps(8 * HS_US);
		CHECK_WITHIN(count_naps(8 * HS_US), 100, 110);
		count_naps(40 * HS_US);
		CHECK_WITHIN(count_naps(40 * HS_US), 380, 400);
	}
}

TEST(a_loop_that_always_reaches_its_limit_is_hardly_slowed)
{
	const int64_t spin_ns = 50 * HS_US;
	struct hs_bounded_loop limit = {0};
	int64_t slept_ns = 0;

	for (int i = 0; i < 10000; i++) {
		const int64_t allowance_ns = hs_bounded_loop_allowance_ns(&limit);

		slept_ns += allowance_ns;
		hs_bounded_loop_learn(&limit, allowance_ns + spin_ns, spin_ns);
	}
	CHECK_WITHIN(slept_ns, 0, 10000 * spin_ns / 200);
}

TEST(a_loop_that_is_released_in_time_sleeps_after_two_waits)
{
	struct hs_bounded_loop limit = {0};

	hs_bounded_loop_learn(&limit, HS_MS, HS_MS);
	hs_bounded_loop_learn(&limit, HS_MS, HS_MS);
	for (int i = 0; i < 100; i++) {
		CHECK_WITHIN(hs_bounded_loop_allowance_ns(&limit), HS_MS, 2 * HS_MS);
		hs_bounded_loop_learn(&limit, HS_MS, 20 * HS_US);
	}
}
