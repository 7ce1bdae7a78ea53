// SPDX-License-Identifier: Apache-2.0
/*
 * Kernels of a known length, in a program with a static CUDA runtime. It speaks
 * time_steps.py's protocol: kernels CONTEXT_FLAG COUNTER_FILE.
 *
 * A step of WAY-N launches N us of GPU work, waits, then computes for a fifth
 * as long, 1 ms at most. It waits for the stream unless the way says otherwise:
 *
 *   steady    the same time in every step
 *   varying   anything from half to one and a half times N, with no clue given
 *   drifting  up from half to one and a half times N, and down, in 64 steps
 *   mixed     N, but a tenth of that in one step of twenty
 *   sizes     a quarter, a half, once and 2.25 times N, shuffled, with grids to match
 *   event     waits for an event
 *   device    waits for the device
 *   copy      waits in a copy to pageable memory
 *   query     loops on cudaEventQuery
 *   graph     launches a graph of ten kernels
 *   queue     launches 2500 kernels of N us, which fills the launch queue
 */
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <map>
#include <random>
#include <string>
#include <unistd.h>
#include <vector>

#include "spin.cuh"

static cudaStream_t stream;
static cudaEvent_t event;
static char *device_bytes;
static int counter_file;
static std::mt19937 generator;

static int64_t neighbours_ns()
{
	int64_t counters[3] = {};

	CHECK(pread(counter_file, counters, sizeof(counters), 0) < 0);
	return counters[0] + counters[1] + counters[2];
}

// Multiples of N whose mean is fixed, so that every cell does the same work a step.
static std::vector<double> next_cycle(const std::string &way)
{
	std::vector<double> cycle;

	if (way == "varying") {
		const double off = std::uniform_real_distribution<>(-0.5, 0.5)(generator);

		cycle = {1 + off, 1 - off};
	} else if (way == "drifting") {
		for (int i = 0; i < 64; i++)
			cycle.push_back(0.5 + std::min(i, 64 - i) / 32.0);
	} else if (way == "mixed") {
		cycle.assign(20, 1);
		cycle[generator() % 20] = 0.1;
	} else if (way == "sizes") {
		cycle = {0.25, 0.5, 1, 2.25};
		std::shuffle(cycle.begin(), cycle.end(), generator);
	} else {
		cycle = {1};
	}
	return cycle;
}

static cudaGraphExec_t graph_of(int64_t length_ns)
{
	static std::map<int64_t, cudaGraphExec_t> graphs;
	cudaGraph_t graph;

	if (!graphs.count(length_ns)) {
		CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
		for (int i = 0; i < 10; i++)
			spin<<<1, 1, 0, stream>>>(length_ns / 10);
		CHECK(cudaStreamEndCapture(stream, &graph));
		CHECK(cudaGraphInstantiate(&graphs[length_ns], graph));
	}
	return graphs[length_ns];
}

static void submit(const std::string &way, int64_t length_ns, double factor)
{
	const int blocks = way == "sizes" ? int(4 * factor) : 1;

	if (way == "graph")
		CHECK(cudaGraphLaunch(graph_of(length_ns), stream));
	else
		for (int i = way == "queue" ? 2500 : 1; i > 0; i--)
			spin<<<blocks, 1, 0, stream>>>(int64_t(length_ns * factor));
	if (way == "event" || way == "query")
		CHECK(cudaEventRecord(event, stream));
}

static void wait(const std::string &way)
{
	char bytes[256];

	if (way == "event")
		CHECK(cudaEventSynchronize(event));
	else if (way == "device")
		CHECK(cudaDeviceSynchronize());
	else if (way == "copy")
		CHECK(cudaMemcpyAsync(bytes, device_bytes, 256, cudaMemcpyDeviceToHost, stream));
	else if (way == "query")
		while (cudaEventQuery(event) == cudaErrorNotReady)
			;
	else
		CHECK(cudaStreamSynchronize(stream));
}

static void measure(const std::string &way, int64_t length_ns, double seconds, bool report)
{
	const int64_t neighbours_start_ns = neighbours_ns();
	const int64_t cpu_start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID), start_ns = now_ns();
	int64_t last_ns = start_ns, wait_ns = 0;
	static std::vector<int64_t> steps_ns;

	steps_ns.clear();
	while (last_ns - start_ns < seconds * 1e9) {
		for (const double factor : next_cycle(way)) {
			submit(way, length_ns, factor);
			wait_ns -= now_ns();
			wait(way);
			wait_ns += now_ns();
			compute(std::min<int64_t>(length_ns / 5, 1000000));
			steps_ns.push_back(now_ns() - last_ns);
			last_ns += steps_ns.back();
		}
	}

	const double cpu_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_start_ns;
	const double others_ns = neighbours_ns() - neighbours_start_ns;
	const double wall_ns = last_ns - start_ns, count = steps_ns.size();

	CHECK(cudaStreamSynchronize(stream));
	std::sort(steps_ns.begin(), steps_ns.end());
	// A full queue does its waiting inside the launches.
	if (report)
		printf("%f %f %f %f %f\n", wall_ns / count / 1e3,
		       steps_ns[steps_ns.size() * 99 / 100] / 1e3,
		       way == "queue" ? 0 : wait_ns / count / 1e3, 100 * cpu_ns / wall_ns,
		       100 * others_ns / wall_ns);
}

int main(int argc, char **argv)
{
	char way[16];
	long length_us;
	double warm_up_s, length_s;

	CHECK(argc < 3);

	const unsigned int flag = atoi(argv[1]);
	const bool blocks = flag == cudaDeviceScheduleBlockingSync;

	counter_file = open(argv[2], O_RDONLY);
	CHECK(cudaSetDeviceFlags(flag));
	CHECK(cudaStreamCreate(&stream));
	CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming |
						       (blocks ? cudaEventBlockingSync : 0)));
	CHECK(cudaMalloc(&device_bytes, 256));
	setlinebuf(stdout);
	puts("ready");
	while (scanf(" %15[a-z]-%ld %lf %lf", way, &length_us, &warm_up_s, &length_s) == 4) {
		measure(way, length_us * 1000, warm_up_s, false);
		measure(way, length_us * 1000, length_s, true);
	}
}
