// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Sleep until a time on the monotonic clock, while the word has the value. A
 * signal ends the sleep early. It keeps errno, and is no cancellation point.
 */
void hs_sleep_while(int64_t until_ns, const atomic_uint *word, unsigned int value);

static inline void hs_sleep_until(int64_t until_ns, atomic_uint *alarm)
{
	hs_sleep_while(until_ns, alarm, 0);
}

/* The same, for a sleep that no other thread ends. */
static inline void hs_sleep_without_alarm(int64_t until_ns)
{
	atomic_uint no_alarm = 0;

	hs_sleep_until(until_ns, &no_alarm);
}

/* Wake every thread that sleeps on an alarm, after making it non-zero. */
void hs_sleep_interrupt(atomic_uint *alarm);

/* The same, for an alarm in memory that processes share. */
void hs_sleep_shared_until(int64_t until_ns, atomic_uint *alarm);
void hs_sleep_shared_interrupt(atomic_uint *alarm);

/* Has the kernel compare a shared word, which raises no SIGBUS if its file is truncated. */
bool hs_shared_word_is(const atomic_uint *word, unsigned int value);
