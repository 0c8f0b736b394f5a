/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/subject.h"

#include "client/producer/thread.h"
#include "client/relay/stacks/proc.h"

#include <errno.h>
#include <fcntl.h>

/* glibc does not publish where a thread keeps its id, so this looks where ours does. */
static uint32_t find_tid_offset(const struct memory *own) {
    uint64_t words[128];

    memory_read(own, pthread_self(), words, sizeof(words));
    for (uint32_t i = 0; i < ELEMENTSOF(words); i++)
        if ((uint32_t)words[i] == thread_id())
            return i * (uint32_t)sizeof(*words);
    return 0;
}

static int attach_at(struct subject *subject, uint64_t base) {
    static uint32_t tid_offset;

    if (subject->pid == (uint32_t)getpid() && tid_offset == 0)
        tid_offset = find_tid_offset(&subject->memory);

    int r = python_attach(&subject->python, &subject->memory, base, tid_offset);
    if (r != -ENOENT)
        subject->python_base = base;
    return r == 0 && tid_offset == 0 ? -ENOTSUP : r;
}

/* A main thread that has ended has no memory, so this process is read through the calling thread. */
static int find_python(struct subject *subject) {
    bool is_own = subject->pid == (uint32_t)getpid();
    CLEANUP(closep) int own = is_own ? open("/proc/thread-self", O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    int folder = is_own ? own : subject->folder, r = memory_open(&subject->memory, folder, is_own);
    uint64_t bases[4];

    if (r < 0)
        return -EACCES;
    r = subject->python_base ? attach_at(subject, subject->python_base) : -ENOENT;
    for (size_t i = 0, count = r == -ENOENT ? proc_python_candidates(folder, bases, ELEMENTSOF(bases)) : 0;
         i < count && r == -ENOENT; i++)
        r = attach_at(subject, bases[i]);
    return r;
}

static const char *explain_failure(int r) {
    return r == -ENOENT    ? "it is not Python"
           : r == -ENOTSUP ? "this version or build of Python is not known"
                           : "its memory may not be read";
}

/* A /proc of another pid namespace has other processes under our numbers. */
static bool proc_is_ours(void) {
    return proc_number(proc_read_link(AT_FDCWD, "/proc/self", (char[16]){0}, 16)) == (uint64_t)getpid();
}

int subject_open(struct subject *subject, uint32_t pid, bool with_stacks) {
    int folder = proc_is_ours() ? proc_open_folder(AT_FDCWD, "/proc/", pid) : -ENOENT;

    if (folder < 0)
        return folder;
    subject->pid = pid;
    subject->folder = folder;
    subject->memory.fd = -1;

    int r = with_stacks ? find_python(subject) : -ECANCELED;
    subject->no_stack = r == 0 ? NULL : with_stacks ? explain_failure(r) : "NRT_TRACE_STACKS is off";
    subject_list_threads(subject);
    return 0;
}

void subject_list_threads(struct subject *subject) {
    subject->thread_count =
        subject->no_stack ? 0 : python_threads(&subject->python, subject->threads, PYTHON_THREADS_MAX);
}

void subject_close(struct subject *subject) {
    memory_close(&subject->memory);
    closep(&subject->folder);
}

/* The oldest, because a thread that has yet to start has its creator's id. */
uint64_t subject_python_state(const struct subject *subject, uint32_t tid) {
    for (size_t i = 0; i < subject->thread_count; i++)
        if (subject->threads[i].tid == tid)
            return subject->threads[i].state;
    return 0;
}
