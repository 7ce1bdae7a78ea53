// SPDX-License-Identifier: Apache-2.0
/*
 * Pools, as NVIDIA documents them. One holds whole chunks, and gives back only those with
 * nothing in them. What a stream frees is its own at once, other streams' once the free has run,
 * and can be given back only after a wait has seen that.
 */
#include "simulator/pools.h"

#include <stdlib.h>

#include "base/clock.h"
#include "simulator/gpu.h"

#define CHUNK SIM_POOL_CHUNK_BYTES
/* A pointer is this, the pool's number, and an offset. */
#define POOLED (UINT64_C(1) << 63)
#define OFFSET_BITS 48

enum { POOLS = 16 };

struct block {
	uint64_t start, end;
	/* NULL until it is freed. */
	CUstream freed_on;
	int64_t freed_ns;
	struct block *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The devices' own come first. */
static struct CUmemPoolHandle_st {
	/* In the order of their addresses. */
	struct block *blocks;
	uint64_t reserved, most_reserved, threshold;
} pools[POOLS];
static _Atomic int pool_count = SIM_DEVICES;
static _Atomic bool was_used;

/* Keeps the chunks that have a block in them, and others up to this size. */
static void resize(CUmemoryPool pool, uint64_t bytes)
{
	uint64_t chunks = 0, reached = 0;

	for (const struct block *block = pool->blocks; block; block = block->next) {
		const uint64_t first = block->start / CHUNK, end = (block->end + CHUNK - 1) / CHUNK;

		chunks += end - (first > reached ? first : reached);
		reached = end;
	}
	if (bytes < pool->reserved)
		pool->reserved = (bytes + CHUNK - 1) / CHUNK * CHUNK;
	if (pool->reserved < chunks * CHUNK)
		pool->reserved = chunks * CHUNK;
	if (pool->most_reserved < pool->reserved)
		pool->most_reserved = pool->reserved;
}

/* Those whose free has run, and those that one stream has freed. */
static void remove_freed(CUmemoryPool pool, CUstream stream)
{
	for (struct block **link = &pool->blocks, *block; (block = *link);) {
		if (block->freed_on &&
		    (block->freed_on == stream || block->freed_ns <= hs_now_ns())) {
			*link = block->next;
			free(block);
		} else {
			link = &block->next;
		}
	}
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *memory, size_t bytes, CUmemoryPool pool,
				 CUstream handle)
{
	CUstream stream = sim_stream(handle);
	struct block **link = &pool->blocks;
	uint64_t start = 0;

	if (!memory)
		return SIM_INVALID_VALUE;
	if (bytes > SIM_MEMORY_BYTES)
		return CUDA_ERROR_OUT_OF_MEMORY;
	/* In a capture it is a node of the graph, and takes nothing from the pool. */
	*memory = bytes ? POOLED : 0;
	if (!bytes || sim_capture_origin(stream))
		return CUDA_SUCCESS;
	was_used = true;
	pthread_mutex_lock(&lock);
	remove_freed(pool, stream);
	for (; *link && (*link)->start - start < bytes; link = &(*link)->next)
		start = (*link)->end;

	struct block *block = malloc(sizeof(*block));

	*block = (struct block){start, start + bytes, .next = *link};
	*link = block;
	resize(pool, UINT64_MAX);
	pthread_mutex_unlock(&lock);
	*memory |= (uint64_t)(pool - pools) << OFFSET_BITS | start;
	return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *memory, size_t bytes, CUstream stream)
{
	return cuMemAllocFromPoolAsync(memory, bytes, &pools[sim_stream(stream)->context->device],
				       stream);
}

CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream handle)
{
	CUstream stream = sim_stream(handle);
	const int64_t end_ns = sim_stream_end_ns(stream);

	if (!(memory & POOLED))
		return SIM_INVALID_VALUE;
	if (sim_capture_origin(stream))
		return CUDA_SUCCESS;
	pthread_mutex_lock(&lock);

	struct block *block = pools[(memory & ~POOLED) >> OFFSET_BITS].blocks;

	while (block && block->start != memory % (UINT64_C(1) << OFFSET_BITS))
		block = block->next;
	if (block)
		*block = (struct block){block->start, block->end, stream, end_ns, block->next};
	pthread_mutex_unlock(&lock);
	return block ? CUDA_SUCCESS : SIM_INVALID_VALUE;
}

void sim_pools_after_wait(void)
{
	if (!was_used)
		return;
	pthread_mutex_lock(&lock);
	for (CUmemoryPool pool = pools; pool < pools + POOLS; pool++) {
		remove_freed(pool, NULL);
		resize(pool, pool->threshold);
	}
	pthread_mutex_unlock(&lock);
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes)
{
	sim_counters.trims++;
	pthread_mutex_lock(&lock);
	resize(pool, bytes);
	pthread_mutex_unlock(&lock);
	return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
	if (attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT &&
	    attribute != SIM_POOL_MOST_RESERVED)
		return SIM_INVALID_VALUE;
	pthread_mutex_lock(&lock);
	*(uint64_t *)value =
		attribute == SIM_POOL_MOST_RESERVED ? pool->most_reserved : pool->reserved;
	pthread_mutex_unlock(&lock);
	return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
	if (attribute != SIM_POOL_RELEASE_THRESHOLD)
		return SIM_INVALID_VALUE;
	pool->threshold = *(uint64_t *)value;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
	*pool = &pools[device];
	return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *props)
{
	const int number = pool_count++;

	if (!props || number >= POOLS)
		return SIM_INVALID_VALUE;
	*pool = &pools[number];
	return CUDA_SUCCESS;
}

/* What was allocated from it stays valid. */
CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
	return pool < pools + SIM_DEVICES ? SIM_INVALID_VALUE : CUDA_SUCCESS;
}
