#include "mysql/topics/history.h"

#include <stdlib.h>
#include <zstd.h>

#include "base/json.h"
#include "debezium/state.h"
#include "format/base64.h"
#include "mysql/ddl/table.h"

enum {
    SCAN_WAIT_MS = 1000,
    LARGEST_STORED_BYTES = 256 * 1024 * 1024,
};

static size_t index_of(const struct my_task *task, struct my_name name)
{
    const struct my_history *history = &task->history;
    size_t index = 0;

    while (index < history->count &&
           !my_name_equal(history->items[index]->layout->name, name, task->server.folds_case)) {
        index++;
    }
    return index;
}

struct my_known *my_history_find(const struct my_task *task, struct my_name name)
{
    size_t index = index_of(task, name);

    return index < task->history.count ? task->history.items[index] : NULL;
}

static void remove_at(struct my_history *history, size_t index)
{
    if (index < history->count) {
        struct my_known *known = history->items[index];

        debezium_table_free(known->table);
        my_layout_free(known->layout);
        free(known);
        memmove(&history->items[index], &history->items[index + 1],
                (--history->count - index) * sizeof known);
        history->generation++;
    }
}

/* It takes over the layout. */
static struct my_known *append(struct my_history *history, struct my_layout *layout)
{
    struct my_known *known = memory_alloc(1, sizeof *known);

    known->layout = layout;
    history->items = memory_resize(history->items, history->count + 1, sizeof known);
    history->items[history->count++] = known;
    history->generation++;
    return known;
}

/* With no layout, the table is forgotten. */
static void put(struct my_task *task, struct my_name name, struct my_layout *layout)
{
    remove_at(&task->history, index_of(task, name));
    if (layout && my_history_tracks(task, name)) {
        append(&task->history, layout);
    } else {
        my_layout_free(layout);
    }
}

void my_history_clear(struct my_history *history)
{
    while (history->count) {
        remove_at(history, history->count - 1);
    }
    free(history->items);
    history->items = NULL;
    history->generation++;
}

void my_history_drop_unsettled(struct my_task *task)
{
    for (size_t i = task->history.count; i-- > 0;) {
        if (task->history.items[i]->holds_from) {
            remove_at(&task->history, i);
        }
    }
}

/* Other tables may take a captured one's name, as in an online schema change. */
bool my_history_tracks(const struct my_task *task, struct my_name name)
{
    return my_settings_select_database(&task->settings, name.database) ||
           my_task_captures(task, name);
}

struct debezium_table *my_history_table(struct my_task *task, struct my_known *known,
                                        struct error *err)
{
    if (!known->table) {
        known->table = my_topic_table(&task->emitter.style, &task->settings, known->layout,
                                      task->has_comments, err);
    }
    return known->table;
}

/* The catalog */

static bool changes_layouts(const struct my_statement *statement)
{
    return statement->table_count && statement->kind != MY_STATEMENT_TRUNCATE &&
           !statement->keeps_rows && !statement->is_conditional;
}

/* Only the layouts from `first` on are new. */
static void mark_changed(struct my_task *task, const struct my_reader *scout, size_t first)
{
    const struct my_statement *statement = &scout->statement;

    for (size_t i = 0; changes_layouts(statement) && i < statement->table_count; i++) {
        size_t index = index_of(task, statement->tables[i]);

        if (index >= first && index < task->history.count) {
            task->history.items[index]->holds_from = my_position_rank(&scout->point.position) + 1;
        }
    }
}

static bool await_log(const struct my_task *task, const struct my_reader *scout, struct error *err)
{
    my_dump_await(scout->dump, task->host->stop_descriptor, SCAN_WAIT_MS);
    if (my_task_is_ending(task)) {
        error_set(err, ERROR_UNAVAILABLE, "the task is ending");
        return false;
    }
    return true;
}

static bool search_log(struct my_task *task, uint64_t end, size_t first, struct error *err)
{
    struct my_reader *scout = memory_alloc(1, sizeof *scout);
    const struct my_point *start = &task->reader.point;
    enum my_item item = MY_ITEM_NONE;

    scout->point.position = start->position;
    for (size_t i = 0; i < start->gtids.count; i++) {
        my_gtids_add(&scout->point.gtids, &start->gtids.items[i]);
    }
    bool is_well = my_reader_start(scout, &task->server, &task->link,
                                   my_derive_server_id(task->emitter.context_values[3]),
                                   my_task_has_gtids(task), err);

    while (is_well && (item != MY_ITEM_END || my_position_rank(&scout->point.position) < end)) {
        item = my_reader_next(scout, err);
        if (item == MY_ITEM_STATEMENT) {
            mark_changed(task, scout, first);
        }
        is_well = item != MY_ITEM_FAILED && (item != MY_ITEM_NONE || await_log(task, scout, err));
    }
    my_reader_free(scout);
    free(scout);
    return is_well;
}

struct listing {
    const struct my_task *task;
    struct arena arena;
    struct my_name *names;
    size_t count;
};

static void list_table(void *context, struct my_name name, bool is_view)
{
    struct listing *listing = context;

    if (!is_view && my_history_tracks(listing->task, name)) {
        listing->names = arena_extend(&listing->arena, listing->names, listing->count, sizeof name);
        listing->names[listing->count++] = my_name_copy(name, &listing->arena);
    }
}

static bool read_layout(struct my_task *task, struct my_name name, struct error *err)
{
    struct my_layout *layout = my_catalog_layout(&task->link, name, err);

    if (layout) {
        append(&task->history, layout)->definition =
            arena_string(&layout->arena, my_link_text(&task->link, 1));
    }
    return layout || err->code == ERROR_NOT_FOUND || err->code == ERROR_UNSUPPORTED ||
           (my_link_was_denied(&task->link) && !my_task_captures(task, name));
}

bool my_history_learn(struct my_task *task, const struct my_name *name, struct error *err)
{
    const struct my_position *position = &task->reader.point.position;
    struct listing listing = {.task = task};
    struct my_point end = {0};
    bool is_well = my_link_revive(&task->link, err) &&
                   my_server_confirm(&task->link, task->server.identity, err);

    if (name) {
        put(task, *name, NULL);
        list_table(&listing, *name, false);
    } else {
        my_history_clear(&task->history);
        is_well = is_well && my_catalog_list(&task->link, list_table, &listing, err);
    }
    size_t first = task->history.count;

    for (size_t i = 0; is_well && i < listing.count; i++) {
        is_well = read_layout(task, listing.names[i], err);
    }
    is_well = is_well && my_log_end(&task->link, &end, err) &&
              (my_position_rank(&end.position) == my_position_rank(position) ||
               search_log(task, my_position_rank(&end.position), first, err));
    while (!is_well && task->history.count > first) {
        remove_at(&task->history, task->history.count - 1);
    }
    my_gtids_free(&end.gtids);
    arena_free(&listing.arena);
    return is_well;
}

/* DDL */

static bool is_ahead(const struct my_task *task, const struct my_known *known)
{
    return known && my_position_rank(&task->reader.point.position) < known->holds_from;
}

/* Gives `to` the layout of `from`, unless the catalog already has the outcome. */
static void copy(struct my_task *task, struct my_name from, struct my_name to)
{
    const struct my_known *source = my_history_find(task, from);

    if (source && !is_ahead(task, source)) {
        put(task, to, my_layout_copy(source->layout, to));
    } else if (!is_ahead(task, my_history_find(task, to))) {
        put(task, to, NULL);
    }
}

static void drop(struct my_task *task, struct my_name name)
{
    if (!is_ahead(task, my_history_find(task, name))) {
        put(task, name, NULL);
    }
}

static void move(struct my_task *task, struct my_name from, struct my_name to)
{
    if (!my_name_equal(from, to, task->server.folds_case)) {
        copy(task, from, to);
        drop(task, from);
    }
}

static bool create(struct my_task *task, const struct my_statement *statement, struct error *err)
{
    struct my_name name = statement->tables[0];
    struct my_lexer body = statement->body;
    const char *charset;

    if (!my_history_tracks(task, name) ||
        (statement->is_conditional && my_history_find(task, name))) {
        return true;
    }
    if (my_lexer_take(&body, "LIKE") || my_lexer_take(&body, "( LIKE")) {
        copy(task, my_take_name(&body, statement->database), name);
        return true;
    }
    if (!my_link_revive(&task->link, err) ||
        !my_catalog_charset(&task->link, name.database, &charset, err)) {
        return false;
    }
    put(task, name, my_layout_parse(name, body, charset ? charset : task->server.charset));
    return true;
}

static void alter(struct my_task *task, const struct my_statement *statement)
{
    struct my_name name = statement->tables[0];
    const struct my_known *known = my_history_find(task, name);
    struct error ignored;

    if (known && !is_ahead(task, known)) {
        put(task, name, my_layout_alter(known->layout, statement, &ignored));
    }
    if (statement->renames) {
        move(task, name, statement->tables[statement->table_count - 1]);
    }
}

static void drop_database(struct my_task *task, const char *database)
{
    for (size_t i = task->history.count; i-- > 0;) {
        const struct my_known *known = task->history.items[i];
        struct my_name name = {database, known->layout->name.table};

        if (my_name_equal(known->layout->name, name, task->server.folds_case) &&
            !is_ahead(task, known)) {
            remove_at(&task->history, i);
        }
    }
}

bool my_history_apply(struct my_task *task, struct error *err)
{
    const struct my_statement *statement = &task->reader.statement;

    switch (statement->kind) {
    case MY_STATEMENT_CREATE_TABLE:
        return create(task, statement, err);
    case MY_STATEMENT_ALTER_TABLE:
    case MY_STATEMENT_CREATE_INDEX:
    case MY_STATEMENT_DROP_INDEX:
        alter(task, statement);
        break;
    case MY_STATEMENT_RENAME_TABLE:
        for (size_t i = 0; i < statement->table_count; i += 2) {
            move(task, statement->tables[i], statement->tables[i + 1]);
        }
        break;
    case MY_STATEMENT_DROP_TABLE:
        for (size_t i = 0; i < statement->table_count; i++) {
            drop(task, statement->tables[i]);
        }
        break;
    case MY_STATEMENT_DROP_DATABASE:
        drop_database(task, statement->tables[0].database);
        break;
    default:
        break;
    }
    return true;
}

/* Storage: for each table its two names and its layout, compressed to fit one record. */

static void decode_layouts(struct my_history *history, struct slice bytes, struct arena *arena)
{
    struct decoder decoder = {.rest = bytes};

    while (decoder.rest.length) {
        const char *database = arena_text(arena, decode_sized(&decoder));
        struct my_name name = {database, arena_text(arena, decode_sized(&decoder))};
        struct my_layout *layout = my_layout_restore(name, decode_sized(&decoder));

        if (layout) {
            append(history, layout);
        }
    }
    history->digest = map_hash(bytes);
    history->noted_generation = history->generation;
}

/* Layouts that cannot be read are as good as none: the digest will not match. */
bool my_history_restore(struct my_task *task, struct error *err)
{
    struct arena arena = {0};
    struct slice packed;
    json_t *state;

    if (!debezium_read_state(&task->emitter, &task->history.partition, &state, err)) {
        return false;
    }
    const char *text = json_string_value(json_object_get(state, "layouts"));

    if (text && base64_decode(slice_of(text), &arena, &packed)) {
        unsigned long long size = ZSTD_getFrameContentSize(packed.data, packed.length);
        char *bytes = size <= LARGEST_STORED_BYTES ? arena_bytes(&arena, size + 1) : NULL;

        if (bytes && ZSTD_decompress(bytes, size, packed.data, packed.length) == size) {
            decode_layouts(&task->history, (struct slice){bytes, size}, &arena);
        }
    }
    json_decref(state);
    arena_free(&arena);
    return true;
}

static void store(struct my_task *task, struct slice bytes)
{
    size_t room = ZSTD_compressBound(bytes.length);
    char *packed = memory_alloc(room, 1);
    size_t length = ZSTD_compress(packed, room, bytes.data, bytes.length, ZSTD_CLEVEL_DEFAULT);
    struct buffer text = {0};

    base64_encode((struct slice){packed, ZSTD_isError(length) ? 0 : length}, &text);

    json_t *state = json_pack("{ss}", "layouts", buffer_text(&text));

    debezium_note_state(&task->emitter, &task->history.partition, state);
    json_decref(state);
    buffer_free(&text);
    free(packed);
}

void my_history_note(struct my_task *task)
{
    struct my_history *history = &task->history;
    struct buffer bytes = {0};
    struct buffer text = {0};

    for (size_t i = 0; i < history->count && task->is_positioned; i++) {
        if (history->items[i]->holds_from && !is_ahead(task, history->items[i])) {
            history->items[i]->holds_from = 0;
            history->generation++;
        }
    }
    if (history->noted_generation == history->generation) {
        return;
    }
    for (size_t i = 0; i < history->count; i++) {
        const struct my_layout *layout = history->items[i]->layout;

        if (!history->items[i]->holds_from) {
            text.length = 0;
            my_layout_print(layout, &text);
            buffer_append_sized(&bytes, slice_of(layout->name.database));
            buffer_append_sized(&bytes, slice_of(layout->name.table));
            buffer_append_sized(&bytes, buffer_slice(&text));
        }
    }
    store(task, buffer_slice(&bytes));
    history->digest = map_hash(buffer_slice(&bytes));
    history->noted_generation = history->generation;
    buffer_free(&bytes);
    buffer_free(&text);
}
