#include "debezium/emitter.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"
#include "debezium/names.h"
#include "debezium/rows.h"
#include "format/record/workspace.h"

#define COMMON_NAME(name) "io.debezium.connector.common." name
#define TEXT_SCHEMA debezium_schema(WEIR_DATUM_STRING, false)
#define LONG_SCHEMA debezium_schema(WEIR_DATUM_INT64, false)

enum {
    PACE_CREDIT_MS = 100
};

enum envelope_field {
    BEFORE,
    AFTER,
    SOURCE,
    TRANSACTION,
    OPERATION,
    TIME_MS,
    TIME_US,
    TIME_NS
};

static const char *const context_names[CONTEXT_HEADER_COUNT] = {
    "__debezium.context.connectorLogicalName", "__debezium.context.taskId",
    "__debezium.context.connectorName", "__debezium.context.runId"};

/* Kept, for what every event has. */
struct constants {
    const struct weir_schema *source;
    const struct weir_schema *transaction;
    struct weir_header headers[CONTEXT_HEADER_COUNT];
};

static struct weir_datum text(const char *value)
{
    return value ? datum_string(slice_of(value)) : DATUM_NULL;
}

static struct weir_datum int64(int64_t number)
{
    return datum_integer(WEIR_DATUM_INT64, number);
}

static struct arena *batch_arena(const struct debezium_emitter *emitter)
{
    return workspace_arena(emitter->host->workspace);
}

/* Setting up */

static void skip(char *skipped, char operation, bool skips)
{
    char *place = strchr(skipped, operation);

    if (skips && !place) {
        skipped[strlen(skipped)] = operation;
    } else if (!skips && place) {
        memmove(place, place + 1, strlen(place));
    }
}

static bool read_skipped(const struct debezium_config *config, char *skipped, struct error *err)
{
    for (size_t i = 0; i < config->skipped_operations.count; i++) {
        const char *item = config->skipped_operations.items[i];

        if (strlen(item) == 1 && strchr("cudt", item[0])) {
            skip(skipped, item[0], true);
        } else if (strcasecmp(item, "none") != 0) {
            error_set(err, ERROR_CONFIG, "invalid item \"%s\" in \"skipped.operations\"", item);
            error_hint(err, "Give some of c, u, d and t, or none.");
            return false;
        }
    }
    if (config->truncate_mode) {
        skip(skipped, 't', strcmp(config->truncate_mode, "skip") == 0);
    }
    return true;
}

static bool check_channels(const struct debezium_config *config, struct error *err)
{
    for (size_t i = 0; i < config->signal_channels.count; i++) {
        if (strcmp(config->signal_channels.items[i], "source") != 0) {
            error_set(err, ERROR_CONFIG, "\"signal.enabled.channels\" cannot have \"%s\"",
                      config->signal_channels.items[i]);
            error_hint(err, "Insert signals into the table that signal.data.collection names.");
            return false;
        }
    }
    return true;
}

bool debezium_check_config(const struct debezium_selection *selection, struct error *err)
{
    struct debezium_style style = {0};
    char skipped[sizeof "cudt"] = "";
    bool is_valid = debezium_check_topics(selection->config, err) &&
                    read_skipped(selection->config, skipped, err) &&
                    check_channels(selection->config, err) &&
                    debezium_style_init(&style, selection, NULL, err);

    debezium_style_free(&style);
    return is_valid;
}

static struct weir_schema make_source_schema(const struct debezium_flavor *flavor,
                                             struct arena *arena)
{
    struct weir_schema *snapshot = arena_alloc(arena, 1, sizeof *snapshot);
    const struct weir_field common[] = {
        {"version", TEXT_SCHEMA},
        {"connector", TEXT_SCHEMA},
        {"name", TEXT_SCHEMA},
        {"ts_ms", LONG_SCHEMA},
        {"snapshot", snapshot},
        {"db", TEXT_SCHEMA},
        {"sequence", debezium_schema(WEIR_DATUM_STRING, true)},
        {"ts_us", debezium_schema(WEIR_DATUM_INT64, true)},
        {"ts_ns", debezium_schema(WEIR_DATUM_INT64, true)},
        {"schema", TEXT_SCHEMA},
    };
    size_t count = COUNT_OF(common) - !flavor->has_schemas;
    struct weir_field *fields =
        arena_alloc(arena, count + 1 + flavor->source_field_count, sizeof *fields);

    *snapshot = debezium_enum("io.debezium.data.Enum",
                              "true,first,first_in_data_collection,last_in_data_collection,last,"
                              "false,incremental",
                              arena)
                    .schema;
    snapshot->optional = true;
    snapshot->default_value = text("false");
    memcpy(fields, common, count * sizeof *fields);
    fields[count++] =
        (struct weir_field){"table", debezium_schema(WEIR_DATUM_STRING, !flavor->has_schemas)};
    memcpy(fields + count, flavor->source_fields, flavor->source_field_count * sizeof *fields);
    return debezium_struct(flavor->source_name, fields, count + flavor->source_field_count);
}

/* A UUID of version 7, which sorts by time. */
static const char *make_run_id(struct arena *arena)
{
    uint64_t now_ms = (uint64_t)clock_wall_ms();

    return arena_printf(arena, "%08" PRIx64 "-%04" PRIx64 "-7%03x-%04x-%04x%08x", now_ms >> 16,
                        now_ms & 0xffff, arc4random_uniform(0x1000),
                        0x8000 + arc4random_uniform(0x4000), arc4random_uniform(0x10000),
                        arc4random());
}

struct weir_datum debezium_private_partition(const struct debezium_config *config, const char *name,
                                             struct arena *arena)
{
    struct weir_entry *entries = arena_alloc(arena, 2, sizeof *entries);

    entries[0] = (struct weir_entry){text("server"), text(config->topic_prefix)};
    entries[1] = (struct weir_entry){text("weir"), text(arena_string(arena, name))};
    return datum_map(entries, name ? 2 : 1);
}

bool debezium_emitter_init(struct debezium_emitter *emitter,
                           const struct debezium_selection *selection,
                           const struct debezium_flavor *flavor, struct weir_task_host *host,
                           struct error *err)
{
    const struct debezium_config *config = selection->config;
    struct arena *arena = &emitter->style.arena;

    emitter->config = config;
    emitter->flavor = flavor;
    emitter->host = host;
    emitter->partition = debezium_private_partition(config, NULL, arena);
    emitter->style.has_schemas = flavor->has_schemas;
    emitter->style.source_schema = make_source_schema(flavor, arena);
    /* Memos go by the style's address, which an earlier run of this task may have had. */
    emitter->style.table_count = (uint64_t)arc4random() << 32;
    emitter->transaction_topic = debezium_transaction_topic(config, arena);
    emitter->heartbeat_topic = debezium_heartbeat_topic(config, arena);
    emitter->context_values[0] = config->topic_prefix;
    emitter->context_values[1] = "0";
    emitter->context_values[2] = flavor->connector;
    emitter->context_values[3] = make_run_id(arena);
    return debezium_check_config(selection, err) && read_skipped(config, emitter->skipped, err) &&
           debezium_style_init(&emitter->style, selection, host, err);
}

static void forget_counts(struct debezium_emitter *emitter)
{
    while (emitter->counted_tables > 0) {
        free(emitter->counts[--emitter->counted_tables].id);
    }
    emitter->event_count = 0;
}

void debezium_emitter_free(struct debezium_emitter *emitter)
{
    forget_counts(emitter);
    free(emitter->counts);
    debezium_style_free(&emitter->style);
}

/* Parts of records */

static const struct constants *constants_of(struct debezium_emitter *emitter)
{
    struct weir_workspace *workspace = emitter->host->workspace;
    const char *run_id = emitter->context_values[3];
    void **memo = workspace->memo(workspace, context_names, run_id, strlen(run_id));

    if (*memo) {
        return *memo;
    }
    struct constants *constants = workspace->allocate_kept(workspace, 1, sizeof *constants);

    constants->source = workspace->keep_schema(workspace, &emitter->style.source_schema);
    constants->transaction = workspace->keep_schema(workspace, &debezium_transaction_block);
    for (size_t i = 0; i < CONTEXT_HEADER_COUNT; i++) {
        constants->headers[i] =
            (struct weir_header){context_names[i], workspace->keep_schema(workspace, TEXT_SCHEMA),
                                 text(emitter->context_values[i])};
    }
    *memo = constants;
    return constants;
}

struct weir_datum debezium_source_block(struct debezium_emitter *emitter,
                                        const struct debezium_origin *origin, const char *namespace,
                                        const char *table)
{
    static const char *const marks[] = {
        [SNAPSHOT_TRUE] = "true",
        [SNAPSHOT_FIRST] = "first",
        [SNAPSHOT_FIRST_IN_TABLE] = "first_in_data_collection",
        [SNAPSHOT_LAST_IN_TABLE] = "last_in_data_collection",
        [SNAPSHOT_LAST] = "last",
        [SNAPSHOT_INCREMENTAL] = "incremental",
    };
    const struct debezium_flavor *flavor = emitter->flavor;
    struct weir_datum block;
    struct weir_datum *next =
        debezium_make_struct(constants_of(emitter)->source, batch_arena(emitter), &block);

    *next++ = text(DEBEZIUM_VERSION);
    *next++ = text(flavor->connector);
    *next++ = text(emitter->config->topic_prefix);
    *next++ = int64(origin->time_us / 1000);
    *next++ = text(marks[origin->snapshot]);
    *next++ = text(flavor->has_schemas ? origin->database : namespace);
    *next++ = origin->sequence.data ? datum_string(origin->sequence) : DATUM_NULL;
    *next++ = int64(origin->time_us);
    *next++ = int64((int64_t)((uint64_t)origin->time_us * 1000));
    if (flavor->has_schemas) {
        *next++ = text(namespace);
    }
    *next++ = text(table);
    memcpy(next, origin->fields, flavor->source_field_count * sizeof *next);
    return block;
}

static struct table_count *find_count(struct debezium_emitter *emitter, const char *name)
{
    for (size_t i = emitter->counted_tables; i-- > 0;) {
        if (strcmp(emitter->counts[i].id, name) == 0) {
            return &emitter->counts[i];
        }
    }
    emitter->counts =
        memory_resize(emitter->counts, emitter->counted_tables + 1, sizeof *emitter->counts);
    emitter->counts[emitter->counted_tables] = (struct table_count){memory_string(name), 0};
    return &emitter->counts[emitter->counted_tables++];
}

struct weir_datum debezium_count_event(struct debezium_emitter *emitter,
                                       const struct debezium_origin *origin, const char *name)
{
    if (!emitter->in_transaction) {
        return DATUM_NULL;
    }
    struct weir_datum block;
    struct weir_datum *fields =
        debezium_make_struct(constants_of(emitter)->transaction, batch_arena(emitter), &block);

    fields[0] = datum_string(origin->transaction_id);
    fields[1] = int64(++emitter->event_count);
    fields[2] = int64(++find_count(emitter, name)->count);
    return block;
}

static bool send(struct debezium_emitter *emitter, const struct weir_record *record,
                 struct error *err)
{
    if (emitter->is_muted || emitter->host->emit(emitter->host, record, NULL, NULL)) {
        return true;
    }
    emitter->is_ending = true;
    error_set(err, ERROR_UNAVAILABLE, "the task is ending");
    return false;
}

static struct weir_record plain_record(const char *topic, int32_t partition, struct weir_datum key,
                                       struct weir_datum value)
{
    return (struct weir_record){.topic = topic,
                                .partition = partition,
                                .offset = WEIR_NONE,
                                .timestamp_ms = WEIR_NONE,
                                .key_schema = key.structure.schema,
                                .key = key,
                                .value_schema = value.structure.schema,
                                .value = value};
}

bool debezium_emit_plain(struct debezium_emitter *emitter, const char *topic, int32_t partition,
                         struct weir_datum key, struct weir_datum value, struct error *err)
{
    struct weir_record record = plain_record(topic, partition, key, value);

    return send(emitter, &record, err);
}

bool debezium_emit_with_context(struct debezium_emitter *emitter, const char *topic,
                                int32_t partition, struct weir_datum key, struct weir_datum value,
                                struct error *err)
{
    struct weir_record record = plain_record(topic, partition, key, value);

    record.headers = constants_of(emitter)->headers;
    record.header_count = emitter->config->sends_context_headers ? CONTEXT_HEADER_COUNT : 0;
    return send(emitter, &record, err);
}

/* Changes */

struct event {
    struct debezium_table *table;
    const struct table_schemas *schemas;
    const struct debezium_origin *origin;
    const char *operation;
    struct weir_datum key;
    struct weir_datum before;
    struct weir_datum after;
    const char *other_key_name; /* Of a header, if the key changed. */
    struct weir_datum other_key;
};

static void add_headers(struct debezium_emitter *emitter, const struct event *event,
                        struct weir_record *record)
{
    const struct weir_header *context = constants_of(emitter)->headers;
    size_t count = emitter->config->sends_context_headers ? CONTEXT_HEADER_COUNT : 0;

    record->headers = context;
    record->header_count = count;
    if (event->other_key_name) {
        struct weir_header *headers = arena_alloc(batch_arena(emitter), count + 1, sizeof *headers);

        headers[0] =
            (struct weir_header){event->other_key_name, event->schemas->key, event->other_key};
        memcpy(headers + 1, context, count * sizeof *headers);
        record->headers = headers;
        record->header_count++;
    }
}

static struct weir_datum make_envelope(struct debezium_emitter *emitter, const struct event *event)
{
    const struct debezium_table *table = event->table;
    struct weir_datum envelope;
    struct weir_datum *fields =
        debezium_make_struct(event->schemas->envelope, batch_arena(emitter), &envelope);
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    int64_t now_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;

    fields[BEFORE] = event->before;
    fields[AFTER] = event->after;
    fields[SOURCE] = debezium_source_block(emitter, event->origin, table->namespace, table->name);
    if (event->origin->snapshot == SNAPSHOT_FALSE) {
        fields[TRANSACTION] = debezium_count_event(emitter, event->origin, table->id);
    }
    fields[OPERATION] = datum_string((struct slice){event->operation, 1});
    fields[TIME_MS] = int64(now_ns / 1000000);
    fields[TIME_US] = int64(now_ns / 1000);
    fields[TIME_NS] = int64(now_ns);
    return envelope;
}

static bool send_event(struct debezium_emitter *emitter, const struct event *event,
                       struct error *err)
{
    if (strchr(emitter->skipped, *event->operation)) {
        return true;
    }
    struct weir_record record = {
        .topic = event->table->topic,
        .partition = WEIR_NONE,
        .offset = WEIR_NONE,
        .timestamp_ms = WEIR_NONE,
        .key_schema = datum_is_null(&event->key) ? NULL : event->schemas->key,
        .key = event->key,
        .value_schema = event->schemas->envelope,
        .value = make_envelope(emitter, event),
    };

    add_headers(emitter, event, &record);
    if (!send(emitter, &record, err)) {
        return false;
    }
    record.value_schema = NULL;
    record.value = DATUM_NULL;
    return *event->operation != 'd' || !emitter->config->sends_tombstones ||
           send(emitter, &record, err);
}

static bool send_key_change(struct debezium_emitter *emitter, const struct event *update,
                            struct weir_datum old_key, struct error *err)
{
    struct event deletion = *update;
    struct event insertion = *update;

    deletion.operation = "d";
    deletion.key = old_key;
    deletion.after = DATUM_NULL;
    deletion.other_key_name = "__debezium.newkey";
    deletion.other_key = update->key;
    insertion.operation = "c";
    insertion.before = DATUM_NULL;
    insertion.other_key_name = "__debezium.oldkey";
    insertion.other_key = old_key;
    return send_event(emitter, &deletion, err) && send_event(emitter, &insertion, err);
}

static bool skips_update(const struct debezium_emitter *emitter, const struct event *update)
{
    return strchr(emitter->skipped, 'u') ||
           (emitter->config->skips_unchanged && datum_equal(&update->before, &update->after));
}

/* Time in which no row was sent earns no more than a moment's credit. */
static void pace(struct debezium_emitter *emitter)
{
    int64_t rate = emitter->host->snapshot_rows_per_second;

    if (rate > 0) {
        double earliest_ms = (double)(clock_steady_ms() - PACE_CREDIT_MS);

        emitter->snapshot_due_ms =
            fmax(emitter->snapshot_due_ms, earliest_ms) + 1000.0 / (double)rate;
    }
}

bool debezium_emit_change(struct debezium_emitter *emitter, struct debezium_table *table,
                          const struct debezium_change *change,
                          const struct debezium_origin *origin, struct error *err)
{
    const struct table_schemas *schemas = debezium_table_schemas(table);
    struct event event = {table, schemas, origin, .operation = &change->operation};
    struct weir_datum old_key;

    if (change->operation == 'r') {
        pace(emitter);
    }
    if (!debezium_table_key(table, schemas->key, change->old_row, &old_key, err) ||
        !debezium_table_key(table, schemas->key, change->new_row, &event.key, err) ||
        !debezium_table_row(table, schemas->row, change->old_row, &event.before, err) ||
        !debezium_table_row(table, schemas->row, change->new_row, &event.after, err)) {
        return false;
    }
    if (change->operation == 'd') {
        event.key = old_key;
    }
    bool changes_key = change->old_row && !datum_equal(&old_key, &event.key);

    if (change->operation == 'u' && !changes_key && skips_update(emitter, &event)) {
        return true;
    }
    if (change->operation != 'r' && emitter->observe && !emitter->is_muted) {
        emitter->observe(emitter->observer, table, change);
    }
    return changes_key ? send_key_change(emitter, &event, old_key, err)
                       : send_event(emitter, &event, err);
}

/* Transactions and heartbeats */

static struct weir_datum make_single(struct debezium_emitter *emitter, const char *schema_name,
                                     const char *field_name, struct weir_datum value)
{
    struct weir_workspace *workspace = emitter->host->workspace;
    struct weir_field field = {field_name, debezium_schema(value.type, false)};
    struct weir_schema schema = debezium_struct(schema_name, &field, 1);
    struct weir_datum whole;

    *debezium_make_struct(workspace->keep_schema(workspace, &schema), batch_arena(emitter),
                          &whole) = value;
    return whole;
}

static const struct weir_schema *transaction_schema(struct weir_workspace *workspace)
{
    static const char owner;
    void **memo = workspace->memo(workspace, &owner, "", 0);

    if (*memo) {
        return *memo;
    }
    const struct weir_field count_fields[] = {{"data_collection", TEXT_SCHEMA},
                                              {"event_count", LONG_SCHEMA}};
    struct weir_schema count = debezium_struct("event.collection", count_fields, 2);
    struct weir_schema counts = {.type = WEIR_DATUM_ARRAY, .optional = true, .values = &count};
    const struct weir_field fields[] = {
        {"status", TEXT_SCHEMA},
        {"id", TEXT_SCHEMA},
        {"event_count", debezium_schema(WEIR_DATUM_INT64, true)},
        {"data_collections", &counts},
        {"ts_ms", LONG_SCHEMA},
    };
    struct weir_schema schema =
        debezium_struct(COMMON_NAME("TransactionMetadataValue"), fields, COUNT_OF(fields));

    count.optional = true;
    *memo = (void *)workspace->keep_schema(workspace, &schema);
    return *memo;
}

static struct weir_datum list_counts(struct debezium_emitter *emitter,
                                     const struct weir_schema *schema)
{
    struct arena *arena = batch_arena(emitter);
    struct weir_datum *items = arena_alloc(arena, emitter->counted_tables, sizeof *items);

    for (size_t i = 0; i < emitter->counted_tables; i++) {
        struct weir_datum *fields = debezium_make_struct(schema, arena, &items[i]);

        fields[0] = text(emitter->counts[i].id);
        fields[1] = int64(emitter->counts[i].count);
    }
    return datum_array(items, emitter->counted_tables);
}

static bool send_boundary(struct debezium_emitter *emitter, bool is_end, struct slice id,
                          int64_t time_ms, struct error *err)
{
    const struct weir_schema *schema = transaction_schema(emitter->host->workspace);
    struct weir_datum key =
        make_single(emitter, COMMON_NAME("TransactionMetadataKey"), "id", datum_string(id));
    struct weir_datum value;
    struct weir_datum *fields = debezium_make_struct(schema, batch_arena(emitter), &value);

    fields[0] = text(is_end ? "END" : "BEGIN");
    fields[1] = datum_string(id);
    if (is_end) {
        fields[2] = int64(emitter->event_count);
        fields[3] = list_counts(emitter, schema->fields[3].schema->values);
    }
    fields[4] = int64(time_ms);
    return debezium_emit_plain(emitter, emitter->transaction_topic, WEIR_NONE, key, value, err);
}

bool debezium_emit_begin(struct debezium_emitter *emitter, struct slice id, int64_t time_ms,
                         struct error *err)
{
    forget_counts(emitter);
    emitter->in_transaction = emitter->config->sends_transactions;
    return !emitter->in_transaction || send_boundary(emitter, false, id, time_ms, err);
}

bool debezium_emit_end(struct debezium_emitter *emitter, struct slice id, int64_t time_ms,
                       struct error *err)
{
    bool was_open = emitter->in_transaction;

    emitter->in_transaction = false;
    return !was_open || send_boundary(emitter, true, id, time_ms, err);
}

bool debezium_heartbeat_is_due(const struct debezium_emitter *emitter)
{
    return emitter->config->heartbeat_interval_ms > 0 &&
           clock_steady_ms() >= emitter->heartbeat_due_ms;
}

bool debezium_emit_heartbeat(struct debezium_emitter *emitter, struct error *err)
{
    struct weir_datum key = make_single(emitter, COMMON_NAME("ServerNameKey"), "serverName",
                                        text(emitter->config->topic_prefix));
    struct weir_datum value =
        make_single(emitter, COMMON_NAME("Heartbeat"), "ts_ms", int64(clock_wall_ms()));

    emitter->heartbeat_due_ms = clock_steady_ms() + emitter->config->heartbeat_interval_ms;
    return debezium_emit_plain(emitter, emitter->heartbeat_topic, 0, key, value, err);
}
