/* SPDX-License-Identifier: Apache-2.0 */
/* What the relay asks of the dynamic loader. A failure leaves nothing for the workload's dlerror(). */
#pragma once

typedef void *(*dlsym_function)(void *handle, const char *name);

/* The dlsym() that the relay's own stands in front of. */
dlsym_function loader_dlsym(void);

/* As dlsym(). RTLD_NEXT means after the relay. */
void *loader_symbol(void *handle, const char *name);

/* Defines `next`, with a member for each function that FUNCTIONS(X) lists: the one that our hook stands in
 * front of. They are found early, because a signal handler or the child of a fork cannot use the loader. */
#define DEFINE_NEXT(FUNCTIONS)                                 \
    static struct { FUNCTIONS(NEXT_MEMBER) } next;             \
    __attribute__((constructor)) static void find_next(void) { \
        FUNCTIONS(NEXT_FIND)                                   \
    }
#define NEXT_MEMBER(function) __typeof__(&function) function;
#define NEXT_FIND(function) next.function = loader_symbol(RTLD_NEXT, #function);

/* A handle through which `name` resolves outside the relay, even to a library that was loaded with
 * RTLD_LOCAL, or NULL. */
void *loader_open_provider(const char *name);

/* Makes later lookups of `name` in the library that holds `function` give `replacement`.
 *
 * Preloading does not reach dlsym() on a library's own handle, which is how ctypes calls it, and a
 * profiler that is started that way would find libnrt's one capture taken. So this changes the symbol's
 * value in the process's private copy of the symbol table. No code is changed, and where the system
 * forbids the write, nothing is. */
void loader_redirect(const void *function, const char *name, const void *replacement);
