/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/base/log.h"

#include "common/base/clock.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#define BURST 20U
#define BURST_NS (10 * NS_PER_SEC)

static bool to_journal;

void log_open(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    char ours[64];
    struct stat file;

    if (!stream || fstat(STDERR_FILENO, &file) < 0)
        return;
    snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    to_journal = streq(stream, ours);
}

static void emit(const char *event, int priority, const struct ucred *peer, const char *message) {
    if (!to_journal)
        fprintf(stderr, "nrt-traced: %s\n", message);
    else if (peer)
        sd_journal_send("MESSAGE=%s", message, "PRIORITY=%d", priority, "NRT_TRACE_EVENT=%s", event,
                        "NRT_TRACE_PID=%d", peer->pid, "NRT_TRACE_UID=%u", peer->uid, NULL);
    else
        sd_journal_send("MESSAGE=%s", message, "PRIORITY=%d", priority, "NRT_TRACE_EVENT=%s", event, NULL);
}

void log_write(struct log_site *site, int priority, const struct ucred *peer, const char *format, ...) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    char message[2 * KIB];
    va_list arguments;

    if (now - site->window_ns >= BURST_NS) {
        if (site->count > BURST) {
            snprintf(message, sizeof(message), "%" PRIu64 " '%s' messages were suppressed",
                     site->count - BURST, site->event);
            emit(site->event, priority, NULL, message);
        }
        *site = (struct log_site){site->event, now, 0};
    }
    if (++site->count > BURST)
        return;

    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    emit(site->event, priority, peer, message);
}
