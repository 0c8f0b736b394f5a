/* SPDX-License-Identifier: Apache-2.0 */
#include "client/ctl/doctor/sum.h"

#include "client/ctl/doctor/observe.h"
#include "common/base/show.h"

/* Fewer may be the ends of a ring. */
#define BROKEN_ON_A_CORE_MIN 8U

void sum_add(struct sum *sum, const struct core *core, struct tally tally) {
    uint64_t *held = maker_of(core) <= MAKER_UNKNOWN ? &sum->tally.held : &sum->unproven;

    *held = saturating_add(*held, tally.held);
    sum->tally.broken = saturating_add(sum->tally.broken, tally.broken);
    sum->fails_on_a_core |= tally.broken >= BROKEN_ON_A_CORE_MIN && tally.broken > tally.held;
}

void sum_conclude(const struct sum *sum, enum allowance allowance, const char *things, const char *none,
                  struct result *result) {
    uint64_t held = sum->tally.held, broken = sum->tally.broken;
    uint64_t total = saturating_add(saturating_add(held, broken), sum->unproven);

    if ((double)broken * 100 > (double)total * (int)allowance ||
        (sum->fails_on_a_core && allowance != ALLOW_SOME))
        result_set(result, OUTCOME_CONTRADICTED, "%s of %s %s", SHOW_COUNT(broken), SHOW_COUNT(total),
                   things);
    else if ((double)broken * 100 > (double)total * (int)ALLOW_FEW || sum->fails_on_a_core)
        result_set(result, OUTCOME_NOT_SEEN, "it fails for %s of %s %s, as it may when events are lost",
                   SHOW_COUNT(broken), SHOW_COUNT(total), things);
    else if (held > broken)
        result_set(result, OUTCOME_CONFIRMED, "%s of %s %s", SHOW_COUNT(held),
                   SHOW_COUNT(saturating_add(held, broken)), things);
    else if (sum->unproven > 0)
        result_set(result, OUTCOME_NOT_SEEN, "it holds, but in events that are not known to be libnrt's");
    else
        result_set(result, OUTCOME_NOT_SEEN, "%s", broken > 0 ? "too little to tell" : none);
}
