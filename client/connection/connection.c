/* SPDX-License-Identifier: Apache-2.0 */
#include "client/connection/connection.h"

#include "common/base/io.h"
#include "common/json/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#define ANSWER_WAIT_MS 5000
#define LOOK_MS 250
#define READ_SIZE (256 * KIB)
#define ERROR_HEAD TEXT("{\"error\":")

static int explain_connect(int r, const char *path, struct error *error) {
    const char *shown = PRINTABLE(text_of(path));

    if (r == -ENOENT || r == -ECONNREFUSED || r == -ENOTDIR)
        return error_set(error, r,
                         "no daemon is listening on %s. Start it with 'systemctl start nrt-traced', or set "
                         "NRT_TRACE_DIR to the --runtime-dir of the one that you run",
                         shown);
    if (r == -EAGAIN)
        return error_set(error, r, "the daemon takes no connections on %s: it is stopped or stuck", shown);
    if (r == -EACCES || r == -EPERM)
        return error_set(error, r,
                         "no permission to use %s. Run as root, or join the group with 'sudo usermod -aG "
                         "nrt-trace $USER' and log in again",
                         shown);
    return error_set(error, r, "cannot connect to %s: %s", shown, strerror(-r));
}

static bool may_use(const char *name) {
    struct sockaddr_un address;

    return socket_address(runtime_dir(), name, &address) == 0 &&
           faccessat(AT_FDCWD, address.sun_path, W_OK, AT_EACCESS) == 0;
}

bool connection_is_confined(void) {
    return !may_use(CLIENT_SOCKET) && may_use(USER_SOCKET);
}

static int open_with(struct connection *connection, int flags, struct error *error) {
    struct sockaddr_un address;
    int r = socket_address(runtime_dir(), connection_is_confined() ? USER_SOCKET : CLIENT_SOCKET, &address);

    if (r < 0)
        return error_set(error, r, "NRT_TRACE_DIR is too long for a socket's path; use a shorter folder");
    r = socket_connect(&address, flags);
    if (r < 0)
        return explain_connect(r, address.sun_path, error);
    *connection = (struct connection){.fd = r};
    return 0;
}

int connection_open(struct connection *connection, struct error *error) {
    return open_with(connection, 0, error);
}

int connection_open_now(struct connection *connection, struct error *error) {
    int r = open_with(connection, SOCK_NONBLOCK, error);

    return r == 0 && fcntl(connection->fd, F_SETFL, 0) < 0 ? -errno : r;
}

int connection_await(struct connection *connection, struct error *error) {
    pid_t pid;

    for (int waited_ms = 0; waited_ms < ANSWER_WAIT_MS; waited_ms += LOOK_MS) {
        if (poll(&(struct pollfd){.fd = connection->fd, .events = POLLIN}, 1, LOOK_MS) > 0)
            return 0;
        if (socket_peer_state(connection->fd, &pid) == 'T')
            return error_set(error, -ETIMEDOUT,
                             "the daemon (pid %d) is stopped. Continue it with 'kill -CONT %d'", pid, pid);
    }
    return error_set(
        error, -ETIMEDOUT,
        "the daemon has not answered for %d s: it is stopped or stuck. See 'systemctl status nrt-traced'",
        ANSWER_WAIT_MS / 1000);
}

void connection_close(struct connection *connection) {
    closep(&connection->fd);
    buffer_release(&connection->in);
}

static int send_all(int fd, struct text text) {
    while (text.size > 0) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(fd, text.data, text.size, MSG_NOSIGNAL));

        if (sent < 0)
            return -errno;
        text = text_skip(text, (size_t)sent);
    }
    return 0;
}

int connection_send(struct connection *connection, const struct buffer *request, struct error *error) {
    int r = request->failed ? -ENOMEM : send_all(connection->fd, buffer_text(request));

    if (r == 0)
        r = send_all(connection->fd, (struct text){"", 1});
    /* A daemon that has hung up has usually said why, and the next read brings that. */
    if (r < 0 && r != -EPIPE && r != -ECONNRESET)
        return error_set(error, r, "cannot send to the daemon: %s", strerror(-r));
    return 0;
}

struct text connection_unread(const struct connection *connection) {
    return text_skip(buffer_text(&connection->in), connection->taken);
}

static int fill(struct connection *connection, struct error *error) {
    buffer_consume(&connection->in, TAKE(connection->taken, 0));

    char *end = buffer_reserve(&connection->in, READ_SIZE);
    if (!end)
        return error_set(error, -ENOMEM, "out of memory");

    ssize_t size = TEMP_FAILURE_RETRY(read(connection->fd, end, READ_SIZE));
    if (size < 0 && errno != ECONNRESET)
        return error_set(error, -errno, "cannot read from the daemon: %s", strerror(errno));
    if (size <= 0)
        return error_set(error, -ECONNRESET,
                         "the daemon hung up: it has stopped, or this reader stalled. Its log says which");
    buffer_commit(&connection->in, end + size);
    return 0;
}

static struct text member(struct text object, struct text quoted_key) {
    struct json_members members = json_members(object);

    for (struct text key, value; json_members_next(&members, &key, &value) > 0;)
        if (text_equal(key, quoted_key))
            return value;
    return TEXT("\"\"");
}

static int take_error(struct text reply, struct error *error) {
    struct text message = member(member(reply, TEXT("\"error\"")), TEXT("\"message\""));
    char scratch[4 * KIB];

    if (message.data[0] == '"' && message.size <= sizeof(scratch))
        message = json_unquote(message, scratch);
    text_printable(error->message, sizeof(error->message), message);
    return -EREMOTEIO;
}

/* Also true of a text that is too short to tell. */
static bool may_be_error(struct text text) {
    return memcmp(text.data, ERROR_HEAD.data, MIN(text.size, ERROR_HEAD.size)) == 0;
}

int connection_read(struct connection *connection, struct text *ret, struct error *error) {
    for (int r = 0; r == 0; r = fill(connection, error)) {
        if (connection->taken == connection->in.size)
            continue;

        struct text part = connection_unread(connection);
        const char *end = memchr(part.data, '\0', part.size);
        bool failure = !connection->in_reply && may_be_error(part);

        if (failure && !end)
            continue;
        *ret = end ? text_between(part.data, end) : part;
        connection->taken += ret->size + (end != NULL);
        connection->in_reply = !end;
        return failure ? take_error(*ret, error) : !end;
    }
    return connection->in.failed ? -ENOMEM : -ECONNRESET;
}

int connection_receive(struct connection *connection, struct buffer *reply, struct error *error) {
    buffer_clear(reply);
    for (int more = 1; more;) {
        struct text part;

        more = connection_read(connection, &part, error);
        if (more < 0)
            return more;
        buffer_append(reply, part);
    }
    buffer_append_char(reply, '\0');
    if (reply->failed)
        return error_set(error, -ENOMEM, "out of memory");
    reply->size--;
    return 0;
}

int connection_ask(struct connection *connection, const struct buffer *request, struct error *error) {
    int r = connection_open_now(connection, error);

    if (r == 0)
        r = connection_send(connection, request, error);
    return r < 0 ? r : connection_await(connection, error);
}

int connection_read_more(struct connection *connection, struct text *bytes, struct error *error) {
    connection->taken = connection->in.size - bytes->size;

    int r = fill(connection, error);
    *bytes = connection_unread(connection);
    return r;
}
