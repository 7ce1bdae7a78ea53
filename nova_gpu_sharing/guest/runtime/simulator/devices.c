// SPDX-License-Identifier: Apache-2.0
/*
 * What the processes that share the simulated GPUs have in common. Each process keeps its times
 * by a clock of its own, which stands still while its work waits for another's time slice.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "simulator/gpu.h"

/* An H100's: the switch from a context that has run out of work, and from one that has not. */
#define TIME_SLICE_NS (2 * HS_MS)
#define SWITCH_NS (120 * HS_US)
#define PREEMPTION_NS (190 * HS_US)
/* Whoever has had the lock for this long has been stopped or killed. */
#define LOCK_LAPSES_NS (30 * HS_MS)

enum { PROCESSES = 512, PAUSES = 8192 };

struct device {
	int64_t now_ns;
	/* The process that has the GPU, from when, and how many have work. */
	unsigned int running;
	int64_t since_ns;
	int busy;
	int64_t work_ns[PROCESSES];
};

struct clock {
	uint64_t count;
	/* At what reading it stood still, and how far behind it was afterwards. */
	struct pause {
		int64_t at_ns;
		int64_t behind_ns;
	} pauses[PAUSES];
};

/* NULL if the GPUs are not shared. */
static struct {
	_Atomic int64_t locked_ns;
	unsigned int processes;
	struct device devices[SIM_DEVICES];
	struct clock clocks[PROCESSES];
} * shared;

static uint64_t machine;
/* This process's number, from its first kernel on. */
static atomic_int own = -1;

static void forget_number(void)
{
	own = -1;
}

__attribute__((constructor)) static void open_devices(void)
{
	const char *path = getenv(SIM_SHARED_VARIABLE);

	machine = path ? hs_hash_text(0, path) : hs_hash((uint64_t)hs_now_ns(), (uint64_t)getpid());
	if (!path)
		return;

	const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);

	if (file < 0 || ftruncate(file, sizeof(*shared)) ||
	    (shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) ==
		    MAP_FAILED)
		abort();
	close(file);
	pthread_atfork(NULL, NULL, forget_number);
}

static struct pause *last_pause(unsigned int process)
{
	struct clock *clock = &shared->clocks[process];

	return &clock->pauses[clock->count % PAUSES];
}

static void hold_clock(unsigned int process, int64_t from_ns, int64_t length_ns)
{
	const struct pause last = *last_pause(process);

	shared->clocks[process].count += last.at_ns != from_ns - last.behind_ns;
	*last_pause(process) = (struct pause){from_ns - last.behind_ns, last.behind_ns + length_ns};
}

static void switch_context(struct device *device)
{
	device->since_ns =
		device->now_ns + (device->work_ns[device->running] ? PREEMPTION_NS : SWITCH_NS);
	for (unsigned int i = 0; i < shared->processes; i++) {
		device->running = (device->running + 1) % shared->processes;
		if (device->work_ns[device->running])
			return;
	}
	device->busy = 0;
}

static void run_until(struct device *device, int64_t now_ns)
{
	while (device->busy && device->now_ns < now_ns) {
		int64_t *work_ns = &device->work_ns[device->running];
		const int64_t slice_end_ns =
			device->busy > 1 ? device->since_ns + TIME_SLICE_NS : HS_NEVER;

		if (!*work_ns || device->now_ns >= slice_end_ns) {
			switch_context(device);
			continue;
		}

		const bool runs = device->now_ns >= device->since_ns;
		const int64_t end_ns =
			runs ? hs_min(device->now_ns + *work_ns, slice_end_ns) : device->since_ns;
		const int64_t length_ns = hs_min(end_ns, now_ns) - device->now_ns;

		for (unsigned int i = 0; i < shared->processes; i++)
			if (device->work_ns[i] && !(runs && i == device->running))
				hold_clock(i, device->now_ns, length_ns);
		device->now_ns += length_ns;
		if (runs && !(*work_ns -= length_ns))
			device->busy--;
	}
	device->now_ns = hs_max(device->now_ns, now_ns);
}

/* Brings the GPUs up to the present, which it returns. */
static int64_t lock(void)
{
	for (unsigned int tries = 1;; tries++) {
		int64_t locked_ns = shared->locked_ns;
		const int64_t now_ns = hs_now_ns();

		if (llabs(now_ns - locked_ns) > LOCK_LAPSES_NS &&
		    atomic_compare_exchange_strong(&shared->locked_ns, &locked_ns, now_ns)) {
			for (int i = 0; i < SIM_DEVICES; i++)
				run_until(&shared->devices[i], now_ns);
			return now_ns;
		}
		if (tries % 256 == 0)
			sched_yield();
	}
}

int64_t sim_now_ns(void)
{
	if (own < 0)
		return hs_now_ns();

	int64_t now_ns = lock();

	now_ns -= last_pause((unsigned int)own)->behind_ns;
	shared->locked_ns = 0;
	return now_ns;
}

/* How far behind the clock was, once it had gone past a reading. */
static int64_t behind_after_ns(int64_t reading_ns)
{
	const struct clock *clock = &shared->clocks[own];
	uint64_t index = clock->count;

	while (index && clock->count - index < PAUSES - 1 &&
	       clock->pauses[index % PAUSES].at_ns > reading_ns)
		index--;
	return clock->pauses[index % PAUSES].behind_ns;
}

int64_t sim_elapsed_ns(int64_t start_ns, int64_t end_ns)
{
	if (own < 0 || end_ns <= start_ns)
		return end_ns - start_ns;
	lock();

	/* An event needs the GPU too, so the first is stamped only when its process has it. */
	const int64_t paused_ns = behind_after_ns(end_ns - 1) -
				  behind_after_ns(hs_min(start_ns + 5 * HS_US, end_ns - 1));

	shared->locked_ns = 0;
	return end_ns - start_ns + paused_ns;
}

int64_t sim_occupy(CUdevice index, int64_t start_ns, int64_t duration_ns)
{
	if (!shared || !duration_ns)
		return start_ns + duration_ns;

	struct device *device = &shared->devices[index];
	const int64_t now_ns = lock();

	if (own < 0)
		own = (int)shared->processes++;
	if (own >= PROCESSES)
		abort();
	device->busy += !device->work_ns[own];
	device->work_ns[own] += duration_ns;

	const int64_t end_ns =
		now_ns - last_pause((unsigned int)own)->behind_ns + device->work_ns[own];

	shared->locked_ns = 0;
	return end_ns;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
	const uint64_t halves[] = {machine, (uint64_t)device};

	memcpy(uuid, halves, sizeof(*uuid));
	return device < SIM_DEVICES ? CUDA_SUCCESS : SIM_INVALID_VALUE;
}
