/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/python-lines.h"

#include "client/relay/stacks/python-layout.h"
#include "common/base/macro.h"

#include <string.h>

/* Enough for a generated function of some 20,000 lines. */
#define TABLE_SIZE_MAX MIB
#define INSTRUCTION_SIZE 2U

struct table {
    const struct memory *memory;
    uint64_t address;
    uint64_t size, at; /* from the start of the object */
    uint8_t piece[1024];
};

static void table_open(struct table *table, const struct memory *memory, uint64_t address) {
    uint64_t size;

    table->memory = memory;
    table->address = address;
    memory_read(memory, address, table->piece, sizeof(table->piece));
    memcpy(&size, table->piece + OBJECT_SIZE, sizeof(size));
    table->at = BYTES_DATA;
    table->size = BYTES_DATA + (size <= TABLE_SIZE_MAX ? size : 0);
}

static bool has_more(const struct table *table) {
    return table->at < table->size;
}

static uint8_t take_byte(struct table *table) {
    if (!has_more(table))
        return 0;
    if (table->at % sizeof(table->piece) == 0 &&
        memory_read(table->memory, table->address + table->at, table->piece, sizeof(table->piece)) == 0)
        table->size = 0;
    return table->piece[table->at++ % sizeof(table->piece)];
}

/* Pairs of steps: to the instruction at which a line begins, and to that line. */
static int64_t line_in_3_9(struct table *table, int64_t line, uint64_t offset) {
    for (uint64_t begin = 0; has_more(table) && (begin += take_byte(table)) <= offset;)
        line += (int8_t)take_byte(table);
    return line;
}

/* Pairs of the size of a range of instructions, and the step to its line. */
static int64_t line_in_3_10(struct table *table, int64_t line, uint64_t offset) {
    for (uint64_t end = 0; has_more(table);) {
        end += take_byte(table);

        int8_t step = (int8_t)take_byte(table);
        line += step == INT8_MIN ? 0 : step;
        if (end > offset)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

static int64_t take_signed(struct table *table) {
    uint64_t value = 0;
    uint8_t byte = 64;

    for (unsigned shift = 0; byte & 64 && shift < 36; shift += 6) {
        byte = take_byte(table);
        value |= (uint64_t)(byte & 63) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* Only the first byte of an entry has its top bit set. It holds the entry's form and its range's size. */
static int64_t line_in_3_11(struct table *table, int64_t line, uint64_t offset) {
    enum {
        SAME_LINE = 10,
        NO_COLUMNS = 13,
        LONG = 14,
        NO_LINE = 15
    };

    for (uint64_t end = 0; has_more(table);) {
        uint8_t first = take_byte(table), form = first >> 3 & 15;

        if (!(first & 128))
            continue;
        if (form == NO_COLUMNS || form == LONG)
            line += take_signed(table);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        end += ((first & 7U) + 1) * (uint64_t)INSTRUCTION_SIZE;
        if (end > offset)
            return form == NO_LINE ? 0 : line;
    }
    return 0;
}

uint32_t python_line(const struct memory *memory, uint32_t minor, uint64_t address, uint32_t first_line,
                     uint64_t offset) {
    struct table table;

    table_open(&table, memory, address);

    int64_t line = (minor == 9    ? line_in_3_9
                    : minor == 10 ? line_in_3_10
                                  : line_in_3_11)(&table, first_line, offset);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
