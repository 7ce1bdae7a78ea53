// SPDX-License-Identifier: Apache-2.0
/* The settings in force: from the environment, then /etc, then the flavor. */
#pragma once

#include <stdbool.h>

#include "policy/policy.h"

#define HS_POLICY_VARIABLE "HYBRID_SYNC_POLICY"
#define HS_DISABLE_VARIABLE "HYBRID_SYNC_DISABLE"
#define HS_CONFIG_FILE "/etc/hybrid-sync.conf"
#define HS_FLAVOR_DIRECTORY "/run/hybrid-sync"
#define HS_FLAVOR_FILE HS_FLAVOR_DIRECTORY "/flavor"

#define HS_POLICY_CHOICES "adaptive, poll-then-block, block or spin"

struct hs_settings {
	bool disabled;
	enum hs_policy policy;
	/* Where the policy was set, or NULL; and whether the value there was bad. */
	const char *policy_source;
	bool policy_was_bad;
};

/* Reports each bad setting in one line on stderr, and uses its default. */
struct hs_settings hs_settings_load(const char *config_file, const char *flavor_file);

bool hs_policy_parse(const char *text, enum hs_policy *policy);
const char *hs_policy_name(enum hs_policy policy);
