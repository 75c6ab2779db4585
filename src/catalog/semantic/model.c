#include "catalog/semantic/model.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "expr/aggregates/aggregates.h"
#include "plan/typing.h"

enum {
    LONGEST_NAME = 63,
    LONGEST_FORMULA = 64 * 1024,
    MOST_LEVELS = 50, /* Of metrics over metrics. */
};

static const struct {
    const char *function;
    const char *merger;
    bool ignores_repeats;
} manners[] = {
    {"count", "sum", false},
    {"sum", "sum", false},
    {"min", "min", true},
    {"max", "max", true},
    {"bool_and", "bool_and", true},
    {"every", "bool_and", true},
    {"bool_or", "bool_or", true},
    {"bit_and", "bit_and", true},
    {"bit_or", "bit_or", true},
    {"bit_xor", "bit_xor", false},
    {"approx_count_distinct", NULL, true},
};

/* A part of a metric's text, and what its formula has there. */
struct cut {
    struct slice source;
    const char *replacement;
};

struct expansion {
    struct model *model;
    struct metric *metric;
    size_t level;
    struct cut *cuts;
    size_t cut_count;
    struct arena *arena;
    struct error *err;
};

/* Names */

/* Dimensions and metrics both begin with their names. */
static size_t find_member(const void *members, size_t count, size_t size, const char *wanted)
{
    size_t similar = count;
    size_t similar_count = 0;

    for (size_t i = 0; i < count; i++) {
        const char *name = *(const char *const *)((const char *)members + i * size);

        if (strcmp(name, wanted) == 0) {
            return i;
        }
        if (strcasecmp(name, wanted) == 0) {
            similar = i;
            similar_count++;
        }
    }
    return similar_count == 1 ? similar : count;
}

size_t model_find_dimension(const struct model *model, const char *name)
{
    return find_member(model->dimensions, model->dimension_count, sizeof *model->dimensions, name);
}

size_t model_find_metric(const struct model *model, const char *name)
{
    return find_member(model->metrics, model->metric_count, sizeof *model->metrics, name);
}

/* Measures */

const char *measure_column(size_t index, struct arena *arena)
{
    return arena_printf(arena, "#%zu", index);
}

bool measure_is_sketch(const struct measure *measure)
{
    return strcmp(measure->function, aggregate_sketch.name) == 0;
}

bool measure_is_count(const struct measure *measure)
{
    return strcmp(measure->function, "count") == 0 ||
           strcmp(measure->function, "regr_count") == 0 || measure_is_sketch(measure);
}

bool measure_is_plain(const struct measure *measure)
{
    const struct sql_expr *call = measure->syntax;

    return measure->merger && strcmp(measure->merger, "sum") == 0 && !measure->identity &&
           !call->function->filter &&
           (call->arguments.count == 0 || call->arguments.items[0]->kind == SQL_COLUMN);
}

static bool is_constant(const struct sql_expr *expr)
{
    bool is_so = expr->kind != SQL_COLUMN && expr->kind != SQL_STAR && expr->kind != SQL_FUNCTION;

    for (size_t i = 0; is_so && i < expr->arguments.count; i++) {
        is_so = is_constant(expr->arguments.items[i]);
    }
    return is_so;
}

/* The place of an input that is spelt alike, or else their count. */
static size_t find_input(struct sql_exprs inputs, const struct sql_expr *expr, struct arena *arena)
{
    const char *wanted = sql_normal_text(expr->source, arena);
    size_t place = 0;

    while (place < inputs.count &&
           strcmp(sql_normal_text(inputs.items[place]->source, arena), wanted) != 0) {
        place++;
    }
    return place;
}

/* With DISTINCT, the keys of ORDER BY are among the arguments. */
struct sql_exprs measure_inputs(const struct measure *measure, struct arena *arena)
{
    const struct sql_exprs *arguments = &measure->syntax->arguments;
    const struct sql_function *function = measure->syntax->function;
    size_t count = arguments->count + (function->distinct ? 0 : function->order.count);
    struct sql_exprs inputs = {.items = arena_alloc(arena, count, sizeof *inputs.items)};

    for (size_t i = 0; i < count; i++) {
        const struct sql_expr *expr = i < arguments->count
                                          ? arguments->items[i]
                                          : function->order.items[i - arguments->count].expr;

        if (!is_constant(expr) && find_input(inputs, expr, arena) == inputs.count) {
            inputs.items[inputs.count++] = expr;
        }
    }
    return inputs;
}

static struct slice spell_input(const struct measure *measure, const struct sql_expr *expr,
                                const char *const *names, struct arena *arena)
{
    if (!names || is_constant(expr)) {
        return expr->source;
    }
    struct sql_exprs inputs = measure_inputs(measure, arena);
    size_t place = find_input(inputs, expr, arena);

    return slice_of(names[place < inputs.count ? place : 0]);
}

const char *measure_call(const struct measure *measure, const char *const *inputs,
                         struct arena *arena)
{
    const struct sql_expr *call = measure->syntax;
    const struct sql_function *function = call->function;
    struct buffer text = {0};

    buffer_printf(&text, "%s(%s%s%s", measure->function, function->distinct ? "DISTINCT " : "",
                  function->star ? "*" : "", measure->is_widened ? "CAST(" : "");
    for (size_t i = 0; i < call->arguments.count; i++) {
        buffer_append_text(&text, i ? ", " : "");
        buffer_append_slice(&text, spell_input(measure, call->arguments.items[i], inputs, arena));
    }
    buffer_append_text(&text, measure->is_widened ? " AS double precision)" : "");
    for (size_t i = 0; i < function->order.count; i++) {
        const struct sql_sort *sort = &function->order.items[i];

        buffer_append_text(&text, i                           ? ", "
                                  : function->is_within_group ? ") WITHIN GROUP (ORDER BY "
                                                              : " ORDER BY ");
        buffer_append_slice(&text, spell_input(measure, sort->expr, inputs, arena));
        buffer_append_text(&text, sort->descending ? " DESC" : "");
        if (sort->nulls_first != sort->descending) {
            buffer_append_text(&text, sort->nulls_first ? " NULLS FIRST" : " NULLS LAST");
        }
    }
    buffer_append_byte(&text, ')');
    if (function->filter && !inputs) {
        buffer_printf(&text, " FILTER (WHERE %.*s)", SLICE_ARGUMENTS(function->filter->source));
    }
    const char *copy = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

/* Gives its index. `leader` is SIZE_MAX if it has none. */
static size_t add_measure(struct expansion *expansion, const struct sql_expr *call,
                          const char *function, const char *role, size_t leader)
{
    struct model *model = expansion->model;
    struct arena *arena = expansion->arena;
    struct measure measure = {.syntax = call, .function = function};
    size_t index = 0;

    for (size_t i = 0; i < COUNT_OF(manners); i++) {
        if (strcmp(manners[i].function, function) == 0) {
            measure.ignores_repeats = manners[i].ignores_repeats;
            measure.merger =
                call->function->distinct && !measure.ignores_repeats ? NULL : manners[i].merger;
        }
    }
    measure.ignores_repeats |= call->function->distinct;
    measure.identifier = arena_printf(
        arena, "%s%s", role, sql_normal_text(slice_of(measure_call(&measure, NULL, arena)), arena));
    while (index < model->measure_count &&
           strcmp(model->measures[index].identifier, measure.identifier) != 0) {
        index++;
    }
    if (index == model->measure_count) {
        measure.leader = leader == SIZE_MAX ? index : leader;
        model->measures = arena_extend(arena, model->measures, index, sizeof measure);
        model->measures[model->measure_count++] = measure;
    }
    expansion->metric->uses[index] = true;
    return index;
}

/* Formulas */

static bool refuse(const struct expansion *expansion, const struct sql_expr *expr,
                   const char *problem, const char *hint)
{
    error_set(expansion->err, ERROR_INVALID, "metric \"%s\" %s", expansion->metric->name, problem);
    error_hint(expansion->err, "%s", hint);
    sql_locate(expansion->err, expr->position);
    return false;
}

static void add_cut(struct expansion *expansion, const struct sql_expr *expr, const char *text)
{
    expansion->cuts = arena_extend(expansion->arena, expansion->cuts, expansion->cut_count,
                                   sizeof *expansion->cuts);
    expansion->cuts[expansion->cut_count++] = (struct cut){expr->source, text};
}

static bool check_constructs(const struct expansion *expansion, const struct sql_expr *expr)
{
    const struct sql_function *function = expr->kind == SQL_FUNCTION ? expr->function : NULL;
    bool is_well = !(function && function->filter) || check_constructs(expansion, function->filter);

    if ((expr->kind >= SQL_SUBQUERY && expr->kind <= SQL_ARRAY_QUERY) ||
        (function && function->over)) {
        return refuse(
            expansion, expr, function ? "has a window function" : "has a subquery",
            "Compute that in a subquery of FROM, or in a view, and aggregate its column.");
    }
    for (size_t i = 0; is_well && function && i < function->order.count; i++) {
        is_well = check_constructs(expansion, function->order.items[i].expr);
    }
    for (size_t i = 0; is_well && i < expr->arguments.count; i++) {
        is_well = check_constructs(expansion, expr->arguments.items[i]);
    }
    return is_well;
}

static bool cut_call(struct expansion *expansion, const struct sql_expr *call, const char *name)
{
    struct arena *arena = expansion->arena;

    if (expansion->model->measure_count + 2 > MODEL_MOST_MEASURES) {
        return refuse(expansion, call, "is past the limit of 1000 aggregate calls",
                      "Divide the semantic view.");
    }
    if (strcmp(name, "avg") != 0) {
        size_t index = add_measure(expansion, call, name, "", SIZE_MAX);

        add_cut(expansion, call, arena_printf(arena, "\"%s\"", measure_column(index, arena)));
        return true;
    }
    size_t count = add_measure(expansion, call, "count", "mean's ", SIZE_MAX);
    size_t sum = add_measure(expansion, call, "sum", "mean's ", count);

    add_cut(expansion, call,
            arena_printf(arena, "(\"%s\" / CAST(\"%s\" AS numeric))", measure_column(sum, arena),
                         measure_column(count, arena)));
    return true;
}

static bool expand(struct expansion expansion);

static bool cut_reference(struct expansion *expansion, const struct sql_expr *column)
{
    struct model *model = expansion->model;
    const char *name = sql_name_lower(&column->column->name, expansion->arena);
    size_t index =
        column->column->table.count ? model->metric_count : model_find_metric(model, name);
    struct suggestion suggestion = {.wanted = name};

    for (size_t i = 0; index == model->metric_count && i < model->metric_count; i++) {
        suggestion_offer(&suggestion, model->metrics[i].name);
    }
    if (index == model->metric_count) {
        return refuse(
            expansion, column,
            arena_printf(expansion->arena, "names \"%s\" outside an aggregate", name),
            suggestion.best
                ? arena_printf(expansion->arena, "Did you mean metric \"%s\"?", suggestion.best)
                : "Put a column inside an aggregate such as sum. Only metrics can stand outside.");
    }
    struct metric *other = &model->metrics[index];

    if (expansion->level == MOST_LEVELS) {
        return refuse(expansion, column, "is defined by itself, or through more than 50 others",
                      "Define it by aggregates, as in total AS sum(amount).");
    }
    if (!other->formula &&
        !expand((struct expansion){model, other, expansion->level + 1, .arena = expansion->arena,
                                   .err = expansion->err})) {
        return false;
    }
    for (size_t i = 0; i < model->measure_count; i++) {
        expansion->metric->uses[i] |= other->uses[i];
    }
    add_cut(expansion, column, other->formula);
    return true;
}

static bool find_cuts(struct expansion *expansion, const struct sql_expr *expr)
{
    const struct sql_path *path = expr->kind == SQL_FUNCTION ? &expr->function->name : NULL;
    const char *name =
        path ? sql_name_lower(&path->parts[path->count - 1], expansion->arena) : NULL;

    if (name && typing_is_aggregate(name)) {
        return cut_call(expansion, expr, name);
    }
    if (expr->kind == SQL_COLUMN) {
        return cut_reference(expansion, expr);
    }
    for (size_t i = 0; i < expr->arguments.count; i++) {
        if (!find_cuts(expansion, expr->arguments.items[i])) {
            return false;
        }
    }
    return true;
}

static int compare_cuts(const void *left, const void *right)
{
    const char *first = ((const struct cut *)left)->source.data;
    const char *second = ((const struct cut *)right)->source.data;

    return (first > second) - (first < second);
}

static bool expand(struct expansion expansion)
{
    struct metric *metric = expansion.metric;
    const struct sql_member *member =
        &expansion.model->statement->semantic->metrics.items[metric - expansion.model->metrics];
    const char *next = member->source.data;
    struct buffer formula = {0};

    if (!check_constructs(&expansion, member->expr) || !find_cuts(&expansion, member->expr)) {
        return false;
    }
    if (!expansion.cuts) {
        return refuse(&expansion, member->expr, "has no aggregate",
                      "Write one, such as count(*) or sum(amount).");
    }
    qsort(expansion.cuts, expansion.cut_count, sizeof *expansion.cuts, compare_cuts);
    for (size_t i = 0; i < expansion.cut_count && formula.length <= LONGEST_FORMULA; i++) {
        const struct cut *cut = &expansion.cuts[i];

        buffer_printf(&formula, "%.*s %s ", (int)(cut->source.data - next), next, cut->replacement);
        next = cut->source.data + cut->source.length;
    }
    buffer_append(&formula, next, (size_t)(member->source.data + member->source.length - next));
    bool fits = formula.length <= LONGEST_FORMULA;

    metric->formula = arena_printf(expansion.arena, "(%s)", buffer_text(&formula));
    buffer_free(&formula);
    return fits ||
           refuse(&expansion, member->expr, "is over 64 KB once its metrics are written out",
                  "Repeat fewer of them.");
}

/* The definition */

static const char *name_member(const struct model *model, const struct sql_member *member,
                               struct arena *arena, struct error *err)
{
    const char *name = sql_name_lower(&member->name, arena);

    if (strlen(name) > LONGEST_NAME || strpbrk(name, "#,") || !text_trim(slice_of(name)).length) {
        error_set(err, ERROR_INVALID, "\"%s\" cannot name a dimension or a metric", name);
        error_hint(err, "A name has 1 to %d bytes, with no comma or #.", LONGEST_NAME);
    } else if (model_find_dimension(model, name) < model->dimension_count ||
               model_find_metric(model, name) < model->metric_count) {
        error_set(err, ERROR_INVALID, "the name \"%s\" is given twice", name);
        error_hint(err, "Each dimension and metric needs its own.");
    } else {
        return name;
    }
    sql_locate(err, member->name.position);
    return NULL;
}

static bool list_members(struct model *model, struct arena *arena, struct error *err)
{
    const struct sql_members *dimensions = &model->statement->semantic->dimensions;
    const struct sql_members *metrics = &model->statement->semantic->metrics;

    model->dimensions = arena_alloc(arena, dimensions->count, sizeof *model->dimensions);
    model->metrics = arena_alloc(arena, metrics->count, sizeof *model->metrics);
    for (size_t i = 0; i < dimensions->count + metrics->count; i++) {
        const struct sql_member *member =
            i < dimensions->count ? &dimensions->items[i] : &metrics->items[i - dimensions->count];
        const char *name = name_member(model, member, arena, err);
        const char *text = arena_text(arena, member->source);

        if (!name) {
            return false;
        }
        if (i < dimensions->count) {
            model->dimensions[model->dimension_count++] =
                (struct dimension){.name = name, .text = text};
        } else {
            model->metrics[model->metric_count++] =
                (struct metric){.name = name,
                                .text = text,
                                .uses = arena_alloc(arena, MODEL_MOST_MEASURES, sizeof(bool))};
        }
    }
    return true;
}

struct model *model_build(const struct sql_statement *statement, struct arena *arena,
                          struct error *err)
{
    const struct sql_semantic *syntax = statement->semantic;
    struct model *model = arena_alloc(arena, 1, sizeof *model);

    model->statement = statement;
    model->name = sql_name_lower(&statement->name.parts[0], arena);
    model->from = arena_text(arena, syntax->from_source);
    model->where = syntax->where ? arena_text(arena, syntax->where->source) : NULL;
    bool is_well = semantic_options_read(statement, arena, &model->options, err) &&
                   list_members(model, arena, err);

    for (size_t i = 0; is_well && i < model->metric_count; i++) {
        is_well = model->metrics[i].formula ||
                  expand((struct expansion){model, &model->metrics[i], .arena = arena, .err = err});
    }
    return is_well ? model : NULL;
}

/* Facts */

static const char *copy_text(json_t *object, const char *key, struct arena *arena)
{
    return arena_string(arena, json_string_value(json_object_get(object, key)));
}

static void take_measure_facts(const struct model *model, struct measure *measure, json_t *facts,
                               struct arena *arena)
{
    json_t *identity = json_object_get(facts, "identity");

    measure->is_widened = json_is_true(json_object_get(facts, "widened"));
    if (!identity) {
        return;
    }
    measure->identity_count = json_array_size(identity);
    measure->identity = arena_alloc(arena, measure->identity_count + 1, sizeof *measure->identity);
    measure->fixes = arena_alloc(arena, model->dimension_count, sizeof *measure->fixes);
    for (size_t i = 0; i < measure->identity_count; i++) {
        measure->identity[i] = arena_string(arena, json_string_value(json_array_get(identity, i)));
    }
    for (size_t i = 0; i < model->dimension_count; i++) {
        measure->fixes[i] = json_is_true(json_array_get(json_object_get(facts, "fixes"), i));
    }
}

void model_take_facts(struct model *model, json_t *facts, struct arena *arena)
{
    for (size_t i = 0; i < model->dimension_count; i++) {
        json_t *own = json_array_get(json_object_get(facts, "dimensions"), i);

        model->dimensions[i].type = (enum type_id)json_integer_value(json_object_get(own, "id"));
        model->dimensions[i].type_name = copy_text(own, "type", arena);
    }
    for (size_t i = 0; i < model->measure_count; i++) {
        take_measure_facts(
            model, &model->measures[i],
            json_object_get(json_object_get(facts, "measures"), model->measures[i].identifier),
            arena);
    }
    for (size_t i = 0; i < model->metric_count; i++) {
        model->metrics[i].type_name =
            copy_text(json_array_get(json_object_get(facts, "metrics"), i), "type", arena);
    }
    model->cutover = copy_text(facts, "cutover", arena);
}
