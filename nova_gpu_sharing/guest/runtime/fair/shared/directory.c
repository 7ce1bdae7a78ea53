// SPDX-License-Identifier: Apache-2.0
#include "fair/shared/directory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/libraries.h"
#include "base/settings.h"

/* Older C libraries lack these. */
#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

#define OLD_SECONDS 60

const char *hs_shared_directory = HS_SHARED_DIRECTORY;

__attribute__((constructor)) static void find_directory(void)
{
	if (!access(HS_CONTAINER_SHARED_DIRECTORY, F_OK))
		hs_shared_directory = HS_CONTAINER_SHARED_DIRECTORY;
}

static int open_at(int directory, const char *path, int flags)
{
	return (int)syscall(SYS_openat, directory, path,
			    flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0600);
}

static int open_directory(void)
{
	return open_at(AT_FDCWD, hs_shared_directory, O_RDONLY | O_DIRECTORY);
}

void hs_file_close(int file)
{
	const int saved_errno = errno;

	syscall(SYS_close, file);
	errno = saved_errno;
}

/* The directory itself could be a link here. The mode shows that the file is fair game. */
int hs_file_open(const char *name, int access, mode_t mode, struct stat *status)
{
	char path[sizeof(HS_CONTAINER_SHARED_DIRECTORY "/") + NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s", hs_shared_directory, name);

	const int file = open_at(AT_FDCWD, path, access);

	if (file < 0 && (errno == ELOOP || errno == ENXIO || errno == EISDIR))
		errno = EINVAL;
	if (file < 0 || (!syscall(SYS_fstat, file, status) && status->st_mode == (S_IFREG | mode)))
		return file;
	hs_file_close(file);
	errno = EINVAL;
	return -1;
}

int hs_file_create(const char *name)
{
	if (mkdir(hs_shared_directory, HS_SHARED_DIRECTORY_MODE) && errno != EEXIST)
		return -1;

	const int directory = open_directory();

	if (directory < 0)
		return -1;
	/* Against the umask; and each time, since its maker may have been killed just here. */
	fchmod(directory, HS_SHARED_DIRECTORY_MODE);

	const int file = open_at(directory, name, O_RDWR | O_CREAT | O_EXCL);

	hs_file_close(directory);
	return file;
}

bool hs_file_link(const char *name, const char *new_name)
{
	const int directory = open_directory();

	if (directory < 0)
		return false;

	const bool is_linked = !linkat(directory, name, directory, new_name, 0);

	hs_file_close(directory);
	return is_linked;
}

void hs_file_remove(const char *name)
{
	const int saved_errno = errno;
	const int directory = open_directory();

	if (directory >= 0) {
		if (unlinkat(directory, name, 0))
			unlinkat(directory, name, AT_REMOVEDIR);
		hs_file_close(directory);
	}
	errno = saved_errno;
}

size_t hs_file_read(int file, void *bytes, size_t size)
{
	memset(bytes, 0, size);
	return (size_t)hs_max(syscall(SYS_pread64, file, bytes, size, 0L), 0);
}

bool hs_file_write(int file, const void *bytes, size_t size, size_t offset)
{
	struct rlimit limit;

	/* The kernel would answer with SIGXFSZ. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < offset + size) {
		errno = EFBIG;
		return false;
	}
	/* What a short write means. */
	errno = ENOSPC;
	return syscall(SYS_pwrite64, file, bytes, size, offset) == (long)size;
}

bool hs_file_lock(int file, short type, int64_t start, int64_t length)
{
	struct flock lock = {.l_type = type, .l_start = start, .l_len = length};

	return !fcntl(file, F_OFD_SETLK, &lock);
}

bool hs_file_would_block(int file, short type, int64_t start, int64_t length)
{
	struct flock lock = {.l_type = type, .l_start = start, .l_len = length};

	return !fcntl(file, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

bool hs_file_is_locked(int file)
{
	return hs_file_would_block(file, F_RDLCK, 0, 0);
}

bool hs_listing_open(struct hs_listing *listing)
{
	listing->offset = listing->size = 0;
	listing->directory = open_directory();
	return listing->directory >= 0;
}

/* Not readdir, which allocates. */
const char *hs_listing_next(struct hs_listing *listing, const char *prefix)
{
	for (;;) {
		if (listing->offset >= listing->size) {
			const long size = syscall(SYS_getdents64, listing->directory,
						  listing->entries, sizeof(listing->entries));

			if (size <= 0)
				return NULL;
			listing->offset = 0;
			listing->size = (size_t)size;
		}

		const char *entry = listing->entries + listing->offset;
		const char *name = entry + offsetof(struct dirent64, d_name);
		unsigned short length;

		memcpy(&length, entry + offsetof(struct dirent64, d_reclen), sizeof(length));
		listing->offset += length;
		if (!strncmp(name, prefix, strlen(prefix)))
			return name;
	}
}

bool hs_listing_is_old(const struct hs_listing *listing, const char *name)
{
	struct stat status;

	return !syscall(SYS_newfstatat, listing->directory, name, &status, AT_SYMLINK_NOFOLLOW) &&
	       status.st_mtime < hs_clock_ns(CLOCK_REALTIME) / HS_SECOND - OLD_SECONDS;
}
