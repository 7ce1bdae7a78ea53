// SPDX-License-Identifier: Apache-2.0
/* The settings in force: from the environment, then /etc, then the flavor. */
#pragma once

#include <stdbool.h>

#include "policy/policy.h"

#define HS_POLICY_VARIABLE "HYBRID_SYNC_POLICY"
#define HS_THREADS_VARIABLE "HYBRID_SYNC_THREADS"
#define HS_DISABLE_VARIABLE "HYBRID_SYNC_DISABLE"
#define HS_CONFIG_FILE "/etc/hybrid-sync.conf"
#define HS_FLAVOR_DIRECTORY "/run/hybrid-sync"
#define HS_FLAVOR_FILE HS_FLAVOR_DIRECTORY "/flavor"

#define HS_POLICY_CHOICES "adaptive, poll-then-block, block or spin"
#define HS_THREADS_CHOICES "all, known or off"

/* Which threads that spin on the CPU are made to sleep. */
enum hs_threads { HS_THREADS_OFF, HS_THREADS_KNOWN, HS_THREADS_ALL };

struct hs_settings {
	bool disabled;
	enum hs_policy policy;
	/* Where the policy was set, or NULL; and whether the value there was bad. */
	const char *policy_source;
	bool policy_was_bad;
	/* Off, whatever was set, if the runtime is disabled or the policy is spin. */
	enum hs_threads threads;
	bool latency_flavor;
};

/* Reports each bad setting in one line on stderr, and uses its default. */
struct hs_settings hs_settings_load(const char *config_file, const char *flavor_file);
/* The settings in force, for a process that leaves it to another to report bad ones. */
struct hs_settings hs_settings_load_quietly(void);

bool hs_policy_parse(const char *text, enum hs_policy *policy);
const char *hs_policy_name(enum hs_policy policy);
