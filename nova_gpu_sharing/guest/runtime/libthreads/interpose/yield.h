// SPDX-License-Identifier: Apache-2.0
/* Makes a loop on sched_yield sleep. In a guest, a yield gives the host nothing back. */
#pragma once

#include <stdbool.h>

void hs_yield_enable(bool knows_libraries);
void hs_yield_disable(void);

/* Calls UCX's own, and then yields as a part of a wait if that had nothing to do. */
__attribute__((visibility("hidden"))) unsigned int hs_ucx_progress(void *worker);
extern unsigned int (*_Atomic hs_ucx_own_progress)(void *worker);
