/* A member's payload is the length of its order key, and then what row_id_append returned. */
#include "cache/operators/ordered.h"

#include "cache/space.h"
#include "data/row.h"

enum {
    FEW_ROWS = 24,
    /* Where more than one row in this many has changed, one visit covers them all. */
    DENSE_SPACING = 16,
};

struct touched_id {
    struct map_item item;
    struct touched_id *next;
};

struct touched {
    struct map_item item;   /* The partition's key. */
    struct touched_id *ids; /* NULL once one visit covers them. */
    int64_t count;
    bool is_dense;
    struct slice low;
    struct slice high;
};

struct slice ordered_key(struct ordered *ordered, uint8_t part)
{
    step_start_key(&ordered->step, part, &ordered->key);
    buffer_append_slice(&ordered->key, buffer_slice(&ordered->partition));
    return buffer_slice(&ordered->key);
}

bool ordered_get_head(struct ordered *ordered, struct decoder *head)
{
    struct slice stored;

    if (!state_get(&ordered->step.epoch->state, STORE_STATE, ordered_key(ordered, ORDERED_HEADS),
                   &stored)) {
        return false;
    }
    *head = (struct decoder){.rest = arena_copy(&ordered->step.arena, stored)};
    return true;
}

void ordered_put_head(struct ordered *ordered)
{
    struct state *state = &ordered->step.epoch->state;
    struct slice key = ordered_key(ordered, ORDERED_HEADS);

    if (ordered->stored.length) {
        state_put(state, STORE_STATE, key, buffer_slice(&ordered->stored));
    } else {
        state_delete(state, STORE_STATE, key);
    }
}

bool ordered_locate(struct ordered *ordered, const struct expr *const *partition,
                    size_t partition_count, const struct ordering *order, struct change change)
{
    struct error err;

    ordered->partition.length = 0;
    ordered->id.length = 0;
    if (!step_encode_key(&ordered->step, partition, partition_count, change, &ordered->partition)) {
        return false;
    }
    if (!ordering_encode(order, change.row, &ordered->step.arena, &ordered->id, &err)) {
        step_raise(&ordered->step, &err, change.weight);
        return false;
    }
    return true;
}

struct bag_member ordered_member(struct ordered *ordered, struct change change)
{
    struct buffer *payload = &ordered->stored;

    buffer_reset(payload);
    buffer_append_varint(payload, ordered->id.length);
    size_t start = payload->length;

    row_encode(change.row, ordered->step.inputs[0].width, payload);
    payload->length =
        start + row_id_append(slice_from(buffer_slice(payload), start), &ordered->id).length;
    return (struct bag_member){buffer_slice(&ordered->id), buffer_slice(payload), change.weight};
}

struct slice ordered_order_key(const struct bag_member *member)
{
    uint64_t length = decode_varint(&(struct decoder){.rest = member->payload});

    return decode_bytes(&(struct decoder){.rest = member->id}, length);
}

const struct value *ordered_row(struct ordered *ordered, const struct bag_member *member,
                                size_t suffix_length)
{
    struct decoder payload = {.rest = member->payload};
    struct decoder id = {.rest = member->id};

    decode_bytes(&id, decode_varint(&payload));
    struct slice row_id = decode_bytes(&id, id.rest.length - suffix_length);

    return step_decode_row(&ordered->step, row_id_resolve(row_id, payload.rest),
                           ordered->step.inputs[0].width);
}

void ordered_remember(struct ordered *ordered, int64_t rows)
{
    if (rows <= FEW_ROWS) {
        bags_remember(&ordered->step.epoch->bags, ordered_key(ordered, ORDERED_ROWS));
    }
}

static struct touched *find_or_add_touched(struct ordered *ordered)
{
    struct slice key = buffer_slice(&ordered->partition);
    uint64_t hash = map_hash(key);
    struct touched *touched = map_find(&ordered->touched, key, hash);

    if (!touched) {
        touched = arena_alloc(&ordered->held, 1, sizeof *touched);
        touched->item.key = arena_copy(&ordered->held, key);
        map_insert(&ordered->touched, &touched->item, hash);
        sort_list_add(&ordered->order, &touched->item);
    }
    return touched;
}

void ordered_touch(struct ordered *ordered, struct slice id, int64_t rows)
{
    struct touched *touched = find_or_add_touched(ordered);
    bool is_lowest = touched->count == 0 || slice_compare(id, touched->low) < 0;
    bool is_highest = touched->count == 0 || slice_compare(id, touched->high) > 0;

    touched->is_dense |= ++touched->count * DENSE_SPACING > rows;
    if (touched->is_dense && !is_lowest && !is_highest) {
        return;
    }
    id = arena_copy(&ordered->held, id);
    touched->low = is_lowest ? id : touched->low;
    touched->high = is_highest ? id : touched->high;
    if (!touched->is_dense) {
        struct touched_id *added = arena_alloc(&ordered->held, 1, sizeof *added);

        *added = (struct touched_id){{id}, touched->ids};
        touched->ids = added;
    }
    step_hold(&ordered->step, ordered->held.size + map_size(&ordered->touched) +
                                  ordered->order.count * sizeof *ordered->order.entries);
}

static void add_visit(struct ordered *ordered, struct visit visit)
{
    buffer_append_sized(&ordered->visits, visit.partition);
    buffer_append_sized(&ordered->visits, visit.low);
    buffer_append_sized(&ordered->visits, visit.high);
    ordered->step.has_backlog = true;
}

static void add_visits(struct ordered *ordered, const struct touched *touched)
{
    struct sort_list ids = {0};

    if (touched->is_dense) {
        add_visit(ordered, (struct visit){touched->item.key, touched->low, touched->high});
        return;
    }
    for (struct touched_id *id = touched->ids; id; id = id->next) {
        sort_list_add(&ids, &id->item);
    }
    sort_list_sort(&ids);
    for (size_t i = 0; i < ids.count; i++) {
        struct slice id = ids.entries[i].item->key;

        add_visit(ordered, (struct visit){touched->item.key, id, id});
    }
    sort_list_free(&ids);
}

static void forget_touched(struct ordered *ordered)
{
    map_free(&ordered->touched);
    sort_list_free(&ordered->order);
    arena_free(&ordered->held);
    step_hold(&ordered->step, 0);
}

/* A step takes no input while it has a backlog, so no visits are added to older ones. */
bool ordered_flush(struct step *step)
{
    struct ordered *ordered = (struct ordered *)step;

    sort_list_sort(&ordered->order);
    for (size_t i = 0; i < ordered->order.count; i++) {
        add_visits(ordered, (const struct touched *)ordered->order.entries[i].item);
    }
    forget_touched(ordered);
    return true;
}

static struct decoder unpaid(const struct ordered *ordered)
{
    return (struct decoder){.rest = slice_from(buffer_slice(&ordered->visits), ordered->paid)};
}

static struct visit decode_visit(struct decoder *visits)
{
    struct visit visit;

    visit.partition = decode_sized(visits);
    visit.low = decode_sized(visits);
    visit.high = decode_sized(visits);
    return visit;
}

struct visit ordered_visit(struct ordered *ordered)
{
    struct decoder visits = unpaid(ordered);
    struct visit visit = decode_visit(&visits);

    buffer_set(&ordered->partition, visit.partition);
    return visit;
}

bool ordered_end_visit(struct ordered *ordered)
{
    struct decoder visits = unpaid(ordered);
    struct slice partition = decode_visit(&visits).partition;

    if (visits.rest.length == 0 || visits.failed) {
        buffer_reset(&ordered->visits);
        ordered->paid = 0;
        ordered->step.has_backlog = false;
        return false;
    }
    ordered->paid = ordered->visits.length - visits.rest.length;
    return slice_equal(decode_sized(&visits), partition);
}

void ordered_save(const struct step *step, struct buffer *out)
{
    buffer_append_sized(out, step->has_backlog ? unpaid((const struct ordered *)step).rest
                                               : (struct slice){0});
}

void ordered_restore(struct step *step, struct decoder *saved)
{
    struct ordered *ordered = (struct ordered *)step;

    buffer_set(&ordered->visits, decode_sized(saved));
    ordered->paid = 0;
}

void ordered_destroy(struct step *step)
{
    struct ordered *ordered = (struct ordered *)step;

    forget_touched(ordered);
    buffer_free(&ordered->partition);
    buffer_free(&ordered->id);
    buffer_free(&ordered->key);
    buffer_free(&ordered->stored);
    buffer_free(&ordered->visits);
}
