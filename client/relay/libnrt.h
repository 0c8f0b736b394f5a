/* SPDX-License-Identifier: Apache-2.0 */
/* The part of libnrt that the relay uses, and how it is found. The relay does not link libnrt: it is
 * preloaded into processes that have none, and into those that load one later, with RTLD_LOCAL. */
#pragma once

#include "common/base/macro.h"

#include <stdbool.h>

#define NRT_SUCCESS 0
#define NRT_FAILURE 1

#define LIBNRT_RING_MIN 1024U
#define LIBNRT_RING_MAX 1048576U

struct nrt_sys_trace_config;
struct nrt_sys_trace_fetch_options;

struct nrt_vnc_memory_stats {
    size_t bytes_used;
    size_t bytes_limit;
};

/* The calls of libnrt's that the relay interposes. */
EXPORT int nrt_init(int framework, const char *framework_version, const char *fal_version);
EXPORT void nrt_close(void);
EXPORT int nrt_sys_trace_start(struct nrt_sys_trace_config *config);
EXPORT int nrt_sys_trace_stop(void);
EXPORT int nrt_sys_trace_fetch_events(char **buffer, size_t *size, const void *options);
EXPORT int nrt_inspect_begin(void);
EXPORT int nrt_inspect_begin_with_options(void *options);
EXPORT int nrt_inspect_stop(void);
EXPORT int nrt_execute(void *model, const void *inputs, void *outputs);
EXPORT int nrt_execute_repeat(void *model, const void *inputs, void *outputs, int count);
EXPORT int nrt_load(const void *neff, size_t size, int32_t core, int32_t core_count, void **model);
EXPORT int nrt_load_collectives(const void *neff, size_t size, int32_t core, int32_t core_count,
                                uint32_t rank, uint32_t world_size, void **model);
EXPORT int nrt_tensor_allocate(int placement, int core, size_t size, const char *name, void **tensor);

enum hook {
    HOOK_INIT,
    HOOK_CLOSE,
    HOOK_START,
    HOOK_STOP,
    HOOK_FETCH,
    HOOK_INSPECT_BEGIN,
    HOOK_INSPECT_BEGIN_WITH_OPTIONS,
    HOOK_INSPECT_STOP,
    HOOK_EXECUTE,
    HOOK_EXECUTE_REPEAT,
    HOOK_LOAD,
    HOOK_LOAD_COLLECTIVES,
    HOOK_TENSOR_ALLOCATE,
    HOOK_COUNT,
};

struct libnrt {
    void *own[HOOK_COUNT];  /* libnrt's functions */
    void *next[HOOK_COUNT]; /* the same, or those of a library that is preloaded after the relay */

    /* These may be NULL. */
    int (*get_visible_vnc_count)(uint32_t *count);
    int (*get_vnc_memory_stats)(uint32_t core, struct nrt_vnc_memory_stats *stats, size_t size,
                                size_t *filled);
    int (*fetch_options_allocate)(struct nrt_sys_trace_fetch_options **options);
    void (*fetch_options_set_defaults)(struct nrt_sys_trace_fetch_options *options);
    void (*fetch_options_set_max_events_per_nc)(struct nrt_sys_trace_fetch_options *options, uint64_t count);
    void (*fetch_options_free)(struct nrt_sys_trace_fetch_options *options);

    const char *missing; /* one of those below that this libnrt lacks, or NULL */
    int (*start)(struct nrt_sys_trace_config *config);
    int (*stop)(void);
    int (*fetch_events)(char **buffer, size_t *size, const void *options);
    void (*buffer_free)(char *buffer);
    int (*config_allocate)(struct nrt_sys_trace_config **config);
    void (*config_free)(struct nrt_sys_trace_config *config);
    void (*config_set_max_events_per_nc)(struct nrt_sys_trace_config *config, uint64_t count);
    void (*config_set_capture_enabled_for_nc)(struct nrt_sys_trace_config *config, uint32_t nc_idx,
                                              bool enabled);
    int (*config_set_capture_enabled_for_event_type)(struct nrt_sys_trace_config *config, const char *name,
                                                     bool enabled);
    int (*config_get_enabled_event_types)(struct nrt_sys_trace_config *config, const char ***names,
                                          size_t *count);
    int (*get_event_types)(const char ***names, size_t *count);
    void (*free_event_types)(const char **names, size_t count);
};

/* The process's libnrt, or NULL if it has none yet. Once found, it stays loaded, and dlsym() on its
 * handle gives the relay's hooks. Takes the dynamic loader's lock. */
const struct libnrt *libnrt_find(void);

/* The function that a hook passes its call on to, or NULL if the process has none. A `nested` call is
 * one that has been through the preloaded libraries already. */
void *libnrt_target(enum hook hook, bool nested);
