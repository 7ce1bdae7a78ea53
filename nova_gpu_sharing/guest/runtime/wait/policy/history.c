// SPDX-License-Identifier: Apache-2.0
#include "wait/policy/history.h"

#include "base/clock.h"

enum {
	SAMPLES_BEFORE_TRUST = 4,
	/* A wait left to the driver says little about the work's end, so some are not left. */
	MEASURE_EVERY = 16,
	DOUBTFUL_WAITS = 128,
	WAITS_WITHOUT_DOUBT = 512,
};

/* Overruns below this are the call's own work, or an interrupt. */
#define HARMLESS_OVERRUN_NS (100 * HS_US)
/*
 * Measuring costs about 1 us a wait, so one measured wait for each 10 us lost
 * keeps the cure cheaper than the fault, however rare the long kernel is.
 */
#define OVERRUN_PER_MEASURED_WAIT_NS (10 * HS_US)
#define MOST_WAITS_TO_MEASURE 100000
/* Spreads this close are the same. */
#define TIE_NS 2000

static uint32_t saturate(int64_t ns)
{
	return (uint32_t)hs_min(hs_max(ns, 0), UINT32_MAX);
}

static void sort_into(uint32_t *sorted, const uint32_t *samples, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		unsigned int at = i;

		for (; at > 0 && sorted[at - 1] > samples[i]; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = samples[i];
	}
}

static void summarise(struct hs_history *history)
{
	struct hs_forecast *forecast = &history->forecast;
	const unsigned int lower = history->count / 4;
	const unsigned int upper = history->count - 1 - lower;
	uint32_t launch[HS_HISTORY_LENGTH] = {0}, wait[HS_HISTORY_LENGTH] = {0};

	sort_into(launch, history->since_launch_ns, history->count);
	sort_into(wait, history->since_wait_ns, history->count);
	/*
	 * The launch is the better origin when the CPU overlaps with the GPU,
	 * and the worse one when the GPU is held up by the launches.
	 */
	forecast->from_launch = launch[upper] - launch[lower] <= wait[upper] - wait[lower] + TIE_NS;

	const uint32_t *sorted = forecast->from_launch ? launch : wait;
	const int64_t spread_ns = sorted[upper] - sorted[lower];
	unsigned int usual = 0;

	while (sorted[usual] < sorted[lower] - hs_max(2 * spread_ns, sorted[lower] / HS_HAIR_PARTS))
		usual++;
	forecast->known = true;
	/* The next time may be shorter than any yet, by about the gap between samples. */
	forecast->earliest_ns = sorted[usual] - spread_ns / 8;
	forecast->lower_quartile_ns = sorted[lower];
	forecast->upper_quartile_ns = sorted[upper];
	forecast->longest_wait_ns = wait[history->count - 1];
}

static void add_sample(struct hs_history *history, const struct hs_outcome *outcome)
{
	struct hs_forecast *forecast = &history->forecast;

	history->since_launch_ns[history->next] = saturate(outcome->since_launch_ns);
	history->since_wait_ns[history->next] = saturate(outcome->since_wait_ns);
	history->next = (history->next + 1) % HS_HISTORY_LENGTH;
	if (history->count < HS_HISTORY_LENGTH)
		history->count++;
	forecast->average_wait_ns +=
		(outcome->since_wait_ns - forecast->average_wait_ns) / hs_min(history->count, 8);
	summarise(history);
}

/* Work that jitters is often overslept by a hair, and each look costs the neighbours. */
static void note_doubts(struct hs_history *history, const struct hs_outcome *outcome)
{
	unsigned int *doubts = &history->forecast.doubts;

	if (outcome->by_a_hair || outcome->early.until_ns) {
		*doubts = 0;
		history->waits_without_doubt = outcome->by_a_hair * WAITS_WITHOUT_DOUBT;
	} else if (history->waits_without_doubt) {
		history->waits_without_doubt--;
	} else if (outcome->overslept) {
		*doubts = DOUBTFUL_WAITS;
	} else if (*doubts) {
		--*doubts;
	}
}

void hs_history_add(struct hs_history *history, const struct hs_outcome *outcome)
{
	struct hs_forecast *forecast = &history->forecast;

	if (outcome->measured) {
		add_sample(history, outcome);
		history->waits_since_measured = 0;
		if (history->waits_to_measure)
			history->waits_to_measure--;
	} else {
		history->waits_since_measured++;
		if (outcome->overrun_ns > HARMLESS_OVERRUN_NS)
			history->waits_to_measure = (unsigned int)hs_min(
				outcome->overrun_ns / OVERRUN_PER_MEASURED_WAIT_NS,
				MOST_WAITS_TO_MEASURE);
	}
	forecast->oversleeps = outcome->overslept ? forecast->oversleeps + 1 : 0;
	note_doubts(history, outcome);
	forecast->early = hs_early_ends_add(&history->early_ends, outcome->early);
	forecast->trusted = history->count >= SAMPLES_BEFORE_TRUST && !history->waits_to_measure &&
			    history->waits_since_measured + 1 < MEASURE_EVERY;
}
