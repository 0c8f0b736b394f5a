/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/memory.h"

#include "client/producer/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

static ssize_t read_own(uint64_t address, void *out, size_t size) {
    struct iovec from = {(void *)address, size}, to = {out, size};

    return process_vm_readv((pid_t)thread_id(), &to, 1, &from, 1, 0);
}

/* The file comes first, because a sandbox may kill a process for a system call as rare as the other way's. */
int memory_open(struct memory *ret, int folder, bool is_own) {
    int fd = openat(folder, "mem", O_RDONLY | O_CLOEXEC);

    if (fd < 0 && !(is_own && errno == EACCES && read_own((uint64_t)&fd, &(char){0}, 1) == 1))
        return -errno;
    ret->fd = fd;
    return 0;
}

void memory_close(struct memory *memory) {
    closep(&memory->fd);
}

size_t memory_read(const struct memory *memory, uint64_t address, void *out, size_t size) {
    ssize_t r = memory->fd >= 0 ? pread(memory->fd, out, size, (off_t)address) : read_own(address, out, size);
    size_t count = r < 0 ? 0 : (size_t)r;

    memset((char *)out + count, 0, size - count);
    return count;
}
