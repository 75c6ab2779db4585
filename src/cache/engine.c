/* Opening, recovering and closing the engine. The rest of it is in engine/. */
#include "cache/engine.h"

#include <stdlib.h>

#include "cache/desks.h"
#include "cache/engine/parts.h"
#include "cache/shared_index.h"
#include "cache/space.h"

void engine_hold(struct engine *engine)
{
    turnstile_enter(&engine->turnstile);
    epoch_begin(&engine->epoch);
}

void engine_release(struct engine *engine)
{
    turnstile_leave(&engine->turnstile);
}

struct engine *engine_open(struct store *store, struct log *log, size_t memory_bytes,
                           size_t thread_count, struct error *err)
{
    struct engine *engine = memory_alloc(1, sizeof *engine);

    if (!epoch_init(&engine->epoch, store, log, memory_bytes, err)) {
        epoch_free(&engine->epoch);
        free(engine);
        return NULL;
    }
    shared_indexes_load(&engine->epoch);
    engine->memory_bytes = memory_bytes;
    engine->epoch.others_wait = engine_others_wait;
    engine->epoch.context = engine;
    desks_open(&engine->epoch, thread_count, "engine");
    engine->board = board_create(store);
    engine->herald = herald_open(&engine->epoch, NOTICES_OF_VIEWS);
    if (log_outlives_store(log)) {
        board_limit_currency(engine->board, &log_standing(log)->tables_ms);
    }
    pthread_mutex_init(&engine->lock, NULL);
    turnstile_init(&engine->turnstile);
    return engine;
}

static void erase_unless_added(struct engine *engine, const char *kind, uint32_t id)
{
    struct epoch *epoch = &engine->epoch;

    if (kind == view_record_kind && !objects_view(&engine->objects, id)) {
        view_erase(epoch, id);
    } else if (kind == table_record_kind && !objects_table(&engine->objects, id)) {
        struct table *table = table_open(epoch, id, NULL);

        table_erase(table);
        table_close(table);
    } else if (kind == feed_record_kind && !objects_feed(&engine->objects, id)) {
        epoch_delete_record(epoch, kind, id);
    }
}

bool engine_recover(struct engine *engine, struct error *err)
{
    const char *const kinds[] = {view_record_kind, table_record_kind, feed_record_kind};
    struct buffer ids = {0};

    engine_hold(engine);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        ids.length = 0;
        epoch_list_records(&engine->epoch, kinds[i], &ids);
        for (struct decoder list = {.rest = buffer_slice(&ids)}; list.rest.length;) {
            erase_unless_added(engine, kinds[i], (uint32_t)decode_big_endian(&list, 4));
        }
    }
    buffer_free(&ids);
    engine->is_recovered = true;
    engine_end_epoch(engine);
    engine_release(engine);
    return engine_is_healthy(engine, err);
}

void engine_close(struct engine *engine)
{
    board_close(engine->board);
    engine_close_members(engine);
    objects_free(&engine->objects);
    herald_close(engine->herald);
    board_release(engine->board);
    shared_indexes_free(&engine->epoch);
    epoch_free(&engine->epoch);
    free(engine->posts);
    free(engine);
}

struct board *engine_board(struct engine *engine)
{
    return engine->board;
}

void engine_set_memory(struct engine *engine, size_t memory_bytes)
{
    engine->memory_bytes = memory_bytes;
}

bool engine_is_healthy(struct engine *engine, struct error *err)
{
    pthread_mutex_lock(&engine->lock);
    bool is_healthy = !engine->has_failed;

    if (!is_healthy) {
        *err = engine->failure;
    }
    pthread_mutex_unlock(&engine->lock);
    return is_healthy;
}
