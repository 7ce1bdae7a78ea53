// SPDX-License-Identifier: Apache-2.0
/* Loops that wait and loops that work, as programs write them, for tests and the benchmark. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* A lock for the two threads 0 and 1. */
struct lock {
	const char *name;
	void (*take)(int thread);
	void (*release)(int thread);
};

struct computation {
	const char *name;
	/* For a millisecond or so. */
	uint64_t (*run)(void);
};

/* An empty name ends each. */
extern const struct lock locks[];
extern const struct computation computations[];

struct times {
	int64_t elapsed_ns;
	/* In waits that the library found; 0 without the library. */
	int64_t found_ns;
	int64_t cpu_ns;
};

/* Adds the calling thread's times between the two. */
void times_start(struct times *total);
void times_stop(struct times *total);

/* The calling thread's times in so many waits for a lock that another holds. */
struct times time_waits(const struct lock *lock, int count, int64_t hold_ns);
/* And in so much CPU time of a computation. */
struct times time_work(const struct computation *computation, int64_t length_ns);

/* Returns once the library has found a loop of this thread's, and so is at work here. */
void find_a_lock(void);

/* The times of one call that waits for the gate, which another thread opens after 5 ms. */
extern atomic_int gate;
struct times time_at_gate(void (*wait)(void));
void wait_until_found(void (*wait)(void));
/* The time found in waits that spin for long enough to be sampled ten times. */
int64_t found_in_many_waits_ns(void (*wait)(void));
