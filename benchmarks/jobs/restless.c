// SPDX-License-Identifier: Apache-2.0
/*
 * Neighbours that do more than spin:
 *
 *   restless bursty   works for 0 to 4 ms, and sleeps for 0 to 8
 *   restless KIB      writes through that much memory
 *
 * It answers each line with how late it has woken since the last, in microseconds:
 * the mean and the 99th percentile.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST_WAKES = 1 << 16 };

static int late_us[MOST_WAKES], wakes;

static int64_t now_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * INT64_C(1000000) + now.tv_nsec / 1000;
}

static int compare(const void *one, const void *other)
{
	return *(const int *)one - *(const int *)other;
}

static void answer(void)
{
	double sum = 0;

	if (read(0, &(char){0}, 1) != 1)
		return;
	qsort(late_us, wakes, sizeof(*late_us), compare);
	for (int i = 0; i < wakes; i++)
		sum += late_us[i];
	dprintf(1, "%f %d\n", sum / (wakes ?: 1), late_us[wakes * 99 / 100]);
	wakes = 0;
}

static void burst(void)
{
	const int64_t until_us = now_us(CLOCK_THREAD_CPUTIME_ID) + random() % 4000;
	const int rest_us = random() % 8000;

	while (now_us(CLOCK_THREAD_CPUTIME_ID) < until_us)
		for (volatile int i = 0; i < 5000; i++)
			;

	const int64_t due_us = now_us(CLOCK_MONOTONIC) + rest_us;

	usleep(rest_us);
	if (wakes < MOST_WAKES)
		late_us[wakes++] = now_us(CLOCK_MONOTONIC) - due_us;
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;

	const size_t size = (size_t)atol(argv[1]) << 10;
	volatile char *memory = malloc(size + 1);

	srandom(getpid());
	fcntl(0, F_SETFL, O_NONBLOCK);
	for (;; answer()) {
		if (!size)
			burst();
		for (size_t done = 0; size && done < 64 << 20; done += size)
			for (size_t at = 0; at < size; at += 64)
				memory[at]++;
	}
}
