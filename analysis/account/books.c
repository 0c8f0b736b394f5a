/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/account/books-private.h"
#include "analysis/judge/attempts.h"
#include "analysis/judge/steps.h"

#include <math.h>

static void job_book_free(struct job_book *job) {
    claim_table_release(&job->claims);
    free(job->attempts);
    free(job->hosts);
    free(job->account.timeline);
    free(job->account.costs);
    free(job);
}

void books_release(struct books *books) {
    for (struct job_book *job = books->job_table; job && books->release_user; job = job->hh.next)
        books->release_user(job->account.user);
    HASH_RELEASE(books->job_table, job_book_free);
    HASH_RELEASE(books->host_table, free);
    free(books->hosts);
    free(books->gaps.items);
}

/* Jobs and hosts */

static struct job_book *add_job(struct books *books, const struct job_key *key, struct interval window) {
    CLEANUP(freep) struct job_book *job = calloc(1, sizeof(*job));

    if (!job)
        return NULL;
    job->key = *key;
    job->window = window;
    job->account = (struct job_account){.id = job->key.id, .namespace = job->key.namespace, .uid = key->uid};
    HASH_ADD(hh, books->job_table, key, sizeof(*key), job);
    return HASH_ADDED(job) ? TAKE_PTR(job) : NULL;
}

struct job_book *books_find_job(struct books *books, const struct core *core) {
    const struct origin *origin = &core->process->origin;
    struct core_book *book = core->user;

    if (book->job)
        return book->job;

    struct job_key key = {.uid = origin->uid};
    SET_STRING(key.id, origin->job_id);
    SET_STRING(key.namespace, origin->namespace);
    HASH_FIND(hh, books->job_table, &key, sizeof(key), book->job);
    return book->job ? book->job : (book->job = add_job(books, &key, core->window));
}

struct job_account *books_job_of(struct books *books, const struct core *core) {
    struct job_book *job = books_find_job(books, core);

    return job ? &job->account : NULL;
}

struct host_book *books_find_host(struct books *books, const struct core *core) {
    const char *name = core->process->origin.host;
    struct host_book *host;

    HASH_FIND_STR(books->host_table, name, host);
    if (!host && (host = calloc(1, sizeof(*host) + strlen(name) + 1))) {
        host->account.host = memcpy(host->name, name, strlen(name));
        HASH_ADD_STR(books->host_table, name, host);
        if (!HASH_ADDED(host))
            free(TAKE_PTR(host));
    }
    return host;
}

/* Streaming */

static int claim_for_core(struct job_book *job, enum claim claim, struct interval time, uint64_t ns) {
    return ns > 0 ? claims_add(&job->claims.by_claim[claim], (struct claimed){time, .core_ns = ns}) : 0;
}

static int claim_lapse(struct job_book *job, const struct lapse *lapse) {
    static const enum claim claims[USE_COUNT] = {
        [USE_COMPILE] = CLAIM_LOAD, [USE_CHECKPOINT] = CLAIM_CHECKPOINT, [USE_HANG] = CLAIM_HANG,
        [USE_IDLE] = CLAIM_IDLE,    [USE_UNKNOWN] = CLAIM_STALL,
    };

    return claim_for_core(job, claims[lapse->use], lapse->time, interval_length(lapse->time));
}

static int add_time(struct books *books, const struct core *core, const struct core_time *time,
                    uint64_t memory_bytes) {
    struct job_book *job = books_find_job(books, core);
    struct core_book *book = core->user;

    if (!job || claim_table_add(&job->claims, CLAIM_WORK, time->time) < 0 ||
        claim_lapse(job, &time->lapses[0]) < 0 || claim_lapse(job, &time->lapses[1]) < 0 ||
        claim_for_core(job, CLAIM_WAIT, time->wait, interval_length(time->wait)) < 0 ||
        claim_for_core(job, CLAIM_BETWEEN_REQUESTS, time->time, time->idle_ns) < 0)
        return -ENOMEM;
    job->account.memory_bytes = MAX(job->account.memory_bytes, memory_bytes);
    if (time->lapses[1].use == USE_HANG)
        book->timeout_ns = MAX(book->timeout_ns, time->lapses[1].time.stop_ns);
    return 0;
}

static void join_end(struct book_end *end, const struct book_end *other, bool is_first) {
    end->sum_ns = saturating_add(end->sum_ns, other->sum_ns);
    end->seen_ns = is_first ? MIN(end->seen_ns, other->seen_ns) : MAX(end->seen_ns, other->seen_ns);
    if (other->step != 0 && (end->step == 0 || (other->step < end->step) == is_first))
        end->step = other->step;
}

/* Returns whether it is the new end. The roll-ups of several models make one. */
static bool extend(struct book_end *end, const struct book_end *other, bool is_first) {
    if (end->time.stop_ns != 0 && end->time.start_ns == other->time.start_ns && other->sum_ns > 0)
        join_end(end, other, is_first);
    else if (end->time.stop_ns == 0 || (is_first ? other->time.start_ns < end->time.start_ns
                                                 : other->time.stop_ns > end->time.stop_ns)) {
        *end = *other;
        return true;
    }
    return false;
}

static void count_work(struct core_book *book, const struct core_time *time, uint64_t executions) {
    book->executions = saturating_add(book->executions, executions);
    book->work_ns = saturating_add(book->work_ns, saturating_add(time->work_ns, time->idle_ns));
}

int books_add_execution(struct books *books, const struct core *core, const struct execution *execution) {
    struct core_book *book = core->user;
    const struct core_time time = core_time_of_execution(&book->habit, execution);
    const struct interval own = {execution->submit_ns, execution->finish_ns};

    book->given++;
    if (!execution->timed_out) {
        count_work(book, &time, 1);
        if (extend(&book->first, &(struct book_end){own, time.time.start_ns, 0, execution->step}, true))
            book->is_whole = !execution->has_gap && core->known_from_start;
        extend(&book->last, &(struct book_end){own, time.time.stop_ns, 0, execution->step}, false);
    }
    return add_time(books, core, &time, execution->memory_bytes);
}

int books_add_rollup(struct books *books, const struct core *core, const struct rollup *rollup) {
    struct core_book *book = core->user;
    const struct core_time time = core_time_of_rollup(&book->habit, rollup);
    const struct execution *slowest = &rollup->slowest;
    const uint64_t sum_ns = MAX(saturating_add(time.work_ns, time.idle_ns), 1);

    book->given = saturating_add(book->given, rollup->count);
    if (rollup->count > rollup->timeouts) {
        count_work(book, &time, rollup->count - rollup->timeouts);
        if (extend(&book->first,
                   &(struct book_end){rollup->time, slowest->submit_ns, sum_ns, rollup->first_step}, true))
            book->is_whole = false;
        extend(&book->last,
               &(struct book_end){rollup->time, slowest->timed_out ? slowest->submit_ns : slowest->finish_ns,
                                  slowest->timed_out ? 1 : sum_ns, rollup->last_step},
               false);
    }
    return add_time(books, core, &time, rollup->memory_bytes);
}

static uint64_t period_sum(const struct period *period) {
    uint64_t sum_ns = 0;

    for (enum part part = 0; part < PART_COUNT; part++)
        sum_ns = saturating_add(sum_ns, period->parts_ns[part]);
    return sum_ns;
}

static uint64_t period_step(const struct period *period) {
    return period_sum(period) / MAX(period->count, 1);
}

static int find_usual_step(const struct core *core, uint64_t *ret) {
    CLEANUP(freep) uint64_t *steps_ns = calloc(core->period_count, sizeof(*steps_ns));

    if (!steps_ns)
        return -ENOMEM;
    for (size_t i = 0; i < core->period_count; i++)
        steps_ns[i] = period_step(&core->periods[i]);
    *ret = select_nth(steps_ns, core->period_count, core->period_count / 2);
    return 0;
}

/* Sums do not say what a pause was. Where they show one, the time beyond the usual steps stays unknown. */
static struct rollup rollup_of(const struct period *period, uint64_t count, uint64_t until_ns,
                               uint64_t usual_ns) {
    struct rollup rollup = {.time = {period->time.start_ns, MIN(period->time.stop_ns, until_ns)},
                            .count = period->count,
                            .lacks_slowest = true};
    uint64_t step_ns = period_step(period) > 2 * usual_ns ? usual_ns : period_step(period);
    uint64_t work_ns = whole_ns((double)step_ns * (double)count);

    for (enum part part = 0; part < PART_COUNT; part++)
        rollup.parts_ns[part] = share_of(period->parts_ns[part], step_ns, period_step(period));
    memcpy(rollup.details, period->details, sizeof(rollup.details));
    rollup_scale(&rollup, count);
    if (saturating_add(work_ns, 2 * step_ns) < interval_length(rollup.time))
        rollup.time.start_ns = rollup.time.stop_ns - work_ns;
    rollup.slowest.submit_ns = rollup.slowest.finish_ns = rollup.time.stop_ns;
    return rollup;
}

int books_visit_forgotten(const struct core *core, rollup_visitor *visit, void *context) {
    const struct core_book *book = core->user;
    uint64_t until_ns = book->first.time.start_ns, count = 0, usual_ns = 0;

    for (size_t i = 0; i < core->period_count; i++)
        count = saturating_add(count, core->periods[i].count);
    count = saturating_sub(count, book->given);

    int r = count > 0 ? find_usual_step(core, &usual_ns) : 0;
    for (size_t i = 0; i < core->period_count && core->periods[i].time.start_ns < until_ns && r == 0; i++) {
        uint64_t own = MIN(count, core->periods[i].count);

        if (own > 0) {
            const struct rollup rollup = rollup_of(&core->periods[i], own, until_ns, usual_ns);

            r = visit(context, core, &rollup);
        }
        count -= own;
    }
    return r;
}

int books_add_gap(struct books *books, struct interval time) {
    return claims_add(&books->gaps, (struct claimed){.time = time});
}

/* Attempts */

/* Roll-ups do not say when their executions ran, so those of the first are put at its end, and those of the
 * last at its start. */
static struct interval work_of(const struct core *core) {
    const struct core_book *book = core->user;
    const struct book_end *first = &book->first, *last = &book->last;
    const struct origin *origin = &core->process->origin;
    struct interval work = {first->seen_ns, last->seen_ns};

    if (first->sum_ns > 0)
        work.start_ns =
            MIN(work.start_ns, MAX(saturating_sub(first->time.stop_ns, first->sum_ns), first->time.start_ns));
    if (first->sum_ns > 0 && origin->ready_ns >= first->time.start_ns)
        work.start_ns = MIN(origin->ready_ns, first->seen_ns);
    if (last->sum_ns > 0)
        work.stop_ns =
            MAX(work.stop_ns,
                MIN(saturating_add(MAX(last->time.start_ns, work.start_ns), last->sum_ns),
                    origin->ended_ns - 1 < last->time.stop_ns ? origin->ended_ns : last->time.stop_ns));
    return work;
}

static uint64_t end_of(const struct process *process) {
    if (process->origin.ended_ns != 0)
        return process->origin.ended_ns;
    return process->origin.state == PROCESS_UNKNOWN ? process->latest_ns : process->now_ns;
}

/* From its first event to its first execution. Zeros if that was not seen. */
static struct interval startup_of(const struct core *core) {
    const struct core_book *book = core->user;
    const struct origin *origin = &core->process->origin;

    if (origin->ready_ns != 0)
        return (struct interval){MIN(origin->began_ns, origin->ready_ns), origin->ready_ns};
    if (book->is_whole)
        return (struct interval){MIN(core->seen.start_ns, book->first.seen_ns), book->first.seen_ns};
    if (core->known_from_start && core->begun == 0 && core->seen.start_ns != 0)
        return (struct interval){core->seen.start_ns, end_of(core->process)};
    return (struct interval){0};
}

static void add_member(struct attempt *attempt, const struct member *member) {
    const struct core *core = member->core;
    const struct core_book *book = core->user;
    const struct interval startup = startup_of(core);
    const uint64_t end_ns = MAX(end_of(core->process), book->timeout_ns);

    attempt->cores++;
    attempt->is_in_doubt |= member_waits(member) || core->process->origin.state == PROCESS_UNKNOWN;
    if (startup.stop_ns != 0)
        interval_widen(&attempt->time, startup);
    if (end_ns != 0)
        interval_widen(&attempt->time, (struct interval){end_ns, end_ns});
    if (book->executions == 0)
        return;
    interval_widen(&attempt->work, work_of(core));
    interval_widen(&attempt->time, attempt->work);
}

/* Start-up lasts until the last rank is ready that the first execution waited for. */
static void find_readiness(struct attempt *attempt, const struct job *job) {
    uint64_t first_end_ns = UINT64_MAX;
    const struct member *member;

    JOB_FOREACH(member, job) {
        const struct core_book *book = member->core->user;

        if (book->executions > 0)
            first_end_ns = MIN(first_end_ns, book->first.time.stop_ns);
        attempt->has_timed_out |= book->timeout_ns > attempt->work.stop_ns;
    }
    JOB_FOREACH(member, job)
        if (!member->bystander && startup_of(member->core).stop_ns <= first_end_ns)
            attempt->ready_ns = MAX(attempt->ready_ns, startup_of(member->core).stop_ns);
}

/* Executions in a step. */
static int find_step_length(const struct core *core, double *ret) {
    const struct core_book *book = core->user;
    CLEANUP(pattern_release) struct pattern pattern = {0};
    double marks = 0, count = 0;

    if (pattern_find(core, &pattern) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < core->period_count; i++) {
        marks += (double)core->periods[i].details[DETAIL_STEP_MARKS];
        count += (double)core->periods[i].count;
    }
    if (pattern.is_marked || (pattern.count > 0 && !book->habit.has_marks))
        *ret = (double)(pattern.repeats ? pattern_length_by_time(&pattern) : 1);
    else
        *ret = marks >= 2 ? fmax(round(count / marks), 1) : periods_step_length(core);
    return 0;
}

/* The core whose steps stand for the attempt's: the first with step marks, or else the first. */
static int take_steps(struct attempt *attempt, const struct job *job) {
    const struct core_book *best = NULL;
    const struct member *member, *witness = NULL;
    double length;

    JOB_FOREACH(member, job) {
        const struct core_book *book = member->core->user;

        if (book->executions > 0 && (!best || book->habit.has_marks > best->habit.has_marks)) {
            best = book;
            witness = member;
        }
    }
    if (!best || find_step_length(witness->core, &length) < 0)
        return best ? -ENOMEM : 0;
    attempt->steps = (double)best->executions / length;
    attempt->executions = best->executions;
    attempt->work_ns = best->work_ns;
    attempt->first_step = best->first.step;
    attempt->last_step = best->last.step;
    return 0;
}

static int note_host(struct books *books, struct job_book *job, const struct core *core) {
    struct host_book *host = core->process->origin.host[0] ? books_find_host(books, core) : NULL;

    if (!host || TAKE(host->last_user, job) == job)
        return host || !core->process->origin.host[0] ? 0 : -ENOMEM;
    if (ARRAY_RESERVE(job->hosts, job->host_capacity, job->host_count + 1) < 0)
        return -ENOMEM;
    job->hosts[job->host_count++] = host;
    return 0;
}

static int add_attempt(struct books *books, const struct job *cores) {
    struct job_book *job = books_find_job(books, cores->members->core);
    struct attempt attempt = {.restart = cores->members->owner->restart};
    const struct member *member;
    int r = job ? ARRAY_RESERVE(job->attempts, job->attempt_capacity, job->attempt_count + 1) : -ENOMEM;

    JOB_FOREACH(member, cores)
        if (!member->bystander && r >= 0) {
            add_member(&attempt, member);
            r = note_host(books, job, member->core);
        }
    if (r < 0 || attempt.cores == 0 || (r = take_steps(&attempt, cores)) < 0)
        return MIN(r, 0);
    find_readiness(&attempt, cores);
    job->attempts[job->attempt_count++] = attempt;
    return 0;
}

/* One that a history comes back to begins anew. */
static void settle_attempt(struct job *job, void *books) {
    const struct member *member;

    job->failed = add_attempt(books, job) < 0;
    JOB_FOREACH(member, job) {
        struct core_book *book = member->core->user;

        *book = (struct core_book){.job = book->job, .given = book->given, .last = book->last};
    }
}

int books_settle(struct books *books, const struct core *const *cores, size_t count) {
    return jobs_visit(cores, count, settle_attempt, books);
}
