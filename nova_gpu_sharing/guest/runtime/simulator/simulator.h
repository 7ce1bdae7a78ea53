// SPDX-License-Identifier: Apache-2.0
/*
 * A CUDA driver for machines without a GPU. Kernels complete on a clock, waits
 * spin, and the rules for stream capture and sticky faults are the real ones.
 * It serves the tests and the lab.
 *
 * Any pointer is a function. A kernel's first parameter is its time in
 * nanoseconds, an int64_t; SIM_FAULT makes it fault instead. A graph is a
 * pointer to such a time, or to a struct sim_graph.
 *
 * Each process has GPUs of its own, unless SIM_SHARED_VARIABLE names a file.
 * The processes that name the same one then share them in time slices, as on
 * a real GPU, and each runs its own kernels one at a time.
 */
#pragma once

#include "cuda/api.h"

#define SIM_SHARED_VARIABLE "HYBRID_SYNC_SIMULATED_GPUS"
#define SIM_DEVICES 2
#define SIM_MEMORY_BYTES (INT64_C(80) << 30)
#define SIM_POOL_CHUNK_BYTES (UINT64_C(32) << 20)

#define SIM_FAULT INT64_C(-1)
/* A kernel that runs until sim_release is called. */
#define SIM_HELD INT64_C(-2)

#define SIM_QUEUE_LENGTH 1024
/* Host functions run this long after the work before them. */
#define SIM_CALLBACK_DELAY_NS 2000000
/* A copy from pageable memory waits for the stream only if it is larger. */
#define SIM_STAGING_BYTES 65536

enum {
	SIM_INVALID_VALUE = 1,
	SIM_INVALID_HANDLE = 400,
	SIM_ILLEGAL_STATE = 401,
	SIM_ILLEGAL_ADDRESS = 700,
	SIM_CONTEXT_IS_DESTROYED = 709,
	SIM_CAPTURE_UNSUPPORTED = 900,
	SIM_CAPTURE_INVALIDATED = 901,
	SIM_CAPTURE_UNMATCHED = 903,
	SIM_CAPTURE_WRONG_THREAD = 908,
};

enum { SIM_CAPTURE_GLOBAL, SIM_CAPTURE_THREAD_LOCAL, SIM_CAPTURE_RELAXED };
enum { SIM_STATUS_ACTIVE = 1, SIM_STATUS_INVALIDATED };
enum { SIM_PER_THREAD_STREAMS = 2 };
enum { SIM_POOL_RELEASE_THRESHOLD = 4, SIM_POOL_MOST_RESERVED = 6 };

/* Each node allocates. What a graph leaves outlives it, until any pointer is freed. */
struct sim_graph {
	int64_t duration_ns;
	size_t left_bytes;
	size_t count;
	CUDA_MEM_ALLOC_NODE_PARAMS nodes[4];
};

/* What the calling thread has made the driver do. */
struct sim_counters {
	long queries;
	/* Waits that found their work unfinished, and host functions that are to be spun for. */
	long spins;
	long blocks;
	long live_events;
	long trims;
};

/* The calls beyond those in calls.def. */
#define SIM_CALLS(X)                                                                              \
	X(cuStreamCreate, (CUstream * stream, unsigned int flags))                                \
	X(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned int flags))                \
	X(cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value)) \
	X(sim_release, (void))                                                                    \
	X(sim_count, (struct sim_counters * counters))
