/* Runs cases through Weir's converters and transforms. test_records.py describes the formats. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/options.h"
#include "connect/config/key_definition.h"
#include "connect/converter.h"
#include "connect/transforms/transforms.h"
#include "data/binary.h"
#include "format/record/kept_schema.h"
#include "format/record/workspace.h"

enum {
    MOST_STEPS = 8,
    RECORDS_PER_BATCH = 3
};

struct opened {
    const struct converter *converter;
    const struct weir_transform *transform;
    const struct weir_predicate *predicate;
    void *state;
};

struct run {
    struct arena arena;
    struct weir_workspace *workspace;
    struct opened reader;
    struct opened writer;
    struct opened steps[MOST_STEPS];
    size_t step_count;
    bool shows;
    struct weir_error err;
};

static const char *text_at(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

static int64_t integer_at(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static enum weir_datum_type type_named(const char *name)
{
    enum weir_datum_type type = WEIR_DATUM_NULL;

    while (strcmp(datum_type_name(type), name) != 0) {
        type++;
    }
    return type;
}

static void decode_hex(const json_t *hex, char *out)
{
    const char *text = json_string_value(hex);

    for (size_t i = 0; text[2 * i]; i++) {
        out[i] = (char)(binary_hex_digit(text[2 * i]) * 16 + binary_hex_digit(text[2 * i + 1]));
    }
}

static struct weir_datum make_value(struct arena *arena, const json_t *node,
                                    const struct weir_schema *schema);

static void make_container(struct arena *arena, const json_t *body,
                           const struct weir_schema *schema, struct weir_datum *datum)
{
    static const struct weir_schema none;
    size_t count = json_array_size(body);
    struct weir_datum *items = arena_alloc(arena, count, sizeof *items);
    struct weir_entry *entries = arena_alloc(arena, count, sizeof *entries);

    schema = schema ? schema : &none;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(body, i);

        if (datum->type == WEIR_DATUM_MAP) {
            entries[i].key = make_value(arena, json_array_get(item, 0), schema->keys);
            entries[i].value = make_value(arena, json_array_get(item, 1), schema->values);
        } else {
            items[i] =
                make_value(arena, item, schema->fields ? schema->fields[i].schema : schema->values);
        }
    }
    *datum = datum->type == WEIR_DATUM_MAP     ? datum_map(entries, count)
             : datum->type == WEIR_DATUM_ARRAY ? datum_array(items, count)
                                               : datum_struct(schema, items);
}

static struct weir_datum make_value(struct arena *arena, const json_t *node,
                                    const struct weir_schema *schema)
{
    if (json_is_null(node)) {
        return DATUM_NULL;
    }
    const json_t *body = json_array_get(node, 1);
    /* A real comes as its bits. */
    struct weir_datum datum = {.type = type_named(json_string_value(json_array_get(node, 0))),
                               .scale = (int32_t)json_integer_value(json_array_get(node, 2)),
                               .integer = json_integer_value(body)};

    if (datum.type == WEIR_DATUM_BOOLEAN) {
        datum.boolean = json_is_true(body);
    } else if (datum.type == WEIR_DATUM_STRING) {
        datum.bytes = (struct weir_bytes){json_string_value(body), json_string_length(body)};
    } else if (json_is_string(body)) {
        char *bytes = arena_bytes(arena, json_string_length(body) / 2);

        decode_hex(body, bytes);
        datum.bytes = (struct weir_bytes){bytes, json_string_length(body) / 2};
    } else if (json_is_array(body)) {
        make_container(arena, body, schema, &datum);
    }
    return datum;
}

static const struct weir_schema *make_schema(struct arena *arena, const json_t *node)
{
    if (json_is_null(node)) {
        return NULL;
    }
    const json_t *given_fields = json_object_get(node, "fields");
    const json_t *given_parameters = json_object_get(node, "parameters");
    struct weir_schema *schema = arena_alloc(arena, 1, sizeof *schema);
    struct weir_field *fields = arena_alloc(arena, json_array_size(given_fields), sizeof *fields);
    struct weir_parameter *parameters =
        arena_alloc(arena, json_array_size(given_parameters), sizeof *parameters);
    size_t i;
    json_t *pair;

    json_array_foreach (given_fields, i, pair) {
        fields[i].name = json_string_value(json_array_get(pair, 0));
        fields[i].schema = make_schema(arena, json_array_get(pair, 1));
    }
    json_array_foreach (given_parameters, i, pair) {
        parameters[i].name = json_string_value(json_array_get(pair, 0));
        parameters[i].value = json_string_value(json_array_get(pair, 1));
    }
    *schema = (struct weir_schema){
        .type = type_named(text_at(node, "type")),
        .optional = json_is_true(json_object_get(node, "optional")),
        .has_version = json_is_integer(json_object_get(node, "version")),
        .version = (int32_t)integer_at(node, "version"),
        .name = text_at(node, "name"),
        .doc = text_at(node, "doc"),
        .parameters = parameters,
        .parameter_count = json_array_size(given_parameters),
        .keys = make_schema(arena, json_object_get(node, "keys")),
        .values = make_schema(arena, json_object_get(node, "values")),
        .fields = json_array_size(given_fields) ? fields : NULL,
        .field_count = json_array_size(given_fields),
    };
    schema->default_value = make_value(arena, json_object_get(node, "default"), schema);
    return schema;
}

static void make_typed(struct arena *arena, const json_t *pair, const struct weir_schema **schema,
                       struct weir_datum *datum)
{
    *schema = make_schema(arena, json_array_get(pair, 0));
    *datum = make_value(arena, json_array_get(pair, 1), *schema);
}

static json_t *show_hex(struct slice bytes)
{
    struct buffer text = {0};

    bytea_print(bytes, &text);
    json_t *hex = json_string(buffer_text(&text) + strlen("\\x"));

    buffer_free(&text);
    return hex;
}

static json_t *show_value(const struct weir_datum *datum);

static json_t *show_container(const struct weir_datum *datum)
{
    json_t *items = json_array();
    bool is_struct = datum->type == WEIR_DATUM_STRUCT;
    size_t count = is_struct ? datum->structure.schema->field_count : datum->array.count;

    for (size_t i = 0; i < count; i++) {
        json_array_append_new(items, datum->type == WEIR_DATUM_MAP
                                         ? json_pack("[oo]", show_value(&datum->map.entries[i].key),
                                                     show_value(&datum->map.entries[i].value))
                                         : show_value(&datum->array.items[i]));
    }
    return items;
}

static json_t *show_value(const struct weir_datum *datum)
{
    const char *type = datum_type_name(datum->type);
    bool is_nan = datum_type_is_real(datum->type) && isnan(datum->real);

    switch (datum->type) {
    case WEIR_DATUM_NULL:
        return json_null();
    case WEIR_DATUM_BOOLEAN:
        return json_pack("[sb]", type, datum->boolean);
    case WEIR_DATUM_STRING:
        return json_pack("[ss%]", type, datum->bytes.data, datum->bytes.length);
    case WEIR_DATUM_BYTES:
        return json_pack("[so]", type, show_hex(datum_slice(datum)));
    case WEIR_DATUM_DECIMAL:
        return json_pack("[soi]", type, show_hex(datum_slice(datum)), datum->scale);
    case WEIR_DATUM_ARRAY:
    case WEIR_DATUM_MAP:
    case WEIR_DATUM_STRUCT:
        return json_pack("[so]", type, show_container(datum));
    default:
        return json_pack("[sI]", type,
                         (json_int_t)(is_nan ? datum_real(datum->type, NAN) : *datum).integer);
    }
}

static json_t *show_schema(const struct weir_schema *schema)
{
    if (!schema) {
        return json_null();
    }
    json_t *parameters = json_array();
    json_t *fields = json_array();

    for (size_t i = 0; i < schema->parameter_count; i++) {
        json_array_append_new(
            parameters, json_pack("[ss]", schema->parameters[i].name, schema->parameters[i].value));
    }
    for (size_t i = 0; i < schema->field_count; i++) {
        json_array_append_new(fields, json_pack("[so]", schema->fields[i].name,
                                                show_schema(schema->fields[i].schema)));
    }
    return json_pack("[sbs?os?ooooo]", datum_type_name(schema->type), schema->optional,
                     schema->name,
                     schema->has_version ? json_integer(schema->version) : json_null(), schema->doc,
                     parameters, show_value(&schema->default_value), show_schema(schema->keys),
                     show_schema(schema->values), fields);
}

static json_t *show_failure(json_t *stage, const struct weir_error *err)
{
    return json_pack("[soss]", "failed", stage, err->exception, err->message);
}

static const struct weir_class *find_class(const char *name, struct opened *out)
{
    for (size_t i = 0; (out->converter = builtin_converters[i]); i++) {
        if (strcmp(out->converter->about.name, name) == 0) {
            return &out->converter->about;
        }
    }
    for (size_t i = 0; (out->transform = builtin_transforms[i]); i++) {
        if (strcmp(out->transform->about.name, name) == 0) {
            return &out->transform->about;
        }
    }
    for (size_t i = 0; (out->predicate = builtin_predicates[i]); i++) {
        if (strcmp(out->predicate->about.name, name) == 0) {
            return &out->predicate->about;
        }
    }
    abort();
}

static bool open_class(struct run *run, const json_t *node, struct opened *out)
{
    static const struct weir_option no_options[1];
    const struct weir_class *about = find_class(text_at(node, "class"), out);
    void *config = arena_alloc(&run->arena, 1, about->config_size);
    struct error problem;

    if (!options_apply(about->options ? about->options : no_options,
                       json_object_get(node, "config"), config, &run->arena, &problem)) {
        return FAIL_AS(&run->err, CONFIG_EXCEPTION, "%s", problem.message);
    }
    if (out->converter) {
        char role = text_at(node, "role")[0];

        out->state = out->converter->open(config,
                                          role == 'k'   ? CONVERTER_KEY
                                          : role == 'v' ? CONVERTER_VALUE
                                                        : CONVERTER_HEADER,
                                          &run->err);
    } else {
        void *(*open)(const void *, struct weir_error *) =
            out->transform ? out->transform->open : out->predicate->open;

        out->state = open ? open(config, &run->err) : config;
    }
    return out->state != NULL;
}

static void close_class(const struct opened *opened)
{
    void (*close)(void *) = opened->converter   ? opened->converter->close
                            : opened->transform ? opened->transform->close
                            : opened->predicate ? opened->predicate->close
                                                : NULL;

    if (opened->state && close) {
        close(opened->state);
    }
}

static json_t *write_datum(struct run *run, const struct weir_schema *schema,
                           const struct weir_datum *datum)
{
    struct typed_datum typed = {schema, *datum};
    struct buffer out = {0};
    bool is_null = false;
    bool is_written = run->writer.converter->write(run->writer.state, "topic", &typed,
                                                   run->workspace, &out, &is_null, &run->err);
    json_t *bytes = !is_written ? show_failure(json_string("write"), &run->err)
                    : is_null   ? json_null()
                                : show_hex(buffer_slice(&out));

    buffer_free(&out);
    return run->shows ? json_pack("[ooo]", show_schema(schema), show_value(datum), bytes)
                      : json_pack("[o]", bytes);
}

static struct weir_record make_record(struct run *run, const json_t *node)
{
    const json_t *given_headers = json_object_get(node, "headers");
    struct weir_header *headers =
        arena_alloc(&run->arena, json_array_size(given_headers), sizeof *headers);
    struct weir_record record = {.topic = text_at(node, "topic"),
                                 .partition = (int32_t)integer_at(node, "partition"),
                                 .offset = integer_at(node, "offset"),
                                 .timestamp_ms = integer_at(node, "timestamp"),
                                 .headers = headers,
                                 .header_count = json_array_size(given_headers)};
    size_t i;
    json_t *pair;

    json_array_foreach (given_headers, i, pair) {
        headers[i].name = json_string_value(json_array_get(pair, 0));
        make_typed(&run->arena, json_array_get(pair, 1), &headers[i].schema, &headers[i].value);
    }
    make_typed(&run->arena, json_object_get(node, "key"), &record.key_schema, &record.key);
    if (!run->reader.state) {
        make_typed(&run->arena, json_object_get(node, "value"), &record.value_schema,
                   &record.value);
    }
    workspace_adopt(run->workspace, &record);
    return record;
}

static json_t *run_record(struct run *run, struct weir_record record, struct slice bytes)
{
    struct typed_datum value = {record.value_schema, record.value};

    if (run->reader.state && !run->reader.converter->read(run->reader.state, "topic", bytes,
                                                          run->workspace, &value, &run->err)) {
        return show_failure(json_string("read"), &run->err);
    }
    record.value_schema = value.schema;
    record.value = value.datum;
    for (size_t i = 0; i < run->step_count; i++) {
        const struct opened *step = &run->steps[i];
        enum weir_verdict verdict =
            step->transform
                ? step->transform->apply(step->state, &record, run->workspace, &run->err)
            : step->predicate->test(step->state, &record) ? WEIR_KEEP
                                                          : WEIR_DROP;

        if (verdict != WEIR_KEEP) {
            return verdict == WEIR_DROP ? json_pack("[si]", "dropped", (int)i)
                                        : show_failure(json_integer((json_int_t)i), &run->err);
        }
    }
    json_t *headers = json_array();

    for (size_t i = 0; i < record.header_count; i++) {
        const struct weir_header *header = &record.headers[i];

        json_array_append_new(headers, json_pack("[so]", header->name,
                                                 write_datum(run, header->schema, &header->value)));
    }
    return json_pack("[ssoooiI]", "kept", record.topic,
                     write_datum(run, record.key_schema, &record.key),
                     write_datum(run, record.value_schema, &record.value), headers,
                     record.partition, (json_int_t)record.timestamp_ms);
}

static void run_records(struct run *run, const json_t *records, json_t *results)
{
    size_t i;
    json_t *node;

    json_array_foreach (records, i, node) {
        const json_t *hex = json_object_get(node, "value");
        size_t length = json_string_length(hex) / 2;
        /* With no room to spare, so that the sanitizer sees a read past the end. */
        char *bytes = json_is_string(hex) ? memory_alloc(length ? length : 1, 1) : NULL;

        if (bytes) {
            decode_hex(hex, bytes);
        }
        json_array_append_new(
            results, run_record(run, make_record(run, node), (struct slice){bytes, length}));
        free(bytes);
        if (i % RECORDS_PER_BATCH == 0) {
            workspace_end_batch(run->workspace);
        }
    }
}

static json_t *run_case(const json_t *test)
{
    struct run run = {.workspace = workspace_create(),
                      .shows = json_is_true(json_object_get(test, "shows"))};
    const json_t *reader = json_object_get(test, "reader");
    const json_t *steps = json_object_get(test, "steps");
    json_t *results = json_array();
    bool is_open = (!reader || open_class(&run, reader, &run.reader)) &&
                   open_class(&run, json_object_get(test, "writer"), &run.writer);

    for (; is_open && run.step_count < json_array_size(steps); run.step_count++) {
        is_open =
            open_class(&run, json_array_get(steps, run.step_count), &run.steps[run.step_count]);
    }
    if (is_open) {
        run_records(&run, json_object_get(test, "records"), results);
    } else {
        json_array_append_new(results, show_failure(json_string("open"), &run.err));
    }
    for (size_t i = 0; i < run.step_count; i++) {
        close_class(&run.steps[i]);
    }
    close_class(&run.reader);
    close_class(&run.writer);
    workspace_destroy(run.workspace);
    arena_free(&run.arena);
    return results;
}

static void describe_class(const struct weir_class *about, json_t *classes)
{
    static const char *const shown[] = {"name",       "type",  "required", "default_value",
                                        "importance", "group", "width",    "display_name"};
    json_t *keys = json_array();

    for (size_t i = 0; about->options && about->options[i].name; i++) {
        json_t *definition = key_definition(&about->options[i], &(struct section){0}, 0);
        json_t *key = json_array();

        for (size_t j = 0; j < COUNT_OF(shown); j++) {
            json_array_append(key, json_object_get(definition, shown[j]));
        }
        json_array_append_new(keys, key);
        json_decref(definition);
    }
    json_object_set_new(classes, about->name, keys);
}

static json_t *describe_classes(void)
{
    json_t *classes = json_object();

    for (size_t i = 0; builtin_converters[i]; i++) {
        describe_class(&builtin_converters[i]->about, classes);
    }
    for (size_t i = 0; builtin_transforms[i]; i++) {
        describe_class(&builtin_transforms[i]->about, classes);
    }
    for (size_t i = 0; builtin_predicates[i]; i++) {
        describe_class(&builtin_predicates[i]->about, classes);
    }
    return classes;
}

static void print_line(json_t *value)
{
    json_dumpf(value, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(value);
}

int main(void)
{
    char *line = NULL;
    size_t capacity = 0;

    print_line(describe_classes());
    while (getline(&line, &capacity, stdin) > 0) {
        json_t *test = json_loads(line, JSON_ALLOW_NUL, NULL);

        print_line(run_case(test));
        json_decref(test);
    }
    free(line);
    return 0;
}
