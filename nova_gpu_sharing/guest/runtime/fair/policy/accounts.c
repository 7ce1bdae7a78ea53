// SPDX-License-Identifier: Apache-2.0
#include "fair/policy/accounts.h"

#define LONGEST_STEP_NS (2 * HS_SECOND)
/* What 'hybrid-sync status' shows as SHARE fades over this time. */
#define FADE_NS (4 * HS_SECOND)
/* A job can save up its share of this much time. */
#define SAVINGS_NS (250 * HS_MS)
#define MOST_PATIENCE_NS (20 * HS_MS)
#define BREAK_NS (2 * HS_MS)

enum {
	/* The driver's switches take the rest while work overlaps; measured on an H100. */
	USEFUL_PER_MILLE = 915,
	/* There are more of them if a job needs only the start of each time slice. */
	BRIEF_PER_MILLE = 875,
	/* So patience leaves the GPU idle for at most this part of the time. */
	BUSY_FOR_EACH_PAUSE = 16,
	/* To spare a loose job less than this part of its time would cost the others more. */
	BEARABLE_PART = 5,
	MILLION = 1000000,
};

int64_t hs_as_tag(const struct hs_job *job, int64_t time_ns)
{
	return hs_clamp(time_ns, 0, HS_MOST_DEBT_NS) * HS_TAG_PER_NS / hs_job_weight(job);
}

int64_t hs_as_time_ns(const struct hs_job *job, int64_t tag)
{
	return hs_clamp(tag, 0, hs_as_tag(job, HS_MOST_DEBT_NS)) * hs_job_weight(job) /
	       HS_TAG_PER_NS;
}

static int64_t all_weights(const struct hs_queue *queue)
{
	int64_t weights = 0;

	for (int i = 0; i < queue->count; i++)
		weights += hs_job_weight(&queue->jobs[i]);
	return weights;
}

static int64_t most_credit_ns(const struct hs_job *job, int64_t weights)
{
	return SAVINGS_NS * hs_job_weight(job) / weights;
}

int64_t hs_most_credit_ns(const struct hs_queue *queue, const struct hs_job *job)
{
	return most_credit_ns(job, all_weights(queue));
}

void hs_account_charge(struct hs_job *job, int64_t used_ns)
{
	job->tag = hs_min(job->tag + hs_as_tag(job, used_ns), hs_as_tag(job, HS_MOST_DEBT_NS));
	job->recent_ns += used_ns;
	job->credit_ns -= used_ns;
	job->left_ns -= used_ns;
}

/* As the driver does: equal parts, but none larger than is wanted. Returns what is left. */
static int64_t divide_evenly(int64_t spare_ns, const int64_t *wanted_ns, int64_t *used_ns,
			     int64_t count)
{
	for (;;) {
		int64_t wanting = 0;

		for (int i = 0; i < count; i++)
			wanting += used_ns[i] < wanted_ns[i];
		if (!wanting || spare_ns < wanting)
			return spare_ns;

		const int64_t part_ns = spare_ns / wanting;

		for (int i = 0; i < count; i++) {
			const int64_t given_ns = hs_min(part_ns, wanted_ns[i] - used_ns[i]);

			used_ns[i] += given_ns;
			spare_ns -= given_ns;
		}
	}
}

/*
 * Each job first gets what its costs explain. The rest goes to those that have made no progress
 * for longest, since their kernels are still running. So a job that has the GPU to itself pays by
 * the clock, whatever its costs.
 */
static void estimate_use(struct hs_queue *queue, const struct hs_demand *demands, int64_t *used_ns,
			 int64_t length_ns, int64_t now_ns)
{
	const int64_t count = queue->count;
	int64_t wanted_ns[HS_QUEUE_JOBS] = {0}, oldest_ns = now_ns, users = 0;
	bool some_are_brief = false;

	for (int i = 0; i < count; i++) {
		const struct hs_demand *demand = &demands[i];
		const int64_t busy_ns = hs_min(demand->busy_until_ns - now_ns, 0) + length_ns;

		queue->jobs[i].backlog_ns += demand->launched_ns;
		wanted_ns[i] = hs_clamp(hs_max(busy_ns, demand->occupied_ns), 0,
					queue->jobs[i].backlog_ns);
		users += wanted_ns[i] || demand->occupied_ns;
		some_are_brief |= wanted_ns[i] < demand->occupied_ns / 4;
		if (demand->occupied_ns)
			oldest_ns = hs_min(oldest_ns, demand->progress_ns);
	}

	const int64_t per_mille = users < 2	   ? 1000
				  : some_are_brief ? BRIEF_PER_MILLE
						   : USEFUL_PER_MILLE;
	const int64_t spare_ns =
		divide_evenly(length_ns * per_mille / 1000, wanted_ns, used_ns, count);

	for (int i = 0; i < count; i++)
		if (demands[i].progress_ns <= oldest_ns + (now_ns - oldest_ns) / 2)
			wanted_ns[i] = hs_max(wanted_ns[i], demands[i].occupied_ns);
	divide_evenly(spare_ns, wanted_ns, used_ns, count);
}

/* A loose job does not know how far the GPU has got, while it launches without a break. */
static bool is_at_work(const struct hs_demand *demand, int64_t now_ns)
{
	return demand->is_watched ||
	       (demand->pace == HS_LOOSE && demand->busy_until_ns > demand->progress_ns &&
		now_ns - demand->progress_ns < BREAK_NS);
}

/* Credit breaks even if the job, left to itself, would use just its share. */
static void earn(struct hs_job *job, const struct hs_demand *demand, int64_t due_per_million,
		 int64_t used_ns, int64_t length_ns, int64_t now_ns)
{
	const int64_t occupied_ns =
		job->is_kept ? length_ns : hs_min(demand->occupied_ns, length_ns);
	const int64_t busy_ns = hs_max(used_ns, occupied_ns), idle_ns = length_ns - busy_ns;
	const bool is_loose = demand->pace == HS_LOOSE && !demand->waiting_ns;

	if (is_loose && is_at_work(demand, now_ns)) {
		job->credit_ns += (length_ns - occupied_ns) * due_per_million / MILLION;
		/* It has no pauses, and wants more of the GPU if it loses much to waits. */
		job->patience_ns += demand->occupied_ns - length_ns / BEARABLE_PART;
	} else {
		job->credit_ns += idle_ns * due_per_million / (MILLION - due_per_million);
		job->patience_ns += is_loose ? -BEARABLE_PART * idle_ns
					     : busy_ns / BUSY_FOR_EACH_PAUSE - idle_ns;
	}
}

void hs_accounts_settle(struct hs_queue *queue, const struct hs_demand *demands, int64_t now_ns)
{
	const int64_t length_ns = hs_min(now_ns - queue->now_ns, LONGEST_STEP_NS);
	const int64_t weights = all_weights(queue);
	int64_t used_ns[HS_QUEUE_JOBS] = {0};

	estimate_use(queue, demands, used_ns, length_ns, now_ns);
	for (int i = 0; i < queue->count; i++) {
		struct hs_job *job = &queue->jobs[i];
		const struct hs_demand *demand = &demands[i];
		const int64_t most_ns = most_credit_ns(job, weights);
		const int64_t due_per_million =
			1000 * USEFUL_PER_MILLE * hs_job_weight(job) / weights;

		job->recent_ns -= job->recent_ns / HS_US * length_ns / (FADE_NS / HS_US);
		hs_account_charge(job, used_ns[i]);
		job->backlog_ns = hs_max(job->backlog_ns - used_ns[i], 0);
		if (!is_at_work(demand, now_ns))
			job->backlog_ns =
				hs_clamp(demand->busy_until_ns - now_ns, 0, job->backlog_ns);
		earn(job, demand, due_per_million, used_ns[i], length_ns, now_ns);
		job->credit_ns = hs_clamp(job->credit_ns, -most_ns, most_ns);
		job->patience_ns = hs_clamp(job->patience_ns, 0, MOST_PATIENCE_NS);
	}
}
