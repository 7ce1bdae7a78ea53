// SPDX-License-Identifier: Apache-2.0
/* Memory that the driver still holds for graphs that the program has destroyed. */
#pragma once

#include "cuda/api.h"

/* Gives back what graphs no longer use, and counts what has outlived its graph. */
void hs_graphs_settle(CUdevice device);
