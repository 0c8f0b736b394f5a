/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl run: preloads the relay and becomes the command, whose signals, terminal and exit status
 * are therefore its own. */
#include "client/ctl/relays.h"
#include "client/ctl/verb.h"
#include "client/producer/sandbox.h"
#include "client/relay/settings.h"
#include "common/base/io.h"

#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>

/* As in the shell. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static const char *values[SETTING_COUNT];

static const char *flag_setting(const char *value, void *target) {
    const char **slot = target;
    const struct setting *setting = &relay_setting_table[slot - values];
    struct relay_settings scratch;

    *slot = value;
    return setting->parse(text_of(value), &scratch) ? NULL : setting->expected;
}

/* Variables that were set already are checked too, while there is still someone to tell. */
static int export_settings(struct error *error) {
    struct relay_settings settings;

    for (size_t i = 0; i < SETTING_COUNT; i++)
        if (values[i] && setenv(relay_setting_table[i].variable, values[i], 1) < 0)
            return -errno;
    if (relay_settings_load(&settings, error) < 0)
        return -EUSAGE;
    for (size_t i = 0; i < settings.filter.types.named_count; i++)
        if (!newer_type_find(text_of(settings.filter.types.named[i].name)))
            notice("'%s' is not a type that this release knows; it matches only events of that very name",
                   PRINTABLE(text_of(settings.filter.types.named[i].name)));
    return 0;
}

/* The job may change its directory before it initialises libnrt. */
static int export_runtime_dir(void) {
    CLEANUP(freep) char *absolute = runtime_dir()[0] == '/' ? NULL : realpath(runtime_dir(), NULL);

    return absolute && setenv("NRT_TRACE_DIR", absolute, 1) < 0 ? -errno : 0;
}

/* The relay goes first, because libnrt itself may be among the others. */
static int export_preload(struct error *error) {
    const char *others = getenv("LD_PRELOAD");
    char relay[PATH_MAX], *list;
    int r = relay_find(relay, error);

    if (r < 0)
        return r;
    if (others && strstr(others, RELAY_FILE))
        return 0;
    if (asprintf(&list, "%s%s%s", relay, others && others[0] ? ":" : "", others ? others : "") < 0)
        return -ENOMEM;
    r = setenv("LD_PRELOAD", list, 1) < 0 ? -errno : 0;
    free(list);
    return r;
}

/* The stub cannot hide from AddressSanitizer in a program that gives it all its default options. */
static int export_asan_options(void) {
    const char *others = getenv("ASAN_OPTIONS");
    CLEANUP(freep) char *options = NULL;

    if (others && strstr(others, "verify_asan_link_order"))
        return 0;
    if (asprintf(&options, "verify_asan_link_order=0:%s", others ? others : "") < 0)
        return -ENOMEM;
    return setenv("ASAN_OPTIONS", options, 1) < 0 ? -errno : 0;
}

/* A job may be allowed to write events and not to read them, so only a missing daemon is news. */
static void mention_missing_daemon(void) {
    struct sockaddr_un address;
    int r = sandbox_would_kill() ? -EPERM : socket_address(runtime_dir(), CLIENT_SOCKET, &address);
    CLEANUP(closep) int fd = r < 0 ? r : socket_connect(&address, SOCK_NONBLOCK);

    if (fd == -ENOENT || fd == -ECONNREFUSED)
        notice("nrt-traced is not running in %s; the job runs now, and is traced once the daemon starts",
               PRINTABLE(text_of(runtime_dir())));
}

static bool gains_privileges(const char *path) {
    struct stat file;

    return stat(path, &file) == 0 && ((file.st_mode & S_ISUID && file.st_uid != getuid()) ||
                                      (file.st_mode & S_ISGID && file.st_gid != getgid()) ||
                                      (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0));
}

/* The file that execvp() will take, or else the name itself. */
static const char *find_program(const char *name, char found[PATH_MAX]) {
    const char *path = getenv("PATH");
    struct text folders = text_of(path ? path : ""), folder;

    while (!strchr(name, '/') && text_split(&folders, ':', &folder))
        if (snprintf(found, PATH_MAX, "%.*s/%s", TEXT_ARG(folder), name) < PATH_MAX &&
            access(found, X_OK) == 0)
            return found;
    return name;
}

static void mention_privileges(const char *name) {
    if (gains_privileges(find_program(name, (char[PATH_MAX]){0})))
        notice(
            "the job will not be traced: %s gains privileges, so the loader ignores LD_PRELOAD; put 'run' after "
            "it, or run a copy without them",
            PRINTABLE(text_of(name)));
}

static int run_command(char **operands, struct error *error) {
    int r = export_settings(error);

    if (r == 0)
        r = export_runtime_dir();
    if (r == 0)
        r = export_preload(error);
    if (r == 0)
        r = export_asan_options();
    if (r < 0)
        return r;
    mention_missing_daemon();
    mention_privileges(operands[0]);
    if (inspect_is_enabled())
        notice("the job will not be traced: " INSPECT_REASON);

    execvp(operands[0], operands);
    r = errno;
    notice("cannot run '%s': %s", PRINTABLE(text_of(operands[0])), strerror(r));
    return r == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static const struct flag flags[] = {
    {"nc", 0, "LIST", "only these cores, as each process counts them: 0,2,4-7", flag_setting,
     &values[SETTING_NC], NULL},
    {"types", 0, "LIST", "only these event types: hardware,^cc_running", flag_setting, &values[SETTING_TYPES],
     NULL},
    {"ring-size", 0, "N", "events of each core that the daemon holds (262144)", flag_setting,
     &values[SETTING_RING_SIZE], NULL},
    {"libnrt-ring-size", 0, "N", "events of each core that libnrt holds between polls (65536)", flag_setting,
     &values[SETTING_LIBNRT_RING_SIZE], NULL},
    {"poll-interval", 0, "TIME", "how often libnrt is read, and so what kill -9 can cost (50ms)",
     flag_setting, &values[SETTING_POLL_INTERVAL], NULL},
    {0},
};

static const struct verb run = {
    .name = "run",
    .operands = "[--] COMMAND [ARGUMENT]...",
    .summary = "Run a Neuron job, unchanged, and record its events",
    .details =
        "Every process of the job that initialises libnrt is traced. Signals and the exit status are the\n"
        "command's own. Each option sets a variable: --poll-interval sets NRT_TRACE_POLL_INTERVAL.\n\n"
        "Examples:\n"
        "  nrt-tracectl run -- python train.py\n"
        "  nrt-tracectl run --types hardware --nc 0-3 -- torchrun --nproc_per_node 2 train.py\n",
    .flags = flags,
    .operands_min = 1,
    .operands_max = INT_MAX,
    .flags_first = true,
    .run = run_command,
};
REGISTER(verbs, run);
