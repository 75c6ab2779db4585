#include "api/cluster/round.h"

static const struct member *untried_standby(const struct round *round, const struct census *census,
                                            uint32_t slot)
{
    size_t passed = 0;

    for (const struct member *member = census->members; member < census->members + census->count;
         member++) {
        if (member_duty(member, slot) == DUTY_STANDBY && !member->is_self && !member->is_silent &&
            passed++ == round->standbys_tried) {
            return member;
        }
    }
    return NULL;
}

/* A new owner answers as the standby that it was, until it has taken over. */
bool round_choose(struct round *round, const struct census *census, struct round_terms terms,
                  struct call_spec *out)
{
    uint32_t slot = bay_slot(terms.bay, census->slot_count);
    bool can_stand_in = terms.may_be_stale && terms.can_stand_in;
    const struct member *standby = terms.may_be_stale ? untried_standby(round, census, slot) : NULL;
    const struct member *target = census_owner(census, slot);

    if (target && !target->is_self && !round->has_tried_owner &&
        !(target->is_silent && (can_stand_in || standby))) {
        round->has_tried_owner = true;
    } else if (can_stand_in) {
        return false;
    } else {
        target = standby;
        round->standbys_tried++;
    }
    out->target = target;
    out->bay = terms.bay;
    out->slot = slot;
    out->has_alternative = can_stand_in || standby;
    return true;
}

void round_give_up(const struct error *last, struct error *err)
{
    if (last) {
        *err = *last;
    } else {
        error_set(err, ERROR_UNAVAILABLE, "no node has taken the request in time");
        error_cause(err, "Its slot has no owner that is ready.");
    }
    error_hint(err, "GET /v1/cluster shows the nodes.");
}

void round_refuse_standby(int64_t most_lag, int64_t lag, struct error *err)
{
    error_set(err, ERROR_UNAVAILABLE, "the cluster's owner is out of reach");
    if (most_lag < 0) {
        error_cause(err, "ksql.query.pull.enable.standby.reads is false.");
    } else {
        error_cause(err,
                    "The standby is %lld offsets behind, which is more than "
                    "ksql.query.pull.max.allowed.offset.lag.",
                    (long long)lag);
    }
}
