// SPDX-License-Identifier: Apache-2.0
/*
 * A process's card for one GPU: a segment that all can read and only its user
 * can write. The kernel removes it when the process exits, is killed or calls
 * exec, so a card that exists is proof of life, whatever becomes of process ids.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct hs_card {
	/* Written last. */
	_Atomic uint64_t magic;
	unsigned char gpu[16];
	uint64_t job;
	/* 0 for none. */
	int64_t weight;
	int64_t cap_bytes;
	/* Counted only if the job has a weight or a cap. */
	_Atomic int64_t memory_bytes;
	int board;
	char name[16];
};

/* A copy of a card, with what the kernel says of it. Nothing in the card is checked. */
struct hs_card_copy {
	struct hs_card card;
	uid_t user;
	/* 0 if the process is in a namespace that cannot be seen from here. */
	pid_t process;
};

/* Returns NULL and sets errno on failure. */
struct hs_card *hs_card_publish(const struct hs_card *content, int *id);

bool hs_card_read(int id, struct hs_card_copy *copy);
/* Reads each card of the system in turn. The cursor starts at 0. */
bool hs_card_next(int *cursor, struct hs_card_copy *copy);

enum hs_life { HS_GONE, HS_STOPPED, HS_ALIVE };
enum hs_life hs_card_life(int id);
