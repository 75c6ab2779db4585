/*
 * Three positions follow one another: how far the stream has *passed*, what was *reported*
 * to Weir, and what was *confirmed* to the server once Weir had it on disk. Resuming at a
 * position gives exactly the transactions whose commit record starts there or later.
 *
 * A *mark* is a position that the server had reached at a known time. When the stream passes
 * it, everything committed before that time has been reported. Heartbeats and barriers are marks.
 */
#include "postgres/stream.h"

#include <stdlib.h>

#include "base/clock.h"
#include "postgres/changes.h"
#include "postgres/slot.h"

enum {
    HEARTBEAT_INTERVAL_MS = 500,
    CONFIRM_INTERVAL_MS = 1000,
    WORK_INTERVAL_MS = 100,
    SILENCE_LIMIT_MS = 90 * 1000,
    ROOM_WAIT_MS = 20,
    /* A transaction this old when it is sent means a backlog, and the server is faster in gulps. */
    BACKLOG_AGE_MS = 20,
    NAP_MS = 1,
    BATCH_MESSAGES = 1024,
    MAX_MARKS = 32,
    FIRST_RETRY_MS = 50,
    LONGEST_RETRY_MS = 2000,
    LONGEST_REFUSED_RETRY_MS = 10 * 1000,
};

struct mark {
    uint64_t position;
    int64_t as_of_ms;
    uint64_t ticket;
};

struct stream {
    struct pg_context *context;
    struct pg_link control;
    struct pg_link replication;
    struct pg_tables tables;
    struct pg_changes changes;
    struct arena message_arena;
    struct pg_server server;
    uint32_t publication;
    bool slot_is_stuck; /* The server cannot decode what comes next in it. */

    uint64_t passed;
    uint64_t reported;
    uint64_t confirmed;
    uint64_t awaited; /* The least position that a mark or a load waits for. */
    int64_t as_of_ms;
    struct mark marks[MAX_MARKS];
    size_t mark_count;
    uint64_t unmarked_ticket;
    uint64_t unanswered_ticket;

    bool in_transaction;
    int64_t committed_ms; /* Of the open transaction, by the server's clock. */
    bool has_backlog;
    bool reply_is_due;
    int64_t connected_ms;
    int64_t heard_ms;
    int64_t heartbeat_due_ms;
    int64_t confirm_due_ms;
    int64_t work_due_ms;
};

/* Positions */

static void report_progress(struct stream *stream, uint64_t ticket)
{
    struct weir_host *host = stream->context->host;
    char text[PG_LSN_TEXT_SIZE];
    struct weir_position position = {pg_lsn_print(stream->passed, text), stream->as_of_ms};

    host->progress(host, &position, ticket);
    stream->reported = stream->passed;
}

static void update_awaited(struct stream *stream)
{
    stream->awaited = pg_tables_awaited(&stream->tables);
    for (size_t i = 0; i < stream->mark_count; i++) {
        if (stream->marks[i].position < stream->awaited) {
            stream->awaited = stream->marks[i].position;
        }
    }
}

/* Returns the latest ticket among the marks that were passed, or 0. */
static uint64_t remove_passed_marks(struct stream *stream)
{
    uint64_t ticket = 0;
    size_t kept = 0;

    for (size_t i = 0; i < stream->mark_count; i++) {
        struct mark mark = stream->marks[i];

        if (mark.position > stream->passed) {
            stream->marks[kept++] = mark;
        } else {
            ticket = mark.ticket > ticket ? mark.ticket : ticket;
            stream->as_of_ms = mark.as_of_ms > stream->as_of_ms ? mark.as_of_ms : stream->as_of_ms;
        }
    }
    stream->mark_count = kept;
    return ticket;
}

static void settle(struct stream *stream)
{
    if (stream->in_transaction || stream->passed < stream->awaited) {
        return;
    }
    uint64_t ticket = remove_passed_marks(stream);

    /* A load is never stored with a position before its own. */
    if (pg_tables_awaited(&stream->tables) <= stream->passed) {
        report_progress(stream, 0);
        pg_tables_end_loads(&stream->tables, stream->passed);
    }
    report_progress(stream, ticket);
    if (ticket >= stream->unanswered_ticket) {
        stream->unanswered_ticket = 0;
    }
    update_awaited(stream);
}

static void pass(struct stream *stream, uint64_t position)
{
    if (position > stream->passed) {
        stream->passed = position;
    }
    settle(stream);
}

/* With no room left, the latest mark is put off, which is always safe. */
static void add_mark(struct stream *stream, struct mark mark)
{
    if (stream->mark_count == MAX_MARKS) {
        const struct mark *last = &stream->marks[--stream->mark_count];

        mark.position = last->position > mark.position ? last->position : mark.position;
        mark.ticket = last->ticket > mark.ticket ? last->ticket : mark.ticket;
    }
    stream->marks[stream->mark_count++] = mark;
}

/*
 * Asked for a reply, the server says how far it has read. Unasked, it says so whenever it
 * catches up with the log at a position beyond the one sent here.
 */
static bool send_status(struct stream *stream, bool wants_reply, struct error *err)
{
    char status[PGOUTPUT_STATUS_BYTES];

    pgoutput_encode_status(stream->passed, stream->confirmed, clock_wall_ms(), wants_reply, status);
    return pg_link_send(&stream->replication, (struct slice){status, sizeof status}, err);
}

static bool confirm(struct stream *stream, bool wants_reply, struct error *err)
{
    if (stream->reported > stream->confirmed) {
        if (!pg_context_sync(stream->context, err)) {
            return false;
        }
        stream->confirmed = stream->reported;
    }
    return send_status(stream, wants_reply, err);
}

/* Messages */

static bool take_commit(struct stream *stream, const struct pgoutput_message *commit,
                        struct error *err)
{
    struct weir_host *host = stream->context->host;
    int64_t committed_ms = commit->committed_ms + stream->tables.survey.clock_offset_ms;
    char text[PG_LSN_TEXT_SIZE];
    struct weir_error ignored;

    if (committed_ms > stream->as_of_ms) {
        int64_t now_ms = clock_wall_ms();

        stream->as_of_ms = committed_ms < now_ms ? committed_ms : now_ms;
    }
    if (stream->changes.reported) {
        struct weir_position position = {pg_lsn_print(commit->lsn, text), stream->as_of_ms};

        /* Only storage can fail here, and a flush gives the reason again. */
        if (!host->commit(host, &position, &ignored) && !pg_context_flush(stream->context, err)) {
            return false;
        }
        stream->reported = commit->lsn;
    }
    stream->in_transaction = false;
    pass(stream, commit->lsn);
    return true;
}

static bool take_message(struct stream *stream, struct slice bytes, struct error *err)
{
    struct pgoutput_message message;

    arena_reset(&stream->message_arena);
    if (!pgoutput_decode(bytes, &stream->message_arena, &message) ||
        (message.kind != PGOUTPUT_KEEPALIVE && !pgoutput_is_remark(&message) &&
         stream->in_transaction == (message.kind == PGOUTPUT_BEGIN))) {
        error_set(err, ERROR_DATA, "the database sent a replication message that makes no sense");
        return false;
    }
    switch (message.kind) {
    case PGOUTPUT_KEEPALIVE:
        stream->reply_is_due |= message.wants_reply;
        if (!stream->in_transaction) {
            pass(stream, message.lsn);
        }
        return true;
    case PGOUTPUT_BEGIN:
        pass(stream, message.lsn);
        stream->in_transaction = true;
        stream->committed_ms = message.committed_ms;
        pg_changes_begin(&stream->changes, &message);
        return true;
    case PGOUTPUT_COMMIT:
        return take_commit(stream, &message, err);
    case PGOUTPUT_TYPE:
    case PGOUTPUT_ORIGIN:
    case PGOUTPUT_MESSAGE:
        return true;
    default:
        stream->has_backlog = message.sent_ms - stream->committed_ms > BACKLOG_AGE_MS;
        return pg_changes_take(&stream->changes, &message, err);
    }
}

/* These errors come back each time that the server decodes the same WAL. */
static bool is_undecodable(const struct pg_link *link)
{
    return pg_link_refused_with(link, PG_UNDEFINED_OBJECT) || pg_link_refused_with(link, "58P01") ||
           strncmp(link->sqlstate, "22", 2) == 0 || strncmp(link->sqlstate, "54", 2) == 0;
}

/* Gives PG_COPY_DATA if more may be waiting. */
static enum pg_copy_status take_batch(struct stream *stream, size_t *count, struct error *err)
{
    for (*count = 0; *count < BATCH_MESSAGES; ++*count) {
        char *data;
        size_t length;
        enum pg_copy_status status = pg_link_receive(&stream->replication, &data, &length, err);

        if (status == PG_COPY_DONE) {
            error_set(err, ERROR_UNAVAILABLE, "the database ended the stream of changes");
            return PG_COPY_FAILED;
        }
        if (status != PG_COPY_DATA) {
            stream->slot_is_stuck = is_undecodable(&stream->replication);
            return status;
        }
        bool taken = take_message(stream, (struct slice){data, length}, err);

        PQfreemem(data);
        if (!taken) {
            return PG_COPY_FAILED;
        }
    }
    return PG_COPY_DATA;
}

/* Chores */

/* Returns the number of a request to check the catalog, or 0. */
static uint64_t take_requests(struct stream *stream)
{
    struct pg_requests requests = pg_context_take_requests(stream->context);

    pg_tables_apply(&stream->tables, &requests);
    if (requests.ticket) {
        stream->unmarked_ticket = requests.ticket;
        stream->unanswered_ticket = requests.ticket;
    }
    if (requests.table_count || requests.ticket || requests.check) {
        stream->heartbeat_due_ms = 0;
    }
    pg_requests_free(&requests);
    return requests.check;
}

static bool beat(struct stream *stream, struct error *err)
{
    const struct pg_survey *survey = &stream->tables.survey;

    if (!pg_tables_check(&stream->tables, err)) {
        return false;
    }
    if (survey->publication != stream->publication) {
        error_set(err, ERROR_UNAVAILABLE, "publication \"%s\" was dropped",
                  stream->context->settings.publication);
        return false;
    }
    struct mark mark = {survey->flushed, survey->asked_ms, stream->unmarked_ticket};

    if (mark.ticket && !pg_survey_barrier(&stream->control, survey, &mark.position, err)) {
        return false;
    }
    add_mark(stream, mark);
    stream->unmarked_ticket = 0;
    stream->heartbeat_due_ms = clock_steady_ms() + HEARTBEAT_INTERVAL_MS;
    return true;
}

static bool attend_to_tables(struct stream *stream, int64_t now_ms, struct error *err)
{
    uint64_t check = take_requests(stream);

    if ((now_ms >= stream->heartbeat_due_ms && !beat(stream, err)) ||
        !pg_tables_work(&stream->tables, stream->server.identity, err)) {
        return false;
    }
    stream->work_due_ms = now_ms + WORK_INTERVAL_MS;
    update_awaited(stream);
    settle(stream);
    if (!pg_context_flush(stream->context, err)) {
        return false;
    }
    if (check) {
        pg_context_finish_check(stream->context, check);
    }
    return stream->awaited == UINT64_MAX || send_status(stream, true, err);
}

static bool do_chores(struct stream *stream, struct error *err)
{
    int64_t now_ms = clock_steady_ms();

    if ((stream->context->awake || now_ms >= stream->work_due_ms) &&
        !attend_to_tables(stream, now_ms, err)) {
        return false;
    }
    if (!stream->reply_is_due && now_ms < stream->confirm_due_ms) {
        return true;
    }
    /* A server that is shutting down waits until all that it sent is confirmed. */
    if (stream->reply_is_due && !stream->in_transaction && stream->passed > stream->reported) {
        report_progress(stream, 0);
    }
    bool wants_reply = !stream->reply_is_due;

    stream->reply_is_due = false;
    stream->confirm_due_ms = now_ms + CONFIRM_INTERVAL_MS;
    return confirm(stream, wants_reply, err);
}

static bool wait_for_more(struct stream *stream, bool heard, struct error *err)
{
    int64_t now_ms = clock_steady_ms();

    if (now_ms - stream->heard_ms > SILENCE_LIMIT_MS) {
        error_set(err, ERROR_UNAVAILABLE, "the database has stopped sending changes");
        return false;
    }
    if (heard && stream->has_backlog) {
        return pg_link_pause(&stream->replication, NAP_MS, err);
    }
    stream->has_backlog = false;
    return pg_link_await(&stream->replication, stream->context->wake_fd,
                         (int)(stream->work_due_ms - now_ms), err);
}

static bool take_turn(struct stream *stream, struct error *err)
{
    struct weir_host *host = stream->context->host;
    enum pg_copy_status status = PG_COPY_DATA;
    size_t count = 0;

    if (!do_chores(stream, err)) {
        return false;
    }
    if (host->await_stream_room(host, 0)) {
        status = take_batch(stream, &count, err);
    } else if (pg_context_flush(stream->context, err)) {
        host->await_stream_room(host, ROOM_WAIT_MS);
    } else {
        return false;
    }
    if (count || status == PG_COPY_DATA) {
        stream->heard_ms = clock_steady_ms();
    }
    if (status != PG_COPY_EMPTY) {
        return status == PG_COPY_DATA;
    }
    return pg_context_flush(stream->context, err) &&
           (stream->reply_is_due || wait_for_more(stream, count > 0, err));
}

/* Connections */

static bool prepare_slot(struct stream *stream, struct error *err)
{
    struct pg_context *context = stream->context;
    struct pg_slot slot;

    if (!pg_slot_inspect(&stream->control, 0, &slot, err)) {
        return false;
    }
    const char *gap = stream->slot_is_stuck ? "the server cannot decode the slot's next change"
                                            : pg_slot_gap(context, &slot, &stream->server,
                                                          stream->publication, stream->reported);

    if (!gap) {
        return true;
    }
    if (pg_slot_was_in_use(context)) {
        pg_context_warn(context,
                        "making replication slot \"%s\" anew and reloading every table, "
                        "because %s",
                        context->settings.slot, gap);
    }
    pg_tables_reload_all(&stream->tables);
    if (!pg_slot_renew(context, &stream->replication, &slot, &stream->server, stream->publication,
                       &stream->reported, err)) {
        return false;
    }
    stream->slot_is_stuck = false;
    return true;
}

static bool connect_stream(struct stream *stream, struct error *err)
{
    struct pg_context *context = stream->context;

    take_requests(stream);
    if (!pg_link_open(&stream->control, PG_LINK_CATALOG, err) ||
        !pg_publication_ensure(context, &stream->control, &stream->publication, err) ||
        !pg_link_open(&stream->replication, PG_LINK_REPLICATION, err) ||
        !pg_slot_identify(&stream->replication, &stream->server, err) ||
        !pg_tables_check(&stream->tables, err) || !prepare_slot(stream, err) ||
        !pg_slot_stream(&stream->replication, &stream->control, stream->reported, false, err)) {
        return false;
    }
    context->sender_pid = PQbackendPID(stream->replication.connection);
    stream->passed = stream->reported;
    stream->connected_ms = clock_steady_ms();
    stream->heard_ms = stream->connected_ms;
    pg_context_set_trouble(context, PG_TROUBLE_STREAM, NULL);
    pg_context_set_streaming(context, true);
    return true;
}

/* Marks may be of another server than the next one, so their barriers are marked again. */
static void disconnect_stream(struct stream *stream)
{
    pg_context_set_streaming(stream->context, false);
    pg_link_close(&stream->replication);
    pg_link_close(&stream->control);
    pg_changes_reset(&stream->changes);
    stream->tables.checked_snapshot.length = 0;
    stream->mark_count = 0;
    stream->unmarked_ticket = stream->unanswered_ticket;
    stream->confirmed = 0;
    stream->in_transaction = false;
    stream->reply_is_due = false;
    stream->heartbeat_due_ms = 0;
    stream->confirm_due_ms = 0;
    stream->work_due_ms = 0;
}

/* Beside topics, views cost the database nothing while there are none. */
static bool is_needless(const struct stream *stream)
{
    const struct pg_tables *tables = &stream->tables;

    return stream->context->settings.is_beside_topics && tables->count == 0 && !tables->load &&
           !tables->publisher.busy && tables->publisher.added.count == 0;
}

/* False if the connector stops first. */
static bool await_need(struct stream *stream, struct error *err)
{
    struct pg_context *context = stream->context;

    for (take_requests(stream); is_needless(stream); take_requests(stream)) {
        pg_context_set_trouble(context, PG_TROUBLE_STREAM, NULL);
        if (!pg_slot_give_up(context, &stream->control, err) ||
            !pg_context_await_wake(context, err)) {
            return false;
        }
    }
    return true;
}

/* Returns true if the connection is no longer needed, and false if it fails or is to stop. */
static bool follow(struct stream *stream, struct error *err)
{
    struct error ignored;
    bool connected = await_need(stream, err) && connect_stream(stream, err);

    while (connected && !stream->context->stopping && !is_needless(stream) &&
           take_turn(stream, err)) {
    }
    if (connected && stream->context->stopping) {
        confirm(stream, false, &ignored);
    }
    disconnect_stream(stream);
    return connected && is_needless(stream);
}

static bool follow_until_stopped(struct stream *stream, struct error *err)
{
    struct pg_context *context = stream->context;
    int delay_ms = FIRST_RETRY_MS;

    for (;;) {
        stream->connected_ms = INT64_MAX;
        bool was_needless = follow(stream, err);

        if (context->stopping) {
            return true;
        }
        if (was_needless) {
            continue;
        }
        if (err->code == ERROR_STORAGE) {
            return false;
        }
        pg_context_set_trouble(context, PG_TROUBLE_STREAM, err);

        int longest_ms =
            err->code == ERROR_UNAVAILABLE ? LONGEST_RETRY_MS : LONGEST_REFUSED_RETRY_MS;

        if (stream->connected_ms < clock_steady_ms() - LONGEST_RETRY_MS) {
            delay_ms = FIRST_RETRY_MS;
        }
        if (!pg_context_flush(context, err)) {
            return false;
        }
        if (!pg_link_pause(&stream->control, delay_ms, err)) {
            return true;
        }
        delay_ms = delay_ms * 2 < longest_ms ? delay_ms * 2 : longest_ms;
    }
}

bool pg_stream_run(struct pg_context *context, struct error *err)
{
    struct stream *stream = memory_alloc(1, sizeof *stream);
    char *position = context->host->position(context->host);

    stream->context = context;
    stream->control = pg_link_make(&context->settings, context->stop_fd);
    stream->replication = stream->control;
    stream->changes.tables = &stream->tables;
    stream->reported = position ? pg_lsn_parse(position) : 0;
    free(position);
    pg_tables_init(&stream->tables, context, &stream->control);

    bool stopped = follow_until_stopped(stream, err);

    pg_tables_free(&stream->tables);
    arena_free(&stream->message_arena);
    free(stream);
    return stopped;
}
