/* SPDX-License-Identifier: Apache-2.0 */
/* The calls whose status matters. Some go through other exported ones, as libnrt's may. */
#include "tests/libnrt/events.h"

#include <errno.h>

#define CORE_BYTES (UINT64_C(16) << 30)

enum {
    SUCCESS = 0,
    INVALID = 2,
    RESOURCE = 4,
    HOST_MEMORY = 11,
};

static size_t used[CORES];
static _Atomic int execution_status;

int nrt_tensor_allocate(int placement, int core, size_t size, const char *name, void **tensor) {
    LOCKED();
    if (core < 0 || core >= (int)CORES)
        return INVALID;
    errno = ENOMEM;
    if (size > CORE_BYTES - used[core])
        return placement == 0 ? RESOURCE : HOST_MEMORY;
    used[core] += placement == 0 ? size : 0;
    *tensor = (void *)name;
    return SUCCESS;
}

int nrt_load(const void *neff, size_t size, int32_t core, int32_t core_count, void **model) {
    return core_count == -1 ? nrt_tensor_allocate(0, core, size, neff, model) : INVALID;
}

int nrt_load_collectives(const void *neff, size_t size, int32_t core, int32_t core_count, uint32_t rank,
                         uint32_t world_size, void **model) {
    return rank < world_size ? nrt_load(neff, size, core, core_count, model) : INVALID;
}

int nrt_execute_repeat(void *model, const void *inputs, void *outputs, int count) {
    return model != inputs || model != outputs || count < 1 ? INVALID : execution_status;
}

int nrt_execute(void *model, const void *inputs, void *outputs) {
    return nrt_execute_repeat(model, inputs, outputs, 1);
}

void standin_fail(int status) {
    execution_status = status;
}

int nrt_get_vnc_memory_stats(uint32_t core, size_t stats[2], size_t size, size_t *filled) {
    LOCKED();
    if (chosen("no-memory-stats") || core >= CORES || size < 2 * sizeof(*stats)) {
        fputs("no memory stats\n", stderr);
        return INVALID;
    }
    stats[0] = used[core];
    stats[1] = CORE_BYTES;
    *filled = 2 * sizeof(*stats);
    return SUCCESS;
}
