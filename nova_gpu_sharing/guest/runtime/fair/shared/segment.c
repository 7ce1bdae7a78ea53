// SPDX-License-Identifier: Apache-2.0
#include "fair/shared/segment.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

void *hs_segment_attach(int id, size_t size, unsigned int mode, int flags, struct shmid_ds *status)
{
	void *memory = shmat(id, NULL, flags);

	if (memory == (void *)-1)
		return NULL;

	const bool fits = !shmctl(id, IPC_STAT, status) && status->shm_segsz == size &&
			  (status->shm_perm.mode & 0777U) == mode;

	/* A segment of huge pages that the system lacks would raise SIGBUS; this gives EFAULT. */
	if (fits && (!madvise(memory, size, MADV_POPULATE_READ) || errno != EFAULT)) {
		madvise(memory, size, MADV_DONTFORK);
		return memory;
	}
	shmdt(memory);
	errno = EINVAL;
	return NULL;
}
