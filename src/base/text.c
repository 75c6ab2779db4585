#include "base/text.h"

#include <ctype.h>
#include <unicode/ustring.h>
#include <unicode/utf8.h>

enum {
    LONGEST_SUGGESTED_NAME = 128
};

bool text_is_utf8(struct slice text)
{
    UErrorCode status = U_ZERO_ERROR;

    /* ICU goes byte by byte, and most text is ASCII. */
    for (uint64_t word; text.length >= sizeof word; text = slice_from(text, sizeof word)) {
        memcpy(&word, text.data, sizeof word);
        if (word & UINT64_C(0x8080808080808080)) {
            break;
        }
    }
    while (text.length && (int8_t)text.data[0] >= 0) {
        text = slice_from(text, 1);
    }
    if (text.length) {
        u_strFromUTF8(NULL, 0, NULL, text.data, (int32_t)text.length, &status);
    }
    return status != U_INVALID_CHAR_FOUND;
}

void text_append_repaired(struct slice text, struct buffer *out)
{
    for (size_t next = 0; next < text.length;) {
        UChar32 character;

        U8_NEXT_OR_FFFD((const uint8_t *)text.data, next, text.length, character);
        buffer_reserve(out, U8_MAX_LENGTH);
        U8_APPEND_UNSAFE((uint8_t *)out->data, out->length, character);
    }
}

struct slice text_truncate(struct slice text, size_t limit)
{
    if (text.length <= limit) {
        return text;
    }
    while (limit > 0 && ((uint8_t)text.data[limit] & 0xc0) == 0x80) {
        limit--;
    }
    return (struct slice){text.data, limit};
}

struct slice text_trim(struct slice text)
{
    while (text.length && isspace((uint8_t)text.data[0])) {
        text = slice_from(text, 1);
    }
    while (text.length && isspace((uint8_t)text.data[text.length - 1])) {
        text.length--;
    }
    return text;
}

struct slice text_skip_bom(struct slice text)
{
    struct slice bom = slice_of("\xef\xbb\xbf");

    return slice_starts_with(text, bom) ? slice_from(text, bom.length) : text;
}

bool text_to_integer(struct slice text, int64_t *out)
{
    bool is_negative = text.length && text.data[0] == '-';
    size_t start = is_negative || (text.length && text.data[0] == '+');
    int64_t number = 0;

    for (size_t i = start; i < text.length; i++) {
        int digit = text.data[i] - '0';

        if (digit < 0 || digit > 9 || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, is_negative ? -digit : digit, &number)) {
            return false;
        }
    }
    *out = number;
    return text.length > start;
}

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* Levenshtein distance, ignoring ASCII case. */
static size_t edit_distance(struct slice left, struct slice right)
{
    size_t row[LONGEST_SUGGESTED_NAME + 1];

    for (size_t j = 0; j <= right.length; j++) {
        row[j] = j;
    }
    for (size_t i = 0; i < left.length; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 0; j < right.length; j++) {
            bool differs = tolower((uint8_t)left.data[i]) != tolower((uint8_t)right.data[j]);
            size_t replaced = diagonal + differs;

            diagonal = row[j + 1];
            row[j + 1] = smaller(replaced, smaller(row[j], row[j + 1]) + 1);
        }
    }
    return row[right.length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    struct slice wanted = slice_of(suggestion->wanted);
    struct slice offered = slice_of(candidate);

    if (wanted.length > LONGEST_SUGGESTED_NAME || offered.length > LONGEST_SUGGESTED_NAME) {
        return;
    }
    size_t distance = edit_distance(wanted, offered);
    bool is_close = distance <= smaller(wanted.length / 2, 3);

    if (is_close && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
