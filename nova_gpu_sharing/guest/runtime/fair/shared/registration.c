// SPDX-License-Identifier: Apache-2.0
#include "fair/shared/registration.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "fair/shared/marks.h"
#include "fair/shared/notice.h"

#define CHECK_EVERY_NS (500 * HS_MS)

/*
 * Held while a file is being made. A change to memory_bytes would be lost then, and
 * a child of fork would inherit the lock on the file, and keep it alive after our death.
 */
static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER;

static void lock(void)
{
	pthread_mutex_lock(&making);
}

static void unlock(void)
{
	pthread_mutex_unlock(&making);
}

__attribute__((constructor)) static void handle_fork(void)
{
	pthread_atfork(lock, unlock, unlock);
}

static struct hs_file_name prefix_of(uint64_t job)
{
	struct hs_file_name prefix;

	snprintf(prefix.text, sizeof(prefix), HS_REGISTRATION_PREFIX "%016" PRIx64 ".", job);
	return prefix;
}

static struct hs_file_name name_of(uint64_t job, uint64_t id)
{
	struct hs_file_name name = prefix_of(job);

	snprintf(strchr(name.text, '\0'), 17, "%016" PRIx64, id);
	return name;
}

struct hs_file_name hs_registration_passing_name(const struct hs_registration *own)
{
	return name_of(0, own->id);
}

static bool is_missing(int error)
{
	return error == ENOENT || error == ENOTDIR || error == EINVAL || error == EACCES;
}

static enum hs_life read_file(int file, const char *name, struct hs_registration_copy *copy)
{
	const struct hs_registration *content = &copy->registration;

	if (!hs_file_is_locked(file))
		return HS_GONE;
	hs_file_read(file, &copy->registration, sizeof(*content));
	/* Under a second name, it would be counted twice. */
	return content->heading.layout != HS_LAYOUT ||
			       !strcmp(name, name_of(content->job, content->id).text)
		       ? HS_ALIVE
		       : HS_GONE;
}

static enum hs_life read_named(const char *name, struct hs_registration_copy *copy)
{
	struct stat status;
	const int file = hs_file_open(name, O_RDONLY, HS_REGISTRATION_MODE, &status);

	if (file < 0)
		return HS_UNKNOWN;

	const enum hs_life life = read_file(file, name, copy);

	copy->user = status.st_uid;
	hs_file_close(file);
	return life;
}

enum hs_life hs_registration_read(uint64_t job, uint64_t id, struct hs_registration_copy *copy)
{
	const enum hs_life life = read_named(name_of(job, id).text, copy);

	return life == HS_UNKNOWN && is_missing(errno) ? HS_GONE : life;
}

bool hs_registration_next(struct hs_listing *listing, struct hs_registration_copy *copy)
{
	for (const char *name; (name = hs_listing_next(listing, HS_REGISTRATION_PREFIX));) {
		const enum hs_life life = read_named(name, copy);

		if (life == HS_ALIVE)
			return true;
		/* One that is still being made has no mode yet. */
		if (life == HS_GONE || (is_missing(errno) && hs_listing_is_old(listing, name)))
			hs_file_remove(name);
	}
	return false;
}

/* Removes what dead processes left. The queues go with the last process. */
static void sweep(void)
{
	struct hs_registration_copy other;
	struct hs_listing listing;
	bool is_in_use = false;

	if (!hs_listing_open(&listing))
		return;
	while (hs_registration_next(&listing, &other))
		is_in_use = true;
	hs_file_close(listing.directory);
	if (is_in_use || !hs_listing_open(&listing))
		return;
	for (const char *name; (name = hs_listing_next(&listing, HS_QUEUE_PREFIX));)
		hs_file_remove(name);
	hs_file_close(listing.directory);
}

/*
 * Returns how many there are, or -1 if some may have been missed. In a user namespace, many
 * users look like one; so a sibling's file is one that opens for writing although its mode is 644.
 */
static int visit_siblings(const struct hs_registration *own, bool greets, struct hs_tally *tally)
{
	const struct hs_file_name prefix = prefix_of(own->job);
	const uint64_t id = own->id;
	struct hs_registration_copy copy;
	const struct hs_registration *other = &copy.registration;
	struct hs_listing listing;
	struct stat status;
	int count = 0, error = 0;

	if (!hs_listing_open(&listing))
		return -1;
	for (const char *name; (name = hs_listing_next(&listing, prefix.text));) {
		const int file = hs_file_open(name, O_RDWR, HS_REGISTRATION_MODE, &status);

		if (file < 0) {
			/* Our own is refused if the process has become another user. */
			if (!is_missing(errno) || !strcmp(name, name_of(own->job, id).text))
				error = errno;
			continue;
		}
		if (status.st_uid == geteuid() && read_file(file, name, &copy) == HS_ALIVE &&
		    other->heading.layout == HS_LAYOUT && other->id != id &&
		    !memcmp(other->gpu, own->gpu, sizeof(own->gpu))) {
			count++;
			if (tally)
				hs_tally_add(tally, other);
			if (greets && !hs_file_write(file, &id, sizeof(id),
						     offsetof(struct hs_registration, newcomer)))
				error = errno;
		}
		hs_file_close(file);
	}
	hs_file_close(listing.directory);
	errno = error;
	return error ? -1 : count;
}

/* Its address stays the same, since other threads go on using it. */
static bool map_over(struct hs_registration *own, int file)
{
	void *page = mmap(NULL, sizeof(*own), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

	if (page == MAP_FAILED)
		return false;
	if (!madvise(page, sizeof(*own), MADV_DONTFORK) &&
	    mremap(page, sizeof(*own), sizeof(*own), MREMAP_MAYMOVE | MREMAP_FIXED, own) == own)
		return true;
	munmap(page, sizeof(*own));
	return false;
}

static bool make_file(struct hs_registration *own)
{
	/* A process that was restored from a checkpoint has new ones. */
	const struct hs_process self = own->heading.process = hs_process_self();
	const uint64_t seed = hs_hash(hs_hash(own->id, self.pid_namespace), (uint64_t)self.id);

	own->clock_offset_ns = hs_process_clock_offset_ns();
	own->newcomer = own->id = hs_hash(seed, (uint64_t)hs_now_ns()) | 1;

	const struct hs_file_name passing = hs_registration_passing_name(own);
	const struct hs_file_name name = name_of(own->job, own->id);
	const int file = hs_file_create(passing.text);

	if (file < 0)
		return false;

	/* The mode comes last, so that nobody else can lock it first or take it for dead. */
	const bool is_made = hs_file_lock(file, F_WRLCK, 0, 0) &&
			     hs_file_write(file, own, sizeof(*own), 0) && map_over(own, file) &&
			     hs_file_link(passing.text, name.text) &&
			     !fchmod(file, HS_REGISTRATION_MODE);

	hs_file_close(file);
	hs_file_remove(passing.text);
	if (!is_made)
		hs_file_remove(name.text);
	return is_made && visit_siblings(own, true, NULL) >= 0;
}

static void say_unusable(void)
{
	HS_CAP_NOTICE("cannot use " HS_SHARED_DIRECTORY ": %m; each process is counted alone");
}

static bool make_or_say_why(struct hs_registration *own)
{
	if (make_file(own))
		return true;
	HS_WEIGHT_NOTICE("cannot use " HS_SHARED_DIRECTORY ": %m");
	say_unusable();
	return false;
}

struct hs_registration *hs_registration_publish(const struct hs_registration *content)
{
	struct hs_registration *own = mmap(NULL, sizeof(*own), PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (own == MAP_FAILED)
		return NULL;
	*own = *content;
	own->heading.layout = HS_LAYOUT;
	own->next_check_ns = hs_now_ns() + CHECK_EVERY_NS;
	sweep();
	lock();
	make_or_say_why(own);
	unlock();
	return own;
}

static void check(struct hs_registration *own, int64_t now_ns)
{
	struct hs_registration_copy copy;

	lock();
	if (own->next_check_ns != HS_NEVER) {
		own->next_check_ns = now_ns + CHECK_EVERY_NS;
		if (hs_registration_read(own->job, own->id, &copy) == HS_GONE &&
		    make_or_say_why(own))
			HS_CAP_NOTICE(
				"this process's file in " HS_SHARED_DIRECTORY
				" was missing for a time, as after a checkpoint or logind's RemoveIPC");
	}
	unlock();
}

void hs_registration_renew(struct hs_registration *own, int64_t now_ns)
{
	if (now_ns >= own->next_check_ns)
		check(own, now_ns);
}

void hs_registration_withdraw(struct hs_registration *own)
{
	/* Without the lock, since a signal handler may call exit. */
	own->next_check_ns = HS_NEVER;
	hs_file_remove(name_of(own->job, own->id).text);
	sweep();
}

void hs_registration_add_memory(struct hs_registration *own, int64_t bytes)
{
	lock();
	own->memory_bytes += bytes;
	unlock();
}

bool hs_registration_swap_mark(struct hs_registration *own, uint64_t old, uint64_t mark)
{
	int place = 0;

	lock();
	while (place < HS_MARKS && own->marks[place] != old)
		place++;
	if (place < HS_MARKS) {
		own->marks[place] = mark;
		own->mark_count = hs_max(own->mark_count, place + 1);
	}
	unlock();
	return place < HS_MARKS;
}

/*
 * A newcomer greets its siblings before it takes memory, and each process adds to memory_bytes
 * before it reads the greeting. So of two that take memory at once, one sees the other.
 */
void hs_registration_tally_siblings(struct hs_registration *own, struct hs_tally *tally)
{
	hs_registration_renew(own, hs_now_ns());

	const uint64_t newcomer = own->newcomer;

	if (newcomer == own->alone_after)
		return;

	const int count = visit_siblings(own, false, tally);

	if (count < 0)
		say_unusable();
	if (!count)
		own->alone_after = newcomer;
	/* The siblings' files may have been deleted, and then so was ours. */
	if (count <= 0)
		check(own, hs_now_ns());
}

void hs_registration_tally_job(uint64_t job, const void *gpu, struct hs_tally *tally)
{
	struct hs_registration onlooker = {.job = job};

	memcpy(onlooker.gpu, gpu, sizeof(onlooker.gpu));
	visit_siblings(&onlooker, false, tally);
}
