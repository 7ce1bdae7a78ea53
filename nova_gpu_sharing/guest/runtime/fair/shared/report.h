// SPDX-License-Identifier: Apache-2.0
/* What a process says of its work, in its own registration. */
#pragma once

#include "fair/shared/shared_queue.h"

#define HS_GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define HS_PUT(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

/* A sum that may wrap, since either may be garbage. */
int64_t hs_shifted(int64_t time_ns, int64_t by_ns);
/* A copy, by the machine's clock. */
struct hs_report hs_report_of(const struct hs_registration *registration);
/* The report's total, carried on to the present. */
int64_t hs_report_occupied_ns(const struct hs_report *report, int64_t now_ns);
