// SPDX-License-Identifier: Apache-2.0
/* Durations in fixed memory, to within 7%. Any process may add to one. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define HS_BUCKETS_PER_DOUBLING 8

struct hs_histogram {
	_Atomic int64_t sum_ns;
	_Atomic int64_t buckets[64 * HS_BUCKETS_PER_DOUBLING];
};

struct hs_spread {
	int64_t count;
	double mean_ns;
	double p99_ns;
};

void hs_histogram_add(struct hs_histogram *histogram, int64_t ns);
struct hs_spread hs_histogram_spread(const struct hs_histogram *histogram);
