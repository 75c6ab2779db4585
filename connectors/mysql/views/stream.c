/*
 * A position is FILE:OFFSET, after the GTIDs and an @ if the server has them. It counts only
 * on the server that gave it, and in a file that was made at the same time.
 *
 * A *mark* is where the log ended at a known time. When the stream passes it, everything
 * committed before that time has been reported. Heartbeats and barriers are marks.
 */
#include "mysql/views/stream.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/plugin_error.h"
#include "data/digits.h"
#include "mysql/views/changes.h"

#define SERVER_FACT "server"
#define FILE_FACT "file"

enum {
    HEARTBEAT_INTERVAL_MS = 500,
    WORK_INTERVAL_MS = 100,
    IDLE_WAIT_MS = 60 * 1000,
    ROOM_WAIT_MS = 20,
    BATCH_ITEMS = 256,
    MOST_MARKS = 32,
    FIRST_RETRY_MS = 50,
    LONGEST_RETRY_MS = 2000,
};

struct mark {
    uint64_t rank;
    int64_t as_of_ms;
    uint64_t ticket;
};

struct stream {
    struct my_context *context;
    struct my_link control;
    struct my_server server;
    struct my_reader reader;
    struct my_tables tables;
    struct my_changes changes;
    struct buffer position_text;
    char gap[ERROR_TEXT_SIZE]; /* If set, why the log cannot be read on from the position. */
    bool trusts_file;          /* The reader is in the file that the position was of. */

    struct mark marks[MOST_MARKS]; /* In order. */
    size_t mark_count;
    int64_t as_of_ms;
    uint64_t ticket; /* The latest. */
    uint64_t marked_ticket;
    uint64_t answered_ticket;
    uint64_t check;
    int64_t heartbeat_due_ms;
    int64_t work_due_ms;
    int retry_ms;
};

/* Positions */

static uint64_t passed(const struct stream *stream)
{
    return my_position_rank(&stream->reader.point.position);
}

static struct weir_position current_position(struct stream *stream)
{
    const struct my_point *point = &stream->reader.point;
    struct buffer *text = &stream->position_text;

    text->length = 0;
    my_gtids_print(&point->gtids, text);
    buffer_append_text(text, point->gtids.count ? "@" : "");
    buffer_append_text(text, point->position.file);
    buffer_append_byte(text, ':');
    digits_append_padded(point->position.offset, 1, text);
    return (struct weir_position){buffer_text(text), stream->as_of_ms};
}

static void recall_position(struct stream *stream)
{
    struct my_point *point = &stream->reader.point;
    char *text = stream->context->host->position(stream->context->host);
    char *file = text;
    char *colon = text ? strrchr(text, ':') : NULL;
    const char *gtids = colon && strchr(text, '@') ? strsep(&file, "@") : "";

    if (colon && my_gtids_parse(&point->gtids, gtids)) {
        my_position_set(&point->position, (struct slice){file, (size_t)(colon - file)},
                        strtoull(colon + 1, NULL, 10));
    }
    free(text);
}

static void report_progress(struct stream *stream, uint64_t ticket)
{
    struct weir_position position = current_position(stream);

    stream->context->host->progress(stream->context->host, &position, ticket);
    stream->answered_ticket = ticket ? ticket : stream->answered_ticket;
}

static bool settle(struct stream *stream, struct error *err)
{
    uint64_t ticket = 0;
    size_t count = 0;

    if (stream->reader.transaction.is_open || !stream->trusts_file) {
        return true;
    }
    /* A load is never stored with a position before its own. */
    if (stream->tables.awaited <= passed(stream)) {
        report_progress(stream, 0);
        my_tables_end_loads(&stream->tables, passed(stream));
    }
    for (; count < stream->mark_count && stream->marks[count].rank <= passed(stream); count++) {
        ticket = stream->marks[count].ticket ? stream->marks[count].ticket : ticket;
        stream->as_of_ms = stream->marks[count].as_of_ms;
    }
    if (!count) {
        return true;
    }
    if (stream->tables.has_news && !my_tables_check(&stream->tables, false, err)) {
        return false;
    }
    stream->mark_count -= count;
    memmove(stream->marks, stream->marks + count, stream->mark_count * sizeof *stream->marks);
    report_progress(stream, ticket);
    return true;
}

static bool recalls(struct stream *stream, const char *key, const char *value)
{
    char *stored = stream->context->host->recall(stream->context->host, key);
    bool is_same = stored && strcmp(stored, value) == 0;

    free(stored);
    return is_same;
}

static bool note_gap(struct stream *stream, const char *gap, struct error *err)
{
    snprintf(stream->gap, sizeof stream->gap, "%s", gap);
    error_set(err, ERROR_UNAVAILABLE, "could not go on from the last position in the log");
    error_cause(err, "%s", stream->gap);
    return false;
}

/* Items */

static bool take_file(struct stream *stream, struct error *err)
{
    struct buffer fact = {0};

    buffer_printf(&fact, "%s %u", stream->reader.point.position.file, stream->reader.file_created);
    stream->trusts_file = stream->trusts_file || recalls(stream, FILE_FACT, buffer_text(&fact));
    if (stream->trusts_file) {
        my_changes_reset(&stream->changes);
        report_progress(stream, 0);
        stream->context->host->remember(stream->context->host, FILE_FACT, buffer_text(&fact));
    }
    buffer_free(&fact);
    return stream->trusts_file ? settle(stream, err)
                               : note_gap(stream, "The server has begun its log anew.", err);
}

static bool take_end(struct stream *stream, struct error *err)
{
    struct weir_host *host = stream->context->host;
    struct weir_error ignored;

    if (stream->changes.has_begun) {
        struct weir_position position = current_position(stream);

        if (stream->reader.transaction.is_rolled_back) {
            my_changes_undo(&stream->changes, passed(stream) - 1);
        }
        my_changes_reset(&stream->changes);
        /* Only storage can fail here, and a flush gives the reason again. */
        if (!host->commit(host, &position, &ignored) && !my_context_flush(stream->context, err)) {
            return false;
        }
    }
    return settle(stream, err);
}

static bool take_item(struct stream *stream, enum my_item item, struct error *err)
{
    switch (item) {
    case MY_ITEM_NONE:
        return true;
    case MY_ITEM_FAILED:
        return (err->code == ERROR_NOT_FOUND || err->code == ERROR_DATA) &&
               note_gap(stream, err->cause, err);
    case MY_ITEM_FILE:
        stream->retry_ms = FIRST_RETRY_MS;
        return take_file(stream, err);
    case MY_ITEM_END:
        return take_end(stream, err);
    default:
        my_changes_take(&stream->changes, &stream->reader, item);
        return true;
    }
}

/* Chores */

static void take_requests(struct stream *stream)
{
    struct my_requests requests = my_context_take_requests(stream->context, &stream->check);

    my_tables_apply(&stream->tables, &requests);
    stream->ticket = requests.ticket ? requests.ticket : stream->ticket;
    arena_free(&requests.arena);
}

/* With no room left, the latest mark is put off, which is always safe. */
static bool add_mark(struct stream *stream, struct error *err)
{
    struct mark mark = {.as_of_ms = clock_wall_ms(), .ticket = stream->ticket};
    struct my_point end = {0};
    bool is_known = my_log_end(&stream->control, &end, err);

    my_gtids_free(&end.gtids);
    mark.rank = my_position_rank(&end.position);
    if (!is_known) {
        return false;
    }
    if (mark.rank < passed(stream)) {
        return note_gap(stream, "The log now ends before that position.", err);
    }
    mark.ticket = mark.ticket > stream->answered_ticket ? mark.ticket : 0;
    stream->mark_count -= stream->mark_count == MOST_MARKS;
    stream->marks[stream->mark_count++] = mark;
    stream->marked_ticket = stream->ticket;
    return true;
}

static void show_trouble(struct stream *stream, const struct error *err)
{
    struct weir_error shown;

    if (err) {
        plugin_error_export(err, &shown);
    }
    stream->context->host->set_trouble(stream->context->host, err ? &shown : NULL);
}

static bool do_chores(struct stream *stream, struct error *err)
{
    struct my_context *context = stream->context;
    struct my_tables *tables = &stream->tables;
    int64_t now_ms = clock_steady_ms();
    bool beats = now_ms >= stream->heartbeat_due_ms;

    if (!context->awake && !tables->has_news && now_ms < stream->work_due_ms) {
        return true;
    }
    take_requests(stream);
    stream->work_due_ms = now_ms + WORK_INTERVAL_MS;
    stream->heartbeat_due_ms = beats ? now_ms + HEARTBEAT_INTERVAL_MS : stream->heartbeat_due_ms;
    if (!my_tables_check(tables, stream->check > context->checks_done, err) ||
        (beats && !my_server_check_format(&stream->control, err)) ||
        ((beats || stream->ticket > stream->marked_ticket) && !add_mark(stream, err))) {
        return false;
    }
    my_tables_work(tables, passed(stream) + stream->reader.transaction.is_open);
    if (!settle(stream, err) || !my_context_flush(context, err)) {
        return false;
    }
    my_context_finish_check(context, stream->check);
    if (beats && stream->retry_ms == FIRST_RETRY_MS) {
        show_trouble(stream, tables->is_troubled ? &tables->trouble : NULL);
    }
    return true;
}

static bool take_turn(struct stream *stream, struct error *err)
{
    struct my_context *context = stream->context;
    bool is_held = my_tables_hold_stream(&stream->tables);
    enum my_item item = MY_ITEM_END;

    if (!is_held && context->host->await_stream_room(context->host, 0)) {
        for (int count = 0; count < BATCH_ITEMS && item != MY_ITEM_NONE; count++) {
            item = my_reader_next(&stream->reader, err);
            if (!take_item(stream, item, err)) {
                return false;
            }
        }
        if (item != MY_ITEM_NONE || stream->tables.has_news) {
            return true;
        }
    }
    if (!my_context_flush(context, err)) {
        return false;
    }
    if (item == MY_ITEM_NONE) {
        my_context_wait(context, my_reader_descriptor(&stream->reader),
                        stream->work_due_ms - clock_steady_ms());
    } else if (is_held) {
        my_context_wait(context, -1, WORK_INTERVAL_MS);
    } else {
        context->host->await_stream_room(context->host, ROOM_WAIT_MS);
    }
    return true;
}

/* Connections */

static bool needs_position(const struct stream *stream)
{
    for (size_t i = 0; i < stream->tables.count; i++) {
        if (my_table_takes_changes(stream->tables.items[i], UINT64_MAX)) {
            return true;
        }
    }
    return false;
}

static const char *find_gap(struct stream *stream, const struct my_point *end)
{
    const struct my_point *point = &stream->reader.point;

    if (stream->gap[0]) {
        return stream->gap;
    }
    if (!point->position.file[0] || !recalls(stream, SERVER_FACT, stream->server.identity)) {
        return "The address now leads to another server.";
    }
    if (!stream->server.is_mariadb && !my_gtids_contain(&end->gtids, &point->gtids)) {
        return "The server lacks transactions that it once sent.";
    }
    return my_position_rank(&end->position) < passed(stream)
               ? "The log now ends before the last position."
               : NULL;
}

/* With no table to keep current, it starts at the log's end. */
static bool choose_position(struct stream *stream, struct error *err)
{
    struct my_context *context = stream->context;
    struct my_point *point = &stream->reader.point;
    struct my_point end = {0};
    bool is_known = my_log_end(&stream->control, &end, err);
    const char *gap = is_known && needs_position(stream) ? find_gap(stream, &end) : NULL;

    my_gtids_free(&end.gtids);
    if (gap) {
        my_context_log(context, WEIR_LOG_WARNING, "reloading every table. %s", gap);
        my_tables_reload_all(&stream->tables);
    }
    stream->trusts_file = !needs_position(stream);
    if (!is_known || !stream->trusts_file) {
        return is_known;
    }
    stream->gap[0] = '\0';
    context->host->remember(context->host, SERVER_FACT, stream->server.identity);
    return my_log_end(&stream->control, point, err) &&
           my_log_find_gtids(&stream->control, point, err);
}

static bool connect_stream(struct stream *stream, struct error *err)
{
    const struct my_config *config = stream->context->settings.config;
    bool takes_id = config->server_id && !debezium_wants_topics(&config->debezium);
    uint32_t server_id = takes_id ? (uint32_t)config->server_id
                                  : my_derive_server_id(stream->context->host->instance);

    return my_link_open(&stream->control, err) &&
           my_server_read(&stream->server, &stream->control, err) &&
           my_tables_check(&stream->tables, true, err) && choose_position(stream, err) &&
           (my_reader_start(&stream->reader, &stream->server, &stream->control, server_id, false,
                            err) ||
            (err->code == ERROR_NOT_FOUND && note_gap(stream, err->message, err)));
}

/* Marks may be of another server than the next one, so their barriers are marked again. */
static void disconnect_stream(struct stream *stream)
{
    my_tables_stop_load(&stream->tables);
    my_reader_stop(&stream->reader);
    my_link_close(&stream->control);
    my_changes_reset(&stream->changes);
    stream->mark_count = 0;
    stream->marked_ticket = stream->answered_ticket;
    stream->heartbeat_due_ms = 0;
    stream->work_due_ms = 0;
}

/* Gives false when the connection fails, and true when there is no more use for it. */
static bool follow(struct stream *stream, struct error *err)
{
    bool is_well = connect_stream(stream, err);

    while (is_well && !stream->context->stopping && stream->tables.count) {
        is_well = do_chores(stream, err) && take_turn(stream, err);
    }
    disconnect_stream(stream);
    return is_well;
}

/* Holds no connection, and answers barriers only if there is no table that they could be about. */
static bool rest(struct stream *stream, int64_t duration_ms, struct error *err)
{
    struct my_context *context = stream->context;
    int64_t deadline_ms = clock_steady_ms() + duration_ms;

    for (;;) {
        take_requests(stream);
        my_context_finish_check(context, stream->check);
        if (!stream->tables.count) {
            show_trouble(stream, NULL);
            stream->as_of_ms = clock_wall_ms();
        }
        if (!stream->tables.count && stream->ticket > stream->answered_ticket) {
            report_progress(stream, stream->ticket);
        }
        if (!my_context_flush(context, err)) {
            return false;
        }
        int64_t left_ms = stream->tables.count ? deadline_ms - clock_steady_ms() : IDLE_WAIT_MS;

        if (context->stopping || left_ms <= 0) {
            return true;
        }
        my_context_wait(context, -1, left_ms);
    }
}

static bool follow_until_stopped(struct stream *stream, struct error *err)
{
    int delay_ms = 0;

    while (rest(stream, delay_ms, err)) {
        if (stream->context->stopping) {
            return true;
        }
        delay_ms = 0;
        if (follow(stream, err) || stream->context->stopping) {
            continue;
        }
        if (err->code == ERROR_STORAGE) {
            return false;
        }
        show_trouble(stream, err);
        delay_ms = stream->retry_ms;
        stream->retry_ms = delay_ms * 2 < LONGEST_RETRY_MS ? delay_ms * 2 : LONGEST_RETRY_MS;
    }
    return false;
}

bool my_stream_run(struct my_context *context, struct error *err)
{
    struct stream *stream = memory_alloc(1, sizeof *stream);

    stream->context = context;
    stream->control = my_link_make(&context->settings, context->stop_fd);
    stream->tables = (struct my_tables){.context = context,
                                        .link = &stream->control,
                                        .server = &stream->server,
                                        .generation = 1,
                                        .awaited = UINT64_MAX};
    stream->changes.tables = &stream->tables;
    stream->retry_ms = FIRST_RETRY_MS;
    recall_position(stream);

    bool stopped = follow_until_stopped(stream, err);

    my_tables_free(&stream->tables);
    my_changes_free(&stream->changes);
    my_reader_free(&stream->reader);
    my_server_free(&stream->server);
    buffer_free(&stream->position_text);
    free(stream);
    return stopped;
}
