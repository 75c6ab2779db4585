#include "format/record/datum.h"

#include <math.h>

#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

const struct weir_datum *datum_lookup(const struct weir_datum *map, struct slice key)
{
    static const struct weir_datum absent;

    for (size_t i = 0; i < map->map.count; i++) {
        const struct weir_entry *entry = &map->map.entries[i];

        if (entry->key.type == WEIR_DATUM_STRING && slice_equal(datum_slice(&entry->key), key)) {
            return &entry->value;
        }
    }
    return &absent;
}

/* As in Java, NaN equals itself and the two zeros differ. */
static int compare_reals(double left, double right)
{
    if (isnan(left) || isnan(right)) {
        return !isnan(right) - !isnan(left);
    }
    return left == right ? !signbit(left) - !signbit(right) : COMPARE(left, right);
}

static int compare_items(const struct weir_datum *left, const struct weir_datum *right,
                         size_t count)
{
    int order = 0;

    for (size_t i = 0; i < count && !order; i++) {
        order = datum_compare(&left[i], &right[i]);
    }
    return order;
}

static int compare_maps(const struct weir_datum *left, const struct weir_datum *right)
{
    int order = COMPARE(left->map.count, right->map.count);

    for (size_t i = 0; i < left->map.count && !order; i++) {
        const struct weir_entry *ours = &left->map.entries[i];
        const struct weir_entry *theirs = &right->map.entries[i];

        order = datum_compare(&ours->key, &theirs->key);
        order = order ? order : datum_compare(&ours->value, &theirs->value);
    }
    return order;
}

int datum_compare(const struct weir_datum *left, const struct weir_datum *right)
{
    if (left->type != right->type || datum_is_null(left)) {
        return COMPARE(left->type, right->type);
    }
    switch (left->type) {
    case WEIR_DATUM_BOOLEAN:
        return left->boolean - right->boolean;
    case WEIR_DATUM_FLOAT32:
    case WEIR_DATUM_FLOAT64:
        return compare_reals(left->real, right->real);
    case WEIR_DATUM_STRING:
    case WEIR_DATUM_BYTES:
        return slice_compare(datum_slice(left), datum_slice(right));
    case WEIR_DATUM_DECIMAL:
        return left->scale != right->scale ? COMPARE(left->scale, right->scale)
                                           : slice_compare(datum_slice(left), datum_slice(right));
    case WEIR_DATUM_ARRAY:
        return left->array.count != right->array.count
                   ? COMPARE(left->array.count, right->array.count)
                   : compare_items(left->array.items, right->array.items, left->array.count);
    case WEIR_DATUM_MAP:
        return compare_maps(left, right);
    case WEIR_DATUM_STRUCT:
        return left->structure.schema != right->structure.schema
                   ? COMPARE((uintptr_t)left->structure.schema, (uintptr_t)right->structure.schema)
                   : compare_items(left->structure.fields, right->structure.fields,
                                   left->structure.schema->field_count);
    default:
        return COMPARE(left->integer, right->integer);
    }
}

static bool items_equal(const struct weir_datum *left, const struct weir_datum *right, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!datum_equal(&left[i], &right[i])) {
            return false;
        }
    }
    return true;
}

/* The search begins at `guess`, since equal maps mostly have one order. */
static bool has_entry(const struct weir_datum *map, const struct weir_entry *wanted, size_t guess)
{
    for (size_t i = 0; i < map->map.count; i++) {
        const struct weir_entry *entry = &map->map.entries[(guess + i) % map->map.count];

        if (datum_equal(&entry->key, &wanted->key)) {
            return datum_equal(&entry->value, &wanted->value);
        }
    }
    return false;
}

bool datum_equal(const struct weir_datum *left, const struct weir_datum *right)
{
    if (left->type != right->type || !datum_type_is_container(left->type)) {
        return datum_compare(left, right) == 0;
    }
    if (left->type == WEIR_DATUM_ARRAY) {
        return left->array.count == right->array.count &&
               items_equal(left->array.items, right->array.items, left->array.count);
    }
    if (left->type == WEIR_DATUM_STRUCT) {
        return left->structure.schema == right->structure.schema &&
               items_equal(left->structure.fields, right->structure.fields,
                           left->structure.schema->field_count);
    }
    bool is_equal = left->map.count == right->map.count;

    for (size_t i = 0; i < left->map.count && is_equal; i++) {
        is_equal = has_entry(right, &left->map.entries[i], i);
    }
    return is_equal;
}

static const struct {
    const char *type;
    const char *java_class;
} names[] = {
    [WEIR_DATUM_NULL] = {"NULL", "null"},
    [WEIR_DATUM_BOOLEAN] = {"BOOLEAN", "java.lang.Boolean"},
    [WEIR_DATUM_INT8] = {"INT8", "java.lang.Byte"},
    [WEIR_DATUM_INT16] = {"INT16", "java.lang.Short"},
    [WEIR_DATUM_INT32] = {"INT32", "java.lang.Integer"},
    [WEIR_DATUM_INT64] = {"INT64", "java.lang.Long"},
    [WEIR_DATUM_FLOAT32] = {"FLOAT32", "java.lang.Float"},
    [WEIR_DATUM_FLOAT64] = {"FLOAT64", "java.lang.Double"},
    [WEIR_DATUM_STRING] = {"STRING", "java.lang.String"},
    [WEIR_DATUM_BYTES] = {"BYTES", "[B"},
    [WEIR_DATUM_ARRAY] = {"ARRAY", "java.util.ArrayList"},
    [WEIR_DATUM_MAP] = {"MAP", "java.util.HashMap"},
    [WEIR_DATUM_STRUCT] = {"STRUCT", "org.apache.kafka.connect.data.Struct"},
    [WEIR_DATUM_DECIMAL] = {"DECIMAL", "java.math.BigDecimal"},
    [WEIR_DATUM_INSTANT] = {"INSTANT", "java.util.Date"},
};

const char *datum_type_name(enum weir_datum_type type)
{
    return names[type].type;
}

const char *datum_class_name(const struct weir_datum *datum)
{
    return names[datum->type].java_class;
}

struct slice datum_copy_text(struct weir_workspace *workspace, struct slice text)
{
    char *copy = workspace->allocate(workspace, text.length + 1, 1);

    if (text.length) {
        memcpy(copy, text.data, text.length);
    }
    return (struct slice){copy, text.length};
}
