/* SPDX-License-Identifier: Apache-2.0 */
/* The libnrt functions that the relay interposes. Each passes its call on, and returns libnrt's result.
 * They are exported without a version, which satisfies a reference to any. */
#include "client/relay/bypass.h"
#include "client/relay/loader.h"
#include "client/relay/relay.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

struct call {
    bool nested;
    int cancel_state;
    void *target;
};

/* A thread that was cancelled within the relay would leave it locked, or stepped aside, for good. */
static struct call call_begin(enum hook hook) {
    struct call call = {.nested = relay_inside, .target = libnrt_target(hook, relay_inside)};

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &call.cancel_state);
    relay_inside = true;
    return call;
}

static void call_end(const struct call *call) {
    relay_inside = call->nested;
    pthread_setcancelstate(call->cancel_state, NULL);
}

#define CALL(hook) CLEANUP(call_end) const struct call call = call_begin(hook)
/* A program may find a hook by probing for libnrt, in a process that has none. */
#define PASS_ON(function, ...) \
    (call.target ? ((__typeof__(function) *)call.target)(__VA_ARGS__) : NRT_FAILURE)

static void step_aside(const struct call *call, enum intent intent) {
    if (!call->nested)
        relay_step_aside(intent);
}

static int step_back(const struct call *call, int status, enum outcome on_success,
                     struct nrt_sys_trace_config *config) {
    if (!call->nested)
        relay_step_back(status == NRT_SUCCESS ? on_success : OUTCOME_NOTHING, config);
    return status;
}

int nrt_init(int framework, const char *framework_version, const char *fal_version) {
    const struct libnrt *libnrt = libnrt_find();
    CALL(HOOK_INIT);
    int status = PASS_ON(nrt_init, framework, framework_version, fal_version);

    if (status == NRT_SUCCESS && libnrt && !call.nested)
        relay_begin(libnrt);
    return status;
}

/* A nested call counts too: it comes from a signal handler that has interrupted another hook. */
void nrt_close(void) {
    CALL(HOOK_CLOSE);

    relay_step_aside(INTENT_CLOSE);
    if (call.target)
        ((__typeof__(nrt_close) *)call.target)();
    relay_step_back(OUTCOME_CLOSED, NULL);
}

int nrt_sys_trace_start(struct nrt_sys_trace_config *config) {
    CALL(HOOK_START);

    step_aside(&call, INTENT_OTHER);
    return step_back(&call, PASS_ON(nrt_sys_trace_start, config), OUTCOME_TRACE_STARTED, config);
}

int nrt_sys_trace_stop(void) {
    CALL(HOOK_STOP);

    step_aside(&call, INTENT_STOP);
    return step_back(&call, PASS_ON(nrt_sys_trace_stop), OUTCOME_TRACE_STOPPED, NULL);
}

int nrt_sys_trace_fetch_events(char **buffer, size_t *size, const void *options) {
    CALL(HOOK_FETCH);

    if (call.target && !call.nested)
        return relay_fetch(call.target, buffer, size, options);
    return PASS_ON(nrt_sys_trace_fetch_events, buffer, size, options);
}

int nrt_inspect_begin(void) {
    CALL(HOOK_INSPECT_BEGIN);

    step_aside(&call, INTENT_OTHER);
    return step_back(&call, PASS_ON(nrt_inspect_begin), OUTCOME_INSPECT_STARTED, NULL);
}

int nrt_inspect_begin_with_options(void *options) {
    CALL(HOOK_INSPECT_BEGIN_WITH_OPTIONS);

    step_aside(&call, INTENT_OTHER);
    return step_back(&call, PASS_ON(nrt_inspect_begin_with_options, options), OUTCOME_INSPECT_STARTED, NULL);
}

/* The session is over even if its profile could not be written. */
int nrt_inspect_stop(void) {
    CALL(HOOK_INSPECT_STOP);

    step_aside(&call, INTENT_OTHER);
    int status = PASS_ON(nrt_inspect_stop);
    step_back(&call, NRT_SUCCESS, OUTCOME_INSPECT_STOPPED, NULL);
    return status;
}

#if __has_attribute(musttail)
#define WITH_TAIL_CALL
#define TAIL_CALL __attribute__((musttail))
#else
#define WITH_TAIL_CALL __attribute__((optimize("O2", "optimize-sibling-calls")))
#define TAIL_CALL
#endif

/* A lookup in libnrt's own handle, as ctypes makes, passes by whatever is preloaded. So libnrt is found, and
 * its symbols redirected, just before. RTLD_NEXT goes by the return address, which must remain our caller's.
 */
EXPORT WITH_TAIL_CALL void *dlsym(void *handle, const char *name) {
    if (handle != RTLD_NEXT && handle != RTLD_DEFAULT && strncmp(name, "nrt_", 4) == 0)
        libnrt_find();
    if (handle != RTLD_NEXT && handle != RTLD_DEFAULT)
        bypass_check();
    TAIL_CALL return loader_dlsym()(handle, name);
}
