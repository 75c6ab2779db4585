/* scanner.h - steps that the readers of values' text share. Each consumes the front of a slice. */
#pragma once

#include <strings.h>

#include "data/digits.h"
#include "data/value.h"

static inline bool scan_is_space(char character)
{
    return character == ' ' || (character >= '\t' && character <= '\r');
}

static inline bool scan_is_letter(char character)
{
    return (character | 0x20) >= 'a' && (character | 0x20) <= 'z';
}

/* NUL at the end. */
static inline char scan_peek(const struct slice *text)
{
    return (char)(text->length ? text->data[0] : '\0');
}

static inline struct slice scan_take(struct slice *text, size_t length)
{
    struct slice taken = {text->data, length};

    *text = slice_from(*text, length);
    return taken;
}

static inline bool scan_character(struct slice *text, char wanted)
{
    if (!text->length || text->data[0] != wanted) {
        return false;
    }
    scan_take(text, 1);
    return true;
}

static inline struct slice scan_while(struct slice *text, bool (*matches)(char))
{
    size_t length = 0;

    while (length < text->length && matches(text->data[length])) {
        length++;
    }
    return scan_take(text, length);
}

static inline void scan_spaces(struct slice *text)
{
    scan_while(text, scan_is_space);
}

/* Consumes a sign if there is one, and returns whether it was a minus. */
static inline bool scan_sign(struct slice *text)
{
    return !scan_character(text, '+') && scan_character(text, '-');
}

/* Returns the number of digits. A number beyond INT64_MAX reads as INT64_MAX. */
static inline size_t scan_number(struct slice *text, int64_t *out)
{
    struct slice digits = scan_while(text, digits_is_digit);
    int64_t number = 0;

    for (size_t i = 0; i < digits.length; i++) {
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, digits.data[i] - '0', &number)) {
            number = INT64_MAX;
            break;
        }
    }
    *out = number;
    return digits.length;
}

/* Whether the text is the word, in any letter case. */
static inline bool scan_is_word(struct slice text, const char *word)
{
    return text.length == strlen(word) && strncasecmp(text.data, word, text.length) == 0;
}

/* Sets PostgreSQL's error for text that is no value of the type, and returns false. */
static inline bool scan_fail(const char *type, struct slice text, struct error *err)
{
    error_set(err, ERROR_DATA, "invalid input syntax for type %s: \"%.*s\"", type,
              SLICE_ARGUMENTS(text));
    return false;
}
