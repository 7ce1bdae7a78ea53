// SPDX-License-Identifier: Apache-2.0
#include "fair/shared/board.h"

#include <errno.h>
#include <string.h>

#include "fair/policy/pace.h"
#include "fair/shared/segment.h"
#include "os/sleep.h"
#include "policy/hash.h"

#define MODE 0666

/* A step takes microseconds, so whoever has had the lock this long has been stopped. */
#define LOCK_LAPSES_NS (5 * HS_MS)
#define LOCK_SPIN_NS (30 * HS_US)
/* A process that waits writes its seat several times within this. */
#define SILENT_NS (40 * HS_MS)
#define CHECK_EVERY_NS (10 * HS_MS)

#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define PUT(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define FOR_EACH(seat, board) \
	for (struct hs_seat *seat = (board)->seats; seat < (board)->seats + HS_SEATS; seat++)

static struct hs_board *attach(int id, int flags)
{
	struct shmid_ds status;

	return hs_segment_attach(id, sizeof(struct hs_board), MODE, flags, &status);
}

static struct hs_board *attach_in_use(const unsigned char *gpu, int *id)
{
	struct hs_card_copy other;
	struct hs_board *board = NULL;

	for (int cursor = 0; !board && hs_card_next(&cursor, &other);)
		if (!memcmp(other.card.gpu, gpu, sizeof(other.card.gpu)))
			board = attach(*id = other.card.board, 0);
	return board;
}

key_t hs_board_key(const unsigned char gpu[16])
{
	uint64_t halves[2];

	memcpy(halves, gpu, sizeof(halves));
	return (key_t)(hs_hash(hs_hash(0, halves[0]), halves[1]) >> 33) | 1;
}

/*
 * A board is found through the cards that name it, and goes with the last of
 * them. Its key serves only processes that start together: it is given up once
 * a card is out, so one that looks for the key first and cards next misses neither.
 */
bool hs_board_join(struct hs_member *member, const struct hs_card *content)
{
	struct hs_card card = *content;
	const key_t key = hs_board_key(card.gpu);
	int made = shmget(key, sizeof(struct hs_board), IPC_CREAT | IPC_EXCL | MODE);
	const int keyed = made < 0 ? shmget(key, 0, 0) : made;
	struct hs_board *fresh = attach(keyed, 0), *board = attach_in_use(card.gpu, &card.board);

	if (board && fresh) {
		shmdt(fresh);
	} else if (fresh) {
		board = fresh;
		card.board = keyed;
	} else if (!board && made < 0) {
		/* Something else has the key. */
		card.board = made = shmget(IPC_PRIVATE, sizeof(struct hs_board), MODE);
		board = made < 0 ? NULL : attach(made, 0);
	}
	member->card = board ? hs_card_publish(&card, &member->card_id) : NULL;

	const int error = errno;

	if (made >= 0)
		shmctl(made, IPC_RMID, NULL);
	if (member->card)
		member->board = board;
	else if (board)
		shmdt(board);
	errno = error;
	return member->card;
}

static enum hs_life life_of(unsigned int card)
{
	return card ? hs_card_life((int)(card - 1)) : HS_GONE;
}

static struct hs_seat *take_seat(struct hs_board *board, unsigned int own)
{
	FOR_EACH(seat, board) {
		unsigned int card = seat->card;

		if (card == own || (life_of(card) == HS_GONE &&
				    atomic_compare_exchange_strong(&seat->card, &card, own))) {
			PUT(seat->written_ns, 0);
			return seat;
		}
	}
	return NULL;
}

struct hs_seat *hs_board_seat(struct hs_member *member, int64_t now_ns)
{
	const unsigned int own = (unsigned int)member->card_id + 1;
	struct hs_seat *seat = member->seat;

	if (!seat || GET(seat->card) != own) {
		if (now_ns < member->retry_ns)
			return NULL;
		member->seat = seat = take_seat(member->board, own);
		if (!seat) {
			member->retry_ns = now_ns + HS_SECOND;
			return NULL;
		}
	}
	PUT(seat->job, member->card->job);
	PUT(seat->weight, member->card->weight);
	return seat;
}

void hs_board_tell(struct hs_member *member, const struct hs_demand *demand, int64_t now_ns)
{
	struct hs_seat *seat = hs_board_seat(member, now_ns);

	if (!seat)
		return;
	PUT(seat->busy_until_ns, demand->busy_until_ns);
	PUT(seat->keep_until_ns, demand->keep_until_ns);
	PUT(seat->written_ns, now_ns);
	atomic_store_explicit(&seat->waiting, demand->waiting, memory_order_release);
}

static int64_t lock(struct hs_board *board)
{
	const int64_t started_ns = hs_now_ns();

	for (;;) {
		int64_t taken_ns = board->lock;
		const int64_t now_ns = hs_now_ns();
		const bool lapsed = taken_ns > now_ns || taken_ns < now_ns - LOCK_LAPSES_NS;

		if ((lapsed && atomic_compare_exchange_strong(&board->lock, &taken_ns, now_ns)) ||
		    now_ns - started_ns > 2 * LOCK_LAPSES_NS)
			return now_ns;
		if (now_ns - started_ns > LOCK_SPIN_NS)
			hs_sleep_without_alarm(now_ns + LOCK_SPIN_NS);
	}
}

static size_t words_in(const struct hs_queue *queue)
{
	const size_t jobs = (size_t)hs_clamp(queue->count, 0, HS_QUEUE_JOBS);

	return (offsetof(struct hs_queue, jobs) + jobs * sizeof(struct hs_job)) / sizeof(uint64_t);
}

/* A queue that is damaged, or half written, comes back empty. */
static bool load(const struct hs_board *board, struct hs_queue *queue, int64_t now_ns)
{
	uint64_t sum = 0;

	queue->count = 0;
	for (size_t i = 0; i < words_in(queue); i++) {
		const uint64_t word = GET(board->queue[i]);

		memcpy((uint64_t *)queue + i, &word, sizeof(word));
		sum = hs_hash(sum, word);
	}

	const bool is_whole = sum == GET(board->checksum);

	if (!is_whole)
		memset(queue, 0, offsetof(struct hs_queue, jobs));
	hs_queue_repair(queue, now_ns);
	return is_whole;
}

static void store(struct hs_board *board, const struct hs_queue *queue)
{
	uint64_t sum = 0, word;

	for (size_t i = 0; i < words_in(queue); i++) {
		memcpy(&word, (const uint64_t *)queue + i, sizeof(word));
		PUT(board->queue[i], word);
		sum = hs_hash(sum, word);
	}
	PUT(board->checksum, sum);
}

/* What a seat says counts only for a limited time after it was written. */
static struct hs_demand demand_at(const struct hs_seat *seat, int64_t now_ns)
{
	const bool waiting = atomic_load_explicit(&seat->waiting, memory_order_acquire);
	const int64_t written_ns = GET(seat->written_ns);
	struct hs_demand demand = {.job = GET(seat->job), .weight = GET(seat->weight)};

	if (written_ns <= 0 || written_ns > now_ns + SILENT_NS)
		return demand;
	demand.waiting = waiting && now_ns - written_ns < SILENT_NS;
	demand.busy_until_ns = hs_clamp(GET(seat->busy_until_ns), 0, written_ns + HS_MOST_COST_NS);
	demand.keep_until_ns =
		hs_clamp(GET(seat->keep_until_ns), 0, written_ns + HS_LONGEST_HOLD_NS);
	return demand;
}

/* Jobs that had the GPU without asking have said nothing, and are taken to be there. */
static size_t gather(struct hs_board *board, struct hs_demand *demands, int64_t now_ns)
{
	const uint64_t free_for = board->free_for;
	size_t count = 0;

	FOR_EACH(seat, board) {
		if (!GET(seat->card))
			continue;
		demands[count] = demand_at(seat, now_ns);
		if (free_for == hs_free_for(demands[count].job, demands[count].weight) &&
		    life_of(GET(seat->card)) != HS_GONE)
			demands[count].busy_until_ns = hs_max(demands[count].busy_until_ns, now_ns);
		count += demands[count].job != 0;
	}
	return count;
}

/* Only a silent process with a long launch under way is worth the system calls. */
static void clear_the_lost(struct hs_member *member, int64_t now_ns)
{
	if (now_ns - member->checked_ns < CHECK_EVERY_NS)
		return;
	member->checked_ns = now_ns;
	FOR_EACH(seat, member->board) {
		const struct hs_demand demand = demand_at(seat, now_ns);

		if (seat != member->seat &&
		    hs_max(demand.keep_until_ns, demand.busy_until_ns) > now_ns &&
		    now_ns - GET(seat->written_ns) > SILENT_NS &&
		    life_of(GET(seat->card)) != HS_ALIVE)
			PUT(seat->written_ns, 0);
	}
}

static void ring(struct hs_member *member, uint64_t job)
{
	FOR_EACH(seat, member->board)
		if (job && GET(seat->job) == job && GET(seat->waiting) &&
		    !atomic_exchange(&seat->bell, 1) && seat != member->seat)
			hs_sleep_shared_interrupt(&seat->bell);
}

static uint64_t who_need_not_ask(const struct hs_queue *queue)
{
	if (!queue->count)
		return 0;
	if (!hs_queue_has_weights(queue))
		return HS_UNWEIGHTED;
	return queue->count == 1 ? queue->jobs[0].id : 0;
}

static void announce(struct hs_board *board, struct hs_queue *queue)
{
	const uint64_t free_for = who_need_not_ask(queue);

	if (free_for)
		memset(queue, 0, offsetof(struct hs_queue, jobs));
	store(board, queue);
	/* The holder reads this line at each launch, and a write would take it from its cache. */
	if (GET(board->free_for) != free_for || GET(board->holder) != queue->holder ||
	    GET(board->turn_end_ns) != queue->turn_end_ns ||
	    GET(board->has_sleepers) != hs_queue_has_sleepers(queue)) {
		PUT(board->has_sleepers, hs_queue_has_sleepers(queue));
		board->turn_end_ns = queue->turn_end_ns;
		board->holder = queue->holder;
		board->free_for = free_for;
	}
}

struct hs_outlook hs_board_step(struct hs_member *member, int64_t debt_ns, int64_t slice_ns)
{
	struct hs_board *board = member->board;
	struct hs_demand demands[HS_SEATS];
	struct hs_queue queue;

	clear_the_lost(member, hs_now_ns());

	int64_t now_ns = lock(board);
	const size_t count = gather(board, demands, now_ns);

	load(board, &queue, now_ns);

	const uint64_t old_holder = queue.holder, old_next = queue.next;

	hs_queue_charge(&queue, member->card->job, debt_ns);
	hs_queue_step(&queue, demands, count, slice_ns, now_ns);

	const int holder = hs_queue_find(&queue, queue.holder);
	struct hs_outlook outlook = {
		.is_next = queue.next == member->card->job,
		.turn_began_ns = holder < 0 ? 0 : queue.jobs[holder].since_ns,
		.turn_end_ns = queue.turn_end_ns,
	};

	for (size_t i = 0; i < count; i++)
		if (demands[i].job == queue.holder)
			outlook.busy_until_ns =
				hs_max(outlook.busy_until_ns, demands[i].busy_until_ns);
	/* If the lock lapsed, this step is out of date. */
	if (board->lock != now_ns)
		return outlook;
	announce(board, &queue);
	atomic_compare_exchange_strong(&board->lock, &now_ns, 0);
	if (queue.holder != old_holder)
		ring(member, queue.holder);
	if (queue.next != old_next)
		ring(member, queue.next);
	return outlook;
}

uint64_t hs_board_read(int id, struct hs_queue *queue)
{
	const struct hs_board *board = attach(id, SHM_RDONLY);

	queue->count = 0;
	if (!board)
		return 0;

	const uint64_t free_for = board->free_for;

	for (int tries = 0; tries < 1000 && !load(board, queue, hs_now_ns()); tries++)
		;
	if (hs_now_ns() - queue->now_ns > HS_FORGET_NS)
		queue->count = 0;
	shmdt(board);
	return free_for;
}
