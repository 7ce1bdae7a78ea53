// SPDX-License-Identifier: Apache-2.0
#include "fair/memory/exports.h"

#include <stdlib.h>

#include "base/hash.h"
#include "fair/memory/descriptors.h"
#include "fair/memory/lifetime.h"
#include "fair/memory/request.h"
#include "fair/memory/usage.h"
#include "fair/shared/marks.h"
#include "fair/shared/notice.h"

#define RECOUNT_EVERY_NS (100 * HS_MS)

/* 0 until something has been exported. */
static _Atomic int64_t next_recount_ns;

static bool is_followed(CUmemAllocationHandleType type)
{
	return hs_settings.values[HS_GPU_MEMORY] &&
	       type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
}

/* With the lock. If the list is full, the memory counts as this process's alone. */
static void list_mark(struct hs_allocation *entry, uint64_t mark)
{
	struct hs_gpu *gpu = hs_gpu_of(entry->device);
	const int64_t counted_bytes = entry->bytes;

	entry->mark = mark;
	entry->is_listed = hs_registration_swap_mark(gpu->member.registration, 0, mark);
	entry->bytes = entry->is_listed ? 0 : hs_mark_bytes(mark);
	hs_usage_add(gpu, entry->bytes - counted_bytes);
}

/* With the lock. */
static void watch(struct hs_allocation *entry, int file)
{
	const uint64_t seed =
		hs_hash(hs_gpu_of(entry->device)->member.registration->id, entry->handle);
	const uint64_t mark =
		entry->mark ?: hs_mark_make(hs_hash(seed, (uint64_t)hs_now_ns()), entry->bytes);
	char *path = mark ? hs_descriptor_mark(file, mark) : NULL;

	if (!path) {
		HS_CAP_NOTICE("exported memory cannot be followed without /proc and locks on the "
			      "driver's descriptors; it counts only until it is released");
		return;
	}
	free(entry->exported_through);
	entry->exported_through = path;
	if (!entry->mark)
		list_mark(entry, mark);
	next_recount_ns = hs_now_ns();
}

void hs_exported(const void *shared, uint64_t physical, CUmemAllocationHandleType type)
{
	if (!is_followed(type))
		return;
	hs_allocations_lock();

	struct hs_allocation *entry = hs_allocations_find(HS_PHYSICAL, physical);

	if (entry)
		watch(entry, *(const int *)shared);
	hs_allocations_unlock();
}

/* It takes nothing more from the GPU, so it is never refused. */
void hs_imported(uint64_t physical, const void *shared, CUmemAllocationHandleType type)
{
	const uint64_t mark =
		is_followed(type) ? hs_descriptor_read_mark((int)(intptr_t)shared) : 0;
	CUmemAllocationProp properties;

	if (!mark || hs_driver.cuMemGetAllocationPropertiesFromHandle(&properties, physical))
		return;

	struct hs_allocation request = hs_request_physical(0, &properties);

	if (!hs_gpu_of(request.device))
		return;
	request.handle = physical;
	hs_allocations_lock();

	struct hs_allocation *entry = hs_allocations_find(HS_PHYSICAL, physical);

	/* The driver may answer with a handle that the process has. */
	if (entry && entry->mark == mark)
		entry->handles++;
	else if ((entry = hs_lifetime_begin(&request)))
		list_mark(entry, mark);
	hs_allocations_unlock();
}

void hs_exports_recount(void)
{
	if (!next_recount_ns)
		return;
	next_recount_ns = hs_now_ns() + RECOUNT_EVERY_NS;
	hs_allocations_lock();
	for (struct hs_allocation *entry = hs_allocations_first(HS_EXPORTED), *next; entry;
	     entry = next) {
		next = entry->next;
		if (hs_descriptors_are_closed(entry->exported_through, entry->mark)) {
			hs_allocations_remove(entry);
			hs_lifetime_end(entry);
		}
	}
	hs_allocations_unlock();
}

void hs_exports_recount_if_due(void)
{
	if (next_recount_ns && hs_now_ns() >= next_recount_ns)
		hs_exports_recount();
}
