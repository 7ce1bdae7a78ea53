// SPDX-License-Identifier: Apache-2.0
#include "os/clock.h"
#include "policy/backlog.h"
#include "tests/check.h"

static struct hs_backlog backlog;

/* Returns how many of the launches were followed by a rest. */
static int launch(int count, int64_t took_ns, bool starves)
{
	int rests = 0;

	while (count--) {
		if (hs_backlog_launched(&backlog, took_ns)) {
			hs_backlog_rested(&backlog, starves);
			rests++;
		}
	}
	return rests;
}

TEST(quick_launches_never_rest)
{
	CHECK_EQUAL(launch(10000, 4 * HS_US, false), 0);
}

TEST(lone_slow_launches_never_rest)
{
	for (int i = 0; i < 20; i++)
		CHECK_EQUAL(launch(1, 4 * HS_MS, false) + launch(1000, 4 * HS_US, false), 0);
}

TEST(repeated_stalls_rest_for_a_small_part_of_the_queue)
{
	launch(HS_BACKLOG_STALLS, 100 * HS_US, false);
	CHECK_WITHIN(hs_backlog_launched(&backlog, 100 * HS_US), HS_MS, 128 * 100 * HS_US);
}

TEST(one_long_kernel_among_short_ones_does_not_lengthen_the_rest)
{
	launch(HS_BACKLOG_STALLS, 20 * HS_US, false);
	CHECK_EQUAL(hs_backlog_launched(&backlog, 100 * HS_MS), HS_MS);
}

TEST(rests_that_starve_the_gpu_become_rare)
{
	CHECK_WITHIN(launch(100000, 100 * HS_US, true), 1, 30);
}
