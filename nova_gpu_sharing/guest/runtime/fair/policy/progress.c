// SPDX-License-Identifier: Apache-2.0
#include "fair/policy/progress.h"

#include "base/hash.h"

/* After a wait, a job claims the GPU for a little longer than it usually takes until the next. */
#define SHORTEST_SPIN_NS (50 * HS_US)
#define LONGEST_GAP_NS HS_MS
#define GAP_MEMORY_NS (500 * HS_MS)

#define OUTRUNS_GPU_NS HS_MS
#define MOST_SURPLUS_NS (4 * HS_MS)
/* A job that is bound by the CPU is slowed only if others let this much of its work pile up. */
#define BACKLOG_NS (2 * HS_MS)
/* For each job, since a cost that was learnt beside the others includes their time slices. */
#define LONG_LAUNCH_NS (25 * HS_MS)

/* A sample costs the GPU a few microseconds. */
#define SAMPLE_EVERY_NS (4 * HS_MS)
#define WORTH_A_SAMPLE_NS (200 * HS_US)
enum { SAMPLE_EVERY = 256, NEW_SAMPLE_EVERY = 8, SUSPECTS = 16 };

/* Others' time slices can make work take this many times its cost. */
enum { MOST_STRETCH = 4 };

#define SHORTEST_NAP_NS (25 * HS_US)
#define LONGEST_NAP_NS HS_MS

bool hs_progress_outruns_gpu(const struct hs_progress *progress)
{
	return progress->surplus_ns > OUTRUNS_GPU_NS;
}

enum hs_pace hs_progress_pace(const struct hs_progress *progress)
{
	if (progress->progress_ns < progress->coupling.until_ns)
		return HS_COUPLED;
	if (progress->is_long)
		return HS_LONG;
	return progress->waits_often || hs_progress_outruns_gpu(progress) ? HS_STEADY : HS_LOOSE;
}

static int64_t overdue_ns(const struct hs_progress *progress)
{
	const int64_t cost_ns = progress->due_ns - progress->progress_ns;

	return progress->due_ns + hs_max(HS_OVERDUE_NS, (MOST_STRETCH - 1) * cost_ns);
}

int64_t hs_progress_claim_until_ns(const struct hs_progress *progress)
{
	const int64_t spin_ns = SHORTEST_SPIN_NS + progress->gap_ns * 3 / 2;
	const int64_t work_ns =
		progress->busy_until_ns - (hs_progress_outruns_gpu(progress) ? 0 : BACKLOG_NS);

	if (progress->watchers && !progress->is_quiet)
		return overdue_ns(progress);
	return hs_min(overdue_ns(progress), hs_max(work_ns, progress->resumed_ns) + spin_ns);
}

static void note_progress(struct hs_progress *progress, int64_t now_ns)
{
	progress->progress_ns = now_ns;
	progress->due_ns = progress->busy_until_ns;
}

void hs_progress_called(struct hs_progress *progress, int64_t now_ns)
{
	const int64_t own_ns = progress->watchers ? 0 : hs_max(now_ns - progress->counted_ns, 0);

	progress->between_waits_ns += own_ns;
	progress->surplus_ns = hs_max(progress->surplus_ns - own_ns, 0);
	progress->counted_ns = now_ns;
}

void hs_progress_resumed(struct hs_progress *progress, int64_t now_ns)
{
	progress->counted_ns = progress->resumed_ns = now_ns;
}

bool hs_progress_wants_sample(const struct hs_progress *progress, struct hs_cost cost)
{
	/* At random, or a loop of launches could hide one of its kernels for good. */
	const bool by_lot = hs_hash(0, progress->launches) % SAMPLE_EVERY == 0;

	if (cost.samples < HS_COST_SAMPLES &&
	    (cost.time_ns >= WORTH_A_SAMPLE_NS || progress->tail_launches >= NEW_SAMPLE_EVERY))
		return true;
	return by_lot || progress->launches < progress->suspect_until ||
	       progress->tail_ns + cost.time_ns >=
		       (hs_progress_pace(progress) == HS_LOOSE ? BACKLOG_NS / 2 : SAMPLE_EVERY_NS);
}

void hs_progress_expect(struct hs_progress *progress, int64_t cost_ns, int64_t now_ns)
{
	const int64_t long_ns = LONG_LAUNCH_NS * hs_clamp(progress->jobs, 2, HS_QUEUE_JOBS);

	progress->is_long = cost_ns > long_ns ||
			    (progress->is_long && progress->busy_until_ns - now_ns > long_ns);
	progress->surplus_ns = hs_min(progress->surplus_ns + cost_ns, MOST_SURPLUS_NS);
}

void hs_progress_launched(struct hs_progress *progress, int64_t cost_ns, int64_t now_ns)
{
	progress->busy_until_ns = hs_max(progress->busy_until_ns, now_ns) + cost_ns;
	progress->launched_ns += cost_ns;
	progress->has_guessed |= cost_ns == HS_UNKNOWN_COST_NS;
	progress->tail_ns += cost_ns;
	progress->tail_launches++;
	progress->launches++;
	progress->is_quiet = false;
	note_progress(progress, now_ns);
}

int64_t hs_progress_sampled(struct hs_progress *progress)
{
	const int64_t tail_ns = progress->tail_ns;

	progress->tail_ns = progress->tail_launches = 0;
	return tail_ns;
}

static void count_lateness(struct hs_progress *progress, int64_t now_ns)
{
	if (!progress->watchers || progress->is_quiet || now_ns < overdue_ns(progress) ||
	    progress->overrun_due_ns == progress->due_ns)
		return;
	progress->overrun_due_ns = progress->due_ns;
	progress->suspect_until = progress->launches + SUSPECTS;
	if (!progress->has_guessed)
		hs_coupling_overran(&progress->coupling, progress->jobs, now_ns);
}

void hs_progress_observed(struct hs_progress *progress, struct hs_pending pending, int64_t now_ns)
{
	count_lateness(progress, now_ns);
	progress->busy_until_ns =
		hs_min(progress->busy_until_ns, now_ns + pending.all_ns + progress->tail_ns);
	if (pending.count)
		progress->busy_until_ns =
			hs_max(progress->busy_until_ns,
			       now_ns + pending.after_first_ns + progress->tail_ns);
	if (pending.some_ended) {
		if (progress->watchers)
			progress->busy_until_ns = hs_max(progress->busy_until_ns, now_ns);
		note_progress(progress, now_ns);
	}
}

/* A pause that is too long to claim, such as a server's, says that the short ones were chance. */
static void learn_gap(struct hs_progress *progress, int64_t gap_ns, int64_t now_ns)
{
	const bool waited_often = progress->waits_often;

	progress->waits_often = gap_ns < LONGEST_GAP_NS;
	if (!progress->waits_often || now_ns - progress->gap_seen_ns > GAP_MEMORY_NS) {
		progress->gap_ns /= progress->waits_often ? 2 : 4;
		progress->gap_seen_ns = now_ns;
	}
	if (!progress->waits_often)
		return;
	progress->launched_ns += gap_ns;
	if (waited_often && gap_ns > progress->gap_ns) {
		progress->gap_ns = gap_ns;
		progress->gap_seen_ns = now_ns;
	}
}

void hs_progress_watch(struct hs_progress *progress, int64_t now_ns)
{
	hs_progress_called(progress, now_ns);
	progress->watchers++;
	if (progress->waited_launches == progress->launches)
		return;
	learn_gap(progress, progress->between_waits_ns, now_ns);
	progress->between_waits_ns = 0;
	progress->waited_launches = progress->launches;
}

void hs_progress_watched(struct hs_progress *progress, int64_t now_ns)
{
	count_lateness(progress, now_ns);
	progress->watchers--;
	progress->has_guessed = false;
	hs_progress_resumed(progress, now_ns);
	if (progress->busy_until_ns <= now_ns || progress->due_ns <= now_ns) {
		progress->busy_until_ns = hs_max(progress->busy_until_ns, now_ns);
		note_progress(progress, now_ns);
	}
}

void hs_progress_running(struct hs_progress *progress, int64_t now_ns)
{
	progress->busy_until_ns = hs_max(progress->busy_until_ns, now_ns + LONGEST_NAP_NS);
	progress->surplus_ns = hs_max(progress->surplus_ns, 2 * OUTRUNS_GPU_NS);
	hs_progress_resumed(progress, now_ns);
}

void hs_progress_ended(struct hs_progress *progress, int64_t now_ns)
{
	progress->busy_until_ns = hs_min(progress->busy_until_ns, now_ns);
	progress->tail_ns = 0;
	progress->is_quiet = true;
	note_progress(progress, now_ns);
}

int64_t hs_progress_nap_ns(const struct hs_progress *progress, int64_t now_ns)
{
	/* Small kernels' costs err on the long side, so the end may come well before it is due. */
	const int64_t doubt_ns = hs_min((progress->due_ns - progress->progress_ns) / 2, 2 * HS_MS);
	const int64_t left_ns = progress->due_ns - now_ns;

	return hs_clamp(left_ns > 0 ? left_ns - doubt_ns : -left_ns / 16, SHORTEST_NAP_NS,
			LONGEST_NAP_NS);
}

int64_t hs_progress_deep_nap_ns(const struct hs_progress *progress, int64_t now_ns)
{
	const int64_t longest_ns = hs_max((now_ns - progress->progress_ns) / 16, LONGEST_NAP_NS);

	return hs_min((progress->busy_until_ns - now_ns) / 4, longest_ns);
}
