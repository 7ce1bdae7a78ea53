// SPDX-License-Identifier: Apache-2.0
/* The plan of a spinning thread's sleeps, on a fake clock. */
#include <stdlib.h>

#include "libthreads/policy/naps.h"
#include "tests/runtime/check.h"

#define DELAY_NS (12 * HS_US)
#define LEAD_NS (20 * HS_US)

static struct hs_nap_conditions conditions = {.delay_ns = DELAY_NS};

struct outcome {
	int64_t late_ns;
	int64_t polled_ns;
	int sleeps;
};

static struct outcome wait_for(struct hs_waits *waits, int64_t length_ns)
{
	struct outcome outcome = {0};
	struct hs_nap nap;
	int64_t now_ns = 0, before_ns;

	do {
		nap = hs_nap_next(waits, now_ns, &conditions);
		CHECK(nap.until_ns > now_ns);
		before_ns = now_ns;
		now_ns = nap.kind == HS_NAP_POLL ? hs_min(nap.until_ns, length_ns) : nap.until_ns;
		outcome.polled_ns += nap.kind == HS_NAP_POLL ? now_ns - before_ns : 0;
		outcome.sleeps += nap.kind != HS_NAP_POLL;
	} while (now_ns < length_ns);
	outcome.late_ns = now_ns - length_ns;
	if (nap.kind == HS_NAP_POLL)
		hs_waits_add(waits, length_ns);
	else
		hs_waits_add_missed(waits, &nap, before_ns, now_ns);
	return outcome;
}

static struct hs_waits used_to(int64_t one_ns, int64_t other_ns)
{
	struct hs_waits waits = {0};

	for (int i = 0; i < 100; i++)
		wait_for(&waits, i % 2 ? one_ns : other_ns);
	return waits;
}

TEST(a_steady_wait_is_slept_through_and_ends_on_time)
{
	struct hs_waits waits = used_to(500 * HS_US, 505 * HS_US);
	const struct outcome outcome = wait_for(&waits, 502 * HS_US);

	CHECK_EQUAL(outcome.late_ns, 0);
	CHECK_EQUAL(outcome.sleeps, 1);
	CHECK_WITHIN(outcome.polled_ns, LEAD_NS, 2 * LEAD_NS);
}

TEST(a_server_answers_promptly_until_it_has_been_idle_for_long)
{
	struct hs_nap_conditions serving = conditions;
	const struct hs_waits waits = used_to(20 * HS_MS, 20 * HS_MS);

	serving.may_serve = true;
	for (int64_t waited_ns = HS_MS; waited_ns < HS_SECOND; waited_ns *= 2)
		CHECK_WITHIN(hs_nap_next(&waits, waited_ns, &serving).until_ns - waited_ns, 1,
			     200 * HS_US);
	CHECK(hs_nap_next(&waits, 2 * HS_SECOND, &serving).until_ns > 2 * HS_SECOND + HS_MS);
}

TEST(a_barrier_with_a_short_and_a_long_wait_is_late_for_neither)
{
	struct hs_waits waits = used_to(30 * HS_US, 4 * HS_MS);

	CHECK_EQUAL(wait_for(&waits, 35 * HS_US).sleeps, 0);

	const struct outcome outcome = wait_for(&waits, 4 * HS_MS);

	CHECK_EQUAL(outcome.late_ns, 0);
	CHECK_WITHIN(outcome.polled_ns, 0, 100 * HS_US);
}

TEST(brief_waits_never_sleep_and_do_not_displace_long_ones)
{
	struct hs_waits waits = used_to(HS_MS, HS_MS);

	for (int i = 0; i < 100; i++)
		CHECK_EQUAL(wait_for(&waits, HS_NAPS_BRIEF_NS - 1).sleeps, 0);
	CHECK_EQUAL(wait_for(&waits, HS_MS).late_ns, 0);
}

TEST(a_wait_never_seen_before_is_late_by_a_small_part)
{
	for (int64_t length_ns = HS_US; length_ns < 10 * HS_SECOND; length_ns += length_ns / 3) {
		const struct outcome outcome = wait_for(&(struct hs_waits){0}, length_ns);

		CHECK_WITHIN(outcome.late_ns, 0, hs_min(25 * HS_US + length_ns / 32, 2 * HS_MS));
		CHECK_WITHIN(outcome.polled_ns, 0, 60 * HS_US);
	}
}

TEST(a_wait_that_ends_long_before_its_forecast_is_still_noticed)
{
	struct hs_waits waits = used_to(HS_SECOND, HS_SECOND);

	CHECK_WITHIN(wait_for(&waits, 100 * HS_US).late_ns, 0, 500 * HS_US);
	CHECK_WITHIN(wait_for(&waits, 300 * HS_MS).late_ns, 0, 3 * HS_MS);
}

TEST(one_early_end_does_not_unsettle_a_steady_wait)
{
	struct hs_waits waits = used_to(500 * HS_US, 500 * HS_US);

	hs_waits_add(&waits, 150 * HS_US);
	CHECK_EQUAL(wait_for(&waits, 500 * HS_US).sleeps, 1);
}

TEST(a_wait_that_has_become_shorter_is_soon_on_time_again)
{
	struct hs_waits waits = used_to(600 * HS_US, 600 * HS_US);

	for (int i = 0; i < 30; i++)
		wait_for(&waits, 250 * HS_US);
	CHECK_EQUAL(wait_for(&waits, 250 * HS_US).late_ns, 0);
}

TEST(a_margin_buys_punctuality_and_backoff_gives_it_up)
{
	const struct hs_waits steady = used_to(HS_MS, HS_MS);
	struct hs_waits waits = steady;

	CHECK(wait_for(&waits, 900 * HS_US).late_ns > 0);
	conditions.margin_ns = 100 * HS_US;
	waits = steady;
	CHECK_EQUAL(wait_for(&waits, 900 * HS_US).late_ns, 0);
	conditions = (struct hs_nap_conditions){.delay_ns = DELAY_NS, .is_backed_off = true};
	waits = steady;
	CHECK_WITHIN(wait_for(&waits, HS_MS).polled_ns, 0, LEAD_NS);
}

TEST(ends_that_were_late_are_not_slept_towards)
{
	struct hs_waits waits = used_to(500 * HS_US, 800 * HS_US);

	CHECK_WITHIN(wait_for(&waits, 570 * HS_US).late_ns, 0, 25 * HS_US);
}

TEST(naps_grow_while_another_thread_is_stalled)
{
	struct hs_waits waits = used_to(500 * HS_US, 500 * HS_US), same = waits;
	const int sleeps = wait_for(&waits, 4500 * HS_US).sleeps;

	conditions.expects_stalls = true;
	CHECK_WITHIN(wait_for(&same, 4500 * HS_US).sleeps, 1, sleeps * 2 / 3);
}

TEST(the_margin_is_a_small_part_of_the_wait)
{
	const struct hs_waits waits = used_to(100 * HS_US, 800 * HS_US);

	CHECK_EQUAL(hs_waits_greatest_margin_ns(&waits), 100 * HS_US);
}

TEST(a_thread_that_will_be_woken_wakes_itself_only_for_a_likely_end)
{
	const struct hs_waits waits = used_to(10 * HS_MS, 10 * HS_MS);

	conditions.is_woken = true;
	CHECK_EQUAL(hs_nap_next(&waits, 10 * HS_US, &conditions).until_ns, 10 * HS_MS - LEAD_NS);
	CHECK_EQUAL(hs_nap_next(&waits, 11 * HS_MS, &conditions).until_ns, HS_NEVER);
	CHECK_EQUAL(hs_nap_next(&(struct hs_waits){0}, HS_MS, &conditions).until_ns, HS_NEVER);
}

TEST(a_fast_gives_up_only_the_waits_that_take_much_polling)
{
	const struct hs_waits mixed = used_to(20 * HS_US, 100 * HS_US),
			      brief = used_to(20 * HS_US, 20 * HS_US),
			      steady = used_to(HS_MS, HS_MS);

	conditions.is_woken = true;
	CHECK_EQUAL(hs_nap_next(&mixed, 10 * HS_US, &conditions).kind, HS_NAP_POLL);
	conditions.skips_polling = true;
	CHECK_EQUAL(hs_nap_next(&mixed, 10 * HS_US, &conditions).until_ns, HS_NEVER);
	CHECK_EQUAL(hs_nap_next(&brief, 10 * HS_US, &conditions).kind, HS_NAP_POLL);
	CHECK_EQUAL(hs_nap_next(&steady, 10 * HS_US, &conditions).kind, HS_NAP_FORESEEN);
}

TEST(only_steady_waits_have_a_usual_length)
{
	struct hs_waits waits = used_to(500 * HS_US, 520 * HS_US);

	hs_waits_add(&waits, 5 * HS_MS);
	CHECK_WITHIN(hs_waits_usual_ns(&waits), 490 * HS_US, 520 * HS_US);
	waits = used_to(500 * HS_US, 5 * HS_MS);
	CHECK_EQUAL(hs_waits_usual_ns(&waits), HS_NEVER);
}

TEST(every_plan_moves_on_and_looks_often_enough)
{
	struct hs_waits waits = {0};
	unsigned int seed = 1;

	for (int i = 0; i < 20000; i++) {
		conditions.delay_ns = rand_r(&seed) % (400 * HS_US);
		conditions.margin_ns = rand_r(&seed) % (300 * HS_US);
		conditions.expects_stalls = i / 100 % 3;
		conditions.is_backed_off = i / 100 % 3 == 2;
		CHECK_WITHIN(wait_for(&waits, 1 + rand_r(&seed) % (HS_US << i / 50 % 14)).late_ns,
			     0, 3 * HS_MS);
	}
}
