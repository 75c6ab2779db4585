#include "api/v1/positions.h"

#include <stdlib.h>
#include <strings.h>

#include "base/slice.h"

static const char digits[] = "0123456789";
static const char hexadecimal[] = "0123456789abcdefABCDEF";

enum {
    UUID_LENGTH = 36
};

/*
 * One part of a position. An LSN, "file.000001:4", "weir:7" and MariaDB's GTID "0-1-7" compare by
 * their numbers, within a family. MySQL's "uuid:1-5:7" is a set.
 */
struct place {
    bool is_known;       /* As one of those, or as a count of records. */
    struct slice family; /* Empty if it has no order. */
    uint64_t numbers[2];
    const char *intervals; /* Of a set: each begins with a colon. */
    bool follows_gtids;
};

static bool consists_of(const char *start, const char *end, const char *characters)
{
    return start < end && start + strspn(start, characters) >= end;
}

static struct place ordered_place(const char *family, const char *family_end, uint64_t major,
                                  uint64_t minor)
{
    return (struct place){.is_known = true,
                          .family = {family, (size_t)(family_end - family)},
                          .numbers = {major, minor}};
}

static bool is_gtid_set(const char *start, const char *end)
{
    return end - start > UUID_LENGTH + 1 && start[UUID_LENGTH] == ':' &&
           consists_of(start, start + UUID_LENGTH, "0123456789abcdefABCDEF-");
}

/* A set with tags is not compared. */
static struct place gtid_set(const char *start, const char *end)
{
    bool is_plain = consists_of(start + UUID_LENGTH, end, "0123456789:-");

    return (struct place){.is_known = true,
                          .family = {start, is_plain ? UUID_LENGTH : 0},
                          .intervals = start + UUID_LENGTH};
}

static struct place read_place(const char *start, const char *end)
{
    size_t length = (size_t)(end - start);
    const char *slash = memchr(start, '/', length);
    const char *colon = memrchr(start, ':', length);
    const char *dot = colon ? memrchr(start, '.', (size_t)(colon - start)) : NULL;
    const char *dash = memchr(start, '-', length);
    const char *last_dash = memrchr(start, '-', length);

    if (slash && consists_of(start, slash, hexadecimal) &&
        consists_of(slash + 1, end, hexadecimal)) {
        return ordered_place(slash, slash + 1, strtoull(start, NULL, 16),
                             strtoull(slash + 1, NULL, 16));
    }
    if (is_gtid_set(start, end)) {
        return gtid_set(start, end);
    }
    if (colon && consists_of(colon + 1, end, digits)) {
        return ordered_place(start, dot ? dot : colon, dot ? strtoull(dot + 1, NULL, 10) : 0,
                             strtoull(colon + 1, NULL, 10));
    }
    if (dash != last_dash && consists_of(start, dash, digits) &&
        consists_of(dash + 1, last_dash, digits) && consists_of(last_dash + 1, end, digits)) {
        return ordered_place(start, dash + 1, 0, strtoull(last_dash + 1, NULL, 10));
    }
    return (struct place){.is_known = start == end || consists_of(start, end, digits)};
}

/* Reads up to the next comma or @, and stays on an @. `*text` is NULL after the last. */
static struct place next_place(const char **text)
{
    const char *start = *text + strspn(*text, " \n@");
    const char *end = start + strcspn(start, ",@");
    struct place place = read_place(start, end);

    place.follows_gtids = **text == '@';
    *text = *end ? end + (*end == ',') : NULL;
    return place;
}

/* Returns how many places of the family there are, and gives the last. */
static size_t find_family(const char *text, struct slice family, struct place *out)
{
    size_t count = 0;

    while (text && family.length) {
        struct place place = next_place(&text);

        if (place.family.length == family.length &&
            strncasecmp(place.family.data, family.data, family.length) == 0) {
            *out = place;
            count++;
        }
    }
    return count;
}

static bool has_unknown_place(const char *text)
{
    while (text) {
        if (!next_place(&text).is_known) {
            return true;
        }
    }
    return false;
}

/* Reads ":7" or ":1-5". False if neither is next. */
static bool next_interval(const char **text, uint64_t bounds[2])
{
    char *end;

    if (**text != ':') {
        return false;
    }
    bounds[0] = strtoull(*text + 1, &end, 10);
    bounds[1] = *end == '-' ? strtoull(end + 1, &end, 10) : bounds[0];
    *text = end;
    return true;
}

static bool holds_interval(const char *intervals, const uint64_t wanted[2])
{
    for (uint64_t own[2]; next_interval(&intervals, own);) {
        if (own[0] <= wanted[0] && wanted[1] <= own[1]) {
            return true;
        }
    }
    return false;
}

static bool has_reached(struct place own, struct place goal)
{
    if (!goal.intervals || !own.intervals) {
        return own.numbers[0] != goal.numbers[0] ? own.numbers[0] > goal.numbers[0]
                                                 : own.numbers[1] >= goal.numbers[1];
    }
    for (uint64_t wanted[2]; next_interval(&goal.intervals, wanted);) {
        if (!holds_interval(own.intervals, wanted)) {
            return false;
        }
    }
    return true;
}

enum position_verdict positions_compare(const char *reached, const char *wanted)
{
    enum position_verdict verdict = POSITION_REACHED;

    if (strcmp(reached, wanted) == 0) {
        return POSITION_REACHED;
    }
    /* A plugin's positions may be spelt in any way. */
    if (has_unknown_place(wanted)) {
        return !*reached || has_unknown_place(reached) ? POSITION_UNSURE : POSITION_INVALID;
    }
    for (const char *rest = wanted; rest;) {
        struct place goal = next_place(&rest);
        struct place own = {0};

        if (goal.follows_gtids) {
            continue; /* They say the same, and also hold after a failover. */
        }
        if (find_family(wanted, goal.family, &own) != 1 ||
            find_family(reached, goal.family, &own) != 1) {
            verdict = POSITION_UNSURE;
        } else if (!has_reached(own, goal)) {
            return POSITION_BEHIND;
        }
    }
    return verdict;
}
