// SPDX-License-Identifier: Apache-2.0
/* The simulated GPU's state, behind one lock. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "simulator/simulator.h"

#pragma GCC visibility push(default)
#define USE(name, version, parameters) CUresult name parameters;
#define HOOK_FORM(name, per_thread, version, parameters, ...) CUresult name parameters;
#include "cuda/calls.def"
#define DECLARE(name, parameters) CUresult name parameters;
SIM_CALLS(DECLARE)
#undef DECLARE
#pragma GCC visibility pop

struct CUstream_st {
	CUcontext context;
	/* When each of the last launches ends. */
	int64_t ends_ns[SIM_QUEUE_LENGTH];
	uint64_t launches;
	/* The stream that began the capture that this one is in. The next four are the origin's. */
	CUstream origin;
	bool is_invalidated;
	bool is_for_graphics;
	CUstreamCaptureMode capture_mode;
	pthread_t capturer;
	CUstream next;
};

struct CUctx_st {
	CUstream legacy_stream;
	CUdevice device;
	bool is_destroyed;
};

struct CUevent_st {
	CUcontext context;
	/* That of the capture that it was last recorded in. */
	CUstream origin;
	int64_t end_ns;
	unsigned int flags;
};

extern pthread_mutex_t sim_lock;
extern CUstream sim_streams;
extern _Thread_local struct sim_counters sim_counters;
/* As in the real driver, most calls are refused on a thread that runs a host function. */
extern _Thread_local bool sim_in_host_function;

CUcontext sim_current_context(void);
/* Resolves the constants for the default streams; 0 is the legacy one. */
CUstream sim_stream(CUstream stream);

/* For work that was held, this is the time of the last release. */
int64_t sim_ended_ns(int64_t end_ns);
int64_t sim_stream_end_ns(CUstream stream);
int64_t sim_context_end_ns(CUcontext context);

/* The process's own clock, by which all its work is timed. See devices.c. */
int64_t sim_now_ns(void);
/* The real time between two of its readings. */
int64_t sim_elapsed_ns(int64_t start_ns, int64_t end_ns);
/* Returns when a kernel that is ready at start_ns ends. */
int64_t sim_occupy(CUdevice device, int64_t start_ns, int64_t duration_ns);
/* The memory type of a pointer, or 0. */
unsigned int sim_type_of(uintptr_t pointer);
/* The context that it was allocated in, or NULL. */
CUcontext sim_owner_of(uintptr_t pointer);

CUresult sim_enqueue(CUstream stream, int64_t duration_ns);
CUresult sim_query(int64_t end_ns);
CUresult sim_wait(int64_t end_ns, bool blocking);
/* NULL is the current context. */
CUresult sim_synchronize(CUcontext context);

long sim_functions_queued(void);
/* Returns when that many host functions have. */
void sim_await_functions(long count);

CUstream sim_capture_origin(CUstream stream);
/* A stream, or a whole context, is destroyed. */
void sim_abandon_captures(CUstream stream, CUcontext context);

/*
 * Refuses a call that open captures forbid, and invalidates them. The call is
 * about one stream, a whole context, or neither.
 */
CUresult sim_check_captures(CUstream stream, CUcontext context);
