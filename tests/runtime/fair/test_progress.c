// SPDX-License-Identifier: Apache-2.0
/* What a process believes of its own work, on a fake clock. */
#include "fair/policy/progress.h"
#include "tests/runtime/check.h"

static struct hs_costs costs;
static struct hs_progress progress;
static int64_t now_ns = HS_SECOND;

static int64_t claimed_ns(void)
{
	return hs_progress_claim_until_ns(&progress) - now_ns;
}

static void launch(int64_t cost_ns)
{
	hs_progress_called(&progress, now_ns);
	hs_progress_expect(&progress, cost_ns, now_ns);
	hs_progress_launched(&progress, cost_ns, now_ns);
}

static void launch_and_wait(int64_t cost_ns, int64_t took_ns)
{
	launch(cost_ns);
	hs_progress_watch(&progress, now_ns);
	hs_progress_watched(&progress, now_ns += took_ns);
	hs_progress_ended(&progress, now_ns);
}

TEST(a_cost_is_learnt_and_lent_to_other_sizes)
{
	CHECK_EQUAL(hs_costs_guess(&costs, 1, 1).time_ns, HS_UNKNOWN_COST_NS);
	hs_costs_add(&costs, 1, 1, 50 * HS_MS);
	hs_costs_add(&costs, 1, 1, 20 * HS_US);
	CHECK_EQUAL(hs_costs_guess(&costs, 1, 1).time_ns, 20 * HS_US);
	CHECK_EQUAL(hs_costs_guess(&costs, 1, 2).time_ns, 20 * HS_US);
	CHECK(hs_progress_wants_sample(&progress, hs_costs_guess(&costs, 1, 2)));
}

TEST(one_odd_sample_does_not_move_a_cost_and_two_do)
{
	for (int i = 0; i < 3; i++)
		hs_costs_add(&costs, 1, 1, 20 * HS_US);
	hs_costs_add(&costs, 1, 1, 2 * HS_MS);
	CHECK_EQUAL(hs_costs_guess(&costs, 1, 1).time_ns, 20 * HS_US);
	hs_costs_add(&costs, 1, 1, 2 * HS_MS);
	CHECK_EQUAL(hs_costs_guess(&costs, 1, 1).time_ns, 2 * HS_MS);
}

TEST(sizes_that_never_come_again_do_not_push_out_what_is_known)
{
	hs_costs_add(&costs, 1, 1, 20 * HS_US);
	for (uint64_t size = 2; size < 10 * HS_COSTS; size++)
		CHECK_EQUAL(hs_costs_guess(&costs, 1, size).time_ns, 20 * HS_US);
	CHECK_EQUAL(hs_costs_guess(&costs, 1, 1).samples, 1);
}

TEST(few_short_kernels_are_sampled_and_every_long_one)
{
	const struct hs_cost brief = {.time_ns = 20 * HS_US, .samples = HS_COST_SAMPLES};
	int samples = 0;

	for (int i = 0; i < 100000; i++) {
		if (hs_progress_wants_sample(&progress, brief))
			samples++, hs_progress_sampled(&progress);
		launch(brief.time_ns);
	}
	CHECK_WITHIN(samples, 500, 1000);
	CHECK(hs_progress_wants_sample(
		&progress, (struct hs_cost){.time_ns = 5 * HS_MS, .samples = HS_COST_SAMPLES}));
}

TEST(a_claim_covers_short_gaps_that_are_usual_and_not_sleeps)
{
	launch_and_wait(HS_MS, HS_MS);
	now_ns += 20 * HS_MS;
	launch_and_wait(HS_MS, HS_MS);
	now_ns += 400 * HS_US;
	launch_and_wait(HS_MS, HS_MS);
	CHECK_WITHIN(claimed_ns(), 1, 100 * HS_US);
	now_ns += 400 * HS_US;
	launch_and_wait(HS_MS, HS_MS);
	CHECK_WITHIN(claimed_ns(), 400 * HS_US, HS_MS);
	CHECK_EQUAL(hs_progress_pace(&progress), HS_STEADY);
}

TEST(a_job_that_launches_slower_than_the_gpu_works_claims_it_only_while_it_waits)
{
	for (int i = 0; i < 200; i++) {
		launch(30 * HS_US);
		CHECK(claimed_ns() <= 0 && hs_progress_pace(&progress) == HS_LOOSE);
		now_ns += 50 * HS_US;
	}
	hs_progress_watch(&progress, now_ns);
	CHECK_WITHIN(claimed_ns(), HS_MS, HS_NEVER);
}

TEST(a_job_that_launches_faster_claims_the_gpu_until_its_work_ends)
{
	for (int i = 0; i < 200; i++, now_ns += 5 * HS_US)
		launch(30 * HS_US);
	CHECK_EQUAL(hs_progress_pace(&progress), HS_STEADY);
	CHECK_WITHIN(claimed_ns(), 5 * HS_MS, 6 * HS_MS);
}

TEST(a_job_is_long_until_its_long_kernel_has_ended)
{
	launch(HS_SECOND), launch(HS_MS);
	CHECK_EQUAL(hs_progress_pace(&progress), HS_LONG);
	now_ns += HS_SECOND;
	launch(HS_MS);
	CHECK(hs_progress_pace(&progress) != HS_LONG);
}

TEST(a_hung_kernel_keeps_its_claim_for_under_100_ms)
{
	launch(HS_MS);
	hs_progress_watch(&progress, now_ns);
	CHECK_WITHIN(claimed_ns(), HS_MS, 90 * HS_MS);

	const int64_t held_ns = claimed_ns();

	hs_progress_observed(&progress, (struct hs_pending){.count = 1}, now_ns + 50 * HS_MS);
	CHECK_EQUAL(claimed_ns(), held_ns);
}

static bool is_coupled_after(int steps, int64_t took_ns)
{
	while (steps--)
		launch_and_wait(HS_MS, took_ns);
	return hs_progress_pace(&progress) == HS_COUPLED;
}

TEST(work_that_is_overdue_only_while_others_are_held_is_coupled)
{
	CHECK(!is_coupled_after(1, 100 * HS_MS));
	CHECK(is_coupled_after(1, 100 * HS_MS) && !progress.coupling.is_confirmed);
	CHECK(!is_coupled_after(2001, HS_MS));
	CHECK(is_coupled_after(1, 100 * HS_MS) && progress.coupling.is_confirmed);
	CHECK(is_coupled_after(19000, HS_MS));
}

TEST(work_that_is_overdue_whatever_the_others_do_is_not_coupled)
{
	CHECK(!is_coupled_after(5, 100 * HS_MS));
	for (int i = 0; i < 500; i++)
		CHECK(!is_coupled_after(1, 100 * HS_MS));
}

TEST(kernels_that_were_never_timed_may_take_any_time)
{
	for (int i = 0; i < 2; i++)
		launch_and_wait(HS_UNKNOWN_COST_NS, HS_SECOND);
	CHECK(hs_progress_pace(&progress) != HS_COUPLED);
}

TEST(a_long_kernel_that_others_stretch_is_not_overdue)
{
	for (int i = 0; i < 5; i++)
		launch_and_wait(100 * HS_MS, 330 * HS_MS);
	CHECK_EQUAL(progress.coupling.overruns, 0);
	CHECK_EQUAL(hs_progress_pace(&progress), HS_LONG);
}
