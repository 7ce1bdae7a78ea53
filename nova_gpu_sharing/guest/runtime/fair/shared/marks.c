// SPDX-License-Identifier: Apache-2.0
#include "fair/shared/marks.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/settings.h"

/* The bits 010, then 37 random ones, then the size in MiB. So it is a valid offset in a file. */
enum { TAG = 2, TAG_SHIFT = 61, SIZE_BITS = 24, MIB = 1 << 20 };

uint64_t hs_mark_make(uint64_t random, int64_t bytes)
{
	const uint64_t name = (random << SIZE_BITS) % (UINT64_C(1) << TAG_SHIFT);

	if (!bytes || bytes % MIB || bytes / MIB >> SIZE_BITS)
		return 0;
	return (uint64_t)TAG << TAG_SHIFT | name | (uint64_t)(bytes / MIB);
}

int64_t hs_mark_bytes(uint64_t mark)
{
	return mark >> TAG_SHIFT == TAG ? (int64_t)(mark % (1 << SIZE_BITS)) * MIB : 0;
}

void hs_tally_add(struct hs_tally *tally, const struct hs_registration *registration)
{
	tally->bytes += hs_clamp(registration->memory_bytes, 0, HS_MOST_BYTES);

	const size_t count = (size_t)hs_clamp(registration->mark_count, 0, HS_MARKS);
	uint64_t *grown =
		count ? realloc(tally->marks, (tally->count + count) * sizeof(*grown)) : NULL;

	if (grown)
		tally->marks = grown;
	for (size_t i = 0; i < count; i++) {
		const uint64_t mark = registration->marks[i];

		/* With no room to compare them in, it errs on the side of the cap. */
		if (!grown)
			tally->bytes += hs_mark_bytes(mark);
		else if (mark)
			grown[tally->count++] = mark;
	}
}

static int compare(const void *one, const void *other)
{
	const uint64_t *a = one, *b = other;

	return (*a > *b) - (*a < *b);
}

int64_t hs_tally_finish(struct hs_tally *tally)
{
	int64_t marked_bytes = 0;

	if (tally->count)
		qsort(tally->marks, tally->count, sizeof(*tally->marks), compare);
	for (size_t i = 0; i < tally->count && marked_bytes < HS_MOST_BYTES; i++)
		if (!i || tally->marks[i] != tally->marks[i - 1])
			marked_bytes += hs_mark_bytes(tally->marks[i]);
	free(tally->marks);
	return tally->bytes + marked_bytes;
}
