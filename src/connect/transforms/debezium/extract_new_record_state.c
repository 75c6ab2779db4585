/* ExtractNewRecordState: replaces a change event with the row that it leaves. */
#include <stdlib.h>

#include "base/text.h"
#include "connect/transforms/debezium/envelope.h"

struct extract_config {
    const char *mode;
    const char *old_delete_mode;
    const char *old_drop_tombstones;
    const char *route_field;
    const char *field_prefix;
    struct weir_list fields;
    const char *header_prefix;
    struct weir_list headers;
    const char *drop_header;
    bool drops_from_key;
    bool keeps_required;
    bool use_defaults;
};

enum delete_handling {
    DELETE_DROPPED,
    DELETE_AS_NULL, /* The value is null, and keeps the row's schema. */
    DELETE_AS_TOMBSTONE,
    DELETE_REWRITTEN,
};

/* A field of the envelope that the user wants beside the row. */
struct reference {
    const char *parent; /* NULL for the envelope itself. */
    const char *field;
    const char *name;
};

struct extract {
    const struct extract_config *config;
    enum delete_handling deletes;
    bool keeps_tombstones;
    struct reference *fields;
    struct reference *headers;
    struct arena arena;
};

/* Where a reference is in one schema of envelopes. */
struct place {
    const struct reference *reference;
    const struct weir_schema *schema;
    size_t parent; /* NO_FIELD if there is none. */
    size_t index;
    bool is_in_parent;
};

struct places {
    struct place *items;
    size_t count;
};

enum side {
    SIDE_BEFORE,
    SIDE_AFTER,
    SIDE_COUNT
};

/* What is worked out once for each schema of envelopes. It is kept. */
struct envelope_plan {
    size_t sides[SIDE_COUNT];
    const struct weir_schema *results[SIDE_COUNT]; /* NULL until such a row is met. */
    struct places fields;
    struct places headers;
};

#define FIELD(name) offsetof(struct extract_config, name)

static const struct weir_option options[] = {
    {.name = "delete.tombstone.handling.mode",
     .type = WEIR_CHOICE,
     .offset = FIELD(mode),
     .choices = (const char *const[]){"tombstone", "delete-to-tombstone", "drop", "rewrite",
                                      "rewrite-with-tombstone", NULL},
     .doc = "What becomes of a delete and its tombstone. Unless one of the two older keys is set, "
            "the default is tombstone."},
    {.name = "delete.handling.mode",
     .type = WEIR_CHOICE,
     .offset = FIELD(old_delete_mode),
     .choices = (const char *const[]){"drop", "rewrite", "none", NULL},
     .doc = "The older key for deletes. With drop.tombstones alone, they are dropped."},
    {.name = "drop.tombstones",
     .type = WEIR_CHOICE,
     .offset = FIELD(old_drop_tombstones),
     .choices = (const char *const[]){"true", "false", NULL},
     .doc = "The older key for tombstones. With delete.handling.mode alone, they are dropped."},
    {.name = "route.by.field",
     .type = WEIR_STRING,
     .offset = FIELD(route_field),
     .default_value = "",
     .doc = "A column whose text, unless it is blank, becomes the topic."},
    {.name = "add.fields.prefix",
     .type = WEIR_STRING,
     .offset = FIELD(field_prefix),
     .default_value = "__",
     .doc = "What the names of added fields begin with."},
    {.name = "add.fields",
     .type = WEIR_LIST,
     .offset = FIELD(fields),
     .default_value = "",
     .doc = "Fields of the envelope to add to the row, such as op,table,source.ts_ms:when."},
    {.name = "add.headers.prefix",
     .type = WEIR_STRING,
     .offset = FIELD(header_prefix),
     .default_value = "__",
     .doc = "What the names of added headers begin with."},
    {.name = "add.headers",
     .type = WEIR_LIST,
     .offset = FIELD(headers),
     .default_value = "",
     .doc = "Fields of the envelope to add as headers, written as in add.fields."},
    {.name = "drop.fields.header.name",
     .type = WEIR_STRING,
     .offset = FIELD(drop_header),
     .doc = "A header that holds an array of the names of fields to remove."},
    {.name = "drop.fields.from.key",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(drops_from_key),
     .default_value = "false",
     .doc = "Whether those fields leave the key too."},
    {.name = "drop.fields.keep.schema.compatible",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(keeps_required),
     .default_value = "true",
     .doc = "Whether only optional fields may be removed."},
    USE_DEFAULTS_OPTION(struct extract_config),
    {.name = "operation.header", .type = WEIR_REFUSED, .doc = "Use add.headers=op."},
    {.name = "add.source.fields", .type = WEIR_REFUSED, .doc = "Use add.fields."},
    {0},
};

static bool is(const char *text, const char *word)
{
    return text && strcmp(text, word) == 0;
}

static const char *parent_of(const char *field)
{
    if (is(field, "op") || is(field, "ts_ms") || is(field, "ts_us") || is(field, "ts_ns")) {
        return NULL;
    }
    if (is(field, "id") || is(field, "total_order") || is(field, "data_collection_order")) {
        return "transaction";
    }
    return "source";
}

static bool parse_references(struct arena *arena, struct weir_list list, const char *prefix,
                             struct reference **out, struct weir_error *err)
{
    *out = arena_alloc(arena, list.count + 1, sizeof **out);
    for (size_t i = 0; i < list.count; i++) {
        struct reference *reference = &(*out)[i];
        struct slice parts[2];
        size_t count = option_split_pair(list.items[i], parts);
        char *path = arena_text(arena, parts[0]);
        char *dot = strchr(path, '.');

        if (count > 2) {
            return FAIL_AS(err, ARGUMENT_EXCEPTION, "Unexpected field name: %s", list.items[i]);
        }
        if (dot) {
            *dot = '\0';
            dot[1 + strcspn(dot + 1, ".")] = '\0';
        }
        reference->field = dot ? dot + 1 : path;
        reference->parent = dot ? path : parent_of(path);
        if (count == 2) {
            reference->name = arena_printf(arena, "%s%.*s", prefix, SLICE_ARGUMENTS(parts[1]));
        } else {
            reference->name = dot ? arena_printf(arena, "%s%s_%s", prefix, path, reference->field)
                                  : arena_printf(arena, "%s%s", prefix, path);
        }
    }
    return true;
}

static void choose_handling(struct extract *extract)
{
    const struct extract_config *config = extract->config;
    const char *mode = config->mode;

    if (!mode && (config->old_delete_mode || config->old_drop_tombstones)) {
        mode = config->old_delete_mode ? config->old_delete_mode : "drop";
        extract->keeps_tombstones = is(config->old_drop_tombstones, "false");
    } else {
        extract->keeps_tombstones = is(mode, "rewrite-with-tombstone");
    }
    if (is(mode, "drop")) {
        extract->deletes = DELETE_DROPPED;
    } else if (is(mode, "delete-to-tombstone")) {
        extract->deletes = DELETE_AS_TOMBSTONE;
    } else if (is(mode, "rewrite") || is(mode, "rewrite-with-tombstone")) {
        extract->deletes = DELETE_REWRITTEN;
    } else {
        extract->deletes = DELETE_AS_NULL;
    }
}

static void close_extract(void *transform)
{
    arena_free(&((struct extract *)transform)->arena);
    free(transform);
}

static void *open_extract(const void *config, struct weir_error *err)
{
    const struct extract_config *wanted = config;
    struct extract *extract = memory_alloc(1, sizeof *extract);

    extract->config = wanted;
    choose_handling(extract);
    if (!parse_references(&extract->arena, wanted->fields, wanted->field_prefix, &extract->fields,
                          err) ||
        !parse_references(&extract->arena, wanted->headers, wanted->header_prefix,
                          &extract->headers, err)) {
        close_extract(extract);
        return NULL;
    }
    return extract;
}

/* A field that its parent lacks is looked for in the envelope, and otherwise left out. */
static bool locate(const struct reference *references, size_t count, const struct operand *operand,
                   struct places *out)
{
    struct weir_workspace *workspace = operand->workspace;
    const struct weir_schema *envelope = operand->datum->structure.schema;

    out->items = workspace->allocate_kept(workspace, count + 1, sizeof *out->items);
    for (const struct reference *reference = references; reference->name; reference++) {
        struct place place = {.reference = reference, .parent = NO_FIELD, .index = NO_FIELD};
        const struct weir_schema *holder = envelope;

        if (reference->parent) {
            place.parent = schema_find_field(envelope, slice_of(reference->parent));
            if (place.parent == NO_FIELD ||
                envelope->fields[place.parent].schema->type != WEIR_DATUM_STRUCT) {
                return FAIL_DATA(operand->err, "The change event has no struct named %s",
                                 reference->parent);
            }
            holder = envelope->fields[place.parent].schema;
            place.index = schema_find_field(holder, slice_of(reference->field));
            place.is_in_parent = place.index != NO_FIELD;
        }
        if (!place.is_in_parent) {
            holder = envelope;
            place.index = schema_find_field(holder, slice_of(reference->field));
        }
        if (place.index != NO_FIELD) {
            struct weir_schema draft = *holder->fields[place.index].schema;

            draft.optional = true;
            draft.default_value = DATUM_NULL;
            place.schema = workspace->keep_schema(workspace, &draft);
            out->items[out->count++] = place;
        }
    }
    return true;
}

static struct weir_datum value_at(const struct place *place, const struct weir_datum *envelope)
{
    const struct weir_datum *parent =
        place->parent == NO_FIELD ? envelope : datum_field(envelope, place->parent, false);

    if (datum_is_null(parent)) {
        return DATUM_NULL;
    }
    return *datum_field(place->is_in_parent ? parent : envelope, place->index, false);
}

static struct envelope_plan *plan_for(const struct extract *extract, const struct operand *operand)
{
    const struct weir_schema *envelope = operand->datum->structure.schema;
    void **slot = operand_memo(operand, extract, envelope);

    if (*slot) {
        return *slot;
    }
    struct envelope_plan *plan =
        operand->workspace->allocate_kept(operand->workspace, 1, sizeof *plan);

    for (enum side side = SIDE_BEFORE; side < SIDE_COUNT; side++) {
        const char *name = side == SIDE_AFTER ? "after" : "before";

        plan->sides[side] = schema_find_field(envelope, slice_of(name));
        if (plan->sides[side] == NO_FIELD) {
            failure_set(operand->err, ARGUMENT_EXCEPTION, "Unknown field: %s", name);
            return NULL;
        }
    }
    if (locate(extract->fields, extract->config->fields.count, operand, &plan->fields) &&
        locate(extract->headers, extract->config->headers.count, operand, &plan->headers)) {
        *slot = plan;
    }
    return *slot;
}

static const struct weir_schema *widen_schema(const struct extract *extract,
                                              const struct envelope_plan *plan,
                                              const struct weir_schema *row,
                                              const struct operand *operand)
{
    struct reshape_draft draft = {.schema = schema_draft_like(row, WEIR_DATUM_STRUCT),
                                  .operand = operand};
    const struct reshape_step added = {NO_FIELD, 0};

    for (size_t i = 0; i < row->field_count; i++) {
        reshape_keep(&draft, row, i, 0);
    }
    if (extract->deletes == DELETE_REWRITTEN) {
        reshape_add(&draft, "__deleted",
                    schema_of_type(operand->workspace, WEIR_DATUM_STRING, true), added);
    }
    for (size_t i = 0; i < plan->fields.count; i++) {
        reshape_add(&draft, plan->fields.items[i].reference->name, plan->fields.items[i].schema,
                    added);
    }
    return schema_build(operand->workspace, &draft.schema, operand->err);
}

/* Replaces the envelope with one of its rows, and the added fields. */
static bool unwrap(const struct extract *extract, struct envelope_plan *plan, enum side side,
                   const struct weir_datum *row, const struct operand *operand)
{
    const struct weir_schema *input = row->structure.schema;
    bool is_rewritten = extract->deletes == DELETE_REWRITTEN;

    if (!plan->results[side]) {
        plan->results[side] = widen_schema(extract, plan, input, operand);
    }
    const struct weir_schema *result = plan->results[side];
    const struct weir_datum *fields = row->structure.fields;

    if (!result) {
        return false;
    }
    if (result->field_count > input->field_count) {
        struct weir_datum *next = operand_allocate(operand, result->field_count, sizeof *next);

        fields = next;
        for (size_t i = 0; i < input->field_count; i++) {
            *next++ = *datum_field(row, i, is_rewritten && extract->config->use_defaults);
        }
        if (is_rewritten) {
            *next++ = datum_string(slice_of(side == SIDE_BEFORE ? "true" : "false"));
        }
        for (size_t i = 0; i < plan->fields.count; i++) {
            *next++ = value_at(&plan->fields.items[i], operand->datum);
        }
    }
    *operand->schema = result;
    *operand->datum = datum_struct(result, fields);
    return true;
}

/* A null column routes by its default only once a rewrite has put that in a new row. */
static bool route(const struct extract *extract, const struct weir_datum *row, bool is_delete,
                  const struct operand *operand)
{
    const char *column = extract->config->route_field;
    size_t index =
        column[0] ? schema_find_field(row->structure.schema, slice_of(column)) : NO_FIELD;
    bool use_defaults =
        extract->config->use_defaults && extract->deletes == DELETE_REWRITTEN && !is_delete;
    struct weir_datum topic = DATUM_NULL;

    if (index != NO_FIELD && datum_is_null(datum_field(row, index, use_defaults))) {
        return true;
    }
    if (column[0] && !envelope_get_topic(row, column, &topic, operand->err)) {
        return false;
    }
    if (!datum_is_null(&topic) && text_trim(datum_slice(&topic)).length) {
        operand->record->topic = datum_copy_text(operand->workspace, datum_slice(&topic)).data;
    }
    return true;
}

static bool is_listed(const struct weir_datum *names, const char *name)
{
    for (size_t i = 0; i < names->array.count; i++) {
        const struct weir_datum *item = &names->array.items[i];

        if (item->type == WEIR_DATUM_STRING && slice_equal(datum_slice(item), slice_of(name))) {
            return true;
        }
    }
    return false;
}

/* It spares the last `spared` fields. Each record has its own list, so nothing is planned. */
static bool drop_from(const struct extract *extract, const struct weir_datum *names, size_t spared,
                      const struct weir_schema **schema, struct weir_datum *datum,
                      const struct operand *operand)
{
    if (datum->type != WEIR_DATUM_STRUCT) {
        return true;
    }
    const struct weir_schema *input = datum->structure.schema;
    bool keeps_required = extract->config->keeps_required;
    struct weir_datum *fields = operand_allocate(operand, input->field_count + 1, sizeof *fields);
    struct reshape_draft draft = {.schema = schema_draft_like(input, WEIR_DATUM_STRUCT),
                                  .operand = operand};

    for (size_t i = 0; i < input->field_count; i++) {
        if (i + spared >= input->field_count || !is_listed(names, input->fields[i].name) ||
            (keeps_required && !input->fields[i].schema->optional)) {
            fields[draft.schema.field_count] = *datum_field(datum, i, true);
            reshape_keep(&draft, input, i, 0);
        }
    }
    if (keeps_required && draft.schema.field_count == input->field_count) {
        return true;
    }
    *schema = schema_build(operand->workspace, &draft.schema, operand->err);
    *datum = datum_struct(*schema, fields);
    return *schema != NULL;
}

static bool drop_fields(const struct extract *extract, size_t spared, const struct operand *operand)
{
    struct weir_record *record = operand->record;
    const char *wanted = extract->config->drop_header;
    const struct weir_datum *names = NULL;

    for (size_t i = 0; wanted && !names && i < record->header_count; i++) {
        names = is(record->headers[i].name, wanted) ? &record->headers[i].value : NULL;
    }
    if (!names || datum_is_null(names)) {
        return true;
    }
    if (names->type != WEIR_DATUM_ARRAY) {
        return FAIL_AS(operand->err, CLASS_CAST_EXCEPTION, "The header %s holds no array", wanted);
    }
    return !names->array.count ||
           ((!extract->config->drops_from_key ||
             drop_from(extract, names, 0, &record->key_schema, &record->key, operand)) &&
            drop_from(extract, names, spared, operand->schema, operand->datum, operand));
}

static enum weir_verdict pass_tombstone(const struct extract *extract,
                                        const struct operand *operand)
{
    if (!extract->keeps_tombstones) {
        return WEIR_DROP;
    }
    for (const struct reference *reference = extract->headers; reference->name; reference++) {
        if (is(reference->field, "op")) {
            *record_add_headers(operand->record, 1, operand->workspace) = (struct weir_header){
                reference->name, schema_of_type(operand->workspace, WEIR_DATUM_STRING, false),
                datum_string(slice_of("d"))};
        }
    }
    return WEIR_KEEP;
}

static void add_headers(const struct places *places, const struct operand *operand)
{
    if (!places->count) {
        return;
    }
    struct weir_header *headers =
        record_add_headers(operand->record, places->count, operand->workspace);

    for (size_t i = 0; i < places->count; i++) {
        const struct place *place = &places->items[i];

        headers[i] = (struct weir_header){place->reference->name, place->schema,
                                          value_at(place, operand->datum)};
    }
}

static enum weir_verdict flatten(const struct extract *extract, struct envelope_plan *plan,
                                 const struct operand *operand)
{
    const struct weir_datum *envelope = operand->datum;
    bool use_defaults = extract->config->use_defaults;
    bool is_delete = datum_is_null(datum_field(envelope, plan->sides[SIDE_AFTER], use_defaults));
    enum side side = is_delete ? SIDE_BEFORE : SIDE_AFTER;
    const struct weir_datum *row = datum_field(envelope, plan->sides[side], use_defaults);

    /* A truncate has neither row. */
    if (datum_is_null(row) || (is_delete && extract->deletes == DELETE_DROPPED)) {
        return WEIR_DROP;
    }
    if (row->type != WEIR_DATUM_STRUCT) {
        failure_set(operand->err, DATA_EXCEPTION, "The change event's row is a %s, and no struct",
                    datum_class_name(row));
        return WEIR_FAIL;
    }
    add_headers(&plan->headers, operand);
    if (!route(extract, row, is_delete, operand)) {
        return WEIR_FAIL;
    }
    if (is_delete && extract->deletes != DELETE_REWRITTEN) {
        *operand->schema = extract->deletes == DELETE_AS_NULL
                               ? envelope->structure.schema->fields[plan->sides[SIDE_AFTER]].schema
                               : NULL;
        *operand->datum = DATUM_NULL;
    } else if (!unwrap(extract, plan, side, row, operand)) {
        return WEIR_FAIL;
    }
    /* Debezium adds a delete's fields only after it has dropped any. */
    return drop_fields(extract, is_delete ? plan->fields.count : 0, operand) ? WEIR_KEEP
                                                                             : WEIR_FAIL;
}

static enum weir_verdict apply(void *transform, struct weir_record *record,
                               struct weir_workspace *workspace, struct weir_error *err)
{
    struct operand operand = {&record->value_schema, &record->value, record, workspace, err};

    if (datum_is_null(&record->value)) {
        return pass_tombstone(transform, &operand);
    }
    if (!envelope_is_in(record)) {
        return WEIR_KEEP;
    }
    struct envelope_plan *plan = plan_for(transform, &operand);

    return plan ? flatten(transform, plan, &operand) : WEIR_FAIL;
}

const struct weir_transform extract_new_record_state = {
    .about =
        DEBEZIUM_TRANSFORM_CLASS("ExtractNewRecordState", options, sizeof(struct extract_config)),
    .open = open_extract,
    .apply = apply,
    .close = close_extract,
};
