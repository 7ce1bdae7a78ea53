// SPDX-License-Identifier: Apache-2.0
#include "base/wake_delay.h"

#include <stdbool.h>

#include "base/clock.h"

/* Until the machine's own delay has been learnt, which takes some tens of sleeps. */
#define FIRST_GUESS_NS (20 * HS_US)
#define LEAST_DELAY_NS HS_US
/*
 * Anything later is a wait for the CPU. Waking earlier does not cure that: it
 * spends the thread's share on polling, which makes the next wait longer.
 */
#define GREATEST_DELAY_NS (400 * HS_US)

/* Past this, KVM's default halt polling has ended and the host's core may sleep too. */
#define DEEP_NS (200 * HS_US)
/* Short of that by the usual wake-up delay. */
#define SHORT_NAP_NS (150 * HS_US)
#define NOISE_NS (2 * HS_US)
/* The other way is tried for several naps on end, since KVM takes a few to follow. */
#define TRIAL_NS (6 * HS_MS)
#define TRIAL_EVERY_NS (256 * HS_MS)

#define GET(field) atomic_load_explicit(&model->field, memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&model->field, value, memory_order_relaxed)

static int class_of(int64_t sleep_ns)
{
	return (sleep_ns >= 50 * HS_US) + (sleep_ns >= DEEP_NS);
}

int64_t hs_wake_delay_ns(const struct hs_wake_model *model, int64_t sleep_ns)
{
	const int64_t delay_ns = GET(delay_ns[class_of(sleep_ns)]);

	return delay_ns ? delay_ns : FIRST_GUESS_NS;
}

/* Neighbours make some wake-ups late, but an idle core makes nearly all the long ones so. */
static void learn_depth(struct hs_wake_model *model, int64_t sleep_ns, int64_t late_ns)
{
	const int64_t old_ns = (sleep_ns < DEEP_NS ? GET(shallow_ns) : GET(deep_ns)) ?: late_ns;
	const int64_t new_ns = old_ns + (late_ns > old_ns ? old_ns / 32 : -old_ns / 16);

	if (sleep_ns < DEEP_NS)
		SET(shallow_ns, new_ns);
	else
		SET(deep_ns, new_ns);
}

void hs_wake_learn(struct hs_wake_model *model, int64_t sleep_ns, int64_t late_ns)
{
	int64_t delay_ns = hs_wake_delay_ns(model, sleep_ns);

	/* Somebody else had the core. */
	if (late_ns > GREATEST_DELAY_NS)
		SET(deep_ns, GET(shallow_ns));
	if (late_ns < 0 || late_ns > GREATEST_DELAY_NS)
		return;
	SET(slept_ns, GET(slept_ns) + hs_min(sleep_ns, HS_MS));
	/* Steps of four up to one down settle on the 80th percentile. */
	delay_ns += late_ns > delay_ns ? delay_ns / 8 : -delay_ns / 32;
	SET(delay_ns[class_of(sleep_ns)], hs_max(delay_ns, LEAST_DELAY_NS));
	learn_depth(model, sleep_ns, hs_max(late_ns, LEAST_DELAY_NS));
}

int64_t hs_wake_nap_ns(const struct hs_wake_model *model, int64_t left_ns, int64_t clock_ns)
{
	const bool is_idle = GET(shallow_ns) && GET(deep_ns) > GET(shallow_ns) * 3 / 2 + NOISE_NS;
	const bool is_trial = clock_ns % TRIAL_EVERY_NS < TRIAL_NS;

	if (left_ns < DEEP_NS || is_idle == is_trial)
		return left_ns;
	return left_ns / (left_ns / SHORT_NAP_NS + 1);
}

void hs_wake_forget(struct hs_wake_model *model)
{
	for (int i = 0; i < HS_WAKE_CLASSES; i++) {
		const int64_t delay_ns = GET(delay_ns[i]);

		if (delay_ns > FIRST_GUESS_NS)
			SET(delay_ns[i], delay_ns - delay_ns / 1024);
	}
}
