// SPDX-License-Identifier: Apache-2.0
/* Whose code is at an address, and whether it may be changed. */
#pragma once

#include "threads/loops/loop.h"

/* Kinds of library that are known by name. They are bits. */
enum hs_library {
	/* The kernel's, the loader, the driver and ourselves. */
	HS_SYSTEM = 1,
	HS_LIBGOMP = 2,
	/* LLVM's and Intel's OpenMP. */
	HS_LIBOMP = 4,
	HS_OPENBLAS = 8,
	HS_MPI = 16,
};

/* False if the C library cannot say what is where. No address is in a library then. */
bool hs_objects_setup(void);
/* After that, whether the program is one that is left alone. */
bool hs_objects_is_go(void);

bool hs_objects_is_in(const void *address, enum hs_library kinds);

/* The user has said how libgomp is to wait. */
void hs_objects_spare_libgomp(void);

/* The segment around an address, if it may be changed. Safe in a signal handler. */
bool hs_objects_find(const void *address, struct hs_code *code);
