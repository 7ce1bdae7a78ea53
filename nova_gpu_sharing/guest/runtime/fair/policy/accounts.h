// SPDX-License-Identifier: Apache-2.0
/* What each job of a queue has had of the GPU, also where their work overlapped. */
#pragma once

#include "fair/policy/queue.h"

/* Tags are scaled so that a microsecond counts exactly enough at any weight. */
#define HS_TAG_PER_NS (INT64_C(1) << 20)
/* Limits that keep the sums from overflowing, whatever the shared memory holds. */
#define HS_MOST_DEBT_NS (60 * HS_SECOND)
#define HS_MOST_TAG (HS_MOST_DEBT_NS * HS_TAG_PER_NS)

int64_t hs_as_tag(const struct hs_job *job, int64_t time_ns);
int64_t hs_as_time_ns(const struct hs_job *job, int64_t tag);

/* The most GPU time that the job can save up. */
int64_t hs_most_credit_ns(const struct hs_queue *queue, const struct hs_job *job);

void hs_account_charge(struct hs_job *job, int64_t used_ns);
/* For the time since queue->now_ns. There is one demand for each job, in their order. */
void hs_accounts_settle(struct hs_queue *queue, const struct hs_demand *demands, int64_t now_ns);
