// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/signal_stack.h"

#include <stdatomic.h>
#include <unistd.h>

#include "libthreads/interpose/kernel.h"

/* From glibc 2.34, so older headers lack it. Nothing is sampled before 2.35. */
#ifndef _SC_MINSIGSTKSZ
#define _SC_MINSIGSTKSZ 249
#endif

/* Ours need far less. A library in Go runs its own on any signal stack that it finds. */
#define HANDLER_SIZE (8 << 10)
#define SMALLEST_LENDER (512 << 10)

enum { SPARES = 4, SPARE_SIZE = 24 << 10 };

static HS_LARGE char spares[SPARES][SPARE_SIZE];
static atomic_bool is_taken[SPARES];
static size_t size;

static HS_THREAD_LOCAL struct {
	char *base;
	atomic_bool *spare;
	bool is_set;
} own;

bool hs_signal_stack_setup(void)
{
	/* With less, a program would be refused the AMX registers. */
	const long frame_size = sysconf(_SC_MINSIGSTKSZ);

	if (frame_size > 0 && frame_size + HANDLER_SIZE <= SPARE_SIZE)
		size = (size_t)frame_size + HANDLER_SIZE;
	return size;
}

bool hs_signal_stack_is_in_use(void)
{
	return size;
}

size_t hs_signal_stack_room(size_t stack_size)
{
	return stack_size < SMALLEST_LENDER ? 0 : size;
}

stack_t hs_signal_stack(void)
{
	return (stack_t){.ss_sp = own.base, .ss_size = size};
}

/* A signal stack that is not ours is put back. */
static bool replace(stack_t stack)
{
	stack_t old = {0};

	if (HS_KERNEL(SYS_sigaltstack, &stack, &old))
		return false;
	if (old.ss_flags & SS_DISABLE || old.ss_sp == own.base)
		return true;
	HS_KERNEL(SYS_sigaltstack, &old);
	return false;
}

bool hs_signal_stack_set(char *room)
{
	own.base = room;
	for (int i = 0; i < SPARES && !own.base; i++) {
		if (!atomic_exchange(&is_taken[i], true)) {
			own.spare = &is_taken[i];
			own.base = spares[i];
		}
	}
	own.is_set = own.base && replace(hs_signal_stack());
	return own.is_set;
}

void hs_signal_stack_unset(void)
{
	if (own.is_set)
		replace((stack_t){.ss_flags = SS_DISABLE});
	own.is_set = false;
}

bool hs_signal_stack_would_do(const stack_t *stack)
{
	return size && !stack->ss_flags && stack->ss_size >= size;
}

void hs_signal_stack_release(void)
{
	if (own.spare && !own.is_set)
		*own.spare = false;
}

void hs_signal_stack_forked(void)
{
	for (atomic_bool *spare = is_taken; spare < is_taken + SPARES; spare++)
		if (spare != own.spare && *spare)
			*spare = false;
}
