#include "postgres/topics/notations.h"

#include <ctype.h>
#include <stdlib.h>

#include "format/record/datum_json.h"
#include "format/record/java_map.h"

static const struct debezium_type *copy_type(struct debezium_type type, struct arena *arena)
{
    return memcpy(arena_alloc(arena, 1, sizeof type), &type, sizeof type);
}

/* Takes a text in double quotes, or one that ends before any of `ends`. Unquoted, NULL is null. */
static struct weir_datum take_text(char **rest, const char *ends)
{
    char *start = *rest;

    if (*start != '"') {
        struct slice text = {start, strcspn(start, ends)};

        *rest += text.length;
        return slice_equal(text, slice_of("NULL")) ? DATUM_NULL : datum_string(text);
    }
    char *end = start;
    char *next = start + 1;

    for (; *next && *next != '"'; next++) {
        next += next[0] == '\\' && next[1];
        *end++ = *next;
    }
    *rest = next + (*next == '"');
    return datum_string((struct slice){start, (size_t)(end - start)});
}

/* Arrays */

static bool convert_array(const struct conversion *conversion, struct slice text,
                          struct weir_datum *out)
{
    const char ends[] = {(char)conversion->type->variant, '}', '\0'};
    struct conversion inner = *conversion;
    char *rest = strchr(arena_text(conversion->arena, text), '{'); /* Bounds may come first. */
    struct weir_datum *items = NULL;
    size_t count = 0;

    inner.type = conversion->type->detail;
    inner.schema = conversion->schema->values;
    if (!rest || rest[1] == '{') {
        return false;
    }
    for (rest += rest[1] == '}'; *rest && *rest++ != '}'; count++) {
        struct weir_datum item = take_text(&rest, ends);

        items = arena_extend(conversion->arena, items, count, sizeof *items);
        if (datum_is_null(&item)
                ? !inner.schema->optional
                : !inner.type->convert(&inner, datum_slice(&item), &items[count])) {
            return false;
        }
    }
    *out = datum_array(items, count);
    return true;
}

struct debezium_type pg_array(struct debezium_type element, char delimiter, struct arena *arena)
{
    const struct debezium_type *copy = copy_type(element, arena);

    return (struct debezium_type){.schema = {.type = WEIR_DATUM_ARRAY, .values = &copy->schema},
                                  .convert = convert_array,
                                  .zero = "{}",
                                  .variant = delimiter,
                                  .detail = copy};
}

/* hstore */

static bool convert_hstore(const struct conversion *conversion, struct slice text,
                           struct weir_datum *out)
{
    char *rest = arena_text(conversion->arena, text);
    struct weir_entry *entries = NULL;
    size_t count = 0;

    while (*rest == '"') {
        entries = arena_extend(conversion->arena, entries, count, sizeof *entries);
        entries[count].key = take_text(&rest, "");
        rest += strspn(rest, "=>");
        entries[count++].value = take_text(&rest, ",");
        rest += strspn(rest, ", ");
    }
    *out = java_map_hashed(entries, count, JAVA_MAP_DEFAULT_CAPACITY);
    return !*rest;
}

static bool spell_as_json(const struct conversion *conversion, struct weir_datum map,
                          struct weir_datum *out)
{
    struct weir_error unused;
    struct datum_json json = {.workspace = conversion->workspace, .err = &unused};
    struct buffer text = {0};
    bool written = datum_json_write(&json, NULL, &map, 0, &text);

    *out = datum_string(arena_copy(conversion->arena, buffer_slice(&text)));
    buffer_free(&text);
    return written;
}

static bool convert_hstore_to_json(const struct conversion *conversion, struct slice text,
                                   struct weir_datum *out)
{
    return convert_hstore(conversion, text, out) && spell_as_json(conversion, *out, out);
}

static bool stand_in_for_hstore(const struct conversion *conversion, struct slice placeholder,
                                struct weir_datum *out)
{
    struct weir_entry entry = {datum_string(placeholder), datum_string(placeholder)};

    return spell_as_json(conversion, datum_map(&entry, 1), out);
}

struct debezium_type pg_hstore(bool as_map)
{
    struct debezium_type type = debezium_logical(WEIR_DATUM_STRING, "io.debezium.data.Json");

    type.convert = as_map ? convert_hstore : convert_hstore_to_json;
    if (as_map) {
        type.schema = (struct weir_schema){.type = WEIR_DATUM_MAP,
                                           .keys = debezium_schema(WEIR_DATUM_STRING, false),
                                           .values = debezium_schema(WEIR_DATUM_STRING, true)};
    } else {
        type.stand_in = stand_in_for_hstore;
    }
    return type;
}

/* Money */

/*
 * The text follows lc_monetary, as in "-$1,234.50" or "1.234,50 €". The last separator is the
 * point, unless three digits follow it in a currency that has fewer after its point.
 */
static bool convert_money(const struct conversion *conversion, struct slice text,
                          struct weir_datum *out)
{
    struct conversion inner = *conversion;
    char *plain = arena_bytes(conversion->arena, text.length + 2);
    size_t length = 0;
    size_t point = 0;

    inner.type = conversion->type->detail;
    if (memchr(text.data, '-', text.length) || memchr(text.data, '(', text.length)) {
        plain[length++] = '-';
    }
    for (size_t i = 0; i < text.length; i++) {
        if (isdigit((uint8_t)text.data[i])) {
            plain[length++] = text.data[i];
        } else if (i > 0 && i + 1 < text.length && strchr(".,", text.data[i]) &&
                   isdigit((uint8_t)text.data[i - 1]) && isdigit((uint8_t)text.data[i + 1])) {
            point = length;
        }
    }
    if (point > 0 && (length - point != 3 || inner.type->digits >= 3)) {
        memmove(plain + point + 1, plain + point, length++ - point);
        plain[point] = '.';
    }
    return inner.type->convert(&inner, (struct slice){plain, length}, out);
}

struct debezium_type pg_money(struct debezium_type decimal, struct arena *arena)
{
    struct debezium_type type = decimal;

    type.convert = convert_money;
    type.detail = copy_type(decimal, arena);
    return type;
}

/* pgvector's sparse vectors, as in "{1:0.5,3:2}/5" */

static bool convert_sparse_vector(const struct conversion *conversion, struct slice text,
                                  struct weir_datum *out)
{
    char *rest = arena_text(conversion->arena, text);
    struct weir_entry *entries = NULL;
    size_t count = 0;

    while (*rest && strchr("{,", *rest) && *++rest != '}') {
        entries = arena_extend(conversion->arena, entries, count, sizeof *entries);
        entries[count].key = datum_integer(WEIR_DATUM_INT16, strtol(rest, &rest, 10));
        entries[count++].value =
            datum_real(WEIR_DATUM_FLOAT64, strtod(rest + (*rest == ':'), &rest));
    }
    if (strncmp(rest, "}/", 2) != 0) {
        return false;
    }
    long dimensions = strtol(rest + 2, NULL, 10);
    struct weir_datum *fields = debezium_make_struct(conversion->schema, conversion->arena, out);

    fields[0] = datum_integer(WEIR_DATUM_INT16, dimensions);
    fields[1] = java_map_hashed(entries, count, JAVA_MAP_DEFAULT_CAPACITY);
    return dimensions <= INT16_MAX;
}

struct debezium_type pg_sparse_vector(void)
{
    static const struct weir_schema index = {.type = WEIR_DATUM_INT16};
    static const struct weir_schema value = {.type = WEIR_DATUM_FLOAT64};
    static const struct weir_schema map = {
        .type = WEIR_DATUM_MAP, .keys = &index, .values = &value};
    static const struct weir_field fields[] = {{"dimensions", &index}, {"vector", &map}};
    struct weir_schema schema =
        debezium_struct("io.debezium.data.SparseDoubleVector", fields, COUNT_OF(fields));

    schema.doc = "Sparse double vector";
    return (struct debezium_type){schema, convert_sparse_vector, "{}/0", .digits = 0};
}
