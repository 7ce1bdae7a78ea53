// SPDX-License-Identifier: Apache-2.0
#include "fair/gpu.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/launcher.h"
#include "fair/shared/notice.h"

/* How often a process with no weight looks for a job that has one. */
#define LOOK_EVERY_NS (500 * HS_MS)

enum { DEVICES = 64 };

bool hs_has_share;

static pthread_mutex_t join_lock = PTHREAD_MUTEX_INITIALIZER;
static struct hs_gpu *_Atomic gpus[DEVICES];
static atomic_bool takes_turns;
static _Atomic int64_t next_look_ns;
static atomic_uint generation;
static uint64_t job_name;

static _Thread_local struct current {
	CUcontext context;
	unsigned int generation;
	struct hs_gpu *gpu;
} current;

/* The parent's registrations and shared queues are not mapped in a child. */
static void forget_gpus(void)
{
	pthread_mutex_init(&join_lock, NULL);
	for (int i = 0; i < DEVICES; i++)
		free(atomic_exchange(&gpus[i], NULL));
	current.gpu = NULL;
}

/* Other threads may still be running, so nothing is freed. */
__attribute__((destructor)) static void withdraw(void)
{
	for (int i = 0; i < DEVICES; i++)
		if (gpus[i])
			hs_registration_withdraw(gpus[i]->member.registration);
}

void hs_job_read_name(void)
{
	const char *name = secure_getenv(HS_JOB_VARIABLE);

	job_name = name && *name ? hs_hash_text(0, name) : 0;
}

void hs_share_start(void)
{
	hs_has_share = hs_settings.values[HS_WEIGHT] || hs_settings.values[HS_GPU_MEMORY];
	pthread_atfork(NULL, NULL, forget_gpus);
	if (hs_driver.cuCtxGetId) {
		takes_turns = hs_settings.values[HS_WEIGHT];
		return;
	}
	next_look_ns = HS_NEVER;
	HS_WEIGHT_NOTICE("it needs a driver for CUDA 12 or later");
}

/* Unless it was given a name, a job is a container, a launcher's ranks or a process group. */
static uint64_t unnamed_job(void)
{
	const uint64_t several = hs_process_container() ?: hs_launch_id();

	if (several)
		return several;
	if (hs_process_self().pid_namespace)
		return (uint64_t)getpgrp();
	HS_SHARE_NOTICE("without /proc, each process is a job; mount it, or set " HS_JOB_VARIABLE);
	return hs_hash((uint64_t)getpid(), (uint64_t)hs_now_ns());
}

uint64_t hs_job_id(void)
{
	uint64_t id = hs_hash(0, job_name ? job_name : unnamed_job());

	id = hs_hash(hs_hash(id, geteuid()), (uint64_t)hs_settings.values[HS_WEIGHT]);
	return hs_hash(id, (uint64_t)hs_settings.values[HS_GPU_MEMORY]) >> 1 | 1;
}

/* Reads every registration. Returns whether one that can be shared with has a weight. */
static bool survey(void)
{
	struct hs_registration_copy other;
	struct hs_listing listing;
	bool has_weight = false;

	if (!hs_listing_open(&listing))
		return false;
	while (hs_registration_next(&listing, &other)) {
		if (other.registration.heading.layout == HS_LAYOUT)
			has_weight |= other.registration.weight != 0;
		else
			HS_WEIGHT_NOTICE(
				"a job runs under another release; see 'hybrid-sync status'");
	}
	hs_file_close(listing.directory);
	return has_weight;
}

static struct hs_gpu *join(CUdevice device)
{
	struct hs_registration content = {.weight = hs_settings.values[HS_WEIGHT],
					  .cap_bytes = hs_settings.values[HS_GPU_MEMORY]};
	/* The later form tells the parts of a partitioned GPU apart. */
	__typeof__(hs_driver.cuDeviceGetUuid) get_uuid = hs_driver.cuDeviceGetUuid_v2
								 ? hs_driver.cuDeviceGetUuid_v2
								 : hs_driver.cuDeviceGetUuid;
	CUuuid uuid;

	if (!get_uuid || get_uuid(&uuid, device)) {
		HS_SHARE_NOTICE("the driver gives no UUID for device %d", device);
		return NULL;
	}
	content.job = hs_job_id();
	memcpy(content.gpu, uuid.bytes, sizeof(content.gpu));
	snprintf(content.heading.name, sizeof(content.heading.name), "%s",
		 program_invocation_short_name);

	struct hs_gpu *gpu = calloc(1, sizeof(*gpu));

	if (!gpu || !(gpu->member.registration = hs_registration_publish(&content))) {
		HS_SHARE_NOTICE("the process is out of memory");
		free(gpu);
		return NULL;
	}
	pthread_mutex_init(&gpu->lock, NULL);
	if (content.weight)
		survey();
	return gpu;
}

struct hs_gpu *hs_gpu_joined(const CUuuid *uuid)
{
	for (int i = 0; i < DEVICES; i++)
		if (gpus[i] && !memcmp(gpus[i]->member.registration->gpu, uuid, sizeof(*uuid)))
			return gpus[i];
	return NULL;
}

CUdevice hs_current_device(void)
{
	CUdevice device;

	return hs_driver.cuCtxGetDevice(&device) ? -1 : device;
}

struct hs_gpu *hs_gpu_of(CUdevice device)
{
	if (device >= DEVICES)
		HS_SHARE_NOTICE("device %d is not among the first %d; set CUDA_VISIBLE_DEVICES",
				device, DEVICES);
	if (device < 0 || device >= DEVICES)
		return NULL;
	if (gpus[device])
		return gpus[device];

	const int saved_errno = errno;

	pthread_mutex_lock(&join_lock);
	if (!gpus[device])
		gpus[device] = join(device);
	pthread_mutex_unlock(&join_lock);
	errno = saved_errno;
	return gpus[device];
}

static bool finds_a_weight(void)
{
	const int64_t now_ns = hs_clock_ns(CLOCK_MONOTONIC_COARSE);

	if (now_ns < atomic_load_explicit(&next_look_ns, memory_order_relaxed))
		return false;

	const int saved_errno = errno;

	next_look_ns = now_ns + LOOK_EVERY_NS;
	if (survey())
		takes_turns = true;
	errno = saved_errno;
	return takes_turns;
}

bool hs_gpu_is_contended(const struct hs_gpu *gpu)
{
	return gpu->member.ruling.free_for !=
	       hs_free_for(gpu->member.registration->job, gpu->member.registration->weight);
}

bool hs_takes_turns(void)
{
	return takes_turns || finds_a_weight();
}

struct hs_gpu *hs_gpu_contended(void)
{
	CUcontext context;

	if (!hs_takes_turns() || hs_driver.cuCtxGetCurrent(&context))
		return NULL;

	struct hs_gpu *gpu = current.gpu;

	if (!gpu || current.context != context || current.generation != generation) {
		gpu = hs_gpu_of(hs_current_device());
		current = (struct current){context, generation, gpu};
	}
	if (!gpu)
		return NULL;
	hs_shared_queue_look_if_due(&gpu->member);
	return hs_gpu_is_contended(gpu) ? gpu : NULL;
}

void hs_gpu_forget_contexts(void)
{
	generation++;
}
