#include "cluster/census.h"

#include <openssl/crypto.h>
#include <stdlib.h>

const char *duty_name(enum duty duty)
{
    static const char *const names[] = {[DUTY_UNKNOWN] = "joining",
                                        [DUTY_NONE] = "spare",
                                        [DUTY_STANDBY] = "standby",
                                        [DUTY_OWNER] = "owner"};

    return names[duty];
}

enum duty member_duty(const struct member *member, uint32_t slot)
{
    if (member->owned & slot_bit(slot)) {
        return DUTY_OWNER;
    }
    if ((member->standing_by | member->inherited) & slot_bit(slot)) {
        return DUTY_STANDBY;
    }
    return member->is_assigned ? DUTY_NONE : DUTY_UNKNOWN;
}

static bool is_text(json_t *json, const char *text)
{
    return json_is_string(json) && strcmp(json_string_value(json), text) == 0;
}

static bool lists(json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (is_text(json_array_get(array, i), text)) {
            return true;
        }
    }
    return false;
}

bool member_is_present(const struct member *member, json_t *present)
{
    return lists(present, member->address);
}

bool member_is_gone(const struct member *member, json_t *present)
{
    return !member_is_present(member, present) && member->is_silent;
}

static void read_duties(json_t *assignment, uint32_t slot_count, struct member *member)
{
    member->is_assigned = lists(json_object_get(assignment, "sessions"), member->session);
    for (uint32_t i = 0; i < slot_count; i++) {
        json_t *slot = json_array_get(json_object_get(assignment, "slots"), i);

        if (is_text(json_object_get(slot, "owner"), member->session)) {
            member->owned |= slot_bit(i);
        }
        if (is_text(json_object_get(slot, "heir"), member->session)) {
            member->inherited |= slot_bit(i);
        }
        if (lists(json_object_get(slot, "standbys"), member->session)) {
            member->standing_by |= slot_bit(i);
        }
    }
}

static struct stand *read_stands(json_t *stores, uint32_t bay_count, struct arena *arena)
{
    struct stand *stands = arena_alloc(arena, bay_count, sizeof *stands);
    const char *name;
    json_t *numbers;

    json_object_foreach (stores, name, numbers) {
        unsigned long bay = strtoul(name, NULL, 10);

        if (bay < bay_count) {
            stands[bay] = (struct stand){json_integer_value(json_array_get(numbers, 0)),
                                         json_integer_value(json_array_get(numbers, 1)),
                                         json_integer_value(json_array_get(numbers, 2))};
        }
    }
    return stands;
}

static bool read_member(json_t *report, uint32_t slot_count, struct arena *arena,
                        struct member *out)
{
    const char *session = json_string_value(json_object_get(report, "session"));
    const char *connect_address = json_string_value(json_object_get(report, "connect"));

    *out = (struct member){
        .connect_address = arena_string(arena, connect_address),
        .session = arena_string(arena, session),
        .busy = (uint64_t)json_integer_value(json_object_get(report, "busy")),
        .ready = (uint64_t)json_integer_value(json_object_get(report, "ready")),
        .stands =
            read_stands(json_object_get(report, "stores"), census_bay_count(slot_count), arena),
        .heard_ms = json_integer_value(json_object_get(report, "heard_ms")),
    };
    return session && connect_address;
}

static int compare_addresses(const void *left, const void *right)
{
    return strcmp(((const struct member *)left)->address, ((const struct member *)right)->address);
}

struct census census_read(json_t *reports, json_t *assignment, const char *session,
                          uint32_t slot_count, struct arena *arena)
{
    struct member *members = arena_alloc(arena, json_object_size(reports) + 1, sizeof *members);
    struct census census = {.members = members, .slot_count = slot_count};
    const char *address;
    json_t *report;

    json_object_foreach (reports, address, report) {
        struct member *member = &members[census.count];

        if (read_member(report, slot_count, arena, member)) {
            member->address = arena_string(arena, address);
            member->is_self = strcmp(member->session, session) == 0;
            read_duties(assignment, slot_count, member);
            census.count++;
        }
    }
    qsort(members, census.count, sizeof *members, compare_addresses);
    census.self = census_find(&census, session);
    for (size_t i = 0; census.self && i < census.count; i++) {
        members[i].is_silent = census.self->heard_ms - members[i].heard_ms > CLUSTER_SILENCE_MS;
    }
    return census;
}

struct census census_copy(const struct census *census, struct arena *arena)
{
    struct member *members = arena_alloc(arena, census->count + 1, sizeof *members);
    size_t stands_size = census_bay_count(census->slot_count) * sizeof(struct stand);
    struct census copy = {members, census->count, census->slot_count, NULL};

    for (size_t i = 0; i < census->count; i++) {
        members[i] = census->members[i];
        members[i].address = arena_string(arena, members[i].address);
        members[i].connect_address = arena_string(arena, members[i].connect_address);
        members[i].session = arena_string(arena, members[i].session);
        members[i].stands =
            memcpy(arena_alloc(arena, 1, stands_size), members[i].stands, stands_size);
        copy.self = members[i].is_self ? &members[i] : copy.self;
    }
    return copy;
}

const struct member *census_owner(const struct census *census, uint32_t slot)
{
    for (size_t i = 0; i < census->count; i++) {
        if (census->members[i].owned & slot_bit(slot)) {
            return &census->members[i];
        }
    }
    return NULL;
}

/* A session is also what its node proves itself with, so the time taken says nothing of it. */
const struct member *census_find(const struct census *census, const char *session)
{
    size_t length = strlen(session);

    for (size_t i = 0; i < census->count; i++) {
        const char *own = census->members[i].session;

        if (strlen(own) == length && CRYPTO_memcmp(own, session, length) == 0) {
            return &census->members[i];
        }
    }
    return NULL;
}
