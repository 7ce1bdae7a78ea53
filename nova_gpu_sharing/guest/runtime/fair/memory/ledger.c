// SPDX-License-Identifier: Apache-2.0
#include "fair/memory/ledger.h"

#include <pthread.h>
#include <search.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shelf {
	void *tree;
	struct hs_entry *first;
} shelves[HS_POOL + 1];

void hs_ledger_lock(void)
{
	pthread_mutex_lock(&lock);
}

void hs_ledger_unlock(void)
{
	pthread_mutex_unlock(&lock);
}

static int compare(const void *one, const void *other)
{
	const struct hs_entry *a = one, *b = other;

	return (a->handle > b->handle) - (a->handle < b->handle);
}

bool hs_ledger_add(struct hs_entry *entry)
{
	struct shelf *shelf = &shelves[entry->kind];
	struct hs_entry **node = tsearch(entry, &shelf->tree, compare);

	if (!node || *node != entry)
		return false;
	entry->previous = NULL;
	entry->next = shelf->first;
	if (shelf->first)
		shelf->first->previous = entry;
	shelf->first = entry;
	return true;
}

struct hs_entry *hs_ledger_find(enum hs_kind kind, uint64_t handle)
{
	const struct hs_entry wanted = {.handle = handle};
	struct hs_entry **node = tfind(&wanted, &shelves[kind].tree, compare);

	return node ? *node : NULL;
}

void hs_ledger_remove(struct hs_entry *entry)
{
	struct shelf *shelf = &shelves[entry->kind];

	tdelete(entry, &shelf->tree, compare);
	*(entry->previous ? &entry->previous->next : &shelf->first) = entry->next;
	if (entry->next)
		entry->next->previous = entry->previous;
}

struct hs_entry *hs_ledger_first(enum hs_kind kind)
{
	return shelves[kind].first;
}

/* A child has none of its parent's GPU memory. */
static void start_afresh(void)
{
	static struct shelf inherited[HS_POOL + 1] __attribute__((used));

	/* Another thread may have been changing them, so they cannot be freed. */
	memcpy(inherited, shelves, sizeof(shelves));
	memset(shelves, 0, sizeof(shelves));
	pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void handle_fork(void)
{
	pthread_atfork(NULL, NULL, start_afresh);
}
