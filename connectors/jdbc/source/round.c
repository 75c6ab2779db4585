#include "jdbc/source/round.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

enum {
    FACT_SIZE = 96,
    ROOM_WAIT_MS = 200,
    ROWS_BETWEEN_LOOKS = 256,
    /* A column may hold whole seconds, so the latest second's rows are always read again. */
    OVERLAP_MS = 1000,
};

/* Places */

static const char *place_fact(uint32_t id, char text[FACT_SIZE])
{
    snprintf(text, FACT_SIZE, "place/%" PRIu32, id);
    return text;
}

static void keep_place(struct weir_host *host, struct watched *watched)
{
    const struct place *place = &watched->next_place;
    char key[FACT_SIZE];
    char value[FACT_SIZE];

    snprintf(value, sizeof value, "%" PRId64 " %" PRId32 " %" PRId64, place->time.seconds,
             place->time.nanos, place->id);
    if (watched->is_loading || place_compare(place, &watched->place) != 0) {
        host->remember(host, place_fact(watched->id, key), value);
    }
    watched->place = *place;
}

struct watched *watched_create(struct weir_host *host, uint32_t id,
                               const struct weir_table_name *name, const char *state)
{
    struct watched *watched = memory_alloc(1, sizeof *watched);
    char key[FACT_SIZE];
    char *stored = state ? host->recall(host, place_fact(id, key)) : NULL;
    char *rest = stored;

    watched->id = id;
    watched->name = (struct weir_table_name){arena_string(&watched->arena, name->database),
                                             arena_string(&watched->arena, name->schema),
                                             arena_string(&watched->arena, name->name)};
    if (stored) {
        watched->fingerprint = memory_string(state);
        watched->place.time.seconds = strtoll(rest, &rest, 10);
        watched->place.time.nanos = (int32_t)strtol(rest, &rest, 10);
        watched->place.id = strtoll(rest, &rest, 10);
    }
    free(stored);
    return watched;
}

void watched_destroy(struct watched *watched, struct weir_host *host)
{
    char key[FACT_SIZE];

    if (host) {
        host->remember(host, place_fact(watched->id, key), NULL);
    }
    free(watched->fingerprint);
    free(watched->failure);
    arena_free(&watched->arena);
    free(watched);
}

static void set_text(char **field, const char *text)
{
    free(*field);
    *field = text ? memory_string(text) : NULL;
}

/* Failures */

static void fail_table(struct round *round, struct watched *watched, const struct jdbc_error *err)
{
    struct buffer text = {0};

    buffer_printf(&text, "%s %s", err->detail.message, err->detail.cause);
    if (!watched->failure || strcmp(watched->failure, buffer_text(&text)) != 0) {
        round->host->table_failed(round->host, watched->id, &err->detail);
    }
    set_text(&watched->failure, buffer_text(&text));
    set_text(&watched->fingerprint, NULL);
    watched->is_failed = true;
    buffer_free(&text);
}

/* Always false. What is not the database's absence is the table's fault. */
static bool blame(struct round *round, struct watched *watched, struct jdbc_error *err)
{
    if (err->fault != JDBC_UNAVAILABLE) {
        pass_explain(round->poller, watched->table, err);
        fail_table(round, watched, err);
        watched->table = NULL;
    }
    return false;
}

/* Finding tables */

bool round_find_table(struct poller *poller, const char *connector_name,
                      const struct jdbc_tables *tables, const struct weir_table_name *name,
                      const struct jdbc_table **out, struct jdbc_error *err)
{
    for (size_t i = 0; i < (poller->query ? 1 : tables->count); i++) {
        *out = poller->query ? NULL : &tables->items[i];
        struct weir_table_name own = view_table_name(poller, *out, connector_name);

        if (strcmp(own.schema, name->schema) == 0 && strcmp(own.name, name->name) == 0) {
            return true;
        }
    }
    return jdbc_fail(err, JDBC_REFUSED,
                     "It does not exist, or the connector's config leaves it out.",
                     "there is no table \"%s.%s\" to poll", name->schema, name->name);
}

static bool find_tables(struct round *round, struct arena *arena, struct jdbc_error *err)
{
    struct jdbc_tables tables = {0};
    bool has_listed = round->poller->query != NULL;
    const struct jdbc_table *found = NULL;

    for (struct watched *watched = round->tables; watched; watched = watched->next) {
        if (watched->table || watched->is_failed) {
            continue;
        }
        if (!has_listed && !poller_list(round->poller, true, arena, &tables, err)) {
            return false;
        }
        has_listed = true;
        if (!round_find_table(round->poller, round->host->connector_name, &tables, &watched->name,
                              &found, err)) {
            fail_table(round, watched, err);
        } else if (found) {
            watched->found = (struct jdbc_table){found->catalog[0] ? watched->name.database : "",
                                                 found->schema[0] ? watched->name.schema : "",
                                                 watched->name.name, ""};
            watched->table = &watched->found;
        }
    }
    return true;
}

static bool describe_tables(struct round *round, struct jdbc_error *err)
{
    struct poller *poller = round->poller;

    for (struct watched *watched = round->tables; watched; watched = watched->next) {
        if (watched->is_failed) {
            continue;
        }
        if (!pass_open(&watched->pass, poller, watched->table, err) ||
            !view_table_describe(&watched->pass, round->host->connector_name, &watched->view,
                                 err)) {
            return blame(round, watched, err);
        }
        watched->is_loading = (!poller->uses_id && !poller->uses_time) || !watched->fingerprint ||
                              strcmp(watched->fingerprint, watched->view.fingerprint) != 0;
    }
    return true;
}

/* Rows */

static bool await_room(struct round *round, bool is_loading, struct jdbc_error *err)
{
    struct weir_host *host = round->host;
    bool (*await)(struct weir_host *, int) =
        is_loading ? host->await_load_room : host->await_stream_room;

    while (!*round->is_stopping && !await(host, 0)) {
        if (!host->flush(host, &err->detail)) {
            err->fault = JDBC_UNAVAILABLE;
            return false;
        }
        await(host, ROOM_WAIT_MS);
    }
    return !*round->is_stopping || jdbc_fail_as_ended(err);
}

static bool report_row(struct round *round, struct watched *watched, const struct weir_value *given,
                       struct arena *arena, struct jdbc_error *err)
{
    struct weir_host *host = round->host;
    const struct weir_value *row = view_table_row(&watched->view, given, arena);
    struct weir_change change = {.operation = WEIR_UPSERT, .table = watched->id, .new_row = row};
    struct place place;

    if (!pass_place_of(&watched->pass, given, &place, err)) {
        return false;
    }
    if (place_compare(&place, &watched->next_place) > 0) {
        watched->next_place = place;
    }
    err->fault = JDBC_BAD_ROW;
    return watched->is_loading ? host->load_row(host, watched->id, row, &err->detail)
                               : host->change(host, &change, &err->detail);
}

static bool report_rows(struct round *round, struct watched *watched, struct jdbc_error *err)
{
    struct arena arena = {0};
    const struct weir_value *row = NULL;
    uint64_t count = 0;
    bool is_well;

    while ((is_well = jdbc_link_next(round->poller->link, &row, err)) && row) {
        is_well = (count++ % ROWS_BETWEEN_LOOKS || await_room(round, watched->is_loading, err)) &&
                  report_row(round, watched, row, &arena, err);
        arena_reset(&arena);
        if (!is_well) {
            break;
        }
    }
    watched->row_count = watched->is_loading ? count : watched->row_count;
    arena_free(&arena);
    return is_well;
}

/*
 * Reading a row twice does no harm, so no row waits for the clock. Instead the place stays behind
 * it, by the time in which a row with an earlier stamp may still commit.
 */
static bool read_table(struct round *round, struct watched *watched, struct jdbc_error *err)
{
    const struct poller *poller = round->poller;
    struct place limit = {.time.seconds = INT64_MAX, .id = INT64_MIN};
    /* Any id comes after it, and any time since 1970. */
    const struct place start = {.time.seconds = poller->uses_time ? 0 : INT64_MIN,
                                .id = -INT64_MAX};

    if (poller->uses_time &&
        !pass_read_clock(&watched->pass, poller->config->delay_ms + OVERLAP_MS, &limit.time, err)) {
        return blame(round, watched, err);
    }
    watched->next_place = watched->is_loading ? start : watched->place;
    pass_start(&watched->pass, (struct span){.after = watched->is_loading ? NULL : &watched->place,
                                             .is_ordered = !watched->view.has_own_key});
    if (!report_rows(round, watched, err)) {
        return blame(round, watched, err);
    }
    if (place_compare(&watched->next_place, &limit) > 0) {
        watched->next_place = (struct place){limit.time, start.id};
    }
    return true;
}

/* Rounds */

static bool is_updated(const struct watched *watched)
{
    return !watched->is_failed && !watched->is_loading;
}

static bool report_changes(struct round *round, const struct weir_position *position,
                           struct jdbc_error *err)
{
    struct weir_host *host = round->host;
    bool has_begun = false;

    for (struct watched *watched = round->tables; watched; watched = watched->next) {
        if (is_updated(watched) && !has_begun) {
            host->begin(host, ++round->order);
            has_begun = true;
        }
        if (is_updated(watched) && !read_table(round, watched, err)) {
            return false;
        }
    }
    err->fault = JDBC_UNAVAILABLE;
    if (has_begun && !host->commit(host, position, &err->detail)) {
        return false;
    }
    for (struct watched *watched = round->tables; watched; watched = watched->next) {
        if (is_updated(watched)) {
            keep_place(host, watched);
        }
    }
    return true;
}

/* Every load begins before any row, so that no view shows a part of the round. */
static bool report_tables(struct round *round, const struct weir_position *position,
                          struct jdbc_error *err)
{
    struct weir_host *host = round->host;

    for (struct watched *watched = round->tables; watched; watched = watched->next) {
        if (watched->is_loading) {
            host->load_begin(host, watched->id, &watched->view.description, watched->row_count);
            set_text(&watched->fingerprint, NULL);
            set_text(&watched->failure, NULL);
        }
    }
    if (!report_changes(round, position, err)) {
        return false;
    }
    for (struct watched *watched = round->tables; watched; watched = watched->next) {
        if (!watched->is_loading) {
            continue;
        }
        if (!read_table(round, watched, err)) {
            return false;
        }
        keep_place(host, watched);
        host->load_end(host, watched->id, 0, watched->view.fingerprint);
        set_text(&watched->fingerprint, watched->view.fingerprint);
    }
    return true;
}

static size_t count_failed(const struct round *round)
{
    size_t count = 0;

    for (const struct watched *watched = round->tables; watched; watched = watched->next) {
        count += watched->is_failed;
    }
    return count;
}

static bool try_round(struct round *round, const struct weir_position *position,
                      struct jdbc_error *err)
{
    struct arena arena = {0};
    bool succeeded = poller_begin(round->poller, err) && find_tables(round, &arena, err) &&
                     describe_tables(round, err) && report_tables(round, position, err) &&
                     jdbc_link_commit(round->poller->link, err);

    for (struct watched *watched = round->tables; watched; watched = watched->next) {
        pass_free(&watched->pass);
        watched->is_loading = false;
    }
    if (!succeeded) {
        poller_disconnect(round->poller);
    }
    arena_free(&arena);
    return succeeded;
}

/* A table's failure ends the transaction, so the round starts again without that table. */
bool round_run(struct round *round, uint64_t ticket, struct jdbc_error *err)
{
    char text[FACT_SIZE];
    struct weir_position position = {text, clock_wall_ms()};

    snprintf(text, sizeof text, "%" PRId64, position.as_of_ms);
    for (struct watched *watched = round->tables; watched; watched = watched->next) {
        watched->is_failed = false;
    }
    for (size_t failed = 0; round->tables && !try_round(round, &position, err);
         failed = count_failed(round)) {
        if (count_failed(round) == failed) {
            return false;
        }
    }
    round->host->progress(round->host, &position, ticket);
    return true;
}
