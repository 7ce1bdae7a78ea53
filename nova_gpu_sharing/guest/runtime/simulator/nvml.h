// SPDX-License-Identifier: Apache-2.0
/* The simulated NVML, whose figures are fixed: others have taken half of each GPU. */
#pragma once

#include "cuda/nvml_api.h"
#include "simulator/simulator.h"

#define SIM_NVML_DEVICE(index) ((nvmlDevice_t)((uintptr_t)(index) + 1))
#define SIM_NVML_FREE_BYTES (SIM_MEMORY_BYTES / 2)
#define SIM_NVML_RESERVED_BYTES (INT64_C(500) << 20)
/* A form of nvmlMemory_v2_t that the runtime does not know. */
#define SIM_NVML_LATER_VERSION (nvmlMemory_v2 + (1 << 24))

enum { SIM_NVML_INVALID_ARGUMENT = 2, SIM_NVML_VERSION_MISMATCH = 25 };

#pragma GCC visibility push(default)
#define DECLARE(name, parameters) nvmlReturn_t name parameters;
HS_NVML_CALLS(DECLARE)
#undef DECLARE
#pragma GCC visibility pop
