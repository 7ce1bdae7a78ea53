// SPDX-License-Identifier: Apache-2.0
/*
 * One GPU's queue, in a file that every user can write. There is no daemon: whoever needs
 * a decision takes a step of the policy for all. The file is only ever copied in and out, since
 * to touch a mapping of it after someone had truncated it would raise SIGBUS. Nothing read
 * from it is used as an address or an index unchecked, and every wait ends.
 */
#pragma once

#include "fair/policy/queue.h"
#include "fair/shared/registration.h"

enum { HS_SLOTS = HS_QUEUE_JOBS };

/* As hs_ruling.free_for: every job that has no weight. */
#define HS_UNWEIGHTED UINT64_MAX

/* What free_for is while a job need not ask. */
static inline uint64_t hs_free_for(uint64_t job, int64_t weight)
{
	return weight ? job : HS_UNWEIGHTED;
}

/* What the last step decided. Times in the file are by the machine's clock, in any namespace. */
struct hs_ruling {
	/* The job that has the GPU to itself and need not ask, HS_UNWEIGHTED, or 0. */
	_Atomic uint64_t free_for;
	_Atomic uint64_t holder;
	_Atomic int64_t turn_end_ns;
	_Atomic int64_t has_sleepers;
	_Atomic int64_t jobs;
	/* A hash of who may launch, by which a change is seen without opening the file. */
	atomic_uint digest;
};

/* One process that takes turns. */
struct hs_slot {
	/* The id of its registration, or 0. */
	uint64_t registration;
	uint64_t job;
	int64_t weight;
	/* A copy of the one in its registration. */
	struct hs_report report;
	/* The report's totals at the last step. */
	int64_t launched_ns;
	int64_t occupied_ns;
	/* It takes another step by then if it is still waiting, or still launching out of turn. */
	int64_t due_back_ns;
	int64_t lease_until_ns;
	int64_t read_ns;
	/* The written_ns of a report after which it was found stopped. */
	int64_t stopped_after_ns;
	/* The futex that it sleeps on while it waits for its turn. */
	atomic_uint woken;
};

struct hs_shared_queue {
	struct hs_ruling ruling;
	/* Where the reading of registrations has got to among the slots. */
	uint64_t last_read;
	uint64_t checksum;
	struct hs_queue queue;
	struct hs_slot slots[HS_SLOTS];
};

/* What a process's own last step allowed it, turns apart. */
struct hs_lease {
	enum hs_admission admission;
	int64_t until_ns;
	/* It is within its share, lease or no lease, until its report's totals reach these. */
	int64_t most_launched_ns;
	int64_t most_occupied_ns;
};

/* A process's part in a shared queue. */
struct hs_member {
	struct hs_registration *registration;
	/* As last read, by our clock. Without a slot it is all zeroes, which calls for a step. */
	struct hs_ruling ruling;
	struct hs_lease lease;
	_Atomic int64_t next_look_ns;
	_Atomic int64_t next_read_ns;
	/* NULL without a slot. It points into `mapped`. */
	atomic_uint *_Atomic alarm;
	/* Only for the addresses of futexes; never read or written. */
	struct hs_shared_queue *_Atomic mapped;
	ino_t mapped_inode;
	int64_t retry_ns;
	int64_t checked_ns;
	/* Too large for a thread's stack. */
	struct hs_shared_queue copy;
};

/* What a step found, for the job that took it. */
struct hs_decision {
	/* If not, the process goes on without turns. */
	bool has_slot;
	bool is_next;
	/* When to take the next step at the latest, if the job is not next. */
	int64_t tick_ns;
	/* Of the holder. */
	bool is_within_share;
	int64_t turn_began_ns;
	int64_t turn_end_ns;
	int64_t busy_until_ns;
};

struct hs_file_name hs_shared_queue_name(const unsigned char gpu[16]);

/* Brings member->ruling up to date. Any thread may call these two, and they keep errno. */
void hs_shared_queue_look(struct hs_member *member);
void hs_shared_queue_look_if_due(struct hs_member *member);

/* One thread of a process at a time, for the rest. Only the step makes system calls. */
int64_t hs_shared_queue_occupied_ns(const struct hs_member *member, int64_t now_ns);
/* How much more GPU time is within the job's share. */
int64_t hs_shared_queue_credit_ns(const struct hs_member *member, int64_t now_ns);
/* The demand's launched_ns is the total. */
void hs_shared_queue_tell(struct hs_member *member, const struct hs_demand *demand, int64_t now_ns);
struct hs_decision hs_shared_queue_step(struct hs_member *member, int64_t debt_ns,
					int64_t slice_ns);

/* For an onlooker. The queue in the copy is empty while nobody competes. */
void hs_shared_queue_read(const unsigned char gpu[16], struct hs_shared_queue *copy);
