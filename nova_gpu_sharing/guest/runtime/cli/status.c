// SPDX-License-Identifier: Apache-2.0
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/stand_in.h"
#include "fair/command.h"
#include "settings/settings.h"
#include "threads/command.h"

static void print_policy(const struct hs_settings *settings)
{
	printf("policy: %s ", hs_policy_name(settings->policy));
	if (settings->policy_was_bad)
		printf("(the default; %s has a bad value)\n", settings->policy_source);
	else if (settings->policy_source)
		printf("(from %s)\n", settings->policy_source);
	else if (access(HS_FLAVOR_FILE, R_OK))
		puts("(the default; 'hybrid-sync read-flavor' has not run since boot)");
	else
		puts("(the default; the flavor sets none)");
}

static const char *scope_of(const struct hs_library *library)
{
	if (!library->found)
		return "not in use (there is no CUDA driver)";
	if (library->is_runtime &&
	    !strcmp(library->path.text, HS_SYSTEM_DIRECTORY "/" HS_DRIVER_NAME))
		return "on for every CUDA program";
	if (library->is_runtime)
		return "on for programs started from here (hybrid-sync run)";
	if (!access(HS_SYSTEM_DIRECTORY "/" HS_DRIVER_NAME, F_OK))
		return "only under 'hybrid-sync run' (the loader finds the driver first; "
		       "check LD_LIBRARY_PATH)";
	return "only under 'hybrid-sync run' (enable hybrid-sync.service for every program)";
}

int hs_status(char **arguments)
{
	const struct hs_settings settings = hs_settings_load(HS_CONFIG_FILE, HS_FLAVOR_FILE);
	const struct hs_library library = hs_library_open(HS_DRIVER_NAME);

	(void)arguments;
	if (settings.disabled) {
		puts("runtime: off (" HS_DISABLE_VARIABLE " is set)");
	} else {
		printf("runtime: %s\n", scope_of(&library));
		print_policy(&settings);
	}
	printf("driver: %s\n", library.found ? library.driver.text : "none");
	hs_threads_print_status(&settings);
	hs_fair_print_status();
	return 0;
}
