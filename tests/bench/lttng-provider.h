/* SPDX-License-Identifier: Apache-2.0 */
/* A tracepoint that takes the record as one array of bytes. LTTng includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tests/bench/lttng-provider.h"

#if !defined(BENCH_LTTNG_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_LTTNG_PROVIDER_H

#include <lttng/tracepoint.h>
#include <nrt-trace/producer.h>

LTTNG_UST_TRACEPOINT_EVENT(bench, record, LTTNG_UST_TP_ARGS(const struct nrtt_event *, event),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_array(uint8_t, bytes, (const uint8_t *)event,
                                                                     sizeof(struct nrtt_event))))

#endif

#include <lttng/tracepoint-event.h>
