#include "cache/operators/cut.h"

/* A move stops at the count or at the id, whichever it meets first. */
struct move {
    struct ordered *ordered;
    struct cut *cut;
    int64_t count;
    struct slice id;
    int sign;
    size_t crossed;
};

static int64_t least(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

void cut_encode(const struct cut *cut, struct buffer *out)
{
    buffer_append_sized(out, cut->id);
    buffer_append_signed(out, cut->copies);
    buffer_append_signed(out, cut->count);
}

struct cut cut_decode(struct decoder *decoder)
{
    struct cut cut;

    cut.id = decode_sized(decoder);
    cut.copies = decode_signed(decoder);
    cut.count = decode_signed(decoder);
    return cut;
}

int64_t cut_take(struct cut *cut, const struct bag_member *change)
{
    int order = slice_compare(change->id, cut->id);
    int64_t share = order < 0 ? change->weight : 0;

    if (order == 0 && change->weight < 0) {
        share = -least(cut->copies, -change->weight);
        cut->copies += share;
    }
    cut->count += share;
    return share;
}

/* Leaves `copies` of the member before the cut, which is `gain` more than before. */
static void cross(struct move *move, const struct bag_member *member, int64_t copies, int64_t gain)
{
    struct step *step = &move->ordered->step;

    *move->cut =
        (struct cut){arena_copy(&step->arena, member->id), copies, move->cut->count + gain};
    move->crossed++;
    if (gain != 0 && move->sign != 0) {
        queue_push(step->output, ordered_row(move->ordered, member, 0), gain * move->sign);
    }
}

/* Each move makes some progress, however full the output is. */
static bool must_pause(const struct move *move)
{
    return move->crossed > 1 && step_is_full(&move->ordered->step);
}

static bool move_forward(struct move *move)
{
    struct bags *bags = &move->ordered->step.epoch->bags;
    struct cut *cut = move->cut;
    struct bag_member member;

    bags_open(bags, ordered_key(move->ordered, ORDERED_ROWS), cut->id);
    while (cut->count < move->count && bags_next(bags, &member) &&
           slice_compare(member.id, move->id) < 0) {
        if (must_pause(move)) {
            return false;
        }
        int64_t copies = slice_equal(member.id, cut->id) ? cut->copies : 0;
        int64_t gain = least(member.weight - copies, move->count - cut->count);

        cross(move, &member, copies + gain, gain);
    }
    return true;
}

static void open_before(struct ordered *ordered, const struct cut *cut)
{
    buffer_set(&ordered->id, cut->id);
    if (cut->copies) {
        buffer_append_byte(&ordered->id, 0);
    }
    bags_open_backward(&ordered->step.epoch->bags, ordered_key(ordered, ORDERED_ROWS),
                       buffer_slice(&ordered->id));
}

static bool move_backward(struct move *move)
{
    struct cut *cut = move->cut;
    struct bag_member member;

    open_before(move->ordered, cut);
    while (cut->count > move->count && bags_previous(&move->ordered->step.epoch->bags, &member) &&
           slice_compare(member.id, move->id) >= 0) {
        if (must_pause(move)) {
            return false;
        }
        int64_t copies = slice_equal(member.id, cut->id) ? cut->copies : member.weight;
        int64_t loss = least(copies, cut->count - move->count);

        cross(move, &member, copies - loss, -loss);
    }
    return true;
}

bool cut_move_to_count(struct ordered *ordered, struct cut *cut, int64_t count, int sign)
{
    struct move move = {.ordered = ordered, .cut = cut, .count = count, .sign = sign};

    if (cut->count < count) {
        move.id = ORDERED_END;
        return move_forward(&move);
    }
    return cut->count == count || move_backward(&move);
}

bool cut_move_to_id(struct ordered *ordered, struct cut *cut, struct slice id, int sign)
{
    struct move move = {.ordered = ordered, .cut = cut, .id = id, .sign = sign};
    int order = slice_compare(id, cut->id);

    if (order > 0) {
        move.count = INT64_MAX;
    }
    if (order != 0 && !(order > 0 ? move_forward(&move) : move_backward(&move))) {
        return false;
    }
    cut->id = id;
    cut->copies = 0;
    return true;
}

bool cut_last_row(struct ordered *ordered, const struct cut *cut, struct bag_member *out)
{
    open_before(ordered, cut);
    return bags_previous(&ordered->step.epoch->bags, out);
}
