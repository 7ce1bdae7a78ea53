// SPDX-License-Identifier: Apache-2.0
/*
 * Gives libgomp a brief spin before it sleeps. GOMP_SPINCOUNT in the environment
 * would override an OMP_WAIT_POLICY that the user sets later, in a job script or
 * from Python. So it is answered only when libgomp asks, and all is known.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "threads/preload/kernel.h"
#include "threads/preload/objects.h"
#include "threads/preload/start.h"
#include "threads/variables.h"

/* Each turn is one pause, of 10 to 50 ns. */
#define BRIEF_TURNS "500"
/* A loop that has been found sleeps between its turns, and needs some for the wait's end. */
#define FOUND_TURNS "3000"

static char *look_up(const char *name)
{
	const size_t length = strlen(name);

	for (char **entry = environ; length && entry && *entry; entry++)
		if (!strncmp(*entry, name, length) && (*entry)[length] == '=')
			return *entry + length + 1;
	return NULL;
}

HS_EXPORT char *getenv(const char *name)
{
	char *value = look_up(name);

	if (strcmp(name, "GOMP_SPINCOUNT"))
		return value;

	const char *policy = look_up(HS_OPENMP_VARIABLE);

	hs_start();
	if (!value && policy && !strcmp(policy, HS_OPENMP_VALUE) && hs_start_is_on())
		return hs_start_finds_loops() ? FOUND_TURNS : BRIEF_TURNS;
	if (value || policy)
		hs_objects_spare_libgomp();
	return value;
}
