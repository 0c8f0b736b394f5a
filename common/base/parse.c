/* SPDX-License-Identifier: Apache-2.0 */
#include "common/base/parse.h"

#include "common/base/clock.h"
#include "common/base/macro.h"
#include "common/base/word.h"

#include <ctype.h>
#include <errno.h>

struct unit {
    const char *suffix;
    uint64_t factor;
};

static struct text take_digits(struct text *text) {
    struct text digits = {text->data, 0};

    while (digits.size < text->size && text->data[digits.size] >= '0' && text->data[digits.size] <= '9')
        digits.size++;
    *text = text_skip(*text, digits.size);
    return digits;
}

static bool take_char(struct text *text, char character) {
    if (text->size == 0 || text->data[0] != character)
        return false;
    *text = text_skip(*text, 1);
    return true;
}

/* Takes all the digits off, even if they are too many. */
static ALWAYS_INLINE int take_u64(struct text *text, uint64_t *ret) {
    const char *start = text->data;
    unsigned count = WORD_SIZE;
    bool fits = true;

    *ret = 0;
    for (uint64_t more; count == WORD_SIZE && text->size >= WORD_SIZE; *text = text_skip(*text, count)) {
        count = load_digits(text->data, &more);
        fits &= append_digits(ret, more, count);
    }
    for (; count == WORD_SIZE && text->size > 0 && text->data[0] >= '0' && text->data[0] <= '9';
         *text = text_skip(*text, 1))
        fits &= append_digits(ret, (uint64_t)(text->data[0] - '0'), 1);
    return text->data == start ? -EINVAL : fits ? 0 : -ERANGE;
}

static ALWAYS_INLINE int take_i64(struct text *text, int64_t *ret) {
    bool negative = take_char(text, '-');
    uint64_t magnitude;
    int r = take_u64(text, &magnitude);

    *ret = (int64_t)(negative ? -magnitude : magnitude);
    return r == 0 && magnitude > (uint64_t)INT64_MAX + negative ? -ERANGE : r;
}

int parse_u64(struct text text, uint64_t *ret) {
    uint64_t value;
    int r = take_u64(&text, &value);

    if (text.size > 0)
        return -EINVAL;
    if (r < 0)
        return r;
    *ret = value;
    return 0;
}

int parse_i64(struct text text, int64_t *ret) {
    int64_t value;
    int r = take_i64(&text, &value);

    if (text.size > 0)
        return -EINVAL;
    if (r < 0)
        return r;
    *ret = value;
    return 0;
}

size_t parse_leading_i64s(struct text *list, int64_t *ret, size_t max) {
    struct text rest = *list;
    size_t count = 0;

    while (count < max && (count == 0 || take_char(&rest, ',')) && take_i64(&rest, &ret[count]) == 0) {
        *list = rest;
        count++;
    }
    return count;
}

static int parse_scaled(struct text text, const struct unit *unit, uint64_t *ret) {
    struct text whole = take_digits(&text);
    struct text fraction = take_char(&text, '.') ? take_digits(&text) : TEXT("");
    uint64_t value, part = 0;
    int r = parse_u64(whole, &value);

    if (r < 0)
        return r;
    take_char(&text, ' ');
    while (unit->suffix && !text_equal(text, text_of(unit->suffix)))
        unit++;
    if (!unit->suffix)
        return -EINVAL;

    for (size_t i = fraction.size; i-- > 0;)
        part = (part + (uint64_t)(fraction.data[i] - '0') * unit->factor) / 10;
    if (__builtin_mul_overflow(value, unit->factor, &value) || __builtin_add_overflow(value, part, &value))
        return -ERANGE;
    *ret = value;
    return 0;
}

int parse_size(struct text text, uint64_t *ret) {
    static const struct unit units[] = {
        {"", 1},      {"B", 1},   {"K", KIB},   {"k", KIB},        {"KiB", KIB},        {"M", MIB},
        {"MiB", MIB}, {"G", GIB}, {"GiB", GIB}, {"T", 1024 * GIB}, {"TiB", 1024 * GIB}, {0},
    };

    return parse_scaled(text, units, ret);
}

static int parse_duration_part(struct text text, uint64_t *ret) {
    static const struct unit units[] = {
        {"", NS_PER_SEC},
        {"ns", 1},
        {"us", NS_PER_US},
        {"usec", NS_PER_US},
        {"ms", NS_PER_MS},
        {"msec", NS_PER_MS},
        {"s", NS_PER_SEC},
        {"sec", NS_PER_SEC},
        {"second", NS_PER_SEC},
        {"seconds", NS_PER_SEC},
        {"m", NS_PER_MINUTE},
        {"min", NS_PER_MINUTE},
        {"minute", NS_PER_MINUTE},
        {"minutes", NS_PER_MINUTE},
        {"h", NS_PER_HOUR},
        {"hr", NS_PER_HOUR},
        {"hour", NS_PER_HOUR},
        {"hours", NS_PER_HOUR},
        {"d", NS_PER_DAY},
        {"day", NS_PER_DAY},
        {"days", NS_PER_DAY},
        {"w", 7 * NS_PER_DAY},
        {"week", 7 * NS_PER_DAY},
        {"weeks", 7 * NS_PER_DAY},
        {0},
    };

    return parse_scaled(text, units, ret);
}

/* A part ends with its unit. */
static struct text take_duration_part(struct text *text) {
    struct text part = {text->data, 0};

    while (part.size < text->size && !islower((unsigned char)text->data[part.size]))
        part.size++;
    while (part.size < text->size && islower((unsigned char)text->data[part.size]))
        part.size++;
    *text = text_skip(*text, part.size);
    take_char(text, ' ');
    return part;
}

int parse_duration(struct text text, uint64_t *ret) {
    uint64_t total = 0, part;

    do {
        int r = parse_duration_part(take_duration_part(&text), &part);

        if (r < 0)
            return r;
        if (__builtin_add_overflow(total, part, &total))
            return -ERANGE;
    } while (text.size > 0);
    *ret = total;
    return 0;
}

static int add_core_range(struct core_set *set, struct text range) {
    struct text low = take_digits(&range);
    struct text high = take_char(&range, '-') ? take_digits(&range) : low;
    uint64_t first, last;

    if (range.size > 0 || parse_u64(low, &first) < 0 || parse_u64(high, &last) < 0 || first > last)
        return -EINVAL;
    if (last >= CORES_MAX)
        return -ERANGE;
    for (uint32_t core = (uint32_t)first; core <= last; core++)
        core_set_add(set, core);
    return 0;
}

int parse_cores(struct text text, struct core_set *ret) {
    struct core_set set = {0};

    for (struct text range; text_split(&text, ',', &range);) {
        int r = add_core_range(&set, range);

        if (r < 0)
            return r;
    }
    *ret = set;
    return 0;
}

int parse_switch(struct text text, bool *ret) {
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};

    for (size_t i = 0; i < ELEMENTSOF(words); i++)
        if (text.size == strlen(words[i]) && strncasecmp(text.data, words[i], text.size) == 0) {
            *ret = i % 2;
            return 0;
        }
    return -EINVAL;
}
