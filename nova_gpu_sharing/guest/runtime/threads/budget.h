// SPDX-License-Identifier: Apache-2.0
/*
 * How much a process may poll in order to be on time. One late thread holds up
 * its whole team, so the margin grows until few waits are overslept. But polling
 * spends the instance's share, so a stall for want of a CPU makes it thrifty.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a fresh one. Threads share it without a lock: a lost update does no harm. */
struct hs_budget {
	_Atomic int64_t margin_ns;
	_Atomic int64_t stalled_ns;
	_Atomic int64_t thrift_ns;
	_Atomic int64_t waited_ns;
	/* The part of each cycle, as it was when it was set. */
	_Atomic int64_t fast_ns;
	_Atomic int64_t fast_set_ns;
};

bool hs_budget_is_thrifty(const struct hs_budget *budget, int64_t now_ns);
/* Where thrift is not enough, threads that will be woken hardly poll for part of the time. */
bool hs_budget_is_fasting(const struct hs_budget *budget, int64_t now_ns);
/* Whether threads are waiting for each other, with CPU time to spare. */
bool hs_budget_is_ample(const struct hs_budget *budget, int64_t now_ns);
int64_t hs_budget_margin_ns(const struct hs_budget *budget);

/* A thread was ready at the one time, and ran at the other. */
void hs_budget_note_delay(struct hs_budget *budget, int64_t ready_ns, int64_t ran_ns);
void hs_budget_note_wait(struct hs_budget *budget, bool was_late, int64_t now_ns);
