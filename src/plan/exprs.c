#include "plan/exprs.h"

enum {
    WORD_BITS = 64,
    MOST_FACTORS = 32, /* Of an OR's first branch that are looked for in the others. */
};

bool ids_has(struct ids set, size_t id)
{
    return id / WORD_BITS < set.count && (set.words[id / WORD_BITS] >> id % WORD_BITS & 1);
}

void ids_add(struct ids *set, size_t id, struct arena *arena)
{
    if (id / WORD_BITS >= set->count) {
        size_t count = id / WORD_BITS + 1;
        uint64_t *words = arena_alloc(arena, count, sizeof *words);

        for (size_t i = 0; i < set->count; i++) {
            words[i] = set->words[i];
        }
        *set = (struct ids){words, count};
    }
    set->words[id / WORD_BITS] |= (uint64_t)1 << id % WORD_BITS;
}

struct ids ids_union(struct ids left, struct ids right, struct arena *arena)
{
    size_t count = left.count > right.count ? left.count : right.count;
    uint64_t *words = arena_alloc(arena, count, sizeof *words);

    for (size_t i = 0; i < count; i++) {
        words[i] = (i < left.count ? left.words[i] : 0) | (i < right.count ? right.words[i] : 0);
    }
    return (struct ids){words, count};
}

size_t ids_next(struct ids set, size_t from)
{
    for (; from / WORD_BITS < set.count; from = (from / WORD_BITS + 1) * WORD_BITS) {
        uint64_t rest = set.words[from / WORD_BITS] >> from % WORD_BITS;

        if (rest) {
            return from + (size_t)__builtin_ctzll(rest);
        }
    }
    return NO_INDEX;
}

void exprs_add(struct exprs *list, const struct expr *expr, struct arena *arena)
{
    list->items = arena_extend(arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = expr;
}

void exprs_add_all(struct exprs *list, const struct exprs *more, struct arena *arena)
{
    for (size_t i = 0; i < more->count; i++) {
        exprs_add(list, more->items[i], arena);
    }
}

struct exprs exprs_of(const struct expr *const *items, size_t count, struct arena *arena)
{
    struct exprs list = {0};

    for (size_t i = 0; i < count; i++) {
        exprs_add(&list, items[i], arena);
    }
    return list;
}

struct exprs exprs_joined(struct exprs first, struct exprs second, struct arena *arena)
{
    struct exprs list = exprs_of(first.items, first.count, arena);

    exprs_add_all(&list, &second, arena);
    return list;
}

/* (a AND b) OR (a AND c) is a AND (b OR c), where `a` may be a join's key. */
static void add_factored(struct exprs *list, const struct expr *either, struct arena *arena)
{
    size_t count = either->argument_count;
    struct exprs *branches = arena_alloc(arena, count, sizeof *branches);
    struct exprs common = {0};
    struct exprs rests = {0};

    for (size_t i = 0; i < count; i++) {
        exprs_add_conjuncts(&branches[i], either->arguments[i], arena);
    }
    for (size_t i = 0; i < branches[0].count && i < MOST_FACTORS; i++) {
        bool is_common = !expr_can_fail(branches[0].items[i]);

        for (size_t j = 1; is_common && j < count; j++) {
            is_common = exprs_find(&branches[j], branches[0].items[i]) != NO_INDEX;
        }
        if (is_common) {
            exprs_add(&common, branches[0].items[i], arena);
        }
    }
    exprs_add_all(list, &common, arena);
    for (size_t i = 0; common.count && i < count; i++) {
        struct exprs rest = {0};

        for (size_t j = 0; j < branches[i].count; j++) {
            if (exprs_find(&common, branches[i].items[j]) == NO_INDEX) {
                exprs_add(&rest, branches[i].items[j], arena);
            }
        }
        if (rest.count == 0) {
            return;
        }
        exprs_add(&rests, exprs_conjunction(&rest, arena), arena);
    }
    exprs_add(list, common.count ? expr_with_arguments(either, rests.items, arena) : either, arena);
}

void exprs_add_conjuncts(struct exprs *list, const struct expr *condition, struct arena *arena)
{
    if (condition->kind == EXPR_AND) {
        for (size_t i = 0; i < condition->argument_count; i++) {
            exprs_add_conjuncts(list, condition->arguments[i], arena);
        }
    } else if (condition->kind == EXPR_OR) {
        add_factored(list, condition, arena);
    } else if (condition->kind != EXPR_CONSTANT || !value_is_true(&condition->constant)) {
        exprs_add(list, condition, arena);
    }
}

size_t exprs_find(const struct exprs *list, const struct expr *expr)
{
    for (size_t i = 0; i < list->count; i++) {
        if (expr_equal(list->items[i], expr)) {
            return i;
        }
    }
    return NO_INDEX;
}

bool exprs_can_fail(const struct exprs *list)
{
    for (size_t i = 0; i < list->count; i++) {
        if (expr_can_fail(list->items[i])) {
            return true;
        }
    }
    return false;
}

const struct expr *exprs_conjunction(const struct exprs *list, struct arena *arena)
{
    if (list->count < 2) {
        return list->count ? list->items[0] : NULL;
    }
    const struct type *boolean = type_simple(TYPE_BOOLEAN);
    const struct expr *no = expr_constant(arena, value_integer(0), boolean);
    const struct expr **parts = arena_alloc(arena, list->count, sizeof *parts);
    bool is_guard = false;

    for (size_t i = list->count; i-- > 0;) {
        const struct expr *null_as_false[] = {list->items[i], no};

        /* AND goes on after a NULL, where PostgreSQL's list of conditions stops. */
        parts[i] = is_guard ? expr_compound(arena, EXPR_COALESCE, boolean, null_as_false, 2)
                            : list->items[i];
        is_guard = is_guard || expr_can_fail(list->items[i]);
    }
    return expr_compound(arena, EXPR_AND, boolean, parts, list->count);
}

void expr_add_columns(const struct expr *expr, struct ids *set, struct arena *arena)
{
    if (expr->kind == EXPR_COLUMN) {
        ids_add(set, expr->column, arena);
    }
    for (size_t i = 0; i < expr->argument_count; i++) {
        expr_add_columns(expr->arguments[i], set, arena);
    }
}

static bool reads_one(const struct expr *expr, struct ids set, bool is_member)
{
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (reads_one(expr->arguments[i], set, is_member)) {
            return true;
        }
    }
    return expr->kind == EXPR_COLUMN && ids_has(set, expr->column) == is_member;
}

bool expr_reads_any(const struct expr *expr, struct ids set)
{
    return reads_one(expr, set, true);
}

bool expr_reads_only(const struct expr *expr, struct ids set)
{
    return !reads_one(expr, set, false);
}

bool expr_reads_columns(const struct expr *expr)
{
    return reads_one(expr, (struct ids){0}, false);
}

size_t expr_size(const struct expr *expr, size_t limit)
{
    size_t size = 1;

    for (size_t i = 0; i < expr->argument_count && size < limit; i++) {
        size += expr_size(expr->arguments[i], limit - size);
    }
    return size;
}

static bool is_benign_arithmetic(const struct expr *call)
{
    if (call->type->id != TYPE_NUMERIC) {
        return false;
    }
    if (expr_is_call(call, "/", 2)) {
        const struct expr *divisor = call->arguments[1];

        return divisor->kind == EXPR_CONSTANT && divisor->constant.kind == VALUE_DECIMAL &&
               divisor->constant.integer != 0;
    }
    return expr_is_call(call, "+", 2) || expr_is_call(call, "-", 2) || expr_is_call(call, "*", 2);
}

bool expr_is_risky(const struct expr *expr)
{
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (expr_is_risky(expr->arguments[i])) {
            return true;
        }
    }
    if (expr->kind != EXPR_CALL || is_benign_arithmetic(expr)) {
        return false;
    }
    return expr->function->can_fail ? expr->function->can_fail(expr) : !expr->function->never_fails;
}

static bool case_is_strict(const struct expr *expr, struct ids columns)
{
    size_t last = expr->argument_count - 1;

    for (size_t i = 0; i < last; i += 2) {
        if (!expr_rejects_nulls(expr->arguments[i], columns) &&
            !expr_is_strict(expr->arguments[i + 1], columns)) {
            return false;
        }
    }
    return expr_is_strict(expr->arguments[last], columns);
}

bool expr_is_strict(const struct expr *expr, struct ids columns)
{
    if (expr->kind == EXPR_COLUMN) {
        return ids_has(columns, expr->column);
    }
    if (expr->kind == EXPR_CONSTANT) {
        return value_is_null(&expr->constant);
    }
    if (expr->kind == EXPR_CASE) {
        return case_is_strict(expr, columns);
    }
    bool one_is_enough = expr->kind == EXPR_CALL;

    if (one_is_enough && expr->function->accepts_null) {
        return false;
    }
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (expr_is_strict(expr->arguments[i], columns) == one_is_enough) {
            return one_is_enough;
        }
    }
    return !one_is_enough;
}

bool expr_rejects_nulls(const struct expr *condition, struct ids columns)
{
    if (expr_is_call(condition, "is not null", 1) || expr_is_call(condition, "is true", 1)) {
        return expr_is_strict(condition->arguments[0], columns);
    }
    if (condition->kind != EXPR_AND && condition->kind != EXPR_OR) {
        return expr_is_strict(condition, columns);
    }
    bool one_is_enough = condition->kind == EXPR_AND;

    for (size_t i = 0; i < condition->argument_count; i++) {
        if (expr_rejects_nulls(condition->arguments[i], columns) == one_is_enough) {
            return one_is_enough;
        }
    }
    return !one_is_enough;
}

bool expr_is_never_null(const struct expr *expr, struct ids not_null)
{
    if (expr->kind == EXPR_COLUMN) {
        return ids_has(not_null, expr->column);
    }
    if (expr->kind == EXPR_CONSTANT) {
        return !value_is_null(&expr->constant);
    }
    bool widens = expr->kind == EXPR_CALL && expr->function == &function_cast &&
                  type_is_integer(expr->arguments[0]->type);

    if (expr->kind == EXPR_CALL && !expr_is_comparison(expr) && !widens &&
        expr->function != &function_relabel) {
        return false;
    }
    for (size_t i = 0; i < expr->argument_count; i++) {
        if (!expr_is_never_null(expr->arguments[i], not_null)) {
            return false;
        }
    }
    return true;
}

bool expr_is_call(const struct expr *expr, const char *name, size_t argument_count)
{
    return expr->kind == EXPR_CALL && expr->argument_count == argument_count &&
           strcmp(expr->function->name, name) == 0;
}

static const struct comparison {
    const char *name;
    const char *mirror;
    const char *opposite;
} comparisons[] = {
    {"=", "=", "<>"},  {"<>", "<>", "="}, {"<", ">", ">="},
    {"<=", ">=", ">"}, {">", "<", "<="},  {">=", "<=", "<"},
};

static const struct comparison *comparison_of(const struct expr *expr)
{
    for (size_t i = 0; i < COUNT_OF(comparisons); i++) {
        if (expr_is_call(expr, comparisons[i].name, 2) &&
            expr->function == function_comparison(comparisons[i].name)) {
            return &comparisons[i];
        }
    }
    return NULL;
}

bool expr_is_comparison(const struct expr *expr)
{
    return comparison_of(expr) != NULL;
}

bool expr_is_match(const struct expr *expr)
{
    return expr_is_key_equality(expr) ||
           (expr->kind == EXPR_CALL &&
            expr->function == function_comparison("is not distinct from"));
}

const struct expr *expr_boolean(bool truth, struct arena *arena)
{
    return expr_constant(arena, value_integer(truth), type_simple(TYPE_BOOLEAN));
}

const struct expr *expr_null(const struct type *type, struct arena *arena)
{
    return expr_constant(arena, (struct value){0}, type);
}

const struct expr *expr_test(const char *name, const struct expr *operand, struct arena *arena)
{
    return expr_call(arena, function_test(name), type_simple(TYPE_BOOLEAN), &operand, 1);
}

const struct expr *expr_compare(const char *name, const struct expr *left, const struct expr *right,
                                struct arena *arena)
{
    const struct expr *operands[] = {left, right};

    return expr_call(arena, function_comparison(name), type_simple(TYPE_BOOLEAN), operands, 2);
}

const struct expr *expr_mirrored(const struct expr *comparison, struct arena *arena)
{
    const struct comparison *entry = comparison_of(comparison);

    return expr_compare(entry ? entry->mirror : comparison->function->name,
                        comparison->arguments[1], comparison->arguments[0], arena);
}

const struct expr *expr_negated(const struct expr *condition, struct arena *arena)
{
    const struct comparison *entry = comparison_of(condition);
    struct exprs parts = {0};

    if (entry) {
        return expr_compare(entry->opposite, condition->arguments[0], condition->arguments[1],
                            arena);
    }
    if (expr_is_call(condition, "not", 1)) {
        return condition->arguments[0];
    }
    if (condition->kind == EXPR_CONSTANT) {
        return value_is_null(&condition->constant)
                   ? condition
                   : expr_boolean(!value_is_true(&condition->constant), arena);
    }
    if (condition->kind != EXPR_AND && condition->kind != EXPR_OR) {
        return expr_test("not", condition, arena);
    }
    for (size_t i = 0; i < condition->argument_count; i++) {
        exprs_add(&parts, expr_negated(condition->arguments[i], arena), arena);
    }
    return expr_compound(arena, condition->kind == EXPR_AND ? EXPR_OR : EXPR_AND, condition->type,
                         parts.items, parts.count);
}

const struct expr *expr_logical(enum expr_kind kind, const struct expr *left,
                                const struct expr *right, struct arena *arena)
{
    const struct expr *operands[] = {left, right};

    return left ? expr_compound(arena, kind, left->type, operands, 2) : right;
}

const struct expr *expr_if(const struct expr *condition, const struct expr *result,
                           const struct expr *otherwise, struct arena *arena)
{
    const struct expr *parts[] = {condition, result,
                                  otherwise ? otherwise : expr_null(result->type, arena)};

    return expr_compound(arena, EXPR_CASE, result->type, parts, COUNT_OF(parts));
}

const struct expr *expr_with_arguments(const struct expr *expr, const struct expr *const *arguments,
                                       struct arena *arena)
{
    struct expr *copy = arena_alloc(arena, 1, sizeof *copy);

    *copy = *expr;
    copy->arguments = arguments;
    return copy;
}

const struct expr *expr_rewrite(const struct expr *expr, expr_replacer *replace, void *context,
                                struct arena *arena)
{
    const struct expr *replacement = replace(context, expr);
    const struct expr **arguments = NULL;

    if (replacement) {
        return replacement;
    }
    for (size_t i = 0; i < expr->argument_count; i++) {
        const struct expr *argument = expr_rewrite(expr->arguments[i], replace, context, arena);

        if (argument != expr->arguments[i] && !arguments) {
            arguments = exprs_of(expr->arguments, expr->argument_count, arena).items;
        }
        if (arguments) {
            arguments[i] = argument;
        }
    }
    return arguments ? expr_with_arguments(expr, arguments, arena) : expr;
}

void substitution_add(struct substitution *substitution, const struct expr *from,
                      const struct expr *to, struct arena *arena)
{
    exprs_add(&substitution->from, from, arena);
    exprs_add(&substitution->to, to, arena);
}

static const struct expr *substitute_column(void *context, const struct expr *expr)
{
    const struct substitution *substitution = context;

    for (size_t i = 0; expr->kind == EXPR_COLUMN && i < substitution->from.count; i++) {
        if (substitution->from.items[i]->column == expr->column) {
            return substitution->to.items[i];
        }
    }
    return NULL;
}

const struct expr *expr_substitute(const struct expr *expr, const struct substitution *substitution,
                                   struct arena *arena)
{
    struct substitution copy = *substitution;

    return expr_rewrite(expr, substitute_column, &copy, arena);
}

struct exprs exprs_substitute(struct exprs list, const struct substitution *substitution,
                              struct arena *arena)
{
    struct exprs result = {0};

    for (size_t i = 0; i < list.count; i++) {
        exprs_add(&result, expr_substitute(list.items[i], substitution, arena), arena);
    }
    return result;
}
