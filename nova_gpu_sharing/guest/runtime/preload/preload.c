// SPDX-License-Identifier: Apache-2.0
/*
 * This is in every program of an activated system. It replaces no function of the
 * C library, and does nothing until the program has loaded a CUDA driver or NVML.
 *
 * It learns of that through __gmon_start__, the profiler's hook. Each library that
 * the GNU tools have linked calls it once it is relocated, before its constructors,
 * whether the loader or dlopen brought it in.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "base/libraries.h"
#include "old_glibc/weak_libdl.h"

__attribute__((visibility("default"))) void __gmon_start__(void);
__attribute__((visibility("default"), alias("__gmon_start__"))) void hybrid_sync_notice(void);
__attribute__((visibility("default"), weak)) void __asan_init(void);

static char *hidden_name;
static bool has_started;

static struct link_map *own_map(void)
{
	struct link_map *map = _r_debug.r_map;

	while (map && map->l_ld != _DYNAMIC)
		map = map->l_next;
	return map;
}

static __typeof__(hybrid_sync_attach) *load_runtime(void)
{
	const char *own = hidden_name ? hidden_name : own_map()->l_name, *slash = strrchr(own, '/');
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s" HS_RUNTIME_LIBRARY, slash ? (int)(slash + 1 - own) : 0,
		 own);

	void *runtime = dlopen(path, RTLD_NOW), *attach = NULL;

	if (!runtime || !(attach = dlsym(runtime, "hybrid_sync_attach")))
		dprintf(STDERR_FILENO,
			"hybrid-sync: %s; this program runs without the runtime, and so without any "
			"weight or memory cap. Unless it was removed, install it again.\n",
			dlerror());
	return (__typeof__(hybrid_sync_attach) *)attach;
}

/* The loader's lock keeps other threads out. Loading the runtime comes back in here. */
static void call_runtime(void (*notice)(void))
{
	static __typeof__(hybrid_sync_attach) *attach;
	static bool was_tried, is_busy;

	if (is_busy || !dlopen)
		return;

	const int saved_errno = errno;

	is_busy = true;
	if (!was_tried)
		attach = load_runtime();
	was_tried = true;
	if (attach)
		attach(notice);
	is_busy = false;
	errno = saved_errno;
}

void __gmon_start__(void)
{
	/* Of the last list with neither in it. One dlopen may bring in hundreds of libraries. */
	static uintptr_t checked_sum;
	uintptr_t sum = 0;

	/*
	 * A library that needs no other may start before the C library. To load the runtime
	 * then would start the C library with no environment. The driver's own call comes later.
	 */
	if (!environ && !has_started)
		return;
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next)
		sum = sum * 31 + (uintptr_t)map->l_ld;
	for (const struct link_map *map = _r_debug.r_map; map && sum != checked_sum;
	     map = map->l_next) {
		const char *name = hs_soname(map->l_addr, map->l_ld);

		if (hs_is_driver(name) || hs_is_nvml(name)) {
			call_runtime(NULL);
			return;
		}
	}
	checked_sum = sum;
}

/* A program that was built with -pg has the hook itself, and libraries would call that. */
__attribute__((constructor)) static void check_hook(void)
{
	void (*volatile called)(void) = __gmon_start__, (*volatile ours)(void) = hybrid_sync_notice;

	has_started = true;
	if (called != ours)
		call_runtime(ours);
}

/*
 * AddressSanitizer ends a program in which another library comes before its own, but
 * passes over those with no name. It looks before any constructor runs, so the name
 * goes in the only code that runs earlier: the resolver of an indirect function.
 */
__attribute__((used)) static void (*hide_from_sanitizer(void))(void)
{
	struct link_map *map = __asan_init ? own_map() : NULL;

	if (map && !hidden_name) {
		hidden_name = map->l_name;
		map->l_name = "";
	}
	return check_hook;
}

__attribute__((visibility("hidden"), ifunc("hide_from_sanitizer"))) void hs_resolved_early(void);
__attribute__((used)) static void (*const resolved_early)(void) = hs_resolved_early;
