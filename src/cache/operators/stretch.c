#include "cache/operators/stretch.h"

#define FAR (INT64_C(1) << 60)

/* Where an edge lies: at a group, or else at an order key. */
struct boundary {
    struct stretch *stretch;
    bool is_group;
    int64_t group;
    struct slice order_key;
    bool is_end;
};

static bool read_member(struct stretch *stretch, struct stretch_half *half, struct bag_member *out)
{
    struct bags *bags = &stretch->ordered->step.epoch->bags;
    bool is_forward = half == &stretch->after;

    if (!half->is_open) {
        half->is_open = true;
        (is_forward ? bags_open : bags_open_backward)(
            bags, ordered_key(stretch->ordered, ORDERED_ROWS), stretch->anchor);
    }
    half->is_whole = half->is_whole || !(is_forward ? bags_next : bags_previous)(bags, out);
    return !half->is_whole;
}

static bool extend(struct stretch *stretch, struct stretch_half *half)
{
    struct arena *arena = &stretch->ordered->step.arena;
    const struct stretch_half *inner = half->count ? half : &stretch->after;
    const struct stretch_row *neighbour =
        inner->count ? inner->rows[half->count ? half->count - 1 : 0] : NULL;
    struct bag_member member;

    if (!read_member(stretch, half, &member)) {
        return false;
    }
    struct stretch_row *row = arena_alloc(arena, 1, sizeof *row);

    member.id = arena_copy(arena, member.id);
    row->id = member.id;
    row->order_key = ordered_order_key(&member);
    row->values = ordered_row(stretch->ordered, &member, STRETCH_COPY_BYTES);
    if (neighbour) {
        int apart = !slice_equal(neighbour->order_key, row->order_key);

        row->group = neighbour->group + (half == &stretch->after ? apart : -apart);
    }
    half->rows = arena_extend(arena, half->rows, half->count, sizeof *half->rows);
    half->rows[half->count++] = row;
    return true;
}

const struct stretch_row *stretch_at(struct stretch *stretch, int64_t index)
{
    struct stretch_half *half = index < 0 ? &stretch->before : &stretch->after;
    size_t place = (size_t)(index < 0 ? -1 - index : index);

    /* Groups are numbered from row 0. */
    if (!stretch->after.is_open) {
        extend(stretch, &stretch->after);
    }
    while (half->count <= place) {
        if (!extend(stretch, half)) {
            return NULL;
        }
    }
    return half->rows[place];
}

int64_t stretch_step(int64_t index, int64_t distance)
{
    return index + (distance > FAR ? FAR : distance < -FAR ? -FAR : distance);
}

static int64_t clamp(struct stretch *stretch, int64_t index)
{
    if (stretch_at(stretch, index)) {
        return index;
    }
    return index < 0 ? -(int64_t)stretch->before.count : (int64_t)stretch->after.count;
}

static bool is_past(const struct boundary *boundary, int64_t index)
{
    const struct stretch_row *row = stretch_at(boundary->stretch, index);

    if (!row) {
        return index >= 0;
    }
    int order = boundary->is_group ? (row->group > boundary->group) - (row->group < boundary->group)
                                   : slice_compare(row->order_key, boundary->order_key);

    return boundary->is_end ? order > 0 : order >= 0;
}

/* It searches outwards from the row, so it reads no more than twice as far as it must. */
static int64_t first_past(const struct boundary *boundary, int64_t index)
{
    int64_t low = index;
    int64_t high = index;

    for (int64_t stride = 1; is_past(boundary, low); stride *= 2) {
        high = low;
        low -= stride;
    }
    for (int64_t stride = 1; !is_past(boundary, high); stride *= 2) {
        low = high;
        high += stride;
    }
    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;

        *(is_past(boundary, middle) ? &high : &low) = middle;
    }
    return high;
}

/* The row was refused on arrival if this could fail. */
static struct slice key_at_edge(struct ordered *ordered, const struct stretch_row *row,
                                const struct frame_edge *edge)
{
    struct step *step = &ordered->step;
    struct value value;

    if (!edge->value || !step_eval(step, edge->value, (struct change){row->values, 0}, &value)) {
        return row->order_key;
    }
    struct order_key key = step->plan->window.order.keys[0];

    key.expr = edge->value;
    ordered->id.length = 0;
    order_key_encode(&key, &value, &ordered->id);
    return buffer_slice(&ordered->id);
}

int64_t stretch_edge(struct stretch *stretch, int64_t index, enum frame_unit unit,
                     const struct frame_edge *edge, bool is_end)
{
    if (edge->is_unbounded) {
        return clamp(stretch, is_end ? FAR : -FAR);
    }
    if (unit == FRAME_ROWS) {
        return clamp(stretch, stretch_step(index + is_end, edge->distance));
    }
    const struct stretch_row *row = stretch_at(stretch, index);
    struct boundary boundary = {stretch, unit == FRAME_GROUPS, .is_end = is_end};

    if (boundary.is_group) {
        boundary.group = stretch_step(row->group, edge->distance);
    } else {
        boundary.order_key = key_at_edge(stretch->ordered, row, edge);
    }
    return first_past(&boundary, index);
}
