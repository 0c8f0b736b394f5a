/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/progress.h"

#include "client/ctl/table.h"
#include "common/base/clock.h"

#define FIRST_NS (500 * NS_PER_MS)
#define INTERVAL_NS (100 * NS_PER_MS)
#define WIPE "\r\033[K"

struct progress progress_begin(const char *activity) {
    return (struct progress){
        .activity = activity,
        .due_ns = isatty(STDERR_FILENO) ? clock_ns(CLOCK_MONOTONIC) + FIRST_NS : UINT64_MAX,
    };
}

void progress_update(struct progress *progress, uint64_t events, uint64_t done, uint64_t total) {
    uint64_t now = clock_ns(CLOCK_MONOTONIC);

    if (now < progress->due_ns)
        return;
    progress->due_ns = now + INTERVAL_NS;
    progress->shown = true;
    fprintf(stderr, WIPE "%s: %s events", progress->activity, SHOW_COUNT(events));
    if (total > 0)
        fprintf(stderr, ", %.0f%%", 100.0 * (double)MIN(done, total) / (double)total);
}

void progress_end(struct progress *progress) {
    if (TAKE(progress->shown, false))
        fputs(WIPE, stderr);
}
