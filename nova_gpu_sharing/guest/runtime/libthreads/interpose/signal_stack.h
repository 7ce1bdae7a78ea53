// SPDX-License-Identifier: Apache-2.0
/*
 * Where a sample's frame goes, since a thread may be on a fibre with no room for one.
 *
 * It takes no address space: it is the top of the thread's own stack. The first
 * thread, and a few whose stacks are too small to lend that, have a static one.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* False if the processor's frames are too large. */
bool hs_signal_stack_setup(void);
/* Whether any thread may have one. */
bool hs_signal_stack_is_in_use(void);

/* How much a stack of this size is to lend, or 0. */
size_t hs_signal_stack_room(size_t stack_size);

/* For the calling thread, in the room that it lends, if any. */
bool hs_signal_stack_set(char *room);
void hs_signal_stack_unset(void);
/* Whether a stack that the program is setting has room for samples too. */
bool hs_signal_stack_would_do(const stack_t *stack);
/* The thread is ending. */
void hs_signal_stack_release(void);
/* In the child, where the other threads are gone. */
void hs_signal_stack_forked(void);

/* The calling thread's, even if it is not set now. Its address is NULL if it never had one. */
stack_t hs_signal_stack(void);
