/* SPDX-License-Identifier: Apache-2.0 */
/* Turns JSON that arrives in chunks into tokens, checks their grammar, and knows where each began.
 *
 * Tokens collect in `text` as compact JSON, with strings escaped as libnrt escapes them. The caller
 * empties it between any two tokens by setting `size` to 0. Between top-level values, a NUL or a byte
 * order mark counts as a blank. */
#pragma once

#include "common/base/error.h"
#include "common/event/event.h"
#include "common/json/build.h"

/* Room for the largest event, even if every character of it was escaped. */
#define LEXER_TEXT_MAX JSON_QUOTED_MAX(VERBATIM_SIZE_MAX)

/* Punctuation stands for itself. */
enum token {
    TOKEN_NONE = 0, /* the chunk is used up */
    TOKEN_KEY = 'k',
    TOKEN_SCALAR = 's',
    TOKEN_PIECE = 'p', /* a whole string in itself, which the next piece or scalar continues */
};

struct place {
    uint64_t offset; /* all three count from 0 */
    uint64_t line;
    uint64_t line_offset;
};

enum expectation {
    EXPECT_VALUE,
    EXPECT_FIRST_VALUE,
    EXPECT_KEY,
    EXPECT_FIRST_KEY,
    EXPECT_COLON,
    EXPECT_COMMA,
};

/* A token that a chunk may end in the middle of. */
enum partial {
    PARTIAL_NONE,
    PARTIAL_STRING,
    PARTIAL_ESCAPE, /* a string, just after a backslash */
    PARTIAL_PIECE,  /* a string, just after a piece */
    PARTIAL_WORD,   /* a number, true, false or null */
    PARTIAL_MARK,   /* a byte order mark */
};

struct lexer_buffers {
    char text[LEXER_TEXT_MAX];
    char scratch[LEXER_TEXT_MAX];
};

/* Zero all but `buffers` to begin. */
struct lexer {
    struct lexer_buffers *buffers;
    size_t size;        /* of the text */
    size_t token_start; /* in the text */
    struct place here, token_place;
    enum expectation expect;
    enum partial partial;
    bool splits; /* set it to get a long string in pieces */
    unsigned depth;
    uint64_t objects; /* a bit for each open container, the innermost lowest: is it an object? */
};

/* Takes the next token off the chunk. -EMSGSIZE, with no message, means that the text is full. */
int lexer_next(struct lexer *lexer, struct text *chunk, struct error *error);

/* Where a key is due, adds the members that follow to the text, with their commas, several times faster than
 * their tokens would be. It stops before one that is cut off, malformed or unusual, that would take the text
 * past `size_max`, or whose key `is_watched`, which may be NULL. */
void lexer_take_members(struct lexer *lexer, struct text *chunk, size_t size_max,
                        bool (*is_watched)(const void *context, struct text key), const void *context);

/* After a '{', passes over the rest of an object that the caller has read by itself. */
void lexer_skip_object(struct lexer *lexer, struct text *chunk, const char *end);

/* The same for a comma and the element after it, right after another element of an array. */
static inline void lexer_skip_element(struct lexer *lexer, struct text *chunk, const char *end) {
    lexer->here.offset += (size_t)(end - chunk->data);
    *chunk = text_between(end, chunk->data + chunk->size);
}

static inline struct text lexer_text(const struct lexer *lexer) {
    return (struct text){lexer->buffers->text, lexer->size};
}

static inline struct text lexer_token(const struct lexer *lexer) {
    return text_skip(lexer_text(lexer), lexer->token_start);
}

/* Returns -EBADMSG, with a message that starts with the place. */
int error_at(struct error *error, struct place place, const char *format, ...) PRINTF(3, 4);
