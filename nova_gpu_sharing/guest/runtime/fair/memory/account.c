// SPDX-License-Identifier: Apache-2.0
#include "fair/memory/account.h"

#include <errno.h>
#include <unistd.h>

#include "os/sleep.h"

#define RETRY_NS (200 * HS_US)

/*
 * The board says only where to look. The figures come from cards of the same
 * user, so nobody else can make an allocation fail.
 */
static int64_t used_by_siblings(struct hs_gpu *gpu)
{
	struct hs_member *member = &gpu->member;
	const int saved_errno = errno;
	unsigned int counted[HS_SEATS], count = 0;
	struct hs_card_copy other;
	int64_t bytes = 0;

	if (!member->board)
		return 0;
	hs_board_seat(member, hs_now_ns());
	for (int i = 0; i < HS_SEATS; i++) {
		const struct hs_seat *seat = &member->board->seats[i];
		const unsigned int card = seat->card;
		bool is_new = card && card != (unsigned int)member->card_id + 1 &&
			      seat->job == member->card->job;

		for (unsigned int j = 0; is_new && j < count; j++)
			is_new = counted[j] != card;
		if (is_new && hs_card_read((int)(card - 1), &other) && other.user == geteuid() &&
		    other.card.job == member->card->job &&
		    other.card.board == member->card->board) {
			counted[count++] = card;
			bytes += hs_clamp(other.card.memory_bytes, 0, HS_MOST_BYTES);
		}
	}
	errno = saved_errno;
	return bytes;
}

int64_t hs_account_used(struct hs_gpu *gpu)
{
	return gpu->member.card->memory_bytes + used_by_siblings(gpu);
}

void hs_account_add(struct hs_gpu *gpu, int64_t bytes)
{
	gpu->member.card->memory_bytes += bytes;
}

bool hs_account_take(struct hs_gpu *gpu, int64_t bytes)
{
	const int64_t cap_bytes = hs_share.values[HS_GPU_MEMORY];

	if (cap_bytes && bytes > cap_bytes)
		return false;
	/* Each takes before it looks, so two cannot both slip in; but both may step back. */
	for (int tries = 2; tries--;) {
		hs_account_add(gpu, bytes);
		if (!cap_bytes || hs_account_used(gpu) <= cap_bytes)
			return true;
		hs_account_add(gpu, -bytes);
		if (tries)
			hs_sleep_without_alarm(hs_now_ns() +
					       RETRY_NS * (1 + gpu->member.card_id % 8));
	}
	return false;
}
