// SPDX-License-Identifier: Apache-2.0
/* The files that bring the runtime into a program, and how they know each other. */
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <layout.h>
#include <string.h>

/* The three that can be preloaded. Each directory of HS_PLATFORM has them. */
#define HS_PRELOAD_LIBRARY "libhybrid-sync-preload.so"
#define HS_RUN_LIBRARY "libhybrid-sync-run.so"
#define HS_THREADS_LIBRARY "libhybrid-sync-threads.so"
/* The first two load this from their own directory, once there is a driver or NVML. */
#define HS_RUNTIME_LIBRARY "libhybrid-sync.so"

/*
 * 'hybrid-sync activate' copies the libraries here. The copies belong to root, and
 * are whole at all times, whatever happens to the files that they were made from.
 */
#define HS_ACTIVE_PARENT "/usr/lib/hybrid-sync"
#define HS_ACTIVE_DIRECTORY HS_ACTIVE_PARENT "/active"
/* A container has HS_SHARED_DIRECTORY bound here, since job scripts empty /dev/shm. */
#define HS_CONTAINER_SHARED_DIRECTORY HS_ACTIVE_DIRECTORY "/shared"
#define HS_PRELOAD_FILE "/etc/ld.so.preload"
#define HS_PRELOAD_ENTRY HS_ACTIVE_DIRECTORY "/" HS_PLATFORM "/" HS_PRELOAD_LIBRARY

/* The runtime maps an empty file, whose name is this and then what 'status' is to say. */
#define HS_STATE_PREFIX "hybrid-sync state: "

/*
 * The runtime's one export, which later releases must keep: a process may have been
 * started before an upgrade. It attaches to any driver or NVML that is loaded. If
 * 'notice' is given, libraries that are loaded from now on are made to call that.
 */
void hybrid_sync_attach(void (*notice)(void));

static inline bool hs_is_named(const char *path, const char *stem)
{
	const char *slash = strrchr(path, '/');

	return !strncmp(slash ? slash + 1 : path, stem, strlen(stem));
}

static inline bool hs_is_driver(const char *path)
{
	return hs_is_named(path, "libcuda.so");
}

static inline bool hs_is_nvml(const char *path)
{
	return hs_is_named(path, "libnvidia-ml.so");
}

/* The loader has added the library's base to an address already, unless it is read-only. */
static inline void *hs_dynamic_address(uintptr_t base, uintptr_t value)
{
	return (void *)(value && value < base ? base + value : value);
}

/* Its own name, since the file or the link that the program opened may have any. */
static inline const char *hs_soname(uintptr_t base, const ElfW(Dyn) * entry)
{
	const char *names = NULL;
	size_t name_at = 0;

	for (; entry && entry->d_tag != DT_NULL && !(names && name_at); entry++) {
		if (entry->d_tag == DT_STRTAB)
			names = hs_dynamic_address(base, entry->d_un.d_ptr);
		else if (entry->d_tag == DT_SONAME)
			name_at = entry->d_un.d_val;
	}
	return names ? names + name_at : "";
}
