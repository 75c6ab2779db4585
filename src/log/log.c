#include <stdlib.h>

#include "log/backend.h"
#include "log/embedded/embedded.h"
#include "log/kafka/kafka.h"

bool log_takes_setting(const char *name)
{
    return client_settings_knows(name) || embedded_takes_setting(name);
}

void log_init(struct log *log, const struct log_backend *backend, struct store *store,
              json_t *settings)
{
    log->backend = backend;
    log->store = store;
    log->settings = json_deep_copy(settings);
    pthread_mutex_init(&log->journals_lock, NULL);
    pthread_mutex_init(&log->append_lock, NULL);
}

struct log *log_connect(struct store *store, json_t *settings, bool (*is_stopping)(void),
                        struct error *err)
{
    const char *servers = client_settings_text(settings, "bootstrap.servers");

    return servers && *servers ? kafka_open(store, settings, is_stopping, err)
                               : embedded_open(store, settings, err);
}

bool log_take_over(struct log *log, bool (*is_stopping)(void), struct error *err)
{
    return !log->backend->is_remote || kafka_take_over(log, is_stopping, err);
}

struct log *log_open(struct store *store, json_t *settings, bool (*is_stopping)(void),
                     struct error *err)
{
    struct log *log = log_connect(store, settings, is_stopping, err);

    if (log && !log_take_over(log, is_stopping, err)) {
        log_close(log);
        return NULL;
    }
    return log;
}

const struct log_standing *log_standing(struct log *log)
{
    return &log->standing;
}

void log_confirm_tables(struct log *log, int64_t time_ms)
{
    if (time_ms > log->standing.tables_ms) {
        log->standing.tables_ms = time_ms;
    }
}

struct log *log_open_embedded(struct store *store, struct error *err)
{
    json_t *settings = json_object();
    struct log *log = embedded_open(store, settings, err);

    json_decref(settings);
    return log;
}

void log_interrupt(struct log *log)
{
    log->is_interrupted = true;
}

bool log_check_in_charge(struct log *log, struct error *err)
{
    if (!log->is_replaced) {
        return true;
    }
    error_set(err, ERROR_STORAGE, "another Weir has taken over group.id \"%s\"",
              client_settings_text(log->settings, "group.id"));
    error_cause(err, "This one is fenced, and commits nothing more.");
    return false;
}

void log_close(struct log *log)
{
    appender_close(log);
    log->backend->close(log);
    journals_close(log);
    json_decref(log->settings);
    free(log->cluster_id);
    free(log);
}

const char *log_cluster_id(struct log *log)
{
    return log->cluster_id;
}

struct store *log_store(struct log *log)
{
    return log->store;
}

bool log_has_free_transactions(struct log *log)
{
    return !log->backend->is_remote;
}

bool log_outlives_store(struct log *log)
{
    return log->backend->is_remote;
}

bool log_commit(struct log *log, const struct log_append *appends, size_t count,
                struct store_batch *state, struct error *err)
{
    journals_stage(appends, count, state);
    bool is_written = log->backend->commit(log, NULL, state, err);

    journals_settle(appends, count, is_written);
    return is_written;
}

bool log_write_local(struct log *log, struct store_batch *state, struct error *err)
{
    return store_write(log->store, state, err);
}

bool log_sync(struct log *log, struct error *err)
{
    return log->backend->sync(log, err);
}
