// SPDX-License-Identifier: Apache-2.0
#include "wait/policy/plan.h"

#include "base/clock.h"

/* A sleep shorter than this costs about as much CPU as it saves. */
#define SHORTEST_SLEEP_NS (20 * HS_US)
/* A wait under this has no room for such a sleep and the wake-up after it. */
#define SHORT_WAIT_NS (45 * HS_US)
/* Be awake this long before the work ends, to warm the caches. */
#define LEAD_NS (3 * HS_US)

/*
 * A nap is a part of the wait so far, and is half its length late on average.
 * Naps that are long already cost little, so from there they grow more slowly.
 */
#define NAP_DIVISOR 36
#define LONG_NAP_NS (100 * HS_US)
#define LONG_NAP_DIVISOR 160
#define SHORTEST_NAP_NS (16 * HS_US)
#define LONGEST_NAP_NS (2 * HS_MS)
#define NAP_AFTER_NS (200 * HS_US)

/* Looking for an early end may add a wake-up for each such part of the usual wait. */
#define WAIT_PER_LOOK_NS (200 * HS_US)
/* There must be room for a sleep between the look that settles a doubt and the end. */
#define THINNEST_HAIR_NS (70 * HS_US)
#define FEWEST_LOOKS 2
#define MOST_LOOKS 32

/* Look at the GPU this often at least, in case the forecast is far too long. */
#define CHECK_EVERY_NS HS_MS
#define CHECK_DIVISOR 4
/* After a longer wait, a cold core costs under 1% of it. */
#define LONGEST_AWAKE_NS (16 * HS_MS)
/* A query loop may be watching other things too. */
#define QUERY_LOOP_SLEEP_NS (500 * HS_US)

/* Linux's base time slice on a machine with eight CPUs or more. */
#define TIME_SLICE_NS (3 * HS_MS)

static const struct hs_step poll = {.action = HS_DO_POLL};

static int64_t origin_ns(const struct hs_situation *situation)
{
	return situation->forecast.from_launch ? situation->launched_ns : situation->started_ns;
}

bool hs_plan_is_needless(const struct hs_situation *situation)
{
	if (situation->policy == HS_SPIN)
		return true;
	return situation->policy == HS_ADAPTIVE && situation->forecast.trusted &&
	       situation->forecast.longest_wait_ns < SHORT_WAIT_NS;
}

static void plan_for_early_end(struct hs_plan *plan, int64_t affordable_ns)
{
	const struct hs_situation *situation = &plan->situation;
	const struct hs_window early = situation->forecast.early;
	const int64_t length_ns = early.until_ns - early.from_ns;
	const int64_t margin_ns = LEAD_NS + early.from_ns / 128;
	const int64_t looks =
		hs_clamp((plan->earliest_ns - situation->started_ns) / WAIT_PER_LOOK_NS,
			 FEWEST_LOOKS, MOST_LOOKS);

	plan->early_from_ns = situation->launched_ns + early.from_ns - margin_ns;
	plan->early_until_ns =
		hs_min(situation->launched_ns + early.until_ns + margin_ns, plan->hair_ns);
	plan->early_every_ns =
		length_ns <= affordable_ns ? 0 : hs_max(length_ns / looks, SHORTEST_NAP_NS);
}

static void start_adaptive(struct hs_plan *plan)
{
	const struct hs_situation *situation = &plan->situation;
	const struct hs_forecast *forecast = &situation->forecast;
	const int64_t latest_ns = situation->started_ns + forecast->longest_wait_ns;
	const int64_t lower_ns = origin_ns(situation) + forecast->lower_quartile_ns;
	const int64_t upper_ns = origin_ns(situation) + forecast->upper_quartile_ns;
	const int64_t affordable_ns = 20 * HS_US + (lower_ns - situation->started_ns) / 128;

	if (!forecast->known)
		return;
	plan->earliest_ns = hs_min(origin_ns(situation) + forecast->earliest_ns, latest_ns);
	plan->hair_ns = plan->earliest_ns -
			hs_max((plan->earliest_ns - situation->started_ns) / HS_HAIR_PARTS,
			       THINNEST_HAIR_NS);
	if (forecast->early.until_ns)
		plan_for_early_end(plan, affordable_ns);
	/* Polling pays only where the work nearly always ends. */
	if (upper_ns - lower_ns <= affordable_ns) {
		plan->poll_from_ns = hs_min(lower_ns, latest_ns);
		plan->poll_until_ns = hs_min(upper_ns, latest_ns) + affordable_ns;
	}
}

/* Algorithm 1 of Elmougy et al. */
static void start_poll_then_block(struct hs_plan *plan)
{
	const struct hs_situation *situation = &plan->situation;
	const int64_t ran_ns = situation->started_ns - situation->running_since_ns;
	const int64_t slice_left_ns = TIME_SLICE_NS - ran_ns % TIME_SLICE_NS;

	if (situation->forecast.average_wait_ns <= slice_left_ns)
		plan->poll_until_ns = situation->started_ns + situation->forecast.average_wait_ns;
}

void hs_plan_start(struct hs_plan *plan, const struct hs_situation *situation,
		   struct hs_wake_model *wake)
{
	*plan = (struct hs_plan){
		.situation = *situation,
		.wake = wake,
		.busy_ns = situation->started_ns,
		.step = poll,
	};
	if (situation->policy == HS_ADAPTIVE)
		start_adaptive(plan);
	else if (situation->policy == HS_POLL_THEN_BLOCK)
		start_poll_then_block(plan);
	else if (situation->policy == HS_SPIN)
		plan->poll_until_ns = HS_NEVER;
}

/* A sleep that ends in time for the thread to be running at target_ns. */
static struct hs_step sleep_towards(const struct hs_plan *plan, int64_t now_ns, int64_t target_ns)
{
	const int64_t span_ns = target_ns - now_ns;
	const int64_t delay_ns = hs_wake_delay_ns(plan->wake, span_ns);
	/* A CPU that is slow to wake has lost its caches too. */
	const int64_t lead_ns = hs_max(LEAD_NS, delay_ns / 2);

	return (struct hs_step){HS_DO_SLEEP, target_ns - delay_ns - lead_ns, span_ns};
}

static bool is_worth_sleeping(const struct hs_plan *plan, int64_t now_ns, int64_t target_ns)
{
	return sleep_towards(plan, now_ns, target_ns).until_ns - now_ns >= SHORTEST_SLEEP_NS;
}

static struct hs_step nap(const struct hs_plan *plan, int64_t now_ns, int64_t limit_ns)
{
	const int64_t waited_ns = now_ns - plan->situation.started_ns;
	const int64_t part_ns =
		hs_min(waited_ns / NAP_DIVISOR, LONG_NAP_NS + waited_ns / LONG_NAP_DIVISOR);
	const int64_t period_ns = hs_min(hs_max(part_ns, SHORTEST_NAP_NS), LONGEST_NAP_NS);
	const int64_t delay_ns = hs_wake_delay_ns(plan->wake, period_ns);
	const int64_t length_ns = hs_max(period_ns - delay_ns, period_ns / 2);

	/* On a machine that wakes slowly, even the shortest nap may be too long. */
	if (waited_ns < NAP_AFTER_NS || delay_ns > waited_ns / (NAP_DIVISOR / 2))
		return poll;
	return (struct hs_step){HS_DO_NAP, hs_min(now_ns + length_ns, limit_ns), period_ns};
}

static struct hs_step look_for_early_end(const struct hs_plan *plan, int64_t now_ns)
{
	const struct hs_step last = sleep_towards(plan, now_ns, plan->earliest_ns);
	const int64_t period_ns = plan->early_every_ns;
	const int64_t until_ns =
		hs_min(now_ns + period_ns - hs_wake_delay_ns(plan->wake, period_ns), last.until_ns);

	if (until_ns - now_ns < SHORTEST_NAP_NS / 2)
		return poll;
	return (struct hs_step){HS_DO_NAP, until_ns, hs_min(period_ns, last.span_ns)};
}

static int64_t next_look_ns(const struct hs_plan *plan, int64_t now_ns)
{
	if (now_ns < plan->early_until_ns)
		return hs_min(plan->early_from_ns, plan->hair_ns);
	if (plan->situation.forecast.doubts && is_worth_sleeping(plan, now_ns, plan->hair_ns))
		return plan->hair_ns;
	return plan->earliest_ns;
}

static struct hs_step next_adaptive(const struct hs_plan *plan, int64_t now_ns)
{
	const struct hs_situation *situation = &plan->situation;
	struct hs_step sleep = sleep_towards(plan, now_ns, next_look_ns(plan, now_ns));
	const int64_t length_ns = sleep.until_ns - now_ns;
	const int64_t waited_ns = now_ns - situation->started_ns;

	if (length_ns >= SHORTEST_SLEEP_NS) {
		const int64_t check_ns = hs_max(CHECK_EVERY_NS, waited_ns / CHECK_DIVISOR);

		/* Split the last two sleeps evenly, so that neither is a sliver. */
		if (length_ns > check_ns)
			sleep.until_ns = now_ns + hs_min(check_ns, length_ns / 2);
		return sleep;
	}
	if (now_ns < plan->early_until_ns)
		return look_for_early_end(plan, now_ns);
	if (now_ns >= plan->poll_until_ns)
		return nap(plan, now_ns, HS_NEVER);
	sleep = sleep_towards(plan, now_ns, plan->poll_from_ns);
	if (sleep.until_ns - now_ns >= SHORTEST_SLEEP_NS)
		return nap(plan, now_ns, sleep.until_ns);
	if (situation->forecast.trusted && !situation->in_query_loop)
		return (struct hs_step){.action = HS_DO_HAND_OVER};
	return poll;
}

static struct hs_step next_blocking(const struct hs_plan *plan, int64_t now_ns)
{
	if (now_ns < plan->poll_until_ns)
		return poll;
	if (!plan->situation.may_block)
		return nap(plan, now_ns, HS_NEVER);
	return (struct hs_step){.action = HS_DO_BLOCK};
}

static struct hs_step keep_core_awake(const struct hs_plan *plan, struct hs_step step,
				      int64_t now_ns)
{
	const int64_t length_ns = step.until_ns - now_ns;
	const int64_t wait_ns = hs_max(plan->earliest_ns, now_ns) - plan->situation.started_ns;

	if (length_ns <= 0 || wait_ns >= LONGEST_AWAKE_NS)
		return step;

	/* By this clock a trial comes first, and is not missed by a program that seldom waits. */
	const int64_t nap_ns = hs_wake_nap_ns(plan->wake, length_ns, plan->wake->slept_ns);

	if (nap_ns == length_ns)
		return step;
	return (struct hs_step){step.action, now_ns + nap_ns, nap_ns};
}

struct hs_step hs_plan_next(struct hs_plan *plan, int64_t now_ns)
{
	plan->busy_ns = now_ns;
	plan->step = plan->situation.policy == HS_ADAPTIVE
			     ? keep_core_awake(plan, next_adaptive(plan, now_ns), now_ns)
			     : next_blocking(plan, now_ns);
	if (plan->situation.in_query_loop)
		plan->step.until_ns = hs_min(plan->step.until_ns, now_ns + QUERY_LOOP_SLEEP_NS);
	return plan->step;
}

void hs_plan_woke(struct hs_plan *plan, int64_t now_ns)
{
	plan->slept = true;
	hs_wake_learn(plan->wake, plan->step.span_ns, now_ns - plan->step.until_ns);
}

/*
 * After a sleep, all that is known is that the work ended during it. Guess
 * earlier than the forecast, by more each time, until a wait sees the end.
 */
static int64_t guess_after_oversleep_ns(const struct hs_plan *plan, int64_t now_ns)
{
	const int64_t bound_ns = hs_min(now_ns, plan->earliest_ns);
	const int64_t shift = 8 - 2 * hs_min(plan->situation.forecast.oversleeps, 4);

	return hs_max(bound_ns - ((bound_ns - plan->situation.started_ns) >> shift), plan->busy_ns);
}

struct hs_outcome hs_plan_finish(struct hs_plan *plan, int64_t now_ns)
{
	const int64_t launched_ns = plan->situation.launched_ns;
	struct hs_outcome outcome = {.measured = true};
	int64_t ended_ns = now_ns;

	if (now_ns <= plan->hair_ns)
		outcome.early =
			(struct hs_window){plan->busy_ns - launched_ns, now_ns - launched_ns};
	if (plan->step.action == HS_DO_SLEEP) {
		ended_ns = guess_after_oversleep_ns(plan, now_ns);
		/* Waking late is no evidence against the forecast. */
		outcome.measured = outcome.overslept = now_ns < plan->earliest_ns + LEAD_NS;
		outcome.by_a_hair =
			outcome.overslept &&
			plan->earliest_ns - plan->busy_ns < 2 * (plan->earliest_ns - plan->hair_ns);
	} else if (plan->step.action == HS_DO_NAP) {
		/* Time spent waiting for the CPU is not the work's. */
		const int64_t nap_ns = plan->step.until_ns - plan->busy_ns;

		ended_ns = plan->busy_ns + hs_min((now_ns - plan->busy_ns) / 2, nap_ns);
	}
	if (!plan->slept && now_ns - plan->situation.started_ns > SHORT_WAIT_NS)
		hs_wake_forget(plan->wake);
	outcome.since_launch_ns = ended_ns - launched_ns;
	outcome.since_wait_ns = ended_ns - plan->situation.started_ns;
	return outcome;
}

struct hs_outcome hs_plan_handed_over(const struct hs_situation *situation, int64_t now_ns)
{
	const int64_t due_ns = origin_ns(situation) + situation->forecast.upper_quartile_ns;

	return (struct hs_outcome){.overrun_ns = now_ns - hs_max(due_ns, situation->started_ns)};
}
