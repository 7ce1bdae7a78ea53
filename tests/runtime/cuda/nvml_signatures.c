// SPDX-License-Identifier: Apache-2.0
/* Compiles only if nvml_api.h agrees with NVIDIA's nvml.h. */
#include <nvml.h>
#include <stddef.h>

#include "cuda/nvml_api.h"

#define DECLARE_AGAIN(name, parameters) \
	extern __typeof__(name) name;   \
	nvmlReturn_t name parameters;
HS_NVML_CALLS(DECLARE_AGAIN)

#define SAME_PLACE(field)                                           \
	_Static_assert(offsetof(struct hs_nvml_memory_v2, field) == \
			       offsetof(nvmlMemory_v2_t, field),    \
		       #field);
#define SAME_PLACES(field)                                                                      \
	SAME_PLACE(field)                                                                       \
	_Static_assert(offsetof(struct hs_nvml_memory, field) == offsetof(nvmlMemory_t, field), \
		       #field);

SAME_PLACE(version)
SAME_PLACE(reserved)
SAME_PLACES(total)
SAME_PLACES(free)
SAME_PLACES(used)
_Static_assert(nvmlMemory_v2 == HS_NVML_MEMORY_V2, "nvmlMemory_v2");
_Static_assert(NVML_DEVICE_UUID_V2_BUFFER_SIZE == HS_NVML_UUID_SIZE, "the UUID's size");
