#include "mysql/binlog/packed.h"

#include <mariadb/mysql.h>

#include "data/datetime.h"
#include "data/digits.h"
#include "mysql/binlog/wire.h"

enum {
    GROUP_DIGITS = 9,
    LARGEST_DECIMAL_BYTES = 40,
    SECONDS_PER_DAY = 24 * 60 * 60,
    MICROS_DIGITS = 6,
};

static uint64_t take_group(struct decoder *decoder, unsigned digits)
{
    return decode_big_endian(decoder, digits == GROUP_DIGITS ? 4 : (digits + 1) / 2);
}

/* Groups of nine digits run outward from the point. A negative number has every bit flipped. */
bool my_print_decimal(struct slice bytes, unsigned precision, unsigned scale, struct buffer *out)
{
    char plain[LARGEST_DECIMAL_BYTES];

    if (!precision || scale > precision || bytes.length > sizeof plain ||
        bytes.length != my_decimal_size(precision, scale)) {
        return false;
    }
    bool is_negative = !(bytes.data[0] & 0x80);
    struct decoder decoder = {.rest = {plain, bytes.length}};
    bool has_digits = false;

    for (size_t i = 0; i < bytes.length; i++) {
        plain[i] = (char)(bytes.data[i] ^ (is_negative ? 0xff : 0) ^ (i ? 0 : 0x80));
    }
    buffer_append_text(out, is_negative ? "-" : "");
    for (unsigned left = precision - scale, digits; left; left -= digits) {
        digits = (left - 1) % GROUP_DIGITS + 1;

        uint64_t group = take_group(&decoder, digits);

        if (has_digits || group) {
            digits_append_padded(group, has_digits ? digits : 1, out);
            has_digits = true;
        }
    }
    buffer_append_text(out, has_digits ? "" : "0");
    buffer_append_text(out, scale ? "." : "");
    for (unsigned left = scale, digits; left; left -= digits) {
        digits = left < GROUP_DIGITS ? left : GROUP_DIGITS;
        digits_append_padded(take_group(&decoder, digits), digits, out);
    }
    return true;
}

static void print_three(uint64_t first, size_t width, char separator, uint64_t second,
                        uint64_t third, struct buffer *out)
{
    digits_append_padded(first, width, out);

    char rest[] = {separator, (char)('0' + second / 10), (char)('0' + second % 10),
                   separator, (char)('0' + third / 10),  (char)('0' + third % 10)};

    buffer_append(out, rest, sizeof rest);
}

static void print_fraction(uint64_t micros, unsigned scale, struct buffer *out)
{
    if (scale) {
        buffer_append_byte(out, '.');
        digits_append_padded(micros / (uint64_t)digits_power_of_ten(MICROS_DIGITS - (int)scale),
                             scale, out);
    }
}

/* Six bits each for the minutes and the seconds. */
static void print_clock(uint64_t bits, struct buffer *out)
{
    print_three(bits >> 12, 2, ':', bits >> 6 & 63, bits & 63, out);
}

/* Months since the year 0, at 13 a year; five bits of day; then 17 of clock. */
static void print_datetime(uint64_t bits, bool has_clock, struct buffer *out)
{
    uint64_t months = bits >> 22;

    print_three(months / 13, 4, '-', months % 13, bits >> 17 & 31, out);
    if (has_clock) {
        buffer_append_byte(out, ' ');
        print_clock(bits & 0x1ffff, out);
    }
}

static void print_timestamp(uint64_t seconds, bool is_zero, struct buffer *out)
{
    struct civil_date date = date_to_civil((int64_t)(seconds / SECONDS_PER_DAY) + DATE_UNIX_EPOCH);

    date = is_zero ? (struct civil_date){0} : date;
    print_three((uint64_t)date.year, 4, '-', (uint64_t)date.month, (uint64_t)date.day, out);
    buffer_append_byte(out, ' ');
    print_three(seconds / 3600 % 24, 2, ':', seconds / 60 % 60, seconds % 60, out);
}

/* As the decimal digits HHMMSS or YYYYMMDD. */
static void print_digits(uint64_t number, size_t width, char separator, struct buffer *out)
{
    print_three(number / 10000, width, separator, number / 100 % 100, number % 100, out);
}

static void print_old_form(uint8_t type, struct slice cell, struct buffer *out)
{
    uint64_t number = my_decode_number(&(struct decoder){.rest = cell}, cell.length);
    int64_t clock = my_decode_signed(&(struct decoder){.rest = cell}, cell.length);

    if (type == MYSQL_TYPE_DATE) {
        print_three(number >> 9, 4, '-', number >> 5 & 15, number & 31, out);
    } else if (type == MYSQL_TYPE_TIMESTAMP) {
        print_timestamp(number, number == 0, out);
    } else if (type == MYSQL_TYPE_TIME) {
        buffer_append_text(out, clock < 0 ? "-" : "");
        print_digits(digits_magnitude(clock), 2, ':', out);
    } else {
        print_digits(number / 1000000, 4, '-', out);
        buffer_append_byte(out, ' ');
        print_digits(number % 1000000, 2, ':', out);
    }
}

/* The new forms are big-endian, with a byte at the end for each two digits of the fraction. */
void my_print_time_cell(const struct my_storage *storage, struct slice cell, struct buffer *out)
{
    uint8_t type = storage->type;

    if (type != MYSQL_TYPE_TIME2 && type != MYSQL_TYPE_DATETIME2 && type != MYSQL_TYPE_TIMESTAMP2) {
        print_old_form(type, cell, out);
        return;
    }
    unsigned fraction_bytes = (storage->scale + 1U) / 2;
    uint64_t number = decode_big_endian(&(struct decoder){.rest = cell}, cell.length);

    if (type != MYSQL_TYPE_TIMESTAMP2) {
        uint64_t zero = cell.length ? UINT64_C(1) << (8 * cell.length - 1) : 0;

        buffer_append_text(out, number < zero ? "-" : "");
        number = number < zero ? zero - number : number - zero;
    }
    uint64_t whole = number >> 8 * fraction_bytes;
    uint64_t fraction = number - (whole << 8 * fraction_bytes);

    if (type == MYSQL_TYPE_TIME2) {
        print_clock(whole, out);
    } else if (type == MYSQL_TYPE_DATETIME2) {
        print_datetime(whole, true, out);
    } else {
        print_timestamp(whole, number == 0, out);
    }
    print_fraction(fraction *
                       (uint64_t)digits_power_of_ten(MICROS_DIGITS - 2 * (int)fraction_bytes),
                   storage->scale, out);
}

void my_print_packed_time(uint8_t type, int64_t packed, struct buffer *out)
{
    uint64_t magnitude = digits_magnitude(packed);

    if (type == MYSQL_TYPE_TIME) {
        buffer_append_text(out, packed < 0 ? "-" : "");
        print_clock(magnitude >> 24, out);
    } else {
        print_datetime(magnitude >> 24, type != MYSQL_TYPE_DATE, out);
    }
    print_fraction(magnitude & 0xffffff, type == MYSQL_TYPE_DATE ? 0 : MICROS_DIGITS, out);
}
