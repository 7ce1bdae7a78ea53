// SPDX-License-Identifier: Apache-2.0
/* A job's weight and memory cap: from the environment, or the defaults in /etc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HS_WEIGHT_VARIABLE "HYBRID_SYNC_WEIGHT"
#define HS_MEMORY_VARIABLE "HYBRID_SYNC_GPU_MEMORY"
#define HS_SLICE_VARIABLE "HYBRID_SYNC_SLICE"
/* The processes that agree on this, and on the settings, are one job. */
#define HS_JOB_VARIABLE "HYBRID_SYNC_JOB"

/* Weights are in hundredths. */
#define HS_WEIGHT_ONE 100
#define HS_MOST_WEIGHT (1000 * HS_WEIGHT_ONE)
#define HS_MOST_BYTES (INT64_C(1) << 50)

enum hs_share_key { HS_WEIGHT, HS_GPU_MEMORY, HS_SLICE, HS_SHARE_KEYS };

struct hs_share_setting {
	const char *key;
	const char *variable;
	/* For "... is not NOUN; give HINT". */
	const char *noun;
	const char *hint;
};

extern const struct hs_share_setting hs_share_settings[HS_SHARE_KEYS];

struct hs_share {
	/* Hundredths, bytes and nanoseconds. The first two are 0 for none. */
	int64_t values[HS_SHARE_KEYS];
	/* Where each was set, or empty. */
	char sources[HS_SHARE_KEYS][320];
};

/*
 * Reports each bad setting in one line on stderr, and goes on without it. It
 * asks the system about users and groups only if the file names some. To audit
 * is to check the sections that are for others too.
 */
struct hs_share hs_share_load(const char *config_file, bool audit);

bool hs_share_parse(enum hs_share_key key, const char *text, int64_t *value);
