// SPDX-License-Identifier: Apache-2.0
/*
 * Physical memory that is shared through descriptors. It counts for each process that has a
 * handle or a mapping, and for its exporter also while a descriptor is open.
 */
#pragma once

#include "cuda/api.h"

/* After the driver's calls, with their arguments. */
void hs_exported(const void *shared, uint64_t physical, CUmemAllocationHandleType type);
void hs_imported(uint64_t physical, const void *shared, CUmemAllocationHandleType type);

/* Gives back the memory whose last descriptor has been closed, which no call announces. */
void hs_exports_recount(void);
/* The same, for a caller that comes often. */
void hs_exports_recount_if_due(void);
