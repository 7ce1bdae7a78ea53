// SPDX-License-Identifier: Apache-2.0
/*
 * When the GPU really finished, on the host's clock. An event recorded on an idle
 * stream happens at once, which ties the GPU's clock to the host's; a second
 * event goes behind the work. CUPTI would lock out the program's own profiler.
 */
#pragma once

#include "hooks/probe.h"

struct hs_stopwatch;

/* Call before a launch. NULL if the stream is busy, or the driver is before CUDA 12. */
struct hs_stopwatch *hs_stopwatch_start(CUstream stream);

/* Put the second event behind a stream's or a context's work. */
bool hs_stopwatch_mark(struct hs_stopwatch *watch, struct hs_target target);

/* Returns when the marked work ended, or 0 if that is not known. */
int64_t hs_stopwatch_read(struct hs_stopwatch *watch);
void hs_stopwatch_release(struct hs_stopwatch *watch);
