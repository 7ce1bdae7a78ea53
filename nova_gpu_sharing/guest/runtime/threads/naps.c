// SPDX-License-Identifier: Apache-2.0
#include "threads/naps.h"

/* Waits up to this long gain nothing from a sleep. */
#define SHORT_NS (60 * HS_US)
#define THRIFTY_SHORT_NS (25 * HS_US)
#define SHORTEST_NAP_NS (25 * HS_US)
#define THRIFTY_NAP_NS (60 * HS_US)
#define LONGEST_NAP_NS (2 * HS_MS)
/* However sure the forecast, a thread looks this often, or each time its wait grows by half. */
#define LOOK_NS (500 * HS_US)
#define LEAD_NS (8 * HS_US)
#define TAIL_NS (20 * HS_US)
#define MARGIN_PARTS 8
/* A blind nap is this part of the wait so far, and so is the delay that it may add. */
#define BLIND_PARTS 32
#define THRIFTY_PARTS 12
/* Or this part of the time by which it is overdue, if that may be a stall. */
#define OVERDUE_PARTS 10
/* A length up to twice the wait so far, and this much more, may be an echo of lateness. */
#define ECHO_NS (150 * HS_US)
/* To foresee a longer wait takes little polling for what it gains. */
#define FASTED_NS (300 * HS_US)
/* A length is to be expected again when this many remembered ones are close to it. */
#define QUORUM 3

/* What the remembered lengths say about the rest of a wait. */
struct outlook {
	int64_t poll_until_ns;
	/* The last length that recurs and has gone by, or 0. */
	int64_t passed_ns;
	/* The next length that recurs, and the next that does not. */
	int64_t likely_ns;
	int64_t possible_ns;
};

static int remembered(const struct hs_waits *waits)
{
	return (int)hs_min(waits->count, HS_NAPS_REMEMBERED);
}

static int count_within(const struct hs_waits *waits, int64_t least_ns, int64_t most_ns)
{
	int count = 0;

	for (int i = 0; i < remembered(waits); i++)
		count += waits->lengths_ns[i] >= least_ns && waits->lengths_ns[i] <= most_ns;
	return count;
}

static int64_t lead_of(const struct hs_manner *manner)
{
	return manner->is_thrifty ? manner->delay_ns / 2
				  : manner->delay_ns + LEAD_NS + manner->margin_ns;
}

static struct outlook look_ahead(const struct hs_waits *waits, int64_t waited_ns,
				 const struct hs_manner *manner)
{
	const int64_t short_ns = manner->is_thrifty ? THRIFTY_SHORT_NS : SHORT_NS;
	const int64_t tail_ns = TAIL_NS + manner->margin_ns;
	/* Where nearly all waits are short, a sleep would only make the next one long. */
	const bool is_fasting = manner->is_woken && manner->is_fasting &&
				count_within(waits, 0, SHORT_NS) < remembered(waits) * 3 / 4;
	struct outlook outlook = {
		.poll_until_ns = (waits->count < QUORUM ? short_ns : HS_NAPS_BRIEF_NS) +
				 manner->margin_ns / 2,
		.likely_ns = HS_NEVER,
		.possible_ns = HS_NEVER,
	};

	for (int i = 0; i < remembered(waits); i++) {
		const int64_t length_ns = waits->lengths_ns[i];
		const int64_t close_ns = tail_ns + (manner->is_thrifty ? 0 : length_ns / 64);
		const bool recurs =
			count_within(waits, length_ns - close_ns, length_ns + close_ns) >= QUORUM;

		if (recurs && length_ns <= waited_ns)
			outlook.passed_ns = hs_max(outlook.passed_ns, length_ns);
		if (length_ns + length_ns / 8 + tail_ns <= waited_ns ||
		    (is_fasting && length_ns < FASTED_NS))
			continue;
		if (!recurs)
			outlook.possible_ns = hs_min(outlook.possible_ns, length_ns);
		else if (length_ns <= short_ns || length_ns - lead_of(manner) - waited_ns < TAIL_NS)
			outlook.poll_until_ns = hs_max(outlook.poll_until_ns, length_ns + tail_ns);
		else
			outlook.likely_ns = hs_min(outlook.likely_ns, length_ns);
	}
	/* An odd one out before a likely end was an accident, and not worth the naps. */
	if (outlook.likely_ns != HS_NEVER &&
	    count_within(waits, outlook.possible_ns, outlook.likely_ns - 1) <=
		    1 + manner->is_thrifty)
		outlook.possible_ns = HS_NEVER;
	return outlook;
}

static int64_t blind_nap_ns(int64_t waited_ns, int64_t passed_ns, const struct hs_manner *manner)
{
	const int64_t overdue_ns = passed_ns && manner->expects_stalls ? waited_ns - passed_ns : 0;
	const int64_t nap_ns = manner->is_thrifty
				       ? hs_max(waited_ns / THRIFTY_PARTS, THRIFTY_NAP_NS)
				       : hs_max(waited_ns / BLIND_PARTS, SHORTEST_NAP_NS);

	return hs_clamp(overdue_ns / OVERDUE_PARTS, hs_min(nap_ns, LONGEST_NAP_NS), LONGEST_NAP_NS);
}

struct hs_nap hs_nap_next(const struct hs_waits *waits, int64_t waited_ns,
			  const struct hs_manner *manner)
{
	const struct outlook outlook = look_ahead(waits, waited_ns, manner);

	if (waited_ns < outlook.poll_until_ns)
		return (struct hs_nap){outlook.poll_until_ns, HS_NAP_POLL, outlook.poll_until_ns};
	if (manner->is_woken && outlook.likely_ns == HS_NEVER)
		return (struct hs_nap){HS_NEVER, HS_NAP_BLIND, HS_NEVER};
	if (manner->is_woken)
		return (struct hs_nap){outlook.likely_ns - lead_of(manner), HS_NAP_FORESEEN,
				       outlook.likely_ns};

	const int64_t aim_ns =
		hs_min(outlook.likely_ns, outlook.possible_ns == HS_NEVER
						  ? HS_NEVER
						  : outlook.possible_ns - outlook.possible_ns / 16);
	const int64_t quiet_until_ns = aim_ns - lead_of(manner);
	const int64_t blind_until_ns =
		waited_ns + blind_nap_ns(waited_ns, outlook.passed_ns, manner);
	const int64_t look_ns = hs_min(hs_max(waited_ns / 2, LOOK_NS), LONGEST_NAP_NS);

	if (outlook.likely_ns - lead_of(manner) < blind_until_ns)
		return (struct hs_nap){outlook.likely_ns - lead_of(manner), HS_NAP_FORESEEN,
				       outlook.likely_ns};
	/* To sleep until a late end would make the whole team late again, and so on for ever. */
	if (aim_ns == HS_NEVER || quiet_until_ns < blind_until_ns ||
	    (outlook.passed_ns && quiet_until_ns < 2 * waited_ns + ECHO_NS))
		return (struct hs_nap){blind_until_ns, HS_NAP_BLIND, blind_until_ns};
	/* A look just before the end would only be one more wake-up. */
	if (quiet_until_ns < waited_ns + look_ns + look_ns / 2)
		return (struct hs_nap){quiet_until_ns, HS_NAP_FORESEEN, aim_ns};
	return (struct hs_nap){waited_ns + look_ns, HS_NAP_FORESEEN, waited_ns + look_ns};
}

int64_t hs_waits_greatest_margin_ns(const struct hs_waits *waits)
{
	int64_t margin_ns = SHORT_NS / 2;

	for (int i = 0; i < remembered(waits); i++)
		margin_ns = hs_max(margin_ns, waits->lengths_ns[i] / MARGIN_PARTS);
	return margin_ns;
}

int64_t hs_waits_usual_ns(const struct hs_waits *waits)
{
	for (int i = 0; i < remembered(waits); i++) {
		const int64_t length_ns = waits->lengths_ns[i], close_ns = SHORT_NS + length_ns / 8;

		if (count_within(waits, length_ns - close_ns, length_ns + close_ns) >
		    HS_NAPS_REMEMBERED / 2)
			return length_ns;
	}
	return HS_NEVER;
}

static void remember(struct hs_waits *waits, int64_t length_ns)
{
	waits->lengths_ns[waits->count++ % HS_NAPS_REMEMBERED] =
		(int32_t)hs_min(length_ns, INT32_MAX);
	/* So that the count never comes back to zero. */
	if (waits->count == 2 * HS_NAPS_REMEMBERED)
		waits->count = HS_NAPS_REMEMBERED;
}

void hs_waits_add(struct hs_waits *waits, int64_t length_ns)
{
	/* These would crowd out the ones that matter. */
	if (length_ns >= HS_NAPS_BRIEF_NS)
		remember(waits, length_ns);
	if (length_ns > SHORT_NS)
		waits->missed = 0;
}

/*
 * To take the waking for the end would make lateness a habit. One miss is most
 * likely a late wake-up; each further one doubles the step back into the nap.
 */
void hs_waits_add_missed(struct hs_waits *waits, const struct hs_nap *nap, int64_t slept_ns,
			 int64_t woke_ns)
{
	const int64_t latest_ns = hs_min(woke_ns, nap->aim_ns);
	const int64_t parts = nap->kind == HS_NAP_BLIND ? 2 : hs_max(128 >> waits->missed, 2);

	remember(waits, latest_ns - (latest_ns - slept_ns) / parts);
	waits->missed += parts > 2;
}
