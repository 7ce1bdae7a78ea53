// SPDX-License-Identifier: Apache-2.0
/* The allocations of this process, by the handles that the program knows them by. */
#pragma once

#include <stdbool.h>

#include "cuda/api.h"

enum hs_allocation_kind {
	HS_POINTER,
	HS_ARRAY,
	HS_GRAPH,
	HS_PHYSICAL,
	/* Physical memory that only descriptors keep alive. Its handle is its mark. */
	HS_EXPORTED,
	HS_MAPPING,
	HS_POOL
};

struct hs_allocation {
	enum hs_allocation_kind kind;
	uint64_t handle;
	/* -1 if it takes no GPU's memory. */
	CUdevice device;
	int64_t bytes;
	/* The context that takes it along when it is destroyed, or NULL. */
	CUcontext context;
	/* A mapping is part of physical memory, and a pointer may be of a pool. Only that counts.
	 */
	struct hs_allocation *backing;
	/* Those two last until their handles are released and their parts are gone. */
	unsigned int handles;
	unsigned int parts;
	int64_t part_bytes;
	/* A pool that has grown since the job was last seen within its cap. */
	bool may_pass_cap;
	/* Shared physical memory. It counts by its mark and not its bytes, if that could be listed.
	 */
	bool is_listed;
	uint64_t mark;
	/* The device of the descriptors that this process has exported it as, or NULL. */
	char *exported_through;
	struct hs_allocation *previous;
	struct hs_allocation *next;
};

static inline void hs_allocation_add_part(struct hs_allocation *backing, int64_t bytes)
{
	backing->parts++;
	backing->part_bytes += bytes;
}

void hs_allocations_lock(void);
void hs_allocations_unlock(void);

/* Tells the job that something could not be recorded. */
void hs_allocations_say_short(void);

/* The rest need the lock. Entries belong to the caller, who must not add a handle twice. */
bool hs_allocations_add(struct hs_allocation *entry);
struct hs_allocation *hs_allocations_find(enum hs_allocation_kind kind, uint64_t handle);
void hs_allocations_remove(struct hs_allocation *entry);
struct hs_allocation *hs_allocations_first(enum hs_allocation_kind kind);
