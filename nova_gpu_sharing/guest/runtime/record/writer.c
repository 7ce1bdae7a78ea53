// SPDX-License-Identifier: Apache-2.0
#include "record/writer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct hs_recording *hs_recording;

/* A process that outlives the command finds nothing, and runs unrecorded. */
void hs_recording_open(void)
{
	const char *path = secure_getenv(HS_RECORDING_VARIABLE);
	struct stat status;

	if (!path || stat(path, &status) || status.st_size != sizeof(*hs_recording))
		return;

	const int file = open(path, O_RDWR | O_CLOEXEC);

	if (file < 0)
		return;

	/* Page faults later would cost more than all the rest of the recording. */
	void *memory = mmap(NULL, sizeof(*hs_recording), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_POPULATE, file, 0);

	if (memory != MAP_FAILED)
		hs_recording = memory;
	close(file);
}

static uint32_t own_thread(void)
{
	static _Thread_local uint32_t number;

	if (!number) {
		number = hs_recording->thread_count++ % HS_RECORDED_THREADS + 1;

		struct hs_recorded_thread *thread = &hs_recording->threads[number - 1];

		prctl(PR_GET_NAME, thread->name);
		thread->thread_id = (int32_t)syscall(SYS_gettid);
		thread->process_id = getpid();
	}
	return number;
}

#define PUT(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

void hs_recording_touch(int64_t now_ns)
{
	own_thread();
	if (!hs_recording->first_ns)
		hs_recording->first_ns = now_ns;
	PUT(hs_recording->last_ns, now_ns);
}

void hs_recording_add(enum hs_activity activity, int64_t start_ns, int64_t end_ns)
{
	const uint64_t index = hs_recording->span_count++;
	struct hs_span *span = &hs_recording->spans[index % HS_RECORDED_SPANS];

	/* Or the next atomic operation would wait for this store to miss the cache. */
	__builtin_prefetch(&hs_recording->spans[(index + 16) % HS_RECORDED_SPANS], 1);
	/* In this order, a span cut short by a kill ends before it starts. */
	PUT(span->start_ns, start_ns);
	PUT(span->activity, activity);
	PUT(span->thread, own_thread());
	atomic_store_explicit(&span->end_ns, end_ns, memory_order_release);
}
