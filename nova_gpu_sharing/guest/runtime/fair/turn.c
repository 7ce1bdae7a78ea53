// SPDX-License-Identifier: Apache-2.0
#include "fair/turn.h"

#include <errno.h>

#include "cuda/capture.h"
#include "cuda/context.h"
#include "fair/hold.h"
#include "fair/standing.h"

/* A call that takes longer was held up by something other than its own cost on the CPU. */
#define SLOW_CALL_NS HS_MS

static int64_t take_turn(struct hs_turn *turn, CUstream stream, uint64_t what, uint64_t size)
{
	struct hs_gpu *gpu = hs_gpu_contended();

	if (!gpu || (hs_capture_is_open() && hs_stream_is_capturing(stream)))
		return 0;

	const int saved_errno = errno;
	struct hs_hold hold = {.gpu = gpu, .stream = stream};
	struct hs_progress *progress = &gpu->progress;
	int cancel_state;

	/* A thread that was cancelled in here would keep the lock. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&gpu->lock);
	hold.now_ns = hs_now_ns();

	const struct hs_cost cost = hs_costs_guess(&gpu->costs, what, size);

	hs_hold_as_needed(&hold, cost.time_ns);
	if (hs_gpu_is_contended(gpu) &&
	    (hs_is_deep(gpu, hold.now_ns) || hs_progress_wants_sample(progress, cost))) {
		hs_collect(gpu, hold.now_ns);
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
		hs_describe_sample(gpu, turn->sample, stream, hold.now_ns);
	}
	hs_tell(gpu, hold.now_ns);
	turn->has_more = turn->sample || hs_owes_step(gpu, hold.now_ns);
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
	if (!hs_owes_step(gpu, now_ns))
		return;

	const int saved_errno = errno;
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	hs_step(gpu);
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
		hs_tell(gpu, now_ns);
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
			hs_tell(gpu, now_ns);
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

	hs_collect(gpu, now_ns);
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
		hs_collect(gpu, now_ns);
		hs_progress_ended(progress, now_ns);
		tell_and_unlock(gpu, now_ns);
	}
}
