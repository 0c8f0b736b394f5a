/* SPDX-License-Identifier: Apache-2.0 */
/* The rules run on the periods first, which reach further back, and then on the executions, which show more.
 * What one has accounted for, the others pass over. */
#include "analysis/judge/slow.h"

#include "analysis/judge/causes.h"
#include "analysis/judge/slow-rules.h"

#include <math.h>

/* How many slow stretches of one group each rule looks for. */
#define STRETCHES_MAX 8U

enum detail_level {
    COARSE,
    FINE,
    LEVEL_COUNT,
};

struct inquiry {
    struct job *job;
    struct scratch scratch;
    struct groups groups[LEVEL_COUNT];
    struct step_table *tables[LEVEL_COUNT]; /* for each group */
};

#define TABLES_FOREACH(table, inquiry, level)                 \
    for (struct step_table *table = (inquiry)->tables[level]; \
         table && table < (inquiry)->tables[level] + (inquiry)->groups[level].count; table++)

static void inquiry_release(struct inquiry *inquiry) {
    for (enum detail_level level = 0; level < LEVEL_COUNT; level++) {
        TABLES_FOREACH(table, inquiry, level)
            step_table_release(table);
        free(inquiry->tables[level]);
        groups_release(&inquiry->groups[level]);
    }
    scratch_release(&inquiry->scratch);
}

/* The table of that level that has the rank, or NULL. */
static struct step_table *find_table(const struct inquiry *inquiry, enum detail_level level,
                                     const struct member *member) {
    const struct groups *groups = &inquiry->groups[level];
    const struct group *group = groups_find(groups, inquiry->job, member);

    return group && inquiry->tables[level] ? &inquiry->tables[level][group - groups->items] : NULL;
}

static int make_tables(struct inquiry *inquiry, enum detail_level level) {
    struct groups *groups = &inquiry->groups[level];

    inquiry->tables[level] = calloc(groups->count + 1, sizeof(struct step_table));
    for (size_t i = 0; i < groups->count && inquiry->tables[level]; i++) {
        const struct step_table *fine = find_table(inquiry, FINE, groups->items[i].rows[0]->rank.member);
        struct step_table *table = &inquiry->tables[level][i];

        *table = (struct step_table){inquiry->job, &groups->items[i], &inquiry->scratch,
                                     .is_mixed = fine && fine->is_mixed};
        if (step_table_init(table) < 0)
            return -ENOMEM;
    }
    return inquiry->tables[level] ? 0 : -ENOMEM;
}

static int inquiry_init(struct inquiry *inquiry) {
    size_t columns = inquiry->job->count; /* a series may also be of one column */

    if (groups_from_executions(&inquiry->groups[FINE], inquiry->job) < 0 ||
        groups_from_periods(&inquiry->groups[COARSE], &inquiry->groups[FINE]) < 0)
        return -ENOMEM;
    for (enum detail_level level = 0; level < LEVEL_COUNT; level++)
        for (size_t i = 0; i < inquiry->groups[level].count; i++)
            columns = MAX(columns, inquiry->groups[level].items[i].column_count);
    if (scratch_init(&inquiry->scratch, columns) < 0 || make_tables(inquiry, FINE) < 0)
        return -ENOMEM;
    return make_tables(inquiry, COARSE);
}

/* Faults */

static void explain_time(struct step_table *table, struct interval time) {
    for (size_t column = 0; column < table->group->column_count; column++)
        table->explained[column] |= interval_overlap(table->group->columns[column].time, time) > 0;
}

/* A rank that is slow throughout accounts for no columns: the job may yet be slower in some of them. */
static void account_for(const struct inquiry *inquiry, struct step_table *table, struct columns columns,
                        bool is_straggler) {
    const bool throughout = is_straggler && columns.to - columns.from == table->group->column_count;
    struct interval time = table_time(table, columns);
    uint64_t margin_ns = table->group->is_coarse ? interval_length(table->group->columns->time)
                                                 : whole_ns(table->usual_ns / 2);
    const struct step_table *done = NULL;

    time =
        (struct interval){saturating_sub(time.start_ns, margin_ns), saturating_add(time.stop_ns, margin_ns)};
    for (enum detail_level level = 0; level < LEVEL_COUNT; level++)
        TABLE_FOREACH(row, table) {
            struct step_table *other = find_table(inquiry, level, row->rank.member);

            if (!other || other == TAKE(done, other))
                continue;
            other->has_straggler |= throughout;
            if (!throughout)
                explain_time(other, time);
        }
}

/* Replicas that turn slow together, as on one host, are one slowdown. */
static bool rule_joins_earlier(struct job *job, size_t first) {
    struct verdict *verdict = job->verdict;
    struct finding *last = &verdict->findings[verdict->count - 1];
    struct interval time = {last->since_ns, last->until_ns ? last->until_ns : UINT64_MAX};

    for (struct finding *each = verdict->findings + first; each < last; each++)
        if (each->kind == FINDING_SLOWDOWN && each->side == last->side &&
            (each->cause == CAUSE_RECOMPILE) == (last->cause == CAUSE_RECOMPILE) &&
            interval_overlap(
                time, (struct interval){each->since_ns, each->until_ns ? each->until_ns : UINT64_MAX}) > 0) {
            for (size_t i = 0; i < last->waiting.count; i++)
                job_list(job, &each->waiting, last->waiting.items[i]);
            for (size_t i = 0; i < last->hosts.count; i++)
                job_list_host(job, &each->hosts, last->hosts.items[i]);
            finding_release(&verdict->findings[--verdict->count]);
            return true;
        }
    return false;
}

static void drop_findings(struct verdict *verdict, size_t first) {
    while (verdict->count > first)
        finding_release(&verdict->findings[--verdict->count]);
}

/* Load that stays on one rank for a while, and then on a second and a third, as that of experts does. Faults
 * that have nothing to do with each other leave the job well for most of the time. */
static bool rule_wanders(const struct step_table *table, size_t first) {
    const struct verdict *verdict = table->job->verdict;
    const struct core *last = NULL;
    double steps = 0, all = 0;
    size_t turns = 0;

    for (size_t i = first; i < verdict->count; i++) {
        const struct finding *each = &verdict->findings[i];

        if (each->kind == FINDING_STRAGGLER) {
            turns += each->subject != TAKE(last, each->subject);
            steps += (double)each->slow.steps;
        }
    }
    for (size_t column = 0; column < table->group->column_count; column++)
        all += table->group->columns[column].count;
    return turns >= 3 && 2 * steps > all;
}

/* The cause is sought once the finding is made, so it has no say in who the culprit is. */
static bool find_with_cause(bool (*find)(struct step_table *, struct columns *), struct step_table *table,
                            struct columns *ret) {
    struct verdict *verdict = table->job->verdict;
    const size_t before = verdict->count;
    bool is_found = find(table, ret);

    if (is_found && verdict->count > before)
        find_causes(table, *ret, &verdict->findings[verdict->count - 1]);
    return is_found;
}

static void find_stragglers(struct inquiry *inquiry, struct step_table *table) {
    const size_t first = inquiry->job->verdict->count;
    struct columns columns;

    for (size_t i = 0;
         i < STRETCHES_MAX && !table->has_straggler && find_with_cause(find_straggler, table, &columns); i++)
        account_for(inquiry, table, columns, true);
    if (rule_wanders(table, first)) {
        drop_findings(inquiry->job->verdict, first);
        memset(table->explained, 0, table->group->column_count * sizeof(*table->explained));
        table->has_straggler = table->wanders = true;
    }
}

static void find_slowdowns(struct inquiry *inquiry, bool (*find)(struct step_table *, struct columns *)) {
    struct verdict *verdict = inquiry->job->verdict;
    const size_t first = verdict->count;
    struct columns columns;

    /* Periods that reach no further back still show stalls that lie too far apart to be more than spikes. */
    for (enum detail_level level = 0; level < LEVEL_COUNT; level++)
        TABLES_FOREACH(table, inquiry, inquiry->groups[COARSE].knows_more ? level : FINE - level)
            for (size_t i = 0, before = verdict->count;
                 i < STRETCHES_MAX && !table->wanders && find_with_cause(find, table, &columns);
                 i++, before = verdict->count) {
                account_for(inquiry, table, columns, false);
                if (verdict->count > before)
                    rule_joins_earlier(inquiry->job, first);
            }
}

/* Notes */

/* Of all groups, that of the one which loses the most. Periods blur what wanders and spread a checkpoint out,
 * so they serve only where the executions are too few. */
static void note_imbalance(struct inquiry *inquiry) {
    struct step_table *worst = NULL;
    double most = SLOWDOWN_MIN;

    for (enum detail_level level = 0; level < LEVEL_COUNT; level++)
        TABLES_FOREACH(table, inquiry, level) {
            const struct step_table *fine = find_table(inquiry, FINE, table->group->rows[0]->rank.member);
            bool is_needed = fine == table || !fine || fine->group->column_count < STEPS_MIN;
            double share =
                (table->has_straggler && !table->wanders) || !is_needed ? 0 : find_imbalance(table, false);

            worst = share >= most ? table : worst;
            most = fmax(most, share);
        }
    if (worst)
        find_imbalance(worst, true);
}

static bool has_waits(const struct step_table *table) {
    const struct series *waits = table_extreme(table, MEASURE_WAIT, 1);

    return series_mean(waits, 0, waits->count) > 0 || waits->count == 0;
}

/* Why a straggler in this table could have gone unnoticed. */
static enum slow_reason find_doubt(const struct step_table *table) {
    const struct group *group = table->group;
    double steps = 0;

    for (size_t column = 0; column < group->column_count; column++)
        steps += group->columns[column].count;
    if (steps < STEPS_MIN || group->column_count < COLUMNS_MIN)
        return SLOW_FEW_STEPS;
    if (table->doubt != SLOW_NONE)
        return table->doubt;
    if (group->count == 1 || !has_waits(table))
        return SLOW_NO_WAITS;
    return table->sets == group->count ? SLOW_NO_PEERS : SLOW_NONE;
}

/* Either level can clear a rank, but a doubt about one rank or one stretch stands. */
static enum slow_reason find_member_doubt(const struct inquiry *inquiry, const struct member *member,
                                          const struct step_table **ret) {
    const struct step_table *coarse = find_table(inquiry, COARSE, member),
                            *fine = find_table(inquiry, FINE, member);

    if (!fine || !coarse || (!inquiry->groups[COARSE].knows_more && coarse->doubt <= SLOW_NOISE))
        *ret = fine ? fine : coarse;
    else if (MAX(fine->doubt, coarse->doubt) > SLOW_NOISE)
        *ret = fine->doubt > coarse->doubt ? fine : coarse;
    else
        *ret = coarse->doubt == SLOW_NONE || fine->doubt == SLOW_FEW_STEPS ? coarse : fine;
    return !*ret ? SLOW_FEW_STEPS : (*ret)->has_straggler ? SLOW_NONE : (*ret)->doubt;
}

static void note_doubts(struct inquiry *inquiry) {
    struct job *job = inquiry->job;
    const struct step_table *table, *worst = NULL;
    enum slow_reason gravest = SLOW_NONE;
    const struct member *member, *subject = NULL;

    for (enum detail_level level = 0; level < LEVEL_COUNT; level++)
        TABLES_FOREACH(each, inquiry, level)
            each->doubt = find_doubt(each);
    JOB_FOREACH(member, job) {
        bool has_run = member->core->execution_count > 0 || member->core->period_count > 0;
        enum slow_reason reason = has_run ? find_member_doubt(inquiry, member, &table) : SLOW_NONE;

        job->verdict->compared += has_run && reason == SLOW_NONE;
        if (reason > gravest && (job->ranks > 1 || reason > SLOW_NOISE)) {
            gravest = reason;
            worst = table;
            subject = table && table->doubted ? table->doubted->rank.member : member;
        }
    }

    struct finding *finding = subject ? job_add_finding(job, FINDING_UNDECIDED, subject->core) : NULL;
    if (!finding)
        return;
    finding->slow.reason = gravest;
    for (size_t column = 0; worst && column < worst->group->column_count; column++)
        finding->slow.steps += whole_ns(worst->group->columns[column].count);
}

/* A job that has plainly lost time gets no all-clear, though no rule can say why. */
static void note_long_steps(struct inquiry *inquiry) {
    struct step_table *worst = NULL;
    double most = UNEXPLAINED_SHARE_MAX;

    TABLES_FOREACH(table, inquiry, inquiry->groups[COARSE].knows_more ? COARSE : FINE) {
        double share = find_long_steps(table, false);

        worst = share > most ? table : worst;
        most = fmax(most, share);
    }
    if (worst)
        find_long_steps(worst, true);
}

/* The whole */

static int by_rank(const void *left, const void *right) {
    const struct core *a = *(const struct core *const *)left, *b = *(const struct core *const *)right;
    int order = COMPARE((uint32_t)core_rank(a), (uint32_t)core_rank(b));

    order = order != 0 ? order : strcmp(a->process->origin.host, b->process->origin.host);
    order = order != 0 ? order : COMPARE(a->process->origin.pid, b->process->origin.pid);
    return order != 0 ? order : COMPARE(a->nc_idx, b->nc_idx);
}

static void sort_lists(struct finding *finding) {
    struct core_list *lists[] = {&finding->culprits, &finding->waiting, &finding->bottleneck,
                                 &finding->hosts};

    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        if (lists[i]->count > 1)
            qsort(lists[i]->items, lists[i]->count, sizeof(const struct core *), by_rank);
}

/* Both levels may have made the same note. */
static void keep_findings(struct verdict *verdict, size_t first, bool with_notes) {
    bool noted[FINDING_KIND_COUNT] = {0};
    size_t kept = first;

    for (struct finding *each = verdict->findings + first; each < verdict->findings + verdict->count; each++)
        if (finding_is_fault(each) || (with_notes && !TAKE(noted[each->kind], true))) {
            sort_lists(each);
            verdict->findings[kept++] = *each;
        } else
            finding_release(each);
    verdict->count = kept;
}

void judge_slow(struct job *job, bool has_stopped) {
    CLEANUP(inquiry_release) struct inquiry inquiry = {.job = job};
    const size_t first = job->verdict->count;

    if (inquiry_init(&inquiry) < 0) {
        job->failed = true;
        return;
    }
    find_slowdowns(&inquiry, find_recompiling);
    find_slowdowns(&inquiry, find_stall);
    for (enum detail_level level = inquiry.groups[COARSE].knows_more ? COARSE : FINE; level < LEVEL_COUNT;
         level++)
        TABLES_FOREACH(table, &inquiry, level)
            find_stragglers(&inquiry, table);
    find_slowdowns(&inquiry, find_slowdown);
    note_imbalance(&inquiry);
    note_doubts(&inquiry);
    if (job->verdict->count == first)
        note_long_steps(&inquiry);
    if (job->verdict->count > first)
        keep_findings(job->verdict, first, !has_stopped);
}
