// SPDX-License-Identifier: Apache-2.0
#pragma once

/* A wait has returned: the frees that have run are seen, and the pools shrink if they are set to.
 */
void sim_pools_after_wait(void);
