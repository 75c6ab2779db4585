/* How collations pass from arguments to results, and what each one allows. */
#include "data/folding.h"
#include "data/sorting.h"
#include "plan/typing_rules.h"

/* What columns of two collations give. As in PostgreSQL, that is an error only once it is used. */
static const struct collation conflicting = {.name = "conflicting"};

static const struct type *innermost(const struct type *type)
{
    while (type->id == TYPE_ARRAY) {
        type = type->element;
    }
    return type;
}

const struct type *typing_collated(const struct typing *typing, const struct type *type,
                                   const struct collation *collation)
{
    if (!type_is_string(innermost(type)) || innermost(type)->collation == collation) {
        return type;
    }
    struct type *copy = arena_alloc(typing->arena, 1, sizeof *copy);

    *copy = *type;
    if (type->id == TYPE_ARRAY) {
        copy->element = typing_collated(typing, type->element, collation);
    } else {
        copy->collation = collation;
    }
    return copy;
}

static bool allows(const struct collation *collation, enum collation_use use, struct error *err)
{
    if (!collation || use == COLLATION_UNUSED) {
        return true;
    }
    const char *name = collation->name ? collation->name : "default";

    if (collation == &conflicting) {
        error_set(err, ERROR_INVALID, "could not determine which collation to use");
        error_cause(err, "The expression mixes columns of different collations.");
        error_hint(err, "Choose one with a COLLATE clause, such as COLLATE \"C\".");
        return false;
    }
    if (use != COLLATION_CASE && !collation->deterministic && !folding_of(collation)) {
        error_set(err, ERROR_UNSUPPORTED,
                  "cannot compare text in nondeterministic collation \"%s\"", name);
        error_hint(err, "Write COLLATE \"C\" after the text to compare its bytes, with lower() to "
                        "ignore case.");
        return false;
    }
    if (use == COLLATION_ORDER && !collation->sorts_by_bytes) {
        error_set(err, ERROR_UNSUPPORTED, "cannot order text in collation \"%s\"", name);
        error_cause(err, "Its order depends on the database's locale library.");
        error_hint(err, "Write COLLATE \"C\" after the text to order it by its bytes.");
        return collation->order && collation->deterministic && sorting_find(collation->order, err);
    }
    return true;
}

enum strength {
    STRENGTH_DEFAULT,
    STRENGTH_COLUMN,
    STRENGTH_EXPLICIT
};

static enum strength strength_of(const struct typing *typing, const struct collation *collation)
{
    if (collation && collation->is_explicit) {
        return STRENGTH_EXPLICIT;
    }
    return collation_identical(collation, typing->collation) ? STRENGTH_DEFAULT : STRENGTH_COLUMN;
}

bool typing_derive_collation(const struct typing *typing, const struct expr *const *exprs,
                             size_t count, enum collation_use use, const struct collation **out,
                             struct error *err)
{
    bool has_strings = false;

    *out = typing->collation;
    for (size_t i = 0; i < count; i++) {
        const struct type *type = innermost(exprs[i]->type);

        if (!type_is_string(type)) {
            continue;
        }
        enum strength strength = strength_of(typing, type->collation);

        has_strings = true;
        if (strength > strength_of(typing, *out)) {
            *out = type->collation;
        } else if (strength == strength_of(typing, *out) &&
                   !collation_identical(*out, type->collation)) {
            if (strength == STRENGTH_EXPLICIT) {
                error_set(err, ERROR_INVALID, "collation mismatch between explicit collations");
                error_hint(err, "Keep one of the COLLATE clauses.");
                return false;
            }
            *out = &conflicting;
        }
    }
    return !has_strings || allows(*out, use, err);
}

static bool fail_comparison(const char *verb, const struct type *type, struct error *err)
{
    error_set(err, ERROR_UNSUPPORTED, "cannot %s values of type %s", verb, type_base_name(type));
    error_hint(err, type->id == TYPE_JSON ? "Cast them to jsonb, or to text."
                                          : "Cast them to text, if their text is what matters.");
    return false;
}

bool typing_require_equality(const struct type *type, struct error *err)
{
    type = innermost(type);
    for (size_t i = 0; type_is_record(type) && i < type->field_count; i++) {
        if (!typing_require_equality(type->fields[i].type, err)) {
            return false;
        }
    }
    if (type_is_string(type)) {
        return allows(type->collation, COLLATION_EQUALITY, err);
    }
    return type_has_equality(type) || fail_comparison("compare", type, err);
}

static bool sort_texts(const struct typing *typing, struct type *type, struct error *err)
{
    static const struct collation by_bytes = {
        .name = "C", .locale = "C", .sorts_by_bytes = true, .deterministic = true};
    const struct collation *given = type->id == TYPE_JSONB ? typing->collation : type->collation;
    struct collation *sorted = arena_alloc(typing->arena, 1, sizeof *sorted);

    if (!allows(given, COLLATION_ORDER, err)) {
        return false;
    }
    *sorted = given ? *given : by_bytes;
    sorted->orders_keys = !sorted->sorts_by_bytes;
    type->collation = sorted;
    return true;
}

static bool sort_fields(const struct typing *typing, struct type *type, struct error *err)
{
    struct type_field *fields = arena_alloc(typing->arena, type->field_count, sizeof *fields);

    for (size_t i = 0; i < type->field_count; i++) {
        fields[i] = (struct type_field){type->fields[i].name,
                                        typing_sorted(typing, type->fields[i].type, err)};
        if (!fields[i].type) {
            return false;
        }
    }
    type->fields = fields;
    return true;
}

const struct type *typing_sorted(const struct typing *typing, const struct type *type,
                                 struct error *err)
{
    if (type_has_order(type)) {
        return type;
    }
    struct type *copy = arena_alloc(typing->arena, 1, sizeof *copy);

    *copy = *type;
    if (type->id == TYPE_ARRAY) {
        copy->element = typing_sorted(typing, type->element, err);
        return copy->element ? copy : NULL;
    }
    if (type->id == TYPE_STRUCT) {
        return sort_fields(typing, copy, err) ? copy : NULL;
    }
    if (type_is_string(type) || type->id == TYPE_JSONB) {
        return sort_texts(typing, copy, err) ? copy : NULL;
    }
    fail_comparison("order", type, err);
    return NULL;
}

const struct expr *typing_relabel(const struct typing *typing, const struct expr *expr,
                                  const struct type *type)
{
    return type_identical(expr->type, type)
               ? expr
               : typing_build(typing, &function_relabel, type, &expr, 1);
}

const struct expr *typing_sortable(const struct typing *typing, const struct expr *expr,
                                   struct error *err)
{
    expr = typing_carried_order(typing, typing_settle(typing, expr));
    const struct type *type = typing_sorted(typing, expr->type, err);

    return type ? typing_relabel(typing, expr, type) : NULL;
}

static bool find_collation(const struct typing *typing, const char *name, struct collation *out)
{
    static const char icu_suffix[] = "-x-icu";
    const char *suffix = strstr(name, icu_suffix);

    *out = (struct collation){
        .name = "C", .locale = "C", .sorts_by_bytes = true, .deterministic = true};
    if (strcmp(name, "default") == 0) {
        *out = typing->collation ? *typing->collation : *out;
        return true;
    }
    out->name = arena_string(typing->arena, name);
    if (suffix && strcmp(suffix, icu_suffix) == 0) {
        out->locale = arena_text(typing->arena, (struct slice){name, (size_t)(suffix - name)});
        out->sorts_by_bytes = false;
        out->case_rule = CASE_ICU;
        out->order = arena_printf(typing->arena, "icu::%s", out->locale);
        return true;
    }
    return strcmp(name, "C") == 0 || strcmp(name, "POSIX") == 0 || strcmp(name, "ucs_basic") == 0;
}

const struct expr *typing_collate(const struct typing *typing, const struct expr *expr,
                                  const char *collation, struct error *err)
{
    struct collation *chosen = arena_alloc(typing->arena, 1, sizeof *chosen);

    expr = typing_settle(typing, expr);
    if (!type_is_string(innermost(expr->type))) {
        error_set(err, ERROR_INVALID, "collations are not supported by type %s",
                  typing_label(typing, expr->type));
        error_hint(err, "Remove the COLLATE clause, or cast the value to text.");
        return NULL;
    }
    if (!find_collation(typing, collation, chosen)) {
        error_set(err, ERROR_UNSUPPORTED, "collation \"%s\" is not supported", collation);
        error_hint(err, "Write \"C\", in capitals and double quotes, or an ICU collation such as "
                        "\"und-x-icu\".");
        return NULL;
    }
    chosen->is_explicit = true;
    return typing_build(typing, &function_relabel, typing_collated(typing, expr->type, chosen),
                        &expr, 1);
}
