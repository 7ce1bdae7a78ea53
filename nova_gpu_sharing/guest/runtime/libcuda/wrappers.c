// SPDX-License-Identifier: Apache-2.0
/* Turns each row of calls.def into a wrapper. */
#include "libcuda/wrappers.h"

#include "base/clock.h"
#include "base/hash.h"
#include "cuda/capture.h"
#include "cuda/context.h"
#include "cuda/open_captures.h"
#include "fair/gpu.h"
#include "fair/memory/cap.h"
#include "fair/turn.h"
#include "libcuda/attach.h"
#include "libcuda/copy_ends.h"
#include "libcuda/host_function.h"
#include "libcuda/implicit_wait.h"
#include "libcuda/launch.h"
#include "libcuda/query_loop.h"
#include "record/steps.h"

static uint64_t shape(uint64_t gx, uint64_t gy, uint64_t gz, uint64_t bx, uint64_t by, uint64_t bz)
{
	return hs_hash(gx << 32 | gy << 16 | gz, bx << 32 | by << 16 | bz);
}

static uint64_t shape_of(const CUlaunchConfig *config)
{
	if (!config)
		return 0;
	return shape(config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
		     config->blockDimY, config->blockDimZ);
}

static CUstream stream_of(const CUlaunchConfig *config)
{
	return config ? config->hStream : NULL;
}

static enum hs_activity activity_of(struct hs_target target)
{
	if (target.kind == HS_STREAM)
		return HS_STREAM_WAIT;
	return target.kind == HS_EVENT ? HS_EVENT_WAIT : HS_CONTEXT_WAIT;
}

/* What the table's operands may use. Stream 0 depends on the form of the call. */
#define STREAM(stream) ((stream) ? (stream) : per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY)
#define ON_STREAM(stream) ((struct hs_target){HS_STREAM, STREAM(stream)})
#define ON_EVENT(event) ((struct hs_target){HS_EVENT, event})
#define ON_CONTEXT(context) ((struct hs_target){HS_CONTEXT, context})
#define THIS_CALL ((uintptr_t) __func__)
#define ENDS(to, from) hs_copy_ends(hs_memory_type(to), hs_memory_type(from))
#define TO_GPU(from) hs_copy_ends(CU_MEMORYTYPE_DEVICE, hs_memory_type((uintptr_t)from))
#define FROM_GPU(to) hs_copy_ends(hs_memory_type((uintptr_t)to), CU_MEMORYTYPE_DEVICE)
#define BYTES_OF(copy) (copy ? copy->WidthInBytes * copy->Height : 0)
#define END_OF(copy, end) \
	hs_described_type(copy->end##MemoryType, copy->end##Host, copy->end##Device)
#define ENDS_OF(copy) (copy ? hs_copy_ends(END_OF(copy, dst), END_OF(copy, src)) : 0)

/* The kinds. Each sets `result` from `call`, the program's own call. */
#define FORWARD(call, unused) result = call

#define INITIALISE(call, unused)      \
	result = call;                \
	if (result == CUDA_SUCCESS) { \
		hs_keep_driver();     \
	}

#define RESOLVE(call, function)                     \
	result = call;                              \
	if (result == CUDA_SUCCESS && function) {   \
		*function = hs_hook_for(*function); \
	}

#define ENQUEUE(call, stream, what, size)                                                     \
	const int64_t started_ns = hs_launch_before(STREAM(stream), (uintptr_t)(what), size); \
	result = call;                                                                        \
	if (started_ns && result == CUDA_SUCCESS) {                                           \
		hs_launch_after(ON_STREAM(stream), started_ns);                               \
	}

#define LAUNCH(call, stream, what, size)                                               \
	struct hs_turn turn;                                                           \
	const int64_t paused_ns =                                                      \
		hs_turn_before_launch(&turn, STREAM(stream), (uintptr_t)(what), size); \
	if (paused_ns)                                                                 \
		hs_work_paused(paused_ns);                                             \
	ENQUEUE(call, stream, what, size);                                             \
	if (turn.has_more) {                                                           \
		hs_turn_after_launch(&turn, STREAM(stream), result);                   \
	}

#define RECORD(call, event, stream)                   \
	if (hs_recording)                             \
		hs_step_event(event, STREAM(stream)); \
	result = call;                                \
	hs_turn_recorded(event, STREAM(stream));      \
	hs_work_recorded(event)

#define WAIT(call, target)                                                  \
	struct hs_turn turn;                                                \
	struct hs_wait wait;                                                \
	if (hs_recording)                                                   \
		hs_step_wait_begin(activity_of(target), &target);           \
	hs_turn_before_wait(&turn, target);                                 \
	hs_wait_before(&wait, target, HS_NEVER);                            \
	result = wait.answered ? wait.result : call;                        \
	hs_wait_after(&wait);                                               \
	hs_turn_after_wait(&turn, result == CUDA_SUCCESS ? &target : NULL); \
	if (hs_has_share)                                                   \
		hs_cap_waited();                                            \
	if (hs_recording) {                                                 \
		hs_step_wait_end();                                         \
	}

#define HOST_FUNCTION(call, stream, function, data, mode) \
	result = hs_launch_host_function(STREAM(stream), function, data, mode)

#define QUERY(call, target)              \
	hs_query_before(target);         \
	result = call;                   \
	hs_turn_queried(target, result); \
	hs_query_after(target, result)

#define MAY_WAIT(call, target, bytes, variant)                                                  \
	const struct hs_target awaited = target;                                                \
	struct hs_turn turn;                                                                    \
	hs_turn_before_wait(&turn, awaited);                                                    \
	struct hs_implicit implicit;                                                            \
	hs_implicit_before(&implicit, awaited, hs_hash(hs_hash(0, THIS_CALL), variant), bytes); \
	result = call;                                                                          \
	hs_implicit_after(&implicit, result);                                                   \
	hs_turn_after_wait(&turn, NULL)

/* A copy to or from the host has an engine of its own, and needs no turn. */
#define ASYNC_COPY(call, stream, bytes, both_ends)              \
	const uint64_t ends = both_ends;                        \
	if (hs_async_copy_may_wait(ends)) {                     \
		MAY_WAIT(call, ON_STREAM(stream), bytes, ends); \
	} else if (hs_has_end(ends, CU_MEMORYTYPE_HOST)) {      \
		ENQUEUE(call, stream, THIS_CALL, bytes);        \
	} else {                                                \
		LAUNCH(call, stream, THIS_CALL, bytes);         \
	}

#define BATCH_COPY(call, stream, copies)      \
	const struct hs_batch batch = copies; \
	ASYNC_COPY(call, stream, batch.bytes, batch.ends)

#define GPU_COPY(call, bytes, both_ends)                                        \
	const uint64_t ends = both_ends;                                        \
	if (ends == hs_copy_ends(CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE)) { \
		LAUNCH(call, NULL, THIS_CALL, bytes);                           \
	} else {                                                                \
		MAY_WAIT(call, ON_STREAM(NULL), bytes, ends);                   \
	}

#define BEGIN_CAPTURE(call, stream)              \
	hs_capture_begin();                      \
	result = call;                           \
	if (result == CUDA_SUCCESS) {            \
		hs_captures_add(STREAM(stream)); \
	} else {                                 \
		hs_capture_end();                \
	}

#define END_CAPTURE_IF(call, stream, has_ended)            \
	const uint64_t added = hs_captures_added();        \
	result = call;                                     \
	if (has_ended) {                                   \
		hs_captures_end_on(STREAM(stream), added); \
	}

/* A call that fails may end the capture all the same, so the driver is asked. */
#define END_CAPTURE(call, stream)                                          \
	const bool was_capturing = hs_stream_is_capturing(STREAM(stream)); \
	END_CAPTURE_IF(call, stream, was_capturing && !hs_stream_is_capturing(STREAM(stream)))

/* The memory cap. A job with no share of its own keeps no accounts. */
#define ALLOCATE_ON(call, what, handle, stream)    \
	if (!hs_has_share || !handle)              \
		return call;                       \
	const struct hs_allocation request = what; \
	if (!hs_cap_reserve(&request, stream))     \
		return CUDA_ERROR_OUT_OF_MEMORY;   \
	result = call;                             \
	hs_cap_allocated(request, result, result == CUDA_SUCCESS ? (uint64_t)*handle : 0)

#define ALLOCATE(call, what, handle) ALLOCATE_ON(call, what, handle, CU_STREAM_LEGACY)

/* By the second try the pool's frees have run, and may have left a hole that will do. */
#define ALLOCATE_POOLED(call, memory, bytes, pool, stream)                                \
	for (int tries = 2; tries--; *memory = 0) {                                       \
		ALLOCATE_ON(call, hs_request_pooled(bytes, pool, STREAM(stream)), memory, \
			    STREAM(stream));                                              \
		if (result != CUDA_SUCCESS ||                                             \
		    hs_cap_keep_pooled(&request, *memory, STREAM(stream)))                \
			return result;                                                    \
	}                                                                                 \
	result = CUDA_ERROR_OUT_OF_MEMORY

#define FREE(call, withdrawal, kind, ...)                                   \
	struct hs_allocation *withdrawn = hs_has_share ? withdrawal : NULL; \
	kind(call, __VA_ARGS__);                                            \
	if (withdrawn) {                                                    \
		hs_cap_freed(withdrawn, result);                            \
	}
#define ITS(kind, handle) hs_cap_withdraw(kind, (uint64_t)handle)

#define NOTE(call, action)                            \
	result = call;                                \
	if (hs_has_share && result == CUDA_SUCCESS) { \
		action;                               \
	}

#define END_CONTEXT(call, which, has_ended)                                           \
	const CUcontext ending = hs_has_share || hs_capture_is_open() ? which : NULL; \
	const uint64_t added = hs_captures_added();                                   \
	hs_gpu_forget_contexts();                                                     \
	result = call;                                                                \
	if (ending && result == CUDA_SUCCESS && (has_ended)) {                        \
		hs_captures_end_in(ending, added);                                    \
		if (hs_has_share)                                                     \
			hs_cap_context_destroyed(ending);                             \
	}

/* What was allocated in it belongs to the primary context, and stays. */
#define END_GREEN_CONTEXT(call, green)                                                  \
	const CUcontext ending = hs_capture_is_open() ? hs_green_context(green) : NULL; \
	const uint64_t added = hs_captures_added();                                     \
	hs_gpu_forget_contexts();                                                       \
	result = call;                                                                  \
	if (result == CUDA_SUCCESS) {                                                   \
		hs_captures_end_in(ending, added);                                      \
	}

#define USE(...)
#define HOOK_FORM(name, is_per_thread, version, parameters, arguments, kind, ...) \
	static CUresult hook_##name parameters                                    \
	{                                                                         \
		__attribute__((unused)) const bool per_thread = is_per_thread;    \
		CUresult result;                                                  \
                                                                                  \
		kind(hs_driver.name arguments, __VA_ARGS__);                      \
		return result;                                                    \
	}
#include "cuda/calls.def"

/*
 * Which form a name resolves to is the driver's decision. Going by the address
 * that it gives leaves any form that is not in the table alone.
 */
void *hs_hook_for(void *function)
{
#define USE(...)
#define HOOK_FORM(name, ...)                                \
	if (function && function == (void *)hs_driver.name) \
		return hook_##name;
#include "cuda/calls.def"
	return function;
}
