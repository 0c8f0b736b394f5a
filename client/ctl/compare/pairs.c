/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/compare/pairs.h"

#include <ctype.h>
#include <fnmatch.h>

#define PATTERNS_MAX 64
/* A model with fewer executions may be in one run by chance. */
#define COMMON_EXECUTIONS 10U
#define HASH_DIGITS_MIN 8U

struct patterns {
    const char *items[PATTERNS_MAX];
    size_t count;
};

static struct patterns requested, ignored;

struct candidate {
    const struct named_model *model;
    enum run run;
    bool is_taken;
    size_t slot; /* its place, by time on the device, among those of its process with its key */
    char *key;   /* no longer than its name */
};

struct matcher {
    struct comparison *comparison;
    struct candidate *candidates;
    struct candidate **open; /* those that the present attempt looks at */
    size_t count;
};

/* What models with one key must be like, to be paired. */
struct rule {
    bool takes_rare;
    bool takes_processes; /* each process may have a name of its own for the model */
    bool takes_several;   /* a process may have several models, if all have equally many */
};

enum mask {
    MASK_NOTHING,
    MASK_HASHES,
    MASK_NUMBERS, /* and hashes */
    MASK_COUNT,
};

static void matcher_release(struct matcher *matcher) {
    for (size_t i = 0; i < matcher->count; i++)
        free(matcher->candidates[i].key);
    free(matcher->candidates);
    free(matcher->open);
}

/* Keys */

/* The last `depth` components, or all for 0. */
static const char *path_end(const char *name, unsigned depth) {
    for (const char *at = strchr(name, '\0'); depth > 0 && at > name; at--)
        if (at[-1] == '/' && --depth == 0)
            return at;
    return name;
}

/* Of the hash or UUID that begins a word here, or 0. */
static size_t hash_length(const char *word) {
    size_t length = strspn(word, "0123456789abcdefABCDEF-");

    while (length > 0 && isalnum((unsigned char)word[length]))
        length--;
    return length >= HASH_DIGITS_MIN ? length : 0;
}

static void make_key(char *key, const char *name, enum mask mask) {
    for (const char *at = name; *at;) {
        bool begins_word = at == name || !isalnum((unsigned char)at[-1]);
        size_t masked = mask >= MASK_HASHES && begins_word ? hash_length(at) : 0;

        if (masked == 0 && mask == MASK_NUMBERS)
            masked = strspn(at, "0123456789");
        *key++ = (char)(masked > 0 ? '*' : *at);
        at += MAX(masked, 1);
    }
    *key = '\0';
}

/* Pairing */

static int take(struct model_pair *pair, struct candidate *candidate) {
    const char **name = &pair->names[candidate->run];

    candidate->is_taken = true;
    if (pair->name_counts[candidate->run]++ == 0 || strcmp(candidate->model->name, *name) < 0)
        *name = candidate->model->name;
    return model_stats_merge(&pair->runs[candidate->run], &candidate->model->stats);
}

static double device_time(const struct candidate *candidate) {
    const struct model_stats *stats = &candidate->model->stats;

    return model_stats_mean(stats, PART_COMPUTE) > 0 ? model_stats_mean(stats, PART_COMPUTE)
                                                     : (double)rollup_percentile(&stats->sum, 50);
}

static int by_key(const void *left, const void *right) {
    const struct candidate *a = *(struct candidate *const *)left, *b = *(struct candidate *const *)right;
    int order = strcmp(a->key, b->key);

    if (order == 0)
        order = COMPARE(a->run, b->run);
    if (order == 0)
        order = COMPARE(a->model->process, b->model->process);
    if (order == 0)
        order = COMPARE(device_time(a), device_time(b));
    return order != 0 ? order : strcmp(a->model->name, b->model->name);
}

/* Returns how many models each process has, or 0 if they differ in that. */
static size_t give_slots(struct candidate **group, size_t count) {
    size_t slots = 0;

    for (size_t i = 0, slot = 0; i < count; i++) {
        group[i]->slot = slot++;
        if (i + 1 < count && group[i + 1]->run == group[i]->run &&
            group[i + 1]->model->process == group[i]->model->process)
            continue;
        if (slots != 0 && slots != slot)
            return 0;
        slots = TAKE(slot, 0);
    }
    return slots;
}

static int pair_group(struct comparison *comparison, struct candidate **group, size_t count, struct rule rule,
                      enum paired_by paired_by) {
    struct model_pair *pairs = comparison->pairs + comparison->pair_count;
    size_t slots = give_slots(group, count);
    int r = 0;

    if (group[0]->run == group[count - 1]->run || slots == 0 || (slots > 1 && !rule.takes_several) ||
        (count > RUN_COUNT * slots && !rule.takes_processes))
        return 0;
    comparison->pair_count += slots;
    for (size_t i = 0; i < count && r == 0; i++) {
        pairs[group[i]->slot].paired_by = slots > 1 ? PAIRED_BY_ORDER : paired_by;
        r = take(&pairs[group[i]->slot], group[i]);
    }
    return r;
}

/* Among those that are left, by the keys that they have been given. */
static int pair_by_key(struct matcher *matcher, struct rule rule, enum paired_by paired_by) {
    struct candidate **open = matcher->open;
    size_t count = 0;
    int r = 0;

    for (struct candidate *each = matcher->candidates; each < matcher->candidates + matcher->count; each++)
        if (!each->is_taken && (rule.takes_rare || each->model->stats.sum.count >= COMMON_EXECUTIONS))
            open[count++] = each;
    qsort(open, count, sizeof(struct candidate *), by_key);
    for (size_t first = 0, end = 0; first < count && r == 0; first = end) {
        while (end < count && streq(open[end]->key, open[first]->key))
            end++;
        r = pair_group(matcher->comparison, open + first, end - first, rule, paired_by);
    }
    return r;
}

static void give_keys(struct matcher *matcher, unsigned depth, enum mask mask) {
    for (struct candidate *each = matcher->candidates; each < matcher->candidates + matcher->count; each++)
        if (!each->is_taken)
            make_key(each->key, path_end(each->model->name, depth), mask);
}

/* By ever less of the path. */
static int pair_by_path(struct matcher *matcher, struct rule rule) {
    static const unsigned depths[] = {0, 4, 3, 2, 1};
    int r = 0;

    for (size_t i = 0; i < ELEMENTSOF(depths); i++)
        for (enum mask mask = 0; mask < MASK_COUNT && r == 0; mask++) {
            give_keys(matcher, depths[i], mask);
            r = pair_by_key(matcher, rule, PAIRED_BY_PATH);
        }
    return r;
}

static int pair_by_likeness(struct matcher *matcher) {
    /* The surest first. */
    static const struct rule rules[] = {
        {.takes_rare = true},
        {.takes_processes = true},
        {.takes_processes = true, .takes_several = true},
        {.takes_rare = true, .takes_processes = true, .takes_several = true},
    };

    give_keys(matcher, 0, MASK_NOTHING);

    int r = pair_by_key(matcher, rules[0], PAIRED_BY_NAME);
    for (size_t i = 0; i < ELEMENTSOF(rules) && r == 0; i++)
        r = pair_by_path(matcher, rules[i]);
    if (r < 0 || matcher->comparison->pair_count > 0)
        return r;
    for (size_t i = 0; i < matcher->count; i++)
        matcher->candidates[i].key[0] = '\0';
    return pair_by_key(matcher, rules[0], PAIRED_BY_ELIMINATION);
}

/* What the user has said */

/* A name that was copied from the output matches, whatever signs it has. */
static bool matches(const char *pattern, const char *name) {
    return streq(pattern, name) || fnmatch(pattern, name, 0) == 0;
}

bool model_is_ignored(const char *name) {
    for (size_t i = 0; i < ignored.count; i++)
        if (matches(ignored.items[i], name))
            return true;
    return false;
}

static int pair_as_requested(struct matcher *matcher, const char *request) {
    const char *after = strchr(request, '=') + 1;
    CLEANUP(freep) char *before = strndup(request, (size_t)(after - 1 - request));
    struct model_pair *pair = &matcher->comparison->pairs[matcher->comparison->pair_count++];
    int r = before ? 0 : -ENOMEM;

    for (struct candidate *each = matcher->candidates; each < matcher->candidates + matcher->count; each++)
        if (r == 0 && !each->is_taken && matches(each->run == BEFORE ? before : after, each->model->name))
            r = take(pair, each);
    if (pair->names[BEFORE] && pair->names[AFTER])
        pair->paired_by = PAIRED_BY_REQUEST;
    else
        notice("--pair %s matches no model of the %s", PRINTABLE(text_of(request)),
               pair->names[BEFORE] ? "second run" : "baseline");
    matcher->comparison->pair_count -= !pair_name(pair);
    return r;
}

static const char *flag_pattern(const char *value, void *target) {
    struct patterns *patterns = target;

    if (patterns->count == PATTERNS_MAX)
        return "at most " STRINGIFY(PATTERNS_MAX) " patterns";
    patterns->items[patterns->count++] = value;
    return NULL;
}

static const char *flag_pair(const char *value, void *target) {
    return strchr(value, '=') ? flag_pattern(value, target) : "two patterns, as in '*/old.neff=*/new.neff'";
}

const struct flag pair_flags[] = {
    {"pair", 0, "BEFORE=AFTER", "take the models that match these patterns for one", flag_pair, &requested,
     NULL},
    {"ignore", 0, "PATTERN", "leave out the models that match", flag_pattern, &ignored, NULL},
    {0},
};

int pair_models(struct comparison *comparison) {
    size_t most =
        HASH_COUNT(comparison->runs[BEFORE].models) + HASH_COUNT(comparison->runs[AFTER].models) + 1;
    CLEANUP(matcher_release)
    struct matcher matcher = {comparison, calloc(most, sizeof(struct candidate)),
                              calloc(most, sizeof(struct candidate *)), 0};
    int r = 0;

    if (!matcher.candidates || !matcher.open ||
        !(comparison->pairs = calloc(most, sizeof(struct model_pair))))
        return -ENOMEM;
    for (enum run run = 0; run < RUN_COUNT; run++)
        for (const struct named_model *model = comparison->runs[run].models; model; model = model->hh.next)
            if (!model_is_ignored(model->name)) {
                matcher.candidates[matcher.count] =
                    (struct candidate){model, run, .key = strdup(model->name)};
                if (!matcher.candidates[matcher.count++].key)
                    return -ENOMEM;
            }
    for (size_t i = 0; i < requested.count && r == 0; i++)
        r = pair_as_requested(&matcher, requested.items[i]);
    if (r == 0)
        r = pair_by_likeness(&matcher);
    for (size_t i = 0; i < matcher.count && r == 0; i++)
        if (!matcher.candidates[i].is_taken)
            r = take(&comparison->pairs[comparison->pair_count++], &matcher.candidates[i]);
    return r;
}
