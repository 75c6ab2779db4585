#include "connect/runtime/views/view_reader.h"

#include <stdlib.h>
#include <xxhash.h>

#include "data/row.h"
#include "format/record/workspace.h"
#include "log/log.h"

enum {
    BATCH_CHANGES = 2000,
    BATCH_BYTES = 1024 * 1024,
    BATCH_COMPARISONS = 50000,
};

enum phase {
    PHASE_IDLE,
    PHASE_CLEARING,  /* The key has other columns now, so all the old keys go first. */
    PHASE_COMPARING, /* The whole view with the whole ledger. */
    PHASE_FOLLOWING, /* The edition's changed ids. */
};

/* What the ledger is to say once the sink has the batch. */
struct settlement {
    struct slice id;
    struct ledger_entry entry;
};

struct view_reader {
    struct view_reader_spec spec;
    const struct view_source *source;
    struct view_watch *watch;
    struct ledger ledger;

    struct view_edition edition;
    uint64_t digest_seed;
    struct buffer key_columns; /* The edition's, by schema_encode. */
    enum phase phase;
    bool may_have_news;
    struct buffer cursor; /* The least id that has yet to be compared. */
    size_t next_changed;

    /* Of the batch under way */
    struct arena *arena;
    struct view_batch *batch;
    struct value *values;
    struct settlement *settlements;
    size_t settlement_count;
    size_t bytes;
    struct buffer key;
    struct buffer scratch;
};

struct view_reader *view_reader_open(const struct view_reader_spec *spec, struct error *err)
{
    struct view_reader *reader = memory_alloc(1, sizeof *reader);

    reader->spec = *spec;
    reader->source = worker_views(spec->worker);
    reader->watch =
        reader->source->watch(reader->source->context, spec->view, spec->wake, spec->context);
    if (!ledger_open(&reader->ledger, spec->worker, spec->connector, spec->view, err)) {
        view_reader_close(reader);
        return NULL;
    }
    return reader;
}

void view_reader_close(struct view_reader *reader)
{
    reader->source->unwatch(reader->watch);
    ledger_close(&reader->ledger);
    buffer_free(&reader->key_columns);
    buffer_free(&reader->cursor);
    buffer_free(&reader->key);
    buffer_free(&reader->scratch);
    free(reader);
}

bool view_reader_is_busy(const struct view_reader *reader)
{
    return reader->phase != PHASE_IDLE || reader->may_have_news;
}

/* Editions */

/* Only what shows in a record counts: not whether a column is NOT NULL, nor an enum's labels. */
static void encode_columns(const struct view_edition *edition, const size_t *chosen, size_t count,
                           struct arena *arena, struct buffer *out)
{
    struct column *columns = arena_alloc(arena, count + 1, sizeof *columns);
    struct table_schema schema = {"", "", "", .columns = columns, .column_count = count};

    for (size_t i = 0; i < count; i++) {
        const struct column *column = &edition->columns[chosen ? chosen[i] : i];
        bool is_text = column->type->id == TYPE_ENUM || type_is_string(column->type);

        columns[i] = (struct column){.name = column->name,
                                     .type = is_text ? type_simple(TYPE_TEXT) : column->type};
    }
    out->length = 0;
    schema_encode(&schema, out);
}

static void begin_edition(struct view_reader *reader)
{
    const struct view_edition *edition = &reader->edition;

    reader->next_changed = 0;
    reader->cursor.length = 0;
    reader->phase = PHASE_FOLLOWING;
    if (!edition->is_all_new) {
        return;
    }
    encode_columns(edition, NULL, edition->column_count, reader->arena, &reader->scratch);
    buffer_append_varint(&reader->scratch, reader->ledger.round);
    reader->digest_seed = XXH3_64bits_withSeed(reader->scratch.data, reader->scratch.length,
                                               reader->spec.config_hash);
    encode_columns(edition, edition->key.columns, edition->key.count, reader->arena,
                   &reader->key_columns);
    if (!reader->ledger.exists) {
        buffer_set(&reader->ledger.key_columns, buffer_slice(&reader->key_columns));
    }
    reader->phase =
        slice_equal(buffer_slice(&reader->ledger.key_columns), buffer_slice(&reader->key_columns))
            ? PHASE_COMPARING
            : PHASE_CLEARING;
}

static void end_phase(struct view_reader *reader)
{
    reader->cursor.length = 0;
    reader->may_have_news = true;
    reader->phase = reader->phase == PHASE_CLEARING ? PHASE_COMPARING : PHASE_IDLE;
}

/* One key */

static void add_change(struct view_reader *reader, struct view_change change)
{
    struct view_batch *batch = reader->batch;

    batch->changes = arena_extend(reader->arena, batch->changes, batch->count, sizeof change);
    batch->changes[batch->count++] = change;
    reader->bytes += change.key.length + change.row.length;
}

/* The row's key, as a ledger's entry holds it. */
static struct slice sized_key_of(struct view_reader *reader, struct slice row)
{
    const struct view_edition *edition = &reader->edition;
    struct decoder decoder = {.rest = row};

    for (size_t i = 0; i < edition->column_count; i++) {
        value_decode(&decoder, &reader->values[i]);
    }
    reader->scratch.length = 0;
    for (size_t i = 0; i < edition->key.count; i++) {
        value_encode(&reader->values[edition->key.columns[i]], &reader->scratch);
    }
    reader->key.length = 0;
    buffer_append_sized(&reader->key, buffer_slice(&reader->scratch));
    return arena_copy(reader->arena, buffer_slice(&reader->key));
}

/* Adds what makes the target agree with the view. Either side may be NULL, for nothing. */
static void reconcile(struct view_reader *reader, struct slice id, const struct slice *stored_row,
                      const struct slice *stored_entry)
{
    struct ledger_entry held =
        stored_entry ? ledger_decode(*stored_entry) : (struct ledger_entry){0};
    struct slice row = stored_row ? reader->edition.row_in(*stored_row) : (struct slice){0};
    struct ledger_entry wanted = {0};

    if (stored_row) {
        wanted.digest = XXH3_64bits_withSeed(row.data, row.length, reader->digest_seed) | 1;
    }
    if (stored_row ? wanted.digest == held.digest : !stored_entry) {
        return;
    }
    wanted.keys = stored_row ? sized_key_of(reader, row) : wanted.keys;

    struct slice key = decode_sized(&(struct decoder){.rest = wanted.keys});

    buffer_set(&reader->key, wanted.keys);
    for (struct decoder keys = {.rest = held.keys}; keys.rest.length;) {
        struct slice old_key = decode_sized(&keys);

        if (!stored_row || !slice_equal(old_key, key)) {
            buffer_append_sized(&reader->key, old_key);
            add_change(reader, (struct view_change){.key = arena_copy(reader->arena, old_key),
                                                    .is_removal = true});
        }
    }
    if (stored_row) {
        add_change(reader, (struct view_change){.key = key, .row = arena_copy(reader->arena, row)});
    }
    ledger_put(&reader->ledger, id,
               (struct ledger_entry){LEDGER_IN_DOUBT, buffer_slice(&reader->key)});
    reader->settlements = arena_extend(reader->arena, reader->settlements, reader->settlement_count,
                                       sizeof *reader->settlements);
    reader->settlements[reader->settlement_count++] =
        (struct settlement){arena_copy(reader->arena, id), wanted};
}

static bool has_room(const struct view_reader *reader, size_t comparisons)
{
    return reader->batch->count < BATCH_CHANGES && reader->bytes < BATCH_BYTES &&
           comparisons < BATCH_COMPARISONS;
}

/* Changed ids */

static bool follow(struct view_reader *reader, struct error *err)
{
    const struct view_edition *edition = &reader->edition;
    struct store *store = reader->ledger.store;
    struct buffer row = {0};
    struct buffer entry = {0};
    bool is_well = true;

    for (size_t i = 0; is_well && has_room(reader, i); i++) {
        if (reader->next_changed == edition->changed_count) {
            end_phase(reader);
            break;
        }
        struct slice id = edition->changed_ids[reader->next_changed++];

        buffer_set(&reader->key, edition->prefix);
        buffer_append_slice(&reader->key, id);

        enum store_result in_view =
            store_get(store, edition->snapshot, STORE_STATE, buffer_slice(&reader->key), &row, err);
        enum store_result in_ledger =
            store_get(store, NULL, STORE_TABLES, ledger_key(&reader->ledger, id), &entry, err);
        const struct slice found[] = {buffer_slice(&row), buffer_slice(&entry)};

        is_well = in_view != STORE_FAILED && in_ledger != STORE_FAILED;
        if (is_well) {
            reconcile(reader, id, in_view == STORE_FOUND ? &found[0] : NULL,
                      in_ledger == STORE_FOUND ? &found[1] : NULL);
        }
    }
    buffer_free(&row);
    buffer_free(&entry);
    return is_well;
}

/* Everything */

/* One side of the comparison. It lasts one batch, so that a sink that is down pins no files. */
struct walk {
    struct store_iterator *iterator;
    size_t prefix_length;
    enum store_result result;
    struct slice id;
    struct slice stored;
};

static void walk_on(struct walk *walk, struct error *err)
{
    walk->result = store_iterator_next(walk->iterator, &walk->id, &walk->stored, err);
    if (walk->result == STORE_FOUND) {
        walk->id = slice_from(walk->id, walk->prefix_length);
    }
}

static struct walk walk_begin(struct view_reader *reader, const struct store_snapshot *snapshot,
                              enum store_family family, struct slice prefix, struct error *err)
{
    struct walk walk = {store_iterator_create(reader->ledger.store, snapshot, family, true),
                        .prefix_length = prefix.length};

    buffer_set(&reader->key, prefix);
    buffer_append_slice(&reader->key, buffer_slice(&reader->cursor));
    store_iterator_seek_prefix(walk.iterator, prefix, buffer_slice(&reader->key));
    walk_on(&walk, err);
    return walk;
}

static void compare_next(struct view_reader *reader, struct walk *view, struct walk *ledger,
                         struct error *err)
{
    int order = ledger->result != STORE_FOUND ? -1
                : view->result != STORE_FOUND ? 1
                                              : slice_compare(view->id, ledger->id);
    struct slice id = order <= 0 ? view->id : ledger->id;

    reconcile(reader, id, order <= 0 ? &view->stored : NULL, order >= 0 ? &ledger->stored : NULL);
    buffer_set(&reader->cursor, id);
    buffer_append_byte(&reader->cursor, 0);
    if (order <= 0) {
        walk_on(view, err);
    }
    if (order >= 0) {
        walk_on(ledger, err);
    }
}

static bool compare(struct view_reader *reader, struct error *err)
{
    const struct view_edition *edition = &reader->edition;
    struct walk view = walk_begin(reader, edition->snapshot, STORE_STATE, edition->prefix, err);
    struct walk ledger =
        walk_begin(reader, NULL, STORE_TABLES, ledger_key(&reader->ledger, (struct slice){0}), err);
    bool is_well = view.result != STORE_FAILED && ledger.result != STORE_FAILED;

    view.result = reader->phase == PHASE_CLEARING ? STORE_MISSING : view.result;
    for (size_t i = 0; is_well && has_room(reader, i); i++) {
        if (view.result == STORE_MISSING && ledger.result == STORE_MISSING) {
            end_phase(reader);
            break;
        }
        compare_next(reader, &view, &ledger, err);
        is_well = view.result != STORE_FAILED && ledger.result != STORE_FAILED;
    }
    store_iterator_destroy(view.iterator);
    store_iterator_destroy(ledger.iterator);
    return is_well;
}

/* Batches */

static bool make_forms(struct view_reader *reader, struct weir_workspace *workspace,
                       struct error *err)
{
    const struct view_edition *edition = &reader->edition;
    struct view_batch *batch = reader->batch;
    const struct table_schema *key =
        schema_decode(buffer_slice(&reader->ledger.key_columns), reader->arena, err);

    if (key) {
        batch->key_form =
            row_form_make(key->columns, key->column_count, batch->topic, true, workspace);
        batch->row_form =
            row_form_make(edition->columns, edition->column_count, batch->topic, false, workspace);
    }
    return key != NULL;
}

/* The sync also makes durable the commit that the edition shows, before anyone hears of it. */
static bool fill_batch(struct view_reader *reader, struct weir_workspace *workspace,
                       struct error *err)
{
    struct ledger *ledger = &reader->ledger;

    if (reader->phase != PHASE_CLEARING) {
        buffer_set(&ledger->key_columns, buffer_slice(&reader->key_columns));
    }
    reader->values =
        arena_alloc(reader->arena, reader->edition.column_count + 1, sizeof *reader->values);
    if (!(reader->phase == PHASE_FOLLOWING ? follow(reader, err) : compare(reader, err))) {
        return false;
    }
    if (!reader->batch->count) {
        return ledger->exists || ledger_commit(ledger, err);
    }
    ledger->next_offset += reader->batch->count;
    return make_forms(reader, workspace, err) && ledger_commit(ledger, err) &&
           log_sync(ledger->log, err);
}

bool view_reader_next(struct view_reader *reader, struct weir_workspace *workspace,
                      struct view_batch *out, struct error *err)
{
    *out =
        (struct view_batch){.topic = reader->spec.view, .first_offset = reader->ledger.next_offset};
    reader->arena = workspace_arena(workspace);
    reader->batch = out;
    reader->settlements = NULL;
    reader->settlement_count = 0;
    reader->bytes = 0;
    if (reader->phase == PHASE_IDLE) {
        enum view_news news = reader->source->advance(reader->watch, &reader->edition, err);

        reader->may_have_news = false;
        if (news == VIEW_OUT_OF_REACH) {
            err->code = ERROR_UNAVAILABLE;
        }
        if (news != VIEW_CHANGED) {
            return news == VIEW_UNCHANGED;
        }
        begin_edition(reader);
    }
    if (!fill_batch(reader, workspace, err)) {
        err->code = ERROR_STORAGE;
        return false;
    }
    return true;
}

bool view_reader_settle(struct view_reader *reader, struct error *err)
{
    for (size_t i = 0; i < reader->settlement_count; i++) {
        ledger_put(&reader->ledger, reader->settlements[i].id, reader->settlements[i].entry);
    }
    return ledger_commit(&reader->ledger, err);
}
