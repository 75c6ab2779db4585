/*
 * folding.h - equality in the collations of MySQL, which ignore case, accents or trailing spaces,
 * and that of PostgreSQL's citext.
 *
 * A nondeterministic collation names its folding as its locale: see weir_collation.
 * Threads: any.
 */
#pragma once

#include "data/type.h"

struct folding;
struct UCollator;

const struct folding *folding_find(const char *locale);

/* NULL if it is deterministic, or if Weir cannot reproduce its equality. */
static inline const struct folding *folding_of(const struct collation *collation)
{
    return collation && !collation->deterministic ? folding_find(collation->locale) : NULL;
}

/* The collation in which texts are equal if lower() in this one makes them so. NULL if none is. */
const struct collation *folding_to_lower_case(const struct collation *collation);

/* Appends bytes that are the same for exactly the texts that are equal. */
void folding_append(const struct folding *folding, struct slice text, struct buffer *out);
/* Orders texts as those bytes do, which is not the collation's order. */
int folding_compare(const struct folding *folding, struct slice left, struct slice right);
/* Changes when a new release of a library may change those bytes. */
unsigned folding_version(void);

/* Appends ICU's sort key, without the zero that ends it. */
void folding_append_sort_key(const struct UCollator *collator, struct slice text,
                             struct buffer *out);
