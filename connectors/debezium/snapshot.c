#include "debezium/snapshot.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    PACED_BATCHES_PER_SECOND = 20
};

static void hold(struct held_row *held, struct debezium_table *table, const struct weir_value *row)
{
    size_t count = table->column_count;
    size_t size = 0;

    if (count > held->capacity) {
        held->values = memory_resize(held->values, count, sizeof *held->values);
        held->capacity = count;
    }
    for (size_t i = 0; i < count; i++) {
        size += row[i].kind == WEIR_VALUE_TEXT ? row[i].length : 0;
    }
    char *next = buffer_reserve(&held->bytes, size);

    for (size_t i = 0; i < count; i++) {
        size_t length = row[i].kind == WEIR_VALUE_TEXT ? row[i].length : 0;

        held->values[i] = (struct weir_value){row[i].kind, next, length};
        next = length ? mempcpy(next, row[i].data, length) : next;
    }
    held->table = table;
}

/* `next` is the table of the row that follows, or NULL. */
static bool release(struct debezium_snapshot *snapshot, const struct debezium_table *next,
                    struct error *err)
{
    struct debezium_table *table = snapshot->held.table;
    struct debezium_change change = {.operation = 'r', .new_row = snapshot->held.values};

    snapshot->origin.snapshot = !next                              ? SNAPSHOT_LAST
                                : snapshot->row_count == 1         ? SNAPSHOT_FIRST
                                : next != table                    ? SNAPSHOT_LAST_IN_TABLE
                                : snapshot->held_is_first_in_table ? SNAPSHOT_FIRST_IN_TABLE
                                                                   : SNAPSHOT_TRUE;
    snapshot->held_is_first_in_table = next != table;
    snapshot->held.table = NULL;
    return !table ||
           debezium_emit_change(snapshot->emitter, table, &change, &snapshot->origin, err);
}

bool debezium_snapshot_add(struct debezium_snapshot *snapshot, struct debezium_table *table,
                           const struct weir_value *row, struct error *err)
{
    if (!release(snapshot, table, err)) {
        return false;
    }
    hold(&snapshot->held, table, row);
    snapshot->row_count++;
    return true;
}

bool debezium_snapshot_finish(struct debezium_snapshot *snapshot, struct error *err)
{
    return release(snapshot, NULL, err);
}

void debezium_snapshot_free(struct debezium_snapshot *snapshot)
{
    free(snapshot->held.values);
    buffer_free(&snapshot->held.bytes);
}

int64_t debezium_snapshot_room(const struct debezium_emitter *emitter)
{
    struct weir_task_host *host = emitter->host;
    int64_t most = emitter->config->batch_size;
    int64_t early_ms = (int64_t)emitter->snapshot_due_ms - clock_steady_ms();

    if (host->snapshot_rows_per_second == 0) {
        return most;
    }
    if (early_ms > 0) {
        host->wait(host, -1, WEIR_READABLE, (int)early_ms);
        return 0;
    }
    int64_t share = host->snapshot_rows_per_second / PACED_BATCHES_PER_SECOND + 1;

    return share < most ? share : most;
}

bool debezium_snapshot_includes(const struct debezium_emitter *emitter, const char *id)
{
    return name_filter_accepts(&emitter->style.snapshot_tables, id);
}

const char *debezium_snapshot_statement(const struct debezium_config *config, const char *id)
{
    bool is_listed = false;

    for (size_t i = 0; i < config->overridden_tables.count; i++) {
        is_listed |= debezium_names_table(config->overridden_tables.items[i], id);
    }
    for (size_t i = 0; is_listed && i < config->snapshot_statements.count; i++) {
        if (debezium_names_table(config->snapshot_statements.members[i].name, id)) {
            return config->snapshot_statements.members[i].value;
        }
    }
    return NULL;
}

const char *debezium_next_statement(const char **rest, struct arena *arena)
{
    while (*rest && **rest) {
        char *statement = arena_alloc(arena, strlen(*rest) + 1, 1);
        const char *next = *rest;

        for (char *end = statement; *next && (next[0] != ';' || next[1] == ';'); next++) {
            next += *next == ';';
            *end++ = *next;
        }
        *rest = next + (*next == ';');
        if (text_trim(slice_of(statement)).length > 0) {
            return statement;
        }
    }
    return NULL;
}
