/* SPDX-License-Identifier: Apache-2.0 */
#include "common/base/variable.h"

#include "common/base/macro.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>

/* Far more than our variables hold. It ends with an empty entry. */
static char saved[16384];

static void read_saved(void) {
    CLEANUP(closep) int fd = open(SAVED_VARIABLES_PATH, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd >= 0 && read(fd, saved, sizeof(saved) - 2) < 0)
        saved[0] = '\0';
}

const char *variable_get(const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *own = secure_getenv(name);
    size_t size = strlen(name);

    if (own || getenv(CONTAINER_VARIABLE) || getauxval(AT_SECURE))
        return own;
    pthread_once(&once, read_saved);
    for (const char *entry = saved; entry[0]; entry += strlen(entry) + 1)
        if (strncmp(entry, name, size) == 0 && entry[size] == '=')
            return entry + size + 1;
    return NULL;
}
