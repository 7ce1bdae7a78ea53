// SPDX-License-Identifier: Apache-2.0
#include "fair/memory/request.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/settings.h"
#include "cuda/capture.h"
#include "fair/gpu.h"
#include "fair/memory/pools.h"
#include "fair/shared/notice.h"

enum { PITCH_BYTES = 512, MOST_LEVELS = 32, MOST_NESTING = 16 };
/* CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN, the last type in CUDA 13.5. Older headers lack it.
 */
enum { IN_LOCALITY_DOMAIN = 6 };

static int64_t product(uint64_t a, uint64_t b)
{
	uint64_t bytes;

	return __builtin_mul_overflow(a, b, &bytes) || bytes > HS_MOST_BYTES ? HS_MOST_BYTES + 1
									     : (int64_t)bytes;
}

CUdevice hs_device_at(const CUmemLocation *location, CUmemAllocationType type)
{
	if (location && location->type == CU_MEM_LOCATION_TYPE_DEVICE)
		return location->id;
	/* The id is then two bytes: the device, and the part of its memory. */
	if (location && location->type == IN_LOCALITY_DOMAIN)
		return *(const unsigned char *)&location->id;
	if (location && location->type > IN_LOCALITY_DOMAIN)
		HS_CAP_NOTICE("memory of the location type %u is not understood", location->type);
	/* Any other type is managed memory, which may move to the GPU. */
	return type == CU_MEM_ALLOCATION_TYPE_PINNED ? -1 : hs_current_device();
}

static struct hs_allocation in_context(enum hs_allocation_kind kind, int64_t bytes)
{
	struct hs_allocation entry = {.kind = kind, .device = hs_current_device(), .bytes = bytes};

	hs_driver.cuCtxGetCurrent(&entry.context);
	return entry;
}

struct hs_allocation hs_request_plain(size_t bytes)
{
	return in_context(HS_POINTER, product(bytes, 1));
}

struct hs_allocation hs_request_pitched(size_t width, size_t height)
{
	const uint64_t blocks = width / PITCH_BYTES + (width % PITCH_BYTES != 0);

	return in_context(HS_POINTER, product((uint64_t)product(blocks, PITCH_BYTES), height));
}

/* The compressed and video formats take at most 8 bits a channel, or 16 if they are deep. */
static uint64_t channel_bytes(unsigned int format)
{
	switch (format) {
	case 0x03: /* 32-bit integers, and floats */
	case 0x0a:
	case 0x20:
		return 4;
	case 0x02: /* 16-bit integers, halves, and the normalised and video formats of 16 bits */
	case 0x09:
	case 0x10:
	case 0x9f ... 0xa1:
	case 0xa3 ... 0xa4:
	case 0xa6 ... 0xa7:
	case 0xb1:
	case 0xb3:
	case 0xb5:
	case 0xc3 ... 0xc5:
	case 0xc9 ... 0xcb:
		return 2;
	default:
		return 1;
	}
}

static uint64_t at_level(size_t length, unsigned int level)
{
	return length >> level ? length >> level : 1;
}

struct hs_allocation hs_request_array_3d(const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned int levels)
{
	int64_t bytes = 0;

	/* These get their memory from cuMemCreate. */
	if (!array || array->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
		return in_context(HS_ARRAY, 0);

	const bool has_layers = array->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);

	for (unsigned int level = 0; level < hs_clamp(levels, 1, MOST_LEVELS); level++) {
		int64_t size = product(channel_bytes(array->Format), array->NumChannels);

		size = product((uint64_t)size, at_level(array->Width, level));
		size = product((uint64_t)size, at_level(array->Height, level));
		bytes += product((uint64_t)size, at_level(array->Depth, has_layers ? 0 : level));
	}
	return in_context(HS_ARRAY, bytes);
}

struct hs_allocation hs_request_array(const CUDA_ARRAY_DESCRIPTOR *array)
{
	if (!array)
		return in_context(HS_ARRAY, 0);
	return hs_request_array_3d(&(CUDA_ARRAY3D_DESCRIPTOR){.Width = array->Width,
							      .Height = array->Height,
							      .Format = array->Format,
							      .NumChannels = array->NumChannels},
				   1);
}

struct hs_allocation hs_request_pooled(size_t bytes, CUmemoryPool pool, CUstream stream)
{
	struct hs_allocation entry = {.kind = HS_POINTER, .device = -1, .bytes = product(bytes, 1)};

	/* It becomes a node of a graph, and is counted with that. */
	if (hs_capture_is_open() && hs_stream_is_capturing(stream))
		return entry;
	if (!hs_driver.cuStreamGetDevice || hs_driver.cuStreamGetDevice(stream, &entry.device))
		entry.device = hs_current_device();
	if (!pool && !hs_driver.cuDeviceGetMemPool(&pool, entry.device))
		hs_pools_add(pool, entry.device);
	hs_pools_place(&entry, pool);
	return entry;
}

struct hs_allocation hs_request_physical(size_t bytes, const CUmemAllocationProp *properties)
{
	return (struct hs_allocation){
		.kind = HS_PHYSICAL,
		.device = properties ? hs_device_at(&properties->location, properties->type) : -1,
		.bytes = product(bytes, 1),
		.handles = 1,
	};
}

struct ranges {
	struct range {
		CUdeviceptr start;
		CUdeviceptr end;
	} * all;
	size_t count;
	CUdevice device;
};

static void add_range(struct ranges *ranges, CUgraphNode node)
{
	CUDA_MEM_ALLOC_NODE_PARAMS allocation;

	if (hs_driver.cuGraphMemAllocNodeGetParams(node, &allocation))
		return;

	const CUdevice device =
		hs_device_at(&allocation.poolProps.location, CU_MEM_ALLOCATION_TYPE_PINNED);

	if (device < 0)
		return;

	struct range *grown = realloc(ranges->all, (ranges->count + 1) * sizeof(*grown));

	if (!grown) {
		hs_allocations_say_short();
		return;
	}
	if (ranges->count && device != ranges->device)
		HS_CAP_NOTICE("a graph allocates on several GPUs, and is counted on one");
	ranges->all = grown;
	ranges->device = device;
	grown[ranges->count++] =
		(struct range){allocation.dptr, allocation.dptr + allocation.bytesize};
}

static void find_ranges(struct ranges *ranges, CUgraph graph, int nesting)
{
	size_t count = 0;
	CUgraphNode *nodes = hs_driver.cuGraphGetNodes(graph, NULL, &count)
				     ? NULL
				     : calloc(count, sizeof(*nodes));
	CUgraphNodeType type;
	CUgraph child;

	if (!nodes && count)
		hs_allocations_say_short();
	if (!nodes || hs_driver.cuGraphGetNodes(graph, nodes, &count))
		count = 0;
	for (size_t i = 0; i < count; i++) {
		if (hs_driver.cuGraphNodeGetType(nodes[i], &type))
			continue;
		if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
			add_range(ranges, nodes[i]);
		else if (type == CU_GRAPH_NODE_TYPE_GRAPH && nesting == MOST_NESTING)
			HS_CAP_NOTICE("graphs are nested more than %d deep", MOST_NESTING);
		else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
			 !hs_driver.cuGraphChildGraphNodeGetGraph(nodes[i], &child))
			find_ranges(ranges, child, nesting + 1);
	}
	free(nodes);
}

static int by_start(const void *one, const void *other)
{
	const struct range *a = one, *b = other;

	return (a->start > b->start) - (a->start < b->start);
}

/* Nodes that are never alive together get the same addresses, which count once. */
struct hs_allocation hs_request_graph(CUgraph graph)
{
	struct ranges ranges = {.device = -1};
	struct hs_allocation entry = in_context(HS_GRAPH, 0);
	CUdeviceptr reached = 0;

	if (graph && hs_driver.cuGraphMemAllocNodeGetParams)
		find_ranges(&ranges, graph, 0);
	if (ranges.count)
		qsort(ranges.all, ranges.count, sizeof(*ranges.all), by_start);
	for (size_t i = 0; i < ranges.count; i++) {
		const struct range range = ranges.all[i];

		if (range.end > reached) {
			entry.bytes += product(
				range.end - (range.start > reached ? range.start : reached), 1);
			reached = range.end;
		}
	}
	free(ranges.all);
	entry.device = ranges.device;
	return entry;
}
