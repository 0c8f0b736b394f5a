/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/store/state.h"

#include "common/shm/region.h"
#include "daemon/base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

static const struct state_header current = {.magic = STATE_MAGIC, .version = STATE_VERSION};

int state_create(const char *name, size_t size) {
    CLEANUP(closep) int fd = sealed_memfd(name, size);

    if (fd >= 0 && pwrite(fd, &current, sizeof(current), 0) < 0)
        return -errno;
    return TAKE_FD(fd);
}

int state_map(int fd, size_t size, void *ret) {
    struct state_header header;
    struct stat file;

    if (fstat(fd, &file) < 0 || (size_t)file.st_size != size ||
        pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
        memcmp(&header, &current, sizeof(header)) != 0)
        return -EBADF;

    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    memcpy(ret, &memory, sizeof(memory));
    return 0;
}

static void notify(const char *order, const char *name, uint64_t id, const int *fd) {
    char message[512];

    snprintf(message, sizeof(message), "%s\nFDNAME=%s%.0" PRIu64, order, name, id);

    int r = sd_pid_notify_with_fds(0, 0, message, fd, fd != NULL);
    if (r < 0)
        LOG(LOG_WARNING, "fd-store-failed", NULL, "cannot update systemd's fd store: %s", strerror(-r));
}

void state_keep(const char *name, uint64_t id, int fd) {
    notify("FDSTORE=1\nFDPOLL=0", name, id, &fd);
}

void state_forget(const char *name, uint64_t id) {
    notify("FDSTOREREMOVE=1", name, id, NULL);
}
