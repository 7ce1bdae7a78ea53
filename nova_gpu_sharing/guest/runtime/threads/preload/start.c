// SPDX-License-Identifier: Apache-2.0
#include "threads/preload/start.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "os/clock.h"
#include "settings/settings.h"
#include "threads/hazards.h"
#include "threads/preload/kernel.h"
#include "threads/preload/objects.h"
#include "threads/preload/patch.h"
#include "threads/preload/sampler.h"
#include "threads/preload/wait.h"
#include "threads/preload/yield.h"

/* For a stack without a limit, the kernel maps everything else far away. */
#define GREATEST_STACK ((int64_t)1 << 40)
#define STACK_GAP (16 << 20)
#define LAST_NAP_NS (HS_WAIT_LONGEST_NAP_NS + 3 * HS_MS)

extern void *__libc_stack_end;
/* Sanitizers have their own ideas about signals, stacks and addresses. */
__attribute__((weak, visibility("default"))) void __sanitizer_set_report_path(const char *path);

static atomic_bool is_on, finds_loops;

static bool is_under_valgrind(void)
{
	const char *preloaded = getenv("LD_PRELOAD");

	return preloaded && strstr(preloaded, "vgpreload");
}

static void decide(void)
{
	const enum hs_threads wanted = hs_settings_load_quietly().threads;
	struct rlimit limit;

	if (wanted == HS_THREADS_OFF || __sanitizer_set_report_path || is_under_valgrind() ||
	    !hs_seccomp_is_vetted() || getrlimit(RLIMIT_STACK, &limit) || !hs_wait_setup())
		return;

	const size_t stack_size = limit.rlim_cur < GREATEST_STACK ? limit.rlim_cur : GREATEST_STACK;

	const bool knows_libraries = hs_objects_setup();

	is_on = true;
	hs_yield_know_stack(__libc_stack_end, stack_size / 2);
	hs_yield_enable(knows_libraries);
	finds_loops = wanted == HS_THREADS_ALL && knows_libraries && !hs_sampling_hazard() &&
		      !hs_objects_is_go();
	if (finds_loops) {
		hs_patch_setup((uintptr_t)__libc_stack_end - stack_size - STACK_GAP);
		hs_sampler_start();
	}
}

__attribute__((constructor)) void hs_start(void)
{
	static atomic_bool started;
	const int saved_errno = errno;

	if (atomic_exchange(&started, true))
		return;
	decide();
	/* A symbol that was not found is no error of the program's. */
	dlerror();
	errno = saved_errno;
}

bool hs_start_finds_loops(void)
{
	return finds_loops;
}

bool hs_start_is_on(void)
{
	return is_on;
}

void hs_stand_down(void)
{
	const struct timespec last_nap = hs_timespec(LAST_NAP_NS);

	hs_start();
	if (!atomic_exchange(&is_on, false))
		return;
	hs_yield_disable();
	hs_wait_stop();
	if (atomic_exchange(&finds_loops, false))
		hs_sampler_stop();
	HS_KERNEL(SYS_nanosleep, &last_nap);
}
