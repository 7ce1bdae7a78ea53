// SPDX-License-Identifier: Apache-2.0
/* Whose code is at an address, and whether it may be changed. */
#pragma once

#include <link.h>

#include "libthreads/x86/loop.h"

/* Kinds of library that are known by name. They are bits. */
enum hs_library_kind {
	/* The kernel's, the loader, the driver and ourselves. */
	HS_SYSTEM = 1,
	HS_LIBGOMP = 2,
	/* LLVM's and Intel's OpenMP. */
	HS_LIBOMP = 4,
	HS_OPENBLAS = 8,
	HS_MPI = 16,
	HS_MPICH = 32,
	/* CPython's interpreter, as a library or as the program. */
	HS_PYTHON = 64,
	HS_UCX = 128,
};

/* False if the C library cannot say what is where. No address is in a library then. */
bool hs_libraries_setup(void);
/* Only after that has succeeded. */
bool hs_is_in_go(const void *address);

bool hs_is_in_library(const void *address, enum hs_library_kind kinds);

/* The user has said how libgomp is to wait. */
void hs_libraries_spare_libgomp(void);

/* Where its tables are, for base/elf.h. Safe in a signal handler. */
bool hs_libraries_describe(const void *address, struct dl_phdr_info *library);

/* The segment around an address, if it may be changed. Safe in a signal handler. */
bool hs_libraries_find_code(const void *address, struct hs_code *code);
