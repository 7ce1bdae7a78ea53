// SPDX-License-Identifier: Apache-2.0
/*
 * When a waiting thread sleeps. A plain store wakes nobody, and a library's
 * wake-up comes late, so it goes by how long its last waits at this place took.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

#define HS_NAPS_REMEMBERED 16
/* A wait that ends within this time never sleeps. */
#define HS_NAPS_BRIEF_NS (8 * HS_US)

/* All zeroes is a fresh one. */
struct hs_waits {
	int32_t lengths_ns[HS_NAPS_REMEMBERED];
	unsigned int count;
	/* How many in a row had ended while the thread slept. */
	unsigned int missed;
};

struct hs_nap_conditions {
	/* How late a sleep usually ends. */
	int64_t delay_ns;
	/* Polling to add on each side of a likely end. */
	int64_t margin_ns;
	/* Threads have lately been kept from their CPUs. */
	bool expects_stalls;
	/* To poll less and nap for longer, at the price of being late. */
	bool is_backed_off;
	/* It may be a server, whose answer is late by as much as its nap, however long it waited.
	 */
	bool may_serve;
	/* Whoever ends the wait also wakes the thread, so it never has to look. */
	bool is_woken;
	/* Such a thread is to rely on that and not poll, unless the wait is long. */
	bool skips_polling;
};

/* Times count from the beginning of the wait. */
struct hs_nap {
	/* Poll until then, and ask again; or sleep until then. */
	int64_t until_ns;
	enum { HS_NAP_POLL, HS_NAP_BLIND, HS_NAP_FORESEEN } kind;
	/* The likely end that a sleep aims at, or else its own. */
	int64_t aim_ns;
};

struct hs_nap hs_nap_next(const struct hs_waits *waits, int64_t waited_ns,
			  const struct hs_nap_conditions *conditions);

/* With more, noise that no margin cures would have it poll for most of each wait. */
int64_t hs_waits_greatest_margin_ns(const struct hs_waits *waits);

/* The length that most waits have had, or HS_NEVER. */
int64_t hs_waits_usual_ns(const struct hs_waits *waits);

/* A wait was seen to end. */
void hs_waits_add(struct hs_waits *waits, int64_t length_ns);
/* Or it ended during a nap, at some time from slept_ns to woke_ns. */
void hs_waits_add_missed(struct hs_waits *waits, const struct hs_nap *nap, int64_t slept_ns,
			 int64_t woke_ns);
