// SPDX-License-Identifier: Apache-2.0
#include "fair/policy/pace.h"

#include "policy/hash.h"

/* An idle job keeps the GPU for a little longer than the gaps that it usually has. */
#define SHORTEST_SPIN_NS (50 * HS_US)
#define LONGEST_GAP_NS HS_MS
#define GAP_MEMORY_NS (500 * HS_MS)

/* A sample costs the GPU a few microseconds. */
#define SAMPLE_EVERY_NS (4 * HS_MS)
#define WORTH_A_SAMPLE_NS (200 * HS_US)
enum { SAMPLE_EVERY = 256, NEW_SAMPLE_EVERY = 8, SUSPECTS = 16 };

/*
 * Work that keeps outlasting its turn may be waiting for another job, which
 * cannot run until the turn passes. So the turn then passes almost at once.
 */
#define STRIKES_WITHIN_NS (3 * HS_SECOND)
#define IMPATIENT_FOR_NS (10 * HS_SECOND)
#define IMPATIENT_HOLD_NS (2 * HS_MS)
enum { STRIKES = 4 };

#define SHORTEST_NAP_NS (25 * HS_US)
#define LONGEST_NAP_NS HS_MS

static bool is_impatient(const struct hs_pace *pace)
{
	return pace->progress_ns < pace->impatient_until_ns;
}

int64_t hs_pace_keep_until_ns(const struct hs_pace *pace)
{
	const int64_t spin_ns = SHORTEST_SPIN_NS + pace->gap_ns * 3 / 2;
	const bool is_watched = pace->watchers && !pace->is_quiet;
	const int64_t hold_ns = is_impatient(pace) ? IMPATIENT_HOLD_NS : HS_LONGEST_HOLD_NS;
	const int64_t limit_ns = hs_min(pace->due_ns + HS_OVERDUE_NS, pace->progress_ns + hold_ns);

	return is_watched ? limit_ns : hs_min(limit_ns, pace->busy_until_ns + spin_ns);
}

static void progress(struct hs_pace *pace, int64_t now_ns)
{
	pace->progress_ns = now_ns;
	pace->due_ns = pace->busy_until_ns;
}

bool hs_pace_wants_sample(const struct hs_pace *pace, struct hs_cost cost)
{
	/* At random, or a loop of launches could hide one of its kernels for good. */
	const bool by_lot = hs_hash(0, pace->launches) % SAMPLE_EVERY == 0;

	if (cost.samples < 2 &&
	    (cost.time_ns >= WORTH_A_SAMPLE_NS || pace->tail_launches >= NEW_SAMPLE_EVERY))
		return true;
	return by_lot || pace->launches < pace->suspect_until ||
	       pace->tail_ns + cost.time_ns >= SAMPLE_EVERY_NS;
}

void hs_pace_launched(struct hs_pace *pace, int64_t cost_ns, int64_t now_ns)
{
	const int64_t gap_ns = now_ns - pace->busy_until_ns;

	if (now_ns - pace->gap_seen_ns > GAP_MEMORY_NS) {
		pace->gap_ns /= 2;
		pace->gap_seen_ns = now_ns;
	}
	if (gap_ns > pace->gap_ns && gap_ns < LONGEST_GAP_NS) {
		pace->gap_ns = gap_ns;
		pace->gap_seen_ns = now_ns;
	}
	pace->busy_until_ns = hs_max(pace->busy_until_ns, now_ns) + cost_ns;
	pace->tail_ns += cost_ns;
	pace->tail_launches++;
	pace->launches++;
	pace->is_quiet = false;
	progress(pace, now_ns);
}

int64_t hs_pace_sampled(struct hs_pace *pace)
{
	const int64_t tail_ns = pace->tail_ns;

	pace->tail_ns = pace->tail_launches = 0;
	return tail_ns;
}

int64_t hs_pace_settle(struct hs_pace *pace, int64_t since_ns, int64_t now_ns)
{
	const int64_t paid_until_ns =
		hs_max(hs_max(hs_pace_keep_until_ns(pace), pace->busy_until_ns),
		       hs_max(pace->settled_ns, since_ns));

	pace->settled_ns = now_ns;
	return pace->is_quiet ? 0 : hs_max(now_ns - paid_until_ns, 0);
}

void hs_pace_look(struct hs_pace *pace, int64_t now_ns)
{
	pace->unpaid_ns += hs_pace_settle(pace, 0, now_ns);
}

int64_t hs_pace_overran(struct hs_pace *pace, int64_t overrun_ns)
{
	const int64_t owed_ns = hs_clamp(overrun_ns, 0, pace->unpaid_ns);

	pace->unpaid_ns -= owed_ns;
	return owed_ns;
}

static void count_lateness(struct hs_pace *pace, int64_t now_ns)
{
	if (!pace->watchers || pace->is_quiet || is_impatient(pace) ||
	    now_ns < hs_pace_keep_until_ns(pace))
		return;
	pace->suspect_until = pace->launches + SUSPECTS;
	if (now_ns - pace->strikes_since_ns > STRIKES_WITHIN_NS) {
		pace->strikes = 0;
		pace->strikes_since_ns = now_ns;
	}
	/* Such a wait teaches a long cost, so it may outlast the hold without being late. */
	pace->strikes += now_ns - pace->progress_ns < HS_LONGEST_HOLD_NS ? 1 : STRIKES / 2;
	if (pace->strikes >= STRIKES)
		pace->impatient_until_ns = now_ns + IMPATIENT_FOR_NS;
}

void hs_pace_observed(struct hs_pace *pace, struct hs_pending pending, int64_t now_ns)
{
	pace->busy_until_ns = hs_min(pace->busy_until_ns, now_ns + pending.all_ns + pace->tail_ns);
	if (pending.count)
		pace->busy_until_ns = hs_max(pace->busy_until_ns,
					     now_ns + pending.after_first_ns + pace->tail_ns);
	if (pending.some_ended) {
		count_lateness(pace, now_ns);
		if (pace->watchers)
			pace->busy_until_ns = hs_max(pace->busy_until_ns, now_ns);
		progress(pace, now_ns);
	}
}

void hs_pace_watched(struct hs_pace *pace, int64_t now_ns)
{
	count_lateness(pace, now_ns);
	pace->watchers--;
	if (pace->busy_until_ns <= now_ns || pace->due_ns <= now_ns) {
		pace->busy_until_ns = hs_max(pace->busy_until_ns, now_ns);
		progress(pace, now_ns);
	}
}

void hs_pace_running(struct hs_pace *pace, int64_t now_ns)
{
	pace->busy_until_ns = hs_max(pace->busy_until_ns, now_ns + LONGEST_NAP_NS);
}

void hs_pace_ended(struct hs_pace *pace, int64_t now_ns)
{
	pace->busy_until_ns = hs_min(pace->busy_until_ns, now_ns);
	pace->tail_ns = pace->unpaid_ns = 0;
	pace->is_quiet = true;
	progress(pace, now_ns);
}

int64_t hs_pace_nap_ns(const struct hs_pace *pace, int64_t now_ns)
{
	/* Costs of small kernels err on the long side, so the end may come well before it is due.
	 */
	const int64_t doubt_ns = hs_min((pace->due_ns - pace->progress_ns) / 2, 2 * HS_MS);
	const int64_t left_ns = pace->due_ns - now_ns;

	return hs_clamp(left_ns > 0 ? left_ns - doubt_ns : -left_ns / 16, SHORTEST_NAP_NS,
			LONGEST_NAP_NS);
}
