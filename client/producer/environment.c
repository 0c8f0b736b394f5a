/* SPDX-License-Identifier: Apache-2.0 */
#include "client/producer/environment.h"

#include "client/producer/job-id.h"
#include "common/base/variable.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define NAMESPACE_PATH "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

static int64_t number_or(struct text text, int64_t fallback) {
    uint64_t number;

    return parse_u64(text, &number) == 0 && number <= INT32_MAX ? (int64_t)number : fallback;
}

static uint32_t count_in(const char *name) {
    return (uint32_t)number_or(text_of(variable_or_empty(name)), 0);
}

static struct core_set visible_cores(void) {
    struct core_set cores = {0};

    parse_cores(text_of(variable_or_empty("NEURON_RT_VISIBLE_CORES")), &cores);
    return cores;
}

uint32_t environment_core_count(void) {
    struct core_set cores = visible_cores();
    uint32_t count = 0;

    for (uint32_t core = 0; core < CORES_MAX; core++)
        count += core_set_has(&cores, core);
    return count > 0 ? count : MIN(count_in("NEURON_RT_NUM_CORES"), CORES_MAX);
}

static bool visible_cores_rise(void) {
    struct text list = text_of(variable_or_empty("NEURON_RT_VISIBLE_CORES"));
    struct core_set cores;
    int32_t last = -1;

    for (struct text range; text_split(&list, ',', &range) && parse_cores(range, &cores) == 0;) {
        if (core_set_at(&cores, 0) <= last)
            return false;
        last = core_set_at(&cores, 0);
    }
    return true;
}

/* A container may have them under other names, but the minor number is the driver's own. */
static uint64_t own_devices(void) {
    uint64_t devices = 0;
    struct stat file;
    char path[32];

    for (unsigned number = 0; number < 64; number++) {
        snprintf(path, sizeof(path), "/dev/neuron%u", number);
        if (stat(path, &file) == 0 && S_ISCHR(file.st_mode) && minor(file.st_rdev) < 64)
            devices |= UINT64_C(1) << minor(file.st_rdev);
    }
    return devices;
}

/* PJRT's list comes first because it counts cores, as worker_gid does. Slurm's tasks are never used, for the
 * world or for the rank: they are often nodes. */
static uint32_t world_size(void) {
    struct text list = text_of(variable_or_empty("NEURON_PJRT_PROCESSES_NUM_DEVICES")), item;
    int64_t sum = 0;

    while (sum >= 0 && text_split(&list, ',', &item))
        sum = number_or(item, -1) < 0 ? -1 : sum + number_or(item, 0);
    return sum > 0 && sum <= INT32_MAX ? (uint32_t)sum : count_in("WORLD_SIZE");
}

static void read_namespace(char *out, size_t capacity) {
    CLEANUP(closep) int fd = open(NAMESPACE_PATH, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd >= 0 && read(fd, out, capacity - 1) > 0)
        out[strcspn(out, "\n")] = '\0';
}

/* The two variables are the usual names for the downward API's values. */
static void describe_pod(struct identity *identity) {
    SET_STRING(identity->pod, variable_or_empty("POD_NAME"));
    SET_STRING(identity->namespace, variable_or_empty("POD_NAMESPACE"));
    if (!variable_or_empty("KUBERNETES_SERVICE_HOST")[0])
        return;
    if (!identity->pod[0])
        gethostname(identity->pod, sizeof(identity->pod) - 1);
    if (!identity->namespace[0])
        read_namespace(identity->namespace, sizeof(identity->namespace));
}

struct lineage environment_lineage(void) {
    struct stat namespace;

    return (struct lineage){stat("/proc/self/ns/pid", &namespace) == 0 ? namespace.st_ino : 0, getpid(),
                            getppid(), getpgrp(), 0};
}

void environment_describe(struct hello *hello, struct identity *identity, struct placement *placement) {
    *placement = (struct placement){visible_cores(), own_devices(), !visible_cores_rise(), 0};
    SET_STRING(hello->name, program_invocation_short_name);
    SET_STRING(hello->tag, variable_or_empty("NEURON_PROCESS_TAG"));
    hello->first_core = core_set_at(&placement->visible, 0);
    hello->lineage = environment_lineage();

    *identity = (struct identity){
        .rank = (int32_t)number_or(text_of(variable_or_empty("RANK")), -1),
        .world_size = world_size(),
        .restart = count_in("TORCHELASTIC_RESTART_COUNT") + count_in("SLURM_RESTART_COUNT"),
    };
    job_id_describe(identity);
    SET_STRING(identity->step, variable_or_empty("SLURM_STEP_ID"));
    describe_pod(identity);
}
