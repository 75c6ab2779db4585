#include "format/record/date_format.h"

#include <ctype.h>

#include "data/digits.h"
#include "format/record/calendar.h"
#include "format/record/datum.h"

static const struct date_part iso_parts[] = {
    {'y', 4, NULL}, {0, 1, "-"},    {'M', 2, NULL}, {0, 1, "-"},    {'d', 2, NULL},
    {0, 1, "T"},    {'H', 2, NULL}, {0, 1, ":"},    {'m', 2, NULL}, {0, 1, ":"},
    {'s', 2, NULL}, {0, 1, "."},    {'S', 3, NULL}, {0, 1, "Z"},
};

const struct date_format date_format_iso_date = {iso_parts, 5};
const struct date_format date_format_iso_time = {iso_parts + 6, COUNT_OF(iso_parts) - 6};
const struct date_format date_format_iso_timestamp = {iso_parts, COUNT_OF(iso_parts)};

const char *date_format_compile(const char *pattern, struct arena *arena, struct date_format *out)
{
    struct date_part *parts = arena_alloc(arena, strlen(pattern), sizeof *parts);
    size_t count = 0;
    bool is_quoted = false;

    for (const char *at = arena_string(arena, pattern); *at; at++) {
        if (*at == '\'' && at[1] != '\'') {
            is_quoted = !is_quoted;
        } else if (is_quoted || !isalpha((uint8_t)*at)) {
            parts[count++] = (struct date_part){.count = 1, .literal = at};
            at += *at == '\'';
        } else if (!strchr("GyMdkHmsSEDFwWahKzZYuXL", *at)) {
            return "Illegal pattern character";
        } else if (count && parts[count - 1].letter == *at && at[-1] == *at) {
            parts[count - 1].count++;
        } else {
            parts[count++] = (struct date_part){.letter = *at, .count = 1};
        }
        if (count && parts[count - 1].letter == 'X' && parts[count - 1].count > 3) {
            return "Invalid ISO 8601 format";
        }
    }
    *out = (struct date_format){parts, count};
    return is_quoted ? "Unterminated quote" : NULL;
}

/* Weeks begin on Sunday, and belong to the year of their last day. */
static int64_t week_year(const struct calendar_time *time)
{
    return time->year + (time->month == 12 && time->day + 6 - time->weekday > 31);
}

static int64_t week_since(const struct calendar_time *time, int64_t first_day)
{
    return (time->days - first_day + calendar_weekday(first_day)) / 7 + 1;
}

static int64_t number_for(char letter, const struct calendar_time *time)
{
    switch (letter) {
    case 'y':
        return calendar_year_of_era(time->year);
    case 'Y':
        return week_year(time);
    case 'M':
    case 'L':
        return time->month;
    case 'd':
        return time->day;
    case 'H':
        return time->hour;
    case 'k':
        return time->hour ? time->hour : 24;
    case 'K':
        return time->hour % 12;
    case 'h':
        return (time->hour + 11) % 12 + 1;
    case 'm':
        return time->minute;
    case 's':
        return time->second;
    case 'S':
        return time->milli;
    case 'D':
        return time->days - calendar_days(time->year, 1, 1) + 1;
    case 'F':
        return (time->days - calendar_days(time->year, time->month, 1)) / 7 + 1;
    case 'w':
        return week_since(time, calendar_days(week_year(time), 1, 1));
    case 'W':
        return week_since(time, calendar_days(time->year, time->month, 1));
    default:
        return time->weekday ? time->weekday : 7;
    }
}

static struct slice name_for(const char *name, size_t count)
{
    return (struct slice){name, count >= 4 ? strlen(name) : 3};
}

/* Its data is NULL if the part is a number. */
static struct slice text_for(const struct date_part *part, const struct calendar_time *time)
{
    switch (part->letter) {
    case 0:
        return (struct slice){part->literal, part->count};
    case 'M':
    case 'L':
        return part->count >= 3 ? name_for(calendar_months[time->month - 1], part->count)
                                : (struct slice){0};
    case 'E':
        return name_for(calendar_weekdays[time->weekday], part->count);
    case 'G':
        return slice_of(time->year > 0 ? "AD" : "BC");
    case 'a':
        return slice_of(time->hour < 12 ? "AM" : "PM");
    case 'z':
        return slice_of(part->count >= 4 ? "Coordinated Universal Time" : "UTC");
    case 'Z':
        return slice_of("+0000");
    case 'X':
        return slice_of("Z");
    default:
        return (struct slice){0};
    }
}

void date_format_print(const struct date_format *format, int64_t millis, struct buffer *out)
{
    struct calendar_time time = calendar_split(millis);

    for (size_t i = 0; i < format->count; i++) {
        const struct date_part *part = &format->parts[i];
        struct slice text = text_for(part, &time);

        if (text.data) {
            buffer_append_slice(out, text);
            continue;
        }
        int64_t number = number_for(part->letter, &time);
        bool is_clipped = (part->letter == 'y' || part->letter == 'Y') && part->count == 2;

        buffer_append(out, "-", number < 0);
        digits_append_padded(digits_magnitude(is_clipped ? number % 100 : number), part->count,
                             out);
    }
}

int64_t date_format_resolution_ms(const struct date_format *format)
{
    int64_t finest = MILLIS_PER_DAY;

    for (size_t i = 0; i < format->count; i++) {
        char letter = format->parts[i].letter;
        int64_t unit = letter == 'S'                       ? 1
                       : letter == 's'                     ? 1000
                       : letter == 'm'                     ? 60 * 1000
                       : letter && strchr("HkKha", letter) ? 60 * 60 * 1000
                                                           : MILLIS_PER_DAY;

        finest = unit < finest ? unit : finest;
    }
    return finest;
}
