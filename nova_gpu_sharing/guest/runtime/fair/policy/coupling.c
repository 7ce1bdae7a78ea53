// SPDX-License-Identifier: Apache-2.0
#include "fair/policy/coupling.h"

#include "base/clock.h"

#define OVERRUNS_WITHIN_NS (2 * HS_SECOND)
#define TRIAL_NS (2 * HS_SECOND)
/* One stall in this time costs under 1%. */
#define CONFIRMED_NS (20 * HS_SECOND)
#define RETRY_AFTER_NS (60 * HS_SECOND)

/* A third would teach the kernel a long cost, and it would no longer be overdue. */
enum { OVERRUNS_TO_BEGIN = 2, OVERRUNS_TO_END = 3 };
/* Among more, the others' time slices alone can make work overdue. */
enum { MOST_JOBS = 16 };

void hs_coupling_overran(struct hs_coupling *coupling, int64_t jobs, int64_t now_ns)
{
	if (now_ns < coupling->retry_ns || jobs > MOST_JOBS)
		return;
	if (!coupling->overruns || now_ns - coupling->first_overrun_ns > OVERRUNS_WITHIN_NS) {
		coupling->overruns = 0;
		coupling->first_overrun_ns = now_ns;
	}
	coupling->overruns++;
	if (now_ns < coupling->until_ns) {
		if (coupling->overruns == OVERRUNS_TO_END)
			*coupling = (struct hs_coupling){.retry_ns = now_ns + RETRY_AFTER_NS};
	} else if (coupling->until_ns && now_ns < coupling->until_ns + HS_SECOND) {
		*coupling = (struct hs_coupling){now_ns + CONFIRMED_NS, .is_confirmed = true};
	} else if (coupling->overruns >= OVERRUNS_TO_BEGIN) {
		*coupling = (struct hs_coupling){now_ns + TRIAL_NS};
	}
}
