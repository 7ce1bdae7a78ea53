// SPDX-License-Identifier: Apache-2.0
/* Two ranks, of which the second always waits for the first. It says how. */
#include <mpi.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum { ROUNDS = 50 };

/* With an argument, any thread may call MPI. */
int main(int argc, char **argv)
{
	struct rusage before, after;
	int rank, total = 0;

	MPI_Init_thread(NULL, NULL, argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0});
	(void)argv;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Barrier(MPI_COMM_WORLD);
	getrusage(RUSAGE_THREAD, &before);
	for (int round = 1; round <= ROUNDS; round++) {
		int sum;

		if (!rank)
			usleep(4000);
		MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		total += sum;
	}
	getrusage(RUSAGE_THREAD, &after);
	if (rank)
		printf("%d %s\n", total,
		       after.ru_nvcsw - before.ru_nvcsw >= ROUNDS / 2 ? "sleeps" : "spins");
	return MPI_Finalize();
}
