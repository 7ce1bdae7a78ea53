// SPDX-License-Identifier: Apache-2.0
/*
 * When a spinning thread sleeps. Nobody will wake it, since what it waits for
 * is a plain store, so it goes by how long its last waits at this place took.
 */
#pragma once

#include <stdint.h>

#include "os/clock.h"

#define HS_NAPS_REMEMBERED 16
/* A wait that ends within this time never sleeps. */
#define HS_NAPS_BRIEF_NS (8 * HS_US)

/* All zeroes is a fresh one. */
struct hs_waits {
	int32_t lengths_ns[HS_NAPS_REMEMBERED];
	unsigned int count;
};

/* Times count from the beginning of the wait. */
struct hs_nap {
	/* Poll until then, and ask again; or sleep until then. */
	int64_t until_ns;
	enum { HS_NAP_POLL, HS_NAP_BLIND, HS_NAP_FORESEEN } kind;
};

/* 'lead_ns' is how long before a likely end the thread should ask to be woken. */
struct hs_nap hs_nap_next(const struct hs_waits *waits, int64_t waited_ns, int64_t lead_ns);

void hs_waits_add(struct hs_waits *waits, int64_t length_ns);
