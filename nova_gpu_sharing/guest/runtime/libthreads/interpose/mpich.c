// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/mpich.h"

#include <stdatomic.h>

#include "base/elf.h"
#include "libthreads/interpose/libraries.h"
#include "libthreads/interpose/yield.h"

/* The loader binds the call when it is first made. A build without UCX never makes it. */
enum { MOST_TRIES = 16 };

static void *replace(void *function)
{
	unsigned int (*none)(void *) = NULL;

	if (hs_is_in_library(function, HS_MPICH) ||
	    !atomic_compare_exchange_strong(&hs_ucx_own_progress, &none, function))
		return function;
	return hs_ucx_progress;
}

void hs_mpich_note_sample(const void *address)
{
	static atomic_int tries;
	struct dl_phdr_info library;

	if (!hs_ucx_own_progress && tries < MOST_TRIES && hs_is_in_library(address, HS_MPICH) &&
	    hs_libraries_describe(address, &library)) {
		tries++;
		hs_elf_rebind(&library, "ucp_worker_progress", replace);
	}
}
