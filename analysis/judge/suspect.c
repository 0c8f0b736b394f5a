/* SPDX-License-Identifier: Apache-2.0 */
#include "analysis/judge/suspect.h"

enum sign {
    SIGN_OLD_ON_DEVICE,
    SIGN_OLD_ON_CORE,
    SIGN_ON_DEVICE,
    SIGN_ON_CORE,
};

static bool shows(const struct member *member, enum sign sign) {
    const struct driver_fact *hardware = core_driver(member->core);

    if (member->bystander || (sign >= SIGN_ON_DEVICE && saturating_add(hardware->rose_ns, RECENT_ERROR_NS) <
                                                            member->rank_state.since_ns))
        return false;
    return sign == SIGN_ON_CORE || sign == SIGN_OLD_ON_CORE
               ? hardware->hw_errors > 0
               : hardware->ecc_uncorrected > 0 || hardware->health_failures > 0;
}

/* Errors that most of the job has may as well be the hang's effect, unless they are those of one device. */
static bool singles_out(const struct job *job, enum sign sign) {
    const struct member *member, *first = NULL;
    bool one_device = sign == SIGN_ON_DEVICE || sign == SIGN_OLD_ON_DEVICE;
    size_t count = 0;

    JOB_FOREACH(member, job)
        if (shows(member, sign)) {
            first = first ? first : member;
            one_device &= on_same_clock(first->core, member->core) &&
                          core_driver(first->core)->device == core_driver(member->core)->device;
            count++;
        }
    return count == 1 || (count > 1 && (one_device || 2 * count <= MAX(job->ranks, job->world_size)));
}

bool suspect_hardware(struct job *job) {
    struct member *member;

    for (int sign = SIGN_ON_CORE; sign >= SIGN_OLD_ON_DEVICE; sign--)
        if (singles_out(job, (enum sign)sign)) {
            JOB_FOREACH(member, job)
                member->standing = shows(member, (enum sign)sign) ? STANDING_CULPRIT : STANDING_NONE;
            return true;
        }
    return false;
}

static bool is_troubled(const struct core *core) {
    return core_driver(core)->rose_ns != 0 || core_driver(core)->unhealthy_components[0];
}

void find_troubled(const struct job *job, struct finding *finding) {
    const struct core *told = is_troubled(finding->subject) ? finding->subject : NULL;
    const struct member *member;
    size_t count = 0;

    JOB_FOREACH(member, job)
        if (!member->bystander && is_troubled(member->core)) {
            told = told ? told : member->core;
            count += member->core != told;
        }
    finding->job.troubled = told;
    finding->job.other_troubled = count;
}

void note_hardware(struct job *job) {
    const struct member *member;

    JOB_FOREACH(member, job) {
        const struct core *core = member->core;
        struct finding *finding;

        if (!member->bystander && core_driver(core)->rose_ns > core->window.start_ns &&
            (finding = job_add_finding(job, FINDING_HARDWARE_ERROR, core))) {
            finding->side = SIDE_DEVICE;
            finding->since_ns = core_driver(core)->rose_ns;
            find_troubled(job, finding);
            return;
        }
    }
}

void note_driver_gap(struct job *job) {
    const struct member *member, *first = NULL;
    size_t count = 0;

    JOB_FOREACH(member, job)
        if (!member->bystander && core_driver(member->core)->gap != DRIVER_GAP_NONE) {
            first = first ? first : member;
            count++;
        }

    struct finding *finding = first ? job_add_finding(job, FINDING_UNDECIDED, first->core) : NULL;
    if (finding)
        finding->driver_gaps = count;
}
