// SPDX-License-Identifier: Apache-2.0
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/settings.h"
#include "command/job_table.h"
#include "fair/shared/marks.h"
#include "fair/shared/shared_queue.h"
#include "fair/shared/system_v.h"

enum { MOST_REGISTRATIONS = 4096 };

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

/* A process outside this PID namespace has no id here. */
static struct text process_text(const struct hs_heading *heading)
{
	const pid_t id = hs_process_find(&heading->process);
	struct text text = {"-"};

	if (id > 0)
		snprintf(text.chars, sizeof(text), "%d", id);
	return text;
}

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_gpus(const struct hs_registration_copy *a, const struct hs_registration_copy *b)
{
	return memcmp(a->registration.gpu, b->registration.gpu, sizeof(a->registration.gpu));
}

static int compare_jobs(const struct hs_registration_copy *a, const struct hs_registration_copy *b)
{
	return compare_gpus(a, b) ?: compare(a->user, b->user) ?:
		compare((uint64_t)b->registration.weight, (uint64_t)a->registration.weight) ?:
		compare(a->registration.job, b->registration.job);
}

static int compare_registrations(const void *one, const void *other)
{
	const struct hs_registration_copy *a = one, *b = other;

	return compare_jobs(a, b)
		       ?: compare((uint64_t)a->registration.heading.process.id,
				  (uint64_t)b->registration.heading.process.id);
}

static void print_heading(const struct hs_registration *registration)
{
	printf("\nGPU");
	for (size_t i = 0; i < sizeof(registration->gpu); i++)
		printf("%s%02x", !i || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
		       registration->gpu[i]);
	printf("\n%8s  %-10s %6s %6s %6s %10s %10s  %s\n", "PID", "USER", "WEIGHT", "DUE", "SHARE",
	       "MEMORY", "CAP", "COMMAND");
}

static void print_job(const struct hs_registration_copy *registrations, size_t count,
		      const struct hs_queue *queue, uint64_t alone)
{
	const struct hs_registration *registration = &registrations->registration;
	const int place = hs_queue_find(queue, registration->job);
	const struct hs_job *job = place < 0 ? NULL : &queue->jobs[place];
	struct hs_tally tally = {0};
	int64_t weights = 0, recent_ns = 0;

	for (size_t i = 0; i < count; i++)
		hs_tally_add(&tally, &registrations[i].registration);

	const int64_t bytes = hs_tally_finish(&tally);

	for (int i = 0; i < queue->count; i++) {
		weights += hs_job_weight(&queue->jobs[i]);
		recent_ns += queue->jobs[i].recent_ns;
	}
	printf("%8s  %-10s %6s %6s %6s %10s %10s  %s", process_text(&registration->heading).chars,
	       user_text(registrations->user).chars, weight_text(registration->weight).chars,
	       percent_text(job ? hs_job_weight(job) : 0, weights).chars,
	       registration->job == alone ? "alone"
					  : percent_text(job ? job->recent_ns : 0, recent_ns).chars,
	       registration->weight || registration->cap_bytes ? size_text(bytes).chars : "-",
	       registration->cap_bytes > 0 ? size_text(registration->cap_bytes).chars : "none",
	       printable(registration->heading.name, sizeof(registration->heading.name)).chars);
	if (count > 1)
		printf(" (%zu processes)", count);
	putchar('\n');
}

static void print_stranger(const struct hs_registration_copy *copy)
{
	const struct hs_heading *heading = &copy->registration.heading;

	printf("not sharing: process %s (%s, of %s) runs under %s release of hybrid-sync, and "
	       "shares turns and caps only with others that do; restart %s\n",
	       process_text(heading).chars, printable(heading->name, sizeof(heading->name)).chars,
	       user_text(copy->user).chars, heading->layout < HS_LAYOUT ? "an older" : "a newer",
	       heading->layout < HS_LAYOUT ? "it" : "the others under that release");
}

/* Returns how many have our layout, and prints the others. */
static size_t read_registrations(struct hs_registration_copy *registrations)
{
	struct hs_listing listing;
	size_t count = 0;

	for (int cursor = 0; hs_system_v_next(&cursor, registrations);)
		print_stranger(registrations);
	if (!hs_listing_open(&listing)) {
		if (errno != ENOENT)
			printf("not sharing: cannot use " HS_SHARED_DIRECTORY ": %m\n");
		return 0;
	}
	if (access(hs_shared_directory, W_OK))
		printf("not sharing: cannot write to " HS_SHARED_DIRECTORY ": %m\n");
	while (count < MOST_REGISTRATIONS &&
	       hs_registration_next(&listing, &registrations[count])) {
		if (registrations[count].registration.heading.layout == HS_LAYOUT)
			count++;
		else
			print_stranger(&registrations[count]);
	}
	hs_file_close(listing.directory);
	return count;
}

static void print_jobs(void)
{
	static struct hs_registration_copy registrations[MOST_REGISTRATIONS];
	static struct hs_shared_queue shared;
	const size_t count = read_registrations(registrations);

	qsort(registrations, count, sizeof(*registrations), compare_registrations);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && !compare_jobs(&registrations[first], &registrations[end]))
			end++;
		if (!first || compare_gpus(&registrations[first - 1], &registrations[first])) {
			print_heading(&registrations[first].registration);
			hs_shared_queue_read(registrations[first].registration.gpu, &shared);
		}
		print_job(&registrations[first], end - first, &shared.queue,
			  shared.ruling.free_for);
	}
}

void hs_print_sharing(void)
{
	if (hs_settings.values[HS_WEIGHT])
		printf("weight: %s (from %s)\n", weight_text(hs_settings.values[HS_WEIGHT]).chars,
		       hs_settings.sources[HS_WEIGHT]);
	if (hs_settings.values[HS_GPU_MEMORY])
		printf("GPU memory: %s (from %s)\n",
		       size_text(hs_settings.values[HS_GPU_MEMORY]).chars,
		       hs_settings.sources[HS_GPU_MEMORY]);
	print_jobs();
}
