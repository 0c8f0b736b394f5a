/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/relays.h"

#include "client/ctl/verb.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>

#define HOOKS_FILE "libnrt-trace-hooks.so"
#define REASONS_MAX 8

static int check_readable(const char *path, struct error *error) {
    if (access(path, R_OK) == 0)
        return 0;
    return error_set(error, -errno, "cannot read the relay, %s: %s; install nrt-trace again",
                     PRINTABLE(text_of(path)), strerror(errno));
}

/* A program in its build tree takes the relay that was built with it. */
int relay_find(char ret_path[PATH_MAX], struct error *error) {
    CLEANUP(freep) char *program = realpath("/proc/self/exe", NULL);

    if (program)
        snprintf(ret_path, PATH_MAX, "%s/" LT_OBJDIR RELAY_FILE, dirname(program));
    if (!program || access(ret_path, F_OK) < 0)
        snprintf(ret_path, PATH_MAX, "%s", LIBDIR "/" PACKAGE "/" RELAY_FILE);

    int r = check_readable(ret_path, error);
    if (r == 0 && strpbrk(ret_path, " :"))
        return error_set(error, -EINVAL, "LD_PRELOAD cannot name %s, which has a space or a colon; move it",
                         PRINTABLE(text_of(ret_path)));
    return r;
}

int relay_find_hooks(const char *relay, struct error *error) {
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%.*s" HOOKS_FILE, (int)(strlen(relay) - strlen(RELAY_FILE)), relay);
    return check_readable(path, error);
}

const char *relay_reason(yajl_val producer) {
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
        const char *reason = pid && pid != reply_u64(producer, "pid") ? "" : relay_reason(producer);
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
