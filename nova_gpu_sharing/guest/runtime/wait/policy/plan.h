// SPDX-License-Identifier: Apache-2.0
/*
 * The wait policy: given the time, say what to do next. It makes no call of
 * its own, to the driver or to the clock.
 */
#pragma once

#include "base/settings.h"
#include "base/wake_delay.h"
#include "wait/policy/history.h"

enum hs_action {
	HS_DO_POLL,
	/* Sleep towards the time when the work should end. */
	HS_DO_SLEEP,
	/* Sleep briefly, because the work may end at any moment. */
	HS_DO_NAP,
	/* Wait for the GPU's interrupt. */
	HS_DO_BLOCK,
	/* The end is near: let the driver's own spin catch it. */
	HS_DO_HAND_OVER,
};

struct hs_step {
	enum hs_action action;
	int64_t until_ns;
	/* The length of sleep that the wake-up delay was looked up for. */
	int64_t span_ns;
};

/* What is known when a wait starts. */
struct hs_situation {
	enum hs_policy policy;
	struct hs_forecast forecast;
	int64_t launched_ns;
	int64_t started_ns;
	/* When the thread last came back from blocking. */
	int64_t running_since_ns;
	/* The program has its own loop: each step must give control back soon. */
	bool in_query_loop;
	/* Only a call that is sure to wait may be held up without a limit. */
	bool may_block;
};

struct hs_plan {
	struct hs_situation situation;
	struct hs_wake_model *wake;
	/* Where an early end is looked for, and how often; 0 is to poll. */
	int64_t early_from_ns;
	int64_t early_until_ns;
	int64_t early_every_ns;
	/* Work that is found done before this has ended early by more than a hair. */
	int64_t hair_ns;
	int64_t earliest_ns;
	int64_t poll_from_ns;
	int64_t poll_until_ns;
	/* The last time the work was seen unfinished, and what was done then. */
	int64_t busy_ns;
	struct hs_step step;
	bool slept;
};

/* Whether to leave it all to the driver: even one look costs too much in a short wait. */
bool hs_plan_is_needless(const struct hs_situation *situation);

void hs_plan_start(struct hs_plan *plan, const struct hs_situation *situation,
		   struct hs_wake_model *wake);

/* The work is unfinished at now_ns. */
struct hs_step hs_plan_next(struct hs_plan *plan, int64_t now_ns);

/* The sleep or nap of the last step ended at now_ns. */
void hs_plan_woke(struct hs_plan *plan, int64_t now_ns);

/* The work is found finished at now_ns. */
struct hs_outcome hs_plan_finish(struct hs_plan *plan, int64_t now_ns);

/* The driver's own wait, given the rest of the work, came back at now_ns. */
struct hs_outcome hs_plan_handed_over(const struct hs_situation *situation, int64_t now_ns);
