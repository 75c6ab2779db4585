#include "catalog/semantic/history.h"

#include <inttypes.h>

#include "catalog/semantic/batch_table.h"
#include "log/topics.h"
#include "sql/quoting.h"

/* The definition */

static bool read_cutover(struct probe *probe, json_t *facts, struct error *err)
{
    const struct model *model = probe->model;
    const struct semantic_options *options = &model->options;
    struct arena *arena = probe->draft.arena;
    const struct plan *plan = probe_plan_text(
        probe, arena_printf(arena, "SELECT %s FROM %s", options->cutover_column, model->from), err);
    const struct type *type = plan ? plan->columns[0].type : NULL;
    bool is_moment = type && (type->id == TYPE_TIMESTAMP || type->id == TYPE_TIMESTAMPTZ);
    struct value value = value_integer(0);
    struct buffer text = {0};

    if (type && !type_takes_grain(type->id) && !type_is_integer(type)) {
        error_set(err, ERROR_INVALID, "column \"%s\" is neither a time nor a whole number",
                  options->cutover_column);
    } else if (is_moment
                   ? grain_read_moment(options->cutover_time, options->zone, &value.integer, err)
                   : type &&
                         value_parse(type, slice_of(options->cutover_time), arena, &value, err)) {
        value_print(is_moment ? type_simple(TYPE_TIMESTAMP) : type, &value, &text);
        json_object_set_new(
            facts, "cutover",
            json_sprintf(type_is_integer(type) ? "%s" : "'%s'", buffer_text(&text)));
        buffer_free(&text);
        return true;
    }
    error_context(err, "in the cut-over");
    return false;
}

bool history_check_definition(struct probe *probe, json_t *facts, struct error *err)
{
    const struct semantic_options *options = &probe->model->options;
    const struct sql_from *from = probe->model->statement->semantic->from;

    if (!options->history) {
        return true;
    }
    bool is_stream = probe_names_stream(probe->draft.catalog, from, probe->draft.arena);

    if (is_stream && options->history == HISTORY_ALONE) {
        error_set(err, ERROR_INVALID, "a stream that follows a history needs a cut-over");
        error_hint(err, "Give cutover_column and cutover_time, or cutover_offsets.");
    } else if (!is_stream && options->history == HISTORY_ADDITIVE) {
        error_set(err, ERROR_INVALID, "with a cut-over, FROM must name one stream");
        error_hint(err, "Join other tables in the stream's own query, and in history_query.");
    } else if (from->kind != SQL_FROM_TABLE && warehouse_relation(options, probe->draft.arena)) {
        error_set(err, ERROR_INVALID,
                  "with history_query or history_table, FROM must be one name for it");
    } else {
        return !options->cutover_time || read_cutover(probe, facts, err);
    }
    sql_locate(err, from->position);
    return false;
}

/* SQL */

static const char *aliased(const struct model *model, const char *relation, struct arena *arena)
{
    const struct sql_from *from = model->statement->semantic->from;
    const struct sql_name *name =
        from->alias.text ? &from->alias : &from->table.parts[from->table.count - 1];

    return arena_printf(arena, "%s %s", relation,
                        name->quoted ? sql_quote_name(name->text, arena) : name->text);
}

/* NULL if all the warehouse's rows are history. */
static const char *condition_before(const struct model *model, struct arena *arena)
{
    const struct semantic_options *options = &model->options;
    const char *column = options->cutover_column;
    const char *condition = column ? arena_printf(arena, "%s IS NULL", column) : NULL;

    if (model->cutover) {
        return arena_printf(arena, "%s OR %s < %s", condition, column, model->cutover);
    }
    for (size_t i = 0; column && i < options->offset_count; i++) {
        condition =
            arena_printf(arena, "%s OR %s < %" PRId64, condition, column, options->offsets[i]);
        if (options->partition_column) {
            condition =
                arena_printf(arena, "%s AND %s = %zu", condition, options->partition_column, i);
        }
    }
    return condition;
}

static const char *select_in_warehouse(const struct model *model, const struct outline *outline,
                                       struct arena *arena, struct error *err)
{
    const struct semantic_options *options = &model->options;
    const char *relation = warehouse_relation(options, arena);
    struct outline_site site = {.from = relation ? aliased(model, relation, arena) : model->from,
                                .condition = condition_before(model, arena),
                                .dialect = warehouse_dialect(options->url),
                                .main_branch = options->history == HISTORY_ADDITIVE ? HISTORY_BRANCH
                                                                                    : MAIN_BRANCH};

    return outline_select(model, outline, &site, arena, err);
}

/* Checks */

static bool check_merging(const struct model *model, struct error *err)
{
    for (size_t i = 0; i < model->metric_count; i++) {
        for (size_t j = 0; j < model->measure_count; j++) {
            const struct measure *measure = &model->measures[j];

            if (model->metrics[i].uses[j] && !measure->merger) {
                error_set(err, ERROR_UNSUPPORTED, "metric \"%s\" cannot be merged with a history",
                          model->metrics[i].name);
                error_cause(err,
                            "%.*s of all the events does not follow from that of the earlier and "
                            "that of the later.",
                            SLICE_ARGUMENTS(measure->syntax->source));
                error_hint(err, "Use sums, counts, extremes and means, or expressions over them.");
                sql_locate(err, measure->syntax->position);
                return false;
            }
        }
    }
    return true;
}

/* NULL on failure. */
static const struct offset_range *read_ranges(struct probe *probe, size_t *count, struct error *err)
{
    struct log *log = probe->draft.catalog->log;
    int32_t partitions = 0;

    if (!topics_count_partitions(log, probe->topic, &partitions, err)) {
        return NULL;
    }
    struct offset_range *ranges =
        arena_alloc(probe->draft.arena, (size_t)partitions, sizeof *ranges);

    *count = (size_t)partitions;
    return topics_read_ranges(log, probe->topic, ranges, partitions, err) ? ranges : NULL;
}

/* A topic that lacks the offsets from which its events count would lose some, or repeat them. */
static bool check_topic(struct probe *probe, json_t *starts, struct error *err)
{
    size_t count = 0;
    const struct offset_range *ranges = read_ranges(probe, &count, err);

    for (size_t i = 0; ranges && i < json_array_size(starts); i++) {
        int64_t start = json_integer_value(json_array_get(starts, i));
        struct offset_range range = i < count ? ranges[i] : (struct offset_range){0};

        if (start < range.start || start > range.end) {
            error_set(err, ERROR_CONFLICT,
                      "partition %zu of topic \"%s\" does not hold the cut-over", i, probe->topic);
            error_cause(err,
                        "Its offsets run from %" PRId64 " to %" PRId64
                        ", and events count from %" PRId64 ".",
                        range.start, range.end, start);
            error_hint(err, "Define the semantic view with a cut-over that both the history and "
                            "the topic have.");
            return false;
        }
    }
    return ranges != NULL;
}

/* With a cut-over by time, any record that the topic now has may count. */
static bool note_starts(struct probe *probe, json_t *facts, struct error *err)
{
    const struct semantic_options *options = &probe->model->options;
    size_t count = 0;
    const struct offset_range *ranges = read_ranges(probe, &count, err);

    if (ranges && options->offsets && count != options->offset_count) {
        error_set(err, ERROR_INVALID,
                  "topic \"%s\" has %zu partitions, but cutover_offsets gives %zu", probe->topic,
                  count, options->offset_count);
        return false;
    }
    json_t *starts = json_array();

    for (size_t i = 0; ranges && i < count; i++) {
        json_array_append_new(
            starts, json_integer(options->offsets ? options->offsets[i] : ranges[i].start));
    }
    json_object_set_new(facts, HISTORY_STARTS_FACT, starts);
    return ranges && check_topic(probe, starts, err);
}

bool history_check_warehouse(struct probe *probe, json_t *facts, struct error *err)
{
    const struct model *model = probe->model;
    struct arena *arena = probe->draft.arena;
    struct outline whole = outline_empty(model, arena);

    if (!model->options.history) {
        return true;
    }
    if (model->options.history == HISTORY_ADDITIVE &&
        !(check_merging(model, err) && note_starts(probe, facts, err))) {
        return false;
    }
    for (size_t i = 0; i < model->dimension_count; i++) {
        outline_add_key(&whole, &(struct slicing){.dimension = i});
    }
    for (size_t i = 0; i < model->measure_count; i++) {
        whole.keeping[i] = KEEPS_RESULT;
    }
    const char *query = select_in_warehouse(model, &whole, arena, err);

    return query && warehouse_check(&probe->warehouse, query, err);
}

/* Tables */

/* Gives its path, and takes the record. A table that has the alias already is used as it is. */
static const char *provide_table(struct catalog *catalog, const char *alias, json_t *record,
                                 struct arena *arena, struct error *err)
{
    const char *path = arena_printf(arena, ALIAS_SCHEMA ".%s", alias);

    if (tables_with_alias(catalog, alias)) {
        json_decref(record);
        return path;
    }
    json_object_set_new(record, "alias", json_string(alias));
    struct table_entry *table = table_entry_open(catalog, entries_new_id(catalog), record, err);

    if (!table) {
        return NULL;
    }
    entries_put_table(catalog->batch, table);
    if (!entries_commit(catalog, catalog->batch, err)) {
        table_entry_destroy(table);
        return NULL;
    }
    tables_capture(catalog, table);
    return path;
}

static const char *provide_batch(struct probe *probe, const struct outline *outline,
                                 struct error *err)
{
    const struct model *model = probe->model;
    struct catalog *catalog = probe->draft.catalog;
    struct arena *arena = probe->draft.arena;
    const char *typed =
        outline_select(model, outline, &(struct outline_site){.from = model->from}, arena, err);
    const struct plan *plan = typed ? probe_plan_text(probe, typed, err) : NULL;
    const char *query = plan ? select_in_warehouse(model, outline, arena, err) : NULL;

    if (!query) {
        return NULL;
    }
    struct column *columns = arena_alloc(arena, plan->column_count, sizeof *columns);
    const char *alias = arena_printf(arena, "history_%u", entries_new_id(catalog));

    for (size_t i = 0; i < plan->column_count; i++) {
        columns[i] = (struct column){.name = plan->columns[i].name, .type = plan->columns[i].type};
    }
    struct table_schema schema = {"", ALIAS_SCHEMA, alias, columns,
                                  .column_count = plan->column_count};

    return provide_table(catalog, alias, batch_table_record(&model->options, query, &schema), arena,
                         err);
}

/* All the view's queries share one copy of the stream.
 */
static const char *select_from_stream(struct probe *probe, uint32_t id, json_t *starts,
                                      const struct outline *outline, struct error *err)
{
    const struct model *model = probe->model;
    const struct semantic_options *options = &model->options;
    struct catalog *catalog = probe->draft.catalog;
    struct arena *arena = probe->draft.arena;
    const char *alias = arena_printf(arena, "events_%u", id);

    json_object_set(probe->stream, "offsets", starts);
    const char *table = tables_with_alias(catalog, alias) || check_topic(probe, starts, err)
                            ? provide_table(catalog, alias, json_incref(probe->stream), arena, err)
                            : NULL;

    if (!table) {
        return NULL;
    }
    struct outline_site site = {
        .from = aliased(model, table, arena),
        .condition = model->cutover
                         ? arena_printf(arena, "%s >= %s", options->cutover_column, model->cutover)
                         : NULL};

    return outline_select(model, outline, &site, arena, err);
}

const char *history_prepare(struct catalog *catalog, const struct model *model, uint32_t id,
                            json_t *facts, const struct outline *outline, struct arena *arena,
                            struct error *err)
{
    if (!model->options.history) {
        return outline_select(model, outline, &(struct outline_site){.from = model->from}, arena,
                              err);
    }
    struct probe probe = probe_open(catalog, model, arena);
    const char *batch = provide_batch(&probe, outline, err);
    const char *select = batch ? arena_printf(arena, "SELECT * FROM %s", batch) : NULL;

    if (select && model->options.history == HISTORY_ADDITIVE) {
        const char *later = select_from_stream(
            &probe, id, json_object_get(facts, HISTORY_STARTS_FACT), outline, err);

        select = later ? arena_printf(arena, "%s UNION ALL %s", later, select) : NULL;
    }
    probe_close(&probe);
    return select;
}
