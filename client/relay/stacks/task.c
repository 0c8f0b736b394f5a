/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/task.h"

#include "client/relay/stacks/proc.h"
#include "common/base/clock.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/syscall.h>

static enum thread_state state_of(struct text letter) {
    switch (letter.size > 0 ? letter.data[0] : 0) {
    case 'R':
        return THREAD_RUNNING;
    case 'S':
    case 'I':
        return THREAD_SLEEPING;
    case 'D':
        return THREAD_UNINTERRUPTIBLE;
    case 'T':
    case 't':
        return THREAD_STOPPED;
    case 'Z':
        return THREAD_ZOMBIE;
    default:
        return THREAD_UNKNOWN;
    }
}

/* The words of "stat" after the name, and those of "io". */
enum {
    STAT_STATE = 0,
    STAT_MINOR_FAULTS = 7,
    STAT_MAJOR_FAULTS = 9,
    STAT_USER_TICKS = 11,
    STAT_SYSTEM_TICKS = 12,
    STAT_RESIDENT_PAGES = 21,
    IO_READ = 1,
    IO_WRITTEN = 3,
    IO_STORAGE_READ = 9,
    IO_STORAGE_WRITTEN = 11,
};

static uint64_t number_at(struct text words, size_t index) {
    return proc_number(proc_word(words, index));
}

static uint64_t ns_of_ticks(struct text stat, size_t index) {
    return number_at(stat, index) * (NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK));
}

static uint64_t cpu_ns_of(struct text stat) {
    return ns_of_ticks(stat, STAT_USER_TICKS) + ns_of_ticks(stat, STAT_SYSTEM_TICKS);
}

bool task_read(int folder, struct thread_fact *thread, struct task_usage *ret) {
    struct text stat = proc_read(folder, "stat", (char[512]){0}, 512);
    const char *name = strchr(stat.data, '('), *name_end = strrchr(stat.data, ')');

    if (!name || name_end < name)
        return false;

    struct text words = text_of(name_end + 1);
    snprintf(thread->name, sizeof(thread->name), "%.*s", TEXT_ARG(text_between(name + 1, name_end)));
    thread->state = state_of(proc_word(words, STAT_STATE));
    if (!ret)
        return true;

    struct text io = proc_read(folder, "io", (char[128]){0}, 128);
    *ret =
        (struct task_usage){cpu_ns_of(words), number_at(io, IO_READ), number_at(io, IO_WRITTEN), io.size > 0};
    return true;
}

static double sum_of_io(struct text io, size_t read, size_t written) {
    return io.size > 0 ? (double)number_at(io, read) + (double)number_at(io, written) : NAN;
}

/* "schedstat" has the time on a CPU and the wait for one. It is zeros in a kernel that counts neither. */
bool task_read_totals(int folder, struct task_totals *ret) {
    const char *name_end = strrchr(proc_read(folder, "stat", (char[512]){0}, 512).data, ')');
    struct text stat = text_of(name_end ? name_end + 1 : "");

    if (!name_end || state_of(proc_word(stat, STAT_STATE)) == THREAD_ZOMBIE)
        return false;

    struct text io = proc_read(folder, "io", (char[256]){0}, 256);
    struct text schedule = proc_read(folder, "schedstat", (char[64]){0}, 64);
    bool is_timed = number_at(schedule, 0) > 0;
    *ret = (struct task_totals){{
        [THREADS_COUNT] = 1,
        [THREADS_CPU] = (double)(is_timed ? number_at(schedule, 0) : cpu_ns_of(stat)) / NS_PER_SEC,
        [THREADS_CPU_WAIT] = is_timed ? (double)number_at(schedule, 1) / NS_PER_SEC : NAN,
        [THREADS_MINOR_FAULTS] = (double)number_at(stat, STAT_MINOR_FAULTS),
        [THREADS_MAJOR_FAULTS] = (double)number_at(stat, STAT_MAJOR_FAULTS),
        [THREADS_IO_BYTES] = sum_of_io(io, IO_READ, IO_WRITTEN),
        [THREADS_STORAGE_BYTES] = sum_of_io(io, IO_STORAGE_READ, IO_STORAGE_WRITTEN),
        [THREADS_SYSTEM] = (double)ns_of_ticks(stat, STAT_SYSTEM_TICKS) / NS_PER_SEC,
        [THREADS_BLOCKED] = NAN,
        [THREADS_COLLECTING] = NAN,
        [THREADS_RESIDENT] = (double)number_at(stat, STAT_RESIDENT_PAGES) * (double)sysconf(_SC_PAGESIZE),
    }};
    return true;
}

/* The link is only looked at. What it leads to may be the very mount that is dead. */
static enum thread_wait wait_on_descriptor(int folder, uint64_t fd, enum thread_wait if_file) {
    char name[32];

    snprintf(name, sizeof(name), "fd/%u", (uint32_t)fd);

    struct text target = proc_read_link(folder, name, (char[16]){0}, 16);
    if (text_starts_with(target, TEXT("/dev/")) && !text_starts_with(target, TEXT("/dev/shm/")))
        return THREAD_WAIT_DEVICE;
    if (text_starts_with(target, TEXT("pipe:")) || text_starts_with(target, TEXT("socket:")))
        return THREAD_WAIT_PIPE;
    return text_starts_with(target, TEXT("/")) ? if_file : THREAD_WAIT_UNKNOWN;
}

/* arm64 lacks the older calls. */
#ifdef SYS_open
#define OR_OLDER(...) , __VA_ARGS__
#else
#define OR_OLDER(...)
#endif
#define IS_ANY(call, ...) is_any(call, (const long[]){__VA_ARGS__, -1})

static bool is_any(long call, const long *calls) {
    while (*calls >= 0 && *calls != call)
        calls++;
    return *calls >= 0;
}

static enum thread_wait wait_in_call(int folder, long call, uint64_t first, uint64_t second) {
    if (IS_ANY(call, SYS_openat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_faccessat, SYS_readlinkat,
               SYS_mkdirat OR_OLDER(SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink,
                                    SYS_mkdir)))
        return THREAD_WAIT_OPEN;
    if (IS_ANY(call, SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_preadv2, SYS_getdents64, SYS_fstat))
        return wait_on_descriptor(folder, first, THREAD_WAIT_READ);
    if (IS_ANY(call, SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2, SYS_fsync, SYS_fdatasync,
               SYS_ftruncate, SYS_fallocate, SYS_sendfile))
        return wait_on_descriptor(folder, first, THREAD_WAIT_WRITE);
    if (call == SYS_ioctl)
        return wait_on_descriptor(folder, first, THREAD_WAIT_UNKNOWN);
    if (call == SYS_flock || (call == SYS_fcntl && (second == F_SETLKW || second == F_OFD_SETLKW)))
        return THREAD_WAIT_FILE_LOCK;
    if (IS_ANY(call, SYS_futex, SYS_semop, SYS_semtimedop))
        return THREAD_WAIT_LOCK;
    if (IS_ANY(call, SYS_nanosleep, SYS_clock_nanosleep, SYS_rt_sigsuspend,
               SYS_rt_sigtimedwait OR_OLDER(SYS_pause)))
        return THREAD_WAIT_SLEEP;
    /* Without descriptors, these are how pause() and older Pythons sleep. */
    if (IS_ANY(call, SYS_pselect6 OR_OLDER(SYS_select)))
        return first == 0 ? THREAD_WAIT_SLEEP : THREAD_WAIT_PIPE;
    if (IS_ANY(call, SYS_ppoll OR_OLDER(SYS_poll)))
        return second == 0 ? THREAD_WAIT_SLEEP : THREAD_WAIT_PIPE;
    if (IS_ANY(call, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto, SYS_sendmsg, SYS_accept,
               SYS_accept4, SYS_connect, SYS_epoll_pwait OR_OLDER(SYS_epoll_wait)))
        return THREAD_WAIT_PIPE;
    return IS_ANY(call, SYS_wait4, SYS_waitid) ? THREAD_WAIT_CHILD : THREAD_WAIT_UNKNOWN;
}

/* The kernel's own names change with its version, so these are only the plainest. */
static enum thread_wait wait_in_function(const char *function) {
    static const struct {
        const char *part;
        enum thread_wait wait;
    } parts[] = {
        {"futex", THREAD_WAIT_LOCK},           {"nanosleep", THREAD_WAIT_SLEEP},
        {"pipe_read", THREAD_WAIT_PIPE},       {"pipe_write", THREAD_WAIT_PIPE},
        {"ep_poll", THREAD_WAIT_PIPE},         {"do_wait", THREAD_WAIT_CHILD},
        {"locks_lock", THREAD_WAIT_FILE_LOCK},
    };

    for (size_t i = 0; i < ELEMENTSOF(parts); i++)
        if (strstr(function, parts[i].part))
            return parts[i].wait;
    return THREAD_WAIT_UNKNOWN;
}

void task_read_wchan(int folder, struct thread_fact *thread) {
    if (text_equal(proc_read(folder, "wchan", thread->wchan, sizeof(thread->wchan)), TEXT("0")))
        thread->wchan[0] = '\0';
}

/* "syscall" has the call's number and its arguments, -1 outside one, or "running". It is closed to us in a
 * process that is not dumpable. A call that a stop interrupted goes on as restart_syscall. */
uint64_t task_reread_wait(int folder, int file, struct thread_fact *thread) {
    struct text words = proc_reread(file, (char[256]){0}, 256), call = proc_word(words, 0);
    uint64_t first = proc_hex(proc_word(words, 1)), second = proc_hex(proc_word(words, 2));
    if (text_equal(call, TEXT("running"))) {
        thread->state = THREAD_RUNNING;
        return 0;
    }
    if (call.size == 0 || proc_number(call) == SYS_restart_syscall) {
        task_read_wchan(folder, thread);
        thread->wait = wait_in_function(thread->wchan);
    } else if (call.data[0] == '-')
        thread->wait = THREAD_WAIT_PAGE;
    else
        thread->wait = wait_in_call(folder, (long)proc_number(call), first, second);
    return thread->wait == THREAD_WAIT_LOCK ? first : 0;
}

uint64_t task_read_wait(int folder, struct thread_fact *thread) {
    if (thread->state != THREAD_SLEEPING && thread->state != THREAD_UNINTERRUPTIBLE)
        return 0;

    CLEANUP(closep) int file = openat(folder, "syscall", O_RDONLY | O_CLOEXEC);
    return task_reread_wait(folder, file, thread);
}
