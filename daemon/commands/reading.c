/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/commands/reading.h"

static void take_cores(struct request *request, struct core_set *cores) {
    struct text list;
    int64_t core = -1;

    if (request_text(request, "cores", &list) && parse_cores(list, cores) < 0)
        request_fail(request, -EINVAL, "'cores' takes a list from 0 to %u such as \"0,2,4-7\", not \"%s\"",
                     CORES_MAX - 1, PRINTABLE(list));
    if (request_i64(request, "nc_idx", -1, CORES_MAX - 1, &core) && core >= 0) {
        bool listed = core_set_has(cores, (uint32_t)core);

        *cores = (struct core_set){0};
        if (listed)
            core_set_add(cores, (uint32_t)core);
    }
}

void reading_filter(struct request *request, struct filter *filter) {
    struct error error;
    struct text types;
    uint64_t pid = 0;

    request_u64(request, "pid", INT32_MAX, &pid);
    filter->pid = (uint32_t)pid;
    take_cores(request, &filter->cores);
    request_u64(request, "since_ns", UINT64_MAX, &filter->since_ns);
    filter->has_types = request_text(request, "types", &types);
    if (filter->has_types && type_filter_parse(types, &filter->types, &error) < 0)
        request_fail(request, -EINVAL, "'types': %s", error.message);
}

void reading_options(struct request *request, struct feed_options *ret) {
    *ret = (struct feed_options){.filter = FILTER_ALL};
    reading_filter(request, &ret->filter);
    request_bool(request, "whole_spans", &ret->whole_spans);
    request_bool(request, "with_pid", &ret->with_pid);
    request_bool(request, "with_marks", &ret->with_marks);
    request_bool(request, "with_producer", &ret->with_producer);
    request_either(request, "clock", "device", "host", &ret->host_clock);
}

void reading_finish(struct feed *feed, struct client *client, bool report, bool confirm) {
    struct json document = feed_end_events(feed, &client->out);

    /* A plain document is libnrt's to the byte. One with pids is ours already, and may say what it lacks. */
    if (feed->options.with_pid && scan_lost(&feed->scan) > 0)
        json_u64(&document, "lost", scan_lost(&feed->scan));
    /* Its ids skip, which would look like loss. */
    if (feed->options.filter.has_types && (feed->options.with_pid || report))
        json_bool(&document, "filtered", true);
    feed_end_document(&document);
    buffer_append_char(&client->out, '\0');
    if (!report && !confirm)
        return;

    struct json reply = reply_begin(client);
    json_u64(&reply, "sent", feed->sent);
    json_u64(&reply, "lost", scan_lost(&feed->scan));
    if (report) {
        json_u64(&reply, "invalid", scan_invalid(&feed->scan));
        json_u64(&reply, "unpaired", feed->unpaired);
        json_u64(&reply, "producers", feed->scan.producers);
    }
    reply_end(&reply);
}
