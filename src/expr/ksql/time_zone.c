#include "expr/ksql/time_zone.h"

#include <stdlib.h>
#include <unicode/ucal.h>
#include <unicode/ustring.h>

#include "data/scanner.h"
#include "expr/workbench.h"

enum {
    LONGEST_NAME = 96,
    LARGEST_OFFSET_SECONDS = 18 * 3600,
};

struct time_zone {
    const char *id;
    UCalendar *rules; /* NULL for a fixed offset. */
    int32_t offset_seconds;
};

/* ICU's English has abbreviations only for North America. The first with a name is its meaning. */
static const struct {
    const char *brief;
    const char *full;
    const char *id;
} names[] = {
    {"UTC", "Coordinated Universal Time", "UTC"},
    {"GMT", "Greenwich Mean Time", "GMT"},
    {"BST", "British Summer Time", "Europe/London"},
    {"WET", "Western European Standard Time", "Atlantic/Canary"},
    {"WEST", "Western European Summer Time", "Atlantic/Canary"},
    {"CET", "Central European Standard Time", "Europe/Paris"},
    {"CEST", "Central European Summer Time", "Europe/Paris"},
    {"EET", "Eastern European Standard Time", "Europe/Bucharest"},
    {"EEST", "Eastern European Summer Time", "Europe/Bucharest"},
    {"MSK", "Moscow Standard Time", "Europe/Moscow"},
    {"EST", "Eastern Standard Time", "America/New_York"},
    {"EDT", "Eastern Daylight Time", "America/New_York"},
    {"CST", "Central Standard Time", "America/Chicago"},
    {"CDT", "Central Daylight Time", "America/Chicago"},
    {"MST", "Mountain Standard Time", "America/Denver"},
    {"MDT", "Mountain Daylight Time", "America/Denver"},
    {"PST", "Pacific Standard Time", "America/Los_Angeles"},
    {"PDT", "Pacific Daylight Time", "America/Los_Angeles"},
    {"AKST", "Alaska Standard Time", "America/Anchorage"},
    {"AKDT", "Alaska Daylight Time", "America/Anchorage"},
    {"HST", "Hawaii-Aleutian Standard Time", "Pacific/Honolulu"},
    {"AST", "Atlantic Standard Time", "America/Halifax"},
    {"ADT", "Atlantic Daylight Time", "America/Halifax"},
    {"NST", "Newfoundland Standard Time", "America/St_Johns"},
    {"NDT", "Newfoundland Daylight Time", "America/St_Johns"},
    {"BRT", "Brasilia Standard Time", "America/Sao_Paulo"},
    {"SAST", "South Africa Standard Time", "Africa/Johannesburg"},
    {"WAT", "West Africa Standard Time", "Africa/Lagos"},
    {"CAT", "Central Africa Time", "Africa/Maputo"},
    {"EAT", "East Africa Time", "Africa/Nairobi"},
    {"PKT", "Pakistan Standard Time", "Asia/Karachi"},
    {"IST", "India Standard Time", "Asia/Kolkata"},
    {"WIB", "Western Indonesia Time", "Asia/Jakarta"},
    {"SGT", "Singapore Standard Time", "Asia/Singapore"},
    {"HKT", "Hong Kong Standard Time", "Asia/Hong_Kong"},
    {"CST", "China Standard Time", "Asia/Shanghai"},
    {"JST", "Japan Standard Time", "Asia/Tokyo"},
    {"KST", "Korean Standard Time", "Asia/Seoul"},
    {"AWST", "Australian Western Standard Time", "Australia/Perth"},
    {"ACST", "Australian Central Standard Time", "Australia/Adelaide"},
    {"ACDT", "Australian Central Daylight Time", "Australia/Adelaide"},
    {"AEST", "Australian Eastern Standard Time", "Australia/Sydney"},
    {"AEDT", "Australian Eastern Daylight Time", "Australia/Sydney"},
    {"NZST", "New Zealand Standard Time", "Pacific/Auckland"},
    {"NZDT", "New Zealand Daylight Time", "Pacific/Auckland"},
};

bool time_zone_read_offset(struct slice text, int32_t *seconds)
{
    *seconds = 0;
    if (scan_peek(&text) != '+' && scan_peek(&text) != '-') {
        return slice_equal(text, slice_of("Z"));
    }
    bool is_negative = scan_sign(&text);
    bool has_colons = text.length > 2 && text.data[2] == ':';
    size_t width = text.length == 1 ? 1 : 2;

    for (int32_t unit = 3600; unit && (text.length || unit == 3600); unit /= 60) {
        if ((unit < 3600 && has_colons && !scan_character(&text, ':')) || text.length < width) {
            return false;
        }
        struct slice digits = scan_take(&text, width);
        int64_t number;

        if (scan_number(&digits, &number) != width || number > 59) {
            return false;
        }
        *seconds += (int32_t)number * unit;
    }
    *seconds = is_negative ? -*seconds : *seconds;
    return !text.length && abs(*seconds) <= LARGEST_OFFSET_SECONDS;
}

/* An offset, alone or after one of the names of UTC. */
static bool read_fixed(const char *name, struct time_zone *zone, struct arena *arena)
{
    size_t prefix = !strncmp(name, "UTC", 3) || !strncmp(name, "GMT", 3) ? 3
                    : !strncmp(name, "UT", 2)                            ? 2
                                                                         : 0;

    if (!(prefix && !name[prefix]) &&
        !time_zone_read_offset(slice_of(name + prefix), &zone->offset_seconds)) {
        return false;
    }
    int32_t size = abs(zone->offset_seconds);

    if (!size) {
        zone->id = prefix ? arena_text(arena, (struct slice){name, prefix}) : "Z";
        return true;
    }
    zone->id =
        arena_printf(arena, "%.*s%c%02d:%02d%s", (int)prefix, name, name[prefix], size / 3600,
                     size / 60 % 60, size % 60 ? arena_printf(arena, ":%02d", size % 60) : "");
    return true;
}

static UCalendar *open_rules(const char *name)
{
    UChar id[LONGEST_NAME];
    UChar canonical[LONGEST_NAME];
    UErrorCode status = U_ZERO_ERROR;
    UBool is_known = false;
    int32_t length = 0;

    /* ICU also has the old three-letter ids, which ZoneId refuses as ambiguous. */
    if (strlen(name) == 3 && !strstr("CET EET MET WET UCT PRC ROK", name)) {
        return NULL;
    }
    u_strFromUTF8(id, LONGEST_NAME, &length, name, -1, &status);
    ucal_getCanonicalTimeZoneID(id, length, canonical, LONGEST_NAME, &is_known, &status);
    return U_SUCCESS(status) && is_known ? ucal_open(id, length, "en_US", UCAL_GREGORIAN, &status)
                                         : NULL;
}

static void *make_zone(const char *name, struct arena *arena, struct error *err)
{
    struct time_zone *zone = arena_alloc(arena, 1, sizeof *zone);

    if (read_fixed(name, zone, arena)) {
        return zone;
    }
    *zone = (struct time_zone){.id = name, .rules = open_rules(name)};
    if (!zone->rules) {
        error_set(err, ERROR_DATA, "there is no such time zone");
        error_hint(err, "Use a name such as Europe/Lisbon, or an offset such as -03:00.");
        return NULL;
    }
    return zone;
}

static void release_zone(void *thing)
{
    ucal_close(((struct time_zone *)thing)->rules);
}

struct time_zone *time_zone_find(struct slice name, struct error *err)
{
    static const struct workbench_maker maker = {
        .shelf = SHELF_ZONES, .make = make_zone, .release = release_zone};

    return workbench_find(&maker, name, err);
}

const char *time_zone_id(const struct time_zone *zone)
{
    return zone->id;
}

int32_t time_zone_offset(struct time_zone *zone, int64_t millis)
{
    UErrorCode status = U_ZERO_ERROR;

    if (!zone->rules) {
        return zone->offset_seconds;
    }
    ucal_setMillis(zone->rules, (UDate)millis, &status);
    return (ucal_get(zone->rules, UCAL_ZONE_OFFSET, &status) +
            ucal_get(zone->rules, UCAL_DST_OFFSET, &status)) /
           1000;
}

int32_t time_zone_local_offset(struct time_zone *zone, int64_t local_millis)
{
    UErrorCode status = U_ZERO_ERROR;
    int32_t standard = 0;
    int32_t saving = 0;

    if (!zone->rules) {
        return zone->offset_seconds;
    }
    ucal_setMillis(zone->rules, (UDate)local_millis, &status);
    ucal_getTimeZoneOffsetFromLocal(zone->rules, UCAL_TZ_LOCAL_FORMER, UCAL_TZ_LOCAL_FORMER,
                                    &standard, &saving, &status);
    return (standard + saving) / 1000;
}

static void display_name(UCalendar *rules, UCalendarDisplayNameType style, char out[LONGEST_NAME])
{
    UChar name[LONGEST_NAME];
    UErrorCode status = U_ZERO_ERROR;
    int32_t length =
        ucal_getTimeZoneDisplayName(rules, style, "en_US", name, LONGEST_NAME, &status);

    out[0] = '\0';
    u_strToUTF8(out, LONGEST_NAME, NULL, name, length, &status);
    out[LONGEST_NAME - 1] = '\0';
}

void time_zone_print_name(struct time_zone *zone, int64_t millis, bool is_long, struct buffer *out)
{
    UErrorCode status = U_ZERO_ERROR;
    const char *full = zone->id;
    char name[LONGEST_NAME];

    if (zone->rules) {
        ucal_setMillis(zone->rules, (UDate)millis, &status);
        display_name(zone->rules,
                     ucal_inDaylightTime(zone->rules, &status) ? UCAL_DST : UCAL_STANDARD, name);
        full = name;
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(zone->rules ? names[i].full : names[i].id, full) == 0) {
            buffer_append_text(out, is_long ? names[i].full : names[i].brief);
            return;
        }
    }
    if (zone->rules && !is_long) {
        display_name(
            zone->rules,
            ucal_inDaylightTime(zone->rules, &status) ? UCAL_SHORT_DST : UCAL_SHORT_STANDARD, name);
    }
    buffer_append_text(out, full);
}

const char *time_zone_scan_name(struct slice *text, bool is_long)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *name = is_long ? names[i].full : names[i].brief;
        size_t length = strlen(name);

        if (length <= text->length && strncasecmp(text->data, name, length) == 0) {
            scan_take(text, length);
            return names[i].id;
        }
    }
    return NULL;
}
