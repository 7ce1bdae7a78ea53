// SPDX-License-Identifier: Apache-2.0
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "settings/settings.h"
#include "settings/smbios.h"
#include "tests/check.h"

static char errors[4096];

static int file_with(const char *text, char path[32])
{
	const int file = memfd_create("settings", 0);

	dprintf(file, "%s", text);
	snprintf(path, 32, "/proc/self/fd/%d", file);
	return file;
}

static struct hs_settings load(const char *variable, const char *config, const char *flavor)
{
	static char config_path[32], flavor_path[32], errors_path[32];
	const int error_file = file_with("", errors_path), saved = dup(STDERR_FILENO);

	file_with(config, config_path);
	file_with(flavor, flavor_path);
	setenv(HS_POLICY_VARIABLE, variable, 1);
	dup2(error_file, STDERR_FILENO);

	const struct hs_settings settings = hs_settings_load(config_path, flavor_path);

	dup2(saved, STDERR_FILENO);
	errors[pread(error_file, errors, sizeof(errors) - 1, 0)] = '\0';
	return settings;
}

static void check_one_line_with(const char *text)
{
	CHECK(strstr(errors, text));
	CHECK_EQUAL(strcspn(errors, "\n") + 1, strlen(errors));
}

TEST(the_environment_wins_then_etc_then_the_flavor)
{
	CHECK_EQUAL(load("spin", "policy=block", "sync=poll-then-block").policy, HS_SPIN);
	CHECK_EQUAL(load("", "policy=block", "sync=poll-then-block").policy, HS_BLOCK);
	CHECK_EQUAL(load("", "", "sync=poll-then-block").policy, HS_POLL_THEN_BLOCK);
	CHECK_EQUAL(load("", "", "").policy, HS_ADAPTIVE);
}

TEST(missing_files_mean_the_default)
{
	unsetenv(HS_POLICY_VARIABLE);
	CHECK_EQUAL(hs_settings_load("/nonexistent", "/").policy, HS_ADAPTIVE);
}

TEST(settings_as_people_type_them)
{
	static const char *const configs[] = {
		"policy = block\n",
		"  POLICY\t=\tBlock  \r\n",
		"\xef\xbb\xbfpolicy=block",
		"policy = \"block\" # for now\n",
		"# policy = spin\n\npolicy='block'",
		"policy=spin\r\npolicy=block\r\n\r\n",
	};

	for (size_t i = 0; i < sizeof(configs) / sizeof(*configs); i++) {
		CHECK_EQUAL(load("", configs[i], "").policy, HS_BLOCK);
		CHECK(!*errors);
	}
	CHECK_EQUAL(load(" Spin\r", "", "").policy, HS_SPIN);
}

TEST(a_bad_value_gives_one_line_and_the_default)
{
	CHECK_EQUAL(load("fa\nst", "policy=spin", "").policy, HS_ADAPTIVE);
	check_one_line_with("HYBRID_SYNC_POLICY: 'fa?st' is not a policy; set adaptive, ");
	CHECK_EQUAL(load("", "", "sync=newer").policy, HS_ADAPTIVE);
	check_one_line_with("the flavor: 'newer'");
}

TEST(a_long_value_is_cut)
{
	static char value[100000];

	memset(value, 'x', sizeof(value) - 1);
	CHECK(load(value, "", "").policy_was_bad);
	check_one_line_with("xxx' is not a policy");
}

TEST(an_unknown_key_is_reported_in_etc_but_not_in_the_flavor)
{
	CHECK_EQUAL(load("", "polcy=spin", "later=1\nsync=block").policy, HS_BLOCK);
	check_one_line_with("unknown setting 'polcy'");
}

TEST(threads_are_set_like_the_policy_and_are_off_under_spin)
{
	unsetenv(HS_THREADS_VARIABLE);
	CHECK_EQUAL(load("", "", "").threads, HS_THREADS_ALL);
	CHECK_EQUAL(load("", " Threads = 'Known'\r\n", "").threads, HS_THREADS_KNOWN);
	CHECK(!*errors);
	CHECK_EQUAL(load("", "threads=all", "sync=spin").threads, HS_THREADS_OFF);
	CHECK_EQUAL(load("", "threads=some", "").threads, HS_THREADS_ALL);
	check_one_line_with("'some' is not valid for threads; set all, known or off");
	setenv(HS_THREADS_VARIABLE, "OFF", 1);
	CHECK_EQUAL(load("", "threads=all", "").threads, HS_THREADS_OFF);
}

TEST(one_variable_turns_it_off)
{
	setenv(HS_DISABLE_VARIABLE, " Yes", 1);
	CHECK(load("", "", "").disabled);
	setenv(HS_DISABLE_VARIABLE, "0", 1);
	CHECK(!load("", "", "").disabled);
	setenv(HS_DISABLE_VARIABLE, "maybe", 1);
	CHECK(!load("", "", "").disabled);
	check_one_line_with("HYBRID_SYNC_DISABLE: 'maybe'");
}

/* A system structure, one with no strings, OEM strings twice, and the end. */
static const char smbios[] = "\x01\x05\0\0\x01"
			     "gpu_sharing:sync=spin\0\0"
			     "\x20\x04\0\0"
			     "\0\0"
			     "\x0b\x05\0\0\x03"
			     "secret=1\0gpu_sharing:class=latency\0gpu_sharing:x\0\0"
			     "\x0b\x05\0\0\x01"
			     "gpu_sharing:sync=block\0\0"
			     "\x7f\x04\0\0"
			     "\0";

static bool flavor_begins(const char *whole, size_t table_size, size_t *length)
{
	char *table = memcpy(malloc(table_size + !table_size), smbios, table_size), *text;
	FILE *out = open_memstream(&text, length);

	hs_smbios_print_flavor(out, table, table_size);
	fclose(out);

	const bool begins = !strncmp(whole, text, *length);

	free(table);
	free(text);
	return begins;
}

TEST(only_our_oem_strings_are_published_however_the_table_is_cut)
{
	static const char flavor[] = "class=latency\nsync=block\n";
	size_t length;

	for (size_t size = 0; size <= sizeof(smbios); size++)
		CHECK(flavor_begins(flavor, size, &length));
	CHECK_EQUAL(length, strlen(flavor));
}
