/* SPDX-License-Identifier: Apache-2.0 */
/* The libnrt functions whose status no event gives. They are on the job's hot path, so a call that succeeds
 * is only passed on. The nrta_ calls are left alone, since their signatures change between releases. */
#include "client/relay/failures.h"
#include "client/relay/libnrt.h"
#include "client/relay/readings.h"

#define PLACEMENT_DEVICE 0

/* A bit for each hook that this thread is in. */
static _Thread_local unsigned entered __attribute__((tls_model("initial-exec")));

/* A program may find a hook by probing for libnrt, in a process that has none. */
#define PASS_ON(hook, function, ...)                                                \
    __extension__({                                                                 \
        __typeof__(&function) target = libnrt_target(hook, entered & 1U << (hook)); \
        unsigned outer = TAKE(entered, entered | 1U << (hook));                     \
        int result = target ? target(__VA_ARGS__) : NRT_FAILURE;                    \
        entered = outer;                                                            \
        result;                                                                     \
    })

/* libnrt calls its own exported functions, and may get over their failures. */
static int note(int status, enum failed_call call, int32_t core, size_t bytes) {
    if (UNLIKELY(status != NRT_SUCCESS) && !entered)
        failures_note(core, &(struct failure_fact){call, (uint32_t)status, 1, bytes, 0});
    return status;
}

int nrt_execute(void *model, const void *inputs, void *outputs) {
    return note(PASS_ON(HOOK_EXECUTE, nrt_execute, model, inputs, outputs), FAILED_EXECUTION, FACT_NO_CORE,
                0);
}

int nrt_execute_repeat(void *model, const void *inputs, void *outputs, int count) {
    return note(PASS_ON(HOOK_EXECUTE_REPEAT, nrt_execute_repeat, model, inputs, outputs, count),
                FAILED_EXECUTION, FACT_NO_CORE, 0);
}

int nrt_load(const void *neff, size_t size, int32_t core, int32_t core_count, void **model) {
    readings_note_timeout();
    return note(PASS_ON(HOOK_LOAD, nrt_load, neff, size, core, core_count, model), FAILED_LOAD, FACT_NO_CORE,
                0);
}

int nrt_load_collectives(const void *neff, size_t size, int32_t core, int32_t core_count, uint32_t rank,
                         uint32_t world_size, void **model) {
    readings_note_timeout();
    return note(PASS_ON(HOOK_LOAD_COLLECTIVES, nrt_load_collectives, neff, size, core, core_count, rank,
                        world_size, model),
                FAILED_LOAD, FACT_NO_CORE, 0);
}

int nrt_tensor_allocate(int placement, int core, size_t size, const char *name, void **tensor) {
    int status = PASS_ON(HOOK_TENSOR_ALLOCATE, nrt_tensor_allocate, placement, core, size, name, tensor);

    return placement == PLACEMENT_DEVICE ? note(status, FAILED_ALLOCATION, MAX(core, FACT_NO_CORE), size)
                                         : note(status, FAILED_OTHER, FACT_NO_CORE, size);
}
