#include "jdbc/reader.h"

static bool keep_texts(struct jdbc_consumer *consumer, const struct weir_value *row, size_t width)
{
    struct jdbc_texts *texts = (struct jdbc_texts *)consumer;
    const char **kept = arena_alloc(texts->arena, width, sizeof *kept);

    for (size_t i = 0; i < width; i++) {
        kept[i] = arena_text(texts->arena, (struct slice){row[i].data, row[i].length});
    }
    texts->rows = arena_extend(texts->arena, texts->rows, texts->count, sizeof *texts->rows);
    texts->rows[texts->count++] = kept;
    return true;
}

struct jdbc_texts jdbc_texts_in(struct arena *arena)
{
    return (struct jdbc_texts){.consumer.take = keep_texts, .arena = arena};
}

void jdbc_mark_key(struct jdbc_result *result, const struct jdbc_texts *names)
{
    size_t marked = 0;

    for (size_t place = 0; place < names->count; place++) {
        for (size_t i = 0; i < result->count; i++) {
            if (strcmp(result->fields[i].name, names->rows[place][0]) == 0) {
                result->fields[i].key_place = place + 1;
                marked++;
            }
        }
    }
    for (size_t i = 0; marked != names->count && i < result->count; i++) {
        result->fields[i].key_place = 0;
    }
}

void jdbc_choose_view_type(struct jdbc_field *field)
{
    static const enum weir_type_id nearest[] = {
        [JDBC_TYPE_OTHER] = WEIR_TYPE_TEXT,
        [JDBC_TYPE_BOOLEAN] = WEIR_TYPE_BOOLEAN,
        [JDBC_TYPE_INT8] = WEIR_TYPE_SMALLINT,
        [JDBC_TYPE_INT16] = WEIR_TYPE_SMALLINT,
        [JDBC_TYPE_INT32] = WEIR_TYPE_INTEGER,
        [JDBC_TYPE_INT64] = WEIR_TYPE_BIGINT,
        [JDBC_TYPE_FLOAT32] = WEIR_TYPE_REAL,
        [JDBC_TYPE_FLOAT64] = WEIR_TYPE_DOUBLE,
        [JDBC_TYPE_MONEY] = WEIR_TYPE_TEXT,
        [JDBC_TYPE_NUMERIC] = WEIR_TYPE_NUMERIC,
        [JDBC_TYPE_DECIMAL] = WEIR_TYPE_NUMERIC,
        [JDBC_TYPE_STRING] = WEIR_TYPE_TEXT,
        [JDBC_TYPE_BYTES] = WEIR_TYPE_BYTEA,
        [JDBC_TYPE_HEX_BYTES] = WEIR_TYPE_BYTEA,
        [JDBC_TYPE_BITS] = WEIR_TYPE_TEXT,
        [JDBC_TYPE_YEAR] = WEIR_TYPE_SMALLINT,
        [JDBC_TYPE_DATE] = WEIR_TYPE_DATE,
        [JDBC_TYPE_TIME] = WEIR_TYPE_TIME,
        [JDBC_TYPE_TIMESTAMP] = WEIR_TYPE_TIMESTAMP,
        [JDBC_TYPE_UTC_TIMESTAMP] = WEIR_TYPE_TIMESTAMPTZ,
    };

    field->view_type = (struct weir_type){.id = nearest[field->type]};
    if (field->view_type.id == WEIR_TYPE_NUMERIC && field->precision > 0) {
        field->view_type.has_modifier = true;
        field->view_type.precision = field->precision;
        field->view_type.scale = field->scale;
    }
}

const char *jdbc_isolation_name(enum jdbc_isolation isolation)
{
    static const char *const names[] = {[JDBC_READ_UNCOMMITTED] = "READ UNCOMMITTED",
                                        [JDBC_READ_COMMITTED] = "READ COMMITTED",
                                        [JDBC_REPEATABLE_READ] = "REPEATABLE READ",
                                        [JDBC_SERIALIZABLE] = "SERIALIZABLE"};

    return names[isolation];
}

bool jdbc_fail_as_ended(struct jdbc_error *err)
{
    return jdbc_fail(err, JDBC_UNAVAILABLE, NULL, "the query was given up");
}

struct jdbc_table jdbc_table_copy(const struct jdbc_table *table, struct arena *arena)
{
    return (struct jdbc_table){arena_string(arena, table->catalog),
                               arena_string(arena, table->schema), arena_string(arena, table->name),
                               arena_string(arena, table->type)};
}
