// SPDX-License-Identifier: Apache-2.0
/* Opens, locks and checks a queue's file, whatever another user has done to it. */
#pragma once

#include "fair/shared/shared_queue.h"

/* A step takes microseconds, so whoever has had the lock this long has been stopped. */
#define HS_LOCK_LAPSES_NS (5 * HS_MS)

/* A file that is missing reads as zeroes. */
void hs_queue_file_read_start(const unsigned char gpu[16], void *bytes, size_t size);
int64_t hs_machine_now_ns(const struct hs_member *member);
/* Whatever else has the name is replaced. If that is a new queue, its maker opens ours next. */
int hs_queue_file_open(const unsigned char gpu[16], struct stat *status);
/* The address stays the same, since another thread may be about to sleep there. */
bool hs_queue_file_map(struct hs_member *member, int file, ino_t inode);
uint64_t hs_queue_file_checksum(const struct hs_queue *queue);
/* A queue that is damaged, or half written, becomes empty. */
bool hs_queue_file_repair(struct hs_shared_queue *shared, int64_t now_ns);
/* Fills the member's copy, and returns when the lock was taken. */
int64_t hs_queue_file_lock_and_read(struct hs_member *member, int file);
