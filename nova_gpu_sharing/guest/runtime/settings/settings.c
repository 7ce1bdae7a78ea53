// SPDX-License-Identifier: Apache-2.0
#include "settings/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/log.h"
#include "settings/text.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static const char *const policy_names[] = {
	[HS_ADAPTIVE] = "adaptive",
	[HS_POLL_THEN_BLOCK] = "poll-then-block",
	[HS_BLOCK] = "block",
	[HS_SPIN] = "spin",
};

static const char *const threads_names[] = {
	[HS_THREADS_OFF] = "off",
	[HS_THREADS_KNOWN] = "known",
	[HS_THREADS_ALL] = "all",
};

static const char *const config_keys[] = {"policy", "threads", "weight", "gpu-memory", "slice"};

/* False and true by turns. */
static const char *const switch_names[] = {"0", "1", "no", "yes", "false", "true", "off", "on"};

static int index_in(const char *const *names, size_t count, const char *value)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(names[i], value))
			return (int)i;
	return -1;
}

const char *hs_policy_name(enum hs_policy policy)
{
	return policy_names[policy];
}

bool hs_policy_parse(const char *text, enum hs_policy *policy)
{
	char value[HS_VALUE_SIZE];

	hs_text_clean(value, text, strlen(text));

	const int index = index_in(policy_names, COUNT(policy_names), value);

	if (index >= 0)
		*policy = (enum hs_policy)index;
	return index >= 0;
}

static bool read_variable(const char *name, char value[HS_VALUE_SIZE])
{
	const char *text = secure_getenv(name);

	hs_text_clean(value, text, text ? strlen(text) : 0);
	return *value;
}

static bool is_known(const char *name)
{
	for (size_t i = 0; i < COUNT(config_keys); i++)
		if (hs_text_is_key(name, config_keys[i]))
			return true;
	/* A heading, which is for share.c to judge. */
	return *name == '[';
}

/* The last line wins. A flavor may hold keys that a later release defines. */
static bool read_file(const char *path, const char *wanted, bool strict, char found[HS_VALUE_SIZE])
{
	char *line = NULL, key[HS_VALUE_SIZE], value[HS_VALUE_SIZE];
	size_t size = 0;
	FILE *file = fopen(path, "re");

	*found = '\0';
	if (!file)
		return false;
	while (getline(&line, &size, file) >= 0) {
		if (!hs_text_split(line, key, value))
			continue;
		if (!strcmp(key, wanted))
			strcpy(found, value);
		else if (strict && !is_known(key))
			hs_log("%s: ignoring the unknown setting '%s'; write 'policy = VALUE', or "
			       "likewise threads, weight, gpu-memory or slice",
			       path, key);
	}
	free(line);
	fclose(file);
	return *found;
}

static bool read_disabled(void)
{
	char value[HS_VALUE_SIZE];

	if (!read_variable(HS_DISABLE_VARIABLE, value))
		return false;

	const int index = index_in(switch_names, COUNT(switch_names), value);

	if (index < 0)
		hs_log(HS_DISABLE_VARIABLE ": '%s' is not valid; set 1 or 0. Using 0.", value);
	return index >= 0 && index % 2;
}

static void read_policy(struct hs_settings *settings, const char *config_file,
			const char *flavor_file)
{
	char value[HS_VALUE_SIZE];

	if (read_variable(HS_POLICY_VARIABLE, value))
		settings->policy_source = HS_POLICY_VARIABLE;
	else if (read_file(config_file, "policy", true, value))
		settings->policy_source = config_file;
	else if (read_file(flavor_file, "sync", false, value))
		settings->policy_source = "the flavor";
	else
		return;

	settings->policy_was_bad = !hs_policy_parse(value, &settings->policy);
	if (settings->policy_was_bad)
		hs_log("%s: '%s' is not a policy; set " HS_POLICY_CHOICES ". Using adaptive.",
		       settings->policy_source, value);
}

static enum hs_threads read_threads(const char *config_file)
{
	char value[HS_VALUE_SIZE];
	const bool in_variable = read_variable(HS_THREADS_VARIABLE, value);

	if (!in_variable && !read_file(config_file, "threads", false, value))
		return HS_THREADS_ALL;

	const int index = index_in(threads_names, COUNT(threads_names), value);

	if (index >= 0)
		return (enum hs_threads)index;
	hs_log("%s: '%s' is not valid for threads; set " HS_THREADS_CHOICES ". Using all.",
	       in_variable ? HS_THREADS_VARIABLE : config_file, value);
	return HS_THREADS_ALL;
}

struct hs_settings hs_settings_load(const char *config_file, const char *flavor_file)
{
	struct hs_settings settings = {.disabled = read_disabled(), .policy = HS_ADAPTIVE};
	char value[HS_VALUE_SIZE];

	if (settings.disabled)
		return settings;
	read_policy(&settings, config_file, flavor_file);
	if (settings.policy != HS_SPIN)
		settings.threads = read_threads(config_file);
	settings.latency_flavor =
		read_file(flavor_file, "class", false, value) && !strcmp(value, "latency");
	return settings;
}

struct hs_settings hs_settings_load_quietly(void)
{
	hs_log_mute(true);

	const struct hs_settings settings = hs_settings_load(HS_CONFIG_FILE, HS_FLAVOR_FILE);

	hs_log_mute(false);
	return settings;
}
