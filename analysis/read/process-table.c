/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/read/process-table.h"

#include "common/base/clock.h"

#include <utlist.h>

/* The most ids that a filter is taken to have left out between two files. */
#define FILTERED_SKIP_MAX 4096U
/* In a stream's key: the entry stands for the process as a whole. */
#define WHOLE_PROCESS UINT64_MAX

/* The events of one core in the present document. */
struct stream {
    /* It has no padding. */
    struct stream_key {
        uint64_t producer;
        uint64_t nc_idx;
        uint32_t pid;
        uint32_t ordinal; /* among those with the same pid and nc_idx, where there is no producer */
    } key;
    struct source_process *process;
    struct source_core *core;
    int32_t worker_gid; /* the last that was not -1 */
    uint64_t first_id;
    uint64_t next_id;
    struct stream *namesake; /* with the next ordinal */
    UT_hash_handle hh;
};

static size_t list_of_rank(int32_t worker_gid) {
    return worker_gid == -1 ? 0 : 1 + (uint32_t)worker_gid % RANK_LISTS;
}

static void move_to_list(struct source_core *core, struct source_core **list) {
    if (core->list)
        DL_DELETE(*core->list, core);
    if ((core->list = list))
        DL_APPEND(*list, core);
}

struct source_core *process_table_next_of_rank(const struct process_table *process_table, int32_t worker_gid,
                                               const struct source_core *core) {
    size_t list = core ? (size_t)(core->list - process_table->by_rank) : 0;
    struct source_core *next = core ? core->next : process_table->by_rank[0];

    if (worker_gid != -1)
        return next || list > 0 ? next : process_table->by_rank[list_of_rank(worker_gid)];
    while (!next && list < RANK_LISTS)
        next = process_table->by_rank[++list];
    return next;
}

static void core_free(struct source_core *core) {
    move_to_list(core, NULL);
    if (core->core.tracer)
        tracer_release(core->core.tracer);
    free(core->core.tracer);
    core_store_release(&core->store);
    core_release(&core->core);
    seen_ids_release(&core->ids);
    seen_ids_release(&core->marks);
    free(core->clock);
    free(core->open);
    free(core);
}

uint64_t process_table_recorder(const char *host, const char *boot) {
    return host[0] || boot[0] ? (hash_bytes(host, strlen(host)) * 3 + hash_bytes(boot, strlen(boot))) | 1 : 0;
}

struct source_process *process_table_named(const struct process_table *process_table,
                                           struct process_name name) {
    struct source_process *process;

    HASH_FIND(hh, process_table->named, &name, sizeof(name), process);
    return process;
}

static void add_name(struct process_table *process_table, struct source_process *process,
                     struct process_name name) {
    process->name = name;
    HASH_ADD(hh, process_table->named, name, sizeof(name), process);
}

static void process_free(struct source_process *process) {
    while (process->cores)
        core_free(TAKE(process->cores, process->cores->sibling));
    fact_list_release(&process->process.facts);
    free(process);
}

void process_table_end_document(struct process_table *process_table) {
    for (size_t i = 0; i < process_table->present_count; i++) {
        struct source_process *process = process_table->present[i];
        const struct origin *origin = &process->process.origin;

        /* A tool that sorts keys puts the header after the events. */
        process->recorder = process_table->recorder ? process_table->recorder : process->recorder;
        if (!HASH_ADDED(process) && process->recorder != 0 && origin->producer != 0)
            add_name(process_table, process,
                     (struct process_name){process->recorder, origin->producer, origin->pid});
        process_table->has_unnamed |= !HASH_ADDED(process);
    }
    for (const struct stream *each = process_table->streams; each; each = each->hh.next)
        if (each->core)
            move_to_list(each->core, &process_table->by_rank[list_of_rank(each->core->core.worker_gid)]);
    HASH_RELEASE(process_table->streams, free);
    process_table->current = NULL;
    process_table->present_count = 0;
    process_table->recorder = 0;
    process_table->document++;
}

void process_table_release(struct process_table *process_table) {
    process_table_end_document(process_table);
    HASH_CLEAR(hh, process_table->named);
    while (process_table->processes)
        process_free(TAKE(process_table->processes, process_table->processes->next));
    free(process_table->cores);
    free(process_table->present);
}

/* Across documents */

/* NULL if it has none such. */
static struct source_core *process_table_core_at(const struct source_process *process, uint32_t nc_idx) {
    struct source_core *core = process->cores;

    while (core && core->core.nc_idx != nc_idx)
        core = core->sibling;
    return core;
}

static bool ranks_agree(int32_t a, int32_t b) {
    return a == b || a == -1 || b == -1;
}

static bool may_agree(uint64_t a, uint64_t b) {
    return a == b || a == 0 || b == 0;
}

static bool has_producer(const struct process *process, uint64_t producer) {
    return producer != 0 && process->origin.producer == producer;
}

/* Between the spool files of 1.0.0, which name the producer, events may have been lost. */
static bool is_same_core(const struct source_core *known, const struct event *event) {
    const struct core *core = &known->core;
    const struct seen_ids *ids = event_is_mark(event) ? &known->marks : &known->ids;
    uint64_t id = seen_id_of(event), time_ns = event->record.timestamp_ns;
    bool has_time = !event_is_hardware(event);

    if (!ranks_agree(core->worker_gid, event->worker_gid) || id == 0)
        return false;

    enum likeness likeness = seen_ids_compare(ids, event);
    bool is_named = has_producer(core->process, event->producer);
    bool in_time = !has_time || (time_ns >= core->seen.start_ns && time_ns <= core->seen.stop_ns);

    /* A fingerprint is short, and without a pid there are many cores to compare it with. */
    if (likeness == ID_SAME || likeness == ID_DIFFERENT)
        return likeness == ID_SAME && (in_time || event->pid != 0);
    if (id < ids->lowest)
        return is_named && (!has_time || time_ns <= core->seen.start_ns);
    if (id <= ids->highest)
        return in_time;
    /* Any process may have a first mark, so there the id proves little. */
    if (has_time && saturating_add(time_ns, ids->highest > 0 ? NS_PER_SEC : 0) < core->seen.stop_ns)
        return false;
    return is_named || id - ids->highest <= (core_is_filtered(core) ? FILTERED_SKIP_MAX : 1);
}

static bool may_be(const struct process_table *process_table, const struct source_process *process,
                   struct stream_key key) {
    const struct origin *origin = &process->process.origin;

    return may_agree(process->recorder, process_table->recorder) && may_agree(origin->pid, key.pid) &&
           may_agree(origin->producer, key.producer);
}

/* Without a producer, only a core's own events can tell. */
static struct source_process *recognise_by_events(const struct process_table *process_table,
                                                  struct stream_key key, const struct event *event) {
    struct source_process *guess = NULL;

    if (seen_id_of(event) == 0)
        return NULL;
    RANK_FOREACH(core, process_table, event->worker_gid) {
        struct source_process *process = source_process_of(&core->core);

        if (core->core.nc_idx == event->record.nc_idx && core->document != process_table->document &&
            may_be(process_table, process, key) &&
            (!guess || process->process.number < guess->process.number) && is_same_core(core, event))
            guess = process;
    }
    return guess;
}

/* `event` is its first in this document, or NULL. Documents list their processes oldest first, so of several
 * that fit, the first that is still free is meant. */
static struct source_process *recognise(const struct process_table *process_table, struct stream_key key,
                                        const struct event *event) {
    struct source_process *guess = process_table_named(
        process_table, (struct process_name){process_table->recorder, key.producer, key.pid});
    bool has_name = process_table->recorder != 0 && key.producer != 0;

    if (guess || !event || (has_name && !process_table->has_unnamed))
        return guess;
    if (key.producer == 0)
        return recognise_by_events(process_table, key, event);
    for (struct source_process *process = process_table->processes; process; process = process->next) {
        if (!may_be(process_table, process, key))
            continue;

        bool is_named = has_producer(&process->process, key.producer);
        if (is_named && process->recorder != 0 && process_table->recorder != 0)
            return process;
        if (guess || process->document == process_table->document)
            continue;

        const struct source_core *core = process_table_core_at(process, event->record.nc_idx);
        if (core ? core->document != process_table->document && is_same_core(core, event) : is_named)
            guess = process;
    }
    return guess;
}

static bool may_resume(const struct source_core *later, const struct source_core *earlier) {
    const struct core *a = &earlier->core, *b = &later->core;

    return earlier->ids.highest > 0 && earlier->ids.highest < later->ids.lowest && a->nc_idx == b->nc_idx &&
           earlier->document != later->document && a->seen.stop_ns <= b->seen.start_ns &&
           ranks_agree(a->worker_gid, b->worker_gid) &&
           may_agree(a->process->origin.pid, b->process->origin.pid) && source_process_of(a)->recorder == 0;
}

bool process_table_has_split_core(const struct process_table *process_table) {
    for (size_t i = 0; i < process_table->count; i++) {
        const struct source_core *later = source_core_of(process_table->cores[i]);

        if (later->ids.lowest <= 1 || source_process_of(&later->core)->recorder != 0)
            continue;
        RANK_FOREACH(earlier, process_table, later->core.worker_gid)
        if (earlier->core.process->number < later->core.process->number && may_resume(later, earlier))
            return true;
    }
    return false;
}

static int add_process(struct process_table *process_table, struct source_process **ret) {
    struct source_process *process;

    if (!(process = calloc(1, sizeof(*process))))
        return -ENOMEM;
    process->process = (struct process){
        .origin = ORIGIN_UNKNOWN, .number = ++process_table->process_count, .input = process_table->input};
    process->document = UINT64_MAX;
    *(process_table->processes ? &process_table->last_process->next : &process_table->processes) = process;
    *ret = process_table->last_process = process;
    return 0;
}

int process_table_find_core(struct process_table *process_table, struct source_process *process,
                            uint32_t nc_idx, struct source_core **ret) {
    struct source_core *core = process_table_core_at(process, nc_idx);

    if (!core) {
        if (process_table->count == PROCESS_TABLE_CORES_MAX)
            return -E2BIG;
        if (ARRAY_RESERVE(process_table->cores, process_table->capacity, process_table->count + 1) < 0 ||
            !(core = calloc(1, sizeof(*core) + process_table->user_size)))
            return -ENOMEM;
        core_init(&core->core, &process->process, nc_idx);
        core->core.window = process_table->window;
        core->store = (struct core_store){.core = &core->core, .limits = &process_table->limits};
        core->table = process_table;
        core->core.user = core->user;
        core->document = UINT64_MAX;
        core->sibling = TAKE(process->cores, core);
        process_table->cores[process_table->count++] = &core->core;
    }
    *ret = core;
    return 0;
}

int process_table_trace(struct source_core *core) {
    if (core->core.tracer)
        return 0;
    if (core->table->traced_count == TRACED_CORES_MAX)
        return -E2BIG;

    struct tracer *tracer = malloc(sizeof(*tracer));
    if (!tracer)
        return -ENOMEM;
    tracer_init(tracer, core->table->tracker, &core->core);
    core->table->traced_count++;
    return 0;
}

/* Histories */

static struct process_name name_of(const struct origin *origin) {
    return (struct process_name){process_table_recorder(origin->host, origin->boot), origin->producer,
                                 origin->pid};
}

struct source_process *process_table_lookup(const struct process_table *process_table,
                                            const struct origin *origin) {
    return process_table_named(process_table, name_of(origin));
}

int process_table_recall(struct process_table *process_table, const struct origin *origin,
                         struct source_process **ret) {
    struct process_name name = name_of(origin);

    if ((*ret = process_table_named(process_table, name)))
        return 0;
    process_table->input = NULL;
    if (add_process(process_table, ret) < 0)
        return -ENOMEM;
    (*ret)->recorder = name.recorder;
    add_name(process_table, *ret, name);
    return HASH_ADDED(*ret) ? 0 : -ENOMEM;
}

int process_table_revive(struct process_table *process_table, struct source_process *retired) {
    for (struct source_core *core = retired->cores; core; core = core->sibling) {
        if (ARRAY_RESERVE(process_table->cores, process_table->capacity, process_table->count + 1) < 0)
            return -ENOMEM;
        process_table->cores[process_table->count++] = &core->core;
    }
    retired->is_retired = false;
    return 0;
}

void process_table_unlist_retired(struct process_table *process_table) {
    size_t kept = 0;

    for (size_t i = 0; i < process_table->count; i++)
        if (source_process_of(process_table->cores[i])->is_retired)
            core_store_clear(&source_core_of(process_table->cores[i])->store);
        else
            process_table->cores[kept++] = process_table->cores[i];
    process_table->count = kept;
}

void process_table_sweep(struct process_table *process_table) {
    process_table->last_process = NULL;
    for (struct source_process **link = &process_table->processes, *each; (each = *link);)
        if (TAKE(each->is_held, false) || each->is_pinned || !each->is_retired) {
            process_table->last_process = each;
            link = &each->next;
        } else {
            *link = each->next;
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it is in the table. */
            HASH_DEL(process_table->named, each);
            process_free(each);
        }
}

/* Within a document */

static struct stream *find_stream(const struct process_table *process_table, struct stream_key key) {
    struct stream *stream;

    HASH_FIND(hh, process_table->streams, &key, sizeof(key), stream);
    return stream;
}

static struct stream *add_stream(struct process_table *process_table, struct stream_key key,
                                 struct source_process *process) {
    struct stream *stream = malloc(sizeof(*stream));

    if (!stream)
        return NULL;
    *stream = (struct stream){.key = key, .process = process, .worker_gid = -1};
    HASH_ADD(hh, process_table->streams, key, sizeof(key), stream);
    if (!HASH_ADDED(stream))
        free(TAKE_PTR(stream));
    return stream;
}

/* The process takes on whatever this document knows it by. */
static int enter(struct process_table *process_table, struct stream_key key, struct source_process *process) {
    struct origin *origin = &process->process.origin;

    origin->producer = key.producer ? key.producer : origin->producer;
    origin->pid = key.pid ? key.pid : origin->pid;
    if (process->document == process_table->document)
        return 0;
    if (ARRAY_RESERVE(process_table->present, process_table->present_capacity,
                      process_table->present_count + 1) < 0)
        return -ENOMEM;
    process->document = process_table->document;
    process_table->present[process_table->present_count++] = process;
    return 0;
}

int process_table_bind(struct process_table *process_table, uint64_t producer, uint32_t pid,
                       struct source_process *process) {
    struct stream_key key = {.producer = producer, .nc_idx = WHOLE_PROCESS, .pid = pid};

    if (!find_stream(process_table, key) && !add_stream(process_table, key, process))
        return -ENOMEM;
    return enter(process_table, key, process);
}

/* Each core is recognised by itself, since a document need not have all the cores of a process. */
static int find_process(struct process_table *process_table, struct stream_key key, const struct event *event,
                        struct source_process **ret) {
    key.nc_idx = WHOLE_PROCESS;

    const struct stream *whole = find_stream(process_table, key);
    struct source_process *process =
        whole && key.producer != 0 ? whole->process : recognise(process_table, key, event);
    if (!process && whole && (!event || !process_table_core_at(whole->process, event->record.nc_idx)))
        process = whole->process;

    if (!process && process_table->process_count >= PROCESS_TABLE_CORES_MAX)
        return -E2BIG;

    int r = process ? 0 : add_process(process_table, &process);
    if (r == 0 && !whole && !add_stream(process_table, key, process))
        r = -ENOMEM;
    if (r == 0)
        r = enter(process_table, key, *ret = process);
    return r;
}

int process_table_find_process(struct process_table *process_table, uint64_t producer, uint32_t pid,
                               struct source_process **ret) {
    return find_process(process_table, (struct stream_key){.producer = producer, .pid = pid}, NULL, ret);
}

static int begin_stream(struct process_table *process_table, struct stream_key key,
                        const struct event *event) {
    struct source_process *process;
    struct source_core *core;
    int r = find_process(process_table, key, event, &process);

    if (r < 0 || (r = process_table_find_core(process_table, process, event->record.nc_idx, &core)) < 0)
        return r;
    if ((r = process_table_trace(core)) < 0)
        return r;
    if (!(process_table->current = add_stream(process_table, key, process)))
        return -ENOMEM;
    process_table->current->core = core;
    process_table->current->first_id = event->record.nc_local_id;
    core->is_returning = core->core.events > 0 || core->marks.highest > 0;
    core->document = process_table->document;
    return 0;
}

/* Ids that are merely out of order prove nothing: the file may have been sorted by time. */
static bool could_continue(const struct stream *stream, const struct event *event) {
    uint64_t id = event->record.nc_local_id;

    return event->producer != 0 ||
           (ranks_agree(stream->worker_gid, event->worker_gid) &&
            (event_is_mark(event) || id != stream->first_id || stream->next_id <= id + 1));
}

static int select_stream(struct process_table *process_table, const struct event *event) {
    struct stream_key key = {.producer = event->producer, .pid = event->pid, .nc_idx = event->record.nc_idx};
    struct stream *best = NULL, *last = NULL;

    for (struct stream *each = find_stream(process_table, key); each; last = each, each = each->namesake)
        if (!(best && best->next_id == event->record.nc_local_id) && could_continue(each, event))
            best = each;
    if (best) {
        process_table->current = best;
        return 0;
    }
    key.ordinal = last ? last->key.ordinal + 1 : 0;

    int r = begin_stream(process_table, key, event);
    if (r == 0 && last)
        last->namesake = process_table->current;
    return r;
}

/* Events without ids, one after another, do not. */
static bool goes_back(const struct stream *stream, const struct event *event) {
    return event->record.nc_local_id < stream->next_id && !event_is_mark(event) &&
           (stream->next_id > 1 || stream->namesake);
}

int process_table_place(struct process_table *process_table, const struct event *event,
                        struct source_core **ret) {
    struct stream *stream = process_table->current;
    uint64_t id = event->record.nc_local_id;

    if (UNLIKELY(!stream || stream->key.producer != event->producer || stream->key.pid != event->pid ||
                 stream->key.nc_idx != event->record.nc_idx || stream->worker_gid != event->worker_gid ||
                 goes_back(stream, event))) {
        int r = select_stream(process_table, event);

        if (r < 0)
            return r;
        stream = process_table->current;
        stream->worker_gid = event->worker_gid != -1 ? event->worker_gid : stream->worker_gid;
    }
    *ret = stream->core;
    if (event_is_mark(event))
        return 0;
    stream->core->out_of_order |= id + 1 <= stream->next_id;
    stream->next_id = id + 1;
    return 0;
}
