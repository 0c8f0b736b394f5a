/* SPDX-License-Identifier: Apache-2.0 */
/* What an instrumented module says through its one import, the probe: event(type, pc, cpu, mem).
 * docs/reference/wasm.md is the contract, and node/fold.wat reads the same bits.
 *
 * A module has at most 1 GiB, so a pc has two bits to spare, which say what the rest of it is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define WASM_PROBE_MODULE "nrt_trace"
#define WASM_PROBE_NAME "event"

/* For a host to collect the costs that a trap left unreported. */
#define WASM_REPORT_EXPORT "nrt_trace_report"

/* A global, which a host sets to 1 if its probe takes WASM_EVENT_LEAVES. */
#define WASM_LEAVES_EXPORT "nrt_trace_leaves"
/* Whole calls of a function that calls no other. `cpu` is their own cost, and `mem` is their number. */
#define WASM_EVENT_LEAVES 3

/* Plus the index of an imported function. */
#define WASM_HOST_PC UINT32_C(0x80000000)
/* In a Step, plus an offset: the costs are those of the function that was inlined there. */
#define WASM_INLINED_PC UINT32_C(0x40000000)
/* The same, and a Call that comes next is made by that function. */
#define WASM_CALL_SITE_PC UINT32_C(0xc0000000)

/* Only in a folded profile: the caller of the functions whose own paths did not fit. */
#define WASM_OTHER_PATHS_PC UINT32_C(0xbfffffff)

#define WASM_OFFSET_MASK UINT32_C(0x3fffffff)

static inline bool wasm_pc_is_call_site(uint64_t pc) {
    return (pc & ~(uint64_t)WASM_OFFSET_MASK) == WASM_CALL_SITE_PC;
}

static inline bool wasm_pc_is_inlined(uint64_t pc) {
    return (pc & ~(uint64_t)WASM_OFFSET_MASK) == WASM_INLINED_PC || wasm_pc_is_call_site(pc);
}
