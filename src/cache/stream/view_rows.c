#include "cache/stream/view_rows.h"

#include <stdlib.h>
#include <strings.h>

#include "cache/operators/output.h"
#include "data/key.h"
#include "data/ksql_type.h"
#include "data/row.h"

static size_t column_count(const struct ksql_source *source)
{
    return source->key.column_count + source->value.column_count;
}

/* A connector's table is read through a view with another name, which users never see. */
static const char *kind_of(const struct ksql_source *source)
{
    return strcmp(source->name, source->view) == 0 ? "view" : "table";
}

void view_rows_free(struct view_rows *rows)
{
    shape_release(rows->shape);
    free(rows->places);
    buffer_free(&rows->prefix);
}

/* The plan's column count if it has none by that name. */
static size_t find_column(const struct plan *plan, const char *name)
{
    size_t found = plan->column_count;

    for (size_t i = 0; i < plan->column_count; i++) {
        if (strcmp(plan->columns[i].name, name) == 0) {
            return i;
        }
        found = strcasecmp(plan->columns[i].name, name) == 0 ? i : found;
    }
    return found;
}

static bool match_column(struct view_rows *rows, const struct plan *plan, size_t index,
                         struct error *err)
{
    const struct ksql_source *source = rows->source;
    size_t key_count = source->key.column_count;
    const struct column *wanted =
        index < key_count ? &source->key.columns[index] : &source->value.columns[index - key_count];
    size_t place = find_column(plan, wanted->name);
    struct arena arena = {0};
    bool matches = place < plan->column_count && plan->key.count == key_count &&
                   (index >= key_count || plan->key.columns[index] == place) &&
                   type_identical(ksql_type_for(plan->columns[place].type, &arena), wanted->type);

    arena_free(&arena);
    rows->places[index] = matches ? place : plan->column_count;
    if (!matches && (index < key_count || !rows->is_used || rows->is_used[index])) {
        error_set(err, ERROR_CONFLICT,
                  "%s \"%s\" has another key, or no longer has column \"%s\" with the same type",
                  kind_of(source), source->name, wanted->name);
        error_hint(err, "Change it back, or create the query again.");
        return false;
    }
    return true;
}

bool view_rows_adopt(struct view_rows *rows, const struct reading *reading, struct error *err)
{
    if (reading->state == VIEW_FAILED) {
        *err = *reading->error;
        error_context(err, "%s \"%s\" has failed", kind_of(rows->source), rows->source->name);
        return false;
    }
    if (reading->state != VIEW_LIVE) {
        error_set(err, ERROR_UNAVAILABLE, "%s \"%s\" is backfilling", kind_of(rows->source),
                  rows->source->name);
        return false;
    }
    if (rows->shape == reading->shape) {
        return true;
    }
    shape_release(rows->shape);
    rows->shape = NULL;
    rows->places = memory_resize(rows->places, column_count(rows->source), sizeof *rows->places);
    for (size_t i = 0; i < column_count(rows->source); i++) {
        if (!match_column(rows, reading->shape->plan, i, err)) {
            return false;
        }
    }
    rows->shape = shape_retain(reading->shape);
    output_start_slot_key(rows->shape->space, &rows->prefix);
    return true;
}

struct value *view_rows_decode(const struct view_rows *rows, struct slice stored, int64_t time_ms,
                               struct arena *arena)
{
    const struct plan *plan = rows->shape->plan;
    struct decoder decoder = {.rest = output_decode_slot(stored).row};
    struct value *values = arena_alloc(arena, plan->column_count, sizeof *values);
    struct value *row = arena_alloc(arena, source_row_width(rows->source), sizeof *row);

    for (size_t i = 0; i < plan->column_count; i++) {
        value_decode(&decoder, &values[i]);
    }
    for (size_t i = 0; i < column_count(rows->source); i++) {
        size_t place = rows->places[i];

        if (place < plan->column_count && !value_is_null(&values[place])) {
            row[i] = ksql_value_for(plan->columns[place].type, &values[place], arena);
        }
    }
    row[source_pseudocolumn(rows->source, PSEUDO_ROWTIME)] = value_integer(time_ms);
    return row;
}

bool view_rows_append_id(const struct view_rows *rows, const struct value *key, struct arena *arena,
                         struct buffer *out)
{
    const struct serde_spec *spec = &rows->source->key;
    struct error unused;

    for (size_t i = 0; i < spec->column_count; i++) {
        const struct type *type = rows->shape->plan->columns[rows->places[i]].type;
        struct value value = key[i];
        bool is_spelt = spec->columns[i].type->id == TYPE_TEXT && !type_is_string(type);

        if (is_spelt && !value_is_null(&key[i]) &&
            !value_parse(type, value_slice(&key[i]), arena, &value, &unused)) {
            return false;
        }
        key_encode(type, &value, out);
    }
    return true;
}
