// SPDX-License-Identifier: Apache-2.0
/* Host functions. */
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "simulator/gpu.h"

struct job {
	int64_t after_ns;
	CUhostFn function;
	void *data;
	long turn;
};

static atomic_long functions_queued, functions_done;

_Thread_local bool sim_in_host_function;

long sim_functions_queued(void)
{
	return functions_queued;
}

void sim_await_functions(long count)
{
	while (functions_done < count)
		usleep(50);
}

static void *run(void *argument)
{
	const struct job job = *(struct job *)argument;

	/* After a fault it stays queued for good. */
	while (sim_wait(job.after_ns, true))
		pause();
	sim_wait(sim_now_ns() + SIM_CALLBACK_DELAY_NS, true);
	sim_await_functions(job.turn);
	sim_in_host_function = true;
	job.function(job.data);
	functions_done++;
	free(argument);
	return NULL;
}

static CUresult start(CUstream stream, struct job job)
{
	struct job *copy = malloc(sizeof(job));
	pthread_t thread;

	*copy = job;
	copy->after_ns = sim_stream_end_ns(sim_stream(stream));
	pthread_create(&thread, NULL, run, copy);
	pthread_detach(thread);
	return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
	if (!function)
		return SIM_INVALID_VALUE;
	if (sim_in_host_function)
		return CUDA_ERROR_NOT_PERMITTED;
	return start(stream,
		     (struct job){.function = function, .data = data, .turn = functions_queued++});
}

#if SIM_CUDA_VERSION >= 13010
CUresult cuLaunchHostFunc_v2(CUstream stream, CUhostFn function, void *data, unsigned int mode)
{
	if (mode > CU_HOST_TASK_SPINWAIT)
		return SIM_INVALID_VALUE;
	sim_counters.spins += mode == CU_HOST_TASK_SPINWAIT;
	return cuLaunchHostFunc(stream, function, data);
}
#endif
