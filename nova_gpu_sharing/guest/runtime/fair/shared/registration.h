// SPDX-License-Identifier: Apache-2.0
/*
 * A process's registration for one GPU: a file that all can read and only its user can write.
 * The process maps it, and the mapping holds a lock on it. The kernel drops that when the process
 * exits, is killed or calls exec, so the lock is proof of life, whatever becomes of process ids.
 */
#pragma once

#include <stdatomic.h>

#include "fair/shared/directory.h"
#include "fair/shared/process.h"

/* Change it with the layout of the registration or the shared queue. */
#define HS_LAYOUT 3

/* As many as leave a registration within one page. */
#define HS_MARKS 448

#define HS_REGISTRATION_PREFIX "process."
#define HS_REGISTRATION_MODE 0644
#define HS_QUEUE_PREFIX "queue."

/* Every release keeps this, the prefixes, the mode and the lock, so that it can name the others. */
struct hs_heading {
	uint64_t layout;
	struct hs_process process;
	char name[16];
};

/* What a process last said of its work. See struct hs_demand. */
struct hs_report {
	_Atomic int64_t waiting_ns;
	_Atomic int64_t busy_until_ns;
	_Atomic int64_t claim_until_ns;
	_Atomic int64_t pace;
	_Atomic int64_t is_watched;
	_Atomic int64_t progress_ns;
	_Atomic int64_t written_ns;
	/* Totals up to then, so that it does not matter when they are read. */
	_Atomic int64_t launched_ns;
	_Atomic int64_t occupied_ns;
};

struct hs_registration {
	struct hs_heading heading;
	/* With the job, it names the file. It changes if the file has to be made again. */
	_Atomic uint64_t id;
	uint64_t job;
	unsigned char gpu[16];
	/* 0 for none. */
	int64_t weight;
	int64_t cap_bytes;
	/* Counted only if the job has a weight or a cap. */
	_Atomic int64_t memory_bytes;
	/* The id of the job's latest process on this GPU, which writes it here. */
	_Atomic uint64_t newcomer;
	/* What that was when the process last found itself alone, and so need not look again. */
	_Atomic uint64_t alone_after;
	_Atomic int64_t next_check_ns;
	/* The report is by the process's own clock, which is this far ahead of the machine's. */
	_Atomic int64_t clock_offset_ns;
	struct hs_report report;
	/* Memory that is not in memory_bytes; see marks.h. A free place is 0, as are all past the
	 * count. */
	_Atomic int64_t mark_count;
	_Atomic uint64_t marks[HS_MARKS];
};

/* An unchecked copy of one. In another layout, only the heading means anything. */
struct hs_registration_copy {
	struct hs_registration registration;
	uid_t user;
};

/*
 * A file is mapped under this name, which is then removed. Given the lasting name, CRIU would
 * make a checkpoint that cannot be restored once the file has been cleared away as dead. This
 * way it keeps a link of its own, or refuses and asks for --link-remap.
 */
struct hs_file_name hs_registration_passing_name(const struct hs_registration *own);

/* NULL if memory is short. If the file cannot be made, it is private for now. */
struct hs_registration *hs_registration_publish(const struct hs_registration *content);
/* Twice a second at most, makes the file again if it is missing. */
void hs_registration_renew(struct hs_registration *own, int64_t now_ns);
/* As the process exits. */
void hs_registration_withdraw(struct hs_registration *own);

void hs_registration_add_memory(struct hs_registration *own, int64_t bytes);
/* Either may be 0, to add or remove one. Returns false if the old one is not there. */
bool hs_registration_swap_mark(struct hs_registration *own, uint64_t old, uint64_t mark);

struct hs_tally;
/* What the job's other processes have on the GPU. No other user can add to it. */
void hs_registration_tally_siblings(struct hs_registration *own, struct hs_tally *tally);
/* What all its processes have, for one that has no registration. */
void hs_registration_tally_job(uint64_t job, const void *gpu, struct hs_tally *tally);

enum hs_life { HS_GONE, HS_UNKNOWN, HS_ALIVE };
enum hs_life hs_registration_read(uint64_t job, uint64_t id, struct hs_registration_copy *copy);
/* Reads each live registration in turn, and removes the others. */
bool hs_registration_next(struct hs_listing *listing, struct hs_registration_copy *copy);
