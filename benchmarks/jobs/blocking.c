// SPDX-License-Identifier: Apache-2.0
/* Preloaded, this chooses the driver's blocking wait for a program that has no option for it. */
#include <dlfcn.h>
#include <stdlib.h>

enum { BLOCKING_SYNC = 4 };

__attribute__((constructor)) static void choose(void)
{
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	int (*start)(unsigned int) = dlsym(driver, "cuInit");
	int (*set_flags)(int, unsigned int) = dlsym(driver, "cuDevicePrimaryCtxSetFlags_v2");

	unsetenv("LD_PRELOAD");
	if (start(0) || set_flags(0, BLOCKING_SYNC))
		abort();
}
