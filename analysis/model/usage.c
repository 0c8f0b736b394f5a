/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/model/usage.h"

#include "common/base/clock.h"
#include "common/base/parse.h"

#include <stdio.h>

#define THOUSANDTH 0.001

void usage_note(struct usage *usage, enum usage_figure figure, double mean, double seconds) {
    double before = usage->known_s[figure];

    if (seconds <= 0)
        return;
    usage->means[figure] = (float)((usage->means[figure] * before + mean * seconds) / (before + seconds));
    usage->known_s[figure] = (float)(before + seconds);
}

void usage_add(struct usage *usage, const struct usage *other, double share) {
    for (enum usage_figure i = 0; i < USAGE_FIGURE_COUNT; i++)
        usage_note(usage, i, other->means[i], other->known_s[i] * share);
}

/* What 1 stands for in the text. */
static double unit_of(enum usage_figure figure) {
    if (figure < USAGE_FEEDERS)
        return THOUSANDTH;
    switch ((figure - USAGE_FEEDERS) % THREAD_FIGURE_COUNT) {
    case THREADS_COUNT:
    case THREADS_MINOR_FAULTS:
    case THREADS_MAJOR_FAULTS:
        return 1;
    case THREADS_IO_BYTES:
    case THREADS_STORAGE_BYTES:
        return KIB;
    case THREADS_RESIDENT:
        return MIB;
    default:
        return THOUSANDTH;
    }
}

void usage_format(const struct usage *usage, char ret[USAGE_TEXT_SIZE]) {
    char *out = ret, *end = ret;

    for (enum usage_figure i = 0; i < USAGE_FIGURE_COUNT; i++) {
        if (usage->known_s[i] > 0)
            end = out += snprintf(out, 11, "%u", (unsigned)MIN(usage->means[i] / unit_of(i) + 0.5, 4e9));
        *out++ = ',';
    }
    *end = '\0';
}

bool usage_parse(struct text text, uint64_t measured_ns, struct usage *ret) {
    struct usage usage = {0};
    struct text field;
    uint64_t number;

    for (enum usage_figure i = 0; i < USAGE_FIGURE_COUNT && text_split(&text, ',', &field); i++) {
        if (field.size == 0)
            continue;
        if (parse_u64(field, &number) < 0 || number > UINT32_MAX)
            return false;
        usage_note(&usage, i, (double)number * unit_of(i), (double)measured_ns / NS_PER_SEC);
    }
    *ret = usage;
    return true;
}
