#include "mysql/values.h"

#include <mariadb/mysql.h>

#include "data/binary.h"
#include "data/digits.h"
#include "data/floating.h"
#include "mysql/binlog/binary_json.h"
#include "mysql/binlog/packed.h"
#include "mysql/binlog/wire.h"
#include "mysql/ddl/lexer.h"

enum {
    INET4_BYTES = 4,
    INET6_BYTES = 16,
    INET6_GROUPS = 8,
};

struct my_field my_field_of(const struct my_layout *layout, size_t index)
{
    const struct my_column *column = &layout->columns[index];

    return (struct my_field){column, index, my_charset_find(column->charset)};
}

const char *my_field_problem(const struct my_field *field)
{
    const struct my_column *column = field->column;

    if (column->kind == MY_UNKNOWN) {
        return "Weir does not know its type.";
    }
    if (my_kind_is_text(column->kind) && !field->charset) {
        return "Weir cannot read its character set.";
    }
    return NULL;
}

/* Plainly selected, a FLOAT has only six digits, and ZEROFILL pads a number. */
void my_field_select(const struct my_field *field, struct buffer *out)
{
    const struct my_column *column = field->column;

    my_quote(slice_of(column->name), '`', out);
    if (column->kind == MY_FLOAT || column->kind == MY_DOUBLE) {
        buffer_append_text(out, " * 1e0");
    } else if (column->is_zerofill || column->kind == MY_YEAR) {
        buffer_append_text(out, " + 0");
    }
}

struct weir_value my_value_of_result(struct my_values *values, const struct my_field *field,
                                     const char *data, size_t length)
{
    struct slice bytes = {data, length};

    if (!data) {
        return (struct weir_value){.kind = WEIR_VALUE_NULL};
    }
    if (field->charset) {
        bytes = my_charsets_decode(&values->charsets, field->charset, bytes, &values->arena);
    }
    return my_value_of(bytes);
}

static void print_float(struct slice cell, struct buffer *out)
{
    float single;
    double wide;

    if (cell.length == sizeof single) {
        memcpy(&single, cell.data, sizeof single);
        floating_print(type_simple(TYPE_REAL), single, out);
    } else {
        memcpy(&wide, cell.data, sizeof wide);
        floating_print(type_simple(TYPE_DOUBLE), wide, out);
    }
}

static bool print_set(const struct my_names *labels, uint64_t members, struct buffer *out)
{
    for (size_t i = 0; i < labels->count && members; i++, members >>= 1) {
        if (members & 1) {
            buffer_append_text(out, out->length ? "," : "");
            buffer_append_text(out, labels->items[i]);
        }
    }
    return !members;
}

static void print_inet4(const uint8_t *bytes, struct buffer *out)
{
    for (size_t i = 0; i < INET4_BYTES; i++) {
        buffer_append_text(out, i ? "." : "");
        digits_append(bytes[i], out);
    }
}

/* Unlike inet_ntop, MariaDB writes :: for even one group of zeros. */
static void print_inet6(const uint8_t *bytes, struct buffer *out)
{
    unsigned groups[INET6_GROUPS];
    size_t gap = INET6_GROUPS;
    size_t gap_length = 0;

    for (size_t i = 0, run = 0; i < INET6_GROUPS; i++) {
        groups[i] = bytes[2 * i] * 256U + bytes[2 * i + 1];
        run = groups[i] ? 0 : run + 1;
        if (run > gap_length) {
            gap = i + 1 - run;
            gap_length = run;
        }
    }
    if (gap == 0 && (gap_length == 6 || (gap_length == 5 && groups[5] == UINT16_MAX))) {
        buffer_append_text(out, gap_length == 6 ? "::" : "::ffff:");
        print_inet4(bytes + INET6_BYTES - INET4_BYTES, out);
        return;
    }
    for (size_t i = 0; i < INET6_GROUPS; i++) {
        if (i == gap) {
            buffer_append_text(out, "::");
        } else if (i < gap || i >= gap + gap_length) {
            buffer_printf(out, "%s%x", i && i != gap + gap_length ? ":" : "", groups[i]);
        }
    }
}

/* The log drops the zero bytes at the end of these. */
static bool print_fixed_bytes(const struct my_column *column, struct slice cell, struct buffer *out)
{
    uint8_t bytes[UINT8_MAX] = {0};
    size_t size = column->kind == MY_INET4 ? INET4_BYTES : INET6_BYTES;

    if (column->kind == MY_BINARY) {
        size = column->length == MY_UNSET ? 1 : (uint8_t)column->length;
    }
    if (cell.length > size) {
        return false;
    }
    memcpy(bytes, cell.data, cell.length);
    if (column->kind == MY_BINARY) {
        buffer_append(out, bytes, size);
    } else if (column->kind == MY_UUID) {
        uuid_print((struct slice){(const char *)bytes, size}, out);
    } else {
        (column->kind == MY_INET4 ? print_inet4 : print_inet6)(bytes, out);
    }
    return true;
}

static bool print_cell(const struct my_values *values, const struct my_column *column,
                       const struct my_storage *storage, struct slice cell, struct buffer *out)
{
    struct decoder decoder = {.rest = cell};

    switch (column->kind) {
    case MY_FLOAT:
    case MY_DOUBLE:
        print_float(cell, out);
        return true;
    case MY_DECIMAL:
        return my_print_decimal(cell, storage->precision, storage->scale, out);
    case MY_YEAR:
        digits_append(cell.data[0] ? 1900 + (uint8_t)cell.data[0] : 0, out);
        return true;
    case MY_DATE:
    case MY_TIME:
    case MY_DATETIME:
    case MY_TIMESTAMP:
        my_print_time_cell(storage, cell, out);
        return true;
    case MY_SET:
        return print_set(&column->labels, my_decode_number(&decoder, cell.length), out);
    case MY_JSON:
        return my_print_json(cell, values->compacts_json, out);
    case MY_BINARY:
    case MY_UUID:
    case MY_INET4:
    case MY_INET6:
        return print_fixed_bytes(column, cell, out);
    default:
        if (column->is_unsigned) {
            digits_append_padded(my_decode_number(&decoder, cell.length), 1, out);
        } else {
            digits_append(my_decode_signed(&decoder, cell.length), out);
        }
        return true;
    }
}

/* A value that did not shrink follows a zero byte. */
static bool expand(struct my_values *values, struct slice *cell)
{
    if (!cell->length || !cell->data[0]) {
        *cell = slice_from(*cell, cell->length > 0);
        return true;
    }
    bool inflated = my_inflate(*cell, &values->text);

    *cell = arena_copy(&values->arena, buffer_slice(&values->text));
    return inflated;
}

static bool is_as_selected(enum my_kind kind, const struct my_storage *storage)
{
    switch (kind) {
    case MY_CHAR:
    case MY_VARCHAR:
    case MY_TEXT:
    case MY_BIT:
    case MY_VARBINARY:
    case MY_BLOB:
    case MY_GEOMETRY:
    case MY_VECTOR:
    case MY_UNKNOWN:
        return true;
    default:
        return kind == MY_JSON && storage->type != MYSQL_TYPE_JSON;
    }
}

bool my_value_of_cell(struct my_values *values, const struct my_field *field,
                      const struct my_table_map *map, const struct weir_value *cells,
                      struct weir_value *out)
{
    const struct my_column *column = field->column;
    const struct my_storage *storage = &map->columns[field->index];
    struct slice cell = my_value_slice(&cells[field->index]);

    *out = cells[field->index];
    if (out->kind != WEIR_VALUE_TEXT) {
        return true;
    }
    if (storage->is_compressed && !expand(values, &cell)) {
        return false;
    }
    if (is_as_selected(column->kind, storage)) {
        *out = my_value_of_result(values, field, cell.length ? cell.data : "", cell.length);
        return true;
    }
    if (column->kind == MY_ENUM) {
        uint64_t number = my_decode_number(&(struct decoder){.rest = cell}, cell.length);
        bool has_label = number && number <= column->labels.count;

        *out = my_value_of(slice_of(has_label ? column->labels.items[number - 1] : ""));
        return has_label || !number;
    }
    buffer_reset(&values->text);

    bool printed = print_cell(values, column, storage, cell, &values->text);

    *out = my_value_of(arena_copy(&values->arena, buffer_slice(&values->text)));
    return printed;
}

void my_values_free(struct my_values *values)
{
    arena_free(&values->arena);
    my_charsets_free(&values->charsets);
    buffer_free(&values->text);
}
