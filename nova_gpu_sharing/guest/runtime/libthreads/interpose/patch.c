// SPDX-License-Identifier: Apache-2.0
#include "libthreads/interpose/patch.h"

#include <errno.h>
#include <link.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "libthreads/interpose/kernel.h"
#include "libthreads/interpose/libraries.h"
#include "libthreads/interpose/loop_calls.h"
#include "libthreads/interpose/probation.h"
#include "libthreads/x86/detour.h"

/* From Linux 4.17, so older headers lack it. Nothing is patched before Linux 5.10. */
#ifndef MAP_FIXED_NOREPLACE
#define MAP_FIXED_NOREPLACE 0x100000
#endif

/* Room that is left above the heap. If it grows up to a copy, malloc turns to mmap. */
#define HEAP_ROOM ((uintptr_t)1 << 30)
#define REACH ((uintptr_t)1 << 32)
#define LOWEST_ADDRESS ((uintptr_t)1 << 20)
/* Nearly twice what the deepest chain of calls takes. */
#define STACK_SIZE (32 << 10)

enum { MOST_PATCHES = 256, PLACES_TRIED = 16, LONGEST_JUMP = 12 };
/* A loop is put back if it has not waited by this many more samples of its library. */
enum { PROBATION_SAMPLES = 8, MOST_FAILURES = 12 };

/* Ways to fit a jump and its copy, least intrusive first. See x86/detour.h. */
enum placement { OWN_BYTES, BORROWED_BYTES, ABOVE_HEAP, PLACEMENTS };

static HS_LARGE struct patch {
	struct hs_detour detour;
	uint64_t original;
	/* Zero for a loop that could not be changed. */
	uint64_t changed;
	/* Of its instructions, since another library may come to the same address. */
	uint64_t digest;
	bool is_put_back;
	/* Each doubles the samples in the loop that it takes to change it again. */
	int failures;
	/* Since it was last changed or put back. */
	int samples;
} patches[MOST_PATCHES];
static int patch_count;
static uintptr_t highest_address;
static atomic_bool busy, is_over;

static uintptr_t page_of(uintptr_t address)
{
	return address & -(uintptr_t)HS_PAGE_SIZE;
}

/* If so, the program changes its own code. The kernel is asked to add zero to the word. */
static bool is_writable(const uint64_t *word)
{
	static uint32_t nobody;

	return HS_KERNEL(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
			 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

/* A policy against writable code, such as SELinux's, is asked once and then obeyed. */
static bool protect(uintptr_t address, size_t size, int protection)
{
	const long error = HS_KERNEL(SYS_mprotect, page_of(address),
				     address - page_of(address) + size, protection);

	if (error == -EACCES || error == -EPERM)
		is_over = true;
	return !error;
}

static bool store(uint64_t *word, uint64_t value)
{
	if (is_writable(word) ||
	    !protect((uintptr_t)word, sizeof(*word), PROT_READ | PROT_WRITE | PROT_EXEC))
		return false;
	__atomic_store_n(word, value, __ATOMIC_SEQ_CST);
	protect((uintptr_t)word, sizeof(*word), PROT_READ | PROT_EXEC);
	return true;
}

static bool is_in_the_way(uintptr_t address, enum placement placement)
{
	const uintptr_t above_heap = address - page_of((uintptr_t)HS_KERNEL(SYS_brk));

	return address < LOWEST_ADDRESS || address > highest_address ||
	       above_heap < (placement == ABOVE_HEAP ? HEAP_ROOM : REACH);
}

static bool map(uintptr_t address, size_t size)
{
	const uintptr_t start = page_of(address);

	return HS_KERNEL(SYS_mmap, start, address - start + size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1) == (long)start;
}

static void unmap(uintptr_t address, size_t size)
{
	HS_KERNEL(SYS_munmap, page_of(address), address - page_of(address) + size);
}

/* The first way leads to the copy, and each of the others to a relay. */
static bool fill(const struct hs_loop *loop, int entry, const struct hs_loop_calls *calls,
		 size_t copy_size, const uintptr_t *ways, int count)
{
	for (int i = 1; i < count; i++) {
		hs_loop_relay(ways[0], (uint8_t *)ways[i]);
		if (!protect(ways[i], HS_LOOP_RELAY_SIZE, PROT_READ | PROT_EXEC))
			return false;
	}
	return hs_loop_copy(loop, entry, calls, (uint8_t *)ways[0]) &&
	       protect(ways[0], copy_size, PROT_READ | PROT_EXEC);
}

static bool lead_to(const struct hs_loop *loop, int entry, struct patch *patch, uintptr_t target,
		    enum placement placement)
{
	uintptr_t ways[HS_DETOUR_MOST_WAYS];
	const int count = hs_detour_ways(&patch->detour, target, ways);
	const struct hs_loop_calls calls = hs_calls_for(loop);
	const size_t copy_size = hs_loop_copy_size(loop, &calls);
	uint64_t *word = hs_detour_word(&patch->detour);
	int mapped = 0;

	while (mapped < count && !is_in_the_way(ways[mapped], placement) &&
	       map(ways[mapped], mapped ? HS_LOOP_RELAY_SIZE : copy_size))
		mapped++;
	patch->original = *word;
	patch->changed = hs_detour_encode(&patch->detour, target);
	if (mapped == count && fill(loop, entry, &calls, copy_size, ways, count) &&
	    store(word, patch->changed))
		return true;
	while (mapped--)
		unmap(ways[mapped], mapped ? HS_LOOP_RELAY_SIZE : copy_size);
	return false;
}

static bool lead_away(const struct hs_loop *loop, int entry, struct patch *patch,
		      enum placement placement)
{
	const uintptr_t span = patch->detour.span;
	const uintptr_t step = span > HS_PAGE_SIZE ? span / PLACES_TRIED : span;

	/* From the middle downwards, which is nearest if there is a choice, and then the rest. */
	for (uintptr_t tried = step; tried <= span && !is_over; tried += step) {
		const uintptr_t target = patch->detour.first + (span + span / 2 - tried) % span;

		if (lead_to(loop, entry, patch, target, placement))
			return true;
	}
	return false;
}

/* Another detour may have borrowed its bytes, or be in those that it would borrow. */
static bool is_near_a_patch(const uint8_t *at)
{
	for (const struct patch *patch = patches; patch < patches + patch_count; patch++)
		if (patch->changed && at < patch->detour.at + LONGEST_JUMP &&
		    patch->detour.at < at + LONGEST_JUMP)
			return true;
	return false;
}

static bool try_loop(const struct hs_loop *loop, struct hs_code code, struct patch *patch,
		     enum placement placement)
{
	for (int entry = 0; entry < loop->count; entry++) {
		const struct hs_instruction *instruction = &loop->instructions[entry];

		for (size_t prefixes = 0;
		     !is_near_a_patch(instruction->at) &&
		     hs_detour_plan(instruction, prefixes, code.end, &patch->detour);
		     prefixes++)
			if ((placement != OWN_BYTES || !patch->detour.borrowed) &&
			    lead_away(loop, entry, patch, placement))
				return true;
	}
	return false;
}

static uint64_t digest_of(const struct hs_loop *loop)
{
	uint64_t digest = 0;

	/* A sum, since their order depends on which was sampled. */
	for (const struct hs_instruction *each = loop->instructions;
	     each < loop->instructions + loop->count; each++)
		for (const uint8_t *byte = each->at; byte < each->at + each->length; byte++)
			digest += hs_hash((uintptr_t)byte, *byte);
	return digest;
}

/* A pause shows that a loop is meant to wait. */
static void begin_probation(const struct hs_loop *loop, struct patch *patch)
{
	patch->samples = 0;
	for (int i = 0; i < loop->count; i++)
		if (loop->instructions[i].kind == HS_PAUSE)
			return;
	hs_probation_begin((uintptr_t)patch->detour.at);
}

/* Only in the library that the thread is in, which cannot be unloaded meanwhile. */
static void put_back_idle_patches(struct hs_code code)
{
	for (struct patch *patch = patches; patch < patches + patch_count; patch++) {
		uint64_t *word = hs_detour_word(&patch->detour);

		if (patch->detour.at < code.start || patch->detour.at >= code.end ||
		    !hs_probation_goes_on((uintptr_t)patch->detour.at) ||
		    ++patch->samples < PROBATION_SAMPLES)
			continue;
		hs_probation_end((uintptr_t)patch->detour.at);
		patch->is_put_back = *word == patch->changed && store(word, patch->original);
		patch->failures += patch->failures < MOST_FAILURES;
		patch->samples = 0;
	}
}

static void try_again(const struct hs_loop *loop, struct patch *patch)
{
	uint64_t *word = hs_detour_word(&patch->detour);

	if (++patch->samples >= 1 << patch->failures && patch->digest == digest_of(loop) &&
	    *word == patch->original && store(word, patch->changed)) {
		patch->is_put_back = false;
		begin_probation(loop, patch);
	}
}

static void patch_loop(const struct hs_loop *loop, struct hs_code code)
{
	struct patch patch = {.digest = digest_of(loop)};

	for (struct patch *old = patches; old < patches + patch_count; old++) {
		if (hs_loop_index(loop, old->detour.at) < 0)
			continue;
		if (old->is_put_back)
			try_again(loop, old);
		else if (old->changed)
			continue;
		return;
	}
	for (enum placement placement = OWN_BYTES; placement < PLACEMENTS; placement++) {
		if (try_loop(loop, code, &patch, placement)) {
			begin_probation(loop, &patch);
			patches[patch_count++] = patch;
			return;
		}
	}
	patches[patch_count++] = (struct patch){.detour.at = loop->instructions[0].at};
}

void hs_patch_setup(uintptr_t ceiling)
{
	highest_address = ceiling;
}

/* A signal stack has too little room for this. The lock gives it a stack of its own. */
__attribute__((used)) static void examine(const uint8_t *sampled, struct hs_code code)
{
	struct hs_loop loop;

	put_back_idle_patches(code);
	if (hs_loop_find(sampled, code, &loop))
		patch_loop(&loop, code);
}

__attribute__((visibility("hidden"))) void hs_examine_on(const uint8_t *sampled,
							 struct hs_code code, char *stack_top);
__asm__(".pushsection .text\n"
	"hs_examine_on:\n"
	"	push %rbp; mov %rsp, %rbp\n"
	"	mov %rcx, %rsp\n"
	"	call examine\n"
	"	leave; ret\n"
	".popsection\n");

void hs_patch_sample(const uint8_t *sampled)
{
	static HS_LARGE _Alignas(16) char stack[STACK_SIZE];
	struct hs_code code;

	/* The code is read under the lock too, so that it is not read as it changes. */
	if (!hs_libraries_find_code(sampled, &code) || atomic_exchange(&busy, true))
		return;
	if (!is_over && patch_count < MOST_PATCHES)
		hs_examine_on(sampled, code, stack + sizeof(stack));
	busy = false;
}

/* The loader calls this under its lock, so no library is unloaded meanwhile. */
static int put_back(struct dl_phdr_info *object, size_t size, void *unused)
{
	struct hs_code code;

	(void)object, (void)size, (void)unused;
	/* A library may have been unloaded before. The copies stay, for threads in them. */
	for (const struct patch *patch = patches; patch < patches + patch_count; patch++)
		if (patch->changed && hs_libraries_find_code(patch->detour.at, &code) &&
		    *hs_detour_word(&patch->detour) == patch->changed)
			store(hs_detour_word(&patch->detour), patch->original);
	return 1;
}

void hs_patch_undo(void)
{
	while (atomic_exchange(&busy, true))
		HS_KERNEL(SYS_sched_yield);
	if (patch_count)
		dl_iterate_phdr(put_back, NULL);
	patch_count = 0;
	is_over = true;
	busy = false;
}

void hs_patch_forked(void)
{
	/* That thread may have changed a loop and not yet listed it, so no more are changed. */
	if (atomic_exchange(&busy, false))
		patch_count = MOST_PATCHES;
}
