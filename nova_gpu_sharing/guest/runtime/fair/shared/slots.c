// SPDX-License-Identifier: Apache-2.0
#include "fair/shared/slots.h"

#include "fair/policy/costs.h"
#include "fair/shared/report.h"

/* How late a process that waits may be with its step. */
#define SILENT_NS (40 * HS_MS)
#define CHECK_EVERY_NS (10 * HS_MS)

enum { MOST_READS = 8 };

struct hs_slot *hs_slots_find(struct hs_shared_queue *shared, uint64_t registration)
{
	struct hs_registration_copy other;

	HS_FOR_EACH_SLOT(slot, shared)
		if (slot->registration == registration)
			return slot;
	HS_FOR_EACH_SLOT(slot, shared)
		if (!slot->registration)
			return slot;
	HS_FOR_EACH_SLOT(slot, shared)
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
	    now_ns - SILENT_NS < hs_min(slot->due_back_ns, written_ns + HS_LONGEST_TICK_NS))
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
	slot->report = hs_report_of(&other.registration);
	slot->read_ns = now_ns;
	if (checks && has_work_after(slot, now_ns, now_ns) &&
	    now_ns - slot->report.written_ns > SILENT_NS &&
	    hs_process_is_stopped(&other.registration.heading.process))
		slot->stopped_after_ns = slot->report.written_ns;
}

void hs_slots_refresh(struct hs_member *member, const struct hs_slot *own, int64_t now_ns)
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

size_t hs_slots_gather(struct hs_shared_queue *shared, struct hs_demand *demands, int64_t now_ns)
{
	size_t count = 0;

	HS_FOR_EACH_SLOT(slot, shared) {
		if (!slot->registration || !slot->job)
			continue;
		demands[count] = demand_at(slot, now_ns);
		demands[count].launched_ns = advance(&slot->launched_ns, slot->report.launched_ns);
		if (demands[count].progress_ns)
			demands[count].occupied_ns = advance(
				&slot->occupied_ns, hs_report_occupied_ns(&slot->report, now_ns));
		if (need_not_ask(shared, slot))
			demands[count].busy_until_ns = hs_max(demands[count].busy_until_ns, now_ns);
		count++;
	}
	return count;
}
