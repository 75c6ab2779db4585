#include "format/record/unicode.h"

#include <unicode/utf8.h>

int32_t unicode_next(struct slice *text)
{
    const uint8_t *bytes = (const uint8_t *)text->data;
    int32_t available = text->length < UNICODE_LONGEST ? (int32_t)text->length : UNICODE_LONGEST;
    int32_t length = 0;
    UChar32 character;

    U8_NEXT(bytes, length, available, character);
    /* Java takes the bytes of a surrogate as one mistake, where ICU sees three. */
    while (character < 0 && bytes[0] == 0xed && length < available && length < 3 &&
           U8_IS_TRAIL(bytes[length])) {
        length++;
    }
    *text = slice_from(*text, (size_t)length);
    return character < 0 ? UNICODE_MALFORMED : character;
}

size_t unicode_encode(int32_t character, char out[UNICODE_LONGEST])
{
    size_t length = 0;

    U8_APPEND_UNSAFE((uint8_t *)out, length, character);
    return length;
}

static bool is_well_formed(struct slice text)
{
    while (text.length) {
        uint64_t word = 0x80;

        if (text.length >= sizeof word) {
            memcpy(&word, text.data, sizeof word);
        }
        if (!(word & UINT64_C(0x8080808080808080))) {
            text = slice_from(text, sizeof word);
        } else if (!(text.data[0] & 0x80)) {
            text = slice_from(text, 1);
        } else if (unicode_next(&text) == UNICODE_MALFORMED) {
            return false;
        }
    }
    return true;
}

struct slice unicode_repair(struct slice bytes, struct weir_workspace *workspace)
{
    if (is_well_formed(bytes)) {
        return bytes;
    }
    char *repaired = workspace->allocate(workspace, bytes.length, U8_LENGTH(UNICODE_REPLACEMENT));
    size_t length = 0;

    while (bytes.length) {
        int32_t character = unicode_next(&bytes);

        length += unicode_encode(character == UNICODE_MALFORMED ? UNICODE_REPLACEMENT : character,
                                 repaired + length);
    }
    return (struct slice){repaired, length};
}

struct slice unicode_trim(struct slice text)
{
    while (text.length && (uint8_t)text.data[0] <= ' ') {
        text = slice_from(text, 1);
    }
    while (text.length && (uint8_t)text.data[text.length - 1] <= ' ') {
        text.length--;
    }
    return text;
}

size_t unicode_length(struct slice text)
{
    size_t length = 0;

    for (size_t i = 0; i < text.length; i++) {
        length += !U8_IS_TRAIL(text.data[i]) + ((uint8_t)text.data[i] >= 0xf0);
    }
    return length;
}
