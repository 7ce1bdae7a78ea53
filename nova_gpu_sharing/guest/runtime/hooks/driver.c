// SPDX-License-Identifier: Apache-2.0
#include "hooks/driver.h"

#include <dlfcn.h>
#include <errno.h>

#include "fair/gpu.h"
#include "record/writer.h"
#include "settings/settings.h"

struct hs_driver hs_driver;
enum hs_policy hs_policy = HS_SPIN;
bool hs_loaded;
bool hs_active;

/* Tells this library from the driver, whose name it bears. */
__attribute__((visibility("default"))) const char hybrid_sync_version[] = HS_VERSION;

/*
 * The driver is a dependency of this library, under the name of a link. So it
 * is loaded already, and every symbol that is not hooked falls through to it.
 */
__attribute__((constructor)) static void load(void)
{
	const int saved_errno = errno;
	void *driver = dlopen(HS_DRIVER_LINK, RTLD_LAZY | RTLD_NOLOAD);
	const struct hs_settings settings = hs_settings_load(HS_CONFIG_FILE, HS_FLAVOR_FILE);

#define USE(name, ...) hs_driver.name = driver ? dlsym(driver, #name) : NULL;
#define HOOK_FORM USE
#include "hooks/calls.def"

	hs_policy = settings.disabled ? HS_SPIN : settings.policy;
	if (!settings.disabled) {
		hs_recording_open();
		hs_share_start();
	}
	hs_active = hs_policy != HS_SPIN || hs_recording || hs_has_share;
	/* The calls that an old driver lacks are not the program's errors. */
	dlerror();
	hs_loaded = true;
	errno = saved_errno;
}
