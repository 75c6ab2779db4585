/*
 * Choosing among the signatures of a function or operator. The steps are those of
 * "Type Conversion" in PostgreSQL's manual. Each narrows the candidates, until one is left.
 */
#include <assert.h>
#include <ctype.h>

#include "base/text.h"
#include "expr/extensions.h"
#include "expr/functions/family.h"
#include "plan/typing_rules.h"

enum {
    MAX_CANDIDATES = 64
};

static const struct function *const families[] = {
    arithmetic_functions,    array_functions,        calendar_functions,
    pattern_functions,       temporal_functions,     text_functions,
    array_shape_functions,   json_functions,         json_edit_functions,
    regex_functions,         series_functions,       string_functions,
    date_printing_functions, date_reading_functions, encoding_functions,
    math_functions,          moment_functions,       number_printing_functions,
    json_path_functions,
};

const struct function *typing_family(size_t index)
{
    return index < COUNT_OF(families) ? families[index] : NULL;
}

struct resolution {
    enum type_id arguments[FUNCTION_MAX_PARAMETERS];
    size_t count;
    const struct function *candidates[MAX_CANDIDATES];
    size_t candidate_count;
};

/* How well a parameter suits the argument at a position. */
typedef bool suitability(const struct resolution *resolution, size_t position,
                         enum type_id parameter);

bool typing_is_preferred(enum type_id id)
{
    return id == TYPE_BOOLEAN || id == TYPE_DOUBLE || id == TYPE_TEXT || id == TYPE_TIMESTAMPTZ ||
           id == TYPE_INTERVAL;
}

static bool is_operator(const char *name)
{
    return ispunct((uint8_t)name[0]) && name[0] != '_';
}

static bool accepts(const struct function *function, const struct resolution *resolution)
{
    for (size_t i = 0; i < FUNCTION_MAX_PARAMETERS; i++) {
        enum type_id parameter = function->parameters[i];

        if ((parameter != TYPE_UNKNOWN) != (i < resolution->count) ||
            (parameter == TYPE_ARRAY && !function->element
                 ? resolution->arguments[i] != TYPE_ARRAY
                 : !typing_converts_implicitly(resolution->arguments[i], parameter))) {
            return false;
        }
    }
    return true;
}

static void gather(struct resolution *resolution, const char *name)
{
    for (const struct extension *own = extensions_first(); own; own = own->next) {
        if (strcmp(own->function.name, name) == 0 && accepts(&own->function, resolution) &&
            resolution->candidate_count < MAX_CANDIDATES) {
            resolution->candidates[resolution->candidate_count++] = &own->function;
        }
    }
    /* A plugin's come first, so that its views keep their meaning when Weir gains a function. */
    for (size_t i = resolution->candidate_count ? COUNT_OF(families) : 0; i < COUNT_OF(families);
         i++) {
        for (const struct function *function = families[i]; function->name; function++) {
            if (strcmp(function->name, name) == 0 && accepts(function, resolution)) {
                assert(resolution->candidate_count < MAX_CANDIDATES);
                resolution->candidates[resolution->candidate_count++] = function;
            }
        }
    }
}

static size_t score(const struct resolution *resolution, const struct function *function,
                    suitability *suits)
{
    size_t total = 0;

    for (size_t i = 0; i < resolution->count; i++) {
        total += suits(resolution, i, function->parameters[i]);
    }
    return total;
}

/* Keeps the candidates that suit the most arguments, if that is at least `needed`. */
static void keep_best(struct resolution *resolution, suitability *suits, size_t needed)
{
    const struct function *best[MAX_CANDIDATES];
    size_t count = 0;

    for (size_t i = 0; i < resolution->candidate_count; i++) {
        size_t total = score(resolution, resolution->candidates[i], suits);

        if (total > needed) {
            needed = total;
            count = 0;
        }
        if (total == needed) {
            best[count++] = resolution->candidates[i];
        }
    }
    if (count) {
        memcpy(resolution->candidates, best, count * sizeof best[0]);
        resolution->candidate_count = count;
    }
}

static bool is_exact(const struct resolution *resolution, size_t position, enum type_id parameter)
{
    return resolution->arguments[position] == parameter;
}

/* For two operands, of which one is a literal: it is first taken to have the other's type. */
static bool is_exact_like_other(const struct resolution *resolution, size_t position,
                                enum type_id parameter)
{
    bool is_literal = resolution->arguments[position] == TYPE_UNKNOWN;

    return is_exact(resolution, is_literal ? 1 - position : position, parameter);
}

static bool is_exact_or_preferred(const struct resolution *resolution, size_t position,
                                  enum type_id parameter)
{
    return is_exact(resolution, position, parameter) ||
           (typing_is_preferred(parameter) &&
            typing_category(parameter) == typing_category(resolution->arguments[position]));
}

/* A literal is a string if any candidate takes one, or else of the category that all take. */
static bool suits_literal(const struct resolution *resolution, size_t position,
                          enum type_id parameter)
{
    enum type_category category = typing_category(parameter);
    bool is_only_category = true;
    bool has_preferred = false;

    if (resolution->arguments[position] != TYPE_UNKNOWN) {
        return true;
    }
    for (size_t i = 0; i < resolution->candidate_count; i++) {
        enum type_id other = resolution->candidates[i]->parameters[position];

        is_only_category = is_only_category && typing_category(other) == category;
        has_preferred =
            has_preferred || (typing_category(other) == category && typing_is_preferred(other));
    }
    return (category == CATEGORY_STRING || is_only_category) &&
           (!has_preferred || typing_is_preferred(parameter));
}

/* If the arguments that are not literals all have one type, the literals are taken to have it. */
static bool suits_known_type(const struct resolution *resolution, size_t position,
                             enum type_id parameter)
{
    enum type_id known = TYPE_UNKNOWN;

    (void)position;
    for (size_t i = 0; i < resolution->count; i++) {
        enum type_id argument = resolution->arguments[i];

        if (argument != TYPE_UNKNOWN && known != TYPE_UNKNOWN && argument != known) {
            return false;
        }
        known = argument == TYPE_UNKNOWN ? known : argument;
    }
    return typing_converts_implicitly(known, parameter);
}

static void narrow(struct resolution *resolution, const char *name)
{
    if (is_operator(name) && resolution->count == 2) {
        keep_best(resolution, is_exact_like_other, 2);
    }
    keep_best(resolution, is_exact, 0);
    keep_best(resolution, is_exact_or_preferred, 0);
    keep_best(resolution, suits_literal, resolution->count);
    keep_best(resolution, suits_known_type, resolution->count);
}

void typing_fail_call(const struct typing *typing, const char *name, const char *problem,
                      const struct expr *const *arguments, size_t count, struct error *err)
{
    struct buffer types = {0};

    if (is_operator(name) && (count == 1 || count == 2)) {
        error_set(err, ERROR_INVALID, "operator %s: %s%s%s %s", problem,
                  count == 2 ? typing_label(typing, arguments[0]->type) : "", count == 2 ? " " : "",
                  name, typing_label(typing, arguments[count - 1]->type));
    } else {
        for (size_t i = 0; i < count; i++) {
            buffer_printf(&types, "%s%s", i ? ", " : "", typing_label(typing, arguments[i]->type));
        }
        error_set(err, ERROR_INVALID, "function %s(%s) %s", name, buffer_text(&types), problem);
    }
    error_hint(err, "Check the arguments, or add explicit casts.");
    buffer_free(&types);
}

static void describe_signature(const struct function *function, struct buffer *out)
{
    buffer_append_text(out, out->length ? ", (" : "(");
    for (size_t i = 0; i < FUNCTION_MAX_PARAMETERS && function->parameters[i]; i++) {
        buffer_printf(out, "%s%s", i ? ", " : "",
                      type_base_name(&(struct type){.id = function->parameters[i]}));
    }
    buffer_append_byte(out, ')');
}

static void hint_at_others(const char *name, struct error *err)
{
    static const char *const special_names[] = {"coalesce",
                                                "nullif",
                                                "greatest",
                                                "least",
                                                "concat",
                                                "count",
                                                "sum",
                                                "avg",
                                                "min",
                                                "max",
                                                "array_agg",
                                                "string_agg",
                                                "json_agg",
                                                "jsonb_agg",
                                                "concat_ws",
                                                "json_build_object",
                                                "jsonb_build_object"};
    struct suggestion suggestion = {.wanted = name};
    struct buffer signatures = {0};

    for (size_t i = 0; i < COUNT_OF(special_names); i++) {
        suggestion_offer(&suggestion, special_names[i]);
    }
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const struct function *function = families[i]; function->name; function++) {
            suggestion_offer(&suggestion, function->name);
            if (strcmp(function->name, name) == 0 && !function->refusal) {
                describe_signature(function, &signatures);
            }
        }
    }
    for (const struct extension *own = extensions_first(); own; own = own->next) {
        suggestion_offer(&suggestion, own->function.name);
        if (strcmp(own->function.name, name) == 0) {
            describe_signature(&own->function, &signatures);
        }
    }
    if (!signatures.length) {
        error_cause(err, "It is not built in, no plugin in plugin.path brings it, and no CREATE "
                         "FUNCTION has made it.");
        if (suggestion.best && !is_operator(name)) {
            error_hint(err, "Did you mean \"%s\"?", suggestion.best);
        } else {
            error_hint(err, "See docs/functions.md for the list.");
        }
    } else if (!is_operator(name)) {
        error_hint(err, "It takes %s. Cast the arguments to match.", buffer_text(&signatures));
    }
    buffer_free(&signatures);
}

static const struct type *declared_type(const struct typing *typing,
                                        const struct function *function, enum type_id id)
{
    return id == TYPE_ARRAY ? typing_array_of(typing, type_simple(function->element))
                            : type_simple(id);
}

static const struct expr *apply(const struct typing *typing, const struct function *function,
                                const struct expr *const *arguments, size_t count,
                                struct error *err)
{
    const struct expr *coerced[FUNCTION_MAX_PARAMETERS] = {0};
    const struct collation *collation;

    for (size_t i = 0; i < count; i++) {
        enum type_id parameter = function->parameters[i];

        if (parameter == TYPE_ARRAY && function->element && arguments[i]->type->id == TYPE_ARRAY &&
            !typing_converts_implicitly(arguments[i]->type->element->id, function->element)) {
            typing_fail_call(typing, function->name, "does not exist", arguments, count, err);
            return NULL;
        }
        coerced[i] = parameter == TYPE_ARRAY && !function->element
                         ? arguments[i]
                         : typing_coerce(typing, arguments[i],
                                         declared_type(typing, function, parameter), err);
        if (!coerced[i]) {
            return NULL;
        }
    }
    if (!typing_derive_collation(typing, coerced, count, function->collation_use, &collation,
                                 err)) {
        return NULL;
    }
    const struct type *type =
        typing_collated(typing, declared_type(typing, function, function->result), collation);

    if (function->check &&
        !function->check(expr_call(typing->arena, function, type, coerced, count), typing->arena,
                         err)) {
        return NULL;
    }
    return typing_build(typing, function, type, coerced, count);
}

static const struct expr *resolve(const struct typing *typing, const char *name,
                                  const struct expr *const *arguments, size_t count,
                                  struct error *err)
{
    struct resolution resolution = {.count = count};

    if (count <= FUNCTION_MAX_PARAMETERS) {
        for (size_t i = 0; i < count; i++) {
            resolution.arguments[i] = arguments[i]->type->id;
        }
        gather(&resolution, name);
        narrow(&resolution, name);
    }
    if (resolution.candidate_count == 0) {
        typing_fail_call(typing, name, "does not exist", arguments, count, err);
        hint_at_others(name, err);
        return NULL;
    }
    if (resolution.candidate_count > 1) {
        typing_fail_call(typing, name, "is not unique", arguments, count, err);
        error_hint(err, "Add a cast to say which type is meant.");
        return NULL;
    }
    if (resolution.candidates[0]->refusal) {
        typing_fail_call(typing, name, "is not supported", arguments, count, err);
        err->code = ERROR_UNSUPPORTED;
        error_hint(err, "%s", resolution.candidates[0]->refusal);
        return NULL;
    }
    return apply(typing, resolution.candidates[0], arguments, count, err);
}

const struct expr *typing_resolve(const struct typing *typing, const char *name,
                                  const struct expr *const *arguments, size_t count,
                                  struct error *err)
{
    struct exprs operands = {0};

    for (size_t i = 0; i < count; i++) {
        exprs_add(&operands, arguments[i], typing->arena);
    }
    if (!typing_citext_flags(typing, name, &operands, err)) {
        return NULL;
    }
    for (size_t i = 0; i < operands.count; i++) {
        operands.items[i] = typing_citext_as_text(typing, operands.items[i]);
    }
    return resolve(typing, name, operands.items, operands.count, err);
}
