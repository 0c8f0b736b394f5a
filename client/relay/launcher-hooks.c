/* SPDX-License-Identifier: Apache-2.0 */
/* The libc functions by which a launcher ends its ranks, and learns that one was killed. A process tells its
 * own exit status, so a child that exits costs its parent nothing. */
#include "client/relay/loader.h"
#include "client/relay/notice.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define FUNCTIONS(X) X(kill) X(killpg) X(wait) X(waitpid) X(wait3) X(wait4) X(waitid)

DEFINE_NEXT(FUNCTIONS)

/* Before the signal, so that the daemon hears of it before the death. `target` is as kill() takes it. */
static void note_kill(pid_t target, int signal) {
    bool ends =
        signal == SIGTERM || signal == SIGKILL || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;

    if (ends && target != -1 && target != getpid())
        notice_send(NOTICE_KILL, target == 0 ? -getpgrp() : target, signal);
}

EXPORT int kill(pid_t pid, int signal) {
    note_kill(pid, signal);
    return next.kill(pid, signal);
}

EXPORT int killpg(pid_t group, int signal) {
    if (group >= 0)
        note_kill(-group, signal);
    return next.killpg(group, signal);
}

static pid_t note_wait(pid_t child, const int *status) {
    if (child > 0 && WIFSIGNALED(*status))
        notice_send(NOTICE_END, child, *status);
    return child;
}

EXPORT pid_t wait(int *status) {
    int own;

    status = status ? status : &own;
    return note_wait(next.wait(status), status);
}

EXPORT pid_t waitpid(pid_t pid, int *status, int options) {
    int own;

    status = status ? status : &own;
    return note_wait(next.waitpid(pid, status, options), status);
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage) {
    int own;

    status = status ? status : &own;
    return note_wait(next.wait3(status, options, usage), status);
}

EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage) {
    int own;

    status = status ? status : &own;
    return note_wait(next.wait4(pid, status, options, usage), status);
}

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options) {
    int r = next.waitid(type, id, info, options);

    if (r == 0 && info && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        note_wait(info->si_pid, &info->si_status);
    return r;
}
