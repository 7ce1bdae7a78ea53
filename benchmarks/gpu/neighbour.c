// SPDX-License-Identifier: Apache-2.0
/*
 * A busy tenant: neighbour COUNTER_FILE INDEX. It counts the time for which it
 * really runs, so interrupts and context switches are not credited to it.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "os/clock.h"

int main(int argc, char **argv)
{
	volatile int64_t *counters;

	if (argc != 3)
		return 2;
	counters = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
	if (counters == MAP_FAILED)
		return 1;
	counters += atoi(argv[2]);
	for (int64_t last_ns = hs_now_ns(), now_ns;; last_ns = now_ns) {
		now_ns = hs_now_ns();
		if (now_ns - last_ns < HS_US)
			*counters += now_ns - last_ns;
	}
}
