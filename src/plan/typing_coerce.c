/* Casts, explicit and implicit, and the common type of several expressions. */
#include "expr/cast.h"
#include "plan/typing_rules.h"

/* A type converts implicitly to those of its category that have a higher rank. */
static const struct {
    enum type_category category;
    int rank;
} places[TYPE_ID_COUNT] = {
    [TYPE_BOOLEAN] = {CATEGORY_BOOLEAN, 0},      [TYPE_SMALLINT] = {CATEGORY_NUMBER, 1},
    [TYPE_INTEGER] = {CATEGORY_NUMBER, 2},       [TYPE_BIGINT] = {CATEGORY_NUMBER, 3},
    [TYPE_NUMERIC] = {CATEGORY_NUMBER, 4},       [TYPE_REAL] = {CATEGORY_NUMBER, 5},
    [TYPE_DOUBLE] = {CATEGORY_NUMBER, 6},        [TYPE_TEXT] = {CATEGORY_STRING, 0},
    [TYPE_VARCHAR] = {CATEGORY_STRING, 0},       [TYPE_CHAR] = {CATEGORY_STRING, 0},
    [TYPE_DATE] = {CATEGORY_DATETIME, 1},        [TYPE_TIMESTAMP] = {CATEGORY_DATETIME, 2},
    [TYPE_TIMESTAMPTZ] = {CATEGORY_DATETIME, 3}, [TYPE_TIME] = {CATEGORY_DATETIME, 0},
    [TYPE_TIMETZ] = {CATEGORY_DATETIME, 0},      [TYPE_INTERVAL] = {CATEGORY_INTERVAL, 0},
};

enum type_category typing_category(enum type_id id)
{
    return id == TYPE_UNKNOWN || places[id].category ? places[id].category : CATEGORY_OTHER;
}

bool typing_converts_implicitly(enum type_id from, enum type_id to)
{
    if (from == to || from == TYPE_UNKNOWN) {
        return true;
    }
    if (from == TYPE_TIME) {
        return to == TYPE_TIMETZ || to == TYPE_INTERVAL;
    }
    return places[from].category == places[to].category &&
           (places[from].category == CATEGORY_STRING ||
            (places[from].rank && places[from].rank < places[to].rank));
}

bool typing_same_base(const struct type *left, const struct type *right)
{
    if (left->id == TYPE_ARRAY && right->id == TYPE_ARRAY) {
        return typing_same_base(left->element, right->element);
    }
    if (left->id == TYPE_STRUCT && right->id == TYPE_STRUCT) {
        bool is_same = left->field_count == right->field_count;

        for (size_t i = 0; is_same && i < left->field_count; i++) {
            is_same = typing_same_base(left->fields[i].type, right->fields[i].type);
        }
        return is_same;
    }
    return left->id == right->id && strcmp(type_base_name(left), type_base_name(right)) == 0;
}

const struct type *typing_without_modifier(const struct typing *typing, const struct type *type)
{
    if (!type->has_modifier && type->id != TYPE_ARRAY) {
        return type;
    }
    struct type *copy = arena_alloc(typing->arena, 1, sizeof *copy);

    *copy = *type;
    copy->has_modifier = false;
    copy->precision = 0;
    copy->scale = 0;
    copy->element = type->id == TYPE_ARRAY ? typing_without_modifier(typing, type->element) : NULL;
    return copy;
}

const char *typing_label(const struct typing *typing, const struct type *type)
{
    return type->id == TYPE_ARRAY
               ? arena_printf(typing->arena, "%s[]", typing_label(typing, type->element))
               : type_base_name(type);
}

const struct expr *typing_build(const struct typing *typing, const struct function *function,
                                const struct type *type, const struct expr *const *arguments,
                                size_t count)
{
    const struct expr *expr = expr_call(typing->arena, function, type, arguments, count);
    struct arena scratch = {0};
    struct error ignored;
    struct value value;

    for (size_t i = 0; i < count; i++) {
        if (arguments[i]->kind != EXPR_CONSTANT) {
            return expr;
        }
    }
    if (expr_eval(expr, NULL, &scratch, &value, &ignored)) {
        expr = expr_constant(typing->arena, value, type);
    }
    arena_free(&scratch);
    return expr;
}

static const struct expr *fail_cast(const struct typing *typing, const struct type *from,
                                    const struct type *to, struct error *err)
{
    const char *target = typing_label(typing, to);

    if (from->id == TYPE_UNKNOWN) {
        error_set(err, ERROR_UNSUPPORTED, "literals of type %s are not supported", target);
        error_hint(err, "Weir only carries this type. Cast the column to text.");
    } else {
        bool is_carried = from->id == TYPE_OTHER || to->id == TYPE_OTHER;

        error_set(err, is_carried ? ERROR_UNSUPPORTED : ERROR_INVALID, "cannot cast type %s to %s",
                  typing_label(typing, from), target);
        error_hint(err, type_is_string(to) || type_is_string(from)
                            ? "Select the column as it is."
                            : "If its text can be read as that type, cast it to text first.");
    }
    return NULL;
}

/* To exactly this type. A literal that cannot be read fails now, as it does in PostgreSQL. */
static const struct expr *convert(const struct typing *typing, const struct expr *expr,
                                  const struct type *type, struct error *err)
{
    struct value value;

    if (expr->kind == EXPR_CONSTANT && expr->type->id == TYPE_UNKNOWN &&
        value_is_null(&expr->constant)) {
        return expr_constant(typing->arena, expr->constant, type);
    }
    if (type_identical(expr->type, type)) {
        return expr;
    }
    if (!cast_exists(expr->type, type)) {
        return fail_cast(typing, expr->type, type, err);
    }
    if (expr->kind == EXPR_CONSTANT && expr->type->id == TYPE_UNKNOWN) {
        if (cast_value(expr->type, type, &expr->constant, typing->arena, &value, err)) {
            return expr_constant(typing->arena, value, type);
        }
        if (!err->hint[0]) {
            error_hint(err, "A quoted literal here must be a value of type %s.",
                       type_name(type, typing->arena));
        }
        return NULL;
    }
    return typing_build(typing, &function_cast, type, &expr, 1);
}

const struct expr *typing_cast(const struct typing *typing, const struct expr *expr,
                               const struct type *type, struct error *err)
{
    const struct collation *collation;

    if (!typing_derive_collation(typing, &expr, 1, COLLATION_UNUSED, &collation, err)) {
        return NULL;
    }
    return convert(typing, expr, typing_collated(typing, type, collation), err);
}

const struct expr *typing_coerce(const struct typing *typing, const struct expr *expr,
                                 const struct type *type, struct error *err)
{
    const struct type *from = expr->type;
    bool is_held_alike = (type_is_integer(from) && type_is_integer(type) && from->id <= type->id) ||
                         (from->id == TYPE_VARCHAR && type->id == TYPE_TEXT) ||
                         (from->id == type->id && from->id != TYPE_ENUM && from->id != TYPE_ARRAY &&
                          from->id != TYPE_OTHER);

    return is_held_alike ? expr
                         : typing_cast(typing, expr, typing_without_modifier(typing, type), err);
}

const struct expr *typing_settle(const struct typing *typing, const struct expr *expr)
{
    if (expr->type->id != TYPE_UNKNOWN) {
        return expr;
    }
    return typing_build(typing, &function_relabel,
                        typing_collated(typing, type_simple(TYPE_TEXT), typing->collation), &expr,
                        1);
}

const struct expr *typing_condition(const struct typing *typing, const struct expr *expr,
                                    const char *construct, struct error *err)
{
    if (expr->type->id == TYPE_BOOLEAN || expr->type->id == TYPE_UNKNOWN) {
        return convert(typing, expr, type_simple(TYPE_BOOLEAN), err);
    }
    error_set(err, ERROR_INVALID, "argument of %s must be type boolean, not type %s", construct,
              typing_label(typing, expr->type));
    error_hint(err, "Compare it with something, or test it with IS NOT NULL.");
    return NULL;
}

/* The type that both convert to, the earlier one if either will do. NULL if neither will. */
static const struct type *wider_type(const struct type *first, const struct type *next)
{
    if (first->id == TYPE_ARRAY && next->id == TYPE_ARRAY) {
        const struct type *element = wider_type(first->element, next->element);

        return !element ? NULL : element == first->element ? first : next;
    }
    if (typing_widens(first, next) || typing_widens(next, first)) {
        return typing_widens(first, next) ? next : first;
    }
    if (first->id == next->id) {
        /* Tables that were loaded at different times may know more or fewer of an enum's labels. */
        const struct type *fuller = next->label_count > first->label_count ? next : first;

        return typing_same_base(first, next) ? fuller : NULL;
    }
    if (typing_category(first->id) != typing_category(next->id)) {
        return NULL;
    }
    if (typing_converts_implicitly(next->id, first->id)) {
        return first;
    }
    return typing_converts_implicitly(first->id, next->id) ? next : NULL;
}

const struct type *typing_common_type(const struct typing *typing, const struct expr *const *exprs,
                                      size_t count, const char *construct, struct error *err)
{
    const struct type *common = type_simple(TYPE_UNKNOWN);

    for (size_t i = 0; i < count; i++) {
        const struct type *next = exprs[i]->type;

        if (next->id == TYPE_UNKNOWN) {
            continue;
        }
        const struct type *wider = common->id == TYPE_UNKNOWN ? next : wider_type(common, next);

        if (!wider) {
            error_set(err, ERROR_INVALID, "%s types %s and %s cannot be matched", construct,
                      typing_label(typing, common), typing_label(typing, next));
            error_hint(err, "Cast one of them to the other's type.");
            return NULL;
        }
        common = wider;
    }
    return common->id == TYPE_UNKNOWN ? type_simple(TYPE_TEXT)
                                      : typing_without_modifier(typing, common);
}

bool typing_unify(const struct typing *typing, const struct expr **exprs, size_t count,
                  const char *construct, struct error *err)
{
    const struct type *common = typing_common_type(typing, exprs, count, construct, err);
    const struct collation *collation;
    size_t alike = 0;

    if (!common ||
        !typing_derive_collation(typing, exprs, count, COLLATION_UNUSED, &collation, err)) {
        return false;
    }
    while (alike < count && type_identical(exprs[alike]->type, exprs[0]->type)) {
        alike++;
    }
    if (count && alike == count && exprs[0]->type->id != TYPE_UNKNOWN) {
        common = exprs[0]->type; /* Modifiers stay only if all have the same. */
    }
    common = typing_collated(typing, common, collation);
    for (size_t i = 0; i < count; i++) {
        exprs[i] = convert(typing, exprs[i], common, err);
        if (!exprs[i]) {
            return false;
        }
        if (type_is_string(common) && exprs[i]->type->collation != collation && collation &&
            collation->is_explicit) {
            exprs[i] = typing_build(typing, &function_relabel, common, &exprs[i], 1);
        }
    }
    return true;
}
