#include "cache/stream/shards/notes.h"

#include <stdlib.h>

#include "base/json.h"

static struct note *find(const struct notes *notes, const uint32_t key[2])
{
    struct slice bytes = {(const char *)key, 2 * sizeof *key};

    return map_find(&notes->by_key, bytes, map_hash(bytes));
}

const struct note *notes_find(const struct notes *notes, uint32_t id, uint32_t bay)
{
    return find(notes, (const uint32_t[]){id, bay});
}

static struct note *add(struct notes *notes, const uint32_t key[2])
{
    struct note *note = memory_alloc(1, sizeof *note);

    memcpy(note->key, key, sizeof note->key);
    note->item.key = (struct slice){(const char *)note->key, sizeof note->key};
    map_insert(&notes->by_key, &note->item, map_hash(note->item.key));
    return note;
}

bool notes_put(struct notes *notes, const struct note *note)
{
    struct note *kept = find(notes, note->key);
    bool is_same = kept && kept->is_running == note->is_running && kept->is_busy == note->is_busy &&
                   kept->row_count == note->row_count &&
                   kept->status.state_bytes == note->status.state_bytes &&
                   kept->status.is_stalled == note->status.is_stalled &&
                   kept->status.last_record_ms == note->status.last_record_ms &&
                   (!note->done.count || progress_equal(&kept->done, &note->done));

    if (is_same) {
        return false;
    }
    kept = kept ? kept : add(notes, note->key);
    kept->is_running = note->is_running;
    kept->is_busy = note->is_busy;
    kept->row_count = note->row_count;
    kept->status = note->status;
    if (note->done.count) {
        progress_copy(&kept->done, &note->done);
    }
    return true;
}

void notes_prune(struct notes *notes, const struct roll *roll)
{
    struct map old = notes->by_key;

    notes->by_key = (struct map){0};
    for (size_t i = 0; i < old.capacity; i++) {
        struct note *note = (struct note *)old.slots[i].item;

        if (note && roll && (note->key[0] > roll->last_id || roll_find(roll, note->key[0]))) {
            map_insert(&notes->by_key, &note->item, old.slots[i].hash);
        } else if (note) {
            progress_free(&note->done);
            free(note);
        }
    }
    map_free(&old);
}

static json_t *export_note(const struct note *note)
{
    const struct stream_query_status *status = &note->status;

    return json_pack("{si si so sb sb sI s[IIIIIII] so*}", "query", note->key[0], "bay",
                     note->key[1], "done", progress_json(&note->done), "running", note->is_running,
                     "busy", note->is_busy, "rows", (json_int_t)note->row_count, "counts",
                     (json_int_t)status->records_read, (json_int_t)status->records_written,
                     (json_int_t)status->records_skipped, (json_int_t)status->rows_failed,
                     (json_int_t)status->records_late, (json_int_t)status->last_record_ms,
                     (json_int_t)status->state_bytes, "trouble",
                     status->is_stalled ? json_of_error(&status->trouble) : NULL);
}

json_t *notes_export(const struct notes *notes, const bool bays[MOST_BAYS])
{
    json_t *array = json_array();

    for (size_t i = 0; i < notes->by_key.capacity; i++) {
        const struct note *note = (const struct note *)notes->by_key.slots[i].item;

        if (note && bays[note->key[1]]) {
            json_array_append_new(array, export_note(note));
        }
    }
    return array;
}

static int64_t count_at(json_t *json, size_t index)
{
    return json_integer_value(json_array_get(json_object_get(json, "counts"), index));
}

static struct stream_query_status import_status(json_t *json)
{
    const char *trouble = json_string_value(json_object_get(json, "trouble"));
    struct stream_query_status status = {.is_stalled = trouble != NULL,
                                         .records_read = (uint64_t)count_at(json, 0),
                                         .records_written = (uint64_t)count_at(json, 1),
                                         .records_skipped = (uint64_t)count_at(json, 2),
                                         .rows_failed = (uint64_t)count_at(json, 3),
                                         .records_late = (uint64_t)count_at(json, 4),
                                         .last_record_ms = count_at(json, 5),
                                         .state_bytes = (uint64_t)count_at(json, 6)};

    if (trouble) {
        error_set(&status.trouble, ERROR_UNAVAILABLE, "%s", trouble);
    }
    return status;
}

void notes_import(struct notes *notes, json_t *array, const bool bays[MOST_BAYS])
{
    size_t index;
    json_t *json;

    json_array_foreach (array, index, json) {
        struct note note = {
            .key = {(uint32_t)json_integer_value(json_object_get(json, "query")),
                    (uint32_t)json_integer_value(json_object_get(json, "bay"))},
            .is_running = json_is_true(json_object_get(json, "running")),
            .is_busy = json_is_true(json_object_get(json, "busy")),
            .row_count = json_integer_value(json_object_get(json, "rows")),
            .status = import_status(json),
        };

        if (note.key[1] < MOST_BAYS && bays[note.key[1]]) {
            progress_of_json(json_object_get(json, "done"), &note.done);
            notes_put(notes, &note);
            progress_free(&note.done);
        }
    }
}
