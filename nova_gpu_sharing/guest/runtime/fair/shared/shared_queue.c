// SPDX-License-Identifier: Apache-2.0
#include "fair/shared/shared_queue.h"

#include <fcntl.h>

#include "base/sleep.h"
#include "fair/shared/notice.h"
#include "fair/shared/queue_file.h"
#include "fair/shared/report.h"
#include "fair/shared/ruling.h"
#include "fair/shared/slots.h"

/* A process that waits steps this often for each job before it, to show that it is alive. */
#define TICK_NS (10 * HS_MS)
#define LEASE_NS (10 * HS_MS)

/* Settles what the process may do until its next step, and when that is due. */
static void grant_lease(struct hs_member *member, struct hs_slot *own, int64_t now_ns)
{
	const struct hs_queue *queue = &member->copy.queue;
	const int index = hs_queue_find(queue, own->job);
	const struct hs_job *job = index < 0 ? &(struct hs_job){0} : &queue->jobs[index];
	const int64_t credit_ns = hs_max(job->credit_ns, 0);
	const int64_t before = queue->next == own->job ? 0 : hs_queue_count_before(queue, job);

	own->due_back_ns = now_ns + hs_clamp(before * TICK_NS, TICK_NS, HS_LONGEST_TICK_NS);
	own->lease_until_ns = job->admission == HS_HELD ? 0 : now_ns + LEASE_NS;
	member->lease =
		(struct hs_lease){(enum hs_admission)job->admission,
				  now_ns + LEASE_NS + member->registration->clock_offset_ns,
				  own->launched_ns + credit_ns, own->occupied_ns + credit_ns};
}

static bool has_news_for(const struct hs_queue *queue, uint64_t job, uint64_t old_holder,
			 uint64_t old_next)
{
	const int index = hs_queue_find(queue, job);

	return index < 0 || queue->jobs[index].admission != HS_HELD ||
	       (job == queue->holder && job != old_holder) ||
	       (job == queue->next && job != old_next);
}

/* Takes the step in the member's copy, and marks the slots whose processes must be woken. */
static struct hs_decision decide(struct hs_member *member, struct hs_slot *own, int64_t debt_ns,
				 int64_t slice_ns, int64_t now_ns, bool *wakes)
{
	struct hs_shared_queue *shared = &member->copy;
	struct hs_queue *queue = &shared->queue;
	struct hs_demand demands[HS_SLOTS];
	const size_t count = hs_slots_gather(shared, demands, now_ns);

	hs_queue_file_repair(shared, now_ns);

	const uint64_t old_holder = queue->holder, old_next = queue->next;

	hs_queue_charge(queue, member->registration->job, debt_ns);
	hs_queue_step(queue, demands, count, slice_ns, now_ns);

	grant_lease(member, own, now_ns);

	const int holder = hs_queue_find(queue, queue->holder);
	const int64_t offset_ns = member->registration->clock_offset_ns;
	struct hs_decision decision = {
		.has_slot = true,
		.is_next = queue->next == member->registration->job,
		.tick_ns = own->due_back_ns + offset_ns,
		.is_within_share = holder >= 0 && queue->jobs[holder].credit_ns > 0,
		.turn_began_ns = holder < 0 ? 0 : queue->jobs[holder].since_ns + offset_ns,
		.turn_end_ns = queue->turn_end_ns + offset_ns,
	};

	for (size_t i = 0; i < count; i++)
		if (demands[i].job == queue->holder)
			decision.busy_until_ns = hs_max(decision.busy_until_ns,
							demands[i].busy_until_ns + offset_ns);
	hs_ruling_announce(shared);
	HS_FOR_EACH_SLOT(slot, shared) {
		if (slot == own || !slot->registration || !slot->report.waiting_ns ||
		    !has_news_for(queue, slot->job, old_holder, old_next))
			continue;
		slot->due_back_ns = hs_min(slot->due_back_ns, now_ns + TICK_NS);
		wakes[slot - shared->slots] = !atomic_exchange(&slot->woken, 1);
	}
	return decision;
}

static void say_unusable(void)
{
	HS_WEIGHT_NOTICE("cannot use the GPU's queue in " HS_SHARED_DIRECTORY ": %m");
}

static struct hs_decision step_in(struct hs_member *member, int file, int64_t debt_ns,
				  int64_t slice_ns, bool *wakes)
{
	const struct hs_registration *registration = member->registration;
	struct hs_shared_queue *shared = &member->copy;
	const int64_t now_ns = hs_queue_file_lock_and_read(member, file);
	struct hs_slot *own = hs_slots_find(shared, registration->id);

	if (!own) {
		HS_WEIGHT_NOTICE("%d other processes take turns at this GPU, which is the most",
				 HS_SLOTS);
		return (struct hs_decision){0};
	}
	if (own->registration != registration->id) {
		own->launched_ns = registration->report.launched_ns;
		own->occupied_ns = registration->report.occupied_ns;
	}
	*own = (struct hs_slot){registration->id,	    registration->job, registration->weight,
				hs_report_of(registration), own->launched_ns,  own->occupied_ns,
				.due_back_ns = now_ns,	    .read_ns = now_ns};
	hs_slots_refresh(member, own, now_ns);

	const struct hs_decision decision = decide(member, own, debt_ns, slice_ns, now_ns, wakes);

	/* If the lock lapsed, this step is out of date; but a new slot has to be entered. */
	if ((hs_machine_now_ns(member) - now_ns < HS_LOCK_LAPSES_NS || !member->alarm) &&
	    !hs_file_write(file, shared, sizeof(*shared), 0)) {
		say_unusable();
		return (struct hs_decision){0};
	}
	member->alarm = &member->mapped->slots[own - shared->slots].woken;
	hs_ruling_adopt(member, &shared->ruling);
	return decision;
}

struct hs_decision hs_shared_queue_step(struct hs_member *member, int64_t debt_ns, int64_t slice_ns)
{
	struct hs_decision decision = {0};
	bool wakes[HS_SLOTS] = {false};
	struct stat status;

	if (hs_now_ns() < member->retry_ns)
		return decision;
	hs_registration_renew(member->registration, hs_now_ns());

	const int file = hs_queue_file_open(member->registration->gpu, &status);

	if (file >= 0 && hs_queue_file_map(member, file, status.st_ino))
		decision = step_in(member, file, debt_ns, slice_ns, wakes);
	else
		say_unusable();
	if (file >= 0) {
		/* Closing is not enough: the mapping, or a child of fork, may have the file too. */
		hs_file_lock(file, F_UNLCK, 0, 0);
		hs_file_close(file);
	}
	for (int i = 0; i < HS_SLOTS; i++)
		if (wakes[i])
			hs_sleep_shared_interrupt(&member->mapped->slots[i].woken);
	if (!decision.has_slot) {
		member->alarm = NULL;
		member->retry_ns = hs_now_ns() + HS_SECOND;
		hs_ruling_adopt(member, &(struct hs_ruling){0});
	}
	return decision;
}
