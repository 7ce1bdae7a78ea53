// SPDX-License-Identifier: Apache-2.0
/* A check that says what it found and goes on, so that one run shows every failure. */
#pragma once

#include <cstdio>

static const size_t MIB = 1 << 20;
static int failures;

#define EXPECT(value, expected)                                                            \
	do {                                                                               \
		const long long found = (value);                                           \
		if (found != (long long)(expected) && ++failures)                          \
			printf("line %d: %s is %lld, not %lld\n", __LINE__, #value, found, \
			       (long long)(expected));                                     \
	} while (0)
