// SPDX-License-Identifier: Apache-2.0
#include "settings/share.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "os/clock.h"
#include "os/log.h"
#include "settings/section.h"
#include "settings/text.h"

#define DEFAULT_SLICE_NS (60 * HS_MS)

const struct hs_share_setting hs_share_settings[] = {
	[HS_WEIGHT] = {"weight", HS_WEIGHT_VARIABLE, "a weight",
		       "a number from 0.01 to 1000, such as 2 or 0.5, or none"},
	[HS_GPU_MEMORY] = {"gpu-memory", HS_MEMORY_VARIABLE, "a size",
			   "1M or more with its unit, such as 512M or 1.5G, or none"},
	[HS_SLICE] = {"slice", HS_SLICE_VARIABLE, "a slice", "from 2 ms to 100 ms"},
};

/* Not strtod: the program's locale must not matter. Returns what follows the number. */
static const char *read_number(const char *text, double *number)
{
	double digits = 0, scale = 1;
	bool has_point = false, has_digit = false;

	for (text += *text == '+';; text++) {
		if (*text >= '0' && *text <= '9') {
			digits = digits * 10 + (*text - '0');
			scale *= has_point ? 10 : 1;
			has_digit = true;
		} else if (*text == '.' && !has_point) {
			has_point = true;
		} else {
			break;
		}
	}
	*number = has_digit ? digits / scale : -1;
	return text + strspn(text, " \t");
}

/* G, GB, Gi and GiB are all 2^30, as a GPU's data sheet has it. 0 if it is no unit. */
static double bytes_in(const char *unit)
{
	static const char prefixes[] = "kmgt";
	const char *prefix = *unit ? strchr(prefixes, *unit) : NULL;

	if (prefix)
		unit += unit[1] == 'i' ? 2 : 1;
	if (*unit && strcmp(unit, "b"))
		return 0;
	return prefix ? (double)(INT64_C(1024) << 10 * (prefix - prefixes)) : 1;
}

static bool accept(double number, double least, double most, int64_t *value)
{
	if (number < least || number > most)
		return false;
	*value = (int64_t)(number + 0.5);
	return true;
}

bool hs_share_parse(enum hs_share_key key, const char *text, int64_t *value)
{
	char clean[HS_VALUE_SIZE];
	double number;

	hs_text_clean(clean, text, strlen(text));

	const char *unit = read_number(clean, &number);

	/* It may have been cut short. */
	if (strlen(clean) == HS_VALUE_SIZE - 1)
		return false;
	if (key == HS_SLICE)
		return (!*unit || !strcmp(unit, "ms")) &&
		       accept(number * HS_MS, 2 * HS_MS, 100 * HS_MS, value);
	if (!strcmp(clean, "none"))
		return accept(0, 0, 0, value);
	if (key == HS_WEIGHT)
		return !*unit && accept(number * HS_WEIGHT_ONE, 1, HS_MOST_WEIGHT, value);
	return accept(number * bytes_in(unit), 0x1p20, (double)HS_MOST_BYTES, value);
}

static bool parse_or_report(enum hs_share_key key, const char *text, const char *source,
			    int64_t *value)
{
	if (hs_share_parse(key, text, value))
		return true;
	hs_log("%s: '%s' is not %s; set %s. Ignoring it.", source, text,
	       hs_share_settings[key].noun, hs_share_settings[key].hint);
	return false;
}

/* A user's own section wins, then a group's, then the top of the file; else the last line. */
static void read_defaults(struct hs_share *share, FILE *file, const char *path, bool audit)
{
	char *line = NULL, name[HS_VALUE_SIZE], text[HS_VALUE_SIZE],
	     source[sizeof(*share->sources)];
	enum hs_section section = HS_FOR_ALL, best[HS_SHARE_KEYS] = {0};
	size_t size = 0;
	int64_t value;

	for (unsigned int number = 1; getline(&line, &size, file) >= 0; number++) {
		if (!hs_text_split(line, name, text))
			continue;
		snprintf(source, sizeof(source), "%s, line %u", path, number);
		if (*name == '[')
			section = hs_section_read(line, source, audit);
		for (enum hs_share_key key = 0; key < HS_SHARE_KEYS; key++) {
			if (!hs_text_is_key(name, hs_share_settings[key].key) ||
			    (section == HS_FOR_OTHERS && !audit) ||
			    !parse_or_report(key, text, source, &value) ||
			    section == HS_FOR_OTHERS || section < best[key])
				continue;
			best[key] = section;
			share->values[key] = value;
			strcpy(share->sources[key], source);
		}
	}
	free(line);
}

struct hs_share hs_share_load(const char *config_file, bool audit)
{
	struct hs_share share = {.values[HS_SLICE] = DEFAULT_SLICE_NS};
	FILE *file = fopen(config_file, "re");

	if (file) {
		read_defaults(&share, file, config_file, audit);
		fclose(file);
	}
	for (enum hs_share_key key = 0; key < HS_SHARE_KEYS; key++) {
		const char *variable = hs_share_settings[key].variable;
		const char *text = secure_getenv(variable);

		if (text && *text && parse_or_report(key, text, variable, &share.values[key]))
			strcpy(share.sources[key], variable);
	}
	return share;
}
