// SPDX-License-Identifier: Apache-2.0
/* Under 'hybrid-sync run': code that is unloaded, generated, forked or given breakpoints. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "tests/runtime/check.h"
#include "tests/runtime/libthreads/finding.h"

static void (*wait_for)(const atomic_int *gate);

static void wait_at_gate(void)
{
	wait_for(&gate);
}

static void *load_plugin(void)
{
	void *plugin = dlopen(HS_PLUGIN, RTLD_NOW);

	CHECK(plugin);
	*(void **)&wait_for = dlsym(plugin, "wait_for");
	return plugin;
}

TEST(a_library_can_be_unloaded_and_loaded_again)
{
	for (int i = 0; i < 5; i++) {
		void *plugin = load_plugin();

		if (!i)
			wait_until_found(wait_at_gate);
		for (int j = 0; j < 5; j++)
			time_at_gate(wait_at_gate);
		CHECK(!dlclose(plugin) && !dlopen(HS_PLUGIN, RTLD_NOW | RTLD_NOLOAD));
	}
	/* This puts back every loop that is still there. */
	CHECK(!pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL));
}

/* It goes round only while the gate is shut. Most of its time is the locked instruction's. */
extern uint8_t retry_loop[], retry_loop_end[];
__asm__(".pushsection .text\n"
	".balign 16\n"
	"retry_loop:\n"
	"	mov $1, %eax\n"
	"	mov $1, %edx\n"
	"	lock cmpxchg %edx, (%rdi)\n"
	"	jnz retry_loop\n"
	"	ret\n"
	"retry_loop_end:\n"
	".popsection\n");

TEST(a_loop_that_never_goes_round_is_put_back_until_it_does)
{
	const size_t size = (size_t)(retry_loop_end - retry_loop);
	uint8_t original[32];

	skip_unless_libraries_are_known();
	memcpy(original, retry_loop, size);
	wait_for = (__typeof__(wait_for))(void *)retry_loop;
	gate = 1;
	for (int is_changed = 0; is_changed < 2; is_changed++)
		while (!!memcmp(original, retry_loop, size) == is_changed)
			for (int i = 0; i < 100; i++) {
				wait_at_gate();
				/* Something to sample in this library, once the loop has left it.
				 */
				for (volatile int j = 0; j < 10; j++)
					;
			}
	wait_until_found(wait_at_gate);
}

/* No instruction of this loop has room for a jump. */
extern uint8_t tiny_loop[], tiny_loop_end[];
__asm__(".pushsection .text\n"
	".balign 16\n"
	"tiny_loop:\n"
	"	mov (%rdi), %eax\n"
	"	test %eax, %eax\n"
	"	jz tiny_loop\n"
	"	.rept 5; ret; .endr\n"
	"tiny_loop_end:\n"
	".popsection\n");

#define RETURN_AT 6
#define TINY_SIZE ((size_t)(tiny_loop_end - tiny_loop))

TEST(generated_code_is_left_alone)
{
	void *page = mmap(NULL, TINY_SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, tiny_loop, TINY_SIZE);
	CHECK(!mprotect(page, TINY_SIZE, PROT_READ | PROT_EXEC));
	*(void **)&wait_for = page;
	find_a_lock();
	CHECK_EQUAL(found_in_many_waits_ns(wait_at_gate), 0);
	CHECK(!memcmp(page, tiny_loop, TINY_SIZE));
}

/* As a debugger does that is attached later. */
static void poke(const uint8_t *at, uint8_t byte)
{
	const int memory = open("/proc/self/mem", O_WRONLY);

	CHECK_EQUAL(pwrite(memory, &byte, 1, (off_t)at), 1);
	close(memory);
}

static volatile int hits;

/* Another return follows. */
static void hit_return(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info;
	CHECK_EQUAL(((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP], tiny_loop + RETURN_AT + 1);
	hits++;
}

TEST(breakpoints_in_the_bytes_that_a_jump_borrows_do_no_harm)
{
	uint8_t code[RETURN_AT + 1];
	int jump_at = 0;

	memcpy(code, tiny_loop, sizeof(code));
	sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = hit_return, .sa_flags = SA_SIGINFO},
		  NULL);
	*(const void **)&wait_for = tiny_loop;
	wait_until_found(wait_at_gate);
	while (tiny_loop[jump_at] == code[jump_at])
		jump_at++;
	/* On every choice of the instructions after it. */
	for (int marked = 0; marked < 8; marked++) {
		for (int at = jump_at + 2; at <= RETURN_AT; at += 2)
			poke(tiny_loop + at, marked >> (at / 2 - 1) & 1 ? 0xcc : code[at]);
		wait_until_found(wait_at_gate);
	}
	CHECK(hits >= 4);
}

static void in_child(void (*work)(void))
{
	const pid_t child = fork();
	int status;

	if (!child) {
		work();
		_exit(0);
	}
	CHECK(waitpid(child, &status, 0) == child && !status);
}

static void use_old_and_new_loops(void)
{
	find_a_lock();
	load_plugin();
	wait_until_found(wait_at_gate);
}

TEST(a_child_keeps_what_was_found_and_finds_more)
{
	find_a_lock();
	in_child(use_old_and_new_loops);
}

TEST(no_page_is_left_both_writable_and_executable)
{
	FILE *maps = fopen("/proc/self/maps", "re");

	find_a_lock();
	for (char line[4096]; fgets(line, sizeof(line), maps);)
		CHECK(!strstr(line, " rwx"));
}
