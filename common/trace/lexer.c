/* SPDX-License-Identifier: Apache-2.0 */
#include "common/trace/lexer.h"

#include "common/json/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define DEPTH_MAX 64
#define PIECE_SIZE (16 * KIB)
#define BYTE_ORDER_MARK TEXT("\xef\xbb\xbf")

int error_at(struct error *error, struct place place, const char *format, ...) {
    char cause[sizeof(error->message)];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    return error_set(error, -EBADMSG, "line %" PRIu64 ", column %" PRIu64 " (byte offset %" PRIu64 "): %s",
                     place.line + 1, place.offset - place.line_offset + 1, place.offset, cause);
}

static void advance(struct lexer *lexer, struct text *chunk, size_t count) {
    *chunk = text_skip(*chunk, count);
    lexer->here.offset += count;
}

static int keep(struct lexer *lexer, struct text *chunk, size_t count) {
    if (count > LEXER_TEXT_MAX - lexer->size)
        return -EMSGSIZE;
    memcpy(lexer->buffers->text + lexer->size, chunk->data, count);
    lexer->size += count;
    advance(lexer, chunk, count);
    return 0;
}

static bool wants_value(const struct lexer *lexer) {
    return lexer->expect == EXPECT_VALUE || lexer->expect == EXPECT_FIRST_VALUE;
}

static bool wants_key(const struct lexer *lexer) {
    return lexer->expect == EXPECT_KEY || lexer->expect == EXPECT_FIRST_KEY;
}

static char closer(const struct lexer *lexer) {
    return lexer->objects & 1 ? '}' : ']';
}

static int unexpected(const struct lexer *lexer, struct text found, struct error *error) {
    const char *expected = lexer->depth == 0               ? "'{', with which a trace starts"
                           : wants_value(lexer)            ? "a value"
                           : wants_key(lexer)              ? "a key in double quotes"
                           : lexer->expect == EXPECT_COLON ? "':'"
                           : closer(lexer) == '}'          ? "',' or '}'"
                                                           : "',' or ']'";

    if (found.data[0] == '\0')
        return error_at(error, lexer->token_place, "the trace is cut off by a NUL byte");
    return error_at(error, lexer->token_place, "not valid JSON: expected %s, found '%s'", expected,
                    text_printable((char[48]){0}, 48, found));
}

static void end_value(struct lexer *lexer) {
    lexer->expect = lexer->depth > 0 ? EXPECT_COMMA : EXPECT_VALUE;
}

static void end_container(struct lexer *lexer) {
    lexer->depth--;
    lexer->objects >>= 1;
    end_value(lexer);
}

static bool is_one_value(struct text token) {
    return json_skip_value(token.data, token.data + token.size) == token.data + token.size;
}

static int bad_string(const struct lexer *lexer, struct error *error) {
    struct text string = lexer_token(lexer);

    return error_at(error, lexer->token_place, "%s: %s",
                    utf8_valid(string) ? "a string has a bad escape"
                                       : "a string is not UTF-8; convert the file with iconv",
                    PRINTABLE(string));
}

static int end_string(struct lexer *lexer, struct error *error) {
    struct text string = lexer_token(lexer);
    char *text = lexer->buffers->text;

    if (!is_one_value(string))
        return bad_string(lexer, error);
    /* libnrt's escapes are the shortest, so the string cannot grow. */
    if (memchr(string.data, '\\', string.size))
        lexer->size =
            (size_t)(json_quote(text + lexer->token_start, json_unquote(string, lexer->buffers->scratch)) -
                     text);

    lexer->partial = PARTIAL_NONE;
    if (wants_key(lexer)) {
        lexer->expect = EXPECT_COLON;
        return TOKEN_KEY;
    }
    end_value(lexer);
    return TOKEN_SCALAR;
}

static int add_quote(struct lexer *lexer) {
    if (lexer->size == LEXER_TEXT_MAX)
        return -EMSGSIZE;
    lexer->buffers->text[lexer->size++] = '"';
    return 0;
}

static int end_piece(struct lexer *lexer, struct error *error) {
    if (add_quote(lexer) < 0)
        return -EMSGSIZE;
    lexer->partial = PARTIAL_PIECE;
    return is_one_value(lexer_token(lexer)) ? TOKEN_PIECE : bad_string(lexer, error);
}

static int begin_piece(struct lexer *lexer) {
    lexer->token_start = lexer->size;
    lexer->partial = PARTIAL_STRING;
    return add_quote(lexer);
}

static int continue_string(struct lexer *lexer, struct text *chunk, struct error *error) {
    bool escaped = lexer->partial == PARTIAL_ESCAPE;
    size_t count = 0;

    for (; count < chunk->size && (uint8_t)chunk->data[count] >= 0x20; count++) {
        if (!escaped && chunk->data[count] == '"')
            break;
        /* A comma is never inside an escape or a character. */
        if (UNLIKELY(lexer->splits) && chunk->data[count] == ',' &&
            lexer->size - lexer->token_start + count > PIECE_SIZE)
            return keep(lexer, chunk, count) < 0 ? -EMSGSIZE : end_piece(lexer, error);
        escaped = !escaped && chunk->data[count] == '\\';
    }
    lexer->partial = escaped ? PARTIAL_ESCAPE : PARTIAL_STRING;

    bool closed = count < chunk->size && chunk->data[count] == '"';
    int r = keep(lexer, chunk, count + closed);
    if (r < 0 || closed)
        return r < 0 ? r : end_string(lexer, error);
    if (chunk->size > 0)
        return error_at(error, lexer->here,
                        "a string is cut off by a line break or another control character");
    return TOKEN_NONE;
}

static bool in_word(char byte) {
    return (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '-' ||
           byte == '+' || byte == '.';
}

static int continue_word(struct lexer *lexer, struct text *chunk, struct error *error) {
    size_t count = 0;

    while (count < chunk->size && in_word(chunk->data[count]))
        count++;

    int r = keep(lexer, chunk, count);
    if (r < 0 || chunk->size == 0)
        return r;
    if (!wants_value(lexer) || !is_one_value(lexer_token(lexer)))
        return unexpected(lexer, lexer_token(lexer), error);
    lexer->partial = PARTIAL_NONE;
    end_value(lexer);
    return TOKEN_SCALAR;
}

static int continue_mark(struct lexer *lexer, struct text *chunk, struct error *error) {
    uint64_t seen = lexer->here.offset - lexer->token_place.offset;

    if (chunk->data[0] != BYTE_ORDER_MARK.data[seen])
        return unexpected(lexer, (struct text){BYTE_ORDER_MARK.data, seen}, error);
    advance(lexer, chunk, 1);
    if (seen + 1 == BYTE_ORDER_MARK.size)
        lexer->partial = PARTIAL_NONE;
    return TOKEN_NONE;
}

/* False if the grammar has no place for it here. */
static bool accept_punctuation(struct lexer *lexer, char byte) {
    if ((byte == '{' || byte == '[') && wants_value(lexer)) {
        lexer->depth++;
        lexer->objects = lexer->objects << 1 | (byte == '{');
        lexer->expect = byte == '{' ? EXPECT_FIRST_KEY : EXPECT_FIRST_VALUE;
    } else if (byte == ',' && lexer->expect == EXPECT_COMMA)
        lexer->expect = closer(lexer) == '}' ? EXPECT_KEY : EXPECT_VALUE;
    else if (byte == ':' && lexer->expect == EXPECT_COLON)
        lexer->expect = EXPECT_VALUE;
    else if (byte == closer(lexer) && (lexer->expect == EXPECT_COMMA || lexer->expect == EXPECT_FIRST_KEY ||
                                       lexer->expect == EXPECT_FIRST_VALUE))
        end_container(lexer);
    else
        return false;
    return true;
}

static void skip_blanks(struct lexer *lexer, struct text *chunk) {
    for (; chunk->size > 0; advance(lexer, chunk, 1)) {
        char byte = chunk->data[0];

        if (byte == '\n') {
            lexer->here.line++;
            lexer->here.line_offset = lexer->here.offset + 1;
        } else if (byte != ' ' && byte != '\t' && byte != '\r' && (byte != '\0' || lexer->depth > 0))
            break;
    }
}

static int begin_token(struct lexer *lexer, struct text *chunk, struct error *error) {
    skip_blanks(lexer, chunk);
    if (chunk->size == 0)
        return TOKEN_NONE;

    char byte = chunk->data[0];
    lexer->token_place = lexer->here;
    lexer->token_start = lexer->size;
    if (accept_punctuation(lexer, byte)) {
        if (lexer->depth > DEPTH_MAX)
            return error_at(error, lexer->token_place, "values are nested more than %d deep", JSON_DEPTH_MAX);
        return keep(lexer, chunk, 1) < 0 ? -EMSGSIZE : byte;
    }

    if (byte == BYTE_ORDER_MARK.data[0] && lexer->depth == 0) {
        lexer->partial = PARTIAL_MARK;
        return TOKEN_NONE;
    }
    if (byte == '"' && (wants_value(lexer) || wants_key(lexer)))
        lexer->partial = PARTIAL_STRING;
    else if (in_word(byte))
        lexer->partial = PARTIAL_WORD;
    else
        return unexpected(lexer, (struct text){chunk->data, 1}, error);
    return keep(lexer, chunk, 1);
}

int lexer_next(struct lexer *lexer, struct text *chunk, struct error *error) {
    int r = TOKEN_NONE;

    while (r == TOKEN_NONE && chunk->size > 0)
        if (lexer->partial == PARTIAL_NONE)
            r = begin_token(lexer, chunk, error);
        else if (lexer->partial == PARTIAL_WORD)
            r = continue_word(lexer, chunk, error);
        else if (lexer->partial == PARTIAL_MARK)
            r = continue_mark(lexer, chunk, error);
        else if (lexer->partial == PARTIAL_PIECE)
            r = begin_piece(lexer);
        else
            r = continue_string(lexer, chunk, error);
    return r;
}

/* Whole members */

/* Whether the JSON has an escape that end_string() may replace. */
static ALWAYS_INLINE bool has_long_escape(const char *at, const char *end) {
    for (; (at = memchr(at, '\\', (size_t)(end - at))); at += 2)
        if (at[1] == 'u' || at[1] == '/')
            return true;
    return false;
}

static ALWAYS_INLINE const char *after_blanks(const char *at, const char *end, struct place *place,
                                              const char *start) {
    for (; at < end && (uint8_t)*at <= ' '; at++)
        if (*at == '\n')
            *place = (struct place){place->offset, place->line + 1, place->offset + (size_t)(at + 1 - start)};
        else if (*at != ' ' && *at != '\t' && *at != '\r')
            break;
    return at;
}

struct member {
    struct text key;
    struct text value;
    const char *end; /* at the comma or the brace */
};

/* `place` is that of `start`. It follows the lines, and keeps its offset. */
static ALWAYS_INLINE bool find_member(const char *start, const char *end, struct place *place,
                                      struct member *ret) {
    const char *key = after_blanks(start, end, place, start);
    const char *colon = key < end && *key == '"' ? json_skip_value(key, end) : NULL;

    if (!colon || colon == end || *colon != ':')
        return false;

    const char *value = after_blanks(colon + 1, end, place, start), *after = json_skip_value(value, end);
    if (!after)
        return false;
    *ret = (struct member){text_between(key, colon), text_between(value, after),
                           after_blanks(after, end, place, start)};
    return ret->end < end && (*ret->end == ',' || *ret->end == '}');
}

/* Takes all the members of an object at once, if it is compact. */
static bool take_compact(struct lexer *lexer, struct text *chunk, const char *end) {
    const char *after = json_skip_members(chunk->data, end);

    if (!after || after == end || *after != '}' || has_long_escape(chunk->data, after))
        return false;
    lexer->expect = EXPECT_COMMA;
    return keep(lexer, chunk, (size_t)(after - chunk->data)) == 0;
}

void lexer_take_members(struct lexer *lexer, struct text *chunk, size_t size_max,
                        bool (*is_watched)(const void *context, struct text key), const void *context) {
    if (!wants_key(lexer) || lexer->partial != PARTIAL_NONE || lexer->depth > DEPTH_MAX - JSON_DEPTH_MAX)
        return;

    const char *end =
        chunk->data + MIN(chunk->size, saturating_sub(MIN(size_max, LEXER_TEXT_MAX), lexer->size));
    struct member member;

    if (!is_watched && lexer->expect == EXPECT_FIRST_KEY && take_compact(lexer, chunk, end))
        return;
    for (struct place place = lexer->here; wants_key(lexer) && find_member(chunk->data, end, &place, &member);
         place = lexer->here) {
        bool has_comma = *member.end == ',';

        if ((is_watched && is_watched(context, member.key)) || has_long_escape(member.key.data, member.end))
            return;

        char *out = mempcpy(lexer->buffers->text + lexer->size, member.key.data, member.key.size + 1);
        *(char *)mempcpy(out, member.value.data, member.value.size) = ',';
        lexer->size += member.key.size + 1 + member.value.size + has_comma;
        lexer->expect = has_comma ? EXPECT_KEY : EXPECT_COMMA;
        lexer->here = place;
        advance(lexer, chunk, (size_t)(member.end - chunk->data) + has_comma);
    }
}

void lexer_skip_object(struct lexer *lexer, struct text *chunk, const char *end) {
    advance(lexer, chunk, (size_t)(end - chunk->data));
    end_container(lexer);
}
