/* Writing a moment by a pattern. */
#include <stdlib.h>

#include "data/digits.h"
#include "expr/ksql/time_pattern.h"

static void print_number(const struct time_part *part, int64_t number, struct buffer *out)
{
    if (number < 0) {
        buffer_append_byte(out, '-');
    } else if (part->marks_excess && number >= digits_power_of_ten((int)part->width)) {
        buffer_append_byte(out, '+');
    }
    digits_append_padded(digits_magnitude(number), part->width, out);
}

static void print_offset(const struct time_part *part, int64_t offset, struct buffer *out)
{
    bool is_gmt = part->kind == PART_GMT_OFFSET;
    bool has_colons = is_gmt || part->width == 3 || part->width == 5;
    uint64_t seconds = digits_magnitude(offset);

    seconds -= is_gmt || part->width >= 4 ? 0 : seconds % 60;
    buffer_append_slice(out, is_gmt ? slice_of("GMT") : seconds ? (struct slice){0} : part->text);
    if (!seconds) {
        return;
    }
    buffer_append_byte(out, offset < 0 ? '-' : '+');
    digits_append_padded(seconds / 3600, is_gmt && part->width == 1 ? 1 : 2, out);
    if (part->width > 1 || seconds % 3600) {
        buffer_append(out, ":", has_colons);
        digits_append_padded(seconds / 60 % 60, 2, out);
    }
    if (seconds % 60) {
        buffer_append(out, ":", has_colons);
        digits_append_padded(seconds % 60, 2, out);
    }
}

static void print_field(const struct time_part *part, const struct time_moment *moment,
                        struct buffer *out)
{
    int64_t value = moment->fields.values[part->field];

    switch (part->kind) {
    case PART_NUMBER:
        print_number(part, value, out);
        break;
    case PART_SHORT_YEAR:
        print_number(part, llabs(value) % 100, out);
        break;
    case PART_FRACTION:
        print_number(part, value / digits_power_of_ten(TIME_NANO_DIGITS - (int)part->width), out);
        break;
    case PART_NAME:
        buffer_append_slice(out, time_field_name(part->field, value, part->width));
        break;
    case PART_ZONE_ID:
        buffer_append_text(out, time_zone_id(moment->zone));
        break;
    case PART_ZONE_NAME:
        time_zone_print_name(moment->zone, moment->millis, part->width == 4, out);
        break;
    default:
        print_offset(part, value, out);
    }
}

static bool pad_from(size_t start, size_t width, struct buffer *out)
{
    size_t length = out->length - start;

    if (length < width) {
        buffer_reserve(out, width - length);
        memmove(out->data + start + width - length, out->data + start, length);
        memset(out->data + start, ' ', width - length);
        out->length = start + width;
    }
    return !width || length <= width;
}

static bool print_parts(const struct time_part *parts, size_t count,
                        const struct time_moment *moment, struct buffer *out)
{
    for (const struct time_part *part = parts; part < parts + count; part++) {
        size_t start = out->length;

        if (part->kind == PART_LITERAL) {
            buffer_append_slice(out, part->text);
        } else if (part->kind == PART_OPTIONAL) {
            out->length = print_parts(part + 1, part->width, moment, out) ? out->length : start;
            part += part->width;
        } else if (time_fields_have(&moment->fields, part->field)) {
            print_field(part, moment, out);
            if (!pad_from(start, part->padded, out)) {
                return false;
            }
        } else {
            return false;
        }
    }
    return true;
}

bool time_pattern_print(const struct time_pattern *pattern, const struct time_moment *moment,
                        struct buffer *out, struct error *err)
{
    if (!print_parts(pattern->parts, pattern->count, moment, out)) {
        error_set(err, ERROR_DATA,
                  "the time pattern has a field that the value lacks, or that passes its padding");
        return false;
    }
    return true;
}
