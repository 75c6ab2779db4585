#include "cache/relay.h"

#include <stdlib.h>

#include "base/memory.h"
#include "cache/operators/output.h"
#include "cache/view.h"
#include "data/row.h"

enum {
    MOST_HELD_BYTES = 1024 * 1024,
    ROWS_BETWEEN_CHECKS = 256,
};

/* An empty record, which is there while a loaded table follows the view. */
static const char relay_record_kind[] = "relay";

struct table_schema relay_schema(const char *name, const struct plan *plan)
{
    return (struct table_schema){.database = "",
                                 .schema = "public",
                                 .name = name,
                                 .columns = plan->columns,
                                 .column_count = plan->column_count,
                                 .primary_key = plan->has_key ? plan->key : (struct column_list){0},
                                 .collation =
                                     plan->table_count ? plan->tables[0].schema->collation : NULL};
}

static void encode_schema(const struct relay *relay, struct buffer *out)
{
    struct table_schema schema = relay_schema(relay->view->spec.name, relay->view->shape->plan);

    schema_encode(&schema, out);
}

struct relay *relay_open(struct view *view, struct table *table)
{
    struct relay *relay = memory_alloc(1, sizeof *relay);
    struct buffer bytes = {0};

    relay->view = view;
    relay->table = table;
    table->relay = relay;
    if (view->flow && table->mirror &&
        epoch_get_record(view->epoch, relay_record_kind, table->id, &bytes)) {
        encode_schema(relay, &bytes);
        relay->is_following = slice_equal(buffer_slice(&bytes), table->mirror->encoded_schema);
    }
    buffer_free(&bytes);
    return relay;
}

static void end_reading(struct relay *relay)
{
    if (relay->slots) {
        store_iterator_destroy(relay->slots);
        store_snapshot_destroy(relay->snapshot);
        relay->slots = NULL;
    }
}

void relay_let_go(struct relay *relay)
{
    if (relay) {
        end_reading(relay);
        buffer_free(&relay->changes);
        relay->is_following = false;
    }
}

void relay_close(struct relay *relay)
{
    relay_let_go(relay);
    free(relay);
}

void relay_erase(struct epoch *epoch, uint32_t id)
{
    epoch_delete_record(epoch, relay_record_kind, id);
}

static struct feed_entry adjustment(const struct relay *relay, struct slice row, int64_t weight)
{
    return (struct feed_entry){
        .kind = FEED_ADJUST, .table = relay->table->id, .number = (uint64_t)weight, .data = row};
}

void relay_add(struct relay *relay, struct slice row, int64_t weight)
{
    struct feed_entry entry = adjustment(relay, row, weight);

    if (relay->is_following) {
        feed_encode(&entry, &relay->changes);
    }
    if (relay->changes.length > MOST_HELD_BYTES) {
        relay_pass_on(relay, false);
    }
}

void relay_pass_on(struct relay *relay, bool are_readers_ready)
{
    struct table *table = relay->table;
    struct decoder changes = {.rest = buffer_slice(&relay->changes)};
    bool has_room = are_readers_ready && changes.rest.length && !epoch_must_end(table->epoch);
    struct feed_entry entry;

    while (changes.rest.length) {
        feed_decode(&changes, &entry);
        if (!has_room) {
            table_defer(table);
        }
        table_take(table, &entry, 0);
        has_room = has_room && table->phase == TABLE_READY && dataflow_pump(table->epoch);
    }
    buffer_reset(&relay->changes);
}

/* A view that has failed may have rows that are in no slot. */
bool relay_has_work(const struct relay *relay)
{
    return relay && (relay->slots ||
                     (!relay->is_following && relay->view->is_at_rest && !relay->view->failure));
}

static void begin_load(struct relay *relay)
{
    struct view *view = relay->view;
    struct epoch *epoch = view->epoch;
    struct buffer bytes = {0};

    encode_schema(relay, &bytes);
    table_take(relay->table,
               &(struct feed_entry){.kind = FEED_LOAD_BEGIN,
                                    .number = (uint64_t)view->flow->row_count,
                                    .data = buffer_slice(&bytes)},
               0);
    relay_erase(epoch, view->spec.id);
    relay->is_following = true;
    relay->snapshot = store_snapshot_create(epoch->state.store);
    relay->slots = store_iterator_create(epoch->state.store, relay->snapshot, STORE_STATE, true);
    output_start_slot_key(view->shape->space, &bytes);
    store_iterator_seek_prefix(relay->slots, buffer_slice(&bytes), buffer_slice(&bytes));
    buffer_free(&bytes);
}

static void load_slot(struct relay *relay, struct slice stored)
{
    struct output_slot slot = output_decode_slot(stored);
    struct decoder rest = {.rest = slot.row};
    struct value unused;

    for (size_t i = 0; i < relay->view->shape->plan->column_count; i++) {
        value_decode(&rest, &unused);
    }
    slot.row.length -= rest.rest.length;
    struct feed_entry entry = adjustment(relay, slot.row, slot.copies);

    mirror_apply(relay->table->incoming, &entry);
}

void relay_work(struct relay *relay)
{
    struct epoch *epoch = relay->view->epoch;
    struct state *state = &epoch->state;
    struct slice key;
    struct slice stored;

    if (!relay->slots) {
        begin_load(relay);
    }
    relay->table->is_unsaved = true;
    for (size_t rows = 1;
         !state->failed &&
         state_found(state, store_iterator_next(relay->slots, &key, &stored, &state->error));
         rows++) {
        load_slot(relay, stored);
        if (!dataflow_pump(epoch) || (rows % ROWS_BETWEEN_CHECKS == 0 && epoch_should_end(epoch))) {
            return;
        }
    }
    end_reading(relay);
    table_take(relay->table, &(struct feed_entry){.kind = FEED_LOAD_END}, 0);
    epoch_put_record(epoch, relay_record_kind, relay->table->id, slice_of(""));
}
