/* SPDX-License-Identifier: Apache-2.0 */
/* The last resort for an id is NEURON_RT_ROOT_COMM_ID. A loopback address there, as in the frameworks'
 * defaults, is the same for unrelated jobs. It gets a suffix: the hash of what only this job's ranks share.
 */
#include "client/producer/job-id.h"

#include "common/base/buffer.h"
#include "common/base/hash.h"
#include "common/base/variable.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

struct task {
    pid_t pid; /* 0 if it is outside our pid namespace */
    uint64_t started;
    bool is_shell;
};

static bool is_loopback(const char *address) {
    static const char *const prefixes[] = {"localhost:", "localhost.", "127.", "0.0.0.0", "::1", "[::1]"};

    for (size_t i = 0; i < ELEMENTSOF(prefixes); i++)
        if (text_starts_with(text_of(address), text_of(prefixes[i])))
            return true;
    return streq(address, "localhost");
}

/* `out` is zeroed, and stays so if the file cannot be read. */
static const char *read_small(const char *path, char *out, size_t capacity) {
    CLEANUP(closep) int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd >= 0 && read(fd, out, capacity - 1) > 0 ? out : "";
}

static struct task task_of(pid_t pid) {
    struct task task = {.pid = pid};
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/stat", pid);

    const char *stat = read_small(path, (char[1024]){0}, 1024), *field = strrchr(stat, ')');
    task.is_shell = field && field - stat >= 2 && strncmp(field - 2, "sh", 2) == 0;
    /* The name is the second field, and the time of the start the twenty-second. */
    for (int number = 2; field && number < 22; number++)
        field = strchr(field + 1, ' ');
    if (field)
        parse_u64((struct text){field + 1, strcspn(field + 1, " ")}, &task.started);
    return task;
}

/* Ranks and a server's workers are children of one launcher. What a shell or a service manager starts, with
 * no sign of peers, is a job by itself. */
static struct task find_launcher(bool has_peers) {
    struct task parent = task_of(getppid());
    bool is_worker = parent.pid != 0 && !parent.is_shell && getpgid(parent.pid) == getpgrp();

    return has_peers || is_worker ? parent : task_of(getpid());
}

static void put_namespace(struct buffer *out, const char *path) {
    char name[64];
    ssize_t size = readlink(path, name, sizeof(name));

    buffer_append(out, (struct text){name, size > 0 ? (size_t)size : 0});
}

/* Whose loopback it is. */
static void put_network(struct buffer *out) {
    char host[256] = "";

    gethostname(host, sizeof(host) - 1);
    buffer_printf(out, "%s %s", host, read_small("/proc/sys/kernel/random/boot_id", (char[64]){0}, 64));
    put_namespace(out, "/proc/self/ns/net");
}

static void put_launcher(struct buffer *out, struct task launcher) {
    buffer_printf(out, " %d %" PRIu64, launcher.pid, launcher.started);
    if (launcher.pid != 0)
        put_namespace(out, "/proc/self/ns/pid");
}

/* Each torchrun makes a folder of its own, FOLDER/attempt_N/RANK/error.json, and keeps it through restarts.
 * Empty unless that torchrun has all the job's ranks. */
static struct text torchrun_folder(void) {
    const char *file = variable_or_empty("TORCHELASTIC_ERROR_FILE"), *end = file;

    if (streq(variable_or_empty("GROUP_WORLD_SIZE"), "1"))
        for (const char *at = file; (at = strstr(at, "/attempt_")); at++)
            end = at;
    return text_between(file, end);
}

/* A job holds its MASTER_PORT while it runs, so that finds its ranks however they were started. The next job
 * often takes the same port. */
static uint64_t hash_launch(bool has_peers) {
    const char *master = variable_or_empty("MASTER_ADDR"), *port = variable_or_empty("MASTER_PORT");
    bool has_master = has_peers && master[0] && port[0];
    CLEANUP(buffer_release) struct buffer shared = {0};

    if (!has_master || is_loopback(master))
        put_network(&shared);
    if (has_master)
        buffer_printf(&shared, " %s:%s %.*s", is_loopback(master) ? "" : master, port,
                      TEXT_ARG(torchrun_folder()));
    else
        put_launcher(&shared, find_launcher(has_peers));
    return shared.failed ? 0 : siphash13((uint64_t[2]){0}, shared.data, shared.size);
}

static const char *given_id(void) {
    const char *run = variable_or_empty("TORCHELASTIC_RUN_ID");
    const char *const candidates[] = {variable_or_empty("NRT_TRACE_JOB"), variable_or_empty("SLURM_JOB_ID"),
                                      streq(run, "none") ? "" : run};

    for (size_t i = 0; i < ELEMENTSOF(candidates); i++)
        if (candidates[i][0])
            return candidates[i];
    return NULL;
}

/* After a dot, the suffix is like a Slurm step: --job with the address alone chooses all such jobs. */
void job_id_describe(struct identity *identity) {
    const char *given = given_id(), *root = variable_or_empty("NEURON_RT_ROOT_COMM_ID");
    bool has_peers = identity->world_size > 0 ? identity->world_size > 1 : identity->rank >= 0;

    if (given || !is_loopback(root))
        SET_STRING(identity->job_id, given ? given : root);
    else
        snprintf(identity->job_id, sizeof(identity->job_id), "%.100s.%012" PRIx64, root,
                 hash_launch(has_peers) >> 16);
}
