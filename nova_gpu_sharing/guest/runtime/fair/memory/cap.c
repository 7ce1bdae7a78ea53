// SPDX-License-Identifier: Apache-2.0
#include "fair/memory/cap.h"

#include "base/sleep.h"
#include "fair/memory/graphs.h"
#include "fair/memory/lifetime.h"
#include "fair/memory/usage.h"

#define RETRY_NS (200 * HS_US)

static bool take(struct hs_gpu *gpu, const struct hs_allocation *request)
{
	return request->backing ? hs_pools_take(request) : hs_usage_take(gpu, request->bytes);
}

bool hs_cap_reserve(const struct hs_allocation *request, CUstream stream)
{
	const int64_t cap_bytes = hs_settings.values[HS_GPU_MEMORY];
	struct hs_gpu *gpu = hs_gpu_of(request->device);

	if (gpu && cap_bytes && request->bytes > cap_bytes)
		return false;
	hs_exports_recount_if_due();
	if (!gpu || take(gpu, request))
		return true;
	hs_exports_recount();
	hs_graphs_settle(request->device);
	hs_pools_make_room(request, stream);
	if (take(gpu, request))
		return true;
	/* Two that ask at once may both fail, though one fits. They try again at different times.
	 */
	hs_sleep_without_alarm(hs_now_ns() +
			       RETRY_NS * (int64_t)(1 + gpu->member.registration->id / 2 % 8));
	return take(gpu, request);
}

void hs_cap_allocated(struct hs_allocation request, CUresult result, uint64_t handle)
{
	struct hs_gpu *gpu = hs_gpu_of(request.device);

	if (!gpu)
		return;
	request.handle = handle;
	if (request.kind == HS_GRAPH && result == CUDA_SUCCESS)
		gpu->had_graphs = true;
	hs_allocations_lock();
	if (result == CUDA_SUCCESS)
		hs_lifetime_begin(&request);
	else
		hs_lifetime_give_back(&request);
	hs_allocations_unlock();
	/* It was counted as grown. */
	if (request.backing && result != CUDA_SUCCESS)
		hs_pools_recount();
}

bool hs_cap_keep_pooled(const struct hs_allocation *request, CUdeviceptr memory, CUstream stream)
{
	if (!request->backing || !request->bytes || !hs_gpu_of(request->device) ||
	    hs_pools_fit(request->backing, stream))
		return true;

	struct hs_allocation *withdrawn = hs_cap_withdraw(HS_POINTER, memory);

	hs_cap_freed(withdrawn, hs_driver.cuMemFreeAsync(memory, stream));
	hs_pools_fit(request->backing, stream);
	return false;
}

void hs_cap_waited(void)
{
	hs_pools_recount();
	hs_exports_recount_if_due();
}

struct hs_allocation *hs_cap_withdraw(enum hs_allocation_kind kind, uint64_t handle)
{
	hs_allocations_lock();

	struct hs_allocation *entry = hs_allocations_find(kind, handle);

	if (entry && entry->handles > 1) {
		entry->handles--;
		entry = NULL;
	} else if (entry) {
		hs_allocations_remove(entry);
		entry->next = NULL;
	}
	hs_allocations_unlock();
	return entry;
}

struct hs_allocation *hs_cap_withdraw_mappings(CUdeviceptr start, size_t bytes)
{
	struct hs_allocation *chain = NULL;

	hs_allocations_lock();
	for (struct hs_allocation *entry = hs_allocations_first(HS_MAPPING), *next; entry;
	     entry = next) {
		next = entry->next;
		if (entry->handle - start < bytes) {
			hs_allocations_remove(entry);
			entry->next = chain;
			chain = entry;
		}
	}
	hs_allocations_unlock();
	return chain;
}

void hs_cap_freed(struct hs_allocation *withdrawn, CUresult result)
{
	const CUdevice graphs_device =
		withdrawn && withdrawn->kind == HS_GRAPH ? withdrawn->device : -1;

	hs_allocations_lock();
	for (struct hs_allocation *next; withdrawn; withdrawn = next) {
		next = withdrawn->next;
		(result == CUDA_SUCCESS ? hs_lifetime_end : hs_lifetime_resume)(withdrawn);
	}
	hs_allocations_unlock();
	hs_graphs_settle(graphs_device);
}

void hs_cap_mapped(CUdeviceptr start, size_t bytes, uint64_t physical)
{
	hs_allocations_lock();

	struct hs_allocation *mapped = hs_allocations_find(HS_PHYSICAL, physical);

	if (mapped) {
		hs_allocation_add_part(mapped, (int64_t)bytes);
		hs_lifetime_begin(&(struct hs_allocation){HS_MAPPING, start, -1, (int64_t)bytes,
							  .backing = mapped});
	}
	hs_allocations_unlock();
}

void hs_cap_retained(uint64_t physical, CUdeviceptr address)
{
	hs_allocations_lock();

	struct hs_allocation *mapping = hs_allocations_first(HS_MAPPING);

	while (mapping && address - mapping->handle >= (uint64_t)mapping->bytes)
		mapping = mapping->next;
	if (mapping && !mapping->backing->handles++) {
		mapping->backing->handle = physical;
		hs_lifetime_resume(mapping->backing);
	}
	hs_allocations_unlock();
}

CUcontext hs_primary_context(CUdevice device)
{
	CUcontext context = NULL;
	unsigned int flags;
	int is_active = 0;

	hs_driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active);
	if (is_active && !hs_driver.cuDevicePrimaryCtxRetain(&context, device))
		hs_driver.cuDevicePrimaryCtxRelease_v2(device);
	return context;
}

void hs_cap_context_destroyed(CUcontext context)
{
	hs_allocations_lock();
	for (enum hs_allocation_kind kind = HS_POINTER; context && kind <= HS_GRAPH; kind++) {
		for (struct hs_allocation *entry = hs_allocations_first(kind), *next; entry;
		     entry = next) {
			next = entry->next;
			if (entry->context == context) {
				hs_allocations_remove(entry);
				hs_lifetime_end(entry);
			}
		}
	}
	hs_allocations_unlock();
}

static void lower(size_t *bytes, int64_t most)
{
	if (bytes && *bytes > (size_t)most)
		*bytes = (size_t)most;
}

void hs_cap_show(size_t *free_bytes, size_t *total_bytes)
{
	const int64_t cap_bytes = hs_settings.values[HS_GPU_MEMORY];
	const CUdevice device = cap_bytes && free_bytes ? hs_current_device() : -1;
	struct hs_gpu *gpu = hs_gpu_of(device);

	if (cap_bytes)
		lower(total_bytes, cap_bytes);
	if (!gpu)
		return;
	if (gpu->left_by_graphs_bytes)
		hs_graphs_settle(device);
	hs_pools_recount();
	hs_exports_recount();
	lower(free_bytes, hs_max(cap_bytes - hs_usage_bytes(gpu), 0));
}
