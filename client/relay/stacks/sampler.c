/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/sampler.h"

#include "client/relay/stacks/proc.h"
#include "common/base/clock.h"
#include "common/base/hash.h"

#include <fcntl.h>

#define SLICE_NS (1500 * NS_PER_MS)
#define SAMPLE_SIZE (3 * KIB)
#define PAUSE_MIN_NS (50 * NS_PER_MS)
/* The pause is so many times what the whole thread has used, looks included. That is 0.13% of a CPU. */
#define COST_FACTOR 750U
#define COST_ROUNDS 32U

static bool is_for_storage(enum thread_wait wait) {
    return wait == THREAD_WAIT_OPEN || wait == THREAD_WAIT_READ || wait == THREAD_WAIT_WRITE ||
           wait == THREAD_WAIT_PAGE;
}

static struct thread_activity activity_of(const struct followed_thread *thread, enum thread_role role) {
    const struct subject *subject = &thread->process->subject;
    struct thread_fact seen = {.state = THREAD_SLEEPING};
    uint64_t lock = task_reread_wait(thread->folder, thread->call, &seen);

    /* Only for these does the wait leave the state open. */
    if (seen.state != THREAD_RUNNING && (seen.wait == THREAD_WAIT_UNKNOWN || is_for_storage(seen.wait)) &&
        !task_read(thread->folder, &seen, NULL))
        seen.state = THREAD_UNKNOWN;
    if (seen.state == THREAD_STOPPED || seen.state == THREAD_ZOMBIE)
        seen.wait = THREAD_WAIT_UNKNOWN;
    if (lock && !subject->no_stack && lock - python_gil(&subject->python).address < GIL_SIZE)
        seen.wait = THREAD_WAIT_GIL;
    return (struct thread_activity){role, seen.state, seen.wait,
                                    !subject->no_stack && python_is_collecting(&subject->python)};
}

static struct fact *fact_for(struct sampler *sampler, struct thread_activity activity, struct text stack) {
    struct fact *fact = sampler->facts;

    for (; fact < sampler->facts + sampler->fact_count; fact++)
        if (activity_number(fact->samples.activity) == activity_number(activity) &&
            text_equal(fact->stack, stack))
            return fact;
    *fact = fact_at(FACT_SAMPLES, 0);
    fact->samples.activity = activity;
    fact->stack =
        (struct text){memcpy(sampler->stacks + sampler->stack_bytes, stack.data, stack.size), stack.size};
    sampler->stack_bytes += stack.size;
    sampler->fact_count++;
    return fact;
}

static void sample(struct sampler *sampler, const struct followed_thread *thread, enum thread_role role,
                   uint64_t weight_ns, struct buffer *stack) {
    struct subject *subject = &thread->process->subject;
    uint64_t state = subject_python_state(subject, thread->tid);
    struct thread_activity activity = activity_of(thread, role);

    if (activity.state == THREAD_UNKNOWN || activity.state == THREAD_ZOMBIE)
        return;
    if (sampler->was_stopped && role == ROLE_FEEDER)
        activity = (struct thread_activity){.role = role, .state = THREAD_STOPPED};
    buffer_clear(stack);
    if (state)
        python_sample(&subject->python, state, SAMPLE_SIZE, stack);

    struct samples_fact *samples = &fact_for(sampler, activity, buffer_text(stack))->samples;
    samples->count++;
    samples->sampled_ns += weight_ns;
}

static bool is_live(const struct followed_thread *thread) {
    return thread->tid && thread->process->is_open;
}

/* Every feeder, and one worker that stands for all. */
static void sample_round(struct sampler *sampler, uint64_t elapsed_ns, struct buffer *stack) {
    const struct followed *followed = &sampler->followed;
    const struct followed_thread *workers[WORKERS_MAX];
    size_t count = 0;

    for (size_t i = 0; i < FEEDERS_MAX; i++)
        if (is_live(&followed->feeders[i]))
            sample(sampler, &followed->feeders[i], ROLE_FEEDER, elapsed_ns, stack);
    for (size_t i = 0; i < WORKERS_MAX; i++)
        if (is_live(&followed->workers[i]))
            workers[count++] = &followed->workers[i];
    if (count > 0)
        sample(sampler, workers[sampler->next_worker++ % count], ROLE_WORKER, elapsed_ns * count, stack);
}

static bool has_room_for_a_round(const struct sampler *sampler) {
    return sampler->fact_count + FEEDERS_MAX < SAMPLER_FACTS_MAX &&
           sampler->stack_bytes + (FEEDERS_MAX + 1) * STACK_SIZE_MAX <= sizeof(sampler->stacks);
}

static void note_shares(const struct sampler *sampler, enum thread_role role, double seconds,
                        struct usage *usage) {
    uint64_t all_ns = 0, blocked_ns = 0, collecting_ns = 0;
    bool has_python = false;

    for (const struct fact *fact = sampler->facts; fact < sampler->facts + sampler->fact_count; fact++) {
        struct thread_activity activity = fact->samples.activity;
        uint64_t ns = activity.role == role ? fact->samples.sampled_ns : 0;

        all_ns += ns;
        blocked_ns += activity.state != THREAD_RUNNING && is_for_storage(activity.wait) ? ns : 0;
        collecting_ns += activity.collecting ? ns : 0;
        has_python |= ns > 0 && fact->stack.size > 0;
    }
    if (all_ns > 0)
        usage_note(usage, usage_figure_of(role, THREADS_BLOCKED), (double)blocked_ns / (double)all_ns,
                   seconds);
    if (has_python)
        usage_note(usage, usage_figure_of(role, THREADS_COLLECTING), (double)collecting_ns / (double)all_ns,
                   seconds);
}

static void measure(struct sampler *sampler, uint64_t elapsed_ns, struct usage *usage) {
    double seconds = (double)elapsed_ns / NS_PER_SEC;
    uint64_t throttled_ns;

    followed_measure(&sampler->followed, seconds, usage);
    for (enum thread_role role = 0; role < THREAD_ROLE_COUNT; role++)
        note_shares(sampler, role, seconds, usage);
    if (quota_take(&sampler->quota, &throttled_ns))
        usage_note(usage, USAGE_QUOTA, (double)throttled_ns / (double)elapsed_ns, seconds);
}

/* Slices abut, unless the clock has been stepped. */
static void send_slice(struct sampler *sampler, uint64_t now_ns, struct workspace *workspace) {
    uint64_t elapsed_ns = MAX(now_ns - sampler->began_ns, 1U);
    struct fact fact = fact_at(FACT_USAGE, clock_ns(CLOCK_REALTIME));
    struct usage usage = {0};

    fact.time.start_ns -= elapsed_ns;
    if (distance(fact.time.start_ns, sampler->began_unix_ns) < SLICE_NS / 10)
        fact.time.start_ns = sampler->began_unix_ns;
    measure(sampler, elapsed_ns, &usage);
    usage_format(&usage, fact.usage.figures);
    workspace->send(&fact, &workspace->json);
    for (size_t i = 0; i < sampler->fact_count; i++) {
        sampler->facts[i].time = fact.time;
        workspace->send(&sampler->facts[i], &workspace->json);
    }
    sampler->began_unix_ns = fact.time.stop_ns;
}

static void begin_slice(struct sampler *sampler, uint64_t now_ns) {
    if (followed_update(&sampler->followed, sampler->executing, now_ns))
        quota_open(&sampler->quota, sampler->cgroup_root,
                   proc_read(AT_FDCWD, "/proc/self/cgroup", (char[4096]){0}, 4096));
    sampler->began_ns = sampler->sampled_ns = now_ns;
    sampler->fact_count = sampler->stack_bytes = 0;
}

/* It varies at random, or it might keep time with the job's steps. */
static uint64_t next_pause(struct sampler *sampler, uint64_t now_ns) {
    static const uint64_t key[2];
    uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID), used_ns = cpu_ns - TAKE(sampler->cpu_ns, cpu_ns);

    sampler->cost_ns = (sampler->cost_ns * (COST_ROUNDS - 1) + used_ns) / COST_ROUNDS;

    uint64_t mean_ns = MAX(sampler->cost_ns * COST_FACTOR, PAUSE_MIN_NS);
    return mean_ns / 2 + siphash13(key, &now_ns, sizeof(now_ns)) % mean_ns;
}

uint64_t sampler_run(struct sampler *sampler, struct workspace *workspace) {
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    if (sampler->began_ns == 0) {
        measure(sampler, SLICE_NS, &(struct usage){0});
        sampler->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        begin_slice(sampler, now_ns);
    } else if (sampler->followed.with_stacks) {
        followed_add_feeders(&sampler->followed, sampler->executing);
        sample_round(sampler, now_ns - TAKE(sampler->sampled_ns, now_ns), &workspace->stack);
    }
    if (now_ns - sampler->began_ns >= SLICE_NS || !has_room_for_a_round(sampler)) {
        send_slice(sampler, now_ns, workspace);
        begin_slice(sampler, now_ns);
    }

    uint64_t pause_ns = next_pause(sampler, now_ns);
    return now_ns + (sampler->followed.with_stacks ? pause_ns : MAX(pause_ns, SLICE_NS));
}

void sampler_rest(struct sampler *sampler, struct workspace *workspace) {
    if (sampler->began_ns != 0 && sampler->fact_count > 0)
        send_slice(sampler, clock_ns(CLOCK_MONOTONIC), workspace);
    sampler->began_ns = 0;
}
