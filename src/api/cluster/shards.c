#include "api/cluster/shards.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/v1/view_read.h"
#include "cache/stream/shards/extract.h"
#include "cluster/steward.h"

bool shards_are_any(const struct api *api)
{
    return api->steward && api->bay == HOME_BAY &&
           survey_has_spread_query(steward_survey(api->steward));
}

bool shards_find(const struct api *api, const char *name, struct spread_table *out)
{
    out->roll = shards_are_any(api) ? survey_roll(steward_survey(api->steward)) : NULL;
    out->query = roll_find_spread_table(out->roll, name);
    if (!out->query) {
        shards_release(out);
    }
    return out->query != NULL;
}

void shards_release(struct spread_table *table)
{
    roll_release(table->roll);
    *table = (struct spread_table){0};
}

const char *shards_true_name(const struct api *api, const char *name, struct arena *arena)
{
    struct spread_table table;

    if (!shards_find(api, name, &table)) {
        return board_true_name(api->board, name, arena);
    }
    const char *found = arena_string(arena, table.query->table);

    shards_release(&table);
    return found;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char **shards_names(const struct api *api, struct arena *arena, size_t *count)
{
    const char **own = board_names(api->board, arena, count);

    if (!shards_are_any(api)) {
        return own;
    }
    struct roll *roll = survey_roll(steward_survey(api->steward));
    const char **names = arena_alloc(arena, *count + roll->count + 1, sizeof *names);

    for (size_t i = 0; i < *count; i++) {
        names[i] = own[i];
    }
    for (size_t i = 0; i < roll->count; i++) {
        if (roll->queries[i].table && placement_is_spread(&roll->queries[i].placement)) {
            names[(*count)++] = arena_string(arena, roll->queries[i].table);
        }
    }
    qsort(names, *count, sizeof *names, compare_names);
    roll_release(roll);
    return names;
}

bool shards_describe(const struct api *api, const char *name, struct reading *out,
                     struct error *err)
{
    struct spread_table table;

    if (!shards_find(api, name, &table)) {
        return board_read(api->board, name, out, err);
    }
    struct survey *survey = steward_survey(api->steward);
    struct survey_sum sum = survey_sum(survey, table.query->id);

    *out = (struct reading){.state = VIEW_LIVE,
                            .shape = shape_retain(table.query->shape),
                            .row_count = sum.row_count,
                            .change_count = (int64_t)sum.status.records_written,
                            .as_of_ms = survey_current_ms(survey, table.query->id)};
    snprintf(out->position, sizeof out->position, "%" PRId64, sum.position);
    shards_release(&table);
    return true;
}

uint32_t shards_find_bay(const struct spread_table *table, struct http_request *request,
                         size_t name_segment, struct error *err)
{
    size_t skipped = name_segment - V1_NAME_SEGMENT;

    request->segments += skipped;
    request->segment_count -= skipped;
    const struct value *key = parameters_key(request, table->query->shape->plan, err);

    request->segments -= skipped;
    request->segment_count += skipped;
    return key ? roll_bay_of_key(table->query, key) : HOME_BAY;
}

static void write_extract(struct http_request *request)
{
    const struct api *api = request->context;
    struct view_read *read = request->state;
    struct error err;

    if (extract_write(read->readings, buffer_slice(&request->body), &request->answer, &err)) {
        request->content_type = "application/octet-stream";
        request->status = MHD_HTTP_OK;
    } else {
        http_fail(request, &err);
    }
    if (api->offset_lag) {
        http_add_header(request, OFFSET_LAG_HEADER,
                        arena_printf(&request->arena, "%" PRId64, (int64_t)*api->offset_lag));
    }
    view_read_release(read);
}

static void answer_extract(struct view_read *read)
{
    if (!http_offload(read->request, HTTP_READ_POOL, write_extract)) {
        view_read_release(read);
    }
}

void shards_serve_extract(struct http_request *request)
{
    struct view_read *read = arena_alloc(&request->arena, 1, sizeof *read);

    view_read_begin_at(read, request, &request->segments[request->segment_count - 1], 1,
                       answer_extract, 0, ((const struct api *)request->context)->if_missing);
}
