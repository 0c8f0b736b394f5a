/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/sysfs.h"

#include "common/base/macro.h"
#include "common/base/parse.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

static const char *const ecc_names[ECC_COUNTERS] = {"mem_ecc_uncorrected", "mem_ecc_repairable_uncorrected",
                                                    "sram_ecc_uncorrected"};
/* hw_collectives_error is left out: a core may have that for another's fault. */
static const char *const error_names[ERROR_COUNTERS] = {
    "hw_error", "hw_hbm_ue_error", "hw_repairable_hbm_ue_error", "hw_nc_ue_error", "hw_dma_abort_error"};

static int open_folder(int parent, const char *path) {
    return openat(parent, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Driver 2.31 moved these folders. */
static int open_moved(int parent, const char *path, const char *old_path) {
    int fd = open_folder(parent, path);

    return fd >= 0 ? fd : open_folder(parent, old_path);
}

static bool read_line(int folder, const char *path, char *line, size_t capacity) {
    CLEANUP(closep) int fd = openat(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, line, capacity - 1);

    line[MAX(size, 0)] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return size >= 0;
}

static uint64_t read_count(int folder, const char *path) {
    uint64_t count = COUNT_UNKNOWN;
    char line[32];

    if (read_line(folder, path, line, sizeof(line)))
        parse_u64(text_of(line), &count);
    return count;
}

static uint64_t read_total(int status, const char *name) {
    char path[64];

    snprintf(path, sizeof(path), "%s/total", name);
    return read_count(status, path);
}

static int open_numbered(int parent, const char *name, uint32_t number) {
    char path[32];

    snprintf(path, sizeof(path), "%s%u", name, number);
    return open_folder(parent, path);
}

/* "entries=1 mean=191/255(74%) ...", or words that say why there is none. */
static uint64_t read_speed(int core) {
    CLEANUP(closep) int folder = open_moved(core, "stats/hardware/ham_throttle", "stats/ham_throttle");
    char line[128];
    const char *mean =
        folder >= 0 && read_line(folder, "throttle", line, sizeof(line)) ? strstr(line, " mean=") : NULL;
    const char *end = mean ? strstr(mean, "/255") : NULL;
    uint64_t speed;

    return end && parse_u64(text_between(mean + strlen(" mean="), end), &speed) == 0 && speed <= FULL_SPEED
               ? speed
               : COUNT_UNKNOWN;
}

static void read_core(int device, uint32_t index, struct core_reading *ret) {
    CLEANUP(closep) int core = open_numbered(device, "neuron_core", index);
    CLEANUP(closep) int status = open_moved(core, "stats/application/status", "stats/status");

    for (size_t i = 0; i < ERROR_COUNTERS; i++)
        ret->errors[i] = read_total(status, error_names[i]);
    ret->timeouts = read_total(status, "timeout");
    ret->speed = read_speed(core);
}

static void read_device(int device, uint32_t core_count, struct device_reading *ret) {
    CLEANUP(closep) int ecc = open_moved(device, "health_status/ecc_counters", "stats/hardware");
    CLEANUP(closep) int health = open_moved(device, "health_status", "stats/hardware/health_status");

    for (size_t i = 0; i < ECC_COUNTERS; i++)
        ret->ecc[i] = read_count(ecc, ecc_names[i]);
    ret->has_health = read_line(health, "unhealthy_components", ret->unhealthy, sizeof(ret->unhealthy));
    for (uint32_t core = 0; core < core_count; core++)
        read_core(device, core, &ret->cores[core]);
}

/* By their folders, since only root could read core_count in some drivers. */
static uint32_t count_cores(int root, bool *ret_has_driver) {
    uint32_t count = 0;

    *ret_has_driver = root < 0 && errno == EACCES;
    for (uint32_t index = 0; root >= 0 && index < DEVICES_MAX && count == 0; index++) {
        CLEANUP(closep) int device = open_numbered(root, "neuron", index);

        *ret_has_driver |= device >= 0 || errno == EACCES;
        for (uint32_t number = 0; device >= 0 && number <= DEVICE_CORES_MAX; number++) {
            CLEANUP(closep) int core = open_numbered(device, "neuron_core", number);

            count = core >= 0 ? number + 1 : count;
        }
    }
    return count;
}

void sysfs_read(const char *directory, struct reading *ret) {
    CLEANUP(closep) int root = open_folder(AT_FDCWD, directory);
    uint32_t core_count = count_cores(root, &ret->has_driver);

    ret->device_count = ret->cores_per_device = 0;
    if (core_count == 0 || core_count > DEVICE_CORES_MAX)
        return;
    ret->cores_per_device = core_count;
    /* One that is missing keeps its place, and so do the numbers of the cores after it. */
    for (uint32_t index = 0; index < DEVICES_MAX; index++) {
        CLEANUP(closep) int device = open_numbered(root, "neuron", index);

        if (device < 0) {
            memset(&ret->devices[index], UINT8_MAX, sizeof(ret->devices[index]));
            ret->devices[index].has_health = false;
            ret->devices[index].unhealthy[0] = '\0';
            continue;
        }
        read_device(device, ret->cores_per_device, &ret->devices[index]);
        ret->device_count = index + 1;
    }
}
