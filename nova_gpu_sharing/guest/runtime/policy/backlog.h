// SPDX-License-Identifier: Apache-2.0
/*
 * When its queue is full, the driver spins in each launch until one slot is
 * free. The GPU then has about a thousand launches in hand, so the thread can
 * rest while many slots come free.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* With fewer launches since the last wait, the queue cannot be full. */
#define HS_BACKLOG_LAUNCHES 768
#define HS_BACKLOG_STALLS 4

/* All zeroes is a fresh state. */
struct hs_backlog {
	int64_t stall_ns[HS_BACKLOG_STALLS];
	unsigned int stalls;
	unsigned int launches_since_stall;
	unsigned int stalls_to_skip;
	unsigned int penalty;
};

/* A launch took took_ns. Returns how long to rest now, or 0. */
int64_t hs_backlog_launched(struct hs_backlog *backlog, int64_t took_ns);

/* The rest is over; starved says that the GPU ran out of work. */
void hs_backlog_rested(struct hs_backlog *backlog, bool starved);
