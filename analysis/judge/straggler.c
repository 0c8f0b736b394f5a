/* SPDX-License-Identifier: Apache-2.0 */
/* Whether some ranks hold their job back, and by doing what. */
#include "analysis/explain/wording.h"
#include "analysis/judge/pace.h"
#include "common/base/show.h"

#include <math.h>

/* Replicas whose steps differ by more than this do not wait for each other. */
#define SAME_PACE 1.02
#define DESCRIBED_MAX 4U

/* The larger own time and the smaller wait must both show, and agree. One without the other is a rank that
 * runs at its own speed, or a network that was slow for a while. */
static double steady_excess(const struct runner *runner) {
    enum measure sharper =
        runner->error[MEASURE_WAIT] < runner->error[MEASURE_OWN] ? MEASURE_WAIT : MEASURE_OWN;
    double excess = runner->excess[sharper], other = runner->excess[!sharper];
    double errors = 4 + 20 / fmax((double)runner->compared, 1);

    if (runner->compared < 3 || excess <= errors * runner->error[sharper] || other < excess / 2 ||
        other > 1.5 * excess + 3 * runner->error[!sharper])
        return 0;
    return excess;
}

static bool runs(const struct runner *runner, uint64_t model) {
    for (size_t i = 0; i < runner->count; i++)
        if (model_key(runner->samples[i].execution->model) == model)
            return true;
    return false;
}

/* The stage of a pipeline that waits least sets its pace. The least share of waiting in any other stage. */
static double slack_of_other_stages(const struct runner *runners, size_t count, uint64_t model) {
    double least = 1;

    for (const struct runner *runner = runners; runner < runners + count; runner++)
        if (runner->main_model != model && runner->wait > 0 && !runs(runner, model))
            least = fmin(least, runner->wait / runner->usual_step);
    return least;
}

/* Returns the largest cost. */
static double find_steady(struct runner *runners, size_t count) {
    double most = 0, slack = -1;
    uint64_t model = 0;

    for (struct runner *runner = runners; runner < runners + count; runner++) {
        runner->cost = steady_excess(runner);
        if (runner->cost < SLOWDOWN_MIN * runner->usual_step / 4)
            runner->cost = 0;
        else {
            if (slack < 0 || model != runner->main_model)
                slack = slack_of_other_stages(runners, count, model = runner->main_model);
            runner->cost = fmax(fmin(runner->cost, slack * runner->usual_step - runner->wait), 0);
        }
        most = fmax(most, runner->cost);
    }

    double kept = 0;
    for (struct runner *runner = runners; runner < runners + count; runner++) {
        if (runner->cost < SLOWDOWN_MIN * (runner->usual_step - most))
            runner->cost = 0;
        kept = fmax(kept, runner->cost);
    }
    return kept;
}

/* Saying why */

/* A part's mean over the steps, less the longest two, which may be checkpoints. */
static double mean_part(const struct runner *runner, enum part part) {
    double sum = 0, first = 0, second = 0;

    for (size_t i = 0; i < runner->count; i++) {
        double ns = (double)runner->samples[i].execution->parts_ns[part];

        sum += ns;
        second = fmax(second, fmin(first, ns));
        first = fmax(first, ns);
    }
    return (sum - first - second) / (double)(runner->count - 2);
}

/* A healthy rank that runs the same model, and is the nearest to usual. */
static const struct runner *find_peer(const struct race *race, const struct runner *culprit) {
    const struct runner *peer = culprit;

    for (const struct runner *each = race->runners; each < race->runners + race->count; each++)
        if (each->cost == 0 && each->pauses == 0 && each->compared > 0 && each->wait > culprit->wait / 2 &&
            (peer == culprit || fabs(each->excess[MEASURE_OWN]) + fabs(each->pace - culprit->pace) <
                                    fabs(peer->excess[MEASURE_OWN]) + fabs(peer->pace - culprit->pace)) &&
            runs(each, culprit->main_model))
            peer = each;
    return peer;
}

static enum part find_part(const struct runner *culprit, const struct runner *peer) {
    enum part worst = PART_COMPUTE;
    double most = 0, on_host = 0;

    for (enum part part = PART_COMPUTE + 1; part < PART_COUNT; part++) {
        double excess = mean_part(culprit, part) - mean_part(peer, part);

        on_host += excess;
        worst = excess > most ? part : worst;
        most = fmax(most, excess);
    }
    return mean_part(culprit, PART_COMPUTE) - mean_part(peer, PART_COMPUTE) > on_host ? PART_COMPUTE : worst;
}

/* The name that most of that part's time goes by: a majority vote, weighted by time. */
static struct text find_call(const struct runner *runner, enum part part) {
    struct text name = {0};
    double lead = 0;

    for (size_t i = 0; i < runner->count; i++) {
        const struct execution *execution = runner->samples[i].execution;
        double ns = fmin((double)execution->parts_ns[part], fmax(runner->cost, runner->pause) * 2);

        if (execution_call_part(execution) != part)
            continue;
        lead += text_equal(name, execution->call) ? ns : -ns;
        name = lead < 0 ? execution->call : name;
        lead = fabs(lead);
    }
    return name;
}

static enum side describe(struct buffer *out, const struct race *race, const struct runner *culprit) {
    enum part part = find_part(culprit, find_peer(race, culprit));
    struct text call = find_call(culprit, part);
    size_t offset = out->size;

    buffer_printf(out, "%s ", PLACE(culprit->member->core));
    capitalise(out, offset);
    if (culprit->pauses > 0)
        buffer_printf(out, "is late by about %s in %s of %s steps, on the %s",
                      SHOW_DURATION((uint64_t)culprit->pause), SHOW_COUNT(culprit->pauses),
                      SHOW_COUNT(culprit->compared), part == PART_COMPUTE ? "device" : "host");
    else
        buffer_printf(out, "is %s by %s a step",
                      part == PART_COMPUTE ? "slow on the device" : "late on the host",
                      SHOW_DURATION((uint64_t)culprit->cost));
    if (part == PART_MARKS && call.size > 0)
        buffer_printf(out, ", in %s", PRINTABLE(call));
    else if (part != PART_COMPUTE)
        buffer_printf(out, call.size > 0 ? ", in %s (%s)" : ", in %s", part_phrases[part], PRINTABLE(call));
    buffer_printf(out, ". ");
    return part == PART_COMPUTE ? SIDE_DEVICE : SIDE_HOST;
}

static int by_cost(const void *left, const void *right) {
    const struct runner *a = left, *b = right;
    int order = COMPARE(b->cost, a->cost);

    return order != 0 ? order : COMPARE(a->member, b->member);
}

static int by_member(const void *left, const void *right) {
    return COMPARE(((const struct runner *)left)->member, ((const struct runner *)right)->member);
}

static uint64_t first_step(const struct runner *runner) {
    uint64_t first_ns = UINT64_MAX;

    for (size_t i = 0; i < runner->count; i++)
        first_ns = MIN(first_ns, runner->samples[i].execution->start_ns);
    return first_ns;
}

static void weigh(struct finding *finding, const struct runner *worst) {
    double without =
        worst->usual_step - (worst->pauses > 0 ? fmax(worst->excess[MEASURE_OWN], 0) : worst->cost);

    finding->since_ns = worst->pauses > 0 ? worst->since_ns : first_step(worst);
    finding->slowdown = worst->cost / fmax(without, 1);
    finding->duration_ns = (uint64_t)fmin(worst->cost * (double)worst->compared, 1e18);
    buffer_printf(&finding->message, "The job takes %.0f%% longer for it: %s a step instead of %s.",
                  100 * finding->slowdown, SHOW_DURATION((uint64_t)fmin(without + worst->cost, 1e18)),
                  SHOW_DURATION((uint64_t)fmin(fmax(without, 0), 1e18)));
    buffer_printf(
        &finding->advice,
        finding->side == SIDE_DEVICE
            ? "Compare that core with its peers in neuron-monitor, and see whether the fault moves with the rank or stays with the core."
            : "Look at that host's CPUs, memory and storage, and at the rank's input. 'nrt-tracectl summary' there shows its calls.");
}

static void report(struct job *job, struct race *race, size_t culprits) {
    struct finding *finding = job_add_finding(job, FINDING_STRAGGLER, race->runners[0].member->core);

    if (!finding)
        return;
    finding->side = describe(&finding->message, race, &race->runners[0]);
    for (size_t i = 1; i < MIN(culprits, DESCRIBED_MAX); i++)
        describe(&finding->message, race, &race->runners[i]);
    if (culprits > DESCRIBED_MAX)
        buffer_printf(&finding->message, "%s more are slow too. ", SHOW_COUNT(culprits - DESCRIBED_MAX));
    weigh(finding, &race->runners[0]);

    double pace = race->runners[0].pace;
    qsort(race->runners, race->count, sizeof(*race->runners), by_member);
    for (const struct runner *runner = race->runners; runner < race->runners + race->count; runner++)
        if (runner->cost > 0)
            job_list(job, &finding->culprits, runner->member->core);
        else if (!job->has_replicas || fmax(runner->pace / pace, pace / runner->pace) < SAME_PACE)
            job_list(job, &finding->waiting, runner->member->core);
    if (finding->waiting.count > 0)
        buffer_printf(&finding->message, " Merely waiting: %s.", RANKS_LABEL(&finding->waiting));
}

static void note_checkpoints(struct job *job, const struct runner *saver) {
    struct finding *finding = job_add_finding(job, FINDING_PAUSE, saver->member->core);

    if (!finding)
        return;
    finding->since_ns = saver->since_ns;
    buffer_printf(&finding->message,
                  "%s pauses %s times for about %s, while the others wait. That looks like a checkpoint.",
                  PLACE(saver->member->core), SHOW_COUNT(saver->pauses),
                  SHOW_DURATION((uint64_t)saver->pause));
}

/* Stages need not spend equally long on the network, so their waits tell only roughly which sets the pace. */
static void note_uneven(struct job *job, const struct race *race) {
    const struct runner *slowest = NULL;

    for (const struct runner *each = race->runners; each < race->runners + race->count && !job->has_replicas;
         each++)
        if (steady_excess(each) > SLOWDOWN_MIN * each->usual_step &&
            (!slowest || steady_excess(each) > steady_excess(slowest)))
            slowest = each;

    struct finding *finding = slowest ? job_add_finding(job, FINDING_UNEVEN, slowest->member->core) : NULL;
    if (!finding)
        return;
    finding->since_ns = first_step(slowest);
    buffer_printf(
        &finding->message,
        "%s takes %s a step more than the ranks that run its model. Another stage is about as slow or slower, so it is not clear that the job loses by it.",
        PLACE(slowest->member->core), SHOW_DURATION((uint64_t)fmin(steady_excess(slowest), 1e18)));
}

/* The whole */

static size_t count_peers(const struct job *job, const struct runner *runners, size_t count) {
    size_t peers = 1;

    while (peers < count && (!job->has_replicas || runners[peers].pace < SAME_PACE * runners[peers - 1].pace))
        peers++;
    return peers;
}

/* Returns the number of culprits. */
static size_t judge_peers(struct job *job, struct race *race, struct runner *runners, size_t count) {
    size_t culprits = 0;

    race_compare(race, runners, count);

    const struct runner *saver = find_pausers(race, runners, count, find_steady(runners, count));
    if (saver)
        note_checkpoints(job, saver);
    for (size_t i = 0; i < count; i++) {
        culprits += runners[i].cost > 0;
        job->verdict->compared +=
            runners[i].compared > 0 && runners[i].wait + runners[i].excess[MEASURE_WAIT] > 0;
    }
    /* A whole replica that differs from another merely happens to have the same pace. */
    if (job->has_replicas && culprits >= job->ranks)
        for (culprits = 0; count > 0;)
            runners[--count].cost = 0;
    return culprits;
}

bool judge_stragglers(struct job *job) {
    CLEANUP(race_release) struct race race = {0};
    size_t culprits = 0;

    job->failed |= race_init(&race, job) < 0;
    for (size_t first = 0, count; first < race.count && !job->failed; first += count) {
        count = count_peers(job, race.runners + first, race.count - first);
        culprits += judge_peers(job, &race, race.runners + first, count);
    }
    if (culprits == 0) {
        note_uneven(job, &race);
        return false;
    }
    qsort(race.runners, race.count, sizeof(*race.runners), by_cost);
    report(job, &race, culprits);
    return true;
}
