#include "log/outbox.h"

#include "log/backend.h"

enum {
    LARGEST_REMOTE_RECORD = 990000 /* Under librdkafka's message.max.bytes. */
};

bool outlet_open(struct outlet *outlet, struct log *log, const char *topic, struct error *err)
{
    outlet->topic = topic;
    if (!record_rules_read(log, topic, &outlet->rules, err)) {
        return false;
    }
    if (log->backend->is_remote && outlet->rules.largest_bytes > LARGEST_REMOTE_RECORD) {
        outlet->rules.largest_bytes = LARGEST_REMOTE_RECORD;
    }
    return true;
}

static struct slice copy_nullable(struct arena *arena, struct slice bytes)
{
    return bytes.data && bytes.length ? arena_copy(arena, bytes)
                                      : (struct slice){bytes.data ? "" : NULL, 0};
}

static const struct record_header *copy_headers(struct arena *arena, const struct record *record)
{
    struct record_header *headers = arena_alloc(arena, record->header_count, sizeof *headers);

    for (size_t i = 0; i < record->header_count; i++) {
        headers[i].name = copy_nullable(arena, record->headers[i].name);
        headers[i].value = copy_nullable(arena, record->headers[i].value);
    }
    return headers;
}

bool outbox_add(struct outbox *outbox, const struct outlet *outlet, int32_t partition,
                const struct record *record, struct error *err)
{
    struct topic_record placed = {outlet->topic, partition, *record};

    if (!record_check(&placed, &outlet->rules, err)) {
        return false;
    }
    struct outbox_entry *entry = arena_alloc(&outbox->arena, 1, sizeof *entry);

    placed.record.key = copy_nullable(&outbox->arena, record->key);
    placed.record.value = copy_nullable(&outbox->arena, record->value);
    placed.record.headers = record->header_count ? copy_headers(&outbox->arena, record) : NULL;
    entry->outlet = outlet;
    entry->record = placed;
    *(outbox->first ? &outbox->last->next : &outbox->first) = entry;
    outbox->last = entry;
    return true;
}

void outbox_take_over(struct outbox *outbox, struct outbox *other)
{
    if (other->first) {
        *(outbox->first ? &outbox->last->next : &outbox->first) = other->first;
        outbox->last = other->last;
        other->first = NULL;
    }
}

bool outbox_commit(struct outbox *outbox, struct log *log, struct store_batch *state,
                   struct error *err)
{
    bool is_written = log->backend->commit(log, outbox->first, state, err);

    outbox->first = NULL;
    arena_reset(&outbox->arena);
    return is_written;
}

void outbox_free(struct outbox *outbox)
{
    arena_free(&outbox->arena);
    outbox->first = NULL;
}
