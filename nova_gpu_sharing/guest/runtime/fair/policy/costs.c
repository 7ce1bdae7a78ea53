// SPDX-License-Identifier: Apache-2.0
#include "fair/policy/costs.h"

#include "base/hash.h"

enum { WAYS = 4 };

#define ANY_SIZE UINT64_MAX
/* A size that comes again before it is timed may be far larger, and must not flood the queue. */
#define REPEATED_GUESS_NS (500 * HS_US)

/* The entry for a key, or the one of its set that is least worth keeping. */
static struct hs_cost *place_of(struct hs_costs *costs, uint64_t key)
{
	struct hs_cost *set = &costs->entries[key % (HS_COSTS / WAYS) * WAYS], *worst = set;

	for (struct hs_cost *entry = set; entry < set + WAYS; entry++) {
		if (entry->key == key)
			return entry;
		if (entry->samples < worst->samples ||
		    (entry->samples == worst->samples && entry->time_ns < worst->time_ns))
			worst = entry;
	}
	return worst;
}

static uint64_t key_of(uint64_t what, uint64_t size)
{
	return hs_hash(hs_hash(0, what), size);
}

struct hs_cost hs_costs_guess(struct hs_costs *costs, uint64_t what, uint64_t size)
{
	const uint64_t key = key_of(what, size), family_key = key_of(what, ANY_SIZE);
	struct hs_cost *entry = place_of(costs, key);

	if (entry->key == key)
		return *entry;

	const struct hs_cost *family = place_of(costs, family_key);
	const int64_t time_ns = family->key == family_key ? family->time_ns : HS_UNKNOWN_COST_NS;

	*entry = (struct hs_cost){.key = key, .time_ns = hs_max(time_ns, REPEATED_GUESS_NS)};
	return (struct hs_cost){.time_ns = time_ns};
}

static void add(struct hs_costs *costs, uint64_t key, int64_t took_ns)
{
	struct hs_cost *entry = place_of(costs, key);

	if (entry->key != key)
		*entry = (struct hs_cost){.key = key};

	/* The median: a sample may include loading the kernel, or another job's time slice. */
	const int64_t last_ns = entry->samples ? entry->took_ns[0] : took_ns;
	const int64_t older_ns = entry->took_ns[1];

	entry->time_ns = hs_clamp(older_ns, hs_min(last_ns, took_ns), hs_max(last_ns, took_ns));
	entry->took_ns[1] = entry->took_ns[0];
	entry->took_ns[0] = took_ns;
	entry->samples += entry->samples < HS_COST_SAMPLES;
}

void hs_costs_add(struct hs_costs *costs, uint64_t what, uint64_t size, int64_t took_ns)
{
	took_ns = hs_clamp(took_ns, 1, HS_MOST_COST_NS);
	add(costs, key_of(what, size), took_ns);
	add(costs, key_of(what, ANY_SIZE), took_ns);
}
