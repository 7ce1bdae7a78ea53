// SPDX-License-Identifier: Apache-2.0
/*
 * A handler with SA_ONSTACK runs on the thread's own stack if the program has
 * set no signal stack. The kernel would now run it on ours. So it is entered
 * through a handler that first moves its frame to where it would have been.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* The kernel's struct sigaction. */
struct hs_action {
	union {
		void (*handle)(int, siginfo_t *, void *);
		void (*disposition)(int);
	};
	unsigned long flags;
	void (*restore)(void);
	uint64_t mask;
};

/* The program's system call rt_sigaction. */
long hs_handlers_exchange(int number, const struct hs_action *action, struct hs_action *old,
			  long mask_size);

/* Whether a library in Go has set its handlers. It makes any signal stack of ours its own. */
bool hs_handlers_include_go(void);

/* Samples use this signal stack of the program's. It has no room for one inside a handler. */
void hs_handlers_share_stack(const void *base);
