#include "cache/stream/pull.h"

#include <stdlib.h>

#include "cache/operators/output.h"
#include "cache/row_scan.h"
#include "cache/row_source.h"
#include "cache/stream/view_rows.h"
#include "data/key.h"
#include "data/ksql_type.h"
#include "data/row.h"
#include "expr/function.h"

/* The encodings of what one key column may be, in order. */
struct dial {
    struct slice *keys;
    size_t count;
    size_t place;
};

struct pull {
    const struct pull_plan *plan;
    const struct ksql_source *source;
    struct reading reading;
    const struct plan *stored;
    struct view_rows view; /* If the source is one. */

    /* Each combination of the dials begins the keys of some rows. */
    struct dial *dials;
    size_t dial_count;
    bool is_exhausted;
    int64_t first_window_ms; /* Bounds on WINDOWSTART, both included. */
    int64_t last_window_ms;

    struct row_cursor cursor;
    struct row_scan *ordered; /* In its place, for a view whose query has an order. */
    bool is_iterating;
    struct buffer key;
    struct buffer bytes;
    struct arena scratch;
    struct value *row;
    struct value *result;
    int64_t copies; /* Of the result, still to give. */
    int64_t given;
};

static size_t count_bounds(const struct pull *pull)
{
    return pull->source->window == WINDOW_NONE ? 0 : 2;
}

static bool decode_table_row(struct pull *pull, struct slice bytes)
{
    const struct ksql_source *source = pull->source;
    struct value *pseudo = pull->row + source_pseudocolumn(source, PSEUDO_ROWTIME);
    struct decoder decoder = {.rest = bytes};

    for (size_t i = 0; i < source->key.column_count; i++) {
        value_decode(&decoder, &pull->row[i]);
    }
    for (size_t i = 0; i < count_bounds(pull); i++) {
        value_decode(&decoder, &pseudo[PSEUDO_WINDOWSTART + i]);
    }
    for (size_t i = 0; i < source->value.column_count; i++) {
        value_decode(&decoder, &pull->row[source->key.column_count + i]);
    }
    value_decode(&decoder, &pseudo[PSEUDO_ROWTIME]);
    return !decoder.failed;
}

/* What is read */

static int compare_keys(const void *left, const void *right)
{
    return slice_compare(*(const struct slice *)left, *(const struct slice *)right);
}

/* A view's times may have microseconds, and several of those are one time to ksqlDB. */
static bool can_narrow(const struct pull *pull, const struct type *type)
{
    return !pull->source->view ||
           (type_has_equality(type) && type->id != TYPE_TIME && type->id != TYPE_TIMESTAMP &&
            type->id != TYPE_TIMESTAMPTZ && type->id != TYPE_ARRAY);
}

/* False if no value of the stored type reads as this one. */
static bool to_stored(const struct pull *pull, const struct type *type, struct value *value,
                      struct arena *arena)
{
    struct error unused;

    return !pull->source->view || value_is_null(value) || type_is_string(type) ||
           !type_is_string(ksql_type_for(type, arena)) ||
           value_parse(type, value_slice(value), arena, value, &unused);
}

static struct dial make_dial(struct pull *pull, const struct type *type,
                             const struct pull_choices *choices, struct arena *arena)
{
    struct dial dial = {.keys = arena_alloc(arena, choices->count, sizeof *dial.keys)};
    size_t count = 0;

    for (size_t i = 0; i < choices->count; i++) {
        struct value value = choices->values[i];

        if (to_stored(pull, type, &value, arena)) {
            pull->key.length = 0;
            key_encode(type, &value, &pull->key);
            dial.keys[count++] = arena_copy(arena, buffer_slice(&pull->key));
        }
    }
    qsort(dial.keys, count, sizeof *dial.keys, compare_keys);
    for (size_t i = 0; i < count; i++) {
        if (!dial.count || !slice_equal(dial.keys[i], dial.keys[dial.count - 1])) {
            dial.keys[dial.count++] = dial.keys[i];
        }
    }
    return dial;
}

static void make_dials(struct pull *pull, struct arena *arena)
{
    const struct plan *stored = pull->stored;

    pull->dials = arena_alloc(arena, pull->plan->choice_count, sizeof *pull->dials);
    for (size_t i = 0; i < pull->plan->choice_count && i < stored->key.count; i++) {
        const struct type *type = stored->columns[stored->key.columns[i]].type;

        if (!can_narrow(pull, type)) {
            break;
        }
        pull->dials[pull->dial_count++] = make_dial(pull, type, &pull->plan->choices[i], arena);
        pull->is_exhausted |= pull->dials[i].count == 0;
    }
}

static void turn_dials(struct pull *pull)
{
    for (size_t i = pull->dial_count; i-- > 0;) {
        if (++pull->dials[i].place < pull->dials[i].count) {
            return;
        }
        pull->dials[i].place = 0;
    }
    pull->is_exhausted = true;
}

/* `comparison` is as in `column >= bound`. The bounds may let in too much, but never too little. */
static void bound_windows(struct pull *pull, size_t column, const char *comparison, int64_t bound)
{
    bool is_start = column == source_pseudocolumn(pull->source, PSEUDO_WINDOWSTART);
    bool is_end = column == source_pseudocolumn(pull->source, PSEUDO_WINDOWEND);
    bool has_size = pull->source->window != WINDOW_SESSION && pull->source->window_size_ms > 0;
    int64_t size = is_end && has_size ? pull->source->window_size_ms : 0;

    if (!(is_start || is_end) || __builtin_sub_overflow(bound, size, &bound)) {
        return;
    }
    if (comparison[0] != '<' && (is_start || has_size) && bound > pull->first_window_ms) {
        pull->first_window_ms = bound;
    }
    if (comparison[0] != '>' && bound < pull->last_window_ms) {
        pull->last_window_ms = bound;
    }
}

static void find_window_bounds(struct pull *pull, const struct expr *condition)
{
    static const char *const comparisons[] = {"<", "<=", "=", ">=", ">"};

    for (size_t i = 0; condition->kind == EXPR_AND && i < condition->argument_count; i++) {
        find_window_bounds(pull, condition->arguments[i]);
    }
    if (condition->kind != EXPR_CALL || condition->argument_count != 2) {
        return;
    }
    bool is_reversed = condition->arguments[0]->kind == EXPR_CONSTANT;
    const struct expr *column = condition->arguments[is_reversed];
    const struct expr *bound = condition->arguments[!is_reversed];

    if (column->kind != EXPR_COLUMN || bound->kind != EXPR_CONSTANT ||
        !type_is_integer(bound->type) || value_is_null(&bound->constant)) {
        return;
    }
    for (size_t i = 0; i < COUNT_OF(comparisons); i++) {
        if (strcmp(condition->function->name, comparisons[i]) == 0) {
            bound_windows(pull, column->column,
                          comparisons[is_reversed ? COUNT_OF(comparisons) - 1 - i : i],
                          bound->constant.integer);
        }
    }
}

static bool windows_come_next(const struct pull *pull)
{
    return count_bounds(pull) && pull->dial_count == pull->source->key.column_count;
}

static void append_window(int64_t start_ms, struct buffer *key)
{
    struct value value = value_integer(start_ms);

    key_encode(type_simple(TYPE_BIGINT), &value, key);
}

static void seek(struct pull *pull)
{
    buffer_set(&pull->bytes, buffer_slice(&pull->key));
    if (windows_come_next(pull)) {
        append_window(pull->first_window_ms, &pull->key);
        append_window(pull->last_window_ms, &pull->bytes);
    }
    store_prefix_end(&pull->bytes);
    row_cursor_seek(&pull->cursor, buffer_slice(&pull->key), buffer_slice(&pull->bytes));
    pull->is_iterating = true;
}

static enum store_result look_up(struct pull *pull, struct error *err)
{
    const struct reading *reading = &pull->reading;
    struct slice key = buffer_slice(&pull->key);
    uint64_t epoch = reading->publication->epoch;

    pull->bytes.length = 0;
    if (row_cache_get(reading->row_cache, key, ROW_AS_STORED, epoch, &pull->bytes)) {
        return STORE_FOUND;
    }
    enum store_result result = reading_get(reading, key, &pull->bytes, err);

    if (result == STORE_FOUND) {
        row_cache_put(reading->row_cache, key, ROW_AS_STORED, epoch, buffer_slice(&pull->bytes));
    }
    return result;
}

/* STORE_MISSING means only that this step found none. */
static enum store_result step(struct pull *pull, struct slice *stored, struct error *err)
{
    enum store_result result = STORE_MISSING;
    struct slice key;

    if (pull->ordered) {
        struct scanned_row row = {0};

        result = row_scan_next(pull->ordered, &row, err);
        pull->is_exhausted = result != STORE_FOUND;
        *stored = row.stored;
        return result;
    }
    if (pull->is_iterating) {
        result = row_cursor_next(&pull->cursor, &key, stored, err);
        pull->is_iterating = result == STORE_FOUND;
        return result;
    }
    output_start_slot_key(pull->reading.shape->space, &pull->key);
    for (size_t i = 0; i < pull->dial_count; i++) {
        buffer_append_slice(&pull->key, pull->dials[i].keys[pull->dials[i].place]);
    }
    turn_dials(pull);
    bool has_one_window = windows_come_next(pull) && pull->first_window_ms == pull->last_window_ms;

    if (has_one_window) {
        append_window(pull->first_window_ms, &pull->key);
    }
    if (pull->stored->has_key && pull->dial_count + has_one_window == pull->stored->key.count) {
        result = look_up(pull, err);
        *stored = buffer_slice(&pull->bytes);
    } else {
        seek(pull);
    }
    return result;
}

/* Running */

/* As in every query of this dialect, an expression that fails gives NULL. */
static struct value evaluate(struct pull *pull, const struct expr *expr)
{
    struct value value;
    struct error unused;

    return expr_eval(expr, pull->row, &pull->scratch, &value, &unused) ? value : (struct value){0};
}

static bool take_slot(struct pull *pull, struct slice stored, struct error *err)
{
    const struct pull_plan *plan = pull->plan;
    struct output_slot slot = output_decode_slot(stored);

    arena_reset(&pull->scratch);
    if (pull->source->view) {
        pull->row = view_rows_decode(&pull->view, stored, pull->reading.as_of_ms, &pull->scratch);
    } else if (!decode_table_row(pull, slot.row)) {
        error_set(err, ERROR_STORAGE, "a row of \"%s\" in the store is damaged",
                  pull->source->name);
        return false;
    }
    struct value passes = plan->condition ? evaluate(pull, plan->condition) : value_integer(true);

    pull->copies = value_is_true(&passes) ? slot.copies : 0;
    for (size_t i = 0; pull->copies > 0 && i < plan->column_count; i++) {
        pull->result[i] = evaluate(pull, plan->projection[i]);
    }
    return true;
}

enum pull_step pull_next(struct pull *pull, size_t *budget, const struct value **row,
                         struct error *err)
{
    if (pull->given == pull->plan->limit) {
        return PULL_ENDED;
    }
    while (pull->copies <= 0) {
        struct slice stored;

        if (pull->is_exhausted && !pull->is_iterating) {
            return PULL_ENDED;
        }
        if (*budget == 0) {
            return PULL_PAUSED;
        }
        --*budget;
        enum store_result result = step(pull, &stored, err);

        if (result == STORE_FAILED || (result == STORE_FOUND && !take_slot(pull, stored, err))) {
            return PULL_FAILED;
        }
    }
    pull->copies--;
    pull->given++;
    *row = pull->result;
    return PULL_ROW;
}

static bool check_table(const struct pull *pull, struct error *err)
{
    const struct reading *reading = &pull->reading;
    const struct ksql_source *source = pull->source;

    if (reading->state == VIEW_FAILED) {
        *err = *reading->error;
        error_context(err, "table \"%s\" has failed", source->name);
        return false;
    }
    /* It may have been replaced since the query was planned. */
    if (reading->state != VIEW_LIVE ||
        reading->shape->plan->key.count != source->key.column_count + count_bounds(pull) / 2 ||
        reading->shape->plan->column_count !=
            source->key.column_count + count_bounds(pull) + source->value.column_count) {
        error_set(err, ERROR_UNAVAILABLE, "table \"%s\" is not ready for queries", source->name);
        error_hint(err, "Try again soon.");
        return false;
    }
    return true;
}

struct pull *pull_open(const struct pull_plan *plan, const struct reading *reading,
                       struct arena *arena, struct error *err)
{
    const struct ksql_source *source = plan->source;
    struct pull *pull = arena_alloc(arena, 1, sizeof *pull);

    pull->plan = plan;
    pull->source = source;
    pull->view.source = source;
    pull->reading = *reading;
    if (pull->reading.shape) {
        pull->reading.shape->read_count++;
    }
    if (!(source->view ? view_rows_adopt(&pull->view, &pull->reading, err)
                       : check_table(pull, err))) {
        pull_close(pull);
        return NULL;
    }
    pull->stored = pull->reading.shape->plan;
    pull->row = arena_alloc(arena, source_row_width(source), sizeof *pull->row);
    pull->result = arena_alloc(arena, plan->column_count, sizeof *pull->result);
    pull->first_window_ms = INT64_MIN;
    pull->last_window_ms = INT64_MAX;
    make_dials(pull, arena);
    pull->cursor = (struct row_cursor){.reading = &pull->reading, .is_bulk = pull->dial_count == 0};
    if (pull->dial_count == 0 && output_lists_order(pull->stored)) {
        pull->ordered = row_scan_open(
            &pull->reading, &(struct row_selection){.in_query_order = true}, (struct slice){0});
    }
    if (count_bounds(pull) && plan->condition) {
        find_window_bounds(pull, plan->condition);
        pull->is_exhausted |= pull->first_window_ms > pull->last_window_ms;
    }
    return pull;
}

void pull_close(struct pull *pull)
{
    row_cursor_close(&pull->cursor);
    row_scan_close(pull->ordered);
    view_rows_free(&pull->view);
    reading_release(&pull->reading);
    buffer_free(&pull->key);
    buffer_free(&pull->bytes);
    arena_free(&pull->scratch);
}
