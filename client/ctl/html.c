/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/html.h"

#include "common/base/clock.h"
#include "common/base/show.h"

#include <stdarg.h>
#include <stdio.h>
#include <time.h>

static const char style[] =
    "body{font:15px/1.5 system-ui,sans-serif;color:#1c2330;background:#fff;max-width:1000px;margin:1.5em auto;"
    "padding:0 1em;overflow-wrap:anywhere;print-color-adjust:exact}"
    "h1{font-size:1.5em;margin:0}h2{font-size:1.25em;margin:1.6em 0 .3em}h3{font-size:1.05em;margin:1.5em 0 .4em}"
    "h4{font-size:1em;margin:0}p{margin:.4em 0}a{color:#1d56a5}.muted,figcaption,dt,summary{color:#5b6678}"
    ".culprit{color:#b71c1c;font-weight:600}summary{cursor:pointer}footer{margin:2em 0}nav>a{margin-right:1.2em}"
    /* Findings, and groups of ranks */
    "section{border-left:4px solid #78859b;background:#f4f6f9;padding:.6em 1em;margin:1em 0}"
    ".fault{border-color:#c62828;background:#fdf3f2}section h2,section h3{margin:0}"
    "dl{display:flex;flex-wrap:wrap;gap:.2em 2em;margin:.5em 0}dt{font-size:.85em}"
    "dd{margin:0;font-size:1.15em;font-weight:600}"
    ".group{border-left:4px solid;padding:0 0 0 1em;margin:1.2em 0}"
    ".stack{font:13px/1.5 ui-monospace,monospace;list-style:none;margin:.2em 0 .6em;padding:.4em .8em;"
    "background:#fff;border:1px solid #e3e7ee;max-height:19em;overflow:auto}"
    ".stack li{padding-left:2em;text-indent:-2em}.stack span{color:#5b6678}"
    /* Tables */
    ".table{overflow-x:auto;margin:.6em 0}table{border-collapse:collapse;font-variant-numeric:tabular-nums}"
    "td,th{padding:.15em .6em;border-bottom:1px solid #e3e7ee;text-align:right;overflow-wrap:normal}"
    "td{white-space:nowrap}td:first-child,th:first-child{text-align:left;white-space:normal;padding-left:0;"
    "overflow-wrap:anywhere;min-width:7em}"
    /* Charts */
    "figure{display:grid;grid-template-columns:9.5em minmax(0,1fr);gap:2px .7em;margin:.6em 0;font-size:13px}"
    "figure>div{text-align:right;overflow:hidden;text-overflow:ellipsis;white-space:nowrap;line-height:1.2;"
    "align-self:center}figure>svg,figure>p,figcaption{grid-column:2;margin:0}"
    "svg{display:block;width:100%;height:22px;background:#f7f8fb}svg.tall{height:150px}svg.thin{height:13px}"
    "figure>.heights{align-self:stretch;display:flex;flex-direction:column;justify-content:space-between}"
    "svg .line{stroke:#1c2330;stroke-dasharray:4 3;vector-effect:non-scaling-stroke}"
    ".axis{display:grid;grid-template-columns:1fr 2fr 2fr 2fr 1fr;white-space:nowrap}"
    ".axis span{display:flex;justify-content:center;min-width:0}.axis :first-child{justify-content:start}"
    ".axis :last-child{justify-content:flex-end}.key{margin-right:1.2em;display:inline-block}"
    "i{display:inline-block;width:.8em;height:.8em;margin-right:.4em}"
    "@media(max-width:820px){.axis :nth-child(even){visibility:hidden}}"
    "@media(max-width:640px){figure{grid-template-columns:fit-content(9.5em) minmax(0,1fr);font-size:11px}"
    "figcaption{grid-column:1/3;font-size:13px}table{font-size:13px}h2{font-size:1.1em}}";

void html_text(struct buffer *out, struct text text) {
    for (size_t size; text.size > 0; text = text_skip(text, MAX(size, 1))) {
        unsigned char first = (unsigned char)text.data[0];

        size = utf8_char_size(text);
        if (size == 0 || first < ' ' || first == 0x7f)
            buffer_printf(out, "\\x%02x", first);
        else if (strchr("<>&\"'", first))
            buffer_printf(out, "&#%d;", first);
        else
            buffer_append(out, (struct text){text.data, size});
    }
}

PRINTF(3, 0)
static void put_element(struct buffer *out, const char *tag, const char *format, va_list arguments) {
    char *text;

    if (vasprintf(&text, format, arguments) < 0) {
        out->failed = true;
        return;
    }
    buffer_printf(out, "<%s>", tag);
    html_text(out, text_of(text));
    buffer_printf(out, "</%.*s>\n", (int)strcspn(tag, " "), tag);
    free(text);
}

void html_element(struct buffer *out, const char *tag, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    put_element(out, tag, format, arguments);
    va_end(arguments);
}

void html_figure(struct buffer *out, const char *name, const char *format, ...) {
    va_list arguments;

    buffer_printf(out, "<div><dt>%s</dt>", name);
    va_start(arguments, format);
    put_element(out, "dd", format, arguments);
    va_end(arguments);
    buffer_printf(out, "</div>");
}

void html_take(struct buffer *out, const char *tag, struct buffer *text) {
    html_element(out, tag, "%.*s", (int)text->size, text->size > 0 ? text->data : "");
    out->failed |= text->failed;
    buffer_clear(text);
}

void html_include(struct buffer *out, const struct buffer *part) {
    if (part->size > 0)
        buffer_append(out, buffer_text(part));
    out->failed |= part->failed;
}

void html_begin_table(struct buffer *out, const char *heads) {
    buffer_printf(out, "<div class=\"table\"><table><tr>");
    for (struct text list = text_of(heads), head; text_split(&list, '\n', &head);)
        html_element(out, "th", "%.*s", TEXT_ARG(head));
    buffer_printf(out, "</tr>\n");
}

void html_end_table(struct buffer *out) {
    buffer_printf(out, "</table></div>\n");
}

void html_duration(struct buffer *out, uint64_t ns) {
    html_element(out, "td", "%s", ns > 0 ? SHOW_DURATION(ns) : "-");
}

void html_begin(struct buffer *out, const char *title) {
    buffer_printf(out, "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                       "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n");
    html_element(out, "title", "%s", title);
    buffer_printf(out, "<style>%s</style></head><body>\n", style);
    html_element(out, "h1", "%s", title);
}

void html_end(struct buffer *out, uint64_t time_ns) {
    time_t seconds = (time_t)(time_ns / NS_PER_SEC);
    char zone[SHOW_MAX] = "";

    strftime(zone, sizeof(zone), "%Z", localtime_r(&seconds, &(struct tm){0}));
    html_element(out, "footer class=\"muted\"", "Times are in %s. Made by nrt-tracectl " PACKAGE_VERSION ".",
                 zone);
    buffer_printf(out, "</body></html>");
}
