// SPDX-License-Identifier: Apache-2.0
/*
 * One thread's wait in a spin loop. This runs between two of the program's
 * instructions, so it uses only the general registers, and little stack.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How often libgomp is told to look before it sleeps. Each time is one pause, of 10 to 50 ns. */
#define HS_LIBGOMP_TURNS 400

enum hs_wait_proof {
	/* It does nothing until another thread acts. */
	HS_WAIT_ENDLESS,
	/* It counts its turns and then does something else, which must not be put off for long. */
	HS_WAIT_BOUNDED,
	/* It is libgomp's, which counts its turns and then sleeps by itself. */
	HS_WAIT_PRELUDE,
	/* It only seems to make no progress, so it keeps a part of the CPU. */
	HS_WAIT_PRESUMED,
};

/* Until this succeeds nothing else may be called. */
bool hs_wait_setup(void);
/* From now on no wait makes a system call. */
void hs_wait_stop(void);

int64_t hs_wait_now_ns(void);

/* Waits with the same place are expected to be alike, and to end together. */
void hs_wait_begin(uintptr_t place, enum hs_wait_proof proof);
/* Returns whether it slept. */
bool hs_wait_turn(int64_t now_ns);
/* The loop is left to use up its turns, and need not report them. */
bool hs_wait_is_running_out(void);
void hs_wait_end(int64_t ended_ns);
