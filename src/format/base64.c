#include "format/base64.h"

#include <assert.h>
#include <limits.h>
#include <openssl/evp.h>

void base64_encode(struct slice bytes, struct buffer *out)
{
    size_t length = (bytes.length + 2) / 3 * 4;
    char *text = buffer_reserve(out, length + 1); /* OpenSSL adds a NUL. */

    assert(bytes.length <= INT_MAX);
    EVP_EncodeBlock((uint8_t *)text, (const uint8_t *)bytes.data, (int)bytes.length);
    out->length += length;
}

static int digit_value(char digit)
{
    if (digit >= 'a') {
        return digit <= 'z' ? digit - 'a' + 26 : -1;
    }
    if (digit >= 'A') {
        return digit <= 'Z' ? digit - 'A' : -1;
    }
    if (digit >= '0') {
        return digit <= '9' ? digit - '0' + 52 : -1;
    }
    return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

/* Returns how many bytes the four characters hold, or 0 if they are wrong. */
static size_t decode_group(const char *text, char *out)
{
    size_t count = text[3] != '=' ? 3 : text[2] != '=' ? 2 : 1;
    unsigned group = 0;

    for (size_t i = 0; i < 4; i++) {
        int value = i <= count ? digit_value(text[i]) : 0;

        if (value < 0) {
            return 0;
        }
        group = group << 6 | (unsigned)value;
    }
    for (size_t i = 0; i < count; i++) {
        out[i] = (char)(group >> (16 - 8 * i));
    }
    return count;
}

/* OpenSSL's decoders take "=" anywhere, or stop at "-", and call that success. */
bool base64_decode(struct slice text, struct arena *arena, struct slice *out)
{
    char *bytes = arena_bytes(arena, text.length / 4 * 3);

    *out = (struct slice){bytes, 0};
    while (text.length) {
        if ((uint8_t)text.data[0] <= ' ') {
            text = slice_from(text, 1);
            continue;
        }
        size_t count = text.length >= 4 ? decode_group(text.data, bytes + out->length) : 0;

        if (!count) {
            return false;
        }
        out->length += count;
        text = slice_from(text, 4);
    }
    return true;
}
