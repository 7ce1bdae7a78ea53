// SPDX-License-Identifier: Apache-2.0
#include "libcuda/nvml.h"

#include <ctype.h>
#include <string.h>

#include "base/elf.h"
#include "cuda/nvml_api.h"
#include "fair/memory/usage.h"

static struct {
#define POINTER(name, parameters) nvmlReturn_t(*name) parameters;
	HS_NVML_CALLS(POINTER)
} nvml;

/* It is "GPU-" or "MIG-", and the bytes that CUDA gives in hexadecimal with dashes. */
static bool read_uuid(nvmlDevice_t device, CUuuid *uuid)
{
	char text[HS_NVML_UUID_SIZE];
	size_t digits = 0;

	*uuid = (CUuuid){0};
	if (!nvml.nvmlDeviceGetUUID || nvml.nvmlDeviceGetUUID(device, text, sizeof(text)))
		return false;
	for (const char *c = strchrnul(text, '-'); *c; c++) {
		if (*c == '-')
			continue;
		if (!isxdigit((unsigned char)*c) || digits == 2 * sizeof(*uuid))
			return false;

		char *byte = &uuid->bytes[digits++ / 2];

		*byte = (char)(*byte * 16 + (*c <= '9' ? *c - '0' : (*c | ' ') - 'a' + 10));
	}
	return digits == 2 * sizeof(*uuid);
}

/* Returns the job's use, or -1 with the figures unchanged if the device is not understood. */
static int64_t show_cap(nvmlDevice_t device, unsigned long long *spare, unsigned long long *total)
{
	CUuuid uuid;

	if (!read_uuid(device, &uuid))
		return -1;

	const int64_t total_bytes = hs_min((int64_t)*total, hs_settings.values[HS_GPU_MEMORY]);
	const int64_t used_bytes = hs_min(hs_usage_bytes_on(&uuid), total_bytes);

	*total = (uint64_t)total_bytes;
	*spare = (uint64_t)hs_min((int64_t)*spare, total_bytes - used_bytes);
	return used_bytes;
}

/* In this form, all that is not free is used. */
static nvmlReturn_t get_memory(nvmlDevice_t device, nvmlMemory_t *memory)
{
	const nvmlReturn_t result = nvml.nvmlDeviceGetMemoryInfo(device, memory);

	if (result == NVML_SUCCESS && show_cap(device, &memory->free, &memory->total) >= 0)
		memory->used = memory->total - memory->free;
	return result;
}

/* The three parts add up to the total. What others have taken of the job's room is reserved. */
static nvmlReturn_t get_memory_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
	const nvmlReturn_t result = nvml.nvmlDeviceGetMemoryInfo_v2(device, memory);

	if (result != NVML_SUCCESS || memory->version != nvmlMemory_v2)
		return result;

	const int64_t used_bytes = show_cap(device, &memory->free, &memory->total);

	if (used_bytes >= 0) {
		memory->used = (uint64_t)used_bytes;
		memory->reserved = memory->total - memory->free - memory->used;
	}
	return result;
}

static void *hook_for(void *function)
{
	if (function && function == (void *)nvml.nvmlDeviceGetMemoryInfo)
		return get_memory;
	if (function && function == (void *)nvml.nvmlDeviceGetMemoryInfo_v2)
		return get_memory_v2;
	return function;
}

bool hs_nvml_attach(const struct dl_phdr_info *library)
{
	if (hs_elf_function(library, "nvmlDeviceGetMemoryInfo") == (void *)get_memory ||
	    hs_elf_function(library, "nvmlDeviceGetMemoryInfo_v2") == (void *)get_memory_v2)
		return true;
#define FIND(name, parameters) nvml.name = hs_elf_function(library, #name);
	HS_NVML_CALLS(FIND)
	return hs_elf_replace(library, "nvmlDeviceGetMemoryInfo", hook_for) &&
	       hs_elf_replace(library, "nvmlDeviceGetMemoryInfo_v2", hook_for) &&
	       hs_elf_rebind_all("nvml", hook_for);
}
