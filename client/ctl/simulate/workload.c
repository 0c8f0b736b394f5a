/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/simulate/workload.h"

#include "common/base/clock.h"
#include "common/base/macro.h"

#define DATA(member, ...) ((union nrtt_data){.member = {__VA_ARGS__}})
#define NO_DATA ((union nrtt_data){{0}})

#define ID_CORE_SHIFT 50
#define PHYSICAL_CORES 2U
#define COLLECTIVES 36U
#define WEIGHTS_BYTES (4 * GIB)
#define DEVICE_MEMORY_BASE (256 * GIB)

/* An execution has about 900 host events, which so take a sixth of its period. */
#define TICKS_PER_PERIOD 5500U
#define DEVICE_PERCENT 38U

enum {
    MEM_DEVICE = 2
};
enum {
    USAGE_WEIGHTS = 6,
    USAGE_TENSORS = 12
};
enum {
    ALGORITHM_RING = 0,
    ALGORITHM_MESH = 2
};

/* Spans in every 20 executions, as in a published trace of vLLM. */
enum {
    MIX_EXECUTIONS = 20,
    MIX_TENSOR_ALLOCATE = 340,
    MIX_MEM_ALLOC = 982,
    MIX_TENSOR_WRITE = 280,
    MIX_COPYIN = 1082,
    MIX_TENSOR_READ = 305,
    MIX_COPYOUT = 385,
    MIX_TENSOR_FREE = 4800,
    MIX_MEM_DEALLOC = 460,
};

/* From `low` up to but not including `high`. The constants are Knuth's, for MMIX. */
static uint64_t between(struct workload *w, uint64_t low, uint64_t high) {
    w->random = w->random * 6364136223846793005U + 1442695040888963407U;
    return low + (w->random >> 24) % (high - low);
}

/* What part number `index` gets when `total` is dealt evenly into `parts`. */
static uint64_t share(uint64_t total, uint64_t parts, uint64_t index) {
    return total * (index + 1) / parts - total * index / parts;
}

static const struct nrtt_event *record(struct workload *w, uint32_t type, enum nrtt_phase phase,
                                       uint64_t tracking_id, union nrtt_data data) {
    uint64_t id = (uint64_t)w->nc_idx << ID_CORE_SHIFT | ++w->last_id;

    w->now_ns += w->period_ns / TICKS_PER_PERIOD * between(w, 50, 150) / 100;
    *w->next = (struct nrtt_event){
        .event_type = type,
        .thread_id = w->thread_id,
        .id = id,
        .nc_local_id = w->last_id,
        .tracking_id = tracking_id ? tracking_id : id,
        .timestamp_ns = w->now_ns,
        .data = data,
        .phase = phase,
        .nc_idx = w->nc_idx,
    };
    return w->next++;
}

static const struct nrtt_event *start(struct workload *w, enum nrtt_type type, union nrtt_data data) {
    return record(w, type, NRTT_PHASE_START, 0, data);
}

static void stop(struct workload *w, const struct nrtt_event *span, union nrtt_data data) {
    record(w, span->event_type, NRTT_PHASE_STOP, span->tracking_id, data);
}

static void leaf(struct workload *w, enum nrtt_type type, union nrtt_data data) {
    stop(w, start(w, type, data), NO_DATA);
}

static void allocate(struct workload *w, uint32_t usage_type, uint64_t size, uint64_t usage_total) {
    const struct nrtt_event *span =
        start(w, NRTT_NRT_DMA_MEM_ALLOC,
              DATA(nrt_dma_mem_alloc, .usage_type = usage_type, .is_nc_hbm = true, .is_aligned = true));
    uint64_t total = WEIGHTS_BYTES + w->tensor_bytes;

    stop(w, span,
         DATA(nrt_dma_mem_alloc_stop, .allocated_bytes = size, .total_bytes = total,
              .usage_type_total_bytes = usage_total, .physical_address = DEVICE_MEMORY_BASE + total - size));
}

static void allocate_memory(struct workload *w, uint64_t size) {
    w->tensor_bytes += size;
    allocate(w, USAGE_TENSORS, size, w->tensor_bytes);
}

/* The mix has twice as many allocations as releases. Giving back a fraction keeps the total bounded. */
static void free_memory(struct workload *w, uint64_t size) {
    size = w->tensor_bytes / 64 / KIB * KIB;
    w->tensor_bytes -= size;

    uint64_t total = WEIGHTS_BYTES + w->tensor_bytes;
    const struct nrtt_event *span =
        start(w, NRTT_NRT_DMA_MEM_DEALLOC,
              DATA(nrt_dma_mem_dealloc, .is_nc_hbm = true, .usage_type = USAGE_TENSORS,
                   .physical_address = DEVICE_MEMORY_BASE + total));
    stop(w, span,
         DATA(nrt_dma_mem_dealloc_stop, .freed_bytes = size, .total_bytes = total,
              .usage_type_total_bytes = w->tensor_bytes));
}

static void copy_in(struct workload *w, uint64_t size) {
    leaf(w, NRTT_DMEM_BUF_COPYIN,
         DATA(dmem_buf_copyin, .mem_type = MEM_DEVICE, .mem_handle = w->tensor_id, .size = (uint32_t)size));
}

static void copy_out(struct workload *w, uint64_t size) {
    leaf(w, NRTT_DMEM_BUF_COPYOUT,
         DATA(dmem_buf_copyout, .mem_type = MEM_DEVICE, .mem_handle = w->tensor_id, .size = (uint32_t)size));
}

/* This execution's part of `mix` calls on tensors, which between them hold its part of `inner_mix`. */
static void tensor_calls(struct workload *w, enum nrtt_type type, uint64_t mix,
                         void (*inner)(struct workload *, uint64_t size), uint64_t inner_mix) {
    uint64_t calls = share(mix, MIX_EXECUTIONS, w->exec_id);
    uint64_t inner_calls = share(inner_mix, MIX_EXECUTIONS, w->exec_id);

    for (uint64_t call = 0; call < calls; call++) {
        uint64_t pieces = share(inner_calls, calls, call), size = KIB << between(w, 0, 11);
        /* All four types begin with the tensor and its size. */
        const struct nrtt_event *span =
            start(w, type, DATA(nrt_tensor_read, .tensor_id = ++w->tensor_id, .size = size * MAX(pieces, 1)));

        while (pieces-- > 0)
            inner(w, size);
        stop(w, span, NO_DATA);
    }
}

/* Returns false if the last of them never stops. */
static bool run_collectives(struct workload *w, uint64_t begin, uint64_t length, enum workload_fault fault) {
    uint64_t layer = length / COLLECTIVES;

    for (uint32_t op = 0; op < COLLECTIVES; op++) {
        uint64_t at = begin + op * layer + layer / 2;
        const struct nrtt_event *span =
            start(w, NRTT_CC_RUNNING,
                  DATA(cc_running, .gid = w->host_core, .op_id = op, .exec_id = w->exec_id,
                       .nc_timestamp_ns = at, .algorithm = op % 2 ? ALGORITHM_MESH : ALGORITHM_RING));

        if (fault == WORKLOAD_STUCK && op == COLLECTIVES / 2)
            return false;
        stop(w, span, DATA(cc_running_stop, at + between(w, layer / 8, layer / 3)));
    }
    return true;
}

/* The host learns what the device did only afterwards, so these events are recorded late, and only
 * their payloads say when things happened. */
static bool report_device(struct workload *w, uint64_t begin, uint64_t length, enum workload_fault fault) {
    const struct nrtt_event *cores[PHYSICAL_CORES];
    uint64_t skew = length / 500;

    stop(w,
         start(w, NRTT_CC_EXEC_BARRIER,
               DATA(cc_exec_barrier, .model_id = w->model_id, .nc_timestamp_ns = begin)),
         DATA(cc_exec_barrier_stop, begin + skew));
    for (uint32_t i = 0; i < PHYSICAL_CORES; i++)
        cores[i] = start(w, NRTT_NC_EXEC_RUNNING,
                         DATA(nc_exec_running, .device_core_idx = w->host_core * PHYSICAL_CORES + i,
                              .exec_id = w->exec_id, .nc_timestamp_ns = begin + (i + 1) * skew,
                              .model_id = w->model_id));
    if (!run_collectives(w, begin, length, fault))
        return false;
    for (uint32_t i = 0; i < PHYSICAL_CORES; i++)
        stop(w, cores[i], DATA(nc_exec_running_stop, begin + length - (PHYSICAL_CORES - i) * skew));
    return true;
}

static bool run_model(struct workload *w, enum workload_fault fault) {
    /* Every stage, and every kind of notification, carries the same two ids. */
    const union nrtt_data ids = DATA(kbl_exec_pre, .exec_id = w->exec_id, .model_id = w->model_id);
    const struct nrtt_event *stage = start(w, NRTT_KBL_EXEC_PRE, ids);
    uint64_t length = w->period_ns * DEVICE_PERCENT / 100 * between(w, 960, 1040) / 1000;

    leaf(w, NRTT_NRT_MODEL_SUBMIT, DATA(nrt_model_submit, w->model_id));
    stop(w, stage, NO_DATA);

    stage = start(w, NRTT_KBL_EXEC_WAIT, ids);
    uint64_t begin = w->now_ns - w->device_epoch_ns;
    length *= fault == WORKLOAD_SLOW ? 2 : 1;
    w->now_ns += length;
    if (!report_device(w, begin, length, fault))
        return false;
    stop(w, stage, NO_DATA);

    stage = start(w, NRTT_KBL_EXEC_POST, ids);
    leaf(w, NRTT_EXEC_CONSUME_CC_CORE_NOTIFICATIONS, ids);
    for (uint32_t i = 0; i < PHYSICAL_CORES; i++) {
        leaf(w, NRTT_NOTIFICATION_CONSUME_ERRORS, ids);
        leaf(w, NRTT_EXEC_CONSUME_GPSIMD_STDIO, ids);
    }
    record(w, NRTT_TIMESTAMP_SYNC_POINT, NRTT_PHASE_INSTANT, 0,
           DATA(timestamp_sync_point, .exec_id = w->exec_id,
                .nc_timestamp_ns = w->now_ns - w->device_epoch_ns, .cpu_timestamp_ns = w->now_ns));
    stop(w, stage, NO_DATA);
    return true;
}

static void serve_request(struct workload *w, enum workload_fault fault) {
    tensor_calls(w, NRTT_NRT_TENSOR_ALLOCATE, MIX_TENSOR_ALLOCATE, allocate_memory, MIX_MEM_ALLOC);
    tensor_calls(w, NRTT_NRT_TENSOR_WRITE, MIX_TENSOR_WRITE, copy_in, MIX_COPYIN);

    const struct nrtt_event *call = start(w, NRTT_NRT_EXECUTE, DATA(nrt_execute, w->model_id));
    const struct nrtt_event *core = start(w, NRTT_KMGR_EXEC_CORE, DATA(kmgr_exec_core, w->model_id));
    if (!run_model(w, fault))
        return;
    stop(w, core, NO_DATA);
    stop(w, call, NO_DATA);

    tensor_calls(w, NRTT_NRT_TENSOR_READ, MIX_TENSOR_READ, copy_out, MIX_COPYOUT);
    tensor_calls(w, NRTT_NRT_TENSOR_FREE, MIX_TENSOR_FREE, free_memory, MIX_MEM_DEALLOC);
}

size_t workload_load(struct workload *w, struct nrtt_event *events) {
    uint64_t end = w->now_ns + w->period_ns;

    w->next = events;
    w->device_epoch_ns = w->now_ns - between(w, NS_PER_SEC, 1000 * NS_PER_SEC);
    const struct nrtt_event *span = start(w, NRTT_NRT_LOAD, NO_DATA);
    allocate(w, USAGE_WEIGHTS, WEIGHTS_BYTES, WEIGHTS_BYTES);
    w->now_ns += w->period_ns / 2;
    stop(w, span, DATA(nrt_load_stop, w->model_id));
    w->now_ns = end;
    return (size_t)(w->next - events);
}

size_t workload_execute(struct workload *w, enum workload_fault fault, struct nrtt_event *events) {
    uint64_t end = w->now_ns + w->period_ns;

    w->next = events;
    serve_request(w, fault);
    w->exec_id++;
    w->now_ns = MAX(w->now_ns, end);
    return (size_t)(w->next - events);
}
