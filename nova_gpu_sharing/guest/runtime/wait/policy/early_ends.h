// SPDX-License-Identifier: Apache-2.0
/*
 * When work has ended long before its usual time. That may happen once in a hundred
 * waits, too seldom for the history to hold, and the thread is asleep when it does.
 * So each is known only as a window, which closer looks narrow the next time.
 */
#pragma once

#include <stdint.h>

#define HS_EARLY_ENDS 4
/* After this many waits without one, they are no longer looked for. */
#define HS_EARLY_ENDS_WAITS 256

/* Times count from the work's first launch. An empty window has no end. */
struct hs_window {
	int64_t from_ns;
	int64_t until_ns;
};

/* All zeroes is none. */
struct hs_early_ends {
	struct hs_window windows[HS_EARLY_ENDS];
	unsigned int next;
	unsigned int waits_left;
};

/* Call for each wait, with an empty window unless it ended early. Returns where to look next. */
struct hs_window hs_early_ends_add(struct hs_early_ends *ends, struct hs_window window);
