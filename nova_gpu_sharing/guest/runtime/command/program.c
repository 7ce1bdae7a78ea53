// SPDX-License-Identifier: Apache-2.0
#include "command/program.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/launcher.h"
#include "base/log.h"
#include "base/settings.h"
#include "command/files.h"

/* The program finds an option in its environment. */
static bool set_option(enum hs_key key, const char *text)
{
	const struct hs_setting *setting = &hs_setting_table[key];
	const char *job = getenv(HS_JOB_VARIABLE);

	if (hs_setting_parse(key, text) < 0) {
		hs_log("--%s: '%s' is not %s; give %s", setting->key, text, setting->noun,
		       setting->hint);
		return false;
	}
	/* A share of its own makes it a new job, unless the user chose the job's name. */
	if (setting->is_per_job && job && *job == '@')
		unsetenv(HS_JOB_VARIABLE);
	return !setenv(setting->variable, text, 1);
}

static bool name_job(void)
{
	const char *job = getenv(HS_JOB_VARIABLE);
	/* With the time, since process ids come round again. */
	const struct hs_path own = hs_path("@%d-%" PRIx64, getpid(), hs_clock_ns(CLOCK_REALTIME));
	const uint64_t launch = hs_launch_id();
	const struct hs_path name = launch ? hs_path("@%" PRIx64, launch) : own;

	return (job && *job) || !setenv(HS_JOB_VARIABLE, name.text, 1);
}

/* Takes "NAME VALUE" or "NAME=VALUE" off the arguments. */
static const char *take_value(char ***arguments, const char *name)
{
	const char *option = **arguments;
	const size_t length = strlen(name);

	if (strncmp(option, name, length) || (option[length] && option[length] != '='))
		return NULL;
	++*arguments;
	if (option[length])
		return option + length + 1;
	return **arguments && strcmp(**arguments, "--") ? *(*arguments)++ : "";
}

char **hs_program_options(char **arguments, const char **timeline)
{
	const char *value;

	while (*arguments && **arguments == '-' && strcmp(*arguments, "--")) {
		if ((value = take_value(&arguments, "--policy"))) {
			if (!set_option(HS_POLICY, value))
				return NULL;
		} else if ((value = take_value(&arguments, "--weight"))) {
			if (!set_option(HS_WEIGHT, value))
				return NULL;
		} else if ((value = take_value(&arguments, "--gpu-memory"))) {
			if (!set_option(HS_GPU_MEMORY, value))
				return NULL;
		} else if (timeline && (value = take_value(&arguments, "--timeline"))) {
			*timeline = value;
		} else {
			hs_log("'%s' is not an option here; see 'hybrid-sync --help'", *arguments);
			return NULL;
		}
	}
	arguments += *arguments && !strcmp(*arguments, "--");
	if (*arguments)
		return name_job() ? arguments : NULL;
	hs_log("no program given; end the line with '-- COMMAND'");
	return NULL;
}

int hs_program_exec(char **command)
{
	execvp(*command, command);
	hs_log("cannot run '%s': %m", *command);
	return errno == ENOENT ? 127 : 126;
}
