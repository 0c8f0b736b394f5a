/* SPDX-License-Identifier: Apache-2.0 */
/* The checks of nrt-trace's own parts, and of the driver. */
#include "analysis/model/job-key.h"
#include "client/ctl/doctor/check.h"
#include "client/ctl/relays.h"
#include "client/ctl/selection.h"
#include "client/relay/settings.h"
#include "common/base/io.h"
#include "common/base/show.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>

static void fall_short(struct result *result, enum outcome outcome, const char *detail, const char *next) {
    result_set(result, outcome, "%s", detail);
    result->next = next;
}

static void add_private(struct result *result, const char *text) {
    buffer_printf(&result->private_detail, "%s", PRINTABLE(text_of(text)));
}

void check_daemon(const struct subject *subject, struct result *result) {
    if (!subject->status) {
        fall_short(result, OUTCOME_FAILED, "nrt-traced cannot be reached",
                   "Once that is mended, run this again. 'journalctl -u nrt-traced' has the daemon's log.");
        buffer_printf(&result->private_detail, "%s", subject->no_status.message);
    } else if (!streq(reply_string(subject->status, "version"), PACKAGE_VERSION)) {
        fall_short(result, OUTCOME_FAILED, "nrt-traced is of another release than " PACKAGE_VERSION,
                   "Run 'sudo systemctl restart nrt-traced'. Jobs go on, and keep their events.");
        add_private(result, reply_string(subject->status, "version"));
    } else
        result_set(result, OUTCOME_OK, "nrt-traced " PACKAGE_VERSION ", up %s",
                   SHOW_DURATION(reply_u64(subject->status, "uptime_ns")));
}

static bool has_daemon(const struct subject *subject, struct result *result) {
    if (!subject->status)
        result_set(result, OUTCOME_NOT_CHECKED, "it needs the daemon");
    return subject->status;
}

/* NULL, with the reason in the result, if the daemon does not tell. */
static const char *setting_of(const struct subject *subject, const char *name, struct result *result) {
    yajl_val settings = reply_member(subject->status, "settings");

    if (has_daemon(subject, result) && !settings)
        result_set(result, OUTCOME_NOT_CHECKED, "only root and the group nrt-trace may see this");
    return settings ? reply_string(settings, name) : NULL;
}

void check_access(const struct subject *subject, struct result *result) {
    struct sockaddr_un address;

    if (!has_daemon(subject, result))
        return;
    if (socket_address(runtime_dir(), PRODUCER_SOCKET, &address) < 0 ||
        faccessat(AT_FDCWD, address.sun_path, W_OK, AT_EACCESS) < 0)
        fall_short(
            result, OUTCOME_FAILED, "your jobs cannot reach " PRODUCER_SOCKET,
            "Check its mode, and 'systemctl status nrt-traced-producer.socket'. A container must mount its folder.");
    else if (connection_is_confined())
        fall_short(result, OUTCOME_LIMITED, "you can trace your jobs, and see only those",
                   "To see all, run 'sudo usermod -aG nrt-trace $USER' and log in again.");
    else
        result_set(result, OUTCOME_OK, "you can trace your jobs, and see everybody's");
}

/* The relay */

static bool is_chosen(yajl_val producer) {
    return streq(reply_string(producer, "source"), "relay") &&
           (!selection()->pid || selection()->pid == reply_u64(producer, "pid")) &&
           job_id_matches(reply_string(producer, "job_id"), selection_job());
}

/* A process that has ended says nothing of the present, unless it is the last or was asked for. */
static void check_relays_at_work(yajl_val status, struct result *result) {
    yajl_val producer, last = NULL, untraced = NULL;
    uint64_t count = 0;

    REPLY_FOREACH(producer, status, "producers")
        if (is_chosen(producer)) {
            bool matters = selection_job() || !streq(reply_string(producer, "state"), "exited");

            untraced = matters && relay_reason(producer)[0] ? producer : untraced;
            last = producer;
            count++;
        }
    if (!untraced && relay_reason(last)[0])
        untraced = last;
    if (untraced) {
        fall_short(result,
                   streq(reply_string(untraced, "relay"), "failed") ? OUTCOME_FAILED : OUTCOME_LIMITED,
                   "it records nothing of a process",
                   "Remove that cause, and start the job again. 'nrt-tracectl status' lists each process.");
        buffer_printf(&result->private_detail, "pid %" PRIu64 ": ", reply_u64(untraced, "pid"));
        add_private(result, relay_reason(untraced));
    } else if (count > 0)
        result_set(result, OUTCOME_OK, "installed, and it has been in %s process%s", SHOW_COUNT(count),
                   count == 1 ? "" : "es");
    else
        result_set(result, OUTCOME_OK, "installed; no job under it is known");
}

void check_relay(const struct subject *subject, struct result *result) {
    char path[PATH_MAX];
    struct error error;

    if (relay_find(path, &error) < 0 || relay_find_hooks(path, &error) < 0) {
        fall_short(result, OUTCOME_FAILED, "its files cannot be used",
                   "No job can be traced until that is mended.");
        buffer_printf(&result->private_detail, "%s", error.message);
    } else if (inspect_is_enabled())
        fall_short(result, OUTCOME_FAILED,
                   "NEURON_RT_INSPECT_ENABLE gives libnrt's one capture to the profiler",
                   "Unset it for the jobs that you want traced.");
    else
        check_relays_at_work(subject->status, result);
}

/* Folders */

static void check_folder(const struct subject *subject, const char *key, const char *setting,
                         const char *if_off, struct result *result) {
    const char *folder = setting_of(subject, setting, result);
    const char *failure = reply_string(reply_member(subject->status, key), "error");

    if (!folder)
        return;
    if (!folder[0])
        fall_short(result, OUTCOME_LIMITED, "it is off", if_off);
    else if (failure[0])
        fall_short(
            result, OUTCOME_FAILED, "the daemon cannot write it",
            "Create it, make room, or let the daemon's user write there. Under systemd, a folder outside /var/lib/nrt-trace needs ReadWritePaths=.");
    else if (faccessat(AT_FDCWD, folder, R_OK | X_OK, AT_EACCESS) < 0)
        fall_short(result, OUTCOME_LIMITED, "it is on, but you cannot read it from here",
                   "Join the group nrt-trace, or mount the folder into this container.");
    else
        result_set(result, OUTCOME_OK, "it is on, and the daemon reports no failure");
    add_private(result, folder);
    if (failure[0])
        buffer_printf(&result->private_detail, ": %s", PRINTABLE(text_of(failure)));
}

void check_history(const struct subject *subject, struct result *result) {
    check_folder(subject, "history", "HistoryDirectory",
                 "Set HistoryDirectory in nrt-traced.conf, to ask about more than the last minutes.", result);
}

void check_spool(const struct subject *subject, struct result *result) {
    check_folder(subject, "spool", "SpoolDirectory",
                 "Set SpoolDirectory in nrt-traced.conf, to keep the events of a hang or a crash.", result);
}

/* The driver */

static size_t count_readable(const char *folder, const char *pattern) {
    CLEANUP(buffer_release) struct buffer path = {0};
    glob_t found = {0};
    size_t count = 0;

    for (const char *at = folder; *at; at++)
        buffer_printf(&path, "%s%c", strchr("\\*?[{", *at) ? "\\" : "", *at);
    buffer_printf(&path, "/%s%c", pattern, '\0');
    if (!path.failed && glob(path.data, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            count += access(found.gl_pathv[i], R_OK) == 0;
    globfree(&found);
    return count;
}

void check_driver(const struct subject *subject, struct result *result) {
    const char *folder = setting_of(subject, "DriverDirectory", result);

    if (!folder)
        return;

    size_t devices = folder[0] ? count_readable(folder, "neuron[0-9]*") : 0;
    size_t cores =
        devices ? count_readable(folder,
                                 "neuron[0-9]*/neuron_core[0-9]*/stats/{application/,}status/hw_error/total")
                : 0;
    if (devices == 0)
        fall_short(
            result, OUTCOME_LIMITED, "no Neuron device is found, so no verdict can name bad hardware",
            "On a Neuron host, run 'sudo modprobe neuron', and check DriverDirectory in nrt-traced.conf.");
    else if (cores == 0)
        fall_short(
            result, OUTCOME_FAILED,
            "the devices' error counters are not where this release looks, or may not be read",
            "Report this, with the driver's version from 'modinfo neuron'. All else works without them.");
    else
        result_set(result, OUTCOME_OK, "%zu device%s, and the error counters of %zu cores", devices,
                   PLURAL(devices), cores);
    if (result->outcome != OUTCOME_OK)
        add_private(result, folder);
}
