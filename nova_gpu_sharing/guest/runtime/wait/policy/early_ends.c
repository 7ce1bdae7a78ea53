// SPDX-License-Identifier: Apache-2.0
#include "wait/policy/early_ends.h"

#include <stdbool.h>

#include "base/clock.h"

/* Whether both can be the same end, and the new window says more about it. */
static bool narrows(struct hs_window new, struct hs_window old)
{
	return new.from_ns < old.until_ns &&old.from_ns < new.until_ns &&
	       3 * (new.until_ns - new.from_ns) < 2 * (old.until_ns - old.from_ns);
}

static void remember(struct hs_early_ends *ends, struct hs_window window)
{
	for (int i = 0; i < HS_EARLY_ENDS; i++)
		if (narrows(window, ends->windows[i]))
			ends->windows[i] = window;
	ends->windows[ends->next++ % HS_EARLY_ENDS] = window;
	ends->waits_left = HS_EARLY_ENDS_WAITS;
}

struct hs_window hs_early_ends_add(struct hs_early_ends *ends, struct hs_window window)
{
	struct hs_window all = {HS_NEVER, 0};

	if (window.until_ns)
		remember(ends, window);
	else if (!ends->waits_left)
		return window;
	else if (!--ends->waits_left)
		*ends = (struct hs_early_ends){0};
	for (int i = 0; i < HS_EARLY_ENDS; i++) {
		if (ends->windows[i].until_ns) {
			all.from_ns = hs_min(all.from_ns, ends->windows[i].from_ns);
			all.until_ns = hs_max(all.until_ns, ends->windows[i].until_ns);
		}
	}
	return all.until_ns ? all : window;
}
