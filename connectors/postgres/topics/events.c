#include "postgres/topics/events.h"

#include <stdlib.h>

#include "base/clock.h"
#include "data/digits.h"
#include "debezium/rows.h"
#include "format/record/unicode.h"
#include "format/record/workspace.h"
#include "postgres/topics/relations.h"

struct pg_events {
    struct pg_run *run;
    struct pg_relations relations;
    struct pg_position sent; /* When the connection began, while its transaction may come again. */
    size_t transaction_count;

    /* Of the open transaction */
    uint32_t xid;
    int64_t time_us;
    uint64_t row_lsn;
    int64_t rows_at_lsn;
    struct weir_datum fields[PG_SOURCE_FIELD_COUNT];
    struct buffer origin_name;
    struct buffer sequence;
    struct buffer transaction_id;
};

struct pg_events *pg_events_open(struct pg_run *run)
{
    struct pg_events *events = memory_alloc(1, sizeof *events);

    events->run = run;
    events->relations.run = run;
    events->sent = run->position;
    return events;
}

void pg_events_close(struct pg_events *events)
{
    if (events) {
        events->run->emitter.is_muted = false;
        pg_relations_free(&events->relations);
        buffer_free(&events->origin_name);
        buffer_free(&events->sequence);
        buffer_free(&events->transaction_id);
        free(events);
    }
}

static struct slice transaction_id(struct pg_events *events, uint64_t lsn)
{
    struct buffer *id = &events->transaction_id;

    id->length = 0;
    if (events->run->config->debezium.sends_transactions) {
        digits_append(events->xid, id);
        buffer_append_byte(id, ':');
        digits_append((int64_t)lsn, id);
    }
    return buffer_slice(id);
}

static struct debezium_origin origin_at(struct pg_events *events, uint64_t lsn)
{
    const struct pg_run *run = events->run;

    pg_source_fields(events->fields, run->in_transaction ? events->xid : 0, lsn);
    return (struct debezium_origin){
        .time_us = events->time_us,
        .database = run->database,
        .sequence = pg_source_sequence(run->position.commit, lsn, &events->sequence),
        .fields = events->fields,
        .transaction_id = transaction_id(events, lsn),
    };
}

/* Positions. A logical message counts as row 0 at its LSN. */

static void unmute_after(struct pg_events *events, uint64_t lsn, int64_t count)
{
    const struct pg_position *sent = &events->sent;

    events->run->emitter.is_muted &=
        sent->kind != PGOUTPUT_BEGIN &&
        (lsn < sent->lsn || (lsn == sent->lsn && count <= sent->count));
}

static void move_past(struct pg_events *events, const struct pgoutput_message *message,
                      int64_t count)
{
    struct pg_position *position = &events->run->position;

    if (!events->run->emitter.is_muted) {
        position->kind = message->kind;
        position->xid = events->xid;
        position->lsn = message->record_lsn;
        position->count = count;
        position->time_us = events->time_us;
    }
}

/* Transactions */

static bool take_begin(struct pg_events *events, const struct pgoutput_message *begin,
                       struct error *err)
{
    struct pg_run *run = events->run;

    run->in_transaction = true;
    run->recent_xids[events->transaction_count++ % PG_RECENT_XIDS] = begin->xid;
    run->emitter.is_muted = events->sent.kind != PGOUTPUT_COMMIT && events->sent.xid == begin->xid;
    events->xid = begin->xid;
    events->time_us = begin->committed_us;
    events->row_lsn = 0;
    memset(events->fields, 0, sizeof events->fields);
    if (!debezium_emit_begin(&run->emitter, transaction_id(events, begin->record_lsn),
                             begin->committed_ms, err)) {
        return false;
    }
    /* A transaction from another origin begins with no LSN of its own. */
    if (begin->record_lsn) {
        move_past(events, begin, 0);
    }
    return true;
}

static bool take_commit(struct pg_events *events, const struct pgoutput_message *commit,
                        struct error *err)
{
    struct pg_run *run = events->run;

    run->emitter.is_muted = false;
    if (!debezium_emit_end(&run->emitter, transaction_id(events, commit->lsn), commit->committed_ms,
                           err)) {
        return false;
    }
    move_past(events, commit, 0);
    events->sent.kind = PGOUTPUT_COMMIT;
    run->position.commit = commit->lsn;
    run->in_transaction = false;
    return true;
}

static void take_origin(struct pg_events *events, const struct pgoutput_message *origin)
{
    buffer_set(&events->origin_name, origin->name);
    events->fields[3] = datum_string(buffer_slice(&events->origin_name));
    events->fields[4] = datum_integer(WEIR_DATUM_INT64, (int64_t)origin->lsn);
}

/* Rows */

/* A large value that an update left alone is not sent again, but a full old row has it. */
static void fill_unchanged(const struct pgoutput_message *message)
{
    struct weir_value *row = (struct weir_value *)message->new_row.values;
    const struct weir_value *old_row = message->old_row.values;

    for (size_t i = 0; row && old_row && i < message->new_row.count; i++) {
        if (row[i].kind == WEIR_VALUE_UNCHANGED && old_row[i].kind == WEIR_VALUE_TEXT) {
            row[i] = old_row[i];
        }
    }
}

/* Or an update of the identity would look like a change from the key 0, and delete that row. */
static void fill_old_key(const struct pgoutput_message *message, const struct debezium_table *table)
{
    struct weir_value *old_row = (struct weir_value *)message->old_row.values;
    const struct weir_value *row = message->new_row.values;

    for (size_t i = 0; row && message->has_only_identity && i < table->key.count; i++) {
        size_t column = table->key.items[i];

        if (old_row[column].kind == WEIR_VALUE_NULL) {
            old_row[column] = row[column];
        }
    }
}

static bool send_change(struct pg_events *events, uint32_t oid,
                        const struct pgoutput_message *message, struct error *err)
{
    static const char operations[] = {[PGOUTPUT_INSERT] = 'c',
                                      [PGOUTPUT_UPDATE] = 'u',
                                      [PGOUTPUT_DELETE] = 'd',
                                      [PGOUTPUT_TRUNCATE] = 't'};
    struct debezium_change change = {operations[message->kind], message->old_row.values,
                                     message->new_row.values};
    struct debezium_table *table;

    if (!pg_relations_find(&events->relations, oid, events->xid, message, &table, err)) {
        return false;
    }
    if (!table) {
        return true;
    }
    struct debezium_origin origin = origin_at(events, message->record_lsn);

    fill_unchanged(message);
    fill_old_key(message, table);
    return debezium_emit_change(&events->run->emitter, table, &change, &origin, err);
}

static bool take_change(struct pg_events *events, const struct pgoutput_message *message,
                        struct error *err)
{
    bool is_truncate = message->kind == PGOUTPUT_TRUNCATE;
    const uint32_t *relations = is_truncate ? message->truncated : &message->relation;

    events->rows_at_lsn = message->record_lsn == events->row_lsn ? events->rows_at_lsn + 1 : 1;
    events->row_lsn = message->record_lsn;
    unmute_after(events, message->record_lsn, events->rows_at_lsn);
    for (size_t i = 0; i < (is_truncate ? message->truncated_count : 1); i++) {
        if (!send_change(events, relations[i], message, err)) {
            return false;
        }
    }
    move_past(events, message, events->rows_at_lsn);
    return true;
}

/* Logical messages */

static const struct weir_schema *message_schema(struct pg_run *run,
                                                const struct debezium_type *content)
{
    struct weir_schema content_schema = content->schema;
    const struct weir_field body_fields[] = {{"prefix", debezium_schema(WEIR_DATUM_STRING, true)},
                                             {"content", &content_schema}};
    struct weir_schema body =
        debezium_struct("io.debezium.connector.postgresql.Message", body_fields, 2);
    const struct weir_field fields[] = {
        {"op", debezium_schema(WEIR_DATUM_STRING, false)},
        {"ts_ms", debezium_schema(WEIR_DATUM_INT64, true)},
        {"source", &run->emitter.style.source_schema},
        {"transaction", &debezium_transaction_block},
        {"message", &body},
    };
    struct weir_schema schema =
        debezium_struct("io.debezium.connector.postgresql.MessageValue", fields, COUNT_OF(fields));

    content_schema.optional = true;
    return run->host->workspace->keep_schema(run->host->workspace, &schema);
}

static bool send_message(struct pg_events *events, const struct pgoutput_message *message,
                         struct error *err)
{
    struct pg_run *run = events->run;
    struct weir_workspace *workspace = run->host->workspace;
    struct arena *arena = workspace_arena(workspace);
    struct debezium_type content = debezium_raw_bytes(&run->config->debezium);
    const struct weir_schema *schema = message_schema(run, &content);
    const struct weir_schema *body_schema = schema->fields[4].schema;
    struct weir_schema key_schema =
        debezium_struct("io.debezium.connector.postgresql.MessageKey", body_schema->fields, 1);
    struct debezium_origin origin = origin_at(events, message->record_lsn);
    const char *topic = arena_printf(arena, "%s.message", run->config->debezium.topic_prefix);
    struct weir_datum value;
    struct weir_datum *fields = debezium_make_struct(schema, arena, &value);
    struct weir_datum *body = debezium_make_struct(body_schema, arena, &fields[4]);

    fields[0] = datum_string(slice_of("m"));
    fields[1] = datum_integer(WEIR_DATUM_INT64, clock_wall_ms());
    fields[2] = debezium_source_block(&run->emitter, &origin, "", "");
    fields[3] = debezium_count_event(&run->emitter, &origin, topic);
    body[0] = datum_string(unicode_repair(message->name, workspace));
    content.convert(&(struct conversion){&content, .arena = arena}, message->content, &body[1]);
    return debezium_emit_plain(&run->emitter, topic, WEIR_NONE,
                               datum_struct(workspace->keep_schema(workspace, &key_schema), body),
                               value, err);
}

/* The empty ones with the prefix "weir" are the barriers of views. */
static bool take_message(struct pg_events *events, const struct pgoutput_message *message,
                         struct error *err)
{
    struct pg_run *run = events->run;
    bool is_barrier = message->content.length == 0 && slice_equal(message->name, slice_of("weir"));

    unmute_after(events, message->record_lsn, 0);
    if (!run->in_transaction) {
        events->time_us = message->sent_ms * 1000;
    }
    if (!is_barrier && name_filter_accepts(&run->message_prefixes, message->name.data) &&
        !send_message(events, message, err)) {
        return false;
    }
    if (run->in_transaction) {
        move_past(events, message, 0);
    } else {
        run->position.commit = message->lsn;
    }
    return true;
}

bool pg_events_take(struct pg_events *events, const struct pgoutput_message *message,
                    struct slice bytes, struct error *err)
{
    if (!pgoutput_is_remark(message) &&
        events->run->in_transaction == (message->kind == PGOUTPUT_BEGIN)) {
        error_set(err, ERROR_DATA, "the database sent a replication message out of its place");
        return false;
    }
    switch (message->kind) {
    case PGOUTPUT_BEGIN:
        return take_begin(events, message, err);
    case PGOUTPUT_COMMIT:
        return take_commit(events, message, err);
    case PGOUTPUT_RELATION:
        pg_relations_store(&events->relations, message->relation, bytes);
        return true;
    case PGOUTPUT_ORIGIN:
        take_origin(events, message);
        return true;
    case PGOUTPUT_MESSAGE:
        return take_message(events, message, err);
    case PGOUTPUT_TYPE:
        return true;
    default:
        return take_change(events, message, err);
    }
}
