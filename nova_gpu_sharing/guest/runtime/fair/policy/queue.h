// SPDX-License-Identifier: Apache-2.0
/*
 * Who may launch on one GPU: start-time fair queuing after FairGV (Hong, Spence and
 * Nikolopoulos, 2017), for jobs that want more than their share. It knows no clock, driver or
 * transport, and its state is plain numbers that may be copied anywhere.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/settings.h"

#define HS_QUEUE_JOBS 128
/* A job that has wanted nothing for this long leaves the queue. */
#define HS_FORGET_NS HS_SECOND

/* How a job uses the GPU. Of several processes, the one that is last here counts. */
enum hs_pace {
	/* The CPU is slower than the GPU, and seldom waits for it. Others can fill the gaps. */
	HS_LOOSE,
	/* It keeps the GPU busy, or waits for it so often that a context switch would hurt. */
	HS_STEADY,
	/* One launch is as long as a turn, so others must run beside it. */
	HS_LONG,
	/* Its work waits for another job's, so nobody can be held back. */
	HS_COUPLED,
};

/* Whatever the tags say, a job that has waited this long goes next. */
static inline int64_t hs_longest_wait_ns(enum hs_pace pace)
{
	return (pace == HS_LONG ? 60 : 10) * HS_SECOND;
}

/* What one part of a job, such as a process, says of itself. */
struct hs_demand {
	/* Never 0. */
	uint64_t job;
	/* 0 if the job has none; it then counts as HS_WEIGHT_ONE. */
	int64_t weight;
	/* For how long it has had something to submit that it may not; or 0. */
	int64_t waiting_ns;
	/* When the work that it has submitted should end. */
	int64_t busy_until_ns;
	/* Until when it would be slowed by others' work, if it says no more. */
	int64_t claim_until_ns;
	enum hs_pace pace;
	/* A thread waits for work that has not ended. */
	bool is_watched;
	/* When it last launched, or saw work end. */
	int64_t progress_ns;
	/* Since the last step: the cost of its launches, and how long it claimed or watched. */
	int64_t launched_ns;
	int64_t occupied_ns;
};

enum hs_job_state { HS_IDLE, HS_WOKEN, HS_QUEUED, HS_HOLDING };

/* When a job may launch, turns apart. */
enum hs_admission { HS_HELD, HS_UNLESS_CLAIMED, HS_ADMITTED };

struct hs_job {
	uint64_t id;
	int64_t weight;
	/* GPU time over weight, counted from the lowest tag of the jobs that want the GPU. */
	int64_t tag;
	/* The job is within its share until it has used this much GPU time. */
	int64_t credit_ns;
	/* The cost of launches that the GPU has not had time for yet. */
	int64_t backlog_ns;
	/* It has been so busy that it still wants the GPU after a pause of this length. */
	int64_t patience_ns;
	/* What is left of its turn; below 0 after an overrun. */
	int64_t left_ns;
	/* GPU time, fading over a few seconds. */
	int64_t recent_ns;
	/* When it last wanted the GPU, and entered its state. */
	int64_t seen_ns;
	int64_t since_ns;
	/* Whether the last step kept it waiting. */
	int64_t is_kept;
	/* An enum hs_pace, which is kept through pauses; an hs_job_state; and an hs_admission. */
	int64_t pace;
	int64_t state;
	int64_t admission;
};

/* All zeroes is an empty queue. */
struct hs_queue {
	int64_t now_ns;
	/* The job whose turn it is, and the waiting one that watches for its end; or 0. */
	uint64_t holder;
	uint64_t next;
	/* The holder may submit whatever would start before this. */
	int64_t turn_end_ns;
	/* Whether a job that is not in line may want the GPU at any moment. */
	int64_t has_sleepers;
	int64_t count;
	struct hs_job jobs[HS_QUEUE_JOBS];
};

#define HS_FOR_EACH_JOB(job, queue) \
	for (struct hs_job *job = (queue)->jobs; job < (queue)->jobs + (queue)->count; job++)

/* Charges the time since the last step, and decides who may launch. */
void hs_queue_step(struct hs_queue *queue, const struct hs_demand *demands, size_t count,
		   int64_t slice_ns, int64_t now_ns);

/* Charges GPU time that came to light after it was used. */
void hs_queue_charge(struct hs_queue *queue, uint64_t job, int64_t used_ns);

/* Makes any bytes a queue that the other functions can take. */
void hs_queue_repair(struct hs_queue *queue, int64_t now_ns);

/* The job's place in jobs, or -1. */
int hs_queue_find(const struct hs_queue *queue, uint64_t job);
/* How many jobs in line have a lower tag. */
int hs_queue_count_before(const struct hs_queue *queue, const struct hs_job *job);
bool hs_queue_has_weights(const struct hs_queue *queue);

static inline int64_t hs_job_weight(const struct hs_job *job)
{
	return job->weight ? job->weight : HS_WEIGHT_ONE;
}
