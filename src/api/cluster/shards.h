/*
 * shards.h - the tables whose rows are spread over bays, as requests see them.
 *
 * Threads: any. Each call accepts the embedded log's api, which has no such table.
 */
#pragma once

#include "api/api.h"
#include "cache/stream/shards/roll.h"

struct spread_table {
    struct roll *roll;
    const struct roll_query *query;
};

/* Whether there is any. It is quick. */
bool shards_are_any(const struct api *api);
/* False if the name is not such a table's, or if the api is for one bay. */
MUST_CHECK bool shards_find(const struct api *api, const char *name, struct spread_table *out);
void shards_release(struct spread_table *table);
/* As board_true_name, for these tables too. */
const char *shards_true_name(const struct api *api, const char *name, struct arena *arena);
/* As board_names and board_read. Such a table's reading has no rows, and is only to describe it. */
const char **shards_names(const struct api *api, struct arena *arena, size_t *count);
MUST_CHECK bool shards_describe(const struct api *api, const char *name, struct reading *out,
                                struct error *err);

/* The bay of the key that a path gives from that segment on. The home, with an error, if it is bad.
 */
uint32_t shards_find_bay(const struct spread_table *table, struct http_request *request,
                         size_t name_segment, struct error *err);

/* The route by which other nodes get an extract. It runs with one bay's api. */
http_handler shards_serve_extract;
/* On its answer, if a standby gave it: how many offsets that is known to lack. */
#define OFFSET_LAG_HEADER "Weir-Offset-Lag"
