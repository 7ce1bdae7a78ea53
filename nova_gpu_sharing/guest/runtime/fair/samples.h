// SPDX-License-Identifier: Apache-2.0
/*
 * A few launches have a pair of events around them. These give the launch's
 * time on the GPU, and show how far the GPU has got. Events die with their
 * context, so only those of the calling thread's are ever touched.
 */
#pragma once

#include "cuda/probe.h"
#include "fair/policy/progress.h"

enum { HS_SAMPLES = 32 };

struct hs_sample {
	enum { HS_FREE, HS_RESERVED, HS_PENDING } state;
	unsigned long long context;
	CUevent start;
	CUevent end;
	/* Only ever compared. */
	void *stream;
	uint64_t order;
	/* The launch; what is 0 if this only marks the end of the work. */
	uint64_t what;
	uint64_t size;
	int64_t cost_ns;
	/* The process's occupied time at the launch. */
	int64_t occupied_ns;
	/* The cost of all the launches since the sample before. */
	int64_t covers_ns;
	/* It may wait for something that the program has yet to do, so after this nobody waits. */
	int64_t deadline_ns;
	/* The launch took so long to make that the time is not all the GPU's. */
	bool is_doubtful;
};

struct hs_samples {
	struct hs_sample all[HS_SAMPLES];
	uint64_t taken;
	unsigned int pending;
	/* GPU time that neither a cost nor the clock has accounted for. */
	int64_t debt_ns;
};

/* Under the GPU's lock. Returns NULL if none is free. */
struct hs_sample *hs_samples_reserve(struct hs_samples *samples, int64_t now_ns);

/* Outside the lock, since recording an event waits if the driver's queue is full. */
bool hs_sample_start(struct hs_sample *sample, CUstream stream);
bool hs_sample_end(struct hs_sample *sample, struct hs_target target);

/* Under the lock again. */
void hs_samples_commit(struct hs_samples *samples, struct hs_sample *sample, bool recorded);

/* Learns from those that have ended, and corrects the progress. Adds to debt_ns. */
struct hs_pending hs_samples_collect(struct hs_samples *samples, struct hs_costs *costs,
				     struct hs_progress *progress, int64_t occupied_ns);
