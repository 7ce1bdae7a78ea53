// SPDX-License-Identifier: Apache-2.0
#include "fair/turn.h"

#include <errno.h>

#include "base/sleep.h"
#include "cuda/capture.h"
#include "cuda/context.h"
#include "fair/gpu.h"
#include "fair/shared/notice.h"

/* How far a job may launch ahead of the GPU, and so how long it takes to give it up. */
#define DEPTH_NS (8 * HS_MS)
/* Less beside an idle job, which may want the GPU back at any moment. */
#define DEPTH_BESIDE_SLEEPERS_NS (600 * HS_US)
/* More for a job that is not to be slowed. */
#define DEPTH_OUT_OF_TURN_NS (50 * HS_MS)

/* A sample is waited for this long, and four times what is queued before it. */
#define PATIENCE_NS (250 * HS_MS)
/* A call that takes longer was held up by something other than its own cost on the CPU. */
#define SLOW_CALL_NS HS_MS

/* The job that is next watches for the holder to go idle. */
#define WATCH_EVERY_NS (250 * HS_US)
/* One that is within its share soon does. */
#define WATCH_CLOSELY_NS (50 * HS_US)
#define WATCH_AT_LEAST_EVERY_NS HS_MS
#define WATCH_AFTER_WORK_NS (100 * HS_US)
/* It is awake from this long before the turn should pass, for a limited time. */
#define LEAD_NS (80 * HS_US)
#define SPIN_NS (250 * HS_US)

/* One launch that is being held back. */
struct hold {
	struct hs_gpu *gpu;
	CUstream stream;
	int64_t now_ns;
	int64_t paused_ns;
	int64_t spun_for_turn_ns;
};

static void tell_claiming(struct hs_gpu *gpu, int64_t claim_until_ns, int64_t now_ns)
{
	const struct hs_progress *progress = &gpu->progress;
	const struct hs_demand demand = {
		.waiting_ns = gpu->waiting ? hs_max(now_ns - gpu->waiting_since_ns, 1) : 0,
		.busy_until_ns = progress->busy_until_ns,
		.claim_until_ns = claim_until_ns,
		.pace = hs_progress_pace(progress),
		.is_watched = progress->watchers && !progress->is_quiet,
		.progress_ns = progress->progress_ns,
		.launched_ns = progress->launched_ns};

	gpu->progress.jobs = gpu->member.ruling.jobs;
	gpu->has_claimed &= gpu->member.registration->report.claim_until_ns > now_ns;
	hs_shared_queue_tell(&gpu->member, &demand, now_ns);
}

static void tell(struct hs_gpu *gpu, int64_t now_ns)
{
	tell_claiming(gpu, hs_progress_claim_until_ns(&gpu->progress), now_ns);
}

static struct hs_pending collect(struct hs_gpu *gpu, int64_t now_ns)
{
	return hs_samples_collect(&gpu->samples, &gpu->costs, &gpu->progress,
				  hs_shared_queue_occupied_ns(&gpu->member, now_ns));
}

static struct hs_decision step(struct hs_gpu *gpu)
{
	const int64_t debt_ns = gpu->samples.debt_ns;

	if (gpu->progress.coupling.is_confirmed)
		HS_WEIGHT_NOTICE("this job's work waits for another's, so no job is held back; "
				 "give both the same " HS_JOB_VARIABLE " and weight");
	gpu->samples.debt_ns = 0;
	gpu->has_claimed = true;
	return hs_shared_queue_step(&gpu->member, debt_ns, hs_settings.values[HS_SLICE]);
}

static bool holds(const struct hs_gpu *gpu)
{
	return gpu->member.ruling.holder == gpu->member.registration->job;
}

static bool claims(const struct hs_gpu *gpu, int64_t now_ns)
{
	return now_ns < hs_progress_claim_until_ns(&gpu->progress);
}

static bool is_in_turn(const struct hs_gpu *gpu, int64_t now_ns)
{
	const int64_t end_ns = gpu->member.ruling.turn_end_ns;
	const int64_t start_ns = hs_max(now_ns, gpu->progress.busy_until_ns);

	/* No true turn ends that far ahead. */
	return holds(gpu) && start_ns < end_ns && end_ns < start_ns + HS_SECOND / 2;
}

static bool needs_no_turn(const struct hs_gpu *gpu, int64_t now_ns)
{
	const struct hs_lease *lease = &gpu->member.lease;
	const enum hs_admission least = gpu->member.ruling.holder ? HS_ADMITTED : HS_UNLESS_CLAIMED;

	return (now_ns < lease->until_ns && lease->admission >= least) ||
	       hs_shared_queue_credit_ns(&gpu->member, now_ns) > 0 ||
	       now_ns < gpu->no_turns_until_ns;
}

static bool may_launch(const struct hs_gpu *gpu, int64_t now_ns)
{
	return is_in_turn(gpu, now_ns) || needs_no_turn(gpu, now_ns);
}

/* A job that goes ahead without asking tells the others afterwards, while the GPU works. */
static bool owes_step(const struct hs_gpu *gpu, int64_t now_ns)
{
	if (gpu->waiting)
		return false;
	if (!holds(gpu) && !gpu->has_claimed && claims(gpu, now_ns))
		return true;
	return now_ns >= gpu->member.lease.until_ns &&
	       (!holds(gpu) || gpu->member.lease.admission != HS_HELD);
}

static int64_t depth_ns(const struct hs_gpu *gpu, int64_t now_ns)
{
	const int64_t credit_ns = hs_shared_queue_credit_ns(&gpu->member, now_ns);

	if (credit_ns > 0)
		return hs_max(credit_ns, DEPTH_OUT_OF_TURN_NS);
	return gpu->member.ruling.has_sleepers && hs_progress_outruns_gpu(&gpu->progress)
		       ? DEPTH_BESIDE_SLEEPERS_NS
		       : DEPTH_NS;
}

static bool is_deep(const struct hs_gpu *gpu, int64_t now_ns)
{
	return gpu->progress.busy_until_ns - now_ns > depth_ns(gpu, now_ns);
}

static void nap(struct hold *hold, int64_t length_ns)
{
	tell(hold->gpu, hold->now_ns);
	pthread_mutex_unlock(&hold->gpu->lock);
	hs_sleep_without_alarm(hold->now_ns + length_ns);
	hs_shared_queue_look_if_due(&hold->gpu->member);
	pthread_mutex_lock(&hold->gpu->lock);
	hold->now_ns = hs_now_ns();
}

/* Sleeps only while a sample shows that the GPU has work in hand. */
static void let_gpu_catch_up(struct hold *hold)
{
	struct hs_gpu *gpu = hold->gpu;
	struct hs_progress *progress = &gpu->progress;

	progress->watchers++;
	while (collect(gpu, hold->now_ns).count && hs_gpu_is_contended(gpu) &&
	       progress->busy_until_ns - hold->now_ns > depth_ns(gpu, hold->now_ns) * 3 / 4)
		nap(hold, hs_progress_deep_nap_ns(progress, hold->now_ns));
	hs_progress_called(progress, hold->now_ns);
	progress->watchers--;
}

static void describe(struct hs_gpu *gpu, struct hs_sample *sample, void *stream, int64_t now_ns)
{
	sample->stream = stream;
	sample->covers_ns = hs_progress_sampled(&gpu->progress);
	sample->deadline_ns =
		now_ns + PATIENCE_NS + 4 * hs_max(gpu->progress.busy_until_ns - now_ns, 0);
}

static void mark_end_of_work(struct hold *hold)
{
	struct hs_gpu *gpu = hold->gpu;
	const bool by_stream = gpu->stream == hold->stream || !hs_driver.cuCtxRecordEvent;
	const struct hs_target target = {by_stream ? HS_STREAM : HS_CONTEXT,
					 by_stream ? hold->stream : NULL};
	struct hs_sample *sample = hs_samples_reserve(&gpu->samples, hold->now_ns);

	if (!sample)
		return;
	sample->what = 0;
	describe(gpu, sample, target.handle, hold->now_ns);
	pthread_mutex_unlock(&gpu->lock);

	const bool recorded = hs_sample_end(sample, target);

	pthread_mutex_lock(&gpu->lock);
	hs_samples_commit(&gpu->samples, sample, recorded);
}

/* The turn is paid for until its work has ended, so this is what makes the accounts exact. */
static void finish_turn(struct hold *hold)
{
	struct hs_gpu *gpu = hold->gpu;
	struct hs_progress *progress = &gpu->progress;
	const uint64_t launches = progress->launches;

	progress->watchers++;
	tell(gpu, hold->now_ns);
	if (progress->tail_launches)
		mark_end_of_work(hold);
	while (collect(gpu, hold->now_ns).count && holds(gpu) &&
	       hold->now_ns < hs_progress_claim_until_ns(progress))
		nap(hold, hs_progress_nap_ns(progress, hold->now_ns));
	progress->watchers--;
	if (!gpu->samples.pending && !progress->tail_ns && launches == progress->launches)
		hs_progress_ended(progress, hold->now_ns);
}

static void spin_until(struct hs_gpu *gpu, int64_t until_ns)
{
	while (!holds(gpu) && hs_now_ns() < until_ns)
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

static void stand_by(struct hold *hold, struct hs_decision decision)
{
	struct hs_gpu *gpu = hold->gpu;
	atomic_uint *alarm = gpu->member.alarm;
	const int64_t ready_ns = hs_max(decision.turn_end_ns, decision.busy_until_ns) - LEAD_NS;
	const bool may_spin = decision.is_next && hold->spun_for_turn_ns != decision.turn_end_ns;
	/* Its own work may still be running, or its turn may be one that a sibling is ending. */
	const bool is_involved = holds(gpu) || gpu->progress.busy_until_ns > hold->now_ns;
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

static void await_turn(struct hold *hold)
{
	struct hs_gpu *gpu = hold->gpu;
	const int64_t give_up_ns =
		hold->now_ns + hs_longest_wait_ns(hs_progress_pace(&gpu->progress)) + HS_SECOND;
	int64_t claim_until_ns = hs_progress_claim_until_ns(&gpu->progress), finished_turn_ns = 0;
	bool has_slot = true;

	if (!gpu->waiting++)
		gpu->waiting_since_ns = hold->now_ns;
	while (hold->now_ns < give_up_ns) {
		tell_claiming(gpu, claim_until_ns, hold->now_ns);

		const struct hs_decision decision = step(gpu);

		has_slot = decision.has_slot;
		hold->now_ns = hs_now_ns();
		if (!has_slot || may_launch(gpu, hold->now_ns) || !hs_gpu_is_contended(gpu))
			break;
		if (holds(gpu) && finished_turn_ns != decision.turn_began_ns) {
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
		collect(gpu, hold->now_ns);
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
	if (holds(gpu) && hs_progress_pace(&gpu->progress) == HS_STEADY)
		hs_progress_resumed(&gpu->progress, hold->now_ns);
}

static void wait_as_needed(struct hold *hold, int64_t cost_ns)
{
	struct hs_gpu *gpu = hold->gpu;
	/* If not, another job may have taken the turn since the last look. */
	const bool had_claim = claims(gpu, hold->now_ns);

	hs_progress_called(&gpu->progress, hold->now_ns);
	if (is_deep(gpu, hold->now_ns))
		let_gpu_catch_up(hold);
	hs_progress_expect(&gpu->progress, cost_ns, hold->now_ns);
	if ((had_claim && is_in_turn(gpu, hold->now_ns) && !gpu->progress.is_long) ||
	    needs_no_turn(gpu, hold->now_ns))
		return;
	if (!had_claim)
		collect(gpu, hold->now_ns);
	await_turn(hold);
}

static int64_t take_turn(struct hs_turn *turn, CUstream stream, uint64_t what, uint64_t size)
{
	struct hs_gpu *gpu = hs_gpu_contended();

	if (!gpu || (hs_capture_is_open() && hs_stream_is_capturing(stream)))
		return 0;

	const int saved_errno = errno;
	struct hold hold = {.gpu = gpu, .stream = stream};
	struct hs_progress *progress = &gpu->progress;
	int cancel_state;

	/* A thread that was cancelled in here would keep the lock. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&gpu->lock);
	hold.now_ns = hs_now_ns();

	const struct hs_cost cost = hs_costs_guess(&gpu->costs, what, size);

	wait_as_needed(&hold, cost.time_ns);
	if (hs_gpu_is_contended(gpu) &&
	    (is_deep(gpu, hold.now_ns) || hs_progress_wants_sample(progress, cost))) {
		collect(gpu, hold.now_ns);
		turn->sample = hs_samples_reserve(&gpu->samples, hold.now_ns);
	}
	if (progress->is_quiet || hold.now_ns > progress->busy_until_ns + HS_OVERDUE_NS)
		gpu->stream = stream;
	else if (gpu->stream != stream)
		gpu->stream = NULL;
	gpu->last_event = NULL;
	hs_progress_launched(progress, cost.time_ns, hold.now_ns);
	if (turn->sample) {
		turn->sample->what = what;
		turn->sample->size = size;
		turn->sample->cost_ns = cost.time_ns;
		turn->sample->occupied_ns = hs_shared_queue_occupied_ns(&gpu->member, hold.now_ns);
		describe(gpu, turn->sample, stream, hold.now_ns);
	}
	tell(gpu, hold.now_ns);
	turn->has_more = turn->sample || owes_step(gpu, hold.now_ns);
	pthread_mutex_unlock(&gpu->lock);
	turn->gpu = gpu;
	turn->started_ns = hold.now_ns;
	turn->is_watching = turn->sample && hs_sample_start(turn->sample, stream);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return hold.paused_ns;
}

/* The stream may be another GPU's than the current context. */
int64_t hs_turn_before_launch(struct hs_turn *turn, CUstream stream, uint64_t what, uint64_t size)
{
	turn->sample = NULL;
	turn->has_more = false;
	if (!hs_takes_turns())
		return 0;

	const bool is_changed = hs_enter_context_of(stream);
	const int64_t paused_ns = take_turn(turn, stream, what, size);

	hs_leave_context(is_changed);
	return paused_ns;
}

static void step_if_owed(struct hs_gpu *gpu, int64_t now_ns)
{
	if (!owes_step(gpu, now_ns))
		return;

	const int saved_errno = errno;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	step(gpu);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

void hs_turn_after_launch(struct hs_turn *turn, CUstream stream, CUresult result)
{
	const bool recorded = turn->is_watching && result == CUDA_SUCCESS &&
			      hs_sample_end(turn->sample, (struct hs_target){HS_STREAM, stream});

	pthread_mutex_lock(&turn->gpu->lock);

	const int64_t now_ns = hs_now_ns();

	if (turn->sample) {
		turn->sample->is_doubtful = now_ns - turn->started_ns > SLOW_CALL_NS;
		hs_samples_commit(&turn->gpu->samples, turn->sample, recorded);
	}
	step_if_owed(turn->gpu, now_ns);
	pthread_mutex_unlock(&turn->gpu->lock);
}

static void tell_and_unlock(struct hs_gpu *gpu, int64_t now_ns)
{
	if (!gpu->waiting)
		tell(gpu, now_ns);
	pthread_mutex_unlock(&gpu->lock);
}

static struct hs_gpu *contended_for(struct hs_target target)
{
	if (!hs_takes_turns())
		return NULL;

	const bool is_changed = target.kind == HS_STREAM && hs_enter_context_of(target.handle);
	struct hs_gpu *gpu = hs_gpu_contended();

	hs_leave_context(is_changed);
	return gpu;
}

void hs_turn_before_wait(struct hs_turn *turn, struct hs_target target)
{
	struct hs_gpu *gpu = turn->gpu = contended_for(target);

	if (!gpu)
		return;
	pthread_mutex_lock(&gpu->lock);

	const int64_t now_ns = hs_now_ns();

	turn->launches = gpu->progress.launches;
	turn->is_watching =
		!gpu->progress.is_quiet && now_ns < gpu->progress.due_ns + HS_OVERDUE_NS;
	if (turn->is_watching) {
		hs_progress_watch(&gpu->progress, now_ns);
		if (!gpu->waiting)
			tell(gpu, now_ns);
		step_if_owed(gpu, now_ns);
	}
	pthread_mutex_unlock(&gpu->lock);
}

static bool is_all_the_work(const struct hs_gpu *gpu, const struct hs_target *target)
{
	if (target->kind == HS_CONTEXT)
		return true;
	return target->handle == (target->kind == HS_EVENT ? (void *)gpu->last_event : gpu->stream);
}

void hs_turn_after_wait(struct hs_turn *turn, const struct hs_target *ended)
{
	struct hs_gpu *gpu = turn->gpu;

	if (!gpu)
		return;
	pthread_mutex_lock(&gpu->lock);

	const int64_t now_ns = hs_now_ns();

	collect(gpu, now_ns);
	if (turn->is_watching)
		hs_progress_watched(&gpu->progress, now_ns);
	if (ended && turn->launches == gpu->progress.launches && is_all_the_work(gpu, ended))
		hs_progress_ended(&gpu->progress, now_ns);
	tell_and_unlock(gpu, now_ns);
}

void hs_turn_recorded(CUevent event, CUstream stream)
{
	struct hs_gpu *gpu = contended_for((struct hs_target){HS_STREAM, stream});

	if (!gpu)
		return;
	pthread_mutex_lock(&gpu->lock);
	if (stream == gpu->stream)
		gpu->last_event = event;
	pthread_mutex_unlock(&gpu->lock);
}

void hs_turn_queried(struct hs_target target, CUresult result)
{
	struct hs_gpu *gpu = contended_for(target);

	if (!gpu)
		return;
	pthread_mutex_lock(&gpu->lock);

	const int64_t now_ns = hs_now_ns();
	struct hs_progress *progress = &gpu->progress;

	if (progress->is_quiet || !target.handle || !is_all_the_work(gpu, &target)) {
		pthread_mutex_unlock(&gpu->lock);
	} else if (result == CUDA_ERROR_NOT_READY) {
		hs_progress_running(progress, now_ns);
		tell_and_unlock(gpu, now_ns);
	} else {
		collect(gpu, now_ns);
		hs_progress_ended(progress, now_ns);
		tell_and_unlock(gpu, now_ns);
	}
}
