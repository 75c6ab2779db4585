#include "connect/ingest/columns.h"

#include <strings.h>

#include "base/logger.h"

enum {
    LONGEST_NAME = 255
};

#define NO_COLUMN SIZE_MAX

/* The new columns, in scratch memory. */
struct layout {
    struct column *columns;
    struct column_facts *facts;
    size_t count;
    uint32_t last_id;
};

static size_t find_old(const struct table_schema *schema, struct slice name, size_t guess)
{
    for (size_t i = 0; i < schema->column_count; i++) {
        size_t index = (guess + i) % schema->column_count;

        if (slice_equal(slice_of(schema->columns[index].name), name)) {
            return index;
        }
    }
    return NO_COLUMN;
}

/* Without a schema a type only widens, so that every value so far still fits. */
static const struct type *widen(const struct type *old, const struct type *met)
{
    bool are_numbers = (type_is_integer(old) || old->id == TYPE_NUMERIC || type_is_float(old)) &&
                       (met->id == TYPE_BIGINT || met->id == TYPE_NUMERIC);
    bool is_inferred = old->id == TYPE_BOOLEAN || old->id == TYPE_BIGINT || old->id == TYPE_JSON ||
                       (old->id == TYPE_NUMERIC && !old->has_modifier);

    if (are_numbers) {
        return type_is_integer(old) ? met : old;
    }
    return old->id == met->id || !is_inferred ? old : type_simple(TYPE_TEXT);
}

/* NULL if it is to stay as it is. */
static const struct type *new_type(const struct table_facts *facts, size_t old,
                                   const struct event_field *field, struct arena *scratch)
{
    const struct type *met = encoding_type_of(field->value, field->schema, scratch);
    const struct type *type = facts->schema.columns[old].type;

    if (met && !field->schema && !facts->columns[old].is_untyped) {
        met = widen(type, met);
    }
    return met && (facts->columns[old].is_untyped || !type_identical(met, type)) ? met : NULL;
}

static bool is_unchanged(const struct table_facts *facts, const struct column_request *request)
{
    bool is_same = request->field_count == facts->schema.column_count;

    for (size_t i = 0; is_same && i < request->field_count; i++) {
        size_t old = find_old(&facts->schema, request->fields[i].name, i);

        is_same = old != NO_COLUMN && !new_type(facts, old, &request->fields[i], request->scratch);
    }
    return is_same;
}

/*
 * An event does not say that a column was renamed. It is taken to be if a new name stands where
 * an old one has gone, before others, since a database adds columns at the end. A key's column
 * can only have been renamed.
 */
static bool is_renamed(const struct table_facts *facts, const struct column_request *request,
                       size_t index)
{
    const struct table_schema *schema = &facts->schema;
    bool is_anchored = false;

    if (index >= schema->column_count ||
        event_find_field(request->fields, request->field_count, schema->columns[index].name, 0)) {
        return index < schema->column_count &&
               strlen(schema->columns[index].name) == request->fields[index].name.length &&
               strncasecmp(schema->columns[index].name, request->fields[index].name.data,
                           request->fields[index].name.length) == 0;
    }
    for (size_t i = index + 1; i < request->field_count; i++) {
        is_anchored |= find_old(schema, request->fields[i].name, i) == i;
    }
    for (size_t i = 0; i < schema->primary_key.count; i++) {
        is_anchored |= schema->primary_key.columns[i] == index;
    }
    return is_anchored;
}

/* The older rows get the default in the column's schema, which no event would show them getting. */
static void add_column(const struct column_request *request, size_t index, struct layout *layout)
{
    const struct event_field *field = &request->fields[index];
    const struct type *type = encoding_type_of(field->value, field->schema, request->scratch);
    const struct json_node *fill =
        field->schema ? json_node_member(field->schema, "default") : NULL;
    struct column_facts *facts = &layout->facts[index];
    struct value_source source = {request->settings, request->event->connector, &facts->seen,
                                  request->scratch};
    struct error unused;

    layout->columns[index].type = type ? type : type_simple(TYPE_TEXT);
    *facts = (struct column_facts){.id = ++layout->last_id, .is_untyped = !type};
    if (fill && (!encoding_read(&source, fill, field->schema, type, &facts->fill, &unused) ||
                 facts->fill.kind == VALUE_UNCHANGED)) {
        facts->fill = (struct value){0};
    }
}

static void keep_column(const struct table_facts *facts, const struct column_request *request,
                        size_t index, size_t old, struct layout *layout)
{
    const struct type *old_type = facts->schema.columns[old].type;
    const struct type *type = new_type(facts, old, &request->fields[index], request->scratch);
    const struct value *fill = &facts->columns[old].fill;
    struct column_facts *kept = &layout->facts[index];
    struct error unused;

    layout->columns[index].type = type ? type : old_type;
    *kept = facts->columns[old];
    kept->is_untyped &= !type;
    if (type && !value_is_null(fill) &&
        !encoding_convert(old_type, type, fill, request->scratch, &kept->fill, &unused)) {
        kept->fill = (struct value){0};
    }
}

static bool check_name(const struct column_request *request, size_t index, struct error *err)
{
    struct slice name = request->fields[index].name;
    bool is_valid =
        name.length && name.length <= LONGEST_NAME && !memchr(name.data, 0, name.length);

    for (size_t i = 0; is_valid && i < index; i++) {
        is_valid = !slice_equal(request->fields[i].name, name);
    }
    if (!is_valid) {
        error_set(err, ERROR_INVALID,
                  "the name of column %zu is empty, repeated, over %d bytes or holds U+0000",
                  index + 1, LONGEST_NAME);
    }
    return is_valid;
}

static bool is_taken(const struct layout *layout, size_t count, uint32_t id)
{
    for (size_t i = 0; i < count; i++) {
        if (layout->facts[i].id == id) {
            return true;
        }
    }
    return false;
}

static bool lay_out(const struct table_facts *facts, const struct column_request *request,
                    struct layout *layout, struct error *err)
{
    for (size_t i = 0; i < layout->count; i++) {
        size_t old = find_old(&facts->schema, request->fields[i].name, i);

        if (!check_name(request, i, err)) {
            return false;
        }
        old = old == NO_COLUMN && is_renamed(facts, request, i) ? i : old;
        layout->columns[i].name = arena_text(request->scratch, request->fields[i].name);
        if (old == NO_COLUMN || is_taken(layout, i, facts->columns[old].id)) {
            add_column(request, i, layout);
        } else {
            keep_column(facts, request, i, old, layout);
        }
    }
    return true;
}

static bool refuse_other_key(const struct table_schema *schema, struct error *err)
{
    error_set(err, ERROR_CONFLICT, "the key of table \"%s.%s\" has changed", schema->schema,
              schema->name);
    error_cause(err, "Its rows are stored under the columns that it had at first.");
    error_hint(err, "Put message.key.columns back, or create the connector anew and have Debezium "
                    "take a snapshot.");
    return false;
}

/* The caller has found each of the key's names among the fields. */
static bool place_key(const struct table_facts *facts, const struct column_request *request,
                      const struct layout *layout, struct column_list *out, struct error *err)
{
    struct column_list old = facts->schema.primary_key;
    size_t *columns = arena_alloc(request->scratch, request->key.count, sizeof *columns);
    bool is_same = !old.count || old.count == request->key.count;

    for (size_t i = 0; is_same && i < request->key.count; i++) {
        columns[i] = (size_t)(event_find_field(request->fields, request->field_count,
                                               request->key.items[i], 0) -
                              request->fields);
        is_same = !old.count || facts->columns[old.columns[i]].id == layout->facts[columns[i]].id;
    }
    *out = (struct column_list){columns, request->key.count};
    return is_same || refuse_other_key(&facts->schema, err);
}

bool columns_check_key(const struct ingest_table *table, struct weir_list key, struct error *err)
{
    const struct table_schema *schema = &table->facts.schema;
    bool is_same = key.count == schema->primary_key.count;

    for (size_t i = 0; is_same && i < key.count; i++) {
        is_same =
            strcasecmp(key.items[i], schema->columns[schema->primary_key.columns[i]].name) == 0;
    }
    return is_same || refuse_other_key(schema, err);
}

/* An event from before the last change, or a `before` with only the key, says nothing new. */
static bool is_authority(const struct table_facts *facts, const struct event *event)
{
    return !facts->schema.column_count ||
           (event->kind != EVENT_DELETE &&
            (position_compare(&event->position, &facts->shaped_at) >= 0 ||
             event->position.time_ms > facts->shaped_at.time_ms));
}

bool columns_follow(struct ingest_table *table, const struct column_request *request,
                    struct error *err)
{
    struct table_facts *facts = &table->facts;
    size_t count = request->field_count;

    if (is_unchanged(facts, request) || !is_authority(facts, request->event)) {
        return true;
    }
    struct layout layout = {arena_alloc(request->scratch, count, sizeof *layout.columns),
                            arena_alloc(request->scratch, count, sizeof *layout.facts), count,
                            facts->last_column_id};
    struct column_list key;
    struct buffer encoded = {0};

    if (!lay_out(facts, request, &layout, err) || !place_key(facts, request, &layout, &key, err)) {
        return false;
    }
    if (facts->schema.column_count) {
        logger_write(LOGGER_INFO, "the columns of ingested table \"%s.%s\" have changed",
                     facts->schema.schema, facts->schema.name);
    }
    facts->schema.columns = layout.columns;
    facts->schema.column_count = count;
    facts->schema.identity = facts->schema.primary_key = key;
    facts->columns = layout.facts;
    facts->last_column_id = layout.last_id;
    facts->shaped_at = request->event->position;
    table->must_reload = true;

    /* That copies it all out of the scratch memory. */
    table_encode_facts(table, &encoded);

    bool is_copied = table_decode_facts(table, buffer_slice(&encoded), err);

    buffer_free(&encoded);
    return is_copied;
}
