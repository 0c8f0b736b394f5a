/* SPDX-License-Identifier: Apache-2.0 */
#include "common/base/text.h"

#include <stdint.h>
#include <stdio.h>

static struct text trim(struct text text) {
    while (text.size > 0 && text.data[0] == ' ')
        text = text_skip(text, 1);
    while (text.size > 0 && text.data[text.size - 1] == ' ')
        text.size--;
    return text;
}

bool text_split(struct text *list, char separator, struct text *ret) {
    if (!list->data)
        return false;

    struct text item = *list;
    const char *end = memchr(item.data, separator, item.size);

    if (end)
        item = text_between(item.data, end);
    *list = end ? text_skip(*list, item.size + 1) : (struct text){0};
    *ret = trim(item);
    return true;
}

size_t utf8_char_size(struct text text) {
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *bytes = (const uint8_t *)text.data;

    if (text.size == 0)
        return 0;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;

    size_t size = 2U + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t code = bytes[0] & (0x7fU >> size);

    for (size_t i = 1; i < size; i++) {
        if (i == text.size || (bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[size] || code > 0x10ffff || surrogate ? 0 : size;
}

char *utf8_put(char *out, uint32_t code) {
    const uint8_t lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *out++ = (char)(lead[extra] | code >> 6 * extra);
    while (extra-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * extra & 0x3f));
    return out;
}

bool utf8_valid(struct text text) {
    for (size_t size; (size = utf8_char_size(text)) > 0;)
        text = text_skip(text, size);
    return text.size == 0;
}

/* C0, DEL and C1: terminals act on all three. */
static bool is_control(const char *character, size_t size) {
    const uint8_t *bytes = (const uint8_t *)character;

    return bytes[0] < 0x20 || bytes[0] == 0x7f || (size == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0);
}

char *text_printable(char *out, size_t capacity, struct text text) {
    size_t used = 0;

    while (text.size > 0 && used + sizeof("\\xNN...") <= capacity) {
        size_t size = utf8_char_size(text);

        if (size == 0 || is_control(text.data, size)) {
            used += (size_t)snprintf(out + used, capacity - used, "\\x%02x", (uint8_t)text.data[0]);
            size = 1;
        } else {
            memcpy(out + used, text.data, size);
            used += size;
        }
        text = text_skip(text, size);
    }
    snprintf(out + used, capacity - used, "%s", text.size > 0 ? "..." : "");
    return out;
}
