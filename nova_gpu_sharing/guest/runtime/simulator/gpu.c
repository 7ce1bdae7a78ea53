// SPDX-License-Identifier: Apache-2.0
#include "simulator/gpu.h"

#include <stdatomic.h>

#include "base/clock.h"

/* Work behind a held kernel ends after this time, until the release. */
#define HELD_NS (HS_NEVER / 2)

_Thread_local struct sim_counters sim_counters;

pthread_mutex_t sim_lock = PTHREAD_MUTEX_INITIALIZER;
CUstream sim_streams;

static _Atomic int64_t fault_ns = HS_NEVER;
static atomic_long releases;
static _Atomic int64_t released_ns;

/* Each hold has a time of its own, so that one release ends only the holds before it. */
static int64_t unheld_ns(int64_t end_ns)
{
	return end_ns >= HELD_NS && end_ns - HELD_NS < atomic_load(&releases) ? 0 : end_ns;
}

CUresult sim_release(void)
{
	released_ns = sim_now_ns();
	atomic_fetch_add(&releases, 1);
	return CUDA_SUCCESS;
}

int64_t sim_ended_ns(int64_t end_ns)
{
	return end_ns >= HELD_NS ? released_ns : end_ns;
}

static int64_t end_of(CUstream stream)
{
	return unheld_ns(stream->ends_ns[(stream->launches - 1) % SIM_QUEUE_LENGTH]);
}

int64_t sim_stream_end_ns(CUstream stream)
{
	pthread_mutex_lock(&sim_lock);

	const int64_t end_ns = end_of(stream);

	pthread_mutex_unlock(&sim_lock);
	return end_ns;
}

int64_t sim_context_end_ns(CUcontext context)
{
	int64_t end_ns = 0;

	pthread_mutex_lock(&sim_lock);
	for (CUstream stream = sim_streams; stream; stream = stream->next)
		if (stream->context == context)
			end_ns = hs_max(end_ns, end_of(stream));
	pthread_mutex_unlock(&sim_lock);
	return end_ns;
}

static CUresult state_of(int64_t end_ns)
{
	const int64_t now_ns = sim_now_ns();

	if (now_ns >= atomic_load(&fault_ns))
		return SIM_ILLEGAL_ADDRESS;
	return now_ns >= unheld_ns(end_ns) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult sim_query(int64_t end_ns)
{
	sim_counters.queries++;
	return state_of(end_ns);
}

CUresult sim_wait(int64_t end_ns, bool blocking)
{
	CUresult result = state_of(end_ns);

	if (result == CUDA_ERROR_NOT_READY)
		++*(blocking ? &sim_counters.blocks : &sim_counters.spins);
	while (result == CUDA_ERROR_NOT_READY) {
		if (blocking) {
			const struct timespec length =
				hs_timespec(hs_clamp(end_ns - sim_now_ns(), 0, 10 * HS_MS));

			clock_nanosleep(CLOCK_MONOTONIC, 0, &length, NULL);
		}
		result = state_of(end_ns);
	}
	return result;
}

CUresult sim_enqueue(CUstream stream, int64_t duration_ns)
{
	if (sim_in_host_function)
		return CUDA_ERROR_NOT_PERMITTED;
	pthread_mutex_lock(&sim_lock);

	const int64_t start_ns = hs_max(sim_now_ns(), end_of(stream));
	int64_t *slot = &stream->ends_ns[stream->launches % SIM_QUEUE_LENGTH];
	const int64_t room_ns = *slot;

	if (!stream->origin) {
		if (duration_ns == SIM_HELD || start_ns >= HELD_NS)
			*slot = HELD_NS + atomic_load(&releases);
		else
			*slot = sim_occupy(stream->context->device, start_ns,
					   hs_max(duration_ns, 0));
		if (duration_ns == SIM_FAULT)
			atomic_store(&fault_ns, start_ns);
		stream->launches++;
	}
	pthread_mutex_unlock(&sim_lock);
	return duration_ns == SIM_FAULT ? CUDA_SUCCESS : sim_wait(room_ns, false);
}

CUresult sim_count(struct sim_counters *counters)
{
	*counters = sim_counters;
	return CUDA_SUCCESS;
}
