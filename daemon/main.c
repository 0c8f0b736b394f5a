/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-traced: its flags, and the order in which its parts start and stop. */
#include "daemon/base/log.h"
#include "daemon/monitor/http.h"
#include "daemon/server/client.h"
#include "daemon/server/link.h"
#include "daemon/server/serve.h"
#include "daemon/server/sockets.h"
#include "daemon/service.h"
#include "daemon/store/lifecycle.h"

#include <errno.h>
#include <getopt.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>

#define EXIT_USAGE 2

static const char help[] =
    "Usage: nrt-traced [OPTION]...\n"
    "Records Neuron traces in shared memory, and serves them to nrt-tracectl. It stays in the foreground.\n\n"
    "      --runtime-dir DIR   where its sockets go ($NRT_TRACE_DIR, or /run/nrt-trace)\n"
    "      --producer-dir DIR  another folder for the producers' socket, to mount in containers\n"
    "      --config FILE       its settings (" SYSCONFDIR "/nrt-trace/nrt-traced.conf, if there is one)\n"
    "      --set KEY=VALUE     a setting that overrides the file; may be repeated\n"
    "      --check             only check the settings\n"
    "  -h, --help              show this help\n"
    "      --version           name this release\n\n"
    "Examples:\n"
    "  nrt-traced --runtime-dir /tmp/trace\n"
    "  nrt-traced --set SpoolDirectory=/var/lib/nrt-trace --set MetricsListen=9464\n";

struct arguments {
    struct socket_folders folders;
    bool check;
};

static const char *find_mistake(const struct arguments *arguments, bool has_operands) {
    if (has_operands)
        return "it takes no operands";
    if (!arguments->folders.runtime[0])
        return "--runtime-dir is empty";
    if (arguments->folders.producer && !arguments->folders.producer[0])
        return "--producer-dir is empty";
    return NULL;
}

/* Returns an exit status, or -1 to go on. */
static int parse_arguments(int argc, char **argv, struct arguments *arguments, struct config_source *source) {
    static const struct option options[] = {
        {"runtime-dir", required_argument, NULL, 'r'},
        {"producer-dir", required_argument, NULL, 'p'},
        {"config", required_argument, NULL, 'c'},
        {"set", required_argument, NULL, 's'},
        {"check", no_argument, NULL, 'k'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},
        {0},
    };
    int option;

    while ((option = getopt_long(argc, argv, "h", options, NULL)) >= 0 && option != '?')
        if (option == 'r')
            arguments->folders.runtime = optarg;
        else if (option == 'p')
            arguments->folders.producer = optarg;
        else if (option == 'c')
            source->path = optarg;
        else if (option == 's')
            source->overrides[source->override_count++] = optarg;
        else if (option == 'k')
            arguments->check = true;
        else
            return fputs(option == 'h' ? help : "nrt-traced " PACKAGE_VERSION "\n", stdout) < 0;
    if (option < 0) {
        const char *mistake = find_mistake(arguments, optind < argc);

        if (!mistake)
            return -1;
        fprintf(stderr, "nrt-traced: %s\n", mistake);
    }
    fputs("See 'nrt-traced --help'.\n", stderr);
    return EXIT_USAGE;
}

static int listen_at(struct daemon *daemon, const char *address, struct error *error) {
    struct http *http = NULL;
    int r = address[0] ? http_open(&http, &daemon->loop, address, &daemon->monitor, error) : 0;

    if (r == 0)
        http_close(TAKE(daemon->http, http));
    return r;
}

static int move_listener(struct daemon *daemon, const char *address, struct error *error) {
    struct error ignored;

    if (daemon->http && streq(address, daemon->config.metrics_listen))
        return 0;

    int r = listen_at(daemon, address, error);
    if (r != -EADDRINUSE || !daemon->http)
        return r;

    /* Our own listener may be what is in the way. */
    http_close(TAKE_PTR(daemon->http));
    r = listen_at(daemon, address, error);
    if (r < 0)
        listen_at(daemon, daemon->config.metrics_listen, &ignored);
    return r;
}

/* Puts new settings into effect. On failure the old ones stand. */
static int daemon_configure(struct daemon *daemon, const struct config *config, struct error *error) {
    CLEANUP(folder_unrefp) struct folder *folder = NULL;
    CLEANUP(history_dir_freep) struct history_dir *fresh = NULL;
    struct recorder *recorder = &daemon->monitor.recorder;
    bool keeps_history_dir =
        recorder->history_dir && streq(recorder->history_dir->path, config->history_directory);
    /* A reload can be refused at no cost. To refuse a start would stop the capture. */
    bool is_reload = config != &daemon->config;
    int r = folder_open(&folder, config->spool_directory, daemon->spool.folder, is_reload, error);

    if (r == 0 && !keeps_history_dir && config->history_directory[0])
        r = history_dir_open(&fresh, config->history_directory, is_reload, error);
    if (r == 0)
        r = move_listener(daemon, config->metrics_listen, error);
    if (r < 0)
        return r;

    daemon->config = *config;
    spool_configure(&daemon->spool, folder);
    recorder_configure(recorder, keeps_history_dir ? recorder->history_dir : TAKE_PTR(fresh));
    timer_restart(&daemon->timer);
    return 0;
}

static int reload(void *context, struct error *error) {
    struct daemon *daemon = context;
    struct config config;
    int r = config_load(&daemon->config_source, &config, error);

    return r < 0 ? r : daemon_configure(daemon, &config, error);
}

/* Closes everything, so that the loop ends once the spool is safe. */
static void stop(void *context) {
    struct daemon *daemon = context;

    listener_close(&daemon->producer_socket);
    listener_close(&daemon->client_socket);
    listener_close(&daemon->user_socket);
    links_close(daemon);
    clients_close(daemon);
    http_close(TAKE_PTR(daemon->http));
    timer_close(&daemon->timer);
    monitor_close(&daemon->monitor);
    evidence_close(&daemon->evidence);
    spool_close(&daemon->spool);
}

/* Each producer takes two. */
static void raise_descriptor_limit(void) {
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int start(struct daemon *daemon, struct sockets *sockets, const struct socket_folders *folders,
                 struct error *error) {
    CLEANUP(inheritance_release) struct inheritance inheritance = {0};
    struct store *store = &daemon->store;
    int r = inheritance_take(&inheritance);

    if (r == 0)
        r = sockets_open(sockets, folders, inheritance.items, inheritance.count, error);
    if (r == 0)
        r = store_restore(store, inheritance.items, inheritance.count);
    if (r < 0)
        return r;
    timer_open(&daemon->timer, &daemon->loop, store);
    spool_open(&daemon->spool, &daemon->timer);
    evidence_open(&daemon->evidence, &daemon->spool);
    monitor_open(&daemon->monitor, &daemon->timer, &daemon->evidence);
    r = listener_open(&daemon->producer_socket, &daemon->loop, TAKE_FD(sockets->producer), store,
                      &link_handlers);
    if (r == 0)
        r = listener_open(&daemon->client_socket, &daemon->loop, TAKE_FD(sockets->client), store,
                          &client_handlers);
    if (r == 0 && sockets->user >= 0)
        r = listener_open(&daemon->user_socket, &daemon->loop, TAKE_FD(sockets->user), store, &user_handlers);
    return r < 0 ? r : daemon_configure(daemon, &daemon->config, error);
}

static int run(struct daemon *daemon, const struct socket_folders *folders, struct error *error) {
    CLEANUP(sockets_release) struct sockets sockets = SOCKETS_INIT;
    struct service service = {.reload = reload, .stop = stop, .context = daemon};

    raise_descriptor_limit();
    daemon->started_ns = clock_ns(CLOCK_MONOTONIC);
    daemon->store.config = &daemon->config;

    int r = uv_loop_init(&daemon->loop);
    if (r < 0 || (r = service_open(&service, &daemon->loop)) < 0)
        return r;
    r = start(daemon, &sockets, folders, error);
    if (r == 0) {
        LOG(LOG_INFO, "started", NULL, "nrt-traced " PACKAGE_VERSION " is listening in %s",
            PRINTABLE(text_of(folders->runtime)));
        service_ready();
    } else
        service_stop(&service);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
    monitor_release(&daemon->monitor);
    evidence_release(&daemon->evidence);
    spool_release(&daemon->spool);
    store_release(&daemon->store);
    return r;
}

int main(int argc, char **argv) {
    static struct daemon daemon;
    struct arguments arguments = {.folders.runtime = runtime_dir()};
    struct error error = {""};

    daemon.config_source.overrides = calloc((size_t)argc, sizeof(char *));

    int r = daemon.config_source.overrides ? parse_arguments(argc, argv, &arguments, &daemon.config_source)
                                           : EXIT_FAILURE;
    if (r >= 0)
        return r;
    /* The pool's threads take turns at packing, and each would keep an arena as large as it ever needed. */
    mallopt(M_ARENA_MAX, 2);
    log_open();
    r = config_load(&daemon.config_source, &daemon.config, &error);
    if (r == 0 && !arguments.check)
        r = run(&daemon, &arguments.folders, &error);
    if (r < 0)
        LOG(LOG_ERR, "start-failed", NULL, "%s", error.message[0] ? error.message : strerror(-r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
