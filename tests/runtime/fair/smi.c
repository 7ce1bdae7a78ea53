// SPDX-License-Identifier: Apache-2.0
/* A program that links NVML and never loads the driver. It prints "USED of TOTAL", in MiB. */
#include <stdio.h>

#include "simulator/nvml.h"

int main(void)
{
	nvmlMemory_v2_t memory = {nvmlMemory_v2};

	if (nvmlDeviceGetMemoryInfo_v2(SIM_NVML_DEVICE(0), &memory))
		return 1;
	printf("%llu of %llu\n", memory.used >> 20, memory.total >> 20);
	return 0;
}
