/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/libnrt.h"

#include "client/relay/loader.h"

#include <dlfcn.h>
#include <stdatomic.h>

#define HOOK(function) \
    { #function, (void *)function }

static const struct {
    const char *name;
    void *function;
} hooks[HOOK_COUNT] = {
    [HOOK_INIT] = HOOK(nrt_init),
    [HOOK_CLOSE] = HOOK(nrt_close),
    [HOOK_START] = HOOK(nrt_sys_trace_start),
    [HOOK_STOP] = HOOK(nrt_sys_trace_stop),
    [HOOK_FETCH] = HOOK(nrt_sys_trace_fetch_events),
    [HOOK_INSPECT_BEGIN] = HOOK(nrt_inspect_begin),
    [HOOK_INSPECT_BEGIN_WITH_OPTIONS] = HOOK(nrt_inspect_begin_with_options),
    [HOOK_INSPECT_STOP] = HOOK(nrt_inspect_stop),
    [HOOK_EXECUTE] = HOOK(nrt_execute),
    [HOOK_EXECUTE_REPEAT] = HOOK(nrt_execute_repeat),
    [HOOK_LOAD] = HOOK(nrt_load),
    [HOOK_LOAD_COLLECTIVES] = HOOK(nrt_load_collectives),
    [HOOK_TENSOR_ALLOCATE] = HOOK(nrt_tensor_allocate),
};

/* Not under a lock, because a library's constructor may call nrt_init() and holds the loader's. */
static struct libnrt *_Atomic found;

static void *require(struct libnrt *libnrt, void *handle, const char *name) {
    void *function = loader_symbol(handle, name);

    if (!function && !libnrt->missing)
        libnrt->missing = name;
    return function;
}

static void resolve(struct libnrt *libnrt, void *handle) {
    for (size_t i = 0; i < HOOK_COUNT; i++) {
        void *next = loader_symbol(RTLD_NEXT, hooks[i].name);

        libnrt->own[i] = loader_symbol(handle, hooks[i].name);
        libnrt->next[i] = next ? next : libnrt->own[i];
    }
    libnrt->get_visible_vnc_count = loader_symbol(handle, "nrt_get_visible_vnc_count");
    libnrt->get_vnc_memory_stats = loader_symbol(handle, "nrt_get_vnc_memory_stats");
#define OPTIONAL(member) libnrt->member = loader_symbol(handle, "nrt_sys_trace_" #member)
    OPTIONAL(fetch_options_allocate);
    OPTIONAL(fetch_options_set_defaults);
    OPTIONAL(fetch_options_set_max_events_per_nc);
    OPTIONAL(fetch_options_free);
#define REQUIRE(member) libnrt->member = require(libnrt, handle, "nrt_sys_trace_" #member)
    REQUIRE(start);
    REQUIRE(stop);
    REQUIRE(fetch_events);
    REQUIRE(buffer_free);
    REQUIRE(config_allocate);
    REQUIRE(config_free);
    REQUIRE(config_set_max_events_per_nc);
    REQUIRE(config_set_capture_enabled_for_nc);
    REQUIRE(config_set_capture_enabled_for_event_type);
    REQUIRE(config_get_enabled_event_types);
    REQUIRE(get_event_types);
    REQUIRE(free_event_types);
}

/* A wheel may bundle libnrt under a name of its own. */
static void *open_libnrt(void) {
    void *handle = dlopen("libnrt.so.1", RTLD_LAZY | RTLD_NOLOAD);

    return handle ? handle : loader_open_provider("nrt_init");
}

const struct libnrt *libnrt_find(void) {
    struct libnrt *none = NULL;

    if (found)
        return found;

    void *handle = open_libnrt();
    CLEANUP(freep) struct libnrt *libnrt = handle ? calloc(1, sizeof(*libnrt)) : NULL;
    if (!libnrt)
        return found;
    resolve(libnrt, handle);
    /* Only the thread that wins redirects, so only a loser can have resolved a redirected symbol. */
    if (!atomic_compare_exchange_strong(&found, &none, libnrt))
        return found;
    for (size_t i = 0; i < HOOK_COUNT; i++)
        loader_redirect(libnrt->own[i], hooks[i].name, hooks[i].function);
    return TAKE_PTR(libnrt);
}

/* Before nrt_init(), or in a tool that gets the trace calls from libnrt-sys-trace. */
static void *find_elsewhere(const char *name) {
    void *function = loader_symbol(RTLD_NEXT, name);
    void *handle = function ? NULL : loader_open_provider(name);

    if (handle) {
        function = loader_symbol(handle, name);
        dlclose(handle);
    }
    return function;
}

void *libnrt_target(enum hook hook, bool nested) {
    void *function = found ? NULL : find_elsewhere(hooks[hook].name);
    /* Another thread may have found libnrt since, and `function` may then be the hook itself. */
    const struct libnrt *libnrt = found;

    if (!libnrt)
        return function;
    return nested ? libnrt->own[hook] : libnrt->next[hook];
}

/* A libnrt that is there from the start is redirected before anyone can look its functions up. In any
 * other process, this lookup is all that the relay ever does. */
__attribute__((constructor)) static void find_early(void) {
    if (loader_symbol(RTLD_NEXT, "nrt_sys_trace_config_allocate"))
        libnrt_find();
}
