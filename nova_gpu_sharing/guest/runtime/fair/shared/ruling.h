// SPDX-License-Identifier: Apache-2.0
/* How a step's outcome reaches the processes that are launching. */
#pragma once

#include "fair/shared/shared_queue.h"

/* Makes the ruling and the checksum from the queue. */
void hs_ruling_announce(struct hs_shared_queue *shared);
/* Makes it the member's, by the member's clock. */
void hs_ruling_adopt(struct hs_member *member, const struct hs_ruling *ruling);
