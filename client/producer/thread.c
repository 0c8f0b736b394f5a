/* SPDX-License-Identifier: Apache-2.0 */
#include "client/producer/thread.h"

#include "common/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define TASKS "/proc/self/task"

/* Of this copy of the library. The pid keeps a forked child from taking its parent's for its own. */
static _Atomic pid_t counted_in;
static _Atomic long thread_count;
static _Atomic pid_t ended;
static sigset_t job_signals;

int thread_start(pthread_t *ret, void *(*function)(void *), void *argument) {
    pthread_attr_t attributes;
    sigset_t all;

    if (atomic_exchange(&counted_in, getpid()) != getpid())
        thread_count = 0;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    int r = pthread_attr_setsigmask_np(&attributes, &all);
    if (r == 0)
        r = pthread_create(ret, &attributes, function, argument);
    pthread_attr_destroy(&attributes);
    return -r;
}

void thread_begin(const char *name) {
    pthread_setname_np(pthread_self(), name);
    thread_count++;
}

void thread_end(void) {
    thread_count--;
}

bool thread_is_ours(const char *name) {
    return streq(name, THREAD_NAME) || streq(name, THREAD_NAME_LINK) || streq(name, THREAD_NAME_RELAY) ||
           streq(name, THREAD_NAME_WATCHER);
}

/* The kernel takes this link away when the main thread ends. */
static bool main_thread_has_ended(void) {
    char first;

    return readlink("/proc/self/exe", &first, 1) < 0 && errno == ENOENT;
}

/* Besides the main thread, which is listed until the process ends. Negative without /proc. */
static long count_threads(void) {
    struct stat tasks;

    return stat(TASKS, &tasks) < 0 ? -1 : (long)tasks.st_nlink - 3;
}

/* The workers of io_uring are listed too, and keep no process alive. */
static bool is_ours(const char *task) {
    char path[320], name[32] = "";

    snprintf(path, sizeof(path), TASKS "/%s/comm", task);
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, name, sizeof(name) - 1) <= 0)
        return false;
    name[strcspn(name, "\n")] = '\0';
    return thread_is_ours(name) || text_starts_with(text_of(name), TEXT("iou-"));
}

/* Stops at the first thread of the job's. */
static long count_ours_by_name(void) {
    DIR *tasks = opendir(TASKS);
    long count = 0, listed = 0;

    if (!tasks)
        return -1;
    /* The main thread comes first. */
    for (const struct dirent *task; count >= 0 && (task = readdir(tasks));)
        if (task->d_name[0] != '.' && listed++ > 0)
            count = is_ours(task->d_name) ? count + 1 : -1;
    closedir(tasks);
    return count;
}

/* Threads come and go meanwhile, so the total must be the same before and after ours are counted. */
bool job_check_ended(void) {
    long total = main_thread_has_ended() ? count_threads() : -1;

    if (total > 0 && (total == thread_count || total == count_ours_by_name()) && total == count_threads())
        ended = getpid();
    return job_has_ended();
}

bool job_has_ended(void) {
    return ended != 0 && ended == getpid();
}

/* Only the first, because the relay opens its producer from within a shelter. */
void job_note_signals(void) {
    static atomic_flag noted = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&noted))
        pthread_sigmask(SIG_BLOCK, NULL, &job_signals);
}

/* A pending signal stays blocked: the job had blocked it, or would have been gone when it came. */
void job_restore_signals(void) {
    sigset_t blocked;

    if (!job_has_ended())
        return;
    sigpending(&blocked);
    sigorset(&blocked, &blocked, &job_signals);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
}

struct shelter shelter_enter(void) {
    struct shelter shelter = {.error = errno};
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &shelter.signals);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shelter.cancel_state);
    return shelter;
}

void shelter_leave(const struct shelter *shelter) {
    pthread_setcancelstate(shelter->cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &shelter->signals, NULL);
    errno = shelter->error;
}

bool bell_wait(struct bell *bell, uint32_t read, uint64_t deadline_ns) {
    struct timespec deadline = timespec_from_ns(deadline_ns);

    syscall(SYS_futex, &bell->count, FUTEX_WAIT_BITSET_PRIVATE, read, &deadline, NULL,
            FUTEX_BITSET_MATCH_ANY);
    return clock_ns(CLOCK_MONOTONIC) < deadline_ns;
}

void bell_ring(struct bell *bell) {
    bell->count++;
    syscall(SYS_futex, &bell->count, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}
