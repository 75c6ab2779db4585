/*
 * DELIMITED: one line of CSV, split and quoted as the Commons CSV inside ksqlDB does.
 *
 * Such lines often come from a spreadsheet, so a field may have more spellings than ksqlDB reads.
 */
#include <ctype.h>

#include "base/text.h"
#include "data/datetime.h"
#include "data/ksql_type.h"
#include "format/serde/format.h"
#include "format/serde/scalar.h"

struct line {
    const char *at;
    const char *end;
    char delimiter;
};

static bool check_delimited(const struct serde_spec *spec, struct error *err)
{
    for (size_t i = 0; i < spec->column_count; i++) {
        enum type_id id = spec->columns[i].type->id;

        if (id == TYPE_ARRAY || id == TYPE_MAP || id == TYPE_STRUCT) {
            return format_refuse_type(spec, &spec->columns[i], err);
        }
    }
    return true;
}

static char delimiter_of(const struct serde *serde)
{
    return (char)(serde->spec->delimiter ? serde->spec->delimiter : ',');
}

static bool is_line_break(char character)
{
    return character == '\n' || character == '\r';
}

static bool is_at_end_of_field(const struct line *line)
{
    return line->at == line->end || *line->at == line->delimiter || is_line_break(*line->at);
}

static struct slice undouble_quotes(struct slice text, struct arena *arena)
{
    char *copy = arena_bytes(arena, text.length);
    size_t length = 0;

    for (size_t i = 0; i < text.length; i += text.data[i] == '"' ? 2 : 1) {
        copy[length++] = text.data[i];
    }
    return (struct slice){copy, length};
}

static bool take_quoted(struct line *line, struct arena *arena, struct slice *out,
                        struct error *err)
{
    const char *start = line->at + 1;
    const char *quote = memchr(start, '"', (size_t)(line->end - start));

    while (quote && quote + 1 < line->end && quote[1] == '"') {
        quote = memchr(quote + 2, '"', (size_t)(line->end - quote - 2));
    }
    if (!quote) {
        error_set(err, ERROR_DATA, "a quoted field does not end");
        return false;
    }
    *out = undouble_quotes((struct slice){start, (size_t)(quote - start)}, arena);
    for (line->at = quote + 1; !is_at_end_of_field(line); line->at++) {
        if (!isspace((uint8_t)*line->at)) {
            error_set(err, ERROR_DATA, "a field goes on after its closing quote");
            return false;
        }
    }
    return true;
}

static bool take_field(struct line *line, struct arena *arena, struct slice *out, struct error *err)
{
    if (line->at < line->end && *line->at == '"') {
        return take_quoted(line, arena, out, err);
    }
    const char *start = line->at;

    while (!is_at_end_of_field(line)) {
        line->at++;
    }
    *out = (struct slice){start, (size_t)(line->at - start)};
    return true;
}

/* As a view reads it, but to the millisecond. */
static bool parse_calendar_text(const struct type *type, struct slice text, struct arena *arena,
                                struct value *out, struct error *err)
{
    const struct type *zoned = type->id == TYPE_TIMESTAMP ? type_simple(TYPE_TIMESTAMPTZ) : type;

    if (!datetime_parse(zoned, text, arena, out, err) || datetime_is_infinite(out->integer)) {
        error_set(err, ERROR_DATA, "the text is no %s, as a number or in ISO 8601",
                  ksql_type_base_name(type));
        return false;
    }
    return scalar_from_epoch(type, scalar_to_epoch(type, out), out, err);
}

/* No message quotes the text, since the processing log may show none of a record. */
static bool parse_typed(const struct type *type, struct slice text, struct arena *arena,
                        struct value *out, struct error *err)
{
    int64_t unused;

    if (scalar_is_instant(type) && !text_to_integer(text, &unused)) {
        return parse_calendar_text(type, text, arena, out, err);
    }
    if (type->id != TYPE_BOOLEAN) {
        return scalar_parse(type, text, arena, out, err);
    }
    if (!value_parse(type, text, arena, out, err)) {
        error_set(err, ERROR_DATA, "the text cannot be read as BOOLEAN");
        return false;
    }
    return true;
}

static bool parse_field(const struct column *column, struct slice text, struct arena *arena,
                        struct value *out, struct error *err)
{
    bool is_string = type_is_string(column->type);

    text = is_string ? text : text_trim(text);
    if (!text.length) {
        *out = (struct value){0};
    } else if (is_string) {
        *out = scalar_string(text, arena);
    } else if (!parse_typed(column->type, text, arena, out, err)) {
        error_context(err, "column `%s`", column->name);
        return false;
    }
    return true;
}

static size_t count_fields(struct line line, struct arena *arena)
{
    struct slice text;
    struct error unused;
    size_t count = 1;

    while (take_field(&line, arena, &text, &unused) && line.at < line.end &&
           *line.at++ == line.delimiter) {
        count++;
    }
    return count;
}

/* Whatever else failed, a line that another delimiter would fit has that as its cause. */
static bool blame_delimiter(struct line line, size_t column_count, struct arena *arena,
                            struct error *err)
{
    static const char *const usual[][2] = {{",", ","}, {";", ";"}, {"|", "|"}, {"\t", "TAB"}};
    bool fits = count_fields(line, arena) == column_count;

    for (size_t i = 0; !fits && column_count > 1 && i < COUNT_OF(usual); i++) {
        line.delimiter = usual[i][0][0];
        fits = count_fields(line, arena) == column_count;
        if (fits) {
            error_set(err, ERROR_DATA,
                      "the delimiter seems to be '%s': set VALUE_DELIMITER, or KEY_DELIMITER",
                      usual[i][1]);
        }
    }
    return false;
}

static bool read_fields(const struct serde_spec *spec, struct line line, struct arena *arena,
                        struct value *values, struct error *err)
{
    size_t count = 0;

    for (bool has_more = line.at < line.end; has_more; count++) {
        struct slice text;

        if (!take_field(&line, arena, &text, err) ||
            (count < spec->column_count &&
             !parse_field(&spec->columns[count], text, arena, &values[count], err))) {
            return false;
        }
        has_more = line.at < line.end && *line.at == line.delimiter;
        line.at += has_more;
    }
    if (count != spec->column_count) {
        error_set(err, ERROR_DATA, "the number of fields is %zu, and that of columns is %zu", count,
                  spec->column_count);
    }
    return count == spec->column_count;
}

/* Only the first line that is not empty counts. */
static bool read_delimited(struct serde *serde, struct slice bytes, struct arena *arena,
                           struct value *values, bool *is_null, struct error *err)
{
    struct slice text = text_skip_bom(bytes);
    struct line line = {text.data, text.data + text.length, delimiter_of(serde)};

    *is_null = false;
    while (line.at < line.end && is_line_break(*line.at)) {
        line.at++;
    }
    return read_fields(serde->spec, line, arena, values, err) ||
           blame_delimiter(line, serde->spec->column_count, arena, err);
}

static bool needs_quotes(struct slice text, char delimiter, bool is_first)
{
    if (!text.length) {
        return is_first;
    }
    uint8_t first = (uint8_t)text.data[0];

    if ((is_first && !isalnum(first)) || first <= '#' ||
        (uint8_t)text.data[text.length - 1] <= ' ') {
        return true;
    }
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == delimiter || text.data[i] == '"' || is_line_break(text.data[i])) {
            return true;
        }
    }
    return false;
}

/* Quotes what the buffer holds from `start` on. */
static void quote_in_place(struct buffer *out, size_t start)
{
    size_t extra = 2;

    for (size_t i = start; i < out->length; i++) {
        extra += out->data[i] == '"';
    }
    char *to = buffer_reserve(out, extra) + extra;

    *--to = '"';
    for (size_t i = out->length; i-- > start;) {
        *--to = out->data[i];
        if (*to == '"') {
            *--to = '"';
        }
    }
    *--to = '"';
    out->length += extra;
}

static bool write_delimited(struct serde *serde, const struct value *values, struct buffer *out,
                            struct error *err)
{
    char delimiter = delimiter_of(serde);

    (void)err;
    for (size_t i = 0; i < serde->spec->column_count; i++) {
        if (i) {
            buffer_append_byte(out, (uint8_t)delimiter);
        }
        size_t start = out->length;

        if (value_is_null(&values[i])) {
            continue;
        }
        scalar_print(serde->spec->columns[i].type, &values[i], out);
        if (needs_quotes(slice_from(buffer_slice(out), start), delimiter, i == 0)) {
            quote_in_place(out, start);
        }
    }
    return true;
}

const struct format delimited_format = {
    .name = "DELIMITED",
    .can_unwrap = true,
    .check = check_delimited,
    .read = read_delimited,
    .write = write_delimited,
};
