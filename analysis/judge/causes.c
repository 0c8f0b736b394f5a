/* SPDX-License-Identifier: Apache-2.0 */
/* Whatever slows a thread makes some function slower, so the code is to blame only if nothing else is. */
#include "analysis/judge/causes.h"

#include "analysis/judge/call-paths.h"

#include <math.h>

/* Each cause's share */

struct claim {
    enum cause cause;
    enum occupation occupation; /* of the samples that show where */
    struct evidence evidence;
    double amount;
};

static double claim_ns(struct claim claim) {
    return evidence_excess(claim.evidence);
}

static struct evidence weigh_occupation(const struct spending *spending, enum occupation occupation) {
    double counts[VIEW_COUNT] = {0};

    for (size_t i = 0; i < spending->path_count; i++)
        counts[spending->paths[i].view] +=
            spending->paths[i].occupation == occupation ? spending->paths[i].count : 0;
    return weigh_samples(spending, counts);
}

/* More work means more waiting for a CPU. */
static double wait_for_more_work(const struct spending *spending, enum meter meter) {
    struct evidence wait = weigh_meter(spending, meter), work = weigh_meter(spending, METER_CPU);

    return evidence_excess(work) > WORK_GROWTH_SHARE_MIN * evidence_excess(wait) && evidence_excess(work) > 0
               ? wait.ns * evidence_excess(work) / work.ns
               : 0;
}

static struct evidence evidence_plus(struct evidence evidence, double ns) {
    evidence.ns += ns;
    evidence.most_ns += ns;
    return evidence;
}

/* Only the wait that the usual work would have had is a cause. */
static struct evidence weigh_wait(const struct spending *spending, enum meter meter) {
    return evidence_plus(weigh_meter(spending, meter), -wait_for_more_work(spending, meter));
}

/* The rest belongs to the work that was added, as it does in samples. */
static struct evidence with_its_wait(const struct spending *spending, struct evidence work) {
    double wait_ns = wait_for_more_work(spending, METER_CPU_WAIT);
    double share = evidence_excess(work) / evidence_excess(weigh_meter(spending, METER_CPU));

    return wait_ns > 0 && share > 0 ? evidence_plus(work, wait_ns * fmin(share, 1)) : work;
}

/* A minor fault is time in the kernel, and a major one a wait. */
static struct claim claim_faults(const struct spending *spending) {
    struct evidence faults = weigh_meter(spending, METER_FAULTS),
                    kernel = weigh_meter(spending, METER_SYSTEM);
    struct claim major = {CAUSE_PAGE_FAULTS, IN_PAGE, weigh_occupation(spending, IN_PAGE), 0};

    kernel.ns =
        isnan(faults.ns) ? NAN : MIN(kernel.usual_ns + evidence_excess(faults) * FAULT_NS_MAX, kernel.ns);
    kernel.most_ns = isnan(faults.ns) ? NAN : MIN(faults.most_ns * FAULT_NS_MAX, kernel.most_ns);
    kernel = with_its_wait(spending, kernel);
    return claim_ns(major) > fmax(evidence_excess(kernel), 0)
               ? major
               : (struct claim){CAUSE_PAGE_FAULTS, IN_CODE, kernel, faults.ns};
}

static bool rule_accounts(struct evidence evidence, double lost_ns) {
    return evidence_excess(evidence) >= CAUSE_SHARE_MIN * lost_ns &&
           evidence.chance <= CAUSE_SEEMS_CHANCE_MAX;
}

static bool rule_is_certain(const struct spending *spending, struct evidence evidence, double lost_ns) {
    return evidence.chance <= CAUSE_CHANCE_MAX && spending->focus >= FOCUS_CERTAIN_MIN &&
           evidence_excess(evidence) - evidence.error_ns >= CAUSE_SHARE_MIN * lost_ns;
}

/* A thread that a quota holds back is counted as waiting for a CPU, too. */
static bool rule_is_the_quota(struct claim quota, double lost_ns) {
    return rule_accounts(quota.evidence, lost_ns);
}

/* Samples cannot tell a function that is slow from one that is kept from running. A source that is
 * unknown makes the sum so, and nothing is then certain. */
static bool rule_nothing_else(const struct claim *claims, size_t count, double lost_ns) {
    double others_ns = 0;

    for (size_t i = 0; i < count; i++)
        others_ns += claims[i].evidence.most_ns < 0 ? 0 : claims[i].evidence.most_ns;
    return others_ns <= OTHER_CAUSES_SHARE_MAX * lost_ns;
}

static struct attribution attribute(enum cause cause, struct evidence evidence, bool is_certain) {
    return (struct attribution){cause,
                                .insight = INSIGHT_FULL,
                                .is_certain = is_certain,
                                .by_past = evidence.by_past,
                                .ns = whole_ns(evidence.ns),
                                .usual_ns = whole_ns(evidence.usual_ns)};
}

static enum insight insight_of(const struct spending *spending) {
    if (spending->focus < FOCUS_MIN)
        return spending->focus > 0 ? INSIGHT_COARSE : INSIGHT_NONE;
    return spending->stacks[VIEW_OWN] < USUAL_SAMPLES_MIN ? INSIGHT_NO_STACKS : INSIGHT_FULL;
}

static struct attribution blame_code(struct spending *spending, double lost_ns, bool is_alone) {
    struct departure departure = find_departure(spending, IN_CODE, CAUSE_SHARE_MIN * lost_ns);

    if (!departure.call || !rule_accounts(departure.evidence, lost_ns))
        return (struct attribution){.insight = insight_of(spending)};

    struct attribution why = attribute(CAUSE_CODE, departure.evidence,
                                       is_alone && rule_is_certain(spending, departure.evidence, lost_ns));
    why.call = departure.call;
    why.departure = departure.from;
    return why;
}

/* Where CPUs are scarce, a little more work is a long wait. Either would then account for the time. */
static bool rule_waits_with_more_work(const struct spending *spending, enum cause cause) {
    struct evidence work = weigh_meter(spending, METER_CPU);

    return (cause == CAUSE_CPU_WAIT || cause == CAUSE_CPU_QUOTA) &&
           work.ns > WORK_TIMES_USUAL_MAX * work.usual_ns;
}

/* Where a thread is when it waits for a CPU or collects garbage is no more than chance. */
static struct attribution blame(struct spending *spending, struct claim claim, double lost_ns,
                                bool is_alone) {
    struct attribution why = attribute(claim.cause, claim.evidence,
                                       is_alone && !rule_waits_with_more_work(spending, claim.cause) &&
                                           rule_is_certain(spending, claim.evidence, lost_ns));

    why.amount = claim.amount > 0 ? whole_ns(claim.amount) : 0;
    if (claim.cause == CAUSE_IO || claim.cause == CAUSE_PAGE_FAULTS) {
        struct departure departure =
            find_departure(spending, claim.occupation, CAUSE_SHARE_MIN * claim_ns(claim));

        why.call = departure.evidence.chance <= CAUSE_SEEMS_CHANCE_MAX ? departure.call : NULL;
    }
    return why;
}

/* Two causes that each account for the time, and about equally well. */
static bool rule_is_rivalled(const struct claim *claims, size_t count, const struct claim *best,
                             double lost_ns) {
    for (const struct claim *each = claims; each < claims + count; each++)
        if (each != best && rule_accounts(each->evidence, lost_ns) &&
            claim_ns(*each) > RIVAL_SHARE_MAX * claim_ns(*best))
            return true;
    return false;
}

static struct attribution attribute_on_host(struct spending *spending, double lost_ns) {
    const struct claim quota = {CAUSE_CPU_QUOTA, .evidence = weigh_wait(spending, METER_QUOTA)};
    const struct claim claims[] = {
        rule_is_the_quota(quota, lost_ns)
            ? quota
            : (struct claim){CAUSE_CPU_WAIT, .evidence = weigh_wait(spending, METER_CPU_WAIT)},
        claim_faults(spending),
        {CAUSE_IO, IN_FILE, weigh_occupation(spending, IN_FILE), weigh_meter(spending, METER_IO_BYTES).ns},
        {CAUSE_GC, IN_COLLECTOR, weigh_occupation(spending, IN_COLLECTOR), 0},
    };
    const struct claim *best = NULL;

    for (const struct claim *each = claims; each < claims + ELEMENTSOF(claims); each++)
        if (rule_accounts(each->evidence, lost_ns) && (!best || claim_ns(*each) > claim_ns(*best)))
            best = each;
    if (best)
        return blame(spending, *best, lost_ns, !rule_is_rivalled(claims, ELEMENTSOF(claims), best, lost_ns));
    return blame_code(spending, lost_ns, rule_nothing_else(claims, ELEMENTSOF(claims), lost_ns));
}

/* Workers */

static bool is_in(const struct call_path *call, const char *folder) {
    return frame_is_in(&call->frame, folder);
}

/* In a queue or a pipe between processes, or in a DataLoader's own thread for those. */
static bool rule_waits_for_process(const struct call_path *call) {
    while (call && (is_in(call, "/threading.py") || is_in(call, "/selectors.py") || is_in(call, "/queue.py")))
        call = call->caller;
    return call && (is_in(call, "/multiprocessing/") || is_in(call, "/concurrent/futures/") ||
                    is_in(call, "/torch/utils/data/dataloader.py"));
}

/* Workers use up the time that they had to spare before the rank loses any, and a cause must account for that
 * too. Leaves their idle samples out. */
static double weigh_workers(struct spending *workers, double lost_ns) {
    double counts[VIEW_COUNT] = {0};
    size_t kept = 0;

    for (size_t i = 0; i < workers->path_count; i++)
        if (!rule_waits_for_process(workers->paths[i].call)) {
            counts[workers->paths[i].view] += workers->paths[i].count;
            workers->paths[kept++] = workers->paths[i];
        }
    workers->path_count = kept;
    return fmax(lost_ns, evidence_excess(weigh_samples(workers, counts)));
}

/* The wait alone does not say whose code it is. */
static int look_into_workers(const struct stretch_of_ranks *views, double lost_ns, struct attribution *why) {
    CLEANUP(spending_release) struct spending workers = {0};

    if (spending_gather(&workers, views, ROLE_WORKER) < 0)
        return -ENOMEM;

    struct attribution theirs = attribute_on_host(&workers, weigh_workers(&workers, lost_ns));
    theirs.is_in_workers = true;
    why->is_certain = false;
    *why = theirs.cause != CAUSE_UNKNOWN ? theirs : *why;
    return 0;
}

/* The device */

/* `compute_ns` of work at a lower speed would have taken that much less at the usual one. */
static struct attribution attribute_on_device(const struct spending *spending, double step_ns,
                                              double compute_ns, double lost_ns) {
    struct evidence denied = weigh_meter(spending, METER_THROTTLED);
    double speed = 1 - denied.ns / step_ns;
    struct evidence evidence = {compute_ns * denied.ns / step_ns, compute_ns * denied.usual_ns / step_ns,
                                .by_past = denied.by_past};

    if (!rule_accounts(evidence, lost_ns))
        return (struct attribution){0};

    struct attribution why =
        attribute(CAUSE_THROTTLED, evidence, rule_is_certain(spending, evidence, lost_ns));
    why.amount = whole_ns(round(100 * speed));
    return why;
}

/* Whom to compare */

struct inquest {
    const struct step_table *table;
    struct columns columns;
    const struct finding *finding;
    struct stretch_of_ranks views[VIEW_COUNT];
};

/* On the rank's own clock. */
static void add_rank(struct stretch_of_ranks *view, const struct row *row, struct columns columns) {
    while (columns.from < columns.to && !row->cells[columns.from])
        columns.from++;
    while (columns.from < columns.to && !row->cells[columns.to - 1])
        columns.to--;
    if (columns.from == columns.to || view->count == VIEW_RANKS_MAX)
        return;
    view->cores[view->count] = row->rank.member->core;
    view->times[view->count++] =
        (struct interval){row->cells[columns.from]->time.start_ns, row->cells[columns.to - 1]->time.stop_ns};
}

static void add_slow_rank(struct inquest *inquest, const struct row *row) {
    add_rank(&inquest->views[VIEW_OWN], row, inquest->columns);
    add_rank(&inquest->views[VIEW_PAST], row, (struct columns){0, inquest->columns.from});
}

/* Those that wait are listed in the table's order. Cores of the culprit's process share its threads. */
static void add_peers(struct inquest *inquest, const struct row *culprit) {
    const struct core_list *waiting = &inquest->finding->waiting;
    size_t next = 0;

    TABLE_FOREACH(row, inquest->table) {
        const struct core *core = row->rank.member->core;

        if (next == waiting->count || waiting->items[next] != core)
            continue;
        next++;
        if (row->peers == culprit->peers && core->process != culprit->rank.member->core->process)
            add_rank(&inquest->views[VIEW_PEERS], row, inquest->columns);
    }
}

/* Returns the first slow rank. A slowdown's are spread over the whole group. */
static const struct row *choose_ranks(struct inquest *inquest, const struct core *culprit) {
    const struct group *group = inquest->table->group;
    const struct slowness *slow = &inquest->finding->slow;

    inquest->views[VIEW_OWN].step_ns = inquest->views[VIEW_PEERS].step_ns = (double)slow->step_ns;
    inquest->views[VIEW_PAST].step_ns = (double)slow->usual_step_ns;
    TABLE_FOREACH(row, inquest->table)
        if (row->rank.member->core == culprit) {
            add_slow_rank(inquest, row);
            add_peers(inquest, row);
            return row;
        }
    for (size_t i = 0, count = MIN(group->count, VIEW_RANKS_MAX); i < count; i++)
        add_slow_rank(inquest, group->rows[i * group->count / count]);
    return group->rows[0];
}

/* The whole */

static int account_for_delay(struct inquest *inquest, struct delay *delay) {
    const struct slowness *slow = &inquest->finding->slow;
    const struct row *row = choose_ranks(inquest, delay->core);
    double lost_ns = (double)delay->excess_ns *
                     (delay->pauses > 0 ? (double)delay->pauses / fmax((double)slow->steps, 1) : 1);
    CLEANUP(spending_release) struct spending spending = {0};

    if (spending_gather(&spending, inquest->views, ROLE_FEEDER) < 0)
        return -ENOMEM;
    if (delay->part == PART_COMPUTE)
        delay->why = attribute_on_device(
            &spending, (double)slow->step_ns,
            mean_inside(table_row(inquest->table, row, MEASURE_COMPUTE), inquest->columns), lost_ns);
    else
        delay->why = attribute_on_host(&spending, lost_ns);
    if (delay->why.cause == CAUSE_CODE && rule_waits_for_process(delay->why.call))
        return look_into_workers(inquest->views, lost_ns, &delay->why);
    return 0;
}

void find_causes(const struct step_table *table, struct columns columns, struct finding *finding) {
    struct slowness *slow = &finding->slow;

    if (!finding_is_fault(finding) || finding->cause == CAUSE_RECOMPILE || finding->cause == CAUSE_NETWORK)
        return;
    for (struct delay *delay = slow->delays; delay < slow->delays + slow->delay_count; delay++)
        table->job->failed |=
            account_for_delay(&(struct inquest){table, columns, .finding = finding}, delay) < 0;
    if (slow->delays->why.cause != CAUSE_UNKNOWN)
        finding->cause = slow->delays->why.cause;
}
