// SPDX-License-Identifier: Apache-2.0
#include "base/launcher.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/hash.h"

/* Outermost first, since srun or mpirun may start torchrun. */
static const struct launcher {
	const char *ranks;
	const char *names[2];
} launchers[] = {
	{"SLURM_STEP_NUM_TASKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
	{"OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE", "PMIX_NAMESPACE"}},
	/* torchrun, accelerate, DeepSpeed and Lightning. */
	{"WORLD_SIZE", {"MASTER_ADDR", "MASTER_PORT"}},
};

static long number_in(const char *variable)
{
	const char *text = secure_getenv(variable);

	return text ? strtol(text, NULL, 10) : -1;
}

static uint64_t named_launch(void)
{
	for (size_t i = 0; i < sizeof(launchers) / sizeof(*launchers); i++) {
		const char *one = secure_getenv(launchers[i].names[0]);
		const char *other = secure_getenv(launchers[i].names[1]);

		if (one && other && number_in(launchers[i].ranks) > 1)
			return hs_hash_text(hs_hash(hs_hash_text(0, one), i), other);
	}
	return 0;
}

/* MPICH's mpirun names nothing, but one process of its own has a socket to each rank. */
static uint64_t hydras_launch(void)
{
	struct ucred maker;
	socklen_t size = sizeof(maker);

	if (number_in("PMI_SIZE") <= 1 ||
	    getsockopt((int)number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &maker, &size))
		return 0;
	return (uint64_t)maker.pid;
}

uint64_t hs_launch_id(void)
{
	const uint64_t launch = named_launch() ?: hydras_launch();
	char network[40] = "";

	/* Two containers may use the same address and port. */
	if (!launch || readlink("/proc/self/ns/net", network, sizeof(network) - 1) < 0)
		return launch;
	return hs_hash_text(launch, network);
}
