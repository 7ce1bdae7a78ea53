// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#define CHECK(call)                                                    \
	do {                                                           \
		if (const int error = (call)) {                        \
			fprintf(stderr, "%s gave %d\n", #call, error); \
			exit(1);                                       \
		}                                                      \
	} while (0)

static inline int64_t now_ns(clockid_t clock = CLOCK_MONOTONIC)
{
	timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static __device__ int64_t gpu_now_ns()
{
	int64_t now;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
	return now;
}

static __global__ void spin(int64_t length_ns)
{
	for (const int64_t start_ns = gpu_now_ns(); gpu_now_ns() - start_ns < length_ns;)
		;
}
