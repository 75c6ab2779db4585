#include "cache/operators/accumulator.h"

#include "data/key.h"
#include "data/row.h"

static const struct aggregate_call *call_at(const struct accumulator_site *site)
{
    return &site->step->plan->aggregate.calls[site->call];
}

static bool is_extreme(const struct aggregate_call *call)
{
    return call->function->kind == AGGREGATE_LEAST || call->function->kind == AGGREGATE_GREATEST;
}

/* Builds the key in the epoch's scratch buffer. */
static struct buffer *start_key(const struct accumulator_site *site, enum aggregate_part part)
{
    struct buffer *key = &site->step->epoch->key;

    step_start_key(site->step, part, key);
    buffer_append_varint(key, site->call);
    buffer_append_slice(key, site->group_key);
    return key;
}

/* The wanted extreme has the least id. Equal values that are spelt differently differ in it. */
static void append_extreme_id(const struct aggregate_call *call, const struct value *value,
                              struct buffer *out)
{
    size_t start = out->length;

    key_encode(call->argument->type, value, out);
    if (call->function->kind == AGGREGATE_GREATEST) {
        for (size_t i = start; i < out->length; i++) {
            out->data[i] = (char)~out->data[i];
        }
    }
    if (!type_equal_means_identical(call->argument->type)) {
        value_encode(value, out);
    }
}

static struct value decode_copy(const struct accumulator_site *site, struct slice bytes)
{
    struct value value = {0};

    if (!row_decode(bytes, &value, 1)) {
        state_damaged(&site->step->epoch->state, "an aggregate's value");
    }
    return value_copy(&value, site->arena);
}

static void add_to_extreme(struct accumulator *accumulator, const struct accumulator_site *site,
                           const struct value *value, int64_t weight)
{
    struct epoch *epoch = site->step->epoch;
    struct extreme *extreme = accumulator->state;
    struct slice key = buffer_slice(start_key(site, AGGREGATE_VALUES));

    epoch->value.length = 0;
    value_encode(value, &epoch->value);
    size_t payload_length = epoch->value.length;

    append_extreme_id(call_at(site), value, &epoch->value);
    struct bag_member member = {.payload = {epoch->value.data, payload_length},
                                .id = slice_from(buffer_slice(&epoch->value), payload_length),
                                .weight = weight};
    int order = accumulator->count == 0 ? -1 : slice_compare(member.id, extreme->id);

    bags_add(&epoch->bags, key, &member, false);
    if (order < 0) {
        extreme->value = value_copy(value, site->arena);
        extreme->id = arena_copy(site->arena, member.id);
    }
    if (order <= 0) {
        extreme->may_be_gone = weight < 0;
    }
    accumulator->count += weight;
}

static void add_plainly(struct accumulator *accumulator, const struct accumulator_site *site,
                        const struct value *value, int64_t weight)
{
    const struct aggregate_function *function = call_at(site)->function;

    accumulator->count += weight;
    if (function->kind == AGGREGATE_ACCUMULATED) {
        function->add(accumulator->state, value, weight, site->arena);
    }
}

static void add_distinct(struct accumulator *accumulator, const struct accumulator_site *site,
                         const struct value *value, int64_t weight)
{
    struct epoch *epoch = site->step->epoch;
    struct buffer *key = start_key(site, AGGREGATE_VALUES);
    struct decoder stored = {0};

    key_encode(call_at(site)->argument->type, value, key);
    bool was_present = state_get(&epoch->state, STORE_STATE, buffer_slice(key), &stored.rest);
    int64_t copies = (was_present ? decode_signed(&stored) : 0) + weight;

    if (copies == 0) {
        state_delete(&epoch->state, STORE_STATE, buffer_slice(key));
        add_plainly(accumulator, site, value, -1);
        return;
    }
    epoch->value.length = 0;
    buffer_append_signed(&epoch->value, copies);
    state_put(&epoch->state, STORE_STATE, buffer_slice(key), buffer_slice(&epoch->value));
    if (!was_present) {
        add_plainly(accumulator, site, value, 1);
    }
}

static void add_first_spelling(struct accumulator *accumulator, const struct accumulator_site *site,
                               struct slice key, int64_t weight)
{
    struct bags *bags = &site->step->epoch->bags;
    struct bag_member first;

    bags_open(bags, key, (struct slice){0});
    if (bags_next(bags, &first)) {
        struct value value = decode_copy(site, first.id);

        add_plainly(accumulator, site, &value, weight);
    }
}

/* 1.0 and 1.00 are one value but give different sums, so count a spelling that is still there. */
static void add_distinct_spelling(struct accumulator *accumulator,
                                  const struct accumulator_site *site, const struct value *value,
                                  int64_t weight)
{
    struct epoch *epoch = site->step->epoch;
    struct buffer *key = start_key(site, AGGREGATE_SPELLINGS);

    key_encode(call_at(site)->argument->type, value, key);
    add_first_spelling(accumulator, site, buffer_slice(key), -1);
    epoch->value.length = 0;
    value_encode(value, &epoch->value);
    bags_add(&epoch->bags, buffer_slice(key),
             &(struct bag_member){.id = buffer_slice(&epoch->value), .weight = weight}, false);
    add_first_spelling(accumulator, site, buffer_slice(key), 1);
}

void accumulator_add(struct accumulator *accumulator, const struct accumulator_site *site,
                     const struct value *value, int64_t weight)
{
    const struct aggregate_call *call = call_at(site);

    if (is_extreme(call)) {
        add_to_extreme(accumulator, site, value, weight);
    } else if (!call->distinct) {
        add_plainly(accumulator, site, value, weight);
    } else if (call->function->kind == AGGREGATE_COUNT ||
               type_equal_means_identical(call->argument->type)) {
        add_distinct(accumulator, site, value, weight);
    } else {
        add_distinct_spelling(accumulator, site, value, weight);
    }
}

void accumulator_settle(struct accumulator *accumulator, const struct accumulator_site *site)
{
    struct extreme *extreme = accumulator->state;

    if (!is_extreme(call_at(site)) || accumulator->count == 0 || !extreme->may_be_gone) {
        return;
    }
    struct epoch *epoch = site->step->epoch;
    struct bag_member first;

    /* Starting at the old extreme skips the deletions of all those before it. */
    bags_open(&epoch->bags, buffer_slice(start_key(site, AGGREGATE_VALUES)), extreme->id);
    if (!bags_next(&epoch->bags, &first)) {
        state_damaged(&epoch->state, "an aggregate's list of values");
        return;
    }
    *extreme = (struct extreme){.value = decode_copy(site, first.payload),
                                .id = arena_copy(site->arena, first.id)};
}

static void load_extreme(struct extreme *extreme, const struct accumulator_site *site,
                         struct decoder *stored)
{
    struct buffer *id = &site->step->epoch->value;

    value_decode(stored, &extreme->value);
    id->length = 0;
    append_extreme_id(call_at(site), &extreme->value, id);
    extreme->id = arena_copy(site->arena, buffer_slice(id));
}

void accumulator_load(struct accumulator *accumulator, const struct accumulator_site *site,
                      struct decoder *stored)
{
    const struct aggregate_call *call = call_at(site);

    accumulator->count = stored ? decode_signed(stored) : 0;
    if (is_extreme(call)) {
        accumulator->state = arena_alloc(site->arena, 1, sizeof(struct extreme));
        if (accumulator->count) {
            load_extreme(accumulator->state, site, stored);
        }
    } else if (call->function->kind == AGGREGATE_ACCUMULATED) {
        accumulator->state = arena_alloc(site->arena, 1, call->function->state_size);
        if (accumulator->count) {
            call->function->decode(accumulator->state, stored, site->arena);
        }
    }
}

void accumulator_store(const struct accumulator *accumulator, const struct accumulator_site *site,
                       struct buffer *out)
{
    const struct aggregate_call *call = call_at(site);

    buffer_append_signed(out, accumulator->count);
    if (accumulator->count == 0) {
        return;
    }
    if (is_extreme(call)) {
        value_encode(&((const struct extreme *)accumulator->state)->value, out);
    } else if (call->function->kind == AGGREGATE_ACCUMULATED) {
        call->function->encode(accumulator->state, out);
    }
}

bool accumulator_result(const struct accumulator *accumulator, const struct accumulator_site *site,
                        struct value *out, struct error *err)
{
    const struct aggregate_call *call = call_at(site);

    if (call->function->kind == AGGREGATE_COUNT) {
        *out = value_integer(accumulator->count);
    } else if (accumulator->count == 0) {
        *out = (struct value){0};
    } else if (is_extreme(call)) {
        *out = ((const struct extreme *)accumulator->state)->value;
    } else {
        return call->function->result(accumulator->state, accumulator->count, site->arena, out,
                                      err);
    }
    return true;
}
