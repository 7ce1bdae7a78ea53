// SPDX-License-Identifier: Apache-2.0
/*
 * One thread's wait in a spin loop. This runs between two of the program's
 * instructions, so it uses only the general registers, and little stack.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

/* No sleep is longer. Past this, a library's own slow wake-up hardly matters. */
#define HS_WAIT_LONGEST_NAP_NS (20 * HS_MS)

enum hs_wait_proof {
	/* It does nothing until another thread acts. */
	HS_WAIT_ENDLESS,
	/* It counts its turns and then does something else, which must not be put off for long. */
	HS_WAIT_BOUNDED,
	/* It is a library's, which wakes the thread when it ends. */
	HS_WAIT_WOKEN,
	/* It only seems to make no progress, so it keeps a part of the CPU. */
	HS_WAIT_PRESUMED,
	/* The same, outside MPI: it may be a server's wait for a request, and no team's. */
	HS_WAIT_PRESUMED_ALONE,
};

/* Until this succeeds no wait may begin. */
bool hs_wait_setup(void);
/* From now on no wait makes a system call. */
void hs_wait_stop(void);

/* Zero unless it is set up and not stopped. */
int64_t hs_wait_now_ns(void);

/* Waits with the same place are expected to be alike, and to end together. */
void hs_wait_begin(uintptr_t place, enum hs_wait_proof proof);
/* Returns whether it slept. */
bool hs_wait_turn(int64_t now_ns);
void hs_wait_end(int64_t ended_ns);

/* A futex that is woken when its word no longer has the value. */
struct hs_futex {
	const atomic_uint *word;
	unsigned int value;
	/* Counts those that sleep on it, for a waker that would spare the call; or NULL. */
	atomic_uint *sleepers;
};

/* A whole wait for that. Returns false if it is a long one, which the caller must finish. */
bool hs_wait_for_futex(uintptr_t place, struct hs_futex futex);
