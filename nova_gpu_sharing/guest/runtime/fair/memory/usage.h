// SPDX-License-Identifier: Apache-2.0
/* How much of one GPU's memory the job has, over all its processes. */
#pragma once

#include "fair/gpu.h"

int64_t hs_usage_bytes(struct hs_gpu *gpu);
/* The same, for a process that only looks. It needs no driver, and makes no registration. */
int64_t hs_usage_bytes_on(const CUuuid *uuid);

/* Returns false, and takes nothing, if that would pass the cap. */
bool hs_usage_take(struct hs_gpu *gpu, int64_t bytes);
/* Regardless of the cap. The bytes may be negative. */
void hs_usage_add(struct hs_gpu *gpu, int64_t bytes);
