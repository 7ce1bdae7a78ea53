// SPDX-License-Identifier: Apache-2.0
#include "fair/memory/graphs.h"

#include "cuda/capture.h"
#include "fair/memory/allocations.h"
#include "fair/memory/usage.h"

void hs_graphs_settle(CUdevice device)
{
	struct hs_gpu *gpu = hs_gpu_of(device);
	uint64_t reserved = 0;

	if (!gpu || !gpu->had_graphs || !hs_settings.values[HS_GPU_MEMORY] || !hs_capture_enter())
		return;
	hs_driver.cuDeviceGraphMemTrim(device);
	hs_driver.cuDeviceGetGraphMemAttribute(device, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
					       &reserved);
	hs_capture_exit();

	int64_t left_bytes = (int64_t)reserved;

	hs_allocations_lock();
	for (struct hs_allocation *graph = hs_allocations_first(HS_GRAPH); graph;
	     graph = graph->next)
		left_bytes -= graph->device == device ? graph->bytes : 0;
	hs_usage_add(gpu, hs_max(left_bytes, 0) - gpu->left_by_graphs_bytes);
	gpu->left_by_graphs_bytes = hs_max(left_bytes, 0);
	hs_allocations_unlock();
}
