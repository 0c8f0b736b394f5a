/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/http.h"

#include "daemon/loop/watch.h"
#include "daemon/monitor/figures.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>

#define CONNECTIONS_MAX 32U
#define IDLE_SECONDS 10U

struct http {
    struct watch watch; /* on a copy of the server's epoll descriptor */
    struct MHD_Daemon *server;
    struct monitor *monitor;
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, struct text body) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);

    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    /* A connection that stayed open would wake a daemon that has nothing to do. */
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");

    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **state) {
    CLEANUP(buffer_release) struct buffer page = {0};
    const struct http *http = context;

    (void)version, (void)upload, (void)upload_size, (void)state;
    if (!streq(path, "/metrics"))
        return respond(connection, MHD_HTTP_NOT_FOUND, TEXT("nrt-traced serves /metrics\n"));
    if (!streq(method, MHD_HTTP_METHOD_GET) && !streq(method, MHD_HTTP_METHOD_HEAD))
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, TEXT("use GET\n"));
    figures_to_prometheus(http->monitor, NULL, &page);
    if (page.failed)
        return respond(connection, MHD_HTTP_SERVICE_UNAVAILABLE, TEXT("the daemon is out of memory\n"));
    return respond(connection, MHD_HTTP_OK, buffer_text(&page));
}

static void serve(struct watch *watch) {
    struct http *http = CONTAINER_OF(watch, struct http, watch);
    MHD_UNSIGNED_LONG_LONG wait_ms;

    MHD_run(http->server);
    if (MHD_get_timeout(http->server, &wait_ms) == MHD_YES)
        watch_expire_in(watch, wait_ms * NS_PER_MS);
    else
        watch_never_expire(watch);
}

static void on_ready(struct watch *watch, int events) {
    (void)events;
    serve(watch);
}

static void on_closed(struct watch *watch) {
    free(CONTAINER_OF(watch, struct http, watch));
}

static int listen_at(const char *text) {
    struct sockaddr_storage address = {0};

    config_parse_address(text_of(text), &address);

    CLEANUP(closep) int fd = socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
        return -errno;
    return TAKE_FD(fd);
}

static int start(struct http *http, uv_loop_t *loop, const char *address) {
    static const struct watch_handlers handlers = {on_ready, serve, on_closed};
    int listener = listen_at(address);

    if (listener < 0)
        return listener;
    http->server = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, http, MHD_OPTION_LISTEN_SOCKET,
                                    listener, MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
                                    MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!http->server)
        return -ENOMEM;

    CLEANUP(closep)
    int events =
        fcntl(MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, F_DUPFD_CLOEXEC, 3);
    int r = events < 0 ? -errno : watch_open(&http->watch, loop, events, &handlers);
    if (r < 0) {
        MHD_stop_daemon(http->server);
        return r;
    }
    TAKE_FD(events);
    watch_want(&http->watch, UV_READABLE);
    return 0;
}

int http_open(struct http **ret, uv_loop_t *loop, const char *address, struct monitor *monitor,
              struct error *error) {
    CLEANUP(freep) struct http *http = calloc(1, sizeof(*http));
    int r = http ? start(http, loop, address) : -ENOMEM;

    if (r < 0)
        return error_set(error, r, "cannot listen on MetricsListen=%s: %s", PRINTABLE(text_of(address)),
                         strerror(-r));
    http->monitor = monitor;
    *ret = TAKE_PTR(http);
    return 0;
}

void http_close(struct http *http) {
    if (!http)
        return;
    watch_close(&http->watch);
    MHD_stop_daemon(http->server);
}
