// SPDX-License-Identifier: Apache-2.0
/* The allocations of this process, by the handles that the program knows them by. */
#pragma once

#include <stdbool.h>

#include "hooks/cuda_api.h"

enum hs_kind { HS_POINTER, HS_ARRAY, HS_GRAPH, HS_PHYSICAL, HS_MAPPING, HS_POOL };

struct hs_entry {
	enum hs_kind kind;
	uint64_t handle;
	/* -1 if it takes no GPU's memory. */
	CUdevice device;
	int64_t bytes;
	/* The context that takes it along when it is destroyed, or NULL. */
	CUcontext context;
	/* Physical memory lasts until its handles are released and its mappings are gone. */
	unsigned int handles;
	unsigned int mappings;
	struct hs_entry *mapped;
	struct hs_entry *previous;
	struct hs_entry *next;
};

void hs_ledger_lock(void);
void hs_ledger_unlock(void);

/* The rest need the lock. Entries belong to the caller, who must not add a handle twice. */
bool hs_ledger_add(struct hs_entry *entry);
struct hs_entry *hs_ledger_find(enum hs_kind kind, uint64_t handle);
void hs_ledger_remove(struct hs_entry *entry);
struct hs_entry *hs_ledger_first(enum hs_kind kind);
