/* Appends rows to the topic of a stream or table. */
#include "base/clock.h"
#include "cache/stream/codec.h"
#include "catalog/ksql/records.h"
#include "catalog/ksql/requests.h"
#include "catalog/ksql/runners.h"
#include "log/topics.h"

static const struct object *find_target(const struct metastore *metastore, const char *name,
                                        json_t *properties, struct arena *arena, struct error *err)
{
    const struct object *target = metastore_find(metastore, OBJECT_SOURCE, name);
    const char *allowed =
        json_string_value(json_object_get(properties, "ksql.insert.into.values.enabled"));

    if (allowed && strcmp(allowed, "false") == 0) {
        error_set(err, ERROR_INVALID, "The server has disabled INSERT INTO ... VALUES.");
        error_hint(err, "Set ksql.insert.into.values.enabled to true.");
    } else if (!target) {
        resolver_refuse_unknown(
            metastore, name,
            arena_printf(arena, "Cannot insert values into an unknown stream/table: `%s`", name),
            err);
    } else if (target->source->is_read_only) {
        error_set(err, ERROR_INVALID, "Cannot insert values into read-only %s: %s",
                  source_kind(target->source), name);
    } else if (target->source->window) {
        error_set(err, ERROR_INVALID, "Cannot insert values into windowed stream/table: %s", name);
    } else {
        return target;
    }
    return NULL;
}

const struct ksql_source *catalog_find_target(struct catalog *catalog, const char *name,
                                              struct arena *arena, struct error *err)
{
    struct metastore *metastore = ksql_state_read(catalog->ksql);
    const char *folded = sql_parse_identifier(name, arena, err);
    const struct object *target = find_target(metastore, folded ? folded : name,
                                              catalog->ksql->settings->properties, arena, err);
    const struct ksql_source *source =
        target ? records_read_source(json_object_get(target->record, "source"), arena, err) : NULL;

    metastore_release(metastore);
    return source;
}

static bool check_row(const struct ksql_source *target, const struct value *row, struct error *err)
{
    const struct value *time = &row[source_pseudocolumn(target, PSEUDO_ROWTIME)];

    for (size_t i = 0; target->is_table && i < target->key.column_count; i++) {
        if (value_is_null(&row[i])) {
            error_set(err, ERROR_INVALID,
                      "Value for primary key column(s) %s is required for tables",
                      target->key.columns[i].name);
            return false;
        }
    }
    if (!value_is_null(time) && time->integer < 0) {
        error_set(err, ERROR_INVALID, "ROWTIME cannot be negative");
        return false;
    }
    return true;
}

static struct slice keep(struct slice bytes, struct arena *arena)
{
    return bytes.data ? (struct slice){arena_text(arena, bytes), bytes.length} : bytes;
}

static bool encode_row(struct codec *codec, const struct value *row, struct arena *arena,
                       struct topic_record *out, struct error *err)
{
    const struct ksql_source *target = codec->source;
    const struct value *time = &row[source_pseudocolumn(target, PSEUDO_ROWTIME)];
    struct event event = {.key = target->key.column_count ? row : NULL,
                          .row = row + target->key.column_count,
                          .time_ms = value_is_null(time) ? clock_wall_ms() : time->integer};

    if (!check_row(target, row, err) || !codec_write(codec, &event, out, err)) {
        return false;
    }
    out->record.key = keep(out->record.key, arena);
    out->record.value = keep(out->record.value, arena);
    return true;
}

bool catalog_insert_rows(struct catalog *catalog, const struct ksql_source *target,
                         const struct value *const *rows, size_t count, struct error *err)
{
    struct arena arena = {0};
    struct topic_record *records = arena_alloc(&arena, count, sizeof *records);
    struct codec codec;

    codec_open(&codec, target, catalog->ksql->settings->registry);

    bool is_well = codec_prepare_writing(&codec, err);

    for (size_t i = 0; is_well && i < count; i++) {
        is_well = encode_row(&codec, rows[i], &arena, &records[i], err);
    }
    is_well = is_well && topics_append(catalog->log, target->topic, records, count, err);
    if (!is_well) {
        error_context(err, "Failed to insert values into '%s'", target->name);
    }
    codec_close(&codec);
    arena_free(&arena);
    return is_well;
}

json_t *run_insert_values(struct execution *execution)
{
    struct session *session = execution->session;
    struct resolver resolver = execution_resolver(execution, false);
    struct ksql_planner planner = resolver_planner(&resolver, execution->properties);
    const struct object *target =
        find_target(execution->metastore, execution_name(execution), execution->properties,
                    &execution->arena, execution->err);

    if (!target) {
        return execution_locate_failure(execution);
    }
    const struct value *row =
        ksql_plan_row(&planner, execution->statement, target->source, execution->err);

    if (!row || !check_row(target->source, row, execution->err)) {
        return NULL;
    }
    /* A start-up script fills only what it has just created, so a restart repeats no row. */
    if (session->is_rehearsal ||
        (session->is_start_up && !json_object_get(session->new_sources, target->name))) {
        return json_null();
    }
    session->has_made_work = true;
    return catalog_insert_rows(execution->catalog, target->source, &row, 1, execution->err)
               ? json_null()
               : NULL;
}
