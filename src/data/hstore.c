#include "data/hstore.h"

#include "data/json_text.h"
#include "data/scanner.h"

/* A key or a value: in quotes, or else up to a space or `end`. */
static bool scan_item(struct slice *text, char end, struct buffer *item, bool *is_quoted)
{
    scan_spaces(text);
    *is_quoted = scan_character(text, '"');
    item->length = 0;
    while (text->length) {
        char next = scan_peek(text);

        if (*is_quoted ? next == '"' : next == end || scan_is_space(next)) {
            break;
        }
        scan_character(text, '\\');
        buffer_append_slice(item, scan_take(text, text->length > 0));
    }
    return *is_quoted ? scan_character(text, '"') : item->length > 0;
}

static bool append_pair(struct slice *text, struct buffer *item, struct buffer *out)
{
    bool is_quoted;

    if (!scan_item(text, '=', item, &is_quoted)) {
        return false;
    }
    json_text_quote(buffer_slice(item), out);
    buffer_append_text(out, ": ");
    scan_spaces(text);
    bool has_value = scan_character(text, '=') && scan_character(text, '>') &&
                     scan_item(text, ',', item, &is_quoted);

    if (!has_value || (!is_quoted && scan_is_word(buffer_slice(item), "null"))) {
        buffer_append_text(out, "null");
    } else {
        json_text_quote(buffer_slice(item), out);
    }
    scan_spaces(text);
    return has_value && (!text->length || scan_character(text, ','));
}

bool hstore_append_json(struct slice text, struct buffer *out)
{
    struct buffer item = {0};
    bool is_valid = true;

    buffer_append_byte(out, '{');
    scan_spaces(&text);
    while (is_valid && text.length) {
        is_valid = append_pair(&text, &item, out);
        scan_spaces(&text);
        buffer_append_text(out, is_valid && text.length ? ", " : "");
    }
    buffer_append_byte(out, '}');
    buffer_free(&item);
    return is_valid;
}
