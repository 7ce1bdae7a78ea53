// SPDX-License-Identifier: Apache-2.0
#include "threads/preload/wait.h"

#include <dlfcn.h>

#include "os/sleep.h"
#include "policy/hash.h"
#include "policy/wake.h"
#include "threads/limit.h"
#include "threads/naps.h"
#include "threads/preload/kernel.h"

/* Long enough to see, on cold caches, that the wait is over. */
#define GLANCE_NS (2 * HS_US)
#define LEAD_NS (8 * HS_US)
#define PRELUDE_NS (20 * HS_MS)
/* A longer time between two turns was spent off the CPU. */
#define LONGEST_TURN_NS (50 * HS_US)
#define PRESUMED_PARTS 16

enum { PLACES = 8, GROUPS = 64 };

static int (*read_clock)(clockid_t, struct timespec *);
static atomic_bool stopped;

/* The threads that sleep at one place. */
static struct group {
	/* Always zero: a wake-up that is missed costs the rest of one nap. */
	_Alignas(64) atomic_uint bell;
	atomic_uint sleepers;
} groups[GROUPS];

struct history {
	uintptr_t place;
	struct hs_waits waits;
	struct hs_limit limit;
};

static HS_THREAD_LOCAL struct {
	struct history places[PLACES];
	unsigned int next_place;
	struct hs_wake_model wake_model;
	int64_t total_ns;

	uintptr_t place;
	enum hs_wait_proof proof;
	bool was_rung;
	/* Zero until the first turn. */
	int64_t began_ns;
	int64_t poll_until_ns;
	int64_t turned_ns;
	int64_t spun_ns;
	/* The last sleep, as planned and as it was. */
	int64_t slept_ns;
	int64_t alarm_ns;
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
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);

	*(void **)&read_clock = vdso ? dlsym(vdso, "__vdso_clock_gettime") : NULL;
	return read_clock;
}

void hs_wait_stop(void)
{
	stopped = true;
}

int64_t hs_wait_now_ns(void)
{
	struct timespec now = {0};

	if (!atomic_load_explicit(&stopped, memory_order_relaxed))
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
	oldest->waits.count = 0;
	oldest->limit = (struct hs_limit){0};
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

static void sleep_through(struct hs_nap nap, int64_t now_ns)
{
	struct group *ours = group();

	own.slept_ns = now_ns;
	own.alarm_ns = own.began_ns + nap.until_ns;
	ours->sleepers++;
	hs_sleep_until(own.alarm_ns, &ours->bell);
	ours->sleepers--;
	own.turned_ns = own.woke_ns = hs_wait_now_ns();
	own.was_rung = own.woke_ns < own.alarm_ns;
	hs_wake_learn(&own.wake_model, own.alarm_ns - now_ns, own.woke_ns - own.alarm_ns);
	own.poll_until_ns = own.woke_ns + GLANCE_NS;
	if (own.proof == HS_WAIT_PRESUMED && nap.kind == HS_NAP_BLIND)
		own.poll_until_ns += (own.alarm_ns - now_ns) / PRESUMED_PARTS;
}

/* For how long this wait may sleep. */
static int64_t allowance_ns(void)
{
	if (own.proof == HS_WAIT_BOUNDED)
		return hs_limit_allowance_ns(&history()->limit);
	return own.proof == HS_WAIT_PRELUDE ? PRELUDE_NS : HS_NEVER;
}

static bool decide(int64_t now_ns)
{
	const int64_t waited_ns = now_ns - own.began_ns;
	const int64_t delay_ns = hs_wake_delay_ns(&own.wake_model, HS_MS);
	const struct hs_nap nap = hs_nap_next(&history()->waits, waited_ns, delay_ns + LEAD_NS);

	if (waited_ns > allowance_ns()) {
		own.poll_until_ns = HS_NEVER;
		return false;
	}
	if (nap.kind == HS_NAP_POLL) {
		own.poll_until_ns = own.began_ns + nap.until_ns;
		return false;
	}
	sleep_through(nap, now_ns);
	return true;
}

bool hs_wait_turn(int64_t now_ns)
{
	if (!own.began_ns) {
		own.began_ns = own.turned_ns = now_ns;
		own.poll_until_ns = now_ns + HS_NAPS_BRIEF_NS;
		own.spun_ns = 0;
	}
	own.spun_ns += hs_min(now_ns - own.turned_ns, LONGEST_TURN_NS);
	own.turned_ns = now_ns;
	return now_ns >= own.poll_until_ns && decide(now_ns);
}

void hs_wait_end(int64_t ended_ns)
{
	const int64_t began_ns = own.began_ns;

	own.began_ns = 0;
	if (!began_ns || ended_ns < began_ns)
		return;
	own.total_ns += ended_ns - began_ns;
	if (ended_ns - began_ns < HS_NAPS_BRIEF_NS)
		return;
	hs_limit_learn(&history()->limit, ended_ns - began_ns, own.spun_ns);

	const bool overslept = own.woke_ns && ended_ns < own.woke_ns + 2 * GLANCE_NS;

	/* The others are late too, and one call wakes them all. */
	if (overslept && !own.was_rung && group()->sleepers)
		hs_sleep_interrupt(&group()->bell);
	/* It ended at some time in the sleep. To take the waking for it would make that a habit. */
	if (overslept) {
		ended_ns = hs_min(own.woke_ns, own.alarm_ns);
		ended_ns -= (ended_ns - own.slept_ns) / 16;
	}
	hs_waits_add(&history()->waits, ended_ns - began_ns);
}
