// SPDX-License-Identifier: Apache-2.0
/* Which of the program's code may be changed. */
#pragma once

#include "threads/loops/loop.h"

/* False if the C library cannot say, or the program is one that is left alone. */
bool hs_objects_setup(void);

/* The user has said how libgomp is to wait. */
void hs_objects_spare_libgomp(void);

/* Whether an address is in a library that is left alone by name. */
bool hs_objects_is_spared(const void *address);

bool hs_objects_is_libgomp(const void *address);

/* The segment around an address, if it may be changed. Safe in a signal handler. */
bool hs_objects_find(const void *address, struct hs_code *code);
