/* SPDX-License-Identifier: Apache-2.0 */
#include "history/notes.h"

#include "analysis/model/finding-json.h"
#include "common/base/parse.h"
#include "common/json/members.h"
#include "history/rows.h"

#include <ctype.h>

static void end_line(struct json *json) {
    json_end_object(json);
    buffer_append_char(json->out, '\n');
}

void note_put_process(struct buffer *out, const struct origin *origin) {
    struct json json = {.out = out};

    json_object(&json, NULL);
    json_u64(&json, "process", process_key(origin));
    origin_put(&json, origin);
    end_line(&json);
}

static void put_cores(struct json *json, const char *key, const struct core *const *cores, size_t count) {
    json_array(json, key);
    for (size_t i = 0; i < count; i++) {
        json_array(json, NULL);
        json_u64(json, NULL, process_key(&cores[i]->process->origin));
        json_u64(json, NULL, cores[i]->nc_idx);
        json_i64(json, NULL, core_rank(cores[i]));
        json_end_array(json);
    }
    json_end_array(json);
}

void note_put_finding(struct buffer *out, const struct finding *finding, uint64_t noticed_ns) {
    struct json json = {.out = out};
    struct finding dated = *finding;

    dated.since_ns = finding->since_ns ? finding->since_ns : noticed_ns;
    json_object(&json, NULL);
    finding_put(&json, &dated);
    json_u64(&json, "noticed_ns", noticed_ns);
    json_string(&json, "job_id", finding->subject->process->origin.job_id);
    put_cores(&json, "subject_core", &finding->subject, 1);
    put_cores(&json, "culprit_cores", finding->culprits.items, finding->culprits.count);
    put_cores(&json, "waiting_cores", finding->waiting.items, finding->waiting.count);
    put_cores(&json, "bottleneck_cores", finding->bottleneck.items, finding->bottleneck.count);
    put_cores(&json, "host_cores", finding->hosts.items, finding->hosts.count);
    end_line(&json);
}

void note_put_gap(struct buffer *out, struct interval gap, const char *job_id, const char *message) {
    struct json json = {.out = out};

    json_object(&json, NULL);
    json_string(&json, "kind", INCIDENT_GAP);
    json_u64(&json, "since_ns", gap.start_ns);
    json_u64(&json, "noticed_ns", gap.stop_ns);
    json_u64(&json, "duration_ns", saturating_sub(gap.stop_ns, gap.start_ns));
    if (job_id[0])
        json_string(&json, "job_id", job_id);
    json_string(&json, "message", message);
    end_line(&json);
}

#define SNAPSHOT(kind, member) JSON_MEMBER(kind, struct snapshot_row, member)
static const struct json_member snapshot_members[] = {
    SNAPSHOT(JSON_CHARS, job_id),   SNAPSHOT(JSON_U32, restart), SNAPSHOT(JSON_U64, since_ns),
    SNAPSHOT(JSON_U64, noticed_ns), SNAPSHOT(JSON_BOOL, ended),  {0},
};

void note_end_snapshot(struct buffer *out, const struct snapshot_row *row) {
    struct json json = {.out = out};

    json_put_members(&json, snapshot_members, row);
    end_line(&json);
}

int note_read_snapshot(struct text line, struct snapshot_row *ret) {
    struct error ignored;

    *ret = (struct snapshot_row){0};
    return json_read_members(line, snapshot_members, ret, &ignored);
}

int note_read_process(struct text line, struct origin *ret) {
    struct error ignored;

    return origin_read(line, ret, &ignored);
}

int note_read_incident(struct text line, struct incident_row *ret) {
#define MEMBER(kind, member) JSON_MEMBER(kind, struct incident_row, member)
    static const struct json_member members[] = {
        MEMBER(JSON_CHARS, kind),
        MEMBER(JSON_CHARS, message),
        MEMBER(JSON_U64, since_ns),
        MEMBER(JSON_U64, noticed_ns),
        MEMBER(JSON_RAW, subject_core),
        MEMBER(JSON_RAW, culprit_cores),
        MEMBER(JSON_RAW, waiting_cores),
        MEMBER(JSON_RAW, bottleneck_cores),
        MEMBER(JSON_RAW, host_cores),
        MEMBER(JSON_CHARS, job_id),
        {0},
    };
    struct error ignored;

    *ret = (struct incident_row){0};
    return json_read_members(line, members, ret, &ignored);
}

bool note_next_number(struct text *list, uint64_t *ret) {
    size_t size = 0;

    while (list->size > 0 && !isdigit((unsigned char)list->data[0]))
        *list = text_skip(*list, 1);
    while (size < list->size && isdigit((unsigned char)list->data[size]))
        size++;
    if (size == 0 || parse_u64((struct text){list->data, size}, ret) < 0)
        return false;
    *list = text_skip(*list, size);
    return true;
}

bool note_next_core(struct text *list, struct named_core *ret) {
    uint64_t nc_idx, rank;

    if (!note_next_number(list, &ret->process) || !note_next_number(list, &nc_idx))
        return false;

    bool has_rank = !text_starts_with(*list, TEXT(",-"));
    ret->nc_idx = (uint32_t)nc_idx;
    ret->rank = note_next_number(list, &rank) && has_rank && rank <= INT32_MAX ? (int32_t)rank : -1;
    return true;
}
