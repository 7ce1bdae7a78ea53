// SPDX-License-Identifier: Apache-2.0
#include "fair/memory/lifetime.h"

#include <stdlib.h>

#include "fair/memory/descriptors.h"
#include "fair/memory/usage.h"

void hs_lifetime_give_back(const struct hs_allocation *request)
{
	struct hs_allocation *backing = request->backing;
	struct hs_gpu *gpu = hs_gpu_of(request->device);

	if (backing) {
		backing->part_bytes -= request->bytes;
		if (!--backing->parts && !backing->handles)
			hs_lifetime_end(backing);
	} else if (request->is_listed) {
		hs_registration_swap_mark(gpu->member.registration, request->mark, 0);
	} else if (gpu) {
		hs_usage_add(gpu, -request->bytes);
	}
}

static void discard(struct hs_allocation *entry)
{
	free(entry->exported_through);
	free(entry);
}

/* One that cannot be added stays counted, so the cap still holds. */
static bool add(struct hs_allocation *entry)
{
	if (hs_allocations_add(entry))
		return true;
	if (!entry->parts)
		discard(entry);
	return false;
}

void hs_lifetime_end(struct hs_allocation *entry)
{
	entry->handles = 0;
	if (entry->parts)
		return;
	/* One record waits for all the descriptors of the same memory. */
	if (entry->kind == HS_PHYSICAL && entry->exported_through &&
	    !hs_allocations_find(HS_EXPORTED, entry->mark) &&
	    !hs_descriptors_are_closed(entry->exported_through, entry->mark)) {
		entry->kind = HS_EXPORTED;
		entry->handle = entry->mark;
		add(entry);
		return;
	}
	hs_lifetime_give_back(entry);
	discard(entry);
}

/* An entry with the same handle was freed in a way that is not hooked. */
static bool replace(struct hs_allocation *entry)
{
	struct hs_allocation *old = hs_allocations_find(entry->kind, entry->handle);

	if (old) {
		hs_allocations_remove(old);
		hs_lifetime_end(old);
	}
	return add(entry);
}

void hs_lifetime_resume(struct hs_allocation *entry)
{
	replace(entry);
}

struct hs_allocation *hs_lifetime_begin(const struct hs_allocation *request)
{
	struct hs_allocation *entry = malloc(sizeof(*entry));

	if (!entry) {
		hs_allocations_say_short();
		return NULL;
	}
	*entry = *request;
	return replace(entry) ? entry : NULL;
}
