/* SPDX-License-Identifier: Apache-2.0 */
/* The libc functions that the relay interposes: the ways to end that run no exit handler, mlockall() and
 * write(). In a process that has not called nrt_init(), each only passes its call on. libc's calls among
 * these functions cannot be interposed, so every member of the exec family has its own hook. */
#include "client/relay/loader.h"
#include "client/relay/relay.h"
#include "client/relay/watcher.h"

#include <alloca.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>

#define FUNCTIONS(X) \
    X(_exit) X(execve) X(execv) X(execvp) X(execvpe) X(fexecve) X(execveat) X(mlockall) X(write)

DEFINE_NEXT(FUNCTIONS)

/* Another library's constructor may run before ours. */
#define NEXT(function) (next.function ? next.function : (find_next(), next.function))

EXPORT void _exit(int status) {
    relay_tell_status(status);
    relay_leave(true);
    NEXT(_exit)(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) {
    _exit(status);
}

static int stay(int result) {
    relay_stay();
    return result;
}

#define EXEC(function, ...) (relay_leave(false), stay(NEXT(function)(__VA_ARGS__)))

EXPORT int execve(const char *path, char *const argv[], char *const envp[]) {
    return EXEC(execve, path, argv, envp);
}

EXPORT int execv(const char *path, char *const argv[]) {
    return EXEC(execv, path, argv);
}

EXPORT int execvp(const char *file, char *const argv[]) {
    return EXEC(execvp, file, argv);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[]) {
    return EXEC(execvpe, file, argv, envp);
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[]) {
    return EXEC(fexecve, fd, argv, envp);
}

EXPORT int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags) {
    return EXEC(execveat, fd, path, argv, envp, flags);
}

enum list_kind {
    LIST_PLAIN,
    LIST_SEARCHED,
    LIST_WITH_ENVIRONMENT,
};

static int exec_list(enum list_kind kind, const char *path, const char *first, va_list rest) {
    size_t count = 0;
    va_list counting;

    va_copy(counting, rest);
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);

    /* The child of vfork() cannot use the heap. */
    char **argv = alloca((count + 1) * sizeof(*argv));
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    if (kind == LIST_WITH_ENVIRONMENT)
        return execve(path, argv, va_arg(rest, char **));
    return kind == LIST_SEARCHED ? execvp(path, argv) : execv(path, argv);
}

#define DEFINE_EXEC_LIST(function, kind)                          \
    EXPORT int function(const char *path, const char *arg, ...) { \
        va_list rest;                                             \
        va_start(rest, arg);                                      \
        int r = exec_list(kind, path, arg, rest);                 \
        va_end(rest);                                             \
        return r;                                                 \
    }

DEFINE_EXEC_LIST(execl, LIST_PLAIN)
DEFINE_EXEC_LIST(execlp, LIST_SEARCHED)
DEFINE_EXEC_LIST(execle, LIST_WITH_ENVIRONMENT)

EXPORT int mlockall(int flags) {
    relay_hide_rings(true);

    int r = NEXT(mlockall)(flags);
    relay_hide_rings(false);
    return r;
}

/* What has been written can be read. */
static NOINLINE ssize_t write_to_stream(int fd, const void *data, size_t size) {
    ssize_t written = NEXT(write)(fd, data, size);

    if (written > 0)
        watcher_note_output((struct text){data, (size_t)written});
    return written;
}

EXPORT ssize_t write(int fd, const void *data, size_t size) {
    return fd == STDOUT_FILENO || fd == STDERR_FILENO ? write_to_stream(fd, data, size)
                                                      : NEXT(write)(fd, data, size);
}
