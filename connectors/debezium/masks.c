#include "debezium/masks.h"

#include <openssl/evp.h>
#include <unicode/utf16.h>

#include "data/binary.h"
#include "debezium/types.h"
#include "format/record/unicode.h"

/* Of Java's object serialization. */
#define STREAM_HEADER "\xac\xed\x00\x05"

enum {
    SHORT_STRING_TAG = 0x74,
    LONG_STRING_TAG = 0x7c
};

/* Java counts UTF-16 units. Where it would split a pair, the whole character goes. */
static void cut(struct weir_datum *value, int64_t length)
{
    struct slice rest = datum_slice(value);

    if ((int64_t)rest.length <= length) {
        return;
    }
    if (value->type == WEIR_DATUM_BYTES) {
        value->bytes.length = (size_t)length;
        return;
    }
    for (value->bytes.length = 0; rest.length > 0;) {
        length -= unicode_next(&rest) > 0xffff ? 2 : 1;
        if (length < 0) {
            return;
        }
        value->bytes.length = (size_t)(rest.data - value->bytes.data);
    }
}

/* Java's modified UTF-8 has no zero byte, and encodes each half of a pair. */
static void append_unit(int32_t unit, struct buffer *out)
{
    if (unit > 0xffff) {
        append_unit(U16_LEAD(unit), out);
        append_unit(U16_TRAIL(unit), out);
    } else if (unit >= 0x800) {
        buffer_append_byte(out, (uint8_t)(0xe0 | unit >> 12));
        buffer_append_byte(out, (uint8_t)(0x80 | (unit >> 6 & 0x3f)));
        buffer_append_byte(out, (uint8_t)(0x80 | (unit & 0x3f)));
    } else if (unit >= 0x80 || unit == 0) {
        buffer_append_byte(out, (uint8_t)(0xc0 | unit >> 6));
        buffer_append_byte(out, (uint8_t)(0x80 | (unit & 0x3f)));
    } else {
        buffer_append_byte(out, (uint8_t)unit);
    }
}

static void append_serialized(struct slice text, struct buffer *out)
{
    struct buffer units = {0};

    while (text.length > 0) {
        append_unit(unicode_next(&text), &units);
    }
    bool is_short = units.length <= UINT16_MAX;

    buffer_append(out, STREAM_HEADER, sizeof STREAM_HEADER - 1);
    buffer_append_byte(out, is_short ? SHORT_STRING_TAG : LONG_STRING_TAG);
    buffer_append_big_endian(out, units.length, is_short ? 2 : 8);
    buffer_append_slice(out, buffer_slice(&units));
    buffer_free(&units);
}

static struct slice hash(const struct column_rule *rule, struct slice text, struct arena *arena)
{
    struct buffer salted = {0};
    unsigned char digest[EVP_MAX_MD_SIZE];
    size_t length = 0;

    buffer_append_text(&salted, rule->salt);
    if (rule->kind == RULE_HASH_SERIALIZED) {
        append_serialized(text, &salted);
    } else {
        buffer_append_slice(&salted, text);
    }
    EVP_Q_digest(NULL, rule->algorithm, NULL, salted.data, salted.length, digest, &length);
    buffer_free(&salted);
    return binary_hex((struct slice){(const char *)digest, length}, arena);
}

void debezium_apply_rule(const struct column_rule *rule, int64_t length, struct arena *arena,
                         struct weir_datum *value)
{
    if (rule->kind == RULE_STARS) {
        size_t count = (size_t)rule->length;

        *value =
            datum_string((struct slice){memset(arena_bytes(arena, count + 1), '*', count), count});
    } else if (rule->kind == RULE_TRUNCATE) {
        if (value->type == WEIR_DATUM_STRING || value->type == WEIR_DATUM_BYTES) {
            cut(value, rule->length);
        }
    } else if (value->type == WEIR_DATUM_STRING) {
        *value = datum_string(hash(rule, datum_slice(value), arena));
        cut(value, length > 0 ? length : INT64_MAX);
    }
}
