// SPDX-License-Identifier: Apache-2.0
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fair/command.h"
#include "fair/shared/board.h"
#include "settings/settings.h"

enum { MOST_CARDS = 4096 };

struct text {
	char chars[40];
};

static struct text weight_text(int64_t weight)
{
	struct text text = {"none"};

	if (weight > 0)
		snprintf(text.chars, sizeof(text), "%g", (double)weight / HS_WEIGHT_ONE);
	return text;
}

static struct text size_text(int64_t bytes)
{
	struct text text;
	const bool is_large = bytes >= INT64_C(1) << 30;

	snprintf(text.chars, sizeof(text), is_large ? "%.1f GiB" : "%.0f MiB",
		 (double)bytes / (is_large ? 0x1p30 : 0x1p20));
	return text;
}

static struct text percent_text(int64_t part, int64_t whole)
{
	struct text text = {"-"};

	if (whole > 0)
		snprintf(text.chars, sizeof(text), "%.1f%%", 100.0 * (double)part / (double)whole);
	return text;
}

/* A name is another user's text, and must not add lines or drive the terminal. */
static struct text printable(const char *name, size_t size)
{
	struct text text = {0};

	for (size_t i = 0; i < size && i < sizeof(text) - 1 && name[i]; i++)
		text.chars[i] = name[i] >= ' ' && name[i] <= '~' ? name[i] : '?';
	return text;
}

static struct text user_text(uid_t user)
{
	const struct passwd *entry = getpwuid(user);
	struct text text;

	snprintf(text.chars, sizeof(text), "%u", user);
	return entry ? printable(entry->pw_name, sizeof(text)) : text;
}

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_gpus(const struct hs_card_copy *a, const struct hs_card_copy *b)
{
	return memcmp(a->card.gpu, b->card.gpu, sizeof(a->card.gpu));
}

static int compare_jobs(const struct hs_card_copy *a, const struct hs_card_copy *b)
{
	return compare_gpus(a, b) ?: compare(a->user, b->user) ?:
		compare((uint64_t)b->card.weight, (uint64_t)a->card.weight) ?:
		compare(a->card.job, b->card.job);
}

static int compare_cards(const void *one, const void *other)
{
	const struct hs_card_copy *a = one, *b = other;

	return compare_jobs(a, b) ?: compare((uint64_t)a->process, (uint64_t)b->process);
}

static void print_heading(const struct hs_card *card)
{
	printf("\nGPU");
	for (size_t i = 0; i < sizeof(card->gpu); i++)
		printf("%s%02x", !i || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", card->gpu[i]);
	printf("\n%8s  %-10s %6s %6s %6s %10s %10s  %s\n", "PID", "USER", "WEIGHT", "DUE", "SHARE",
	       "MEMORY", "CAP", "COMMAND");
}

static void print_job(const struct hs_card_copy *cards, size_t count, const struct hs_queue *queue,
		      uint64_t alone)
{
	const struct hs_card *card = &cards->card;
	const int place = hs_queue_find(queue, card->job);
	const struct hs_job *job = place < 0 ? NULL : &queue->jobs[place];
	int64_t bytes = 0, weights = 0, recent_ns = 0;

	for (size_t i = 0; i < count; i++)
		bytes += hs_clamp(cards[i].card.memory_bytes, 0, HS_MOST_BYTES);
	for (int i = 0; i < queue->count; i++) {
		weights += hs_job_weight(&queue->jobs[i]);
		recent_ns += queue->jobs[i].recent_ns;
	}
	printf("%8d  %-10s %6s %6s %6s %10s %10s  %s", cards->process, user_text(cards->user).chars,
	       weight_text(card->weight).chars,
	       percent_text(job ? hs_job_weight(job) : 0, weights).chars,
	       card->job == alone ? "alone"
				  : percent_text(job ? job->recent_ns : 0, recent_ns).chars,
	       card->weight || card->cap_bytes ? size_text(bytes).chars : "-",
	       card->cap_bytes > 0 ? size_text(card->cap_bytes).chars : "none",
	       printable(card->name, sizeof(card->name)).chars);
	if (count > 1)
		printf(" (%zu processes)", count);
	putchar('\n');
}

static void print_jobs(void)
{
	static struct hs_card_copy cards[MOST_CARDS];
	static struct hs_queue queue;
	uint64_t alone = 0;
	size_t count = 0;

	for (int cursor = 0; count < MOST_CARDS && hs_card_next(&cursor, &cards[count]);)
		count++;
	qsort(cards, count, sizeof(*cards), compare_cards);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_jobs(&cards[first], &cards[end]))
			end++;
		if (!first || compare_gpus(&cards[first - 1], &cards[first]))
			print_heading(&cards[first].card);
		if (!first || cards[first - 1].card.board != cards[first].card.board)
			alone = hs_board_read(cards[first].card.board, &queue);
		print_job(&cards[first], end - first, &queue, alone);
	}
}

void hs_fair_print_status(void)
{
	const struct hs_share share = hs_share_load(HS_CONFIG_FILE, true);

	if (share.values[HS_WEIGHT])
		printf("weight: %s (from %s)\n", weight_text(share.values[HS_WEIGHT]).chars,
		       share.sources[HS_WEIGHT]);
	if (share.values[HS_GPU_MEMORY])
		printf("GPU memory: %s (from %s)\n", size_text(share.values[HS_GPU_MEMORY]).chars,
		       share.sources[HS_GPU_MEMORY]);
	print_jobs();
}
