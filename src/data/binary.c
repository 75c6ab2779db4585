#include "data/binary.h"

#include <openssl/evp.h>

#include "data/scanner.h"

enum {
    UUID_SIZE = 16
};

int binary_hex_digit(char character)
{
    int letter = (character | 0x20) - 'a';

    if (digits_is_digit(character)) {
        return character - '0';
    }
    return letter >= 0 && letter < 6 ? letter + 10 : -1;
}

static bool scan_hex_byte(struct slice *text, char *out)
{
    if (text->length < 2) {
        return false;
    }
    int high = binary_hex_digit(text->data[0]);
    int low = binary_hex_digit(text->data[1]);

    scan_take(text, 2);
    *out = (char)(high * 16 + low);
    return high >= 0 && low >= 0;
}

static bool scan_escaped_byte(struct slice *text, char *out)
{
    int byte = 0;

    *out = *scan_take(text, 1).data;
    if (*out != '\\' || scan_character(text, '\\')) {
        return true;
    }
    for (int i = 0; i < 3; i++) {
        if (scan_peek(text) < '0' || scan_peek(text) > '7') {
            return false;
        }
        byte = byte * 8 + (*scan_take(text, 1).data - '0');
    }
    *out = (char)byte;
    return byte <= UINT8_MAX;
}

bool bytea_parse(struct slice text, struct arena *arena, struct value *out, struct error *err)
{
    bool is_hex = slice_starts_with(text, slice_of("\\x"));
    struct slice rest = slice_from(text, is_hex ? 2 : 0);
    char *bytes = arena_bytes(arena, is_hex ? rest.length / 2 : rest.length);
    size_t length = 0;

    while (rest.length) {
        if (is_hex && scan_is_space(rest.data[0])) {
            scan_take(&rest, 1);
        } else if (!(is_hex ? scan_hex_byte : scan_escaped_byte)(&rest, &bytes[length++])) {
            error_set(err, ERROR_DATA, "invalid input syntax for type bytea");
            error_hint(err, "Write \\x and then pairs of hexadecimal digits.");
            return false;
        }
    }
    *out = value_bytes((struct slice){bytes, length});
    return true;
}

void binary_write_hex(struct slice bytes, char *out)
{
    static const char digits[] = "0123456789abcdef";

    for (size_t i = 0; i < bytes.length; i++) {
        out[2 * i] = digits[(uint8_t)bytes.data[i] >> 4];
        out[2 * i + 1] = digits[bytes.data[i] & 0xf];
    }
}

void binary_append_hex(struct slice bytes, struct buffer *out)
{
    binary_write_hex(bytes, buffer_reserve(out, 2 * bytes.length));
    out->length += 2 * bytes.length;
}

struct slice binary_hex(struct slice bytes, struct arena *arena)
{
    char *text = arena_bytes(arena, 2 * bytes.length);

    binary_write_hex(bytes, text);
    return (struct slice){text, 2 * bytes.length};
}

void bytea_print(struct slice bytes, struct buffer *out)
{
    buffer_append_text(out, "\\x");
    binary_append_hex(bytes, out);
}

bool uuid_parse_text(struct slice text, struct arena *arena, struct value *out, struct error *err)
{
    struct slice rest = text;
    bool has_braces = scan_character(&rest, '{');
    char *bytes = arena_bytes(arena, UUID_SIZE);

    for (size_t i = 0; i < UUID_SIZE; i++) {
        if (i > 0 && i % 2 == 0) {
            scan_character(&rest, '-');
        }
        if (!scan_hex_byte(&rest, &bytes[i])) {
            return scan_fail("uuid", text, err);
        }
    }
    if ((has_braces && !scan_character(&rest, '}')) || rest.length) {
        return scan_fail("uuid", text, err);
    }
    *out = value_bytes((struct slice){bytes, UUID_SIZE});
    return true;
}

void uuid_print(struct slice bytes, struct buffer *out)
{
    for (size_t i = 0; i < bytes.length; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10) {
            buffer_append_byte(out, '-');
        }
        binary_append_hex((struct slice){&bytes.data[i], 1}, out);
    }
}

struct slice uuid_of_name(struct slice name, struct arena *arena)
{
    unsigned char digest[EVP_MAX_MD_SIZE] = {0};
    struct buffer text = {0};

    EVP_Digest(name.data, name.length, digest, NULL, EVP_md5(), NULL);
    digest[6] = (digest[6] & 0x0f) | 0x30;
    digest[8] = (digest[8] & 0x3f) | 0x80;
    uuid_print((struct slice){(const char *)digest, UUID_SIZE}, &text);
    struct slice copy = arena_copy(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}
