// SPDX-License-Identifier: Apache-2.0
/* What each way of allocating will take, worked out before the driver is asked. */
#pragma once

#include "fair/memory/ledger.h"

struct hs_entry hs_claim_plain(size_t bytes);
struct hs_entry hs_claim_pitched(size_t width, size_t height);
struct hs_entry hs_claim_array(const CUDA_ARRAY_DESCRIPTOR *array);
struct hs_entry hs_claim_array_3d(const CUDA_ARRAY3D_DESCRIPTOR *array, unsigned int levels);
/* With no pool, it is the current one of the stream's device. */
struct hs_entry hs_claim_pooled(size_t bytes, CUmemoryPool pool, CUstream stream);
struct hs_entry hs_claim_physical(size_t bytes, const CUmemAllocationProp *properties);
struct hs_entry hs_claim_graph(CUgraph graph);

/* -1 for no GPU. */
CUdevice hs_device_at(const CUmemLocation *location, CUmemAllocationType type);
