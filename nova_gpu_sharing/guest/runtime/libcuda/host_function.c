// SPDX-License-Identifier: Apache-2.0
#include "libcuda/host_function.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cuda/capture.h"
#include "record/steps.h"
#include "wait/wait.h"

struct call {
	CUhostFn function;
	void *data;
	int64_t launched_ns;
	int64_t enqueued_ns;
};

static void record_and_run(void *argument)
{
	const struct call call = *(struct call *)argument;

	free(argument);
	hs_step_host_function(call.launched_ns, call.enqueued_ns);
	call.function(call.data);
}

static CUresult enqueue(CUstream stream, CUhostFn function, void *data, const unsigned int *mode)
{
	if (!mode)
		return hs_driver.cuLaunchHostFunc(stream, function, data);

	/* A spin on the driver's thread costs as much as one on the program's. */
	const bool sleeps_instead = *mode == CU_HOST_TASK_SPINWAIT && hs_policy != HS_SPIN;

	return hs_driver.cuLaunchHostFunc_v2(stream, function, data,
					     sleeps_instead ? CU_HOST_TASK_BLOCKING : *mode);
}

CUresult hs_launch_host_function(CUstream stream, CUhostFn function, void *data,
				 const unsigned int *mode)
{
	const int64_t now_ns = hs_now_ns();
	const struct hs_work work = hs_work_take((struct hs_target){HS_STREAM, stream}, now_ns);
	/* A captured function runs many times, and ours frees itself. */
	const bool records = hs_recording && function && !hs_capture_is_open() &&
			     !hs_stream_is_capturing(stream);
	struct call *call = records ? malloc(sizeof(*call)) : NULL;

	if (!call)
		return enqueue(stream, function, data, mode);
	*call = (struct call){function, data, work.launched_ns, now_ns};
	hs_step_end();

	const CUresult result = enqueue(stream, record_and_run, call, mode);

	if (result != CUDA_SUCCESS)
		free(call);
	return result;
}
