/*
 * key_log.h - the keys of a view whose rows were written, in bounded memory.
 *
 * A zeroed one is empty and ready.
 */
#pragma once

#include "base/buffer.h"

enum {
    KEY_LOG_BYTES = 2 * 1024 * 1024
};

struct key_log {
    struct buffer ids; /* Each with its size. One may come many times. */
    bool has_gap;      /* Some are missing, so it keeps none. */
};

static inline void key_log_skip(struct key_log *log)
{
    if (!log->has_gap) {
        buffer_free(&log->ids);
        log->has_gap = true;
    }
}

static inline void key_log_add(struct key_log *log, struct slice id)
{
    if (log->has_gap || log->ids.length + id.length > KEY_LOG_BYTES) {
        key_log_skip(log);
    } else {
        buffer_append_sized(&log->ids, id);
    }
}

static inline void key_log_add_all(struct key_log *log, const struct key_log *more)
{
    if (log->has_gap || more->has_gap || log->ids.length + more->ids.length > KEY_LOG_BYTES) {
        key_log_skip(log);
    } else {
        buffer_append_slice(&log->ids, buffer_slice(&more->ids));
    }
}

static inline bool key_log_is_empty(const struct key_log *log)
{
    return !log->has_gap && !log->ids.length;
}

static inline void key_log_clear(struct key_log *log)
{
    buffer_reset(&log->ids);
    log->has_gap = false;
}

/* What a view's output has written since the view was last published. It is the engine's. */
struct view_writes {
    struct key_log keys;
    _Atomic bool is_watched;       /* The board sets it. Without a subscriber, no key is kept. */
    _Atomic uint64_t asked_ticket; /* The board sets it too: the view's latest barrier. */

    /* Only a materialized view has the rest. */
    struct relay *relay; /* NULL unless other views read it. */
    const struct index_layout *indexes;
    size_t index_count;
    int64_t change_count;
    uint64_t deleted_count;
    uint64_t deleted_bytes;
    struct buffer first_deleted; /* The least and the greatest key. */
    struct buffer last_deleted;
};
