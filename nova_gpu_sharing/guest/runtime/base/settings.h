// SPDX-License-Identifier: Apache-2.0
/* The settings in force: from the environment, then /etc, then the flavor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HS_POLICY_VARIABLE "HYBRID_SYNC_POLICY"
#define HS_THREADS_VARIABLE "HYBRID_SYNC_THREADS"
#define HS_DISABLE_VARIABLE "HYBRID_SYNC_DISABLE"
/* The processes that agree on this, and on their weight and cap, are one job. */
#define HS_JOB_VARIABLE "HYBRID_SYNC_JOB"
#define HS_CONFIG_FILE "/etc/hybrid-sync.conf"
#define HS_FLAVOR_DIRECTORY "/run/hybrid-sync"
#define HS_FLAVOR_FILE HS_FLAVOR_DIRECTORY "/flavor"
/*
 * Where jobs meet to share a GPU; see HS_CONTAINER_SHARED_DIRECTORY for containers.
 * Whoever needs it first creates it, as any user, so open it with O_NOFOLLOW | O_DIRECTORY.
 * It is not sticky, so that any job can clear away what a killed one left. Root should make it
 * its own before binding it: logind's RemoveIPC deletes a user's, and would orphan the mount.
 */
#define HS_SHARED_DIRECTORY "/dev/shm/hybrid-sync"
#define HS_SHARED_DIRECTORY_MODE 0777

#define HS_POLICY_CHOICES "adaptive, poll-then-block, block or spin"
#define HS_THREADS_CHOICES "all, known or off"

/* Weights are in hundredths. */
#define HS_WEIGHT_ONE 100
#define HS_MOST_WEIGHT (1000 * HS_WEIGHT_ONE)
#define HS_MOST_BYTES (INT64_C(1) << 50)

enum hs_policy { HS_ADAPTIVE, HS_POLL_THEN_BLOCK, HS_BLOCK, HS_SPIN };
/* Which threads that spin on the CPU are made to sleep. */
enum hs_threads { HS_THREADS_OFF, HS_THREADS_KNOWN, HS_THREADS_ALL };

enum hs_key {
	HS_DISABLE,
	HS_POLICY,
	/* Off, whatever was set, if the runtime is disabled or the policy is spin. */
	HS_THREADS,
	/* Outside 'run' too. They then start late, so that is the tenant's choice. */
	HS_POOLS_SLEEP,
	/* These are in hundredths, bytes and nanoseconds. The first two are 0 for none. */
	HS_WEIGHT,
	HS_GPU_MEMORY,
	HS_SLICE,
	HS_KEYS
};

struct hs_setting {
	/* Its names in the environment, /etc and the flavor; NULL where it cannot be set. */
	const char *variable, *key, *flavor_key;
	/* Takes clean text, and returns -1 for a bad value. */
	int64_t (*parse)(const char *text);
	const char *default_text;
	/* For "... is not NOUN; set HINT". */
	const char *noun, *hint;
	/* A user's or group's section may set it, and a bad value leaves the next in force. */
	bool is_per_job;
};

struct hs_settings {
	int64_t values[HS_KEYS];
	/* Where each was set, or empty; and whether a bad value there gave the default. */
	char sources[HS_KEYS][64];
	bool was_bad[HS_KEYS];
};

/* How much to read. Each way does all that the one before does. */
enum hs_reading {
	/* Says nothing, and leaves out what is per job, so that no user has to be looked up. */
	HS_QUIETLY,
	/* Reports each bad setting in one line on stderr. */
	HS_FOR_THE_INSTANCE,
	HS_FOR_THIS_JOB,
	/* Also checks the sections that are for other users. */
	HS_AUDIT,
};

extern const struct hs_setting hs_setting_table[HS_KEYS];
/* Each binary fills this once, as it starts. */
extern struct hs_settings hs_settings;

struct hs_settings hs_settings_read(const char *config_file, const char *flavor_file,
				    enum hs_reading reading);
void hs_settings_load(enum hs_reading reading);

/* Takes text as people type it. Returns -1 for a bad value. */
int64_t hs_setting_parse(enum hs_key key, const char *text);
const char *hs_policy_name(int64_t policy);
