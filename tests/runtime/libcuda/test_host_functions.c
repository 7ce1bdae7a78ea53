// SPDX-License-Identifier: Apache-2.0
/* How a host function is waited for, and that its calls get the driver's answers. */
#include <unistd.h>

#include "tests/runtime/program.h"

struct call {
	void (*body)(void);
	atomic_bool has_run;
};

static void run(void *argument)
{
	struct call *call = argument;

	if (call->body)
		call->body();
	call->has_run = true;
}

static CUresult launch_plainly(struct call *call)
{
	return cuda.cuLaunchHostFunc(stream, run, call);
}

static CUresult launch_to_spin(struct call *call)
{
	return cuda.cuLaunchHostFunc_v2(stream, run, call, CU_HOST_TASK_SPINWAIT);
}

static void launch_and_wait(CUresult (*launch)(struct call *), void (*body)(void))
{
	struct call call = {body};

	OK(client_launch(&cuda, stream, 2 * HS_MS) || launch(&call));
	while (!call.has_run)
		usleep(500);
}

TEST(one_that_asks_for_a_spin_gets_it_only_without_a_policy_that_sleeps)
{
	start_cuda(13010, 0);
	launch_and_wait(launch_to_spin, NULL);
	CHECK_EQUAL(counters().spins == 0, policy_is("adaptive") || policy_is("block"));
	CHECK_EQUAL(cuda.cuLaunchHostFunc_v2(stream, run, NULL, 2), SIM_INVALID_VALUE);
}

static CUstream idle_stream, held_stream;

static void make_calls(void)
{
	CUcontext context;
	char pageable[8];

	CHECK_EQUAL(free_memory(), CUDA_ERROR_NOT_PERMITTED);
	CHECK_EQUAL(wait_for_context(), CUDA_ERROR_NOT_PERMITTED);
	CHECK_EQUAL(cuda.cuCtxGetCurrent(&context), CUDA_ERROR_NOT_PERMITTED);
	CHECK_EQUAL(client_launch(&cuda, idle_stream, 0), CUDA_ERROR_NOT_PERMITTED);
	CHECK_EQUAL(cuda.cuLaunchHostFunc(idle_stream, run, NULL), CUDA_ERROR_NOT_PERMITTED);
	CHECK_EQUAL(cuda.cuLaunchKernelEx(NULL, NULL, NULL, NULL), SIM_INVALID_VALUE);
	CHECK_EQUAL(cuda.cuStreamQuery(held_stream), CUDA_ERROR_NOT_READY);
	OK(cuda.cuStreamSynchronize(idle_stream));
	OK(cuda.cuEventQuery(event));

	const long queries = counters().queries;

	CHECK_EQUAL(cuda.cuMemcpyDtoHAsync_v2(pageable, device_memory, 8, held_stream),
		    CUDA_ERROR_NOT_PERMITTED);
	CHECK_EQUAL(counters().queries, queries);
}

TEST(its_calls_get_the_drivers_answers)
{
	/* A call that is let through waits for the function itself. */
	alarm(120);
	start_cuda(13000, 0);
	for (int i = 0; i < 4; i++)
		sleeps_in(copy_to_pageable);
	OK(cuda.cuStreamCreate(&idle_stream, 0) || cuda.cuStreamCreate(&held_stream, 0));
	OK(client_launch(&cuda, held_stream, SIM_HELD));
	launch_and_wait(launch_plainly, make_calls);
}
