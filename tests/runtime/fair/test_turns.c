// SPDX-License-Identifier: Apache-2.0
/*
 * Jobs in processes of their own, on one simulated GPU. A busy machine upsets
 * any one measurement, so the bounds are wide and each may take several tries.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hash.h"
#include "fair/policy/progress.h"
#include "fair/shared/shared_queue.h"
#include "tests/runtime/fair/machine.h"

#define EVENTUALLY(condition)                      \
	for (int tries = 1; !(condition); tries++) \
	CHECK(tries < 20)

enum { CROWD = 120 };

static struct {
	_Atomic int64_t used_ns[3];
	atomic_int rounds[2];
	atomic_int steps[CROWD];
	atomic_bool hangs;
	atomic_bool has_hung;
} * shared;

static void start(void)
{
	shared = start_machine(sizeof(*shared));
	setenv("HYBRID_SYNC_SLICE", "10", 1);
}

static void *keep_busy(void *argument)
{
	const int64_t *job = argument;
	CUstream own;

	OK(cuda.cuStreamCreate(&own, 0));
	while (job[0] || !shared->hangs) {
		OK(client_launch(&cuda, own, job[1]) || client_launch(&cuda, own, job[1]));
		OK(cuda.cuStreamSynchronize(own));
		shared->used_ns[job[0]] += 2 * job[1];
	}
	OK(client_launch(&cuda, own, SIM_HELD));
	shared->has_hung = true;
	OK(cuda.cuStreamSynchronize(own));
	return NULL;
}

/* Processes with the same number are one job. */
static pid_t start_busy(int64_t number, const char *weight, int64_t kernel_ns, int threads)
{
	const int64_t used_ns = shared->used_ns[number];
	int64_t job[] = {number, kernel_ns};
	const pid_t child = spawn();
	pthread_t thread;

	if (child) {
		AWAIT(shared->used_ns[number] > used_ns);
		return child;
	}
	start_job((char[]){(char)('a' + number), 0}, weight, "none");
	while (--threads)
		pthread_create(&thread, NULL, keep_busy, job);
	keep_busy(job);
	exit(1);
}

static bool first_gets(int least_percent, int most_percent)
{
	const int64_t first_ns = shared->used_ns[0], second_ns = shared->used_ns[1];

	usleep(300000);

	const int64_t own_ns = shared->used_ns[0] - first_ns;
	const int64_t both_ns = own_ns + shared->used_ns[1] - second_ns;

	return both_ns && own_ns * 100 >= least_percent * both_ns &&
	       own_ns * 100 <= most_percent * both_ns;
}

TEST(weights_hold_whatever_the_kernels_threads_and_processes)
{
	start();

	const pid_t children[] = {start_busy(0, "1", 5 * HS_MS, 2), start_busy(0, "1", HS_MS, 1),
				  start_busy(1, "4", HS_MS, 1)};

	EVENTUALLY(first_gets(12, 30));
	for (int i = 0; i < 3; i++)
		end_process(children[i]);
}

TEST(a_job_with_no_weight_finds_one_that_has_and_counts_as_one)
{
	start();

	const pid_t plain = start_busy(0, "none", 2 * HS_MS, 1);
	const pid_t weighted = start_busy(1, "4", 2 * HS_MS, 1);

	EVENTUALLY(first_gets(12, 30));
	end_process(plain), end_process(weighted);
}

/* The part of a server's launches, in percent, that take longer than a time slice. */
static int held_percent(void)
{
	int held = 0;

	for (int i = 0; i < 50; i++, usleep(5000)) {
		const int64_t start_ns = hs_now_ns();

		OK(client_launch(&cuda, stream, 100 * HS_US));
		held += hs_now_ns() - start_ns > 2 * HS_MS;
		OK(wait_for_stream());
	}
	return 2 * held;
}

TEST(a_job_within_its_share_does_not_wait_for_anothers_work_in_hand)
{
	start();

	const pid_t trainer = start_busy(1, "1", 15 * HS_MS, 1);

	start_job("server", "1", "none");
	EVENTUALLY(held_percent() < 10);
	end_process(trainer);
}

static void *launch_slowly(void *unused)
{
	for (;; usleep(200)) {
		OK(client_launch(&cuda, stream, 20 * HS_US));
		shared->used_ns[0] += 20 * HS_US;
	}
	return unused;
}

TEST(jobs_that_leave_the_gpu_mostly_idle_do_not_hold_each_other_up)
{
	start();

	const pid_t child = spawn();

	start_job(child ? "one" : "other", child ? "1" : "5", "none");
	if (!child)
		launch_slowly(NULL);
	AWAIT(shared->used_ns[0] > 10 * HS_MS);
	EVENTUALLY(held_percent() < 10);
	end_process(child);
}

static int64_t time_until_served_ns(void)
{
	const int64_t used_ns = shared->used_ns[1], start_ns = hs_now_ns();

	AWAIT(shared->used_ns[1] > used_ns);
	return hs_now_ns() - start_ns;
}

/* Signal 0 stands for a kernel that hangs. */
static bool turn_passes_after(int signal)
{
	shared->hangs = shared->has_hung = false;

	const pid_t victim = start_busy(1, "1", HS_MS, 1),
		    culprit = start_busy(0, "1000", HS_MS, 1);

	usleep(50000);
	kill(culprit, signal);
	shared->hangs = true;
	AWAIT(signal || shared->has_hung);

	const bool in_time = time_until_served_ns() < 100 * HS_MS;

	for (int i = 0; i < 20; i++)
		time_until_served_ns();
	end_process(victim), end_process(culprit);
	return in_time;
}

TEST(a_job_that_is_killed_stopped_or_hung_loses_its_turn)
{
	start();
	EVENTUALLY(turn_passes_after(SIGKILL));
	EVENTUALLY(turn_passes_after(SIGSTOP));
	EVENTUALLY(turn_passes_after(0));
}

static int steps_of_slowest(void)
{
	int least = shared->steps[0];

	for (int i = 0; i < CROWD; i++)
		least = (int)hs_min(least, shared->steps[i]);
	return least;
}

/* A queue that is overrun loses jobs, which come back with credit and all launch at once. */
static bool crowd_is_in_line(void)
{
	const uint64_t gpu[] = {hs_hash_text(0, getenv(SIM_SHARED_VARIABLE)), 0};
	static struct hs_shared_queue copy;
	int held = 0;

	usleep(100000);
	hs_shared_queue_read((const void *)gpu, &copy);
	HS_FOR_EACH_JOB(job, &copy.queue)
		held += job->admission == HS_HELD;
	return held == CROWD;
}

TEST(a_crowd_of_jobs_on_busy_cpus_stays_in_line_and_none_waits_in_vain)
{
	pid_t children[CROWD + 2];

	skip_unless(!has_sanitizer(), "a build with no sanitizer");
	start();
	keep_stderr();
	for (int i = 0; i < CROWD + 2; i++) {
		if ((children[i] = spawn()))
			continue;
		while (i >= CROWD)
			hs_now_ns();
		start_job((char[]){(char)('a' + i / 26), (char)('a' + i % 26), 0}, "1", "none");
		for (;; shared->steps[i]++)
			OK(client_launch(&cuda, stream, HS_MS) || wait_for_stream());
	}
	AWAIT(steps_of_slowest() > 5);
	EVENTUALLY(crowd_is_in_line());
	CHECK_EQUAL(times_told("not in force"), 0);
	for (int i = 0; i < CROWD + 2; i++)
		end_process(children[i]);
}

enum { ROUNDS = 500 };

static void *release_in_step(void *unused)
{
	for (int round = 1; round <= ROUNDS; round++) {
		AWAIT(shared->rounds[0] >= round && shared->rounds[1] >= round);
		OK(cuda.sim_release());
	}
	return unused;
}

/* As with a collective, each kernel runs until the other job has launched its own. */
static void check_collective(useconds_t launch_us)
{
	start();

	const pid_t child = spawn();
	int stalls = 0;
	pthread_t thread;

	start_job(child ? "one" : "other", child ? "1" : "3", "none");
	pthread_create(&thread, NULL, release_in_step, NULL);
	for (int round = 0; round < ROUNDS; round++) {
		const int64_t start_ns = hs_now_ns();

		OK(client_launch(&cuda, stream, HS_MS / 2));
		usleep(launch_us);
		OK(client_launch(&cuda, stream, SIM_HELD));
		shared->rounds[!child]++;
		OK(wait_for_stream());
		stalls += hs_now_ns() - start_ns > HS_OVERDUE_NS / 2;
	}
	pthread_join(thread, NULL);
	if (!child)
		pause();
	CHECK_WITHIN(stalls, 0, 10);
	end_process(child);
}

TEST(jobs_that_wait_for_each_other_do_not_stall_at_every_step)
{
	check_collective(0);
}

TEST(nor_do_such_jobs_that_are_bound_by_the_cpu)
{
	check_collective(1200);
}

TEST(jobs_outlive_a_corrupt_shared_queue_and_share_again)
{
	start();

	const pid_t first = start_busy(0, "1", 2 * HS_MS, 1),
		    second = start_busy(1, "4", 2 * HS_MS, 1);

	for (uint64_t seed = 0; seed < 100; seed++, usleep(2000))
		corrupt_shared_queue(seed);
	EVENTUALLY(first_gets(12, 30));
	end_process(first), end_process(second);
}

static void remove_directory(void)
{
	/* The jobs may be making it again already, so rm may fail. */
	CHECK(system("rm -rf " HS_SHARED_DIRECTORY " 2>/dev/null") >= 0);
}

TEST(jobs_outlive_truncation_and_deletion_and_share_again)
{
	start();

	const pid_t first = start_busy(0, "1", 2 * HS_MS, 1),
		    second = start_busy(1, "4", 2 * HS_MS, 1);

	for (int i = 0; i < 500; i++, usleep(200))
		OK(truncate(queue_path(), i % 2 ? 0 : i));
	EVENTUALLY(first_gets(12, 30));
	remove_directory();
	EVENTUALLY(first_gets(12, 30) && !access(queue_path(), F_OK));
	end_process(first), end_process(second);
}

TEST(whatever_is_planted_under_the_queues_name_is_replaced_and_not_written_to)
{
	const char *planted = "/dev/shm/planted", *victim = "/dev/shm/victim";
	struct stat status;

	start();
	OK(close(creat(victim, 0644)));

	const pid_t first = start_busy(0, "1", 2 * HS_MS, 1),
		    second = start_busy(1, "4", 2 * HS_MS, 1);

	for (int kind = 0; kind < 3; kind++) {
		OK(kind == 0   ? symlink(victim, planted)
		   : kind == 1 ? link(victim, planted)
			       : mkfifo(planted, 0666));
		OK(rename(planted, queue_path()));
		AWAIT(!lstat(queue_path(), &status) && status.st_mode == (S_IFREG | 0666));
		EVENTUALLY(first_gets(12, 30));
	}
	CHECK(!stat(victim, &status) && !status.st_size);
	end_process(first), end_process(second);
}

TEST(a_lock_that_is_never_given_up_stops_no_job)
{
	start();

	const pid_t first = start_busy(0, "1", 2 * HS_MS, 1),
		    second = start_busy(1, "4", 2 * HS_MS, 1);
	const int file = open(queue_path(), O_RDWR);

	AWAIT(hs_file_lock(file, F_WRLCK, 0, 0));
	for (int job = 0; job < 2; job++) {
		const int64_t used_ns = shared->used_ns[job];

		AWAIT(shared->used_ns[job] > used_ns + 40 * HS_MS);
	}
	end_process(first), end_process(second);
}

TEST(a_job_that_is_alone_on_its_gpu_adds_no_event)
{
	CUcontext second;

	start();

	const pid_t elsewhere = start_busy(1, "1", HS_MS, 1);

	start_job("alone", "2", "none");
	OK(cuda.cuCtxCreate_v2(&second, 0, 1));
	for (int i = 0; i < 500; i++)
		OK(client_launch(&cuda, NULL, 50 * HS_MS));
	CHECK_EQUAL(counters().live_events, 1);
	CHECK_EQUAL(counters().queries, 0);
	end_process(elsewhere);
}

TEST(turns_are_taken_at_the_gpu_of_the_stream)
{
	CUcontext second, current;
	CUstream far;

	start();

	const pid_t near = start_busy(1, "1", HS_MS, 1);

	start_job("far", "2", "none");
	OK(cuda.cuCtxGetCurrent(&current) || cuda.cuCtxCreate_v2(&second, 0, 1));
	OK(cuda.cuStreamCreate(&far, 0) || cuda.cuCtxSetCurrent(current));
	for (int i = 0; i < 20; i++)
		OK(client_launch(&cuda, far, HS_MS) || cuda.cuStreamSynchronize(far));
	CHECK_EQUAL(counters().live_events, 1);
	OK(cuda.cuCtxGetCurrent(&second));
	CHECK(second == current);
	end_process(near);
}

TEST(a_job_that_waits_sleeps)
{
	start();

	const pid_t heavy = start_busy(1, "20", HS_MS, 1);

	start_job("light", "1", "none");

	const int64_t start_ns = hs_now_ns(), cpu_ns = hs_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	while (hs_now_ns() - start_ns < 400 * HS_MS)
		OK(client_launch(&cuda, stream, 2 * HS_MS));
	CHECK_WITHIN(hs_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns, 0, 150 * HS_MS);
	end_process(heavy);
}

TEST(taking_turns_neither_breaks_a_capture_nor_waits_for_what_the_program_has_yet_to_do)
{
	CUstream captured;
	CUgraph graph;

	start();

	const pid_t rival = start_busy(1, "1", HS_MS, 1);

	start_job("job", "1", "none");
	OK(cuda.cuStreamCreate(&captured, 0) || client_launch(&cuda, stream, HS_MS));
	OK(cuda.cuStreamBeginCapture_v2(captured, SIM_CAPTURE_GLOBAL));
	for (int i = 0; i < 10; i++)
		OK(client_launch(&cuda, captured, HS_SECOND) ||
		   client_launch(&cuda, stream, HS_MS));
	OK(cuda.cuStreamEndCapture(captured, &graph));
	OK(client_launch(&cuda, stream, SIM_HELD));
	for (int i = 0; i < 3; i++)
		OK(client_launch(&cuda, stream, HS_MS));
	OK(cuda.sim_release() || wait_for_stream());
	end_process(rival);
}

/* The sanitizers make system calls of their own. */
static bool launches_without_the_kernel(int64_t earlier_ns)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 2, 0),
		/* Some machines' clocks cannot be read without it. */
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const pid_t child = spawn();
	int status;

	if (child)
		return waitpid(child, &status, 0) && !status;
	signal(SIGSYS, _exit);
	start_job("job", "1000", "none");
	/* Long enough to use up its credit. */
	for (const int64_t end_ns = hs_now_ns() + earlier_ns; hs_now_ns() < end_ns;)
		OK(client_launch(&cuda, stream, 20 * HS_US) || wait_for_stream());
	CHECK_WITHIN(counters().live_events, 3, HS_NEVER);
	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	   prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){5, rules}));
	for (int i = 0; i < 50; i++)
		client_launch(&cuda, stream, 20 * HS_US);
	_exit(0);
}

TEST(between_its_looks_at_the_queue_the_holder_launches_with_no_system_call)
{
	skip_unless(!has_sanitizer(), "a build with no sanitizer");
	start();

	const pid_t rival = start_busy(1, "1", HS_MS, 1);

	/* A turn's end takes system calls, so each try begins at another point of a turn. */
	EVENTUALLY(launches_without_the_kernel((400 + 3 * tries) * HS_MS));
	end_process(rival);
}
