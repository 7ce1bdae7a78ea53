// SPDX-License-Identifier: Apache-2.0
/*
 * Puts the hooks in front of the driver that the program has loaded, however it found
 * it. The driver's own table of symbols is pointed at them, in this process's memory,
 * so that dlsym and the loader hand them out to everyone.
 */
#include "libcuda/attach.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/memfd.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/libraries.h"
#include "base/log.h"
#include "fair/gpu.h"
#include "libcuda/nvml.h"
#include "libcuda/wrappers.h"
#include "record/steps.h"
#include "wait/wait.h"

enum { MOST_DRIVERS = 2 };

struct drivers {
	struct dl_phdr_info all[MOST_DRIVERS];
	int count;
	struct dl_phdr_info nvml;
};

/* The driver that hs_driver is filled from. */
static struct dl_phdr_info attached;
static bool is_left_alone;

/* For 'hybrid-sync status', which can read a process's mappings but not its memory. */
static void publish_state(const char *state, const char *detail)
{
	static void *mapping = MAP_FAILED;
	char name[200];

	snprintf(name, sizeof(name), HS_STATE_PREFIX "%s%s)", state, detail);
	if (mapping != MAP_FAILED)
		munmap(mapping, 1);

	const int file = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC);

	mapping = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
	if (file >= 0)
		close(file);
}

static void leave_alone(const char *reason)
{
	is_left_alone = true;
	publish_state("off (", reason);
}

static void fail(const char *state, const char *reason)
{
	is_left_alone = true;
	publish_state(state, reason);
	if (hs_has_share)
		hs_log("this job's weight and memory cap may not hold: %s", reason);
}

/* A program may unload a driver that it has only looked at, and load another. */
static bool has_hooks(const struct dl_phdr_info *driver)
{
	return hs_elf_function(driver, "cuInit") == hs_hook_for(hs_driver.cuInit);
}

static struct dl_phdr_info copy_of(const struct dl_phdr_info *library)
{
	return (struct dl_phdr_info){library->dlpi_addr, library->dlpi_name, library->dlpi_phdr,
				     library->dlpi_phnum};
}

static int add_library(struct dl_phdr_info *library, size_t size, void *data)
{
	const char *name = hs_soname(library->dlpi_addr, hs_elf_dynamic(library));
	struct drivers *drivers = data;

	(void)size;
	if (hs_is_driver(name) && drivers->count < MOST_DRIVERS && hs_elf_export(library, "cuInit"))
		drivers->all[drivers->count++] = copy_of(library);
	if (hs_is_nvml(name) && !drivers->nvml.dlpi_phdr)
		drivers->nvml = copy_of(library);
	return 0;
}

static void *find_function(const char *name)
{
	return hs_elf_function(&attached, name);
}

/* Libraries that were loaded together with the driver have its own addresses already. */
static bool install_hooks(void)
{
	bool done = true;

#define USE(...)
#define HOOK_FORM(name, ...) done = done && hs_elf_replace(&attached, #name, hs_hook_for);
#include "cuda/calls.def"
	return done && hs_elf_rebind_all("cu", hs_hook_for);
}

/* When the first driver or NVML is loaded, so a program can set them until then. */
static void read_settings(void)
{
	static bool were_read;

	if (were_read)
		return;
	were_read = true;
	hs_settings_load(HS_FOR_THIS_JOB);
	hs_job_read_name();
}

static void start(void)
{
	read_settings();
	if (hs_settings.values[HS_DISABLE]) {
		leave_alone(HS_DISABLE_VARIABLE " is set; unset it");
		return;
	}
	hs_policy = (enum hs_policy)hs_settings.values[HS_POLICY];
	hs_recording_open();
	hs_share_start();
	hs_wait_observer = hs_recording ? hs_step_slept : NULL;
	if (hs_policy == HS_SPIN && !hs_recording && !hs_has_share)
		leave_alone("the policy is spin; choose another");
}

static void attach(const struct dl_phdr_info *driver)
{
	const bool is_first = !attached.dlpi_phdr;

	attached = *driver;
	hs_driver_load(find_function);
	if (is_first)
		start();
	if (is_left_alone)
		return;
	if (install_hooks())
		publish_state("on (policy ", hs_policy_name(hs_policy));
	else
		fail("off (",
		     "the system forbids changing the driver's table of symbols; allow mprotect");
}

static void attach_to_nvml(const struct dl_phdr_info *nvml)
{
	static bool has_failed;

	read_settings();
	if (has_failed || hs_settings.values[HS_DISABLE] || !hs_settings.values[HS_GPU_MEMORY])
		return;
	has_failed = !hs_nvml_attach(nvml);
	if (has_failed)
		hs_log("NVML may show the whole GPU and not this job's cap: %m; allow mprotect");
}

static int redirect_notice(struct dl_phdr_info *library, size_t size, void *notice)
{
	ElfW(Sym) *symbol = hs_elf_export(library, "__gmon_start__");

	(void)size;
	if (symbol)
		hs_elf_redirect(library, symbol, notice);
	return !!symbol;
}

__attribute__((visibility("default"))) void hybrid_sync_attach(void (*notice)(void))
{
	struct drivers drivers = {0};

	if (notice)
		dl_iterate_phdr(redirect_notice, notice);
	if (!is_left_alone)
		dl_iterate_phdr(add_library, &drivers);
	if (drivers.nvml.dlpi_phdr)
		attach_to_nvml(&drivers.nvml);
	if (drivers.count && !has_hooks(drivers.all))
		attach(drivers.all);
	if (drivers.count > 1 && !is_left_alone)
		fail("partly on (", "only the first of two CUDA drivers has the runtime; load one");
}

void hs_keep_driver(void)
{
	static atomic_flag is_kept = ATOMIC_FLAG_INIT;
	const int saved_errno = errno;

	if (!atomic_flag_test_and_set(&is_kept))
		dlopen(attached.dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
	errno = saved_errno;
}
