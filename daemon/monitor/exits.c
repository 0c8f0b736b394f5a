/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/monitor/exits.h"

#include "daemon/store/ending.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#define OOM_READ_EVERY_NS NS_PER_SEC
/* The kernel may take this long to free a large process, which is seen to end only then. */
#define OOM_DEATH_WITHIN_NS (10 * NS_PER_SEC)
/* Deaths so close together are in no known order. */
#define TOGETHER_NS (50 * NS_PER_MS)

/* The OOM killer */

DEFINE_CLEANUP(FILE *, fclose)

static bool read_oom_kills(uint64_t *ret) {
    CLEANUP(fclosep) FILE *file = fopen("/proc/vmstat", "re");
    const struct text key = TEXT("oom_kill ");

    for (char line[128]; file && fgets(line, sizeof(line), file);)
        if (text_starts_with(text_of(line), key))
            return parse_u64(text_skip((struct text){line, strcspn(line, "\n")}, key.size), ret) == 0;
    return false;
}

static void read_counter(struct oom_kills *kills) {
    uint64_t total, now_ns = clock_ns(CLOCK_REALTIME);

    if (!read_oom_kills(&total))
        return;
    if (kills->read_ns != 0 && total > kills->total) {
        if (kills->read_ns > kills->time.stop_ns + OOM_DEATH_WITHIN_NS)
            *kills = (struct oom_kills){kills->total, .time.start_ns = kills->read_ns};
        kills->count += total - kills->total;
        kills->time.stop_ns = now_ns;
    }
    kills->total = total;
    kills->read_ns = now_ns;
}

void exits_count_oom_kills(struct monitor *monitor, bool any_has_just_ended) {
    struct oom_kills *kills = &monitor->oom_kills;
    bool any_live = false;

    for (const struct watched *each = monitor->processes; each && !any_live; each = each->hh.next)
        any_live = !each->ended && producer_is_relayed(each->producer);
    if (any_has_just_ended || (any_live && monitor->now_ns - kills->read_ns >= OOM_READ_EVERY_NS))
        read_counter(kills);
    if (!any_live)
        kills->read_ns = 0;
}

/* It was killed by SIGKILL, or may have been, and nobody is known to have sent that. */
static bool is_unexplained(const struct watched *process) {
    const struct process_end ending = ending_of(process->producer);

    if (!process->ended || !producer_is_relayed(process->producer))
        return false;
    if (ending.witness != WITNESS_KERNEL)
        return process->process.origin.state == PROCESS_DIED && ending.signals[0].signal == 0;
    return ending.wait_status == SIGKILL && ending.signals[0].signal != SIGKILL &&
           ending.signals[1].signal != SIGKILL;
}

/* The kill may have been of its child, such as a loader's worker, which nothing watches. */
static bool has_failed_by_itself(const struct watched *process) {
    const struct process_end ending = ending_of(process->producer);

    return ending.witness != WITNESS_NONE && WIFEXITED(ending.wait_status) &&
           WEXITSTATUS(ending.wait_status) != 0;
}

/* Those that a launcher kills for it come later. If more have died so far than were killed, none is named. */
static bool was_oom_killed(const struct monitor *monitor, const struct watched *process) {
    const struct oom_kills *kills = &monitor->oom_kills;
    uint64_t ended_ns = process->process.origin.ended_ns, deaths = 0;

    if (ended_ns < kills->time.start_ns || ended_ns > kills->time.stop_ns + OOM_DEATH_WITHIN_NS)
        return process->exit.oom_killed;
    for (const struct watched *each = monitor->processes; each; each = each->hh.next) {
        uint64_t other_ns = each->process.origin.ended_ns;

        if (other_ns >= kills->time.start_ns && other_ns <= ended_ns + TOGETHER_NS &&
            producer_is_relayed(each->producer))
            deaths += is_unexplained(each) || (other_ns < ended_ns && has_failed_by_itself(each));
    }
    return deaths <= kills->count;
}

/* Facts */

static void add_kill(struct process *process, uint64_t time_ns, uint32_t signal, enum sender sender) {
    struct fact fact = fact_at(FACT_KILL, time_ns);

    fact.kill = (struct kill_fact){signal, sender};
    if (signal > 0 && signal < NSIG)
        process->facts.lost += fact_list_add(&process->facts, &fact) < 0;
}

/* A launcher waits for its ranks in any order, so its time would not show which of them ended first. */
static void add_exit(struct process *process, const struct process_end *ending) {
    struct fact fact = fact_at(FACT_EXIT, process->origin.ended_ns);
    int status = (int)ending->wait_status;

    fact.exit.signal = WIFSIGNALED(status) ? (uint32_t)WTERMSIG(status) : 0;
    fact.exit.status = WIFEXITED(status) ? (uint32_t)WEXITSTATUS(status) : 0;
    /* One that died had not come to the end of its exit handlers. */
    if (ending->witness == WITNESS_KERNEL ||
        (ending->witness == WITNESS_ITSELF && process->origin.state != PROCESS_DIED))
        process->facts.lost += fact_list_add(&process->facts, &fact) < 0;
}

static void make_facts(struct watched *watched) {
    const struct process_end *ending = &watched->exit.ending;
    struct process *process = &watched->process;

    fact_list_forget(&process->facts, FACT_KILL);
    for (const struct sent_signal *sent = ending->signals; sent < ending->signals + SIGNALS_KEPT; sent++)
        add_kill(process, sent->time_ns, sent->signal, sent->by_launcher ? SENDER_LAUNCHER : SENDER_UNKNOWN);
    if (watched->exit.oom_killed)
        add_kill(process, process->origin.ended_ns, SIGKILL, SENDER_OOM_KILLER);
    if (watched->ended)
        add_exit(process, ending);
}

bool exits_update(struct monitor *monitor, struct watched *process) {
    if (!producer_is_relayed(process->producer) || !process->producer->region.header)
        return false;

    struct known_exit now = {ending_of(process->producer),
                             is_unexplained(process) && was_oom_killed(monitor, process)};
    if (!process->ended)
        now.ending.witness = WITNESS_NONE;
    if (now.oom_killed == process->exit.oom_killed &&
        memcmp(&now.ending, &process->exit.ending, sizeof(now.ending)) == 0)
        return false;
    process->exit = now;
    make_facts(process);
    return true;
}
