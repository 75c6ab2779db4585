/* A stored member's value is its weight, as a varint, and then its payload. */
#include "cache/bag.h"

enum {
    LARGEST_MEMO = 2048
};

struct bag_change {
    struct map_item item; /* The member's id. */
    struct bag_change *next;
    int64_t weight;
    size_t payload_length;
    char bytes[]; /* The id, then the payload. */
};

struct changed_bag {
    struct map_item item;
    struct bag_change *changes;
    bool is_set;
    bool is_tidy; /* In order, with each id once and no weight of 0. */
    char key[];
};

void bags_free(struct bags *bags)
{
    if (bags->iterator) {
        store_iterator_destroy(bags->iterator);
    }
    arena_free(&bags->arena);
    map_free(&bags->changed);
    sort_list_free(&bags->order);
    sort_list_free(&bags->members);
    buffer_free(&bags->key);
    buffer_free(&bags->copied);
    buffer_free(&bags->scratch);
}

size_t bags_size(const struct bags *bags)
{
    return bags->arena.size + map_size(&bags->changed) +
           bags->order.capacity * sizeof *bags->order.entries;
}

static struct changed_bag *find_or_add_bag(struct bags *bags, struct slice key)
{
    uint64_t hash = map_hash(key);
    struct changed_bag *bag = map_find(&bags->changed, key, hash);

    if (!bag) {
        bag = arena_alloc(&bags->arena, 1, sizeof *bag + key.length);
        bag->item.key = (struct slice){memcpy(bag->key, key.data, key.length), key.length};
        map_insert(&bags->changed, &bag->item, hash);
        sort_list_add(&bags->order, &bag->item);
    }
    return bag;
}

void bags_add(struct bags *bags, struct slice key, const struct bag_member *change, bool is_set)
{
    struct changed_bag *bag = find_or_add_bag(bags, key);
    size_t id_length = change->id.length;
    struct bag_change *added =
        arena_alloc(&bags->arena, 1, sizeof *added + id_length + change->payload.length);

    added->item.key = (struct slice){memcpy(added->bytes, change->id.data, id_length), id_length};
    if (change->payload.length) {
        memcpy(added->bytes + id_length, change->payload.data, change->payload.length);
    }
    added->payload_length = change->payload.length;
    added->weight = change->weight;
    added->next = bag->changes;
    bag->is_tidy = !bag->changes;
    bag->is_set = is_set;
    bag->changes = added;
}

static struct bag_member member_of(const struct bag_change *change)
{
    return (struct bag_member){
        .id = change->item.key,
        .payload = {change->bytes + change->item.key.length, change->payload_length},
        .weight = change->weight,
    };
}

static void tidy(struct bags *bags, struct changed_bag *bag)
{
    struct sort_list *list = &bags->members;

    if (bag->is_tidy) {
        return;
    }
    for (struct bag_change *change = bag->changes; change; change = change->next) {
        sort_list_add(list, &change->item);
    }
    sort_list_sort(list);
    bag->changes = NULL;
    for (size_t end = list->count; end > 0;) {
        struct bag_change *change = (struct bag_change *)list->entries[--end].item;

        while (end > 0 && slice_equal(list->entries[end - 1].item->key, change->item.key)) {
            change->weight += ((struct bag_change *)list->entries[--end].item)->weight;
        }
        if (change->weight != 0) {
            change->next = bag->changes;
            bag->changes = change;
        }
    }
    sort_list_reset(list);
    bag->is_tidy = true;
}

static void append_to_memo(struct buffer *memo, const struct bag_member *member)
{
    buffer_append_sized(memo, member->id);
    buffer_append_sized(memo, member->payload);
    buffer_append_signed(memo, member->weight);
}

static bool read_from_store(struct bags *bags, struct bag_member *out)
{
    struct slice key;
    struct decoder value = {0};

    bags->more_in_store = state_found(
        bags->state, store_iterator_next(bags->iterator, &key, &value.rest, &bags->state->error));
    if (bags->more_in_store) {
        out->id = slice_from(key, bags->key_length);
        out->weight = decode_signed(&value);
        out->payload = value.rest;
    }
    return bags->more_in_store;
}

static void advance_stored(struct bags *bags)
{
    bags->stored_is_spent = false;
    if (bags->unread.rest.length == 0) {
        bags->has_stored = bags->more_in_store && read_from_store(bags, &bags->stored);
        return;
    }
    bags->stored.id = decode_sized(&bags->unread);
    bags->stored.payload = decode_sized(&bags->unread);
    bags->stored.weight = decode_signed(&bags->unread);
    bags->has_stored = true;
}

static void seek_in_store(struct bags *bags, struct slice key, struct slice from)
{
    struct bag_member member;

    if (!bags->iterator) {
        bags->iterator = store_iterator_create(bags->state->store, NULL, STORE_STATE, false);
    }
    buffer_set(&bags->key, key);
    buffer_append_slice(&bags->key, from);
    bags->key_length = key.length;
    store_iterator_seek_prefix(bags->iterator, key, buffer_slice(&bags->key));
    bags->more_in_store = true;
    if (from.length) {
        return;
    }
    while (bags->copied.length <= LARGEST_MEMO && read_from_store(bags, &member)) {
        append_to_memo(&bags->copied, &member);
    }
    if (!bags->more_in_store) {
        state_memorize(bags->state, key, buffer_slice(&bags->copied));
    }
}

/* Points the cursor at `bags->copied` and what follows it in the store. */
static void start_cursor(struct bags *bags, struct changed_bag *bag, struct slice from)
{
    bags->unread = (struct decoder){.rest = buffer_slice(&bags->copied)};
    do {
        advance_stored(bags);
    } while (bags->has_stored && slice_compare(bags->stored.id, from) < 0);

    bags->pending = NULL;
    if (bag) {
        tidy(bags, bag);
        bags->pending = bag->changes;
    }
    while (bags->pending && slice_compare(bags->pending->item.key, from) < 0) {
        bags->pending = bags->pending->next;
    }
}

static bool copy_memo(struct bags *bags, struct slice key)
{
    struct slice memo;

    buffer_reset(&bags->copied);
    bags->more_in_store = false;
    if (!state_recall(bags->state, key, &memo)) {
        return false;
    }
    buffer_append_slice(&bags->copied, memo);
    return true;
}

void bags_open(struct bags *bags, struct slice key, struct slice from)
{
    if (!copy_memo(bags, key)) {
        seek_in_store(bags, key, from);
    }
    start_cursor(bags, map_find(&bags->changed, key, map_hash(key)), from);
}

bool bags_next(struct bags *bags, struct bag_member *out)
{
    do {
        if (bags->stored_is_spent) {
            advance_stored(bags);
        }
        if (!bags->has_stored && !bags->pending) {
            return false;
        }
        int order = !bags->pending      ? -1
                    : !bags->has_stored ? 1
                                        : slice_compare(bags->stored.id, bags->pending->item.key);

        *out = order <= 0 ? bags->stored : member_of(bags->pending);
        bags->stored_is_spent = order <= 0;
        if (order == 0) {
            out->weight += bags->pending->weight;
        }
        if (order >= 0) {
            bags->pending = bags->pending->next;
        }
    } while (out->weight == 0);
    return true;
}

/* A row that changes often leaves a trail of deletions, which its memo spares every reader. */
static void update_memo(struct bags *bags, struct changed_bag *bag)
{
    struct buffer *memo = &bags->scratch;
    struct bag_member member;

    if (!copy_memo(bags, bag->item.key)) {
        return;
    }
    buffer_reset(memo);
    start_cursor(bags, bag, (struct slice){0});
    while (memo->length <= LARGEST_MEMO && bags_next(bags, &member)) {
        append_to_memo(memo, &member);
    }
    if (memo->length <= LARGEST_MEMO) {
        state_memorize(bags->state, bag->item.key, buffer_slice(memo));
    } else {
        state_forget(bags->state, bag->item.key);
    }
}

static int64_t stored_weight(struct bags *bags, struct slice key)
{
    struct state *state = bags->state;

    if (!state_found(state, store_get(state->store, NULL, STORE_STATE, key, &bags->scratch,
                                      &state->error))) {
        return 0;
    }
    return decode_signed(&(struct decoder){.rest = buffer_slice(&bags->scratch)});
}

static void write_change(struct bags *bags, const struct changed_bag *bag, struct bag_member member,
                         struct store_batch *batch)
{
    buffer_set(&bags->key, bag->item.key);
    buffer_append_slice(&bags->key, member.id);
    struct slice key = buffer_slice(&bags->key);

    member.weight += bag->is_set ? member.weight < 0 : stored_weight(bags, key);
    if (member.weight == 0) {
        store_batch_delete(batch, STORE_STATE, key);
        return;
    }
    bags->scratch.length = 0;
    buffer_append_signed(&bags->scratch, member.weight);
    buffer_append_slice(&bags->scratch, member.payload);
    store_batch_put(batch, STORE_STATE, key, buffer_slice(&bags->scratch));
}

void bags_flush(struct bags *bags, struct store_batch *batch)
{
    if (bags->iterator) {
        store_iterator_destroy(bags->iterator);
        bags->iterator = NULL;
    }
    sort_list_sort(&bags->order);
    for (size_t i = 0; i < bags->order.count; i++) {
        struct changed_bag *bag = (struct changed_bag *)bags->order.entries[i].item;

        tidy(bags, bag);
        update_memo(bags, bag);
        for (const struct bag_change *change = bag->changes; change; change = change->next) {
            write_change(bags, bag, member_of(change), batch);
        }
    }
    sort_list_reset(&bags->order);
    map_free(&bags->changed);
    arena_reset(&bags->arena);
}
