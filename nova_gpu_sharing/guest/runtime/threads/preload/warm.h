// SPDX-License-Identifier: Apache-2.0
/* One sleep, in short naps where the core would otherwise go cold. */
#pragma once

#include "threads/budget.h"
#include "threads/preload/wait.h"

/* The bell or a signal ends it early. Returns the time, and tells the budget of a stall. */
int64_t hs_warm_sleep(int64_t now_ns, int64_t until_ns, struct hs_bell bell,
		      struct hs_budget *budget);
