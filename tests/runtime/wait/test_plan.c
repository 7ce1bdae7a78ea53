// SPDX-License-Identifier: Apache-2.0
/* The wait policy on a fake clock, against a fake GPU and a fake scheduler. */
#include <stdlib.h>

#include "base/clock.h"
#include "tests/runtime/check.h"
#include "wait/policy/plan.h"

#define QUERY_NS HS_US
#define SLEEP_COST_NS (4 * HS_US)
#define BLOCK_DELAY_NS (80 * HS_US)

static struct hs_history history;
static struct hs_wake_model wake;
static enum hs_policy policy = HS_ADAPTIVE;
static int64_t now_ns = HS_SECOND, running_since_ns = HS_SECOND;
static int64_t wake_delay_ns = 8 * HS_US;
/* What a sleep of 200 us or more adds to that. */
static int64_t deep_delay_ns;
/* CPU work between the launch and the wait. */
static int64_t overlap_ns;
static bool in_query_loop;

struct cost {
	int64_t late_ns;
	int64_t cpu_ns;
	int64_t longest_sleep_ns;
	int blocks;
};

static int64_t between(int64_t least, int64_t most)
{
	return least + random() % (most - least + 1);
}

static void spin_until(struct cost *cost, int64_t end_ns)
{
	cost->cpu_ns += hs_max(end_ns - now_ns, 0);
	now_ns = hs_max(now_ns, end_ns);
}

/* Returns whether the rest was handed over to the driver. */
static bool follow(struct hs_plan *plan, struct cost *cost, int64_t end_ns)
{
	for (;;) {
		spin_until(cost, now_ns + QUERY_NS);
		if (now_ns >= end_ns)
			return false;

		const struct hs_step step = hs_plan_next(plan, now_ns);

		if (step.action == HS_DO_HAND_OVER)
			return true;
		if (step.action == HS_DO_BLOCK) {
			cost->blocks++;
			now_ns = running_since_ns = end_ns + BLOCK_DELAY_NS;
		} else if (step.action != HS_DO_POLL) {
			CHECK(step.until_ns > now_ns);
			cost->longest_sleep_ns =
				hs_max(cost->longest_sleep_ns, step.until_ns - now_ns);
			cost->cpu_ns += SLEEP_COST_NS;
			now_ns = step.until_ns +
				 (step.until_ns - now_ns >= 200 * HS_US) * deep_delay_ns +
				 between(wake_delay_ns * 3 / 4, wake_delay_ns * 5 / 4);
			hs_plan_woke(plan, now_ns);
		}
	}
}

static struct cost wait_for(int64_t kernel_ns)
{
	const int64_t end_ns = now_ns + hs_max(kernel_ns, overlap_ns);
	const struct hs_situation situation = {
		.policy = policy,
		.forecast = history.forecast,
		.launched_ns = now_ns,
		.started_ns = now_ns + overlap_ns,
		.running_since_ns = running_since_ns,
		.in_query_loop = in_query_loop,
		.may_block = !in_query_loop,
	};
	struct cost cost = {0};
	struct hs_outcome outcome;
	struct hs_plan plan;

	now_ns = situation.started_ns;
	hs_plan_start(&plan, &situation, &wake);
	if (hs_plan_is_needless(&situation) || follow(&plan, &cost, end_ns)) {
		spin_until(&cost, end_ns);
		outcome = hs_plan_handed_over(&situation, now_ns);
	} else {
		outcome = hs_plan_finish(&plan, now_ns);
	}
	hs_history_add(&history, &outcome);
	cost.late_ns = now_ns - end_ns;
	return cost;
}

/* In thousandths of the kernels' time. */
struct score {
	int64_t late;
	int64_t cpu;
};

static struct score score(int waits, int64_t (*kernel_ns)(int))
{
	int64_t total_ns = 0, late_ns = 0, cpu_ns = 0;

	for (int i = 0; i < waits; i++) {
		const int64_t length_ns = kernel_ns(i);
		const struct cost cost = wait_for(length_ns);

		total_ns += length_ns;
		late_ns += cost.late_ns;
		cpu_ns += cost.cpu_ns;
	}
	return (struct score){1000 * late_ns / total_ns, 1000 * cpu_ns / total_ns};
}

#define CHECK_SCORE(waits, kernels, most_late, most_cpu)        \
	do {                                                    \
		const struct score got = score(waits, kernels); \
		CHECK_WITHIN(got.late, 0, most_late);           \
		CHECK_WITHIN(got.cpu, 0, most_cpu);             \
	} while (0)

static int64_t usual_ns = HS_MS;

static int64_t steady(int i)
{
	(void)i;
	return between(usual_ns - usual_ns / 500, usual_ns + usual_ns / 500);
}

static int64_t varying(int i)
{
	(void)i;
	return between(usual_ns / 2, 3 * usual_ns / 2);
}

static int64_t drifting(int i)
{
	return usual_ns / 2 + usual_ns * abs(i % 200 - 100) / 100;
}

static int64_t rarely_long(int i)
{
	return i % 100 == 99 ? 100 * HS_MS : 20 * HS_US;
}

static int64_t sometimes_short(int i)
{
	return i % 10 ? between(1480 * HS_US, 1520 * HS_US) : between(20 * HS_US, 300 * HS_US);
}

static void learn(int64_t kernel_ns)
{
	usual_ns = kernel_ns;
	score(400, steady);
}

TEST(steady_work_is_met_on_time_at_every_size)
{
	for (int64_t kernel_ns = 5 * HS_US; kernel_ns <= 100 * HS_MS; kernel_ns *= 2) {
		history = (struct hs_history){0};
		learn(kernel_ns);
		CHECK_SCORE(200, steady, 10,
			    20 + (kernel_ns < 100 * HS_US ? 1000 : 20 * HS_MS / kernel_ns));
	}
}

TEST(work_never_seen_is_neither_spun_for_nor_overslept)
{
	for (int64_t kernel_ns = HS_US; kernel_ns < 100 * HS_SECOND; kernel_ns *= 3) {
		history = (struct hs_history){0};

		const struct cost cost = wait_for(kernel_ns);

		CHECK_WITHIN(cost.late_ns, 0, QUERY_NS + kernel_ns / 16);
		CHECK_WITHIN(cost.cpu_ns, 0, 1200 * HS_US + kernel_ns / 100);
	}
}

TEST(varying_work)
{
	usual_ns = 4 * HS_MS;
	score(50, varying);
	CHECK_SCORE(1000, varying, 20, 50);
}

TEST(drifting_work)
{
	score(50, drifting);
	CHECK_SCORE(1000, drifting, 20, 100);
}

TEST(work_that_shrinks_is_overslept_briefly_and_not_for_long)
{
	learn(100 * HS_MS);
	CHECK_WITHIN(wait_for(100 * HS_US).late_ns, 0, HS_MS);
	learn(900 * HS_US);
	usual_ns = 100 * HS_US;
	score(6, steady);
	CHECK_SCORE(50, steady, 20, 1020);
}

TEST(work_that_grows_is_slept_through_again)
{
	learn(20 * HS_US);
	usual_ns = 10 * HS_MS;
	score(20, steady);
	CHECK_SCORE(50, steady, 5, 30);
}

TEST(a_rare_long_kernel_is_spun_through_only_once)
{
	score(200, rarely_long);
	CHECK_SCORE(2000, rarely_long, 20, 50);
}

TEST(an_odd_short_kernel_does_not_cause_naps_all_the_way)
{
	score(200, sometimes_short);
	CHECK_SCORE(1000, sometimes_short, 15, 120);
}

TEST(work_that_is_seldom_short_is_met_on_time_then_too)
{
	for (int64_t kernel_ns = 800 * HS_US; kernel_ns < 100 * HS_MS; kernel_ns *= 4) {
		for (int one_in = 10; one_in <= 100; one_in *= 3) {
			int64_t cpu_ns = 0, late = 0;

			history = (struct hs_history){0};
			learn(kernel_ns);
			for (int i = 0; i < 108; i++) {
				const int64_t short_ns = between(299 * HS_US, 301 * HS_US);

				late += wait_for(short_ns).late_ns > 6 * HS_US && i >= 8;
				cpu_ns += score(one_in - 1, steady).cpu;
			}
			CHECK_WITHIN(late, 0, 5);
			CHECK_WITHIN(cpu_ns / 108, 0, 120);
		}
	}
}

TEST(one_short_kernel_is_forgotten)
{
	learn(3 * HS_MS);
	wait_for(300 * HS_US);
	learn(3 * HS_MS);
	CHECK_SCORE(200, steady, 1, 15);
}

TEST(cpu_work_beside_the_kernel_does_not_upset_the_forecast)
{
	int64_t late_ns = 0, cpu_ns = 0;

	learn(HS_MS);
	for (int i = 0; i < 500; i++) {
		overlap_ns = between(0, 800 * HS_US);

		const struct cost cost = wait_for(HS_MS);

		late_ns += cost.late_ns;
		cpu_ns += cost.cpu_ns;
	}
	CHECK_WITHIN(late_ns / 500, 0, 3 * HS_US);
	CHECK_WITHIN(cpu_ns / 500, 0, 30 * HS_US);
}

TEST(a_slow_wake_up_is_learnt_and_unlearnt)
{
	wake_delay_ns = 200 * HS_US;
	learn(HS_MS);
	CHECK_SCORE(200, steady, 10, 200);
	wake_delay_ns = 8 * HS_US;
	learn(HS_MS);
	CHECK_SCORE(200, steady, 5, 30);
}

static int count_deep_sleeps(int64_t kernel_ns)
{
	int count = 0;

	learn(kernel_ns);
	learn(kernel_ns);
	for (int i = 0; i < 1000; i++)
		count += wait_for(kernel_ns).longest_sleep_ns >= 200 * HS_US;
	return count;
}

TEST(an_idle_core_is_kept_awake_and_a_busy_one_is_left_to_the_neighbours)
{
	for (int round = 0; round < 2; round++) {
		deep_delay_ns = 12 * HS_US;
		CHECK_WITHIN(count_deep_sleeps(HS_MS), 0, 50);
		CHECK_EQUAL(count_deep_sleeps(30 * HS_MS), 1000);
		/* After a neighbour's longer run, the caches are colder too. */
		deep_delay_ns = 3 * HS_US;
		CHECK_WITHIN(count_deep_sleeps(HS_MS), 950, 1000);
	}
}

TEST(a_kernel_shorter_than_the_wake_up_is_polled)
{
	wake_delay_ns = 200 * HS_US;
	learn(100 * HS_US);
	CHECK_SCORE(1000, steady, 50, 1020);
}

TEST(waiting_for_the_cpu_does_not_turn_sleep_into_polling)
{
	learn(HS_MS);
	wake_delay_ns = 3 * HS_MS;
	score(1000, steady);
	CHECK_WITHIN(score(100, steady).cpu, 0, 50);
}

TEST(a_query_loop_gets_control_back_often)
{
	in_query_loop = true;
	for (policy = HS_ADAPTIVE; policy < HS_SPIN; policy++) {
		learn(20 * HS_MS);

		const struct cost cost = wait_for(usual_ns);

		CHECK_WITHIN(cost.longest_sleep_ns, 1, 500 * HS_US);
		CHECK_EQUAL(cost.blocks, 0);
	}
}

TEST(block_blocks_at_once)
{
	policy = HS_BLOCK;
	learn(20 * HS_US);

	const struct cost cost = wait_for(usual_ns);

	CHECK_EQUAL(cost.blocks, 1);
	CHECK_EQUAL(cost.cpu_ns, 2 * QUERY_NS);
}

TEST(the_papers_wait_polls_for_the_average_and_then_blocks)
{
	policy = HS_POLL_THEN_BLOCK;
	learn(500 * HS_US);
	running_since_ns = now_ns;
	CHECK_EQUAL(wait_for(400 * HS_US).blocks, 0);

	const struct cost cost = wait_for(2 * HS_MS);

	CHECK_EQUAL(cost.blocks, 1);
	CHECK_WITHIN(cost.cpu_ns, 480 * HS_US, 580 * HS_US);
}

TEST(the_papers_wait_blocks_at_once_for_more_than_is_left_of_the_slice)
{
	policy = HS_POLL_THEN_BLOCK;
	learn(500 * HS_US);
	running_since_ns = now_ns - 2800 * HS_US;
	CHECK_EQUAL(wait_for(usual_ns).cpu_ns, 2 * QUERY_NS);
	learn(4 * HS_MS);
	CHECK_EQUAL(wait_for(usual_ns).cpu_ns, 2 * QUERY_NS);
}
