/* SPDX-License-Identifier: Apache-2.0 */
/* nrt-tracectl simulate: runs the workload model in a process per rank, in real time. */
#include "client/ctl/simulate/workload.h"
#include "client/ctl/verb.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/parse.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define RATE_MAX 10000U
#define DURATION_DEFAULT_NS (10 * NS_PER_SEC)
#define FAULT_AFTER_MAX 100U

enum scenario {
    STEADY,
    STRAGGLER,
    HANG,
    CRASH
};

static uint64_t processes = 2, cores = 1, rate = 50, duration_ns, executions, seed = 1;
static struct choice scenario = {.list = "steady, straggler, hang, crash"};

/* The last rank is the one that goes wrong. */
static enum scenario scenario_of(uint64_t rank) {
    return rank == processes - 1 ? (enum scenario)scenario.index : STEADY;
}

static void sleep_until(uint64_t time_ns) {
    struct timespec time = timespec_from_ns(time_ns);

    while (clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &time, NULL) == EINTR)
        continue;
}

static int open_rank(uint64_t rank, struct nrtt_producer **ret) {
    const struct nrtt_options options = {.size = sizeof(options), .cost_events = 1024};
    char visible[48], tag[48];

    snprintf(visible, sizeof(visible), "%" PRIu64 "-%" PRIu64, rank * cores, (rank + 1) * cores - 1);
    snprintf(tag, sizeof(tag), "simulated-%" PRIu64, rank);
    if (setenv("NEURON_RT_VISIBLE_CORES", visible, 1) < 0 || setenv("NEURON_PROCESS_TAG", tag, 1) < 0)
        return -errno;

    int r = nrtt_open(ret, &options);
    if (r < 0)
        return r;
    /* A real workload would not wait for a busy daemon. This one promises an exact number of events. */
    while ((r = nrtt_attach(*ret)) == -ETIMEDOUT)
        continue;
    return r;
}

static void load_models(struct nrtt_producer *producer, uint64_t rank, struct workload *workloads) {
    uint64_t period_ns = NS_PER_SEC / rate, now_ns = clock_ns(CLOCK_REALTIME);
    struct nrtt_event events[WORKLOAD_EVENTS_MAX];

    for (uint32_t core = 0; core < cores; core++) {
        uint32_t host_core = (uint32_t)(rank * cores) + core;

        workloads[core] = (struct workload){
            .nc_idx = core,
            .host_core = host_core,
            .thread_id = (uint64_t)getpid() + core,
            .model_id = nrtt_intern(producer, WORKLOAD_MODEL_NAME),
            .period_ns = period_ns,
            .random = seed * CORES_MAX + host_core,
            .now_ns = now_ns - period_ns,
        };
        nrtt_set_worker_gid(producer, core, (int32_t)host_core);
        nrtt_write(producer, events, workload_load(&workloads[core], events));
    }
}

/* An execution is written once its period is over, so that no event lies in the future. */
static void execute(struct nrtt_producer *producer, struct workload *workload, enum workload_fault fault) {
    struct nrtt_event events[WORKLOAD_EVENTS_MAX];
    size_t count = workload_execute(workload, fault, events);

    sleep_until(workload->now_ns);
    nrtt_write(producer, events, count);
}

static void serve(struct nrtt_producer *producer, uint64_t rank) {
    enum scenario fate = scenario_of(rank);
    uint64_t healthy = fate == HANG || fate == CRASH ? MIN(executions / 2, FAULT_AFTER_MAX) : executions;
    uint64_t end_ns = saturating_add(clock_ns(CLOCK_REALTIME), duration_ns);
    struct workload workloads[CORES_MAX];

    load_models(producer, rank, workloads);
    for (uint64_t done = 0; done < healthy; done++)
        for (uint32_t core = 0; core < cores; core++)
            execute(producer, &workloads[core], fate == STRAGGLER ? WORKLOAD_SLOW : WORKLOAD_HEALTHY);
    if (healthy < executions)
        execute(producer, &workloads[0], WORKLOAD_STUCK);
    if (fate == CRASH)
        raise(SIGKILL);
    sleep_until(end_ns);
}

/* A rank's exit status is the errno that kept it from the daemon. */
static pid_t start_rank(uint64_t rank) {
    struct nrtt_producer *producer = NULL;
    pid_t parent = getpid(), pid = fork();

    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    int r = getppid() == parent ? open_rank(rank, &producer) : -ECANCELED;
    if (r == 0)
        serve(producer, rank);
    nrtt_close(producer);
    _exit(-r);
}

static int wait_for_rank(uint64_t rank, pid_t pid, struct error *error) {
    int status;

    if (waitpid(pid, &status, 0) < 0)
        return -errno;
    if (WIFSIGNALED(status) && scenario_of(rank) != CRASH)
        return error_set(error, -ECHILD, "simulated rank %" PRIu64 " was killed: %s", rank,
                         strsignal(WTERMSIG(status)));

    int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    if (code == EDQUOT || code == ENOSPC || code == EUSERS)
        return error_set(error, -code,
                         "nrt-traced has no room for simulated rank %" PRIu64
                         "; ask for fewer processes or cores, or raise the limit that its log names",
                         rank);
    if (code != 0)
        return error_set(error, -code, "cannot reach nrt-traced in %s: %s; start it, or set NRT_TRACE_DIR",
                         PRINTABLE(text_of(runtime_dir())), strerror(code));
    return 0;
}

static int settle_flags(struct error *error) {
    if (processes < 1 || cores < 1 || processes > CORES_MAX / cores)
        return error_set(error, -EUSAGE, "--processes times --cores must be from 1 to %u", CORES_MAX);
    if (rate < 1 || rate > RATE_MAX)
        return error_set(error, -EUSAGE, "--rate must be from 1 to %u", RATE_MAX);
    if (executions == 0 && duration_ns == 0)
        duration_ns = DURATION_DEFAULT_NS;
    if (executions == 0)
        executions = MAX(duration_ns / (NS_PER_SEC / rate), 1);
    return 0;
}

static int run_simulate(char **operands, struct error *error) {
    static const char *const fates[] = {
        [STRAGGLER] = "is slow", [HANG] = "will hang in a collective", [CRASH] = "will be killed"};
    pid_t pids[CORES_MAX] = {0};
    int r = settle_flags(error);

    (void)operands;
    if (r < 0)
        return r;
    notice("simulated workload, no Neuron hardware: %" PRIu64 " x %" PRIu64 " cores, %" PRIu64
           " executions each",
           processes, cores, executions);
    signal(SIGCHLD, SIG_DFL);
    for (uint64_t rank = 0; rank < processes; rank++) {
        pids[rank] = start_rank(rank);
        if (pids[rank] < 0)
            return error_set(error, -errno, "cannot start a process: %s", strerror(errno));
        if (scenario_of(rank) != STEADY)
            notice("simulated rank %" PRIu64 " (pid %d) %s", rank, pids[rank], fates[scenario.index]);
    }
    for (uint64_t rank = 0; r == 0 && rank < processes; rank++)
        r = wait_for_rank(rank, pids[rank], error);
    return r;
}

static const struct flag flags[] = {
    {"processes", 0, "N", "ranks, each a process (2)", flag_u64, &processes, NULL},
    {"cores", 0, "N", "logical cores of each process (1)", flag_u64, &cores, NULL},
    {"rate", 0, "N", "executions a second on each core (50)", flag_u64, &rate, NULL},
    {"duration", 0, "TIME", "how long the processes live (10s)", flag_duration, &duration_ns, NULL},
    {"executions", 0, "N", "run exactly this many on each core", flag_u64, &executions, NULL},
    {"scenario", 0, "NAME", "steady (the default), straggler, hang or crash", flag_choice, &scenario, NULL},
    {"seed", 0, "N", "decides every size and duration (1)", flag_u64, &seed, NULL},
    {0},
};

static const struct verb simulate = {
    .name = "simulate",
    .summary = "Run a simulated inference workload, with no Neuron hardware",
    .details = "An execution is about 960 events. In every scenario but steady, the last rank goes wrong.\n\n"
               "Examples:\n"
               "  nrt-tracectl simulate --processes 4 --cores 2 --duration 1min\n"
               "  nrt-tracectl simulate --scenario hang\n"
               "  nrt-tracectl simulate --executions 20 --rate 1000\n",
    .flags = flags,
    .run = run_simulate,
};
REGISTER(verbs, simulate);
