#include "cache/operators/accumulator.h"

#include "data/key.h"
#include "data/row.h"

enum {
    NATURAL_ORDER_BYTES = 24 /* Of a collected value's key, which order those that tie. */
};

struct extreme {
    struct value value;
    struct slice id; /* No value in the group has a lesser one. */
    bool may_be_gone;
};

/* A place among the ordered values. A change moves it by as many rows as it brought. */
struct mark {
    struct value value;
    struct slice id;
    int64_t before; /* Rows with a lesser id. */
};

static const struct aggregate_call *call_at(const struct accumulator_site *site)
{
    return &site->step->plan->aggregate.calls[site->call];
}

/* mode is the extreme of its values' counts. */
static bool is_extreme(const struct aggregate_call *call)
{
    return call->function->kind == AGGREGATE_LEAST || call->function->kind == AGGREGATE_GREATEST ||
           call->function->kind == AGGREGATE_COMMONEST;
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
static void append_value_id(const struct aggregate_call *call, const struct value *value,
                            struct buffer *out)
{
    size_t start = out->length;

    key_encode(call->argument->type, value, out);
    if (call->function->kind == AGGREGATE_GREATEST ||
        (call->order.count && call->order.keys[0].descending)) {
        ordering_invert(out, start);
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

/* `copies` is for mode, and else 0. The member lasts until the epoch's scratch value is used. */
static struct bag_member add_in_order(const struct accumulator_site *site,
                                      const struct value *value, int64_t copies, int64_t weight)
{
    struct epoch *epoch = site->step->epoch;

    epoch->value.length = 0;
    value_encode(value, &epoch->value);
    size_t payload_length = epoch->value.length;

    if (copies) {
        buffer_append_big_endian(&epoch->value, ~(uint64_t)copies, sizeof copies);
    }
    append_value_id(call_at(site), value, &epoch->value);
    struct bag_member member = {.payload = {epoch->value.data, payload_length},
                                .id = slice_from(buffer_slice(&epoch->value), payload_length),
                                .weight = weight};

    bags_add(&epoch->bags, buffer_slice(start_key(site, AGGREGATE_VALUES)), &member, false);
    return member;
}

static void add_to_extreme(struct accumulator *accumulator, const struct accumulator_site *site,
                           const struct value *value, int64_t copies, int64_t weight)
{
    struct extreme *extreme = accumulator->state;
    struct bag_member member = add_in_order(site, value, copies, weight);
    int order = accumulator->count == 0 ? -1 : slice_compare(member.id, extreme->id);

    if (order < 0) {
        extreme->value = value_copy(value, site->arena);
        extreme->id = arena_copy(site->arena, member.id);
    }
    if (order <= 0) {
        extreme->may_be_gone = weight < 0;
    }
    accumulator->count += weight;
}

static void add_to_ranked(struct accumulator *accumulator, const struct accumulator_site *site,
                          const struct value *value, int64_t weight)
{
    struct mark *marks = accumulator->state;
    struct bag_member member = add_in_order(site, value, 0, weight);

    for (size_t i = 0; i < call_at(site)->mark_count; i++) {
        marks[i].before += slice_compare(member.id, marks[i].id) < 0 ? weight : 0;
    }
    accumulator->count += weight;
}

/* The id is the order and then the value, and the payload says where the value starts. */
static void add_to_collected(struct accumulator *accumulator, const struct accumulator_site *site,
                             const struct value *value, struct slice order, int64_t weight)
{
    struct epoch *epoch = site->step->epoch;
    struct buffer *bytes = &epoch->value;

    buffer_set(bytes, order);
    if (!order.length) {
        key_encode(call_at(site)->argument->type, value, bytes);
        bytes->length = bytes->length < NATURAL_ORDER_BYTES ? bytes->length : NATURAL_ORDER_BYTES;
    }
    size_t value_start = bytes->length;

    value_encode(value, bytes);
    size_t id_length = bytes->length;

    buffer_append_varint(bytes, value_start);
    bags_add(&epoch->bags, buffer_slice(start_key(site, AGGREGATE_VALUES)),
             &(struct bag_member){.id = {bytes->data, id_length},
                                  .payload = slice_from(buffer_slice(bytes), id_length),
                                  .weight = weight},
             false);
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

static struct slice spellings_key(const struct accumulator_site *site, const struct value *value)
{
    struct buffer *key = start_key(site, AGGREGATE_SPELLINGS);

    key_encode(call_at(site)->argument->type, value, key);
    return buffer_slice(key);
}

/* Counts the value, or takes it back, in the first of the spellings that it has now. */
static void add_first_spelling(struct accumulator *accumulator, const struct accumulator_site *site,
                               const struct value *value, int64_t weight)
{
    struct bags *bags = &site->step->epoch->bags;
    struct bag_member member;

    bags_open(bags, spellings_key(site, value), (struct slice){0});
    if (!bags_next(bags, &member)) {
        return;
    }
    struct value first = decode_copy(site, member.id);
    int64_t copies = member.weight;

    if (call_at(site)->function->kind != AGGREGATE_COMMONEST) {
        add_plainly(accumulator, site, &first, weight);
        return;
    }
    while (bags_next(bags, &member)) {
        copies += member.weight;
    }
    add_to_extreme(accumulator, site, &first, copies, weight);
}

/* 1.0 and 1.00 are one value but give different sums, so count a spelling that is still there. */
static void add_spelling(struct accumulator *accumulator, const struct accumulator_site *site,
                         const struct value *value, int64_t weight)
{
    struct epoch *epoch = site->step->epoch;

    add_first_spelling(accumulator, site, value, -1);
    epoch->value.length = 0;
    value_encode(value, &epoch->value);
    bags_add(&epoch->bags, spellings_key(site, value),
             &(struct bag_member){.id = buffer_slice(&epoch->value), .weight = weight}, false);
    add_first_spelling(accumulator, site, value, 1);
}

void accumulator_add(struct accumulator *accumulator, const struct accumulator_site *site,
                     const struct value *value, struct slice order, int64_t weight)
{
    const struct aggregate_call *call = call_at(site);
    enum aggregate_kind kind = call->function->kind;

    if (kind == AGGREGATE_LEAST || kind == AGGREGATE_GREATEST) {
        add_to_extreme(accumulator, site, value, 0, weight);
    } else if (kind == AGGREGATE_RANKED) {
        add_to_ranked(accumulator, site, value, weight);
    } else if (kind == AGGREGATE_COLLECTED) {
        add_to_collected(accumulator, site, value, order, weight);
    } else if (kind != AGGREGATE_COMMONEST && !call->distinct) {
        add_plainly(accumulator, site, value, weight);
    } else if (kind == AGGREGATE_COUNT || (kind == AGGREGATE_ACCUMULATED &&
                                           type_equal_means_identical(call->argument->type))) {
        add_distinct(accumulator, site, value, weight);
    } else {
        add_spelling(accumulator, site, value, weight);
    }
}

static void move_mark(struct mark *mark, const struct accumulator_site *site, int64_t rank)
{
    struct bags *bags = &site->step->epoch->bags;
    struct slice key = buffer_slice(start_key(site, AGGREGATE_VALUES));
    struct bag_member member;
    bool is_found;

    if (rank >= mark->before) {
        bags_open(bags, key, mark->id);
        while ((is_found = bags_next(bags, &member)) && rank >= mark->before + member.weight) {
            mark->before += member.weight;
        }
    } else {
        bags_open_backward(bags, key, mark->id);
        do {
            is_found = bags_previous(bags, &member);
            mark->before -= is_found ? member.weight : 0;
        } while (is_found && rank < mark->before);
    }
    if (!is_found) {
        state_damaged(&site->step->epoch->state, "an aggregate's list of values");
        return;
    }
    mark->value = decode_copy(site, member.payload);
    mark->id = arena_copy(site->arena, member.id);
}

void accumulator_settle(struct accumulator *accumulator, const struct accumulator_site *site)
{
    const struct aggregate_call *call = call_at(site);
    struct extreme *extreme = accumulator->state;

    for (size_t i = 0; accumulator->count && i < call->mark_count; i++) {
        move_mark((struct mark *)accumulator->state + i, site,
                  call->function->rank(call, i, accumulator->count));
    }
    if (!is_extreme(call) || accumulator->count == 0 || !extreme->may_be_gone) {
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

static struct slice load_value(const struct accumulator_site *site, struct decoder *stored,
                               struct value *out)
{
    struct buffer *id = &site->step->epoch->value;

    value_decode(stored, out);
    id->length = 0;
    if (call_at(site)->function->kind == AGGREGATE_COMMONEST) {
        buffer_append_slice(id, decode_bytes(stored, sizeof(int64_t)));
    }
    append_value_id(call_at(site), out, id);
    return arena_copy(site->arena, buffer_slice(id));
}

void accumulator_load(struct accumulator *accumulator, const struct accumulator_site *site,
                      struct decoder *stored)
{
    const struct aggregate_call *call = call_at(site);

    accumulator->count = stored ? decode_signed(stored) : 0;
    if (is_extreme(call)) {
        struct extreme *extreme = arena_alloc(site->arena, 1, sizeof *extreme);

        if (accumulator->count) {
            extreme->id = load_value(site, stored, &extreme->value);
        }
        accumulator->state = extreme;
    } else if (call->function->kind == AGGREGATE_RANKED) {
        struct mark *marks = arena_alloc(site->arena, call->mark_count, sizeof *marks);

        for (size_t i = 0; accumulator->count && i < call->mark_count; i++) {
            marks[i].id = load_value(site, stored, &marks[i].value);
            marks[i].before = decode_signed(stored);
        }
        accumulator->state = marks;
    } else if (call->function->kind == AGGREGATE_ACCUMULATED) {
        accumulator->state = aggregate_new_state(call, site->arena);
        if (accumulator->count) {
            call->function->decode(accumulator->state, stored, site->arena);
        }
    }
}

void accumulator_store(const struct accumulator *accumulator, const struct accumulator_site *site,
                       struct buffer *out)
{
    const struct aggregate_call *call = call_at(site);
    const struct extreme *extreme = accumulator->state;
    const struct mark *marks = accumulator->state;

    buffer_append_signed(out, accumulator->count);
    if (accumulator->count == 0) {
        return;
    }
    if (is_extreme(call)) {
        value_encode(&extreme->value, out);
        buffer_append(out, extreme->id.data,
                      call->function->kind == AGGREGATE_COMMONEST ? sizeof(int64_t) : 0);
    } else if (call->function->kind == AGGREGATE_ACCUMULATED) {
        call->function->encode(accumulator->state, out);
    }
    for (size_t i = 0; i < call->mark_count; i++) {
        value_encode(&marks[i].value, out);
        buffer_append_signed(out, marks[i].before);
    }
}

/* With DISTINCT the order has every argument in it, so equal values are neighbours. */
static size_t read_collected(const struct accumulator_site *site, size_t most, struct arena *arena,
                             struct value *out)
{
    struct epoch *epoch = site->step->epoch;
    bool is_distinct = call_at(site)->distinct;
    struct slice last_order = {0};
    struct bag_member member;
    size_t count = 0;

    bags_open(&epoch->bags, buffer_slice(start_key(site, AGGREGATE_VALUES)), (struct slice){0});
    while (count < most && bags_next(&epoch->bags, &member)) {
        struct decoder id = {.rest = member.id};
        struct slice order =
            decode_bytes(&id, decode_varint(&(struct decoder){.rest = member.payload}));
        struct value value;

        if (is_distinct && count && slice_equal(order, last_order)) {
            continue;
        }
        last_order = is_distinct ? arena_copy(arena, order) : last_order;
        value_decode(&id, &value);
        if (id.failed) {
            state_damaged(&epoch->state, "an aggregate's value");
            break;
        }
        value = value_copy(&value, arena);
        for (int64_t i = is_distinct ? 1 : member.weight; i > 0 && count < most; i--) {
            out[count++] = value;
        }
    }
    return count;
}

static bool collect(const struct accumulator *accumulator, const struct accumulator_site *site,
                    struct value *out, struct error *err)
{
    const struct aggregate_call *call = call_at(site);
    struct arena scratch = {0};

    if (accumulator->count > AGGREGATE_MOST_COLLECTED || accumulator->count < 0) {
        return aggregate_fail_too_many(call, err);
    }
    struct value *values = arena_alloc(&scratch, (size_t)accumulator->count, sizeof *values);
    size_t count = read_collected(site, (size_t)accumulator->count, &scratch, values);

    *out = (struct value){0};
    bool is_done = !count || call->function->collect(call, values, count, &scratch, out, err);

    if (is_done) {
        *out = value_copy(out, site->arena);
    }
    arena_free(&scratch);
    return is_done;
}

static bool pick(const struct accumulator *accumulator, const struct accumulator_site *site,
                 struct value *out, struct error *err)
{
    const struct aggregate_call *call = call_at(site);
    const struct mark *marks = accumulator->state;
    struct value *marked = arena_alloc(site->arena, call->mark_count, sizeof *marked);

    for (size_t i = 0; i < call->mark_count; i++) {
        marked[i] = marks[i].value;
    }
    return call->function->pick(call, marked, accumulator->count, site->arena, out, err);
}

bool accumulator_result(const struct accumulator *accumulator, const struct accumulator_site *site,
                        struct value *out, struct error *err)
{
    const struct aggregate_call *call = call_at(site);

    if (call->function->kind == AGGREGATE_COUNT) {
        *out = value_integer(accumulator->count);
    } else if (accumulator->count == 0) {
        *out = call->function->is_zero_for_none ? value_integer(0) : (struct value){0};
    } else if (is_extreme(call)) {
        *out = ((const struct extreme *)accumulator->state)->value;
    } else if (call->function->kind == AGGREGATE_ACCUMULATED) {
        return call->function->result(accumulator->state, accumulator->count, site->arena, out,
                                      err);
    } else {
        return (call->function->kind == AGGREGATE_RANKED ? pick : collect)(accumulator, site, out,
                                                                           err);
    }
    return true;
}
