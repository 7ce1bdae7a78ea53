// SPDX-License-Identifier: Apache-2.0
#include "threads/preload/calls.h"

#include "threads/preload/kernel.h"
#include "threads/preload/objects.h"
#include "threads/preload/wait.h"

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

__attribute__((used)) static void begin_prelude(uintptr_t loop)
{
	turns = 0;
	hs_wait_begin(loop, HS_WAIT_PRELUDE);
}

__attribute__((used)) static void turn(void)
{
	if (turns < UNTIMED_TURNS)
		turns++;
	else if (!hs_wait_is_running_out())
		hs_wait_turn(hs_wait_now_ns());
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
	"	.cfi_def_cfa %rsp, 144\n"
	"	.cfi_offset %rip, -136\n"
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
	"	and $-16, %rsp\n"
	"	call \\function\n"
	"	lea -80(%rbp), %rsp\n"
	"	.irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n"
	"	pop %\\register\n"
	"	.endr\n"
	"	popfq\n"
	"	pop %rbp\n"
	"	.cfi_def_cfa %rsp, 144\n"
	"	.cfi_restore %rbp\n"
	"	ret\n"
	"	.cfi_endproc\n"
	".size hs_stub_\\function, . - hs_stub_\\function\n"
	".popsection\n"
	".endm\n"
	".irp function, begin_endless, begin_bounded, begin_prelude, turn, end\n"
	"stub \\function\n"
	".endr\n");

__attribute__((visibility("hidden"))) void hs_stub_begin_endless(void), hs_stub_begin_bounded(void),
	hs_stub_begin_prelude(void), hs_stub_turn(void), hs_stub_end(void);

struct hs_loop_calls hs_calls_for(const struct hs_loop *loop)
{
	struct hs_loop_calls calls = {hs_stub_begin_endless, hs_stub_turn, hs_stub_end};

	if (loop->is_bounded)
		calls.begin = hs_objects_is_libgomp(loop->instructions[0].at)
				      ? hs_stub_begin_prelude
				      : hs_stub_begin_bounded;
	return calls;
}
