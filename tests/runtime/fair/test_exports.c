// SPDX-License-Identifier: Apache-2.0
/* The cap on memory that is passed between processes as a descriptor. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fair/shared/registration.h"
#include "tests/runtime/fair/machine.h"

#define CAP (1024 * MIB)
#define BYTES (600 * MIB)

static const CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
					       CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
					       {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
static CUmemGenericAllocationHandle physical;
static CUdeviceptr memory;

static int export(void)
{
	int file = -1;

	OK(cuda.cuMemExportToShareableHandle(&file, physical,
					     CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
	return file;
}

static int create_and_export(size_t bytes)
{
	OK(cuda.cuMemCreate(&physical, bytes, &properties, 0));
	return export();
}

static void import(int file)
{
	OK(cuda.cuMemImportFromShareableHandle(&physical, (void *)(intptr_t)file,
					       CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
	close(file);
}

/* Sends a descriptor, or receives one if it is given none. */
static int pass(int socket, int file)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
	struct msghdr message = {.msg_control = control, .msg_controllen = sizeof(control)};
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	*header = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
	__builtin_memcpy(CMSG_DATA(header), &file, sizeof(file));
	CHECK_EQUAL(file < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0), 0);
	__builtin_memcpy(&file, CMSG_DATA(header), sizeof(file));
	return file;
}

TEST(released_memory_counts_until_its_last_descriptor_is_closed)
{
	start_job("job", "none", "1G");

	const int first = create_and_export(BYTES), second = export(), copy = dup(first);

	CHECK_EQUAL(spare_bytes(), CAP - BYTES);
	OK(cuda.cuMemRelease(physical));
	close(first), close(second);
	REFUSED(cuda.cuMemAlloc_v2(&memory, BYTES));
	close(copy);
	OK(cuda.cuMemAlloc_v2(&memory, CAP));
}

TEST(an_import_in_the_same_process_counts_once_and_outlasts_the_export)
{
	start_job("job", "none", "1G");

	const int file = create_and_export(BYTES);
	const CUmemGenericAllocationHandle created = physical;

	import(file);
	CHECK_EQUAL(spare_bytes(), CAP - BYTES);
	OK(cuda.cuMemRelease(created));
	OK(cuda.cuMemMap(CAP, BYTES, 0, physical, 0) || cuda.cuMemRelease(physical));
	CHECK_EQUAL(spare_bytes(), CAP - BYTES);
	OK(cuda.cuMemUnmap(CAP, BYTES));
	CHECK_EQUAL(spare_bytes(), CAP);
}

/* Returns a process of "job" that has memory, once this one has imported it. */
static pid_t import_from_another(const char *own_job, const char *its_cap)
{
	int sockets[2];

	start_machine(1);
	CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets));

	const pid_t child = spawn();

	if (!child) {
		start_job("job", "none", its_cap);
		pass(sockets[0], create_and_export(BYTES));
		pause();
	}
	start_job(own_job, "none", "1G");
	import(pass(sockets[1], -1));
	return child;
}

TEST(a_job_counts_it_once_and_still_when_the_exporter_has_died)
{
	const pid_t exporter = import_from_another("job", "1G");

	CHECK_EQUAL(spare_bytes(), CAP - BYTES);
	CHECK_EQUAL(system("\"$COMMAND\" status | grep -q ' 600 MiB .*(2 processes)'"), 0);
	end_process(exporter);
	CHECK_EQUAL(spare_bytes(), CAP - BYTES);
	OK(cuda.cuMemRelease(physical));
	CHECK_EQUAL(spare_bytes(), CAP);
}

TEST(another_job_counts_it_only_while_it_holds_it)
{
	const pid_t exporter = import_from_another("other", "1G");

	CHECK_EQUAL(spare_bytes(), CAP - BYTES);
	OK(cuda.cuMemRelease(physical));
	CHECK_EQUAL(spare_bytes(), CAP);
	end_process(exporter);
}

TEST(what_a_job_with_no_cap_exports_is_left_alone)
{
	const pid_t exporter = import_from_another("other", "none");

	CHECK_EQUAL(spare_bytes(), CAP);
	end_process(exporter);
}

TEST(a_descriptor_in_a_socket_counts_and_a_wait_notices_its_end)
{
	atomic_int *stage = start_machine(sizeof(*stage));
	int sockets[2];

	CHECK(!socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets));

	const pid_t child = spawn();

	start_job("job", "none", "1G");
	if (!child) {
		close(pass(sockets[0], create_and_export(BYTES)));
		OK(cuda.cuMemRelease(physical));
		for (++*stage;; usleep(1000))
			OK(cuda.cuStreamSynchronize(stream));
	}
	AWAIT(*stage == 1);
	CHECK_EQUAL(spare_bytes(), CAP - BYTES);
	close(pass(sockets[1], -1));
	AWAIT(spare_bytes() == CAP);
	end_process(child);
}

TEST(more_exports_than_a_registration_can_list_are_still_counted)
{
	enum { COUNT = HS_MARKS + 10 };
	int files[COUNT];

	start_job("job", "none", "1G");
	for (int i = 0; i < COUNT; i++) {
		files[i] = create_and_export(2 * MIB);
		OK(cuda.cuMemRelease(physical));
	}
	CHECK_EQUAL(spare_bytes(), CAP - COUNT * 2 * MIB);
	for (int i = 0; i < COUNT; i++)
		close(files[i]);
	CHECK_EQUAL(spare_bytes(), CAP);
}
