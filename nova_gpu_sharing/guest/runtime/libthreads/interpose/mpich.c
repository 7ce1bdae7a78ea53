// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/mpich.h"

#include <stdatomic.h>

#include "base/elf.h"
#include "libthreads/interpose/libraries.h"
#include "libthreads/interpose/symbols.h"
#include "libthreads/interpose/yield.h"

/* The loader binds the call when it is first made. A build without UCX never makes it. */
enum { MOST_TRIES = 16 };

/* MPI_THREAD_MULTIPLE, in MPICH's own interface and in the standard one. */
enum { MULTIPLE = 3, STANDARD_MULTIPLE = 4096 };

static int ask(const char *name, void *_Atomic *found)
{
	int (*function)(int *), answer = 0;

	*(void **)&function = hs_next(name, found);
	if (function)
		function(&answer);
	return answer;
}

bool hs_mpich_has_one_thread(void)
{
	static void *_Atomic has_begun, *_Atomic has_ended, *_Atomic query;
	static atomic_int level = -1;

	/* At any other time, the query ends the program. */
	if (level < 0 && ask("PMPI_Initialized", &has_begun) && !ask("PMPI_Finalized", &has_ended))
		level = ask("PMPI_Query_thread", &query);
	return level >= 0 && level != MULTIPLE && level != STANDARD_MULTIPLE;
}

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
