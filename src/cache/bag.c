/* A stored member's value is its weight, as a varint, and then its payload. */
#include "cache/bag.h"

enum {
    LARGEST_MEMO = 2048
};

struct bag_change {
    struct map_item item; /* The member's id. */
    struct bag_change *next;
    struct bag_change *previous; /* Once the bag is tidy. */
    int64_t weight;
    size_t payload_length;
    char bytes[]; /* The id, then the payload. */
};

struct changed_bag {
    struct map_item item;
    struct bag_change *changes;
    struct bag_change *finger; /* Where a cursor last began. */
    bool is_set;
    bool is_tidy; /* In order, with each id once and no weight of 0. */
    char key[];
};

static void drop_iterator(struct bag_cursor *cursor)
{
    if (cursor->iterator) {
        store_iterator_destroy(cursor->iterator);
        cursor->iterator = NULL;
    }
}

void bags_free(struct bags *bags)
{
    drop_iterator(&bags->forward);
    drop_iterator(&bags->backward);
    arena_free(&bags->arena);
    map_free(&bags->changed);
    sort_list_free(&bags->order);
    sort_list_free(&bags->members);
    buffer_free(&bags->key);
    buffer_free(&bags->forward.copied);
    buffer_free(&bags->backward.copied);
    buffer_free(&bags->scratch);
}

size_t bags_size(const struct bags *bags)
{
    return bags->arena.size + bags->member_bytes + map_size(&bags->changed) +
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
    bag->finger = NULL;
    bags->member_bytes += id_length + change->payload.length;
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
        if (change->weight == 0) {
            continue;
        }
        if (bag->changes) {
            bag->changes->previous = change;
        }
        change->next = bag->changes;
        change->previous = NULL;
        bag->changes = change;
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

static struct bag_member decode_from_memo(struct decoder *memo)
{
    struct bag_member member;

    member.id = decode_sized(memo);
    member.payload = decode_sized(memo);
    member.weight = decode_signed(memo);
    return member;
}

static bool read_from_store(struct bags *bags, struct bag_cursor *cursor, struct bag_member *out)
{
    struct slice key;
    struct decoder value = {0};

    cursor->more_in_store = state_found(
        bags->state, store_iterator_next(cursor->iterator, &key, &value.rest, &bags->state->error));
    if (cursor->more_in_store) {
        out->id = slice_from(key, cursor->key_length);
        out->weight = decode_signed(&value);
        out->payload = value.rest;
    }
    return cursor->more_in_store;
}

static void advance_stored(struct bags *bags, struct bag_cursor *cursor)
{
    cursor->stored_is_spent = false;
    if (cursor->unread.rest.length == 0) {
        cursor->has_stored =
            cursor->more_in_store && read_from_store(bags, cursor, &cursor->stored);
        return;
    }
    cursor->stored = decode_from_memo(&cursor->unread);
    cursor->has_stored = true;
}

static struct slice member_key(struct bags *bags, struct slice key, struct slice id)
{
    buffer_set(&bags->key, key);
    buffer_append_slice(&bags->key, id);
    return buffer_slice(&bags->key);
}

static void seek_in_store(struct bags *bags, struct slice key, struct slice from)
{
    struct bag_cursor *cursor = &bags->forward;
    struct bag_member member;

    if (!cursor->iterator) {
        cursor->iterator = store_iterator_create(bags->state->store, NULL, STORE_STATE, false);
    }
    cursor->key_length = key.length;
    store_iterator_seek_prefix(cursor->iterator, key, member_key(bags, key, from));
    cursor->more_in_store = true;
    if (from.length) {
        return;
    }
    while (cursor->copied.length <= LARGEST_MEMO && read_from_store(bags, cursor, &member)) {
        append_to_memo(&cursor->copied, &member);
    }
    if (!cursor->more_in_store) {
        state_memorize(bags->state, key, buffer_slice(&cursor->copied));
    }
}

/* The last waiting change whose id is less, or NULL. The search starts where the last one ended. */
static struct bag_change *change_before(struct changed_bag *bag, struct slice id)
{
    struct bag_change *change = bag->finger ? bag->finger : bag->changes;

    if (id.length == 0) {
        return NULL;
    }
    while (change && slice_compare(change->item.key, id) >= 0) {
        change = change->previous;
    }
    while (change && change->next && slice_compare(change->next->item.key, id) < 0) {
        change = change->next;
    }
    bag->finger = change;
    return change;
}

static const struct bag_change *first_pending(struct bags *bags, struct changed_bag *bag,
                                              struct slice id, bool is_backward)
{
    tidy(bags, bag);
    const struct bag_change *before = change_before(bag, id);

    return is_backward ? before : before ? before->next : bag->changes;
}

static const struct bag_change *find_pending(struct bags *bags, struct slice key, struct slice id,
                                             bool is_backward)
{
    uint64_t hash = map_hash(key);
    struct changed_bag *bag = map_find(&bags->changed, key, hash);

    if (bag) {
        return first_pending(bags, bag, id, is_backward);
    }
    bag = bags->shared ? map_find(&bags->shared->changed, key, hash) : NULL;
    if (!bag) {
        return NULL;
    }
    pthread_mutex_lock(&bags->shared->lock);
    const struct bag_change *first = first_pending(bags, bag, id, is_backward);

    pthread_mutex_unlock(&bags->shared->lock);
    return first;
}

/* Points the cursor at what it has copied, and what follows that in the store. */
static void start_cursor(struct bags *bags, struct bag_cursor *cursor, struct slice id,
                         const struct bag_change *pending)
{
    cursor->unread = (struct decoder){.rest = buffer_slice(&cursor->copied)};
    do {
        advance_stored(bags, cursor);
    } while (cursor->has_stored &&
             (slice_compare(cursor->stored.id, id) < 0) != cursor->is_backward);
    cursor->pending = pending;
}

static bool copy_memo(struct bags *bags, struct bag_cursor *cursor, struct slice key)
{
    struct slice memo;

    buffer_reset(&cursor->copied);
    cursor->more_in_store = false;
    if (!state_recall(bags->state, key, &memo)) {
        return false;
    }
    buffer_append_slice(&cursor->copied, memo);
    for (struct decoder rest = {.rest = memo}; cursor->is_backward && rest.rest.length;) {
        struct slice from_member = rest.rest;

        decode_from_memo(&rest);
        memcpy(cursor->copied.data + rest.rest.length, from_member.data,
               from_member.length - rest.rest.length);
    }
    return true;
}

void bags_remember(struct bags *bags, struct slice key)
{
    if (!copy_memo(bags, &bags->forward, key)) {
        seek_in_store(bags, key, (struct slice){0});
    }
}

void bags_open(struct bags *bags, struct slice key, struct slice from)
{
    if (!copy_memo(bags, &bags->forward, key)) {
        seek_in_store(bags, key, from);
    }
    start_cursor(bags, &bags->forward, from, find_pending(bags, key, from, false));
}

void bags_open_backward(struct bags *bags, struct slice key, struct slice before)
{
    struct bag_cursor *cursor = &bags->backward;

    cursor->is_backward = true;
    if (!copy_memo(bags, cursor, key)) {
        if (!cursor->iterator) {
            cursor->iterator = store_iterator_create_backward(bags->state->store, STORE_STATE);
        }
        cursor->key_length = key.length;
        cursor->more_in_store = true;
        store_iterator_seek(cursor->iterator, key, member_key(bags, key, before));
    }
    start_cursor(bags, cursor, before, find_pending(bags, key, before, true));
}

/* Negative if the stored member comes first, and positive if the waiting change does. */
static int next_order(const struct bag_cursor *cursor)
{
    if (!cursor->pending || !cursor->has_stored) {
        return cursor->pending ? 1 : -1;
    }
    return cursor->is_backward ? slice_compare(cursor->pending->item.key, cursor->stored.id)
                               : slice_compare(cursor->stored.id, cursor->pending->item.key);
}

static bool move_cursor(struct bags *bags, struct bag_cursor *cursor, struct bag_member *out)
{
    do {
        if (cursor->stored_is_spent) {
            advance_stored(bags, cursor);
        }
        if (!cursor->has_stored && !cursor->pending) {
            return false;
        }
        int order = next_order(cursor);

        *out = order <= 0 ? cursor->stored : member_of(cursor->pending);
        cursor->stored_is_spent = order <= 0;
        if (order == 0) {
            out->weight += cursor->pending->weight;
        }
        if (order >= 0) {
            cursor->pending =
                cursor->is_backward ? cursor->pending->previous : cursor->pending->next;
        }
    } while (out->weight == 0);
    return true;
}

bool bags_next(struct bags *bags, struct bag_member *out)
{
    return move_cursor(bags, &bags->forward, out);
}

bool bags_previous(struct bags *bags, struct bag_member *out)
{
    return move_cursor(bags, &bags->backward, out);
}

/* A row that changes often leaves a trail of deletions, which its memo spares every reader. */
static void update_memo(struct bags *bags, struct changed_bag *bag)
{
    struct buffer *memo = &bags->scratch;
    struct bag_member member;

    if (!copy_memo(bags, &bags->forward, bag->item.key)) {
        return;
    }
    buffer_reset(memo);
    tidy(bags, bag);
    start_cursor(bags, &bags->forward, (struct slice){0}, bag->changes);
    while (memo->length <= LARGEST_MEMO && bags_next(bags, &member)) {
        append_to_memo(memo, &member);
    }
    if (memo->length <= LARGEST_MEMO) {
        state_memorize(bags->state, bag->item.key, buffer_slice(memo));
    } else {
        state_forget(bags->state, bag->item.key);
    }
}

void bags_follow_shared(struct bags *bags)
{
    const struct sort_list *changed = &bags->shared->order;

    for (size_t i = 0; i < changed->count; i++) {
        update_memo(bags, (struct changed_bag *)changed->entries[i].item);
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
    struct slice key = member_key(bags, bag->item.key, member.id);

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
    drop_iterator(&bags->forward);
    drop_iterator(&bags->backward);
    sort_list_sort(&bags->order);
    for (size_t i = 0; i < bags->order.count; i++) {
        struct changed_bag *bag = (struct changed_bag *)bags->order.entries[i].item;

        tidy(bags, bag);
        update_memo(bags, bag);
        for (const struct bag_change *change = bag->changes; change; change = change->next) {
            write_change(bags, bag, member_of(change), batch);
        }
    }
    bags->member_bytes = 0;
    sort_list_reset(&bags->order);
    map_free(&bags->changed);
    arena_reset(&bags->arena);
}
