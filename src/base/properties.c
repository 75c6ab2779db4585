#include "base/properties.h"

static const char blanks[] = " \t\f";

struct cursor {
    const char *next;
    int line;
};

static bool at_line_end(const struct cursor *cursor)
{
    return !*cursor->next || *cursor->next == '\n' || *cursor->next == '\r';
}

static void skip_blanks(struct cursor *cursor)
{
    cursor->next += strspn(cursor->next, blanks);
}

static void start_next_line(struct cursor *cursor)
{
    cursor->next += *cursor->next == '\r';
    cursor->next += *cursor->next == '\n';
    cursor->line++;
    skip_blanks(cursor);
}

/* Reads a run of \uXXXX, which JSON spells the same way, surrogate pairs included. */
static bool read_unicode_escapes(struct cursor *cursor, struct buffer *out)
{
    enum {
        ESCAPE_LENGTH = 6
    };
    struct buffer quoted = {0};

    buffer_append_byte(&quoted, '"');
    do {
        size_t length = strnlen(cursor->next, ESCAPE_LENGTH);

        buffer_append(&quoted, cursor->next, length);
        cursor->next += length;
    } while (strncmp(cursor->next, "\\u", 2) == 0);
    buffer_append_byte(&quoted, '"');
    json_t *text = json_loads(buffer_text(&quoted), JSON_DECODE_ANY, NULL);

    buffer_free(&quoted);
    if (!text) {
        return false;
    }
    buffer_append_text(out, json_string_value(text));
    json_decref(text);
    return true;
}

static bool read_escape(struct cursor *cursor, struct buffer *out)
{
    static const char letters[] = "tnrf";

    if (cursor->next[1] == 'u') {
        return read_unicode_escapes(cursor, out);
    }
    cursor->next++;
    if (at_line_end(cursor)) {
        start_next_line(cursor);
        return true;
    }
    const char *letter = strchr(letters, *cursor->next);

    buffer_append_byte(out, (uint8_t)(letter ? "\t\n\r\f"[letter - letters] : *cursor->next));
    cursor->next++;
    return true;
}

static bool read_until(struct cursor *cursor, const char *stops, struct buffer *out)
{
    out->length = 0;
    while (!at_line_end(cursor) && !strchr(stops, *cursor->next)) {
        if (*cursor->next != '\\') {
            buffer_append_byte(out, (uint8_t)*cursor->next++);
        } else if (!read_escape(cursor, out)) {
            return false;
        }
    }
    return true;
}

static bool read_property(struct cursor *cursor, struct buffer *key, struct buffer *value)
{
    if (!read_until(cursor, "=: \t\f", key)) {
        return false;
    }
    skip_blanks(cursor);
    cursor->next += *cursor->next == '=' || *cursor->next == ':';
    skip_blanks(cursor);
    return read_until(cursor, "", value);
}

bool properties_parse(const char *text, json_t *values, struct error *err)
{
    struct cursor cursor = {text, 1};
    struct buffer key = {0};
    struct buffer value = {0};
    bool is_valid = true;

    for (skip_blanks(&cursor); is_valid && *cursor.next; start_next_line(&cursor)) {
        if (at_line_end(&cursor) || *cursor.next == '#' || *cursor.next == '!') {
            cursor.next += strcspn(cursor.next, "\r\n");
        } else if (read_property(&cursor, &key, &value)) {
            json_object_set_new(values, buffer_text(&key), json_string(buffer_text(&value)));
        } else {
            error_set(err, ERROR_CONFIG, "line %d has a malformed \\u escape", cursor.line);
            error_hint(err,
                       "Follow \\u with four hexadecimal digits, or write a backslash as \\\\.");
            is_valid = false;
        }
    }
    buffer_free(&key);
    buffer_free(&value);
    return is_valid;
}
