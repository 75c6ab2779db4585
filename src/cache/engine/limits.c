/* Holding a feed at one transaction, so that a view can be read exactly there. */
#include "base/clock.h"
#include "cache/engine/parts.h"

bool engine_limit_feed(struct engine *engine, uint32_t view, uint32_t feed, uint64_t order,
                       int64_t patience_ms)
{
    engine_hold(engine);
    const struct view *reader = objects_view(&engine->objects, view);
    struct feed *limited = objects_feed(&engine->objects, feed);
    bool is_in_time = reader && limited && (order == 0 || limited->order < order);

    if (limited) {
        limited->limit = (struct feed_limit){0};
    }
    if (is_in_time && patience_ms) {
        limited->limit.order = order;
        limited->limit.until_ms = clock_steady_ms() + patience_ms;
        limited->limit.ticket = order ? board_request_barrier(engine->board, reader->posting) : 0;
    }
    engine_release(engine);
    return is_in_time;
}

bool engine_read_at_limit(struct engine *engine, uint32_t view, uint32_t feed, struct reading *out)
{
    struct error unused;

    engine_hold(engine);
    const struct view *reader = objects_view(&engine->objects, view);
    const struct feed *limited = objects_feed(&engine->objects, feed);
    bool is_read = reader && reader->role == VIEW_SERVING && reader->is_at_rest && limited &&
                   limited->limit.until_ms &&
                   (limited->limit.is_reached || limited->mark.ticket >= limited->limit.ticket) &&
                   board_read(engine->board, reader->spec.name, out, &unused);

    engine_release(engine);
    return is_read;
}
