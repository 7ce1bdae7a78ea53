// SPDX-License-Identifier: Apache-2.0
/* The memory cap: each allocation is counted before it is made, and refused if it is too much. */
#pragma once

#include "fair/memory/exports.h"
#include "fair/memory/pools.h"
#include "fair/memory/request.h"

/*
 * If it returns true, the allocation is tried and hs_cap_allocated follows. To make room, it may
 * wait for the work of the stream's context.
 */
bool hs_cap_reserve(const struct hs_allocation *request, CUstream stream);
void hs_cap_allocated(struct hs_allocation request, CUresult result, uint64_t handle);
/* Then, for one from a pool. If the pool has grown too far, this frees it and returns false. */
bool hs_cap_keep_pooled(const struct hs_allocation *request, CUdeviceptr memory, CUstream stream);

/* After one of the program's waits, so that the job's other processes see what has been freed. */
void hs_cap_waited(void);

/* Before a free, since the handle may be another thread's as soon as the driver has it back. */
struct hs_allocation *hs_cap_withdraw(enum hs_allocation_kind kind, uint64_t handle);
/* The same for the mappings in a range, which come chained. */
struct hs_allocation *hs_cap_withdraw_mappings(CUdeviceptr start, size_t bytes);
void hs_cap_freed(struct hs_allocation *withdrawn, CUresult result);

void hs_cap_mapped(CUdeviceptr start, size_t bytes, uint64_t physical);
void hs_cap_retained(uint64_t physical, CUdeviceptr address);

/* The device's primary context, or NULL if it has none. */
CUcontext hs_primary_context(CUdevice device);
void hs_cap_context_destroyed(CUcontext context);

/* Lowers the driver's figures to the job's. Either may be NULL. */
void hs_cap_show(size_t *free_bytes, size_t *total_bytes);
