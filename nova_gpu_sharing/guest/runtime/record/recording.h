// SPDX-License-Identifier: Apache-2.0
/*
 * What 'hybrid-sync report' shares with every CUDA process under it. Its size is
 * fixed, and it belongs to the command, so a killed program loses nothing.
 */
#pragma once

#include "record/histogram.h"

#define HS_RECORDING_VARIABLE "HYBRID_SYNC_RECORDING"
#define HS_RECORDED_THREADS 1024
#define HS_RECORDED_SPANS (1 << 18)

enum hs_activity {
	HS_STREAM_WAIT,
	HS_EVENT_WAIT,
	HS_CONTEXT_WAIT,
	HS_QUERY_LOOP,
	HS_COPY_OR_FREE,
	HS_FULL_QUEUE,
	HS_HOST_FUNCTION,
	/* The rest are not waits, and appear only in the timeline. */
	HS_LAUNCHING,
	HS_ASLEEP,
	HS_DESCHEDULED,
	HS_GPU_WORK,
	HS_GPU_ESTIMATE,
	HS_ACTIVITIES,
	HS_WAIT_KINDS = HS_LAUNCHING,
};

static inline const char *hs_activity_name(enum hs_activity activity)
{
	static const char *const names[HS_ACTIVITIES] = {
		"stream wait",	"event wait",  "context wait",	"query loop",
		"copy or free", "full queue",  "host function", "launching",
		"asleep",	"descheduled", "GPU work",	"GPU work (estimated)",
	};

	return names[activity];
}

struct hs_wait_totals {
	_Atomic int64_t count;
	_Atomic int64_t wall_ns;
	/* How a sample of these waits was spent. */
	_Atomic int64_t asleep_ns;
	_Atomic int64_t polling_ns;
	_Atomic int64_t descheduled_ns;
};

struct hs_span {
	_Atomic int64_t start_ns;
	_Atomic int64_t end_ns;
	/* One more than the thread's index, so that 0 is a span never written. */
	_Atomic uint32_t thread;
	_Atomic uint32_t activity;
};

struct hs_recorded_thread {
	_Atomic int32_t process_id;
	_Atomic int32_t thread_id;
	char name[16];
};

struct hs_recording {
	_Atomic int64_t first_ns;
	_Atomic int64_t last_ns;
	_Atomic int64_t launches;
	struct hs_wait_totals waits[HS_WAIT_KINDS];
	/* From a sample of steps. A step runs from the end of one wait to the end of the next. */
	struct hs_histogram step;
	struct hs_histogram held_up;
	struct hs_histogram noticed_late;
	/* The threads that have called the driver; the latest, if there are too many. */
	_Atomic uint32_t thread_count;
	struct hs_recorded_thread threads[HS_RECORDED_THREADS];
	/* A ring. */
	_Atomic uint64_t span_count;
	struct hs_span spans[HS_RECORDED_SPANS];
};
