// SPDX-License-Identifier: Apache-2.0
#include "fair/shared/report.h"

int64_t hs_shifted(int64_t time_ns, int64_t by_ns)
{
	return (int64_t)((uint64_t)time_ns + (uint64_t)by_ns);
}

struct hs_report hs_report_of(const struct hs_registration *registration)
{
	const struct hs_report *report = &registration->report;
	const int64_t back_ns = -hs_max(registration->clock_offset_ns, -HS_NEVER);

	return (struct hs_report){report->waiting_ns,
				  hs_shifted(report->busy_until_ns, back_ns),
				  hs_shifted(report->claim_until_ns, back_ns),
				  report->pace,
				  report->is_watched,
				  hs_shifted(report->progress_ns, back_ns),
				  hs_shifted(report->written_ns, back_ns),
				  report->launched_ns,
				  report->occupied_ns};
}

int64_t hs_report_occupied_ns(const struct hs_report *report, int64_t now_ns)
{
	const int64_t from_ns = hs_clamp(HS_GET(report->written_ns), 0, now_ns);
	const int64_t until_ns =
		HS_GET(report->is_watched) ? now_ns : HS_GET(report->claim_until_ns);

	return hs_shifted(HS_GET(report->occupied_ns),
			  hs_clamp(until_ns, from_ns, now_ns) - from_ns);
}

int64_t hs_shared_queue_occupied_ns(const struct hs_member *member, int64_t now_ns)
{
	return hs_report_occupied_ns(&member->registration->report, now_ns);
}

int64_t hs_shared_queue_credit_ns(const struct hs_member *member, int64_t now_ns)
{
	const struct hs_report *report = &member->registration->report;

	return hs_min(member->lease.most_launched_ns - HS_GET(report->launched_ns),
		      member->lease.most_occupied_ns - hs_report_occupied_ns(report, now_ns));
}

void hs_shared_queue_tell(struct hs_member *member, const struct hs_demand *demand, int64_t now_ns)
{
	struct hs_report *report = &member->registration->report;

	HS_PUT(report->occupied_ns, hs_report_occupied_ns(report, now_ns));
	HS_PUT(report->launched_ns, demand->launched_ns);
	HS_PUT(report->busy_until_ns, demand->busy_until_ns);
	HS_PUT(report->claim_until_ns, demand->claim_until_ns);
	HS_PUT(report->progress_ns, demand->progress_ns);
	HS_PUT(report->pace, demand->pace);
	HS_PUT(report->is_watched, demand->is_watched);
	HS_PUT(report->written_ns, now_ns);
	atomic_store_explicit(&report->waiting_ns, demand->waiting_ns, memory_order_release);
}
