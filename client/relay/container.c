/* SPDX-License-Identifier: Apache-2.0 */
/* Saves a container's settings for variable_get(). The chart preloads the relay into every process, so the
 * first to come here has them as Kubernetes and the image gave them. */
#include "common/base/io.h"
#include "common/base/macro.h"
#include "common/base/variable.h"

#include <fcntl.h>
#include <sys/stat.h>

static bool is_ours(struct text entry) {
    return text_starts_with(entry, TEXT("NRT_TRACE_")) || text_starts_with(entry, TEXT("POD_NAME=")) ||
           text_starts_with(entry, TEXT("POD_NAMESPACE=")) ||
           text_starts_with(entry, TEXT(CONTAINER_VARIABLE "="));
}

__attribute__((constructor)) static void save_variables(void) {
    if (!secure_getenv(CONTAINER_VARIABLE))
        return;

    CLEANUP(closep) int fd = open(SAVED_VARIABLES_PATH, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    /* Whatever the umask, a rank may log in as another user. */
    if (fd < 0 || fchmod(fd, 0644) < 0)
        return;
    for (char **entry = environ; *entry; entry++)
        if (is_ours(text_of(*entry)))
            write_all(fd, (struct text){*entry, strlen(*entry) + 1});
}
