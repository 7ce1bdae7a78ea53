// SPDX-License-Identifier: Apache-2.0
#include "threads/loops/detour.h"

#include <string.h>

#include "os/clock.h"

enum { JUMP = 0xe9, JUMP_LENGTH = 5, IDLE_PREFIX = 0x2e, WORD = 8 };

bool hs_detour_plan(const struct hs_instruction *instruction, size_t prefixes, const uint8_t *end,
		    struct hs_detour *detour)
{
	const uintptr_t at = (uintptr_t)instruction->at, length = prefixes + JUMP_LENGTH;
	const size_t room = (size_t)hs_min(instruction->length, WORD - (int64_t)(at % WORD));
	const size_t changed = room < length ? room : length;
	uint32_t distance;

	if (prefixes >= room || at + length > (uintptr_t)end)
		return false;
	*detour = (struct hs_detour){
		.at = instruction->at,
		.prefixes = prefixes,
		.changed = changed,
		.borrowed = length > instruction->length ? length - instruction->length : 0,
		.span = (uintptr_t)1 << 8 * (changed - prefixes - 1),
	};
	memcpy(&distance, instruction->at + prefixes + 1, sizeof(distance));
	distance &= (uint32_t)-detour->span;
	detour->first =
		at + length + (uintptr_t)(changed == length ? INT32_MIN : (int32_t)distance);
	return true;
}

uint64_t hs_detour_encode(const struct hs_detour *detour, uintptr_t target)
{
	const uintptr_t at = (uintptr_t)detour->at;
	const uint32_t distance = (uint32_t)(target - (at + detour->prefixes + JUMP_LENGTH));
	uint8_t jump[WORD + JUMP_LENGTH];
	uint64_t word = *hs_detour_word(detour);

	memset(jump, IDLE_PREFIX, detour->prefixes);
	jump[detour->prefixes] = JUMP;
	memcpy(jump + detour->prefixes + 1, &distance, sizeof(distance));
	memcpy((uint8_t *)&word + at % WORD, jump, detour->changed);
	return word;
}
