/*
 * typing.h - PostgreSQL's rules for choosing functions, operators and casts.
 *
 * The binder calls these with arguments that it has already bound. A quoted
 * literal or NULL arrives as a constant of TYPE_UNKNOWN, and takes the type that
 * its context asks for. A constant expression is folded unless it raises an
 * error. Each function returns NULL or false on failure, with a message and a
 * hint; the binder adds the position.
 */
#pragma once

#include "expr/aggregate.h"

struct typing {
    struct arena *arena;
    const struct collation *collation; /* The database's default. NULL means "C". */
};

/* An unsigned or negated number as it was typed: integer, bigint or numeric. */
const struct expr *typing_number(const struct typing *typing, struct slice text, struct error *err);

/*
 * A built-in type by its lower-case name or alias, with one space between words:
 * "int4", "double precision", "timestamp with time zone". ERROR_NOT_FOUND if
 * there is none.
 */
const struct type *typing_type(const struct typing *typing, const char *name,
                               const int32_t *modifiers, size_t modifier_count, struct error *err);
/* An address, a range or citext. NULL for any other name. */
const struct type *typing_carried_type(const struct typing *typing, const char *name);
/* A column's type as a query has it: a citext gets the equality that its database gives it. */
const struct type *typing_with_equality(const struct type *type, const struct collation *database,
                                        struct arena *arena);
const struct type *typing_array_of(const struct typing *typing, const struct type *element);

/*
 * A function or operator by its lower-case name. An operator with one argument
 * is a prefix. Special syntax has these names:
 *
 *   = <> < <= > >= + - * / % ^ ||        not
 *   like, ilike (text, pattern [, escape])
 *   is null, is not null, is true, is not true, is false, is not false
 *   is distinct from, is not distinct from
 *   in (value, item, ...)                 = any, <> all (value, array)
 *   array (element, ...)                  subscript (array, index)
 *   coalesce, nullif, greatest, least     extract (field as a literal, value)
 *   timezone (zone, value)                position (text, sought)
 *   substring (text, start [, count])     btrim, ltrim, rtrim (text [, characters])
 *   substring (text, pattern [, escape])  overlay (text, replacement, start [, count])
 *   similar to (text, pattern [, escape]) overlaps (start, end, start, end)
 *   slice (array, low, high), where a bound that was left out is the extreme integer
 *   field (record, name as a literal)     any other operator, by its symbol: ->> @> ~*
 *   OP any, OP all (value, array), for any operator and for like and ilike: "< any", "like all"
 *
 * The binder itself handles now() and its like, grouping(), window functions, and comparisons
 * of rows that are written out.
 */
const struct expr *typing_call(const struct typing *typing, const char *name,
                               const struct expr *const *arguments, size_t count,
                               struct error *err);

/* An explicit cast. It applies the type's modifiers. */
const struct expr *typing_cast(const struct typing *typing, const struct expr *expr,
                               const struct type *type, struct error *err);
const struct expr *typing_collate(const struct typing *typing, const struct expr *expr,
                                  const char *collation, struct error *err);
/* Requires a boolean. `construct` names the place for the error: "WHERE", "AND". */
const struct expr *typing_condition(const struct typing *typing, const struct expr *expr,
                                    const char *construct, struct error *err);
/* Casts all the expressions, in place, to their common type, as for the results of CASE. */
MUST_CHECK bool typing_unify(const struct typing *typing, const struct expr **exprs, size_t count,
                             const char *construct, struct error *err);
/* Makes a literal that is still of TYPE_UNKNOWN a text, and leaves anything else. */
const struct expr *typing_settle(const struct typing *typing, const struct expr *expr);

/* Requires that values of the type can be grouped or used as a key. */
MUST_CHECK bool typing_require_equality(const struct type *type, struct error *err);

bool typing_is_aggregate(const char *name);
/* Fills all of `out` but its filter. count(*) has no arguments. */
MUST_CHECK bool typing_aggregate(const struct typing *typing, const char *name,
                                 const struct expr *const *arguments, size_t count, bool distinct,
                                 struct aggregate_call *out, struct error *err);

/* An aggregate call as it was written, with its parts bound. */
struct aggregate_request {
    const char *name;
    const struct expr *const *arguments; /* With WITHIN GROUP, those before it. */
    size_t argument_count;
    bool distinct;
    bool is_within_group;
    struct ordering order; /* Its keys have not been through typing_sortable. */
};

/* Fills all of `out` but its filter. Every expression in `out` is over the input row. */
MUST_CHECK bool typing_aggregate_call(const struct typing *typing,
                                      const struct aggregate_request *request,
                                      struct aggregate_call *out, struct error *err);

/* An expression whose keys sort as PostgreSQL sorts `expr`. It is `expr` itself where that does. */
const struct expr *typing_sortable(const struct typing *typing, const struct expr *expr,
                                   struct error *err);

/* ROW(...), or a table's whole row: a value with named fields, which JSON shows as an object. */
const struct expr *typing_record(const struct typing *typing, const char *const *names,
                                 const struct expr *const *fields, size_t count, struct error *err);
const struct expr *typing_field_at(const struct typing *typing, const struct expr *record,
                                   size_t position);

/* A call that gives rows, such as unnest or jsonb_each, as an array for each of its columns. */
struct set_call {
    const struct expr **arrays;
    const char **names; /* NULL for a lone column that is named after the function or its alias. */
    size_t count;
};

bool typing_returns_set(const char *name);
MUST_CHECK bool typing_set_call(const struct typing *typing, const char *name,
                                const struct expr *const *arguments, size_t count,
                                struct set_call *out, struct error *err);

/* The tables in which a call is matched by its arguments' types. NULL past the last. */
const struct function *typing_family(size_t index);
