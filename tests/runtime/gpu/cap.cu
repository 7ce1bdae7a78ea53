// SPDX-License-Identifier: Apache-2.0
/* Under a cap of 1 GiB, each way of allocating gets 600 MiB once, and again only after a free. */
#include <cstdlib>
#include <cuda.h>
#include <functional>
#include <string>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

static const size_t CAP = 1024 * MIB, BYTES = 600 * MIB;

static size_t spare()
{
	size_t bytes = 0, total = 0;

	EXPECT(cudaMemGetInfo(&bytes, &total), 0);
	EXPECT(total, CAP);
	return bytes;
}

template <typename Handle>
static void check(const char *name, std::function<int(Handle *)> allocate,
		  std::function<int(Handle)> release)
{
	Handle first{}, second{};

	puts(name);
	for (int round = 0; round < 2; round++) {
		EXPECT(allocate(&first), 0);
		EXPECT(spare() <= CAP - BYTES, true);
		EXPECT(allocate(&second), CUDA_ERROR_OUT_OF_MEMORY);
		cudaGetLastError();
		EXPECT(release(first), 0);
		EXPECT(cudaDeviceSynchronize(), 0);
		EXPECT(spare(), CAP);
	}
}

static void check_arrays()
{
	const cudaChannelFormatDesc form = cudaCreateChannelDesc<float4>();
	const cudaExtent extent = make_cudaExtent(256, 256, 600);

	check<cudaArray_t>(
		"array", [&](auto a) { return cudaMallocArray(a, &form, 8192, 4800); },
		cudaFreeArray);
	check<cudaArray_t>(
		"3D array", [&](auto a) { return cudaMalloc3DArray(a, &form, extent); },
		cudaFreeArray);
	check<cudaMipmappedArray_t>(
		"mipmaps", [&](auto a) { return cudaMallocMipmappedArray(a, &form, extent, 4); },
		cudaFreeMipmappedArray);
}

static void check_pools(cudaStream_t stream)
{
	cudaMemPoolProps props = {cudaMemAllocationTypePinned};
	cudaMemPool_t pool;
	uint64_t bytes = UINT64_MAX;
	void *memory;
	const auto release = [&](void *p) { return cudaFreeAsync(p, stream); };

	props.location.type = cudaMemLocationTypeDevice;
	EXPECT(cudaMemPoolCreate(&pool, &props), 0);
	EXPECT(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &bytes), 0);
	check<void *>(
		"async", [&](auto p) { return cudaMallocAsync(p, BYTES, stream); }, release);
	check<void *>(
		"pool", [&](auto p) { return cudaMallocFromPoolAsync(p, BYTES, pool, stream); },
		[&](void *p) {
			return release(p) || cudaStreamSynchronize(stream) ||
			       cudaMemPoolTrimTo(pool, 0);
		});
	puts("what a pool keeps");
	EXPECT(cudaMallocFromPoolAsync(&memory, BYTES, pool, stream) || release(memory), 0);
	EXPECT(spare() <= CAP - BYTES, true);
	EXPECT(cudaMalloc(&memory, BYTES), 0);
	EXPECT(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrReservedMemCurrent, &bytes), 0);
	EXPECT(bytes <= CAP - BYTES, true);
	EXPECT(cudaFree(memory) || cudaMemPoolDestroy(pool), 0);
}

static int instantiate(cudaGraphExec_t *runnable, cudaStream_t stream, void **left)
{
	cudaGraph_t graph;
	void *memory;

	EXPECT(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), 0);
	for (int i = 0; i < 3; i++)
		EXPECT(cudaMallocAsync(&memory, BYTES, stream) || cudaFreeAsync(memory, stream), 0);
	if (left)
		EXPECT(cudaMallocAsync(left, BYTES, stream), 0);
	EXPECT(cudaStreamEndCapture(stream, &graph), 0);

	const int result = cudaGraphInstantiate(runnable, graph);

	EXPECT(cudaGraphDestroy(graph), 0);
	return result ? result
		      : cudaGraphLaunch(*runnable, stream) || cudaStreamSynchronize(stream);
}

static void check_graphs(cudaStream_t stream)
{
	cudaGraphExec_t runnable;
	void *left, *memory;

	check<cudaGraphExec_t>(
		"graph", [&](auto g) { return instantiate(g, stream, nullptr); },
		cudaGraphExecDestroy);
	puts("what a graph leaves");
	EXPECT(instantiate(&runnable, stream, &left) || cudaGraphExecDestroy(runnable), 0);
	EXPECT(cudaMalloc(&memory, BYTES), CUDA_ERROR_OUT_OF_MEMORY);
	EXPECT(cudaFree(left), 0);
	EXPECT(spare(), CAP);
}

template <typename Function> static Function *driver_call(const char *name)
{
	void *function = nullptr;

	EXPECT(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault), 0);
	return (Function *)function;
}
#define DRIVER(name) driver_call<decltype(name)>(#name)

static void check_virtual_memory()
{
	CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
	CUmemGenericAllocationHandle physical;
	CUdeviceptr address;
	const auto create = [&](auto h) { return DRIVER(cuMemCreate)(h, BYTES, &properties, 0); };

	properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
	check<CUmemGenericAllocationHandle>("physical", create, DRIVER(cuMemRelease));
	puts("mapped");
	EXPECT(create(&physical) || DRIVER(cuMemAddressReserve)(&address, BYTES, 0, 0, 0), 0);
	EXPECT(DRIVER(cuMemMap)(address, BYTES, 0, physical, 0) || DRIVER(cuMemRelease)(physical),
	       0);
	EXPECT(spare(), CAP - BYTES);
	EXPECT(DRIVER(cuMemUnmap)(address, BYTES), 0);
	EXPECT(spare(), CAP);
}

static const CUmemAllocationHandleType AS_FILE = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

static int create_and_export(CUmemGenericAllocationHandle *physical)
{
	CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, AS_FILE};
	int file = -1;

	properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
	EXPECT(DRIVER(cuMemCreate)(physical, BYTES, &properties, 0), 0);
	EXPECT(DRIVER(cuMemExportToShareableHandle)(&file, *physical, AS_FILE, 0), 0);
	return file;
}

static CUmemGenericAllocationHandle import_and_close(int file)
{
	CUmemGenericAllocationHandle physical = 0;

	EXPECT(DRIVER(cuMemImportFromShareableHandle)(&physical, (void *)(intptr_t)file, AS_FILE),
	       0);
	close(file);
	return physical;
}

static void check_exports()
{
	CUmemGenericAllocationHandle created = 0;

	puts("exported and released");

	const int file = create_and_export(&created);

	EXPECT(DRIVER(cuMemRelease)(created), 0);
	EXPECT(spare(), CAP - BYTES);
	close(file);
	EXPECT(spare(), CAP);
	puts("imported by the same process");

	const CUmemGenericAllocationHandle imported = import_and_close(create_and_export(&created));

	EXPECT(spare(), CAP - BYTES);
	EXPECT(DRIVER(cuMemRelease)(created), 0);
	EXPECT(spare(), CAP - BYTES);
	EXPECT(DRIVER(cuMemRelease)(imported), 0);
	EXPECT(spare(), CAP);
}

/* Its stdin is a socket, on which it says that it has the memory and then waits to be let go. */
static int be_importer(int file)
{
	char byte = 0;

	EXPECT(cudaSetDevice(0), 0);
	import_and_close(file);
	EXPECT(spare(), CAP - BYTES);
	EXPECT(write(STDIN_FILENO, &byte, 1), 1);
	EXPECT(read(STDIN_FILENO, &byte, 1), 0);
	return failures != 0;
}

static void check_importer()
{
	CUmemGenericAllocationHandle created = 0;
	int sockets[2], status = -1;
	char byte;

	puts("imported by another process");
	EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets), 0);

	/* The driver's own descriptor may be closed on exec. */
	const int file = create_and_export(&created), inherited = dup(file);
	const std::string number = std::to_string(inherited);

	close(file);

	const pid_t child = fork();

	if (!child) {
		dup2(sockets[1], STDIN_FILENO);
		execl("/proc/self/exe", "cap", number.c_str(), (char *)nullptr);
		_exit(1);
	}
	close(sockets[1]);
	close(inherited);
	EXPECT(read(sockets[0], &byte, 1), 1);
	EXPECT(DRIVER(cuMemRelease)(created), 0);
	EXPECT(spare(), CAP - BYTES);
	close(sockets[0]);
	EXPECT(waitpid(child, &status, 0), child);
	EXPECT(status, 0);
	EXPECT(spare(), CAP);
}

int main(int count, char **arguments)
{
	cudaStream_t stream;
	size_t pitch;
	void *memory;

	setlinebuf(stdout);
	if (count > 1)
		return be_importer(atoi(arguments[1]));
	EXPECT(cudaStreamCreate(&stream), 0);
	check<void *>(
		"plain", [](auto p) { return cudaMalloc(p, BYTES); }, cudaFree);
	check<void *>(
		"managed", [](auto p) { return cudaMallocManaged(p, BYTES); }, cudaFree);
	check<void *>(
		"pitched", [&](auto p) { return cudaMallocPitch(p, &pitch, MIB - 100, 600); },
		cudaFree);
	check_arrays();
	check_pools(stream);
	check_graphs(stream);
	check_virtual_memory();
	check_exports();
	check_importer();
	puts("reset");
	EXPECT(cudaMalloc(&memory, BYTES) || cudaDeviceReset(), 0);
	EXPECT(spare(), CAP);
	printf("%d failures\n", failures);
	return failures != 0;
}
