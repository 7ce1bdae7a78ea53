// SPDX-License-Identifier: Apache-2.0
/* What the hybrid-sync command does for fair sharing. */
#pragma once

#include <stdbool.h>

#include "settings/share.h"

/* Passes the value of --weight or --gpu-memory on, as a new job's. Reports a bad one. */
bool hs_fair_set_option(enum hs_share_key key, const char *text);

/* Names the job that is about to start, unless it is part of one. */
bool hs_fair_name_job(void);

/* Prints nothing while there is no weight and no cap. */
void hs_fair_print_status(void);
