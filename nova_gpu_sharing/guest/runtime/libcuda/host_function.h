// SPDX-License-Identifier: Apache-2.0
/*
 * JAX waits for a host function, which the driver runs after the GPU's interrupt. That costs
 * no CPU, so it is left to the driver. A thread of ours could run it 100 us sooner on an idle
 * core, but beside neighbours that thread's own CPU time made JAX three times as slow.
 */
#pragma once

#include "cuda/driver.h"

/* The mode is cuLaunchHostFunc_v2's, or NULL for the older form. */
CUresult hs_launch_host_function(CUstream stream, CUhostFn function, void *data,
				 const unsigned int *mode);
