/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/failure.h"

#include "analysis/judge/deaths.h"
#include "analysis/judge/ending.h"

#include <signal.h>

static bool is_in_window(const struct member *member, uint64_t time_ns) {
    return time_ns >= member->core->window.start_ns && time_ns < member->core->window.stop_ns;
}

static struct finding *report(struct job *job, enum finding_kind kind, enum stop_reason reason,
                              const struct member *subject, bool has_stopped) {
    uint64_t longest_ns = 0;
    struct member *member;

    JOB_FOREACH(member, job)
        if (member->standing == STANDING_NONE && member_waits(member) && has_stopped) {
            member->standing = STANDING_WAITING;
            longest_ns = MAX(longest_ns, member->rank_state.age_ns);
        }

    struct finding *finding = job_add_stop(job, kind, reason, subject);
    if (finding)
        finding->duration_ns = longest_ns;
    return finding;
}

/* Statuses of libnrt's */

static bool rule_hardware_status(struct job *job) {
    struct member *member;

    JOB_FOREACH(member, job)
        if (!member->bystander && member_has_status(member, STATUS_HARDWARE) &&
            member->rank_state.posture != POSTURE_RUNNING &&
            is_in_window(member, member->rank_state.failure->time.stop_ns))
            member->standing = STANDING_CULPRIT;

    const struct member *subject = job_singled_out(job, NULL);
    struct finding *finding =
        subject ? report(job, subject->rank_state.ending != ENDING_NONE ? FINDING_CRASH : FINDING_HANG,
                         STOP_HARDWARE_STATUS, subject, true)
                : NULL;
    if (finding) {
        finding->cause = CAUSE_HARDWARE;
        finding->side = SIDE_DEVICE;
        finding->since_ns = subject->rank_state.failure->time.start_ns;
    }
    return subject != NULL;
}

/* The first execution to begin after that, or 0. */
static uint64_t recovered_at(const struct core *core, uint64_t failed_ns) {
    for (size_t i = 0; i < core->execution_count; i++)
        if (core->executions[i].submit_ns > failed_ns && !core->executions[i].timed_out)
            return core->executions[i].start_ns;
    return 0;
}

/* Returns true only for a lack that the rank has not got over. */
static bool rule_out_of_memory(struct job *job) {
    const struct member *subject = NULL;
    uint64_t until_ns = 0;
    struct member *member;

    JOB_FOREACH(member, job) {
        const struct fact *fact = core_lack_of_memory(member->core);

        if (!fact || (member->bystander && fact->nc_idx == FACT_NO_CORE) ||
            !is_in_window(member, fact->time.stop_ns))
            continue;
        member->standing = STANDING_CULPRIT;
        if (!subject || until_ns != 0) {
            subject = member;
            until_ns = recovered_at(member->core, fact->time.stop_ns);
        }
    }

    struct finding *finding =
        subject ? report(job, FINDING_OUT_OF_MEMORY, STOP_OUT_OF_MEMORY, subject, until_ns == 0) : NULL;
    if (finding) {
        finding->side = SIDE_DEVICE;
        finding->since_ns = core_lack_of_memory(subject->core)->time.start_ns;
        finding->until_ns = until_ns;
    }
    return subject && until_ns == 0;
}

/* Ends of processes */

struct crash {
    struct job *job;
    struct deaths deaths;
    const struct member *overdue;
    const struct member *first;
    bool any_failed;
    bool any_waits;
    bool several_killed; /* processes, with SIGKILL and by nobody known */
};

static uint32_t signal_of(const struct member *member) {
    const struct fact *fact = fact_list_last(&member->core->process->facts, FACT_EXIT, FACT_NO_CORE);

    return fact ? fact->exit.signal : 0;
}

/* Python takes a while from an exception to its exit, in which other ranks may fail and exit. */
static struct moment failure_of(const struct member *member) {
    uint64_t raised_ns = ending_raised_at(member->core->process);

    return raised_ns != 0 ? (struct moment){member, raised_ns} : end_of(member);
}

/* The job was cancelled while most of it waited for some rank, and this one crashed on its way out. */
static bool rule_crashed_when_cancelled(const struct crash *crash, const struct member *crashed) {
    const struct member *member;
    size_t absent = 0, waiting = 0;
    bool was_cancelled = false;

    JOB_FOREACH(member, crash->job) {
        waiting += member_waits(member);
        absent += !member->bystander && member->rank_state.posture == POSTURE_ABSENT;
        was_cancelled |= member->rank_state.ending == ENDING_ASKED &&
                         sure_lag(&crash->deaths, end_of(crashed), end_of(member)) < TOGETHER_NS;
    }
    return was_cancelled && absent > 0 && absent < waiting;
}

/* It gave up, or was ended, after the job had stopped. One that dumps core only seems to wait meanwhile. */
static bool rule_is_victim(const struct crash *crash, const struct member *member) {
    const struct member *overdue = crash->overdue;

    if (member->rank_state.timeout || member_has_status(member, STATUS_TIMEOUT))
        return true;
    if (member_waits(member) && had_stopped_long_before(&crash->deaths, member))
        return !signal_is_fault(signal_of(member)) || rule_crashed_when_cancelled(crash, member);
    if (signal_is_fault(signal_of(member)))
        return false;
    return overdue && overdue->rank_state.timeout && member->rank_state.progress_ns != 0 &&
           saturating_sub(failure_of(member).ns, member->rank_state.progress_ns) >=
               overdue->rank_state.age_ns;
}

/* A signal to a whole job reaches its launcher too. One that the launcher answered by killing all others did
 * not. */
static bool rule_asked_alone(const struct crash *crash, const struct member *asked) {
    const struct member *member;
    bool any = false;

    JOB_FOREACH(member, crash->job)
        if (!member->bystander && member->core->process != asked->core->process &&
            on_same_clock(member->core, asked->core)) {
            if (ending_killed_at(member->core->process) < saturating_add(end_of(asked).ns, TOGETHER_NS))
                return false;
            any = true;
        }
    return any && crash->any_waits;
}

static bool has_failed(const struct crash *crash, const struct member *member) {
    enum ending ending = member->rank_state.ending;
    bool had_raised =
        ending == ENDING_KILLED && crash->any_failed && ending_raised_at(member->core->process) != 0;

    return (ending >= ENDING_FAILED || had_raised ||
            (ending == ENDING_ASKED && rule_asked_alone(crash, member))) &&
           !member->bystander && (core_takes_part(member->core) || crash->any_waits) &&
           is_in_window(member, end_of(member).ns) && !rule_is_victim(crash, member);
}

/* Of two failures at about one time, the graver is the cause: an error or an abort may follow from another's
 * end. */
static int gravity(const struct member *member) {
    return member->rank_state.ending == ENDING_FAULT
               ? 2
               : member->rank_state.ending == ENDING_FAILED && signal_of(member) == SIGKILL;
}

/* A scheduler that is not under the relay answers a failure with SIGKILL for all the rest, of which some wait
 * for the one that failed. A rank that has itself been killed, and is slow to be freed, is alone. */
static bool rule_killed_for_it(const struct crash *crash, const struct member *killed,
                               const struct member *failed) {
    return crash->several_killed ||
           (member_waits(killed) && killed->rank_state.is_sure && !member_waits(failed));
}

static bool comes_before(const struct crash *crash, const struct member *a, const struct member *b) {
    const struct deaths *deaths = &crash->deaths;
    const struct member *graver = gravity(a) > gravity(b) ? a : b, *other = graver == a ? b : a;

    if (gravity(a) != gravity(b) && is_outlived(deaths, a) == is_outlived(deaths, b) &&
        (gravity(graver) == 2 || sure_lag(deaths, failure_of(other), failure_of(graver)) <
                                     (rule_killed_for_it(crash, graver, other) ? TOGETHER_NS : FOLLOW_NS)))
        return graver == a;
    return matters_more(deaths, failure_of(a), failure_of(b));
}

/* Another host may not know how its ranks ended. */
static bool rule_follows_other_death(const struct crash *crash) {
    const struct member *member;

    JOB_FOREACH(member, crash->job)
        if (member->rank_state.ending == ENDING_DIED && !member->bystander && gravity(crash->first) == 0 &&
            !is_outlived(&crash->deaths, member) &&
            sure_lag(&crash->deaths, end_of(member), failure_of(crash->first)) > 0)
            return true;
    return false;
}

static bool failed_with_first(const struct crash *crash, const struct member *member) {
    const struct member *first = crash->first;

    if (member->core->process == first->core->process)
        return !member->bystander;
    return has_failed(crash, member) && gravity(member) == gravity(first) &&
           is_outlived(&crash->deaths, member) == is_outlived(&crash->deaths, first) &&
           sure_lag(&crash->deaths, failure_of(first), failure_of(member)) < TOGETHER_NS &&
           sure_lag(&crash->deaths, failure_of(member), failure_of(first)) < TOGETHER_NS;
}

/* Where ranks wait for each other on the host, the first to give up is not the one that they waited for. */
static bool rule_may_have_given_up(const struct crash *crash) {
    const struct member *member, *first = crash->first;

    if (gravity(first) > 0 || first->rank_state.age_ns < OVERDUE_NS || first->rank_state.progress_ns == 0)
        return false;
    JOB_FOREACH(member, crash->job)
        if (!member->bystander && member->core->process != first->core->process &&
            member->rank_state.posture == POSTURE_ABSENT && member->rank_state.cause == CAUSE_ABSENT)
            return true;
    return false;
}

/* A job may be cancelled with SIGKILL for all its ranks, and a whole container may run out of memory. */
static bool rule_all_killed(const struct crash *crash) {
    const struct member *member;
    bool several = false;

    JOB_FOREACH(member, crash->job) {
        if (member->bystander || member->rank_state.ending == ENDING_KILLED)
            continue;
        if (gravity(member) != 1 ||
            sure_lag(&crash->deaths, end_of(crash->first), end_of(member)) >= CLEARLY_FIRST_NS)
            return false;
        several |= member->core->process != crash->first->core->process;
    }
    return several;
}

/* Only a signal shows that each of several failed by itself. */
static enum stop_reason single_out(const struct crash *crash) {
    struct member *member;
    bool several = false;

    if (rule_all_killed(crash))
        return STOP_ALL_KILLED;
    JOB_FOREACH(member, crash->job)
        if (failed_with_first(crash, member)) {
            member->standing = STANDING_CULPRIT;
            several |= member->core->process != crash->first->core->process;
        }
    if ((several && gravity(crash->first) == 0) ||
        (gravity(crash->first) == 1 &&
         job_blames_most(crash->job, MAX(crash->job->ranks, crash->job->world_size))))
        return STOP_FAILED_TOGETHER;
    return rule_may_have_given_up(crash) ? STOP_FAILED_LATE : STOP_FAILED;
}

static bool rule_failed(struct job *job, const struct member *overdue) {
    struct crash crash = {.job = job, .overdue = overdue};
    const struct member *member, *killed = NULL;
    bool any_observed = false;

    JOB_FOREACH(member, job) {
        any_observed |= member->rank_state.ending >= ENDING_ASKED;
        crash.any_failed |= member->rank_state.ending >= ENDING_FAILED && !member->bystander;
        crash.any_waits |= member_waits(member);
        if (gravity(member) == 1 && !member->bystander) {
            crash.several_killed |= killed && killed->core->process != member->core->process;
            killed = member;
        }
    }
    if (!any_observed)
        return false;
    crash.deaths = deaths_of(job);
    JOB_FOREACH(member, job)
        if (has_failed(&crash, member) && (!crash.first || comes_before(&crash, member, crash.first)))
            crash.first = member;
    if (!crash.first || rule_follows_other_death(&crash))
        return false;

    bool has_stopped = !is_outlived(&crash.deaths, crash.first);
    enum stop_reason reason = single_out(&crash);
    if (reason != STOP_FAILED)
        job_clear_standings(job);
    if ((reason == STOP_FAILED_LATE || reason == STOP_ALL_KILLED) && overdue)
        return false;

    struct finding *finding = report(job, reason == STOP_ALL_KILLED ? FINDING_UNDECIDED : FINDING_CRASH,
                                     reason, crash.first, has_stopped);
    if (finding) {
        finding->cause = crash.first->rank_state.ending == ENDING_KILLED
                             ? CAUSE_EXIT_STATUS
                             : ending_cause(crash.first->core->process, crash.first->rank_state.ending);
        finding->side = reason == STOP_FAILED ? SIDE_HOST : SIDE_UNKNOWN;
        finding->since_ns = end_of(crash.first).ns;
    }
    return has_stopped;
}

bool judge_failures(struct job *job, const struct member *overdue) {
    return rule_hardware_status(job) || rule_out_of_memory(job) || rule_failed(job, overdue);
}
