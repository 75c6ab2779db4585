#include "data/json_parts.h"

#include "base/text.h"
#include "data/json_text.h"
#include "data/scanner.h"

struct slice part_of(const struct value *value)
{
    return text_trim(value_slice(value));
}

enum part_kind part_kind_of(struct slice part)
{
    switch (scan_peek(&part)) {
    case '{':
        return PART_OBJECT;
    case '[':
        return PART_ARRAY;
    case '"':
        return PART_STRING;
    case 't':
    case 'f':
        return PART_BOOLEAN;
    case 'n':
    case '\0':
        return PART_NULL;
    default:
        return PART_NUMBER;
    }
}

struct part_reader part_open(struct slice part)
{
    if (part_is_scalar(part) || part.length < 2) {
        return (struct part_reader){0};
    }
    return (struct part_reader){.rest = {part.data + 1, part.length - 2},
                                .is_object = part.data[0] == '{'};
}

/* Takes what comes before the next comma or colon that is in no string or container. */
static struct slice take_part(struct slice *rest)
{
    size_t length = 0;
    size_t depth = 0;
    bool is_quoted = false;

    for (; length < rest->length; length++) {
        char character = rest->data[length];

        if (character == '\\' && length + 1 < rest->length) {
            length++;
        } else if (is_quoted || character == '"') {
            is_quoted = is_quoted != (character == '"');
        } else if (character == '[' || character == '{') {
            depth++;
        } else if (character == ']' || character == '}') {
            depth--;
        } else if (depth == 0 && (character == ',' || character == ':')) {
            break;
        }
    }
    struct slice part = scan_take(rest, length);

    scan_take(rest, rest->length > 0);
    return text_trim(part);
}

bool part_next(struct part_reader *reader)
{
    if (reader->is_object) {
        reader->key = take_part(&reader->rest);
    }
    reader->value = take_part(&reader->rest);
    return reader->value.length > 0;
}

int64_t part_count(struct slice part)
{
    int64_t count = 0;

    for (struct part_reader reader = part_open(part); part_next(&reader);) {
        count++;
    }
    return count;
}

bool part_is_too_deep(struct slice part)
{
    int64_t depth = 0;
    bool is_quoted = false;

    for (size_t i = 0;
         part.length > JSON_TEXT_MAX_DEPTH && i < part.length && depth <= JSON_TEXT_MAX_DEPTH + 1;
         i++) {
        char character = part.data[i];

        i += character == '\\';
        is_quoted = is_quoted != (character == '"');
        depth += !is_quoted && (character == '[' || character == '{');
        depth -= !is_quoted && depth && (character == ']' || character == '}');
    }
    return depth > JSON_TEXT_MAX_DEPTH + 1;
}

struct slice part_text(struct slice part, struct arena *arena)
{
    if (part_kind_of(part) != PART_STRING || part.length < 2) {
        return part;
    }
    return memchr(part.data, '\\', part.length) ? json_text_unquote(part, arena)
                                                : (struct slice){part.data + 1, part.length - 2};
}

struct slice part_member(struct slice object, struct slice key, struct arena *arena)
{
    struct slice found = {0};

    for (struct part_reader reader = part_open(object); reader.is_object && part_next(&reader);) {
        if (slice_equal(part_text(reader.key, arena), key)) {
            found = reader.value;
        }
    }
    return found;
}

struct slice part_element(struct slice array, int64_t index)
{
    struct part_reader reader = part_open(array);

    index += index < 0 ? part_count(array) : 0;
    while (index >= 0 && !reader.is_object && part_next(&reader)) {
        if (index-- == 0) {
            return reader.value;
        }
    }
    return (struct slice){0};
}
