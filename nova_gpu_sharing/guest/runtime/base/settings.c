// SPDX-License-Identifier: Apache-2.0
#include "base/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/section.h"
#include "base/settings_file.h"
#include "base/text.h"

#define VARIABLE_PREFIX "HYBRID_SYNC_"

/* In the order of enum hs_policy. */
static const char *const policy_names[] = {"adaptive", "poll-then-block", "block", "spin", NULL};

static int64_t parse_policy(const char *text)
{
	return hs_text_index(policy_names, text);
}

static int64_t parse_threads(const char *text)
{
	return hs_text_index((const char *[]){"off", "known", "all", NULL}, text);
}

static int64_t parse_switch(const char *text)
{
	const char *const names[] = {"0", "1", "no", "yes", "false", "true", "off", "on", NULL};

	return hs_text_index(names, text) % 2;
}

static int64_t parse_pools(const char *text)
{
	return hs_text_index((const char *[]){"spin", "sleep", NULL}, text);
}

static int64_t within(double number, double least, double most)
{
	return number < least || number > most ? -1 : (int64_t)(number + 0.5);
}

static int64_t parse_weight(const char *text)
{
	const char *unit;
	const double weight = hs_text_number(text, &unit) * HS_WEIGHT_ONE;

	return !strcmp(text, "none") ? 0 : *unit ? -1 : within(weight, 1, HS_MOST_WEIGHT);
}

static int64_t parse_size(const char *text)
{
	return !strcmp(text, "none") ? 0 : within(hs_text_bytes(text), 0x1p20, HS_MOST_BYTES);
}

static int64_t parse_slice(const char *text)
{
	const char *unit;
	const double slice_ns = hs_text_number(text, &unit) * HS_MS;

	return *unit && strcmp(unit, "ms") ? -1 : within(slice_ns, 2 * HS_MS, 100 * HS_MS);
}

const struct hs_setting hs_setting_table[] = {
	[HS_DISABLE] = {HS_DISABLE_VARIABLE, NULL, NULL, parse_switch, "0", "valid", "1 or 0"},
	[HS_POLICY] = {HS_POLICY_VARIABLE, "policy", "sync", parse_policy, "adaptive", "a policy",
		       HS_POLICY_CHOICES},
	[HS_THREADS] = {HS_THREADS_VARIABLE, "threads", NULL, parse_threads, "all",
			"valid for threads", HS_THREADS_CHOICES},
	[HS_POOLS_SLEEP] = {"HYBRID_SYNC_POOLS", "pools", NULL, parse_pools, "spin",
			    "valid for pools", "spin or sleep"},
	[HS_WEIGHT] = {"HYBRID_SYNC_WEIGHT", "weight", NULL, parse_weight, "none", "a weight",
		       "a number from 0.01 to 1000, such as 2 or 0.5, or none", true},
	[HS_GPU_MEMORY] = {"HYBRID_SYNC_GPU_MEMORY", "gpu-memory", NULL, parse_size, "none",
			   "a size", "1M or more with its unit, such as 512M or 1.5G, or none",
			   true},
	[HS_SLICE] = {"HYBRID_SYNC_SLICE", "slice", NULL, parse_slice, "60 ms", "a slice",
		      "from 2 ms to 100 ms", true},
};

struct hs_settings hs_settings;

/* A line's rank is its section. A value wins over lower ranks, and earlier ones of its own. */
enum { VARIABLE_RANK = HS_FOR_USER + 1 };

struct reader {
	struct hs_settings settings;
	enum hs_reading reading;
	unsigned int ranks[HS_KEYS];
	const char *path;
	enum hs_section section;
};

const char *hs_policy_name(int64_t policy)
{
	return policy_names[policy];
}

int64_t hs_setting_parse(enum hs_key key, const char *text)
{
	char clean[HS_VALUE_SIZE];

	hs_text_clean(clean, text, strlen(text));
	/* Text that fills it may have been cut short. */
	return strlen(clean) == HS_VALUE_SIZE - 1 ? -1 : hs_setting_table[key].parse(clean);
}

static void offer(struct reader *reader, enum hs_key key, const char *text, const char *source,
		  unsigned int rank)
{
	const struct hs_setting *setting = &hs_setting_table[key];
	const int64_t value = hs_setting_parse(key, text);

	if (setting->is_per_job ? reader->reading < HS_FOR_THIS_JOB : !*text)
		return;
	if (value < 0 && reader->reading != HS_QUIETLY)
		hs_log("%s: '%s' is not %s; set %s. %s %s.", source, text, setting->noun,
		       setting->hint, setting->is_per_job ? "Ignoring" : "Using",
		       setting->is_per_job ? "it" : setting->default_text);
	if (rank == HS_FOR_OTHERS || rank < reader->ranks[key] ||
	    (value < 0 && setting->is_per_job))
		return;
	reader->ranks[key] = rank;
	reader->settings.values[key] = value < 0 ? setting->parse(setting->default_text) : value;
	reader->settings.was_bad[key] = value < 0;
	snprintf(reader->settings.sources[key], sizeof(*reader->settings.sources), "%s", source);
}

static enum hs_key find_key(const char *name, bool is_flavor)
{
	for (enum hs_key key = 0; key < HS_KEYS; key++) {
		const struct hs_setting *setting = &hs_setting_table[key];

		if (hs_text_is_key(name, is_flavor ? setting->flavor_key : setting->key))
			return key;
	}
	return HS_KEYS;
}

/* It may hold a later release's keys, and a tenant can only override it. */
static void take_flavor_line(void *context, const char *line, const char *place)
{
	struct reader *reader = context;
	char name[HS_VALUE_SIZE], text[HS_VALUE_SIZE];

	(void)place;
	hs_text_split(line, name, text);

	const enum hs_key key = find_key(name, true);

	if (key != HS_KEYS && !reader->ranks[key])
		offer(reader, key, text, "the flavor", HS_FOR_ALL);
}

static void take_setting(struct reader *reader, const char *name, const char *text,
			 const char *place)
{
	const enum hs_key key = find_key(name, false);
	const bool reports = reader->reading != HS_QUIETLY;

	if (key == HS_KEYS) {
		if (reports)
			hs_log("%s: ignoring the unknown setting '%s'; write 'policy = VALUE', "
			       "or likewise threads, pools, weight, gpu-memory or slice",
			       place, name);
	} else if (hs_setting_table[key].is_per_job) {
		if (reader->section != HS_FOR_OTHERS || reader->reading == HS_AUDIT)
			offer(reader, key, text, place, reader->section);
	} else if (reader->section == HS_FOR_ALL) {
		offer(reader, key, text, reader->path, HS_FOR_ALL);
	} else if (reports) {
		hs_log("%s: ignoring '%s', which cannot be set for a user or a group; move it "
		       "above the first section, or set %s in that user's environment",
		       place, name, hs_setting_table[key].variable);
	}
}

/* People also use ';' to put two settings on a line. */
static bool hides_a_setting(const char *comment)
{
	char name[HS_VALUE_SIZE], text[HS_VALUE_SIZE];

	if (*comment != ';')
		return false;
	hs_text_split(comment + 1, name, text);
	return *text && find_key(name, false) != HS_KEYS;
}

static void take_line(void *context, const char *line, const char *place)
{
	struct reader *reader = context;
	const char *start = line + strspn(line, " \t"), *rest = start;
	char name[HS_VALUE_SIZE], text[HS_VALUE_SIZE];

	if (*start == '[')
		reader->section = hs_section_read(&rest, place, reader->reading);

	const char *comment = hs_text_split(rest, name, text);

	if (*name || *text)
		take_setting(reader, name, text, place);
	if (reader->reading != HS_QUIETLY && comment != start && hides_a_setting(comment))
		hs_log("%s: ignoring the setting after ';', which starts a comment; "
		       "give it a line of its own",
		       place);
}

/* Only a near miss is reported, since other variables have the same prefix. */
static void check_spelling(const char *assignment)
{
	const size_t prefix = strlen(VARIABLE_PREFIX), length = strcspn(assignment, "=");
	char given[HS_VALUE_SIZE], known[HS_VALUE_SIZE];

	if (strncmp(assignment, VARIABLE_PREFIX, prefix))
		return;
	hs_text_clean(given, assignment + prefix, length - prefix);
	for (enum hs_key key = 0; key < HS_KEYS; key++) {
		const char *variable = hs_setting_table[key].variable;

		/* A privileged program takes no variable, however it is spelt. */
		if (!variable || getauxval(AT_SECURE) || secure_getenv(variable))
			continue;
		hs_text_clean(known, variable + prefix, strlen(variable + prefix));
		if (hs_text_distance(given, known) <= (strlen(known) + 1) / 3)
			hs_log("ignoring the unknown variable %.*s; set %s", (int)length,
			       assignment, variable);
	}
}

struct hs_settings hs_settings_read(const char *config_file, const char *flavor_file,
				    enum hs_reading reading)
{
	struct reader reader = {.reading = reading, .path = config_file, .section = HS_FOR_ALL};
	const bool quietly = reading == HS_QUIETLY;
	int64_t *values = reader.settings.values;
	char text[HS_VALUE_SIZE];

	for (enum hs_key key = 0; key < HS_KEYS; key++) {
		const struct hs_setting *setting = &hs_setting_table[key];
		const char *raw = setting->variable ? secure_getenv(setting->variable) : NULL;

		values[key] = setting->parse(setting->default_text);
		hs_text_clean(text, raw, raw ? strlen(raw) : 0);
		if (*text && (!values[HS_DISABLE] || reading == HS_AUDIT))
			offer(&reader, key, text, setting->variable, VARIABLE_RANK);
	}
	if (!values[HS_DISABLE] || reading == HS_AUDIT) {
		for (char **assignment = environ; !quietly && assignment && *assignment;
		     assignment++)
			check_spelling(*assignment);
		hs_settings_file_read(config_file, quietly, take_line, &reader);
		hs_settings_file_read(flavor_file, quietly, take_flavor_line, &reader);
	}
	if (values[HS_DISABLE] || values[HS_POLICY] == HS_SPIN)
		values[HS_THREADS] = HS_THREADS_OFF;
	return reader.settings;
}

void hs_settings_load(enum hs_reading reading)
{
	hs_settings = hs_settings_read(HS_CONFIG_FILE, HS_FLAVOR_FILE, reading);
}
