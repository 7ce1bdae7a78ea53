// SPDX-License-Identifier: Apache-2.0
/*
 * Memory that several processes may hold has a mark: a number that names it and gives its size.
 * Each holder lists the mark in its registration, and a job counts each mark once.
 */
#pragma once

#include "fair/shared/registration.h"

/* 0 if the size is not a whole number of MiB, or is 16 TiB or more. */
uint64_t hs_mark_make(uint64_t random, int64_t bytes);
/* 0 if the number is no mark. */
int64_t hs_mark_bytes(uint64_t mark);

/* The memory of some processes together. It starts zeroed. */
struct hs_tally {
	int64_t bytes;
	uint64_t *marks;
	size_t count;
};

void hs_tally_add(struct hs_tally *tally, const struct hs_registration *registration);
/* Returns the sum, and frees what the tally holds. */
int64_t hs_tally_finish(struct hs_tally *tally);
