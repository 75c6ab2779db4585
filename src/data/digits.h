/* digits.h - decimal digits without printf, for the paths that every row takes. */
#pragma once

#include "base/buffer.h"

enum {
    DIGITS_LONGEST = 20,      /* Of a 64-bit number. */
    DIGITS_LARGEST_POWER = 18 /* Of ten, in a signed one. */
};

static inline bool digits_is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline int64_t digits_power_of_ten(int exponent)
{
    static const int64_t powers[DIGITS_LARGEST_POWER + 1] = {
        1,
        10,
        100,
        1000,
        10000,
        100000,
        1000000,
        10000000,
        100000000,
        1000000000,
        10000000000,
        100000000000,
        1000000000000,
        10000000000000,
        100000000000000,
        1000000000000000,
        10000000000000000,
        100000000000000000,
        1000000000000000000,
    };

    return powers[exponent];
}

static inline uint64_t digits_magnitude(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

/* The result points into `room`. */
static inline struct slice digits_of(uint64_t number, char room[DIGITS_LONGEST])
{
    size_t start = DIGITS_LONGEST;

    /* Each division waits for the last, so long numbers go four digits at a time. */
    for (; number >= 10000; number /= 10000) {
        unsigned high = (unsigned)(number % 10000) / 100;
        unsigned low = (unsigned)(number % 10000) % 100;

        room[--start] = (char)('0' + low % 10);
        room[--start] = (char)('0' + low / 10);
        room[--start] = (char)('0' + high % 10);
        room[--start] = (char)('0' + high / 10);
    }
    do {
        room[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    return (struct slice){room + start, DIGITS_LONGEST - start};
}

static inline void digits_append_zeros(size_t count, struct buffer *out)
{
    for (; count > 0; count--) {
        buffer_append_byte(out, '0');
    }
}

/* With zeros in front, up to `width` digits. */
static inline void digits_append_padded(uint64_t number, size_t width, struct buffer *out)
{
    char room[DIGITS_LONGEST];
    struct slice digits = digits_of(number, room);

    if (digits.length < width) {
        digits_append_zeros(width - digits.length, out);
    }
    buffer_append_slice(out, digits);
}

static inline void digits_append(int64_t number, struct buffer *out)
{
    if (number < 0) {
        buffer_append_byte(out, '-');
    }
    digits_append_padded(digits_magnitude(number), 1, out);
}

/* Appends digits / 10^scale, with `scale` digits after the point. */
static inline void digits_append_scaled(struct slice digits, size_t scale, struct buffer *out)
{
    size_t whole = digits.length > scale ? digits.length - scale : 0;

    buffer_append_slice(out, whole ? (struct slice){digits.data, whole} : slice_of("0"));
    if (scale) {
        buffer_append_byte(out, '.');
        digits_append_zeros(scale - (digits.length - whole), out);
        buffer_append_slice(out, slice_from(digits, whole));
    }
}
