// SPDX-License-Identifier: Apache-2.0
/* The part of NVML's interface that the memory cap uses. A test checks it against nvml.h. */
#pragma once

#define HS_NVML_CALLS(X)                                                               \
	X(nvmlDeviceGetMemoryInfo, (nvmlDevice_t device, nvmlMemory_t * memory))       \
	X(nvmlDeviceGetMemoryInfo_v2, (nvmlDevice_t device, nvmlMemory_v2_t * memory)) \
	X(nvmlDeviceGetUUID, (nvmlDevice_t device, char *text, unsigned int size))

#define HS_NVML_MEMORY_V2 0x02000028
#define HS_NVML_UUID_SIZE 96

struct hs_nvml_memory {
	unsigned long long total, free, used;
};

struct hs_nvml_memory_v2 {
	unsigned int version;
	unsigned long long total, reserved, free, used;
};

#ifndef NVML_API_VERSION

enum { NVML_SUCCESS, nvmlMemory_v2 = HS_NVML_MEMORY_V2 };

typedef unsigned int nvmlReturn_t;
typedef struct nvmlDevice_st *nvmlDevice_t;
typedef struct hs_nvml_memory nvmlMemory_t;
typedef struct hs_nvml_memory_v2 nvmlMemory_v2_t;

#endif
