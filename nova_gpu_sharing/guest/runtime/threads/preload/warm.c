// SPDX-License-Identifier: Apache-2.0
#include "threads/preload/warm.h"

#include "os/sleep.h"
#include "threads/preload/kernel.h"
#include "threads/warmth.h"

static HS_THREAD_LOCAL struct hs_wake_model model;

int64_t hs_warm_sleep(int64_t now_ns, int64_t until_ns, struct hs_bell bell,
		      struct hs_budget *budget)
{
	int64_t due_ns;

	if (bell.sleepers)
		++*bell.sleepers;
	do {
		const int64_t nap_ns = hs_budget_is_ample(budget, now_ns)
					       ? hs_warmth_nap_ns(&model, until_ns - now_ns, now_ns)
					       : until_ns - now_ns;

		due_ns = now_ns + nap_ns;
		hs_sleep_while(due_ns, bell.word, bell.value);
		now_ns = hs_wait_now_ns();
		hs_wake_learn(&model, nap_ns, now_ns - due_ns);
		hs_budget_note_delay(budget, due_ns, now_ns);
	} while (due_ns <= now_ns && now_ns < until_ns);
	if (bell.sleepers)
		--*bell.sleepers;
	return now_ns;
}
