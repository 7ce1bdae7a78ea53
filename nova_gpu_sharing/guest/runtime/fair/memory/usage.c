// SPDX-License-Identifier: Apache-2.0
#include "fair/memory/usage.h"

#include <errno.h>

#include "fair/shared/marks.h"

int64_t hs_usage_bytes(struct hs_gpu *gpu)
{
	const int saved_errno = errno;
	struct hs_tally tally = {0};

	hs_registration_tally_siblings(gpu->member.registration, &tally);
	hs_tally_add(&tally, gpu->member.registration);

	const int64_t bytes = hs_tally_finish(&tally);

	errno = saved_errno;
	return bytes;
}

int64_t hs_usage_bytes_on(const CUuuid *uuid)
{
	struct hs_gpu *gpu = hs_gpu_joined(uuid);

	if (gpu)
		return hs_usage_bytes(gpu);

	const int saved_errno = errno;
	struct hs_tally tally = {0};

	hs_registration_tally_job(hs_job_id(), uuid->bytes, &tally);

	const int64_t bytes = hs_tally_finish(&tally);

	errno = saved_errno;
	return bytes;
}

void hs_usage_add(struct hs_gpu *gpu, int64_t bytes)
{
	hs_registration_add_memory(gpu->member.registration, bytes);
}

bool hs_usage_take(struct hs_gpu *gpu, int64_t bytes)
{
	const int64_t cap_bytes = hs_settings.values[HS_GPU_MEMORY];

	/* Each process adds before it checks, so two cannot both pass. */
	hs_usage_add(gpu, bytes);
	if (!cap_bytes || hs_usage_bytes(gpu) <= cap_bytes)
		return true;
	hs_usage_add(gpu, -bytes);
	return false;
}
