#include "postgres/topics/stream.h"

#include "base/clock.h"
#include "postgres/slot.h"

enum {
    BATCH_BYTES = 1024 * 1024,
    SILENCE_LIMIT_MS = 90 * 1000,
    /* A transaction this old when it is sent means a backlog, and the server is faster in gulps. */
    BACKLOG_AGE_MS = 20,
    NAP_MS = 1,
};

bool pg_topic_stream_start(struct pg_topic_stream *stream, struct error *err)
{
    struct pg_run *run = stream->run;

    if (!pg_slot_stream(&run->replication, &run->control, run->position.commit, true, err)) {
        return false;
    }
    stream->events = pg_events_open(run);
    stream->heard_ms = clock_steady_ms();
    pg_keeper_watch(&run->keeper, &run->replication);
    return true;
}

void pg_topic_stream_close(struct pg_topic_stream *stream)
{
    pg_keeper_watch(&stream->run->keeper, NULL);
    pg_link_close(&stream->run->replication);
    pg_events_close(stream->events);
    PQfreemem(stream->held);
    arena_free(&stream->arena);
    stream->run->in_transaction = false;
    *stream = (struct pg_topic_stream){.run = stream->run};
}

static void pass(struct pg_run *run, uint64_t position)
{
    run->passed = position > run->passed ? position : run->passed;
}

/* With nothing pending, the place that the server has read to is as good as a commit. */
static void take_keepalive(struct pg_topic_stream *stream, const struct pgoutput_message *keepalive)
{
    struct pg_run *run = stream->run;

    stream->reply_is_due |= keepalive->wants_reply;
    if (!run->in_transaction && keepalive->lsn > run->position.commit) {
        run->position.commit = keepalive->lsn;
    }
}

/* It takes the held message, unless that begins a transaction past the limit. */
static bool take_held(struct pg_topic_stream *stream, const struct pg_batch_limits *limits,
                      struct error *err)
{
    struct pg_run *run = stream->run;
    struct slice bytes = {stream->held, stream->held_length};
    struct pgoutput_message message;

    arena_reset(&stream->arena);
    if (!pgoutput_decode(bytes, &stream->arena, &message)) {
        error_set(err, ERROR_DATA, "the database sent a replication message that makes no sense");
        return false;
    }
    if (message.kind == PGOUTPUT_BEGIN) {
        stream->has_backlog = message.sent_ms - message.committed_ms > BACKLOG_AGE_MS;
        pass(run, message.lsn);
        if (message.lsn >= limits->position ||
            (limits->visibility && !pg_snapshot_shows(limits->visibility, message.xid))) {
            return true;
        }
    }
    if (message.kind == PGOUTPUT_KEEPALIVE) {
        take_keepalive(stream, &message);
    } else if (!pg_events_take(stream->events, &message, bytes, err)) {
        return false;
    }
    stream->has_taken |= message.kind != PGOUTPUT_KEEPALIVE;
    pass(run, run->position.commit);
    PQfreemem(stream->held);
    stream->held = NULL;
    return true;
}

static bool await_more(struct pg_topic_stream *stream, int wait_ms, struct error *err)
{
    struct pg_run *run = stream->run;
    bool naps = stream->has_backlog;

    stream->has_backlog = false;
    if (run->host->wait(run->host, naps ? -1 : PQsocket(run->replication.connection), WEIR_READABLE,
                        naps ? NAP_MS : wait_ms) ||
        clock_steady_ms() - stream->heard_ms < SILENCE_LIMIT_MS) {
        return true;
    }
    error_set(err, ERROR_UNAVAILABLE, "the database has stopped sending changes");
    return false;
}

bool pg_topic_stream_read(struct pg_topic_stream *stream, struct pg_batch_limits limits,
                          struct error *err)
{
    struct pg_run *run = stream->run;
    size_t bytes = 0;

    for (int64_t count = 0; count < run->config->debezium.batch_size && bytes < BATCH_BYTES;
         count++) {
        enum pg_copy_status status = stream->held ? PG_COPY_DATA
                                                  : pg_keeper_receive(&run->keeper, &stream->held,
                                                                      &stream->held_length, err);

        if (status == PG_COPY_EMPTY && count == 0) {
            return await_more(stream, limits.wait_ms, err);
        }
        if (status == PG_COPY_EMPTY) {
            break;
        }
        if (status == PG_COPY_DONE) {
            error_set(err, ERROR_UNAVAILABLE, "the database ended the stream of changes");
        }
        if (status != PG_COPY_DATA || !take_held(stream, &limits, err)) {
            return false;
        }
        bytes += stream->held_length;
        if (stream->held || run->host->is_full(run->host) ||
            (!run->in_transaction && (limits.ends_at_commit || run->passed >= limits.position))) {
            break;
        }
    }
    stream->heard_ms = clock_steady_ms();
    return true;
}
