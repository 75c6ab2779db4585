/*
 * typing_binder.h - what the files behind typing.h share.
 *
 * A function that returns a pointer gives NULL on failure, with the error set. One that takes an
 * expression which may be such a NULL says so.
 */
#pragma once

#include "expr/ksql/routine.h"
#include "plan/ksql/typing.h"

struct expr_list {
    const struct expr **items;
    size_t count;
};

/* A lambda whose body is being bound. */
struct lambda_frame {
    struct lambda_frame *outer;
    const struct sql_names *names;
    const struct type *types[ROUTINE_MAX_VARIABLES];
    /* What the body needs from outside. Its row holds these after the variables. */
    struct expr_list captures;
};

struct ksql_binder {
    const struct ksql_scope *scope;
    struct arena *arena;
    struct lambda_frame *frame; /* Or NULL. */
    struct error *err;
};

static inline struct ksql_binder ksql_binder_for(const struct ksql_scope *scope, struct error *err)
{
    return (struct ksql_binder){.scope = scope, .arena = scope->arena, .err = err};
}

static inline void expr_list_add(struct expr_list *list, const struct expr *expr,
                                 struct arena *arena)
{
    list->items = arena_extend(arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = expr;
}

static inline bool ksql_type_is_number(const struct type *type)
{
    return type_is_integer(type) || type->id == TYPE_NUMERIC || type->id == TYPE_DOUBLE;
}

/* typing_expr.c */

/* Sets the error and returns NULL. */
PRINTF_LIKE(2, 3) void *ksql_refuse(const struct ksql_binder *binder, const char *format, ...);
/* The text of a property, or NULL. */
const char *ksql_property(const struct ksql_binder *binder, const char *name);
/* For a property that is true unless it is set otherwise. */
bool ksql_property_is_on(const struct ksql_binder *binder, const char *name);
const struct expr *ksql_bind_node(const struct ksql_binder *binder, const struct sql_expr *node);
/* A list with each of the node's arguments. */
const struct expr **ksql_bind_arguments(const struct ksql_binder *binder,
                                        const struct sql_expr *node);

/* typing_types.c: the type itself, unless it is too deep or too large. */
const struct type *ksql_check_size(const struct ksql_binder *binder, const struct type *type);
/* A struct type, unless two fields have one name. */
const struct type *ksql_make_struct(const struct ksql_binder *binder,
                                    const struct type_field *fields, size_t count);

/* typing_coerce.c */

/* An expression that is NULL where that one fails, if the properties allow. */
const struct expr *ksql_forgiving(const struct ksql_binder *binder, const struct expr *expr);
/* A conversion that ksql_can_cast allows, and whose errors are not forgiven. */
const struct expr *ksql_convert(const struct ksql_binder *binder, const struct expr *expr,
                                const struct type *type);
const struct expr *ksql_bind_cast(const struct ksql_binder *binder, const struct expr *expr,
                                  const struct type *type);
/* Converts every `stride`th item to one type, as for IN. That is TYPE_UNKNOWN if all are NULL. */
const struct type *ksql_unify(const struct ksql_binder *binder, const struct expr **items,
                              size_t count, size_t stride);
/* INT, BIGINT, DECIMAL and DOUBLE each widen to the later ones. */
bool ksql_widens(enum type_id from, enum type_id to);

/* typing_operators.c: for SQL_OPERATOR, SQL_AND, SQL_OR, SQL_BETWEEN and both kinds of CASE. */
const struct expr *ksql_bind_operator(const struct ksql_binder *binder,
                                      const struct sql_expr *node);
const struct expr *ksql_require_boolean(const struct ksql_binder *binder, const struct expr *expr,
                                        const char *place);

/* typing_call.c */
const struct expr *ksql_bind_call(const struct ksql_binder *binder, const struct sql_expr *node);
