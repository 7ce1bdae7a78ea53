// SPDX-License-Identifier: Apache-2.0
/* Watches for the calls with which a program takes over what the library relies on. */
#include <errno.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "threads/preload/kernel.h"
#include "threads/preload/sampler.h"
#include "threads/preload/start.h"

enum { ARGUMENTS = 6 };

static bool takes_over(long number, const long *arguments)
{
	switch (number) {
	case SYS_seccomp:
		return true;
	case SYS_prctl:
		return (int)arguments[0] == PR_SET_SECCOMP || (int)arguments[0] == PR_SET_TSC;
	case SYS_rt_sigaction:
		return (int)arguments[0] == HS_SAMPLE_SIGNAL && arguments[1];
	default:
		return false;
	}
}

static long call(long number, const long *arguments)
{
	if (takes_over(number, arguments))
		hs_stand_down();
	if (number == SYS_sigaltstack && arguments[0])
		hs_sampler_leave();

	const long result = hs_kernel6(number, arguments[0], arguments[1], arguments[2],
				       arguments[3], arguments[4], arguments[5]);
	stack_t *old_stack = number == SYS_sigaltstack && !result ? (stack_t *)arguments[1] : NULL;

	if (old_stack && hs_sampler_owns(old_stack))
		*old_stack = (stack_t){.ss_flags = SS_DISABLE};
	if (result >= 0 || result < -4095)
		return result;
	errno = (int)-result;
	return -1;
}

/* As the C library does, these pass on all that the call might take. */
HS_EXPORT long syscall(long number, ...)
{
	long arguments[ARGUMENTS];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < ARGUMENTS; i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	return call(number, arguments);
}

HS_EXPORT int prctl(int option, ...)
{
	long arguments[ARGUMENTS] = {option};
	va_list list;

	va_start(list, option);
	for (int i = 1; i < ARGUMENTS - 1; i++)
		arguments[i] = va_arg(list, long);
	va_end(list);
	return (int)call(SYS_prctl, arguments);
}

HS_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
	return (int)call(SYS_sigaltstack, (long[ARGUMENTS]){(long)stack, (long)old});
}
