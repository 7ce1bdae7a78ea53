// SPDX-License-Identifier: Apache-2.0
/* An NVML for the simulated GPUs. A device's handle is its index plus one. */
#include "simulator/nvml.h"

#include <stdio.h>

#include "simulator/gpu.h"

static bool is_device(nvmlDevice_t device)
{
	return (uintptr_t)device - 1 < SIM_DEVICES;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *text, unsigned int size)
{
	CUuuid uuid;

	if (!is_device(device) || size < sizeof("GPU-----") + 2 * sizeof(uuid))
		return SIM_NVML_INVALID_ARGUMENT;
	cuDeviceGetUuid_v2(&uuid, (CUdevice)(uintptr_t)device - 1);
	text += sprintf(text, "GPU");
	for (int i = 0; i < 16; i++)
		text += sprintf(text, "%s%02x",
				i == 0 || i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "",
				(unsigned char)uuid.bytes[i]);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
	if (!is_device(device) || !memory)
		return SIM_NVML_INVALID_ARGUMENT;
	*memory = (nvmlMemory_t){SIM_MEMORY_BYTES, SIM_NVML_FREE_BYTES,
				 SIM_MEMORY_BYTES - SIM_NVML_FREE_BYTES};
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
	if (!is_device(device) || !memory)
		return SIM_NVML_INVALID_ARGUMENT;
	if (memory->version != nvmlMemory_v2 && memory->version != SIM_NVML_LATER_VERSION)
		return SIM_NVML_VERSION_MISMATCH;
	*memory = (nvmlMemory_v2_t){
		memory->version, SIM_MEMORY_BYTES, SIM_NVML_RESERVED_BYTES, SIM_NVML_FREE_BYTES,
		SIM_MEMORY_BYTES - SIM_NVML_RESERVED_BYTES - SIM_NVML_FREE_BYTES};
	return NVML_SUCCESS;
}
