// SPDX-License-Identifier: Apache-2.0
/*
 * System V shared memory. Unlike a file it cannot be truncated under those who
 * have it mapped, has no path to plant a link at, and needs no directory.
 */
#pragma once

#include <stddef.h>
#include <sys/shm.h>

/* Maps a segment only if it has this size and mode. Children do not inherit it. */
void *hs_segment_attach(int id, size_t size, unsigned int mode, int flags, struct shmid_ds *status);
