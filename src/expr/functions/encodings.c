/* Digests, and bytes as text. */
#include <openssl/evp.h>

#include "base/text.h"
#include "data/binary.h"
#include "data/scanner.h"
#include "expr/characters.h"
#include "expr/functions/family.h"
#include "format/base64.h"

enum digest {
    MD5,
    SHA224,
    SHA256,
    SHA384,
    SHA512
};

enum {
    BASE64_LINE_BYTES = 57
};

static bool digest(const struct call *call, struct value *out)
{
    static const EVP_MD *(*const methods[])(void) = {[MD5] = EVP_md5,
                                                     [SHA224] = EVP_sha224,
                                                     [SHA256] = EVP_sha256,
                                                     [SHA384] = EVP_sha384,
                                                     [SHA512] = EVP_sha512};
    struct buffer *result = workbench_text();
    char bytes[EVP_MAX_MD_SIZE];
    unsigned length;

    if (!EVP_Digest(call->arguments[0].bytes, call->arguments[0].length, (uint8_t *)bytes, &length,
                    methods[call_variant(call)](), NULL)) {
        return call_fail(call, "OpenSSL could not compute the digest");
    }
    if (call_variant(call) == MD5) {
        binary_append_hex((struct slice){bytes, length}, result);
    } else {
        buffer_append(result, bytes, length);
    }
    return call_return_copy(call, result, out);
}

static bool fail_encoding(const struct call *call)
{
    error_set(call->err, ERROR_DATA, "unrecognized encoding: \"%.*s\"",
              SLICE_ARGUMENTS(call_slice(call, 1)));
    return false;
}

static void append_base64(struct slice bytes, struct buffer *out)
{
    while (bytes.length >= BASE64_LINE_BYTES) {
        base64_encode(scan_take(&bytes, BASE64_LINE_BYTES), out);
        buffer_append_byte(out, '\n');
    }
    base64_encode(bytes, out);
}

static void append_escaped(struct slice bytes, struct buffer *out)
{
    for (size_t i = 0; i < bytes.length; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];

        if (byte == 0 || byte > INT8_MAX) {
            buffer_printf(out, "\\%03o", byte);
        } else {
            buffer_append(out, "\\", byte == '\\');
            buffer_append_byte(out, byte);
        }
    }
}

static bool encode(const struct call *call, struct value *out)
{
    struct buffer *text = workbench_text();

    if (scan_is_word(call_slice(call, 1), "hex")) {
        binary_append_hex(call_slice(call, 0), text);
    } else if (scan_is_word(call_slice(call, 1), "base64")) {
        append_base64(call_slice(call, 0), text);
    } else if (scan_is_word(call_slice(call, 1), "escape")) {
        append_escaped(call_slice(call, 0), text);
    } else {
        return fail_encoding(call);
    }
    return call_return_copy(call, text, out);
}

static bool decode_base64(const struct call *call, struct value *out)
{
    struct slice text = call_slice(call, 0);
    struct buffer *symbols = workbench_text();
    struct slice bytes = {0};

    for (size_t i = 0; i < text.length; i++) {
        char symbol = text.data[i];

        if (scan_is_letter(symbol) || digits_is_digit(symbol) || strchr("+/=", symbol)) {
            buffer_append_byte(symbols, (uint8_t)symbol);
        } else if (!strchr(" \t\r\n", symbol)) {
            error_set(call->err, ERROR_DATA,
                      "invalid symbol \"%.*s\" found while decoding base64 sequence",
                      SLICE_ARGUMENTS(characters_first(slice_from(text, i), 1)));
            return false;
        }
    }
    if (symbols->length % 4 || !base64_decode(buffer_slice(symbols), call->arena, &bytes)) {
        return call_fail(call, "invalid base64 end sequence");
    }
    *out = value_bytes(bytes);
    return true;
}

static bool decode_hex(const struct call *call, struct value *out)
{
    struct slice text = call_slice(call, 0);
    struct buffer *bytes = workbench_text();

    for (scan_spaces(&text); text.length; scan_spaces(&text)) {
        int byte = 0;

        for (int i = 0; i < 2; i++) {
            if (!text.length) {
                return call_fail(call, "invalid hexadecimal data: odd number of digits");
            }
            if (binary_hex_digit(text.data[0]) < 0) {
                error_set(call->err, ERROR_DATA, "invalid hexadecimal digit: \"%.*s\"",
                          SLICE_ARGUMENTS(characters_first(text, 1)));
                return false;
            }
            byte = byte * 16 + binary_hex_digit(*scan_take(&text, 1).data);
        }
        buffer_append_byte(bytes, (uint8_t)byte);
    }
    return call_return_copy(call, bytes, out);
}

static bool decode(const struct call *call, struct value *out)
{
    struct slice text = call_slice(call, 0);

    if (scan_is_word(call_slice(call, 1), "base64")) {
        return decode_base64(call, out);
    }
    if (scan_is_word(call_slice(call, 1), "hex")) {
        return decode_hex(call, out);
    }
    if (!scan_is_word(call_slice(call, 1), "escape")) {
        return fail_encoding(call);
    }
    if (slice_starts_with(text, slice_of("\\x"))) {
        return call_fail(call, "invalid input syntax for type bytea");
    }
    return bytea_parse(text, call->arena, out, call->err);
}

static bool convert(const struct call *call, struct value *out)
{
    struct slice text = call_slice(call, 0);

    *out = call->arguments[0];
    return (text_is_utf8(text) && !(text.length && memchr(text.data, 0, text.length))) ||
           call_fail(call, "invalid byte sequence for encoding \"UTF8\"");
}

static bool check_charset(const struct expr *expr, struct arena *arena, struct error *err)
{
    const struct expr *name = expr->arguments[1];

    (void)arena;
    if (name->kind == EXPR_CONSTANT && (scan_is_word(value_slice(&name->constant), "utf8") ||
                                        scan_is_word(value_slice(&name->constant), "utf-8"))) {
        return true;
    }
    error_set(err, ERROR_UNSUPPORTED, "%s is supported only for 'UTF8'", expr->function->name);
    error_hint(err, "Convert the text in the client.");
    return false;
}

const struct function encoding_functions[] = {
    FUNCTION("md5", TYPE_TEXT, digest, MD5, TYPE_TEXT),
    FUNCTION("md5", TYPE_TEXT, digest, MD5, TYPE_BYTEA),
    FUNCTION("sha224", TYPE_BYTEA, digest, SHA224, TYPE_BYTEA),
    FUNCTION("sha256", TYPE_BYTEA, digest, SHA256, TYPE_BYTEA),
    FUNCTION("sha384", TYPE_BYTEA, digest, SHA384, TYPE_BYTEA),
    FUNCTION("sha512", TYPE_BYTEA, digest, SHA512, TYPE_BYTEA),
    FUNCTION("encode", TYPE_TEXT, encode, 0, TYPE_BYTEA, TYPE_TEXT),
    FUNCTION("decode", TYPE_BYTEA, decode, 0, TYPE_TEXT, TYPE_TEXT),
    {.name = "convert_to",
     .parameters = {TYPE_TEXT, TYPE_TEXT},
     .result = TYPE_BYTEA,
     .eval = convert,
     .check = check_charset},
    {.name = "convert_from",
     .parameters = {TYPE_BYTEA, TYPE_TEXT},
     .result = TYPE_TEXT,
     .eval = convert,
     .check = check_charset},
    {0},
};
