#include "debezium/state.h"

#include "base/json.h"
#include "base/plugin_error.h"
#include "format/record/workspace.h"

bool debezium_read_state(const struct debezium_emitter *emitter, const struct weir_datum *partition,
                         json_t **state, struct error *err)
{
    struct weir_task_host *host = emitter->host;
    struct weir_stored_offset stored;
    struct weir_error cause = {0};

    *state = NULL;
    if (!plugin_error_unless(host->read_offset(host, partition, &stored, &cause), &cause,
                             ERROR_DATA, err)) {
        return false;
    }
    if (datum_is_null(&stored.offset)) {
        return true;
    }
    const struct weir_datum *text = datum_lookup(&stored.offset, slice_of("state"));

    *state = json_parse_object_with(
        text->type == WEIR_DATUM_STRING ? datum_slice(text) : slice_of(""), JSON_ALLOW_NUL, err);
    if (!*state) {
        error_context(err, "reading the connector's private offset");
    }
    return *state != NULL;
}

void debezium_note_state(const struct debezium_emitter *emitter, const struct weir_datum *partition,
                         const json_t *state)
{
    struct weir_task_host *host = emitter->host;
    struct arena *arena = workspace_arena(host->workspace);
    struct weir_entry *entry = arena_alloc(arena, 1, sizeof *entry);
    struct weir_datum *offset = arena_alloc(arena, 1, sizeof *offset);
    struct buffer text = {0};

    json_append(state, &text);
    entry->key = datum_string(slice_of("state"));
    entry->value = datum_string(arena_copy(arena, buffer_slice(&text)));
    *offset = datum_map(entry, 1);
    host->note_offset(host, partition, offset);
    buffer_free(&text);
}
