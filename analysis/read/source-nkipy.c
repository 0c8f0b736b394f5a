/* SPDX-License-Identifier: Apache-2.0 */
/* An nkipy profile, which holds a libnrt document as one JSON string. */
#include "analysis/read/source-private.h"
#include "common/json/scan.h"

int source_take_nkipy(void *context, struct text piece, struct error *error) {
    struct trace_source *source = context;
    CLEANUP(freep) char *scratch = malloc(piece.size);

    if (!scratch || (!source->inner_reader && !(source->inner_reader = reader_new(source_add_event, source))))
        return source_explain(-ENOMEM, error);
    source->document.is_profile = true;
    if (text_equal(piece, TEXT("null")))
        return 0;

    struct text text = piece.data[0] == '"' ? json_unquote(piece, scratch) : piece;
    if (text.size > 0 && !TAKE(source->document.has_inner, true))
        reader_reset(source->inner_reader);
    return reader_feed(source->inner_reader, text, error);
}

int source_end_nkipy(struct trace_source *source, struct error *error) {
    struct error cause;
    int r = source->document.has_inner ? reader_finish(source->inner_reader, &cause) : 0;

    return r < 0 ? error_set(error, r, "in \"events_json\": %s", cause.message) : 0;
}
