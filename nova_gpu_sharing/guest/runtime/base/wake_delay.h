// SPDX-License-Identifier: Apache-2.0
/* How late this machine wakes a sleeping thread. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define HS_WAKE_CLASSES 3

/*
 * One estimate for each class of sleep, since a long sleep lets the CPU, or
 * the host under a vCPU, go deeper. All zeroes is a fresh model. Threads share
 * it without a lock: a lost update does no harm.
 */
struct hs_wake_model {
	_Atomic int64_t delay_ns[HS_WAKE_CLASSES];
	/* The delays that two in three of the short sleeps exceed, and of the long ones. */
	_Atomic int64_t shallow_ns;
	_Atomic int64_t deep_ns;
	/* The total of the sleeps that it has learnt from. */
	_Atomic int64_t slept_ns;
};

int64_t hs_wake_delay_ns(const struct hs_wake_model *model, int64_t sleep_ns);
void hs_wake_learn(struct hs_wake_model *model, int64_t sleep_ns, int64_t late_ns);

/*
 * How much of a sleep to take now. A core that nobody wants goes into a deep sleep, and comes
 * out late and cold. Short naps prevent that, and still give the core to any neighbour at once.
 * They are taken only while long ones are seen to end later, which means an idle core.
 * The other way is tried now and then, by a clock that a team's threads should have in common.
 */
int64_t hs_wake_nap_ns(const struct hs_wake_model *model, int64_t left_ns, int64_t clock_ns);

/* A wait went by without a sleep. Keeps a high estimate from lasting for ever. */
void hs_wake_forget(struct hs_wake_model *model);
