/* Comparisons, and what is built on equality: IN, = ANY and NULLIF. */
#include "data/folding.h"
#include "plan/typing_rules.h"

enum {
    /* IN and NULLIF may evaluate an operand twice or more, so nesting them multiplies its cost. */
    MAX_REPEATED_NODES = 100000
};

/* The type in which PostgreSQL's operator for the pair compares. NULL if it has none. */
static const struct type *comparison_type(const struct type *left, const struct type *right)
{
    static const struct type inet = {.id = TYPE_OTHER, .name = "inet"};

    if (typing_widens(left, right) || typing_widens(right, left)) {
        return left->id == right->id ? &inet : type_simple(TYPE_TEXT);
    }
    if (left->id == TYPE_UNKNOWN || right->id == TYPE_UNKNOWN) {
        const struct type *known = left->id == TYPE_UNKNOWN ? right : left;

        if (type_is_carried(known, "cidr")) {
            return &inet;
        }
        return known->id == TYPE_UNKNOWN || known->id == TYPE_VARCHAR ? type_simple(TYPE_TEXT)
                                                                      : known;
    }
    if (type_is_string(left) && type_is_string(right)) {
        bool is_padded = (left->id == TYPE_CHAR || right->id == TYPE_CHAR) &&
                         left->id != TYPE_TEXT && right->id != TYPE_TEXT;

        return type_simple(is_padded ? TYPE_CHAR : TYPE_TEXT);
    }
    if (left->id == right->id) {
        return !typing_same_base(left, right)           ? NULL
               : right->label_count > left->label_count ? right
                                                        : left;
    }
    const struct type *wider = typing_converts_implicitly(left->id, right->id)   ? right
                               : typing_converts_implicitly(right->id, left->id) ? left
                                                                                 : NULL;

    return wider && wider->id == TYPE_REAL ? type_simple(TYPE_DOUBLE) : wider;
}

static bool is_timestamp(const struct type *type)
{
    return type->id == TYPE_TIMESTAMP || type->id == TYPE_TIMESTAMPTZ;
}

/* Afterwards key_encode gives the operand the bytes that it gives equal values of `type`. */
static const struct expr *comparable(const struct typing *typing, const struct expr *operand,
                                     const struct type *type, struct error *err)
{
    const struct type *own = operand->type;

    if ((type_is_float(own) && type_is_float(type)) || (is_timestamp(own) && is_timestamp(type))) {
        return operand;
    }
    if (own->id == TYPE_DATE && is_timestamp(type)) {
        return typing_build(typing, &function_date_as_bound, type_simple(type->id), &operand, 1);
    }
    return typing_coerce(typing, operand, type, err);
}

/* Both sides get keys in the collation's order, for an operator that keeps them sorted. */
static const struct expr *build_ordering(const struct typing *typing,
                                         const struct function *function,
                                         const struct expr *const operands[2],
                                         const struct collation *collation, struct error *err)
{
    const struct expr *sorted[2];

    for (size_t i = 0; i < 2; i++) {
        const struct type *own = operands[i]->type;
        const struct type *type =
            typing_sorted(typing, typing_collated(typing, own, collation), err);

        if (!type) {
            return NULL;
        }
        bool is_by_bytes = type_has_order(own) && (!collation || collation->sorts_by_bytes);

        sorted[i] = is_by_bytes ? operands[i] : typing_relabel(typing, operands[i], type);
    }
    return typing_build(typing, function, type_simple(TYPE_BOOLEAN), sorted, 2);
}

static const struct expr *build_comparison(const struct typing *typing,
                                           const struct function *function,
                                           const struct expr *const given[2], struct error *err)
{
    const struct expr *operands[] = {given[0], given[1]};
    const struct collation *collation;

    for (size_t i = 0; i < 2 && function->collation_use == COLLATION_ORDER; i++) {
        operands[i] = typing_carried_order(typing, operands[i]);
    }
    if (!typing_derive_collation(typing, operands, 2, function->collation_use, &collation, err)) {
        return NULL;
    }
    if (function->collation_use == COLLATION_ORDER) {
        return build_ordering(typing, function, operands, collation, err);
    }
    if (!typing_require_equality(typing_collated(typing, operands[0]->type, collation), err)) {
        return NULL;
    }
    const struct expr *collated[] = {operands[0], operands[1]};

    /* A join encodes each side by its own type, so both must fold alike. */
    for (size_t i = 0; i < 2; i++) {
        const struct type *own = operands[i]->type;

        if (type_is_string(own) && folding_of(own->collation) != folding_of(collation)) {
            collated[i] = typing_build(typing, &function_relabel,
                                       typing_collated(typing, own, collation), &operands[i], 1);
        }
    }
    return typing_build(typing, function, type_simple(TYPE_BOOLEAN), collated, 2);
}

const struct expr *typing_compare(const struct typing *typing, const struct function *function,
                                  const struct expr *operands[2], struct error *err)
{
    const struct type *type = comparison_type(operands[0]->type, operands[1]->type);

    if (!type) {
        typing_fail_call(typing, function->accepts_null ? "=" : function->name, "does not exist",
                         operands, 2, err);
        return NULL;
    }
    for (size_t i = 0; i < 2; i++) {
        operands[i] = comparable(typing, operands[i], type, err);
        if (!operands[i]) {
            return NULL;
        }
    }
    return build_comparison(typing, function, operands, err);
}

const struct expr *typing_equals_any(const struct typing *typing, const struct expr *value,
                                     const struct expr *array, struct error *err)
{
    bool is_literal = array->type->id == TYPE_UNKNOWN;

    if ((!is_literal && array->type->id != TYPE_ARRAY) || value->type->id == TYPE_ARRAY) {
        error_set(err, ERROR_INVALID, "ANY and ALL need a single value and an array, not %s and %s",
                  typing_label(typing, value->type), typing_label(typing, array->type));
        error_hint(err, "Write x = ANY (ARRAY[1, 2]), or x IN (1, 2).");
        return NULL;
    }
    const struct type *element = is_literal ? array->type : array->type->element;
    const struct type *type = comparison_type(value->type, element);
    const struct expr *operands[] = {value, expr_column(typing->arena, 0, element)};

    if (!type) {
        typing_fail_call(typing, "=", "does not exist", operands, 2, err);
        return NULL;
    }
    operands[0] = comparable(typing, value, type, err);
    if (!operands[0]) {
        return NULL;
    }
    bool is_held_alike = (element->id == type->id && !typing_widens(element, type)) ||
                         (type_is_integer(element) && type_is_integer(type));

    operands[1] =
        is_held_alike ? array : typing_coerce(typing, array, typing_array_of(typing, type), err);
    return operands[1] ? build_comparison(typing, &function_equals_any, operands, err) : NULL;
}

/* Stops counting at `limit`. */
static size_t count_nodes(const struct expr *expr, size_t limit)
{
    size_t count = 1;

    for (size_t i = 0; i < expr->argument_count && count < limit; i++) {
        count += count_nodes(expr->arguments[i], limit - count);
    }
    return count;
}

static bool can_repeat(const struct expr *expr, size_t times, const char *construct,
                       struct error *err)
{
    if (times < 2 || count_nodes(expr, MAX_REPEATED_NODES) * times < MAX_REPEATED_NODES) {
        return true;
    }
    error_set(err, ERROR_UNSUPPORTED, "the first operand of %s is too complex", construct);
    error_cause(err, "Written out as comparisons, it would have over %d parts.",
                MAX_REPEATED_NODES);
    error_hint(err, "Nest fewer IN and NULLIF expressions.");
    return false;
}

static bool reads_columns(const struct expr *expr)
{
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (reads_columns(expr->arguments[i])) {
            return true;
        }
    }
    return expr->kind == EXPR_COLUMN;
}

/* `operands` are the value and then the items, which become an array of their common type. */
static const struct expr *test_as_array(const struct typing *typing, const struct expr **operands,
                                        size_t count, const struct type *common, struct error *err)
{
    const struct collation *collation;

    for (size_t i = 1; i < count; i++) {
        operands[i] = typing_coerce(typing, operands[i], common, err);
        if (!operands[i]) {
            return NULL;
        }
    }
    if (!typing_derive_collation(typing, operands + 1, count - 1, COLLATION_UNUSED, &collation,
                                 err)) {
        return NULL;
    }
    const struct type *type = typing_array_of(typing, typing_collated(typing, common, collation));

    return typing_equals_any(typing, operands[0],
                             typing_build(typing, &function_array, type, operands + 1, count - 1),
                             err);
}

/*
 * As in PostgreSQL, two or more items that read no column take a common type with
 * the value, if there is one. Every other item is compared by itself.
 */
const struct expr *typing_in(const struct typing *typing, const struct expr *const *arguments,
                             size_t count, struct error *err)
{
    const struct expr **fixed = arena_alloc(typing->arena, count, sizeof *fixed);
    const struct expr **tests = arena_alloc(typing->arena, count, sizeof *tests);
    size_t fixed_count = 0;
    size_t test_count = 0;

    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !reads_columns(arguments[i])) {
            fixed[fixed_count++] = arguments[i];
        }
    }
    const struct type *common =
        fixed_count > 2 ? typing_common_type(typing, fixed, fixed_count, "IN", err) : NULL;
    bool has_array = common && common->id != TYPE_ARRAY;

    if (has_array) {
        tests[test_count] = test_as_array(typing, fixed, fixed_count, common, err);
        if (!tests[test_count++]) {
            return NULL;
        }
    }
    for (size_t i = 1; i < count; i++) {
        if (!has_array || reads_columns(arguments[i])) {
            tests[test_count] = typing_compare(
                typing, &function_equal, (const struct expr *[]){arguments[0], arguments[i]}, err);
            if (!tests[test_count++]) {
                return NULL;
            }
        }
    }
    if (!can_repeat(arguments[0], test_count, "IN", err)) {
        return NULL;
    }
    return test_count == 1 ? tests[0]
                           : expr_compound(typing->arena, EXPR_OR, type_simple(TYPE_BOOLEAN), tests,
                                           test_count);
}

/* The result has the type in which the operator takes its left operand. */
const struct expr *typing_nullif(const struct typing *typing, const struct expr *const *arguments,
                                 size_t count, struct error *err)
{
    const struct expr *operands[] = {arguments[0], arguments[count - 1]};
    const struct expr *equality = typing_compare(typing, &function_equal, operands, err);
    const struct collation *collation;

    if (!equality || !can_repeat(arguments[0], 2, "NULLIF", err) ||
        !typing_derive_collation(typing, operands, 2, COLLATION_UNUSED, &collation, err)) {
        return NULL;
    }
    const struct expr *kept = arguments[0]->type->id == TYPE_DATE ? arguments[0] : operands[0];
    const struct type *type = typing_collated(
        typing, kept->type->id == TYPE_VARCHAR ? type_simple(TYPE_TEXT) : kept->type, collation);
    const struct expr *branches[] = {equality,
                                     expr_constant(typing->arena, (struct value){0}, type), kept};

    return expr_compound(typing->arena, EXPR_CASE, type, branches, COUNT_OF(branches));
}
