/* SPDX-License-Identifier: Apache-2.0 */
/* The tree as one JSON node, with both metrics. */
#include "client/ctl/tree/format.h"
#include "common/json/build.h"

#include <errno.h>

static void add_frame(struct json *json, const struct frame *frame) {
    json_object(json, "frame");
    json_text(json, "function_name", frame->function->text);
    json_text(json, "file_path", frame->file ? frame->file->text : (struct text){0});
    if (frame->line > 0)
        json_u64(json, "line_number", frame->line);
    else
        json_raw(json, "line_number", TEXT("null"));
    json_end_object(json);
}

static void begin_node(struct json *json, const struct node *node, bool is_root) {
    if (!is_root)
        json_key(json, node->frame.function->text);
    json_object(json, NULL);
    add_frame(json, &node->frame);
    json_u64(json, "exclusive_cpu", node->exclusive[METRIC_CPU]);
    json_u64(json, "inclusive_cpu", node->inclusive[METRIC_CPU]);
    json_u64(json, "exclusive_mem", node->exclusive[METRIC_MEM]);
    json_u64(json, "inclusive_mem", node->inclusive[METRIC_MEM]);
    json_object(json, "children");
}

static void end_node(struct json *json) {
    json_end_object(json);
    json_end_object(json);
}

static int print_json(const struct view *view, FILE *stream) {
    CLEANUP(buffer_release) struct buffer out = {0};
    struct json json = {.out = &out};

    TREE_WALK(walk, view->tree->root) {
        buffer_clear(&out);
        if (walk.leaving)
            end_node(&json);
        else
            begin_node(&json, walk.node, walk.depth == 0);
        if (out.failed)
            return -ENOMEM;
        fwrite(out.data, 1, out.size, stream);
    }
    fputc('\n', stream);
    return 0;
}

static const struct tree_format json_format = {.name = "json", .print = print_json};
REGISTER(tree_formats, json_format);
