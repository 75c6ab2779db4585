#include "expr/running.h"

#include "data/row.h"

/*
 * A collected call keeps every value. min and max keep those that no later one matches or beats,
 * so the first is the result, and each is next in line when those before it have left.
 */
struct running_aggregate {
    const struct aggregate_call *call;
    struct arena *arena;
    int64_t added;
    int64_t removed;
    void *state; /* Of an accumulated call. */
    struct value *kept;
    int64_t *departures; /* For min and max: `removed` once each kept value has left. */
    size_t first;
    size_t end;
    size_t capacity;
};

static bool is_extreme(const struct aggregate_call *call)
{
    return call->function->kind == AGGREGATE_LEAST || call->function->kind == AGGREGATE_GREATEST;
}

struct running_aggregate *running_start(const struct aggregate_call *call, struct arena *arena)
{
    struct running_aggregate *running = arena_alloc(arena, 1, sizeof *running);

    running->call = call;
    running->arena = arena;
    if (call->function->kind == AGGREGATE_ACCUMULATED) {
        running->state = aggregate_new_state(call, arena);
    }
    return running;
}

static void keep(struct running_aggregate *running, struct value value)
{
    if (running->end == running->capacity) {
        size_t count = running->end - running->first;
        size_t capacity = 2 * count + 2;
        struct value *kept = arena_alloc(running->arena, capacity, sizeof *kept);
        int64_t *departures = arena_alloc(running->arena, capacity, sizeof *departures);

        for (size_t i = 0; i < count; i++) {
            kept[i] = running->kept[running->first + i];
            departures[i] = running->departures[running->first + i];
        }
        running->kept = kept;
        running->departures = departures;
        running->first = 0;
        running->end = count;
        running->capacity = capacity;
    }
    running->kept[running->end] = value;
    running->departures[running->end++] = running->added;
}

static void add_to_extreme(struct running_aggregate *running, const struct value *value)
{
    const struct aggregate_call *call = running->call;

    for (; running->end > running->first; running->end--) {
        int order = value_compare(call->argument->type, value, &running->kept[running->end - 1]);

        if (call->function->kind == AGGREGATE_LEAST ? order > 0 : order < 0) {
            break;
        }
    }
    keep(running, value_copy(value, running->arena));
}

static void add_value(struct running_aggregate *running, const struct value *value, int64_t weight)
{
    const struct aggregate_function *function = running->call->function;

    *(weight > 0 ? &running->added : &running->removed) += weight > 0 ? weight : -weight;
    if (function->kind == AGGREGATE_ACCUMULATED) {
        function->add(running->state, value, weight, running->arena);
    } else if (weight > 0 && is_extreme(running->call)) {
        add_to_extreme(running, value);
    } else if (weight > 0 && function->kind == AGGREGATE_COLLECTED) {
        struct value copy = value_copy(value, running->arena);

        for (int64_t i = 0; i < weight; i++) {
            keep(running, copy);
        }
    } else if (function->kind == AGGREGATE_COLLECTED) {
        running->first += (size_t)-weight;
    } else {
        while (running->first < running->end &&
               running->departures[running->first] <= running->removed) {
            running->first++;
        }
    }
}

bool running_add(struct running_aggregate *running, const struct value *row, int64_t weight,
                 struct error *err)
{
    const struct aggregate_call *call = running->call;
    struct value value = value_integer(true);

    if (call->filter && !expr_eval(call->filter, row, running->arena, &value, err)) {
        return false;
    }
    if (!value_is_true(&value)) {
        return true;
    }
    if (call->argument && !expr_eval(call->argument, row, running->arena, &value, err)) {
        return false;
    }
    if (call->function->kind == AGGREGATE_COLLECTED &&
        (weight > AGGREGATE_MOST_COLLECTED || weight < -AGGREGATE_MOST_COLLECTED)) {
        return aggregate_fail_too_many(call, err);
    }
    if (!value_is_null(&value)) {
        add_value(running, &value, weight);
    }
    return true;
}

bool running_result(struct running_aggregate *running, struct value *out, struct error *err)
{
    const struct aggregate_function *function = running->call->function;
    int64_t count = running->added - running->removed;

    if (function->kind == AGGREGATE_COUNT) {
        *out = value_integer(count);
    } else if (count == 0) {
        *out = (struct value){0};
    } else if (function->kind == AGGREGATE_ACCUMULATED) {
        return function->result(running->state, count, running->arena, out, err);
    } else if (function->kind == AGGREGATE_COLLECTED) {
        return function->collect(running->call, running->kept + running->first, (size_t)count,
                                 running->arena, out, err);
    } else {
        *out = running->kept[running->first];
    }
    return true;
}

bool running_is_small(const struct aggregate_call *call)
{
    return call->function->kind != AGGREGATE_COLLECTED;
}

/* min and max do not store their count, so rows that leave the result alone change nothing. */
void running_encode(const struct running_aggregate *running, struct buffer *out)
{
    const struct aggregate_call *call = running->call;

    if (is_extreme(call)) {
        value_encode(running->added ? &running->kept[running->first] : &(struct value){0}, out);
        return;
    }
    buffer_append_signed(out, running->added);
    if (running->added && call->function->kind == AGGREGATE_ACCUMULATED) {
        call->function->encode(running->state, out);
    }
}

struct running_aggregate *running_decode(const struct aggregate_call *call, struct decoder *decoder,
                                         struct arena *arena)
{
    struct running_aggregate *running = running_start(call, arena);
    struct value extreme;

    if (is_extreme(call)) {
        value_decode(decoder, &extreme);
        if (!value_is_null(&extreme)) {
            add_value(running, &extreme, 1);
        }
        return running;
    }
    running->added = decode_signed(decoder);
    if (running->added && call->function->kind == AGGREGATE_ACCUMULATED) {
        call->function->decode(running->state, decoder, arena);
    }
    return running;
}
