/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/service.h"

#include "daemon/base/log.h"

#include <errno.h>
#include <systemd/sd-daemon.h>

int inheritance_take(struct inheritance *inheritance) {
    int count = sd_listen_fds_with_names(true, &inheritance->names);

    if (count <= 0)
        return count;
    inheritance->items = calloc((size_t)count, sizeof(*inheritance->items));
    if (!inheritance->items)
        return -ENOMEM;
    for (int i = 0; i < count; i++)
        inheritance->items[inheritance->count++] =
            (struct inherited){SD_LISTEN_FDS_START + i, inheritance->names[i]};
    return 0;
}

void inheritance_release(struct inheritance *inheritance) {
    for (size_t i = 0; i < inheritance->count; i++)
        closep(&inheritance->items[i].fd);
    for (char **name = inheritance->names; name && *name; name++)
        free(*name);
    free(inheritance->names);
    free(inheritance->items);
}

static void reload(const struct service *service) {
    struct error error;

    sd_notify(false, "RELOADING=1");
    if (service->reload(service->context, &error) < 0)
        LOG(LOG_ERR, "reload-failed", NULL, "%s; the settings stay as they were", error.message);
    else
        LOG(LOG_INFO, "reloaded", NULL, "reloaded the settings");
    service_ready();
}

static void on_signal(uv_signal_t *handle, int signal) {
    struct service *service = handle->data;

    if (signal == SIGHUP)
        reload(service);
    else
        service_stop(service);
}

/* It comes from the loop, so a daemon that has hung falls silent. */
static void on_watchdog(uv_timer_t *timer) {
    (void)timer;
    sd_notify(false, "WATCHDOG=1");
}

int service_open(struct service *service, uv_loop_t *loop) {
    static const int signals[ELEMENTSOF(service->signals)] = {SIGHUP, SIGINT, SIGTERM};
    uint64_t limit_us;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < ELEMENTSOF(signals); i++) {
        int r = uv_signal_init(loop, &service->signals[i]);

        service->signals[i].data = service;
        if (r < 0 || (r = uv_signal_start(&service->signals[i], on_signal, signals[i])) < 0)
            return r;
    }
    uv_timer_init(loop, &service->watchdog);
    if (sd_watchdog_enabled(false, &limit_us) > 0)
        uv_timer_start(&service->watchdog, on_watchdog, 0, timeout_ms(limit_us * NS_PER_US / 3));
    service->is_open = true;
    return 0;
}

void service_ready(void) {
    sd_notify(false, "READY=1");
}

void service_stop(struct service *service) {
    if (!TAKE(service->is_open, false))
        return;
    sd_notify(false, "STOPPING=1");
    for (size_t i = 0; i < ELEMENTSOF(service->signals); i++)
        uv_close((uv_handle_t *)&service->signals[i], NULL);
    uv_close((uv_handle_t *)&service->watchdog, NULL);
    service->stop(service->context);
}
