/* SPDX-License-Identifier: Apache-2.0 */
/* A page that stands alone: it has no script, and loads nothing. html.c has the style of all pages. */
#pragma once

#include "common/base/buffer.h"

/* Up to the heading, which is the title too. */
void html_begin(struct buffer *out, const char *title);
/* A page is read on other machines, so it names the time zone, as of that moment. */
void html_end(struct buffer *out, uint64_t time_ns);

/* Any bytes, as text in an element or in a quoted attribute. */
void html_text(struct buffer *out, struct text text);

/* An element that holds only text: html_element(out, "p class=\"muted\"", ...). */
void html_element(struct buffer *out, const char *tag, const char *format, ...) PRINTF(3, 4);
/* The same, with text that was built in a buffer. It clears that. */
void html_take(struct buffer *out, const char *tag, struct buffer *text);
/* A name over a value, inside a <dl>. */
void html_figure(struct buffer *out, const char *name, const char *format, ...) PRINTF(3, 4);

/* Adds all that is in `part`. */
void html_include(struct buffer *out, const struct buffer *part);

/* Each cell of the head begins a line of `heads`. The first is of text, and the others are of numbers. */
void html_begin_table(struct buffer *out, const char *heads);
void html_end_table(struct buffer *out);
/* A cell. It has a dash for 0. */
void html_duration(struct buffer *out, uint64_t ns);
