// SPDX-License-Identifier: Apache-2.0
/* The cap on what pools really hold, which is more than what was asked of them. */
#include <unistd.h>

#include "base/hash.h"
#include "tests/runtime/fair/machine.h"

#define CAP (1024 * MIB)
#define CHUNK SIM_POOL_CHUNK_BYTES
#define BYTES (20 * CHUNK)

static CUmemoryPool pool;
static CUdeviceptr memory, other;

static void start_keeping(uint64_t bytes)
{
	start_job("job", "none", "1G");
	OK(cuda.cuDeviceGetMemPool(&pool, 0));
	OK(cuda.cuMemPoolSetAttribute(pool, SIM_POOL_RELEASE_THRESHOLD, &bytes));
}

static uint64_t held(void)
{
	uint64_t bytes;

	OK(cuda.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &bytes));
	return bytes;
}

static void fill_and_free(size_t bytes)
{
	OK(cuda.cuMemAllocAsync(&memory, bytes, stream) || cuda.cuMemFreeAsync(memory, stream));
}

TEST(churn_that_fits_neither_trims_nor_waits)
{
	CUdeviceptr all[16] = {0};

	start_keeping(UINT64_MAX);
	/* The pool's last chunk is the one that reaches the cap. */
	OK(cuda.cuMemAlloc_v2(&other, MIB));
	fill_and_free(CAP - MIB);

	const struct sim_counters before = counters();

	for (uint64_t i = 0; i < 2000; i++) {
		CUdeviceptr *slot = &all[hs_hash(1, i) % 16];

		OK(*slot && cuda.cuMemFreeAsync(*slot, stream));
		OK(cuda.cuMemAllocAsync(slot, (1 + hs_hash(2, i) % 48) * MIB, stream));
	}
	CHECK_EQUAL(counters().trims, before.trims);
	CHECK_EQUAL(counters().queries, before.queries);
}

TEST(holes_in_a_pool_count)
{
	CUdeviceptr all[2 * CAP / CHUNK];

	start_keeping(UINT64_MAX);
	for (size_t i = 0; i < 2 * CAP / CHUNK; i++)
		OK(cuda.cuMemAllocAsync(&all[i], CHUNK / 2, stream));
	for (size_t i = 0; i < 2 * CAP / CHUNK; i += 2)
		OK(cuda.cuMemFreeAsync(all[i], stream));
	REFUSED(cuda.cuMemAllocAsync(&memory, CAP / 4, stream));
	REFUSED(cuda.cuMemAlloc_v2(&memory, CAP / 4));
	CHECK_EQUAL(held(), CAP);
	OK(cuda.cuMemAllocAsync(&memory, CHUNK / 2, stream));
}

TEST(memory_whose_free_has_not_run_is_waited_for)
{
	CUstream second;

	start_keeping(UINT64_MAX);
	OK(cuda.cuStreamCreate(&second, 0));
	OK(client_launch(&cuda, second, 20 * HS_MS));
	OK(cuda.cuMemAllocAsync(&memory, BYTES, second) || cuda.cuMemFreeAsync(memory, second));
	OK(cuda.cuMemAllocAsync(&memory, BYTES, stream));
	CHECK_WITHIN(held(), BYTES, CAP + CHUNK);
	OK(client_launch(&cuda, stream, 20 * HS_MS) || cuda.cuMemFreeAsync(memory, stream));
	OK(cuda.cuMemAlloc_v2(&memory, BYTES));
	CHECK_WITHIN(held(), 0, CAP - BYTES);
}

TEST(a_pool_is_trimmed_by_no_more_than_is_needed)
{
	start_keeping(UINT64_MAX);
	fill_and_free(BYTES);
	OK(cuda.cuStreamSynchronize(stream));
	OK(cuda.cuMemAlloc_v2(&memory, CAP - BYTES));
	CHECK_EQUAL(counters().trims, 0);
	OK(cuda.cuMemAlloc_v2(&memory, MIB));
	CHECK_EQUAL(held(), BYTES - CHUNK);
}

TEST(one_pool_makes_room_for_another_which_counts_until_it_is_empty_and_destroyed)
{
	const CUmemPoolProps props = {CU_MEM_ALLOCATION_TYPE_PINNED,
				      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
	CUmemoryPool second;

	start_keeping(UINT64_MAX);
	fill_and_free(BYTES);
	OK(cuda.cuMemPoolCreate(&second, &props));
	OK(cuda.cuMemAllocFromPoolAsync(&memory, CAP, second, stream));
	CHECK_EQUAL(held(), 0);
	OK(cuda.cuMemPoolDestroy(second));
	CHECK_EQUAL(spare_bytes(), 0);
	OK(cuda.cuMemFreeAsync(memory, stream));
	CHECK_EQUAL(spare_bytes(), CAP);
}

TEST(the_jobs_other_processes_see_what_a_pool_keeps)
{
	atomic_int *stage = start_machine(sizeof(*stage));
	const pid_t child = spawn();

	start_keeping(CHUNK);
	if (!child) {
		fill_and_free(BYTES);
		++*stage;
		AWAIT(*stage == 2);
		OK(cuda.cuStreamSynchronize(stream));
		++*stage;
		AWAIT(*stage == 4);
		OK(cuda.cuMemPoolTrimTo(pool, 0));
		++*stage;
		pause();
	}
	AWAIT(*stage == 1);
	REFUSED(cuda.cuMemAlloc_v2(&memory, BYTES));
	++*stage;
	AWAIT(*stage == 3);
	CHECK_EQUAL(spare_bytes(), CAP - CHUNK);
	++*stage;
	AWAIT(*stage == 5);
	CHECK_EQUAL(spare_bytes(), CAP);
	end_process(child);
}

static void *churn(void *seed)
{
	CUdeviceptr all[8] = {0};
	CUstream own;

	OK(cuda.cuStreamCreate(&own, 0));
	for (uint64_t i = 0; i < 200; i++) {
		const uint64_t random = hs_hash((uintptr_t)seed, i);
		CUdeviceptr *slot = &all[random % 8];

		OK(client_launch(&cuda, own, 20 * HS_US));
		OK(*slot && cuda.cuMemFreeAsync(*slot, own));

		const CUresult result = cuda.cuMemAllocAsync(slot, (random >> 8) % 100 * MIB, own);

		if (result) {
			REFUSED(result);
			*slot = 0;
		}
	}
	for (int i = 0; i < 8; i++)
		OK(all[i] && cuda.cuMemFreeAsync(all[i], own));
	return NULL;
}

TEST(threads_that_churn_past_the_cap_leave_the_accounts_right)
{
	pthread_t threads[3];

	start_keeping(UINT64_MAX);
	for (uintptr_t i = 0; i < 3; i++)
		pthread_create(&threads[i], NULL, churn, (void *)(i << 32));
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
	CHECK_WITHIN(held(), CAP / 2, CAP + CHUNK);
	OK(cuda.cuMemAlloc_v2(&memory, CAP));
	CHECK_EQUAL(held(), 0);
	REFUSED(cuda.cuMemAlloc_v2(&other, 1));
}
