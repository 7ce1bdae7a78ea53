// SPDX-License-Identifier: Apache-2.0
/* Holds 600 MiB of the GPU while env runs with its arguments. */
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "simulator/client.h"

int main(int count, char **arguments)
{
	struct client cuda;
	CUdeviceptr memory;
	pid_t child;
	int status;

	arguments[0] = "env";
	return count < 2 || !client_load(&cuda, 13000, 0) ||
	       cuda.cuMemAlloc_v2(&memory, 600 << 20) ||
	       posix_spawnp(&child, "env", NULL, NULL, arguments, environ) ||
	       waitpid(child, &status, 0) < 0 || status;
}
