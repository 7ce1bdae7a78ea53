// SPDX-License-Identifier: Apache-2.0
/* This process's part in the sharing of each GPU that it uses. */
#pragma once

#include <pthread.h>

#include "fair/policy/progress.h"
#include "fair/samples.h"
#include "fair/shared/shared_queue.h"

struct hs_gpu {
	struct hs_member member;
	/* Guards the rest. It is never held in a sleep, or in a call that may wait for the GPU. */
	pthread_mutex_t lock;
	struct hs_progress progress;
	struct hs_samples samples;
	struct hs_costs costs;
	/* Threads that wait for the turn, and since when some have. */
	unsigned int waiting;
	int64_t waiting_since_ns;
	/* Whether a step has been taken since the present claim began. */
	bool has_claimed;
	/* The one stream with unfinished work, or NULL if there may be several. */
	CUstream stream;
	/* An event behind all that work, or NULL. */
	CUevent last_event;
	/* Until this time, it goes on without a turn. */
	int64_t no_turns_until_ns;
	/* Whether a graph has allocated here, and how much has outlived such graphs. */
	atomic_bool had_graphs;
	_Atomic int64_t left_by_graphs_bytes;
};

/* Whether the job has a weight or a cap of its own. */
extern bool hs_has_share;

/* These two need no driver. */
void hs_job_read_name(void);
uint64_t hs_job_id(void);

void hs_share_start(void);

/* The current context's, or -1. */
CUdevice hs_current_device(void);
/* NULL if there is no such device. */
struct hs_gpu *hs_gpu_of(CUdevice device);
/* NULL unless the process has used it. */
struct hs_gpu *hs_gpu_joined(const CUuuid *uuid);

/* Whether the process may have to, at any GPU. */
bool hs_takes_turns(void);
/* The current context's GPU, if the process has to take turns at it just now. */
struct hs_gpu *hs_gpu_contended(void);
bool hs_gpu_is_contended(const struct hs_gpu *gpu);

/* A context is being destroyed, and its handle may come back on another GPU. */
void hs_gpu_forget_contexts(void);
