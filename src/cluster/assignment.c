#include "cluster/assignment.h"

#include <stdlib.h>

#include "base/memory.h"

struct draft {
    struct member *members;
    size_t count;
    uint32_t slot_count;
    struct member *owners[MOST_SLOTS];
    struct member *heirs[MOST_SLOTS];
};

/* A broker's restart may cost a node its place in the group for a moment. */
static bool can_serve(const struct member *member, json_t *present)
{
    return member->owned | member->standing_by | member->inherited
               ? !member_is_gone(member, present)
               : member_is_present(member, present);
}

static void admit(struct draft *draft, const struct member *member)
{
    struct member *copy = &draft->members[draft->count++];

    *copy = *member;
    for (uint32_t slot = 0; slot < draft->slot_count; slot++) {
        draft->owners[slot] = copy->owned & slot_bit(slot) ? copy : draft->owners[slot];
        draft->heirs[slot] = copy->inherited & slot_bit(slot) ? copy : draft->heirs[slot];
    }
}

static struct member *future_owner(const struct draft *draft, uint32_t slot)
{
    return draft->heirs[slot] ? draft->heirs[slot] : draft->owners[slot];
}

static int load_of(const struct draft *draft, const struct member *member)
{
    int load = 0;

    for (uint32_t slot = 0; slot < draft->slot_count; slot++) {
        load += future_owner(draft, slot) == member;
    }
    return load;
}

/* Owners */

static void give(struct draft *draft, uint32_t slot, struct member *member)
{
    draft->owners[slot] = member;
    draft->heirs[slot] = draft->heirs[slot] == member ? NULL : draft->heirs[slot];
    member->standing_by &= ~slot_bit(slot);
}

/* How little it would have to replay. */
static int64_t warmth(const struct member *member, uint32_t slot)
{
    bool has_copy = member_duty(member, slot) >= DUTY_STANDBY;

    if (has_copy && (member->ready | member->owned) & slot_bit(slot)) {
        return INT64_MAX;
    }
    if (has_copy) {
        return INT64_MAX - 1;
    }
    return member->stands[slot == HOME_SLOT ? HOME_BAY : 1 + slot].offset;
}

static struct member *choose_successor(const struct draft *draft, uint32_t slot)
{
    struct member *best = draft->members;

    for (struct member *each = draft->members; each < draft->members + draft->count; each++) {
        if (warmth(each, slot) != warmth(best, slot)
                ? warmth(each, slot) > warmth(best, slot)
                : load_of(draft, each) < load_of(draft, best)) {
            best = each;
        }
    }
    return best;
}

static void fill_owners(struct draft *draft)
{
    for (uint32_t slot = 0; slot < draft->slot_count; slot++) {
        struct member *heir = draft->heirs[slot];

        if (heir && heir->ready & slot_bit(slot) && !heir->is_silent) {
            give(draft, slot, heir);
        } else if (!draft->owners[slot]) {
            give(draft, slot, choose_successor(draft, slot));
        }
    }
}

/* Heirs */

/* It is least when each run of slots from the first is spread evenly. */
static int64_t unevenness(const struct draft *draft)
{
    int64_t total = 0;

    for (uint32_t later = 0; later < draft->slot_count; later++) {
        for (uint32_t earlier = 0; earlier < later; earlier++) {
            bool is_pair = future_owner(draft, earlier) == future_owner(draft, later);

            total += is_pair ? draft->slot_count - later : 0;
        }
    }
    return total;
}

static void bequeath(struct draft *draft, uint32_t slot, struct member *heir)
{
    draft->heirs[slot] = heir == draft->owners[slot] ? NULL : heir;
}

/* Gives the idlest node a slot of a busiest one. False if they are even. */
static bool even_out(struct draft *draft)
{
    struct member *idlest = draft->members;
    int most = 0;
    uint32_t best_slot = HOME_SLOT;
    int64_t least_unevenness = INT64_MAX;

    for (struct member *each = draft->members; each < draft->members + draft->count; each++) {
        idlest = load_of(draft, each) < load_of(draft, idlest) ? each : idlest;
        most = load_of(draft, each) > most ? load_of(draft, each) : most;
    }
    for (uint32_t slot = 1; most > load_of(draft, idlest) + 1 && slot < draft->slot_count; slot++) {
        struct member *heir = draft->heirs[slot];

        if (load_of(draft, future_owner(draft, slot)) != most) {
            continue;
        }
        bequeath(draft, slot, idlest);
        if (unevenness(draft) <= least_unevenness) {
            least_unevenness = unevenness(draft);
            best_slot = slot;
        }
        draft->heirs[slot] = heir;
    }
    if (best_slot != HOME_SLOT) {
        bequeath(draft, best_slot, idlest);
    }
    return best_slot != HOME_SLOT;
}

/* Standbys */

static bool stands_by_better(const struct member *first, const struct member *second, uint32_t slot)
{
    bool first_has_copy = member_duty(first, slot) >= DUTY_STANDBY;

    if (first_has_copy != (member_duty(second, slot) >= DUTY_STANDBY)) {
        return first_has_copy;
    }
    return __builtin_popcountll(first->standing_by) < __builtin_popcountll(second->standing_by);
}

static struct member *choose_standby(const struct draft *draft, uint32_t slot)
{
    struct member *best = NULL;

    for (struct member *each = draft->members; each < draft->members + draft->count; each++) {
        if (each != draft->owners[slot] && !(each->standing_by & slot_bit(slot)) &&
            (!best || stands_by_better(each, best, slot))) {
            best = each;
        }
    }
    return best;
}

static void fill_standbys(struct draft *draft, uint32_t slot, int64_t wanted)
{
    struct member *chosen;

    for (struct member *each = draft->members; each < draft->members + draft->count; each++) {
        if (each->standing_by & slot_bit(slot) && wanted-- <= 0) {
            each->standing_by &= ~slot_bit(slot);
        }
    }
    while (wanted-- > 0 && (chosen = choose_standby(draft, slot))) {
        chosen->standing_by |= slot_bit(slot);
    }
}

static json_t *describe(const struct draft *draft)
{
    json_t *sessions = json_array();
    json_t *slots = json_array();

    for (size_t i = 0; i < draft->count; i++) {
        json_array_append_new(sessions, json_string(draft->members[i].session));
    }
    for (uint32_t slot = 0; slot < draft->slot_count; slot++) {
        const struct member *owner = draft->owners[slot];
        const struct member *heir = draft->heirs[slot];
        json_t *standbys = json_array();

        for (size_t i = 0; i < draft->count; i++) {
            if (draft->members[i].standing_by & slot_bit(slot)) {
                json_array_append_new(standbys, json_string(draft->members[i].session));
            }
        }
        json_array_append_new(slots,
                              json_pack("{ss? so ss*}", "owner", owner ? owner->session : NULL,
                                        "standbys", standbys, "heir", heir ? heir->session : NULL));
    }
    return json_pack("{si so so}", "format", CLUSTER_FORMAT, "sessions", sessions, "slots", slots);
}

json_t *assignment_choose(const struct census *census, json_t *present, int64_t standby_count)
{
    struct draft draft = {.members = memory_alloc(census->count + 1, sizeof *draft.members),
                          .slot_count = census->slot_count};

    for (size_t i = 0; i < census->count; i++) {
        if (can_serve(&census->members[i], present)) {
            admit(&draft, &census->members[i]);
        }
    }
    if (draft.count) {
        fill_owners(&draft);
        while (even_out(&draft)) {
        }
    }
    for (uint32_t slot = 0; slot < draft.slot_count; slot++) {
        fill_standbys(&draft, slot, standby_count);
    }
    json_t *assignment = describe(&draft);

    free(draft.members);
    return assignment;
}
