/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/cgroup.h"

#include "client/relay/stacks/proc.h"
#include "common/base/macro.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

static bool read_level(int fd, uint64_t *ret_ns, bool *ret_has_quota) {
    const char *text = proc_reread(fd, (char[1024]){0}, 1024).data, *periods = strstr(text, "nr_periods ");
    const char *v2 = strstr(text, "throttled_usec "), *v1 = strstr(text, "throttled_time ");

    if (!periods || (!v1 && !v2))
        return false;
    *ret_ns = proc_number(proc_word(text_of(v2 ? v2 : v1), 1)) * (v2 ? 1000 : 1);
    *ret_has_quota = proc_number(proc_word(text_of(periods), 1)) > 0;
    return true;
}

/* A cgroup near the root is dear to read, so only the innermost is followed without a quota. */
static void add_level(struct quota *quota, const char *mount, const char *controller, struct text path) {
    char name[PATH_MAX];
    uint64_t throttled_ns;
    bool has_quota;

    snprintf(name, sizeof(name), "%s%s%.*s/cpu.stat", mount, controller, TEXT_ARG(path));

    CLEANUP(closep) int fd = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (read_level(fd, &throttled_ns, &has_quota) && (has_quota || quota->count == 0))
        quota->levels[quota->count++] = (struct quota_level){TAKE(fd, -1), throttled_ns};
}

/* A container may see its own cgroup as the root, under a path that is the host's. */
static void add_levels(struct quota *quota, const char *root, const char *controller, struct text path) {
    for (const char *end = path.data + (path.size > 1 ? path.size : 0);
         end && quota->count < QUOTA_LEVELS_MAX; end = memrchr(path.data, '/', (size_t)(end - path.data)))
        add_level(quota, root, controller, text_between(path.data, end));
}

static bool lists_cpu(struct text controllers) {
    for (struct text item; text_split(&controllers, ',', &item);)
        if (text_equal(item, TEXT("cpu")))
            return true;
    return false;
}

void quota_close(struct quota *quota) {
    while (quota->count > 0)
        closep(&quota->levels[--quota->count].fd);
}

/* Each line is ID:CONTROLLERS:PATH, and version 2 has no controllers. */
void quota_open(struct quota *quota, const char *root, struct text lines) {
    struct text id, controllers;

    quota_close(quota);
    for (struct text line; quota->count == 0 && text_split(&lines, '\n', &line);)
        if (text_split(&line, ':', &id) && text_split(&line, ':', &controllers) && line.size > 0 &&
            (controllers.size == 0 || lists_cpu(controllers)))
            add_levels(quota, root, controllers.size == 0 ? "" : "/cpu", line);
}

bool quota_take(struct quota *quota, uint64_t *ret_ns) {
    bool is_known = false, has_quota;
    uint64_t now_ns;

    *ret_ns = 0;
    for (struct quota_level *level = quota->levels; level < quota->levels + quota->count; level++)
        if (read_level(level->fd, &now_ns, &has_quota)) {
            uint64_t rise_ns = saturating_sub(now_ns, TAKE(level->throttled_ns, now_ns));

            *ret_ns = MAX(*ret_ns, rise_ns);
            is_known = true;
        }
    return is_known;
}
