/* SPDX-License-Identifier: Apache-2.0 */
/* Serves /metrics over HTTP, since Prometheus cannot scrape a Unix socket. */
#pragma once

#include "daemon/monitor/monitor.h"

struct http;

/* `address` is a valid MetricsListen. */
int http_open(struct http **ret, uv_loop_t *loop, const char *address, struct monitor *monitor,
              struct error *error);

/* Accepts NULL. */
void http_close(struct http *http);
