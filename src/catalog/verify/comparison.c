#include "catalog/verify/comparison.h"

#include <math.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/json.h"
#include "base/logger.h"
#include "base/memory.h"
#include "base/text.h"
#include "cache/operators/output.h"
#include "cache/row_scan.h"
#include "cache/space.h"
#include "catalog/verify/query_text.h"
#include "data/json_text.h"
#include "data/key.h"
#include "data/row.h"
#include "format/json_writer.h"
#include "weir_connector.h"

/* The last space of push queries, all of which are emptied at each start. */
#define SCRATCH_SPACE UINT32_C(0xfeffffff)

enum side {
    DATABASE,
    VIEW
};

enum {
    BATCH_BYTES = 512 * 1024,
    HASH_BYTES = 16,
    PREFIX_BYTES = SPACE_BYTES + 1,
    LONGEST_SHOWN_ROW = 4096,
};

struct comparison {
    const struct reading *reading;
    const struct plan *plan;
    struct log *log;
    bool is_mysql;
    struct arena arena;
    struct arena scratch;
    struct store_batch *batch;
    bool *as_json;
    bool *is_key;
    struct value *rows[2];
    struct buffer key;
    struct buffer bytes[2];
    uint64_t counts[2];

    /* The least and greatest places in the query's order, where a LIMIT may cut through ties. */
    bool has_limit;
    struct buffer edges[2];
    uint64_t tied_counts[2];
    json_t *ties;
    struct comparison_result result;
};

/* Weir reads no text of these. */
static bool needs_json(const struct type *type)
{
    return type->id == TYPE_STRUCT || (type->element && needs_json(type->element));
}

struct comparison *comparison_open(const struct reading *reading, struct log *log, bool is_mysql)
{
    struct comparison *comparison = memory_alloc(1, sizeof *comparison);
    const struct plan *plan = reading->shape->plan;
    struct arena *arena = &comparison->arena;

    *comparison = (struct comparison){.reading = reading,
                                      .plan = plan,
                                      .log = log,
                                      .is_mysql = is_mysql,
                                      .batch = store_batch_create(reading->store),
                                      .has_limit = query_text_last_limit(plan) != NULL,
                                      .ties = json_array(),
                                      .result.differences = json_array()};
    comparison->as_json = arena_alloc(arena, plan->column_count, sizeof(bool));
    comparison->is_key = arena_alloc(arena, plan->column_count, sizeof(bool));
    comparison->rows[DATABASE] = arena_alloc(arena, output_width(plan), sizeof(struct value));
    comparison->rows[VIEW] = arena_alloc(arena, output_width(plan), sizeof(struct value));
    for (size_t i = 0; i < plan->column_count; i++) {
        comparison->as_json[i] = needs_json(plan->columns[i].type);
        comparison->is_key[i] = !plan->has_key;
    }
    for (size_t i = 0; plan->has_key && i < plan->key.count; i++) {
        comparison->is_key[plan->key.columns[i]] = true;
    }
    return comparison;
}

const bool *comparison_json_columns(const struct comparison *comparison)
{
    return comparison->as_json;
}

void comparison_close(struct comparison *comparison)
{
    struct error err;

    if (!comparison) {
        return;
    }
    store_batch_clear(comparison->batch);
    space_start_key(&comparison->key, SCRATCH_SPACE);
    store_batch_delete_prefix(comparison->batch, STORE_STATE, buffer_slice(&comparison->key));
    if (!log_write_local(comparison->log, comparison->batch, &err)) {
        logger_report(LOGGER_WARNING, &err);
    }
    for (size_t i = 0; i < 2; i++) {
        buffer_free(&comparison->bytes[i]);
        buffer_free(&comparison->edges[i]);
    }
    json_decref(comparison->ties);
    json_decref(comparison->result.differences);
    store_batch_destroy(comparison->batch);
    buffer_free(&comparison->key);
    arena_free(&comparison->scratch);
    arena_free(&comparison->arena);
    free(comparison);
}

/* Values */

static const struct type *type_at(const struct comparison *comparison, size_t column)
{
    return comparison->as_json[column] ? type_simple(TYPE_JSON)
                                       : comparison->plan->columns[column].type;
}

/* MySQL gives a quotient other digits than PostgreSQL does. */
static bool is_inexact(const struct comparison *comparison, size_t column)
{
    const struct type *type = type_at(comparison, column);

    return type_is_float(type) ||
           (comparison->is_mysql && type->id == TYPE_NUMERIC && !type->has_modifier);
}

static double real_of(struct comparison *comparison, size_t column, const struct value *value)
{
    struct buffer *text = &comparison->bytes[VIEW];

    if (value->kind == VALUE_FLOAT) {
        return value->real;
    }
    text->length = 0;
    value_print(type_at(comparison, column), value, text);
    return strtod(buffer_text(text), NULL);
}

static bool are_close(struct comparison *comparison, size_t column)
{
    double tolerance = type_at(comparison, column)->id == TYPE_REAL ? 1e-4 : 1e-9;
    double first = real_of(comparison, column, &comparison->rows[DATABASE][column]);
    double second = real_of(comparison, column, &comparison->rows[VIEW][column]);

    return isfinite(first) && isfinite(second) &&
           fabs(first - second) <= tolerance * fmax(fabs(first), fabs(second));
}

static int compare_column(struct comparison *comparison, size_t column)
{
    const struct value *first = &comparison->rows[DATABASE][column];
    const struct value *second = &comparison->rows[VIEW][column];

    if (value_identical(first, second) ||
        (is_inexact(comparison, column) && !value_is_null(first) && !value_is_null(second) &&
         are_close(comparison, column))) {
        return 0;
    }
    for (size_t side = 0; side < 2; side++) {
        comparison->bytes[side].length = 0;
        key_encode(type_at(comparison, column), &comparison->rows[side][column],
                   &comparison->bytes[side]);
    }
    return slice_compare(buffer_slice(&comparison->bytes[DATABASE]),
                         buffer_slice(&comparison->bytes[VIEW]));
}

/* Storing. A key is the side, a hash of the exact key columns, the inexact ones, and a number. */

static void start_key(struct comparison *comparison, enum side side)
{
    space_start_key(&comparison->key, SCRATCH_SPACE);
    buffer_append_byte(&comparison->key, side);
}

static void encode_key_columns(struct comparison *comparison, enum side side, bool are_inexact,
                               struct buffer *out)
{
    for (size_t i = 0; i < comparison->plan->column_count; i++) {
        if (comparison->is_key[i] && is_inexact(comparison, i) == are_inexact) {
            key_encode(type_at(comparison, i), &comparison->rows[side][i], out);
        }
    }
}

static bool store_row(struct comparison *comparison, enum side side, struct error *err)
{
    struct buffer *bytes = &comparison->bytes[DATABASE];

    bytes->length = 0;
    encode_key_columns(comparison, side, false, bytes);
    XXH128_hash_t hash = XXH3_128bits(bytes->data, bytes->length);

    start_key(comparison, side);
    buffer_append_big_endian(&comparison->key, hash.high64, sizeof hash.high64);
    buffer_append_big_endian(&comparison->key, hash.low64, sizeof hash.low64);
    encode_key_columns(comparison, side, true, &comparison->key);
    buffer_append_varint(&comparison->key, comparison->counts[side]++);
    bytes->length = 0;
    row_encode(comparison->rows[side], output_width(comparison->plan), bytes);
    store_batch_put(comparison->batch, STORE_STATE, buffer_slice(&comparison->key),
                    buffer_slice(bytes));
    return store_batch_size(comparison->batch) < BATCH_BYTES ||
           log_write_local(comparison->log, comparison->batch, err);
}

bool comparison_add(struct comparison *comparison, const struct weir_value *row, struct error *err)
{
    arena_reset(&comparison->scratch);
    for (size_t i = 0; i < comparison->plan->column_count; i++) {
        const struct type *type = type_at(comparison, i);
        struct slice text = {row[i].data, row[i].length};
        struct value *value = &comparison->rows[DATABASE][i];

        if (row[i].kind == WEIR_VALUE_NULL) {
            *value = (struct value){0};
        } else if (comparison->is_mysql && type->id == TYPE_BYTEA) {
            *value = value_bytes(text);
        } else if (comparison->is_mysql && type->id == TYPE_JSONB
                       ? !json_text_parse(type, text, &comparison->scratch, value, err)
                       : !value_parse(type, text, &comparison->scratch, value, err)) {
            error_context(err, "the database gives column \"%s\" another type",
                          comparison->plan->columns[i].name);
            return false;
        }
    }
    return store_row(comparison, DATABASE, err);
}

static struct slice place_of(struct comparison *comparison, const struct value *row)
{
    comparison->key.length = 0;
    output_append_order(comparison->plan, row, &comparison->key);
    return buffer_slice(&comparison->key);
}

static void note_edges(struct comparison *comparison, const struct value *row)
{
    struct slice place = place_of(comparison, row);

    if (!comparison->counts[VIEW] ||
        slice_compare(place, buffer_slice(&comparison->edges[0])) < 0) {
        buffer_set(&comparison->edges[0], place);
    }
    if (slice_compare(place, buffer_slice(&comparison->edges[1])) > 0) {
        buffer_set(&comparison->edges[1], place);
    }
}

static bool add_view_row(struct comparison *comparison, const struct scanned_row *scanned,
                         struct error *err)
{
    const struct plan *plan = comparison->plan;
    struct value *row =
        memcpy(comparison->rows[VIEW], scanned->values, output_width(plan) * sizeof *row);
    bool is_well = true;

    arena_reset(&comparison->scratch);
    for (size_t i = 0; i < plan->column_count; i++) {
        if (comparison->as_json[i] && !value_is_null(&row[i])) {
            comparison->key.length = 0;
            json_write_value(plan->columns[i].type, &row[i], &comparison->key);
            row[i] = value_bytes(arena_copy(&comparison->scratch, buffer_slice(&comparison->key)));
        }
    }
    if (comparison->has_limit) {
        note_edges(comparison, scanned->values);
    }
    for (uint64_t copy = 0; is_well && copy < scanned->copies; copy++) {
        is_well = store_row(comparison, VIEW, err);
    }
    return is_well;
}

static bool add_view_rows(struct comparison *comparison, struct error *err)
{
    struct row_scan *scan =
        row_scan_open(comparison->reading, &(struct row_selection){0}, (struct slice){0});
    struct scanned_row row;
    enum store_result result;

    do {
        result = row_scan_next(scan, &row, err);
    } while (result == STORE_FOUND && add_view_row(comparison, &row, err));
    row_scan_close(scan);
    return result == STORE_MISSING && log_write_local(comparison->log, comparison->batch, err);
}

/* Comparing */

/* The JSON's text, so that every digit shows. */
static json_t *show(struct comparison *comparison, enum side side, bool only_key)
{
    struct buffer *text = &comparison->key;

    text->length = 0;
    for (size_t i = 0; i < comparison->plan->column_count; i++) {
        if (!only_key || comparison->is_key[i]) {
            buffer_append_byte(text, text->length ? ',' : '{');
            json_write_string(slice_of(comparison->plan->columns[i].name), text);
            buffer_append_byte(text, ':');
            json_write_value(type_at(comparison, i), &comparison->rows[side][i], text);
        }
    }
    buffer_append_text(text, text->length ? "}" : "{}");
    return json_of_text(text_truncate(buffer_slice(text), LONGEST_SHOWN_ROW));
}

/* The database does not give the columns that only order its rows, so any of its may be a tie. */
static bool may_be_tie(struct comparison *comparison, enum side side)
{
    const struct plan *plan = comparison->plan;

    if (!comparison->has_limit) {
        return false;
    }
    for (size_t i = 0; i < plan->order.count; i++) {
        size_t column = plan->order.keys[i].expr->column;

        if (column < plan->column_count ? comparison->as_json[column] : side == DATABASE) {
            return side == DATABASE;
        }
    }
    struct slice place = place_of(comparison, comparison->rows[side]);

    return slice_equal(place, buffer_slice(&comparison->edges[1])) ||
           (query_text_last_limit(plan)->top.offset &&
            slice_equal(place, buffer_slice(&comparison->edges[0])));
}

/* `order` is below 0 for a row that only the database has, and above for one that only the view
 * has. */
static void note_difference(struct comparison *comparison, int order)
{
    enum side side = order > 0 ? VIEW : DATABASE;
    bool is_tie = order != 0 && may_be_tie(comparison, side);
    json_t *list = is_tie ? comparison->ties : comparison->result.differences;

    comparison->tied_counts[side] += is_tie;
    comparison->result.difference_count += !is_tie;
    if (json_array_size(list) < COMPARISON_MOST_SHOWN) {
        json_array_append_new(
            list, json_pack("{so? so? so?}", "key",
                            comparison->plan->has_key ? show(comparison, side, true) : NULL,
                            "database", order <= 0 ? show(comparison, DATABASE, false) : NULL,
                            "view", order >= 0 ? show(comparison, VIEW, false) : NULL));
    }
}

static int compare_rows(struct comparison *comparison, bool only_inexact_key)
{
    int order = 0;

    for (size_t i = 0; order == 0 && i < comparison->plan->column_count; i++) {
        if (!only_inexact_key || (comparison->is_key[i] && is_inexact(comparison, i))) {
            order = compare_column(comparison, i);
        }
    }
    return order;
}

struct walk {
    struct store_iterator *iterator;
    enum store_result result;
    struct slice hash;
};

static void walk_on(struct comparison *comparison, enum side side, struct walk *walk,
                    struct error *err)
{
    struct slice key;
    struct slice stored;

    walk->result = store_iterator_next(walk->iterator, &key, &stored, err);
    if (walk->result != STORE_FOUND) {
        return;
    }
    walk->hash = (struct slice){key.data + PREFIX_BYTES, HASH_BYTES};
    if (!row_decode(stored, comparison->rows[side], output_width(comparison->plan))) {
        error_set(err, ERROR_STORAGE, "a row in the store is damaged");
        walk->result = STORE_FAILED;
    }
}

static bool merge(struct comparison *comparison, struct walk walks[2], struct error *err)
{
    for (int order = 0;;) {
        if (order <= 0) {
            walk_on(comparison, DATABASE, &walks[DATABASE], err);
        }
        if (order >= 0) {
            walk_on(comparison, VIEW, &walks[VIEW], err);
        }
        if (walks[DATABASE].result == STORE_FAILED || walks[VIEW].result == STORE_FAILED) {
            return false;
        }
        if (walks[DATABASE].result == STORE_MISSING && walks[VIEW].result == STORE_MISSING) {
            return true;
        }
        order = walks[VIEW].result == STORE_MISSING ? -1
                : walks[DATABASE].result == STORE_MISSING
                    ? 1
                    : slice_compare(walks[DATABASE].hash, walks[VIEW].hash);
        order = order ? order : compare_rows(comparison, true);
        if (order != 0 || compare_rows(comparison, false) != 0) {
            note_difference(comparison, order);
        }
    }
}

bool comparison_finish(struct comparison *comparison, struct comparison_result *out,
                       struct error *err)
{
    struct comparison_result *result = &comparison->result;
    const uint64_t *tied = comparison->tied_counts;
    struct walk walks[2] = {0};

    if (!add_view_rows(comparison, err)) {
        return false;
    }
    for (enum side side = DATABASE; side <= VIEW; side++) {
        walks[side].iterator =
            store_iterator_create(comparison->reading->store, NULL, STORE_STATE, true);
        start_key(comparison, side);
        store_iterator_seek_prefix(walks[side].iterator, buffer_slice(&comparison->key),
                                   (struct slice){0});
    }
    bool is_merged = merge(comparison, walks, err);

    store_iterator_destroy(walks[DATABASE].iterator);
    store_iterator_destroy(walks[VIEW].iterator);
    result->row_count = comparison->counts[DATABASE];
    if (tied[DATABASE] == tied[VIEW]) {
        result->tie_count = tied[VIEW];
    } else {
        result->difference_count += tied[DATABASE] + tied[VIEW];
        for (size_t i = 0; i < json_array_size(comparison->ties) &&
                           json_array_size(result->differences) < COMPARISON_MOST_SHOWN;
             i++) {
            json_array_append(result->differences, json_array_get(comparison->ties, i));
        }
    }
    if (is_merged) {
        *out = *result;
        json_incref(out->differences);
    }
    return is_merged;
}
