/* SPDX-License-Identifier: Apache-2.0 */
/* The tree as an indented table, the heaviest call first. */
#include "client/ctl/table.h"
#include "client/ctl/tree/format.h"

#include <errno.h>

/* Past this, a number gives the depth, or a deep recursion would print mostly blanks. */
#define INDENT_LEVELS 32U

static void add_weight(struct table *table, const struct view *view, uint64_t weight) {
    table_cell(table, "%.1f%%", 100 * view_share(view, weight));
    table_cell(table, "%s", view_show(view, (char[SHOW_MAX]){0}, weight));
}

static void describe(struct buffer *cell, const struct frame *frame, size_t depth) {
    buffer_printf(cell, "%*s", 2 * (int)MIN(depth, INDENT_LEVELS), "");
    if (depth > INDENT_LEVELS)
        buffer_printf(cell, "[%zu] ", depth);
    buffer_append(cell, frame->function->text);
    append_location(cell, frame);
}

static int print_table(const struct view *view, FILE *stream) {
    CLEANUP(table_release) struct table table = {.headings = ">TOTAL%\t>TOTAL\t>SELF%\t>SELF\tFUNCTION"};
    CLEANUP(buffer_release) struct buffer cell = {0};

    TREE_WALK(walk, view->tree->root) {
        if (walk.leaving)
            continue;
        buffer_clear(&cell);
        describe(&cell, &walk.node->frame, walk.depth);
        if (cell.failed)
            return -ENOMEM;
        add_weight(&table, view, view_weight(view, walk.node));
        add_weight(&table, view, walk.node->exclusive[view->metric]);
        table_text(&table, buffer_text(&cell));
    }
    return table_print(&table, stream);
}

static const struct tree_format table_format = {
    .name = "table", .heaviest_first = true, .print = print_table};
REGISTER(tree_formats, table_format);
