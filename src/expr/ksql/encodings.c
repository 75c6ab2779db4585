/* Functions between strings, bytes and numbers. */
#include "expr/ksql/encodings.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <sys/param.h>
#include <unicode/utf16.h>

#include "base/text.h"
#include "data/binary.h"
#include "data/floating.h"
#include "data/scanner.h"
#include "expr/ksql/routine.h"
#include "expr/ksql/values.h"
#include "expr/workbench.h"
#include "format/base64.h"
#include "format/record/unicode.h"

enum {
    BYTES_PER_MIME_LINE = 57,
    UUID_BYTES = 16,
    LAST_CODE_POINT = 0x10ffff,
};

enum encoding {
    ENCODING_HEX,
    ENCODING_UTF8,
    ENCODING_ASCII,
    ENCODING_BASE64,
};

/* Base64 in lines of 76 characters. */
static void append_mime(struct slice bytes, struct buffer *out)
{
    while (bytes.length) {
        base64_encode(scan_take(&bytes, MIN(bytes.length, BYTES_PER_MIME_LINE)), out);
        buffer_append_text(out, bytes.length ? "\r\n" : "");
    }
}

void encoding_append_hex(struct slice bytes, bool is_upper, struct buffer *out)
{
    const char *digits = is_upper ? "0123456789ABCDEF" : "0123456789abcdef";

    for (size_t i = 0; i < bytes.length; i++) {
        buffer_append(out, &digits[(uint8_t)bytes.data[i] >> 4], 1);
        buffer_append(out, &digits[bytes.data[i] & 0xf], 1);
    }
}

static bool read_encoding(const struct call *call, size_t argument, enum encoding *out)
{
    static const char *const names[] = {[ENCODING_HEX] = "hex",
                                        [ENCODING_UTF8] = "utf8",
                                        [ENCODING_ASCII] = "ascii",
                                        [ENCODING_BASE64] = "base64"};

    for (*out = 0; *out < COUNT_OF(names); ++*out) {
        if (scan_is_word(call_slice(call, argument), names[*out])) {
            return true;
        }
    }
    return call_fail(call, "the encoding must be hex, utf8, ascii or base64");
}

/* With an odd number of digits, the first stands alone. */
static bool read_hex(struct slice text, struct buffer *out)
{
    for (int byte = 0; text.length;) {
        int digit = binary_hex_digit(*scan_take(&text, 1).data);

        if (digit < 0) {
            return false;
        }
        byte = (byte << 4 | digit) & 0xff;
        if (text.length % 2 == 0) {
            buffer_append_byte(out, (uint8_t)byte);
        }
    }
    return true;
}

/* Java's decoders pass over whatever is not of the alphabet, and need no padding. */
static bool read_base64(const struct call *call, struct slice text, struct slice *out)
{
    struct buffer *clean = workbench_text();

    for (size_t i = 0; i < text.length && text.data[i] != '='; i++) {
        int next = text.data[i] == '-' ? '+' : text.data[i] == '_' ? '/' : (uint8_t)text.data[i];

        if (isalnum(next) || next == '+' || next == '/') {
            buffer_append_byte(clean, (uint8_t)next);
        }
    }
    clean->length -= clean->length % 4 == 1;
    buffer_append(clean, "==", -clean->length % 4);
    return base64_decode(buffer_slice(clean), call->arena, out) ||
           call_fail(call, "the text is not base64");
}

static bool decode(const struct call *call, enum encoding encoding, struct slice text,
                   bool allows_odd, struct slice *out)
{
    struct buffer *bytes = workbench_text();

    if (encoding == ENCODING_BASE64) {
        return read_base64(call, text, out);
    }
    if (encoding == ENCODING_HEX && ((text.length % 2 && !allows_odd) || !read_hex(text, bytes))) {
        return call_fail(call, "the text is not pairs of hexadecimal digits");
    }
    while (encoding == ENCODING_ASCII && text.length) {
        int32_t character = unicode_next(&text);

        buffer_append_byte(bytes, isascii(character) ? (uint8_t)character : '?');
    }
    *out = encoding == ENCODING_UTF8 ? text : arena_copy(call->arena, buffer_slice(bytes));
    return true;
}

static bool return_encoded(const struct call *call, enum encoding encoding, struct slice bytes,
                           struct value *out)
{
    struct buffer *text = workbench_text();
    /* ENCODE writes in another style than FROM_BYTES does. */
    bool is_of_bytes = call_type(call, 0)->id == TYPE_BYTEA;

    if (encoding == ENCODING_HEX) {
        encoding_append_hex(bytes, is_of_bytes, text);
    } else if (encoding == ENCODING_BASE64) {
        (is_of_bytes ? append_mime : base64_encode)(bytes, text);
    } else if (encoding == ENCODING_UTF8) {
        text_append_repaired(bytes, text);
    }
    for (size_t i = 0; encoding == ENCODING_ASCII && i < bytes.length; i++) {
        buffer_append_slice(text, isascii(bytes.data[i]) ? (struct slice){&bytes.data[i], 1}
                                                         : slice_of("\ufffd"));
    }
    return call_return_text(call, text, out);
}

static bool to_bytes(const struct call *call, struct value *out)
{
    enum encoding encoding;
    struct slice bytes;

    if (!read_encoding(call, 1, &encoding) ||
        !decode(call, encoding, call_slice(call, 0), false, &bytes)) {
        return false;
    }
    *out = value_bytes(bytes);
    return true;
}

static bool from_bytes(const struct call *call, struct value *out)
{
    enum encoding encoding;

    return read_encoding(call, 1, &encoding) &&
           return_encoded(call, encoding, call_slice(call, 0), out);
}

static bool encode(const struct call *call, struct value *out)
{
    struct slice text = call_slice(call, 0);
    enum encoding from;
    enum encoding to;

    if (!read_encoding(call, 1, &from) || !read_encoding(call, 2, &to)) {
        return false;
    }
    if (from == to) {
        return call_fail(call, "the two encodings must differ");
    }
    bool has_prefix = from == ENCODING_HEX && slice_starts_with(text, slice_of("0x"));

    if (has_prefix) {
        scan_take(&text, 2);
    } else if (from == ENCODING_HEX && text.length > 2 && strncasecmp(text.data, "x'", 2) == 0 &&
               text.data[text.length - 1] == '\'') {
        text = (struct slice){text.data + 2, text.length - 3};
    }
    return decode(call, from, text, has_prefix, &text) && return_encoded(call, to, text, out);
}

static bool number_from_bytes(const struct call *call, struct value *out)
{
    const struct type *type = call->expr->type;
    struct slice bytes = call_slice(call, 0);
    struct slice order = call_count(call) > 1 ? call_slice(call, 1) : slice_of("BIG_ENDIAN");
    bool is_little = scan_is_word(order, "LITTLE_ENDIAN");
    size_t width = type->id == TYPE_INTEGER ? sizeof(int32_t) : sizeof(int64_t);
    uint64_t bits = 0;

    if (!is_little && !scan_is_word(order, "BIG_ENDIAN")) {
        return call_fail(call, "the byte order must be BIG_ENDIAN or LITTLE_ENDIAN");
    }
    if (bytes.length != width) {
        error_set(call->err, ERROR_DATA, "the number needs %zu bytes, not %zu", width,
                  bytes.length);
        return false;
    }
    for (size_t i = 0; i < width; i++) {
        bits = bits << 8 | (uint8_t)bytes.data[is_little ? width - 1 - i : i];
    }
    *out = ksql_wrap(type, bits);
    *out = type->id == TYPE_DOUBLE ? floating_value(out->real) : *out;
    return true;
}

static void append_character(int32_t character, struct buffer *out)
{
    out->length += unicode_encode(U_IS_SURROGATE(character) ? '?' : character,
                                  buffer_reserve(out, UNICODE_LONGEST));
}

static bool character_of_code(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    if (call_integer(call, 0) < 0 || call_integer(call, 0) > LAST_CODE_POINT) {
        return true;
    }
    append_character((int32_t)call_integer(call, 0), text);
    return call_return_text(call, text, out);
}

/* Consumes \uXXXX. It is -1, with nothing consumed, if that is not next. */
static int32_t take_escape(struct slice *text)
{
    const size_t length = strlen("\\u0000");
    int32_t unit = text->length >= length && slice_starts_with(*text, slice_of("\\u")) ? 0 : -1;

    for (size_t i = 2; i < length && unit >= 0; i++) {
        unit = unit << 4 | binary_hex_digit(text->data[i]);
    }
    scan_take(text, unit < 0 ? 0 : length);
    return unit;
}

static bool character_of_escape(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();
    struct slice rest = call_slice(call, 0);

    while (rest.length) {
        int32_t character = take_escape(&rest);
        struct slice after = rest;
        int32_t trail = take_escape(&after);

        if (character < 0 && (!text->length || slice_starts_with(rest, slice_of("\\u")))) {
            return true;
        }
        if (U16_IS_LEAD(character) && U16_IS_TRAIL(trail)) {
            character = U16_GET_SUPPLEMENTARY(character, trail);
            rest = after;
        }
        append_character(character < 0 ? unicode_next(&rest) : character, text);
    }
    return !text->length || call_return_text(call, text, out);
}

static bool md5(const struct call *call, struct value *out)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size;

    if (!EVP_Digest(call_slice(call, 0).data, call_slice(call, 0).length, digest, &size, EVP_md5(),
                    NULL)) {
        return call_fail(call, "the system does not allow MD5");
    }
    return return_encoded(call, ENCODING_HEX, (struct slice){(const char *)digest, size}, out);
}

static bool uuid(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();
    uint8_t random[UUID_BYTES];
    struct slice bytes = {(const char *)random, sizeof random};

    if (call_count(call)) {
        bytes = call_slice(call, 0);
    } else if (RAND_bytes(random, sizeof random) == 1) {
        random[6] = (random[6] & 0x0f) | 0x40; /* Version 4, of the usual variant. */
        random[8] = (random[8] & 0x3f) | 0x80;
    } else {
        return call_fail(call, "the system has no random numbers to give");
    }
    if (bytes.length != UUID_BYTES) {
        return true;
    }
    uuid_print(bytes, text);
    return call_return_text(call, text, out);
}

#define NUMBER_FROM_BYTES(type, text)                                                              \
    {                                                                                              \
        .name = type "_FROM_BYTES", .doc = (text), .takes = "BYTES bytes, STRING order",           \
        .optional = 1, .gives = (type), .eval = number_from_bytes                                  \
    }

const struct routine encoding_routines[] = {
    NUMBER_FROM_BYTES("BIGINT", "Eight bytes as an integer, BIG_ENDIAN unless told LITTLE_ENDIAN."),
    {.name = "CHR",
     .doc = "The character with that code point, or that \\uXXXX escape.",
     .takes = "INT code",
     .gives = "STRING",
     .eval = character_of_code},
    {.name = "CHR", .takes = "STRING escape", .gives = "STRING", .eval = character_of_escape},
    NUMBER_FROM_BYTES("DOUBLE", "Eight bytes as a double, BIG_ENDIAN unless told LITTLE_ENDIAN."),
    {.name = "ENCODE",
     .doc = "The text changed from one of hex, utf8, ascii and base64 to another.",
     .takes = "STRING text, STRING from, STRING to",
     .gives = "STRING",
     .eval = encode},
    {.name = "FROM_BYTES",
     .doc = "The bytes as text in hex, utf8, ascii or base64.",
     .takes = "BYTES bytes, STRING encoding",
     .gives = "STRING",
     .eval = from_bytes},
    NUMBER_FROM_BYTES("INT", "Four bytes as an integer, BIG_ENDIAN unless told LITTLE_ENDIAN."),
    {.name = "MD5",
     .doc = "The MD5 digest of the text's UTF-8, in hexadecimal.",
     .takes = "STRING text",
     .gives = "STRING",
     .eval = md5},
    {.name = "TO_BYTES",
     .doc = "The bytes that a text spells in hex, utf8, ascii or base64.",
     .takes = "STRING text, STRING encoding",
     .gives = "BYTES",
     .eval = to_bytes},
    {.name = "UUID",
     .doc = "A random UUID, or the one that sixteen bytes hold.",
     .takes = "BYTES bytes",
     .optional = 1,
     .gives = "STRING",
     .eval = uuid},
    {0},
};
