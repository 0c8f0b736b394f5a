/* SPDX-License-Identifier: Apache-2.0 */
#include "client/relay/stacks/schedule.h"

#include "common/base/macro.h"

/* When the latest stop began, or 0 if every core that has ever executed still does. */
static uint64_t stopped_since(const struct schedule *schedule, uint64_t now_ns) {
    uint64_t since_ns = 0;
    bool has_executed = false;

    for (size_t core = 0; core < CORES_MAX; core++) {
        has_executed |= schedule->active_ns[core] != 0;
        if (schedule->active_ns[core] + QUIET_NS <= now_ns)
            since_ns = MAX(since_ns, schedule->active_ns[core]);
    }
    return has_executed || schedule->began_ns + QUIET_NS > now_ns ? since_ns : schedule->began_ns;
}

/* Looks come at 1, 2, 3, 4.5, 6.75 s and so on into a stop. */
enum look_due schedule_next_look(struct schedule *schedule, uint64_t now_ns) {
    uint64_t since_ns = stopped_since(schedule, now_ns),
             age_ns = saturating_sub(schedule->looked_ns, since_ns);
    uint64_t interval_ns = MIN(MAX(age_ns / 2, QUIET_NS), LOOK_INTERVAL_MAX_NS);
    /* An idle server leaves the credit for the stop that may follow. */
    uint64_t credit_ns = interval_ns < LOOK_INTERVAL_MAX_NS ? LOOK_CREDIT_NS : 0;

    if (since_ns == 0 || now_ns < schedule->looked_ns + interval_ns ||
        schedule->paid_ns > now_ns + credit_ns * LOOK_COST_FACTOR)
        return LOOK_NOT_DUE;
    schedule->looked_ns = now_ns;
    return age_ns < QUIET_NS ? LOOK_FIRST : LOOK_AGAIN;
}

void schedule_charge(struct schedule *schedule, uint64_t cpu_ns, uint64_t now_ns) {
    schedule->paid_ns = MAX(schedule->paid_ns, now_ns) + cpu_ns * LOOK_COST_FACTOR;
}
