/* wire.h - the numbers of the server's protocol, which have their lowest byte first. */
#pragma once

#include "base/buffer.h"

static inline uint64_t my_decode_number(struct decoder *decoder, size_t width)
{
    struct slice bytes = decode_bytes(decoder, width);
    uint64_t number = 0;

    for (size_t i = bytes.length; i-- > 0;) {
        number = number << 8 | (uint8_t)bytes.data[i];
    }
    return number;
}

static inline int64_t my_decode_signed(struct decoder *decoder, size_t width)
{
    uint64_t sign = width ? UINT64_C(1) << (8 * width - 1) : 0;

    return (int64_t)((my_decode_number(decoder, width) ^ sign) - sign);
}

/* One byte, or a byte that says that 2, 3 or 8 follow. */
static inline uint64_t my_decode_packed(struct decoder *decoder)
{
    uint8_t first = decode_byte(decoder);

    return first < 0xfc ? first
                        : my_decode_number(decoder, first == 0xfc   ? 2
                                                    : first == 0xfd ? 3
                                                                    : 8);
}

static inline void my_append_number(uint64_t number, size_t width, struct buffer *out)
{
    for (size_t i = 0; i < width; i++) {
        buffer_append_byte(out, (uint8_t)(number >> 8 * i));
    }
}

static inline bool my_bit_is_set(const char *bits, size_t index)
{
    return (uint8_t)bits[index / 8] >> index % 8 & 1;
}
