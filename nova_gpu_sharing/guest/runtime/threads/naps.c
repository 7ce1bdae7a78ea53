// SPDX-License-Identifier: Apache-2.0
#include "threads/naps.h"

#include <stdbool.h>

/* Waits up to this long gain nothing from a sleep. */
#define SHORT_NS (60 * HS_US)
#define SHORTEST_NAP_NS (25 * HS_US)
#define LONGEST_NAP_NS (2 * HS_MS)
/* However sure the forecast, a thread looks this often, or each time its wait grows by half. */
#define LOOK_NS (500 * HS_US)
#define TAIL_NS (15 * HS_US)
/* A blind nap is this part of the wait so far, and so is the delay that it may add. */
#define BLIND_PARTS 32
/* A length is to be expected again when this many remembered ones are close to it. */
#define QUORUM 3

static int remembered(const struct hs_waits *waits)
{
	return (int)hs_min(waits->count, HS_NAPS_REMEMBERED);
}

static bool recurs(const struct hs_waits *waits, int64_t length_ns)
{
	const int64_t close_ns = TAIL_NS + length_ns / 64;
	int votes = 0;

	for (int i = 0; i < remembered(waits); i++)
		votes += waits->lengths_ns[i] >= length_ns - close_ns &&
			 waits->lengths_ns[i] <= length_ns + close_ns;
	return votes >= QUORUM;
}

struct hs_nap hs_nap_next(const struct hs_waits *waits, int64_t waited_ns, int64_t lead_ns)
{
	const int64_t blind_ns =
		hs_min(hs_max(waited_ns / BLIND_PARTS, SHORTEST_NAP_NS), LONGEST_NAP_NS);
	int64_t poll_until_ns = waits->count < QUORUM ? SHORT_NS : HS_NAPS_BRIEF_NS;
	int64_t next_poll_ns = HS_NEVER, next_doubt_ns = HS_NEVER;

	for (int i = 0; i < remembered(waits); i++) {
		const int64_t length_ns = waits->lengths_ns[i];

		if (length_ns + length_ns / 8 + TAIL_NS <= waited_ns)
			continue;
		if (length_ns > SHORT_NS && !recurs(waits, length_ns))
			next_doubt_ns = hs_min(next_doubt_ns, length_ns - length_ns / 8 - lead_ns);
		else if (length_ns <= SHORT_NS || length_ns - lead_ns - waited_ns < TAIL_NS)
			poll_until_ns = hs_max(poll_until_ns, length_ns + TAIL_NS);
		else
			next_poll_ns = hs_min(next_poll_ns, length_ns - lead_ns);
	}
	if (waited_ns < poll_until_ns)
		return (struct hs_nap){poll_until_ns, HS_NAP_POLL};

	const int64_t quiet_until_ns = hs_min(next_poll_ns, next_doubt_ns);
	const int64_t look_ns = hs_min(hs_max(waited_ns / 2, LOOK_NS), LONGEST_NAP_NS);

	if (quiet_until_ns == HS_NEVER || quiet_until_ns < waited_ns + blind_ns)
		return (struct hs_nap){hs_min(waited_ns + blind_ns, next_poll_ns), HS_NAP_BLIND};
	/* A look just before the end would only be one more wake-up. */
	if (quiet_until_ns < waited_ns + look_ns + look_ns / 2)
		return (struct hs_nap){quiet_until_ns, HS_NAP_FORESEEN};
	return (struct hs_nap){waited_ns + look_ns, HS_NAP_FORESEEN};
}

void hs_waits_add(struct hs_waits *waits, int64_t length_ns)
{
	/* These would crowd out the ones that matter. */
	if (length_ns < HS_NAPS_BRIEF_NS)
		return;
	waits->lengths_ns[waits->count++ % HS_NAPS_REMEMBERED] =
		(int32_t)hs_min(length_ns, INT32_MAX);
	/* So that the count never comes back to zero. */
	if (waits->count == 2 * HS_NAPS_REMEMBERED)
		waits->count = HS_NAPS_REMEMBERED;
}
