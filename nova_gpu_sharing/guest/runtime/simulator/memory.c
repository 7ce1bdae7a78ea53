// SPDX-License-Identifier: Apache-2.0
/*
 * Allocations have handles of their own, and take nothing. Small plain ones can
 * be copied to and from, and overlap.
 */
#include <fcntl.h>
#include <stdatomic.h>

#include "simulator/gpu.h"

enum { USABLE_BYTES = 1 << 20, STARTS = 4096 };

static char device_memory[USABLE_BYTES + STARTS * 8], pinned_memory[USABLE_BYTES];
static _Atomic(CUcontext) owners[STARTS];
static _Atomic uint64_t serial, left_by_graphs;

static CUresult allocate(void *handle, size_t bytes)
{
	if (!handle || !bytes)
		return SIM_INVALID_VALUE;
	if (bytes > SIM_MEMORY_BYTES)
		return CUDA_ERROR_OUT_OF_MEMORY;

	const uint64_t start = serial++ % STARTS;

	owners[start] = sim_current_context();
	__builtin_memcpy(handle, &(char *){device_memory + start * 8}, sizeof(char *));
	return CUDA_SUCCESS;
}

unsigned int sim_type_of(uintptr_t pointer)
{
	if (pointer - (uintptr_t)device_memory < sizeof(device_memory))
		return CU_MEMORYTYPE_DEVICE;
	return pointer - (uintptr_t)pinned_memory < sizeof(pinned_memory) ? CU_MEMORYTYPE_HOST : 0;
}

CUcontext sim_owner_of(uintptr_t pointer)
{
	const uintptr_t start = (pointer - (uintptr_t)device_memory) / 8;

	return start < STARTS ? owners[start] : NULL;
}

CUresult cuMemAllocHost_v2(void **memory, size_t bytes)
{
	*memory = pinned_memory;
	return bytes <= sizeof(pinned_memory) ? CUDA_SUCCESS : SIM_INVALID_VALUE;
}

CUresult cuMemFree_v2(CUdeviceptr memory)
{
	left_by_graphs = 0;
	return memory ? sim_synchronize(sim_owner_of(memory)) : CUDA_SUCCESS;
}

/* As with the real driver, each export opens one device anew. */
CUresult cuMemExportToShareableHandle(void *shared, CUmemGenericAllocationHandle physical,
				      CUmemAllocationHandleType type, unsigned long long flags)
{
	if (!shared || !physical || flags)
		return SIM_INVALID_VALUE;
	if (type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
		*(int *)shared = open("/dev/zero", O_RDWR | O_CLOEXEC);
	return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
	struct sim_graph *graph = (struct sim_graph *)handle;

	*count = graph->count;
	for (size_t i = 0; nodes && i < graph->count; i++)
		nodes[i] = (CUgraphNode)&graph->nodes[i];
	return CUDA_SUCCESS;
}

/* The calls that are one statement, and always succeed or return what that gives. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define GIVES(name, parameters, result) \
	CUresult name parameters        \
	{                               \
		return result;          \
	}
#define DOES(name, parameters, action) GIVES(name, parameters, ((void)(action), CUDA_SUCCESS))

// clang-format off
GIVES(cuMemAlloc_v2, (CUdeviceptr *memory, size_t bytes), allocate(memory, bytes))
GIVES(cuMemAllocManaged, (CUdeviceptr *memory, size_t bytes, unsigned int flags),
      allocate(memory, bytes))
GIVES(cuMemAllocPitch_v2,
      (CUdeviceptr *memory, size_t *pitch, size_t width, size_t height, unsigned int element),
      allocate(memory, (*pitch = (width + 511) / 512 * 512) * height))
GIVES(cuArrayCreate_v2, (CUarray *array, const CUDA_ARRAY_DESCRIPTOR *form),
      allocate(array, !!form))
GIVES(cuArray3DCreate_v2, (CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *form),
      allocate(array, !!form))
GIVES(cuMipmappedArrayCreate,
      (CUmipmappedArray *array, const CUDA_ARRAY3D_DESCRIPTOR *form, unsigned int levels),
      allocate(array, !!form))
DOES(cuArrayDestroy, (CUarray array), 0)
DOES(cuMipmappedArrayDestroy, (CUmipmappedArray array), 0)

GIVES(cuMemCreate,
      (CUmemGenericAllocationHandle *physical, size_t bytes, const CUmemAllocationProp *properties,
       unsigned long long flags),
      allocate(physical, bytes))
DOES(cuMemMap,
     (CUdeviceptr start, size_t bytes, size_t offset, CUmemGenericAllocationHandle physical,
      unsigned long long flags),
     0)
GIVES(cuMemRetainAllocationHandle, (CUmemGenericAllocationHandle *physical, void *address),
      allocate(physical, 1))
GIVES(cuMemImportFromShareableHandle,
      (CUmemGenericAllocationHandle *physical, void *shared, CUmemAllocationHandleType type),
      allocate(physical, 1))
DOES(cuMemGetAllocationPropertiesFromHandle,
     (CUmemAllocationProp *properties, CUmemGenericAllocationHandle physical),
     (*properties = (CUmemAllocationProp){CU_MEM_ALLOCATION_TYPE_PINNED, 0,
					  {CU_MEM_LOCATION_TYPE_DEVICE, sim_owner_of(physical)->device}}))
DOES(cuMemUnmap, (CUdeviceptr start, size_t bytes), 0)
DOES(cuMemRelease, (CUmemGenericAllocationHandle physical), 0)

DOES(cuGraphNodeGetType, (CUgraphNode node, CUgraphNodeType *type),
     *type = CU_GRAPH_NODE_TYPE_MEM_ALLOC)
DOES(cuGraphMemAllocNodeGetParams, (CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *params),
     *params = *(CUDA_MEM_ALLOC_NODE_PARAMS *)node)
DOES(cuGraphInstantiateWithFlags, (CUgraphExec *runnable, CUgraph graph, unsigned long long flags),
     *runnable = (CUgraphExec)graph)
DOES(cuGraphExecDestroy, (CUgraphExec runnable),
     left_by_graphs += ((struct sim_graph *)runnable)->left_bytes)
DOES(cuDeviceGraphMemTrim, (CUdevice device), 0)
DOES(cuDeviceGetGraphMemAttribute, (CUdevice device, CUgraphMem_attribute attribute, void *value),
     *(uint64_t *)value = left_by_graphs)

DOES(cuMemGetInfo_v2, (size_t *spare, size_t *total), *spare = *total = SIM_MEMORY_BYTES)
DOES(cuDeviceTotalMem_v2, (size_t *total, CUdevice device), *total = SIM_MEMORY_BYTES)
// clang-format on
