#include "cache/indexes.h"

#include "cache/operators/output.h"
#include "data/row.h"
#include "plan/typing.h"

enum {
    ROWS_BETWEEN_CHECKS = 256
};

const struct index_spec *index_specs_copy(const struct index_spec *specs, size_t count,
                                          struct arena *arena)
{
    struct index_spec *copies = arena_alloc(arena, count, sizeof *copies);

    for (size_t i = 0; i < count; i++) {
        const char **columns = arena_alloc(arena, specs[i].column_count, sizeof *columns);

        for (size_t j = 0; j < specs[i].column_count; j++) {
            columns[j] = arena_string(arena, specs[i].columns[j]);
        }
        copies[i] = (struct index_spec){specs[i].id, arena_string(arena, specs[i].name), columns,
                                        specs[i].column_count};
    }
    return copies;
}

bool index_find_columns(const struct index_spec *spec, const struct plan *plan, struct arena *arena,
                        struct column_list *out)
{
    size_t *columns = arena_alloc(arena, spec->column_count, sizeof *columns);
    struct error unused;

    for (size_t i = 0; i < spec->column_count; i++) {
        while (strcmp(plan->columns[columns[i]].name, spec->columns[i]) != 0) {
            if (++columns[i] == plan->column_count) {
                return false;
            }
        }
        if (!typing_require_equality(plan->columns[columns[i]].type, &unused)) {
            return false;
        }
    }
    *out = (struct column_list){columns, spec->column_count};
    return true;
}

static struct slice build_key(const struct indexes *indexes, uint32_t id)
{
    struct buffer *key = &indexes->flow->epoch->key;

    output_start_build_key(indexes->flow->space, key);
    buffer_append_big_endian(key, id, sizeof id);
    return buffer_slice(key);
}

/* Into the epoch's `value`. */
static bool read_build(const struct indexes *indexes, uint32_t id)
{
    struct epoch *epoch = indexes->flow->epoch;
    struct state *state = &epoch->state;

    return state_found(state, store_get(state->store, NULL, STORE_STATE, build_key(indexes, id),
                                        &epoch->value, &state->error));
}

static void save_build(struct indexes *indexes, size_t index, bool is_whole, struct slice next)
{
    struct epoch *epoch = indexes->flow->epoch;

    epoch->value.length = 0;
    buffer_append_byte(&epoch->value, is_whole);
    buffer_append_slice(&epoch->value, next);
    store_batch_put(epoch->batch, STORE_STATE, build_key(indexes, indexes->layouts[index].id),
                    buffer_slice(&epoch->value));
    indexes->is_whole[index] = is_whole;
}

static void show(struct indexes *indexes)
{
    struct shape *shown = shape_create();
    struct index_layout *layouts = arena_alloc(&shown->arena, indexes->count, sizeof *layouts);

    for (size_t i = 0; i < indexes->count; i++) {
        struct column_list list = indexes->layouts[i].columns;
        size_t *columns = arena_alloc(&shown->arena, list.count, sizeof *columns);

        memcpy(columns, list.columns, list.count * sizeof *columns);
        if (indexes->is_whole[i]) {
            layouts[shown->index_count++] =
                (struct index_layout){indexes->layouts[i].id, {columns, list.count}};
        }
    }
    shown->base = shape_retain(indexes->base);
    shown->plan = indexes->base->plan;
    shown->space = indexes->base->space;
    shown->indexes = layouts;
    shape_release(indexes->shown);
    indexes->shown = shown;
}

static void take_up_build(struct indexes *indexes, uint32_t id, struct slice stored)
{
    struct epoch *epoch = indexes->flow->epoch;

    for (size_t i = 0; i < indexes->count; i++) {
        if (indexes->layouts[i].id == id) {
            indexes->is_whole[i] = decode_byte(&(struct decoder){.rest = stored});
            return;
        }
    }
    store_batch_delete(epoch->batch, STORE_STATE, build_key(indexes, id));
    output_start_index_key(indexes->flow->space, id, &epoch->key);
    store_batch_delete_prefix(epoch->batch, STORE_STATE, buffer_slice(&epoch->key));
}

static void take_up_builds(struct indexes *indexes)
{
    struct epoch *epoch = indexes->flow->epoch;
    struct state *state = &epoch->state;
    struct store_iterator *builds = store_iterator_create(state->store, NULL, STORE_STATE, true);
    struct slice key;
    struct slice stored;

    output_start_build_key(indexes->flow->space, &epoch->key);
    store_iterator_seek_prefix(builds, buffer_slice(&epoch->key), buffer_slice(&epoch->key));
    while (state_found(state, store_iterator_next(builds, &key, &stored, &state->error))) {
        struct decoder id = {.rest = slice_from(key, key.length - sizeof(uint32_t))};

        take_up_build(indexes, (uint32_t)decode_big_endian(&id, sizeof(uint32_t)), stored);
    }
    store_iterator_destroy(builds);
}

void indexes_open(struct indexes *indexes, struct dataflow *flow, struct shape *shape,
                  const struct index_spec *specs, size_t count, bool is_empty)
{
    indexes->flow = flow;
    indexes->base = shape;
    indexes->layouts = arena_alloc(&indexes->arena, count, sizeof *indexes->layouts);
    indexes->is_whole = arena_alloc(&indexes->arena, count, sizeof *indexes->is_whole);
    for (size_t i = 0; i < count; i++) {
        struct index_layout *layout = &indexes->layouts[indexes->count];

        layout->id = specs[i].id;
        indexes->count +=
            index_find_columns(&specs[i], shape->plan, &indexes->arena, &layout->columns);
    }
    take_up_builds(indexes);
    for (size_t i = 0; i < indexes->count; i++) {
        /* The record comes before any entry, since a drop finds the entries by it. */
        if (is_empty || !read_build(indexes, indexes->layouts[i].id)) {
            save_build(indexes, i, is_empty, (struct slice){0});
        }
    }
    flow->writes->indexes = indexes->layouts;
    flow->writes->index_count = indexes->count;
    show(indexes);
}

void indexes_close(struct indexes *indexes)
{
    shape_release(indexes->shown);
    arena_free(&indexes->arena);
    *indexes = (struct indexes){0};
}

static size_t next_to_build(const struct indexes *indexes)
{
    size_t index = 0;

    while (index < indexes->count && indexes->is_whole[index]) {
        index++;
    }
    return index;
}

bool indexes_have_work(const struct indexes *indexes)
{
    return next_to_build(indexes) < indexes->count;
}

static void add_entry(const struct indexes *indexes, const struct index_layout *layout,
                      struct slice id, struct slice stored, struct value *row)
{
    const struct dataflow *flow = indexes->flow;
    struct epoch *epoch = flow->epoch;

    if (!row_decode(output_decode_slot(stored).row, row, output_width(flow->plan))) {
        state_damaged(&epoch->state, "a view's row");
        return;
    }
    output_start_index_key(flow->space, layout->id, &epoch->key);
    output_append_indexed(flow->plan, layout, row, &epoch->key);
    buffer_append_slice(&epoch->key, id);
    epoch->value.length = 0;
    buffer_append_varint(&epoch->value, id.length);
    state_put(&epoch->state, STORE_STATE, buffer_slice(&epoch->key), buffer_slice(&epoch->value));
}

/* Returns the length of the slots' prefix. */
static size_t seek_next_slot(const struct indexes *indexes, uint32_t id,
                             struct store_iterator *slots)
{
    struct epoch *epoch = indexes->flow->epoch;
    bool has_begun = read_build(indexes, id) && epoch->value.length > 1;

    output_start_slot_key(indexes->flow->space, &epoch->key);
    store_iterator_seek_prefix(slots, buffer_slice(&epoch->key),
                               has_begun ? slice_from(buffer_slice(&epoch->value), 1)
                                         : (struct slice){0});
    return epoch->key.length;
}

void indexes_work(struct indexes *indexes)
{
    struct epoch *epoch = indexes->flow->epoch;
    struct state *state = &epoch->state;
    size_t index = next_to_build(indexes);
    struct store_iterator *slots = store_iterator_create(state->store, NULL, STORE_STATE, true);
    struct value *row = arena_alloc(&epoch->intake, output_width(indexes->flow->plan), sizeof *row);
    size_t prefix_length = seek_next_slot(indexes, indexes->layouts[index].id, slots);
    bool has_more;
    struct slice key;
    struct slice stored;

    for (size_t rows = 1;; rows++) {
        has_more = state_found(state, store_iterator_next(slots, &key, &stored, &state->error));
        if (!has_more || (rows % ROWS_BETWEEN_CHECKS == 0 && epoch_should_end(epoch))) {
            break;
        }
        add_entry(indexes, &indexes->layouts[index], slice_from(key, prefix_length), stored, row);
    }
    save_build(indexes, index, !has_more, has_more ? key : (struct slice){0});
    store_iterator_destroy(slots);
    if (!has_more) {
        show(indexes);
    }
}
