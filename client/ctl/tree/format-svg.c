/* SPDX-License-Identifier: Apache-2.0 */
/* The tree as a flame graph: one SVG file that refers to nothing outside it. It is whole without its
 * script, which only adds zooming and searching. */
#include "client/ctl/table.h"
#include "client/ctl/tree/format.h"

#include <errno.h>
#include <wchar.h>

/* In pixels. flame-graph.js reads what it needs from the picture. */
#define WIDTH 1200
#define MARGIN 10
#define HEADER 56
#define FOOTER 30
#define ROW 18
#define TEXT_INSET 4
#define COLUMN_WIDTH 7.25 /* of a monospace font at 12 pixels */
#define NARROWEST 0.05    /* a narrower frame is left out, and shows as a part of its caller */

#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)

static const char style[] =
    "text{font:12px ui-monospace,Menlo,'DejaVu Sans Mono','Liberation Mono',monospace;fill:#1b1b1b;white-space:pre}\n"
    "#title{font:bold 17px sans-serif}\n"
    "#total,#reset,#search{font:12px sans-serif;fill:#555}\n"
    "#reset,#search{cursor:pointer;fill:#0b57d0}\n"
    "#frames g{cursor:pointer}\n"
    "#frames text{pointer-events:none}\n"
    "#frames g:hover rect{stroke:#000}\n"
    "#frames .caller{opacity:.5}\n"
    "#frames .match rect{fill:#8ab4f8}\n"
    ".hidden{display:none}\n";

/* The build makes it from flame-graph.js. */
extern const char flame_graph_script[];

struct painter {
    const struct view *view;
    FILE *stream;
    size_t rows;
    double *next_x; /* for each depth: where the next frame starts, as a share of the whole */
    struct buffer text;
};

/* The text is printable already. XML also forbids U+FFFE and U+FFFF. */
static void print_escaped(FILE *stream, struct text text) {
    for (size_t size; (size = utf8_char_size(text)) > 0; text = text_skip(text, size)) {
        struct text character = {text.data, size};

        if (text.data[0] == '&' || text.data[0] == '<' || text.data[0] == '>')
            fputs(text.data[0] == '&' ? "&amp;" : text.data[0] == '<' ? "&lt;" : "&gt;", stream);
        else if (text_equal(character, TEXT("\xef\xbf\xbe")) || text_equal(character, TEXT("\xef\xbf\xbf")))
            fputs("&#xfffd;", stream);
        else
            fwrite(character.data, 1, size, stream);
    }
}

/* The longest start of the text that fits in that many columns. */
static struct text clip(struct text text, int columns) {
    struct text rest = text;

    for (size_t size; (size = utf8_char_size(rest)) > 0; rest = text_skip(rest, size)) {
        wchar_t character = L'?';

        mbrtowc(&character, rest.data, size, &(mbstate_t){0});
        columns -= wcwidth(character) == 2 ? 2 : 1;
        if (columns < 0)
            break;
    }
    return text_between(text.data, rest.data);
}

static void print_label(FILE *stream, struct text name, double width) {
    int columns = (int)((width - 2 * TEXT_INSET) / COLUMN_WIDTH);

    if (clip(name, columns).size == name.size)
        print_escaped(stream, name);
    else if (columns >= 3) {
        print_escaped(stream, clip(name, columns - 1));
        fputs("…", stream);
    }
}

/* Warm and light enough for black text. It follows from the name, so that two graphs can be compared. */
static unsigned colour_of(const struct node *node) {
    struct text name = node->frame.function->text;
    uint64_t hash = siphash13((uint64_t[2]){0}, name.data, name.size);

    if (!node->parent)
        return 0xd9d4cc;
    return (unsigned)((240 + hash % 16) << 16 | (135 + (hash >> 16) % 85) << 8 | (70 + (hash >> 32) % 45));
}

static void print_weight(const struct painter *painter, uint64_t weight) {
    const struct view *view = painter->view;

    fprintf(painter->stream, "%s%s", view_show(view, (char[SHOW_MAX]){0}, weight),
            view->unit == UNIT_INSTRUCTIONS ? " instructions" : "");
}

/* The script takes the name from the first line. */
static void print_tooltip(const struct painter *painter, const struct node *node, struct text name,
                          struct text location) {
    uint64_t weight = view_weight(painter->view, node);
    FILE *stream = painter->stream;

    fputs("<title>", stream);
    print_escaped(stream, name);
    fputc('\n', stream);
    print_weight(painter, weight);
    fprintf(stream, " (%.2f%%), self ", 100 * view_share(painter->view, weight));
    print_weight(painter, node->exclusive[painter->view->metric]);
    print_escaped(stream, location);
    fputs("</title>", stream);
}

static void print_frame(struct painter *painter, const struct node *node, size_t depth, double x,
                        double width) {
    size_t y = HEADER + (painter->rows - 1 - depth) * ROW;
    struct buffer *text = &painter->text;

    text->size = 0;
    append_printable(text, node->frame.function->text);

    size_t name_size = text->size;
    append_location(text, &node->frame);
    if (text->failed)
        return;

    struct text name = {text->data, name_size};
    fputs("<g>", painter->stream);
    print_tooltip(painter, node, name, text_skip(buffer_text(text), name_size));
    fprintf(painter->stream,
            "<rect x=\"%.4f\" y=\"%zu\" width=\"%.4f\" height=\"%d\" rx=\"2\" fill=\"#%06x\"/>", x, y, width,
            ROW - 1, colour_of(node));
    fprintf(painter->stream, "<text x=\"%.1f\" y=\"%zu\">", x + TEXT_INSET, y + ROW - 5);
    print_label(painter->stream, name, width);
    fputs("</text></g>\n", painter->stream);
}

static bool is_visible(const struct view *view, const struct node *node) {
    return view_share(view, view_weight(view, node)) * GRAPH_WIDTH >= NARROWEST;
}

static size_t count_rows(const struct view *view) {
    size_t rows = 1;

    TREE_WALK(walk, view->tree->root)
        if (is_visible(view, walk.node))
            rows = MAX(rows, walk.depth + 1);
    return rows;
}

/* Children that add up to more than a saturated parent are cut at its edge. */
static void print_frames(struct painter *painter) {
    const struct view *view = painter->view;

    TREE_WALK(walk, view->tree->root) {
        if (walk.leaving)
            continue;

        double left = painter->next_x[walk.depth],
               edge = walk.depth > 0 ? painter->next_x[walk.depth - 1] : 1;
        double right = MIN(left + view_share(view, view_weight(view, walk.node)), edge);

        painter->next_x[walk.depth] = right;
        painter->next_x[walk.depth + 1] = left;
        if (is_visible(view, walk.node) && right > left)
            print_frame(painter, walk.node, walk.depth, MARGIN + left * GRAPH_WIDTH,
                        (right - left) * GRAPH_WIDTH);
        else
            walk.leaving = true;
    }
}

static void print_heading(const struct painter *painter) {
    static const char *const titles[] = {
        [UNIT_INSTRUCTIONS] = "Instructions executed",
        [UNIT_NANOSECONDS] = "Time in Neuron spans",
        [UNIT_BYTES] = "Memory allocated",
    };
    const struct view *view = painter->view;
    FILE *stream = painter->stream;

    fprintf(stream, "<text id=\"title\" x=\"%d\" y=\"24\" text-anchor=\"middle\">", WIDTH / 2);
    print_escaped(stream, text_of(PRINTABLE(text_of(view->title ? view->title : titles[view->unit]))));
    fprintf(stream, "</text>\n<text id=\"total\" x=\"%d\" y=\"43\" text-anchor=\"middle\">", WIDTH / 2);
    print_weight(painter, view_weight(view, view->tree->root));
    fprintf(stream,
            " in all</text>\n"
            "<text id=\"reset\" class=\"hidden\" x=\"%d\" y=\"43\">Reset zoom</text>\n"
            "<text id=\"search\" class=\"hidden\" x=\"%d\" y=\"43\" text-anchor=\"end\">Search</text>\n",
            MARGIN, WIDTH - MARGIN);
}

static void print_picture(struct painter *painter) {
    size_t height = HEADER + painter->rows * ROW + FOOTER;
    FILE *stream = painter->stream;

    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d %zu\">\n"
            "<style>\n%s</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fdfcf9\"/>\n",
            WIDTH, height, WIDTH, height, style);
    print_heading(painter);
    fprintf(stream, "<g id=\"frames\" data-inset=\"%d\" data-column=\"%.2f\">\n", TEXT_INSET, COLUMN_WIDTH);
    print_frames(painter);
    fprintf(stream,
            "</g>\n<text id=\"details\" x=\"%d\" y=\"%zu\"/>\n<script><![CDATA[\n%s]]></script>\n</svg>\n",
            MARGIN, height - 11, flame_graph_script);
}

static int print_svg(const struct view *view, FILE *stream) {
    CLEANUP(freep) double *next_x = calloc(view->tree->depth + 2, sizeof(*next_x));
    struct painter painter = {.view = view, .stream = stream, .rows = count_rows(view), .next_x = next_x};

    if (next_x)
        print_picture(&painter);

    bool failed = !next_x || painter.text.failed;
    buffer_release(&painter.text);
    return failed ? -ENOMEM : 0;
}

static const struct tree_format svg_format = {.name = "svg", .print = print_svg};
REGISTER(tree_formats, svg_format);
