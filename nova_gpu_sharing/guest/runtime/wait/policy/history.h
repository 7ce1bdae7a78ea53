// SPDX-License-Identifier: Apache-2.0
/* How long one kind of work took lately, and what that says of the next time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "wait/policy/early_ends.h"

#define HS_HISTORY_LENGTH 16
#define HS_HAIR_PARTS 16

/* Times count from the work's first launch or from the start of the wait. */
struct hs_forecast {
	bool known;
	bool from_launch;
	/* The driver may be left to spin through the end of this work. */
	bool trusted;
	/* This leaves out times that lie far below the rest. Those fall in the window. */
	int64_t earliest_ns;
	struct hs_window early;
	int64_t lower_quartile_ns;
	int64_t upper_quartile_ns;
	/* These two always count from the start of the wait. */
	int64_t longest_wait_ns;
	int64_t average_wait_ns;
	/* Waits in a row that slept past the end of the work. */
	unsigned int oversleeps;
	/* Waits for which to find out whether an oversleep was by a hair, or by far. */
	unsigned int doubts;
};

/* All zeroes is an empty history. */
struct hs_history {
	struct hs_forecast forecast;
	uint32_t since_launch_ns[HS_HISTORY_LENGTH];
	uint32_t since_wait_ns[HS_HISTORY_LENGTH];
	struct hs_early_ends early_ends;
	unsigned int count;
	unsigned int next;
	unsigned int waits_since_measured;
	unsigned int waits_to_measure;
	unsigned int waits_without_doubt;
};

/* What one wait found out. */
struct hs_outcome {
	/* If not, the end of the work was not seen, and only overrun_ns is known. */
	bool measured;
	bool overslept;
	/* It ended before the forecast, but only in the last HS_HAIR_PARTS-th of the wait. */
	bool by_a_hair;
	int64_t since_launch_ns;
	int64_t since_wait_ns;
	/* Empty unless it ended earlier than that. */
	struct hs_window early;
	/* How long the driver spun past the forecast. */
	int64_t overrun_ns;
};

void hs_history_add(struct hs_history *history, const struct hs_outcome *outcome);
