// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/yield.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/hash.h"
#include "libthreads/interpose/kernel.h"
#include "libthreads/interpose/libraries.h"
#include "libthreads/interpose/mpich.h"
#include "libthreads/interpose/thread_stack.h"
#include "libthreads/interpose/wait.h"

/* A longer time between two yields was spent on work; the turn after a sleep is slower. */
#define TURN_NS (5 * HS_US)
#define COLD_TURN_NS (40 * HS_US)
/* MPI yields because we asked it to. A real yield would make a prompt message late. */
#define PROMPT_NS (4 * HS_US)
/* MPICH also asks UCX between the pieces of a long copy, whose mean turn is longer than this. */
#define UCX_TURN_NS 1200
/* Enough to take in the frames of an MPI call, and its caller's. */
#define STATE_SIZE 1024

/* As sched_yield finds them. The caller's frame follows. */
struct registers {
	/* All the vector registers in one word, and those general ones that a call may change. */
	uint64_t scratch[10];
	uint64_t kept[6];
	const void *caller;
};

/* The place of %rdi among the scratch registers. */
enum { FIRST_ARGUMENT = 5 };

unsigned int (*_Atomic hs_ucx_own_progress)(void *worker);

static atomic_bool is_enabled, knows_callers;

static HS_THREAD_LOCAL struct {
	const void *caller;
	bool is_mpi;
	bool is_python;
	bool waits_in_ucx;
	const void *mpich_caller;
	int64_t mean_turn_ns;
	/* The last yield was slow, so another thread ran. */
	bool shares_cpu;
	uint64_t state;
	int64_t began_ns;
	int64_t returned_ns;
	bool has_slept;
} own;

void hs_yield_enable(bool knows_libraries)
{
	knows_callers = knows_libraries;
	is_enabled = true;
}

void hs_yield_disable(void)
{
	is_enabled = false;
}

static void note_caller(const void *caller)
{
	if (caller != own.caller) {
		own.is_mpi = hs_is_in_library(caller, HS_MPI);
		own.is_python = hs_is_in_library(caller, HS_PYTHON);
	}
	own.caller = caller;
}

/* The caller's registers and its nearest frames, which a loop that gets anywhere changes. */
static uint64_t hash_state(const struct registers *saved)
{
	/* MPI leaves counts of its turns in the scratch registers, and Python clock readings. */
	const bool is_litter = own.is_mpi || own.is_python || !knows_callers;
	const uintptr_t start = (uintptr_t)(is_litter ? saved->kept : saved->scratch);
	const uintptr_t own_top = hs_thread_stack_top(start);
	/* Of a fibre's stack, only the page that holds the return address is known. */
	const uintptr_t top =
		own_top ? own_top : ((uintptr_t)&saved->caller | (HS_PAGE_SIZE - 1)) + 1;
	/* Python's frames hold such readings too, and nothing of what its program has done. */
	const int64_t size = own.is_python ? (int64_t)sizeof(saved->kept) : STATE_SIZE;
	const int64_t words = hs_min((int64_t)(top - start), size) / 8;
	uint64_t sum = 0;

	for (int64_t i = 0; i < words; i++)
		sum = (sum << 7 | sum >> 57) + ((const uint64_t *)start)[i];
	return hs_hash(start, sum);
}

static bool is_idle(int64_t turn_ns, bool is_ucx)
{
	if (own.has_slept || turn_ns > TURN_NS)
		return own.has_slept && turn_ns <= COLD_TURN_NS;
	own.mean_turn_ns += (turn_ns - own.mean_turn_ns) / 8;
	return !is_ucx || own.mean_turn_ns <= UCX_TURN_NS;
}

static void turn(const struct registers *saved, bool is_ucx)
{
	note_caller(saved->caller);

	const int64_t now_ns = hs_wait_now_ns();
	const uint64_t state = hash_state(saved);
	const int64_t turn_ns = state == own.state ? now_ns - own.returned_ns : HS_NEVER;
	const bool repeats = is_idle(turn_ns, is_ucx);

	if (!repeats) {
		/* After an interrupt, this is the rest of a wait, and shorter than a whole one. */
		const bool may_be_rest = turn_ns <= COLD_TURN_NS;

		hs_wait_end(own.returned_ns);
		hs_wait_begin(hs_hash((uintptr_t)saved + may_be_rest, (uintptr_t)saved->caller),
			      own.is_mpi ? HS_WAIT_PRESUMED : HS_WAIT_PRESUMED_ALONE);
		own.state = state;
		own.began_ns = now_ns;
	}

	const bool slept = repeats && hs_wait_turn(now_ns);
	const bool is_prompt = own.is_mpi && !own.shares_cpu && now_ns - own.began_ns < PROMPT_NS;

	if (!slept && !is_prompt)
		HS_KERNEL(SYS_sched_yield);
	own.has_slept = slept;
	own.returned_ns = hs_wait_now_ns();
	if (!slept && !is_prompt)
		own.shares_cpu = own.returned_ns - now_ns > PROMPT_NS / 2;
}

__attribute__((used)) static int yield(const struct registers *saved)
{
	if (!atomic_load_explicit(&is_enabled, memory_order_relaxed))
		return (int)HS_KERNEL(SYS_sched_yield);
	/* Some builds of MPICH also yield at every turn, idle or not. */
	if (own.waits_in_ucx &&
	    (saved->caller == own.mpich_caller || hs_is_in_library(saved->caller, HS_MPICH))) {
		own.mpich_caller = saved->caller;
		return 0;
	}
	turn(saved, false);
	return 0;
}

__attribute__((used)) static unsigned int progress(const struct registers *saved)
{
	const unsigned int events = hs_ucx_own_progress((void *)saved->scratch[FIRST_ARGUMENT]);

	own.waits_in_ucx = hs_mpich_has_one_thread();
	if (events || !own.waits_in_ucx)
		own.state = 0;
	else if (atomic_load_explicit(&is_enabled, memory_order_relaxed))
		turn(saved, true);
	return events;
}

/* It restores the scratch registers too, so that what changes in them is the caller's doing. */
__asm__(".macro entry name, function\n"
	".pushsection .text\n"
	".globl \\name\n"
	".type \\name, @function\n"
	"\\name:\n"
	"	.cfi_startproc\n"
	"	endbr64\n"
	"	.irp register, rbx, rbp, r12, r13, r14, r15, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
	"	push %\\register\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	.endr\n"
	"	xor %edx, %edx\n"
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
	"	movq %xmm\\n, %rax; rol $7, %rdx; add %rax, %rdx\n"
	"	.endr\n"
	"	push %rdx\n"
	"	mov %rsp, %rdi\n"
	"	push %rdi\n"
	"	.cfi_adjust_cfa_offset 16\n"
	"	call \\function\n"
	"	.irp register, r11, r11, r11, r10, r9, r8, rdi, rsi, rdx, rcx\n"
	"	pop %\\register\n"
	"	.cfi_adjust_cfa_offset -8\n"
	"	.endr\n"
	"	add $56, %rsp\n"
	"	.cfi_adjust_cfa_offset -56\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size \\name, . - \\name\n"
	".popsection\n"
	".endm\n"
	"entry sched_yield, yield\n"
	"entry hs_ucx_progress, progress\n");
