// SPDX-License-Identifier: Apache-2.0
/*
 * Much code could go round in a circle and never does, such as the retry of an atomic update.
 * A copy of it would only add its calls to a hot path. So a changed loop has to be seen to wait.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A loop is known by the instruction that was changed. With too many at once, it passes. */
void hs_probation_begin(uintptr_t loop);
/* For a loop that has waited, or has been put back. This uses only the general registers. */
void hs_probation_end(uintptr_t loop);
bool hs_probation_goes_on(uintptr_t loop);
