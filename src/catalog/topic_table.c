#include "catalog/topic_table.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "cache/stream/codec.h"
#include "cache/stream/streams.h"
#include "catalog/feeder.h"
#include "catalog/ksql/records.h"
#include "catalog/ksql/state.h"
#include "data/json_text.h"
#include "data/ksql_type.h"
#include "data/row.h"
#include "format/json_writer.h"
#include "log/follower.h"
#include "log/topics.h"

enum {
    RECORDS_IN_A_COMMIT = 4096,
    MOST_WAITING_RECORDS = 64, /* Of the feed. */
    BACKLOG_PAUSE_MS = 5,
    SETTLING_MS = 1000,
    SURVEY_MS = 5000, /* How often it looks for new partitions. */
    /* A follower that is cut off seems to be at its end, so on Kafka only goals give the lag. */
    KAFKA_SURVEY_MS = FEEDER_HEARTBEAT_MS - 100,
};

/* Whether the load has ended, and then each partition's position. */
static const char place_fact[] = "place";

struct topic_table {
    struct feeder feeder;
    const struct ksql_source *source;
    const struct table_schema *schema;
    struct codec codec;
    struct followed_topic topic;
    struct follower *follower;
    bool has_begun;
    bool is_loaded;

    struct offset_range *goals; /* NULL unless it is reading up to them. */
    uint64_t goal_ticket;
    uint64_t ticket; /* The last that it answered. */
    int64_t surveyed_ms;
    int64_t goals_ms; /* When they were asked for, on the wall clock. */
    int64_t as_of_ms;
    bool is_troubled;
    bool has_skipped;

    struct arena scratch;
    struct buffer bytes;
    char position[32];
};

json_t *topic_table_record(const struct object *source)
{
    return json_pack("{ss sI so}", "kind", TOPIC_TABLE_KIND, "of", (json_int_t)source->id, "source",
                     records_of_source(source->source));
}

const char *topic_table_source_name(const struct table_entry *table)
{
    return json_string_value(json_object_get(json_object_get(table->record, "source"), "name"));
}

bool topic_table_is_of(const struct table_entry *table, uint32_t source)
{
    return table->kind == TABLE_OF_TOPIC &&
           json_integer_value(json_object_get(table->record, "of")) == source;
}

/* Columns */

static size_t count_declared(const struct ksql_source *source)
{
    return source->key.column_count + source->value.column_count + source->header_count;
}

static struct column column_at(const struct ksql_source *source, size_t index)
{
    size_t keys = source->key.column_count;
    size_t values = keys + source->value.column_count;

    if (index >= count_declared(source)) {
        return (struct column){.name =
                                   index == count_declared(source) ? "WINDOWSTART" : "WINDOWEND",
                               .type = type_simple(TYPE_BIGINT)};
    }
    if (index >= values) {
        return source->headers[index - values].column;
    }
    return index < keys ? source->key.columns[index] : source->value.columns[index - keys];
}

static bool becomes_json(const struct type *type)
{
    const struct type *element = type->element;

    return type->id == TYPE_STRUCT || type->id == TYPE_MAP ||
           (element && (element->element || becomes_json(element)));
}

static const struct type *own_type(const struct type *type, struct arena *arena)
{
    if (becomes_json(type)) {
        return type_simple(TYPE_JSONB);
    }
    if (type->id == TYPE_ARRAY) {
        return ksql_type_array(own_type(type->element, arena), arena);
    }
    return type->id == TYPE_NUMERIC && type->has_modifier
               ? ksql_type_decimal(type->precision, type->scale, arena)
               : type_simple(type->id);
}

/* A name that ksqlDB's dialect needs no quotes for needs none in PostgreSQL's either. */
static const char *fold(const char *name, struct arena *arena)
{
    bool is_quoted = strpbrk(name, "abcdefghijklmnopqrstuvwxyz") != NULL;

    return is_quoted ? arena_string(arena, name)
                     : sql_name_lower(&(struct sql_name){.text = name}, arena);
}

const struct table_schema *topic_table_schema(const struct ksql_source *source, struct arena *arena)
{
    struct table_schema *schema = arena_alloc(arena, 1, sizeof *schema);
    size_t count = count_declared(source) + (source->window ? 2 : 0);
    struct column *columns = arena_alloc(arena, count, sizeof *columns);
    size_t *key = arena_alloc(arena, count, sizeof *key);
    size_t key_count = 0;

    for (size_t i = 0; i < count; i++) {
        struct column column = column_at(source, i);

        columns[i] =
            (struct column){.name = fold(column.name, arena), .type = own_type(column.type, arena)};
        if (source->is_table && (i < source->key.column_count || i >= count_declared(source))) {
            key[key_count++] = i;
        }
    }
    *schema = (struct table_schema){"",
                                    "public",
                                    fold(source->name, arena),
                                    columns,
                                    count,
                                    .identity = {key, key_count},
                                    .primary_key = {key, key_count}};
    return schema;
}

/* Records */

static bool convert(struct topic_table *table, const struct type *type, struct value *value,
                    struct error *err)
{
    if (value_is_null(value) || !becomes_json(type)) {
        return true;
    }
    table->bytes.length = 0;
    json_write_value(type, value, &table->bytes);
    return json_text_parse(type_simple(TYPE_JSONB),
                           arena_copy(&table->scratch, buffer_slice(&table->bytes)),
                           &table->scratch, value, err);
}

static bool encode_row(struct topic_table *table, const struct event *event, struct error *err)
{
    const struct ksql_source *source = table->source;
    size_t declared = count_declared(source);
    struct value *row = arena_alloc(&table->scratch, declared + 2, sizeof *row);

    for (size_t i = 0; i < (event->row ? declared : source->key.column_count); i++) {
        row[i] = event->row ? event->row[i] : event->key[i];
        if (!convert(table, column_at(source, i).type, &row[i], err)) {
            return false;
        }
    }
    row[declared] = value_integer(event->window_start_ms);
    row[declared + 1] = value_integer(event->window_end_ms);
    table->bytes.length = 0;
    row_encode(row, table->schema->column_count, &table->bytes);
    return true;
}

static void write_change(struct topic_table *table, bool is_deletion)
{
    struct feed_entry entry = {.table = table->feeder.id, .data = buffer_slice(&table->bytes)};

    entry.kind = table->source->is_table ? FEED_UPSERT
                 : table->is_loaded      ? FEED_INSERT
                                         : FEED_LOAD_ROW;
    feed_writer_change(table->feeder.writer, &entry);
    /* A tombstone may name a key that has no row, and a deletion may not. */
    if (is_deletion) {
        entry.kind = FEED_DELETE;
        entry.old_row = entry.data;
        feed_writer_change(table->feeder.writer, &entry);
    }
}

/* False if it must be read again later. */
static bool take_record(struct topic_table *table, const struct topic_record *record,
                        struct error *err)
{
    struct event event;

    arena_reset(&table->scratch);
    if (codec_read(&table->codec, record, &table->scratch, &event, err)) {
        if (table->source->is_table ? !event.key : !event.row) {
            return true;
        }
        if (encode_row(table, &event, err)) {
            write_change(table, !event.row);
            return true;
        }
    }
    if (err->code != ERROR_DATA) {
        table->topic.positions[record->partition] = (int64_t)record->record.offset;
        return false;
    }
    if (!table->has_skipped) {
        logger_write(LOGGER_WARNING,
                     "views skip the records of topic \"%s\" that cannot be read. The first is at "
                     "offset %" PRIu64 " of partition %d",
                     record->topic, record->record.offset, record->partition);
    }
    table->has_skipped = true;
    return true;
}

/* Reading */

static struct offset_range *read_ranges(struct log *log, const char *topic, int32_t *count,
                                        struct error *err)
{
    if (!topics_count_partitions(log, topic, count, err)) {
        return NULL;
    }
    struct offset_range *ranges = memory_alloc((size_t)*count, sizeof *ranges);

    if (!topics_read_ranges(log, topic, ranges, *count, err)) {
        free(ranges);
        return NULL;
    }
    return ranges;
}

uint64_t topic_table_count(struct catalog *catalog, const struct ksql_source *source)
{
    int32_t count;
    struct error unused;
    struct offset_range *ranges = read_ranges(catalog->log, source->topic, &count, &unused);
    uint64_t total = 0;

    for (int32_t i = 0; ranges && i < count; i++) {
        total += (uint64_t)(ranges[i].end - ranges[i].start);
    }
    free(ranges);
    return total;
}

static void close_follower(struct topic_table *table)
{
    if (table->follower) {
        follower_close(table->follower);
        table->follower = NULL;
    }
}

/* A position that the topic does not have is of records, or of a topic, that were deleted. */
static bool set_goals(struct topic_table *table, struct error *err)
{
    struct followed_topic *topic = &table->topic;
    int32_t count;

    table->goals_ms = clock_wall_ms();
    table->goals = read_ranges(table->feeder.catalog->log, topic->name, &count, err);
    if (!table->goals) {
        return false;
    }
    if (count != topic->partition_count) {
        close_follower(table);
        topic->positions = memory_resize(topic->positions, (size_t)count, sizeof *topic->positions);
    }
    for (int32_t i = 0; i < count; i++) {
        if (i >= topic->partition_count || topic->positions[i] < table->goals[i].start ||
            topic->positions[i] > table->goals[i].end) {
            close_follower(table);
            topic->positions[i] = table->goals[i].start;
        }
    }
    topic->partition_count = count;
    table->surveyed_ms = clock_steady_ms();
    return true;
}

static bool prepare(struct topic_table *table, uint64_t ticket, struct error *err)
{
    struct catalog *catalog = table->feeder.catalog;
    int64_t survey_ms = log_outlives_store(catalog->log) ? KAFKA_SURVEY_MS : SURVEY_MS;
    struct error unsettled;

    /* Queries may have yet to write what was acknowledged before the barrier. */
    if (!table->goals && ticket > table->ticket &&
        streams_settle(catalog->ksql->streams, SETTLING_MS, &unsettled)) {
        table->goal_ticket = ticket;
    }
    if (!table->goals &&
        (table->goal_ticket > table->ticket || !table->follower ||
         clock_steady_ms() - table->surveyed_ms > survey_ms) &&
        !set_goals(table, err)) {
        return false;
    }
    if (!table->follower) {
        table->follower = follower_open(catalog->log,
                                        &(struct follower_spec){.topics = &table->topic,
                                                                .topic_count = 1,
                                                                .wake = feeder_wake,
                                                                .context = &table->feeder},
                                        err);
    }
    return table->follower != NULL;
}

static bool has_reached_goals(const struct topic_table *table)
{
    for (int32_t i = 0; table->goals && i < table->topic.partition_count; i++) {
        if (table->topic.positions[i] < table->goals[i].end) {
            return false;
        }
    }
    return table->goals != NULL;
}

static void note_place(struct topic_table *table)
{
    int64_t consumed = 0;

    table->bytes.length = 0;
    buffer_append_byte(&table->bytes, table->is_loaded);
    for (int32_t i = 0; i < table->topic.partition_count; i++) {
        buffer_append_signed(&table->bytes, table->topic.positions[i]);
        consumed += table->topic.positions[i];
    }
    snprintf(table->position, sizeof table->position, "%" PRId64, consumed);
}

/* STORE_FOUND means that there may be more. */
static enum store_result read_some(struct topic_table *table, struct error *err)
{
    struct feeder *feeder = &table->feeder;
    enum store_result result = STORE_FOUND;
    bool has_news = !table->has_begun;
    int64_t started_ms = clock_wall_ms();
    struct topic_record record;
    size_t topic;

    feed_writer_begin(feeder->writer, 0);
    if (!table->has_begun) {
        feeder_begin_load(feeder, feeder->id, table->schema, 0);
        table->has_begun = true;
    }
    for (size_t i = 0; i < RECORDS_IN_A_COMMIT && result == STORE_FOUND; i++) {
        result = follower_next(table->follower, &topic, &record, err);
        has_news |= result == STORE_FOUND;
        result = result == STORE_FOUND && !take_record(table, &record, err) ? STORE_FAILED : result;
    }
    if (!table->is_loaded && has_reached_goals(table)) {
        feed_writer_change(feeder->writer,
                           &(struct feed_entry){.kind = FEED_LOAD_END, .table = feeder->id});
        table->is_loaded = true;
        has_news = true;
    }
    if (log_outlives_store(feeder->catalog->log)) {
        table->as_of_ms = has_reached_goals(table) ? table->goals_ms : table->as_of_ms;
    } else if (result == STORE_MISSING && follower_is_at_end(table->follower)) {
        table->as_of_ms = started_ms;
    }
    note_place(table);
    if (has_news) {
        feeder_remember(feeder, place_fact, buffer_slice(&table->bytes));
    }
    return has_news && !feeder_commit(feeder, table->position, table->as_of_ms, err) ? STORE_FAILED
                                                                                     : result;
}

static int64_t beat(struct feeder *feeder, uint64_t ticket)
{
    struct topic_table *table = (struct topic_table *)feeder;
    struct error err;

    if (feeder_is_ahead(feeder, MOST_WAITING_RECORDS)) {
        return BACKLOG_PAUSE_MS;
    }
    enum store_result result = prepare(table, ticket, &err) ? read_some(table, &err) : STORE_FAILED;
    bool has_reached = result != STORE_FAILED && has_reached_goals(table);

    if (has_reached || result == STORE_FAILED) {
        free(table->goals);
        table->goals = NULL;
    }
    if (result == STORE_FAILED) {
        error_context(&err, "views cannot read \"%s\"", table->source->name);
        logger_report(table->is_troubled ? LOGGER_DEBUG : LOGGER_WARNING, &err);
        close_follower(table);
        table->is_troubled = true;
        return FEEDER_HEARTBEAT_MS;
    }
    table->is_troubled = false;
    table->ticket = has_reached ? table->goal_ticket : table->ticket;
    if (has_reached || result == STORE_MISSING) {
        feeder_report(feeder, table->position, table->as_of_ms, table->ticket);
    }
    return result == STORE_FOUND || (has_reached && ticket > table->ticket) ? 0
                                                                            : FEEDER_HEARTBEAT_MS;
}

static void destroy(struct feeder *feeder)
{
    struct topic_table *table = (struct topic_table *)feeder;

    close_follower(table);
    codec_close(&table->codec);
    free(table->topic.positions);
    free(table->goals);
    arena_free(&table->scratch);
    buffer_free(&table->bytes);
    free(table);
}

static void restore(struct topic_table *table, json_t *offsets)
{
    struct followed_topic *topic = &table->topic;

    table->has_begun = feed_writer_recall(table->feeder.writer, place_fact, &table->bytes);
    struct decoder place = {.rest = buffer_slice(&table->bytes)};

    table->is_loaded = decode_byte(&place);
    topic->positions =
        memory_alloc(place.rest.length + json_array_size(offsets) + 1, sizeof *topic->positions);
    for (size_t i = 0; !table->has_begun && i < json_array_size(offsets); i++) {
        topic->positions[topic->partition_count++] = json_integer_value(json_array_get(offsets, i));
    }
    while (place.rest.length) {
        topic->positions[topic->partition_count++] = decode_signed(&place);
    }
}

bool topic_table_open(struct catalog *catalog, struct table_entry *entry, struct error *err)
{
    static const struct feeder_class class = {
        .thread_name = "topic table", .beat = beat, .destroy = destroy};
    const struct ksql_source *source =
        records_read_source(json_object_get(entry->record, "source"), &entry->arena, err);

    if (!source) {
        return false;
    }
    struct topic_table *table = memory_alloc(1, sizeof *table);

    table->source = source;
    table->schema = topic_table_schema(source, &entry->arena);
    table->topic.name = source->topic;
    codec_open(&table->codec, source, catalog->ksql->settings->registry);
    if (!feeder_open(&table->feeder, &class, catalog, entry->id, err)) {
        return false;
    }
    restore(table, json_object_get(entry->record, "offsets"));
    entry->schema = table->schema;
    entry->feeder = &table->feeder;
    return true;
}
