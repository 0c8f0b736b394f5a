/* SPDX-License-Identifier: Apache-2.0 */
/* Finds the ranks that hold a job back by pausing again and again. Every rank pauses now and then, so a rank
 * is blamed only if chance would hardly have given it so many of the job's pauses. */
#include "analysis/judge/pace.h"

#include <math.h>

#define PAUSES_MIN 3U
#define PAUSE_DEVIATIONS 3.0
#define CHANCE_MAX 0.001
/* For a rank that is the only one to pause at all. */
#define LONE_CHANCE_MAX 0.02
#define SMALLER_SETS_MAX 16U
#define CHECKPOINT_STEPS_MIN 10U

struct suspect {
    struct runner *runner;
    size_t pauses;
    double typical; /* pause */
    double cap;     /* no pause counts for more, so that one or two checkpoints weigh little */
    double cost;    /* for each step */
};

static double overrun(const struct sample *sample) {
    return sample->baseline ? (double)sample_value(sample, MEASURE_OWN) - sample->baseline->mean[MEASURE_OWN]
                            : 0;
}

static bool is_pause(const struct runner *runner, const struct sample *sample) {
    return sample->baseline &&
           overrun(sample) > fmax(PAUSE_DEVIATIONS * sample->baseline->deviation[MEASURE_OWN],
                                  SLOWDOWN_MIN * runner->usual_step);
}

static struct suspect measure_pauses(struct race *race, struct runner *runner) {
    struct suspect suspect = {.runner = runner};
    uint64_t *pauses = race->scratch;
    double sum = 0, squares = 0;

    for (const struct sample *each = runner->samples; each && each < runner->samples + runner->count; each++)
        if (is_pause(runner, each))
            pauses[suspect.pauses++] = (uint64_t)fmin(overrun(each), 1e18);
    if (suspect.pauses < PAUSES_MIN)
        return suspect;
    suspect.cap = 2 * (double)select_nth(pauses, suspect.pauses, suspect.pauses - PAUSES_MIN);
    for (size_t i = 0; i < suspect.pauses; i++) {
        double pause = fmin((double)pauses[i], suspect.cap);

        sum += pause;
        squares += pause * pause;
    }
    /* Weighted by length, so that many slight ones do not hide those that matter. */
    suspect.typical = squares / fmax(sum, 1);
    suspect.cost = sum / (double)runner->compared;
    return suspect;
}

static int by_cost(const void *left, const void *right) {
    const struct suspect *a = left, *b = right;
    int order = COMPARE(b->cost, a->cost);

    return order != 0 ? order : COMPARE(a->runner, b->runner);
}

/* Pauses of about the given lengths. */
struct band {
    double low;
    double high;
};

struct tally {
    size_t count;
    size_t reads; /* those spent copying from the device */
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t shortest_interval_ns;
    uint64_t longest_interval_ns;
};

static struct band band_of(const struct suspect *suspects, size_t count) {
    struct band band = {INFINITY, 0};

    for (size_t i = 0; i < count; i++)
        band =
            (struct band){fmin(band.low, suspects[i].typical / 2), fmax(band.high, suspects[i].typical * 4)};
    return band;
}

static struct tally count_pauses(const struct runner *runner, struct band band) {
    struct tally tally = {.first_ns = UINT64_MAX, .shortest_interval_ns = UINT64_MAX};

    for (const struct sample *each = runner->samples; each && each < runner->samples + runner->count;
         each++) {
        const struct execution *execution = each->execution;

        if (overrun(each) < band.low || overrun(each) > band.high)
            continue;
        if (tally.count++ > 0) {
            tally.shortest_interval_ns =
                MIN(tally.shortest_interval_ns, distance(execution->start_ns, tally.last_ns));
            tally.longest_interval_ns =
                MAX(tally.longest_interval_ns, distance(execution->start_ns, tally.last_ns));
        }
        tally.last_ns = execution->start_ns;
        tally.first_ns = MIN(tally.first_ns, execution->start_ns - execution->gap_ns);
        tally.reads += (double)execution->parts_ns[PART_COPIES] > overrun(each) / 4 &&
                       call_reads_device(execution->call);
    }
    return tally;
}

static double log_choose(double n, double k) {
    int sign;

    return lgamma_r(n + 1, &sign) - lgamma_r(k + 1, &sign) - lgamma_r(n - k + 1, &sign);
}

/* The chance that some `set` of the ranks, which runs `share` of the steps, gets that many of the pauses. */
static double chance_of(size_t hits, size_t pauses, double share, size_t set, size_t ranks) {
    double chance = 0, sets = log_choose((double)ranks, (double)set);

    for (size_t k = hits; k <= pauses && chance < 1; k++)
        chance += exp(sets + log_choose((double)pauses, (double)k) + (double)k * log(share) +
                      (double)(pauses - k) * log1p(-share));
    return chance;
}

/* Whether the first `set` suspects have more than their share of the pauses. */
static bool stand_out(const struct suspect *suspects, size_t set, size_t count) {
    const struct band band = band_of(suspects, set);
    size_t hits = 0, pauses = 0, own_steps = 0, steps = 0;
    struct tally first = count_pauses(suspects[0].runner, band);

    for (size_t i = 0; i < count; i++) {
        size_t found = count_pauses(suspects[i].runner, band).count;

        if (i < set && found < PAUSES_MIN)
            return false;
        pauses += found;
        steps += suspects[i].runner->compared;
        hits = i < set ? pauses : hits;
        own_steps = i < set ? steps : own_steps;
    }

    double chance = chance_of(hits, pauses, (double)own_steps / (double)steps, set, count);
    bool regular = first.longest_interval_ns < first.shortest_interval_ns * 3 / 2;
    return chance < CHANCE_MAX || (hits == pauses && (chance < LONE_CHANCE_MAX || (set == 1 && regular)));
}

static double mean_wait(const struct runner *runner, double cap) {
    double sum = 0;

    for (const struct sample *each = runner->samples; each && each < runner->samples + runner->count; each++)
        if (each->baseline)
            sum += fmin((double)sample_value(each, MEASURE_WAIT), each->baseline->mean[MEASURE_WAIT] + cap);
    return sum / (double)runner->compared;
}

/* A pause costs the job only if the others wait through it. */
static double peers_wait(struct race *race, const struct suspect *peers, size_t count, double cap) {
    for (size_t i = 0; i < count; i++)
        race->scratch[i] = (uint64_t)fmin(mean_wait(peers[i].runner, cap), 1e18);
    return (double)select_nth(race->scratch, count, count / 2);
}

/* Rare pauses are checkpoints if they copy from the device, or are long and on the rank that saves by custom.
 */
static bool saves_checkpoints(const struct suspect *suspect, const struct tally *tally) {
    const struct runner *runner = suspect->runner;
    bool is_long = suspect->typical >= fmax(NS_PER_SEC, CHECKPOINT_STEPS_MIN * runner->usual_step);

    return tally->count * CHECKPOINT_STEPS_MIN <= runner->compared + CHECKPOINT_STEPS_MIN &&
           (2 * tally->reads > tally->count || (runner->member->rank == 0 && is_long));
}

static const struct runner *convict(struct race *race, const struct suspect *suspects, size_t set,
                                    size_t count) {
    double cap = band_of(suspects, set).high / 2,
           usual_wait = peers_wait(race, suspects + set, count - set, cap);
    const struct runner *saver = NULL;

    for (const struct suspect *suspect = suspects; suspect < suspects + set; suspect++) {
        struct tally tally = count_pauses(suspect->runner, band_of(suspect, 1));
        struct runner *runner = suspect->runner;

        if (usual_wait - mean_wait(runner, cap) < suspect->cost / 2)
            continue;
        runner->pauses = tally.count;
        runner->pause = suspect->typical;
        runner->since_ns = tally.first_ns;
        if (saves_checkpoints(suspect, &tally))
            saver = runner;
        else
            runner->cost = suspect->cost;
    }
    return saver;
}

const struct runner *find_pausers(struct race *race, struct runner *runners, size_t count,
                                  double steady_cost) {
    CLEANUP(freep) struct suspect *suspects = calloc(count + 1, sizeof(*suspects));
    size_t total = 0, set = 0;

    for (size_t i = 0; suspects && i < count; i++)
        if (runners[i].compared >= PAUSES_MIN && runners[i].cost == 0)
            suspects[total++] = measure_pauses(race, &runners[i]);
    if (total < 2)
        return NULL;
    qsort(suspects, total, sizeof(*suspects), by_cost);

    double usual_cost = suspects[total / 2].cost;
    for (; set < total / 2; set++) {
        const struct runner *runner = suspects[set].runner;
        /* Frequent pauses are part of the usual step, as the others' wait. */
        double without = runner->usual_step - steady_cost - fmax(runner->excess[MEASURE_OWN], 0);

        suspects[set].cost -= usual_cost;
        if (suspects[set].cost <= 0 || suspects[set].cost < SLOWDOWN_MIN * without)
            break;
    }
    for (; set > 0; set = MIN(set - 1, SMALLER_SETS_MAX))
        if (stand_out(suspects, set, total))
            return convict(race, suspects, set, total);
    return NULL;
}
