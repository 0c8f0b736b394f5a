/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/report/causes.h"

_Static_assert(LAYER_OTHER + 1 == COVERAGE_LAYERS, "a coverage has room for every layer");

enum layer layer_of(const struct span *span) {
    switch (span_type(span)) {
    case NRTT_NC_EXEC_RUNNING:
        return LAYER_EXECUTION;
    case NRTT_DMEM_BUF_COPYIN:
    case NRTT_DMEM_BUF_COPYOUT:
    case NRTT_DMEM_BUF_BATCH_COPYIN:
    case NRTT_DMEM_BUF_BATCH_COPYOUT:
        return LAYER_DMA_COPY;
    case NRTT_NRT_TENSOR_ALLOCATE:
    case NRTT_NRT_TENSOR_FREE:
    case NRTT_NRT_DMA_MEM_ALLOC:
    case NRTT_NRT_DMA_MEM_DEALLOC:
        return LAYER_ALLOCATION;
    case NRTT_KBL_EXEC_WAIT:
    case NRTT_TENSOR_BLOCK_WHILE_EXEC:
    case NRTT_NRT_ASYNC_SEMA_WAIT:
    case NRTT_ENC_BARRIER:
    case NRTT_ENC_BARRIER_RECV:
    case NRTT_ENC_BARRIER_SEND:
    case NRTT_CC_EXEC_BARRIER:
    case NRTT_HOSTCC_WAIT_COMPLETION:
        return LAYER_WAIT;
    case NRTT_NRT_TENSOR_READ:
    case NRTT_NRT_TENSOR_WRITE:
    case NRTT_NRT_TENSOR_READ_BATCH:
    case NRTT_NRT_TENSOR_WRITE_BATCH:
        return LAYER_TENSOR_COPY;
    case NRTT_NRT_EXECUTE:
    case NRTT_KMGR_EXEC_CORE:
    case NRTT_KBL_EXEC_PRE:
    case NRTT_KBL_EXEC_CORE:
    case NRTT_KBL_EXEC_POST:
    case NRTT_NRT_MODEL_SUBMIT:
    case NRTT_NRT_MODEL_SWITCH:
    case NRTT_ASYNC_POST_REQUEST:
    case NRTT_NRT_CC_SCHEDULE:
        return LAYER_SUBMISSION;
    case EVENT_TYPE_FOREIGN:
        return text_equal(event_type_name(span->start), TEXT("nrta_execute_schedule")) ? LAYER_SUBMISSION
                                                                                       : LAYER_OTHER;
    default:
        return LAYER_OTHER;
    }
}

void share_out_time(struct core_tally *tally) {
    static const enum cause causes[COVERAGE_LAYERS] = {
        [LAYER_DMA_COPY] = CAUSE_COPIES,
        [LAYER_ALLOCATION] = CAUSE_ALLOCATION,
        [LAYER_WAIT] = CAUSE_WAITS,
        [LAYER_TENSOR_COPY] = CAUSE_COPIES,
        [LAYER_SUBMISSION] = CAUSE_SUBMISSION,
        [LAYER_OTHER] = CAUSE_OTHER,
    };
    uint64_t layers_ns[COVERAGE_LAYERS];

    coverage_finish(&tally->coverage, layers_ns);
    tally->busy_ns = saturating_add(layers_ns[LAYER_EXECUTION], tally->unsynced_busy.total_ns);
    tally->window_ns = MAX(tally->window.stop_ns - tally->window.start_ns,
                           tally->unsynced_window.stop_ns - tally->unsynced_window.start_ns);
    tally->window_ns = MAX(tally->window_ns, tally->busy_ns);

    uint64_t rest_ns = tally->window_ns - tally->busy_ns;
    for (size_t layer = LAYER_EXECUTION + 1; layer < COVERAGE_LAYERS; layer++) {
        tally->idle_ns[causes[layer]] += layers_ns[layer];
        rest_ns = saturating_sub(rest_ns, layers_ns[layer]);
    }
    tally->idle_ns[CAUSE_UNTRACED] = rest_ns;
}
