/* Functions of URLs, which are read by the rules of java.net.URI. */
#include <ctype.h>

#include "base/text.h"
#include "data/binary.h"
#include "data/scanner.h"
#include "expr/ksql/encodings.h"
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"
#include "expr/workbench.h"

enum url_part {
    URL_SCHEME,
    URL_HOST,
    URL_PORT,
    URL_PATH,
    URL_QUERY,
    URL_FRAGMENT,
    URL_PART_COUNT,
};

static bool has_any(struct slice text, const char *characters)
{
    for (; *characters && text.length; characters++) {
        if (memchr(text.data, *characters, text.length)) {
            return true;
        }
    }
    return false;
}

static struct slice take_before(struct slice *text, const char *stops)
{
    size_t length = 0;

    while (length < text->length && !has_any((struct slice){text->data + length, 1}, stops)) {
        length++;
    }
    return scan_take(text, length);
}

/* The byte of a %XX at the start, or -1. */
static int escape_at(struct slice text)
{
    return text.length < 3 || binary_hex_digit(text.data[1]) < 0
               ? -1
               : binary_hex_digit(text.data[1]) << 4 | binary_hex_digit(text.data[2]);
}

static bool is_well_formed(struct slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        if ((uint8_t)text.data[i] <= ' ' ||
            (text.data[i] == '%' && escape_at(slice_from(text, i)) < 0)) {
            return false;
        }
    }
    return !has_any(text, "\"<>\\^`{|}\x7f");
}

static bool is_in_scheme(char character)
{
    return isalnum((uint8_t)character) || character == '+' || character == '-' || character == '.';
}

static bool is_in_label(char character)
{
    return isalnum((uint8_t)character) || character == '-';
}

/* A name of labels with dots between, or four numbers. */
static bool is_host(struct slice text)
{
    struct slice label = {0};
    size_t numbers = 0;
    size_t count = 0;
    bool ends_in_dot = text.length && text.data[text.length - 1] == '.';

    for (int64_t number; text.length; count++) {
        label = scan_while(&text, is_in_label);
        if (!label.length || label.data[0] == '-' || label.data[label.length - 1] == '-' ||
            (text.length && !scan_character(&text, '.'))) {
            return false;
        }
        numbers += text_to_integer(label, &number) && number <= UINT8_MAX;
    }
    return count == 1 || scan_is_letter(scan_peek(&label)) ||
           (count == 4 && numbers == 4 && !ends_in_dot);
}

/* An authority that is not user@host:port has no host, and is valid unless it has brackets. */
static bool read_authority(struct slice text, struct value *parts)
{
    struct slice rest = text;
    int64_t port = 0;
    struct slice user = take_before(&rest, "@");

    if (!scan_character(&rest, '@')) {
        rest = text;
    } else if (has_any(user, "[]")) {
        return false;
    }
    bool is_address = scan_peek(&rest) == '[';
    struct slice host = take_before(&rest, is_address ? "]" : ":");

    host.length += is_address && scan_character(&rest, ']');
    bool has_port = scan_character(&rest, ':') && scan_number(&rest, &port);

    if (!rest.length && port <= INT32_MAX && (is_address || is_host(host))) {
        parts[URL_HOST] = value_bytes(host);
        parts[URL_PORT] = has_port ? value_integer(port) : (struct value){0};
    }
    return !value_is_null(&parts[URL_HOST]) || !has_any(text, "[]");
}

/* Parts that it lacks stay NULL. */
static bool read_url(struct slice text, struct value parts[URL_PART_COUNT])
{
    if (!is_well_formed(text)) {
        return false;
    }
    struct slice rest = take_before(&text, "#");
    struct slice after = rest;
    struct slice scheme = take_before(&after, ":/?");

    if (scan_character(&text, '#')) {
        parts[URL_FRAGMENT] = value_bytes(text);
    }
    if (scan_character(&after, ':')) {
        parts[URL_SCHEME] = value_bytes(scheme);
        rest = after;
        if (!scan_is_letter(scan_peek(&scheme)) || !rest.length ||
            scan_while(&scheme, is_in_scheme).length < parts[URL_SCHEME].length) {
            return false;
        }
        if (scan_peek(&rest) != '/') {
            return !has_any(text, "#"); /* As mailto: does, it has no more parts. */
        }
    }
    if (slice_starts_with(rest, slice_of("//"))) {
        scan_take(&rest, 2);
        if ((!rest.length && value_is_null(&parts[URL_FRAGMENT])) ||
            !read_authority(take_before(&rest, "/?"), parts)) {
            return false;
        }
    }
    parts[URL_PATH] = value_bytes(take_before(&rest, "?"));
    if (scan_character(&rest, '?')) {
        parts[URL_QUERY] = value_bytes(rest);
    }
    return !has_any(text, "#") && !has_any(value_slice(&parts[URL_PATH]), "[]");
}

static bool return_unescaped(const struct call *call, struct slice text, bool is_form,
                             struct value *out)
{
    char *bytes = arena_bytes(call->arena, text.length);
    struct buffer *repaired = workbench_text();
    size_t length = 0;

    while (text.length) {
        int byte = text.data[0] == '%' ? escape_at(text) : (uint8_t)text.data[0];

        if (byte < 0) {
            return call_fail(call, "a % is not followed by two hexadecimal digits");
        }
        bytes[length++] = (char)(is_form && text.data[0] == '+' ? ' ' : byte);
        scan_take(&text, text.data[0] == '%' ? 3 : 1);
    }
    text_append_repaired((struct slice){bytes, length}, repaired);
    return call_return_text(call, repaired, out);
}

static bool extract(const struct call *call, struct value *out)
{
    struct value parts[URL_PART_COUNT] = {0};

    if (!read_url(call_slice(call, 0), parts)) {
        return call_fail(call, "the text is not a valid URL");
    }
    *out = parts[call_variant(call)];
    return call_variant(call) < URL_PATH || value_is_null(out) ||
           return_unescaped(call, value_slice(out), false, out);
}

static bool extract_parameter(const struct call *call, struct value *out)
{
    struct value query;

    if (!extract(call, &query)) {
        return false;
    }
    for (struct slice rest = value_slice(&query); rest.length; scan_character(&rest, '&')) {
        struct slice parameter = take_before(&rest, "&");

        if (slice_equal(take_before(&parameter, "="), call_slice(call, 1))) {
            scan_character(&parameter, '=');
            *out = value_bytes(parameter);
            break;
        }
    }
    return true;
}

static bool decode(const struct call *call, struct value *out)
{
    return return_unescaped(call, call_slice(call, 0), true, out);
}

static bool encode(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    for (struct slice rest = call_slice(call, 0); rest.length;) {
        struct slice byte = scan_take(&rest, 1);

        if (isalnum((uint8_t)byte.data[0]) || has_any(byte, "-_.* ")) {
            buffer_append(text, byte.data[0] == ' ' ? "+" : byte.data, 1);
        } else {
            buffer_append_byte(text, '%');
            encoding_append_hex(byte, true, text);
        }
    }
    return call_return_text(call, text, out);
}

#define PART(title, part, type, text)                                                              \
    {                                                                                              \
        .name = (title), .doc = (text), .takes = "STRING url", .gives = (type), .eval = extract,   \
        .variant = (part)                                                                          \
    }

const struct routine url_routines[] = {
    {.name = "URL_DECODE_PARAM",
     .doc = "The text with the escapes of an HTML form undone.",
     .takes = "STRING text",
     .gives = "STRING",
     .eval = decode},
    {.name = "URL_ENCODE_PARAM",
     .doc = "The text escaped as an HTML form would send it.",
     .takes = "STRING text",
     .gives = "STRING",
     .eval = encode},
    PART("URL_EXTRACT_FRAGMENT", URL_FRAGMENT, "STRING", "What follows the #."),
    PART("URL_EXTRACT_HOST", URL_HOST, "STRING", "The name or address of the host."),
    {.name = "URL_EXTRACT_PARAMETER",
     .doc = "The value of the first parameter with that name.",
     .takes = "STRING url, STRING name",
     .gives = "STRING",
     .eval = extract_parameter,
     .variant = URL_QUERY},
    PART("URL_EXTRACT_PATH", URL_PATH, "STRING", "The path."),
    PART("URL_EXTRACT_PORT", URL_PORT, "INT", "The port, if one is written."),
    PART("URL_EXTRACT_PROTOCOL", URL_SCHEME, "STRING", "The scheme, such as https."),
    PART("URL_EXTRACT_QUERY", URL_QUERY, "STRING", "What follows the ?, up to any #."),
    {0},
};
