/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/python-objects.h"

#include "analysis/model/fact.h"
#include "client/relay/stacks/python-lines.h"

#define STRING_LENGTH_MAX 384U
#define CUT "..."
#define RECENT_ITEMS 16U
#define KNOWN_SLOTS_TRIED 8U

struct string {
    uint64_t data; /* from the start of the object */
    uint64_t length;
    uint32_t width;
};

static bool parse_string(const struct python *python, const struct python_head *head, struct string *ret) {
    enum {
        WIDTH_SHIFT = 2,
        COMPACT = 32,
        ASCII = 64
    };
    uint8_t state = head->bytes[STRING_STATE];

    *ret = (struct string){state & ASCII ? python->layout.ascii_data : python->layout.wide_data,
                           head_word(head, OBJECT_SIZE), state >> WIDTH_SHIFT & 7};
    return head_word(head, OBJECT_TYPE) == python->string_type && state & COMPACT && ret->length <= MIB &&
           (ret->width == 1 || ret->width == 2 || ret->width == 4);
}

/* The bytes of a file's name that were not UTF-8 are surrogates. */
static char *put_character(char *out, const uint8_t *data, uint32_t width) {
    uint32_t code = 0;

    memcpy(&code, data, width);
    return utf8_put(out, code == 0 || (code >= 0xd800 && code <= 0xdfff) || code > 0x10ffff ? 0xfffd : code);
}

static void copy_end(struct text text, bool is_cut, char *out, size_t capacity) {
    if (is_cut || text.size >= capacity) {
        text = text_skip(text, saturating_sub(text.size, capacity - sizeof(CUT)));
        while (text.size > 0 && utf8_char_size(text) == 0)
            text = text_skip(text, 1);
        out = stpcpy(out, CUT);
    }
    *(char *)mempcpy(out, text.data, text.size) = '\0';
}

/* As UTF-8 with a NUL. One that is too long loses its beginning. False if that is no string. */
static bool python_string(const struct python *python, uint64_t address, char *out, size_t capacity) {
    uint8_t data[4 * STRING_LENGTH_MAX];
    char utf8[4 * STRING_LENGTH_MAX], *end = utf8;
    struct python_head head;
    struct string string;

    memory_read(python->memory, address, &head, sizeof(head));
    if (!parse_string(python, &head, &string))
        return false;

    size_t length = MIN(string.length, STRING_LENGTH_MAX), size = length * string.width;
    uint64_t from = string.data + (string.length - length) * string.width;
    if (from + size <= sizeof(head))
        memcpy(data, head.bytes + from, size);
    else if (!memory_read_all(python->memory, address + from, data, size))
        return false;
    for (size_t i = 0; i < size; i += string.width)
        end = put_character(end, data + i, string.width);
    copy_end(text_between(utf8, end), length < string.length, out, capacity);
    return true;
}

/* They are in the order in which they were added, after a table of indices. Each ends in a key and a value.
 */
struct entries {
    uint64_t address, count, size;
};

static struct entries find_entries(const struct python *python, uint64_t keys) {
    struct python_head head;

    memory_read(python->memory, keys, &head, sizeof(head));
    if (python->layout.minor >= 11) {
        uint64_t index_bytes = UINT64_C(1) << (head.bytes[9] & 31);
        bool has_hashes = head.bytes[10] == 0;

        return (struct entries){keys + 32 + index_bytes, head_word(&head, 24), has_hashes ? 24 : 16};
    }

    uint64_t slots = head_word(&head, 8), width = slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4;
    return (struct entries){keys + 40 + slots * width, head_word(&head, 32), 24};
}

uint64_t python_recent_item(const struct python *python, uint64_t dictionary, const char *key) {
    struct entries entries = find_entries(python, memory_word(python->memory, dictionary + DICT_KEYS));

    for (uint64_t i = 0; i < MIN(entries.count, RECENT_ITEMS); i++) {
        uint64_t pair[2], end = entries.address + (entries.count - i) * entries.size;
        char name[32];

        memory_read(python->memory, end - sizeof(pair), pair, sizeof(pair));
        if (python_string(python, pair[0], name, sizeof(name)) && streq(name, key))
            return pair[1];
    }
    return 0;
}

/* In bytes. Negative before the first instruction. */
static int64_t instruction_offset(const struct python_layout *layout, struct python_place place) {
    if (layout->minor >= 11)
        return (int64_t)(place.instruction - place.code - layout->code_instructions);
    return (int64_t)(int32_t)place.instruction * (layout->minor == 10 ? 2 : 1);
}

/* Python's own tracebacks leave out a frame that is still before _co_firsttraceable. */
static bool has_begun(const struct python_layout *layout, const struct python_head *code, int64_t offset) {
    return layout->minor < 11 || offset >= 2 * (int64_t)head_int(code, layout->code_instructions - 16);
}

static bool read_frame(const struct python *python, struct python_place place, struct python_frame *ret) {
    const struct python_layout *layout = &python->layout;
    int64_t offset = instruction_offset(layout, place);
    struct python_head code;

    memory_read(python->memory, place.code, &code, sizeof(code));
    if (head_word(&code, OBJECT_TYPE) != python->code_type || offset < -2 ||
        (layout->minor >= 11 && offset / 2 > (int64_t)head_word(&code, OBJECT_SIZE)))
        return false;

    uint32_t first_line = (uint32_t)head_int(&code, layout->code_first_line);
    ret->place = place;
    ret->is_hidden = !has_begun(layout, &code, offset);
    ret->line = offset < 0 ? first_line
                           : python_line(python->memory, layout->minor, head_word(&code, layout->code_lines),
                                         first_line, (uint64_t)offset);
    /* Either may be of a subclass of str. */
    if (!python_string(python, head_word(&code, layout->code_name), ret->function, sizeof(ret->function)))
        strcpy(ret->function, "?");
    if (!python_string(python, head_word(&code, layout->code_file), ret->file, sizeof(ret->file)) ||
        !ret->file[0])
        strcpy(ret->file, "?");

    const struct stack_frame frame = {text_of(ret->function), text_of(ret->file), ret->line};
    ret->is_own = frame_is_own(&frame);
    ret->begins_process = frame_begins_process(&frame);
    return true;
}

static bool is_at(const struct python_frame *frame, struct python_place place) {
    return frame->place.code == place.code && frame->place.instruction == place.instruction;
}

/* A new frame takes the first free one of a few slots, or else the last of them. */
const struct python_frame *python_frame_at(struct python *python, struct python_place place) {
    uint64_t hash = (place.code + place.instruction) * UINT64_C(0x9e3779b97f4a7c15) >> 56;
    struct python_frame *frame = NULL;

    for (size_t i = 0; i < KNOWN_SLOTS_TRIED && (!frame || frame->place.code); i++) {
        frame = &python->known[(hash + i) % ELEMENTSOF(python->known)];
        if (place.code && is_at(frame, place))
            return frame;
    }
    return read_frame(python, place, frame) ? frame : NULL;
}
