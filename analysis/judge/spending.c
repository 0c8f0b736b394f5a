/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/spending.h"

#include "analysis/judge/series.h"
#include "analysis/judge/thresholds.h"

#include <math.h>

/* Gathering */

static enum usage_figure figure_of(enum meter meter, enum thread_role role) {
    static const enum thread_figure figures[METER_COUNT] = {
        [METER_CPU] = THREADS_CPU,           [METER_SYSTEM] = THREADS_SYSTEM,
        [METER_CPU_WAIT] = THREADS_CPU_WAIT, [METER_FAULTS] = THREADS_MINOR_FAULTS,
        [METER_IO_BYTES] = THREADS_IO_BYTES,
    };

    return meter == METER_QUOTA       ? USAGE_QUOTA
           : meter == METER_THROTTLED ? USAGE_THROTTLED
                                      : usage_figure_of(role, figures[meter]);
}

static void take_meters(double *meters, const struct usage *usage, enum thread_role role, double step_ns) {
    for (enum meter meter = 0; meter < METER_COUNT; meter++) {
        bool is_rate = meter == METER_FAULTS || meter == METER_IO_BYTES;
        double mean = NAN;

        usage_get(usage, figure_of(meter, role), &mean);
        meters[meter] = mean * step_ns / (is_rate ? (double)NS_PER_SEC : 1);
    }
}

static bool is_idle_in_pool(const struct call_path *call) {
    return call && text_equal(call->frame.function, TEXT("_worker")) &&
           frame_is_in(&call->frame, "/concurrent/futures/thread.py");
}

/* The collector holds up only the threads that run Python. */
static enum occupation occupation_of(const struct stack_sample *sample) {
    enum thread_wait wait = sample->activity.wait;

    if (sample->activity.state == THREAD_STOPPED)
        return IN_NOTHING;
    if (wait == THREAD_WAIT_PAGE)
        return IN_PAGE;
    if (wait >= THREAD_WAIT_OPEN && wait <= THREAD_WAIT_FILE_LOCK)
        return IN_FILE;
    if (sample->activity.collecting && sample->call)
        return IN_COLLECTOR;
    return is_idle_in_pool(sample->call) ? IN_NOTHING : IN_CODE;
}

/* A process has one collector, which the samples of each of its Python threads show. */
static void count_collector_once(struct spending *spending, enum view view) {
    double threads = fmax(spending->stacks[view] * spending->sample_ns[view] / spending->step_ns[view], 1);

    for (struct path *path = spending->paths; path < spending->paths + spending->path_count; path++)
        if (path->view == view && path->occupation == IN_COLLECTOR)
            path->count /= threads;
}

/* Samples may stand for more time or less, so a path's count is its time in mean samples. */
static int take_paths(struct spending *spending, enum view view, const struct sample_set *set,
                      enum thread_role role, double steps) {
    const size_t first = spending->path_count;
    double seconds = 0;

    if (ARRAY_RESERVE(spending->paths, spending->path_capacity, first + set->count + 1) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < set->count; i++) {
        const struct stack_sample *sample = &set->items[i];

        if (sample->activity.role != role || !(sample->seconds > 0 && sample->count > 0 && steps > 0))
            continue;
        spending->paths[spending->path_count++] =
            (struct path){sample->call, view, occupation_of(sample), sample->seconds};
        spending->samples[view] += sample->count;
        seconds += sample->seconds;
    }
    for (size_t i = first; i < spending->path_count; i++) {
        spending->paths[i].count *= spending->samples[view] / seconds;
        spending->stacks[view] += spending->paths[i].call ? spending->paths[i].count : 0;
    }
    spending->sample_ns[view] = seconds > 0 ? seconds * NS_PER_SEC / steps / spending->samples[view] : 0;
    return 0;
}

static double seconds_measured(const struct usage *usage) {
    float most = 0;

    for (size_t figure = USAGE_FEEDERS; figure < USAGE_FIGURE_COUNT; figure++)
        most = fmaxf(most, usage->known_s[figure]);
    return most;
}

static int add_samples(const struct usage_log *log, struct interval time, struct sample_set *set) {
    CLEANUP(sample_set_release) struct sample_set own = {0};

    return samples_over(log, time, &own) < 0 ? -ENOMEM : sample_set_add_all(set, &own, 1);
}

static int gather_view(struct spending *spending, enum view view, const struct stretch_of_ranks *ranks,
                       enum thread_role role) {
    CLEANUP(sample_set_release) struct sample_set set = {0};
    struct usage all = {0};
    double seconds = 0;

    for (size_t i = 0; i < ranks->count; i++) {
        const struct usage_log *log = &ranks->cores[i]->process->facts.usage;
        struct usage usage = usage_over(log, (int32_t)ranks->cores[i]->nc_idx, ranks->times[i]);
        size_t before = set.count;

        usage_add(&all, &usage, 1);
        if (add_samples(log, ranks->times[i], &set) < 0)
            return -ENOMEM;
        seconds += set.count > before ? seconds_measured(&usage) : 0;
    }
    spending->step_ns[view] = fmax(ranks->step_ns, 1);
    take_meters(spending->meters[view], &all, role, ranks->step_ns);
    if (take_paths(spending, view, &set, role, seconds * NS_PER_SEC / spending->step_ns[view]) < 0)
        return -ENOMEM;
    if (role == ROLE_FEEDER)
        count_collector_once(spending, view);
    return 0;
}

static const struct slice_series *series_of(const struct core *core) {
    const struct usage_log *log = &core->process->facts.usage;
    const struct slice_series *series = usage_log_series(log, FACT_NO_CORE);

    return series ? series : usage_log_series(log, (int32_t)core->nc_idx);
}

static double find_focus(const struct stretch_of_ranks *ranks) {
    double inside = 0, all = 0;

    for (size_t i = 0; i < ranks->count; i++) {
        const struct slice_series *series = series_of(ranks->cores[i]);

        for (size_t k = 0; series && k < series->count; k++) {
            double ns = (double)interval_overlap(series->items[k].time, ranks->times[i]);

            inside += ns * ns / fmax((double)usage_slice_grain(&series->items[k]), 1);
            all += ns;
        }
    }
    return inside / fmax(all, 1);
}

/* The slice in which the stretch begins holds some of its excess. */
static struct stretch_of_ranks whole_slices_of(struct stretch_of_ranks past) {
    for (size_t i = 0; i < past.count; i++) {
        const struct slice_series *series = series_of(past.cores[i]);
        struct interval *time = &past.times[i];

        for (size_t k = 0; series && k < series->count; k++)
            if (series->items[k].time.start_ns < time->stop_ns &&
                series->items[k].time.stop_ns > time->stop_ns)
                time->stop_ns = MAX(time->start_ns, series->items[k].time.start_ns);
    }
    return past;
}

int spending_gather(struct spending *spending, const struct stretch_of_ranks views[VIEW_COUNT],
                    enum thread_role role) {
    const struct stretch_of_ranks past = whole_slices_of(views[VIEW_PAST]);

    spending->role = role;
    spending->focus = find_focus(&views[VIEW_OWN]);
    for (enum view view = 0; view < VIEW_COUNT; view++)
        if (gather_view(spending, view, view == VIEW_PAST ? &past : &views[view], role) < 0)
            return -ENOMEM;
    return 0;
}

void spending_release(struct spending *spending) {
    free(spending->paths);
}

/* Weighing */

static bool rule_is_in_focus(const struct spending *spending) {
    return spending->focus >= FOCUS_MIN;
}

/* Facts that reach out of the stretch have that much less of its excess. */
static struct evidence compare(const struct spending *spending, const double ns[VIEW_COUNT]) {
    double usual_ns = fmax(ns[VIEW_PEERS], ns[VIEW_PAST]);

    if (!rule_is_in_focus(spending))
        return (struct evidence){.ns = NAN, .most_ns = NAN};
    return (struct evidence){
        .ns = usual_ns + (ns[VIEW_OWN] - usual_ns) / spending->focus,
        .usual_ns = usual_ns,
        .most_ns = (ns[VIEW_OWN] - fmin(ns[VIEW_PEERS], ns[VIEW_PAST])) / spending->focus,
        .by_past = usual_ns != ns[VIEW_PEERS],
    };
}

struct evidence weigh_meter(const struct spending *spending, enum meter meter) {
    double values[VIEW_COUNT];

    for (enum view view = 0; view < VIEW_COUNT; view++)
        values[view] = spending->meters[view][meter];
    return compare(spending, values);
}

static bool rule_has_enough_samples(const struct spending *spending, enum view view) {
    return spending->samples[view] >= USUAL_SAMPLES_MIN;
}

/* If all were alike, each hit would fall to a view as often as that is sampled in a step. */
struct evidence weigh_samples(const struct spending *spending, const double counts[VIEW_COUNT]) {
    double ns[VIEW_COUNT], hits = 0, rates = 0;

    for (enum view view = 0; view < VIEW_COUNT; view++) {
        bool is_known = rule_has_enough_samples(spending, view);

        ns[view] = is_known ? counts[view] * spending->sample_ns[view] : NAN;
        hits += is_known ? counts[view] : 0;
        rates += is_known ? 1 / spending->sample_ns[view] : 0;
    }

    struct evidence evidence = compare(spending, ns);
    evidence.chance = 1;
    if (evidence_excess(evidence) > 0) {
        double own = counts[VIEW_OWN];

        evidence.error_ns = sqrt(own * fmax(1 - own / spending->samples[VIEW_OWN], 0)) *
                            spending->sample_ns[VIEW_OWN] / spending->focus;
        evidence.chance = chance_of_hits((size_t)lround(own), (size_t)lround(hits),
                                         1 / spending->sample_ns[VIEW_OWN] / rates);
    }
    return evidence;
}
