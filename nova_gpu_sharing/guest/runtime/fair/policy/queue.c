// SPDX-License-Identifier: Apache-2.0
#include "fair/policy/queue.h"

#include "fair/policy/accounts.h"

/* How long a job has to take up a turn that it is given. */
#define GRACE_NS (40 * HS_MS)
/* About one context switch. Were it charged, short turns would lose more than long ones. */
#define SWITCH_NS (150 * HS_US)
/* A waking job cuts a turn short, but not to less than is worth a context switch. */
#define SHORTEST_TURN_NS HS_MS
/* Turns are shorter among so many jobs that a round would take longer. */
#define LONGEST_ROUND_NS (2 * HS_SECOND)
#define LATE_NS HS_MS

enum { TIES_IN_A_TURN = 8 };

/* One step's view: each job's demands as one, in the order of the jobs. */
struct step {
	struct hs_queue *queue;
	struct hs_demand demands[HS_QUEUE_JOBS];
	struct hs_job *holder;
	/* Of the jobs that want the GPU, the two with the lowest tags. */
	const struct hs_job *lowest[2];
	int64_t slice_ns;
	int64_t now_ns;
};

static const struct hs_demand *demand_of(const struct step *step, const struct hs_job *job)
{
	return &step->demands[job - step->queue->jobs];
}

int hs_queue_find(const struct hs_queue *queue, uint64_t job)
{
	for (int i = 0; i < queue->count; i++)
		if (queue->jobs[i].id == job)
			return i;
	return -1;
}

void hs_queue_charge(struct hs_queue *queue, uint64_t job, int64_t used_ns)
{
	const int index = hs_queue_find(queue, job);

	if (index >= 0)
		hs_account_charge(&queue->jobs[index], hs_clamp(used_ns, 0, HS_MOST_DEBT_NS));
}

static void merge(struct step *step, const struct hs_demand *demand)
{
	struct hs_queue *queue = step->queue;
	const bool is_active =
		demand->waiting_ns || demand->is_watched || demand->launched_ns ||
		demand->occupied_ns ||
		hs_max(demand->busy_until_ns, demand->claim_until_ns) >= step->now_ns;
	int index = hs_queue_find(queue, demand->job);

	if (!is_active || (index < 0 && queue->count == HS_QUEUE_JOBS))
		return;
	if (index < 0) {
		index = (int)queue->count++;
		/* It has rested for as long as counts. */
		queue->jobs[index] =
			(struct hs_job){.id = demand->job, .credit_ns = HS_MOST_DEBT_NS};
	}

	struct hs_demand *all = &step->demands[index];

	queue->jobs[index].weight = hs_clamp(demand->weight, 0, HS_MOST_WEIGHT);
	queue->jobs[index].seen_ns = step->now_ns;
	all->job = demand->job;
	all->waiting_ns = hs_max(all->waiting_ns, demand->waiting_ns);
	all->is_watched |= demand->is_watched;
	all->pace = all->pace > demand->pace ? all->pace : demand->pace;
	all->busy_until_ns = hs_max(all->busy_until_ns, demand->busy_until_ns);
	all->claim_until_ns = hs_max(all->claim_until_ns, demand->claim_until_ns);
	all->progress_ns = hs_max(all->progress_ns, demand->progress_ns);
	all->launched_ns += demand->launched_ns;
	all->occupied_ns += demand->occupied_ns;
}

static void remember_paces(struct step *step)
{
	for (int i = 0; i < step->queue->count; i++) {
		if (step->demands[i].job)
			step->queue->jobs[i].pace = step->demands[i].pace;
		step->demands[i].pace = (enum hs_pace)step->queue->jobs[i].pace;
	}
}

static bool claims(const struct step *step, const struct hs_job *job)
{
	return demand_of(step, job)->claim_until_ns > step->now_ns;
}

static bool is_within_share(const struct hs_job *job)
{
	return job->credit_ns > 0;
}

/* Work that is watched without a claim is overdue, and may be waiting for another job. */
static bool wants_gpu(const struct step *step, const struct hs_job *job)
{
	const struct hs_demand *demand = demand_of(step, job);

	return demand->waiting_ns || claims(step, job) ||
	       (job->patience_ns && !demand->is_watched && !is_within_share(job));
}

/* Time that nobody else wanted is free, and a job that rests falls behind only so far. */
static void level_tags(struct step *step)
{
	struct hs_queue *queue = step->queue;
	const struct hs_job **lowest = step->lowest;
	int64_t highest = 0;

	HS_FOR_EACH_JOB(job, queue) {
		highest = hs_max(highest, job->tag);
		if (!wants_gpu(step, job))
			continue;
		if (!lowest[0] || job->tag < lowest[0]->tag)
			lowest[1] = lowest[0], lowest[0] = job;
		else if (!lowest[1] || job->tag < lowest[1]->tag)
			lowest[1] = job;
	}

	const int64_t level = lowest[0] ? hs_max(lowest[0]->tag, 0) : highest;
	const int64_t least =
		queue->count ? -hs_as_tag(queue->jobs, hs_most_credit_ns(queue, queue->jobs)) : 0;

	HS_FOR_EACH_JOB(job, queue)
		job->tag = hs_max(job->tag - level, least);
}

static void forgive_if_coupled(struct step *step)
{
	bool is_coupled = false;

	HS_FOR_EACH_JOB(job, step->queue)
		is_coupled |= demand_of(step, job)->pace == HS_COUPLED;
	if (!is_coupled)
		return;
	HS_FOR_EACH_JOB(job, step->queue) {
		job->tag = 0;
		job->credit_ns = hs_most_credit_ns(step->queue, job);
	}
}

static bool is_starving(const struct step *step, const struct hs_job *job)
{
	const struct hs_demand *demand = demand_of(step, job);

	return demand->waiting_ns >= hs_longest_wait_ns(demand->pace);
}

/* How much more GPU time it has had than the neediest other job. */
static int64_t lead_ns(const struct step *step, const struct hs_job *job)
{
	const struct hs_job *other = step->lowest[step->lowest[0] == job];

	return other && !is_starving(step, job) ? hs_as_time_ns(job, job->tag - other->tag) : 0;
}

/* No turns keep long and loose jobs level with the others, so this does. */
static bool is_far_ahead(const struct step *step, const struct hs_job *job)
{
	const int64_t far_ns =
		demand_of(step, job)->pace == HS_LOOSE ? step->slice_ns / 2 : 2 * step->slice_ns;

	return job->tag > hs_as_tag(job, far_ns) && lead_ns(step, job) > far_ns;
}

static bool needs_turn(const struct step *step, const struct hs_job *job)
{
	const struct hs_demand *demand = demand_of(step, job);

	if (demand->pace == HS_LONG || (!is_within_share(job) && is_far_ahead(step, job)))
		return false;
	return claims(step, job) || (demand->waiting_ns && demand->pace == HS_STEADY);
}

static bool is_in_line(const struct hs_job *job)
{
	return job->state == HS_WOKEN || job->state == HS_QUEUED;
}

static bool keeps_turn(const struct step *step)
{
	const struct hs_job *holder = step->holder;
	const struct hs_demand *demand = demand_of(step, holder);

	HS_FOR_EACH_JOB(job, step->queue)
		if (!is_within_share(holder) && is_within_share(job) && needs_turn(step, job))
			return false;
	if (demand->waiting_ns && demand->claim_until_ns <= holder->since_ns)
		return step->now_ns < holder->since_ns + GRACE_NS;
	return claims(step, holder) && demand->pace != HS_LONG;
}

static void enter(struct step *step, struct hs_job *job, enum hs_job_state state)
{
	job->state = state;
	job->since_ns = step->now_ns;
}

static void form_line(struct step *step)
{
	HS_FOR_EACH_JOB(job, step->queue) {
		if (job == step->holder)
			continue;
		if (!needs_turn(step, job))
			enter(step, job, HS_IDLE);
		else if (!is_in_line(job))
			enter(step, job, job->state == HS_IDLE ? HS_WOKEN : HS_QUEUED);
	}
}

static int64_t rank_of(const struct step *step, const struct hs_job *job)
{
	return is_within_share(job)	? -3 * HS_MOST_TAG
	       : is_starving(step, job) ? -2 * HS_MOST_TAG
					: job->tag;
}

/* The slice is the mean turn. Turns go by weight, so that a round needs one switch for each job. */
static int64_t turn_ns(const struct step *step, const struct hs_job *own)
{
	int64_t weights = 0, active = 0;

	HS_FOR_EACH_JOB(job, step->queue) {
		weights += job->state == HS_IDLE ? 0 : hs_job_weight(job);
		active += job->state != HS_IDLE;
	}

	const int64_t mean_ns = hs_min(step->slice_ns, LONGEST_ROUND_NS / hs_max(active, 1));

	return hs_clamp(mean_ns * active * hs_job_weight(own) / hs_max(weights, 1), mean_ns / 4,
			mean_ns * 2);
}

/* Tags this close are a tie, or their last digits would reshuffle the order in each round. */
static int64_t tie_above(const struct step *step, const struct hs_job *job)
{
	return hs_as_tag(job, turn_ns(step, job) / TIES_IN_A_TURN);
}

/* A tie goes to a job that has just woken, and then to the one that has waited longest. */
static struct hs_job *first_in_line(const struct step *step)
{
	struct hs_job *first = NULL;

	HS_FOR_EACH_JOB(job, step->queue)
		if (is_in_line(job) && (!first || rank_of(step, job) < rank_of(step, first)))
			first = job;
	if (!first)
		return NULL;

	const int64_t most = rank_of(step, first) + tie_above(step, first);

	HS_FOR_EACH_JOB(job, step->queue)
		if (is_in_line(job) && rank_of(step, job) <= most &&
		    (job->state == first->state ? job->since_ns < first->since_ns
						: job->state == HS_WOKEN))
			first = job;
	return first;
}

/* A small overrun comes off the next turn. The tag would settle it too, but only by whole turns. */
static void grant_turn(struct step *step)
{
	struct hs_job *holder = step->holder;
	const int64_t length_ns = turn_ns(step, holder);

	if (holder->state == HS_QUEUED && holder->id != step->queue->holder) {
		holder->tag -= hs_as_tag(holder, SWITCH_NS);
		holder->left_ns += SWITCH_NS;
	}
	if (holder->left_ns < -length_ns / 2 || holder->left_ns > length_ns / 2)
		holder->left_ns = 0;
	holder->left_ns += length_ns;
	enter(step, holder, HS_HOLDING);
	step->queue->turn_end_ns =
		hs_max(step->now_ns, demand_of(step, holder)->busy_until_ns) + holder->left_ns;
}

/* Deciding before the work has ended lets a job that stays first go on without a gap. */
static void renew_turn(struct step *step, const struct hs_job *next)
{
	struct hs_job *holder = step->holder;
	const int64_t free_ns = hs_max(step->now_ns, demand_of(step, holder)->busy_until_ns);
	const int64_t finish_tag = holder->tag + hs_as_tag(holder, free_ns - step->now_ns);

	if (free_ns < step->queue->turn_end_ns || is_far_ahead(step, holder) ||
	    (next && finish_tag + tie_above(step, holder) >= rank_of(step, next)))
		return;
	step->queue->turn_end_ns = free_ns + turn_ns(step, holder);
	holder->left_ns = step->queue->turn_end_ns - step->now_ns;
}

/* A job that has just woken waits only until the holder's tag has reached its own. */
static void shorten_turn(struct step *step)
{
	const struct hs_job *holder = step->holder;

	HS_FOR_EACH_JOB(job, step->queue) {
		const int64_t level_ns =
			step->now_ns + hs_as_time_ns(holder, job->tag - holder->tag);

		if (job->state == HS_WOKEN)
			step->queue->turn_end_ns =
				hs_min(step->queue->turn_end_ns,
				       hs_max(level_ns, holder->since_ns + SHORTEST_TURN_NS));
	}
}

/* If the holder's work is late it may be waiting for this job, and has to be seen to stall. */
static bool may_overlap(const struct step *step, const struct hs_job *job)
{
	if (!step->holder || job == step->holder || lead_ns(step, job))
		return false;

	const struct hs_demand *holders = demand_of(step, step->holder);
	const bool is_late = holders->is_watched && holders->busy_until_ns + LATE_NS < step->now_ns;
	const enum hs_pace pace = demand_of(step, job)->pace;

	return pace == HS_LONG || (pace == HS_LOOSE && !(is_late && job->admission == HS_HELD));
}

static enum hs_admission admission_of(const struct step *step, const struct hs_job *job)
{
	if (is_within_share(job) || may_overlap(step, job))
		return HS_ADMITTED;
	return step->holder || is_far_ahead(step, job) ? HS_HELD : HS_UNLESS_CLAIMED;
}

static void conclude(struct step *step)
{
	struct hs_queue *queue = step->queue;
	const struct hs_job *next = NULL;

	queue->has_sleepers = false;
	HS_FOR_EACH_JOB(job, queue) {
		const struct hs_demand *demand = demand_of(step, job);

		job->admission = admission_of(step, job);
		queue->has_sleepers |=
			demand->pace != HS_LONG && (job->state == HS_IDLE || is_within_share(job));
		job->is_kept =
			demand->waiting_ns && job != step->holder && job->admission == HS_HELD;
		if (job->is_kept && (!next || job->tag < next->tag))
			next = job;
	}

	const struct hs_job *first = first_in_line(step);

	if (first && first->is_kept)
		next = first;
	queue->holder = step->holder ? step->holder->id : 0;
	queue->next = next ? next->id : 0;
	queue->now_ns = step->now_ns;
}

static void forget(struct hs_queue *queue)
{
	int64_t kept = 0;

	HS_FOR_EACH_JOB(job, queue)
		if (queue->now_ns - job->seen_ns < HS_FORGET_NS)
			queue->jobs[kept++] = *job;
	queue->count = kept;
}

void hs_queue_step(struct hs_queue *queue, const struct hs_demand *demands, size_t count,
		   int64_t slice_ns, int64_t now_ns)
{
	struct step step = {
		.queue = queue, .slice_ns = slice_ns, .now_ns = hs_max(now_ns, queue->now_ns)};
	const int holder = hs_queue_find(queue, queue->holder);

	if (!queue->count)
		queue->now_ns = step.now_ns;
	for (size_t i = 0; i < count; i++)
		merge(&step, &demands[i]);
	remember_paces(&step);
	hs_accounts_settle(queue, step.demands, step.now_ns);
	forgive_if_coupled(&step);
	level_tags(&step);
	step.holder = holder < 0 ? NULL : &queue->jobs[holder];
	if (step.holder && !keeps_turn(&step))
		step.holder = NULL;
	form_line(&step);
	if (!step.holder && (step.holder = first_in_line(&step)))
		grant_turn(&step);
	if (step.holder) {
		renew_turn(&step, first_in_line(&step));
		shorten_turn(&step);
	}
	conclude(&step);
	forget(queue);
}

void hs_queue_repair(struct hs_queue *queue, int64_t now_ns)
{
	queue->now_ns = hs_clamp(queue->now_ns, 0, now_ns);
	queue->turn_end_ns = hs_clamp(queue->turn_end_ns, 0, now_ns + 2 * HS_MOST_DEBT_NS);
	queue->count = hs_clamp(queue->count, 0, HS_QUEUE_JOBS);
	HS_FOR_EACH_JOB(job, queue) {
		job->weight = hs_clamp(job->weight, 0, HS_MOST_WEIGHT);
		job->tag = hs_clamp(job->tag, -HS_MOST_TAG, HS_MOST_TAG);
		job->credit_ns = hs_clamp(job->credit_ns, -HS_SECOND, HS_SECOND);
		job->backlog_ns = hs_clamp(job->backlog_ns, 0, HS_MOST_DEBT_NS);
		job->patience_ns = hs_clamp(job->patience_ns, 0, HS_SECOND);
		job->recent_ns = hs_clamp(job->recent_ns, 0, 10 * HS_MOST_DEBT_NS);
		job->left_ns = hs_clamp(job->left_ns, -HS_MOST_DEBT_NS, HS_MOST_DEBT_NS);
		job->seen_ns = hs_clamp(job->seen_ns, 0, now_ns);
		job->since_ns = hs_clamp(job->since_ns, 0, now_ns);
		job->pace = hs_clamp(job->pace, HS_LOOSE, HS_COUPLED);
		job->state = hs_clamp(job->state, HS_IDLE, HS_HOLDING);
	}
}

int hs_queue_count_before(const struct hs_queue *queue, const struct hs_job *job)
{
	int count = 0;

	for (int i = 0; i < queue->count; i++)
		count += is_in_line(&queue->jobs[i]) && queue->jobs[i].tag < job->tag;
	return count;
}

bool hs_queue_has_weights(const struct hs_queue *queue)
{
	for (int i = 0; i < queue->count; i++)
		if (queue->jobs[i].weight)
			return true;
	return false;
}
