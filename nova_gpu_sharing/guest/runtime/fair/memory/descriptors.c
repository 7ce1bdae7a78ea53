// SPDX-License-Identifier: Apache-2.0
#include "fair/memory/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fair/shared/marks.h"

static int open_to_read(const char *path)
{
	return (int)syscall(SYS_openat, AT_FDCWD, path,
			    O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static enum hs_life life_of(const char *path, uint64_t mark)
{
	const int file = open_to_read(path);

	if (file < 0)
		return HS_UNKNOWN;

	const bool is_locked = hs_file_would_block(file, F_WRLCK, (int64_t)mark, 1);

	hs_file_close(file);
	return is_locked ? HS_ALIVE : HS_GONE;
}

char *hs_descriptor_mark(int file, uint64_t mark)
{
	const int saved_errno = errno;
	char link[32], path[64] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", file);

	/* A read lock, since the same memory may be exported again. */
	char *watched = hs_file_lock(file, F_RDLCK, (int64_t)mark, 1) &&
					readlink(link, path, sizeof(path) - 1) > 0 &&
					life_of(path, mark) == HS_ALIVE
				? strdup(path)
				: NULL;

	errno = saved_errno;
	return watched;
}

/* fcntl tells only of other descriptions' locks. Here each is a line that ends with its range. */
uint64_t hs_descriptor_read_mark(int file)
{
	const int saved_errno = errno;
	char path[40], text[512] = "";

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", file);

	const int information = open_to_read(path);

	if (information >= 0) {
		hs_file_read(information, text, sizeof(text) - 1);
		hs_file_close(information);
	}

	char *line = strstr(text, " OFDLCK ");

	if (line)
		*strchrnul(line, '\n') = '\0';

	const uint64_t mark = line ? strtoull(strrchr(line, ' '), NULL, 10) : 0;

	errno = saved_errno;
	return hs_mark_bytes(mark) ? mark : 0;
}

bool hs_descriptors_are_closed(const char *path, uint64_t mark)
{
	const int saved_errno = errno;
	const bool are_closed = life_of(path, mark) == HS_GONE;

	errno = saved_errno;
	return are_closed;
}
