/* The arguments and results of aggregate functions. */
#include "plan/typing_rules.h"

bool typing_is_aggregate(const char *name)
{
    static const char *const names[] = {"count", "sum", "avg", "min", "max"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(names[i], name) == 0) {
            return true;
        }
    }
    return false;
}

/* PostgreSQL can order these types, but has no min or max for them. */
static bool has_extremes(const struct type *type)
{
    return type->id != TYPE_BOOLEAN && type->id != TYPE_UUID && type->id != TYPE_BYTEA;
}

static bool choose_extreme(const struct typing *typing, const char *name,
                           struct aggregate_call *call)
{
    const struct type *type = call->argument->type;

    call->function = strcmp(name, "min") == 0 ? &aggregate_min : &aggregate_max;
    call->type = type->id == TYPE_VARCHAR
                     ? typing_collated(typing, type_simple(TYPE_TEXT), type->collation)
                     : typing_without_modifier(typing, type);
    return has_extremes(type);
}

static bool choose_accumulated(const struct typing *typing, const char *name,
                               struct aggregate_call *call, struct error *err)
{
    enum type_id result = TYPE_UNKNOWN;

    if (call->argument->type->id == TYPE_TIME) {
        call->argument = typing_coerce(typing, call->argument, type_simple(TYPE_INTERVAL), err);
    }
    call->function =
        call->argument ? aggregate_find(name, call->argument->type->id, &result) : NULL;
    call->type = type_simple(result);
    return call->function != NULL;
}

bool typing_aggregate(const struct typing *typing, const char *name,
                      const struct expr *const *arguments, size_t count, bool distinct,
                      struct aggregate_call *out, struct error *err)
{
    bool is_extreme = strcmp(name, "min") == 0 || strcmp(name, "max") == 0;
    bool exists = false;

    out->distinct = distinct;
    out->argument = count == 1 ? typing_settle(typing, arguments[0]) : NULL;
    if (strcmp(name, "count") == 0) {
        out->function = &aggregate_count;
        out->type = type_simple(TYPE_BIGINT);
        exists = count <= 1;
    } else if (count == 1) {
        exists = is_extreme ? choose_extreme(typing, name, out)
                            : choose_accumulated(typing, name, out, err);
    }
    if (!exists) {
        typing_fail_call(typing, name, "does not exist", arguments, count, err);
        error_hint(err, count == 1 ? "Cast the argument to a type that it takes."
                                   : "It takes one argument.");
        return false;
    }
    if (!out->argument) {
        return true;
    }
    return is_extreme ? typing_require_order(out->argument->type, err)
                      : !distinct || typing_require_equality(out->argument->type, err);
}

bool typing_aggregate_call(const struct typing *typing, const struct aggregate_request *request,
                           struct aggregate_call *out, struct error *err)
{
    if (request->is_within_group) {
        error_set(err, ERROR_INVALID, "%s is not an ordered-set aggregate", request->name);
        error_hint(err, "Leave out WITHIN GROUP.");
        return false;
    }
    return typing_aggregate(typing, request->name, request->arguments, request->argument_count,
                            request->distinct, out, err);
}

const struct expr *typing_sortable(const struct typing *typing, const struct expr *expr,
                                   struct error *err)
{
    expr = typing_settle(typing, expr);
    return typing_require_order(expr->type, err) ? expr : NULL;
}
