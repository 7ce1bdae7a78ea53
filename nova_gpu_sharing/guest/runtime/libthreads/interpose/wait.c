// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/wait.h"

#include "base/hash.h"
#include "base/sleep.h"
#include "base/team_sleep.h"
#include "base/wake_delay.h"
#include "libthreads/interpose/kernel.h"
#include "libthreads/interpose/sleep.h"
#include "libthreads/interpose/symbols.h"
#include "libthreads/policy/bounded_loop.h"
#include "libthreads/policy/naps.h"
#include "libthreads/policy/poll_budget.h"

/* Polling after a nap: long enough to see, on cold caches, that the wait is over. */
#define GLANCE_NS (2 * HS_US)
/* A longer time between two turns was spent off the CPU. */
#define LONGEST_TURN_NS (50 * HS_US)
/* A loop that only seems to wait runs for this part of each blind nap, in case it works. */
#define PRESUMED_PARTS 16
/* A blind nap that is a smaller part of the wait does not count as making it late. */
#define HARMLESS_PARTS 12

enum { PLACES = 8, GROUPS = 64 };

static int (*read_clock)(clockid_t, struct timespec *);
static atomic_bool is_running;
static _Alignas(64) struct hs_budget budget;

/* The threads that sleep at one place. */
static HS_LARGE struct group {
	/* Always zero: a wake-up that is missed costs the rest of one nap. */
	_Alignas(64) atomic_uint futex;
	atomic_uint sleepers;
} groups[GROUPS];

struct history {
	uintptr_t place;
	struct hs_waits waits;
	struct hs_bounded_loop limit;
};

static HS_THREAD_LOCAL struct {
	struct history places[PLACES];
	unsigned int next_place;
	struct hs_wake_model wake_model;
	int64_t total_ns;

	uintptr_t place;
	enum hs_wait_proof proof;
	struct hs_futex futex;
	/* Zero until the first turn. */
	int64_t began_ns;
	int64_t poll_until_ns;
	int64_t turned_ns;
	int64_t spun_ns;
	/* The last nap, as planned and as it was. */
	struct hs_nap nap;
	int64_t slept_ns;
	int64_t woke_ns;
} own;

/* For tests and benchmarks: the time that this thread has spent in waits that were found. */
HS_EXPORT int64_t hybrid_sync_found_ns(void);

int64_t hybrid_sync_found_ns(void)
{
	return own.total_ns;
}

/* The kernel's own, because the program's may be one that uses other registers. */
bool hs_wait_setup(void)
{
	*(void **)&read_clock = hs_symbol("__vdso_clock_gettime");
	is_running = read_clock;
	return read_clock;
}

void hs_wait_stop(void)
{
	is_running = false;
}

int64_t hs_wait_now_ns(void)
{
	struct timespec now = {0};

	if (atomic_load_explicit(&is_running, memory_order_acquire))
		read_clock(CLOCK_MONOTONIC, &now);
	return now.tv_sec * HS_SECOND + now.tv_nsec;
}

static struct history *history(void)
{
	for (int i = 0; i < PLACES; i++)
		if (own.places[i].place == own.place)
			return &own.places[i];

	struct history *oldest = &own.places[own.next_place++ % PLACES];

	oldest->place = own.place;
	oldest->waits.count = oldest->waits.missed = 0;
	oldest->limit = (struct hs_bounded_loop){0};
	return oldest;
}

static struct group *group(void)
{
	return &groups[hs_hash(0, own.place) % GROUPS];
}

void hs_wait_begin(uintptr_t place, enum hs_wait_proof proof)
{
	own.place = place;
	own.proof = proof;
	own.began_ns = own.woke_ns = 0;
}

static void sleep_through(struct hs_nap nap, int64_t now_ns, int64_t waited_ns)
{
	/* Not from own.began_ns, which a wait in a signal handler may just have changed. */
	const int64_t alarm_ns = now_ns + hs_min(nap.until_ns - waited_ns, HS_WAIT_LONGEST_NAP_NS);
	const struct hs_futex futex =
		own.proof == HS_WAIT_WOKEN
			? own.futex
			: (struct hs_futex){&group()->futex, 0, &group()->sleepers};

	own.turned_ns = own.woke_ns = hs_sleep_in_naps(now_ns, alarm_ns, futex, &budget);
	own.nap = nap;
	own.slept_ns = now_ns;
	hs_wake_learn(&own.wake_model, alarm_ns - now_ns, own.woke_ns - alarm_ns);
	own.poll_until_ns = own.woke_ns + GLANCE_NS;
	if (own.proof >= HS_WAIT_PRESUMED && nap.kind == HS_NAP_BLIND)
		own.poll_until_ns += (alarm_ns - now_ns) / PRESUMED_PARTS;
}

/* A library's pool has many short waits at each place, which a wide margin polls through. */
static int64_t margin_ns(void)
{
	return hs_min(hs_budget_margin_ns(&budget),
		      own.proof == HS_WAIT_WOKEN ? HS_NEVER
						 : hs_waits_greatest_margin_ns(&history()->waits));
}

static bool decide(int64_t now_ns)
{
	const int64_t waited_ns = now_ns - own.began_ns;
	const bool is_backed_off = hs_budget_is_backed_off(&budget, now_ns);
	/* Ranks cannot wake each other, so longer naps would add up. They only lose the margin. */
	const struct hs_nap_conditions conditions = {
		.delay_ns = hs_wake_delay_ns(&own.wake_model, HS_MS),
		.margin_ns = is_backed_off ? 0 : margin_ns(),
		.expects_stalls = is_backed_off,
		.is_backed_off = is_backed_off && own.proof < HS_WAIT_PRESUMED,
		.may_serve = own.proof == HS_WAIT_PRESUMED_ALONE,
		.is_woken = own.proof == HS_WAIT_WOKEN,
		.skips_polling = hs_budget_skips_polling(&budget, now_ns),
	};

	if (own.proof == HS_WAIT_BOUNDED &&
	    waited_ns > hs_bounded_loop_allowance_ns(&history()->limit)) {
		own.poll_until_ns = HS_NEVER;
		return false;
	}

	const struct hs_nap nap = hs_nap_next(&history()->waits, waited_ns, &conditions);

	if (nap.kind == HS_NAP_POLL) {
		own.poll_until_ns = own.began_ns + nap.until_ns;
		return false;
	}
	sleep_through(nap, now_ns, waited_ns);
	return true;
}

bool hs_wait_turn(int64_t now_ns)
{
	if (!own.began_ns) {
		own.began_ns = own.turned_ns = now_ns;
		own.poll_until_ns = now_ns + HS_NAPS_BRIEF_NS;
		own.spun_ns = 0;
	}
	if (now_ns - own.turned_ns > LONGEST_TURN_NS)
		hs_budget_note_delay(&budget, own.turned_ns, now_ns);
	own.spun_ns += hs_min(now_ns - own.turned_ns, LONGEST_TURN_NS);
	own.turned_ns = now_ns;
	return now_ns >= own.poll_until_ns && decide(now_ns);
}

/* Returns whether the nap made it late by enough to matter. */
static bool end_overslept(int64_t began_ns)
{
	const int64_t slept_ns = own.slept_ns - began_ns, woke_ns = own.woke_ns - began_ns;
	const bool was_woken = woke_ns < own.nap.until_ns;

	if (own.proof == HS_WAIT_WOKEN) {
		/* It ended one wake-up ago. */
		const int64_t delay_ns = hs_wake_delay_ns(&own.wake_model, HS_MS);

		if (was_woken)
			hs_waits_add(&history()->waits, hs_max(woke_ns - delay_ns, slept_ns));
		else
			hs_waits_add_missed(&history()->waits, &own.nap, slept_ns, woke_ns);
		return true;
	}
	/* The others are late too, and one call wakes them all. */
	if (!was_woken && group()->sleepers)
		hs_sleep_interrupt(&group()->futex);
	hs_waits_add_missed(&history()->waits, &own.nap, slept_ns, woke_ns);
	return own.nap.kind != HS_NAP_BLIND || woke_ns - slept_ns > woke_ns / HARMLESS_PARTS;
}

void hs_wait_end(int64_t ended_ns)
{
	const int64_t began_ns = own.began_ns, length_ns = ended_ns - began_ns;
	bool was_late = false;

	own.began_ns = 0;
	if (!began_ns || length_ns < 0)
		return;
	own.total_ns += length_ns;
	if (length_ns < HS_NAPS_BRIEF_NS)
		return;
	/* When another MPI rank is kept from its CPU, this one sees only a longer wait. */
	if (own.proof >= HS_WAIT_PRESUMED && length_ns > hs_waits_usual_ns(&history()->waits))
		hs_budget_note_delay(&budget, began_ns + hs_waits_usual_ns(&history()->waits),
				     ended_ns);
	hs_bounded_loop_learn(&history()->limit, length_ns, own.spun_ns);
	if (own.woke_ns && ended_ns < own.woke_ns + 2 * GLANCE_NS)
		was_late = end_overslept(began_ns);
	/* A shorter one is polled through in any case, and would crowd out the rest. */
	else if (length_ns >= margin_ns() / 2)
		hs_waits_add(&history()->waits, length_ns);
	hs_budget_note_wait(&budget, was_late, ended_ns);
}

bool hs_wait_for_futex(uintptr_t place, struct hs_futex futex)
{
	const int64_t first_ns = hs_wait_now_ns();
	int64_t now_ns = first_ns;

	hs_wait_begin(place, HS_WAIT_WOKEN);
	own.futex = futex;
	for (; *futex.word == futex.value; now_ns = hs_wait_now_ns()) {
		if (!now_ns || now_ns - first_ns >= HS_WAIT_LONGEST_NAP_NS)
			return false;
		hs_wait_turn(now_ns);
		__builtin_ia32_pause();
	}
	hs_wait_end(now_ns);
	return true;
}

void hybrid_sync_lead_sleep(int64_t until_ns, atomic_uint *alarm)
{
	const int64_t now_ns = hs_wait_now_ns();

	if (now_ns)
		hs_sleep_in_naps(now_ns, until_ns, (struct hs_futex){alarm, 0, NULL}, &budget);
	else
		hs_sleep_until(until_ns, alarm);
}
