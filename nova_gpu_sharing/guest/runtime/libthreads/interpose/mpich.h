// SPDX-License-Identifier: Apache-2.0
/*
 * MPICH does not say when it is idle, but UCX tells it when there was nothing to do. So
 * MPICH's own reference to that call is pointed at hs_ucx_progress. To export the name
 * instead would send every copy of UCX in the process to the same one.
 */
#pragma once

#include <stdbool.h>

/* It calls UCX under a lock, so a thread may sleep there only if no other can want that. */
bool hs_mpich_has_one_thread(void);

/* A thread has been sampled here. Safe in a signal handler. */
void hs_mpich_note_sample(const void *address);
