// SPDX-License-Identifier: Apache-2.0
/*
 * Prints "ready", then answers each line "MODE KERNEL_US ASLEEP_PERCENT START_S
 * END_S COUNT DUE_S..." with its CPU use in percent and the time at which each step ended.
 *
 *   async  keeps 50 to 100 ms of kernels queued, and at least one
 *   graph  likewise, in graphs of 100 kernels
 *   sync   waits for each kernel
 *   serve  runs one kernel at each DUE_S, and notes when it has the answer
 *   paced  launches a kernel in every 50 us, as eager code does, and waits for each 200
 *   varied waits for each eight, which look alike and take from 0.1% to all of KERNEL_US
 *   hang   as sync, until one hangs half a second before the end
 */
#include <string>
#include <unistd.h>
#include <vector>

#include "spin.cuh"

enum { MOST_STEPS = 1 << 21, GRAPH_KERNELS = 100, THREADS = 256, OPERATIONS = 100 };

// At 2 GHz, with four cycles for each operation.
static const int64_t ROUNDS_PER_US = 500 / OPERATIONS;
static const int64_t ROUNDS_BETWEEN_LOOKS = 50000 * ROUNDS_PER_US;

static __device__ int64_t ends_ns[MOST_STEPS];
static __device__ unsigned int steps;
__device__ float sink;
// When long kernels give up, so that a run need not outlast them.
static __device__ int64_t deadline_ns = INT64_MAX;

// A fixed amount of work: one that watched the clock would count others' turns as its own.
static __global__ void work(int64_t rounds, bool ends_step)
{
	float value = threadIdx.x;

	for (int64_t left = rounds; left > 0; left -= ROUNDS_BETWEEN_LOOKS) {
		if (left < rounds && gpu_now_ns() > deadline_ns)
			return;
		for (int i = left < ROUNDS_BETWEEN_LOOKS ? left : ROUNDS_BETWEEN_LOOKS; i; i--)
#pragma unroll
			for (int j = 0; j < OPERATIONS; j++)
				value = value * 0.999f + 0.5f;
	}
	if (value < 0)
		sink = value;
	if (ends_step && !threadIdx.x && !blockIdx.x && steps < MOST_STEPS)
		ends_ns[steps++] = gpu_now_ns();
}

static cudaStream_t stream;
static int blocks;

// Kernels of different lengths differ in their shape, as real ones mostly do.
static int threads_for(int64_t kernel_us)
{
	return THREADS - 16 * std::to_string(kernel_us).size();
}

static void launch(int64_t kernel_us, bool ends_step = true)
{
	work<<<blocks, threads_for(kernel_us), 0, stream>>>(kernel_us * ROUNDS_PER_US, ends_step);
}

static std::vector<int64_t> take_ends()
{
	unsigned int count, zero = 0;

	CHECK(cudaStreamSynchronize(stream));
	CHECK(cudaMemcpyFromSymbol(&count, steps, sizeof(count)));
	CHECK(cudaMemcpyToSymbol(steps, &zero, sizeof(zero)));

	std::vector<int64_t> ends(count);

	CHECK(cudaMemcpyFromSymbol(ends.data(), ends_ns, count * sizeof(int64_t)));
	return ends;
}

static int64_t clock_offset_ns()
{
	int64_t offset_ns = INT64_MAX;

	for (int i = 0; i < 10; i++) {
		launch(0);
		CHECK(cudaStreamSynchronize(stream));

		const int64_t seen_ns = now_ns();

		offset_ns = std::min(offset_ns, seen_ns - take_ends().back());
	}
	return offset_ns;
}

static cudaGraphExec_t make_graph(int64_t kernel_us)
{
	cudaGraph_t graph;
	cudaGraphExec_t runnable;

	CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	for (int i = 1; i <= GRAPH_KERNELS; i++)
		launch(kernel_us, i == GRAPH_KERNELS);
	CHECK(cudaStreamEndCapture(stream, &graph));
	CHECK(cudaGraphInstantiate(&runnable, graph));
	return runnable;
}

static void run_ahead(int64_t kernel_us, cudaGraphExec_t graph, int64_t end_ns)
{
	const int64_t batch = std::max<int64_t>(50000 / kernel_us / (graph ? GRAPH_KERNELS : 1), 1);
	cudaEvent_t events[2];

	for (cudaEvent_t &event : events)
		CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
	for (int turn = 0; now_ns() < end_ns; turn ^= 1) {
		for (int64_t i = 0; i < batch; i++)
			graph ? (void)cudaGraphLaunch(graph, stream) : launch(kernel_us);
		CHECK(cudaEventRecord(events[turn], stream));
		CHECK(cudaEventSynchronize(events[!turn]));
	}
}

static void run_in_bursts(int64_t kernel_us, int64_t burst, int64_t sleep_us, int64_t end_ns)
{
	while (now_ns() < end_ns) {
		for (int64_t i = 0; i < burst; i++)
			launch(kernel_us);
		CHECK(cudaStreamSynchronize(stream));
		if (sleep_us)
			usleep(sleep_us);
	}
}

static void run_varied(int64_t kernel_us, int64_t end_ns)
{
	while (now_ns() < end_ns) {
		for (const int divisor : {1000, 4, 1000, 200, 1, 1000, 50, 20})
			work<<<blocks, THREADS, 0, stream>>>(kernel_us * ROUNDS_PER_US / divisor,
							     divisor == 20);
		CHECK(cudaStreamSynchronize(stream));
	}
}

static void run_paced(int64_t kernel_us, int64_t end_ns)
{
	while (now_ns() < end_ns) {
		for (int i = 1; i <= 200; i++) {
			compute(47000);
			launch(kernel_us, i == 200);
		}
		CHECK(cudaStreamSynchronize(stream));
	}
}

static void sleep_until(double time_s)
{
	if (const double left_us = time_s * 1e6 - now_ns() / 1e3; left_us > 0)
		usleep(left_us);
}

// Each time becomes that of the answer.
static void serve(int64_t kernel_us, std::vector<double> &times_s)
{
	for (double &time_s : times_s) {
		sleep_until(time_s);
		launch(kernel_us, false);
		CHECK(cudaStreamSynchronize(stream));
		time_s = now_ns() / 1e9;
	}
}

static void run(const std::string &mode, int64_t kernel_us, int asleep_percent, int64_t end_ns)
{
	if (asleep_percent) {
		run_in_bursts(kernel_us, 10000 / kernel_us,
			      10000 * asleep_percent / (100 - asleep_percent), end_ns);
	} else if (mode == "hang") {
		run_in_bursts(kernel_us, 1, 0, end_ns - 500000000);
		work<<<blocks, threads_for(kernel_us), 0, stream>>>(250000 * ROUNDS_PER_US, false);
	} else if (mode == "varied") {
		run_varied(kernel_us, end_ns);
	} else if (mode == "paced") {
		run_paced(kernel_us, end_ns);
	} else if (mode == "sync") {
		run_in_bursts(kernel_us, 1, 0, end_ns);
	} else {
		run_ahead(kernel_us, mode == "graph" ? make_graph(kernel_us) : nullptr, end_ns);
	}
}

int main()
{
	char mode[16];
	int kernel_us, asleep_percent, count;
	double start_s, end_s;

	CHECK(cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0));
	CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));

	const int64_t offset_ns = clock_offset_ns();

	puts("ready");
	fflush(stdout);
	while (scanf("%15s %d %d %lf %lf %d", mode, &kernel_us, &asleep_percent, &start_s, &end_s,
		     &count) == 6) {
		const int64_t gpu_end_ns = (int64_t)(end_s * 1e9) - offset_ns;
		std::vector<double> times_s(count);

		for (double &time_s : times_s)
			CHECK(scanf("%lf", &time_s) != 1);
		CHECK(cudaMemcpyToSymbol(deadline_ns, &gpu_end_ns, sizeof(gpu_end_ns)));
		sleep_until(start_s);

		const int64_t cpu_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);

		if (count)
			serve(kernel_us, times_s);
		else
			run(mode, kernel_us, asleep_percent, end_s * 1e9);
		printf("%f", (now_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns) / 1e7 / (end_s - start_s));
		for (const double time_s : times_s)
			printf(" %.6f", time_s);
		for (const int64_t end_ns : take_ends())
			printf(" %.6f", (end_ns + offset_ns) / 1e9);
		puts("");
		fflush(stdout);
	}
}
