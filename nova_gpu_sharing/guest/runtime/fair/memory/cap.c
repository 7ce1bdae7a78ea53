// SPDX-License-Identifier: Apache-2.0
#include "fair/memory/cap.h"

#include <stdlib.h>

#include "fair/memory/account.h"

static void give_back(const struct hs_entry *entry)
{
	struct hs_gpu *gpu = hs_gpu_of(entry->device);

	if (gpu)
		hs_account_add(gpu, -entry->bytes);
}

bool hs_cap_reserve(const struct hs_entry *claim)
{
	struct hs_gpu *gpu = hs_gpu_of(claim->device);

	if (!gpu || hs_account_take(gpu, claim->bytes))
		return true;
	if (!gpu->had_graphs)
		return false;
	hs_caches_settle_graphs(claim->device);
	return hs_account_take(gpu, claim->bytes);
}

/* With the lock, for an entry that is out of the ledger and has lost its last handle. */
static void drop(struct hs_entry *entry)
{
	struct hs_entry *physical = entry->mapped;

	entry->handles = 0;
	if (entry->mappings)
		return;
	give_back(entry);
	free(entry);
	if (physical && !--physical->mappings && !physical->handles)
		drop(physical);
}

/* With the lock. An entry with the same handle was freed in a way that is not hooked. */
static void file(struct hs_entry *entry)
{
	struct hs_entry *old = hs_ledger_find(entry->kind, entry->handle);

	if (old) {
		hs_ledger_remove(old);
		drop(old);
	}
	if (!hs_ledger_add(entry))
		drop(entry);
}

void hs_cap_allocated(struct hs_entry claim, CUresult result, uint64_t handle)
{
	struct hs_gpu *gpu = hs_gpu_of(claim.device);
	struct hs_entry *entry = gpu && result == CUDA_SUCCESS ? malloc(sizeof(*entry)) : NULL;

	if (!entry) {
		give_back(&claim);
		return;
	}
	*entry = claim;
	entry->handle = handle;
	if (claim.kind == HS_GRAPH)
		gpu->had_graphs = true;
	hs_ledger_lock();
	file(entry);
	hs_ledger_unlock();
	hs_caches_trim_pools(claim.device);
}

struct hs_entry *hs_cap_withdraw(enum hs_kind kind, uint64_t handle)
{
	hs_ledger_lock();

	struct hs_entry *entry = hs_ledger_find(kind, handle);

	if (entry && entry->handles > 1) {
		entry->handles--;
		entry = NULL;
	} else if (entry) {
		hs_ledger_remove(entry);
		entry->next = NULL;
	}
	hs_ledger_unlock();
	return entry;
}

struct hs_entry *hs_cap_withdraw_mappings(CUdeviceptr start, size_t bytes)
{
	struct hs_entry *chain = NULL;

	hs_ledger_lock();
	for (struct hs_entry *entry = hs_ledger_first(HS_MAPPING), *next; entry; entry = next) {
		next = entry->next;
		if (entry->handle - start < bytes) {
			hs_ledger_remove(entry);
			entry->next = chain;
			chain = entry;
		}
	}
	hs_ledger_unlock();
	return chain;
}

void hs_cap_freed(struct hs_entry *withdrawn, CUresult result)
{
	const CUdevice graphs_device =
		withdrawn && withdrawn->kind == HS_GRAPH ? withdrawn->device : -1;

	hs_ledger_lock();
	for (struct hs_entry *next; withdrawn; withdrawn = next) {
		next = withdrawn->next;
		(result == CUDA_SUCCESS ? drop : file)(withdrawn);
	}
	hs_ledger_unlock();
	hs_caches_settle_graphs(graphs_device);
}

void hs_cap_mapped(CUdeviceptr start, size_t bytes, uint64_t physical)
{
	hs_ledger_lock();

	struct hs_entry *mapped = hs_ledger_find(HS_PHYSICAL, physical);
	struct hs_entry *entry = mapped ? malloc(sizeof(*entry)) : NULL;

	if (entry) {
		*entry = (struct hs_entry){HS_MAPPING, start, -1, (int64_t)bytes, .mapped = mapped};
		mapped->mappings++;
		file(entry);
	}
	hs_ledger_unlock();
}

void hs_cap_retained(uint64_t physical, CUdeviceptr address)
{
	hs_ledger_lock();

	struct hs_entry *mapping = hs_ledger_first(HS_MAPPING);

	while (mapping && address - mapping->handle >= (uint64_t)mapping->bytes)
		mapping = mapping->next;
	if (mapping && !mapping->mapped->handles++) {
		mapping->mapped->handle = physical;
		file(mapping->mapped);
	}
	hs_ledger_unlock();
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
	hs_ledger_lock();
	for (enum hs_kind kind = HS_POINTER; context && kind <= HS_GRAPH; kind++) {
		for (struct hs_entry *entry = hs_ledger_first(kind), *next; entry; entry = next) {
			next = entry->next;
			if (entry->context == context) {
				hs_ledger_remove(entry);
				drop(entry);
			}
		}
	}
	hs_ledger_unlock();
}

static void lower(size_t *bytes, int64_t most)
{
	if (bytes && *bytes > (size_t)most)
		*bytes = (size_t)most;
}

void hs_cap_show(size_t *free_bytes, size_t *total_bytes)
{
	const int64_t cap_bytes = hs_share.values[HS_GPU_MEMORY];
	const CUdevice device = cap_bytes && free_bytes ? hs_current_device() : -1;
	struct hs_gpu *gpu = hs_gpu_of(device);

	if (cap_bytes)
		lower(total_bytes, cap_bytes);
	if (!gpu)
		return;
	if (gpu->left_by_graphs_bytes)
		hs_caches_settle_graphs(device);
	lower(free_bytes, hs_max(cap_bytes - hs_account_used(gpu), 0));
}
