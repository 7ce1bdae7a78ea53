// SPDX-License-Identifier: Apache-2.0
/* Launches: named for the forecast, and timed once the queue may be full. */
#pragma once

#include "hooks/work.h"
#include "os/clock.h"
#include "policy/backlog.h"

/* Returns the time if the launch is to be timed, or 0. */
static inline int64_t hs_launch_before(uint64_t what, uint64_t size)
{
	return hs_work_launched(what, size) >= HS_BACKLOG_LAUNCHES ? hs_now_ns() : 0;
}

/* For a launch that was timed, and succeeded. */
void hs_launch_after(struct hs_target stream, int64_t started_ns);
