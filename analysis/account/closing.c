/* SPDX-License-Identifier: Apache-2.0 */
/* Makes accounts of the books: what lies around and between a job's attempts, and what its findings cost. */
#include "analysis/account/books-private.h"
#include "analysis/judge/thresholds.h"

#include <assert.h>
#include <math.h>

#define ATTEMPTS_FOREACH(attempt, job)                                                                \
    for (struct attempt *attempt = (job)->attempts; attempt < (job)->attempts + (job)->attempt_count; \
         attempt++)
#define COSTS_FOREACH(cost, job)                   \
    for (struct cost *cost = (job)->account.costs; \
         cost && cost < (job)->account.costs + (job)->account.cost_count; cost++)

static struct attempt *next_of(const struct job_book *job, struct attempt *attempt) {
    return attempt + 1 < job->attempts + job->attempt_count ? attempt + 1 : NULL;
}

/* Findings */

/* CLAIM_COUNT for none. The mark of a declared pause says more than its finding does. */
static enum claim claim_of_pause(const struct finding *finding) {
    const enum use use = use_of_stop(finding);

    if (finding->kind != FINDING_PAUSE || use == USE_IDLE)
        return CLAIM_COUNT;
    if (use == USE_COMPILE)
        return finding->cause == CAUSE_LOAD ? CLAIM_LOAD : CLAIM_COMPILER;
    return use == USE_CHECKPOINT ? CLAIM_CHECKPOINT : CLAIM_HANG;
}

static int add_cost(struct books *books, const struct finding *finding) {
    if (!finding_kind_is_stoppage(finding->kind) && !finding_is_slowness(finding) &&
        claim_of_pause(finding) == CLAIM_COUNT)
        return 0;

    struct job_book *job = books_find_job(books, finding->subject);
    if (!job || ARRAY_RESERVE(job->account.costs, job->cost_capacity, job->account.cost_count + 1) < 0)
        return -ENOMEM;
    job->account.costs[job->account.cost_count++] =
        (struct cost){finding, {finding->since_ns, finding->until_ns}, 0};
    return 0;
}

static struct attempt *attempt_of(const struct job_book *job, const struct finding *finding) {
    struct attempt *found = NULL;

    assert(job->attempts);
    ATTEMPTS_FOREACH(attempt, job)
        if (attempt->restart == finding->subject->process->origin.restart &&
            (!found || attempt->time.start_ns <= finding->since_ns))
            found = attempt;
    return found ? found : job->attempts;
}

static bool has_worked_since(const struct core *core, uint64_t time_ns) {
    return ((const struct core_book *)core->user)->last.seen_ns > saturating_add(time_ns, CLOCK_SKEW_NS);
}

/* A verdict is given seconds into a stop, which lasts until the job goes on or is gone. */
static void date_cost(struct job_book *job, struct cost *cost) {
    const struct finding *finding = cost->finding;
    struct attempt *attempt = attempt_of(job, finding);
    const uint64_t seen_ns = saturating_add(finding->since_ns, finding->duration_ns);

    if (cost->time.start_ns == 0)
        cost->time.start_ns = finding_is_slowness(finding) ? attempt->work.start_ns : attempt->work.stop_ns;
    if (finding_is_slowness(finding) || cost->time.stop_ns != 0) {
        cost->time.stop_ns = cost->time.stop_ns != 0 ? cost->time.stop_ns : attempt->work.stop_ns;
        return;
    }
    if (cost->time.start_ns != 0)
        interval_widen(&attempt->time,
                       (struct interval){cost->time.start_ns,
                                         finding->kind == FINDING_HANG ? seen_ns : cost->time.start_ns});
    cost->time.stop_ns = has_worked_since(finding->subject, seen_ns) ? seen_ns : attempt->time.stop_ns;
    if (finding_kind_is_stoppage(finding->kind) && !attempt->stop &&
        !has_worked_since(finding->subject, seen_ns) &&
        attempt->work.stop_ns <= saturating_add(seen_ns, CLOCK_SKEW_NS))
        attempt->stop = cost;
}

/* Where other replicas went on, only the ranks in the finding have lost the time. */
static int claim_cost(struct job_book *job, struct cost *cost) {
    const struct finding *finding = cost->finding;
    struct attempt *attempt = attempt_of(job, finding), *next = next_of(job, attempt);

    if (next && next->time.start_ns > cost->time.start_ns)
        cost->time.stop_ns = MIN(cost->time.stop_ns, next->time.start_ns);

    const uint64_t length_ns = interval_length(cost->time);
    const size_t ranks = MIN(MAX(finding->culprits.count + finding->waiting.count, 1), attempt->cores);
    if (finding->kind == FINDING_PAUSE) {
        cost->lost_ns = length_ns;
        return claim_table_add(&job->claims, claim_of_pause(finding), cost->time);
    }
    if (finding->kind != FINDING_HANG || (attempt->stop && attempt->stop != cost))
        return 0;
    cost->lost_ns = attempt->stop ? length_ns : share_of(length_ns, ranks, attempt->cores);
    return claims_add(&job->claims.by_claim[CLAIM_HANG],
                      (struct claimed){cost->time, .job_ns = cost->lost_ns});
}

/* Attempts */

static bool lies_in_gap(const struct books *books, struct interval time) {
    for (size_t i = 0; i < books->gaps.count; i++)
        if (interval_overlap(books->gaps.items[i].time, time) > interval_length(time) / 2)
            return true;
    return false;
}

/* Of the time from its last step until it was gone. */
static enum claim claim_of_end(const struct books *books, struct job_book *job, struct attempt *attempt) {
    const struct finding *stop = attempt->stop ? attempt->stop->finding : NULL;

    if (attempt->has_timed_out || (stop && stop->kind == FINDING_HANG))
        return CLAIM_HANG;
    if (next_of(job, attempt) && job->key.id[0])
        return CLAIM_RESTART;
    if (stop && stop->waiting.count > 0)
        return CLAIM_HANG;
    return attempt->is_in_doubt ||
                   lies_in_gap(books, (struct interval){attempt->work.stop_ns, attempt->time.stop_ns})
               ? CLAIM_UNKNOWN
               : CLAIM_IDLE;
}

/* Processes without an id are no restarts of each other. */
static int claim_attempt(const struct books *books, struct job_book *job, struct attempt *attempt) {
    const struct attempt *next = next_of(job, attempt);
    struct claim_table *table = &job->claims;
    uint64_t stop_ns = next ? MIN(attempt->time.stop_ns, next->time.start_ns) : attempt->time.stop_ns;
    uint64_t done_ns = MAX(attempt->work.stop_ns, attempt->ready_ns);

    if (claim_table_add(table, CLAIM_STARTUP, (struct interval){attempt->time.start_ns, attempt->ready_ns}) <
            0 ||
        (done_ns != 0 &&
         claim_table_add(table, claim_of_end(books, job, attempt), (struct interval){done_ns, stop_ns}) < 0))
        return -ENOMEM;
    return next ? claim_table_add(table, job->key.id[0] ? CLAIM_RESTART : CLAIM_UNKNOWN,
                                  (struct interval){stop_ns, next->time.start_ns})
                : 0;
}

/* The last steps of an attempt were in vain if a later one has done them too. */
static int claim_repeats(struct job_book *job) {
    uint64_t resumed_at = UINT64_MAX, reached = 0;
    int r = 0;

    for (struct attempt *each = job->attempts + job->attempt_count; each-- > job->attempts && r == 0;) {
        if (each->first_step == 0 || each->last_step < each->first_step || !job->key.id[0])
            continue;

        uint64_t from = MAX(resumed_at, each->first_step), to = MIN(reached, each->last_step);
        if (from <= to) {
            each->repeated_ns =
                share_of(each->work_ns, to - from + 1, each->last_step - each->first_step + 1);
            job->account.repeated_steps += to - from + 1;
            r = claim_table_add(
                &job->claims, CLAIM_REPEATED,
                (struct interval){saturating_sub(each->work.stop_ns, each->repeated_ns), each->work.stop_ns});
        }
        resumed_at = MIN(resumed_at, each->first_step);
        reached = MAX(reached, each->last_step);
    }
    return r;
}

/* History knows nothing of an attempt that failed before its first execution, but the launcher counted it. */
static size_t count_restarts(const struct job_book *job) {
    uint32_t counted = job->attempts[job->attempt_count - 1].restart;

    return MAX(job->attempt_count - 1, counted - MIN(counted, job->attempts->restart));
}

static void sum_attempts(struct job_book *job) {
    struct job_account *account = &job->account;
    struct interval *time = &account->all.time;
    double steps = 0, executions = 0, work_ns = 0;

    ATTEMPTS_FOREACH(attempt, job) {
        if (attempt->time.stop_ns != 0)
            interval_widen(time, attempt->time);
        account->cores = MAX(account->cores, attempt->cores);
        steps += attempt->steps;
        executions += (double)attempt->executions;
        work_ns += (double)attempt->work_ns;
    }
    time->start_ns = MAX(time->start_ns, job->window.start_ns);
    time->stop_ns = MAX(MIN(time->stop_ns, job->window.stop_ns), time->start_ns);
    account->restarts = job->key.id[0] ? count_restarts(job) : 0;
    account->steps = whole_ns(round(steps));
    account->step_ns = steps > 0 ? whole_ns(work_ns / steps) : 0;
    account->step_length = steps > 0 ? executions / steps : 1;
}

/* Costs */

static void charge_stop(struct job_book *job, struct attempt *attempt, const struct slices *slices) {
    const struct attempt *next = next_of(job, attempt);
    struct interval time = {attempt->stop->time.start_ns, attempt->time.stop_ns};
    uint64_t *lost_ns = &attempt->stop->lost_ns;

    if (next && job->key.id[0])
        time.stop_ns = MAX(next->time.start_ns, next->ready_ns);
    *lost_ns = saturating_add(interval_overlap(time, job->account.all.time),
                              MIN(attempt->repeated_ns, slices->repeated_ns));
}

/* Compiling has its own use. */
static void charge_slowness(struct cost *cost, struct slices *slices) {
    const struct finding *finding = cost->finding;
    uint64_t compiling_ns =
        finding->cause == CAUSE_RECOMPILE ? slices_sum(slices, cost->time, USE_COMPILE) : 0;

    cost->lost_ns = compiling_ns +
                    slices_slow_down(slices, cost->time, saturating_sub(finding->duration_ns, compiling_ns));
}

static int resolve(struct job_book *job, struct slices *slices) {
    CLEANUP(freep) struct width *widths = calloc(job->attempt_count, sizeof(*widths));

    for (size_t i = 0; widths && i < job->attempt_count; i++)
        widths[i] = (struct width){job->attempts[i].time.start_ns, job->attempts[i].cores};
    return widths
               ? claim_table_resolve(&job->claims, job->account.all.time, widths, job->attempt_count, slices)
               : -ENOMEM;
}

static int share_out(struct job_book *job) {
    struct job_account *account = &job->account;
    struct slices slices = {0};
    int r = resolve(job, &slices);

    COSTS_FOREACH(cost, job)
        if (r == 0 && finding_is_slowness(cost->finding) &&
            (r = slices_cut(&slices, cost->time.start_ns)) == 0 &&
            (r = slices_cut(&slices, cost->time.stop_ns)) == 0)
            charge_slowness(cost, &slices);
    ATTEMPTS_FOREACH(attempt, job)
        if (attempt->stop)
            charge_stop(job, attempt, &slices);
    for (enum use use = 0; use < USE_COUNT; use++)
        account->all.ns[use] = slices_sum(&slices, ANY_TIME, use);
    slices_thin_out(&slices);
    account->timeline = slices.items;
    account->slice_count = slices.count;
    account->repeated_ns = slices.repeated_ns;
    claim_table_release(&job->claims);
    return r;
}

static int by_time(const void *left, const void *right) {
    return COMPARE(((const struct cost *)left)->time.start_ns, ((const struct cost *)right)->time.start_ns);
}

static int by_start(const void *left, const void *right) {
    const struct attempt *a = left, *b = right;

    return a->time.start_ns != b->time.start_ns ? COMPARE(a->time.start_ns, b->time.start_ns)
                                                : COMPARE(a->restart, b->restart);
}

static int close_job(const struct books *books, struct job_book *job) {
    int r = 0;

    qsort(job->attempts, job->attempt_count, sizeof(*job->attempts), by_start);
    if (job->account.cost_count > 1)
        qsort(job->account.costs, job->account.cost_count, sizeof(struct cost), by_time);
    COSTS_FOREACH(cost, job)
        date_cost(job, cost);
    COSTS_FOREACH(cost, job)
        r = r < 0 ? r : claim_cost(job, cost);
    ATTEMPTS_FOREACH(attempt, job)
        r = r < 0 ? r : claim_attempt(books, job, attempt);
    sum_attempts(job);
    return r < 0 || (r = claim_repeats(job)) < 0 ? r : share_out(job);
}

/* Hosts */

/* A busy host, a slow disk and a death with no known cause are neither's fault for certain. */
static enum blame blame_of(const struct finding *finding) {
    switch (finding->cause) {
    case CAUSE_HARDWARE:
    case CAUSE_DEVICE:
    case CAUSE_THROTTLED:
    case CAUSE_NETWORK:
        return BLAME_HARDWARE;
    case CAUSE_CPU_WAIT:
    case CAUSE_IO:
    case CAUSE_PAGE_FAULTS:
        return BLAME_UNCLEAR;
    case CAUSE_UNKNOWN:
        break;
    default:
        return BLAME_CODE;
    }
    if (finding->kind == FINDING_OUT_OF_MEMORY)
        return BLAME_CODE;
    if (finding->kind != FINDING_STRAGGLER || finding->side == SIDE_UNKNOWN)
        return BLAME_UNCLEAR;
    return finding->side == SIDE_DEVICE ? BLAME_HARDWARE : BLAME_CODE;
}

/* Shared equally among its culprits. */
static int charge_hosts(struct books *books, const struct job_account *account, const struct cost *cost) {
    const struct core_list *culprits = &cost->finding->culprits;

    for (size_t i = 0; i < culprits->count; i++) {
        struct host_book *host = books_find_host(books, culprits->items[i]);
        uint64_t ns =
            share_of(cost->lost_ns, i + 1, culprits->count) - share_of(cost->lost_ns, i, culprits->count);

        if (!host)
            return -ENOMEM;
        host->account.findings += TAKE(host->last_user, cost) != cost;
        host->account.lost_ns += ns;
        host->account.blamed_ns[blame_of(cost->finding)] += ns;
        host->account.lost_core_hours += account_core_hours(account, ns);
    }
    return 0;
}

static int count_for_hosts(struct books *books, struct job_book *job) {
    int r = 0;

    for (size_t i = 0; i < job->host_count; i++)
        job->hosts[i]->account.jobs += TAKE(job->hosts[i]->last_user, &job->account) != &job->account;
    COSTS_FOREACH(cost, job)
        r = r < 0 ? r : charge_hosts(books, &job->account, cost);
    return r;
}

static int by_cost(const void *left, const void *right) {
    const struct host_account *a = left, *b = right;

    return a->lost_ns != b->lost_ns     ? COMPARE(b->lost_ns, a->lost_ns)
           : a->findings != b->findings ? COMPARE(b->findings, a->findings)
                                        : strcmp(a->host, b->host);
}

static int rank_hosts(struct books *books) {
    if (!(books->hosts = calloc(HASH_COUNT(books->host_table) + 1, sizeof(*books->hosts))))
        return -ENOMEM;
    for (const struct host_book *host = books->host_table; host; host = host->hh.next)
        if (host->name[0] && host->account.jobs + host->account.findings > 0)
            books->hosts[books->host_count++] = host->account;
    qsort(books->hosts, books->host_count, sizeof(*books->hosts), by_cost);
    return 0;
}

/* The whole */

static bool has_happened(const struct job_book *job) {
    ATTEMPTS_FOREACH(attempt, job)
        if (job->account.cost_count > 0 || job->claims.by_claim[CLAIM_WORK].count > 0 ||
            interval_overlap((struct interval){attempt->time.start_ns, attempt->ready_ns}, job->window) > 0)
            return true;
    return false;
}

static int by_id(const void *left, const void *right) {
    return strcmp((*(struct job_account *const *)left)->id, (*(struct job_account *const *)right)->id);
}

static int find_shared_ids(struct books *books) {
    CLEANUP(freep) struct job_account **jobs = calloc(HASH_COUNT(books->job_table) + 1, sizeof(void *));
    size_t count = 0;

    if (!jobs)
        return -ENOMEM;
    for (struct job_account *job = books->jobs; job; job = job->next)
        jobs[count++] = job;
    qsort(jobs, count, sizeof(void *), by_id);
    for (size_t i = 1; i < count; i++)
        if (by_id(&jobs[i - 1], &jobs[i]) == 0)
            jobs[i - 1]->shares_id = jobs[i]->shares_id = true;
    return 0;
}

int books_close(struct books *books, const struct verdict *verdict) {
    struct job_account **link = &books->jobs;
    int r = 0;

    for (size_t i = 0; i < verdict->count && r == 0; i++)
        r = add_cost(books, &verdict->findings[i]);
    for (struct job_book *job = books->job_table; job && r == 0; job = job->hh.next)
        if (has_happened(job) && (r = close_job(books, job)) == 0) {
            r = count_for_hosts(books, job);
            *TAKE(link, &job->account.next) = &job->account;
        }
    return r < 0 || (r = find_shared_ids(books)) < 0 ? r : rank_hosts(books);
}
