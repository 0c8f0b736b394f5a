/* SPDX-License-Identifier: Apache-2.0 */
/* A filter cannot be read, so a child tries our calls first. It shares our memory and descriptors, so that
 * nothing is copied or closed, and its end sends no signal, so that the job's wait() never sees it. */
#include "client/producer/sandbox.h"

#include "common/base/macro.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Small enough for a signal handler. The child calls only syscall(), which the parent has had bound. */
#define STACK_SIZE 1024

/* The same as clone(), which ThreadSanitizer would take for a fork. */
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

/* With these arguments, each call fails and does nothing. */
__attribute__((no_sanitize("address", "thread"))) static int try_calls(void *unused) {
    static const long calls[] = {SYS_connect,      SYS_sendmsg,   SYS_recvmsg,    SYS_getsockopt,
                                 SYS_memfd_create, SYS_ftruncate, SYS_close_range};
    /* Unlike 0, a limit of 1 also keeps a core from going to a pipe. */
    static const struct rlimit no_core[] = {{1, 1}, {0, 0}};

    (void)unused;
    if (syscall(SYS_prlimit64, 0L, (long)RLIMIT_CORE, &no_core[0], NULL) < 0)
        syscall(SYS_prlimit64, 0L, (long)RLIMIT_CORE, &no_core[1], NULL);
    syscall(SYS_socket, (long)AF_UNIX, (long)(SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK), -1L);
    for (size_t i = 0; i < ELEMENTSOF(calls); i++)
        syscall(calls[i], -1L, 0L, 0L, 0L, 0L);
    return 0;
}

bool sandbox_would_kill(void) {
    _Alignas(16) char stack[STACK_SIZE];
    int status = 0;

    if (syscall(SYS_prctl, (long)PR_GET_SECCOMP, 0L, 0L, 0L, 0L) <= 0)
        return false;

    pid_t child = __clone(try_calls, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | CLONE_FILES, NULL);
    return child > 0 && syscall(SYS_wait4, (long)child, &status, (long)__WCLONE, NULL) == child &&
           WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS;
}
