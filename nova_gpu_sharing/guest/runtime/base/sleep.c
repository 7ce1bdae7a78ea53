// SPDX-License-Identifier: Apache-2.0
#include "base/sleep.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

static void sleep_on(const atomic_uint *word, unsigned int value, int operation, int64_t until_ns)
{
	const struct timespec until = hs_timespec(until_ns);
	const int saved_errno = errno;
	/*
	 * The usual timer slack, 50 us, is more than the whole margin. It is put
	 * back because the program can see it and its children inherit it.
	 */
	const long slack_ns = syscall(SYS_prctl, PR_GET_TIMERSLACK, 0L, 0L, 0L, 0L);

	if (slack_ns > 1)
		prctl(PR_SET_TIMERSLACK, 1L, 0L, 0L, 0L);
	syscall(SYS_futex, word, operation, value, &until, NULL, FUTEX_BITSET_MATCH_ANY);
	if (slack_ns > 1)
		prctl(PR_SET_TIMERSLACK, slack_ns, 0L, 0L, 0L);
	errno = saved_errno;
}

void hs_sleep_while(int64_t until_ns, const atomic_uint *word, unsigned int value)
{
	sleep_on(word, value, FUTEX_WAIT_BITSET_PRIVATE, until_ns);
}

void hs_sleep_shared_until(int64_t until_ns, atomic_uint *alarm)
{
	sleep_on(alarm, 0, FUTEX_WAIT_BITSET, until_ns);
}

void hs_sleep_interrupt(atomic_uint *alarm)
{
	syscall(SYS_futex, alarm, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void hs_sleep_shared_interrupt(atomic_uint *alarm)
{
	syscall(SYS_futex, alarm, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

bool hs_shared_word_is(const atomic_uint *word, unsigned int value)
{
	const int saved_errno = errno;
	const bool is_same = !syscall(SYS_futex, word, FUTEX_CMP_REQUEUE, 0, 0L, word, value);

	errno = saved_errno;
	return is_same;
}
