// SPDX-License-Identifier: Apache-2.0
/*
 * The files in HS_SHARED_DIRECTORY, where any user may have put anything. No link is followed
 * and no call waits. Each sets errno on failure. None is a cancellation point, since callers
 * hold locks. A descriptor must be closed before the program runs again: it may close them all.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* Where this process finds that directory. */
extern const char *hs_shared_directory;

struct hs_file_name {
	char text[64];
};

/* Opens only a regular file of this mode. Anything else gives EINVAL. */
int hs_file_open(const char *name, int access, mode_t mode, struct stat *status);
/* Makes the directory too. The file is new, and only its user can open it until it gets a mode. */
int hs_file_create(const char *name);
bool hs_file_link(const char *name, const char *new_name);
/* These two keep errno. */
void hs_file_remove(const char *name);
void hs_file_close(int file);

/* Returns how much was there, and zeroes the rest. */
size_t hs_file_read(int file, void *bytes, size_t size);
bool hs_file_write(int file, const void *bytes, size_t size, size_t offset);

/* The lock belongs to the open file and not to a process. A length of 0 has no end. */
bool hs_file_lock(int file, short type, int64_t start, int64_t length);
/* Whether another open file has a lock in the way of that one. */
bool hs_file_would_block(int file, short type, int64_t start, int64_t length);
/* Only a write lock counts, which a user who may only read the file cannot take. */
bool hs_file_is_locked(int file);

struct hs_listing {
	int directory;
	size_t offset, size;
	_Alignas(8) char entries[2048];
};

/* On success, the caller closes listing->directory. */
bool hs_listing_open(struct hs_listing *listing);
/* The next name with the prefix, or NULL. */
const char *hs_listing_next(struct hs_listing *listing, const char *prefix);
/* Whether the file was made so long ago that its maker must have been killed before finishing. */
bool hs_listing_is_old(const struct hs_listing *listing, const char *name);
