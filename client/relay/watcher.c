/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/watcher.h"

#include "client/producer/thread.h"
#include "client/relay/outbox.h"
#include "client/relay/stacks/last-stack.h"
#include "client/relay/stacks/look.h"
#include "client/relay/stacks/sampler.h"
#include "client/relay/stacks/schedule.h"

#include <linux/close_range.h>
#include <sys/resource.h>

#define SAMPLE_INTERVAL_NS NS_PER_SEC
/* A process is measured for so long after its last execution, since that wait may be what makes it slow. */
#define AT_WORK_NS NS_PER_MINUTE
/* The longest that the job waits for its last stack. It does not wait again until that one has been taken. */
#define PATIENCE_NS NS_PER_SEC
#define LATE_NS NS_PER_MS
/* A launcher's prefix and colours may come before Python's own words. */
#define HEADING_SIZE 96U

/* Each request is written by whoever finds it free, and freed by the watcher once it is done. */
struct requests {
    _Atomic bool look;
    struct look_request look_request;
    _Atomic uint32_t sample; /* a tid */
    _Atomic uint64_t last;   /* an occasion, above a tid */
};

static struct {
    _Atomic pid_t running_in; /* a fork's child has no watcher */
    _Atomic bool stopping;
    _Atomic bool has_stacks; /* as far as is known */
    _Atomic uint64_t unpaid_ns, cpu_ns;
    _Atomic uint64_t at_work_until_ns;
    _Atomic uint32_t executing[CORES_MAX]; /* the thread that last fed each core, or 0 */
    struct bell question, answer;
    struct requests requests;
} watcher;

/* The relay's thread's. */
static struct plan {
    pthread_t thread;
    bool with_stacks;
    struct schedule schedule;
    struct core_set progress; /* since the last tick */
    uint32_t last_executing;
    uint64_t sampled_ns;
} plan;

/* The watcher's. */
static struct work {
    bool has_descriptors;
    struct workspace workspace;
    struct last_stack last;
    struct look look;
    struct sampler sampler;
    uint64_t round_due_ns;
    struct relay_settings settings;
} * work;

static void take_last_stack(enum stack_occasion occasion, uint32_t tid) {
    watcher.has_stacks =
        work->has_descriptors && last_stack_take(&work->last, occasion, tid, &work->workspace);
}

static void sample_last_stack(uint32_t tid) {
    struct kept_subject *own = &work->sampler.followed.own;

    if (own->is_open && !own->subject.no_stack)
        last_stack_sample(&work->last, &own->subject, tid, &work->workspace);
    else
        take_last_stack(STACK_SAMPLED, tid);
}

/* A program may start its Python late, so each look asks anew whether there is one. */
static void take_look(const struct look_request *request) {
    uint64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    if (request->with_stacks)
        take_last_stack(STACK_EXCEPTION, 0);
    if (work->has_descriptors)
        look_take(&work->look, request, &work->workspace);
    else
        look_send_excuse("close_range() is not allowed, or Linux is older than 5.9", &work->workspace);
    watcher.unpaid_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
}

static void serve(struct requests *requests) {
    uint64_t last = requests->last;

    if (last) {
        take_last_stack((enum stack_occasion)(last >> 32), (uint32_t)last);
        requests->last = 0;
        bell_ring(&watcher.answer);
    }
    if (requests->sample) {
        sample_last_stack(requests->sample);
        requests->sample = 0;
    }
    if (requests->look) {
        take_look(&requests->look_request);
        requests->look = false;
    }
}

/* Returns when to wake. */
static uint64_t measure(void) {
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    if (work->has_descriptors && now_ns < watcher.at_work_until_ns)
        return now_ns < work->round_due_ns
                   ? work->round_due_ns
                   : (work->round_due_ns = sampler_run(&work->sampler, &work->workspace));
    sampler_rest(&work->sampler, &work->workspace);
    return now_ns + NS_PER_HOUR;
}

static long sleeps_so_far(void) {
    struct rusage usage = {0};

    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* A signal, a debugger or a freezer stops this thread with the others, so no sample finds them stopped. It
 * then has slept twice in one wait, and is late. */
static void wait_until(uint32_t read, uint64_t due_ns) {
    long before = sleeps_so_far();

    bell_wait(&watcher.question, read, due_ns);
    work->sampler.was_stopped = clock_ns(CLOCK_MONOTONIC) > due_ns + LATE_NS && sleeps_so_far() > before + 1;
}

static void *keep_watching(void *unused) {
    thread_begin(THREAD_NAME_WATCHER);
    work->has_descriptors = close_range(0, ~0U, CLOSE_RANGE_UNSHARE) == 0;
    for (bool stopping = false; !stopping;) {
        uint32_t read = bell_read(&watcher.question);

        stopping = watcher.stopping;
        serve(&watcher.requests);
        watcher.cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        if (!stopping)
            wait_until(read, measure());
    }
    thread_end();
    return unused;
}

static void free_work(void) {
    buffer_release(&work->workspace.stack);
    buffer_release(&work->workspace.json);
    free(TAKE_PTR(work));
}

static void prepare_sampler(const struct relay_settings *settings) {
    for (size_t core = 0; core < CORES_MAX; core++)
        watcher.executing[core] = 0;
    watcher.at_work_until_ns = 0;
    work->sampler.executing = watcher.executing;
    work->settings = *settings;
    work->sampler.cgroup_root = work->settings.cgroup_directory;
    work->sampler.followed.with_stacks = settings->stacks;
}

void watcher_start(const struct relay_settings *settings) {
    bool with_stacks = settings->stacks;

    plan = (struct plan){.with_stacks = with_stacks, .schedule.began_ns = clock_ns(CLOCK_MONOTONIC)};
    watcher.requests = (struct requests){.sample = with_stacks ? (uint32_t)getpid() : 0};
    watcher.stopping = false;
    watcher.cpu_ns = 0;
    watcher.has_stacks = with_stacks;
    if (!(work = calloc(1, sizeof(*work))))
        return;
    work->workspace.send = outbox_send_through;
    prepare_sampler(settings);
    if (buffer_reserve(&work->workspace.stack, 2 * STACK_SIZE_MAX) &&
        buffer_reserve(&work->workspace.json, 8 * STACK_SIZE_MAX) &&
        thread_start(&plan.thread, keep_watching, NULL) == 0)
        watcher.running_in = getpid();
    else
        free_work();
}

void watcher_stop(void) {
    if (atomic_exchange(&watcher.running_in, 0) != getpid())
        return;
    watcher.stopping = true;
    bell_ring(&watcher.question);
    pthread_join(plan.thread, NULL);
    free_work();
}

uint64_t watcher_cpu_ns(void) {
    return watcher.cpu_ns;
}

void watcher_note_progress(uint32_t core, uint32_t tid) {
    core_set_add(&plan.progress, core);
    if (tid)
        atomic_store_explicit(&watcher.executing[core], plan.last_executing = tid, memory_order_relaxed);
}

static bool take_progress(uint64_t now_ns) {
    struct core_set progress = TAKE(plan.progress, (struct core_set){0});
    bool any = false;

    for (uint32_t core = 0; core < CORES_MAX; core++)
        if (core_set_has(&progress, core)) {
            plan.schedule.active_ns[core] = now_ns;
            any = true;
        }
    return any;
}

/* The watcher is awake often enough to find this by itself. */
static void ask_for_sample(uint64_t now_ns) {
    if (!watcher.has_stacks || watcher.requests.sample || now_ns < plan.sampled_ns + SAMPLE_INTERVAL_NS)
        return;
    plan.sampled_ns = now_ns;
    watcher.requests.sample = plan.last_executing ? plan.last_executing : (uint32_t)getpid();
}

static void note_work(uint64_t now_ns) {
    ask_for_sample(now_ns);
    if (atomic_exchange(&watcher.at_work_until_ns, now_ns + AT_WORK_NS) <= now_ns + NS_PER_SEC)
        bell_ring(&watcher.question);
}

static void ask_for_look(uint64_t now_ns) {
    struct look_request *request = &watcher.requests.look_request;

    schedule_charge(&plan.schedule, atomic_exchange(&watcher.unpaid_ns, 0), now_ns);

    enum look_due due = schedule_next_look(&plan.schedule, now_ns);
    if (due == LOOK_NOT_DUE)
        return;
    request->with_stacks = plan.with_stacks;
    request->continues = due == LOOK_AGAIN;
    for (size_t core = 0; core < CORES_MAX; core++)
        request->executing[core] = watcher.executing[core];
    watcher.requests.look = true;
    bell_ring(&watcher.question);
}

void watcher_tick(void) {
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

    if (take_progress(now_ns))
        note_work(now_ns);
    if (!watcher.requests.look)
        ask_for_look(now_ns);
}

void watcher_take_last_stack(enum stack_occasion occasion) {
    if (!watcher.has_stacks || watcher.running_in != getpid())
        return;

    SHELTER_UNTIL_RETURN();
    uint64_t none = 0, request = (uint64_t)occasion << 32 | thread_id(), deadline = deadline_in(PATIENCE_NS);
    if (!atomic_compare_exchange_strong(&watcher.requests.last, &none, request))
        return;
    bell_ring(&watcher.question);
    for (uint32_t read = bell_read(&watcher.answer);
         watcher.requests.last == request && bell_wait(&watcher.answer, read, deadline);)
        read = bell_read(&watcher.answer);
}

static bool has_heading(struct text output, struct text heading) {
    return memmem(output.data, MIN(output.size, HEADING_SIZE), heading.data, heading.size);
}

/* Only the main thread's exception ends a program. */
void watcher_note_output(struct text output) {
    if (!watcher.has_stacks)
        return;
    if (has_heading(output, TEXT("Traceback (most recent")) && thread_id() == (uint64_t)getpid())
        watcher_take_last_stack(STACK_EXCEPTION);
    else if (text_equal(output, TEXT("Fatal Python error: ")))
        watcher_take_last_stack(STACK_FATAL_ERROR);
}
