/*
 * A record as a stream reads it, and as PRINT shows it. The first byte chooses JSON, DELIMITED or
 * KAFKA. What is read must be written, and then read again.
 */
#include "data/ksql_type.h"
#include "format/serde/guess.h"
#include "format/serde/serde.h"
#include "fuzz.h"

enum {
    SCALAR_COUNT = 10,
    COLUMN_COUNT = SCALAR_COUNT + 3
};

static const struct column *make_columns(struct arena *arena)
{
    static const enum type_id simple[] = {TYPE_TEXT,   TYPE_INTEGER, TYPE_BIGINT,
                                          TYPE_DOUBLE, TYPE_BYTEA,   TYPE_BOOLEAN,
                                          TYPE_DATE,   TYPE_TIME,    TYPE_TIMESTAMP};
    struct column *columns = arena_alloc(arena, COLUMN_COUNT, sizeof *columns);
    struct type_field *fields = arena_alloc(arena, 2, sizeof *fields);
    const struct type *decimal = ksql_type_decimal(30, 4, arena);

    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        columns[i].name = arena_printf(arena, "%c", (int)('A' + i));
        columns[i].type = i < COUNT_OF(simple) ? type_simple(simple[i]) : decimal;
    }
    fields[0] = (struct type_field){"X", decimal};
    fields[1] = (struct type_field){"Y", ksql_type_array(type_simple(TYPE_TEXT), arena)};
    columns[SCALAR_COUNT].type = ksql_type_array(type_simple(TYPE_INTEGER), arena);
    columns[SCALAR_COUNT + 1].type = ksql_type_map(type_simple(TYPE_TEXT), decimal, arena);
    columns[SCALAR_COUNT + 2].type = ksql_type_struct(fields, 2, arena);
    return columns;
}

static void read_and_write(const struct serde_spec *spec, struct slice bytes, struct arena *arena)
{
    struct serde *serde = serde_open(spec, NULL);
    struct value values[COLUMN_COUNT];
    struct buffer written = {0};
    struct error err;
    bool is_null;

    if (serde_read(serde, bytes, arena, values, &is_null, &err) && !is_null &&
        serde_write(serde, values, &written, &is_null, &err) && !is_null) {
        bool reads = serde_read(serde, arena_copy(arena, buffer_slice(&written)), arena, values,
                                &is_null, &err);

        assert(reads);
    }
    buffer_free(&written);
    serde_close(serde);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct slice bytes = {data, size};
    struct arena arena = {0};
    const struct column *columns = make_columns(&arena);
    const struct serde_spec specs[] = {
        {SERDE_JSON, .columns = columns, .column_count = COLUMN_COUNT},
        {SERDE_DELIMITED, .columns = columns, .column_count = SCALAR_COUNT, .delimiter = ','},
        {SERDE_DELIMITED, .columns = columns, .column_count = 2, .delimiter = '\t'},
        {SERDE_KAFKA, .columns = columns, .column_count = 1, .is_unwrapped = true},
        {SERDE_KAFKA, .columns = columns + 3, .column_count = 1, .is_unwrapped = true},
    };
    const struct serde_spec *spec = &specs[fuzz_take_choice(&bytes, COUNT_OF(specs))];
    struct guess *guess = guess_open(true, NULL);
    struct buffer shown = {0};

    read_and_write(spec, bytes, &arena);
    guess_show(guess, bytes, &shown);
    guess_close(guess);
    buffer_free(&shown);
    arena_free(&arena);
    return 0;
}
