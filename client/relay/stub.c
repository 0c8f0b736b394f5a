/* SPDX-License-Identifier: Apache-2.0 */
/* Every import is weak and has no version. tools/check-relay holds this file to that. */
#include "client/relay/stub.h"

#include "client/relay/hook-names.h"
#include "client/relay/symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Every libc has these. */
#pragma weak __errno_location
#pragma weak memcpy
#pragma weak poll
#pragma weak strncmp
#pragma weak strrchr
#pragma weak strverscmp
#pragma weak syscall
/* Before glibc 2.34, only a program with libdl has these, and musl has no dlvsym(). */
#pragma weak dlerror
#pragma weak dlopen
#pragma weak dlvsym
/* Only glibc has these. */
#pragma weak _r_debug
#pragma weak gnu_get_libc_version

#define HOOKS_FILE "libnrt-trace-hooks.so"
#define GLIBC_NEEDED "2.34"

/* The registers that carry arguments. A jump leaves any more where they are, on the stack. */
#if defined(__aarch64__)
#define PARAMETERS long a, long b, long c, long d, long e, long f, long g, long h
#define ARGUMENTS a, b, c, d, e, f, g, h
#define GLIBC_FIRST "GLIBC_2.17"
#else
#define PARAMETERS long a, long b, long c, long d, long e, long f
#define ARGUMENTS a, b, c, d, e, f
#define GLIBC_FIRST "GLIBC_2.2.5"
#endif

typedef long (*function)(PARAMETERS);
typedef void *(*dlsym_function)(void *handle, const char *name);

enum hook {
#define X(name) HOOK_##name,
    HOOK_NAMES(X)
#undef X
    HOOK_COUNT
};

static const char *const names[] = {
#define X(name) #name,
    HOOK_NAMES(X)
#undef X
};

static _Atomic function targets[HOOK_COUNT];
static _Atomic bool started;
static void *_Atomic hooks;

/* A sanitizer calls dlsym() before it is ready for dl_iterate_phdr(). */
static dlsym_function next_dlsym(void) {
    dlsym_function libcs = dlvsym ? (dlsym_function)dlvsym(RTLD_NEXT, "dlsym", GLIBC_FIRST) : NULL;
    /* libc's own finds whichever comes after ours, which may be another interposer. */
    void *volatile next = libcs ? libcs(RTLD_NEXT, "dlsym") : symbols_find_next("dlsym").address;

    return (dlsym_function)next;
}

void *nrtt_stub_symbol(void *handle, const char *name) {
    void *symbol = next_dlsym()(handle, name);

    /* This also keeps the call from being a jump, which would make RTLD_NEXT relative to our caller. */
    dlerror();
    return symbol;
}

/* AddressSanitizer */

static char *own_path;

static struct link_map *own_map(void) {
    struct link_map *map = &_r_debug ? _r_debug.r_map : NULL;

    while (map && map->l_ld != _DYNAMIC)
        map = map->l_next;
    return map;
}

/* Its runtime ends the program unless it is the first library with a name, lest another hide malloc() from
 * it. We hide nothing, so we go without a name until our constructor. It asks for both sets of options just
 * before it looks, and a program may answer either itself, so verify_asan_link_order=0 would not do. */
static const char *hide_name(void) {
    struct link_map *map = own_map();

    if (map && !own_path && !started) {
        own_path = map->l_name;
        map->l_name = (char *)"";
    }
    return "";
}

EXPORT const char *__asan_default_options(void) __attribute__((alias("hide_name")));
EXPORT const char *__lsan_default_options(void) __attribute__((alias("hide_name")));

/* Loading */

static bool can_load_hooks(void) {
    return &_r_debug && gnu_get_libc_version && strverscmp(gnu_get_libc_version(), GLIBC_NEEDED) >= 0;
}

/* /etc/ld.so.preload and LD_PRELOAD may each name a copy of the stub. All read the first one's. */
EXPORT const void *volatile nrtt_stub_first = _DYNAMIC;

static bool is_first_copy(void) {
    return nrtt_stub_first == _DYNAMIC;
}

static void *open_hooks(const char *stub) {
    const char *slash = strrchr(stub, '/');
    size_t folder = slash ? (size_t)(slash + 1 - stub) : 0;
    char path[PATH_MAX];

    if (folder + sizeof(HOOKS_FILE) > sizeof(path))
        return NULL;
    memcpy(path, stub, folder);
    memcpy(path + folder, HOOKS_FILE, sizeof(HOOKS_FILE));

    void *handle = dlopen(path, RTLD_NOW);
    dlerror();
    return handle;
}

static bool is_libnrts(const char *name) {
    return strncmp(name, "nrt_", 4) == 0 || strncmp(name, "nrtt_mark", 9) == 0;
}

/* libc's functions are found now, because a signal handler or the child of a fork cannot use the loader. */
__attribute__((constructor)) static void start(void) {
    int saved_errno = errno;

    if (started)
        return;
    if (own_path)
        own_map()->l_name = own_path;
    if (can_load_hooks() && is_first_copy())
        hooks = open_hooks(own_map()->l_name);

    dlsym_function find = hooks ? next_dlsym() : NULL;
    for (size_t i = 0; i < HOOK_COUNT; i++)
        if (find)
            targets[i] = (function)find(hooks, names[i]);
        else if (!is_libnrts(names[i]))
            targets[i] = (function)symbols_find_next(names[i]).address;
    started = true;
    errno = saved_errno;
}

__attribute__((destructor)) static void finish(void) {
    void (*finish_hooks)(void) = hooks ? (void (*)(void))nrtt_stub_symbol(hooks, "nrtt_stub_finish") : NULL;

    if (finish_hooks)
        finish_hooks();
}

/* Passing calls on */

/* A closed stderr must not kill the workload. */
static void complain(void) {
    static const char line[] = "nrt-trace relay: cannot load " HOOKS_FILE ", which needs glibc " GLIBC_NEEDED
                               " or later; this process runs on untraced\n";
    struct pollfd out = {STDERR_FILENO, POLLOUT, 0};

    if (poll(&out, 1, 0) == 1 && out.revents == POLLOUT)
        syscall(SYS_write, STDERR_FILENO, line, sizeof(line) - 1);
}

static long missing(void) {
    errno = ENOSYS;
    return -1;
}

/* Without the hooks, for a library that may have come since the start. It is then never unloaded. */
static function find_late(enum hook hook) {
    struct symbol symbol = symbols_find_next(names[hook]);

    if (!symbol.address)
        return NULL;
    if (dlopen && !dlopen(symbol.library, RTLD_LAZY | RTLD_NOLOAD))
        dlerror();
    if (hook == HOOK_nrt_init && is_first_copy())
        complain();
    targets[hook] = (function)symbol.address;
    return targets[hook];
}

/* Another library's constructor may run before ours. Only what concerns libnrt starts us early, since any
 * other call may come from within malloc(), which dlopen() needs. */
__attribute__((noinline)) static function find_target(enum hook hook, const char *second_argument) {
    function target;

    if (!started && is_libnrts(hook == HOOK_dlsym ? second_argument : names[hook]))
        start();
    if (targets[hook])
        return targets[hook];
    if (started)
        target = find_late(hook);
    else if (hook == HOOK_dlsym)
        target = (function)(void *)next_dlsym();
    else
        target = (function)symbols_find_next(names[hook]).address;
    return target ? target : (function)(void *)missing;
}

#define X(name)                                                 \
    EXPORT long jump_##name(PARAMETERS) __asm__(#name);         \
    long jump_##name(PARAMETERS) {                              \
        function target = targets[HOOK_##name];                 \
        if (!target)                                            \
            target = find_target(HOOK_##name, (const char *)b); \
        return target(ARGUMENTS);                               \
    }
HOOK_NAMES(X)
