/* The arguments and results of aggregate functions. */
#include "expr/aggregates/aggregates.h"
#include "expr/extensions.h"
#include "expr/functions/family.h"
#include "plan/typing_rules.h"

enum {
    MOST_FRACTIONS = 1000
};

static const struct aggregate_function *const ordered_sets[] = {
    &aggregate_percentile_cont, &aggregate_percentile_disc, &aggregate_mode};

static const struct aggregate_function *find_in(const struct aggregate_function *table,
                                                const char *name)
{
    while (table->name && strcmp(table->name, name) != 0) {
        table++;
    }
    return table->name ? table : NULL;
}

static const struct aggregate_function *find_ordered_set(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(ordered_sets); i++) {
        if (strcmp(ordered_sets[i]->name, name) == 0) {
            return ordered_sets[i];
        }
    }
    return NULL;
}

/* As typing_sortable, where the value is also the result, so that no other may stand for it. */
static const struct expr *ranked(const struct typing *typing, const struct expr *expr,
                                 struct error *err)
{
    expr = typing_settle(typing, expr);
    const struct type *type = typing_sorted(typing, expr->type, err);

    return type ? typing_relabel(typing, expr, type) : NULL;
}

static bool is_extreme(const char *name)
{
    return strcmp(name, "min") == 0 || strcmp(name, "max") == 0;
}

static bool is_total(const char *name)
{
    return strcmp(name, "sum") == 0 || strcmp(name, "avg") == 0;
}

static const struct extension *find_extension(const char *name)
{
    const struct extension *extension = extensions_find(name);

    return extension && extension->aggregate.name ? extension : NULL;
}

bool typing_is_aggregate(const char *name)
{
    return find_extension(name) || strcmp(name, "count") == 0 ||
           strcmp(name, aggregate_sketch.name) == 0 || is_total(name) || is_extreme(name) ||
           find_ordered_set(name) || find_in(collecting_aggregates, name) ||
           find_in(boolean_aggregates, name) || find_in(bit_aggregates, name) ||
           find_in(float_spread_aggregates, name) || find_in(regression_aggregates, name);
}

static bool fail_signature(const struct typing *typing, const struct aggregate_request *request,
                           const char *hint, struct error *err)
{
    typing_fail_call(typing, request->name, "does not exist", request->arguments,
                     request->argument_count, err);
    error_hint(err, "%s", hint);
    return false;
}

static const struct type *result_like(const struct typing *typing, const struct type *type)
{
    return type->id == TYPE_VARCHAR
               ? typing_collated(typing, type_simple(TYPE_TEXT), type->collation)
               : typing_without_modifier(typing, type);
}

/* PostgreSQL can order these types, but has no min or max for them. */
static bool has_extremes(const struct type *type)
{
    return type->id != TYPE_BOOLEAN && type->id != TYPE_UUID && type->id != TYPE_BYTEA &&
           type->id != TYPE_STRUCT && !type_is_json(type);
}

/* Sets the function and the result's type, and gives the type that the argument must have. */
static const struct type *choose_simple(const struct typing *typing, const char *name,
                                        const struct type *type, struct aggregate_call *call)
{
    enum type_id result = TYPE_UNKNOWN;

    if (is_extreme(name)) {
        call->function = !has_extremes(type)        ? NULL
                         : strcmp(name, "min") == 0 ? &aggregate_min
                                                    : &aggregate_max;
        call->type = result_like(typing, type);
        return type;
    }
    if (is_total(name)) {
        type = type->id == TYPE_TIME ? type_simple(TYPE_INTERVAL) : type;
        call->function = aggregate_find(name, type->id, &result);
    } else if (type->id == TYPE_BOOLEAN) {
        call->function = find_in(boolean_aggregates, name);
        result = TYPE_BOOLEAN;
    } else if (type_is_integer(type) && find_in(bit_aggregates, name)) {
        call->function = find_in(bit_aggregates, name);
        result = type->id;
    } else if (typing_category(type->id) == CATEGORY_NUMBER) {
        call->function = find_in(
            type_is_float(type) ? float_spread_aggregates : numeric_spread_aggregates, name);
        result = type_is_float(type) ? TYPE_DOUBLE : TYPE_NUMERIC;
        type = type_simple(result);
    }
    call->type = type_simple(result);
    return type;
}

static bool type_simple_call(const struct typing *typing, const struct aggregate_request *request,
                             struct aggregate_call *out, struct error *err)
{
    const struct expr *argument = request->argument_count == 1 ? request->arguments[0] : NULL;

    if (argument && argument->type->id == TYPE_UNKNOWN &&
        find_in(boolean_aggregates, request->name)) {
        argument = typing_condition(typing, argument, request->name, err);
        if (!argument) {
            return false;
        }
    }
    out->argument = argument ? typing_settle(typing, argument) : NULL;
    if (strcmp(request->name, "count") == 0 && request->argument_count <= 1) {
        out->function = &aggregate_count;
        out->type = type_simple(TYPE_BIGINT);
        return true;
    }
    if (!argument) {
        return fail_signature(typing, request, "It takes one argument.", err);
    }
    const struct type *wanted = choose_simple(typing, request->name, out->argument->type, out);

    if (!out->function) {
        return fail_signature(typing, request, "Cast the argument to a type that it takes.", err);
    }
    out->argument = is_extreme(request->name) ? ranked(typing, out->argument, err)
                                              : typing_coerce(typing, out->argument, wanted, err);
    return out->argument != NULL;
}

/* Converts the arguments, if they convert implicitly. The list of types ends with TYPE_UNKNOWN. */
static bool coerce_all(const struct typing *typing, const struct aggregate_request *request,
                       const enum type_id *ids, const struct expr **out, struct error *err)
{
    const char *names = "";
    size_t count = 0;
    bool fits = true;

    for (; count < FUNCTION_MAX_PARAMETERS && ids[count]; count++) {
        names = arena_printf(typing->arena, "%s%s%s", names, count ? ", " : "",
                             type_base_name(type_simple(ids[count])));
        fits = fits && count < request->argument_count &&
               typing_converts_implicitly(
                   typing_citext_as_text(typing, request->arguments[count])->type->id, ids[count]);
    }
    if (!fits || count != request->argument_count) {
        return fail_signature(typing, request, arena_printf(typing->arena, "It takes (%s).", names),
                              err);
    }
    for (size_t i = 0; i < count; i++) {
        out[i] = typing_coerce(typing, request->arguments[i], type_simple(ids[i]), err);
        if (!out[i]) {
            return false;
        }
    }
    return true;
}

static bool coerce_pair(const struct typing *typing, const struct aggregate_request *request,
                        enum type_id id, const struct expr *pair[2], struct error *err)
{
    return coerce_all(typing, request, (const enum type_id[]){id, id, TYPE_UNKNOWN}, pair, err);
}

static bool type_regression(const struct typing *typing, const struct aggregate_request *request,
                            struct aggregate_call *out, struct error *err)
{
    const struct expr *pair[2];

    out->function = find_in(regression_aggregates, request->name);
    out->type = type_simple(out->function->kind == AGGREGATE_COUNT ? TYPE_BIGINT : TYPE_DOUBLE);
    if (!coerce_pair(typing, request, TYPE_DOUBLE, pair, err)) {
        return false;
    }
    out->argument = typing_pack(typing, &function_whole_record, NULL, pair, 2);
    return true;
}

static bool is_listed(const struct expr *const *exprs, size_t count, const struct expr *expr)
{
    for (size_t i = 0; i < count; i++) {
        if (expr_equal(exprs[i], expr)) {
            return true;
        }
    }
    return false;
}

/* With DISTINCT the arguments follow the keys that were written, as PostgreSQL sorts to find peers.
 */
static bool type_order(const struct typing *typing, const struct aggregate_request *request,
                       struct ordering *out, struct error *err)
{
    size_t most = request->order.count + (request->distinct ? request->argument_count : 0);
    struct order_key *keys = arena_alloc(typing->arena, most, sizeof *keys);
    const struct expr **written = arena_alloc(typing->arena, most, sizeof *written);

    *out = (struct ordering){.keys = keys};
    for (size_t i = 0; i < most; i++) {
        bool is_written = i < request->order.count;
        struct order_key key =
            is_written ? request->order.keys[i]
                       : (struct order_key){.expr = request->arguments[i - request->order.count]};

        if (request->distinct &&
            !is_listed(request->arguments, request->argument_count, key.expr)) {
            error_set(
                err, ERROR_INVALID,
                "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list");
            error_hint(err, "Order by the argument, or make the values distinct in a subquery.");
            return false;
        }
        if (key.expr->kind == EXPR_CONSTANT && out->count) {
            continue;
        }
        if (!is_listed(written, out->count, key.expr)) {
            written[out->count] = key.expr;
            key.expr = typing_sortable(typing, key.expr, err);
            keys[out->count++] = key;
        }
        if (!key.expr) {
            return false;
        }
    }
    return true;
}

static bool type_collecting(const struct typing *typing, const struct aggregate_request *request,
                            struct aggregate_call *out, struct error *err)
{
    const char *name = request->name;
    size_t count = strstr(name, "string") || strstr(name, "object") ? 2 : 1;
    const struct expr *fields[2];

    out->function = find_in(collecting_aggregates, name);
    if (request->argument_count != count) {
        return fail_signature(typing, request,
                              count == 2 ? "It takes two arguments." : "It takes one argument.",
                              err);
    }
    for (size_t i = 0; i < count; i++) {
        fields[i] = typing_settle(typing, request->arguments[i]);
    }
    if (strcmp(name, "string_agg") == 0) {
        if (!coerce_pair(typing, request,
                         fields[0]->type->id == TYPE_BYTEA ? TYPE_BYTEA : TYPE_TEXT, fields, err)) {
            return false;
        }
        out->type = result_like(typing, fields[0]->type);
    } else if (strcmp(name, "array_agg") == 0) {
        out->type = typing_array_of(typing, typing_without_modifier(typing, fields[0]->type));
    } else {
        out->type = type_simple(strstr(name, "jsonb") ? TYPE_JSONB : TYPE_JSON);
    }
    out->argument = typing_pack(typing, &function_record, NULL, fields, count);
    return type_order(typing, request, &out->order, err);
}

static bool type_extension(const struct typing *typing, const struct extension *extension,
                           const struct aggregate_request *request, struct aggregate_call *out,
                           struct error *err)
{
    const struct expr *fields[FUNCTION_MAX_PARAMETERS];

    if (!coerce_all(typing, request, extension->function.parameters, fields, err)) {
        return false;
    }
    out->function = &extension->aggregate;
    out->type = typing_collated(typing, type_simple(extension->function.result), typing->collation);
    out->argument =
        typing_pack(typing, &extension->function, NULL, fields, request->argument_count);
    if (out->function->kind == AGGREGATE_COLLECTED) {
        return type_order(typing, request, &out->order, err);
    }
    return !out->distinct || typing_require_equality(out->argument->type, err);
}

static bool type_fractions(const struct typing *typing, const struct expr *fractions,
                           struct aggregate_call *out, struct error *err)
{
    const struct type *number = type_simple(TYPE_DOUBLE);
    const struct expr **arguments = arena_alloc(typing->arena, 1, sizeof *arguments);

    fractions = typing_coerce(
        typing, fractions,
        fractions->type->id == TYPE_ARRAY ? typing_array_of(typing, number) : number, err);
    if (!fractions) {
        return false;
    }
    if (fractions->kind != EXPR_CONSTANT || percentile_fraction_count(fractions) > MOST_FRACTIONS) {
        error_set(err, ERROR_UNSUPPORTED, "the fraction of %s must be a constant",
                  out->function->name);
        error_hint(err, "Give a number from 0 to 1, or an array of up to %d of them.",
                   MOST_FRACTIONS);
        return false;
    }
    for (size_t i = 0; i < percentile_fraction_count(fractions); i++) {
        struct value fraction = percentile_fraction(fractions, i);

        if (!value_is_null(&fraction) && !(fraction.real >= 0 && fraction.real <= 1)) {
            error_set(err, ERROR_INVALID, "percentile value %g is not between 0 and 1",
                      fraction.real);
            error_hint(err, "Write 0.95 for the 95th percentile.");
            return false;
        }
    }
    arguments[0] = fractions;
    out->more_arguments = arguments;
    out->more_count = 1;
    out->mark_count = percentile_fraction_count(fractions) *
                      (out->function == &aggregate_percentile_cont ? 2 : 1);
    out->type = fractions->type->id == TYPE_ARRAY ? typing_array_of(typing, out->type) : out->type;
    return true;
}

static bool type_ordered_set(const struct typing *typing, const struct aggregate_request *request,
                             struct aggregate_call *out, struct error *err)
{
    struct order_key *key = arena_alloc(typing->arena, 1, sizeof *key);

    out->function = find_ordered_set(request->name);
    if (request->order.count != 1 ||
        request->argument_count != (out->function != &aggregate_mode)) {
        return fail_signature(
            typing, request, "Write mode() or percentile_cont(0.5), and WITHIN GROUP with one key.",
            err);
    }
    *key = request->order.keys[0];
    if (out->function == &aggregate_percentile_cont) {
        enum type_id id = typing_converts_implicitly(key->expr->type->id, TYPE_DOUBLE)
                              ? TYPE_DOUBLE
                              : TYPE_INTERVAL;

        if (!typing_converts_implicitly(key->expr->type->id, id)) {
            return fail_signature(typing, request,
                                  "It takes numbers or intervals. percentile_disc takes others.",
                                  err);
        }
        key->expr = typing_coerce(typing, key->expr, type_simple(id), err);
    }
    out->argument = key->expr ? ranked(typing, key->expr, err) : NULL;
    if (!out->argument) {
        return false;
    }
    out->type = typing_without_modifier(typing, typing_settle(typing, key->expr)->type);
    key->expr = out->argument;
    out->order = (struct ordering){key, 1};
    return !request->argument_count || type_fractions(typing, request->arguments[0], out, err);
}

static bool type_sketch(const struct typing *typing, const struct aggregate_request *request,
                        struct aggregate_call *out, struct error *err)
{
    if (request->argument_count != 1) {
        return fail_signature(typing, request, "It takes one argument.", err);
    }
    out->function = &aggregate_sketch;
    out->type = type_simple(TYPE_BIGINT);
    out->distinct = true;
    out->argument = typing_call(typing, function_sketch_cell.name, request->arguments, 1, err);
    return out->argument != NULL;
}

bool typing_aggregate_call(const struct typing *typing, const struct aggregate_request *request,
                           struct aggregate_call *out, struct error *err)
{
    const char *name = request->name;
    const struct extension *extension = find_extension(name);

    *out = (struct aggregate_call){.filter = out->filter, .distinct = request->distinct};
    if (request->is_within_group != (find_ordered_set(name) != NULL)) {
        error_set(err, ERROR_INVALID,
                  request->is_within_group
                      ? "%s is not an ordered-set aggregate"
                      : "WITHIN GROUP is required for ordered-set aggregate %s",
                  name);
        error_hint(err, request->is_within_group ? "Leave out WITHIN GROUP."
                                                 : "Add WITHIN GROUP (ORDER BY value).");
        return false;
    }
    if (request->is_within_group) {
        return type_ordered_set(typing, request, out, err);
    }
    if (extension) {
        return type_extension(typing, extension, request, out, err);
    }
    if (strcmp(name, aggregate_sketch.name) == 0) {
        return type_sketch(typing, request, out, err);
    }
    if (find_in(collecting_aggregates, name)) {
        return type_collecting(typing, request, out, err);
    }
    /* No other result depends on the order. */
    if (!(find_in(regression_aggregates, name) ? type_regression
                                               : type_simple_call)(typing, request, out, err)) {
        return false;
    }
    return !out->argument || !out->distinct || typing_require_equality(out->argument->type, err);
}

bool typing_aggregate(const struct typing *typing, const char *name,
                      const struct expr *const *arguments, size_t count, bool distinct,
                      struct aggregate_call *out, struct error *err)
{
    struct aggregate_request request = {
        .name = name, .arguments = arguments, .argument_count = count, .distinct = distinct};

    return typing_aggregate_call(typing, &request, out, err);
}
