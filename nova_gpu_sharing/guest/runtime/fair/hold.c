// SPDX-License-Identifier: Apache-2.0
#include "fair/hold.h"

#include "base/sleep.h"
#include "fair/shared/notice.h"
#include "fair/standing.h"

/* The job that is next watches for the holder to go idle. */
#define WATCH_EVERY_NS (250 * HS_US)
/* One that is within its share soon does. */
#define WATCH_CLOSELY_NS (50 * HS_US)
#define WATCH_AT_LEAST_EVERY_NS HS_MS
#define WATCH_AFTER_WORK_NS (100 * HS_US)
/* It is awake from this long before the turn should pass, for a limited time. */
#define LEAD_NS (80 * HS_US)
#define SPIN_NS (250 * HS_US)

static bool may_launch(const struct hs_gpu *gpu, int64_t now_ns)
{
	return hs_is_in_turn(gpu, now_ns) || hs_needs_no_turn(gpu, now_ns);
}

static void nap(struct hs_hold *hold, int64_t length_ns)
{
	hs_tell(hold->gpu, hold->now_ns);
	pthread_mutex_unlock(&hold->gpu->lock);
	hs_sleep_without_alarm(hold->now_ns + length_ns);
	hs_shared_queue_look_if_due(&hold->gpu->member);
	pthread_mutex_lock(&hold->gpu->lock);
	hold->now_ns = hs_now_ns();
}

/* Sleeps only while a sample shows that the GPU has work in hand. */
static void let_gpu_catch_up(struct hs_hold *hold)
{
	struct hs_gpu *gpu = hold->gpu;
	struct hs_progress *progress = &gpu->progress;

	progress->watchers++;
	while (hs_collect(gpu, hold->now_ns).count && hs_gpu_is_contended(gpu) &&
	       progress->busy_until_ns - hold->now_ns > hs_depth_ns(gpu, hold->now_ns) * 3 / 4)
		nap(hold, hs_progress_deep_nap_ns(progress, hold->now_ns));
	hs_progress_called(progress, hold->now_ns);
	progress->watchers--;
}

static void mark_end_of_work(struct hs_hold *hold)
{
	struct hs_gpu *gpu = hold->gpu;
	const bool by_stream = gpu->stream == hold->stream || !hs_driver.cuCtxRecordEvent;
	const struct hs_target target = {by_stream ? HS_STREAM : HS_CONTEXT,
					 by_stream ? hold->stream : NULL};
	struct hs_sample *sample = hs_samples_reserve(&gpu->samples, hold->now_ns);

	if (!sample)
		return;
	sample->what = 0;
	hs_describe_sample(gpu, sample, target.handle, hold->now_ns);
	pthread_mutex_unlock(&gpu->lock);

	const bool recorded = hs_sample_end(sample, target);

	pthread_mutex_lock(&gpu->lock);
	hs_samples_commit(&gpu->samples, sample, recorded);
}

/* The turn is paid for until its work has ended, so this is what makes the accounts exact. */
static void finish_turn(struct hs_hold *hold)
{
	struct hs_gpu *gpu = hold->gpu;
	struct hs_progress *progress = &gpu->progress;
	const uint64_t launches = progress->launches;

	progress->watchers++;
	hs_tell(gpu, hold->now_ns);
	if (progress->tail_launches)
		mark_end_of_work(hold);
	while (hs_collect(gpu, hold->now_ns).count && hs_holds_turn(gpu) &&
	       hold->now_ns < hs_progress_claim_until_ns(progress))
		nap(hold, hs_progress_nap_ns(progress, hold->now_ns));
	progress->watchers--;
	if (!gpu->samples.pending && !progress->tail_ns && launches == progress->launches)
		hs_progress_ended(progress, hold->now_ns);
}

static void spin_until(struct hs_gpu *gpu, int64_t until_ns)
{
	while (!hs_holds_turn(gpu) && hs_now_ns() < until_ns)
		hs_shared_queue_look(&gpu->member);
}

static int64_t next_look_ns(const struct hs_decision *decision, int64_t now_ns)
{
	if (!decision->is_next)
		return decision->tick_ns;
	if (decision->busy_until_ns < now_ns + WATCH_AFTER_WORK_NS)
		return now_ns + (decision->is_within_share ? WATCH_CLOSELY_NS : WATCH_EVERY_NS);
	return hs_min(decision->busy_until_ns + WATCH_AFTER_WORK_NS,
		      now_ns + WATCH_AT_LEAST_EVERY_NS);
}

static void stand_by(struct hs_hold *hold, struct hs_decision decision)
{
	struct hs_gpu *gpu = hold->gpu;
	atomic_uint *alarm = gpu->member.alarm;
	const int64_t ready_ns = hs_max(decision.turn_end_ns, decision.busy_until_ns) - LEAD_NS;
	const bool may_spin = decision.is_next && hold->spun_for_turn_ns != decision.turn_end_ns;
	/* Its own work may still be running, or its turn may be one that a sibling is ending. */
	const bool is_involved = hs_holds_turn(gpu) || gpu->progress.busy_until_ns > hold->now_ns;
	int64_t until_ns = next_look_ns(&decision, hold->now_ns);

	if (is_involved)
		until_ns = hs_min(until_ns, hold->now_ns + WATCH_AT_LEAST_EVERY_NS);
	pthread_mutex_unlock(&gpu->lock);
	if (may_spin && hold->now_ns >= ready_ns) {
		hold->spun_for_turn_ns = decision.turn_end_ns;
		spin_until(gpu, hold->now_ns + SPIN_NS);
	} else {
		hs_sleep_shared_until(may_spin ? hs_min(until_ns, ready_ns) : until_ns, alarm);
		hs_shared_queue_look(&gpu->member);
	}
	pthread_mutex_lock(&gpu->lock);
}

static void await_turn(struct hs_hold *hold)
{
	struct hs_gpu *gpu = hold->gpu;
	const int64_t give_up_ns =
		hold->now_ns + hs_longest_wait_ns(hs_progress_pace(&gpu->progress)) + HS_SECOND;
	int64_t claim_until_ns = hs_progress_claim_until_ns(&gpu->progress), finished_turn_ns = 0;
	bool has_slot = true;

	if (!gpu->waiting++)
		gpu->waiting_since_ns = hold->now_ns;
	while (hold->now_ns < give_up_ns) {
		hs_tell_claiming(gpu, claim_until_ns, hold->now_ns);

		const struct hs_decision decision = hs_step(gpu);

		has_slot = decision.has_slot;
		hold->now_ns = hs_now_ns();
		if (!has_slot || may_launch(gpu, hold->now_ns) || !hs_gpu_is_contended(gpu))
			break;
		if (hs_holds_turn(gpu) && finished_turn_ns != decision.turn_began_ns) {
			finished_turn_ns = decision.turn_began_ns;
			if (!gpu->progress.is_quiet)
				finish_turn(hold);
			claim_until_ns = hs_min(
				hs_max(hold->now_ns, gpu->progress.busy_until_ns),
				hs_max(hold->now_ns, hs_progress_claim_until_ns(&gpu->progress)));
			continue;
		}

		const int64_t paused_ns = hold->now_ns;

		stand_by(hold, decision);
		hs_collect(gpu, hold->now_ns);
		hold->now_ns = hs_now_ns();
		hold->paused_ns += hold->now_ns - paused_ns;
		if (may_launch(gpu, hold->now_ns))
			break;
	}
	if (hold->now_ns >= give_up_ns)
		HS_WEIGHT_NOTICE("no turn came in time, so the job went on without one");
	if (!has_slot || hold->now_ns >= give_up_ns)
		gpu->no_turns_until_ns = hold->now_ns + HS_SECOND;
	gpu->waiting--;
	gpu->progress.counted_ns = hold->now_ns;
	if (hs_holds_turn(gpu) && hs_progress_pace(&gpu->progress) == HS_STEADY)
		hs_progress_resumed(&gpu->progress, hold->now_ns);
}

void hs_hold_as_needed(struct hs_hold *hold, int64_t cost_ns)
{
	struct hs_gpu *gpu = hold->gpu;
	/* If not, another job may have taken the turn since the last look. */
	const bool had_claim = hs_claims(gpu, hold->now_ns);

	hs_progress_called(&gpu->progress, hold->now_ns);
	if (hs_is_deep(gpu, hold->now_ns))
		let_gpu_catch_up(hold);
	hs_progress_expect(&gpu->progress, cost_ns, hold->now_ns);
	if ((had_claim && hs_is_in_turn(gpu, hold->now_ns) && !gpu->progress.is_long) ||
	    hs_needs_no_turn(gpu, hold->now_ns))
		return;
	if (!had_claim)
		hs_collect(gpu, hold->now_ns);
	await_turn(hold);
}
