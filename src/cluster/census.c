#include "cluster/census.h"

#include <stdlib.h>

#include "base/memory.h"

const char *duty_name(enum duty duty)
{
    static const char *const names[] = {[DUTY_UNKNOWN] = "joining",
                                        [DUTY_NONE] = "spare",
                                        [DUTY_STANDBY] = "standby",
                                        [DUTY_OWNER] = "owner"};

    return names[duty];
}

static bool lists(json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *item = json_string_value(json_array_get(array, i));

        if (item && strcmp(item, text) == 0) {
            return true;
        }
    }
    return false;
}

bool member_is_gone(const struct member *member, json_t *present)
{
    return !lists(present, member->address) && member->is_silent;
}

static enum duty duty_of(json_t *assignment, const char *session)
{
    json_t *slot = json_array_get(json_object_get(assignment, "slots"), 0);
    const char *owner = json_string_value(json_object_get(slot, "owner"));

    if (owner && strcmp(owner, session) == 0) {
        return DUTY_OWNER;
    }
    if (lists(json_object_get(slot, "standbys"), session)) {
        return DUTY_STANDBY;
    }
    return lists(json_object_get(assignment, "sessions"), session) ? DUTY_NONE : DUTY_UNKNOWN;
}

static int compare_addresses(const void *left, const void *right)
{
    return strcmp(((const struct member *)left)->address, ((const struct member *)right)->address);
}

struct census census_read(json_t *reports, json_t *assignment, const char *session,
                          struct arena *arena)
{
    struct member *members = arena_alloc(arena, json_object_size(reports) + 1, sizeof *members);
    struct census census = {.members = members};
    const char *address;
    json_t *report;

    json_object_foreach (reports, address, report) {
        struct member *member = &members[census.count];
        json_int_t numbers[3];

        if (json_unpack(report, "{ss ss sI sI sI}", "session", &member->session, "connect",
                        &member->connect_address, "offset", &numbers[0], "confirmed_ms",
                        &numbers[1], "heard_ms", &numbers[2]) != 0) {
            continue;
        }
        members[census.count++] = (struct member){
            .address = arena_string(arena, address),
            .connect_address = arena_string(arena, member->connect_address),
            .session = arena_string(arena, member->session),
            .duty = duty_of(assignment, member->session),
            .offset = numbers[0],
            .confirmed_ms = numbers[1],
            .tables_ms = json_integer_value(json_object_get(report, "tables_ms")),
            .heard_ms = numbers[2],
            .is_self = strcmp(member->session, session) == 0,
        };
    }
    qsort(members, census.count, sizeof *members, compare_addresses);
    for (size_t i = 0; i < census.count; i++) {
        census.owner = members[i].duty == DUTY_OWNER ? &members[i] : census.owner;
        census.self = members[i].is_self ? &members[i] : census.self;
    }
    for (size_t i = 0; census.self && i < census.count; i++) {
        members[i].is_silent = census.self->heard_ms - members[i].heard_ms > CLUSTER_SILENCE_MS;
    }
    return census;
}

/* Those with a duty keep it. Of the others, the one with the least to replay comes first. */
static int compare_claims(const void *left, const void *right)
{
    const struct member *first = left;
    const struct member *second = right;

    if (first->duty != second->duty && (first->duty > DUTY_NONE || second->duty > DUTY_NONE)) {
        return first->duty > second->duty ? -1 : 1;
    }
    if (first->offset != second->offset) {
        return first->offset > second->offset ? -1 : 1;
    }
    return compare_addresses(left, right);
}

static void add_in_order(json_t *sessions, const char *session)
{
    size_t place = 0;

    while (place < json_array_size(sessions) &&
           strcmp(json_string_value(json_array_get(sessions, place)), session) < 0) {
        place++;
    }
    json_array_insert_new(sessions, place, json_string(session));
}

json_t *census_assign(const struct census *census, json_t *present, int64_t standby_count)
{
    struct member *ranked = memory_alloc(census->count + 1, sizeof *ranked);
    json_t *sessions = json_array();
    json_t *standbys = json_array();
    size_t count = 0;

    /* A broker's restart may cost a node its place in the group for a moment. */
    for (const struct member *member = census->members; member < census->members + census->count;
         member++) {
        if (member->duty > DUTY_NONE ? !member_is_gone(member, present)
                                     : lists(present, member->address)) {
            ranked[count++] = *member;
            add_in_order(sessions, member->session);
        }
    }
    qsort(ranked, count, sizeof *ranked, compare_claims);
    for (size_t i = 1; i < count && (int64_t)i <= standby_count; i++) {
        add_in_order(standbys, ranked[i].session);
    }
    json_t *assignment =
        json_pack("{si so s[{ss? so}]}", "format", CLUSTER_FORMAT, "sessions", sessions, "slots",
                  "owner", ranked[0].session, "standbys", standbys);

    free(ranked);
    return assignment;
}
