// SPDX-License-Identifier: Apache-2.0
/* The memory cap, as a program sees it. */
#include <sys/wait.h>
#include <unistd.h>

#include "fair/shared/shared_queue.h"
#include "tests/runtime/fair/machine.h"

#define CAP (1024 * MIB)
#define BYTES (600 * MIB)
/* What a pool holds for that much. */
#define IN_CHUNKS (608 * MIB)

enum { FLOAT = 0x20, ON_HOST = 2, IN_LOCALITY_DOMAIN = 6 };

static const CUmemLocation on_gpu = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
static CUdeviceptr memory, other;

static size_t spare(void)
{
	size_t bytes, total;

	OK(cuda.cuMemGetInfo_v2(&bytes, &total));
	CHECK_EQUAL(total, CAP);
	return bytes;
}

static void start(void)
{
	start_job("job", "none", "1G");
}

/* The statements use `handle`, which stands for the first allocation and then for the second. */
#define CHECK_ROUTE(type, bytes, allocation, release) \
	do {                                          \
		type handle, first;                   \
		OK(allocation);                       \
		first = handle;                       \
		CHECK_EQUAL(spare(), CAP - (bytes));  \
		REFUSED(allocation);                  \
		handle = first;                       \
		OK(release);                          \
		CHECK_EQUAL(spare(), CAP);            \
	} while (0)

TEST(every_route_is_counted_refused_and_given_back)
{
	const CUDA_ARRAY_DESCRIPTOR flat = {8192, 4800, FLOAT, 4};
	const CUDA_ARRAY3D_DESCRIPTOR solid = {256, 256, 600, FLOAT, 4, 0};
	const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, on_gpu};
	const CUmemPoolProps props = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = on_gpu};
	CUmemoryPool pool;
	size_t pitch;

	start();
	OK(cuda.cuMemPoolCreate(&pool, &props));
	CHECK_ROUTE(CUdeviceptr, BYTES, cuda.cuMemAlloc_v2(&handle, BYTES),
		    cuda.cuMemFree_v2(handle));
	CHECK_ROUTE(CUdeviceptr, BYTES, cuda.cuMemAllocManaged(&handle, BYTES, 1),
		    cuda.cuMemFree_v2(handle));
	CHECK_ROUTE(CUdeviceptr, BYTES, cuda.cuMemAllocPitch_v2(&handle, &pitch, MIB - 100, 600, 4),
		    cuda.cuMemFree_v2(handle));
	CHECK_ROUTE(CUarray, BYTES, cuda.cuArrayCreate_v2(&handle, &flat),
		    cuda.cuArrayDestroy(handle));
	CHECK_ROUTE(CUarray, BYTES, cuda.cuArray3DCreate_v2(&handle, &solid),
		    cuda.cuArrayDestroy(handle));
	CHECK_ROUTE(CUmipmappedArray, BYTES + BYTES / 8,
		    cuda.cuMipmappedArrayCreate(&handle, &solid, 2),
		    cuda.cuMipmappedArrayDestroy(handle));
	CHECK_ROUTE(CUdeviceptr, IN_CHUNKS, cuda.cuMemAllocAsync(&handle, BYTES, stream),
		    cuda.cuMemFreeAsync(handle, stream) || cuda.cuStreamSynchronize(stream));
	CHECK_ROUTE(CUdeviceptr, IN_CHUNKS,
		    cuda.cuMemAllocFromPoolAsync(&handle, BYTES, pool, stream),
		    cuda.cuMemFreeAsync(handle, stream) || cuda.cuStreamSynchronize(stream));
	CHECK_ROUTE(CUmemGenericAllocationHandle, BYTES,
		    cuda.cuMemCreate(&handle, BYTES, &properties, 0), cuda.cuMemRelease(handle));
}

TEST(the_cap_is_exact_and_failures_change_nothing)
{
	size_t total, pitch;

	start();
	OK(cuda.cuDeviceTotalMem_v2(&total, 0));
	CHECK_EQUAL(total, CAP);
	REFUSED(cuda.cuMemAlloc_v2(&memory, CAP + 1));
	REFUSED(cuda.cuMemAlloc_v2(&memory, SIZE_MAX));
	REFUSED(cuda.cuMemAllocPitch_v2(&memory, &pitch, (size_t)1 << 32, (size_t)1 << 32, 4));
	CHECK_EQUAL(cuda.cuMemAlloc_v2(NULL, MIB), SIM_INVALID_VALUE);
	CHECK_EQUAL(cuda.cuMemAlloc_v2(NULL, CAP + 1), SIM_INVALID_VALUE);
	CHECK_EQUAL(cuda.cuArrayCreate_v2(NULL, NULL), SIM_INVALID_VALUE);
	OK(cuda.cuMemAlloc_v2(&memory, CAP));
	CHECK_EQUAL(cuda.cuMemFreeAsync(memory, stream), SIM_INVALID_VALUE);
	REFUSED(cuda.cuMemAlloc_v2(&other, 1));
	OK(cuda.cuMemFree_v2(memory));
	CHECK_EQUAL(spare(), CAP);
}

TEST(without_a_cap_the_figures_are_the_drivers)
{
	size_t bytes = 0, total = 0;

	start_job("job", "2", "none");
	OK(cuda.cuMemAlloc_v2(&memory, 2 * CAP) || cuda.cuMemGetInfo_v2(&bytes, &total));
	CHECK(bytes == SIM_MEMORY_BYTES && total == SIM_MEMORY_BYTES);
}

TEST(physical_memory_lasts_while_it_has_a_handle_or_a_mapping)
{
	const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, on_gpu};
	CUmemGenericAllocationHandle physical;

	start();
	OK(cuda.cuMemCreate(&physical, BYTES, &properties, 0));
	OK(cuda.cuMemMap(CAP, BYTES, 0, physical, 0) ||
	   cuda.cuMemMap(2 * CAP, BYTES, 0, physical, 0));
	OK(cuda.cuMemRelease(physical));
	CHECK_EQUAL(spare(), CAP - BYTES);
	OK(cuda.cuMemRetainAllocationHandle(&physical, (void *)(CAP + MIB)));
	OK(cuda.cuMemUnmap(CAP, 2 * CAP));
	CHECK_EQUAL(spare(), CAP - BYTES);
	OK(cuda.cuMemRelease(physical));
	CHECK_EQUAL(spare(), CAP);
}

TEST(host_memory_and_sparse_arrays_are_not_counted)
{
	const CUmemPoolProps props = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {ON_HOST, 0}};
	const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {ON_HOST, 0}};
	const CUDA_ARRAY3D_DESCRIPTOR sparse = {4096, 4096, 4096, FLOAT, 4, CUDA_ARRAY3D_SPARSE};
	CUmemGenericAllocationHandle physical;
	CUmemoryPool pool;
	CUarray array;

	start();
	OK(cuda.cuMemPoolCreate(&pool, &props));
	OK(cuda.cuMemAllocFromPoolAsync(&memory, 2 * CAP, pool, stream));
	OK(cuda.cuMemCreate(&physical, 2 * CAP, &properties, 0));
	OK(cuda.cuArray3DCreate_v2(&array, &sparse));
	CHECK_EQUAL(spare(), CAP);
}

TEST(memory_in_a_locality_domain_counts_on_its_gpu)
{
	/* The second domain of the first GPU. */
	const CUmemLocation domain = {IN_LOCALITY_DOMAIN, 0x100};
	const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, domain};
	const CUmemPoolProps props = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = domain};
	struct sim_graph graph = {.count = 1, .nodes = {{props, .bytesize = BYTES, .dptr = CAP}}};
	CUmemoryPool pool;

	start();
	CHECK_ROUTE(CUmemGenericAllocationHandle, BYTES,
		    cuda.cuMemCreate(&handle, BYTES, &properties, 0), cuda.cuMemRelease(handle));
	CHECK_ROUTE(CUgraphExec, BYTES,
		    cuda.cuGraphInstantiateWithFlags(&handle, (CUgraph)&graph, 0),
		    cuda.cuGraphExecDestroy(handle));
	OK(cuda.cuMemPoolCreate(&pool, &props));
	REFUSED(cuda.cuMemAllocFromPoolAsync(&memory, CAP + 1, pool, stream));
}

TEST(a_graph_counts_its_addresses_once_and_what_it_leaves_behind)
{
	const CUDA_MEM_ALLOC_NODE_PARAMS node = {
		{.location = on_gpu}, .bytesize = BYTES, .dptr = CAP};
	struct sim_graph graph = {.count = 3, .nodes = {node, node, node}};
	CUgraphExec runnable;
	CUgraph captured;

	start();
	OK(cuda.cuStreamBeginCapture_v2(stream, SIM_CAPTURE_GLOBAL));
	OK(cuda.cuMemAllocAsync(&memory, BYTES, stream) ||
	   cuda.cuStreamEndCapture(stream, &captured));
	graph.nodes[0].dptr += MIB;
	CHECK_ROUTE(CUgraphExec, BYTES + MIB,
		    cuda.cuGraphInstantiateWithFlags(&handle, (CUgraph)&graph, 0),
		    cuda.cuGraphExecDestroy(handle));
	graph.left_bytes = BYTES;
	OK(cuda.cuGraphInstantiateWithFlags(&runnable, (CUgraph)&graph, 0));
	OK(cuda.cuGraphExecDestroy(runnable));
	REFUSED(cuda.cuMemAlloc_v2(&memory, BYTES));
	OK(cuda.cuMemFree_v2(CAP) || cuda.cuMemAlloc_v2(&memory, BYTES));
}

TEST(each_gpu_has_the_cap_and_a_context_takes_its_memory_along)
{
	CUcontext second;

	start();
	OK(cuda.cuMemAlloc_v2(&memory, BYTES) || cuda.cuMemAllocAsync(&memory, MIB, stream));
	OK(cuda.cuCtxCreate_v2(&second, 0, 1) || cuda.cuMemAlloc_v2(&memory, CAP));
	OK(cuda.cuCtxDestroy_v2(second) || cuda.cuDevicePrimaryCtxRetain(&second, 0));
	OK(cuda.cuDevicePrimaryCtxRelease_v2(0));
	CHECK_EQUAL(spare(), CAP - BYTES - SIM_POOL_CHUNK_BYTES);
	OK(cuda.cuDevicePrimaryCtxReset_v2(0));
	CHECK_EQUAL(spare(), CAP - SIM_POOL_CHUNK_BYTES);
}

static void *take_all(void *taken)
{
	CUdeviceptr own;

	while (!cuda.cuMemAlloc_v2(&own, 8 * MIB))
		++*(atomic_int *)taken;
	return NULL;
}

TEST(the_threads_and_processes_of_a_job_share_one_cap)
{
	atomic_int *taken = start_machine(2 * sizeof(*taken)), *done = taken + 1;
	pid_t children[3];
	pthread_t thread;

	for (int i = 0; i < 3; i++) {
		if ((children[i] = spawn()))
			continue;
		start();
		pthread_create(&thread, NULL, take_all, taken);
		take_all(taken);
		pthread_join(thread, NULL);
		++*done;
		pause();
	}
	AWAIT(*done == 3);
	start();
	take_all(taken);
	CHECK_EQUAL(*taken, CAP / (8 * MIB));
	for (int i = 0; i < 3; i++)
		end_process(children[i]);
}

TEST(the_cap_holds_for_more_processes_than_can_take_turns)
{
	enum { PROCESSES = HS_SLOTS + 12 };
	atomic_int *done = start_machine(sizeof(*done));
	pid_t children[PROCESSES];

	for (int i = 0; i < PROCESSES; i++) {
		if ((children[i] = spawn()))
			continue;
		start();
		OK(cuda.cuMemAlloc_v2(&memory, MIB));
		++*done;
		pause();
	}
	AWAIT(*done == PROCESSES);
	start();
	CHECK_EQUAL(spare(), CAP - PROCESSES * MIB);
	REFUSED(cuda.cuMemAlloc_v2(&memory, CAP - PROCESSES * MIB + 1));
	for (int i = 0; i < PROCESSES; i++)
		end_process(children[i]);
}

TEST(a_process_that_was_alone_counts_one_that_comes_later)
{
	atomic_int *stage = start_machine(sizeof(*stage));
	const pid_t child = spawn();

	AWAIT(child || *stage == 1);
	start();
	OK(cuda.cuMemAlloc_v2(&memory, CAP / 2));
	++*stage;
	if (!child)
		pause();
	AWAIT(*stage == 2);
	REFUSED(cuda.cuMemAlloc_v2(&memory, 1));
	end_process(child);
}

TEST(memory_comes_back_after_a_kill_or_an_exec_and_other_jobs_do_not_count)
{
	atomic_int *stage = start_machine(sizeof(*stage));
	pid_t children[3];

	for (int i = 0; i < 3; i++) {
		if ((children[i] = spawn()))
			continue;
		start_job(i < 2 ? "job" : "other", "none", "1G");
		OK(cuda.cuMemAlloc_v2(&memory, CAP / 2));
		/* A child of its own must not keep its memory counted. */
		if (!spawn())
			pause();
		++*stage;
		AWAIT(i == 1 && *stage == 4);
		execlp("sleep", "sleep", "60", NULL);
	}
	AWAIT(*stage == 3);
	start();
	CHECK_EQUAL(spare(), 0);
	end_process(children[0]);
	CHECK_EQUAL(spare(), CAP / 2);
	++*stage;
	AWAIT(spare() == CAP);
	end_process(children[1]), end_process(children[2]);
}

TEST(a_corrupt_shared_queue_neither_refuses_nor_grants_memory)
{
	start_machine(1);
	start();
	OK(cuda.cuMemAlloc_v2(&memory, BYTES));
	for (uint64_t seed = 0; seed < 50; seed++) {
		corrupt_shared_queue(seed);
		REFUSED(cuda.cuMemAlloc_v2(&other, BYTES));
		OK(cuda.cuMemAlloc_v2(&other, CAP - BYTES) || cuda.cuMemFree_v2(other));
	}
}
