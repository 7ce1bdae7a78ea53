// SPDX-License-Identifier: Apache-2.0
#include "fair/tests/machine.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fair/shared/board.h"
#include "policy/hash.h"

void *start_machine(size_t bytes)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), memfd_create("gpus", 0));
	setenv(SIM_SHARED_VARIABLE, path, 1);
	return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

void start_job(const char *name, const char *weight, const char *cap)
{
	setenv(HS_JOB_VARIABLE, name, 1);
	setenv(HS_WEIGHT_VARIABLE, weight, 1);
	setenv(HS_MEMORY_VARIABLE, cap, 1);
	CHECK(client_load(&cuda, 13000, 0));
	OK(cuda.cuEventCreate(&event, 0) || cuda.cuStreamCreate(&stream, 0));
}

pid_t spawn(void)
{
	const pid_t parent = getpid(), child = fork();

	CHECK(child >= 0);
	/* The parent may be gone before the child first runs. */
	if (!child && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
		_exit(1);
	return child;
}

void end_process(pid_t process)
{
	int status;

	kill(process, SIGKILL);
	waitpid(process, &status, 0);
	/* It must not have ended in any other way first. */
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

void corrupt_board(uint64_t seed)
{
	const uint64_t machine = hs_hash_text(0, getenv(SIM_SHARED_VARIABLE));
	struct hs_card_copy copy;
	int cursor = 0;

	do
		CHECK(hs_card_next(&cursor, &copy));
	while (memcmp(copy.card.gpu, &machine, sizeof(machine)));

	_Atomic int64_t *words = shmat(copy.card.board, NULL, 0);

	/* Small numbers too, and some words left as they were. */
	for (size_t i = 0; i < sizeof(struct hs_board) / sizeof(*words); i++)
		if ((seed = hs_hash(seed, i)) % 8)
			words[i] = (int64_t)seed >> (seed >> 8) % 64;
	shmdt(words);
}
