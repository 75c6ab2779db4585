#include "data/datetime.h"

#include "data/digits.h"

/* The conversions count from 2000-03-01, so that a leap day ends its year, century and cycle. */
enum {
    DAYS_BEFORE_MARCH = 60,
    DAYS_PER_4_YEARS = 4 * 365 + 1,
    DAYS_PER_100_YEARS = 25 * DAYS_PER_4_YEARS - 1,
    DAYS_PER_400_YEARS = 4 * DAYS_PER_100_YEARS + 1,
    DAYS_PER_5_MONTHS = 153 /* From March, the lengths repeat: 31, 30, 31, 30, 31. */
};

static int days_before_month(int months_since_march)
{
    return (DAYS_PER_5_MONTHS * months_since_march + 2) / 5;
}

int64_t date_from_civil(struct civil_date civil)
{
    int64_t years = civil.year - 2000 - (civil.month <= 2);
    int64_t leap_days =
        floor_divide(years, 4) - floor_divide(years, 100) + floor_divide(years, 400);

    return years * 365 + leap_days + days_before_month((civil.month + 9) % 12) + civil.day - 1 +
           DAYS_BEFORE_MARCH;
}

static int at_most(int number, int limit)
{
    return number < limit ? number : limit;
}

struct civil_date date_to_civil(int64_t date)
{
    int64_t since_march = (int64_t)(int32_t)date - DAYS_BEFORE_MARCH;
    int64_t cycles = floor_divide(since_march, DAYS_PER_400_YEARS);
    int days = (int)floor_remainder(since_march, DAYS_PER_400_YEARS);
    int centuries = at_most(days / DAYS_PER_100_YEARS, 3);

    days -= centuries * DAYS_PER_100_YEARS;
    int leap_periods = days / DAYS_PER_4_YEARS;

    days -= leap_periods * DAYS_PER_4_YEARS;
    int years = at_most(days / 365, 3);

    days -= years * 365;
    int months = (5 * days + 2) / DAYS_PER_5_MONTHS;

    return (struct civil_date){
        .year = 2000 + cycles * 400 + centuries * 100 + leap_periods * 4 + years + (months >= 10),
        .month = (months + 2) % 12 + 1,
        .day = days - days_before_month(months) + 1,
    };
}

int date_days_in_month(int64_t year, int month)
{
    static const int lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

    return lengths[month - 1] +
           (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

struct value timetz_value(struct timetz time, struct arena *arena)
{
    enum {
        ROOM = 2 * 10 /* Two varints, so the buffer never grows. */
    };
    struct buffer bytes = {.data = arena_bytes(arena, ROOM), .capacity = ROOM};

    buffer_append_signed(&bytes, time.micros);
    buffer_append_signed(&bytes, time.offset_seconds);
    return value_bytes(buffer_slice(&bytes));
}

struct timetz timetz_of(const struct value *value)
{
    struct decoder decoder = {.rest = value_slice(value)};
    int64_t micros = decode_signed(&decoder) % (MICROS_PER_DAY + 1);

    return (struct timetz){micros, (int32_t)decode_signed(&decoder)};
}

static void print_two_digits(char separator, uint64_t number, struct buffer *out)
{
    char text[] = {separator, (char)('0' + number / 10), (char)('0' + number % 10)};

    buffer_append(out, text, sizeof text);
}

void datetime_print_clock(uint64_t micros, struct buffer *out)
{
    uint64_t fraction = micros % MICROS_PER_SECOND;
    size_t width = 6;

    digits_append_padded(micros / MICROS_PER_HOUR, 2, out);
    print_two_digits(':', micros / MICROS_PER_MINUTE % 60, out);
    print_two_digits(':', micros / MICROS_PER_SECOND % 60, out);
    if (fraction) {
        for (; fraction % 10 == 0; fraction /= 10) {
            width--;
        }
        buffer_append_byte(out, '.');
        digits_append_padded(fraction, width, out);
    }
}

static void print_offset(int32_t offset_seconds, struct buffer *out)
{
    uint64_t seconds = digits_magnitude(offset_seconds);

    print_two_digits(offset_seconds < 0 ? '-' : '+', seconds / 3600 % 100, out);
    if (seconds % 3600) {
        print_two_digits(':', seconds / 60 % 60, out);
    }
    if (seconds % 60) {
        print_two_digits(':', seconds % 60, out);
    }
}

static void print_moment(enum type_id id, int64_t moment, enum datetime_style style,
                         struct buffer *out)
{
    struct civil_date civil =
        date_to_civil(id == TYPE_DATE ? moment : floor_divide(moment, MICROS_PER_DAY));

    digits_append_padded((uint64_t)(civil.year > 0 ? civil.year : 1 - civil.year), 4, out);
    print_two_digits('-', (uint64_t)civil.month, out);
    print_two_digits('-', (uint64_t)civil.day, out);
    if (id != TYPE_DATE) {
        buffer_append_byte(out, style == DATETIME_JSON ? 'T' : ' ');
        datetime_print_clock((uint64_t)floor_remainder(moment, MICROS_PER_DAY), out);
    }
    if (id == TYPE_TIMESTAMPTZ) {
        buffer_append_text(out, style == DATETIME_JSON ? "+00:00" : "+00");
    }
    if (civil.year <= 0) {
        buffer_append_text(out, " BC");
    }
}

void datetime_print(const struct type *type, const struct value *value, enum datetime_style style,
                    struct buffer *out)
{
    if (type->id == TYPE_TIMETZ) {
        struct timetz time = timetz_of(value);

        datetime_print_clock((uint64_t)time.micros, out);
        print_offset(time.offset_seconds, out);
    } else if (type->id == TYPE_TIME) {
        datetime_print_clock((uint64_t)value->integer, out);
    } else if (datetime_is_infinite(value->integer)) {
        buffer_append_text(out, value->integer < 0 ? "-infinity" : "infinity");
    } else {
        print_moment(type->id, value->integer, style, out);
    }
}
