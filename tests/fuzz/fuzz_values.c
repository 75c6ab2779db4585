/* A value's text, from a database, a URL or a literal. The first byte chooses its type. */
#include <stdlib.h>

#include "base/text.h"
#include "data/array.h"
#include "data/datetime.h"
#include "data/value.h"
#include "fuzz.h"

static const enum type_id ids[] = {TYPE_BOOLEAN,   TYPE_INTEGER,     TYPE_BIGINT,  TYPE_REAL,
                                   TYPE_DOUBLE,    TYPE_NUMERIC,     TYPE_TEXT,    TYPE_BYTEA,
                                   TYPE_DATE,      TYPE_TIME,        TYPE_TIMETZ,  TYPE_UUID,
                                   TYPE_TIMESTAMP, TYPE_TIMESTAMPTZ, TYPE_INTERVAL};

/*
 * A POSIX zone can give a time an offset of 16 hours or more. As in PostgreSQL, its text is then
 * refused or, from 100 hours, read as hours and minutes.
 */
static bool has_unwritable_offset(const struct type *type, const struct value *value)
{
    struct array_reader reader;
    struct value element;

    if (type->id != TYPE_ARRAY) {
        return type->id == TYPE_TIMETZ && abs(timetz_of(value).offset_seconds) >= 16 * 3600;
    }
    array_open(value, &reader);
    while (array_next(&reader, &element)) {
        if (!value_is_null(&element) && has_unwritable_offset(type->element, &element)) {
            return true;
        }
    }
    return false;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct slice text = {data, size};
    size_t choice = fuzz_take_choice(&text, 2 * COUNT_OF(ids));
    const struct type *element = type_simple(ids[choice % COUNT_OF(ids)]);
    struct type array = {.id = TYPE_ARRAY, .element = element, .delimiter = ','};
    const struct type *type = choice < COUNT_OF(ids) ? element : &array;
    struct arena arena = {0};
    struct buffer printed = {0};
    struct value value;
    struct value again;
    struct error err;

    if (text_is_utf8(text) && value_parse(type, text, &arena, &value, &err)) {
        value_print(type, &value, &printed);
        bool parses =
            value_parse(type, arena_copy(&arena, buffer_slice(&printed)), &arena, &again, &err);

        assert((parses && value_compare(type, &value, &again) == 0) ||
               has_unwritable_offset(type, &value));
    }
    buffer_free(&printed);
    arena_free(&arena);
    return 0;
}
