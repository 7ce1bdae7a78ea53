// SPDX-License-Identifier: Apache-2.0
/* The queuing policy alone, on a fake clock. */
#include <string.h>

#include "base/hash.h"
#include "fair/policy/queue.h"
#include "tests/runtime/check.h"

#define SLICE_NS (30 * HS_MS)
#define TICK_NS (20 * HS_US)
#define SPIN_NS (60 * HS_US)

/* A process that launches one kernel at a time and waits for it. */
static struct process {
	uint64_t job;
	int64_t weight;
	int64_t kernel_ns;
	/* After each burst of work it does nothing for a while. */
	int64_t burst_ns, rest_ns;
	/* It does not wait, and launches one kernel in each such time. */
	int64_t pace_ns;
	int64_t ready_ns, work_ns, ended_ns, launched_ns, used_ns, longest_wait_ns;
} processes[HS_QUEUE_JOBS];

static struct hs_queue queue;
static size_t count;
static int64_t now_ns = HS_SECOND;

static struct process *add(int64_t weight, int64_t kernel_ns)
{
	processes[count] =
		(struct process){count + 1, weight * HS_WEIGHT_ONE, kernel_ns, .ready_ns = now_ns};
	return &processes[count++];
}

static bool may_launch(const struct process *process)
{
	const int index = hs_queue_find(&queue, process->job);

	return (index >= 0 && queue.jobs[index].admission != HS_HELD) ||
	       (queue.holder == process->job && now_ns < queue.turn_end_ns);
}

static void launch(struct process *process)
{
	process->longest_wait_ns = hs_max(process->longest_wait_ns, now_ns - process->ready_ns);
	process->work_ns += process->launched_ns = process->kernel_ns;
	process->ready_ns = process->pace_ns ? now_ns + process->pace_ns : HS_NEVER;
}

static struct hs_demand demand_of(struct process *process)
{
	const bool waiting = now_ns >= process->ready_ns, is_loose = process->pace_ns;
	const bool is_watched = process->work_ns && !is_loose;
	const int64_t spin_ns = waiting && !may_launch(process) ? 0 : SPIN_NS;
	const int64_t claim_ns = is_loose     ? 0
				 : is_watched ? now_ns + HS_MS
					      : process->ended_ns + spin_ns;
	const int64_t launched_ns = process->launched_ns;

	process->launched_ns = 0;
	return (struct hs_demand){process->job,
				  process->weight,
				  waiting ? now_ns - process->ready_ns + 1 : 0,
				  process->work_ns ? now_ns + process->work_ns : process->ended_ns,
				  claim_ns,
				  is_loose			  ? HS_LOOSE
				  : process->kernel_ns > SLICE_NS ? HS_LONG
								  : HS_STEADY,
				  is_watched,
				  now_ns,
				  launched_ns,
				  is_watched || (!is_loose && process->ended_ns == now_ns) ? TICK_NS
											   : 0};
}

/* The GPU is divided evenly, as by very short time slices. */
static void work(void)
{
	int64_t busy = 0;

	for (size_t i = 0; i < count; i++)
		busy += processes[i].work_ns > 0;
	for (struct process *process = processes; process < processes + count; process++) {
		if (!process->work_ns)
			continue;

		const int64_t done_ns =
			hs_min(process->work_ns, busy > 1 ? TICK_NS * 915 / 1000 / busy : TICK_NS);

		process->used_ns += done_ns;
		if ((process->work_ns -= done_ns))
			continue;
		process->ended_ns = now_ns;
		if (!process->pace_ns)
			process->ready_ns =
				now_ns +
				(process->burst_ns && process->used_ns % process->burst_ns == 0
					 ? process->rest_ns
					 : 0);
	}
}

static void run(int64_t length_ns)
{
	struct hs_demand demands[HS_QUEUE_JOBS];

	for (const int64_t end_ns = now_ns + length_ns; now_ns < end_ns;) {
		for (size_t i = 0; i < count; i++)
			demands[i] = demand_of(&processes[i]);
		hs_queue_step(&queue, demands, count, SLICE_NS, now_ns);
		for (size_t i = 0; i < count; i++)
			if (now_ns >= processes[i].ready_ns && may_launch(&processes[i]))
				launch(&processes[i]);
		now_ns += TICK_NS;
		work();
	}
}

/* Jobs start with credit, so that they overlap at first. */
static void settle(void)
{
	run(HS_SECOND);
	for (size_t i = 0; i < count; i++)
		processes[i].longest_wait_ns = 0;
}

static int64_t used_ns[HS_QUEUE_JOBS];

/* Fills used_ns, and returns the total. */
static int64_t measure(int64_t length_ns)
{
	int64_t total_ns = 0;

	for (size_t i = 0; i < count; i++)
		used_ns[i] = -processes[i].used_ns;
	run(length_ns);
	for (size_t i = 0; i < count; i++)
		total_ns += used_ns[i] += processes[i].used_ns;
	return total_ns;
}

static void check_shares(int64_t length_ns, int least_percent, int64_t error_ns)
{
	const int64_t total_ns = measure(length_ns);
	int64_t weights = 0;

	for (size_t i = 0; i < count; i++)
		weights += processes[i].weight ?: HS_WEIGHT_ONE;
	CHECK_WITHIN(total_ns, length_ns * least_percent / 100, length_ns);
	for (size_t i = 0; i < count; i++) {
		const int64_t due_ns = total_ns * (processes[i].weight ?: HS_WEIGHT_ONE) / weights;

		CHECK_WITHIN(used_ns[i], due_ns - error_ns, due_ns + error_ns);
	}
}

TEST(six_jobs_get_time_by_weight)
{
	static const int64_t weights[] = {1, 2, 2, 3, 3, 4};

	for (int i = 0; i < 6; i++)
		add(weights[i], 700 * HS_US);
	settle();
	check_shares(6 * HS_SECOND, 99, 2 * SLICE_NS);
	/* The order of the turns stays, so nobody waits for more than a round. */
	for (int i = 0; i < 6; i++)
		CHECK_WITHIN(processes[i].longest_wait_ns, 0, 6 * SLICE_NS);
}

TEST(a_round_of_many_jobs_takes_two_seconds)
{
	for (int i = 0; i < 80; i++)
		add(1, HS_MS);
	settle();
	CHECK_WITHIN(measure(2100 * HS_MS), 2 * HS_SECOND, HS_NEVER);
	for (int i = 0; i < 80; i++)
		CHECK_WITHIN(used_ns[i], HS_MS, 60 * HS_MS);
}

TEST(a_job_with_no_weight_counts_as_one)
{
	add(0, HS_MS), add(3, HS_MS);
	settle();
	check_shares(2 * HS_SECOND, 99, 2 * SLICE_NS);
}

TEST(a_long_kernel_pays_its_overrun_back)
{
	add(1, 100 * HS_MS), add(2, HS_MS), add(3, 200 * HS_US);
	settle();
	check_shares(8 * HS_SECOND, 91, 100 * HS_MS);
}

TEST(a_long_kernel_is_not_let_in_by_the_short_pauses_of_a_job_that_it_owes)
{
	struct process *stepper = add(4, HS_MS);

	stepper->burst_ns = 100 * HS_MS, stepper->rest_ns = 2 * HS_MS;
	add(1, HS_SECOND);
	settle();
	check_shares(16 * HS_SECOND, 91, 500 * HS_MS);
}

TEST(a_busy_job_of_short_kernels_never_waits_for_a_long_one_of_its_weight)
{
	add(1, HS_MS), add(1, 400 * HS_MS);
	settle();
	check_shares(4 * HS_SECOND, 91, 2 * SLICE_NS);
	CHECK_WITHIN(processes[0].longest_wait_ns, 0, TICK_NS);
}

TEST(idle_time_earns_little)
{
	add(1, HS_MS), add(1, HS_MS), add(1, HS_MS);
	settle();
	processes[2].burst_ns = HS_MS, processes[2].rest_ns = 900 * HS_MS;
	run(800 * HS_MS);
	processes[2].burst_ns = 0;
	run(200 * HS_MS);
	check_shares(HS_SECOND, 98, 125 * HS_MS);
}

TEST(a_job_within_its_share_never_waits_and_the_others_get_the_rest)
{
	struct process *server = add(1, HS_MS);

	server->burst_ns = 2 * HS_MS, server->rest_ns = 8 * HS_MS;
	add(1, 20 * HS_MS), add(1, 20 * HS_MS);
	settle();
	CHECK_WITHIN(measure(2 * HS_SECOND), 1850 * HS_MS, 2 * HS_SECOND);
	CHECK_WITHIN(server->longest_wait_ns, 0, TICK_NS);
	CHECK_WITHIN(used_ns[1] - used_ns[2], -2 * SLICE_NS, 2 * SLICE_NS);
}

TEST(while_a_job_within_its_share_works_the_others_launch_nothing)
{
	struct process *server = add(1, HS_MS);

	server->burst_ns = 10 * HS_MS, server->rest_ns = 40 * HS_MS;
	add(1, 100 * HS_US);
	settle();
	CHECK_WITHIN(measure(2 * HS_SECOND), 1990 * HS_MS, 2 * HS_SECOND);
	CHECK_WITHIN(used_ns[0], 390 * HS_MS, 410 * HS_MS);
}

TEST(short_pauses_give_a_job_neither_less_nor_more_than_its_share)
{
	struct process *stepper = add(1, HS_MS);

	stepper->burst_ns = 5 * HS_MS, stepper->rest_ns = HS_MS;
	add(1, HS_MS), add(1, HS_MS);
	settle();
	check_shares(3 * HS_SECOND, 95, 2 * SLICE_NS);
}

TEST(jobs_that_are_bound_by_the_cpu_run_together)
{
	add(1, 40 * HS_US)->pace_ns = 100 * HS_US;
	add(5, 40 * HS_US)->pace_ns = 100 * HS_US;
	settle();
	CHECK_WITHIN(measure(2 * HS_SECOND), 1599 * HS_MS, 1601 * HS_MS);
}

TEST(a_job_that_is_bound_by_the_cpu_gets_only_its_share_beside_a_busy_one)
{
	add(1, 40 * HS_US)->pace_ns = 100 * HS_US;
	add(4, HS_MS);
	settle();
	check_shares(3 * HS_SECOND, 91, 2 * SLICE_NS);
}

TEST(a_busy_server_leaves_its_gaps_to_a_job_of_little_weight)
{
	add(10, 500 * HS_US)->pace_ns = HS_MS;
	add(1, HS_MS);
	settle();
	CHECK_WITHIN(measure(2 * HS_SECOND), 1800 * HS_MS, 2 * HS_SECOND);
}

TEST(processes_of_one_job_run_together_and_pay_once)
{
	struct process *first = add(1, HS_MS), *second = add(1, HS_MS);

	add(1, HS_MS);
	second->job = first->job;
	settle();
	measure(2 * HS_SECOND);
	CHECK_EQUAL(used_ns[0], used_ns[1]);
	CHECK_WITHIN(used_ns[2], HS_SECOND - SLICE_NS, HS_SECOND + SLICE_NS);
}

TEST(time_that_comes_to_light_later_is_paid_back)
{
	add(1, HS_MS), add(1, HS_MS);
	settle();
	hs_queue_charge(&queue, processes[0].job, 500 * HS_MS);
	measure(HS_SECOND);
	CHECK_WITHIN(used_ns[1] - used_ns[0], 500 * HS_MS - 2 * SLICE_NS,
		     500 * HS_MS + 2 * SLICE_NS);
}

TEST(no_weight_is_so_small_that_it_waits_for_ever)
{
	struct process *light = add(1, HS_MS);

	light->weight = 1;
	add(1000, HS_MS);
	run(hs_longest_wait_ns(HS_STEADY) + HS_SECOND);
	CHECK_WITHIN(light->longest_wait_ns, hs_longest_wait_ns(HS_STEADY),
		     hs_longest_wait_ns(HS_STEADY) + 3 * SLICE_NS);
}

static void step(const struct hs_demand demands[2], int64_t after_ns)
{
	hs_queue_step(&queue, demands, 2, SLICE_NS, now_ns += after_ns);
}

TEST(a_turn_that_is_not_taken_up_passes_on)
{
	const struct hs_demand demands[] = {{1, 100, .waiting_ns = 1, .pace = HS_STEADY},
					    {2, 100, .waiting_ns = 1, .pace = HS_STEADY}};

	step(demands, 0);
	CHECK_EQUAL(queue.holder, 1);
	step(demands, 50 * HS_MS);
	CHECK_EQUAL(queue.holder, 2);
}

static void overlap(int64_t first_cost_ns, int64_t second_cost_ns)
{
	struct hs_demand demands[] = {
		{1, 100, .is_watched = true, .progress_ns = now_ns - 50 * HS_MS},
		{2, 100, .is_watched = true, .progress_ns = now_ns}};

	step(demands, 0);
	demands[0].launched_ns = first_cost_ns, demands[1].launched_ns = second_cost_ns;
	demands[0].occupied_ns = demands[1].occupied_ns = 10 * HS_MS;
	step(demands, 10 * HS_MS);
}

TEST(work_that_overlaps_splits_the_bill)
{
	overlap(HS_SECOND, 20 * HS_MS);
	CHECK_EQUAL(queue.jobs[0].recent_ns, 4575 * HS_US);
	CHECK_EQUAL(queue.jobs[1].recent_ns, 4575 * HS_US);
}

TEST(a_short_kernel_does_not_pay_for_its_wait_behind_one_of_unknown_length)
{
	overlap(0, 100 * HS_US);
	CHECK_WITHIN(queue.jobs[0].recent_ns, 8500 * HS_US, 9050 * HS_US);
	CHECK_EQUAL(queue.jobs[1].recent_ns, 100 * HS_US);
}

TEST(a_job_that_has_gone_is_forgotten)
{
	add(1, HS_MS), add(1, HS_MS);
	run(100 * HS_MS);
	count = 1;
	run(HS_FORGET_NS + SLICE_NS);
	CHECK_EQUAL(queue.count, 1);
}

/* The sanitizers are the judges of the steps themselves. */
TEST(any_bytes_are_a_queue_that_serves_its_jobs)
{
	uint64_t random = 1;

	add(1, HS_MS);
	for (int round = 0; round < 300; round++) {
		for (size_t at = 0; at < sizeof(queue); at += sizeof(random)) {
			random = hs_hash(random, at);

			const int64_t word = (int64_t)random >> random % 64;

			memcpy((char *)&queue + at, &word, sizeof(word));
		}
		hs_queue_repair(&queue, now_ns);
		run(10 * TICK_NS);
		CHECK_WITHIN(queue.count, 0, HS_QUEUE_JOBS);
	}
	CHECK_WITHIN(measure(2 * HS_FORGET_NS), HS_FORGET_NS - SLICE_NS, HS_NEVER);
}
