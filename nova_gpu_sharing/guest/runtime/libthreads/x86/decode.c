// SPDX-License-Identifier: Apache-2.0
#include "libthreads/x86/decode.h"

#define BIT(number) (UINT32_C(1) << (number))
#define LONGEST 15
#define TWO_BYTE(opcode) (0x100 | (opcode))

enum { RAX, RCX, RDX };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

/* What an opcode is followed by, and does. RM and REG are the operands of its ModRM byte. */
enum {
	READ_RM = 1 << 0,
	WRITE_RM = 1 << 1,
	READ_REG = 1 << 2,
	WRITE_REG = 1 << 3,
	READ_RAX = 1 << 4,
	WRITE_RAX = 1 << 5,
	READ_RCX = 1 << 6,
	READ_FLAGS = 1 << 7,
	WRITE_FLAGS = 1 << 8,
	/* RM is an address that is not followed. */
	NAME_RM = 1 << 9,
	BYTES = 1 << 10,
	IMMEDIATE_8 = 1 << 11,
	/* As wide as the operands, up to four bytes. */
	IMMEDIATE = 1 << 12,
	SWAPS = 1 << 13,
	UPDATE_RM = READ_RM | WRITE_RM | WRITE_FLAGS,
	UPDATE_REG = READ_RM | READ_REG | WRITE_REG,
	COMPARE = READ_RM | READ_REG | WRITE_FLAGS,
};

struct reader {
	const uint8_t *at;
	size_t size;
	/* It may pass the size, and zeroes are read then. */
	size_t taken;
	uint8_t rex;
	bool narrow;
	bool repeat;
};

static uint8_t peek(const struct reader *reader)
{
	return reader->taken < reader->size ? reader->at[reader->taken] : 0;
}

static uint8_t take(struct reader *reader)
{
	const uint8_t byte = peek(reader);

	reader->taken++;
	return byte;
}

static unsigned int take_opcode(struct reader *reader)
{
	uint8_t byte;

	/* Operand size, rep, lock, and the segments CS, DS and FS. */
	while ((byte = take(reader)) == 0x66 || byte == 0xf3 || byte == 0xf0 || byte == 0x2e ||
	       byte == 0x3e || byte == 0x64) {
		reader->narrow |= byte == 0x66;
		reader->repeat |= byte == 0xf3;
	}
	if ((byte & 0xf0) == 0x40) {
		reader->rex = byte;
		byte = take(reader);
	}
	return byte == 0x0f ? TWO_BYTE(take(reader)) : byte;
}

/* Of add, or, adc, sbb, and, sub, xor and cmp, by number. */
static unsigned int arithmetic(unsigned int operation, unsigned int write)
{
	return WRITE_FLAGS | (operation == 7 ? 0 : write) |
	       (operation == 2 || operation == 3 ? READ_FLAGS : 0);
}

/* 0 for what no wait loop may do. 'variant' is the REG field, which extends some opcodes. */
static unsigned int form_of(unsigned int opcode, unsigned int variant)
{
	const unsigned int width = opcode & 1 ? 0 : BYTES;

	if (opcode < 0x40 && (opcode & 7) < 4)
		return width | COMPARE | arithmetic(opcode >> 3, opcode & 2 ? WRITE_REG : WRITE_RM);
	if (opcode < 0x40 && (opcode & 7) < 6)
		return width | READ_RAX | IMMEDIATE | arithmetic(opcode >> 3, WRITE_RAX);
	if (opcode >> 4 == TWO_BYTE(0x40) >> 4) /* cmov */
		return UPDATE_REG | READ_FLAGS;
	if (opcode >> 4 == TWO_BYTE(0x90) >> 4) /* set */
		return BYTES | WRITE_RM | READ_FLAGS;
	switch (opcode) {
	case 0x63: /* movsxd, movzx, movsx */
	case TWO_BYTE(0xb6):
	case TWO_BYTE(0xb7):
	case TWO_BYTE(0xbe):
	case TWO_BYTE(0xbf):
		return READ_RM | WRITE_REG;
	case 0x69: /* imul */
		return READ_RM | WRITE_REG | WRITE_FLAGS | IMMEDIATE;
	case 0x6b:
		return READ_RM | WRITE_REG | WRITE_FLAGS | IMMEDIATE_8;
	case TWO_BYTE(0xaf):
		return UPDATE_REG | WRITE_FLAGS;
	case 0x80:
	case 0x81:
		return width | READ_RM | IMMEDIATE | arithmetic(variant, WRITE_RM);
	case 0x83:
		return READ_RM | IMMEDIATE_8 | arithmetic(variant, WRITE_RM);
	case 0x84: /* test */
	case 0x85:
		return width | COMPARE;
	case 0xa8:
	case 0xa9:
		return width | READ_RAX | WRITE_FLAGS | IMMEDIATE;
	case 0x86: /* xchg */
	case 0x87:
		return width | SWAPS | READ_RM | WRITE_REG;
	case TWO_BYTE(0xb0): /* cmpxchg */
	case TWO_BYTE(0xb1):
		return width | SWAPS | READ_RM | WRITE_RAX | WRITE_FLAGS;
	case TWO_BYTE(0xba): /* bt, bts */
		return variant == 4 || variant == 5
			       ? READ_RM | WRITE_FLAGS | IMMEDIATE_8 | (variant == 5 ? SWAPS : 0)
			       : 0;
	case TWO_BYTE(0xa3):
		return COMPARE;
	case 0x88: /* mov */
	case 0x89:
		return width | READ_REG | WRITE_RM;
	case 0x8a:
	case 0x8b:
		return width | READ_RM | WRITE_REG;
	case 0xc6:
	case 0xc7:
		return variant ? 0 : width | WRITE_RM | IMMEDIATE;
	case 0x8d: /* lea */
		return NAME_RM | WRITE_REG;
	case 0x98: /* cdqe */
		return READ_RAX | WRITE_RAX;
	case 0xc0: /* shifts */
	case 0xc1:
		return width | UPDATE_RM | IMMEDIATE_8;
	case 0xd0:
	case 0xd1:
		return width | UPDATE_RM;
	case 0xd2:
	case 0xd3:
		return width | UPDATE_RM | READ_RCX;
	case 0xf6: /* test, not, neg */
	case 0xf7:
		if (!variant)
			return width | READ_RM | WRITE_FLAGS | IMMEDIATE;
		return variant == 2 || variant == 3 ? width | UPDATE_RM : 0;
	case 0xfe: /* inc, dec */
	case 0xff:
		return variant < 2 ? width | UPDATE_RM : 0;
	case TWO_BYTE(0x1f): /* nop */
		return NAME_RM;
	default:
		return 0;
	}
}

static uint32_t register_of(const struct reader *reader, unsigned int field, int extension,
			    bool byte)
{
	/* Without REX, the last four byte registers are the second bytes of the first four. */
	if (byte && !reader->rex)
		return BIT(field & 3);
	return BIT((field & 7) | (reader->rex & extension ? 8 : 0));
}

static void take_address(struct reader *reader, uint8_t modrm, struct hs_instruction *instruction)
{
	const unsigned int mode = modrm >> 6;
	const bool has_index = (modrm & 7) == 4;
	const uint8_t base = has_index ? take(reader) : modrm;

	if (has_index)
		instruction->address = register_of(reader, base >> 3, REX_X, false) & ~BIT(4);
	if (mode || (base & 7) != 5) {
		instruction->address |= register_of(reader, base, REX_B, false);
		reader->taken += mode == 2 ? 4 : mode;
		return;
	}
	if (!has_index)
		instruction->displacement_at = (uint8_t)reader->taken;
	reader->taken += 4;
}

static bool take_operands(struct reader *reader, unsigned int opcode,
			  struct hs_instruction *instruction)
{
	const unsigned int form = form_of(opcode, peek(reader) >> 3 & 7);
	uint32_t rm = 0, reg = 0;

	if (form & (READ_RM | WRITE_RM | NAME_RM)) {
		const uint8_t modrm = take(reader);

		reg = register_of(reader, modrm >> 3, REX_R, form & BYTES);
		if (modrm >> 6 == 3)
			rm = register_of(reader, modrm, REX_B, form & BYTES);
		else
			take_address(reader, modrm, instruction);
		/* No store, and no swap that is only a move. */
		if (form & (rm ? SWAPS : WRITE_RM))
			return false;
		instruction->loads = !rm && form & READ_RM;
	}
	if (form & IMMEDIATE_8 || (form & IMMEDIATE && form & BYTES))
		reader->taken += 1;
	else if (form & IMMEDIATE)
		reader->taken += reader->narrow && !(reader->rex & REX_W) ? 2 : 4;

	instruction->kind = form & SWAPS ? HS_SWAP : HS_PLAIN;
	instruction->reads = (form & READ_RM ? rm : 0) | (form & READ_REG ? reg : 0) |
			     (form & READ_RAX ? BIT(RAX) : 0) | (form & READ_RCX ? BIT(RCX) : 0) |
			     (form & READ_FLAGS ? BIT(HS_FLAGS) : 0) | instruction->address;
	instruction->writes = (form & WRITE_RM ? rm : 0) | (form & WRITE_REG ? reg : 0) |
			      (form & WRITE_RAX ? BIT(RAX) : 0) |
			      (form & WRITE_FLAGS ? BIT(HS_FLAGS) : 0);
	/* The xor of a register with itself is a constant. */
	if (opcode >> 2 == 0x30 >> 2 && rm == reg)
		instruction->reads = 0;
	return form;
}

static bool take_jump(struct reader *reader, unsigned int opcode, bool is_short,
		      struct hs_instruction *instruction)
{
	uint32_t bytes = 0;

	for (int i = 0; i < (is_short ? 1 : 4); i++)
		bytes |= (uint32_t)take(reader) << 8 * i;

	const intptr_t distance = is_short ? (int8_t)bytes : (int32_t)bytes;

	instruction->target =
		(const uint8_t *)((uintptr_t)reader->at + reader->taken + (uintptr_t)distance);
	instruction->kind = opcode == 0xe9 || opcode == 0xeb ? HS_JUMP : HS_BRANCH;
	instruction->reads = instruction->kind == HS_BRANCH ? BIT(HS_FLAGS) : 0;
	instruction->condition = opcode & 15;
	return !reader->narrow;
}

/* Compilers write a full fence as a locked 'or' or 'add' of zero, at or near the stack's top. */
static bool take_stack_fence(struct reader *reader)
{
	struct reader rest = *reader;
	const uint8_t modrm = take(&rest);

	/* Either operation, with no displacement or one of a byte, and then %rsp alone. */
	if ((modrm & ~0x48) != 0x04 || take(&rest) != 0x24 || reader->rex & (REX_B | REX_X))
		return false;
	rest.taken += modrm >> 6;
	if (take(&rest))
		return false;
	*reader = rest;
	return true;
}

static bool take_rest(struct reader *reader, unsigned int opcode,
		      struct hs_instruction *instruction)
{
	if (opcode == 0x90) {
		instruction->kind = reader->repeat ? HS_PAUSE : HS_PLAIN;
		return !reader->rex;
	}
	if (reader->repeat)
		return false;
	if (opcode >> 4 == 7 || opcode == 0xeb)
		return take_jump(reader, opcode, true, instruction);
	if (opcode >> 4 == TWO_BYTE(0x80) >> 4 || opcode == 0xe9)
		return take_jump(reader, opcode, false, instruction);
	if (opcode >> 3 == 0xb8 >> 3) { /* mov of a constant */
		instruction->writes = register_of(reader, opcode, REX_B, false);
		reader->taken += reader->rex & REX_W ? 8 : reader->narrow ? 2 : 4;
		return true;
	}
	if (opcode == TWO_BYTE(0x31)) {
		instruction->kind = HS_CLOCK;
		instruction->writes = BIT(RAX) | BIT(RDX);
		return true;
	}
	if (opcode == TWO_BYTE(0xae)) { /* lfence, mfence */
		const uint8_t fence = take(reader);

		return !reader->narrow && (fence == 0xe8 || fence == 0xf0);
	}
	if (opcode == 0x83 && take_stack_fence(reader)) {
		instruction->writes = BIT(HS_FLAGS);
		return true;
	}
	return take_operands(reader, opcode, instruction);
}

bool hs_decode(const uint8_t *at, size_t size, struct hs_instruction *instruction)
{
	struct reader reader = {.at = at, .size = size < LONGEST ? size : LONGEST};

	*instruction = (struct hs_instruction){.at = at};

	const bool known = take_rest(&reader, take_opcode(&reader), instruction);

	instruction->length = (uint8_t)reader.taken;
	return known && reader.taken <= reader.size;
}
