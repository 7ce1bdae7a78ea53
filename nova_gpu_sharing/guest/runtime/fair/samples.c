// SPDX-License-Identifier: Apache-2.0
#include "fair/samples.h"

#include "cuda/capture.h"

#define FOR_EACH(sample, samples)                                                             \
	for (struct hs_sample *sample = (samples)->all; sample < (samples)->all + HS_SAMPLES; \
	     sample++)

/* By then a sample's context has most likely been destroyed. */
#define ABANDONED_NS (10 * HS_SECOND)
/* For each job, this much of a sample may be its time slices. */
#define SLICES_NS (5 * HS_MS)

struct hs_sample *hs_samples_reserve(struct hs_samples *samples, int64_t now_ns)
{
	struct hs_sample *found = NULL;
	unsigned long long context;

	if (hs_driver.cuCtxGetId(NULL, &context))
		return NULL;
	FOR_EACH(sample, samples) {
		if (sample->state == HS_FREE && sample->context == context) {
			found = sample;
			break;
		}
		if (!found && sample->state != HS_RESERVED && sample->context != context &&
		    (!sample->end || now_ns > sample->deadline_ns + ABANDONED_NS))
			found = sample;
	}
	if (!found)
		return NULL;
	samples->pending -= found->state == HS_PENDING;
	if (found->context != context)
		*found = (struct hs_sample){.context = context};
	found->state = HS_RESERVED;
	return found;
}

static bool has_events(struct hs_sample *sample)
{
	CUevent event;

	if (!sample->start && !hs_driver.cuEventCreate(&event, 0))
		sample->start = event;
	if (sample->start && !sample->end && !hs_driver.cuEventCreate(&event, 0))
		sample->end = event;
	return sample->end;
}

static bool record(struct hs_sample *sample, struct hs_target target, const CUevent *event)
{
	if (!hs_capture_enter())
		return false;

	const bool recorded = has_events(sample) && hs_record_behind(target, *event);

	hs_capture_exit();
	return recorded;
}

bool hs_sample_start(struct hs_sample *sample, CUstream stream)
{
	return record(sample, (struct hs_target){HS_STREAM, stream}, &sample->start);
}

bool hs_sample_end(struct hs_sample *sample, struct hs_target target)
{
	return record(sample, target, &sample->end);
}

void hs_samples_commit(struct hs_samples *samples, struct hs_sample *sample, bool recorded)
{
	sample->state = recorded ? HS_PENDING : HS_FREE;
	sample->order = ++samples->taken;
	samples->pending += recorded;
}

static struct hs_sample *following(struct hs_samples *samples, unsigned long long context,
				   uint64_t order)
{
	struct hs_sample *first = NULL;

	FOR_EACH(sample, samples)
		if (sample->state == HS_PENDING && sample->context == context &&
		    sample->order > order && (!first || sample->order < first->order))
			first = sample;
	return first;
}

/* Returns how long the launch ran on unnoticed. */
static int64_t learn(const struct hs_sample *sample, struct hs_costs *costs, int64_t occupied_ns)
{
	float took_ms;

	if (!sample->what || hs_driver.cuEventElapsedTime(&took_ms, sample->start, sample->end))
		return 0;

	const int64_t took_ns = (int64_t)((double)took_ms * HS_MS);
	const int64_t unpaid_ns =
		took_ns - hs_max(sample->cost_ns, occupied_ns - sample->occupied_ns);

	hs_costs_add(costs, sample->what, sample->size, took_ns);
	return sample->is_doubtful ? 0 : unpaid_ns;
}

struct hs_pending hs_samples_collect(struct hs_samples *samples, struct hs_costs *costs,
				     struct hs_progress *progress, int64_t occupied_ns)
{
	struct hs_pending pending = {0};
	const struct hs_sample *busy = NULL;
	unsigned long long context;

	if (!samples->pending || hs_driver.cuCtxGetId(NULL, &context) || !hs_capture_enter())
		return pending;

	const int64_t now_ns = hs_now_ns();

	for (struct hs_sample *sample = following(samples, context, 0); sample;
	     sample = following(samples, context, sample->order)) {
		/* An error counts as an end: the program's own calls will report it. */
		if (!(busy && busy->stream == sample->stream) &&
		    hs_driver.cuEventQuery(sample->end) != CUDA_ERROR_NOT_READY) {
			samples->debt_ns += hs_max(
				learn(sample, costs, occupied_ns) -
					SLICES_NS * hs_clamp(progress->jobs, 2, HS_QUEUE_JOBS),
				0);
			sample->state = HS_FREE;
			samples->pending--;
			pending.some_ended = true;
			continue;
		}
		busy = sample;
		if (now_ns < sample->deadline_ns) {
			pending.after_first_ns += pending.count++ ? sample->covers_ns : 0;
			pending.all_ns += sample->covers_ns;
		}
	}
	hs_capture_exit();
	hs_progress_observed(progress, pending, now_ns);
	return pending;
}
