// SPDX-License-Identifier: Apache-2.0
#include "fair/standing.h"

#include "fair/shared/notice.h"

/* How far a job may launch ahead of the GPU, and so how long it takes to give it up. */
#define DEPTH_NS (8 * HS_MS)
/* Less beside an idle job, which may want the GPU back at any moment. */
#define DEPTH_BESIDE_SLEEPERS_NS (600 * HS_US)
/* More for a job that is not to be slowed. */
#define DEPTH_OUT_OF_TURN_NS (50 * HS_MS)

/* A sample is waited for this long, and four times what is queued before it. */
#define PATIENCE_NS (250 * HS_MS)

void hs_tell_claiming(struct hs_gpu *gpu, int64_t claim_until_ns, int64_t now_ns)
{
	const struct hs_progress *progress = &gpu->progress;
	const struct hs_demand demand = {
		.waiting_ns = gpu->waiting ? hs_max(now_ns - gpu->waiting_since_ns, 1) : 0,
		.busy_until_ns = progress->busy_until_ns,
		.claim_until_ns = claim_until_ns,
		.pace = hs_progress_pace(progress),
		.is_watched = progress->watchers && !progress->is_quiet,
		.progress_ns = progress->progress_ns,
		.launched_ns = progress->launched_ns};

	gpu->progress.jobs = gpu->member.ruling.jobs;
	gpu->has_claimed &= gpu->member.registration->report.claim_until_ns > now_ns;
	hs_shared_queue_tell(&gpu->member, &demand, now_ns);
}

void hs_tell(struct hs_gpu *gpu, int64_t now_ns)
{
	hs_tell_claiming(gpu, hs_progress_claim_until_ns(&gpu->progress), now_ns);
}

struct hs_pending hs_collect(struct hs_gpu *gpu, int64_t now_ns)
{
	return hs_samples_collect(&gpu->samples, &gpu->costs, &gpu->progress,
				  hs_shared_queue_occupied_ns(&gpu->member, now_ns));
}

void hs_describe_sample(struct hs_gpu *gpu, struct hs_sample *sample, void *stream, int64_t now_ns)
{
	sample->stream = stream;
	sample->covers_ns = hs_progress_sampled(&gpu->progress);
	sample->deadline_ns =
		now_ns + PATIENCE_NS + 4 * hs_max(gpu->progress.busy_until_ns - now_ns, 0);
}

struct hs_decision hs_step(struct hs_gpu *gpu)
{
	const int64_t debt_ns = gpu->samples.debt_ns;

	if (gpu->progress.coupling.is_confirmed)
		HS_WEIGHT_NOTICE("this job's work waits for another's, so no job is held back; "
				 "give both the same " HS_JOB_VARIABLE " and weight");
	gpu->samples.debt_ns = 0;
	gpu->has_claimed = true;
	return hs_shared_queue_step(&gpu->member, debt_ns, hs_settings.values[HS_SLICE]);
}

bool hs_holds_turn(const struct hs_gpu *gpu)
{
	return gpu->member.ruling.holder == gpu->member.registration->job;
}

bool hs_claims(const struct hs_gpu *gpu, int64_t now_ns)
{
	return now_ns < hs_progress_claim_until_ns(&gpu->progress);
}

bool hs_is_in_turn(const struct hs_gpu *gpu, int64_t now_ns)
{
	const int64_t end_ns = gpu->member.ruling.turn_end_ns;
	const int64_t start_ns = hs_max(now_ns, gpu->progress.busy_until_ns);

	/* No true turn ends that far ahead. */
	return hs_holds_turn(gpu) && start_ns < end_ns && end_ns < start_ns + HS_SECOND / 2;
}

bool hs_needs_no_turn(const struct hs_gpu *gpu, int64_t now_ns)
{
	const struct hs_lease *lease = &gpu->member.lease;
	const enum hs_admission least = gpu->member.ruling.holder ? HS_ADMITTED : HS_UNLESS_CLAIMED;

	return (now_ns < lease->until_ns && lease->admission >= least) ||
	       hs_shared_queue_credit_ns(&gpu->member, now_ns) > 0 ||
	       now_ns < gpu->no_turns_until_ns;
}

bool hs_owes_step(const struct hs_gpu *gpu, int64_t now_ns)
{
	if (gpu->waiting)
		return false;
	if (!hs_holds_turn(gpu) && !gpu->has_claimed && hs_claims(gpu, now_ns))
		return true;
	return now_ns >= gpu->member.lease.until_ns &&
	       (!hs_holds_turn(gpu) || gpu->member.lease.admission != HS_HELD);
}

int64_t hs_depth_ns(const struct hs_gpu *gpu, int64_t now_ns)
{
	const int64_t credit_ns = hs_shared_queue_credit_ns(&gpu->member, now_ns);

	if (credit_ns > 0)
		return hs_max(credit_ns, DEPTH_OUT_OF_TURN_NS);
	return gpu->member.ruling.has_sleepers && hs_progress_outruns_gpu(&gpu->progress)
		       ? DEPTH_BESIDE_SLEEPERS_NS
		       : DEPTH_NS;
}

bool hs_is_deep(const struct hs_gpu *gpu, int64_t now_ns)
{
	return gpu->progress.busy_until_ns - now_ns > hs_depth_ns(gpu, now_ns);
}
