// SPDX-License-Identifier: Apache-2.0
#include "fair/shared/queue_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "base/sleep.h"

#define MODE 0666
#define LOCK_SPIN_NS (30 * HS_US)

struct hs_file_name hs_shared_queue_name(const unsigned char gpu[16])
{
	struct hs_file_name name;
	uint64_t halves[2];

	memcpy(halves, gpu, sizeof(halves));
	snprintf(name.text, sizeof(name), HS_QUEUE_PREFIX "%d.%016" PRIx64 "%016" PRIx64, HS_LAYOUT,
		 halves[0], halves[1]);
	return name;
}

void hs_queue_file_read_start(const unsigned char gpu[16], void *bytes, size_t size)
{
	struct stat status;
	const int file = hs_file_open(hs_shared_queue_name(gpu).text, O_RDONLY, MODE, &status);

	memset(bytes, 0, size);
	if (file < 0)
		return;
	hs_file_read(file, bytes, size);
	hs_file_close(file);
}

int64_t hs_machine_now_ns(const struct hs_member *member)
{
	return hs_now_ns() - member->registration->clock_offset_ns;
}

int hs_queue_file_open(const unsigned char gpu[16], struct stat *status)
{
	const struct hs_file_name name = hs_shared_queue_name(gpu);

	for (int tries = 4;; tries--) {
		int file = hs_file_open(name.text, O_RDWR, MODE, status);

		if (file >= 0 || !tries)
			return file;
		if (errno != ENOENT)
			hs_sleep_without_alarm(hs_now_ns() + LOCK_SPIN_NS);
		if (tries < 4 && (errno == EINVAL || errno == EACCES || errno == EAGAIN))
			hs_file_remove(name.text);
		if ((file = hs_file_create(name.text)) >= 0) {
			fchmod(file, MODE);
			hs_file_close(file);
		} else if (errno != EEXIST) {
			return -1;
		}
	}
}

bool hs_queue_file_map(struct hs_member *member, int file, ino_t inode)
{
	if (member->mapped && member->mapped_inode == inode)
		return true;

	const struct hs_file_name passing = hs_registration_passing_name(member->registration);
	struct stat status;
	const int linked =
		hs_file_link(hs_shared_queue_name(member->registration->gpu).text, passing.text)
			? hs_file_open(passing.text, O_RDONLY, MODE, &status)
			: -1;
	void *mapped =
		mmap(member->mapped, sizeof(*member->mapped), PROT_READ,
		     MAP_SHARED | (member->mapped ? MAP_FIXED : 0), linked < 0 ? file : linked, 0);

	hs_file_remove(passing.text);
	if (linked >= 0)
		hs_file_close(linked);
	member->mapped = mapped == MAP_FAILED ? NULL : mapped;
	member->mapped_inode = linked < 0 ? inode : status.st_ino;
	if (member->mapped)
		madvise(mapped, sizeof(*member->mapped), MADV_DONTFORK);
	return member->mapped;
}

/*
 * The bytes that are locked stand for the time for which the lock is good. So it lapses by
 * itself: later ranges do not overlap it. Returns when it was taken, or given up on.
 */
static int64_t lock(const struct hs_member *member, int file)
{
	const int64_t started_ns = hs_machine_now_ns(member);

	for (int64_t now_ns = started_ns;; now_ns = hs_machine_now_ns(member)) {
		if (hs_file_lock(file, F_WRLCK, now_ns, HS_LOCK_LAPSES_NS) || errno != EAGAIN)
			return hs_machine_now_ns(member);
		if (now_ns - started_ns > 2 * HS_LOCK_LAPSES_NS)
			return now_ns;
		/* Ever longer, or a crowd would keep the lock's owner off the CPUs. */
		if (now_ns - started_ns > LOCK_SPIN_NS)
			hs_sleep_without_alarm(hs_now_ns() + now_ns - started_ns);
	}
}

uint64_t hs_queue_file_checksum(const struct hs_queue *queue)
{
	const size_t jobs = (size_t)hs_clamp(queue->count, 0, HS_QUEUE_JOBS);
	const size_t size = offsetof(struct hs_queue, jobs) + jobs * sizeof(struct hs_job);
	uint64_t sum = 0, word;

	for (size_t offset = 0; offset < size; offset += sizeof(word)) {
		memcpy(&word, (const char *)queue + offset, sizeof(word));
		sum = hs_hash(sum, word);
	}
	return sum;
}

bool hs_queue_file_repair(struct hs_shared_queue *shared, int64_t now_ns)
{
	const bool is_whole = hs_queue_file_checksum(&shared->queue) == shared->checksum;

	if (!is_whole)
		memset(&shared->queue, 0, offsetof(struct hs_queue, jobs));
	hs_queue_repair(&shared->queue, now_ns);
	return is_whole;
}

/* A step whose lock has lapsed may be writing still, and its queue must not pass for damaged. */
int64_t hs_queue_file_lock_and_read(struct hs_member *member, int file)
{
	struct hs_shared_queue *shared = &member->copy;

	for (int tries = 3;; tries--) {
		const int64_t now_ns = lock(member, file);

		hs_file_read(file, shared, sizeof(*shared));
		if (!tries || !shared->checksum ||
		    hs_queue_file_checksum(&shared->queue) == shared->checksum)
			return now_ns;
		hs_sleep_without_alarm(hs_now_ns() + HS_LOCK_LAPSES_NS);
	}
}

void hs_shared_queue_read(const unsigned char gpu[16], struct hs_shared_queue *copy)
{
	const int64_t offset_ns = hs_process_clock_offset_ns();
	int tries = 0;

	do
		hs_queue_file_read_start(gpu, copy, sizeof(*copy));
	while (!hs_queue_file_repair(copy, hs_now_ns() - offset_ns) && ++tries < 10);
	if (hs_now_ns() - offset_ns - copy->queue.now_ns > HS_FORGET_NS)
		copy->queue.count = 0;
}
