#include "format/avro/anything.h"

#include "format/avro/defaults.h"
#include "format/avro/mapping.h"
#include "format/avro/reader.h"
#include "format/record/java_map.h"
#include "format/record/kept_schema.h"
#include "format/record/workspace.h"

#define OPTIONAL(name, type) "{\"name\":\"" name "\",\"type\":[\"null\"," type "],\"default\":null}"
#define PLAIN(name) OPTIONAL(name, "\"" name "\"") ","
#define ARRAY(items) "{\"type\":\"array\",\"items\":" items "}"
#define ENTRY                                                                                      \
    "{\"type\":\"record\",\"name\":\"MapEntry\",\"fields\":["                                      \
    "{\"name\":\"key\",\"type\":\"Anything\"},{\"name\":\"value\",\"type\":\"Anything\"}]}"
#define SCALARS                                                                                    \
    PLAIN("boolean")                                                                               \
    PLAIN("bytes") PLAIN("double") PLAIN("float") PLAIN("int") PLAIN("long") PLAIN("string")
#define FIELDS SCALARS OPTIONAL("array", ARRAY("\"Anything\"")) "," OPTIONAL("map", ARRAY(ENTRY))

const char avro_anything_schema[] = "{\"type\":\"record\",\"name\":\"Anything\",\"namespace\":"
                                    "\"" AVRO_CONNECT_NAMESPACE "\",\"fields\":[" FIELDS "]}";

static const struct {
    enum weir_datum_type type;
    enum avro_kind kind;
} fields[] = {
    {WEIR_DATUM_BOOLEAN, AVRO_BOOLEAN}, {WEIR_DATUM_BYTES, AVRO_BYTES},
    {WEIR_DATUM_FLOAT64, AVRO_DOUBLE},  {WEIR_DATUM_FLOAT32, AVRO_FLOAT},
    {WEIR_DATUM_INT32, AVRO_INT},       {WEIR_DATUM_INT64, AVRO_LONG},
    {WEIR_DATUM_STRING, AVRO_STRING},   {WEIR_DATUM_ARRAY, AVRO_ARRAY},
    {WEIR_DATUM_MAP, AVRO_MAP},
};

bool avro_is_anything(const struct avro_type *type)
{
    return type->kind == AVRO_RECORD && type->count == COUNT_OF(fields) &&
           strcmp(type->name, AVRO_CONNECT_NAMESPACE ".Anything") == 0;
}

/* Writing */

static bool write_any(const struct weir_datum *value, int depth, struct buffer *out,
                      struct weir_error *err);

static bool write_content(const struct weir_datum *value, int depth, struct buffer *out,
                          struct weir_error *err)
{
    bool is_map = value->type == WEIR_DATUM_MAP;
    bool is_written = true;

    if (value->type == WEIR_DATUM_BOOLEAN) {
        buffer_append_byte(out, value->boolean);
    } else if (datum_type_is_integer(value->type)) {
        buffer_append_signed(out, value->integer);
    } else if (datum_type_is_real(value->type)) {
        avro_append_real(value->real, value->type == WEIR_DATUM_FLOAT32, out);
    } else if (datum_type_has_bytes(value->type)) {
        buffer_append_signed(out, (int64_t)value->bytes.length);
        buffer_append_slice(out, datum_slice(value));
    } else {
        size_t count = is_map ? value->map.count : value->array.count;

        buffer_append_signed(out, (int64_t)count);
        for (size_t i = 0; is_written && i < count; i++) {
            is_written = is_map ? write_any(&value->map.entries[i].key, depth, out, err) &&
                                      write_any(&value->map.entries[i].value, depth, out, err)
                                : write_any(&value->array.items[i], depth, out, err);
        }
        buffer_append(out, "", count > 0);
    }
    return is_written;
}

static bool write_any(const struct weir_datum *value, int depth, struct buffer *out,
                      struct weir_error *err)
{
    bool is_short = value->type == WEIR_DATUM_INT8 || value->type == WEIR_DATUM_INT16;

    if (value->type >= WEIR_DATUM_STRUCT || depth > AVRO_MAX_DEPTH) {
        return FAIL_DATA(err, "a value with no schema %s",
                         depth > AVRO_MAX_DEPTH ? "nests too deeply"
                                                : "cannot be a struct, a decimal or a time");
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        bool is_own = fields[i].type == (is_short ? WEIR_DATUM_INT32 : value->type);

        buffer_append_signed(out, is_own);
        if (is_own && !write_content(value, depth + 1, out, err)) {
            return false;
        }
    }
    return true;
}

bool avro_write_anything(const struct weir_datum *value, struct buffer *out, struct weir_error *err)
{
    return write_any(value, 0, out, err);
}

/* Reading */

struct input {
    struct decoder bytes;
    struct weir_workspace *workspace;
    struct weir_error *err;
};

static bool read_any(struct input *input, int depth, struct weir_datum *out);

/* Each item takes bytes, and gets its memory only once it has been read. */
static bool read_items(struct input *input, bool is_map, int depth, struct weir_datum *out)
{
    struct arena *arena = workspace_arena(input->workspace);
    struct weir_datum *items = NULL;
    size_t length = 0;

    for (int64_t count; (count = decode_signed(&input->bytes)) != 0;) {
        if (count < 0) {
            decode_signed(&input->bytes);
        }
        for (; count != 0; count += count < 0 ? 1 : -1) {
            for (int i = 0; i <= is_map; i++) {
                items = arena_extend(arena, items, length, sizeof *items);
                if (!read_any(input, depth + 1, &items[length++])) {
                    return false;
                }
            }
        }
    }
    *out = is_map ? java_map_hashed((struct weir_entry *)items, length / 2, length / 2)
                  : datum_array(items, length);
    return true;
}

/* It finds where the value ends, and has the ordinary reader read it. */
static bool read_scalar(struct input *input, size_t field, struct weir_datum *out)
{
    enum avro_kind kind = fields[field].kind;
    struct avro_reader plan = {
        .kind = kind, .schema = schema_of_type(input->workspace, fields[field].type, false)};
    struct slice rest = input->bytes.rest;

    if (kind == AVRO_FLOAT || kind == AVRO_DOUBLE) {
        decode_bytes(&input->bytes, kind == AVRO_FLOAT ? sizeof(float) : sizeof(double));
    } else {
        int64_t number = decode_signed(&input->bytes);

        decode_bytes(&input->bytes, kind >= AVRO_BYTES ? (size_t)number : 0);
    }
    return avro_read(&plan, rest, input->workspace, out, input->err);
}

static bool read_any(struct input *input, int depth, struct weir_datum *out)
{
    *out = DATUM_NULL;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        int64_t branch = decode_signed(&input->bytes);

        if (input->bytes.failed || branch < 0 || branch > 1 || depth > AVRO_MAX_DEPTH) {
            return FAIL_AS(input->err, SERIALIZATION_EXCEPTION,
                           "the Avro data is not a value with no schema, or nests too deeply");
        }
        if (branch && !(fields[i].kind >= AVRO_ARRAY
                            ? read_items(input, fields[i].kind == AVRO_MAP, depth, out)
                            : read_scalar(input, i, out))) {
            return false;
        }
    }
    return true;
}

bool avro_read_anything(struct slice bytes, struct weir_workspace *workspace,
                        struct weir_datum *out, struct weir_error *err)
{
    struct input input = {{.rest = bytes}, workspace, err};

    return read_any(&input, 0, out) &&
           (!input.bytes.failed ||
            FAIL_AS(err, SERIALIZATION_EXCEPTION, "the Avro data ends too soon"));
}
