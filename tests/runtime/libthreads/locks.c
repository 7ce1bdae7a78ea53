// SPDX-License-Identifier: Apache-2.0
#include <immintrin.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "tests/runtime/libthreads/specimens.h"

static atomic_int word;

static void release_word(int thread)
{
	(void)thread;
	word = 0;
}

static void take_by_swap(int thread)
{
	while (atomic_exchange(&word, thread + 1))
		;
}

static void take_by_compare(int thread)
{
	while (!atomic_compare_exchange_weak(&word, &(int){0}, thread + 1))
		;
}

static void take_after_test(int thread)
{
	while (atomic_exchange(&word, thread + 1))
		while (word)
			_mm_pause();
}

static void take_after_fence(int thread)
{
	while (atomic_exchange(&word, thread + 1))
		while (word)
			atomic_thread_fence(memory_order_seq_cst);
}

static void take_with_back_off(int thread)
{
	for (int delay = 1; word || atomic_exchange(&word, thread + 1);) {
		for (int i = 0; i < delay; i++)
			_mm_pause();
		if (delay < 64)
			delay *= 2;
	}
}

static void take_with_yield(int thread)
{
	while (atomic_exchange(&word, thread + 1))
		sched_yield();
}

static void take_with_limit(int thread)
{
	while (atomic_exchange(&word, thread + 1)) {
		for (int i = 0; i < 100000 && word; i++)
			_mm_pause();
		if (word)
			sched_yield();
	}
}

static atomic_uint tickets, serving;

static void take_ticket(int thread)
{
	(void)thread;
	for (const unsigned int ticket = tickets++; serving != ticket;)
		;
}

static void take_ticket_with_delay(int thread)
{
	const unsigned int ticket = tickets++;

	(void)thread;
	for (unsigned int ahead; (ahead = ticket - serving);)
		for (unsigned int i = 0; i < 20 * ahead; i++)
			_mm_pause();
}

static void release_ticket(int thread)
{
	(void)thread;
	serving++;
}

static atomic_bool slots[4] = {true};
static atomic_uint next_slot;
static unsigned int held_slot;

static void take_slot(int thread)
{
	const unsigned int slot = next_slot++ % 4;

	(void)thread;
	while (!slots[slot])
		_mm_pause();
	held_slot = slot;
}

static void release_slot(int thread)
{
	(void)thread;
	slots[held_slot] = false;
	slots[(held_slot + 1) % 4] = true;
}

static struct node {
	struct node *_Atomic next;
	atomic_bool busy;
} mcs_nodes[2], clh_nodes[3], *_Atomic mcs_tail, *_Atomic clh_tail = &clh_nodes[2];
static struct node *clh_own[] = {&clh_nodes[0], &clh_nodes[1]}, *clh_before[2];

static void take_mcs(int thread)
{
	struct node *own = &mcs_nodes[thread];

	own->next = NULL;
	own->busy = true;

	struct node *before = atomic_exchange(&mcs_tail, own);

	if (!before)
		return;
	before->next = own;
	while (own->busy)
		_mm_pause();
}

static void release_mcs(int thread)
{
	struct node *own = &mcs_nodes[thread];

	if (atomic_compare_exchange_strong(&mcs_tail, &(struct node *){own}, NULL))
		return;
	while (!own->next)
		;
	own->next->busy = false;
}

static void take_clh(int thread)
{
	clh_own[thread]->busy = true;
	clh_before[thread] = atomic_exchange(&clh_tail, clh_own[thread]);
	while (clh_before[thread]->busy)
		;
}

static void release_clh(int thread)
{
	clh_own[thread]->busy = false;
	clh_own[thread] = clh_before[thread];
}

/* Clang 14 would move a variable that one function uses to its stack. */
static atomic_int wants[2], victim __attribute__((used));

static void take_peterson(int thread)
{
	wants[thread] = 1;
	victim = thread;
	while (wants[!thread] && victim == thread)
		;
}

static void release_peterson(int thread)
{
	wants[thread] = 0;
}

static pthread_spinlock_t library_lock;

__attribute__((constructor)) static void make_library_lock(void)
{
	pthread_spin_init(&library_lock, PTHREAD_PROCESS_PRIVATE);
}

static void take_library_lock(int thread)
{
	(void)thread;
	pthread_spin_lock(&library_lock);
}

static void release_library_lock(int thread)
{
	(void)thread;
	pthread_spin_unlock(&library_lock);
}

const struct lock locks[] = {
	{"test-and-set", take_by_swap, release_word},
	{"compare-and-swap", take_by_compare, release_word},
	{"test-and-test-and-set", take_after_test, release_word},
	{"fenced", take_after_fence, release_word},
	{"exponential back-off", take_with_back_off, release_word},
	{"sched_yield", take_with_yield, release_word},
	{"spin then yield", take_with_limit, release_word},
	{"ticket", take_ticket, release_ticket},
	{"proportional ticket", take_ticket_with_delay, release_ticket},
	{"Anderson", take_slot, release_slot},
	{"MCS", take_mcs, release_mcs},
	{"CLH", take_clh, release_clh},
	{"Peterson", take_peterson, release_peterson},
	{"pthread_spin_lock", take_library_lock, release_library_lock},
	{0},
};
