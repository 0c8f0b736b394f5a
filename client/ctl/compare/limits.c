/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/compare/limits.h"

#include "common/base/parse.h"
#include "common/base/show.h"

#include <stdarg.h>
#include <stdio.h>

#define LIMITS_MAX 16

enum figure {
    FIGURE_P50,
    FIGURE_P99,
    FIGURE_MEAN,
    FIGURE_STEP,
    FIGURE_LOADS, /* of the whole run */
    FIGURE_COUNT,
};

static const struct {
    const char *key;
    const char *phrase;
    uint64_t executions_min; /* of a model, in each run that the limit looks at */
} figures[FIGURE_COUNT] = {
    [FIGURE_P50] = {"p50", "median latency", 10},
    [FIGURE_P99] = {"p99", "99th percentile", 100},
    [FIGURE_MEAN] = {"mean", "mean latency", 10},
    [FIGURE_STEP] = {"step", "step", 10},
    [FIGURE_LOADS] = {"loads", "wait for loads after warm-up", 0},
};

struct limit {
    enum figure figure;
    bool is_growth;
    uint64_t amount; /* percent of growth, or else the most nanoseconds */
};

struct limits {
    struct limit items[LIMITS_MAX];
    size_t count;
};

/* A server's step holds its idle time, so that depends on the traffic. */
static const struct limits defaults = {
    {{FIGURE_P50, true, 10}, {FIGURE_P99, true, 20}, {FIGURE_LOADS, true, 20}},
    3,
};

static struct limits given;
static bool exit_code;

/* Flags */

/* A bare number could be meant either way. */
static bool parse_amount(struct text text, struct limit *limit) {
    int last = text.size > 0 ? text.data[text.size - 1] : '0';

    limit->is_growth = last == '%';
    if (limit->is_growth)
        return parse_u64((struct text){text.data, text.size - 1}, &limit->amount) == 0;
    return parse_duration(text, &limit->amount) == 0 && (limit->amount == 0 || last > '9');
}

static bool parse_limit(struct text text, struct limit *limit) {
    const char *sign = memchr(text.data, '=', text.size);

    for (limit->figure = 0; sign && limit->figure < FIGURE_COUNT; limit->figure++)
        if (text_equal(text_between(text.data, sign), text_of(figures[limit->figure].key)))
            return parse_amount(text_between(sign + 1, text.data + text.size), limit);
    return false;
}

static const char *flag_limits(const char *value, void *target) {
    struct limits *limits = target;

    for (const char *end;; value = end + 1) {
        end = strchrnul(value, ',');
        if (limits->count == LIMITS_MAX)
            return "at most " STRINGIFY(LIMITS_MAX) " limits";
        if (!parse_limit(text_between(value, end), &limits->items[limits->count++]))
            return "p50, p99, mean, step or loads, each with a whole percentage or a time, as in p50=10%,p99=80ms";
        if (!*end)
            return NULL;
    }
}

const struct flag limit_flags[] = {
    {"exit-code", 0, NULL, "exit with 3 past a limit, and with 1 if one could not be checked", flag_switch,
     &exit_code, NULL},
    {"limit", 0, "LIST", "the same, with these limits (p50=10%,p99=20%,loads=20%)", flag_limits, &given,
     NULL},
    {0},
};

bool limits_are_wanted(void) {
    return exit_code || given.count > 0;
}

static const struct limits *chosen(void) {
    return given.count > 0 ? &given : &defaults;
}

#define SHOW_AMOUNT(limit) show_amount((char[SHOW_MAX]){0}, limit)
static const char *show_amount(char *out, const struct limit *limit) {
    if (!limit->is_growth)
        return show_duration(out, limit->amount);
    snprintf(out, SHOW_MAX, "%.0f%%", (double)limit->amount);
    return out;
}

void limits_print(void) {
    for (const struct limit *limit = chosen()->items; limit < chosen()->items + chosen()->count; limit++)
        printf("%s%s=%s", limit > chosen()->items ? ", " : "", figures[limit->figure].key,
               SHOW_AMOUNT(limit));
}

/* Checks */

void checks_release(struct checks *checks) {
    for (size_t i = 0; i < checks->count; i++)
        free(checks->items[i].message);
    free(checks->items);
}

static PRINTF(3, 4) int add_check(struct checks *checks, struct check check, const char *format, ...) {
    va_list arguments;

    if (ARRAY_RESERVE(checks->items, checks->capacity, checks->count + 1) < 0)
        return -ENOMEM;
    va_start(arguments, format);
    int r = vasprintf(&check.message, format, arguments);
    va_end(arguments);
    if (r < 0)
        return -ENOMEM;
    checks->items[checks->count++] = check;
    checks->outcome = MAX(checks->outcome, check.outcome);
    return 0;
}

static bool is_within(const struct limit *limit, double before_ns, double after_ns) {
    return after_ns <=
           (limit->is_growth ? before_ns * (1 + (double)limit->amount / 100) : (double)limit->amount);
}

static int check_values(struct checks *checks, const struct limit *limit, const char *model, double before_ns,
                        double after_ns) {
    const struct check check = {OUTCOME_REGRESSION, model, figures[limit->figure].key, NULL};
    const char *phrase = figures[limit->figure].phrase, *of = model ? " of " : "", *name = model ? model : "";

    if (is_within(limit, before_ns, after_ns))
        return 0;
    if (!limit->is_growth)
        return add_check(checks, check, "The %s%s%s is %s, and the limit is %s.", phrase, of, name,
                         SHOW_DURATION(whole_ns(after_ns)), SHOW_AMOUNT(limit));
    return add_check(checks, check, "The %s%s%s grew from %s to %s, and the limit is %s more.", phrase, of,
                     name, SHOW_DURATION(whole_ns(before_ns)), SHOW_DURATION(whole_ns(after_ns)),
                     SHOW_AMOUNT(limit));
}

static double value_of(const struct model_stats *stats, enum figure figure) {
    if (figure == FIGURE_STEP)
        return model_stats_mean(stats, PART_COUNT);
    if (figure == FIGURE_MEAN)
        return (double)stats->sum.latency_ns / (double)MAX(stats->sum.count, 1);
    return (double)model_stats_percentile(stats, figure == FIGURE_P50 ? 50 : 99);
}

static int check_figure(struct checks *checks, const struct limit *limit, const struct model_pair *pair) {
    const struct model_stats *before = &pair->runs[BEFORE], *after = &pair->runs[AFTER];
    enum run fewer = limit->is_growth && before->sum.count < after->sum.count ? BEFORE : AFTER;
    uint64_t count = pair->runs[fewer].sum.count, needed = figures[limit->figure].executions_min;

    if (count >= needed)
        return check_values(checks, limit, pair_name(pair), value_of(before, limit->figure),
                            value_of(after, limit->figure));
    return add_check(
        checks, (struct check){OUTCOME_UNDECIDED, pair_name(pair), figures[limit->figure].key, NULL},
        "The %s of %s takes %s executions, and the %s has %s.", figures[limit->figure].phrase,
        pair_name(pair), SHOW_COUNT(needed), fewer == BEFORE ? "baseline" : "second run", SHOW_COUNT(count));
}

/* A time can be checked without a baseline. */
static int check_pair(struct checks *checks, const struct model_pair *pair) {
    bool lacks_partner = false;
    int r = 0;

    for (const struct limit *limit = chosen()->items; limit < chosen()->items + chosen()->count && r == 0;
         limit++) {
        if (limit->figure == FIGURE_LOADS)
            continue;
        if (pair->names[AFTER] && (pair->names[BEFORE] || !limit->is_growth))
            r = check_figure(checks, limit, pair);
        else
            lacks_partner = true;
    }
    if (r < 0 || !lacks_partner)
        return r;
    return add_check(checks, (struct check){OUTCOME_UNDECIDED, pair_name(pair), NULL, NULL},
                     "Only the %s has %s; use --pair or --ignore.",
                     pair->names[AFTER] ? "second run" : "baseline", pair_name(pair));
}

/* What the baseline would have had, in as many executions as the second run. */
static double scaled(const struct comparison *comparison, uint64_t value) {
    return (double)value * (double)comparison->runs[AFTER].executions /
           (double)MAX(comparison->runs[BEFORE].executions, 1);
}

static int check_loads(struct checks *checks, const struct limit *limit,
                       const struct comparison *comparison) {
    const struct loads *before = &comparison->runs[BEFORE].loads, *after = &comparison->runs[AFTER].loads;
    double before_ns = scaled(comparison, before->ns);

    if (is_within(limit, before_ns, (double)after->ns) ? after->is_partial
                                                       : limit->is_growth && before->is_partial)
        return add_check(checks, (struct check){OUTCOME_UNDECIDED, NULL, figures[FIGURE_LOADS].key, NULL},
                         "Release 1.1.0 stored some of the executions, without their loads.");
    return check_values(checks, limit, NULL, before_ns, (double)after->ns);
}

/* A few are too rare for any percentile to show. */
static int check_timeouts(struct checks *checks, const struct comparison *comparison) {
    const struct run_stats *before = &comparison->runs[BEFORE], *after = &comparison->runs[AFTER];

    if ((double)after->timeouts <= scaled(comparison, before->timeouts))
        return 0;
    return add_check(checks, (struct check){OUTCOME_REGRESSION, NULL, "timeouts", NULL},
                     "%s of %s executions timed out, and %s of %s in the baseline.",
                     SHOW_COUNT(after->timeouts), SHOW_COUNT(after->executions), SHOW_COUNT(before->timeouts),
                     SHOW_COUNT(before->executions));
}

int limits_check(const struct comparison *comparison, struct checks *checks) {
    int r = check_timeouts(checks, comparison);

    for (const struct limit *limit = chosen()->items; limit < chosen()->items + chosen()->count && r == 0;
         limit++)
        r = limit->figure == FIGURE_LOADS ? check_loads(checks, limit, comparison) : 0;
    for (size_t i = 0; i < comparison->pair_count && r == 0; i++)
        r = check_pair(checks, &comparison->pairs[i]);
    if (r == 0 && comparison->runs[AFTER].is_warming_up)
        r = add_check(checks, (struct check){.outcome = OUTCOME_UNDECIDED},
                      "The second run ends while it still loads models to warm up.");
    if (r == 0 && comparison->pair_count == 0)
        r = add_check(checks, (struct check){.outcome = OUTCOME_UNDECIDED}, "--ignore leaves no model.");
    return r;
}
