#include "catalog/clock_table.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/text.h"
#include "catalog/feeder.h"
#include "data/datetime.h"
#include "data/row.h"
#include "plan/plan.h"

enum {
    TICK_MS = 1000,
    MOST_WAITING_RECORDS = 8, /* Past these it ticks only for barriers. */
};

struct clock_table {
    struct feeder feeder;
    bool has_row;
    int64_t now;
    uint64_t ticket; /* The last that was answered. */
    struct buffer old_row;
    struct buffer row;
};

const struct table_schema *clock_table_schema(struct arena *arena)
{
    struct table_schema *schema = arena_alloc(arena, 1, sizeof *schema);
    struct column *column = arena_alloc(arena, 1, sizeof *column);

    *column =
        (struct column){.name = "now", .type = type_simple(TYPE_TIMESTAMPTZ), .not_null = true};
    *schema = (struct table_schema){.database = "",
                                    .schema = PLAN_CLOCK_SCHEMA,
                                    .name = PLAN_CLOCK_TABLE,
                                    .columns = column,
                                    .column_count = 1};
    return schema;
}

int64_t clock_table_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * MICROS_PER_SECOND + now.tv_nsec / 1000 + DATE_UNIX_EPOCH * MICROS_PER_DAY;
}

static struct slice encode(int64_t now, struct buffer *row)
{
    struct value value = value_integer(now);

    row->length = 0;
    row_encode(&value, 1, row);
    return buffer_slice(row);
}

static void write_row(struct clock_table *clock, int64_t now)
{
    struct feeder *feeder = &clock->feeder;
    struct feed_entry entry = {.table = feeder->id, .data = encode(now, &clock->row)};
    struct arena arena = {0};

    if (clock->has_row) {
        entry.kind = FEED_UPDATE;
        entry.old_row = encode(clock->now, &clock->old_row);
    } else {
        entry.kind = FEED_LOAD_ROW;
        feeder_begin_load(feeder, feeder->id, clock_table_schema(&arena), 1);
        feed_writer_change(feeder->writer, &entry);
        entry = (struct feed_entry){.kind = FEED_LOAD_END, .table = feeder->id};
    }
    feed_writer_change(feeder->writer, &entry);
    clock->has_row = true;
    clock->now = now;
    arena_free(&arena);
}

static int64_t tick(struct feeder *feeder, uint64_t ticket)
{
    struct clock_table *clock = (struct clock_table *)feeder;
    int64_t as_of_ms = clock_wall_ms();
    int64_t now = clock_table_now();
    char position[24];
    struct error err;

    if (ticket == clock->ticket && feeder_is_ahead(feeder, MOST_WAITING_RECORDS)) {
        return TICK_MS;
    }
    feed_writer_begin(feeder->writer, 0);
    if (!clock->has_row || now > clock->now) {
        write_row(clock, now);
    }
    snprintf(position, sizeof position, "%" PRId64, clock->now);
    if (!feed_writer_commit(feeder->writer, position, as_of_ms, &err)) {
        logger_report(LOGGER_DEBUG, &err);
    }
    feeder_report(feeder, position, as_of_ms, ticket);
    clock->ticket = ticket;
    return TICK_MS;
}

static void destroy(struct feeder *feeder)
{
    struct clock_table *clock = (struct clock_table *)feeder;

    buffer_free(&clock->old_row);
    buffer_free(&clock->row);
    free(clock);
}

bool clock_table_open(struct catalog *catalog, struct table_entry *entry, struct error *err)
{
    static const struct feeder_class class = {
        .thread_name = "clock", .is_hidden = true, .beat = tick, .destroy = destroy};
    struct clock_table *clock = memory_alloc(1, sizeof *clock);

    if (!feeder_open(&clock->feeder, &class, catalog, entry->id, err)) {
        return false;
    }
    clock->has_row = feed_writer_recall(clock->feeder.writer, FEED_POSITION_FACT, &clock->row) &&
                     text_to_integer(buffer_slice(&clock->row), &clock->now);
    entry->feeder = &clock->feeder;
    entry->schema = clock_table_schema(&entry->arena);
    return true;
}
