// SPDX-License-Identifier: Apache-2.0
/* What is taken for a wait, and the jump that leads out of it. */
#include <string.h>

#include "libthreads/x86/detour.h"
#include "libthreads/x86/loop.h"
#include "tests/runtime/check.h"

enum verdict { WORKS, WAITS, WAITS_A_WHILE };

/* Every instruction from the label 1 to the label 9 must give the verdict. It is never run. */
#define CHECK_LOOP(verdict, text)                                                                    \
	do {                                                                                         \
		const uint8_t *start, *from, *to, *end;                                              \
		__asm__(".pushsection .rodata\n 0: " text "; 8: ret; 7: .popsection\n"               \
			"lea 0b(%%rip), %0; lea 1b(%%rip), %1; lea 9b(%%rip), %2; lea 7b(%%rip), %3" \
			: "=r"(start), "=r"(from), "=r"(to), "=r"(end));                             \
		CHECK_EQUAL(judge((struct hs_code){start, end}, from, to), verdict);                 \
	} while (0)

static enum verdict judge_at(struct hs_code code, const uint8_t *at)
{
	struct hs_loop loop;

	return !hs_loop_find(at, code, &loop) ? WORKS : loop.is_bounded ? WAITS_A_WHILE : WAITS;
}

static int judge(struct hs_code code, const uint8_t *from, const uint8_t *to)
{
	const enum verdict first = judge_at(code, from);
	struct hs_instruction here;

	for (; from < to && hs_decode(from, (size_t)(to - from), &here); from += here.length)
		if (judge_at(code, from) != first)
			return -1;
	return (int)first;
}

TEST(loops_that_only_wait)
{
	CHECK_LOOP(WAITS, "1: mov (%%rdi), %%eax; cmp %%eax, %%edx; je 1b; 9:");
	CHECK_LOOP(WAITS, "jmp 2f; 1: pause; 2: cmpb $0, 0b(%%rip); je 1b; 9:");
	CHECK_LOOP(WAITS, "1: xchg %%eax, (%%rdi); test %%eax, %%eax; jnz 1b; 9:");
	CHECK_LOOP(WAITS, "1: lock btsl $0, (%%rdi); jc 1b; 9:");
	CHECK_LOOP(WAITS, "1: xor %%eax, %%eax; lock cmpxchg %%edx, (%%rdi); jnz 1b; 9:");
	CHECK_LOOP(WAITS, "1: mov (%%rdi), %%rax; cmpl $0, 8(%%rax); jz 1b; 9:");
	/* Fences, as GCC and Clang write them. */
	CHECK_LOOP(WAITS, "1: lock orq $0, (%%rsp); cmp %%eax, 68(%%rdi); je 1b; 9:");
	CHECK_LOOP(WAITS, "1: lock addl $0, -64(%%rsp); cmp %%eax, (%%rdi); je 1b; 9:");
	/* A back-off. */
	CHECK_LOOP(WAITS, "1: cmpl $0, (%%rdi); jz 8f; add %%edx, %%edx; mov %%edx, %%ecx;"
			  "2: pause; dec %%ecx; jnz 2b; jmp 1b; 9:");
	/* One wait for each thread, as in the bakery lock. */
	CHECK_LOOP(WAITS,
		   "1: cmpl $0, (%%rdi,%%rcx,4); jnz 1b; 9: inc %%rcx; cmp $8, %%rcx; jb 1b");
}

TEST(a_count_or_a_deadline_bounds_a_wait)
{
	CHECK_LOOP(WAITS_A_WHILE, "1: cmpl $0, (%%rdi); jz 8f; pause; dec %%ecx; jnz 1b; 9:");
	CHECK_LOOP(WAITS_A_WHILE,
		   "1: cmpl $0, (%%rdi); jz 8f; pause; rdtsc; cmp %%esi, %%eax; jb 1b; 9:");
}

TEST(loops_that_may_be_working)
{
	/* It stores, calls or enters the kernel. */
	CHECK_LOOP(WORKS, "1: mov %%eax, (%%rsi); cmpl $0, (%%rdi); jz 1b; 9:");
	CHECK_LOOP(WORKS, "1: pause; lock incl (%%rsi); cmpl $0, (%%rdi); jz 1b; 9:");
	CHECK_LOOP(WORKS, "1: pause; call 8f; cmpl $0, (%%rdi); jz 1b; 9:");
	CHECK_LOOP(WORKS, "1: syscall; cmpl $0, (%%rdi); jz 1b; 9:");
	CHECK_LOOP(WORKS, "1: xchg %%eax, (%%rsi); cmpl $0, (%%rdi); jz 1b; 9:");
	CHECK_LOOP(WORKS, "1: lock addl $1, (%%rsp); cmpl $0, (%%rdi); jz 1b; 9:");
	CHECK_LOOP(WORKS, "1: lock andl $0, (%%rsp); cmpl $0, (%%rdi); jz 1b; 9:");
	CHECK_LOOP(WORKS, "1: lock orl $0, (%%r12); cmpl $0, (%%rdi); jz 1b; 9:");
	/* It computes. */
	CHECK_LOOP(WORKS, "1: inc %%rax; cmpl $0, (%%rdi); jz 1b; 9:");
	CHECK_LOOP(WORKS, "1: addsd %%xmm0, %%xmm1; cmpl $0, (%%rdi); jz 1b; 9:");
	CHECK_LOOP(WORKS, "1: mov %%eax, %%ecx; lea 1(%%rdx), %%eax; mov %%ecx, %%edx;"
			  "cmpl $0, (%%rdi); jz 1b; 9:");
	/* It walks through memory. */
	CHECK_LOOP(WORKS, "1: mov (%%rdi), %%rdi; test %%rdi, %%rdi; jnz 1b; 9:");
	CHECK_LOOP(WORKS, "1: pause; inc %%rdi; cmpb $0, (%%rdi); jnz 1b; 9:");
	/* Nothing that it reads can end it. */
	CHECK_LOOP(WORKS, "1: pause; dec %%ecx; jnz 1b; 9:");
	CHECK_LOOP(WORKS, "1: pause; inc %%ecx; cmp (%%rdi), %%ecx; jb 1b; 9:");
	CHECK_LOOP(WORKS, "1: mov (%%rdi), %%eax; jmp 1b; 9:");
	CHECK_LOOP(WORKS, "1: xchg %%eax, (%%rdi); test %%eax, %%eax; jz 2f; 2: jmp 1b; 9:");
}

/* Whatever the bytes, and wherever they are cut. The sanitizers check the reads. */
TEST(a_detour_changes_one_instruction_and_arrives)
{
	static _Alignas(8) uint8_t code[32];
	uint64_t random = 1;
	int made = 0;

	for (int round = 0; round < 100000; round++) {
		struct hs_instruction old, jump;
		struct hs_detour detour;
		uint8_t before[sizeof(code)];

		for (size_t i = 0; i < sizeof(code); i++)
			code[i] = (uint8_t)((random = random * 6364136223846793005 + 1) >> 56);

		const size_t at = (random >> 32) % sizeof(code), size = sizeof(code) - at;

		if (!hs_decode(code + at, size, &old) ||
		    !hs_detour_plan(&old, (random >> 40) % 3, code + sizeof(code), &detour))
			continue;

		const uintptr_t target = detour.first + (random >> 16) % detour.span;

		memcpy(before, code, sizeof(code));
		*hs_detour_word(&detour) = hs_detour_encode(&detour, target);
		CHECK(hs_decode(code + at, size, &jump) && jump.kind == HS_JUMP);
		CHECK_EQUAL(jump.target, target);
		memcpy(before + at, code + at, old.length);
		CHECK(!memcmp(before, code, sizeof(code)));
		made++;
	}
	CHECK_WITHIN(made, 10000, 100000);
}

TEST(a_detour_keeps_clear_of_a_breakpoint)
{
	static _Alignas(8) uint8_t code[] = {0x74, 0xfa, 0xc3, 0x90, 0x90, 0x90, 0x90, 0x90};
	struct hs_instruction branch;
	struct hs_detour detour;
	uintptr_t ways[HS_DETOUR_MOST_WAYS];

	CHECK(hs_decode(code, sizeof(code), &branch));
	CHECK(hs_detour_plan(&branch, 0, code + sizeof(code), &detour));
	/* Past the return, which is not known, any of three bytes may get one. */
	CHECK_EQUAL(hs_detour_ways(&detour, detour.first, ways), 8);
	code[2] = 0xcc;
	CHECK(!hs_detour_plan(&branch, 0, code + sizeof(code), &detour));
}
