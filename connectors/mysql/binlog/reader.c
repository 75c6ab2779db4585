#include "mysql/binlog/reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "mysql/binlog/wire.h"

enum {
    MOST_MAPS = 1024,
};

/* What a step gives when it has nothing for the caller. */
static const enum my_item go_on = MY_ITEM_NONE;

static void forget_transaction(struct my_reader *reader)
{
    my_prepared_free(reader->preparing);
    my_prepared_free(reader->committing);
    reader->preparing = NULL;
    reader->committing = NULL;
    reader->transaction.is_open = false;
    reader->has_begun = false;
    reader->ends_next = false;
}

static void start_dump(struct my_reader *reader, const struct my_position *position,
                       const struct my_gtids *gtids)
{
    my_dump_stop(reader->dump);
    forget_transaction(reader);
    reader->payload.remaining = 0;
    reader->has_checksums = false;
    reader->cursor = *position;
    reader->request.position = &reader->cursor;
    reader->request.gtids = gtids;
    reader->dump = my_dump_start(&reader->request);
}

bool my_reader_start(struct my_reader *reader, const struct my_server *server, struct my_link *link,
                     uint32_t server_id, bool by_gtids, struct error *err)
{
    my_reader_stop(reader);
    if (!by_gtids && reader->point.position.offset > UINT32_MAX) {
        error_set(err, ERROR_NOT_FOUND, "the server cannot send its log from past 4 GB in a file");
        return false;
    }
    if (!my_log_start(link, &reader->oldest, err)) {
        return false;
    }
    reader->server = server;
    reader->request = (struct my_dump_request){
        .settings = link->settings,
        .server_identity = server->identity,
        .server_id = server_id,
        .wants_queries = link->settings->config->sends_queries,
    };
    reader->rewound_to = UINT64_MAX;
    start_dump(reader, &reader->point.position, by_gtids ? &reader->point.gtids : NULL);
    return true;
}

void my_reader_stop(struct my_reader *reader)
{
    my_dump_stop(reader->dump);
    forget_transaction(reader);
    my_prepared_free(reader->prepared);
    my_table_maps_free(&reader->maps);
    reader->dump = NULL;
    reader->prepared = NULL;
    reader->is_rewinding = false;
}

void my_reader_free(struct my_reader *reader)
{
    my_reader_stop(reader);
    my_gtids_free(&reader->point.gtids);
    my_payload_free(&reader->payload);
    my_charsets_free(&reader->charsets);
    buffer_free(&reader->transaction.query);
    buffer_free(&reader->scratch);
    arena_free(&reader->arena);
}

int my_reader_descriptor(const struct my_reader *reader)
{
    return my_dump_descriptor(reader->dump);
}

static enum my_item refuse(const struct my_reader *reader, const char *fault, struct error *err)
{
    error_set(err, ERROR_DATA, "could not read the database's log");
    error_cause(err, "The event of type %u near offset %" PRIu64 " of %s %s.", reader->event.type,
                reader->cursor.offset, reader->cursor.file, fault);
    return MY_ITEM_FAILED;
}

static enum my_item refuse_damaged(const struct my_reader *reader, struct error *err)
{
    return refuse(reader, "makes no sense", err);
}

/* Transactions */

static enum my_item pass(struct my_reader *reader)
{
    struct my_position *position = &reader->point.position;

    if (reader->is_rewinding || reader->transaction.is_open) {
        return go_on;
    }
    if (position->file_number != reader->cursor.file_number) {
        *position = reader->cursor;
    }
    position->offset = reader->cursor.offset;
    reader->ended_transaction = false;
    return MY_ITEM_END;
}

static void open_transaction(struct my_reader *reader, const struct my_opening *opening)
{
    struct my_transaction *transaction = &reader->transaction;

    forget_transaction(reader);
    *transaction = (struct my_transaction){.is_open = true,
                                           .opening = *opening,
                                           .begin_offset = reader->event_offset,
                                           .query = transaction->query};
    reader->has_begun = opening->is_begin;
    reader->preparing = opening->is_xa ? my_prepared_create() : NULL;
    if (!reader->is_rewinding) {
        reader->point.position.offset = reader->event_offset;
    }
}

static enum my_item end_transaction(struct my_reader *reader)
{
    const struct my_gtid *gtid = &reader->transaction.opening.gtid;

    if (reader->transaction.is_open && gtid->source[0] && !reader->is_rewinding) {
        my_gtids_add(&reader->point.gtids, gtid);
    }
    forget_transaction(reader);
    if (reader->maps.by_id.count > MOST_MAPS) {
        my_table_maps_free(&reader->maps);
    }
    enum my_item item = pass(reader);

    reader->ended_transaction = true;
    return item;
}

static enum my_item lose(struct my_reader *reader, const char *loss)
{
    reader->loss = loss;
    reader->ends_next = !reader->has_begun;
    return reader->is_rewinding ? go_on : MY_ITEM_LOST;
}

/* XA */

/* First from the start of this file, and then from the oldest. */
static enum my_item seek_prepare(struct my_reader *reader)
{
    struct my_position from = reader->cursor;

    from.offset = MY_FIRST_OFFSET;
    if (my_position_rank(&from) >= reader->rewound_to) {
        from = reader->oldest;
    }
    if (my_position_rank(&from) >= reader->rewound_to) {
        return lose(reader, "an XA transaction committed whose rows are in a purged file");
    }
    my_prepared_free(reader->prepared);
    reader->prepared = NULL;
    reader->rewound_to = my_position_rank(&from);
    reader->is_rewinding = true;
    start_dump(reader, &from, NULL);
    return go_on;
}

static enum my_item finish_xa(struct my_reader *reader, struct slice xid, bool commits)
{
    struct my_prepared *prepared = my_prepared_take(&reader->prepared, xid);

    if (!commits || reader->is_rewinding) {
        my_prepared_free(prepared);
        return end_transaction(reader);
    }
    reader->committing = prepared;
    return prepared ? go_on : seek_prepare(reader);
}

static enum my_item take_prepare(struct my_reader *reader, struct error *err)
{
    struct my_prepared *prepared = reader->preparing;
    bool is_one_phase = decode_byte(&(struct decoder){.rest = reader->event.body});

    if (!prepared || !prepared->xid) {
        return refuse_damaged(reader, err);
    }
    reader->preparing = NULL;
    prepared->next = reader->prepared;
    reader->prepared = prepared;
    return is_one_phase ? finish_xa(reader, slice_of(prepared->xid), true)
                        : end_transaction(reader);
}

static enum my_item hold(struct my_reader *reader, struct error *err)
{
    return my_prepared_add(reader->preparing, reader->event.whole, err) ? go_on : MY_ITEM_FAILED;
}

/* Statements */

static bool take_prefix(struct slice *text, const char *prefix)
{
    bool found = slice_starts_with(*text, slice_of(prefix));

    *text = slice_from(*text, found ? strlen(prefix) : 0);
    return found;
}

static enum my_item give_statement(struct my_reader *reader, const struct my_query *query)
{
    const char *charset = my_server_charset_of(reader->server, query->collation);
    struct arena *arena = &reader->arena;

    arena_reset(arena);
    reader->statement_text =
        my_charsets_decode(&reader->charsets, my_charset_find(charset), query->text, arena);
    reader->statement =
        my_statement_parse(my_lexer_start(reader->statement_text, query->has_escapes, arena),
                           arena_text(arena, query->database));
    reader->ends_next = !reader->has_begun && !reader->committing;
    return reader->is_rewinding || reader->transaction.opening.is_tentative ? go_on
                                                                            : MY_ITEM_STATEMENT;
}

static enum my_item take_begin(struct my_reader *reader, bool is_xa)
{
    reader->has_begun = true;
    reader->transaction.begin_offset = reader->event_offset;
    reader->transaction.event_index = 0;
    if (is_xa && !reader->preparing) {
        reader->preparing = my_prepared_create();
    }
    return go_on;
}

/* The server writes the statements that mark transactions itself, so their spelling is fixed. */
static enum my_item take_query(struct my_reader *reader, struct error *err)
{
    struct my_query query;

    if (!my_event_query(&reader->event, &reader->scratch, &query)) {
        return refuse_damaged(reader, err);
    }
    struct slice text = query.text;

    if (!reader->transaction.is_open) {
        open_transaction(reader, &(struct my_opening){0});
    }
    reader->transaction.thread = query.thread;
    if (slice_equal(text, slice_of("BEGIN")) || take_prefix(&text, "XA START ")) {
        return take_begin(reader, text.data != query.text.data);
    }
    if (slice_equal(text, slice_of("COMMIT")) || slice_equal(text, slice_of("ROLLBACK"))) {
        reader->transaction.is_rolled_back = text.data[0] == 'R';
        return end_transaction(reader);
    }
    if (take_prefix(&text, "XA COMMIT ") || take_prefix(&text, "XA ROLLBACK ")) {
        return finish_xa(reader, text, query.text.data[3] == 'C');
    }
    if (reader->preparing && take_prefix(&text, "XA END ")) {
        free(reader->preparing->xid);
        reader->preparing->xid = memory_string(arena_text(&reader->arena, text));
        arena_reset(&reader->arena);
        return go_on;
    }
    /* MySQL opens CREATE TABLE ... SELECT with this in place of BEGIN. */
    reader->has_begun |=
        text.length > 18 && memcmp(text.data + text.length - 18, " START TRANSACTION", 18) == 0;
    return reader->preparing ? hold(reader, err) : give_statement(reader, &query);
}

/* Events */

static enum my_item take_row_event(struct my_reader *reader, struct error *err)
{
    const struct my_event *event = &reader->event;

    if (reader->preparing) {
        return hold(reader, err);
    }
    if (reader->is_rewinding) {
        return go_on;
    }
    if (event->type == MY_EVENT_TABLE_MAP) {
        return my_table_maps_add(&reader->maps, event->body) ? go_on : refuse_damaged(reader, err);
    }
    if (event->type == MY_EVENT_ROWS_QUERY || event->type == MY_EVENT_ANNOTATION) {
        bool has_length = event->type == MY_EVENT_ROWS_QUERY && event->body.length;

        reader->transaction.has_query = true;
        buffer_set(&reader->transaction.query, slice_from(event->body, has_length));
        return go_on;
    }
    if (!my_rows_open(event, &reader->maps, &reader->scratch, &reader->rows)) {
        return refuse_damaged(reader, err);
    }
    return reader->rows.map ? MY_ITEM_ROWS : go_on;
}

static enum my_item take_opening(struct my_reader *reader, struct error *err)
{
    struct my_opening opening;

    if (!my_event_opening(&reader->event, &opening)) {
        return refuse_damaged(reader, err);
    }
    if (reader->transaction.is_open && reader->has_begun && !reader->is_rewinding) {
        return refuse(reader, "comes before the end of the last transaction", err);
    }
    open_transaction(reader, &opening);
    return go_on;
}

static enum my_item take_rotation(struct my_reader *reader)
{
    struct decoder decoder = {.rest = reader->event.body};
    uint64_t offset = my_decode_number(&decoder, 8);

    my_position_set(&reader->cursor, decoder.rest, offset);
    return go_on;
}

/* A server that starts again gives its tables' ids to others. */
static enum my_item take_format(struct my_reader *reader)
{
    reader->has_checksums = my_event_announces_checksums(&reader->event);
    my_table_maps_free(&reader->maps);
    if (reader->is_rewinding) {
        return go_on;
    }
    forget_transaction(reader);
    reader->point.position = reader->cursor;
    reader->file_created = reader->event.seconds;
    return MY_ITEM_FILE;
}

static enum my_item take_event(struct my_reader *reader, struct error *err)
{
    switch (reader->event.type) {
    case MY_EVENT_TABLE_MAP:
    case MY_EVENT_ROWS_QUERY:
    case MY_EVENT_ANNOTATION:
        return take_row_event(reader, err);
    case MY_EVENT_QUERY:
    case MY_EVENT_COMPRESSED_QUERY:
    case MY_EVENT_EXECUTE_LOAD:
        return take_query(reader, err);
    case MY_EVENT_GTID:
    case MY_EVENT_ANONYMOUS_GTID:
    case MY_EVENT_TAGGED_GTID:
    case MY_EVENT_DOMAIN_GTID:
        return take_opening(reader, err);
    case MY_EVENT_XID:
        return end_transaction(reader);
    case MY_EVENT_XA_PREPARE:
        return take_prepare(reader, err);
    case MY_EVENT_PAYLOAD:
        return my_payload_open(&reader->payload, &reader->event) ? go_on
                                                                 : refuse_damaged(reader, err);
    case MY_EVENT_ROTATE:
        return take_rotation(reader);
    case MY_EVENT_FORMAT:
        return take_format(reader);
    case MY_EVENT_INCIDENT:
        return lose(reader, "the server says that it failed to log some changes");
    case MY_EVENT_STOP:
    case MY_EVENT_INTVAR:
    case MY_EVENT_APPEND_BLOCK:
    case MY_EVENT_DELETE_FILE:
    case MY_EVENT_RAND:
    case MY_EVENT_USER_VAR:
    case MY_EVENT_BEGIN_LOAD:
    case MY_EVENT_HEARTBEAT:
    case MY_EVENT_HEARTBEAT_V2:
    case MY_EVENT_PREVIOUS_GTIDS:
    case MY_EVENT_TRANSACTION_CONTEXT:
    case MY_EVENT_VIEW_CHANGE:
    case MY_EVENT_CHECKPOINT:
    case MY_EVENT_GTID_LIST:
    case MY_EVENT_START_ENCRYPTION:
        return pass(reader);
    default:
        if (my_event_has_rows(reader->event.type)) {
            return take_row_event(reader, err);
        }
        return reader->event.may_be_ignored
                   ? pass(reader)
                   : refuse(reader, "is of a kind that Weir does not know", err);
    }
}

/* An event's header has only 32 bits of the offset, which a huge transaction outgrows. */
static void advance(struct my_reader *reader)
{
    const struct my_event *event = &reader->event;
    struct my_position *cursor = &reader->cursor;
    bool is_heartbeat = event->type == MY_EVENT_HEARTBEAT || event->type == MY_EVENT_HEARTBEAT_V2;
    uint32_t distance = event->end - (uint32_t)cursor->offset;
    bool goes_back = distance > INT32_MAX;

    if (reader->is_rewinding && !reader->transaction.is_open &&
        my_position_rank(cursor) >= my_position_rank(&reader->point.position)) {
        reader->is_rewinding = false;
    }
    reader->event_offset = cursor->offset;
    if (event->end && !goes_back) {
        cursor->offset += distance;
        reader->event_offset = cursor->offset - event->size;
    }
    reader->transaction.event_index += !is_heartbeat;
}

/* Gives false if the dump has nothing yet. */
static bool step(struct my_reader *reader, enum my_item *item, struct error *err)
{
    struct slice bytes;
    bool is_inner = reader->committing || reader->payload.remaining;

    *item = MY_ITEM_FAILED;
    if (reader->committing) {
        if (!my_prepared_next(reader->committing, &bytes, err)) {
            return true;
        }
        reader->ends_next = !bytes.length;
    }
    if (reader->ends_next) {
        *item = end_transaction(reader);
        return true;
    }
    if (!reader->committing && is_inner && !my_payload_next(&reader->payload, &bytes)) {
        refuse_damaged(reader, err);
        return true;
    }
    enum my_dump_status status = is_inner ? MY_DUMP_EVENT : my_dump_next(reader->dump, &bytes, err);

    if (status != MY_DUMP_EVENT) {
        return status == MY_DUMP_FAILED;
    }
    if (!my_event_decode(bytes, reader->has_checksums && !is_inner, &reader->event)) {
        refuse(reader, "fails its checksum", err);
        return true;
    }
    if (is_inner) {
        reader->transaction.event_index++;
    } else {
        advance(reader);
    }
    *item = take_event(reader, err);
    return true;
}

enum my_item my_reader_next(struct my_reader *reader, struct error *err)
{
    enum my_item item = go_on;

    while (item == go_on) {
        if (!step(reader, &item, err)) {
            return MY_ITEM_NONE;
        }
    }
    return item;
}
