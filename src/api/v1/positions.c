#include "api/v1/positions.h"

#include <stdlib.h>

#include "base/slice.h"

static const char digits[] = "0123456789";
static const char hexadecimal[] = "0123456789abcdefABCDEF";

/* An LSN, "file.000001:4" or "weir:7". Those of one family compare by their numbers. */
struct place {
    bool is_known;       /* As one of those, a GTID, or a count of records. */
    struct slice family; /* Empty if it has no order. */
    uint64_t numbers[2];
};

static bool consists_of(const char *start, const char *end, const char *characters)
{
    return start < end && start + strspn(start, characters) >= end;
}

/* Reads up to the next comma, and moves past that. `*text` is NULL after the last. */
static struct place next_place(const char **text)
{
    const char *start = *text + strspn(*text, " \n");
    const char *end = start + strcspn(start, ",");
    const char *slash = memchr(start, '/', (size_t)(end - start));
    const char *colon = memrchr(start, ':', (size_t)(end - start));
    const char *dot = colon ? memrchr(start, '.', (size_t)(colon - start)) : NULL;

    *text = *end ? end + 1 : NULL;
    if (slash && consists_of(start, slash, hexadecimal) &&
        consists_of(slash + 1, end, hexadecimal)) {
        return (struct place){
            true, slice_of("/"), {strtoull(start, NULL, 16), strtoull(slash + 1, NULL, 16)}};
    }
    if (colon && consists_of(colon + 1, end, digits)) {
        return (struct place){
            true,
            {start, (size_t)((dot ? dot : colon) - start)},
            {dot ? strtoull(dot + 1, NULL, 10) : 0, strtoull(colon + 1, NULL, 10)}};
    }
    return (struct place){.is_known = start == end || consists_of(start, end, "0123456789-") ||
                                      (colon && consists_of(colon + 1, end, "0123456789-"))};
}

/* Returns how many places of the family there are, and gives the last. */
static size_t find_family(const char *text, struct slice family, struct place *out)
{
    size_t count = 0;

    while (text && family.length) {
        struct place place = next_place(&text);

        if (slice_equal(place.family, family)) {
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

        if (find_family(wanted, goal.family, &own) != 1 ||
            find_family(reached, goal.family, &own) != 1) {
            verdict = POSITION_UNSURE;
        } else if (own.numbers[0] != goal.numbers[0] ? own.numbers[0] < goal.numbers[0]
                                                     : own.numbers[1] < goal.numbers[1]) {
            return POSITION_BEHIND;
        }
    }
    return verdict;
}
