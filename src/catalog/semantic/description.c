/* Semantic views as JSON, for SHOW, DESCRIBE and GET /v1/semantic. */
#include "base/clock.h"
#include "catalog/semantic/registry.h"

/* That of approx_count_distinct, as a share of the count. See expr/aggregates/sketch.c. */
#define SKETCH_ERROR "1%"

static json_t *describe_dimension(const struct dimension *dimension)
{
    json_t *grains = type_takes_grain(dimension->type) ? json_array() : NULL;

    for (enum grain grain = dimension->type == TYPE_DATE ? GRAIN_DAY : GRAIN_SECOND;
         grains && grain < GRAIN_COUNT; grain++) {
        json_array_append_new(grains, json_string(grain_name(grain)));
    }
    return json_pack("{ss ss? ss so*}", "name", dimension->name, "type", dimension->type_name,
                     "expression", dimension->text, "grains", grains);
}

static json_t *describe_metric(const struct model *model, const struct metric *metric)
{
    bool rolls_up = true;
    bool has_own_grain = false;
    bool is_estimate = false;

    for (size_t i = 0; i < model->measure_count; i++) {
        if (metric->uses[i]) {
            rolls_up &= model->measures[i].merger != NULL;
            has_own_grain |= model->measures[i].identity != NULL;
            is_estimate |= measure_is_sketch(&model->measures[i]);
        }
    }
    return json_pack("{ss ss? ss sb sb ss*}", "name", metric->name, "type", metric->type_name,
                     "expression", metric->text, "rolls_up", rolls_up, "own_grain", has_own_grain,
                     "standard_error", is_estimate ? SKETCH_ERROR : NULL);
}

static bool keeps_metric(const struct model *model, const struct outline *outline,
                         const struct metric *metric)
{
    for (size_t i = 0; i < model->measure_count; i++) {
        if (metric->uses[i] && !outline->keeping[i]) {
            return false;
        }
    }
    return true;
}

static void add_query(struct board *board, const struct model *model,
                      const struct running_query *query, json_t *list)
{
    struct reading reading;
    struct error unused;

    if (!board_read(board, query->name, &reading, &unused)) {
        return;
    }
    json_t *keys = json_array();
    json_t *metrics = json_array();

    for (size_t i = 0; i < query->outline.key_count; i++) {
        const struct slicing *key = &query->outline.keys[i];

        json_array_append_new(keys,
                              json_sprintf("%s%s%s%s%s", model->dimensions[key->dimension].name,
                                           key->grain ? "." : "", grain_name(key->grain),
                                           key->zone ? " in " : "", key->zone ? key->zone : ""));
    }
    for (size_t i = 0; i < model->metric_count; i++) {
        if (keeps_metric(model, &query->outline, &model->metrics[i])) {
            json_array_append_new(metrics, json_string(model->metrics[i].name));
        }
    }
    json_array_append_new(
        list, json_pack("{ss ss so so sI so sI}", "name", query->name, "state",
                        reading.is_asleep ? "suspended" : view_state_name(reading.state), "by",
                        keys, "metrics", metrics, "rows", (json_int_t)reading.row_count, "age_ms",
                        reading.state == VIEW_BACKFILLING ? json_null()
                                                          : json_integer(reading_lag_ms(&reading)),
                        "idle_ms", (json_int_t)(clock_wall_ms() - query->asked_ms)));
    reading_release(&reading);
}

static json_t *describe(struct catalog *catalog, const struct semantic_view *view)
{
    const struct model *model = view->model;
    const struct semantic_options *options = &model->options;
    json_t *dimensions = json_array();
    json_t *metrics = json_array();
    json_t *queries = json_array();
    struct arena arena = {0};

    for (size_t i = 0; i < model->dimension_count; i++) {
        json_array_append_new(dimensions, describe_dimension(&model->dimensions[i]));
    }
    for (size_t i = 0; i < model->metric_count; i++) {
        json_array_append_new(metrics, describe_metric(model, &model->metrics[i]));
    }
    for (const struct running_query *query = view->queries; query; query = query->next) {
        add_query(engine_board(catalog->engine), model, query, queries);
    }
    json_t *description = json_pack(
        "{ss so so so sI so sb ss}", "name", model->name, "dimensions", dimensions, "metrics",
        metrics, "queries", queries, "max_queries", (json_int_t)options->most_queries,
        "lifetime_ms", options->lifetime_ms ? json_integer(options->lifetime_ms) : json_null(),
        "active", hours_include(&options->hours, clock_wall_ms()), "statement",
        semantic_shown_text(model->statement, &arena));

    arena_free(&arena);
    return description;
}

json_t *semantics_describe(struct catalog *catalog, const char *name, struct error *err)
{
    pthread_mutex_lock(&catalog->semantics->lock);
    const struct semantic_view *view = registry_find(catalog->semantics, name, err);
    json_t *description = view ? describe(catalog, view) : NULL;

    pthread_mutex_unlock(&catalog->semantics->lock);
    return description;
}

json_t *semantics_describe_all(struct catalog *catalog)
{
    json_t *list = json_array();

    pthread_mutex_lock(&catalog->semantics->lock);
    for (const struct semantic_view *view = catalog->semantics->views; view; view = view->next) {
        json_array_append_new(list, describe(catalog, view));
    }
    pthread_mutex_unlock(&catalog->semantics->lock);
    return list;
}
