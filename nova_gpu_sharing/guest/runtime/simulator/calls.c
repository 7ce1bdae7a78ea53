// SPDX-License-Identifier: Apache-2.0
/* The simulated driver's entry points. SIM_CUDA_VERSION picks which it has. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "simulator/addresses.h"
#include "simulator/gpu.h"
#include "simulator/pools.h"

#define PER_THREAD(stream) ((stream) ? (stream) : CU_STREAM_PER_THREAD)

CUresult cuLaunchKernel(CUfunction f, unsigned int gx, unsigned int gy, unsigned int gz,
			unsigned int bx, unsigned int by, unsigned int bz, unsigned int shared,
			CUstream stream, void **params, void **extra)
{
	if (!f || !gx || !gy || !gz || !bx || !by || !bz || shared || extra)
		return SIM_INVALID_VALUE;
	return sim_enqueue(sim_stream(stream), *(const int64_t *)params[0]);
}

CUresult cuLaunchKernel_ptsz(CUfunction f, unsigned int gx, unsigned int gy, unsigned int gz,
			     unsigned int bx, unsigned int by, unsigned int bz, unsigned int shared,
			     CUstream stream, void **params, void **extra)
{
	return cuLaunchKernel(f, gx, gy, gz, bx, by, bz, shared, PER_THREAD(stream), params, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction f, void **params, void **extra)
{
	if (!config)
		return SIM_INVALID_VALUE;
	return cuLaunchKernel(f, config->gridDimX, 1, 1, 1, 1, 1, 0, config->hStream, params,
			      extra);
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream)
{
	return sim_enqueue(sim_stream(stream), *(const int64_t *)graph);
}

CUresult cuStreamQuery(CUstream handle)
{
	CUstream stream = sim_stream(handle);
	const CUresult refusal = sim_check_captures(stream, NULL);

	return refusal ? refusal : sim_query(sim_stream_end_ns(stream));
}

CUresult cuStreamQuery_ptsz(CUstream stream)
{
	return cuStreamQuery(PER_THREAD(stream));
}

CUresult cuStreamSynchronize(CUstream handle)
{
	CUstream stream = sim_stream(handle);
	/* The end first: a capture that begins after the check does not affect the wait. */
	const int64_t end_ns = sim_stream_end_ns(stream);
	const CUresult result = sim_check_captures(stream, NULL) ?: sim_wait(end_ns, false);

	if (result == CUDA_SUCCESS)
		sim_pools_after_wait();
	return result;
}

CUresult cuStreamSynchronize_ptsz(CUstream stream)
{
	return cuStreamSynchronize(PER_THREAD(stream));
}

CUresult sim_synchronize(CUcontext context)
{
	if (!context)
		context = sim_current_context();
	if (sim_in_host_function)
		return CUDA_ERROR_NOT_PERMITTED;
	if (context->is_destroyed)
		return SIM_CONTEXT_IS_DESTROYED;

	const long functions = sim_functions_queued();
	CUresult result = sim_check_captures(NULL, context);

	if (result == CUDA_SUCCESS)
		result = sim_wait(sim_context_end_ns(context), false);
	if (result != CUDA_SUCCESS)
		return result;
	sim_await_functions(functions);
	sim_pools_after_wait();
	return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
	return sim_synchronize(NULL);
}

CUresult cuEventCreate(CUevent *event, unsigned int flags)
{
	if (sim_in_host_function)
		return CUDA_ERROR_NOT_PERMITTED;
	*event = calloc(1, sizeof(**event));
	(*event)->context = sim_current_context();
	(*event)->flags = flags;
	sim_counters.live_events++;
	return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
	free(event);
	sim_counters.live_events--;
	return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
	if (!event || event->context != sim_stream(stream)->context)
		return SIM_INVALID_HANDLE;
	event->origin = sim_capture_origin(sim_stream(stream));
	event->end_ns = hs_max(sim_now_ns(), sim_stream_end_ns(sim_stream(stream)));
	return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
	const CUresult refusal = event ? sim_check_captures(NULL, NULL) : SIM_INVALID_HANDLE;

	return refusal ? refusal : sim_query(event->end_ns);
}

CUresult cuEventSynchronize(CUevent event)
{
	const CUresult refusal = event ? sim_check_captures(NULL, NULL) : SIM_INVALID_HANDLE;

	return refusal ? refusal : sim_wait(event->end_ns, event->flags & CU_EVENT_BLOCKING_SYNC);
}

CUresult cuPointerGetAttributes(unsigned int count, CUpointer_attribute *attributes, void **values,
				CUdeviceptr pointer)
{
	for (unsigned int i = 0; i < count; i++) {
		if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
			*(unsigned int *)values[i] = sim_type_of(pointer);
		else if (attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
			*(unsigned int *)values[i] = 0;
		else if (attributes[i] == CU_POINTER_ATTRIBUTE_CONTEXT)
			*(CUcontext *)values[i] = sim_owner_of(pointer);
		else
			*(CUdeviceptr *)values[i] = pointer;
	}
	return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
	*context = sim_stream(stream)->context;
	return CUDA_SUCCESS;
}

/* As in the real driver, a name stands for its newest form that the caller knows. */
static void *resolve(const char *symbol, int version, cuuint64_t flags)
{
	static const char *const suffixes[] = {"_v2_ptsz", "_ptsz", "_v2", ""};
	const bool too_new = (!strcmp(symbol, "cuCtxSynchronize") && version < 13000) ||
			     (!strcmp(symbol, "cuLaunchHostFunc") && version < 13010) ||
			     (!strcmp(symbol, "cuGetProcAddress") && version < 12000);
	void *function = NULL;

	for (int i = too_new			      ? 3
		     : flags & SIM_PER_THREAD_STREAMS ? 0
						      : 2;
	     i < 4 && !function; i++) {
		char name[128];

		snprintf(name, sizeof(name), "%s%s", symbol, suffixes[i]);
		function = sim_address_of(name);
	}
	return function;
}

CUresult cuGetProcAddress(const char *symbol, void **function, int version, cuuint64_t flags)
{
	if (!function)
		return SIM_INVALID_VALUE;
	*function = resolve(symbol, version, flags);
	return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

#if SIM_CUDA_VERSION >= 13000
CUresult cuGetProcAddress_v2(const char *symbol, void **function, int version, cuuint64_t flags,
			     CUdriverProcAddressQueryResult *status)
{
	if (!function)
		return SIM_INVALID_VALUE;
	*function = resolve(symbol, version, flags);
	if (status)
		*status = !*function;
	return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
	return sim_synchronize(context);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
	*id = (uintptr_t)(context ? context : sim_current_context());
	return context && context->is_destroyed ? SIM_CONTEXT_IS_DESTROYED : CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
	*milliseconds =
		(float)sim_elapsed_ns(sim_ended_ns(start->end_ns), sim_ended_ns(end->end_ns)) /
		HS_MS;
	return cuEventQuery(end);
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
	if (event->context != context)
		return SIM_INVALID_HANDLE;
	event->end_ns = hs_max(sim_now_ns(), sim_context_end_ns(context));
	return sim_check_captures(NULL, context);
}
#endif
