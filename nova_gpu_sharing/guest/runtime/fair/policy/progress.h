// SPDX-License-Identifier: Apache-2.0
/*
 * One process's belief about its own work on one GPU: when it will end, and whether others' work
 * would slow it. Costs move it forward; samples and the program's own waits correct it. It knows
 * no clock and no driver.
 */
#pragma once

#include <stdbool.h>

#include "fair/policy/costs.h"
#include "fair/policy/coupling.h"
#include "fair/policy/queue.h"

/* Work that has not ended this long after it should have loses its claim. */
#define HS_OVERDUE_NS (80 * HS_MS)

/* All zeroes is a fresh state. */
struct hs_progress {
	/* The jobs on the GPU, which the caller keeps up to date. */
	int64_t jobs;
	int64_t busy_until_ns;
	/* The last launch or sign of progress, and what busy_until_ns was then. */
	int64_t progress_ns;
	int64_t due_ns;
	/* All the work is known to have ended. */
	bool is_quiet;
	/* Threads that wait for the work. */
	unsigned int watchers;
	/* What has been launched since the last sample. */
	int64_t tail_ns;
	unsigned int tail_launches;
	uint64_t launches;
	/* The cost of all launches, with the short gaps between them. */
	int64_t launched_ns;
	/* Work was overdue, so some cost is wrong: each launch up to this one is sampled. */
	uint64_t suspect_until;

	/* Up to when the program's own time has been counted, and when it last stopped waiting. */
	int64_t counted_ns;
	int64_t resumed_ns;
	/* How far the costs have lately outrun the time that the program took to launch them. */
	int64_t surplus_ns;
	/* The program's own time since its last wait, and how many launches there were by then. */
	int64_t between_waits_ns;
	uint64_t waited_launches;
	/* Whether the last such time was short; the longest short one lately, and when it was. */
	bool waits_often;
	int64_t gap_ns;
	int64_t gap_seen_ns;
	bool is_long;
	/* Since the last wait, a kernel was launched whose cost is a mere guess. */
	bool has_guessed;

	/* The due_ns of the last work that was overdue. */
	int64_t overrun_due_ns;
	struct hs_coupling coupling;
};

/* What is known of the samples that are still under way. */
struct hs_pending {
	unsigned int count;
	/* The cost of the launches up to the last of them, and of those after the first. */
	int64_t all_ns;
	int64_t after_first_ns;
	bool some_ended;
};

int64_t hs_progress_claim_until_ns(const struct hs_progress *progress);
enum hs_pace hs_progress_pace(const struct hs_progress *progress);
/* Whether it launches faster than the GPU works, and so loses nothing by short sleeps. */
bool hs_progress_outruns_gpu(const struct hs_progress *progress);

/* The program calls the driver. Time is not its own from then until it goes on. */
void hs_progress_called(struct hs_progress *progress, int64_t now_ns);
void hs_progress_resumed(struct hs_progress *progress, int64_t now_ns);

bool hs_progress_wants_sample(const struct hs_progress *progress, struct hs_cost cost);
/* Before a launch is held back, and when it is made. */
void hs_progress_expect(struct hs_progress *progress, int64_t cost_ns, int64_t now_ns);
void hs_progress_launched(struct hs_progress *progress, int64_t cost_ns, int64_t now_ns);
/* Returns the cost of the launches since the last sample, which the new one stands for. */
int64_t hs_progress_sampled(struct hs_progress *progress);
void hs_progress_observed(struct hs_progress *progress, struct hs_pending pending, int64_t now_ns);

/* The program starts to wait for the work, and stops, whether or not the work has ended. */
void hs_progress_watch(struct hs_progress *progress, int64_t now_ns);
void hs_progress_watched(struct hs_progress *progress, int64_t now_ns);
/* A query has found the work unfinished. */
void hs_progress_running(struct hs_progress *progress, int64_t now_ns);
void hs_progress_ended(struct hs_progress *progress, int64_t now_ns);

/* How long to sleep before the next look, to see the end of the work in time. */
int64_t hs_progress_nap_ns(const struct hs_progress *progress, int64_t now_ns);
/* The same, to launch more before the work runs out. */
int64_t hs_progress_deep_nap_ns(const struct hs_progress *progress, int64_t now_ns);
