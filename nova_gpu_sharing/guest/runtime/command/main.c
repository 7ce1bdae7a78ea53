// SPDX-License-Identifier: Apache-2.0
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/settings.h"
#include "command/commands.h"

static const struct command {
	const char *name;
	int (*run)(char **arguments);
	const char *arguments;
	const char *summary;
} commands[] = {
	{"run", hs_run,
	 " [--policy POLICY] [--weight W] [--gpu-memory SIZE] -- COMMAND [ARGUMENT...]",
	 "Run a CUDA program so that it sleeps while it waits for the GPU."},
	{"report", hs_report, " [the options of run] [--timeline FILE] -- COMMAND [ARGUMENT...]",
	 "Run it likewise, then say what it waited for and what to change."},
	{"status", hs_status, "",
	 "Say what is in force and why, for each program that uses a GPU."},
	{"read-flavor", hs_read_flavor, "", "Publish the flavor's settings to all users (root)."},
	{"set-environment", hs_set_environment, "",
	 "With 'pools = sleep', make every program's thread pools sleep (root)."},
	{"activate", hs_activate, "", "Put the runtime before every CUDA program (root)."},
	{"deactivate", hs_deactivate, "", "Undo set-environment and activate (root)."},
	{"find-runc", hs_find_runc, "",
	 "Follow a runc that was installed or removed since (root)."},
	{0},
};

static int help(void)
{
	for (const struct command *command = commands; command->name; command++)
		printf("hybrid-sync %s%s\n    %s\n", command->name, command->arguments,
		       command->summary);
	puts("\nPOLICY is " HS_POLICY_CHOICES ".\n"
	     "Without --policy it comes from " HS_POLICY_VARIABLE ", then " HS_CONFIG_FILE ",\n"
	     "then the flavor. " HS_DISABLE_VARIABLE
	     "=1 turns the runtime off.\n" HS_THREADS_VARIABLE
	     " says which spinning threads sleep: " HS_THREADS_CHOICES ".\n"
	     "\nJobs that want the same GPU get its time in proportion to W, from 0.01 to 1000.\n"
	     "SIZE, such as 512M or 1.5G, caps the job's memory on each GPU.");
	return 0;
}

static bool asks_for_help(const char *argument)
{
	return argument && (!strcmp(argument, "--help") || !strcmp(argument, "-h"));
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		hs_log("no command given; see 'hybrid-sync --help'");
		return HS_EXIT_FAILED;
	}
	if (asks_for_help(argv[1]) || asks_for_help(argv[2]))
		return help();
	if (!strcmp(argv[1], "--version"))
		return puts("hybrid-sync " HS_VERSION) < 0;
	for (const struct command *command = commands; command->name; command++) {
		if (strcmp(argv[1], command->name))
			continue;
		if (!argv[2] || *command->arguments)
			return command->run(argv + 2);
		hs_log("%s takes no arguments; leave out '%s'", argv[1], argv[2]);
		return HS_EXIT_FAILED;
	}
	hs_log("'%s' is not a command; see 'hybrid-sync --help'", argv[1]);
	return HS_EXIT_FAILED;
}
