// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/loop_calls.h"

#include "libthreads/interpose/kernel.h"
#include "libthreads/interpose/libraries.h"
#include "libthreads/interpose/probation.h"
#include "libthreads/interpose/wait.h"

/* Most waits are over by then, and are spared the clock. */
#define UNTIMED_TURNS 8

static HS_THREAD_LOCAL unsigned int turns;

__attribute__((used)) static void begin_endless(uintptr_t loop)
{
	turns = 0;
	hs_wait_begin(loop, HS_WAIT_ENDLESS);
}

__attribute__((used)) static void begin_bounded(uintptr_t loop)
{
	turns = 0;
	hs_wait_begin(loop, HS_WAIT_BOUNDED);
}

__attribute__((used)) static void turn(uintptr_t loop)
{
	if (turns == UNTIMED_TURNS)
		hs_wait_turn(hs_wait_now_ns());
	else if (++turns == UNTIMED_TURNS)
		hs_probation_end(loop);
}

/*
 * libgomp's barriers count generations in eights, with flags below, and always
 * wake that word's futex. Its locks and semaphores, which may not, are 0, 1, 2,
 * -1 or INT_MIN while they are waited for. No thread waits while bit 0 is set.
 */
static bool is_a_generation(unsigned int value)
{
	return value & 0x7ffffff8 && !(value & 1);
}

/* A loop that goes on looking at one word, which has one value, waits for that to change. */
__attribute__((used)) static void turn_in_libgomp(uintptr_t loop, const atomic_uint *word)
{
	static HS_THREAD_LOCAL struct hs_futex seen;
	const unsigned int value = *word;

	if (word != seen.word || value != seen.value) {
		seen = (struct hs_futex){word, value, NULL};
		turns = 0;
	} else if (++turns == UNTIMED_TURNS && is_a_generation(value)) {
		hs_wait_for_futex(loop, seen);
	}
}

__attribute__((used)) static void end(void)
{
	if (turns == UNTIMED_TURNS)
		hs_wait_end(hs_wait_now_ns());
}

/*
 * Saves what a C function may change. To an unwinder the caller is the original
 * loop, whose address was pushed, so the stack of a waiting thread can be read.
 */
__asm__(".macro stub function\n"
	".pushsection .text\n"
	".type hs_stub_\\function, @function\n"
	"hs_stub_\\function:\n"
	"	.cfi_startproc\n"
	"	.cfi_signal_frame\n"
	"	.cfi_def_cfa %rsp, 152\n"
	"	.cfi_offset %rip, -144\n"
	"	endbr64\n"
	"	push %rbp\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	.cfi_rel_offset %rbp, 0\n"
	"	mov %rsp, %rbp\n"
	"	.cfi_def_cfa_register %rbp\n"
	"	pushfq\n"
	"	.set .Lsaved, -8\n"
	"	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"
	"	push %\\register\n"
	"	.set .Lsaved, .Lsaved - 8\n"
	"	.cfi_rel_offset %\\register, .Lsaved\n"
	"	.endr\n"
	"	cld\n"
	"	mov 16(%rbp), %rdi\n"
	"	mov 24(%rbp), %rsi\n"
	"	and $-16, %rsp\n"
	"	call \\function\n"
	"	lea -80(%rbp), %rsp\n"
	"	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"
	"	pop %\\register\n"
	"	.endr\n"
	"	popfq\n"
	"	pop %rbp\n"
	"	.cfi_def_cfa %rsp, 152\n"
	"	.cfi_restore %rbp\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size hs_stub_\\function, . - hs_stub_\\function\n"
	".popsection\n"
	".endm\n"
	".irp function, begin_endless, begin_bounded, turn, turn_in_libgomp, end\n"
	"stub \\function\n"
	".endr\n");

__attribute__((visibility("hidden"))) void hs_stub_begin_endless(void), hs_stub_begin_bounded(void),
	hs_stub_turn(void), hs_stub_turn_in_libgomp(void), hs_stub_end(void);

struct hs_loop_calls hs_calls_for(const struct hs_loop *loop)
{
	const bool is_libgomps =
		loop->is_bounded && hs_is_in_library(loop->instructions[0].at, HS_LIBGOMP);

	return (struct hs_loop_calls){
		.begin = loop->is_bounded ? hs_stub_begin_bounded : hs_stub_begin_endless,
		.turn = is_libgomps ? hs_stub_turn_in_libgomp : hs_stub_turn,
		.end = hs_stub_end,
		.passes_word = is_libgomps,
	};
}
