// SPDX-License-Identifier: Apache-2.0
/*
 * cudaMallocAsync close to 4 GiB. It prints its times and the most that it held, to be compared
 * with and without that cap. An argument says that it has the cap, and must not pass it by more
 * than a pool's chunk.
 */
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <random>
#include <vector>

#include "expect.h"

static const size_t CAP = 4096 * MIB, CHUNK = 32 * MIB;
static cudaMemPool_t pool;
static cudaStream_t streams[4];
static bool is_capped;

static __global__ void spin(long long cycles)
{
	for (const long long start = clock64(); clock64() - start < cycles;)
		;
}

static size_t read_pool(cudaMemPoolAttr attribute = cudaMemPoolAttrReservedMemCurrent)
{
	uint64_t bytes = 0;

	EXPECT(cudaMemPoolGetAttribute(pool, attribute, &bytes), 0);
	return bytes;
}

/* Prints the pool's size with what is beside it, and empties the pool. */
static void finish(size_t between_calls, size_t beside)
{
	uint64_t zero = 0;

	printf("held %zu MiB between calls, %zu MiB at the most\n", (between_calls + beside) / MIB,
	       (read_pool(cudaMemPoolAttrReservedMemHigh) + beside) / MIB);
	EXPECT(is_capped && between_calls + beside > CAP + CHUNK, false);
	EXPECT(cudaDeviceSynchronize() || cudaMemPoolTrimTo(pool, 0), 0);
	EXPECT(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReservedMemHigh, &zero), 0);
}

/* Each step frees a slot and fills it again on the slot's stream. Returns the refusals. */
template <typename After>
static int churn(int steps, size_t slot_count, int stream_count, size_t most_mib, After after)
{
	const auto start = std::chrono::steady_clock::now();
	std::vector<void *> slots(slot_count);
	std::mt19937 random(1);
	int refusals = 0;

	for (int step = 0; step < steps; step++) {
		const size_t slot = random() % slot_count, bytes = (1 + random() % most_mib) * MIB;
		const cudaStream_t stream = streams[slot % stream_count];

		EXPECT(slots[slot] && cudaFreeAsync(slots[slot], stream), 0);

		const cudaError_t result = cudaMallocAsync(&slots[slot], bytes, stream);

		if (result) {
			EXPECT(cudaGetLastError(), cudaErrorMemoryAllocation);
			slots[slot] = nullptr;
			refusals++;
		} else {
			after(slots[slot], bytes, stream);
		}
	}
	for (size_t slot = 0; slot < slot_count; slot++)
		EXPECT(slots[slot] && cudaFreeAsync(slots[slot], streams[slot % stream_count]), 0);
	EXPECT(cudaDeviceSynchronize(), 0);

	const std::chrono::duration<double, std::micro> time =
		std::chrono::steady_clock::now() - start;

	printf("%.2f us a step, %d of %d refused, ", time.count() / steps, refusals, steps);
	return refusals;
}

/* The pool's last chunk reaches the cap, and the churn needs well under all of it. */
static void churn_with_room()
{
	const size_t beside = 3074 * MIB;
	void *plain = nullptr, *pooled = nullptr;

	printf("with room:  ");
	EXPECT(cudaMalloc(&plain, beside), 0);
	EXPECT(cudaMallocAsync(&pooled, CAP - beside, streams[0]), 0);
	EXPECT(cudaFreeAsync(pooled, streams[0]) || cudaDeviceSynchronize(), 0);

	const size_t before = read_pool();

	EXPECT(churn(20000, 16, 1, 48, [](void *, size_t, cudaStream_t) {}), 0);
	EXPECT(read_pool(), before);
	finish(before, beside);
	EXPECT(cudaFree(plain), 0);
}

/* What it asks for averages 3.3 GiB, and holes and frees that have not run come on top. */
static void churn_at_the_edge(int stream_count)
{
	size_t most = 0;

	printf("%d stream%s:  ", stream_count, stream_count > 1 ? "s" : " ");
	churn(1000, 64, stream_count, 104, [&](void *memory, size_t bytes, cudaStream_t stream) {
		most = std::max(most, read_pool());
		EXPECT(cudaMemsetAsync(memory, 0, bytes, stream), 0);
	});
	finish(most, 0);
}

static void follow_a_free_that_has_not_run()
{
	void *first = nullptr, *second = nullptr;

	printf("late free:  ");
	EXPECT(cudaMallocAsync(&first, 3072 * MIB, streams[0]), 0);
	spin<<<1, 1, 0, streams[0]>>>(100000000);
	EXPECT(cudaFreeAsync(first, streams[0]), 0);
	EXPECT(cudaMallocAsync(&second, 3072 * MIB, streams[1]), 0);

	const size_t held = read_pool();

	EXPECT(second && cudaFreeAsync(second, streams[1]), 0);
	finish(held, 0);
}

int main(int count, char **)
{
	uint64_t keep_all = UINT64_MAX;
	size_t spare = 0, total = 0;

	setlinebuf(stdout);
	EXPECT(cudaMemGetInfo(&spare, &total), 0);
	is_capped = count > 1;
	EXPECT(total == CAP, is_capped);
	EXPECT(cudaDeviceGetDefaultMemPool(&pool, 0), 0);
	EXPECT(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all), 0);
	for (cudaStream_t &stream : streams)
		EXPECT(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), 0);
	churn_with_room();
	churn_at_the_edge(1);
	churn_at_the_edge(4);
	follow_a_free_that_has_not_run();
	return failures != 0;
}
