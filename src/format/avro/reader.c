#include "format/avro/reader.h"

#include <endian.h>

#include "base/text.h"
#include "format/record/decimal.h"
#include "format/record/java_map.h"
#include "format/record/kept_schema.h"
#include "format/record/workspace.h"

/* A null and an empty record take no bytes, so a few bytes could stand for billions of them. */
enum {
    FREE_VALUES = 100000,
    VALUES_PER_BYTE = 8
};

struct input {
    struct decoder bytes;
    size_t values_left;
    struct arena *arena;
    struct weir_error *err;
};

static bool read_value(const struct avro_reader *plan, struct input *input, struct weir_datum *out);

static bool refuse(struct input *input, const char *reason)
{
    return FAIL_AS(input->err, SERIALIZATION_EXCEPTION, "the Avro data does not fit its schema: %s",
                   input->bytes.failed ? "it ends too soon" : reason);
}

static bool spend(struct input *input, uint64_t count)
{
    if (count > input->values_left) {
        return refuse(input, "it counts more values than its bytes could hold");
    }
    input->values_left -= count;
    return true;
}

static bool read_integer(const struct avro_reader *plan, struct input *input,
                         struct weir_datum *out)
{
    enum logical_type logical = schema_logical(plan->schema);
    int64_t number = decode_signed(&input->bytes);

    *out = datum_integer(plan->schema->type, number);
    if (out->integer != number) {
        return refuse(input, "an integer is out of range");
    }
    return !logical || logical_decode_instant(logical, number, out, input->err);
}

static struct weir_datum read_real(struct input *input, bool is_single)
{
    struct slice bytes = decode_bytes(&input->bytes, is_single ? sizeof(float) : sizeof(double));
    uint64_t bits = 0;
    float single;
    double real;

    memcpy(&bits, bytes.data, bytes.length);
    bits = le64toh(bits);
    memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
    memcpy(&real, &bits, sizeof real);
    return is_single ? datum_real(WEIR_DATUM_FLOAT32, single)
                     : datum_real(WEIR_DATUM_FLOAT64, real);
}

static struct weir_datum read_bytes(const struct avro_reader *plan, struct input *input)
{
    struct slice bytes =
        decode_bytes(&input->bytes,
                     plan->kind == AVRO_FIXED ? plan->count : (size_t)decode_signed(&input->bytes));
    struct buffer repaired = {0};

    if (plan->kind != AVRO_STRING) {
        return schema_logical(plan->schema)
                   ? decimal_from_bytes(bytes, kept_schema(plan->schema)->scale)
                   : datum_bytes(bytes);
    }
    if (!text_is_utf8(bytes)) {
        text_append_repaired(bytes, &repaired);
        bytes = arena_copy(input->arena, buffer_slice(&repaired));
        buffer_free(&repaired);
    }
    return datum_string(bytes);
}

/* A negative count is followed by the block's size in bytes. */
static bool read_count(struct input *input, size_t width, size_t *out)
{
    int64_t count = decode_signed(&input->bytes);

    if (count < 0) {
        decode_signed(&input->bytes);
    }
    *out = count < 0 ? -(uint64_t)count : (uint64_t)count;
    return spend(input, *out) && spend(input, *out * (width - 1));
}

/* A map's entries are read as twice as many items. */
static bool read_items(const struct avro_reader *plan, struct input *input, struct weir_datum *out)
{
    _Static_assert(sizeof(struct weir_entry) == 2 * sizeof(struct weir_datum),
                   "an entry is a pair");
    size_t width = plan->count;
    struct weir_datum *items = NULL;
    size_t length = 0;
    size_t capacity = 0;
    size_t count;

    do {
        if (!read_count(input, width, &count)) {
            return false;
        }
        if (length + count * width > capacity) {
            capacity = 2 * length + count * width;
            struct weir_datum *larger = arena_alloc(input->arena, capacity, sizeof *items);

            items = length ? memcpy(larger, items, length * sizeof *items) : larger;
        }
        for (size_t i = 0; i < count * width; i++) {
            if (!read_value(&plan->parts[i % width], input, &items[length++])) {
                return false;
            }
        }
    } while (count > 0);
    *out = plan->kind == AVRO_ARRAY
               ? datum_array(items, length)
               : java_map_hashed((struct weir_entry *)items, length / 2, length / 2);
    return true;
}

static bool read_record(const struct avro_reader *plan, struct input *input, struct weir_datum *out)
{
    if (!spend(input, plan->count)) {
        return false;
    }
    struct weir_datum *fields = arena_alloc(input->arena, plan->count, sizeof *fields);

    *out = datum_struct(plan->schema, fields);
    for (size_t i = 0; i < plan->count; i++) {
        if (!read_value(&plan->parts[i], input, &fields[i])) {
            return false;
        }
    }
    return true;
}

static bool read_choice(const struct avro_reader *plan, struct input *input, struct weir_datum *out)
{
    uint64_t index = (uint64_t)decode_signed(&input->bytes);

    if (index >= plan->count) {
        return refuse(input, "a union's branch or an enum's symbol is out of range");
    }
    if (plan->kind == AVRO_ENUM) {
        *out = datum_string(plan->symbols[index]);
        return true;
    }
    const struct avro_reader *branch = &plan->parts[index];

    if (!plan->is_struct || branch->kind == AVRO_NULL) {
        return read_value(branch, input, out);
    }
    /* Its other fields cost memory, and no bytes. */
    if (!spend(input, plan->count / VALUES_PER_BYTE)) {
        return false;
    }
    struct weir_datum *fields = arena_alloc(input->arena, plan->count, sizeof *fields);

    *out = datum_struct(plan->schema, fields);
    return read_value(branch, input, &fields[branch->field]);
}

/* The plan has no cycle, and its depth has a limit. */
static bool read_value(const struct avro_reader *plan, struct input *input, struct weir_datum *out)
{
    switch (plan->kind) {
    case AVRO_NULL:
        *out = DATUM_NULL;
        return true;
    case AVRO_BOOLEAN:
        *out = datum_boolean(decode_byte(&input->bytes) == 1);
        return true;
    case AVRO_INT:
    case AVRO_LONG:
        return read_integer(plan, input, out);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        *out = read_real(input, plan->kind == AVRO_FLOAT);
        return true;
    case AVRO_ARRAY:
    case AVRO_MAP:
        return read_items(plan, input, out);
    case AVRO_RECORD:
        return read_record(plan, input, out);
    case AVRO_ENUM:
    case AVRO_UNION:
        return read_choice(plan, input, out);
    default:
        *out = read_bytes(plan, input);
        return true;
    }
}

bool avro_read(const struct avro_reader *plan, struct slice bytes, struct weir_workspace *workspace,
               struct weir_datum *out, struct weir_error *err)
{
    struct input input = {.bytes.rest = {bytes.length ? bytes.data : "", bytes.length},
                          .values_left = FREE_VALUES + VALUES_PER_BYTE * bytes.length,
                          .arena = workspace_arena(workspace),
                          .err = err};

    return read_value(plan, &input, out) && (!input.bytes.failed || refuse(&input, ""));
}
