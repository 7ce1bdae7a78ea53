// SPDX-License-Identifier: Apache-2.0
/*
 * Whether a process's work waits for another job's, as in a collective. To hold either job back
 * then stalls both. The sign is work that is overdue again and again, until nobody is held back.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a fresh state. */
struct hs_coupling {
	/* Until then, no job is to be held back. */
	int64_t until_ns;
	/* The work was overdue again as soon as a first such time was up. */
	bool is_confirmed;
	/* That did not help, so it is not tried again before this. */
	int64_t retry_ns;
	unsigned int overruns;
	int64_t first_overrun_ns;
};

void hs_coupling_overran(struct hs_coupling *coupling, int64_t jobs, int64_t now_ns);
