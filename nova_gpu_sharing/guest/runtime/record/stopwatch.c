// SPDX-License-Identifier: Apache-2.0
#include "record/stopwatch.h"

#include <stdatomic.h>

#include "hooks/capture.h"
#include "os/clock.h"

/* A thread that took longer to record an event may have been descheduled. */
#define SURE_WITHIN_NS (50 * HS_US)

enum { WATCHES = 64 };

/* Events die with their context, so each pair serves one, known by an id that is never reused. */
static struct hs_stopwatch {
	atomic_flag in_use;
	unsigned long long context_id;
	CUevent start;
	CUevent end;
	int64_t started_ns;
} watches[WATCHES];

static bool current_context_id(unsigned long long *id)
{
	return hs_driver.cuCtxGetId && hs_driver.cuCtxGetId(NULL, id) == CUDA_SUCCESS;
}

static struct hs_stopwatch *acquire(void)
{
	unsigned long long id;

	if (!current_context_id(&id))
		return NULL;
	for (struct hs_stopwatch *watch = watches; watch < watches + WATCHES; watch++) {
		if (atomic_flag_test_and_set(&watch->in_use))
			continue;
		if (!watch->end && !hs_driver.cuEventCreate(&watch->start, 0) &&
		    !hs_driver.cuEventCreate(&watch->end, 0))
			watch->context_id = id;
		if (watch->end && watch->context_id == id)
			return watch;
		hs_stopwatch_release(watch);
	}
	return NULL;
}

void hs_stopwatch_release(struct hs_stopwatch *watch)
{
	atomic_flag_clear(&watch->in_use);
}

static bool record_start(struct hs_stopwatch *watch, CUstream stream)
{
	if (hs_stream_is_capturing(stream) || hs_driver.cuStreamQuery(stream))
		return false;

	const int64_t before_ns = hs_now_ns();
	const CUresult result = hs_driver.cuEventRecord(watch->start, stream);

	watch->started_ns = hs_now_ns();
	return result == CUDA_SUCCESS && watch->started_ns - before_ns < SURE_WITHIN_NS;
}

struct hs_stopwatch *hs_stopwatch_start(CUstream stream)
{
	if (!hs_capture_enter())
		return NULL;

	struct hs_stopwatch *watch = acquire();

	if (watch && !record_start(watch, stream)) {
		hs_stopwatch_release(watch);
		watch = NULL;
	}
	hs_capture_exit();
	return watch;
}

static bool is_usable(const struct hs_stopwatch *watch)
{
	unsigned long long id;

	return current_context_id(&id) && id == watch->context_id;
}

bool hs_stopwatch_mark(struct hs_stopwatch *watch, struct hs_target target)
{
	if (!hs_capture_enter())
		return false;

	const bool marked = is_usable(watch) && hs_record_behind(target, watch->end);

	hs_capture_exit();
	return marked;
}

int64_t hs_stopwatch_read(struct hs_stopwatch *watch)
{
	float elapsed_ms;

	if (!hs_capture_enter())
		return 0;

	const bool known = is_usable(watch) &&
			   !hs_driver.cuEventElapsedTime(&elapsed_ms, watch->start, watch->end);

	hs_capture_exit();
	return known ? watch->started_ns + (int64_t)((double)elapsed_ms * HS_MS) : 0;
}
