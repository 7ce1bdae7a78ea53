// SPDX-License-Identifier: Apache-2.0
/* Watches for the calls with which a program takes over what the library relies on. */
#include <errno.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "libthreads/interpose/handlers.h"
#include "libthreads/interpose/kernel.h"
#include "libthreads/interpose/libraries.h"
#include "libthreads/interpose/signal_stack.h"
#include "libthreads/interpose/start.h"
#include "libthreads/interpose/timers.h"

enum { ARGUMENTS = 6 };
/* The operations of seccomp, and its flag for all threads, which older headers lack. */
enum { SET_STRICT, SET_FILTER, EVERY_THREAD = 1 };

static bool restricts_thread(long number, const long *arguments)
{
	if (number == SYS_seccomp)
		return (unsigned int)arguments[0] <= SET_FILTER;
	return number == SYS_prctl &&
	       ((int)arguments[0] == PR_SET_SECCOMP ||
		((int)arguments[0] == PR_SET_TSC && (int)arguments[1] != PR_TSC_ENABLE));
}

static bool restricts_process(long number, const long *arguments)
{
	if (number == SYS_seccomp)
		return (int)arguments[0] == SET_FILTER && arguments[1] & EVERY_THREAD;
	return number == SYS_rt_sigaction && (int)arguments[0] == HS_SAMPLE_SIGNAL && arguments[1];
}

/* The C library never blocks the signal for long, but a program can behind its back. */
static bool takes_thread(long number, const long *arguments)
{
	return (number == SYS_sigaltstack && arguments[0]) ||
	       (number == SYS_rt_sigprocmask && arguments[1] && (int)arguments[0] != SIG_UNBLOCK);
}

__attribute__((used)) static long finish(long result)
{
	if (result >= 0 || result < -4095)
		return result;
	errno = (int)-result;
	return -1;
}

static void make_way(long number, const long *arguments)
{
	if (restricts_process(number, arguments))
		hs_turn_off_and_wait();
	else if (restricts_thread(number, arguments))
		hs_turn_off();
	else if (takes_thread(number, arguments))
		hs_timers_leave();
}

static long call(long number, const long *arguments)
{
	if (number == SYS_rt_sigaction)
		return finish(hs_handlers_exchange((int)arguments[0], (const void *)arguments[1],
						   (void *)arguments[2], arguments[3]));

	const long result = hs_kernel6(number, arguments[0], arguments[1], arguments[2],
				       arguments[3], arguments[4], arguments[5]);
	stack_t *old_stack = number == SYS_sigaltstack && !result ? (stack_t *)arguments[1] : NULL;

	if (old_stack && old_stack->ss_sp && old_stack->ss_sp == hs_signal_stack().ss_sp)
		*old_stack = (stack_t){.ss_flags = SS_DISABLE};
	return finish(result);
}

__attribute__((used)) static long call_watched(long number, long a, long b, long c, long d, long e)
{
	const long arguments[ARGUMENTS] = {a, b, c, d, e};

	make_way(number, arguments);
	return call(number, arguments);
}

#define IF_WATCHED(number) "	cmp $" HS_TEXT(number) ", %edi; je call_watched\n"

/* Other calls get no frame, as in the C library: clone returns on another stack. */
/* clang-format off */
__asm__(".pushsection .text\n"
	".globl syscall\n"
	".type syscall, @function\n"
	"syscall:\n"
	"	.cfi_startproc\n"
	"	endbr64\n"
	IF_WATCHED(SYS_prctl)
	IF_WATCHED(SYS_rt_sigaction)
	IF_WATCHED(SYS_rt_sigprocmask)
	IF_WATCHED(SYS_seccomp)
	IF_WATCHED(SYS_sigaltstack)
	"	mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx\n"
	"	mov %r8, %r10; mov %r9, %r8; mov 8(%rsp), %r9\n"
	"	syscall\n"
	"	mov %rax, %rdi\n"
	"	jmp finish\n"
	"	.cfi_endproc\n"
	".size syscall, . - syscall\n"
	".popsection\n");
/* clang-format on */

/* As the C library does, this passes on all that the call might take. */
HS_EXPORT int prctl(int option, ...)
{
	long arguments[ARGUMENTS] = {option};
	va_list list;

	va_start(list, option);
	for (int i = 1; i < ARGUMENTS - 1; i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	make_way(SYS_prctl, arguments);
	return (int)call(SYS_prctl, arguments);
}

/*
 * A program may keep data on its signal stack, or free one that is still set. Those that
 * Python's faulthandler and UCX give the first thread serve only to report a crash.
 */
static bool may_share(const stack_t *stack, const void *caller)
{
	hs_start();
	return stack && hs_start_finds_loops() && hs_is_in_library(caller, HS_PYTHON | HS_UCX) &&
	       hs_signal_stack_would_do(stack) && HS_KERNEL(SYS_gettid) == HS_KERNEL(SYS_getpid);
}

HS_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
	const long arguments[ARGUMENTS] = {(long)stack, (long)old};

	if (may_share(stack, __builtin_return_address(0)))
		hs_handlers_share_stack(stack->ss_sp);
	else
		make_way(SYS_sigaltstack, arguments);
	return (int)call(SYS_sigaltstack, arguments);
}
