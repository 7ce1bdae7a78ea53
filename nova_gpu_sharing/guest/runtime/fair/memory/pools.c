// SPDX-License-Identifier: Apache-2.0
#include "fair/memory/pools.h"

#include <stdlib.h>

#include "cuda/capture.h"
#include "cuda/context.h"
#include "cuda/probe.h"
#include "fair/memory/usage.h"

/* The work may be waiting for this very thread, whose call would not have waited. */
#define PATIENCE_NS (10 * HS_SECOND)
#define LOOK_EVERY_NS (100 * HS_US)

#define FOR_EACH(pool) \
	for (struct hs_allocation *pool = hs_allocations_first(HS_POOL); pool; pool = pool->next)

static atomic_bool was_any_used;

void hs_pools_add(CUmemoryPool pool, CUdevice device)
{
	hs_allocations_lock();
	if (!hs_allocations_find(HS_POOL, (uintptr_t)pool)) {
		struct hs_allocation *entry = malloc(sizeof(*entry));

		if (entry)
			*entry = (struct hs_allocation){HS_POOL, (uintptr_t)pool, device,
							.handles = 1};
		if (!entry || !hs_allocations_add(entry)) {
			hs_allocations_say_short();
			free(entry);
		}
	}
	hs_allocations_unlock();
}

void hs_pools_place(struct hs_allocation *request, CUmemoryPool pool)
{
	hs_allocations_lock();
	request->backing = hs_allocations_find(HS_POOL, (uintptr_t)pool);
	if (request->backing)
		request->device = request->backing->device;
	hs_allocations_unlock();
}

/* With the lock, as are the next three. What it holds and has not handed out. */
static int64_t kept_bytes(const struct hs_allocation *pool)
{
	return pool->bytes - pool->part_bytes;
}

static int64_t least_growth_bytes(const struct hs_allocation *request)
{
	return hs_max(request->bytes - (request->backing ? kept_bytes(request->backing) : 0), 0);
}

/* Returns the change. Another thread's allocation may be counted and not yet made. */
static int64_t recount(struct hs_allocation *pool)
{
	uint64_t reserved = 0;

	hs_driver.cuMemPoolGetAttribute((CUmemoryPool)pool->handle,
					CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved);

	const int64_t change = hs_max((int64_t)reserved, pool->part_bytes) - pool->bytes;

	if (change)
		hs_usage_add(hs_gpu_of(pool->device), change);
	pool->bytes += change;
	pool->may_pass_cap |= change > 0;
	return change;
}

static int64_t trim(struct hs_allocation *pool, int64_t bytes)
{
	const int64_t chunks = hs_max(pool->bytes - bytes, 0) / HS_POOL_CHUNK_BYTES;

	hs_driver.cuMemPoolTrimTo((CUmemoryPool)pool->handle,
				  (size_t)(chunks * HS_POOL_CHUNK_BYTES));
	return recount(pool);
}

bool hs_pools_take(const struct hs_allocation *request)
{
	struct hs_allocation *pool = request->backing;

	if (!was_any_used)
		was_any_used = true;
	hs_allocations_lock();

	const int64_t bytes = least_growth_bytes(request);
	const bool fits = !bytes || hs_usage_take(hs_gpu_of(pool->device), bytes);

	if (fits) {
		pool->bytes += bytes;
		hs_allocation_add_part(pool, request->bytes);
	}
	hs_allocations_unlock();
	return fits;
}

/* The driver gives back only memory whose free a wait has seen to run. */
static bool await_frees(CUstream stream)
{
	const int64_t deadline_ns = hs_now_ns() + PATIENCE_NS;
	const bool was_changed = hs_enter_context_of(stream);
	struct hs_probe probe;
	bool is_idle = false;

	if (hs_probe_open(&probe, (struct hs_target){HS_CONTEXT, NULL})) {
		while (!hs_capture_is_open() && !(is_idle = !hs_probe_is_busy(&probe)) &&
		       hs_now_ns() < deadline_ns)
			hs_capture_sleep_until(hs_now_ns() + LOOK_EVERY_NS);
		hs_probe_close(&probe);
	}
	is_idle = is_idle && !hs_driver.cuCtxSynchronize();
	hs_leave_context(was_changed);
	return is_idle;
}

enum outcome { FITS, MAY_FIT_LATER, CANNOT_FIT };

/* To trim the request's own pool would only make it grow the more. */
static enum outcome trim_for(const struct hs_allocation *request, int64_t most_bytes)
{
	int64_t stuck_bytes = 0;

	hs_allocations_lock();
	FOR_EACH(pool)
		if (pool->device == request->device && pool->bytes)
			recount(pool);

	int64_t excess_bytes = hs_usage_bytes(hs_gpu_of(request->device)) +
			       least_growth_bytes(request) - most_bytes;

	FOR_EACH(pool) {
		if (excess_bytes > 0 && pool->device == request->device &&
		    pool != request->backing && kept_bytes(pool)) {
			excess_bytes += trim(pool, excess_bytes);
			stuck_bytes += kept_bytes(pool);
		}
	}
	hs_allocations_unlock();
	return excess_bytes <= 0 ? FITS : stuck_bytes >= excess_bytes ? MAY_FIT_LATER : CANNOT_FIT;
}

/* Between hs_capture_enter and its exit. */
static bool make_room(const struct hs_allocation *request, int64_t most_bytes, CUstream stream)
{
	const enum outcome outcome = trim_for(request, most_bytes);

	if (outcome == MAY_FIT_LATER && await_frees(stream))
		return trim_for(request, most_bytes) == FITS;
	return outcome == FITS;
}

void hs_pools_make_room(const struct hs_allocation *request, CUstream stream)
{
	if (!was_any_used || !hs_capture_enter())
		return;
	make_room(request, hs_settings.values[HS_GPU_MEMORY], stream);
	hs_capture_exit();
}

bool hs_pools_fit(struct hs_allocation *pool, CUstream stream)
{
	const int64_t cap_bytes = hs_settings.values[HS_GPU_MEMORY];

	/* The next allocation finds what this one has added. */
	if (!hs_capture_enter())
		return true;
	hs_allocations_lock();
	recount(pool);

	const bool is_in_doubt = cap_bytes && pool->may_pass_cap;

	pool->may_pass_cap = false;
	hs_allocations_unlock();

	const struct hs_allocation nothing = {.device = pool->device};
	const bool fits =
		!is_in_doubt || make_room(&nothing, cap_bytes + HS_POOL_CHUNK_BYTES, stream);

	hs_capture_exit();
	if (!fits) {
		/* Or the next allocation could have this one's memory unchecked. */
		hs_allocations_lock();
		pool->may_pass_cap = true;
		hs_allocations_unlock();
	}
	return fits;
}

void hs_pools_recount(void)
{
	if (!was_any_used || !hs_capture_enter())
		return;
	/* The lock keeps the pools from being destroyed. */
	hs_allocations_lock();
	FOR_EACH(pool)
		if (kept_bytes(pool))
			recount(pool);
	hs_allocations_unlock();
	hs_capture_exit();
}
