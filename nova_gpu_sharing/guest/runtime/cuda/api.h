// SPDX-License-Identifier: Apache-2.0
/*
 * The part of the CUDA driver's interface that the runtime uses, so that it
 * builds without the toolkit. A test checks it against cuda.h.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define HS_CUDA_CONSTANTS(X)                           \
	X(CUDA_SUCCESS, 0)                             \
	X(CUDA_ERROR_OUT_OF_MEMORY, 2)                 \
	X(CUDA_ERROR_NOT_FOUND, 500)                   \
	X(CUDA_ERROR_NOT_READY, 600)                   \
	X(CUDA_ERROR_NOT_PERMITTED, 800)               \
	X(CU_EVENT_BLOCKING_SYNC, 1)                   \
	X(CU_EVENT_DISABLE_TIMING, 2)                  \
	X(CU_EVENT_INTERPROCESS, 4)                    \
	X(CUDA_ARRAY3D_LAYERED, 1)                     \
	X(CUDA_ARRAY3D_CUBEMAP, 4)                     \
	X(CUDA_ARRAY3D_SPARSE, 0x40)                   \
	X(CUDA_ARRAY3D_DEFERRED_MAPPING, 0x80)         \
	X(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, 2)   \
	X(CU_GRAPH_NODE_TYPE_GRAPH, 4)                 \
	X(CU_GRAPH_NODE_TYPE_MEM_ALLOC, 10)            \
	X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)            \
	X(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 1) \
	X(CU_MEM_LOCATION_TYPE_DEVICE, 1)              \
	X(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, 5)     \
	X(CU_MEMPOOL_ATTR_USED_MEM_CURRENT, 7)         \
	X(CU_MEMORYTYPE_HOST, 1)                       \
	X(CU_MEMORYTYPE_DEVICE, 2)                     \
	X(CU_MEMORYTYPE_ARRAY, 3)                      \
	X(CU_MEMORYTYPE_UNIFIED, 4)                    \
	X(CU_POINTER_ATTRIBUTE_CONTEXT, 1)             \
	X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)          \
	X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)         \
	X(CU_STREAM_CAPTURE_STATUS_NONE, 0)

/* Those that older headers lack. */
#define HS_CUDA_13_CONSTANTS(X)                 \
	X(CU_HOST_TASK_BLOCKING, 0)             \
	X(CU_HOST_TASK_SPINWAIT, 1)             \
	X(CU_MEMCPY_OPERAND_TYPE_POINTER, 1)    \
	X(CU_MEMCPY_SRC_ACCESS_ORDER_STREAM, 1) \
	X(CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL, 2)

/* The leading fields of CUlaunchConfig. */
struct hs_launch_config {
	unsigned int gridDimX, gridDimY, gridDimZ;
	unsigned int blockDimX, blockDimY, blockDimZ;
	unsigned int sharedMemBytes;
	struct CUstream_st *hStream;
};

/* CUDA_LAUNCH_PARAMS. */
struct hs_device_launch {
	struct CUfunc_st *function;
	unsigned int gridDimX, gridDimY, gridDimZ;
	unsigned int blockDimX, blockDimY, blockDimZ;
	unsigned int sharedMemBytes;
	struct CUstream_st *hStream;
	void **kernelParams;
};

/* CUDA_MEMCPY2D. */
struct hs_copy_2d {
	size_t srcXInBytes, srcY;
	unsigned int srcMemoryType;
	const void *srcHost;
	unsigned long long srcDevice;
	struct CUarray_st *srcArray;
	size_t srcPitch, dstXInBytes, dstY;
	unsigned int dstMemoryType;
	void *dstHost;
	unsigned long long dstDevice;
	struct CUarray_st *dstArray;
	size_t dstPitch, WidthInBytes, Height;
};

/* CUDA_MEMCPY3D; and CUDA_MEMCPY3D_PEER, which has contexts in the reserved fields. */
struct hs_copy_3d {
	size_t srcXInBytes, srcY, srcZ, srcLOD;
	unsigned int srcMemoryType;
	const void *srcHost;
	unsigned long long srcDevice;
	struct CUarray_st *srcArray;
	void *reserved0;
	size_t srcPitch, srcHeight, dstXInBytes, dstY, dstZ, dstLOD;
	unsigned int dstMemoryType;
	void *dstHost;
	unsigned long long dstDevice;
	struct CUarray_st *dstArray;
	void *reserved1;
	size_t dstPitch, dstHeight, WidthInBytes, Height, Depth;
};

/* CUDA_ARRAY_DESCRIPTOR. */
struct hs_array {
	size_t Width, Height;
	unsigned int Format, NumChannels;
};

/* CUDA_ARRAY3D_DESCRIPTOR. */
struct hs_array_3d {
	size_t Width, Height, Depth;
	unsigned int Format, NumChannels, Flags;
};

/* CUmemLocation. */
struct hs_location {
	unsigned int type;
	int id;
};

/* CUmemcpyAttributes. */
struct hs_copy_attributes {
	unsigned int srcAccessOrder;
	struct hs_location srcLocHint, dstLocHint;
	unsigned int flags;
};

/* CUDA_MEMCPY3D_BATCH_OP. */
struct hs_batched_copy_3d {
	struct hs_copy_operand {
		unsigned int type;
		unsigned long long pointer;
		uint64_t rest[3];
	} src, dst;
	struct {
		size_t width, height, depth;
	} extent;
	unsigned int srcAccessOrder, flags;
};

/* CUmemAllocationProp. */
struct hs_allocation_properties {
	unsigned int type, requestedHandleTypes;
	struct hs_location location;
	uint64_t rest[2];
};

/* CUmemPoolProps. */
struct hs_pool {
	unsigned int allocType, handleTypes;
	struct hs_location location;
	uint64_t rest[9];
};

/* CUDA_MEM_ALLOC_NODE_PARAMS. */
struct hs_allocation_node {
	struct hs_pool poolProps;
	const void *accessDescs;
	size_t accessDescCount, bytesize;
	unsigned long long dptr;
};

#ifndef CUDA_VERSION

#define HS_ENUMERATOR(name, value) name = value,
enum { HS_CUDA_CONSTANTS(HS_ENUMERATOR) HS_CUDA_13_CONSTANTS(HS_ENUMERATOR) };
#undef HS_ENUMERATOR

#define CU_STREAM_LEGACY ((CUstream)0x1)
#define CU_STREAM_PER_THREAD ((CUstream)0x2)

typedef unsigned int CUresult;
typedef unsigned int CUdriverProcAddressQueryResult;
typedef unsigned int CUpointer_attribute;
typedef unsigned int CUstreamCaptureMode;
typedef unsigned int CUstreamCaptureStatus;
typedef unsigned int CUgraphMem_attribute;
typedef unsigned int CUgraphNodeType;
typedef unsigned int CUmemAllocationHandleType;
typedef unsigned int CUmemAllocationType;
typedef unsigned int CUmemPool_attribute;
typedef int CUdevice;
typedef unsigned long long CUmemGenericAllocationHandle;
typedef uint64_t cuuint64_t;
typedef unsigned long long CUdeviceptr;
typedef void (*CUhostFn)(void *data);
typedef struct CUarray_st *CUarray;
typedef struct CUctx_st *CUcontext;
typedef struct CUevent_st *CUevent;
typedef struct CUfunc_st *CUfunction;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphExec_st *CUgraphExec;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUmemPoolHandle_st *CUmemoryPool;
typedef struct CUmipmappedArray_st *CUmipmappedArray;
typedef struct CUmod_st *CUmodule;
typedef struct CUstream_st *CUstream;
typedef struct CUdevResourceDesc_st *CUdevResourceDesc;
typedef struct CUgreenCtx_st *CUgreenCtx;
typedef void (*CUstreamCallback)(CUstream stream, CUresult status, void *data);
/* Only passed on, so its parameters do not matter. */
typedef void (*CUgraphRecaptureCallback)(void);
typedef struct CUarrayMapInfo_st CUarrayMapInfo;
typedef struct CUmemDecompressParams_st CUmemDecompressParams;
typedef struct CUstreamCigCaptureParams_st CUstreamCigCaptureParams;
typedef struct CUDA_FABRIC_COPY_BATCH_OP_st CUDA_FABRIC_COPY_BATCH_OP;
typedef struct CUgraphEdgeData_st CUgraphEdgeData;
typedef struct CUDA_GRAPH_INSTANTIATE_PARAMS_st CUDA_GRAPH_INSTANTIATE_PARAMS;
typedef struct {
	char bytes[16];
} CUuuid;
typedef struct hs_allocation_properties CUmemAllocationProp;
typedef struct hs_allocation_node CUDA_MEM_ALLOC_NODE_PARAMS;
typedef struct hs_array CUDA_ARRAY_DESCRIPTOR;
typedef struct hs_array_3d CUDA_ARRAY3D_DESCRIPTOR;
typedef struct hs_location CUmemLocation;
typedef struct hs_pool CUmemPoolProps;
typedef struct hs_copy_2d CUDA_MEMCPY2D;
typedef struct hs_copy_3d CUDA_MEMCPY3D;
typedef struct hs_copy_3d CUDA_MEMCPY3D_PEER;
typedef struct hs_copy_attributes CUmemcpyAttributes;
typedef struct hs_batched_copy_3d CUDA_MEMCPY3D_BATCH_OP;
typedef struct hs_device_launch CUDA_LAUNCH_PARAMS;
typedef struct hs_launch_config CUlaunchConfig;

#endif
