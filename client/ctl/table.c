/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/table.h"

#include "analysis/explain/wording.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <wchar.h>

#define COLUMNS_MAX 24
#define CELL_MAX 512

struct column {
    struct text heading;
    int width;
    bool right;
};

void table_release(struct table *table) {
    buffer_release(&table->cells);
}

void table_text(struct table *table, struct text text) {
    char *cell = buffer_reserve(&table->cells, CELL_MAX);

    if (cell)
        buffer_commit(&table->cells, strchr(text_printable(cell, CELL_MAX, text), '\0') + 1);
}

void table_cell(struct table *table, const char *format, ...) {
    char cell[CELL_MAX + 8];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cell, sizeof(cell), format, arguments);
    va_end(arguments);
    table_text(table, text_of(cell));
}

bool use_colour(FILE *stream) {
    const char *veto = getenv("NO_COLOR"), *terminal = getenv("TERM");

    return isatty(fileno(stream)) && !(veto && veto[0]) && !(terminal && streq(terminal, "dumb"));
}

static int width_of(const char *cell) {
    wchar_t wide[CELL_MAX];
    size_t count = mbstowcs(wide, cell, CELL_MAX);
    int width = count < CELL_MAX ? wcswidth(wide, count) : -1;

    return width < 0 ? (int)strlen(cell) : width;
}

static size_t parse_headings(const char *headings, struct column *columns) {
    struct text list = text_of(headings), heading;
    size_t count = 0;

    while (text_split(&list, '\t', &heading)) {
        bool right = heading.size > 0 && heading.data[0] == '>';

        assert(count < COLUMNS_MAX);
        columns[count++] = (struct column){text_skip(heading, right), (int)(heading.size - right), right};
    }
    assert(count > 0);
    return count;
}

static void print_cell(FILE *stream, const struct column *column, struct text text, int width, bool last) {
    int padding = column->width - width;

    fprintf(stream, "%*s%.*s%*s", column->right ? padding : 0, "", TEXT_ARG(text),
            last ? 0 : 2 + (column->right ? 0 : padding), "");
}

int table_print(const struct table *table, FILE *stream) {
    struct column columns[COLUMNS_MAX];
    size_t count = parse_headings(table->headings, columns);
    const char *cells = table->cells.data;
    bool bold = use_colour(stream);

    if (table->cells.failed)
        return -ENOMEM;
    for (size_t at = 0, i = 0; at < table->cells.size; at += strlen(cells + at) + 1, i = (i + 1) % count)
        columns[i].width = MAX(columns[i].width, width_of(cells + at));

    fputs(bold ? "\033[1m" : "", stream);
    for (size_t i = 0; i < count; i++)
        print_cell(stream, &columns[i], columns[i].heading, (int)columns[i].heading.size, i == count - 1);
    fputs(bold ? "\033[0m\n" : "\n", stream);

    for (size_t at = 0, i = 0; at < table->cells.size; at += strlen(cells + at) + 1, i = (i + 1) % count) {
        print_cell(stream, &columns[i], text_of(cells + at), width_of(cells + at), i == count - 1);
        if (i == count - 1)
            fputc('\n', stream);
    }
    return 0;
}

void table_place(struct table *table, const struct core *core) {
    const struct origin *origin = &core->process->origin;

    table_cell(table, "%s",
               origin->host[0]        ? origin->host
               : core->process->input ? core->process->input
                                      : "-");
    table_cell(table, core_rank(core) >= 0 ? "%" PRId32 : "-", core_rank(core));
    table_cell(table, "%" PRIu32, core_neuroncore(core));
    table_cell(table, "%s", origin->job_id[0] ? origin->job_id : "-");
    table_cell(table, origin->pid != 0 ? "%" PRIu32 : "-", origin->pid);
    table_cell(table, "%s",
               origin->name[0]    ? origin->name
               : origin->pid == 0 ? PROCESS_LABEL(core->process)
                                  : "-");
}
