// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/probation.h"

#include <stdatomic.h>
#include <stddef.h>

enum { MOST = 16 };

static atomic_uintptr_t loops[MOST];

static atomic_uintptr_t *find(uintptr_t loop)
{
	for (int i = 0; i < MOST; i++)
		if (atomic_load_explicit(&loops[i], memory_order_relaxed) == loop)
			return &loops[i];
	return NULL;
}

void hs_probation_begin(uintptr_t loop)
{
	atomic_uintptr_t *place = find(0);

	if (place)
		*place = loop;
}

void hs_probation_end(uintptr_t loop)
{
	atomic_uintptr_t *place = find(loop);

	if (place)
		atomic_compare_exchange_strong(place, &loop, 0);
}

bool hs_probation_goes_on(uintptr_t loop)
{
	return find(loop);
}
