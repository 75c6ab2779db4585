#include "cache/view.h"

#include <stdlib.h>

#include "base/logger.h"
#include "cache/operators/output.h"
#include "data/folding.h"
#include "plan/routines.h"

/* Raise it when an operator stores its state differently. Views are then built again. */
enum {
    STATE_LAYOUT_VERSION = 3
};

const char view_record_kind[] = "view";

const char *view_path_text(const struct sql_path *path, struct arena *arena)
{
    const char *text = "";

    for (size_t i = 0; i < path->count; i++) {
        const struct sql_name *part = &path->parts[i];

        /* The length keeps a dot inside quotes apart from one between names. */
        text = arena_printf(arena, "%s%s%zu%s%s", text, i ? "." : "", strlen(part->text),
                            part->quoted ? "\"" : ":", part->text);
    }
    return text;
}

static struct table *table_with_id(const struct view *view, uint32_t id)
{
    for (size_t i = 0; i < view->table_count; i++) {
        if (view->tables[i]->id == id) {
            return view->tables[i];
        }
    }
    return NULL;
}

bool view_reads_table(const struct view *view, const struct table *table)
{
    return table_with_id(view, table->id) != NULL;
}

bool view_reads_feed(const struct view *view, const struct feed *feed)
{
    for (size_t i = 0; i < view->feed_count; i++) {
        if (view->feeds[i] == feed) {
            return true;
        }
    }
    return false;
}

static struct mirror *mirror_of(const struct view *view, const struct scan *scan)
{
    return table_with_id(view, view->shape->plan->tables[scan->step.plan->scan.table].id)->mirror;
}

struct planning {
    const struct view *view;
    struct arena *arena;
};

uint32_t view_spec_input(const struct view_spec *spec, const struct sql_path *name,
                         struct arena *arena, struct error *err)
{
    const char *path = view_path_text(name, arena);

    for (size_t i = 0; i < spec->binding_count; i++) {
        if (strcmp(spec->bindings[i].path, path) == 0) {
            return spec->bindings[i].table;
        }
    }
    error_set(err, ERROR_NOT_FOUND, "table \"%s\" is not one that the view was created on",
              name->parts[name->count - 1].text);
    return 0;
}

static bool resolve_binding(void *context, const struct sql_path *name, struct plan_table *out,
                            struct error *err)
{
    const struct planning *planning = context;

    out->id = view_spec_input(&planning->view->spec, name, planning->arena, err);
    out->schema =
        out->id ? schema_decode(table_with_id(planning->view, out->id)->mirror->encoded_schema,
                                planning->arena, err)
                : NULL;
    return out->schema != NULL;
}

/* NULL if the statement does not fit the mirrors, with the reason in `view->error`. */
static struct shape *plan_shape(struct view *view)
{
    struct shape *shape = shape_create();
    struct planning planning = {view, &shape->arena};
    const struct sql_statement *statement =
        routines_read_view(view->spec.statement, &shape->arena, &view->error);

    if (statement) {
        shape->plan = plan_view(statement, &(struct plan_resolver){resolve_binding, &planning},
                                &shape->arena, &view->error);
    }
    if (!shape->plan) {
        shape_release(shape);
        return NULL;
    }
    return shape;
}

static uint64_t fingerprint(const struct view *view, const struct plan *plan)
{
    struct buffer layout = {0};

    buffer_append_varint(&layout, STATE_LAYOUT_VERSION);
    buffer_append_varint(&layout, folding_version());
    for (size_t i = 0; i < view->table_count; i++) {
        buffer_append_varint(&layout, view->tables[i]->mirror->space);
    }
    plan_describe(plan, &layout);
    uint64_t hash = map_hash(buffer_slice(&layout));

    buffer_free(&layout);
    return hash;
}

static void attach(struct view *view, struct shape *shape, uint32_t space)
{
    shape->space = space;
    view->shape = shape;
    view->fingerprint = fingerprint(view, shape->plan);
    view->flow = dataflow_create(shape->plan, space, view->epoch);
    view->flow->writes = &view->writes;
    for (size_t i = 0; i < view->flow->scan_count; i++) {
        struct scan *scan = view->flow->scans[i];

        mirror_add_reader(mirror_of(view, scan), scan);
    }
}

static void detach(struct view *view)
{
    if (!view->flow) {
        return;
    }
    for (size_t i = 0; !view->pace.is_asleep && i < view->flow->scan_count; i++) {
        mirror_remove_reader(view->flow->scans[i]);
    }
    view->pace = (struct pace){.spec = view->pace.spec};
    relay_let_go(view->writes.relay);
    indexes_close(&view->indexes);
    view->writes.deleted_count = 0;
    view->writes.deleted_bytes = 0;
    dataflow_destroy(view->flow);
    shape_release(view->shape);
    view->flow = NULL;
    view->shape = NULL;
}

static void open_indexes(struct view *view, bool is_empty)
{
    indexes_open(&view->indexes, view->flow, view->shape, view->spec.indexes,
                 view->spec.index_count, is_empty);
}

void view_set_indexes(struct view *view, const struct index_spec *specs, size_t count)
{
    view->spec.indexes = index_specs_copy(specs, count, &view->arena);
    view->spec.index_count = count;
    if (view->flow) {
        indexes_close(&view->indexes);
        open_indexes(view, false);
    }
}

static bool has_mirrors(const struct view *view)
{
    for (size_t i = 0; i < view->table_count; i++) {
        if (!view->tables[i]->mirror) {
            return false;
        }
    }
    return true;
}

/* The record is the space, the fingerprint and, if it can be restored, the dataflow's progress. */
static void restore(struct view *view, struct slice saved)
{
    struct decoder record = {.rest = saved};
    uint32_t space = (uint32_t)decode_varint(&record);
    uint64_t saved_fingerprint = decode_varint(&record);
    struct shape *shape = record.rest.length && has_mirrors(view) ? plan_shape(view) : NULL;

    if (!shape || fingerprint(view, shape->plan) != saved_fingerprint) {
        shape_release(shape);
        view_erase(view->epoch, view->spec.id);
        return;
    }
    attach(view, shape, space);
    open_indexes(view, false);
    dataflow_restore(view->flow, record.rest);
    dataflow_first_error(view->flow, &view->error);
    pace_restore(view);
}

struct view_spec view_spec_copy(const struct view_spec *spec, struct arena *arena)
{
    struct view_binding *bindings = arena_alloc(arena, spec->binding_count, sizeof *bindings);

    for (size_t i = 0; i < spec->binding_count; i++) {
        bindings[i].path = arena_string(arena, spec->bindings[i].path);
        bindings[i].table = spec->bindings[i].table;
    }
    return (struct view_spec){.id = spec->id,
                              .name = arena_string(arena, spec->name),
                              .statement = arena_string(arena, spec->statement),
                              .bindings = bindings,
                              .binding_count = spec->binding_count,
                              .indexes = index_specs_copy(spec->indexes, spec->index_count, arena),
                              .index_count = spec->index_count,
                              .group = spec->group};
}

static void add_feeds_of(struct view *view, const struct table *table)
{
    struct feed *const *feeds = table->relay ? table->relay->view->feeds : &table->feed;
    size_t count = table->relay ? table->relay->view->feed_count : 1;

    for (size_t i = 0; i < count; i++) {
        if (!view_reads_feed(view, feeds[i])) {
            view->feeds =
                arena_extend(&view->arena, view->feeds, view->feed_count, sizeof *view->feeds);
            view->feeds[view->feed_count++] = feeds[i];
        }
    }
}

struct view *view_open(struct epoch *epoch, const struct view_spec *spec,
                       struct table *const *tables)
{
    struct view *view = memory_alloc(1, sizeof *view);
    struct buffer record = {0};

    view->epoch = epoch;
    view->spec = view_spec_copy(spec, &view->arena);
    view->tables = arena_alloc(&view->arena, spec->binding_count, sizeof *view->tables);

    for (size_t i = 0; i < spec->binding_count; i++) {
        if (!view_reads_table(view, tables[i])) {
            view->tables[view->table_count++] = tables[i];
        }
        add_feeds_of(view, tables[i]);
    }
    if (epoch_get_record(epoch, view_record_kind, spec->id, &record)) {
        restore(view, buffer_slice(&record));
    }
    buffer_free(&record);
    return view;
}

void view_close(struct view *view)
{
    detach(view);
    buffer_free(&view->writes.keys.ids);
    buffer_free(&view->writes.first_deleted);
    buffer_free(&view->writes.last_deleted);
    arena_free(&view->arena);
    free(view);
}

void view_erase(struct epoch *epoch, uint32_t id)
{
    if (epoch_get_record(epoch, view_record_kind, id, &epoch->value)) {
        uint64_t space = decode_varint(&(struct decoder){.rest = buffer_slice(&epoch->value)});

        epoch_drop_space(epoch, STORE_STATE, (uint32_t)space);
        epoch_delete_record(epoch, view_record_kind, id);
        relay_erase(epoch, id);
        pace_erase(epoch, id);
    }
}

void view_reset(struct view *view)
{
    detach(view);
    view_erase(view->epoch, view->spec.id);
    view->has_no_plan = false;
    view->is_at_rest = false;
}

static const struct table *table_in_phase(const struct view *view, enum table_phase phase,
                                          bool is_in)
{
    for (size_t i = 0; i < view->table_count; i++) {
        if ((view->tables[i]->phase == phase) == is_in) {
            return view->tables[i];
        }
    }
    return NULL;
}

static bool tables_are_ready(const struct view *view)
{
    for (size_t i = 0; i < view->table_count; i++) {
        if (view->tables[i]->relay && !view->tables[i]->relay->is_following) {
            return false;
        }
    }
    return !table_in_phase(view, TABLE_READY, false);
}

bool view_awaits_relay(const struct view *view)
{
    for (size_t i = 0; view->flow && i < view->table_count; i++) {
        if (view->tables[i]->relay && view->tables[i]->phase == TABLE_REPLAYING) {
            return true;
        }
    }
    return false;
}

/*
 * Among equals the largest table goes first. It then fills its index with no
 * probes, and the smaller ones read that index in order, a group at a time.
 */
static struct scan *next_to_backfill(const struct view *view)
{
    struct scan *best = NULL;

    for (size_t i = 0; i < view->flow->scan_count; i++) {
        struct scan *scan = view->flow->scans[i];

        if (scan->is_backfilled) {
            continue;
        }
        if (scan->cursor.length) {
            return scan;
        }
        if (!best || scan->outer_depth > best->outer_depth ||
            (scan->outer_depth == best->outer_depth &&
             mirror_of(view, scan)->row_count > mirror_of(view, best)->row_count)) {
            best = scan;
        }
    }
    return best;
}

static bool is_backfilling(const struct view *view)
{
    return view->flow->spill_count || next_to_backfill(view);
}

static void backfill(struct view *view)
{
    struct scan *scan = next_to_backfill(view);

    if (view->flow->spill_count && !view->has_told_of_spill) {
        view->has_told_of_spill = true;
        logger_write(
            LOGGER_INFO,
            "view \"%s\" has more groups than fit in memory, so its backfill sorts them on disk",
            view->spec.name);
    }
    bool is_scanning = scan && scan->cursor.length;

    if (!dataflow_spend_spill(view->flow, view->epoch, is_scanning) && scan) {
        mirror_backfill(mirror_of(view, scan), scan);
    }
}

bool view_is_unfinished(const struct view *view)
{
    return view->flow && view->flow->is_unfinished;
}

bool view_has_work(const struct view *view)
{
    return view_is_unfinished(view) ||
           (tables_are_ready(view) && !view->has_no_plan && (!view->flow || is_backfilling(view)));
}

static void build(struct view *view)
{
    struct shape *shape = plan_shape(view);

    if (!shape) {
        view->has_no_plan = true;
        view->error.line = 0;
        error_context(&view->error, "the query no longer fits its tables");
        logger_write(LOGGER_WARNING, "view \"%s\": %s", view->spec.name, view->error.message);
        return;
    }
    attach(view, shape, epoch_new_space(view->epoch));
    open_indexes(view, true);
    dataflow_start(view->flow);
}

bool view_wants_turn(const struct view *view)
{
    return view_has_work(view) || relay_has_work(view->writes.relay) ||
           indexes_have_work(&view->indexes) || pace_has_work(view);
}

void view_work(struct view *view)
{
    if (!view_is_unfinished(view) && relay_has_work(view->writes.relay)) {
        relay_work(view->writes.relay);
    } else if (!view_has_work(view) && indexes_have_work(&view->indexes)) {
        indexes_work(&view->indexes);
    } else if (!view_has_work(view)) {
        pace_work(view);
    } else if (!view->flow) {
        build(view);
    } else if (view->flow->is_unfinished) {
        dataflow_activate(view->flow);
    } else {
        backfill(view);
    }
}

/*
 * A backfill gives way to live changes every few milliseconds. Storing its groups
 * each time would cost ten times the backfill itself, so they stay in memory while
 * there is room. The price is that a crash starts such a backfill again.
 */
static void plan_flush(struct view *view, bool is_last)
{
    struct dataflow *flow = view->flow;
    bool has_room = epoch_may_hold(flow->epoch);
    bool wants_to_hold = is_backfilling(view) || pace_may_hold(view);

    flow->must_flush = is_last || !wants_to_hold || !has_room;
    flow->may_spill = !has_room && is_backfilling(view);
}

void view_prepare_to_finish(struct view *view)
{
    if (view->flow && view->flow->is_active) {
        pace_review(view);
        plan_flush(view, false);
    }
}

void view_finish_epoch(struct view *view, bool is_last)
{
    struct dataflow *flow = view->flow;
    struct buffer record = {0};

    pace_review(view);
    if (!flow || !(flow->is_active || (is_last && dataflow_is_holding(flow)))) {
        return;
    }
    buffer_append_varint(&record, view->shape->space);
    buffer_append_varint(&record, view->fingerprint);
    size_t head_length = record.length;

    plan_flush(view, is_last);
    dataflow_finish(flow, &record);
    dataflow_first_error(flow, &view->error);
    if (dataflow_is_holding(flow)) {
        record.length = head_length;
    }
    epoch_put_record(view->epoch, view_record_kind, view->spec.id, buffer_slice(&record));
    buffer_free(&record);
}

static enum view_work work_on(const struct table *table)
{
    if (table->phase == TABLE_UNLOADED) {
        return WORK_WAITING;
    }
    if (table->phase == TABLE_LOADING) {
        return table->mirror ? WORK_RELOADING : WORK_LOADING;
    }
    return table->phase == TABLE_READY ? WORK_NONE : WORK_BACKFILLING;
}

static struct view_progress progress(const struct view *view)
{
    struct view_progress total = {.work = !view->flow || is_backfilling(view) ? WORK_BACKFILLING
                                                                              : WORK_NONE};

    for (size_t i = 0; i < view->table_count; i++) {
        const struct table *table = view->tables[i];
        const struct mirror *mirror = table->incoming ? table->incoming : table->mirror;
        uint64_t loaded = mirror ? mirror->row_count : 0;
        bool has_more = table->phase == TABLE_LOADING && table->estimated_rows > loaded;

        total.work = work_on(table) > total.work ? work_on(table) : total.work;
        if (table->phase == TABLE_LOADING) {
            total.rows_loaded += loaded;
            total.rows_to_load += has_more ? table->estimated_rows : loaded;
        }
        total.rows_done += loaded;
        total.rows_expected += 2 * (has_more ? table->estimated_rows : loaded);
    }
    for (size_t i = 0; view->flow && total.work < WORK_WAITING && i < view->flow->scan_count; i++) {
        total.rows_done += view->flow->scans[i]->rows_read;
    }
    total.rows_done = total.rows_done < total.rows_expected ? total.rows_done : total.rows_expected;
    return total;
}

/* Whether every source is between transactions, and has passed the barrier. */
static bool feeds_are_at_rest(const struct view *view, uint64_t ticket)
{
    for (size_t i = 0; i < view->feed_count; i++) {
        if (view->feeds[i]->in_transaction || view->feeds[i]->mark.ticket < ticket) {
            return false;
        }
    }
    return true;
}

/* The first view that it reads which has failed, or else which is not at rest. */
static const struct view *unsettled_source(const struct view *view)
{
    const struct view *found = NULL;

    for (size_t i = 0; i < view->table_count; i++) {
        const struct view *source = view->tables[i]->relay ? view->tables[i]->relay->view : NULL;

        if (source && source->failure) {
            return source;
        }
        found = !found && source && !source->is_at_rest ? source : found;
    }
    return found;
}

struct post view_post(struct view *view, struct publication *publication)
{
    const struct table *failed = table_in_phase(view, TABLE_FAILED, true);
    const struct view *source = unsettled_source(view);
    struct post post = {
        .posting = view->posting, .publication = publication, .shape = view->indexes.shown};

    if (view->pace.is_asleep) {
        post.row_count = view->flow->row_count;
        post.standstill = &view->pace.standstill;
        view->is_at_rest = false;
        return post;
    }
    if (failed) {
        post.error = &failed->failure;
    } else if (source && source->failure) {
        view->inherited = *source->failure;
        error_context(&view->inherited, "it reads view \"%s\"", source->spec.name);
        post.error = &view->inherited;
    } else if (source || view->pace.is_gathering || !tables_are_ready(view) ||
               view_has_work(view) ||
               !feeds_are_at_rest(view, view->has_no_plan ? view->creation_ticket : 0)) {
        post.publication = NULL;
        post.progress = source && source->progress.work ? source->progress : progress(view);
    } else if (view->has_no_plan || view->flow->error_count) {
        post.error = &view->error;
    } else {
        post.row_count = view->flow->row_count;
    }
    view->is_at_rest = post.publication != NULL;
    view->failure = post.error;
    view->progress = post.progress;
    if (view->is_at_rest) {
        pace_note_answer(view);
    }
    return post;
}
