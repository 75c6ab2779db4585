#include "format/record/datum_text.h"

#include "base/map.h"
#include "data/digits.h"
#include "format/record/calendar.h"
#include "format/record/datum.h"
#include "format/record/decimal.h"
#include "format/record/java_real.h"

static void print_instant(int64_t millis, struct buffer *out)
{
    struct calendar_time time = calendar_split(millis);

    buffer_printf(out, "%.3s %.3s %02d %02d:%02d:%02d UTC ", calendar_weekdays[time.weekday],
                  calendar_months[time.month - 1], time.day, time.hour, time.minute, time.second);
    digits_append(calendar_year_of_era(time.year), out);
}

static void print_array(const struct weir_datum *array, struct buffer *out)
{
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < array->array.count; i++) {
        buffer_append(out, ", ", i ? 2 : 0);
        datum_print(&array->array.items[i], out);
    }
    buffer_append_byte(out, ']');
}

static void print_map(const struct weir_datum *map, struct buffer *out)
{
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < map->map.count; i++) {
        buffer_append(out, ", ", i ? 2 : 0);
        datum_print(&map->map.entries[i].key, out);
        buffer_append_byte(out, '=');
        datum_print(&map->map.entries[i].value, out);
    }
    buffer_append_byte(out, '}');
}

static void print_struct(const struct weir_datum *structure, struct buffer *out)
{
    const struct weir_schema *schema = structure->structure.schema;
    bool is_first = true;

    buffer_append_text(out, "Struct{");
    for (size_t i = 0; i < schema->field_count; i++) {
        if (datum_is_null(&structure->structure.fields[i])) {
            continue;
        }
        buffer_append(out, ",", !is_first);
        buffer_append_text(out, schema->fields[i].name);
        buffer_append_byte(out, '=');
        datum_print(&structure->structure.fields[i], out);
        is_first = false;
    }
    buffer_append_byte(out, '}');
}

void datum_print(const struct weir_datum *datum, struct buffer *out)
{
    switch (datum->type) {
    case WEIR_DATUM_NULL:
        buffer_append_text(out, "null");
        break;
    case WEIR_DATUM_BOOLEAN:
        buffer_append_text(out, datum->boolean ? "true" : "false");
        break;
    case WEIR_DATUM_FLOAT32:
    case WEIR_DATUM_FLOAT64:
        java_real_print(datum->real, datum->type == WEIR_DATUM_FLOAT32, out);
        break;
    case WEIR_DATUM_STRING:
        buffer_append_slice(out, datum_slice(datum));
        break;
    case WEIR_DATUM_BYTES:
        buffer_printf(out, "[B@%x", (unsigned)(map_hash(datum_slice(datum)) & INT32_MAX));
        break;
    case WEIR_DATUM_ARRAY:
        print_array(datum, out);
        break;
    case WEIR_DATUM_MAP:
        print_map(datum, out);
        break;
    case WEIR_DATUM_STRUCT:
        print_struct(datum, out);
        break;
    case WEIR_DATUM_DECIMAL:
        decimal_print(datum, out);
        break;
    case WEIR_DATUM_INSTANT:
        print_instant(datum->integer, out);
        break;
    default:
        digits_append(datum->integer, out);
    }
}
