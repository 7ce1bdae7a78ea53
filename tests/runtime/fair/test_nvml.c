// SPDX-License-Identifier: Apache-2.0
/* NVML's figures, for a program that opens it as nvidia-smi and pynvml do. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "simulator/nvml.h"
#include "tests/runtime/fair/machine.h"

#define CAP (1024 * MIB)
#define BYTES (600 * MIB)

static __typeof__(nvmlDeviceGetMemoryInfo) *get;
static __typeof__(nvmlDeviceGetMemoryInfo_v2) *get_v2;
static CUdeviceptr memory;

static void *open_nvml(void)
{
	void *library = dlopen(getenv("NVML"), RTLD_LAZY);

	CHECK(library);
	get = dlsym(library, "nvmlDeviceGetMemoryInfo");
	get_v2 = dlsym(library, "nvmlDeviceGetMemoryInfo_v2");
	return library;
}

static void check_figures(int device, size_t total, size_t used, size_t spare)
{
	nvmlMemory_t first;
	nvmlMemory_v2_t second = {nvmlMemory_v2};

	OK(get(SIM_NVML_DEVICE(device), &first) || get_v2(SIM_NVML_DEVICE(device), &second));
	CHECK_EQUAL(first.total, total);
	CHECK_EQUAL(first.free, spare);
	CHECK_EQUAL(first.used, total - spare);
	CHECK_EQUAL(second.total, total);
	CHECK_EQUAL(second.free, spare);
	CHECK_EQUAL(second.used, used);
	CHECK_EQUAL(second.reserved, total - used - spare);
}

TEST(it_agrees_with_cuda_on_each_gpu_however_often_it_is_loaded)
{
	start_machine(1);
	start_job("job", "none", "1G");
	OK(cuda.cuMemAlloc_v2(&memory, BYTES));
	for (int i = 0; i < 2; i++) {
		void *library = open_nvml();

		check_figures(0, CAP, BYTES, spare_bytes());
		check_figures(1, CAP, 0, CAP);
		dlclose(library);
	}
}

TEST(it_may_come_before_cuda)
{
	start_machine(1);
	setenv("HYBRID_SYNC_GPU_MEMORY", "1G", 1);
	setenv(HS_JOB_VARIABLE, "job", 1);
	open_nvml();
	check_figures(0, CAP, 0, CAP);
	start_job("job", "none", "1G");
	OK(cuda.cuMemAlloc_v2(&memory, BYTES));
	check_figures(0, CAP, BYTES, CAP - BYTES);
}

TEST(it_shows_no_more_than_the_gpu_has)
{
	start_machine(1);
	start_job("job", "none", "100G");
	open_nvml();
	OK(cuda.cuMemAlloc_v2(&memory, BYTES));
	check_figures(0, SIM_MEMORY_BYTES, BYTES, SIM_NVML_FREE_BYTES);
}

TEST(errors_and_later_forms_pass_through)
{
	nvmlMemory_v2_t later = {SIM_NVML_LATER_VERSION}, wrong = {1};
	nvmlMemory_t untouched = {0};

	start_job("job", "none", "1G");
	open_nvml();
	CHECK_EQUAL(get(SIM_NVML_DEVICE(0), NULL), SIM_NVML_INVALID_ARGUMENT);
	CHECK_EQUAL(get(SIM_NVML_DEVICE(SIM_DEVICES), &untouched), SIM_NVML_INVALID_ARGUMENT);
	CHECK_EQUAL(get_v2(SIM_NVML_DEVICE(0), NULL), SIM_NVML_INVALID_ARGUMENT);
	CHECK_EQUAL(get_v2(SIM_NVML_DEVICE(0), &wrong), SIM_NVML_VERSION_MISMATCH);
	CHECK(!untouched.free && !wrong.free);
	OK(get_v2(SIM_NVML_DEVICE(0), &later));
	CHECK_EQUAL(later.total, SIM_MEMORY_BYTES);
}

TEST(a_job_with_no_cap_calls_nvml_itself)
{
	Dl_info first, second;

	start_job("job", "2", "none");
	open_nvml();
	CHECK(dladdr(get, &first) && strstr(first.dli_fname, "libnvidia-ml"));
	CHECK(dladdr(get_v2, &second) && strstr(second.dli_fname, "libnvidia-ml"));
}
