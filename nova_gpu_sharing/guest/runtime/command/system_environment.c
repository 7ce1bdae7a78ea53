// SPDX-License-Identifier: Apache-2.0
/* The variables for the whole guest: through PAM for logins and cron, and through systemd. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/pool_variables.h"
#include "base/settings.h"
#include "command/commands.h"
#include "command/environment.h"
#include "command/files.h"

#define ENVIRONMENT_FILE "/etc/environment"
#define PAM_FILE "/etc/security/pam_env.conf"
/* Each release has its own words after this. */
#define MARK "# From hybrid-sync, "
#define HEADING MARK "for 'pools = sleep'. Settings further down win.\n"

bool hs_text_sets(const char *name, const void *text)
{
	const size_t length = strlen(name);

	for (const char *line = text; *line; line += strcspn(line, "\n")) {
		line += strspn(line, " \t\n");
		if (!strncmp(line, "export ", strlen("export ")))
			line += strlen("export ");
		if (!strncmp(line, name, length) && strspn(line + length, " \t="))
			return true;
	}
	return false;
}

static bool is_line(const char *line, const char *wanted)
{
	return !strncmp(line, wanted, strlen(wanted));
}

static struct hs_path line_of(const struct hs_variable *variable)
{
	return hs_path("%s=%s\n", variable->name, variable->value);
}

static bool is_our_line(const char *line)
{
	for (const struct hs_variable *variable = hs_variables; variable->name; variable++)
		if (is_line(line, line_of(variable).text))
			return true;
	return is_line(line, MARK);
}

static void drop_our_lines(char *text)
{
	while (*text) {
		char *next = strchrnul(text, '\n');

		next += *next == '\n';
		if (is_our_line(text))
			memmove(text, next, strlen(next) + 1);
		else
			text = next;
	}
}

static char *with_our_lines(const char *theirs, const char *pam, bool wanted)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	for (const struct hs_variable *variable = hs_variables; variable->name; variable++)
		if (wanted && !hs_variable_is_taken(variable, hs_text_sets, theirs) &&
		    !hs_variable_is_taken(variable, hs_text_sets, pam))
			fprintf(out, "%s%s", ftell(out) ? "" : HEADING, line_of(variable).text);
	fputs(theirs, out);
	if (!fclose(out))
		return text;
	free(text);
	return NULL;
}

static bool set_for_sessions(bool wanted)
{
	char *old = hs_read_file(ENVIRONMENT_FILE), *theirs = old ? strdup(old) : NULL;
	char *pam = theirs ? hs_read_file(PAM_FILE) : NULL, *new = NULL;

	if (theirs) {
		drop_our_lines(theirs);
		new = with_our_lines(theirs, pam ? pam : "", wanted);
	}

	const bool done = new && (!strcmp(old, new) || hs_rewrite_file(ENVIRONMENT_FILE, new));

	if (!done)
		hs_log("cannot update " ENVIRONMENT_FILE ": %m; run this as root");
	free(old);
	free(theirs);
	free(pam);
	free(new);
	return done;
}

static bool set_for_service(const struct hs_variable *variable, const char *listed, bool wanted)
{
	char *theirs = strdup(listed);

	if (!theirs)
		return false;
	drop_our_lines(theirs);
	wanted = wanted && !hs_variable_is_taken(variable, hs_text_sets, theirs);

	const bool present =
		hs_text_sets(variable->name, listed) && !hs_text_sets(variable->name, theirs);

	free(theirs);
	return wanted == present ||
	       !system(hs_path("systemctl %s-environment %s=%s", wanted ? "set" : "unset",
			       variable->name, variable->value)
			       .text);
}

static bool set_for_services(bool wanted)
{
	char *listed = NULL;
	size_t size = 0;

	/* As in an image that is being built. */
	if (access("/run/systemd/system", F_OK))
		return true;

	FILE *listing = popen("systemctl show-environment", "re");
	bool done = listing && getdelim(&listed, &size, '\0', listing) > 0;

	if (listing && pclose(listing))
		done = false;
	for (const struct hs_variable *variable = hs_variables; done && variable->name; variable++)
		done = set_for_service(variable, listed, wanted);
	if (!done)
		hs_log("cannot update systemd's environment; check that 'systemctl "
		       "show-environment' works, and run this as root");
	free(listed);
	return done;
}

bool hs_threads_set_for_system(bool wanted)
{
	const bool sessions = set_for_sessions(wanted);

	return set_for_services(wanted) && sessions;
}

int hs_set_environment(char **arguments)
{
	const int64_t *values = hs_settings.values;

	(void)arguments;
	hs_settings_load(HS_FOR_THE_INSTANCE);

	const bool wanted = values[HS_POOLS_SLEEP] && values[HS_THREADS] != HS_THREADS_OFF;

	return hs_threads_set_for_system(wanted) ? 0 : HS_EXIT_FAILED;
}
