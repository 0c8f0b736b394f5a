/* SPDX-License-Identifier: Apache-2.0 */
/* A process's one capture, which is a private cursor on a connection to the daemon. */
#include "client/connection/connection.h"
#include "client/sys-trace/options.h"
#include "common/trace/writer.h"

#include <errno.h>
#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    bool started;
    uint64_t pid; /* 0 for all */
    bool host_clock;
    nrt_sys_trace_config_t config;
    struct connection connection; /* closed after a failure, until the next fetch */
} capture = {.connection.fd = -1};

/* A child that used its parent's connection would take its parent's replies. Another thread may have been
 * in the middle of a call, so the lock and the buffer are not to be trusted either. */
static void forget_in_child(void) {
    closep(&capture.connection.fd);
    capture.connection = CONNECTION_INIT;
    capture.started = false;
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void watch_fork(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

static NRT_STATUS failed(int r, NRT_STATUS status) {
    errno = -r;
    return r == -ENOMEM ? NRT_RESOURCE : status;
}

static int exchange(const struct buffer *request, struct buffer *reply) {
    struct error error;
    int r = connection_send(&capture.connection, request, &error);

    if (r == 0)
        r = connection_receive(&capture.connection, reply, &error);
    if (r < 0)
        connection_close(&capture.connection);
    return r;
}

static int open_cursor(void) {
    CLEANUP(buffer_release) struct buffer request = {0}, reply = {0};
    struct error error;
    int r = connection_open(&capture.connection, &error);

    buffer_append(&request, TEXT("{\"command\":\"open_cursor\",\"from\":\"now\"}"));
    return r < 0 ? r : exchange(&request, &reply);
}

static int selected_pid(uint64_t *ret) {
    const char *value = secure_getenv("NRT_TRACE_PID");

    *ret = 0;
    if (!value || !*value)
        return 0;
    return parse_u64(text_of(value), ret) < 0 || *ret == 0 || *ret > INT32_MAX ? -EINVAL : 0;
}

static int selected_clock(bool *ret_host) {
    const char *value = secure_getenv("NRT_TRACE_CLOCK");

    *ret_host = value && streq(value, "host");
    return *ret_host || !value || !*value || streq(value, "device") ? 0 : -EINVAL;
}

static NRT_STATUS start(const nrt_sys_trace_config_t *config) {
    if (capture.started)
        return failed(-EALREADY, NRT_FAILURE);
    if (selected_pid(&capture.pid) < 0 || selected_clock(&capture.host_clock) < 0)
        return failed(-EINVAL, NRT_INVALID);

    int r = open_cursor();
    if (r < 0)
        return failed(r, NRT_UNINITIALIZED);
    if (config)
        capture.config = *config;
    else
        nrt_sys_trace_config_set_defaults(&capture.config);
    capture.started = true;
    return NRT_SUCCESS;
}

static int fetch_document(const nrt_sys_trace_fetch_options_t *options, struct buffer *document) {
    CLEANUP(buffer_release) struct buffer request = {0};
    struct json json = {.out = &request};

    json_object(&json, NULL);
    json_string(&json, "command", "fetch");
    if (capture.pid)
        json_u64(&json, "pid", capture.pid);
    if (capture.host_clock)
        json_string(&json, "clock", "host");
    if (!options_to_json(&capture.config, options, &json)) {
        buffer_printf(document, DOCUMENT_HEAD DOCUMENT_TAIL);
        return document->failed ? -ENOMEM : 0;
    }
    json_end_object(&json);

    int r = capture.connection.fd < 0 ? open_cursor() : 0;
    return r < 0 ? r : exchange(&request, document);
}

static NRT_STATUS fetch(char **buffer, size_t *size, const nrt_sys_trace_fetch_options_t *options) {
    CLEANUP(buffer_release) struct buffer document = {0};

    if (!capture.started)
        return failed(-ENOTCONN, NRT_UNINITIALIZED);

    int r = fetch_document(options, &document);
    if (r < 0)
        return failed(r, NRT_FAILURE);
    *size = document.size;
    *buffer = TAKE_PTR(document.data);
    return NRT_SUCCESS;
}

EXPORT NRT_STATUS nrt_sys_trace_start(nrt_sys_trace_config_t *config) {
    pthread_mutex_lock(&lock);
    NRT_STATUS status = start(config);
    pthread_mutex_unlock(&lock);
    return status;
}

EXPORT NRT_STATUS nrt_sys_trace_stop(void) {
    pthread_mutex_lock(&lock);
    connection_close(&capture.connection);
    capture.started = false;
    pthread_mutex_unlock(&lock);
    return NRT_SUCCESS;
}

EXPORT NRT_STATUS nrt_sys_trace_fetch_events(char **buffer, size_t *written_size,
                                             const nrt_sys_trace_fetch_options_t *options) {
    static const nrt_sys_trace_fetch_options_t defaults;

    if (!buffer || *buffer || !written_size)
        return failed(-EINVAL, NRT_INVALID);

    pthread_mutex_lock(&lock);
    NRT_STATUS status = fetch(buffer, written_size, options ? options : &defaults);
    pthread_mutex_unlock(&lock);
    return status;
}

EXPORT void nrt_sys_trace_buffer_free(char *buffer) {
    free(buffer);
}
