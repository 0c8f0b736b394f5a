/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/server/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#define GROUP "nrt-trace"
#define NO_GROUP ((gid_t)-1)

/* By the name of its file, since whoever passes it need not know our folder or give it a name. */
static int take_inherited(struct inherited *inherited, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++) {
        struct sockaddr_storage address = {0};

        if (inherited[i].fd >= 0 && sd_is_socket_unix(inherited[i].fd, SOCK_STREAM, 1, NULL, 0) > 0 &&
            getsockname(inherited[i].fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) == 0 &&
            streq(basename(((struct sockaddr_un *)&address)->sun_path), name))
            return TAKE_FD(inherited[i].fd);
    }
    return -1;
}

static int taken(const char *folder, struct error *error) {
    return error_set(error, -EADDRINUSE,
                     "another nrt-traced is already running in %s; stop it, or choose another --runtime-dir",
                     PRINTABLE(text_of(folder)));
}

/* Any user may produce, so each folder on the way is open to all, whatever the umask. */
static void make_folders(const char *folder) {
    char path[sizeof(struct sockaddr_un)];
    mode_t mask = umask(0);

    for (size_t size = 1; size <= strlen(folder); size++)
        if (folder[size] == '/' || folder[size] == '\0') {
            snprintf(path, sizeof(path), "%.*s", (int)size, folder);
            if (mkdir(path, 0755) < 0 && errno != EEXIST)
                break;
        }
    umask(mask);
}

static int lock_folder(struct sockets *sockets, const char *folder, struct error *error) {
    char path[2 * sizeof(struct sockaddr_un)];

    make_folders(folder);
    snprintf(path, sizeof(path), "%s/daemon.lock", folder);
    sockets->lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (sockets->lock < 0)
        return error_set(error, -errno, "cannot use the folder %s: %s; choose another with --runtime-dir",
                         PRINTABLE(text_of(folder)), strerror(errno));
    return flock(sockets->lock, LOCK_EX | LOCK_NB) < 0 ? taken(folder, error) : 0;
}

/* A daemon under systemd holds no lock, and shows only by its sockets. */
static int remove_stale(const struct sockaddr_un *address) {
    CLEANUP(closep) int probe = socket_connect(address, SOCK_NONBLOCK);
    struct stat file;

    if (probe >= 0 || probe == -EAGAIN)
        return -EADDRINUSE;
    if (lstat(address->sun_path, &file) < 0)
        return 0;
    if (!S_ISSOCK(file.st_mode))
        return -EEXIST;
    return unlink(address->sun_path) < 0 ? -errno : 0;
}

static int listen_at(const struct sockaddr_un *address, mode_t mode, gid_t group) {
    CLEANUP(closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    mode_t mask = umask(~mode & 0777);
    int r = fd < 0 ? -1 : bind(fd, (const struct sockaddr *)address, sizeof(*address));

    umask(mask);
    if (r < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    if (group != NO_GROUP && lchown(address->sun_path, (uid_t)-1, group) == 0 &&
        chmod(address->sun_path, mode | 0060) < 0)
        return -errno;
    return TAKE_FD(fd);
}

static int make_socket(struct sockets *sockets, const char *runtime, const char *folder, const char *name,
                       mode_t mode, gid_t group, struct error *error) {
    struct sockaddr_un *address = &sockets->made[sockets->made_count];

    if (socket_address(folder, PRODUCER_SOCKET, address) < 0 || socket_address(folder, name, address) < 0)
        return error_set(error, -ENAMETOOLONG, "the folder %s is too long for a socket's path of %zu bytes",
                         PRINTABLE(text_of(folder)), sizeof(address->sun_path) - 1);

    int r = sockets->lock < 0 ? lock_folder(sockets, runtime, error) : 0;
    if (r < 0)
        return r;
    make_folders(folder);
    r = remove_stale(address);
    if (r == 0)
        r = listen_at(address, mode, group);
    if (r == -EADDRINUSE)
        return taken(folder, error);
    if (r < 0)
        return error_set(error, r, "cannot listen on %s: %s", PRINTABLE(text_of(address->sun_path)),
                         strerror(-r));
    sockets->made_count++;
    return r;
}

/* user.sock stays out of the producers' folder, because the pods that mount that may all have one uid. */
static int make_readers_sockets(struct sockets *sockets, const char *runtime, struct error *error) {
    const struct group *group = getgrnam(GROUP);

    sockets->client =
        make_socket(sockets, runtime, runtime, CLIENT_SOCKET, 0600, group ? group->gr_gid : NO_GROUP, error);
    if (sockets->client >= 0 && sockets->user < 0)
        sockets->user = make_socket(sockets, runtime, runtime, USER_SOCKET, 0666, NO_GROUP, error);
    return sockets->client < 0 ? sockets->client : MIN(sockets->user, 0);
}

int sockets_open(struct sockets *sockets, const struct socket_folders *folders, struct inherited *inherited,
                 size_t count, struct error *error) {
    const char *runtime = folders->runtime, *shared = folders->producer ? folders->producer : runtime;

    sockets->producer = take_inherited(inherited, count, PRODUCER_SOCKET);
    sockets->client = take_inherited(inherited, count, CLIENT_SOCKET);
    sockets->user = take_inherited(inherited, count, USER_SOCKET);

    if (sockets->producer < 0)
        sockets->producer = make_socket(sockets, runtime, shared, PRODUCER_SOCKET, 0666, NO_GROUP, error);
    if (sockets->producer < 0)
        return sockets->producer;
    return sockets->client < 0 ? make_readers_sockets(sockets, runtime, error) : 0;
}

void sockets_release(struct sockets *sockets) {
    while (sockets->made_count > 0)
        unlink(sockets->made[--sockets->made_count].sun_path);
    closep(&sockets->producer);
    closep(&sockets->client);
    closep(&sockets->user);
    closep(&sockets->lock);
}
