// SPDX-License-Identifier: Apache-2.0
#include "fair/shared/shared_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "base/sleep.h"
#include "fair/policy/progress.h"
#include "fair/shared/notice.h"

#define MODE 0666

/* A step takes microseconds, so whoever has had the lock this long has been stopped. */
#define LOCK_LAPSES_NS (5 * HS_MS)
#define LOCK_SPIN_NS (30 * HS_US)
/* A process that waits steps this often for each job before it, to show that it is alive. */
#define TICK_NS (10 * HS_MS)
#define LONGEST_TICK_NS (400 * HS_MS)
#define LEASE_NS (10 * HS_MS)
/* How late it may be. */
#define SILENT_NS (40 * HS_MS)
#define CHECK_EVERY_NS (10 * HS_MS)
/* How late a job that launches may learn that another wants the GPU. */
#define LOOK_EVERY_NS (8 * HS_MS)
#define LOOK_BESIDE_SLEEPERS_NS (100 * HS_US)

enum { MOST_READS = 8 };

#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define PUT(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define FOR_EACH(slot, shared) \
	for (struct hs_slot *slot = (shared)->slots; slot < (shared)->slots + HS_SLOTS; slot++)

struct hs_file_name hs_shared_queue_name(const unsigned char gpu[16])
{
	struct hs_file_name name;
	uint64_t halves[2];

	memcpy(halves, gpu, sizeof(halves));
	snprintf(name.text, sizeof(name), HS_QUEUE_PREFIX "%d.%016" PRIx64 "%016" PRIx64, HS_LAYOUT,
		 halves[0], halves[1]);
	return name;
}

/* A file that is missing reads as zeroes. */
static void read_start(const unsigned char gpu[16], void *bytes, size_t size)
{
	struct stat status;
	const int file = hs_file_open(hs_shared_queue_name(gpu).text, O_RDONLY, MODE, &status);

	memset(bytes, 0, size);
	if (file < 0)
		return;
	hs_file_read(file, bytes, size);
	hs_file_close(file);
}

static int64_t machine_now_ns(const struct hs_member *member)
{
	return hs_now_ns() - member->registration->clock_offset_ns;
}

/* Either may be garbage. */
static int64_t shifted(int64_t time_ns, int64_t by_ns)
{
	return (int64_t)((uint64_t)time_ns + (uint64_t)by_ns);
}

static struct hs_report report_of(const struct hs_registration *registration)
{
	const struct hs_report *report = &registration->report;
	const int64_t back_ns = -hs_max(registration->clock_offset_ns, -HS_NEVER);

	return (struct hs_report){report->waiting_ns,
				  shifted(report->busy_until_ns, back_ns),
				  shifted(report->claim_until_ns, back_ns),
				  report->pace,
				  report->is_watched,
				  shifted(report->progress_ns, back_ns),
				  shifted(report->written_ns, back_ns),
				  report->launched_ns,
				  report->occupied_ns};
}

/* The report's total, carried on to the present. */
static int64_t occupied_by_ns(const struct hs_report *report, int64_t now_ns)
{
	const int64_t from_ns = hs_clamp(GET(report->written_ns), 0, now_ns);
	const int64_t until_ns = GET(report->is_watched) ? now_ns : GET(report->claim_until_ns);

	return shifted(GET(report->occupied_ns), hs_clamp(until_ns, from_ns, now_ns) - from_ns);
}

static void plan_look(struct hs_member *member, int64_t now_ns)
{
	PUT(member->next_look_ns,
	    now_ns + (GET(member->ruling.has_sleepers) ? LOOK_BESIDE_SLEEPERS_NS : LOOK_EVERY_NS));
}

static void adopt(struct hs_member *member, const struct hs_ruling *ruling)
{
	member->ruling.has_sleepers = ruling->has_sleepers;
	member->ruling.turn_end_ns =
		shifted(ruling->turn_end_ns, member->registration->clock_offset_ns);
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
		read_start(member->registration->gpu, &ruling, sizeof(ruling));
	adopt(member, &ruling);
	errno = saved_errno;
}

void hs_shared_queue_look_if_due(struct hs_member *member)
{
	const int64_t now_ns = hs_now_ns();

	if (now_ns < GET(member->next_look_ns))
		return;

	const struct hs_shared_queue *mapped = member->mapped;

	/* The mapped file may have been replaced, so it is read by name from time to time. */
	if (mapped && now_ns < GET(member->next_read_ns) &&
	    hs_shared_word_is(&mapped->ruling.digest, GET(member->ruling.digest)))
		plan_look(member, now_ns);
	else
		hs_shared_queue_look(member);
}

int64_t hs_shared_queue_occupied_ns(const struct hs_member *member, int64_t now_ns)
{
	return occupied_by_ns(&member->registration->report, now_ns);
}

int64_t hs_shared_queue_credit_ns(const struct hs_member *member, int64_t now_ns)
{
	const struct hs_report *report = &member->registration->report;

	return hs_min(member->lease.most_launched_ns - GET(report->launched_ns),
		      member->lease.most_occupied_ns - occupied_by_ns(report, now_ns));
}

void hs_shared_queue_tell(struct hs_member *member, const struct hs_demand *demand, int64_t now_ns)
{
	struct hs_report *report = &member->registration->report;

	PUT(report->occupied_ns, occupied_by_ns(report, now_ns));
	PUT(report->launched_ns, demand->launched_ns);
	PUT(report->busy_until_ns, demand->busy_until_ns);
	PUT(report->claim_until_ns, demand->claim_until_ns);
	PUT(report->progress_ns, demand->progress_ns);
	PUT(report->pace, demand->pace);
	PUT(report->is_watched, demand->is_watched);
	PUT(report->written_ns, now_ns);
	atomic_store_explicit(&report->waiting_ns, demand->waiting_ns, memory_order_release);
}

/* Whatever else has the name is replaced. If that is a new queue, its maker opens ours next. */
static int open_queue(const unsigned char gpu[16], struct stat *status)
{
	const struct hs_file_name name = hs_shared_queue_name(gpu);

	for (int tries = 4;; tries--) {
		int file = hs_file_open(name.text, O_RDWR, MODE, status);

		if (file >= 0 || !tries)
			return file;
		if (errno != ENOENT)
			hs_sleep_without_alarm(hs_now_ns() + LOCK_SPIN_NS);
		if (tries < 4 && (errno == EINVAL || errno == EACCES || errno == EAGAIN))
			hs_file_remove(name.text);
		if ((file = hs_file_create(name.text)) >= 0) {
			fchmod(file, MODE);
			hs_file_close(file);
		} else if (errno != EEXIST) {
			return -1;
		}
	}
}

/* The address stays the same, since another thread may be about to sleep there. */
static bool map(struct hs_member *member, int file, ino_t inode)
{
	if (member->mapped && member->mapped_inode == inode)
		return true;

	const struct hs_file_name passing = hs_registration_passing_name(member->registration);
	struct stat status;
	const int linked =
		hs_file_link(hs_shared_queue_name(member->registration->gpu).text, passing.text)
			? hs_file_open(passing.text, O_RDONLY, MODE, &status)
			: -1;
	void *mapped =
		mmap(member->mapped, sizeof(*member->mapped), PROT_READ,
		     MAP_SHARED | (member->mapped ? MAP_FIXED : 0), linked < 0 ? file : linked, 0);

	hs_file_remove(passing.text);
	if (linked >= 0)
		hs_file_close(linked);
	member->mapped = mapped == MAP_FAILED ? NULL : mapped;
	member->mapped_inode = linked < 0 ? inode : status.st_ino;
	if (member->mapped)
		madvise(mapped, sizeof(*member->mapped), MADV_DONTFORK);
	return member->mapped;
}

/*
 * The bytes that are locked stand for the time for which the lock is good. So it lapses by
 * itself: later ranges do not overlap it. Returns when it was taken, or given up on.
 */
static int64_t lock(const struct hs_member *member, int file)
{
	const int64_t started_ns = machine_now_ns(member);

	for (int64_t now_ns = started_ns;; now_ns = machine_now_ns(member)) {
		if (hs_file_lock(file, F_WRLCK, now_ns, LOCK_LAPSES_NS) || errno != EAGAIN)
			return machine_now_ns(member);
		if (now_ns - started_ns > 2 * LOCK_LAPSES_NS)
			return now_ns;
		/* Ever longer, or a crowd would keep the lock's owner off the CPUs. */
		if (now_ns - started_ns > LOCK_SPIN_NS)
			hs_sleep_without_alarm(hs_now_ns() + now_ns - started_ns);
	}
}

static uint64_t checksum(const struct hs_queue *queue)
{
	const size_t jobs = (size_t)hs_clamp(queue->count, 0, HS_QUEUE_JOBS);
	const size_t size = offsetof(struct hs_queue, jobs) + jobs * sizeof(struct hs_job);
	uint64_t sum = 0, word;

	for (size_t offset = 0; offset < size; offset += sizeof(word)) {
		memcpy(&word, (const char *)queue + offset, sizeof(word));
		sum = hs_hash(sum, word);
	}
	return sum;
}

/* A queue that is damaged, or half written, becomes empty. */
static bool repair(struct hs_shared_queue *shared, int64_t now_ns)
{
	const bool is_whole = checksum(&shared->queue) == shared->checksum;

	if (!is_whole)
		memset(&shared->queue, 0, offsetof(struct hs_queue, jobs));
	hs_queue_repair(&shared->queue, now_ns);
	return is_whole;
}

/* A step whose lock has lapsed may be writing still, and its queue must not pass for damaged. */
static int64_t lock_and_read(struct hs_member *member, int file)
{
	struct hs_shared_queue *shared = &member->copy;

	for (int tries = 3;; tries--) {
		const int64_t now_ns = lock(member, file);

		hs_file_read(file, shared, sizeof(*shared));
		if (!tries || !shared->checksum || checksum(&shared->queue) == shared->checksum)
			return now_ns;
		hs_sleep_without_alarm(hs_now_ns() + LOCK_LAPSES_NS);
	}
}

static struct hs_slot *find_slot(struct hs_shared_queue *shared, uint64_t registration)
{
	struct hs_registration_copy other;

	FOR_EACH(slot, shared)
		if (slot->registration == registration)
			return slot;
	FOR_EACH(slot, shared)
		if (!slot->registration)
			return slot;
	FOR_EACH(slot, shared)
		if (hs_registration_read(slot->job, slot->registration, &other) == HS_GONE)
			return slot;
	return NULL;
}

/* What a slot says counts only for a limited time after it was written. */
static struct hs_demand demand_at(const struct hs_slot *slot, int64_t now_ns)
{
	const struct hs_report *report = &slot->report;
	const int64_t written_ns = report->written_ns;
	struct hs_demand demand = {.job = slot->job, .weight = slot->weight};

	if (written_ns <= 0 || written_ns > now_ns + SILENT_NS ||
	    written_ns == slot->stopped_after_ns)
		return demand;
	demand.progress_ns = hs_clamp(report->progress_ns, 1, written_ns);
	if (report->waiting_ns > 0 &&
	    now_ns - SILENT_NS < hs_min(slot->due_back_ns, written_ns + LONGEST_TICK_NS))
		demand.waiting_ns = report->waiting_ns;
	demand.pace = (enum hs_pace)hs_clamp(report->pace, HS_LOOSE, HS_COUPLED);
	demand.is_watched = report->is_watched;
	demand.busy_until_ns = hs_clamp(report->busy_until_ns, 0, written_ns + HS_MOST_COST_NS);
	demand.claim_until_ns = hs_clamp(report->claim_until_ns, 0, written_ns + HS_MOST_COST_NS);
	return demand;
}

static bool has_work_after(const struct hs_slot *slot, int64_t time_ns, int64_t now_ns)
{
	const struct hs_demand demand = demand_at(slot, now_ns);

	return demand.is_watched || hs_max(demand.claim_until_ns, demand.busy_until_ns) > time_ns;
}

static bool need_not_ask(const struct hs_shared_queue *shared, const struct hs_slot *slot)
{
	return shared->ruling.free_for == hs_free_for(slot->job, slot->weight);
}

/* Only a process that may launch, or has work in hand, has news that it took no step to tell. */
static bool may_have_news(const struct hs_shared_queue *shared, const struct hs_slot *slot,
			  int64_t now_ns)
{
	return need_not_ask(shared, slot) || slot->lease_until_ns > slot->read_ns ||
	       has_work_after(slot, slot->read_ns, now_ns);
}

static void refresh(struct hs_slot *slot, bool checks, int64_t now_ns)
{
	struct hs_registration_copy other;
	const enum hs_life life = hs_registration_read(slot->job, slot->registration, &other);

	if (life == HS_GONE)
		*slot = (struct hs_slot){0};
	if (life != HS_ALIVE)
		return;
	slot->report = report_of(&other.registration);
	slot->read_ns = now_ns;
	if (checks && has_work_after(slot, now_ns, now_ns) &&
	    now_ns - slot->report.written_ns > SILENT_NS &&
	    hs_process_is_stopped(&other.registration.heading.process))
		slot->stopped_after_ns = slot->report.written_ns;
}

/* The holder's are read at every step. The others take turns, so that a step stays short. */
static void refresh_slots(struct hs_member *member, const struct hs_slot *own, int64_t now_ns)
{
	struct hs_shared_queue *shared = &member->copy;
	const bool checks = now_ns - member->checked_ns >= CHECK_EVERY_NS;
	const uint64_t first = shared->last_read + 1;
	int reads = 0;

	if (checks)
		member->checked_ns = now_ns;
	for (uint64_t i = 0; i < HS_SLOTS; i++) {
		struct hs_slot *slot = &shared->slots[(first + i) % HS_SLOTS];

		if (slot == own || !slot->registration)
			continue;
		if (slot->job == shared->ruling.holder) {
			refresh(slot, checks, now_ns);
		} else if (reads < MOST_READS && may_have_news(shared, slot, now_ns)) {
			refresh(slot, checks, now_ns);
			shared->last_read = first + i;
			reads++;
		}
	}
}

static int64_t advance(int64_t *counted_ns, int64_t total_ns)
{
	const int64_t growth_ns = (int64_t)((uint64_t)total_ns - (uint64_t)*counted_ns);

	*counted_ns = total_ns;
	return hs_clamp(growth_ns, 0, HS_MOST_COST_NS);
}

/* A job that need not ask for turns does not report, so it counts as busy. */
static size_t gather(struct hs_shared_queue *shared, struct hs_demand *demands, int64_t now_ns)
{
	size_t count = 0;

	FOR_EACH(slot, shared) {
		if (!slot->registration || !slot->job)
			continue;
		demands[count] = demand_at(slot, now_ns);
		demands[count].launched_ns = advance(&slot->launched_ns, slot->report.launched_ns);
		if (demands[count].progress_ns)
			demands[count].occupied_ns =
				advance(&slot->occupied_ns, occupied_by_ns(&slot->report, now_ns));
		if (need_not_ask(shared, slot))
			demands[count].busy_until_ns = hs_max(demands[count].busy_until_ns, now_ns);
		count++;
	}
	return count;
}

static uint64_t who_need_not_ask(const struct hs_queue *queue)
{
	if (!queue->count)
		return 0;
	if (!hs_queue_has_weights(queue))
		return HS_UNWEIGHTED;
	return queue->count == 1 ? queue->jobs[0].id : 0;
}

static void announce(struct hs_shared_queue *shared)
{
	struct hs_queue *queue = &shared->queue;
	const uint64_t free_for = who_need_not_ask(queue);

	if (free_for)
		memset(queue, 0, offsetof(struct hs_queue, jobs));
	shared->checksum = checksum(queue);

	const uint64_t digest =
		hs_hash(hs_hash(hs_hash(free_for, queue->holder), (uint64_t)queue->turn_end_ns),
			(uint64_t)queue->has_sleepers);

	shared->ruling = (struct hs_ruling){free_for,		queue->holder,
					    queue->turn_end_ns, queue->has_sleepers,
					    queue->count,	(unsigned int)digest};
}

/* Settles what the process may do until its next step, and when that is due. */
static void grant_lease(struct hs_member *member, struct hs_slot *own, int64_t now_ns)
{
	const struct hs_queue *queue = &member->copy.queue;
	const int index = hs_queue_find(queue, own->job);
	const struct hs_job *job = index < 0 ? &(struct hs_job){0} : &queue->jobs[index];
	const int64_t credit_ns = hs_max(job->credit_ns, 0);
	const int64_t before = queue->next == own->job ? 0 : hs_queue_count_before(queue, job);

	own->due_back_ns = now_ns + hs_clamp(before * TICK_NS, TICK_NS, LONGEST_TICK_NS);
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
	const size_t count = gather(shared, demands, now_ns);

	repair(shared, now_ns);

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
	announce(shared);
	FOR_EACH(slot, shared) {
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
	const int64_t now_ns = lock_and_read(member, file);
	struct hs_slot *own = find_slot(shared, registration->id);

	if (!own) {
		HS_WEIGHT_NOTICE("%d other processes take turns at this GPU, which is the most",
				 HS_SLOTS);
		return (struct hs_decision){0};
	}
	if (own->registration != registration->id) {
		own->launched_ns = registration->report.launched_ns;
		own->occupied_ns = registration->report.occupied_ns;
	}
	*own = (struct hs_slot){registration->id,	 registration->job, registration->weight,
				report_of(registration), own->launched_ns,  own->occupied_ns,
				.due_back_ns = now_ns,	 .read_ns = now_ns};
	refresh_slots(member, own, now_ns);

	const struct hs_decision decision = decide(member, own, debt_ns, slice_ns, now_ns, wakes);

	/* If the lock lapsed, this step is out of date; but a new slot has to be entered. */
	if ((machine_now_ns(member) - now_ns < LOCK_LAPSES_NS || !member->alarm) &&
	    !hs_file_write(file, shared, sizeof(*shared), 0)) {
		say_unusable();
		return (struct hs_decision){0};
	}
	member->alarm = &member->mapped->slots[own - shared->slots].woken;
	adopt(member, &shared->ruling);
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

	const int file = open_queue(member->registration->gpu, &status);

	if (file >= 0 && map(member, file, status.st_ino))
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
		adopt(member, &(struct hs_ruling){0});
	}
	return decision;
}

void hs_shared_queue_read(const unsigned char gpu[16], struct hs_shared_queue *copy)
{
	const int64_t offset_ns = hs_process_clock_offset_ns();
	int tries = 0;

	do
		read_start(gpu, copy, sizeof(*copy));
	while (!repair(copy, hs_now_ns() - offset_ns) && ++tries < 10);
	if (hs_now_ns() - offset_ns - copy->queue.now_ns > HS_FORGET_NS)
		copy->queue.count = 0;
}
