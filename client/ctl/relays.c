/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/relays.h"

#include "client/ctl/verb.h"

#include <inttypes.h>
#include <stdio.h>

#define REASONS_MAX 8

static const char *reason_of(yajl_val producer, uint32_t pid) {
    if (pid && pid != reply_u64(producer, "pid"))
        return "";
    return streq(reply_string(producer, "relay"), "standing_by") ? "a profiler has libnrt's one capture"
                                                                 : reply_string(producer, "relay_reason");
}

/* Every rank of a job has the same reason, so each is told once. */
void explain_relays_in(yajl_val status, uint32_t pid) {
    struct {
        yajl_val latest;
        const char *reason;
        uint64_t count;
    } groups[REASONS_MAX] = {0};
    yajl_val producer;

    REPLY_FOREACH(producer, status, "producers") {
        const char *reason = reason_of(producer, pid);
        size_t i = 0;

        while (i < REASONS_MAX && groups[i].count > 0 && !streq(groups[i].reason, reason))
            i++;
        if (reason[0] && i < REASONS_MAX)
            groups[i] = (__typeof__(groups[i])){producer, reason, groups[i].count + 1};
    }
    for (size_t i = 0; i < REASONS_MAX && groups[i].count > 0; i++) {
        char others[48] = "";

        if (groups[i].count > 1)
            snprintf(others, sizeof(others), " or %" PRIu64 " more", groups[i].count - 1);
        notice("nothing is recorded of %s (pid %" PRIu64 ")%s: %s",
               PRINTABLE(text_of(reply_string(groups[i].latest, "name"))), reply_u64(groups[i].latest, "pid"),
               others, PRINTABLE(text_of(groups[i].reason)));
    }
}

void explain_relays(uint32_t pid) {
    CLEANUP(reply_release) struct reply status = {0};
    struct error ignored;

    if (reply_ask_command("status", &status, &ignored) == 0)
        explain_relays_in(status.root, pid);
}
