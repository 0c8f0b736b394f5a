/* SPDX-License-Identifier: Apache-2.0 */
/* A stand-in for AWS's libnrt, for the relay's tests. It follows libnrt's public headers and what has been
 * reported of its behaviour, and shares no code with the product. It has four cores.
 *
 * Where the real one's behaviour is not known, $STANDIN lists the alternatives to take:
 *
 *     ids-continue        nc_local_id does not start again with each capture
 *     ids-before-filter   an event of a disabled type uses up an id
 *     whole-fetches       there are no fetch options
 *     no-core-count       nrt_get_visible_vnc_count() fails
 *     no-memory-stats     nrt_get_vnc_memory_stats() fails, and says so on stderr
 *     no-init, no-start, no-fetch   that call fails
 *
 * These each break something that the product assumes:
 *
 *     spaced, extra-member, version-3   the document has blanks, another key, or another data_version
 *     limit-ignored, limit-drops        a fetch gives all, or discards what is past its limit
 *     renamed-type, extra-key           a stage has another name, or one more key
 *     unpaired                          a stop has a tracking_id of its own
 *     host-cores, wandering             nc_idx counts over the host; a core changes its physical cores
 *     misplaced, odd-sync               device events, or sync points, have the wrong host time
 *     early, withheld                   a device span is recorded as it begins, or 2 s after its end
 *     in-turn, outlasting               physical cores run one after the other; a collective ends late
 *     no-models                         an execution does not say what it runs */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)

struct config;

int nrt_init(int framework, const char *framework_version, const char *fal_version);
void nrt_close(void);
int nrt_get_visible_vnc_count(uint32_t *count);

/* They record no event. Each core has 16 GiB, of which a load takes `size` bytes, as an allocation does. An
 * execution returns what standin_fail() has set. */
int nrt_load(const void *neff, size_t size, int32_t core, int32_t core_count, void **model);
int nrt_load_collectives(const void *neff, size_t size, int32_t core, int32_t core_count, uint32_t rank,
                         uint32_t world_size, void **model);
int nrt_tensor_allocate(int placement, int core, size_t size, const char *name, void **tensor);
int nrt_execute(void *model, const void *inputs, void *outputs);
int nrt_execute_repeat(void *model, const void *inputs, void *outputs, int count);
int nrt_get_vnc_memory_stats(uint32_t core, size_t stats[2], size_t size, size_t *filled);

int nrt_sys_trace_config_allocate(struct config **config);
void nrt_sys_trace_config_free(struct config *config);
void nrt_sys_trace_config_set_max_events_per_nc(struct config *config, uint64_t count);
void nrt_sys_trace_config_set_capture_enabled_for_nc(struct config *config, uint32_t core, bool enabled);
int nrt_sys_trace_config_set_capture_enabled_for_event_type(struct config *config, const char *name,
                                                            bool enabled);
int nrt_sys_trace_config_get_enabled_event_types(struct config *config, const char ***names, size_t *count);
int nrt_sys_trace_get_event_types(const char ***names, size_t *count);
void nrt_sys_trace_free_event_types(const char **names, size_t count);
int nrt_sys_trace_start(struct config *config);
int nrt_sys_trace_stop(void);
int nrt_sys_trace_fetch_options_allocate(uint64_t **options);
void nrt_sys_trace_fetch_options_set_max_events_per_nc(uint64_t *options, uint64_t count);
void nrt_sys_trace_fetch_options_free(uint64_t *options);
int nrt_sys_trace_fetch_events(char **buffer, size_t *size, const void *options);
void nrt_sys_trace_buffer_free(char *buffer);

int nrt_inspect_begin(void);
int nrt_inspect_begin_with_options(void *options);
int nrt_inspect_stop(void);

/* The rest is the stand-in's own. */

/* Runs `count` executions with no fetch between them, and returns how many events were recorded. Each
 * is four events: nrt_execute around nc_exec_running. */
long standin_execute(uint32_t core, long count);

/* The status of the executions that follow. */
void standin_fail(int status);

/* Makes the next fetch return this text, which it takes over. */
void standin_serve(char *document);

/* Raises the signal while it holds its lock. */
long standin_interrupt(int signal);

long standin_capturing(void);

/* How many events the last inspect session got. */
long standin_inspected(void);

#pragma GCC visibility pop
