// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <dlfcn.h>

/* The function that one of ours stands in front of. */
static inline void *hs_next(const char *name, void *_Atomic *found)
{
	if (!*found)
		*found = dlsym(RTLD_NEXT, name);
	return *found;
}
