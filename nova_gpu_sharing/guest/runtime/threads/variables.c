// SPDX-License-Identifier: Apache-2.0
#include "threads/variables.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

const struct hs_variable hs_variables[] = {
	/* For libgomp, LLVM's and Intel's OpenMP, and MKL through them. */
	[HS_OPENMP] = {"OMP_WAIT_POLICY",
		       "passivE",
		       {"OMP_WAIT_POLICY_ALL", "GOMP_SPINCOUNT", "KMP_BLOCKTIME", "KMP_LIBRARY"}},
	/* It spins for two to this power of clock cycles. */
	[HS_BLAS] = {"OPENBLAS_THREAD_TIMEOUT", "017", {NULL}},
	{0},
};

bool hs_variable_is_ours(const struct hs_variable *variable)
{
	const char *value = getenv(variable->name);

	return value && !strcmp(value, variable->value);
}

static bool has_rival(const struct hs_variable *variable,
		      bool (*is_set)(const char *name, const void *where), const void *where)
{
	for (const char *const *rival = variable->rivals; *rival; rival++)
		if (is_set(*rival, where))
			return true;
	return false;
}

/* Not getenv, which the preloaded library answers for one of them. */
static bool is_really_set(const char *name, const void *unused)
{
	(void)unused;
	return secure_getenv(name);
}

bool hs_variable_is_in_force(const struct hs_variable *variable)
{
	return !has_rival(variable, is_really_set, NULL) && hs_variable_is_ours(variable);
}

bool hs_variable_is_taken(const struct hs_variable *variable,
			  bool (*is_set)(const char *name, const void *where), const void *where)
{
	return has_rival(variable, is_set, where) || is_set(variable->name, where);
}

bool hs_text_sets(const char *name, const void *text)
{
	const size_t length = strlen(name);

	for (const char *line = text; *line; line += strcspn(line, "\n")) {
		line += strspn(line, BLANKS "\n");
		if (!strncmp(line, "export ", strlen("export ")))
			line += strlen("export ");
		if (!strncmp(line, name, length) && strspn(line + length, BLANKS "="))
			return true;
	}
	return false;
}

char *hs_text_read(const char *path)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t size = 0;

	if (!file)
		return errno == ENOENT ? strdup("") : NULL;

	const ssize_t length = getdelim(&text, &size, '\0', file);
	/* A zero byte would cut it short. */
	const int error = ferror(file) ? errno : length > 0 && !text[length - 1] ? EILSEQ : 0;

	fclose(file);
	if (length > 0 && !error)
		return text;
	free(text);
	errno = error;
	return error ? NULL : strdup("");
}
