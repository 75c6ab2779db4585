#include "connect/ingest/event.h"

#include <strings.h>

#include "base/map.h"

static bool is(struct slice text, const char *word)
{
    return slice_equal(text, slice_of(word));
}

static const struct json_node *member_of(const struct json_node *object, const char *name,
                                         enum json_kind kind)
{
    const struct json_node *member = object ? json_node_member(object, name) : NULL;

    return member && member->kind == kind ? member : NULL;
}

struct slice event_text(const struct json_node *object, const char *name)
{
    const struct json_node *member = object ? json_node_member(object, name) : NULL;

    return member && member->kind != JSON_KIND_NULL ? member->text : slice_of("");
}

/* Returns the payload, which is the root itself if that has no schema. */
static const struct json_node *unwrap(const struct json_node *root, const struct json_node **schema)
{
    const struct json_node *payload = json_node_member(root, "payload");
    bool is_wrapped = payload && root->count == 2 && json_node_member(root, "schema");

    *schema = is_wrapped ? member_of(root, "schema", JSON_KIND_OBJECT) : NULL;
    return is_wrapped ? payload : root;
}

struct event_row event_read_key(const struct json_node *root)
{
    const struct json_node *schema;
    const struct json_node *key = unwrap(root, &schema);

    return (struct event_row){
        key->kind == JSON_KIND_OBJECT && key->count <= EVENT_MOST_COLUMNS ? key : NULL,
        member_of(schema, "fields", JSON_KIND_ARRAY)};
}

/* The schema of that name, looked for from `*next` on, and then from the start. */
static const struct json_node *find_schema(const struct json_node *schemas, struct slice name,
                                           const struct json_node **next)
{
    for (size_t i = 0; schemas && i < schemas->count && i < EVENT_MOST_COLUMNS; i++) {
        const struct json_node *schema =
            *next && *next < json_node_next(schemas) ? *next : schemas + 1;

        *next = json_node_next(schema);
        if (slice_equal(event_text(schema, "field"), name)) {
            return schema;
        }
    }
    return NULL;
}

static bool read_row(const struct json_node *envelope, const struct json_node *schema,
                     const char *name, struct event_row *out, struct error *err)
{
    const struct json_node *row = json_node_member(envelope, name);
    const struct json_node *next = NULL;
    const struct json_node *row_schema =
        find_schema(member_of(schema, "fields", JSON_KIND_ARRAY), slice_of(name), &next);

    if (!row || row->kind == JSON_KIND_NULL) {
        return true;
    }
    if (row->kind != JSON_KIND_OBJECT) {
        error_set(err, ERROR_INVALID, "its \"%s\" is not an object", name);
        error_cause(err, "Weir takes the events of Debezium's relational connectors.");
        return false;
    }
    if (row->count > EVENT_MOST_COLUMNS) {
        error_set(err, ERROR_INVALID, "its \"%s\" has more than %d columns", name,
                  EVENT_MOST_COLUMNS);
        return false;
    }
    *out = (struct event_row){row, member_of(row_schema, "fields", JSON_KIND_ARRAY)};
    return true;
}

static bool is_side_event(const struct json_node *envelope)
{
    static const char *const marks[] = {"ddl", "tableChanges", "aggregate_type"};
    struct slice status = event_text(envelope, "status");

    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (json_node_member(envelope, marks[i])) {
            return true;
        }
    }
    return (envelope->count == 1 && json_node_member(envelope, "ts_ms")) ||
           ((is(status, "BEGIN") || is(status, "END")) && json_node_member(envelope, "id"));
}

static bool refuse_stranger(const struct json_node *envelope, struct error *err)
{
    error_set(err, ERROR_INVALID, "it is not one of Debezium's change events");
    error_cause(err, envelope->kind == JSON_KIND_OBJECT ? "It has no \"op\"."
                                                        : "It is not a JSON object.");
    error_hint(err, "Send whole envelopes, from JsonConverter and with no ExtractNewRecordState.");
    return false;
}

static void read_source(const struct json_node *source, struct event *event)
{
    struct slice snapshot = event_text(source, "snapshot");

    event->connector = event_text(source, "connector");
    event->database = event_text(source, "db");
    event->schema = event_text(source, "schema");
    event->schema = event->schema.length ? event->schema : event->database;
    event->table = event_text(source, "table");
    event->begins_snapshot = slice_starts_with(snapshot, slice_of("first"));
    event->ends_snapshot = slice_starts_with(snapshot, slice_of("last"));
    if (event->kind == EVENT_READ &&
        (is(snapshot, "incremental") || event->position.kind == POSITION_NONE)) {
        /* Its time in `source` is not a commit's, so it does not compare with those. */
        event->kind = EVENT_WRITE;
        event->position.time_ms = 0;
    }
}

static bool read_operation(struct slice operation, struct event *event, struct error *err)
{
    const char *missing = NULL;

    if (is(operation, "c") || is(operation, "u") || is(operation, "r")) {
        event->kind = is(operation, "r") ? EVENT_READ : EVENT_WRITE;
        missing = event->after.values ? NULL : "after";
    } else if (is(operation, "d")) {
        event->kind = EVENT_DELETE;
        event->after = (struct event_row){0};
        missing = event->before.values ? NULL : "before";
    } else if (is(operation, "t")) {
        event->kind = EVENT_TRUNCATE;
    } else if (!is(operation, "m")) {
        error_set(err, ERROR_INVALID, "its \"op\" is none of c, u, d, r, t and m");
        return false;
    }
    if (missing) {
        error_set(err, ERROR_INVALID, "its \"op\" is \"%c\", but it has no \"%s\"",
                  operation.data[0], missing);
    }
    return !missing;
}

static uint32_t hash_of(struct event_row row)
{
    return row.values ? (uint32_t)map_hash(row.values->text) : 0;
}

bool event_read(const struct json_node *root, struct event *out, struct error *err)
{
    const struct json_node *schema;
    const struct json_node *envelope = unwrap(root, &schema);
    const struct json_node *operation = member_of(envelope, "op", JSON_KIND_STRING);

    *out = (struct event){.kind = envelope->kind == JSON_KIND_NULL ? EVENT_TOMBSTONE : EVENT_OTHER};
    if (!operation) {
        return out->kind == EVENT_TOMBSTONE || is_side_event(envelope) ||
               refuse_stranger(envelope, err);
    }
    if (!read_row(envelope, schema, "before", &out->before, err) ||
        !read_row(envelope, schema, "after", &out->after, err) ||
        !read_operation(operation->text, out, err)) {
        return false;
    }
    out->position = position_of_envelope(envelope);
    out->digest = hash_of(out->before) * 31 + hash_of(out->after);
    read_source(member_of(envelope, "source", JSON_KIND_OBJECT), out);
    return true;
}

struct event_field *event_list_fields(struct event_row row, struct arena *arena, size_t *count)
{
    *count = row.values ? row.values->count : 0;

    struct event_field *fields = arena_alloc(arena, *count + 1, sizeof *fields);
    const struct json_node *name = row.values ? row.values + 1 : NULL;
    const struct json_node *next = NULL;

    for (size_t i = 0; i < *count; i++, name = json_node_next(name + 1)) {
        fields[i] =
            (struct event_field){name->text, name + 1, find_schema(row.schemas, name->text, &next)};
    }
    return fields;
}

const struct event_field *event_find_field(const struct event_field *fields, size_t count,
                                           const char *name, size_t guess)
{
    struct slice wanted = slice_of(name);
    const struct event_field *similar = NULL;

    for (size_t i = 0; i < count; i++) {
        const struct event_field *field = &fields[(guess + i) % count];

        if (slice_equal(field->name, wanted)) {
            return field;
        }
        if (!similar && field->name.length == wanted.length &&
            strncasecmp(field->name.data, name, wanted.length) == 0) {
            similar = field;
        }
    }
    return similar;
}
