/* GET /v1/backup: the store goes to the caller, and the server writes nothing. */
#include "store/backup.h"

#include <stdlib.h>

#include "api/api.h"
#include "api/operations/operations.h"
#include "base/logger.h"
#include "base/memory.h"
#include "http/stream.h"

enum {
    MOST_AT_ONCE = 2 /* Each holds a snapshot, and so keeps old rows on disk. */
};

struct delivery {
    struct backup *backup;
    struct http_stream *stream;
    struct buffer part;
};

static _Atomic int delivery_count;

static bool send_part(void *context)
{
    struct delivery *delivery = context;
    struct error err;
    enum store_result result = backup_next(delivery->backup, &delivery->part, &err);

    if (result == STORE_FOUND) {
        http_stream_write(delivery->stream, buffer_slice(&delivery->part));
        http_stream_flush(delivery->stream);
    } else if (result == STORE_MISSING) {
        http_stream_end(delivery->stream, buffer_slice(&delivery->part));
    } else {
        logger_report(LOGGER_ERROR, &err);
        http_stream_break(delivery->stream);
    }
    delivery->part.length = 0;
    return result == STORE_FOUND;
}

static void release(void *context)
{
    struct delivery *delivery = context;

    backup_close(delivery->backup);
    buffer_free(&delivery->part);
    free(delivery);
    delivery_count--;
}

static bool take_turn(struct log *log, struct error *err)
{
    if (log_outlives_store(log)) {
        error_set(err, ERROR_UNSUPPORTED, "a Weir on Kafka takes no backup");
        error_cause(err, "Its changelog is the backup, and the data directory is only a cache.");
        return false;
    }
    if (++delivery_count > MOST_AT_ONCE) {
        delivery_count--;
        error_set(err, ERROR_CONFLICT, "%d backups are under way already", MOST_AT_ONCE);
        return false;
    }
    return true;
}

void operations_back_up(struct http_request *request)
{
    const struct api *api = request->context;
    struct error err;

    if (!take_turn(api->log, &err)) {
        http_fail(request, &err);
        return;
    }
    struct delivery *delivery = memory_alloc(1, sizeof *delivery);
    struct http_stream_spec spec = {.fill = send_part,
                                    .pool = HTTP_STATEMENT_POOL,
                                    .release = release,
                                    .context = delivery,
                                    .breaks = true};

    delivery->backup = backup_open(log_store(api->log));
    delivery->stream = http_stream_open(request, &spec, &err);
    if (!delivery->stream) {
        release(delivery);
        http_fail(request, &err);
        return;
    }
    request->content_type = "application/zstd";
}
