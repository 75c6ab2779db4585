#include "catalog/feeder.h"

#include "base/clock.h"
#include "base/logger.h"
#include "base/thread.h"
#include "catalog/entries.h"
#include "log/journal.h"

bool feeder_open(struct feeder *feeder, const struct feeder_class *class, struct catalog *catalog,
                 uint32_t id, struct error *err)
{
    feeder->class = class;
    feeder->catalog = catalog;
    feeder->id = id;
    feeder->writer = feed_writer_open(id, catalog->store, catalog->log, err);
    if (!feeder->writer) {
        class->destroy(feeder);
        return false;
    }
    feeder->state = store_batch_create(catalog->store);
    pthread_mutex_init(&feeder->lock, NULL);
    pthread_cond_init(&feeder->changed, NULL);
    return true;
}

static void request_barrier(void *context, uint64_t ticket)
{
    struct feeder *feeder = context;

    pthread_mutex_lock(&feeder->lock);
    feeder->ticket = ticket > feeder->ticket ? ticket : feeder->ticket;
    feeder->is_woken = true;
    pthread_cond_signal(&feeder->changed);
    pthread_mutex_unlock(&feeder->lock);
}

void feeder_wake(void *feeder)
{
    request_barrier(feeder, 0);
}

static void *run_thread(void *argument)
{
    struct feeder *feeder = argument;
    int64_t due_ms = 0;

    pthread_mutex_lock(&feeder->lock);
    while (!feeder->is_stopping) {
        if (!feeder->is_woken && clock_steady_ms() < due_ms) {
            clock_wait_until(&feeder->changed, &feeder->lock, due_ms);
            continue;
        }
        uint64_t ticket = feeder->ticket;

        feeder->is_woken = false;
        pthread_mutex_unlock(&feeder->lock);
        due_ms = feeder->class->beat(feeder, ticket);
        due_ms += clock_steady_ms();
        pthread_mutex_lock(&feeder->lock);
    }
    pthread_mutex_unlock(&feeder->lock);
    return NULL;
}

void feeder_start(struct feeder *feeder)
{
    if (!feeder->has_thread && !feeder->is_stopping) {
        thread_start(&feeder->thread, feeder->class->thread_name, run_thread, feeder);
        feeder->has_thread = true;
    }
}

void feeder_install(struct feeder *feeder)
{
    if (!feeder->is_installed) {
        feeder->is_installed = true;
        engine_add_feed(feeder->catalog->engine, feeder->id, feed_writer_journal(feeder->writer),
                        (struct barrier_source){.request = request_barrier,
                                                .context = feeder,
                                                .is_hidden = feeder->class->is_hidden});
    }
    if (feeder->catalog->connectors_run) {
        feeder_start(feeder);
    }
}

void feeder_stop(struct feeder *feeder)
{
    feeder->is_stopping = true;
    feeder_wake(feeder);
    if (feeder->has_thread) {
        pthread_join(feeder->thread, NULL);
        feeder->has_thread = false;
    }
}

void feeder_drop(struct feeder *feeder)
{
    struct error err;

    feeder_stop(feeder);
    engine_drop_feed(feeder->catalog->engine, feeder->id);
    if (!feed_writer_drop(feeder->writer, &err)) {
        logger_report(LOGGER_ERROR, &err);
    }
}

void feeder_close(struct feeder *feeder)
{
    feeder_stop(feeder);
    feed_writer_close(feeder->writer);
    store_batch_destroy(feeder->state);
    feeder->class->destroy(feeder);
}

void feeder_begin_load(struct feeder *feeder, uint32_t table, const struct table_schema *schema,
                       uint64_t estimated_rows)
{
    struct buffer encoded = {0};

    schema_encode(schema, &encoded);
    feed_writer_change(feeder->writer, &(struct feed_entry){.kind = FEED_LOAD_BEGIN,
                                                            .table = table,
                                                            .number = estimated_rows,
                                                            .data = buffer_slice(&encoded)});
    buffer_free(&encoded);
}

void feeder_remember(struct feeder *feeder, const char *fact, struct slice value)
{
    feed_writer_stage_fact(feeder->writer, fact, value, feeder->state);
}

bool feeder_commit(struct feeder *feeder, const char *position, int64_t as_of_ms, struct error *err)
{
    return feed_writer_commit_with(feeder->writer, position, as_of_ms, feeder->state, err);
}

void feeder_report(struct feeder *feeder, const char *position, int64_t as_of_ms, uint64_t ticket)
{
    struct error err;

    feed_writer_progress(feeder->writer, position, as_of_ms, ticket);
    if (!feed_writer_flush(feeder->writer, &err)) {
        /* The store or the log has failed, which the engine reports. */
        logger_report(LOGGER_DEBUG, &err);
    }
}

bool feeder_is_ahead(struct feeder *feeder, uint64_t records)
{
    struct journal *journal = feed_writer_journal(feeder->writer);
    uint64_t start = journal_start(journal);

    return journal_end(journal) - start > records;
}
