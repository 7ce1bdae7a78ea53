// SPDX-License-Identifier: Apache-2.0
#include "tests/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Several tests show a fault by never ending. */
#define DEADLINE_S 60

static struct test {
	const char *name;
	void (*run)(void);
} tests[64];
static int test_count;

void check_register(const char *name, void (*run)(void))
{
	tests[test_count++] = (struct test){name, run};
}

void check_within(const char *file, int line, const char *text, int64_t value, int64_t least,
		  int64_t most)
{
	if (value >= least && value <= most)
		return;
	printf("%s:%d: %s is %" PRId64 ", not from %" PRId64 " to %" PRId64 "\n", file, line, text,
	       value, least, most);
	exit(1);
}

/* Runs every test, or the one that is named. */
int main(int argc, char **argv)
{
	int failures = 0, runs = 0, status;

	setlinebuf(stdout);
	for (const struct test *test = tests; test < tests + test_count; test++) {
		if (argc > 1 && strcmp(argv[1], test->name))
			continue;
		if (!fork()) {
			alarm(DEADLINE_S);
			test->run();
			exit(0);
		}
		wait(&status);
		printf("%s %s\n", status ? "FAILED" : "ok", test->name);
		failures += status != 0;
		runs++;
	}
	return failures || !runs;
}
