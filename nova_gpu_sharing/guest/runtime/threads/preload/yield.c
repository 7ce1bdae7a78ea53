// SPDX-License-Identifier: Apache-2.0
#include "threads/preload/yield.h"

#include <stdatomic.h>

#include "os/clock.h"
#include "policy/hash.h"
#include "threads/preload/kernel.h"
#include "threads/preload/wait.h"

/* A longer time between two yields was spent on work; the turn after a sleep is slower. */
#define TURN_NS (5 * HS_US)
#define COLD_TURN_NS (40 * HS_US)
/* Enough to take in the frames of an MPI call, and its caller's. */
#define STATE_SIZE 1024

enum { SAVED_REGISTERS = 6 };

static atomic_bool is_enabled;

static HS_THREAD_LOCAL struct {
	uintptr_t stack_top;
	size_t stack_size;
	uint64_t state;
	int64_t returned_ns;
	int64_t longest_turn_ns;
} own;

void hs_yield_enable(bool enabled)
{
	is_enabled = enabled;
}

void hs_yield_know_stack(const void *top, size_t size)
{
	own.stack_top = (uintptr_t)top;
	own.stack_size = size;
}

/* The caller's registers and its nearest frames, which a loop that gets anywhere changes. */
static uint64_t hash_state(const uint64_t *saved)
{
	const uintptr_t start = (uintptr_t)saved, frames = (uintptr_t)(saved + SAVED_REGISTERS);
	/* Of a fibre's stack, only the page that holds the return address is known. */
	const uintptr_t top = own.stack_top - start < own.stack_size
				      ? own.stack_top
				      : (frames | (HS_PAGE_SIZE - 1)) + 1;
	const int64_t words = hs_min((int64_t)(top - start), STATE_SIZE) / 8;
	uint64_t sum = 0;

	for (int64_t i = 0; i < words; i++)
		sum = (sum << 7 | sum >> 57) + saved[i];
	return hs_hash(start, sum);
}

__attribute__((used)) static int yield(const uint64_t *saved)
{
	if (!atomic_load_explicit(&is_enabled, memory_order_relaxed))
		return (int)HS_KERNEL(SYS_sched_yield);

	const int64_t now_ns = hs_wait_now_ns();
	const uint64_t state = hash_state(saved);
	const bool repeats = state == own.state && now_ns - own.returned_ns <= own.longest_turn_ns;

	if (!repeats) {
		hs_wait_end(own.returned_ns);
		hs_wait_begin(hs_hash((uintptr_t)saved, saved[SAVED_REGISTERS]), HS_WAIT_PRESUMED);
		own.state = state;
	}

	const bool slept = repeats && hs_wait_turn(now_ns);

	if (!slept)
		HS_KERNEL(SYS_sched_yield);
	own.longest_turn_ns = slept ? COLD_TURN_NS : TURN_NS;
	own.returned_ns = hs_wait_now_ns();
	return 0;
}

/* Puts the registers that its caller keeps just below the caller's frame. */
__asm__(".pushsection .text\n"
	".globl sched_yield\n"
	".type sched_yield, @function\n"
	"sched_yield:\n"
	"	.cfi_startproc\n"
	"	endbr64\n"
	"	.irp register, rbx, rbp, r12, r13, r14, r15\n"
	"	push %\\register\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	.endr\n"
	"	mov %rsp, %rdi\n"
	"	push %rdi\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	call yield\n"
	"	add $56, %rsp\n"
	"	.cfi_adjust_cfa_offset -56\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size sched_yield, . - sched_yield\n"
	".popsection\n");
