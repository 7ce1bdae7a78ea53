// SPDX-License-Identifier: Apache-2.0
#include "fair/shared/ruling.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "base/sleep.h"
#include "fair/shared/queue_file.h"
#include "fair/shared/report.h"

/* How late a job that launches may learn that another wants the GPU. */
#define LOOK_EVERY_NS (8 * HS_MS)
#define LOOK_BESIDE_SLEEPERS_NS (100 * HS_US)

static uint64_t who_need_not_ask(const struct hs_queue *queue)
{
	if (!queue->count)
		return 0;
	if (!hs_queue_has_weights(queue))
		return HS_UNWEIGHTED;
	return queue->count == 1 ? queue->jobs[0].id : 0;
}

void hs_ruling_announce(struct hs_shared_queue *shared)
{
	struct hs_queue *queue = &shared->queue;
	const uint64_t free_for = who_need_not_ask(queue);

	if (free_for)
		memset(queue, 0, offsetof(struct hs_queue, jobs));
	shared->checksum = hs_queue_file_checksum(queue);

	const uint64_t digest =
		hs_hash(hs_hash(hs_hash(free_for, queue->holder), (uint64_t)queue->turn_end_ns),
			(uint64_t)queue->has_sleepers);

	shared->ruling = (struct hs_ruling){free_for,		queue->holder,
					    queue->turn_end_ns, queue->has_sleepers,
					    queue->count,	(unsigned int)digest};
}

static void plan_look(struct hs_member *member, int64_t now_ns)
{
	HS_PUT(member->next_look_ns,
	       now_ns + (HS_GET(member->ruling.has_sleepers) ? LOOK_BESIDE_SLEEPERS_NS
							     : LOOK_EVERY_NS));
}

void hs_ruling_adopt(struct hs_member *member, const struct hs_ruling *ruling)
{
	member->ruling.has_sleepers = ruling->has_sleepers;
	member->ruling.turn_end_ns =
		hs_shifted(ruling->turn_end_ns, member->registration->clock_offset_ns);
	member->ruling.holder = ruling->holder;
	member->ruling.free_for = ruling->free_for;
	member->ruling.jobs = ruling->jobs;
	member->ruling.digest = ruling->digest;

	const int64_t now_ns = hs_now_ns();

	member->next_read_ns = now_ns + LOOK_EVERY_NS;
	plan_look(member, now_ns);
}

void hs_shared_queue_look(struct hs_member *member)
{
	const int saved_errno = errno;
	struct hs_ruling ruling = {0};

	hs_registration_renew(member->registration, hs_now_ns());
	if (member->alarm)
		hs_queue_file_read_start(member->registration->gpu, &ruling, sizeof(ruling));
	hs_ruling_adopt(member, &ruling);
	errno = saved_errno;
}

void hs_shared_queue_look_if_due(struct hs_member *member)
{
	const int64_t now_ns = hs_now_ns();

	if (now_ns < HS_GET(member->next_look_ns))
		return;

	const struct hs_shared_queue *mapped = member->mapped;

	/* The mapped file may have been replaced, so it is read by name from time to time. */
	if (mapped && now_ns < HS_GET(member->next_read_ns) &&
	    hs_shared_word_is(&mapped->ruling.digest, HS_GET(member->ruling.digest)))
		plan_look(member, now_ns);
	else
		hs_shared_queue_look(member);
}
