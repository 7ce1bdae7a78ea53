// SPDX-License-Identifier: Apache-2.0
/* What the command does about spinning threads. Each function reports its own errors. */
#pragma once

#include <stdbool.h>

#include "settings/settings.h"

/* Sets up this process's environment for the program that it is about to become. */
bool hs_threads_prepare_run(void);

/* Gives the variables to every session and service that starts from now on, or takes them away. */
bool hs_threads_set_for_system(bool wanted);

void hs_threads_print_status(const struct hs_settings *settings);
