/*
 * Which queries can serve a request.
 *
 * A key of a query is *pinned* if the request groups by it as it is, or asks for one value of it.
 * If all are, each group of the answer is one of the query's. A measure is rolled up across the
 * others where its results can be merged. Where they cannot, the query keeps its inputs.
 */
#include "catalog/semantic/recipe.h"
#include "sql/quoting.h"

static bool is_pinned(const struct recipe *recipe, const struct slicing *key)
{
    for (size_t i = 0; i < recipe->group_count; i++) {
        if (slicing_equal(&recipe->cuttings[i].slicing, key)) {
            return true;
        }
    }
    for (size_t i = 0; i < recipe->condition_count; i++) {
        const struct condition *condition = &recipe->conditions[i];
        const char *comparison = condition->test.comparison;

        if (!condition->is_on_field && !condition->test.is_negated &&
            (strcmp(comparison, "=") == 0 || strcmp(comparison, "is null") == 0) &&
            slicing_equal(&recipe->cuttings[condition->place].slicing, key)) {
            return true;
        }
    }
    return false;
}

static bool results_suffice(const struct recipe *recipe, const struct measure *measure,
                            const struct outline *outline)
{
    for (size_t i = 0; i < outline->key_count; i++) {
        const struct slicing *key = &outline->keys[i];

        if (!(measure->merger && (!measure->identity || measure->fixes[key->dimension])) &&
            !is_pinned(recipe, key)) {
            return false;
        }
    }
    return true;
}

static struct outline with_keys(const struct model *model, const struct recipe *recipe,
                                struct arena *arena)
{
    struct outline outline = outline_empty(model, arena);

    for (size_t i = 0; i < recipe->cutting_count; i++) {
        outline_add_key(&outline, &recipe->cuttings[i].slicing);
    }
    return outline;
}

bool recipe_outline(const struct model *model, const struct recipe *recipe, struct arena *arena,
                    struct outline *out, struct error *err)
{
    *out = with_keys(model, recipe, arena);
    for (size_t i = 0; i < model->measure_count; i++) {
        const struct measure *measure = &model->measures[i];

        if (recipe->needs[i] || measure_is_plain(measure)) {
            out->keeping[i] = results_suffice(recipe, measure, out) ? KEEPS_RESULT : KEEPS_INPUTS;
        }
        if (out->keeping[i] == KEEPS_INPUTS && model->options.history) {
            error_set(err, ERROR_UNSUPPORTED, "%.*s cannot be computed under these filters",
                      SLICE_ARGUMENTS(measure->syntax->source));
            error_cause(
                err, "It cannot be merged across groups, and the history's rows are not copied.");
            error_hint(err, "Filter by one value, or ask for the filtered dimension too.");
            return false;
        }
    }
    return true;
}

enum fitness recipe_fitness(const struct model *model, const struct recipe *recipe,
                            const struct outline *outline, struct arena *arena)
{
    for (size_t i = 0; i < recipe->cutting_count; i++) {
        const struct slicing *key = outline_key(outline, recipe->cuttings[i].slicing.dimension);

        if (!key || !slicing_divides(key, &recipe->cuttings[i].slicing)) {
            return FITS_NOT;
        }
    }
    struct outline needed = with_keys(model, recipe, arena);
    bool is_exact = needed.key_count == outline->key_count;

    for (size_t i = 0; is_exact && i < needed.key_count; i++) {
        is_exact = slicing_equal(&needed.keys[i], &outline->keys[i]);
    }
    for (size_t i = 0; i < model->measure_count; i++) {
        bool serves =
            outline->keeping[i] == KEEPS_INPUTS
                ? is_exact
                : outline->keeping[i] && results_suffice(recipe, &model->measures[i], outline);

        if (recipe->needs[i] && !serves) {
            return FITS_NOT;
        }
    }
    return is_exact ? FITS_EXACTLY : FITS_FINER;
}

static void describe_inputs(const struct model *model, size_t index, struct arena *arena,
                            struct ingredient *out)
{
    const struct measure *measure = &model->measures[index];
    size_t count = measure_inputs(measure, arena).count;
    const char **inputs = arena_alloc(arena, count + 1, sizeof *inputs);

    for (size_t i = 0; i < count; i++) {
        inputs[i] = sql_quote_name(outline_input_column(measure->leader, i, arena), arena);
    }
    out->method = METHOD_COMPUTE;
    out->is_sketch = measure_is_sketch(measure) && count > 0;
    out->function = out->is_sketch ? arena_printf(arena, "count(DISTINCT %s)", inputs[0])
                                   : measure_call(measure, inputs, arena);
    out->rows_column = outline_rows_column(model, measure->leader, arena);
    out->identity = measure->identity
                        ? arena_alloc(arena, measure->identity_count + 1, sizeof *out->identity)
                        : NULL;
    for (; out->identity && out->identity_count < measure->identity_count; out->identity_count++) {
        out->identity[out->identity_count] =
            outline_identity_column(measure->leader, out->identity_count, arena);
    }
}

static void add_ingredients(const struct model *model, struct recipe *recipe,
                            const struct outline *outline, struct arena *arena)
{
    bool merges = !recipe->is_direct || model->options.history == HISTORY_ADDITIVE;

    recipe->ingredients = arena_alloc(arena, model->measure_count, sizeof *recipe->ingredients);
    for (size_t i = 0; i < model->measure_count; i++) {
        if (!recipe->needs[i]) {
            continue;
        }
        struct ingredient *ingredient = &recipe->ingredients[recipe->ingredient_count++];

        *ingredient = (struct ingredient){.column = measure_column(i, arena),
                                          .branch = outline_branch(model, outline, i),
                                          .method = merges ? METHOD_MERGE : METHOD_TAKE,
                                          .function = model->measures[i].merger,
                                          .is_count = measure_is_count(&model->measures[i])};
        if (outline->keeping[i] == KEEPS_INPUTS) {
            describe_inputs(model, i, arena, ingredient);
        }
    }
}

static const char *explain(const struct recipe *recipe, const char *crossed, struct arena *arena)
{
    bool computes = false;

    for (size_t i = 0; i < recipe->ingredient_count; i++) {
        computes |= recipe->ingredients[i].method == METHOD_COMPUTE;
    }
    if (computes) {
        return "It groups by the dimensions and the filters that the request has. It keeps the "
               "inputs of "
               "a metric that cannot be rolled up, and that metric is computed from those that "
               "pass.";
    }
    return recipe->is_direct
               ? "It groups by the dimensions and the filters that the request has, and keeps its "
                 "metrics."
               : arena_printf(
                     arena,
                     "It is finer, and the request's metrics can be rolled up exactly across %s.",
                     crossed);
}

void recipe_fit(const struct model *model, struct recipe *recipe, const struct outline *outline,
                struct arena *arena)
{
    const char *crossed = "";
    struct error unused;

    for (size_t i = 0; i < outline->key_count; i++) {
        const struct slicing *key = &outline->keys[i];

        if (!is_pinned(recipe, key)) {
            crossed = arena_printf(arena, "%s%s%s%s%s", crossed, *crossed ? ", " : "",
                                   model->dimensions[key->dimension].name, key->grain ? "." : "",
                                   grain_name(key->grain));
        }
    }
    recipe->is_direct = !*crossed;
    for (size_t i = 0; i < recipe->cutting_count; i++) {
        struct cutting *cutting = &recipe->cuttings[i];
        size_t dimension = cutting->slicing.dimension;

        if (!slicing_equal(outline_key(outline, dimension), &cutting->slicing)) {
            cutting->text =
                slicing_sql(&cutting->slicing, sql_quote_name(cutting->column, arena),
                            model->dimensions[dimension].type, JDBC_POSTGRES, arena, &unused);
        }
    }
    add_ingredients(model, recipe, outline, arena);
    recipe->reason = explain(recipe, crossed, arena);
}
