// SPDX-License-Identifier: Apache-2.0
/* Keeps the slots up with the processes' reports, and turns them into demands. */
#pragma once

#include "fair/shared/shared_queue.h"

/* However far back in the line a process waits, it takes a step this often. */
#define HS_LONGEST_TICK_NS (400 * HS_MS)

#define HS_FOR_EACH_SLOT(slot, shared) \
	for (struct hs_slot *slot = (shared)->slots; slot < (shared)->slots + HS_SLOTS; slot++)

/* The registration's slot, a free one, or NULL. */
struct hs_slot *hs_slots_find(struct hs_shared_queue *shared, uint64_t registration);
/* The holder's are read at every step. The others take turns, so that a step stays short. */
void hs_slots_refresh(struct hs_member *member, const struct hs_slot *own, int64_t now_ns);
/* Returns how many. A job that need not ask does not report, so it counts as busy. */
size_t hs_slots_gather(struct hs_shared_queue *shared, struct hs_demand *demands, int64_t now_ns);
