// SPDX-License-Identifier: Apache-2.0
#include "libthreads/policy/naps.h"

/* Waits up to this long gain nothing from a sleep. */
#define SHORT_NS (60 * HS_US)
#define BACKED_OFF_SHORT_NS (25 * HS_US)
#define SHORTEST_NAP_NS (25 * HS_US)
#define BACKED_OFF_NAP_NS (60 * HS_US)
#define LONGEST_NAP_NS (2 * HS_MS)
/* A server looks this often, until it has been idle for so long that nobody is waiting on it. */
#define SERVER_NAP_NS (200 * HS_US)
#define SERVER_IDLE_NS HS_SECOND
/* However sure the forecast, a thread looks this often, or each time its wait grows by half. */
#define LOOK_NS (500 * HS_US)
/* A thread polls from the lead before a likely end until the tail after it. */
#define LEAD_NS (8 * HS_US)
#define TAIL_NS (20 * HS_US)
#define MARGIN_PARTS 8
/* A blind nap, with no forecast, is 1/32 of the wait so far, and so adds at most 3%. */
#define BLIND_PARTS 32
#define BACKED_OFF_PARTS 12
/* Or this part of the time by which it is overdue, if that may be a stall. */
#define OVERDUE_PARTS 10
/* A length up to twice the wait so far, and this much more, may be due to a late thread. */
#define KNOCK_ON_NS (150 * HS_US)
/* Even while polling is skipped, a longer wait is foreseen: that costs a small part of it. */
#define WORTH_POLLING_NS (300 * HS_US)
/* A length is to be expected again when this many remembered ones are close to it. */
#define QUORUM 3

/* What the remembered lengths say about the rest of a wait. */
struct forecast {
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

static int64_t lead_of(const struct hs_nap_conditions *conditions)
{
	return conditions->is_backed_off ? conditions->delay_ns / 2
					 : conditions->delay_ns + LEAD_NS + conditions->margin_ns;
}

static struct forecast look_ahead(const struct hs_waits *waits, int64_t waited_ns,
				  const struct hs_nap_conditions *conditions)
{
	const int64_t short_ns = conditions->is_backed_off ? BACKED_OFF_SHORT_NS : SHORT_NS;
	const int64_t tail_ns = TAIL_NS + conditions->margin_ns;
	/* Where nearly all waits are short, a sleep would only make the next one long. */
	const bool skips_polling = conditions->is_woken && conditions->skips_polling &&
				   count_within(waits, 0, SHORT_NS) < remembered(waits) * 3 / 4;
	struct forecast forecast = {
		.poll_until_ns = (waits->count < QUORUM ? short_ns : HS_NAPS_BRIEF_NS) +
				 conditions->margin_ns / 2,
		.likely_ns = HS_NEVER,
		.possible_ns = HS_NEVER,
	};

	for (int i = 0; i < remembered(waits); i++) {
		const int64_t length_ns = waits->lengths_ns[i];
		const int64_t close_ns = tail_ns + (conditions->is_backed_off ? 0 : length_ns / 64);
		const bool recurs =
			count_within(waits, length_ns - close_ns, length_ns + close_ns) >= QUORUM;

		if (recurs && length_ns <= waited_ns)
			forecast.passed_ns = hs_max(forecast.passed_ns, length_ns);
		if (length_ns + length_ns / 8 + tail_ns <= waited_ns ||
		    (skips_polling && length_ns < WORTH_POLLING_NS))
			continue;
		if (!recurs)
			forecast.possible_ns = hs_min(forecast.possible_ns, length_ns);
		else if (length_ns <= short_ns ||
			 length_ns - lead_of(conditions) - waited_ns < TAIL_NS)
			forecast.poll_until_ns =
				hs_max(forecast.poll_until_ns, length_ns + tail_ns);
		else
			forecast.likely_ns = hs_min(forecast.likely_ns, length_ns);
	}
	/* An odd one out before a likely end was an accident, and not worth the naps. */
	if (forecast.likely_ns != HS_NEVER &&
	    count_within(waits, forecast.possible_ns, forecast.likely_ns - 1) <=
		    1 + conditions->is_backed_off)
		forecast.possible_ns = HS_NEVER;
	return forecast;
}

static int64_t blind_nap_ns(int64_t waited_ns, int64_t passed_ns,
			    const struct hs_nap_conditions *conditions)
{
	const int64_t overdue_ns =
		passed_ns && conditions->expects_stalls ? waited_ns - passed_ns : 0;
	const int64_t nap_ns = conditions->is_backed_off
				       ? hs_max(waited_ns / BACKED_OFF_PARTS, BACKED_OFF_NAP_NS)
				       : hs_max(waited_ns / BLIND_PARTS, SHORTEST_NAP_NS);

	return hs_clamp(overdue_ns / OVERDUE_PARTS, hs_min(nap_ns, LONGEST_NAP_NS), LONGEST_NAP_NS);
}

static struct hs_nap by_forecast(const struct hs_waits *waits, int64_t waited_ns,
				 const struct hs_nap_conditions *conditions)
{
	const struct forecast forecast = look_ahead(waits, waited_ns, conditions);

	if (waited_ns < forecast.poll_until_ns)
		return (struct hs_nap){forecast.poll_until_ns, HS_NAP_POLL, forecast.poll_until_ns};
	if (conditions->is_woken && forecast.likely_ns == HS_NEVER)
		return (struct hs_nap){HS_NEVER, HS_NAP_BLIND, HS_NEVER};
	if (conditions->is_woken)
		return (struct hs_nap){forecast.likely_ns - lead_of(conditions), HS_NAP_FORESEEN,
				       forecast.likely_ns};

	const int64_t aim_ns = hs_min(forecast.likely_ns,
				      forecast.possible_ns == HS_NEVER
					      ? HS_NEVER
					      : forecast.possible_ns - forecast.possible_ns / 16);
	const int64_t quiet_until_ns = aim_ns - lead_of(conditions);
	const int64_t blind_until_ns =
		waited_ns + blind_nap_ns(waited_ns, forecast.passed_ns, conditions);
	const int64_t look_ns = hs_min(hs_max(waited_ns / 2, LOOK_NS), LONGEST_NAP_NS);

	if (forecast.likely_ns - lead_of(conditions) < blind_until_ns)
		return (struct hs_nap){forecast.likely_ns - lead_of(conditions), HS_NAP_FORESEEN,
				       forecast.likely_ns};
	/* To sleep until a late end would make the whole team late again, and so on for ever. */
	if (aim_ns == HS_NEVER || quiet_until_ns < blind_until_ns ||
	    (forecast.passed_ns && quiet_until_ns < 2 * waited_ns + KNOCK_ON_NS))
		return (struct hs_nap){blind_until_ns, HS_NAP_BLIND, blind_until_ns};
	/* A look just before the end would only be one more wake-up. */
	if (quiet_until_ns < waited_ns + look_ns + look_ns / 2)
		return (struct hs_nap){quiet_until_ns, HS_NAP_FORESEEN, aim_ns};
	return (struct hs_nap){waited_ns + look_ns, HS_NAP_FORESEEN, waited_ns + look_ns};
}

struct hs_nap hs_nap_next(const struct hs_waits *waits, int64_t waited_ns,
			  const struct hs_nap_conditions *conditions)
{
	const struct hs_nap nap = by_forecast(waits, waited_ns, conditions);
	const int64_t look_ns = waited_ns + SERVER_NAP_NS;

	if (conditions->may_serve && waited_ns < SERVER_IDLE_NS && nap.kind != HS_NAP_POLL &&
	    nap.until_ns > look_ns)
		return (struct hs_nap){look_ns, HS_NAP_BLIND, look_ns};
	return nap;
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
