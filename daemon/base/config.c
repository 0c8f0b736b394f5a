/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/base/config.h"

#include "common/base/clock.h"
#include "common/base/parse.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <netdb.h>
#include <stdio.h>

#define DEFAULT_PATH SYSCONFDIR "/nrt-trace/nrt-traced.conf"
#define SECTION "Daemon"

struct kind {
    const char *example;
    /* Returns 0, -EINVAL or -ERANGE. */
    int (*parse)(struct text text, void *target);
    void (*show)(struct json *json, const char *key, const void *value);
};

struct setting {
    const char *name;
    const struct kind *kind;
    size_t offset;
    const char *fallback;
    const char *min, *max; /* for numbers */
};

static int take_count(struct text text, void *target) {
    return parse_u64(text, target);
}

static int take_duration(struct text text, void *target) {
    return parse_duration(text, target);
}

static int take_size(struct text text, void *target) {
    uint64_t percent;

    if (text.size == 0 || text.data[text.size - 1] != '%')
        return parse_size(text, target);
    if (parse_u64((struct text){text.data, text.size - 1}, &percent) < 0 || percent > 100)
        return -EINVAL;
    *(uint64_t *)target = (uint64_t)sysconf(_SC_PHYS_PAGES) * percent / 100 * (uint64_t)getpagesize();
    return 0;
}

static int take_switch(struct text text, void *target) {
    return parse_switch(text, target);
}

static int take_text(struct text text, void *target) {
    if (text.size >= CONFIG_TEXT_SIZE)
        return -EINVAL;
    snprintf(target, CONFIG_TEXT_SIZE, "%.*s", TEXT_ARG(text));
    return 0;
}

static int take_name(struct text text, void *target) {
    for (size_t i = 0; i < text.size; i++)
        if (!isgraph((unsigned char)text.data[i]) || strchr("\"'", text.data[i]))
            return -EINVAL;
    return take_text(text, target);
}

static int take_path(struct text text, void *target) {
    return text.size > 0 && text.data[0] != '/' ? -EINVAL : take_text(text, target);
}

int config_parse_address(struct text text, struct sockaddr_storage *ret) {
    const char *colon = memrchr(text.data, ':', text.size);
    struct text host = colon ? text_between(text.data, colon) : TEXT("");
    struct text port = colon ? text_skip(text, host.size + 1) : text;
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    char node[64], service[8];
    uint64_t number;

    if (host.size == 0 || text_equal(host, TEXT("localhost")))
        host = TEXT("127.0.0.1");
    if (host.data[0] == '[' && host.data[host.size - 1] == ']')
        host = (struct text){host.data + 1, host.size - 2};
    if (host.size >= sizeof(node) || parse_u64(port, &number) < 0 || number == 0 || number > UINT16_MAX)
        return -EINVAL;
    snprintf(node, sizeof(node), "%.*s", TEXT_ARG(host));
    snprintf(service, sizeof(service), "%hu", (uint16_t)number);
    if (getaddrinfo(node, service, &hints, &found) != 0)
        return -EINVAL;
    memcpy(ret, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return 0;
}

static int take_address(struct text text, void *target) {
    struct sockaddr_storage address;

    return text.size > 0 && config_parse_address(text, &address) < 0 ? -EINVAL : take_text(text, target);
}

static void show_number(struct json *json, const char *key, const void *value) {
    json_u64(json, key, *(const uint64_t *)value);
}

static void show_switch(struct json *json, const char *key, const void *value) {
    json_bool(json, key, *(const bool *)value);
}

static void show_text(struct json *json, const char *key, const void *value) {
    json_string(json, key, value);
}

static const struct kind a_count = {"a whole number", take_count, show_number};
static const struct kind a_duration = {"a time such as 100ms, 30s or 7d", take_duration, show_number};
static const struct kind a_size = {"a size such as 512M or 40G", take_size, show_number};
static const struct kind a_switch = {"yes or no", take_switch, show_switch};
static const struct kind a_name = {"a name in ASCII, without spaces or quotes", take_name, show_text};
static const struct kind a_path = {"an absolute path, without quotes", take_path, show_text};
static const struct kind an_address = {"a port, or an address such as 0.0.0.0:9464", take_address, show_text};

#define AT(member) offsetof(struct config, member)

static const struct setting settings[] = {
    {"HostName", &a_name, AT(host_name), "", NULL, NULL},
    {"DrainInterval", &a_duration, AT(drain_interval_ns), "100ms", "1ms", "1h"},
    {"ProgressTimeout", &a_duration, AT(progress_timeout_ns), "30s", "10ms", "1d"},
    {"CursorExpiry", &a_duration, AT(cursor_expiry_ns), "7d", "10ms", "3650d"},
    {"MemoryMax", &a_size, AT(memory.total), "40G", "2M", "65536G"},
    {"MemoryMaxPerUser", &a_size, AT(memory.per_user), "20G", "2M", "65536G"},
    {"ExitedMemoryMax", &a_size, AT(exited_memory_max), "10%", "0", "65536G"},
    {"ProducersMax", &a_count, AT(producers.total), "1024", "1", "4096"},
    {"ProducersMaxPerUser", &a_count, AT(producers.per_user), "512", "1", "4096"},
    {"ClientsMax", &a_count, AT(clients.total), "256", "1", STRINGIFY(CLIENTS_LIMIT)},
    {"ClientsMaxPerUser", &a_count, AT(clients.per_user), "128", "1", STRINGIFY(CLIENTS_LIMIT)},
    {"CursorsMax", &a_count, AT(cursors.total), "128", "0", STRINGIFY(NAMED_CURSORS_LIMIT)},
    {"CursorsMaxPerUser", &a_count, AT(cursors.per_user), "64", "0", STRINGIFY(NAMED_CURSORS_LIMIT)},
    {"SpoolDirectory", &a_path, AT(spool_directory), "", NULL, NULL},
    {"SpoolEvents", &a_switch, AT(spool_events), "yes", NULL, NULL},
    {"SpoolMaxSize", &a_size, AT(spool_max_size), "1G", "1M", "65536G"},
    {"SpoolMaxAge", &a_duration, AT(spool_max_age_ns), "7d", "1s", "3650d"},
    {"SpoolFileSize", &a_size, AT(spool_file_size), "32M", "4K", "1024G"},
    {"SpoolFileAge", &a_duration, AT(spool_file_age_ns), "10s", "1ms", "1d"},
    {"HistoryDirectory", &a_path, AT(history_directory), "", NULL, NULL},
    {"HistoryMaxSize", &a_size, AT(history_max_size), "4G", "64K", "65536G"},
    {"HistoryMaxAge", &a_duration, AT(history_max_age_ns), "30d", "1s", "3650d"},
    {"MetricsListen", &an_address, AT(metrics_listen), "", NULL, NULL},
    {"MetricsCoresMax", &a_count, AT(metrics_cores.total), "1024", "0", "16384"},
    {"MetricsCoresMaxPerUser", &a_count, AT(metrics_cores.per_user), "512", "0", "16384"},
    {"MetricsLinger", &a_duration, AT(metrics_linger_ns), "2min", "0", "1d"},
    {"DriverDirectory", &a_path, AT(driver_directory), "/sys/devices/virtual/neuron_device", NULL, NULL},
    {"StallThreshold", &a_duration, AT(stall_threshold_ns), "60s", "0", "7d"},
    {"EvidenceWindow", &a_duration, AT(evidence_window_ns), "10s", "0", "1d"},
    {"EvidenceInterval", &a_duration, AT(evidence_interval_ns), "5min", "0", "7d"},
};

static bool in_range(const struct setting *setting, const void *value) {
    uint64_t min = 0, max = 0;

    if (!setting->min)
        return true;
    setting->kind->parse(text_of(setting->min), &min);
    setting->kind->parse(text_of(setting->max), &max);
    return *(const uint64_t *)value >= min && *(const uint64_t *)value <= max;
}

static int set(struct config *config, const struct setting *setting, struct text value, struct error *error) {
    void *target = (char *)config + setting->offset;
    int r = setting->kind->parse(value, target);

    if (r == -EINVAL)
        return error_set(error, r, "%s takes %s, not '%s'", setting->name, setting->kind->example,
                         PRINTABLE(value));
    if (r < 0 || !in_range(setting, target))
        return error_set(error, -ERANGE, "%s runs from %s to %s, and '%s' is outside that", setting->name,
                         setting->min, setting->max, PRINTABLE(value));
    return 0;
}

static int set_by_name(struct config *config, struct text name, struct text value, struct error *error) {
    for (size_t i = 0; i < ELEMENTSOF(settings); i++)
        if (text_equal(name, text_of(settings[i].name)))
            return set(config, &settings[i], value, error);
    return error_set(error, -EINVAL, "there is no setting '%s'; see nrt-traced.conf(5)", PRINTABLE(name));
}

struct parser {
    struct config *config;
    FILE *file;
    int line;
    struct error error; /* of the last line read; nothing is read after one */
};

/* inih would split a long line in two, and take an indented one as more of the value before it. */
static char *read_line(char *line, int capacity, void *context) {
    struct parser *parser = context;
    int size = 0;

    parser->line += !parser->error.message[0];
    for (int c; !parser->error.message[0] && (c = getc(parser->file)) != EOF;) {
        if (c == '\0')
            error_set(&parser->error, 0, "this is not UTF-8 text; save it as that, not as UTF-16");
        else if (size == capacity - 3 && line[0] != '#' && line[0] != ';')
            error_set(&parser->error, 0, "the line is longer than %d bytes", size);
        else if (size < capacity - 3 && (size > 0 || (c != ' ' && c != '\t')))
            line[size++] = (char)c;
        if (c == '\n')
            break;
    }
    line[size] = '\0';
    return size > 0 && !parser->error.message[0] ? line : NULL;
}

static int take_line(void *context, const char *section, const char *name, const char *value) {
    struct parser *parser = context;

    if (section[0] && !streq(section, SECTION))
        error_set(&parser->error, 0, "the only section is [" SECTION "], not [%s]",
                  PRINTABLE(text_of(section)));
    else
        set_by_name(parser->config, text_of(name), text_of(value), &parser->error);
    return 1;
}

static int load_file(struct config *config, const char *chosen, struct error *error) {
    const char *path = chosen ? chosen : DEFAULT_PATH, *shown = PRINTABLE(text_of(path));
    struct parser parser = {.config = config, .file = fopen(path, "re")};

    if (!parser.file)
        return !chosen && errno == ENOENT
                   ? 0
                   : error_set(error, -errno, "cannot read %s: %s", shown, strerror(errno));

    int bad_line = ini_parse_stream(read_line, &parser, take_line, &parser);
    int failure = ferror(parser.file) ? errno : 0;
    fclose(parser.file);
    if (failure)
        return error_set(error, -failure, "cannot read %s: %s", shown, strerror(failure));
    if (bad_line != 0)
        return error_set(error, -EINVAL, "%s:%d: expected Key=Value, [" SECTION "] or a comment", shown,
                         bad_line);
    if (parser.error.message[0])
        return error_set(error, -EINVAL, "%s:%d: %s", shown, parser.line, parser.error.message);
    return 0;
}

static int apply_override(struct config *config, const char *override, struct error *error) {
    const char *equals = strchr(override, '=');

    if (!equals)
        return error_set(error, -EINVAL, "--set takes KEY=VALUE, not '%s'", PRINTABLE(text_of(override)));
    return set_by_name(config, text_between(override, equals), text_of(equals + 1), error);
}

int config_load(const struct config_source *source, struct config *ret, struct error *error) {
    struct config config = {0};
    int r = 0;

    for (size_t i = 0; r == 0 && i < ELEMENTSOF(settings); i++)
        r = set(&config, &settings[i], text_of(settings[i].fallback), error);
    if (r == 0)
        r = load_file(&config, source->path, error);
    for (size_t i = 0; r == 0 && i < source->override_count; i++)
        r = apply_override(&config, source->overrides[i], error);
    if (r == 0)
        *ret = config;
    return r;
}

void config_to_json(const struct config *config, struct json *json) {
    for (size_t i = 0; i < ELEMENTSOF(settings); i++)
        settings[i].kind->show(json, settings[i].name, (const char *)config + settings[i].offset);
}
