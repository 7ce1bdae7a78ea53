// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/sampler.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <ucontext.h>

#include "base/sampling_obstacles.h"
#include "libthreads/interpose/call_guard.h"
#include "libthreads/interpose/handlers.h"
#include "libthreads/interpose/kernel.h"
#include "libthreads/interpose/mpich.h"
#include "libthreads/interpose/patch.h"
#include "libthreads/interpose/restart.h"
#include "libthreads/interpose/signal_stack.h"
#include "libthreads/interpose/timers.h"

#define SA_RESTORER 0x04000000

static struct hs_action displaced;
static atomic_bool running;

/* Unwinders know a signal's frame by exactly these instructions. */
__asm__(".pushsection .text\n"
	"	nop\n"
	"hs_return_from_signal:\n"
	"	movq $15, %rax\n"
	"	syscall\n"
	".popsection\n");
__attribute__((visibility("hidden"))) void hs_return_from_signal(void);

static bool exchange_action(const struct hs_action *new, struct hs_action *old)
{
	return !HS_KERNEL(SYS_rt_sigaction, HS_SAMPLE_SIGNAL, new, old, sizeof(uint64_t));
}

static void handle(int number, siginfo_t *info, void *context)
{
	const int saved_errno = errno;

	if (hs_timers_raised(info)) {
		const ucontext_t *sampled = context;

		hs_restart_if_due(sampled);
		if (running && hs_guard_enter()) {
			const uint8_t *at = (const uint8_t *)sampled->uc_mcontext.gregs[REG_RIP];

			hs_patch_sample(at);
			hs_mpich_note_sample(at);
			hs_timers_note_sample();
			hs_guard_leave();
		}
	} else if (displaced.disposition == SIG_DFL) {
		exchange_action(&displaced, NULL);
		HS_KERNEL(SYS_tkill, HS_KERNEL(SYS_gettid), number);
	} else if (displaced.disposition != SIG_IGN) {
		displaced.handle(number, info, context);
	}
	errno = saved_errno;
}

static bool claim_signal(void)
{
	/* No handler of the program's may find itself on our stack by accident. */
	const struct hs_action ours = {
		.handle = handle,
		.flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_RESTORER,
		.restore = hs_return_from_signal,
		.mask = UINT64_MAX,
	};
	struct hs_action old = {0};

	if (!exchange_action(NULL, &old) || old.handle == handle)
		return old.handle == handle;
	displaced = old;
	return exchange_action(&ours, NULL);
}

/* If so, a sample would stay pending, and a later ppoll or sigsuspend could meet it. */
static bool is_blocked(void)
{
	uint64_t mask = UINT64_MAX;

	HS_KERNEL(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof(mask));
	return mask >> (HS_SAMPLE_SIGNAL - 1) & 1;
}

void hs_sampler_join(char *room)
{
	if (!running || hs_handlers_include_go() || !hs_guard_enter())
		return;
	if (!is_blocked() && hs_signal_stack_set(room))
		hs_timers_join();
	hs_guard_leave();
}

void hs_sampler_leave(void)
{
	if (!hs_guard_enter())
		return;
	hs_timers_leave();
	hs_signal_stack_unset();
	hs_guard_leave();
}

static void forked(void)
{
	hs_patch_forked();
	hs_signal_stack_forked();
	hs_timers_forked();
}

bool hs_sampler_start(void)
{
	hs_timers_setup(hs_sampling_timer_quota());
	running = hs_signal_stack_setup() && !pthread_atfork(NULL, NULL, forked) && claim_signal();
	hs_sampler_join(NULL);
	return running;
}

void hs_sampler_reclaim(void)
{
	if (running && hs_guard_enter()) {
		claim_signal();
		hs_guard_leave();
	}
}

void hs_sampler_stop(void)
{
	running = false;
	hs_timers_stop();
}
