/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/origin.h"

#include "common/json/members.h"

const char *const process_state_names[] = {"unknown", "live", "closed", "died"};

struct stored_origin {
    struct origin origin;
    char process_state[16];
};

#define ORIGIN(kind, member) JSON_MEMBER_AS(#member, kind, struct stored_origin, origin.member)
static const struct json_member origin_members[] = {
    ORIGIN(JSON_U64, producer),
    ORIGIN(JSON_U32, pid),
    ORIGIN(JSON_U32, uid),
    ORIGIN(JSON_CHARS, name),
    ORIGIN(JSON_CHARS, tag),
    ORIGIN(JSON_CHARS, host),
    ORIGIN(JSON_CHARS, boot),
    ORIGIN(JSON_CHARS, job_id),
    ORIGIN(JSON_I32, rank),
    ORIGIN(JSON_U32, world_size),
    ORIGIN(JSON_U32, restart),
    ORIGIN(JSON_CHARS, pod),
    ORIGIN(JSON_CHARS, namespace),
    ORIGIN(JSON_I32, first_core),
    ORIGIN(JSON_CORES, visible_cores),
    JSON_MEMBER(JSON_CHARS, struct stored_origin, process_state),
    ORIGIN(JSON_U64, began_ns),
    ORIGIN(JSON_U64, ready_ns),
    ORIGIN(JSON_U64, ended_ns),
    ORIGIN(JSON_U64, interrupted_ns),
    ORIGIN(JSON_U64, dropped),
    {0},
};

void origin_put(struct json *json, const struct origin *origin) {
    struct stored_origin stored = {.origin = *origin};

    SET_STRING(stored.process_state, process_state_names[origin->state]);
    json_put_members(json, origin_members, &stored);
}

int origin_read(struct text object, struct origin *ret, struct error *error) {
    struct stored_origin stored = {.origin = ORIGIN_UNKNOWN};
    int r = json_read_members(object, origin_members, &stored, error);

    for (enum process_state state = 0; state <= PROCESS_DIED; state++)
        if (streq(stored.process_state, process_state_names[state]))
            stored.origin.state = state;
    if (r == 0)
        *ret = stored.origin;
    return r;
}
