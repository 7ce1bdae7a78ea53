// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/sleep.h"

#include "base/sleep.h"
#include "base/wake_delay.h"
#include "libthreads/interpose/call_guard.h"
#include "libthreads/interpose/kernel.h"

static HS_THREAD_LOCAL struct hs_wake_model model;

int64_t hs_sleep_in_naps(int64_t now_ns, int64_t until_ns, struct hs_futex futex,
			 struct hs_budget *budget)
{
	int64_t due_ns;

	if (!hs_guard_enter())
		return now_ns;
	if (futex.sleepers)
		++*futex.sleepers;
	do {
		const int64_t nap_ns = hs_budget_has_time_to_spare(budget, now_ns)
					       ? hs_wake_nap_ns(&model, until_ns - now_ns, now_ns)
					       : until_ns - now_ns;

		due_ns = now_ns + nap_ns;
		hs_sleep_while(due_ns, futex.word, futex.value);
		now_ns = hs_wait_now_ns();
		hs_wake_learn(&model, nap_ns, now_ns - due_ns);
		hs_budget_note_delay(budget, due_ns, now_ns);
	} while (due_ns <= now_ns && now_ns < until_ns);
	if (futex.sleepers)
		--*futex.sleepers;
	hs_guard_leave();
	return now_ns;
}
