/*
 * The text is cut into tokens: each of :,{}[]" unless a backslash escapes it, and the runs
 * between them. Whatever does not parse is a string. What is a mistake in one place and
 * ignored in another is so in Connect too.
 */
#include "format/record/literal.h"

#include <math.h>

#include "data/digits.h"
#include "format/base64.h"
#include "format/record/date_format.h"
#include "format/record/datum_text.h"
#include "format/record/decimal.h"
#include "format/record/java_map.h"
#include "format/record/kept_schema.h"
#include "format/record/unicode.h"
#include "format/record/workspace.h"

enum {
    TOKENS_IN_A_TIME = 5 /* Hours, minutes and seconds, and two colons. */
};

/* Printing */

static void print_inner(const struct weir_datum *value, struct buffer *out);

static void print_quoted(struct slice text, struct buffer *out)
{
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < text.length; i++) {
        buffer_append(out, "\\", text.data[i] == '"' || text.data[i] == '\\');
        buffer_append_byte(out, (uint8_t)text.data[i]);
    }
    buffer_append_byte(out, '"');
}

static void print_container(const struct weir_datum *value, struct buffer *out)
{
    bool is_array = value->type == WEIR_DATUM_ARRAY;
    bool is_struct = value->type == WEIR_DATUM_STRUCT;
    size_t count = is_struct  ? value->structure.schema->field_count
                   : is_array ? value->array.count
                              : value->map.count;

    buffer_append_byte(out, is_array ? '[' : '{');
    for (size_t i = 0; i < count; i++) {
        buffer_append(out, ",", i > 0);
        if (is_array) {
            print_inner(&value->array.items[i], out);
        } else if (is_struct) {
            print_quoted(slice_of(value->structure.schema->fields[i].name), out);
            buffer_append_byte(out, ':');
            print_inner(datum_field(value, i, true), out);
        } else {
            print_inner(&value->map.entries[i].key, out);
            buffer_append_byte(out, ':');
            print_inner(&value->map.entries[i].value, out);
        }
    }
    buffer_append_byte(out, is_array ? ']' : '}');
}

static void print_inner(const struct weir_datum *value, struct buffer *out)
{
    if (value->type == WEIR_DATUM_STRING) {
        print_quoted(datum_slice(value), out);
        return;
    }
    buffer_append(out, "\"", value->type == WEIR_DATUM_BYTES);
    literal_print(value, out);
    buffer_append(out, "\"", value->type == WEIR_DATUM_BYTES);
}

/* The value chooses the format, so all that is before 2 January 1970 prints as a time. */
static const struct date_format *format_for(int64_t millis)
{
    if (millis < MILLIS_PER_DAY) {
        return &date_format_iso_time;
    }
    return millis % MILLIS_PER_DAY ? &date_format_iso_timestamp : &date_format_iso_date;
}

void literal_print(const struct weir_datum *value, struct buffer *out)
{
    if (datum_type_is_container(value->type)) {
        print_container(value, out);
    } else if (value->type == WEIR_DATUM_BYTES) {
        base64_encode(datum_slice(value), out);
    } else if (value->type == WEIR_DATUM_INSTANT) {
        date_format_print(format_for(value->integer), value->integer, out);
    } else {
        datum_print(value, out);
    }
}

/* Tokens */

struct guess {
    const struct weir_schema *schema; /* NULL only for null. */
    struct weir_datum value;
};

struct parser {
    struct weir_workspace *workspace;
    struct slice rest;
    int depth;
    bool is_too_deep;
    struct weir_error *ignored; /* A mistake only makes the text a string. */
};

static bool is_delimiter(char character)
{
    return character && strchr(":,{}[]\"", character);
}

static struct slice peek_token(struct slice rest)
{
    size_t length = 0;

    while (length < rest.length && !is_delimiter(rest.data[length])) {
        length += rest.data[length] == '\\' && length + 1 < rest.length ? 2 : 1;
    }
    return (struct slice){rest.data, length || !rest.length ? length : 1};
}

static struct slice take_token(struct parser *parser)
{
    struct slice token = peek_token(parser->rest);

    parser->rest = slice_from(parser->rest, token.length);
    return token;
}

/* Whether or not it is there, a blank token before it is gone, unless that is the last. */
static bool take(struct parser *parser, const char *wanted)
{
    struct slice token = peek_token(parser->rest);

    if (!unicode_trim(token).length && token.length < parser->rest.length) {
        take_token(parser);
        token = peek_token(parser->rest);
    }
    bool is_next = slice_equal(unicode_trim(token), slice_of(wanted));

    parser->rest = slice_from(parser->rest, is_next ? token.length : 0);
    return is_next;
}

/* Single values */

static bool set_guess(const struct parser *parser, struct weir_datum value, struct guess *out)
{
    *out = (struct guess){schema_of_type(parser->workspace, value.type, false), value};
    return true;
}

static struct slice unescape_colons(const struct parser *parser, struct slice text)
{
    if (!text.length || !memchr(text.data, '\\', text.length)) {
        return text;
    }
    char *plain = arena_bytes(workspace_arena(parser->workspace), text.length);
    size_t length = 0;

    for (size_t i = 0; i < text.length; i++) {
        plain[length] = text.data[i];
        length += !(text.data[i] == '\\' && i + 1 < text.length && text.data[i + 1] == ':');
    }
    return (struct slice){plain, length};
}

/* The length alone chooses the format. */
static bool parse_instant(const struct parser *parser, struct slice text, struct guess *out)
{
    static const struct {
        const char *sample;
        const struct date_format *format;
        enum logical_type logical;
    } kinds[] = {
        {"1970-01-01", &date_format_iso_date, LOGICAL_DATE},
        {"00:00:00.000Z", &date_format_iso_time, LOGICAL_TIME},
        {"1970-01-01T00:00:00.000Z", &date_format_iso_timestamp, LOGICAL_TIMESTAMP},
    };
    int64_t millis;

    text = unescape_colons(parser, text);
    size_t length = unicode_length(text);

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (length == strlen(kinds[i].sample) &&
            date_format_parse(kinds[i].format, text, &millis)) {
            out->schema = schema_of_logical(parser->workspace, kinds[i].logical, 0, false);
            out->value = datum_integer(WEIR_DATUM_INSTANT, millis);
            return true;
        }
    }
    return false;
}

static struct slice join(const struct parser *parser, struct slice left, struct slice right)
{
    char *joined = arena_bytes(workspace_arena(parser->workspace), left.length + right.length);

    memcpy(mempcpy(joined, left.data, left.length), right.data, right.length);
    return (struct slice){joined, left.length + right.length};
}

/* A time's colons have cut it into tokens, of which the first has been taken. */
static bool parse_split_instant(struct parser *parser, struct slice first, struct guess *out)
{
    struct slice start = parser->rest;
    int count = 1;

    while (count < TOKENS_IN_A_TIME && take_token(parser).length) {
        count++;
    }
    struct slice others = {start.data, start.length - parser->rest.length};

    if (count == TOKENS_IN_A_TIME && parse_instant(parser, join(parser, first, others), out)) {
        return true;
    }
    parser->rest = start;
    return parse_instant(parser, first, out);
}

static bool parse_number(const struct parser *parser, struct slice text, struct guess *out)
{
    struct decimal_text decimal;
    int64_t integer;

    if (!decimal_scan(text, &decimal)) {
        return false;
    }
    if (decimal_text_to_exact(&decimal, &integer)) {
        enum weir_datum_type type = WEIR_DATUM_INT8;

        while (datum_integer(type, integer).integer != integer) {
            type++;
        }
        return set_guess(parser, datum_integer(type, integer), out);
    }
    for (enum weir_datum_type type = WEIR_DATUM_FLOAT32; type <= WEIR_DATUM_FLOAT64; type++) {
        double real = decimal_text_to_real(&decimal, type == WEIR_DATUM_FLOAT32);

        if (decimal.scale && isfinite(real)) {
            return set_guess(parser, datum_real(type, real), out);
        }
    }
    out->schema = schema_of_logical(parser->workspace, LOGICAL_DECIMAL, decimal.scale, false);
    out->value = decimal_text_to_datum(&decimal, parser->workspace);
    return true;
}

/* Escapes stay as they are, and blank tokens are lost. */
static bool parse_quoted(struct parser *parser, struct guess *out)
{
    struct parser ahead = *parser;

    while (ahead.rest.length && !take(&ahead, "\"")) {
        take_token(&ahead);
    }
    char *text =
        arena_bytes(workspace_arena(parser->workspace), parser->rest.length - ahead.rest.length);
    char *end = text;

    while (parser->rest.length && !take(parser, "\"")) {
        struct slice token = take_token(parser);

        end = mempcpy(end, token.data, token.length);
    }
    struct slice contents = {text, (size_t)(end - text)};

    return parse_instant(parser, contents, out) || set_guess(parser, datum_string(contents), out);
}

/* Containers */

static bool parse_value(struct parser *parser, struct guess *out);

struct common_schema {
    const struct weir_schema *schema;
    bool is_mixed;
};

static bool is_number(const struct weir_schema *schema)
{
    return datum_type_is_integer(schema->type) || datum_type_is_real(schema->type);
}

/* Numbers take the widest type. Otherwise the last schema of one type stands for all. */
static void merge(struct common_schema *common, const struct weir_schema *next)
{
    const struct weir_schema *previous = common->schema;

    if (!next || common->is_mixed) {
        return;
    }
    if (!previous || previous->type == next->type) {
        common->schema = next;
    } else if (is_number(previous) && is_number(next)) {
        common->schema = next->type > previous->type ? next : previous;
    } else {
        *common = (struct common_schema){.is_mixed = true};
    }
}

/* Makes a value fit the common schema, if there is one. */
static bool align(const struct parser *parser, const struct weir_schema *schema,
                  struct weir_datum *value)
{
    if (!schema || value->type == kept_schema(schema)->value_type) {
        return true;
    }
    if (datum_is_null(value) || value->type == WEIR_DATUM_INSTANT) {
        return false;
    }
    if (schema_logical(schema)) {
        return logical_decode_instant(schema_logical(schema), value->integer, value,
                                      parser->ignored);
    }
    if (datum_type_is_real(schema->type)) {
        *value = datum_real(schema->type,
                            datum_type_is_real(value->type) ? value->real : (double)value->integer);
    } else {
        value->type = schema->type;
    }
    return true;
}

static bool set_container(const struct parser *parser, const struct weir_schema *keys,
                          const struct weir_schema *values, struct weir_datum value,
                          struct guess *out)
{
    struct weir_schema draft = {.type = value.type, .keys = keys, .values = values};

    *out = (struct guess){parser->workspace->keep_schema(parser->workspace, &draft), value};
    return true;
}

static bool parse_array(struct parser *parser, struct guess *out)
{
    struct common_schema common = {0};
    struct weir_datum *items = NULL;
    size_t count = 0;
    bool is_closed = take(parser, "]");

    while (!is_closed) {
        if (!parser->rest.length || take(parser, ",") || !parse_value(parser, out)) {
            return false;
        }
        merge(&common, out->schema);
        items = arena_extend(workspace_arena(parser->workspace), items, count, sizeof *items);
        items[count++] = out->value;
        bool has_comma = take(parser, ",");

        is_closed = take(parser, "]");
        if (!has_comma && !is_closed) {
            return false;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!align(parser, common.schema, &items[i])) {
            return false;
        }
    }
    return set_container(parser, NULL, common.schema, datum_array(items, count), out);
}

static bool parse_map(struct parser *parser, struct guess *out)
{
    struct common_schema keys = {0};
    struct common_schema values = {0};
    struct weir_entry *entries = NULL;
    size_t count = 0;

    for (; !take(parser, "}"); count++) {
        entries = arena_extend(workspace_arena(parser->workspace), entries, count, sizeof *entries);
        if (take(parser, ",") || !parse_value(parser, out) || !out->schema || !take(parser, ":")) {
            return false;
        }
        merge(&keys, out->schema);
        entries[count].key = out->value;
        if (!parse_value(parser, out)) {
            return false;
        }
        merge(&values, out->schema);
        entries[count].value = out->value;
        take(parser, ",");
    }
    const struct weir_schema *value_schema = keys.schema ? values.schema : NULL;

    count = java_map_linked(entries, count).map.count;
    for (size_t i = 0; i < count; i++) {
        if (!align(parser, keys.schema, &entries[i].key) ||
            !align(parser, value_schema, &entries[i].value)) {
            return false;
        }
    }
    return set_container(parser, keys.schema, value_schema, java_map_linked(entries, count), out);
}

static bool parse_container(struct parser *parser, bool is_array, struct guess *out)
{
    parser->is_too_deep |= ++parser->depth > DATUM_MAX_DEPTH;
    bool is_parsed =
        !parser->is_too_deep && (is_array ? parse_array(parser, out) : parse_map(parser, out));

    parser->depth--;
    return is_parsed;
}

/* Outside a container, a word must be all of the text. */
static bool take_word(struct parser *parser, const char *word)
{
    struct slice start = parser->rest;
    bool is_taken = take(parser, word) && (parser->depth || !parser->rest.length);

    parser->rest = is_taken ? parser->rest : start;
    return is_taken;
}

static bool parse_value(struct parser *parser, struct guess *out)
{
    *out = (struct guess){0};
    if (parser->depth && take(parser, "\"")) {
        return parse_quoted(parser, out);
    }
    if (!parser->rest.length || take_word(parser, "null")) {
        return true;
    }
    bool is_true = take_word(parser, "true");

    if (is_true || take_word(parser, "false")) {
        return set_guess(parser, datum_boolean(is_true), out);
    }
    struct slice start = parser->rest;
    bool is_array = take(parser, "[");

    if (is_array || take(parser, "{")) {
        if (parse_container(parser, is_array, out)) {
            return true;
        }
        parser->rest = start;
    }
    struct slice token = take_token(parser);
    struct slice trimmed = unicode_trim(token);

    if (!trimmed.length) {
        return set_guess(parser, datum_string(token), out);
    }
    return (digits_is_digit(trimmed.data[0]) && parse_split_instant(parser, trimmed, out)) ||
           (trimmed.data[0] != '.' && parse_number(parser, trimmed, out));
}

bool literal_parse(struct slice text, struct weir_workspace *workspace,
                   const struct weir_schema **schema, struct weir_datum *value)
{
    struct weir_error ignored;
    struct parser parser = {.workspace = workspace, .rest = text, .ignored = &ignored};
    struct guess guess;

    if (!text.length || !parse_value(&parser, &guess)) {
        set_guess(&parser, datum_string(text), &guess);
    }
    *schema = guess.schema;
    *value = guess.value;
    return !parser.is_too_deep;
}
