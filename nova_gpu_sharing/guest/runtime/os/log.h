// SPDX-License-Identifier: Apache-2.0
#pragma once

#include <stdbool.h>

/* Print one line on stderr. Safe while the library loads; keeps errno. */
__attribute__((format(printf, 1, 2))) void hs_log(const char *format, ...);

/* For the whole process, so only while it starts. */
void hs_log_mute(bool muted);
