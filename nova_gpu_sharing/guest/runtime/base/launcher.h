// SPDX-License-Identifier: Apache-2.0
/* Launchers give each rank a process group, but ranks wait for each other and are one job. */
#pragma once

#include <stdint.h>

/* The same for all the ranks of one launch, or 0 if this process is not one of several. */
uint64_t hs_launch_id(void);
