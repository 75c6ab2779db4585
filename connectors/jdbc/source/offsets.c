#include "jdbc/source/offsets.h"

#include "format/record/datum.h"
#include "format/record/failure.h"
#include "format/record/workspace.h"

enum {
    MOST_NANOS = 999999999
};

/* The year 9999, past which no database takes a literal. */
#define LATEST_MS INT64_C(253402300799999)

static struct weir_entry text_entry(const char *name, const char *value)
{
    return (struct weir_entry){datum_string(slice_of(name)), datum_string(slice_of(value))};
}

static struct weir_entry number_entry(const char *name, int64_t value)
{
    return (struct weir_entry){datum_string(slice_of(name)),
                               datum_integer(WEIR_DATUM_INT64, value)};
}

/* The older form has no protocol. With no name it is the query's. */
static const struct weir_datum *partition_of(const char *name, bool has_protocol,
                                             struct arena *arena)
{
    struct weir_entry *entries = arena_alloc(arena, 2, sizeof *entries);
    struct weir_datum *map = arena_alloc(arena, 1, sizeof *map);

    entries[0] = text_entry("protocol", "1");
    entries[1] = name ? text_entry("table", name) : text_entry("query", "query");
    *map = has_protocol ? datum_map(entries, 2) : datum_map(entries + 1, 1);
    return map;
}

static const struct weir_datum *current_partition(const struct jdbc_table *table,
                                                  struct arena *arena)
{
    return partition_of(table ? jdbc_table_path(table, arena) : NULL, table != NULL, arena);
}

static void read_place(const struct weir_datum *offset, struct place *place)
{
    const struct weir_datum *id = datum_lookup(offset, slice_of("incrementing"));
    const struct weir_datum *millis = datum_lookup(offset, slice_of("timestamp"));
    const struct weir_datum *nanos = datum_lookup(offset, slice_of("timestamp_nanos"));

    if (datum_type_is_integer(id->type)) {
        place->id = id->integer;
    }
    if (datum_type_is_integer(millis->type)) {
        place->time = jdbc_moment_of_millis(millis->integer);
    }
    if (datum_type_is_integer(nanos->type)) {
        place->time.nanos = (int32_t)nanos->integer;
    }
}

bool offsets_read(struct weir_task_host *host, const struct jdbc_table *table, struct place *place,
                  bool *is_found, struct weir_error *err)
{
    struct arena *arena = workspace_arena(host->workspace);
    const struct weir_datum *partitions[3] = {current_partition(table, arena)};
    struct weir_stored_offset stored = {0};

    if (table) {
        /* Later releases of PostgreSQL's Java driver put the database first. */
        partitions[1] = partition_of(
            arena_printf(arena, "%s.%s.%s", table->catalog, table->schema, table->name), true,
            arena);
        partitions[2] = partition_of(table->name, false, arena);
    }
    for (size_t i = 0; i < COUNT_OF(partitions) && datum_is_null(&stored.offset); i++) {
        if (partitions[i] && !host->read_offset(host, partitions[i], &stored, err)) {
            return false;
        }
    }
    *is_found = !datum_is_null(&stored.offset);
    if (*is_found) {
        read_place(&stored.offset, place);
    }
    return true;
}

void offsets_note(struct weir_task_host *host, const struct pass *pass, const struct place *place)
{
    struct arena *arena = workspace_arena(host->workspace);
    struct weir_entry *entries = arena_alloc(arena, 3, sizeof *entries);
    struct weir_datum *offset = arena_alloc(arena, 1, sizeof *offset);
    size_t count = 0;

    if (pass->time_text) {
        entries[count++] = number_entry("timestamp_nanos", place->time.nanos);
    }
    if (pass->id_text) {
        entries[count++] = number_entry("incrementing", place->id);
    }
    if (pass->time_text) {
        entries[count++] = number_entry("timestamp", jdbc_moment_ticks(place->time, 1000));
    }
    *offset = datum_map(entries, count);
    host->note_offset(host, current_partition(pass->table, arena), offset);
}

static bool is_sound(const struct weir_entry *entry)
{
    struct slice name = datum_slice(&entry->key);
    int64_t number = entry->value.integer;

    return datum_type_is_integer(entry->value.type) &&
           (slice_equal(name, slice_of("incrementing")) ||
            (slice_equal(name, slice_of("timestamp")) && number > -LATEST_MS &&
             number < LATEST_MS) ||
            (slice_equal(name, slice_of("timestamp_nanos")) && number >= 0 &&
             number <= MOST_NANOS));
}

bool offsets_check(const void *config, const struct weir_datum *partition,
                   const struct weir_datum *offset, struct weir_error *err)
{
    const char *key = jdbc_source_query(config)[0] ? "query" : "table";

    if (datum_is_null(offset)) {
        return true;
    }
    if (partition->type != WEIR_DATUM_MAP ||
        datum_lookup(partition, slice_of(key))->type != WEIR_DATUM_STRING) {
        return FAIL_AS(err, CONNECT_EXCEPTION, "the partition has no \"%s\"", key);
    }
    for (size_t i = 0; i < offset->map.count; i++) {
        if (!is_sound(&offset->map.entries[i])) {
            return FAIL_AS(err, CONNECT_EXCEPTION,
                           "an offset has only the whole numbers \"incrementing\", \"timestamp\" "
                           "in milliseconds, and \"timestamp_nanos\" within its second");
        }
    }
    return true;
}
