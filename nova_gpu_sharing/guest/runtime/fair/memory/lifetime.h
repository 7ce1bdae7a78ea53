// SPDX-License-Identifier: Apache-2.0
/* When an allocation's record ends, and its memory is given back. All of these need the lock. */
#pragma once

#include "fair/memory/allocations.h"

/* Records a copy. If that cannot be done it gives NULL, and the memory stays counted for good. */
struct hs_allocation *hs_lifetime_begin(const struct hs_allocation *request);
/* Puts back one that was taken out of its table. */
void hs_lifetime_resume(struct hs_allocation *entry);
/* For one that is out of its table and has lost its last handle. */
void hs_lifetime_end(struct hs_allocation *entry);

/* Undoes what was counted for a request that has no record. */
void hs_lifetime_give_back(const struct hs_allocation *request);
