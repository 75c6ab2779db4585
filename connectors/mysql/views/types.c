#include "mysql/views/types.h"

#include "data/binary.h"
#include "data/digits.h"
#include "mysql/calendar.h"

enum {
    UNSIGNED_DIGITS = 20,
};

/* Each family of collations whose equality Weir can reproduce, by the name after the charset. */
static const struct family {
    const char *charset; /* NULL for any of Unicode. */
    const char *suffix;
    const char *folding; /* See weir_collation.locale. NULL if equal means the same bytes. */
} families[] = {
    {NULL, "0900_bin", NULL},
    {NULL, "0900_ai_ci", "fold:letters"},
    {NULL, "0900_as_ci", "fold:accents"},
    {NULL, "0900_as_cs", "fold:case"},
    {NULL, "unicode_ci", "fold:letters:pad"},
    {NULL, "unicode_nopad_ci", "fold:letters"},
    {NULL, "unicode_520_ci", "fold:letters:pad"},
    {NULL, "unicode_520_nopad_ci", "fold:letters"},
    {NULL, "uca1400_ai_ci", "fold:letters:pad"},
    {NULL, "uca1400_as_ci", "fold:accents:pad"},
    {NULL, "uca1400_as_cs", "fold:case:pad"},
    {NULL, "uca1400_nopad_ai_ci", "fold:letters"},
    {NULL, "general_ci", "fold:general:pad"},
    {NULL, "general_nopad_ci", "fold:general"},
    {"ascii", "general_ci", "fold:general:pad"},
    {"latin1", "swedish_ci", "fold:swedish:pad"},
    {"latin1", "swedish_nopad_ci", "fold:swedish"},
};

static bool is_unicode(const char *charset)
{
    return strncmp(charset, "utf", 3) == 0 || strcmp(charset, "ucs2") == 0;
}

/* A server that leaves out the collation is old enough for these defaults. */
static const char *suffix_of(const struct my_column *column)
{
    const char *name = column->collation;

    if (!name) {
        return strcmp(column->charset, "latin1") == 0 ? "swedish_ci" : "general_ci";
    }
    return strncmp(name, "uca", 3) == 0 ? name : name + strcspn(name, "_") + !!strchr(name, '_');
}

/* Collations that differ only in their charset get one name, so that they can be compared. */
static const struct weir_collation *collation_of(const struct my_column *column,
                                                 struct arena *arena)
{
    struct weir_collation *collation = arena_alloc(arena, 1, sizeof *collation);
    const char *suffix = suffix_of(column);
    const char *charset = is_unicode(column->charset) ? "utf8mb4" : column->charset;

    collation->case_rule = WEIR_CASE_SIMPLE;
    if (strcmp(suffix, "bin") == 0 || strcmp(suffix, "nopad_bin") == 0) {
        charset = "utf8mb4";
        collation->locale = suffix[0] == 'b' ? "fold:bytes:pad" : NULL;
        collation->deterministic = !collation->locale;
    }
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const struct family *family = &families[i];

        if (strcmp(family->suffix, suffix) == 0 &&
            strcmp(family->charset ? family->charset : "utf8mb4", charset) == 0) {
            collation->locale = family->folding;
            collation->deterministic = !family->folding;
            charset = strcmp(charset, "ascii") == 0 ? "utf8mb4" : charset;
        }
    }
    collation->sorts_by_bytes =
        collation->deterministic && strncmp(column->charset, "utf8", 4) == 0;
    collation->name = arena_printf(arena, "%s_%s", charset, suffix);
    return collation;
}

static enum weir_type_id id_of(const struct my_column *column)
{
    /* The second is for UNSIGNED, where that needs more room. */
    static const enum weir_type_id ids[][2] = {
        [MY_UNKNOWN] = {WEIR_TYPE_BYTEA},
        [MY_TINYINT] = {WEIR_TYPE_SMALLINT},
        [MY_SMALLINT] = {WEIR_TYPE_SMALLINT, WEIR_TYPE_INTEGER},
        [MY_MEDIUMINT] = {WEIR_TYPE_INTEGER},
        [MY_INT] = {WEIR_TYPE_INTEGER, WEIR_TYPE_BIGINT},
        [MY_BIGINT] = {WEIR_TYPE_BIGINT, WEIR_TYPE_NUMERIC},
        [MY_FLOAT] = {WEIR_TYPE_REAL},
        [MY_DOUBLE] = {WEIR_TYPE_DOUBLE},
        [MY_DECIMAL] = {WEIR_TYPE_NUMERIC},
        [MY_BIT] = {WEIR_TYPE_BIGINT},
        [MY_YEAR] = {WEIR_TYPE_SMALLINT},
        [MY_DATE] = {WEIR_TYPE_DATE},
        [MY_TIME] = {WEIR_TYPE_INTERVAL},
        [MY_DATETIME] = {WEIR_TYPE_TIMESTAMP},
        [MY_TIMESTAMP] = {WEIR_TYPE_TIMESTAMPTZ},
        [MY_CHAR] = {WEIR_TYPE_VARCHAR},
        [MY_VARCHAR] = {WEIR_TYPE_VARCHAR},
        [MY_TEXT] = {WEIR_TYPE_TEXT},
        [MY_ENUM] = {WEIR_TYPE_TEXT},
        [MY_SET] = {WEIR_TYPE_TEXT},
        [MY_BINARY] = {WEIR_TYPE_BYTEA},
        [MY_VARBINARY] = {WEIR_TYPE_BYTEA},
        [MY_BLOB] = {WEIR_TYPE_BYTEA},
        [MY_JSON] = {WEIR_TYPE_JSON},
        [MY_GEOMETRY] = {WEIR_TYPE_BYTEA},
        [MY_VECTOR] = {WEIR_TYPE_BYTEA},
        [MY_UUID] = {WEIR_TYPE_UUID},
        [MY_INET4] = {WEIR_TYPE_TEXT},
        [MY_INET6] = {WEIR_TYPE_TEXT},
    };

    if (column->kind == MY_BIT && (column->length <= 1 || column->length == 64)) {
        return column->length == 64 ? WEIR_TYPE_NUMERIC : WEIR_TYPE_BOOLEAN;
    }
    return ids[column->kind][column->is_unsigned && ids[column->kind][1]];
}

const struct weir_type *my_view_type(const struct my_column *column, struct arena *arena)
{
    struct weir_type *type = arena_alloc(arena, 1, sizeof *type);

    type->id = id_of(column);
    if (type->id == WEIR_TYPE_NUMERIC) {
        bool is_decimal = column->kind == MY_DECIMAL;

        type->has_modifier = true;
        type->precision = is_decimal ? column->length : UNSIGNED_DIGITS;
        type->scale = is_decimal && column->scale > 0 ? column->scale : 0;
    } else if (type->id == WEIR_TYPE_VARCHAR && column->length > 0) {
        type->has_modifier = true;
        type->precision = column->length;
    }
    if (column->charset) {
        type->collation = collation_of(column, arena);
    }
    return type;
}

static bool convert_date(const struct my_column *column, struct slice text, struct buffer *out,
                         struct error *err)
{
    struct my_moment moment = my_moment_parse(text);

    if (my_moment_is_zero(&moment)) {
        buffer_append_text(out, "-infinity");
    } else if (!my_moment_is_on_calendar(&moment)) {
        error_set(err, ERROR_DATA, "column \"%s\" holds a date that is not on the calendar",
                  column->name);
        error_cause(err, "A row has \"%.*s\", which no date type can hold.", SLICE_ARGUMENTS(text));
        error_hint(err, "Correct such rows, or leave the column out with column.exclude.list.");
        return false;
    } else if (moment.date.year == 0) {
        buffer_printf(out, "0001%.*s BC", SLICE_ARGUMENTS(slice_from(text, 4)));
    }
    return true;
}

bool my_view_value(struct my_values *values, const struct my_column *column,
                   struct weir_value *value, struct error *err)
{
    struct slice text = my_value_slice(value);
    struct buffer *out = &values->text;

    if (value->kind != WEIR_VALUE_TEXT) {
        return true;
    }
    out->length = 0;
    if (column->kind == MY_BIT) {
        digits_append_padded(decode_big_endian(&(struct decoder){.rest = text}, text.length), 1,
                             out);
    } else if (column->kind == MY_DATE || column->kind == MY_DATETIME ||
               column->kind == MY_TIMESTAMP) {
        if (!convert_date(column, text, out, err)) {
            return false;
        }
    } else if (id_of(column) == WEIR_TYPE_BYTEA) {
        bytea_print(text, out);
    }
    if (out->length) {
        *value = my_value_of(arena_copy(&values->arena, buffer_slice(out)));
    }
    return true;
}
