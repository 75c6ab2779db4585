#include "jdbc/moment.h"

#include <unicode/ucal.h>
#include <unicode/ustring.h>

#include "base/text.h"
#include "data/datetime.h"
#include "data/digits.h"
#include "format/record/calendar.h"

enum {
    LONGEST_ZONE_NAME = 64,
    SECONDS_PER_DAY = 86400,
    NANOS_PER_SECOND = 1000000000,
    NANO_DIGITS = 9,
    FIRST_GREGORIAN_YEAR = 1583,
};

/* Zones */

static UCalendar *open_calendar(const char *name)
{
    UChar wide[LONGEST_ZONE_NAME];
    UChar canonical[LONGEST_ZONE_NAME];
    UErrorCode status = U_ZERO_ERROR;
    int32_t length = 0;

    u_strFromUTF8(wide, LONGEST_ZONE_NAME, &length, name, -1, &status);
    ucal_getCanonicalTimeZoneID(wide, length, canonical, LONGEST_ZONE_NAME, NULL, &status);
    return ucal_open(wide, length, "", UCAL_GREGORIAN, &status);
}

const char *jdbc_zone_check(const char *name)
{
    UCalendar *calendar = open_calendar(name);

    ucal_close(calendar);
    return calendar ? NULL : "It is not a time zone, such as Europe/Paris.";
}

struct jdbc_zone *jdbc_zone_open(const char *name)
{
    return strcmp(name, "UTC") == 0 ? NULL : (struct jdbc_zone *)open_calendar(name);
}

void jdbc_zone_close(struct jdbc_zone *zone)
{
    ucal_close((UCalendar *)zone);
}

int32_t jdbc_zone_offset(struct jdbc_zone *zone, int64_t seconds)
{
    UCalendar *calendar = (UCalendar *)zone;
    UErrorCode status = U_ZERO_ERROR;

    if (!zone) {
        return 0;
    }
    ucal_setMillis(calendar, (double)seconds * 1000, &status);
    return (ucal_get(calendar, UCAL_ZONE_OFFSET, &status) +
            ucal_get(calendar, UCAL_DST_OFFSET, &status)) /
           1000;
}

/* As in Java, a time that clocks show twice is the later one. */
static int32_t offset_of_local(struct jdbc_zone *zone, int64_t local_seconds)
{
    UCalendar *calendar = (UCalendar *)zone;
    UErrorCode status = U_ZERO_ERROR;
    int32_t standard = 0;
    int32_t saving = 0;

    if (zone) {
        ucal_setMillis(calendar, (double)local_seconds * 1000, &status);
        ucal_getTimeZoneOffsetFromLocal(calendar, UCAL_TZ_LOCAL_FORMER, UCAL_TZ_LOCAL_LATTER,
                                        &standard, &saving, &status);
    }
    return (standard + saving) / 1000;
}

struct jdbc_moment jdbc_zone_before_repeat(struct jdbc_zone *zone, struct jdbc_moment moment)
{
    int32_t before = jdbc_zone_offset(zone, moment.seconds);
    UErrorCode status = U_ZERO_ERROR;
    UDate change;

    if (!zone || !ucal_getTimeZoneTransitionDate((UCalendar *)zone, UCAL_TZ_TRANSITION_NEXT,
                                                 &change, &status)) {
        return moment;
    }
    int64_t seconds = (int64_t)(change / 1000);
    int64_t first = seconds - (before - jdbc_zone_offset(zone, seconds));

    return first <= moment.seconds ? (struct jdbc_moment){first, 0} : moment;
}

/* Reading */

static bool skip(struct slice *rest, char wanted)
{
    bool is_next = rest->length && rest->data[0] == wanted;

    *rest = slice_from(*rest, is_next);
    return is_next;
}

/* Returns the count of digits. It takes at most nine. */
static size_t scan_number(struct slice *rest, int64_t *out)
{
    size_t count = 0;

    *out = 0;
    while (count < rest->length && count < NANO_DIGITS && digits_is_digit(rest->data[count])) {
        *out = *out * 10 + (rest->data[count++] - '0');
    }
    *rest = slice_from(*rest, count);
    return count;
}

/* Hours, and then perhaps minutes and seconds. */
static bool scan_clock(struct slice *rest, int64_t *seconds)
{
    int64_t part;

    if (!scan_number(rest, seconds)) {
        return false;
    }
    for (int i = 0; i < 2; i++) {
        part = 0;
        if (skip(rest, ':') && (!scan_number(rest, &part) || part > 60)) {
            return false;
        }
        *seconds = *seconds * 60 + part;
    }
    return true;
}

static bool scan_date(struct slice *rest, bool is_before_christ, bool is_julian, int64_t *days)
{
    int64_t year;
    int64_t month;
    int64_t day;

    if (!scan_number(rest, &year) || !skip(rest, '-') || !scan_number(rest, &month) ||
        !skip(rest, '-') || !scan_number(rest, &day) || month < 1 || month > 12 || day < 1 ||
        day > 31) {
        return false;
    }
    year = is_before_christ ? 1 - year : year;
    *days =
        is_julian && year < FIRST_GREGORIAN_YEAR
            ? calendar_days(year, month, day)
            : date_from_civil((struct civil_date){year, (int)month, (int)day}) - DATE_UNIX_EPOCH;
    return true;
}

static bool scan_time(struct slice *rest, struct jdbc_moment *out)
{
    int64_t fraction = 0;

    if (!scan_clock(rest, &out->seconds)) {
        return false;
    }
    size_t digits = skip(rest, '.') ? scan_number(rest, &fraction) : 0;

    out->nanos = (int32_t)(fraction * digits_power_of_ten(NANO_DIGITS - (int)digits));
    return true;
}

static bool apply_zone(struct slice rest, struct jdbc_zone *zone, struct jdbc_moment *moment)
{
    int64_t offset = 0;

    if (rest.length == 0) {
        moment->seconds -= offset_of_local(zone, moment->seconds);
        return true;
    }
    skip(&rest, ' ');
    bool is_west = skip(&rest, '-');

    if (is_west || skip(&rest, '+') ? !scan_clock(&rest, &offset) : !skip(&rest, 'Z')) {
        return false;
    }
    if (offset >= 100 * 3600) { /* It was spelt +0530. */
        offset = offset / 3600 / 100 * 3600 + offset / 3600 % 100 * 60;
    }
    moment->seconds += is_west ? offset : -offset;
    return rest.length == 0;
}

static bool parse_unusual(struct slice text, struct jdbc_moment *out)
{
    int64_t millis;

    if (text_to_integer(text, &millis)) {
        *out = jdbc_moment_of_millis(millis);
        return true;
    }
    *out = (struct jdbc_moment){skip(&text, '-') ? INT64_MIN : INT64_MAX, 0};
    return slice_equal(text, slice_of("infinity"));
}

bool jdbc_moment_parse(struct slice text, struct jdbc_zone *zone, bool is_julian,
                       struct jdbc_moment *out)
{
    bool is_before_christ = text.length > 3 && memcmp(text.data + text.length - 3, " BC", 3) == 0;
    struct slice whole = {text.data, text.length - (is_before_christ ? 3 : 0)};
    struct slice rest = whole;
    int64_t days = 0;
    bool has_time = true;

    *out = (struct jdbc_moment){0};
    if (scan_date(&rest, is_before_christ, is_julian, &days)) {
        has_time = skip(&rest, ' ') || skip(&rest, 'T');
    } else if (text.length && memchr(text.data, ':', text.length)) {
        rest = whole;
    } else {
        return parse_unusual(text, out);
    }
    if (has_time && !scan_time(&rest, out)) {
        return false;
    }
    out->seconds += days * SECONDS_PER_DAY;
    return apply_zone(rest, zone, out);
}

/* Printing */

void jdbc_moment_print(struct jdbc_moment moment, struct jdbc_zone *zone, char separator,
                       size_t digits, struct buffer *out)
{
    int64_t local = moment.seconds + jdbc_zone_offset(zone, moment.seconds);
    struct civil_date date = date_to_civil(floor_divide(local, SECONDS_PER_DAY) + DATE_UNIX_EPOCH);
    int clock = (int)floor_remainder(local, SECONDS_PER_DAY);

    buffer_printf(out, "%04d-%02d-%02d%c%02d:%02d:%02d.", (int)date.year, date.month, date.day,
                  separator, clock / 3600, clock / 60 % 60, clock % 60);
    digits_append_padded((uint64_t)(moment.nanos / digits_power_of_ten(NANO_DIGITS - (int)digits)),
                         digits, out);
}

struct jdbc_moment jdbc_moment_of_millis(int64_t millis)
{
    return (struct jdbc_moment){floor_divide(millis, 1000),
                                (int32_t)floor_remainder(millis, 1000) * 1000000};
}

int64_t jdbc_moment_ticks(struct jdbc_moment moment, int64_t ticks_per_second)
{
    __int128 ticks = (__int128)moment.seconds * ticks_per_second +
                     moment.nanos * ticks_per_second / NANOS_PER_SECOND;

    return ticks > INT64_MAX ? INT64_MAX : ticks < INT64_MIN ? INT64_MIN : (int64_t)ticks;
}
