#include "cache/operators/shared_side.h"

#include <stdlib.h>

#include "cache/dataflow.h"
#include "cache/shared_index.h"
#include "cache/space.h"
#include "data/folding.h"
#include "data/key.h"
#include "data/row.h"

/* What the join has of a row whose changes are still on their way. */
struct undone {
    struct map_item item;    /* The index's key, then the identity. */
    const struct value *row; /* NULL for nothing. */
};

struct shared_side {
    struct step *join;
    size_t number;
    struct step *filter; /* Or NULL. */
    struct scan *scan;
    const struct table_schema *schema;
    struct arena plan_arena;
    bool is_mirror;       /* The keys are the identity. Otherwise `use` has an index. */
    struct index_use use; /* Its columns are the keys' either way. */
    size_t *key_numbers;  /* For each of those, which of the join's keys it is. */
    size_t *places;       /* For each column of the table that is scanned, its place in a row. */
    struct value *whole_row;

    bool knows_undone;
    struct arena undone_arena;
    struct map undone;
    struct sort_list undone_order;

    struct buffer key; /* What is being read: a space, and the index's key. */
    struct buffer mirror_key;
    size_t next_undone;
    bool has_stored;
    bool stored_is_spent;
    struct bag_member stored;
};

static size_t place_in(struct column_list list, size_t column)
{
    size_t place = 0;

    while (place < list.count && list.columns[place] != column) {
        place++;
    }
    return place;
}

static bool includes(struct column_list all, struct column_list some)
{
    for (size_t i = 0; i < some.count; i++) {
        if (place_in(all, some.columns[i]) == all.count) {
            return false;
        }
    }
    return true;
}

/* The table's column for each key, or nothing unless they are different plain columns. */
static struct column_list key_columns(struct shared_side *side)
{
    const struct plan_join *plan = &side->join->plan->join;
    size_t *columns = arena_alloc(&side->plan_arena, plan->key_count, sizeof *columns);

    for (size_t i = 0; i < plan->key_count; i++) {
        const struct expr *key = plan->keys[side->number][i];

        if (key->kind != EXPR_COLUMN || (plan->nulls_match && plan->nulls_match[i])) {
            return (struct column_list){0};
        }
        columns[i] = side->scan->step.plan->scan.columns.columns[key->column];
        if (place_in((struct column_list){columns, i}, columns[i]) < i ||
            folding_of(key->type->collation) ||
            folding_of(side->schema->columns[columns[i]].type->collation)) {
            return (struct column_list){0};
        }
    }
    return (struct column_list){columns, plan->key_count};
}

static void choose_columns(struct shared_side *side, struct column_list keys)
{
    struct column_list scanned = side->scan->step.plan->scan.columns;
    size_t width = side->schema->column_count;
    size_t *in_order = arena_alloc(&side->plan_arena, keys.count, sizeof *in_order);

    side->places = arena_alloc(&side->plan_arena, width, sizeof *side->places);
    for (size_t column = 0, count = 0; column < width; column++) {
        side->places[column] = place_in(scanned, column);
        if (place_in(keys, column) < keys.count) {
            in_order[count++] = column;
        }
    }
    side->use.columns =
        side->is_mirror ? side->schema->identity : (struct column_list){in_order, keys.count};
    side->key_numbers = arena_alloc(&side->plan_arena, keys.count, sizeof *side->key_numbers);
    for (size_t i = 0; i < keys.count; i++) {
        side->key_numbers[i] = place_in(keys, side->use.columns.columns[i]);
    }
    side->whole_row = arena_alloc(&side->plan_arena, width, sizeof *side->whole_row);
}

/*
 * An index has the rows that a filter refuses too. Passing over them is worth it only where
 * each is met by one row of the other side.
 */
static bool plan_sharing(struct shared_side *side)
{
    struct column_list identity = side->schema->identity;
    struct column_list keys = key_columns(side);

    if (keys.count == 0 || identity.count == 0 ||
        !includes(side->scan->step.plan->scan.columns, identity)) {
        return false;
    }
    side->is_mirror = keys.count == identity.count && includes(keys, identity);
    if (side->filter && (expr_can_fail(side->filter->plan->filter.condition) ||
                         !(side->is_mirror || side->join->plan->join.is_unique[!side->number]))) {
        return false;
    }
    choose_columns(side, keys);
    return true;
}

struct shared_side *shared_side_create(struct step *join, size_t number)
{
    struct step *input = join->producers[number];
    struct step *filter = input->plan->kind == PLAN_FILTER ? input : NULL;
    struct step *scan = filter ? filter->producers[0] : input;

    if (scan->plan->kind != PLAN_SCAN) {
        return NULL;
    }
    struct shared_side *side = memory_alloc(1, sizeof *side);

    side->join = join;
    side->number = number;
    side->filter = filter;
    side->scan = (struct scan *)scan;
    side->schema = join->flow->plan->tables[scan->plan->scan.table].schema;
    if (!plan_sharing(side)) {
        shared_side_destroy(side);
        return NULL;
    }
    if (!side->is_mirror) {
        side->use.next = side->scan->index_uses;
        side->scan->index_uses = &side->use;
    }
    return side;
}

void shared_side_invalidate(struct shared_side *side)
{
    if (side->undone.count) {
        map_free(&side->undone);
        sort_list_reset(&side->undone_order);
        arena_free(&side->undone_arena);
    }
    side->knows_undone = false;
}

void shared_side_destroy(struct shared_side *side)
{
    if (side) {
        shared_side_invalidate(side);
        sort_list_free(&side->undone_order);
        arena_free(&side->plan_arena);
        arena_free(&side->undone_arena);
        buffer_free(&side->key);
        buffer_free(&side->mirror_key);
        free(side);
    }
}

static void encode_undone_key(struct shared_side *side, const struct value *row)
{
    const struct column *columns = side->schema->columns;
    struct column_list identity = side->schema->identity;

    side->key.length = 0;
    for (size_t i = 0; i < side->use.columns.count; i++) {
        size_t column = side->use.columns.columns[i];

        key_encode(columns[column].type, &row[side->places[column]], &side->key);
    }
    for (size_t i = 0; !side->is_mirror && i < identity.count; i++) {
        size_t column = identity.columns[i];

        mirror_encode_identity(columns[column].type, &row[side->places[column]], &side->key);
    }
}

/* A row's first waiting change tells what it was before. */
static void undo_queue(struct shared_side *side, const struct queue *queue, bool has_whole_rows)
{
    for (size_t i = queue->head; i < queue->count; i++) {
        struct change change = queue->changes[i];

        if (has_whole_rows) {
            change.row = scan_project(side->scan, change.row, &side->undone_arena);
        }
        encode_undone_key(side, change.row);
        struct slice key = buffer_slice(&side->key);
        uint64_t hash = map_hash(key);

        if (!map_find(&side->undone, key, hash)) {
            struct undone *undone = arena_alloc(&side->undone_arena, 1, sizeof *undone);

            undone->item.key = arena_copy(&side->undone_arena, key);
            undone->row = change.weight < 0 ? change.row : NULL;
            map_insert(&side->undone, &undone->item, hash);
            sort_list_add(&side->undone_order, &undone->item);
        }
    }
}

static void find_undone(struct shared_side *side)
{
    undo_queue(side, &side->join->inputs[side->number], false);
    if (side->filter) {
        undo_queue(side, &side->filter->inputs[0], false);
    }
    undo_queue(side, &side->scan->step.inputs[0], true);
    sort_list_sort(&side->undone_order);
    side->knows_undone = true;
}

static size_t first_undone_from(const struct shared_side *side, struct slice key)
{
    size_t low = 0;
    size_t high = side->undone_order.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (slice_compare(side->undone_order.entries[middle].item->key, key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

void shared_side_open(struct shared_side *side, const struct value *keys, struct slice from)
{
    const struct expr *const *others = side->join->plan->join.keys[!side->number];

    if (!side->knows_undone) {
        find_undone(side);
    }
    space_start_key(&side->key,
                    side->is_mirror ? side->scan->mirror->space : side->use.index->space);
    for (size_t i = 0; i < side->use.columns.count; i++) {
        key_encode(others[side->key_numbers[i]]->type, &keys[side->key_numbers[i]], &side->key);
    }
    size_t length = side->key.length;

    buffer_append_slice(&side->key, from);
    side->next_undone = first_undone_from(side, slice_from(buffer_slice(&side->key), SPACE_BYTES));
    side->key.length = length;
    side->has_stored = true;
    side->stored_is_spent = !side->is_mirror;
    side->stored = (struct bag_member){0};
    if (!side->is_mirror) {
        bags_open(&side->join->epoch->bags, buffer_slice(&side->key), from);
    }
}

/* NULL if there is none that the scan has reached. */
static const struct value *read_stored(struct shared_side *side, struct slice id)
{
    struct step *join = side->join;
    struct slice key = buffer_slice(&side->key);
    struct slice row = side->stored.payload;

    if (!side->is_mirror) {
        space_start_key(&side->mirror_key, side->scan->mirror->space);
        buffer_append_slice(&side->mirror_key, id);
        key = buffer_slice(&side->mirror_key);
    }
    if (!scan_has_reached(side->scan, key)) {
        side->has_stored = false;
        return NULL;
    }
    if (row.length == 0 && !mirror_probe(side->scan->mirror, &join->epoch->state, key, &row)) {
        return NULL;
    }
    if (!row_decode(row, side->whole_row, side->schema->column_count)) {
        state_damaged(&join->epoch->state, "an index's row");
        return NULL;
    }
    struct column_list scanned = side->scan->step.plan->scan.columns;
    struct value *projected = arena_alloc(&join->arena, scanned.count, sizeof *projected);

    for (size_t i = 0; i < scanned.count; i++) {
        projected[i] = value_copy(&side->whole_row[scanned.columns[i]], &join->arena);
    }
    return projected;
}

/* The next undone row under the key that is being read, or NULL. */
static const struct undone *peek_undone(const struct shared_side *side, struct slice *id)
{
    struct slice prefix = slice_from(buffer_slice(&side->key), SPACE_BYTES);

    if (side->next_undone == side->undone_order.count) {
        return NULL;
    }
    const struct map_item *item = side->undone_order.entries[side->next_undone].item;

    if (!slice_starts_with(item->key, prefix)) {
        return NULL;
    }
    *id = slice_from(item->key, prefix.length);
    return (const struct undone *)item;
}

/* Merges what is stored with what is undone, in order of identity. The row may be NULL. */
static bool next_identity(struct shared_side *side, const struct value **row, struct slice *id)
{
    const struct undone *undone = peek_undone(side, id);

    if (side->has_stored && side->stored_is_spent) {
        side->has_stored = !side->is_mirror && bags_next(&side->join->epoch->bags, &side->stored);
    }
    if (!undone && !side->has_stored) {
        return false;
    }
    struct slice stored_id = side->has_stored ? shared_index_identity(&side->stored) : *id;
    int order = !undone ? -1 : !side->has_stored ? 1 : slice_compare(stored_id, *id);

    side->stored_is_spent = order <= 0;
    if (order < 0) {
        *id = stored_id;
        *row = read_stored(side, stored_id);
    } else {
        *row = undone->row;
        side->next_undone++;
    }
    return true;
}

bool shared_side_next(struct shared_side *side, const struct value **row, struct slice *id)
{
    const struct expr *condition = side->filter ? side->filter->plan->filter.condition : NULL;

    while (next_identity(side, row, id)) {
        if (*row && step_test(side->join, condition, (struct change){*row, 0})) {
            return true;
        }
        if (step_is_full(side->join)) {
            *row = NULL;
            return true;
        }
    }
    return false;
}
