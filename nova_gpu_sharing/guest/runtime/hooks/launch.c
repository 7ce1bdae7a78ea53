// SPDX-License-Identifier: Apache-2.0
#include "hooks/launch.h"

#include "hooks/capture.h"
#include "hooks/work.h"
#include "os/clock.h"
#include "policy/backlog.h"
#include "record/steps.h"

/* The longest that the GPU can go hungry when a rest was a mistake. */
#define CHECK_EVERY_NS HS_MS

static _Thread_local struct hs_backlog backlog;

/* Returns whether the stream ran dry. */
static bool rest(struct hs_target stream, int64_t until_ns)
{
	struct hs_probe probe;

	if (!hs_probe_open(&probe, stream))
		return false;
	while (!hs_capture_is_open()) {
		if (!hs_probe_is_busy(&probe))
			return true;

		const int64_t now_ns = hs_now_ns();

		if (now_ns >= until_ns)
			break;
		hs_capture_sleep_until(hs_min(until_ns, now_ns + CHECK_EVERY_NS));
	}
	return false;
}

int64_t hs_launch_before(CUstream stream, uint64_t what, uint64_t size)
{
	if (hs_recording)
		hs_step_launch(stream);
	if (hs_work_launched(what, size) < HS_BACKLOG_LAUNCHES || hs_policy != HS_ADAPTIVE)
		return 0;
	return hs_backlog_wants_timing(&backlog) ? hs_now_ns() : 0;
}

void hs_launch_after(struct hs_target stream, int64_t started_ns)
{
	const int64_t now_ns = hs_now_ns();
	const int64_t rest_ns = hs_backlog_launched(&backlog, started_ns, now_ns);

	if (!rest_ns || !hs_capture_enter())
		return;
	if (hs_recording)
		hs_step_wait_begin(HS_FULL_QUEUE, NULL);
	if (rest(stream, now_ns + rest_ns))
		hs_backlog_starved(&backlog);
	hs_capture_exit();
	if (hs_recording)
		hs_step_wait_end();
}
