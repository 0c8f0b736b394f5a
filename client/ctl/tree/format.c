/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/tree/format.h"

#include "client/ctl/table.h"

#include <inttypes.h>

REGISTRY(tree_formats, const struct tree_format);

const struct tree_format *tree_format_find(const char *name) {
    for (const struct tree_format *const *format = tree_formats_begin; format < tree_formats_end; format++)
        if (streq((*format)->name, name))
            return *format;
    return NULL;
}

const char *tree_format_names(void) {
    static char names[128];

    names[0] = '\0';
    for (const struct tree_format *const *format = tree_formats_begin; format < tree_formats_end; format++)
        snprintf(strchr(names, '\0'), sizeof(names) - strlen(names), "%s%s", names[0] ? ", " : "one of ",
                 (*format)->name);
    return names;
}

double view_share(const struct view *view, uint64_t weight) {
    return weight == 0 ? 0 : (double)weight / (double)view_weight(view, view->tree->root);
}

const char *view_show(const struct view *view, char *out, uint64_t weight) {
    if (view->unit == UNIT_INSTRUCTIONS)
        return show_count(out, weight);
    return view->unit == UNIT_BYTES ? show_bytes(out, weight) : show_duration(out, weight);
}

void append_printable(struct buffer *buffer, struct text text) {
    char *out = buffer_reserve(buffer, PRINTABLE_MAX(text.size));

    if (out)
        buffer_commit(buffer, strchr(text_printable(out, PRINTABLE_MAX(text.size), text), '\0'));
}

void append_location(struct buffer *buffer, const struct frame *frame) {
    if (!frame->file)
        return;
    buffer_append(buffer, TEXT("  "));
    append_printable(buffer, frame->file->text);
    if (frame->line > 0)
        buffer_printf(buffer, ":%" PRIu64, frame->line);
}
