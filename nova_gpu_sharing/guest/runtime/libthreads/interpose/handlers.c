// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/handlers.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <ucontext.h>

#include "libthreads/interpose/kernel.h"
#include "libthreads/interpose/libraries.h"
#include "libthreads/interpose/signal_stack.h"
#include "libthreads/interpose/start.h"
#include "libthreads/interpose/symbols.h"
#include "libthreads/interpose/thread_stack.h"
#include "libthreads/interpose/timers.h"

/* That of the saved vector registers. */
#define FRAME_ALIGNMENT 64
/* The kernel clears the trap, direction and resume flags for a handler. */
#define CLEARED_FLAGS 0x10500

typedef void handler(int, siginfo_t *, void *);

/* The part of a ucontext_t that the kernel has. */
struct context {
	unsigned long flags;
	void *link;
	stack_t stack;
	mcontext_t machine;
	uint64_t mask;
};
_Static_assert(offsetof(struct context, mask) == offsetof(ucontext_t, uc_sigmask), "one layout");

/* What the program asked for. It counts only while the kernel has our handler for the signal. */
static struct request {
	handler *_Atomic handle;
	_Atomic uint64_t mask;
	atomic_bool blocks_itself;
} requests[NSIG];

static atomic_bool has_go;
static const void *_Atomic shared_stack;

void hs_handlers_share_stack(const void *base)
{
	shared_stack = base;
}

bool hs_handlers_include_go(void)
{
	return has_go;
}

/* How far down the frame is to go. Go's stacks have no room for one. */
static uintptr_t distance_to_move(const struct context *context)
{
	const stack_t ours = hs_signal_stack();
	const uintptr_t base = (uintptr_t)ours.ss_sp;
	const uintptr_t interrupted = (uintptr_t)context->machine.gregs[REG_RSP];

	if (!base || (uintptr_t)context - base >= ours.ss_size ||
	    (has_go && !hs_thread_stack_top(interrupted)))
		return 0;
	/* An ending thread is back above the room that it lent, so the frame is nearly there. */
	if (interrupted > base && interrupted <= base + 2 * ours.ss_size)
		return 0;
	return (base + ours.ss_size - (interrupted - HS_RED_ZONE) + FRAME_ALIGNMENT - 1) &
	       -(uintptr_t)FRAME_ALIGNMENT;
}

/* One call changes the stack and the mask together, and is one that any handler makes. */
__attribute__((noreturn)) static void switch_to(const struct context *context)
{
	__asm__ volatile("mov %0, %%rsp; syscall"
			 :
			 : "r"(context), "a"(SYS_rt_sigreturn)
			 : "memory");
	__builtin_unreachable();
}

/* Every signal is blocked here, or another's handler could run on our stack. */
static void enter(int number, siginfo_t *info, void *saved)
{
	const struct request *request = &requests[number];
	/* It begins with the handler's return address. */
	const uintptr_t frame = (uintptr_t)saved - sizeof(void *);

	/* The program has found this address behind the C library, and calls it. */
	if (saved != (void **)__builtin_frame_address(0) + 2) {
		request->handle(number, info, saved);
		return;
	}

	struct context entry = *(struct context *)saved;
	const uintptr_t distance = distance_to_move(saved);
	struct context *moved = (struct context *)((uintptr_t)saved - distance);
	greg_t *registers = entry.machine.gregs;

	if (distance) {
		const stack_t ours = hs_signal_stack();

		/* With no room this faults, and the process dies of SIGSEGV as it would have. */
		memcpy((void *)(frame - distance), (void *)frame,
		       (uintptr_t)ours.ss_sp + ours.ss_size - frame);
		moved->machine.fpregs = (void *)((uintptr_t)moved->machine.fpregs - distance);
	}
	registers[REG_RIP] = (greg_t)request->handle;
	registers[REG_RSP] = (greg_t)(frame - distance);
	registers[REG_RDI] = number;
	registers[REG_RSI] = (greg_t)((uintptr_t)info - distance);
	registers[REG_RDX] = (greg_t)moved;
	registers[REG_RAX] = 0;
	registers[REG_EFL] &= ~CLEARED_FLAGS;
	/* Without these the kernel gives it fresh vector registers, and leaves the signal stack. */
	entry.machine.fpregs = NULL;
	entry.stack.ss_flags = -1;
	if (shared_stack && entry.stack.ss_sp == shared_stack)
		entry.mask |= UINT64_C(1) << (HS_SAMPLE_SIGNAL - 1);
	entry.mask |= request->mask | (uint64_t)request->blocks_itself << (number - 1);
	switch_to(&entry);
}

static struct request *request_for(int number)
{
	return &requests[number > 0 && number < NSIG ? number : 0];
}

/* Returns whether the kernel is to be given our handler in its place. */
static bool take_request(int number, struct hs_action action)
{
	struct request *request = request_for(number);

	if (!(action.flags & SA_ONSTACK) || action.disposition == SIG_DFL ||
	    action.disposition == SIG_IGN || action.handle == enter)
		return false;
	hs_start();
	if (!hs_signal_stack_is_in_use())
		return false;
	if (hs_is_in_go((const void *)action.handle)) {
		has_go = true;
		return false;
	}
	request->mask = action.mask;
	request->blocks_itself = !(action.flags & SA_NODEFER);
	request->handle = action.handle;
	return true;
}

static struct hs_action last_request(int number)
{
	return (struct hs_action){.handle = request_for(number)->handle,
				  .mask = request_for(number)->mask};
}

static void disguise(handler **handle, uint64_t *mask, struct hs_action asked)
{
	if (*handle != enter)
		return;
	*handle = asked.handle;
	/* The kernel has left out those that cannot be blocked. */
	*mask &= asked.mask;
}

long hs_handlers_exchange(int number, const struct hs_action *action, struct hs_action *old,
			  long mask_size)
{
	const struct hs_action asked = last_request(number);
	struct hs_action ours;

	if (action && mask_size == sizeof(action->mask) && take_request(number, *action)) {
		ours = (struct hs_action){{enter}, action->flags, action->restore, UINT64_MAX};
		action = &ours;
	}

	const long error = HS_KERNEL(SYS_rt_sigaction, number, action, old, mask_size);

	if (!error && old)
		disguise(&old->handle, &old->mask, asked);
	return error;
}

static void *_Atomic next_sigaction, *_Atomic next_signal, *_Atomic next_sysv_signal;

/* A signal handler may call these, and could not look them up. */
__attribute__((constructor)) static void look_up(void)
{
	hs_next("sigaction", &next_sigaction);
	hs_next("signal", &next_signal);
	hs_next("__sysv_signal", &next_sysv_signal);
}

static struct hs_action kernel_form(const struct sigaction *action)
{
	return (struct hs_action){
		.handle = action->sa_sigaction,
		.flags = (unsigned int)action->sa_flags,
		.mask = action->sa_mask.__val[0],
	};
}

HS_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	const struct hs_action asked = last_request(number);
	__typeof__(sigaction) *next;
	struct sigaction ours;

	*(void **)&next = hs_next("sigaction", &next_sigaction);
	if (action && take_request(number, kernel_form(action))) {
		ours = *action;
		ours.sa_sigaction = enter;
		ours.sa_mask.__val[0] = UINT64_MAX;
		action = &ours;
	}
	if (next(number, action, old))
		return -1;
	if (old)
		disguise(&old->sa_sigaction, &old->sa_mask.__val[0], asked);
	return 0;
}

static sighandler_t exchange(void *function, int number, sighandler_t new)
{
	const sighandler_t old = ((__typeof__(signal) *)function)(number, new);

	return (void *)old == (void *)enter ? last_request(number).disposition : old;
}

HS_EXPORT sighandler_t signal(int number, sighandler_t new)
{
	return exchange(hs_next("signal", &next_signal), number, new);
}

/* A program in strict ISO C has this for signal. */
HS_EXPORT sighandler_t __sysv_signal(int number, sighandler_t new)
{
	return exchange(hs_next("__sysv_signal", &next_sysv_signal), number, new);
}
