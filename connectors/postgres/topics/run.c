#include "postgres/topics/run.h"

#include "base/clock.h"
#include "data/digits.h"
#include "debezium/snapshot.h"

#define OPTIONAL(kind) (&(const struct weir_schema){.type = (kind), .optional = true})

enum {
    VISIBILITY_TIMEOUT_MS = 1000
};

const struct debezium_flavor pg_flavor = {
    .connector = "postgresql",
    .source_name = "io.debezium.connector.postgresql.Source",
    .has_schemas = true,
    .source_fields = (const struct weir_field[]){{"txId", OPTIONAL(WEIR_DATUM_INT64)},
                                                 {"lsn", OPTIONAL(WEIR_DATUM_INT64)},
                                                 {"xmin", OPTIONAL(WEIR_DATUM_INT64)},
                                                 {"origin", OPTIONAL(WEIR_DATUM_STRING)},
                                                 {"origin_lsn", OPTIONAL(WEIR_DATUM_INT64)}},
    .source_field_count = PG_SOURCE_FIELD_COUNT,
};

void pg_source_fields(struct weir_datum fields[PG_SOURCE_FIELD_COUNT], uint64_t xid, uint64_t lsn)
{
    fields[0] = xid ? datum_integer(WEIR_DATUM_INT64, (int64_t)xid) : DATUM_NULL;
    fields[1] = lsn ? datum_integer(WEIR_DATUM_INT64, (int64_t)lsn) : DATUM_NULL;
}

static void append_lsn(uint64_t lsn, struct buffer *out)
{
    if (lsn) {
        buffer_append_byte(out, '"');
        digits_append((int64_t)lsn, out);
        buffer_append_byte(out, '"');
    } else {
        buffer_append_text(out, "null");
    }
}

struct slice pg_source_sequence(uint64_t commit, uint64_t lsn, struct buffer *room)
{
    buffer_set(room, slice_of("["));
    append_lsn(commit, room);
    buffer_append_byte(room, ',');
    append_lsn(lsn, room);
    buffer_append_byte(room, ']');
    return buffer_slice(room);
}

bool pg_run_open_user_link(struct pg_run *run, struct pg_link *link, struct error *err)
{
    if (link->connection) {
        return true;
    }
    const char *rest = run->config->debezium.initial_statements;
    struct arena arena = {0};
    bool is_open =
        pg_link_open(link, PG_LINK_BULK, err) && pg_link_run(link, "RESET search_path", NULL, err);

    for (const char *statement; is_open && (statement = debezium_next_statement(&rest, &arena));) {
        is_open = pg_link_run(link, statement, NULL, err);
        if (!is_open) {
            error_context(err, "running \"database.initial.statements\"");
        }
    }
    if (!is_open) {
        pg_link_close(link);
    }
    arena_free(&arena);
    return is_open;
}

bool pg_run_await_visible(struct pg_run *run, uint32_t xid, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + VISIBILITY_TIMEOUT_MS;

    for (int pause_ms = 0; !pg_snapshot_shows(buffer_text(&run->survey.snapshot), xid) &&
                           clock_steady_ms() < deadline_ms;
         pause_ms++) {
        if (!pg_link_pause(&run->control, pause_ms, err) ||
            !pg_survey_take(&run->control, &run->survey, err)) {
            return false;
        }
    }
    return true;
}

bool pg_run_await_streamed(struct pg_run *run, struct error *err)
{
    for (size_t i = 0; i < PG_RECENT_XIDS; i++) {
        uint32_t xid = run->recent_xids[i];

        if (xid && !pg_run_await_visible(run, xid, err)) {
            return false;
        }
        if (xid && !pg_snapshot_shows(buffer_text(&run->survey.snapshot), xid)) {
            error_set(err, ERROR_UNAVAILABLE,
                      "a transaction that has committed is not yet visible");
            error_cause(err, "It may be waiting for a synchronous standby.");
            return false;
        }
        run->recent_xids[i] = 0;
    }
    return true;
}

void pg_run_log(struct pg_run *run, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    run->host->log(run->host, WEIR_LOG_INFO, buffer_text(&text));
    buffer_free(&text);
}

void pg_run_warn(struct pg_run *run, const struct error *warning)
{
    struct buffer text = {0};

    error_format(warning, &text);
    debezium_style_warn(&run->emitter.style, buffer_text(&text));
    buffer_free(&text);
}
