/* Calls by name. Those whose types no fixed signature describes have a rule of their own here. */
#include <ctype.h>

#include "expr/aggregates/aggregates.h"
#include "expr/extensions.h"
#include "expr/functions/carried.h"
#include "expr/functions/family.h"
#include "plan/typing_rules.h"

static const char *const clock_functions[] = {
    "now",
    "current_date",
    "current_time",
    "current_timestamp",
    "localtime",
    "localtimestamp",
    "clock_timestamp",
    "statement_timestamp",
    "transaction_timestamp",
    "timeofday",
    NULL,
};
static const char *const volatile_functions[] = {
    "random", "gen_random_uuid", "uuid_generate_v4", "nextval", "currval",
    "setval", "txid_current",    "pg_sleep",         NULL,
};
static const char *const session_functions[] = {
    "current_user",    "current_role",     "session_user",    "user", "current_schema",
    "current_catalog", "current_database", "current_setting", NULL,
};

/* Types whose name is also a function that casts to them. */
static const char *const cast_functions[] = {"bool",        "int2",    "int4", "int8",  "float4",
                                             "float8",      "numeric", "text", "date",  "timestamp",
                                             "timestamptz", "uuid",    "json", "jsonb", NULL};

static bool is_listed(const char *const *names, const char *name)
{
    while (*names && strcmp(*names, name) != 0) {
        names++;
    }
    return *names != NULL;
}

static bool require_repeatable(const char *name, struct error *err)
{
    const char *cause = is_listed(clock_functions, name)      ? "depends on the clock"
                        : is_listed(volatile_functions, name) ? "is volatile"
                        : is_listed(session_functions, name)  ? "depends on the session"
                                                              : NULL;

    if (cause) {
        error_set(err, ERROR_UNSUPPORTED, "a view cannot use \"%s\", which %s", name, cause);
        error_cause(
            err,
            "A view changes only when its tables do, so a row must always give the same result.");
        error_hint(err, "Select the column, and compare it with the value when you read the view.");
    }
    return !cause;
}

static const struct expr **copy_of(const struct typing *typing, const struct expr *const *arguments,
                                   size_t count)
{
    return memcpy(arena_alloc(typing->arena, count, sizeof *arguments), arguments,
                  count * sizeof *arguments);
}

static const struct expr *call_test(const struct typing *typing, const struct function *function,
                                    const struct expr *operand, struct error *err)
{
    if (function->parameters[0] != TYPE_BOOLEAN && type_is_record(operand->type)) {
        function =
            strstr(function->name, "not") ? &function_record_is_not_null : &function_record_is_null;
    }
    if (function->parameters[0] == TYPE_BOOLEAN) {
        char *construct = arena_string(typing->arena, function->name);

        for (char *letter = construct; *letter; letter++) {
            *letter = (char)toupper((uint8_t)*letter);
        }
        operand = typing_condition(typing, operand, construct, err);
    }
    return operand ? typing_build(typing, function, type_simple(TYPE_BOOLEAN), &operand, 1) : NULL;
}

static const struct expr *call_any(const struct typing *typing, const struct expr *const *arguments,
                                   size_t count, struct error *err)
{
    return typing_equals_any(typing, arguments[0], arguments[count - 1], err);
}

static const struct expr *call_all(const struct typing *typing, const struct expr *const *arguments,
                                   size_t count, struct error *err)
{
    const struct expr *any = call_any(typing, arguments, count, err);

    return any ? call_test(typing, function_test("not"), any, err) : NULL;
}

static const struct expr *call_coalesce(const struct typing *typing,
                                        const struct expr *const *arguments, size_t count,
                                        struct error *err)
{
    const struct expr **unified = copy_of(typing, arguments, count);

    if (!typing_unify(typing, unified, count, "COALESCE", err)) {
        return NULL;
    }
    return expr_compound(typing->arena, EXPR_COALESCE, unified[0]->type, unified, count);
}

static const struct expr *call_extreme(const struct typing *typing, const struct function *function,
                                       const struct expr *const *arguments, size_t count,
                                       struct error *err)
{
    const struct expr **unified = copy_of(typing, arguments, count);

    if (!typing_unify(typing, unified, count, function == &function_least ? "LEAST" : "GREATEST",
                      err)) {
        return NULL;
    }
    const struct type *sorted = typing_sorted(typing, unified[0]->type, err);

    return sorted ? typing_relabel(typing, typing_build(typing, function, sorted, unified, count),
                                   unified[0]->type)
                  : NULL;
}

static const struct expr *call_greatest(const struct typing *typing,
                                        const struct expr *const *arguments, size_t count,
                                        struct error *err)
{
    return call_extreme(typing, &function_greatest, arguments, count, err);
}

static const struct expr *call_least(const struct typing *typing,
                                     const struct expr *const *arguments, size_t count,
                                     struct error *err)
{
    return call_extreme(typing, &function_least, arguments, count, err);
}

static const struct expr *call_array(const struct typing *typing,
                                     const struct expr *const *arguments, size_t count,
                                     struct error *err)
{
    if (count == 0) {
        error_set(err, ERROR_INVALID, "cannot determine type of empty array");
        error_hint(err, "Cast it, as in ARRAY[]::integer[].");
        return NULL;
    }
    const struct expr **unified = copy_of(typing, arguments, count);

    if (!typing_unify(typing, unified, count, "ARRAY", err)) {
        return NULL;
    }
    return typing_build(typing, &function_array, typing_array_of(typing, unified[0]->type), unified,
                        count);
}

/* In a[i][j] the second subscript joins the first, since a[i] is no array. */
static const struct expr *call_subscript(const struct typing *typing,
                                         const struct expr *const *arguments, size_t count,
                                         struct error *err)
{
    const struct expr *base = arguments[0];
    const struct expr *index = arguments[count - 1];
    bool continues = base->kind == EXPR_CALL && base->function == &function_subscript &&
                     base->type->id != TYPE_ARRAY;
    size_t earlier = continues ? base->argument_count : 1;

    if (base->type->id == TYPE_JSONB) {
        return typing_json_subscript(typing, base, index, err);
    }
    if (!continues && base->type->id != TYPE_ARRAY) {
        error_set(err, ERROR_INVALID, "cannot subscript type %s", typing_label(typing, base->type));
        error_hint(err, "Only an array or a jsonb takes a subscript.");
        return NULL;
    }
    const struct expr **operands = arena_alloc(typing->arena, earlier + 1, sizeof *operands);

    memcpy(operands, continues ? base->arguments : arguments, earlier * sizeof *operands);
    operands[earlier] = typing_array_index(typing, index, err);
    /* Not folded, so that another subscript can still join. */
    return operands[earlier] ? expr_call(typing->arena, &function_subscript,
                                         operands[0]->type->element, operands, earlier + 1)
                             : NULL;
}

static const struct expr *call_variadic(const struct typing *typing,
                                        const struct function *function,
                                        const struct expr *const *arguments, size_t count,
                                        struct error *err)
{
    const struct expr **operands = copy_of(typing, arguments, count);
    const struct collation *collation;

    operands[0] = typing_citext_as_text(typing, operands[0]);
    if (function->parameters[0] &&
        !typing_converts_implicitly(operands[0]->type->id, function->parameters[0])) {
        typing_fail_call(typing, function->name, "does not exist", arguments, count, err);
        return NULL;
    }
    if (function->parameters[0]) {
        operands[0] = typing_coerce(typing, operands[0], type_simple(function->parameters[0]), err);
    }
    if (!operands[0] ||
        !typing_derive_collation(typing, arguments, count, COLLATION_UNUSED, &collation, err)) {
        return NULL;
    }
    return typing_build(typing, function,
                        typing_collated(typing, type_simple(function->result), collation), operands,
                        count);
}

static const struct expr *call_concat(const struct typing *typing,
                                      const struct expr *const *arguments, size_t count,
                                      struct error *err)
{
    return call_variadic(typing, &function_concat, arguments, count, err);
}

static const struct expr *call_sketch_cell(const struct typing *typing,
                                           const struct expr *const *arguments, size_t count,
                                           struct error *err)
{
    const struct expr *value = typing_settle(typing, arguments[0]);

    return typing_require_equality(value->type, err)
               ? expr_call(typing->arena, &function_sketch_cell, type_simple(TYPE_INTEGER), &value,
                           count)
               : NULL;
}

static bool is_textual(const struct type *type)
{
    return type_is_string(type) || type->id == TYPE_UNKNOWN;
}

/* Whether `value || other` casts the value to text. Arrays, and some types beside a literal, have a
 * || of their own. */
static bool joins_as_text(const struct type *value, const struct type *other)
{
    if (is_textual(value) || value->id == TYPE_ARRAY ||
        (value->id == TYPE_OTHER && !type_is_address(value) && !range_element(value))) {
        return false;
    }
    return value->id == TYPE_BYTEA || value->id == TYPE_JSONB ? type_is_string(other)
                                                              : is_textual(other);
}

static const struct expr *call_concatenation(const struct typing *typing,
                                             const struct expr *const *arguments, size_t count,
                                             struct error *err)
{
    const struct expr **operands = copy_of(typing, arguments, count);

    for (size_t i = 0; i < 2; i++) {
        if (joins_as_text(arguments[i]->type, arguments[1 - i]->type)) {
            operands[i] = typing_cast(typing, arguments[i], type_simple(TYPE_TEXT), err);
        }
    }
    return operands[0] && operands[1] ? typing_resolve(typing, "||", operands, count, err) : NULL;
}

/* ILIKE is LIKE on both sides in lower case, by the collation that they have in common. */
static bool lower_both(const struct typing *typing, const struct expr *operands[2],
                       struct error *err)
{
    if (!typing_unify(typing, operands, 2, "ILIKE", err)) {
        return false;
    }
    operands[0] = typing_resolve(typing, "lower", &operands[0], 1, err);
    operands[1] = operands[0] ? typing_resolve(typing, "lower", &operands[1], 1, err) : NULL;
    return operands[1] != NULL;
}

static const struct expr *call_pattern(const struct typing *typing, bool ignores_case,
                                       const struct expr *const *arguments, size_t count,
                                       struct error *err)
{
    const struct type *text = type_simple(TYPE_TEXT);
    const struct expr *operands[] = {typing_settle(typing, arguments[0]), arguments[1]};

    if (!is_textual(arguments[0]->type) || !is_textual(arguments[1]->type)) {
        typing_fail_call(typing, ignores_case ? "~~*" : "~~", "does not exist", arguments, 2, err);
        error_hint(err, "LIKE and ILIKE match text. Cast the value to text.");
        return NULL;
    }
    /* A char is matched with its padding, which a cast would drop. */
    if (operands[0]->type->id == TYPE_CHAR) {
        operands[0] =
            typing_build(typing, &function_relabel,
                         typing_collated(typing, text, operands[0]->type->collation), operands, 1);
    }
    operands[1] = count > 2 ? typing_resolve(typing, "like_escape", arguments + 1, 2, err)
                            : typing_coerce(typing, arguments[1], text, err);
    if (!operands[1] || (ignores_case && !lower_both(typing, operands, err))) {
        return NULL;
    }
    return typing_resolve(typing, "like", operands, 2, err);
}

static const struct expr *call_like(const struct typing *typing,
                                    const struct expr *const *arguments, size_t count,
                                    struct error *err)
{
    return call_pattern(typing, false, arguments, count, err);
}

static const struct expr *call_ilike(const struct typing *typing,
                                     const struct expr *const *arguments, size_t count,
                                     struct error *err)
{
    return call_pattern(typing, true, arguments, count, err);
}

static const struct expr *call_not_like(const struct typing *typing,
                                        const struct expr *const *arguments, size_t count,
                                        struct error *err)
{
    const struct expr *like = call_like(typing, arguments, count, err);

    return like ? call_test(typing, function_test("not"), like, err) : NULL;
}

static const struct expr *call_not_ilike(const struct typing *typing,
                                         const struct expr *const *arguments, size_t count,
                                         struct error *err)
{
    const struct expr *like = call_ilike(typing, arguments, count, err);

    return like ? call_test(typing, function_test("not"), like, err) : NULL;
}

static const struct special_form {
    const char *name;
    size_t fewest;
    size_t most;
    const struct expr *(*call)(const struct typing *typing, const struct expr *const *arguments,
                               size_t count, struct error *err);
} special_forms[] = {
    {.name = "in", .fewest = 2, .most = SIZE_MAX, .call = typing_in},
    {.name = "= any", .fewest = 2, .most = 2, .call = call_any},
    {.name = "<> all", .fewest = 2, .most = 2, .call = call_all},
    {.name = "coalesce", .fewest = 1, .most = SIZE_MAX, .call = call_coalesce},
    {.name = "nullif", .fewest = 2, .most = 2, .call = typing_nullif},
    {.name = "greatest", .fewest = 1, .most = SIZE_MAX, .call = call_greatest},
    {.name = "least", .fewest = 1, .most = SIZE_MAX, .call = call_least},
    {.name = "array", .fewest = 0, .most = SIZE_MAX, .call = call_array},
    {.name = "subscript", .fewest = 2, .most = 2, .call = call_subscript},
    {.name = "slice", .fewest = 3, .most = 3, .call = typing_slice},
    {.name = "field", .fewest = 2, .most = 2, .call = typing_field},
    {.name = "~~", .fewest = 2, .most = 2, .call = call_like},
    {.name = "~~*", .fewest = 2, .most = 2, .call = call_ilike},
    {.name = "!~~", .fewest = 2, .most = 2, .call = call_not_like},
    {.name = "!~~*", .fewest = 2, .most = 2, .call = call_not_ilike},
    {.name = "concat", .fewest = 1, .most = SIZE_MAX, .call = call_concat},
    {.name = "||", .fewest = 2, .most = 2, .call = call_concatenation},
    {.name = "like", .fewest = 2, .most = 3, .call = call_like},
    {.name = "ilike", .fewest = 2, .most = 3, .call = call_ilike},
    {.name = "sketch_cell", .fewest = 1, .most = 1, .call = call_sketch_cell},
};

static const struct expr *call_by_name(const struct typing *typing, const char *name,
                                       const struct expr *const *arguments, size_t count,
                                       struct error *err)
{
    const char *last_word = strrchr(name, ' ');

    if (last_word && count == 2 &&
        (strcmp(last_word, " any") == 0 || strcmp(last_word, " all") == 0)) {
        return typing_quantify(
            typing, arena_text(typing->arena, (struct slice){name, (size_t)(last_word - name)}),
            strcmp(last_word, " all") == 0, arguments, err);
    }
    for (const struct function *function = variadic_functions; count && function->name;
         function++) {
        if (strcmp(function->name, name) == 0) {
            return call_variadic(typing, function, arguments, count, err);
        }
    }
    if (count == 1 && is_listed(cast_functions, name) && !extensions_find(name)) {
        return typing_cast(typing, arguments[0], typing_type(typing, name, NULL, 0, err), err);
    }
    if (typing_builds_json(name)) {
        return typing_build_json(typing, name, arguments, count, err);
    }
    if (count > 1 && name[0] == 'j' && strstr(name, "_extract_path")) {
        return typing_extract_path(typing, name, arguments, count, err);
    }
    if (count == 1 && (strcmp(name, "quote_literal") == 0 || strcmp(name, "quote_nullable") == 0)) {
        const struct expr *text = typing_cast(typing, arguments[0], type_simple(TYPE_TEXT), err);

        return text ? typing_resolve(typing, name, &text, 1, err) : NULL;
    }
    if (typing_returns_set(name)) {
        error_set(err, ERROR_INVALID, "set-returning function %s is not allowed here", name);
        error_hint(err, "Call it in FROM.");
        return NULL;
    }
    return extensions_find(name) || require_repeatable(name, err)
               ? typing_resolve(typing, name, arguments, count, err)
               : NULL;
}

const struct expr *typing_call(const struct typing *typing, const char *name,
                               const struct expr *const *arguments, size_t count, struct error *err)
{
    const struct function *comparison = count == 2 ? function_comparison(name) : NULL;
    const struct function *test = count == 1 ? function_test(name) : NULL;
    const struct function *on_elements = typing_find_on_elements(name, arguments, count);
    const struct expr *carried = NULL;

    if (typing_call_carried(typing, name, arguments, count, &carried, err)) {
        return carried;
    }
    if (comparison) {
        return typing_compare(typing, comparison, copy_of(typing, arguments, count), err);
    }
    if (test) {
        return call_test(typing, test, arguments[0], err);
    }
    if (on_elements) {
        return typing_on_elements(typing, on_elements, arguments, count, err);
    }
    for (size_t i = 0; i < COUNT_OF(special_forms); i++) {
        const struct special_form *form = &special_forms[i];

        if (strcmp(form->name, name) != 0) {
            continue;
        }
        if (count >= form->fewest && count <= form->most) {
            return form->call(typing, arguments, count, err);
        }
        typing_fail_call(typing, name, "does not exist", arguments, count, err);
        error_hint(err, "Check the number of arguments.");
        return NULL;
    }
    return call_by_name(typing, name, arguments, count, err);
}
