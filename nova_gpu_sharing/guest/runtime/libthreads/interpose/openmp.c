// SPDX-License-Identifier: Apache-2.0
/* The spins that OpenMP libraries read from the environment. */
#include <stdlib.h>
#include <string.h>

#include "base/pool_variables.h"
#include "libthreads/interpose/kernel.h"
#include "libthreads/interpose/libraries.h"
#include "libthreads/interpose/start.h"
#include "libthreads/interpose/symbols.h"

/* Each turn is one pause, of 10 to 50 ns. The longer spin is soon sampled, and then cut short. */
#define TURNS "400"
#define TURNS_TO_BE_FOUND "2000"

/*
 * Gives libgomp a brief spin before it sleeps. GOMP_SPINCOUNT in the environment
 * would override an OMP_WAIT_POLICY that the user sets later, in a job script or
 * from Python. So it is answered only when libgomp asks, and all is known.
 */
HS_EXPORT char *getenv(const char *name)
{
	/* The same as getenv, since nothing is preloaded into a privileged program. */
	char *value = secure_getenv(name);

	if (strcmp(name, "GOMP_SPINCOUNT"))
		return value;

	const struct hs_variable *policy = &hs_variables[HS_OPENMP];

	hs_start();
	if (!value && hs_variable_is_ours(policy) && hs_start_is_on())
		return hs_start_finds_loops() ? TURNS_TO_BE_FOUND : TURNS;
	if (value || secure_getenv(policy->name))
		hs_libraries_spare_libgomp();
	return value;
}

/*
 * llama.cpp offers a KMP_BLOCKTIME in case the user has set none. That is a default and no
 * choice of the user's, but it would override our OMP_WAIT_POLICY.
 */
HS_EXPORT int setenv(const char *name, const char *value, int overwrite)
{
	static void *_Atomic found;
	const char *volatile checked = name;
	__typeof__(setenv) *next;

	/* The C library refuses NULL, though its header lets the compiler assume that none comes.
	 */
	if (!overwrite && checked && !strcmp(name, "KMP_BLOCKTIME")) {
		hs_start();
		if (hs_start_is_on() && hs_variable_is_in_force(&hs_variables[HS_OPENMP]))
			return 0;
	}
	*(void **)&next = hs_next("setenv", &found);
	return next(name, value, overwrite);
}
