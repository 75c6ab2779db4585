#include "api/cluster/gather.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <stdlib.h>

#include "api/cluster/fetch.h"
#include "api/v1/view_read.h"
#include "base/clock.h"
#include "cache/operators/output.h"
#include "cache/row_source.h"
#include "cache/stream/shards/extract.h"
#include "cluster/steward.h"
#include "data/key.h"

enum {
    FIRST_RANGE_BYTES = 8 * 1024, /* It doubles with each extract of a range. */
    MOST_RANGE_BYTES = 256 * 1024,
    MOST_EXPECTED_BYTES = 1024 * 1024, /* Of an answer, and of a request. Others are got singly. */
};

struct expected_row {
    struct map_item item; /* Its id. */
    uint32_t shard;
    bool is_sought;
    struct slice stored; /* NULL data if there is none. */
};

struct share {
    bool is_wanted;
    bool has_answered;
    int64_t position;

    struct buffer expected_ids; /* That are yet to be asked for. */

    /* Of the range */
    struct buffer bytes;
    struct extract extract;
    struct buffer start; /* Of the next extract. */
    size_t most_bytes;
    bool has_head;
    struct slice head_id;
    struct slice head_row;
};

struct gather {
    struct row_source source;
    struct spread_table table;
    struct fetch fetch;
    struct arena arena;
    struct share *shares;
    uint32_t share_count;
    bool is_narrowed;
    int64_t as_of_ms;
    int64_t deadline_ms; /* For every shard's first extract. */

    struct map expected;
    struct buffer prefix;
    struct buffer end;
    struct buffer key;
    struct buffer request;
    struct buffer answer;
};

static bool is_read(const struct gather *gather, uint32_t shard)
{
    return !gather->is_narrowed || gather->shares[shard].is_wanted;
}

/* Only a shard's first extract need wait for a barrier. */
static bool fetch(struct gather *gather, uint32_t shard, struct buffer *bytes, struct extract *out,
                  struct error *err)
{
    const struct shape *shape = gather->table.query->shape;
    struct share *share = &gather->shares[shard];
    struct fetch asked = gather->fetch;

    asked.bay = gather->table.query->placement.first_bay + shard;
    asked.request = buffer_slice(&gather->request);
    if (!share->has_answered) {
        int64_t left_ms = gather->deadline_ms - clock_steady_ms();

        asked.freshness.timeout_ms = left_ms > 0 ? left_ms : 0;
    } else if (asked.freshness.is_strong) {
        asked.freshness.is_strong = false;
        asked.most_standby_lag = -1;
    }
    if (!fetch_extract(&asked, bytes, err)) {
        return false;
    }
    if (!extract_read(buffer_slice(bytes), out) || out->space != shape->space ||
        out->column_count != shape->plan->column_count) {
        error_set(err, ERROR_UNAVAILABLE, "table \"%s\" is being replaced", asked.table);
        error_hint(err, "Try again soon.");
        return false;
    }
    gather->as_of_ms = out->as_of_ms < gather->as_of_ms ? out->as_of_ms : gather->as_of_ms;
    share->position = out->position;
    share->has_answered = true;
    return true;
}

/* Single rows */

static struct expected_row *find_expected(const struct gather *gather, struct slice id)
{
    return map_find(&gather->expected, id, map_hash(id));
}

static bool fetch_ids(struct gather *gather, uint32_t shard, struct slice ids, struct extract *out,
                      struct error *err)
{
    extract_begin_request(MOST_EXPECTED_BYTES, slice_of(""), slice_of(""), &gather->request);
    buffer_append_slice(&gather->request, ids);
    return fetch(gather, shard, &gather->answer, out, err);
}

static bool fetch_expected(struct gather *gather, uint32_t shard, struct error *err)
{
    struct buffer *ids = &gather->shares[shard].expected_ids;
    struct decoder sought = {.rest = buffer_slice(ids)};
    struct extract extract;

    if (!fetch_ids(gather, shard, sought.rest, &extract, err)) {
        return false;
    }
    for (size_t i = 0; i < extract.sought_count && sought.rest.length; i++) {
        find_expected(gather, decode_sized(&sought))->is_sought = true;
    }
    while (extract.rows.rest.length && !extract.rows.failed) {
        struct expected_row *row = find_expected(gather, decode_sized(&extract.rows));
        struct slice stored = decode_sized(&extract.rows);

        if (row) {
            row->stored = arena_copy(&gather->arena, stored);
        }
    }
    buffer_free(ids);
    return true;
}

static enum store_result fetch_one(struct gather *gather, uint32_t shard, struct slice id,
                                   struct buffer *value, struct error *err)
{
    struct extract extract;

    gather->key.length = 0;
    buffer_append_sized(&gather->key, id);
    if (!fetch_ids(gather, shard, buffer_slice(&gather->key), &extract, err)) {
        return STORE_FAILED;
    }
    if (!extract.rows.rest.length) {
        return STORE_MISSING;
    }
    decode_sized(&extract.rows);
    buffer_set(value, decode_sized(&extract.rows));
    return STORE_FOUND;
}

static enum store_result get(struct row_source *source, struct slice key, struct buffer *value,
                             struct error *err)
{
    struct gather *gather = (struct gather *)source;
    struct slice id = slice_from(key, gather->prefix.length);
    const struct expected_row *row = find_expected(gather, id);
    enum store_result result = STORE_MISSING;

    if (row && gather->shares[row->shard].expected_ids.length &&
        !fetch_expected(gather, row->shard, err)) {
        return STORE_FAILED;
    }
    if (row && row->is_sought) {
        buffer_set(value, row->stored);
        return row->stored.data ? STORE_FOUND : STORE_MISSING;
    }
    for (uint32_t shard = 0; result == STORE_MISSING && shard < gather->share_count; shard++) {
        if (row ? shard == row->shard : is_read(gather, shard)) {
            result = fetch_one(gather, shard, id, value, err);
        }
    }
    return result;
}

static uint32_t shard_of(struct gather *gather, const struct value *key)
{
    const struct roll_query *query = gather->table.query;

    return placement_shard_of(&query->placement, query->key_types, key, query->key_count,
                              &gather->key);
}

void gather_narrow(struct gather *gather, const struct value *key)
{
    gather->is_narrowed = true;
    gather->shares[shard_of(gather, key)].is_wanted = true;
}

void gather_expect(struct gather *gather, const struct value *key)
{
    const struct plan *plan = gather->table.query->shape->plan;
    uint32_t shard = shard_of(gather, key);
    struct buffer *ids = &gather->shares[shard].expected_ids;

    gather->key.length = 0;
    for (size_t i = 0; i < plan->key.count; i++) {
        key_encode(plan->columns[plan->key.columns[i]].type, &key[i], &gather->key);
    }
    struct slice id = buffer_slice(&gather->key);

    if (find_expected(gather, id)) {
        return;
    }
    struct expected_row *row = arena_alloc(&gather->arena, 1, sizeof *row);

    *row = (struct expected_row){.item.key = arena_copy(&gather->arena, id), .shard = shard};
    map_insert(&gather->expected, &row->item, map_hash(id));
    if (ids->length < MOST_EXPECTED_BYTES) {
        buffer_append_sized(ids, id);
    }
}

/* Ranges */

static bool is_owned_here(const struct gather *gather, uint32_t shard)
{
    const struct roll_query *query = gather->table.query;
    struct bay *bay = steward_bay(gather->fetch.api->steward, query->placement.first_bay + shard);

    return bay_board(bay, DUTY_OWNER, query->table) != NULL;
}

/* With local=true it leaves out copies, so that the nodes' shares make up the table. */
static void seek(struct row_source *source, struct slice start, struct slice end)
{
    struct gather *gather = (struct gather *)source;
    struct slice prefix = buffer_slice(&gather->prefix);

    buffer_set(&gather->end,
               slice_starts_with(end, prefix) ? slice_from(end, prefix.length) : slice_of(""));
    for (uint32_t shard = 0; shard < gather->share_count; shard++) {
        struct share *share = &gather->shares[shard];

        buffer_set(&share->start, slice_from(start, prefix.length));
        share->extract = (struct extract){
            .has_more = is_read(gather, shard) &&
                        (!gather->fetch.freshness.is_local || is_owned_here(gather, shard))};
        share->most_bytes = FIRST_RANGE_BYTES;
        share->has_head = false;
    }
}

static bool find_head(struct gather *gather, uint32_t shard, struct error *err)
{
    struct share *share = &gather->shares[shard];
    struct decoder *rows = &share->extract.rows;

    if (!rows->rest.length && share->extract.has_more) {
        extract_begin_request(share->most_bytes, buffer_slice(&share->start),
                              buffer_slice(&gather->end), &gather->request);
        share->most_bytes *= share->most_bytes < MOST_RANGE_BYTES ? 2 : 1;
        if (!fetch(gather, shard, &share->bytes, &share->extract, err)) {
            return false;
        }
    }
    if (rows->rest.length && !rows->failed) {
        share->head_id = decode_sized(rows);
        share->head_row = decode_sized(rows);
        share->has_head = true;
        buffer_set(&share->start, share->head_id);
        buffer_append_byte(&share->start, 0);
    }
    return true;
}

static enum store_result next(struct row_source *source, struct slice *key, struct slice *value,
                              struct error *err)
{
    struct gather *gather = (struct gather *)source;
    struct share *first = NULL;

    for (uint32_t shard = 0; shard < gather->share_count; shard++) {
        struct share *share = &gather->shares[shard];

        if (!share->has_head && !find_head(gather, shard, err)) {
            return STORE_FAILED;
        }
        if (share->has_head && (!first || slice_compare(share->head_id, first->head_id) < 0)) {
            first = share;
        }
    }
    if (!first) {
        return STORE_MISSING;
    }
    first->has_head = false;
    buffer_set(&gather->key, buffer_slice(&gather->prefix));
    buffer_append_slice(&gather->key, first->head_id);
    *key = buffer_slice(&gather->key);
    *value = first->head_row;
    return STORE_FOUND;
}

/* Life */

static void close_gather(struct row_source *source)
{
    struct gather *gather = (struct gather *)source;

    for (uint32_t shard = 0; shard < gather->share_count; shard++) {
        buffer_free(&gather->shares[shard].expected_ids);
        buffer_free(&gather->shares[shard].bytes);
        buffer_free(&gather->shares[shard].start);
    }
    map_free(&gather->expected);
    buffer_free(&gather->prefix);
    buffer_free(&gather->end);
    buffer_free(&gather->key);
    buffer_free(&gather->request);
    buffer_free(&gather->answer);
    arena_free(&gather->arena);
    shards_release(&gather->table);
    free(gather);
}

/* A position counts records, and says nothing of what other shards have sent. So it means strong.
 */
struct gather *gather_open(const struct api *api, struct spread_table *table,
                           const struct freshness *freshness, int64_t most_standby_lag,
                           struct reading *out)
{
    struct gather *gather = memory_alloc(1, sizeof *gather);
    const struct roll_query *query = table->query;

    gather->source = (struct row_source){get, seek, next, close_gather};
    gather->table = *table;
    gather->fetch = (struct fetch){.api = api,
                                   .table = query->table,
                                   .freshness = *freshness,
                                   .most_standby_lag = most_standby_lag};
    gather->fetch.freshness.is_strong |= freshness->after != NULL;
    gather->fetch.freshness.after = NULL;
    gather->share_count = query->placement.shard_count;
    gather->shares = arena_alloc(&gather->arena, gather->share_count, sizeof *gather->shares);
    gather->as_of_ms = INT64_MAX;
    gather->deadline_ms = clock_steady_ms() + freshness->timeout_ms;
    output_start_slot_key(query->shape->space, &gather->prefix);
    *table = (struct spread_table){0};
    *out = (struct reading){.state = VIEW_LIVE,
                            .publication = publication_create(NULL, 0),
                            .shape = shape_retain(query->shape),
                            .source = &gather->source};
    return gather;
}

static int64_t lag_of(const struct gather *gather)
{
    return reading_lag_ms(&(struct reading){.as_of_ms = gather->as_of_ms});
}

bool gather_check_lag(const struct gather *gather, struct error *err)
{
    if (lag_of(gather) <= gather->fetch.freshness.max_lag_ms) {
        return true;
    }
    error_set(err, ERROR_UNAVAILABLE, "view \"%s\" lags by more than max_lag_ms",
              gather->fetch.table);
    return false;
}

void gather_add_headers(const struct gather *gather, struct http_request *request)
{
    int64_t position = 0;

    for (uint32_t shard = 0; shard < gather->share_count; shard++) {
        position += gather->shares[shard].position;
    }
    view_read_add_source(request, arena_printf(&request->arena, "%" PRId64, position),
                         lag_of(gather));
}

void gather_fail(struct http_request *request, const struct error *err)
{
    if (err->code == ERROR_UNAVAILABLE) {
        http_add_header(request, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    }
    http_fail_with(request,
                   err->code == ERROR_CONFLICT ? MHD_HTTP_MISDIRECTED_REQUEST : http_status_of(err),
                   err);
}
