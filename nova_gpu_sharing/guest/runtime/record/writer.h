// SPDX-License-Identifier: Apache-2.0
/* A process's way into the recording. */
#pragma once

#include "record/recording.h"

/* NULL unless the program runs under 'hybrid-sync report'. */
extern struct hs_recording *hs_recording;

void hs_recording_open(void);

/* The GPU is in use at this time. */
void hs_recording_touch(int64_t now_ns);

/* Adds to the calling thread's timeline. */
void hs_recording_add(enum hs_activity activity, int64_t start_ns, int64_t end_ns);
