#include "catalog/semantic/batch_table.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/logger.h"
#include "catalog/feeder.h"
#include "catalog/semantic/warehouse.h"
#include "format/base64.h"

enum {
    RETRY_MS = 5000,
    IDLE_MS = 3600 * 1000,
};

static const char loaded_fact[] = "loaded";

struct batch_table {
    struct feeder feeder;
    struct warehouse warehouse;
    const char *query;
    const struct table_schema *schema;
    bool is_settled; /* Its rows never change. */
    bool is_loaded;
    uint64_t ticket; /* The last that it answered. */
};

json_t *batch_table_record(const struct semantic_options *options, const char *query,
                           const struct table_schema *schema)
{
    struct buffer encoded = {0};
    struct buffer text = {0};

    schema_encode(schema, &encoded);
    base64_encode(buffer_slice(&encoded), &text);
    json_t *record =
        json_pack("{ss ss ss* ss* ss ss sb}", "kind", BATCH_TABLE_KIND, "url", options->url, "user",
                  options->user, "password", options->password, "query", query, "schema",
                  buffer_text(&text), "settled", options->history == HISTORY_ADDITIVE);

    buffer_free(&encoded);
    buffer_free(&text);
    return record;
}

static bool load(struct batch_table *table, struct slice rows, int64_t as_of_ms, struct error *err)
{
    struct feeder *feeder = &table->feeder;

    feed_writer_begin(feeder->writer, 0);
    feeder_begin_load(feeder, feeder->id, table->schema, 0);
    for (struct decoder list = {.rest = rows}; list.rest.length;) {
        feed_writer_change(feeder->writer, &(struct feed_entry){.kind = FEED_LOAD_ROW,
                                                                .table = feeder->id,
                                                                .data = decode_sized(&list)});
    }
    feed_writer_change(feeder->writer,
                       &(struct feed_entry){.kind = FEED_LOAD_END, .table = feeder->id});
    feeder_remember(feeder, loaded_fact, slice_of("yes"));
    return feeder_commit(feeder, "", as_of_ms, err);
}

/* With no rows to go on serving, its view fails, and says why. */
static void fail_table(struct batch_table *table, const struct error *err)
{
    struct buffer reason = {0};

    error_encode(err, &reason);
    feed_writer_mark(table->feeder.writer,
                     &(struct feed_entry){.kind = FEED_TABLE_FAILED,
                                          .table = table->feeder.id,
                                          .data = buffer_slice(&reason)},
                     loaded_fact, (struct slice){0});
    buffer_free(&reason);
}

/* False if it must be tried again. */
static bool fetch(struct batch_table *table, int64_t as_of_ms)
{
    struct buffer rows = {0};
    struct error err;
    bool is_fetched =
        warehouse_fetch(&table->warehouse, table->query, table->schema, &rows, &err) &&
        load(table, buffer_slice(&rows), as_of_ms, &err);

    buffer_free(&rows);
    table->is_loaded |= is_fetched;
    if (!is_fetched) {
        logger_report(LOGGER_WARNING, &err);
    }
    if (!table->is_loaded) {
        fail_table(table, &err);
    }
    return is_fetched || !table->is_loaded;
}

static int64_t beat(struct feeder *feeder, uint64_t ticket)
{
    struct batch_table *table = (struct batch_table *)feeder;
    bool is_current = table->is_settled && table->is_loaded;
    int64_t as_of_ms = clock_wall_ms();

    if (!is_current && (ticket == table->ticket || feeder->is_stopping)) {
        return IDLE_MS;
    }
    if (!is_current && !fetch(table, as_of_ms)) {
        return RETRY_MS;
    }
    table->ticket = ticket;
    feeder_report(feeder, "", table->is_settled ? clock_wall_ms() : as_of_ms, ticket);
    return FEEDER_HEARTBEAT_MS;
}

static void destroy(struct feeder *feeder)
{
    free(feeder);
}

bool batch_table_open(struct catalog *catalog, struct table_entry *entry, struct error *err)
{
    static const struct feeder_class class = {
        .thread_name = "batch table", .is_hidden = true, .beat = beat, .destroy = destroy};
    struct warehouse warehouse = {.catalog = catalog};
    struct buffer fact = {0};
    struct slice encoded;
    const char *schema;
    const char *query;
    int is_settled;

    if (json_unpack(entry->record, "{ss s?s s?s ss ss sb}", "url", &warehouse.url, "user",
                    &warehouse.user, "password", &warehouse.password, "query", &query, "schema",
                    &schema, "settled", &is_settled) != 0 ||
        !base64_decode(slice_of(schema), &entry->arena, &encoded) ||
        !(entry->schema = schema_decode(encoded, &entry->arena, err))) {
        error_set(err, ERROR_STORAGE, "record %u of the catalog is damaged", entry->id);
        return false;
    }
    struct batch_table *table = memory_alloc(1, sizeof *table);

    *table = (struct batch_table){
        .warehouse = warehouse, .query = query, .schema = entry->schema, .is_settled = is_settled};
    table->warehouse.is_stopping = &table->feeder.is_stopping;
    if (!feeder_open(&table->feeder, &class, catalog, entry->id, err)) {
        return false;
    }
    table->is_loaded = feed_writer_recall(table->feeder.writer, loaded_fact, &fact);
    buffer_free(&fact);
    entry->feeder = &table->feeder;
    return true;
}
