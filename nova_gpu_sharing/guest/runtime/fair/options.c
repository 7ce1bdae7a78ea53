// SPDX-License-Identifier: Apache-2.0
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fair/command.h"
#include "os/clock.h"
#include "os/log.h"

bool hs_fair_set_option(enum hs_share_key key, const char *text)
{
	const struct hs_share_setting *setting = &hs_share_settings[key];
	const char *job = getenv(HS_JOB_VARIABLE);
	int64_t value;

	if (!hs_share_parse(key, text, &value)) {
		hs_log("--%s: '%s' is not %s; give %s", setting->key, text, setting->noun,
		       setting->hint);
		return false;
	}
	/* A name that the user chose stays. */
	if (job && *job == '@')
		unsetenv(HS_JOB_VARIABLE);
	return !setenv(setting->variable, text, 1);
}

bool hs_fair_name_job(void)
{
	const char *job = getenv(HS_JOB_VARIABLE);
	char name[48];

	if (job && *job)
		return true;
	/* With the time, since process ids come round again. */
	snprintf(name, sizeof(name), "@%d-%" PRIx64, getpid(), hs_clock_ns(CLOCK_REALTIME));
	return !setenv(HS_JOB_VARIABLE, name, 1);
}
