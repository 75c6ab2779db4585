/* A value's text, from a database, a URL or a literal. The first byte chooses its type. */
#include "base/text.h"
#include "data/value.h"
#include "fuzz.h"

static const enum type_id ids[] = {TYPE_BOOLEAN,   TYPE_INTEGER,     TYPE_BIGINT,  TYPE_REAL,
                                   TYPE_DOUBLE,    TYPE_NUMERIC,     TYPE_TEXT,    TYPE_BYTEA,
                                   TYPE_DATE,      TYPE_TIME,        TYPE_TIMETZ,  TYPE_UUID,
                                   TYPE_TIMESTAMP, TYPE_TIMESTAMPTZ, TYPE_INTERVAL};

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

        /* As in PostgreSQL, a POSIX zone can give an offset that could not be written out. */
        assert(parses ? value_compare(type, &value, &again) == 0 : element->id == TYPE_TIMETZ);
    }
    buffer_free(&printed);
    arena_free(&arena);
    return 0;
}
