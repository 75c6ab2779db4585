/* Aggregates of an ordered set: percentile_cont, percentile_disc and mode. */
#include "data/floating.h"
#include "data/interval.h"
#include "expr/aggregates/aggregates.h"
#include "expr/functions/family.h"

size_t percentile_fraction_count(const struct expr *fractions)
{
    struct array_reader reader = {.remaining = 1};

    if (fractions->type->id == TYPE_ARRAY) {
        array_open(&fractions->constant, &reader);
    }
    return reader.remaining;
}

struct value percentile_fraction(const struct expr *fractions, size_t index)
{
    struct value fraction = fractions->constant;
    struct array_reader reader;

    if (fractions->type->id == TYPE_ARRAY) {
        array_open(&fractions->constant, &reader);
        for (size_t i = 0; i <= index; i++) {
            array_next(&reader, &fraction);
        }
    }
    return fraction;
}

static double fraction_at(const struct aggregate_call *call, size_t index)
{
    struct value fraction = percentile_fraction(call->more_arguments[0], index);

    return value_is_null(&fraction) ? 0 : fraction.real;
}

static int64_t discrete_rank(const struct aggregate_call *call, size_t mark, int64_t count)
{
    return (int64_t)fmax(ceil(fraction_at(call, mark) * (double)count) - 1, 0);
}

static int64_t continuous_rank(const struct aggregate_call *call, size_t mark, int64_t count)
{
    double place = fraction_at(call, mark / 2) * (double)(count - 1);

    return (int64_t)(mark % 2 ? ceil(place) : floor(place));
}

static bool add_intervals(struct interval left, __int128 sign, struct interval right,
                          struct interval *out, struct error *err)
{
    return interval_from_fields(left.months + sign * right.months, left.days + sign * right.days,
                                left.micros + sign * right.micros, out, err);
}

static bool interpolate(const struct value ends[2], double share, struct arena *arena,
                        struct value *out, struct error *err)
{
    struct interval span;

    if (ends[0].kind == VALUE_FLOAT) {
        *out = floating_value(ends[0].real + share * (ends[1].real - ends[0].real));
        return true;
    }
    if (!add_intervals(interval_of(&ends[1]), -1, interval_of(&ends[0]), &span, err) ||
        !interval_scale(span, share, false, &span, err) ||
        !add_intervals(span, 1, interval_of(&ends[0]), &span, err)) {
        return false;
    }
    *out = interval_value(span, arena);
    return true;
}

static bool pick_one(const struct aggregate_call *call, const struct value *marked, size_t index,
                     int64_t count, struct arena *arena, struct value *out, struct error *err)
{
    struct value fraction = percentile_fraction(call->more_arguments[0], index);
    bool is_continuous = call->function == &aggregate_percentile_cont;

    if (value_is_null(&fraction)) {
        *out = fraction;
        return true;
    }
    double place = fraction.real * (double)(count - 1);

    *out = marked[is_continuous ? 2 * index : index];
    return !is_continuous || place == floor(place) ||
           interpolate(marked + 2 * index, place - floor(place), arena, out, err);
}

static bool pick(const struct aggregate_call *call, const struct value *marked, int64_t count,
                 struct arena *arena, struct value *out, struct error *err)
{
    const struct expr *fractions = call->more_arguments[0];
    struct buffer *elements = workbench_text();
    struct array_reader reader;

    if (fractions->type->id != TYPE_ARRAY) {
        return pick_one(call, marked, 0, count, arena, out, err);
    }
    array_open(&fractions->constant, &reader);
    for (size_t i = 0; i < reader.remaining; i++) {
        if (!pick_one(call, marked, i, count, arena, out, err)) {
            return false;
        }
        value_encode(out, elements);
    }
    *out = value_is_null(&fractions->constant)
               ? fractions->constant
               : array_value(&reader.shape, buffer_slice(elements), arena);
    return true;
}

const struct aggregate_function aggregate_percentile_cont = {
    .name = "percentile_cont", .kind = AGGREGATE_RANKED, .rank = continuous_rank, .pick = pick};
const struct aggregate_function aggregate_percentile_disc = {
    .name = "percentile_disc", .kind = AGGREGATE_RANKED, .rank = discrete_rank, .pick = pick};
const struct aggregate_function aggregate_mode = {.name = "mode", .kind = AGGREGATE_COMMONEST};
