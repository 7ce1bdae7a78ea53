// SPDX-License-Identifier: Apache-2.0
/*
 * A pool counts for all that it holds: holes, rounding, and what it keeps after a free. So an
 * allocation that it can serve from that changes no account, and costs one question to the driver.
 */
#pragma once

#include "fair/gpu.h"
#include "fair/memory/allocations.h"

/* What NVIDIA's pools grow by. Their rounding may take a job this far past its cap. */
#define HS_POOL_CHUNK_BYTES (INT64_C(32) << 20)

void hs_pools_add(CUmemoryPool pool, CUdevice device);
/* Ties a request to its pool and the pool's GPU. One whose pool is unknown counts by itself. */
void hs_pools_place(struct hs_allocation *request, CUmemoryPool pool);

/* Counts what the pool is sure to grow by. Returns false, and takes nothing, if that is too much.
 */
bool hs_pools_take(const struct hs_allocation *request);
/* Trims the other pools, so that a request of any kind fits if they were in its way. */
void hs_pools_make_room(const struct hs_allocation *request, CUstream stream);

/*
 * After an allocation, since only then is it known whether the pool had room. Returns whether the
 * job is within its cap, or could be brought back there.
 */
bool hs_pools_fit(struct hs_allocation *pool, CUstream stream);

/* Pools shrink in the driver's waits, and when the program trims them. */
void hs_pools_recount(void);
