// SPDX-License-Identifier: Apache-2.0
/* The environment of a program under 'hybrid-sync run'. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/pool_variables.h"
#include "base/sampling_obstacles.h"
#include "base/settings.h"
#include "command/environment.h"
#include "command/installation.h"

#define MPI_PARAMETER "mpi_yield_when_idle"
/* Or a program built with AddressSanitizer refuses to start behind any preloaded library. */
#define ASAN_OPTION "verify_asan_link_order=0"

static bool is_in_environment(const char *name, const void *unused)
{
	(void)unused;
	return getenv(name);
}

static bool set_variables(bool wanted)
{
	for (const struct hs_variable *variable = hs_variables; variable->name; variable++) {
		if (hs_variable_is_ours(variable))
			unsetenv(variable->name);
		if (wanted && !hs_variable_is_taken(variable, is_in_environment, NULL) &&
		    setenv(variable->name, variable->value, 1))
			return false;
	}
	return true;
}

static bool file_sets_mpi(const char *directory, const char *name)
{
	char *text = directory ? hs_read_file(hs_path("%s/%s", directory, name).text) : NULL;
	const bool sets = text && hs_text_sets(MPI_PARAMETER, text);

	free(text);
	return sets;
}

/* Open MPI's idle loop then calls sched_yield. A variable would override its files. */
static bool make_mpi_yield(void)
{
	return getenv("OMPI_MCA_mca_base_param_files") ||
	       file_sets_mpi(getenv("HOME"), ".openmpi/mca-params.conf") ||
	       file_sets_mpi("/etc/openmpi", "openmpi-mca-params.conf") ||
	       !setenv("OMPI_MCA_" MPI_PARAMETER, "1", 0);
}

static bool is_listed(const char *name, const char *item)
{
	const char *list = getenv(name);

	return list && strstr(list, item);
}

static bool append(const char *name, const char *item)
{
	const char *old = getenv(name);
	char *list;

	if (is_listed(name, item))
		return true;
	if (asprintf(&list, "%s%s%s", old ? old : "", old && *old ? ":" : "", item) < 0)
		return false;

	const bool set = !setenv(name, list, 1);

	free(list);
	return set;
}

static bool preload(const char *library)
{
	return append("LD_PRELOAD", hs_preload_entry(library).text);
}

bool hs_preload_runtime(void)
{
	const struct hs_path directory = hs_installed_directory();

	if (access(hs_installed_library(HS_RUN_LIBRARY).text, R_OK))
		hs_log("cannot read %s: %m; install hybrid-sync again",
		       hs_installed_library(HS_RUN_LIBRARY).text);
	else if (strpbrk(directory.text, " :$"))
		hs_log("the loader cannot preload from '%s'; install hybrid-sync under a path with no "
		       "' ', ':' or '$'",
		       directory.text);
	else if (preload(HS_RUN_LIBRARY))
		return true;
	else
		hs_log("cannot set the program's environment: %m");
	return false;
}

/* Why the threads library cannot be preloaded, or NULL. */
static const char *preload_obstacle(void)
{
	if (access(hs_installed_library(HS_THREADS_LIBRARY).text, R_OK))
		return "it is built only for x86-64";
	return hs_seccomp_vet() ? NULL : "a seccomp filter forbids it";
}

bool hs_threads_prepare_run(void)
{
	hs_settings_load(HS_QUIETLY);

	const bool wanted = hs_settings.values[HS_THREADS] != HS_THREADS_OFF;

	/* The library goes last, since it passes some calls straight to the kernel. */
	if (set_variables(wanted) && (!wanted || preload_obstacle() ||
				      (preload(HS_THREADS_LIBRARY) &&
				       append("ASAN_OPTIONS", ASAN_OPTION) && make_mpi_yield())))
		return true;
	hs_log("cannot set the program's environment: %m");
	return false;
}

static void print_loops(void)
{
	const char *obstacle = preload_obstacle();
	const char *scope = is_listed("LD_PRELOAD", HS_THREADS_LIBRARY)
				    ? "in programs started from here"
				    : "only under 'hybrid-sync run'";

	if (obstacle)
		printf("spin loops: left alone (%s)\n", obstacle);
	else if (hs_settings.values[HS_THREADS] == HS_THREADS_KNOWN)
		printf("spin loops: those that yield sleep %s (threads is 'known')\n", scope);
	else if ((obstacle = hs_sampling_obstacle()))
		printf("spin loops: those that yield sleep %s (%s)\n", scope, obstacle);
	else
		printf("spin loops: sleep %s\n", scope);
}

void hs_print_threads(void)
{
	bool any = false;

	if (hs_settings.values[HS_THREADS] == HS_THREADS_OFF) {
		puts("threads: left alone");
		return;
	}
	fputs("threads:", stdout);
	for (const struct hs_variable *variable = hs_variables; variable->name; variable++) {
		if (hs_variable_is_ours(variable))
			printf(" %s=%s", variable->name, variable->value);
		any |= hs_variable_is_ours(variable);
	}
	if (any)
		puts("");
	else if (hs_settings.values[HS_POOLS_SLEEP])
		puts(" no variable of ours here (yours win; a session gets ours when it starts)");
	else
		puts(" pools sleep only under 'hybrid-sync run' (pools is 'spin')");
	print_loops();
}
