// SPDX-License-Identifier: Apache-2.0
/* Compiles only if calls.def and api.h agree with NVIDIA's cuda.h. */

/* Declares every form of every call, each under its exported name. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include "cuda/api.h"

/*
 * A call that is newer than this header is checked against a later one. The
 * table gives each call's first version, and these pick by it.
 */
#define SINCE_11000(check) check
#define SINCE_11010(check) check
#define SINCE_11030(check) check
#define SINCE_11080(check) check
#if CUDA_VERSION >= 12080
#define SINCE_12000(check) check
#define SINCE_12020(check) check
#define SINCE_12030(check) check
#define SINCE_12040(check) check
#define SINCE_12050(check) check
#define SINCE_12060(check) check
#define SINCE_12080(check) check
#else
#define SINCE_12000(check)
#define SINCE_12020(check)
#define SINCE_12030(check)
#define SINCE_12040(check)
#define SINCE_12050(check)
#define SINCE_12060(check)
#define SINCE_12080(check)
#endif
#if CUDA_VERSION >= 13000
#define SINCE_13000(check) check
#else
#define SINCE_13000(check)
#endif
#if CUDA_VERSION >= 13050
#define SINCE_13010(check) check
#define SINCE_13020(check) check
#define SINCE_13030(check) check
#define SINCE_13050(check) check
#else
#define SINCE_13010(check)
#define SINCE_13020(check)
#define SINCE_13030(check)
#define SINCE_13050(check)
#endif

/* A second declaration with another type is an error; using the name needs a first. */
#define USE(name, version, parameters) \
	SINCE_##version(extern __typeof__(name) name; CUresult(name) parameters;)
#define HOOK_FORM(name, per_thread, version, parameters, ...) USE(name, version, parameters)
#include "cuda/calls.def"

#define SAME_VALUE(name, value) _Static_assert(name == value, #name);
HS_CUDA_CONSTANTS(SAME_VALUE)
SINCE_13050(HS_CUDA_13_CONSTANTS(SAME_VALUE))

#define SAME_SIZE(ours, theirs) _Static_assert(sizeof(struct ours) == sizeof(theirs), #theirs);
#define SAME_FIELD(ours, theirs, field)                                                           \
	_Static_assert(offsetof(struct ours, field) == offsetof(theirs, field) &&                 \
			       sizeof(((struct ours *)0)->field) == sizeof(((theirs *)0)->field), \
		       #theirs "." #field);

SAME_FIELD(hs_launch_config, CUlaunchConfig, gridDimX)
SAME_FIELD(hs_launch_config, CUlaunchConfig, blockDimZ)
SAME_FIELD(hs_launch_config, CUlaunchConfig, hStream)
SAME_FIELD(hs_device_launch, CUDA_LAUNCH_PARAMS, hStream)

#define SAME_COPY(ours, theirs)                 \
	SAME_FIELD(ours, theirs, srcMemoryType) \
	SAME_FIELD(ours, theirs, srcHost)       \
	SAME_FIELD(ours, theirs, srcDevice)     \
	SAME_FIELD(ours, theirs, dstMemoryType) \
	SAME_FIELD(ours, theirs, dstHost)       \
	SAME_FIELD(ours, theirs, dstDevice)     \
	SAME_FIELD(ours, theirs, WidthInBytes)  \
	SAME_FIELD(ours, theirs, Height)

SAME_COPY(hs_copy_2d, CUDA_MEMCPY2D)
SAME_COPY(hs_copy_3d, CUDA_MEMCPY3D)
SAME_COPY(hs_copy_3d, CUDA_MEMCPY3D_PEER)

#if CUDA_VERSION >= 12080
SAME_SIZE(hs_copy_attributes, CUmemcpyAttributes)
SAME_FIELD(hs_copy_attributes, CUmemcpyAttributes, srcAccessOrder)
SAME_SIZE(hs_batched_copy_3d, CUDA_MEMCPY3D_BATCH_OP)
SAME_FIELD(hs_batched_copy_3d, CUDA_MEMCPY3D_BATCH_OP, src.type)
SAME_FIELD(hs_batched_copy_3d, CUDA_MEMCPY3D_BATCH_OP, dst.type)
SAME_FIELD(hs_batched_copy_3d, CUDA_MEMCPY3D_BATCH_OP, extent.depth)
SAME_FIELD(hs_batched_copy_3d, CUDA_MEMCPY3D_BATCH_OP, srcAccessOrder)
_Static_assert(offsetof(struct hs_copy_operand, pointer) == offsetof(CUmemcpy3DOperand, op.ptr.ptr),
	       "CUmemcpy3DOperand");
#endif

SAME_FIELD(hs_array, CUDA_ARRAY_DESCRIPTOR, Format)
SAME_FIELD(hs_array, CUDA_ARRAY_DESCRIPTOR, NumChannels)
SAME_FIELD(hs_array_3d, CUDA_ARRAY3D_DESCRIPTOR, Depth)
SAME_FIELD(hs_array_3d, CUDA_ARRAY3D_DESCRIPTOR, Flags)
SAME_FIELD(hs_location, CUmemLocation, id)
SAME_FIELD(hs_allocation_properties, CUmemAllocationProp, location)
SAME_FIELD(hs_pool, CUmemPoolProps, location)
SAME_FIELD(hs_allocation_node, CUDA_MEM_ALLOC_NODE_PARAMS, poolProps)
SAME_FIELD(hs_allocation_node, CUDA_MEM_ALLOC_NODE_PARAMS, bytesize)
SAME_FIELD(hs_allocation_node, CUDA_MEM_ALLOC_NODE_PARAMS, dptr)

/* The driver fills these in. */
SAME_SIZE(hs_allocation_properties, CUmemAllocationProp)
SAME_SIZE(hs_allocation_node, CUDA_MEM_ALLOC_NODE_PARAMS)
_Static_assert(sizeof(CUuuid) == 16, "CUuuid");

/* The stand-ins for its scalar types. */
#define SAME_TYPE(ours, theirs) _Static_assert(__builtin_types_compatible_p(ours, theirs), #theirs);
SAME_TYPE(unsigned int, CUresult)
SAME_TYPE(unsigned int, CUpointer_attribute)
SAME_TYPE(unsigned int, CUstreamCaptureMode)
SAME_TYPE(unsigned int, CUstreamCaptureStatus)
SAME_TYPE(uint64_t, cuuint64_t)
SAME_TYPE(unsigned long long, CUdeviceptr)
SAME_TYPE(unsigned int, CUgraphMem_attribute)
SAME_TYPE(unsigned int, CUgraphNodeType)
SAME_TYPE(unsigned int, CUmemAllocationHandleType)
SAME_TYPE(unsigned int, CUmemAllocationType)
SAME_TYPE(unsigned int, CUmemPool_attribute)
SAME_TYPE(int, CUdevice)
SAME_TYPE(unsigned long long, CUmemGenericAllocationHandle)
