/* The files are in the format of RFC 8536: a list of changes, and a rule for the years after them.
 */
#include "data/zone.h"

#include <dirent.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "data/scanner.h"

#define ZONE_DIRECTORY "/usr/share/zoneinfo"

enum {
    HOUR = 3600,
    DAY = 24 * HOUR,
    LONGEST_NAME = 64,
    LARGEST_FILE = 64 * 1024,
    LARGEST_POSIX_HOURS = 167,
    HEADER_START_BYTES = 20,
    KIND_BYTES = 6,
};

/* Such as the last Sunday of March at 02:00. Week 5 is the last, and day 0 is Sunday. */
struct yearly_change {
    int64_t month;
    int64_t week;
    int64_t weekday;
    int32_t seconds;
};

struct zone_rules {
    const struct zone_rules *next;
    struct arena arena;
    const char *name;
    struct slice times;   /* Of the changes: eight bytes each, in seconds since 1970. */
    struct slice choices; /* For each change, the index of a kind. */
    struct slice kinds;   /* Each starts with four bytes of offset. */
    bool has_summer;
    int32_t offsets[2];              /* After the last change: standard time, and summer time. */
    struct yearly_change changes[2]; /* That end each of them. */
};

static _Atomic(const struct zone_rules *) loaded;

/* In minutes east. They come before the zones of the same names, such as CET. */
static const struct {
    const char *name;
    int32_t minutes;
} abbreviations[] = {
    {"utc", 0},     {"z", 0},       {"gmt", 0},    {"ut", 0},     {"uct", 0},    {"zulu", 0},
    {"wet", 0},     {"bst", 60},    {"cet", 60},   {"met", 60},   {"wat", 60},   {"cest", 120},
    {"mest", 120},  {"eet", 120},   {"ist", 120},  {"sast", 120}, {"eest", 180}, {"eat", 180},
    {"pkt", 300},   {"awst", 480},  {"hkt", 480},  {"jst", 540},  {"kst", 540},  {"acst", 570},
    {"aest", 600},  {"acdt", 630},  {"aedt", 660}, {"nzst", 720}, {"nzdt", 780}, {"ndt", -150},
    {"adt", -180},  {"brt", -180},  {"nst", -210}, {"ast", -240}, {"edt", -240}, {"est", -300},
    {"cdt", -300},  {"cst", -360},  {"mdt", -360}, {"mst", -420}, {"pdt", -420}, {"pst", -480},
    {"akdt", -480}, {"akst", -540}, {"hst", -600},
};

static bool is_in_brackets(char character)
{
    return character != '>';
}

static void scan_abbreviation(struct slice *text)
{
    if (scan_character(text, '<')) {
        scan_while(text, is_in_brackets);
        scan_character(text, '>');
    } else {
        scan_while(text, scan_is_letter);
    }
}

/* [+|-]hours[:minutes[:seconds]] */
static bool scan_seconds(struct slice *text, int32_t *out)
{
    int32_t sign = scan_sign(text) ? -1 : 1;
    int64_t number;

    *out = 0;
    for (int32_t unit = HOUR; unit && (unit == HOUR || scan_character(text, ':')); unit /= 60) {
        if (!scan_number(text, &number) || number > (unit == HOUR ? LARGEST_POSIX_HOURS : 59)) {
            return false;
        }
        *out += sign * unit * (int32_t)number;
    }
    return true;
}

static bool scan_yearly_change(struct slice *text, struct yearly_change *out)
{
    out->seconds = 2 * HOUR;
    return scan_character(text, ',') && scan_character(text, 'M') &&
           scan_number(text, &out->month) && scan_character(text, '.') &&
           scan_number(text, &out->week) && scan_character(text, '.') &&
           scan_number(text, &out->weekday) && out->month >= 1 && out->month <= 12 &&
           out->week <= 5 && out->weekday <= 6 &&
           (!scan_character(text, '/') || scan_seconds(text, &out->seconds));
}

/* Such as CET-1CEST,M3.5.0,M10.5.0/3. Without summer time, the last change says all. */
static bool read_later_years(struct slice text, struct zone_rules *rules)
{
    int32_t west;

    scan_abbreviation(&text);
    if (!scan_seconds(&text, &west)) {
        return false;
    }
    rules->offsets[0] = -west;
    scan_abbreviation(&text);
    rules->offsets[1] = scan_seconds(&text, &west) ? -west : rules->offsets[0] + HOUR;
    return scan_yearly_change(&text, &rules->changes[0]) &&
           scan_yearly_change(&text, &rules->changes[1]);
}

/* The file has its data twice: with times of four bytes, and then of eight. */
static bool read_rules(struct slice file, struct zone_rules *rules)
{
    struct decoder decoder = {.rest = file};

    for (size_t width = 4; width <= 8; width += 4) {
        uint64_t counts[6]; /* Two of flags, then leap seconds, changes, kinds and letters. */

        decode_bytes(&decoder, HEADER_START_BYTES);
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            counts[i] = decode_big_endian(&decoder, 4);
        }
        rules->times = decode_bytes(&decoder, counts[3] * width);
        rules->choices = decode_bytes(&decoder, counts[3]);
        rules->kinds = decode_bytes(&decoder, counts[4] * KIND_BYTES);
        decode_bytes(&decoder, counts[5] + counts[2] * (width + 4) + counts[1] + counts[0]);
    }
    decode_byte(&decoder);
    rules->has_summer = read_later_years(decoder.rest, rules);
    return !decoder.failed && slice_starts_with(file, slice_of("TZif"));
}

/* Only a name that the directory lists is taken, so no name leads out of it. */
static bool append_entry(struct buffer *path, struct slice name)
{
    DIR *directory = opendir(buffer_text(path));
    const struct dirent *entry = NULL;

    while (directory && (entry = readdir(directory)) &&
           (entry->d_name[0] == '.' || !scan_is_word(name, entry->d_name))) {
    }
    bool is_found = entry != NULL;

    if (is_found) {
        buffer_printf(path, "/%s", entry->d_name);
    }
    if (directory) {
        closedir(directory);
    }
    return is_found;
}

static bool is_in_entry(char character)
{
    return character != '/';
}

static struct slice read_file(struct slice name, struct arena *arena)
{
    struct buffer bytes = {0};
    bool is_found;

    buffer_append_text(&bytes, ZONE_DIRECTORY);
    do {
        is_found = append_entry(&bytes, scan_while(&name, is_in_entry));
    } while (is_found && scan_character(&name, '/'));
    FILE *file = is_found ? fopen(buffer_text(&bytes), "rbe") : NULL;

    bytes.length = 0;
    if (file) {
        bytes.length = fread(buffer_reserve(&bytes, LARGEST_FILE), 1, LARGEST_FILE, file);
        fclose(file);
    }
    struct slice contents = arena_copy(arena, buffer_slice(&bytes));

    buffer_free(&bytes);
    return contents;
}

/* Two threads may both read one. The spare is harmless. */
static const struct zone_rules *find_rules(struct slice name)
{
    struct zone_rules found = {0};

    for (const struct zone_rules *known = atomic_load(&loaded); known; known = known->next) {
        if (scan_is_word(name, known->name)) {
            return known;
        }
    }
    /* localtime is this machine's own zone, and not the database's. */
    if (name.length > LONGEST_NAME || scan_is_word(name, "localtime") ||
        !read_rules(read_file(name, &found.arena), &found)) {
        arena_free(&found.arena);
        return NULL;
    }
    struct zone_rules *rules = memory_alloc(1, sizeof *rules);

    *rules = found;
    rules->name = arena_text(&rules->arena, name);
    do {
        rules->next = atomic_load(&loaded);
    } while (!atomic_compare_exchange_weak(&loaded, &rules->next, rules));
    return rules;
}

bool zone_find(struct slice name, struct zone *out, struct error *err)
{
    struct slice rest = name;
    int32_t west;

    *out = (struct zone){0};
    for (size_t i = 0; name.length <= 4 && i < COUNT_OF(abbreviations); i++) {
        if (scan_is_word(name, abbreviations[i].name)) {
            out->offset_seconds = abbreviations[i].minutes * 60;
            return true;
        }
    }
    scan_abbreviation(&rest);
    if (scan_seconds(&rest, &west) && !rest.length) {
        out->offset_seconds = -west;
        return true;
    }
    out->rules = find_rules(name);
    if (!out->rules) {
        error_set(err, ERROR_DATA, "time zone \"%.*s\" not recognized", SLICE_ARGUMENTS(name));
        error_hint(err,
                   "Use a name such as Europe/Lisbon. Weir reads them from " ZONE_DIRECTORY ".");
    }
    return out->rules != NULL;
}

static int64_t read_at(struct slice bytes, size_t start, size_t width)
{
    struct decoder decoder = {.rest = bytes};

    decode_bytes(&decoder, start);
    return (int64_t)decode_big_endian(&decoder, width);
}

/* In seconds since 2000, in UTC. */
static int64_t yearly_change_in(const struct zone_rules *rules, size_t which, int64_t year)
{
    const struct yearly_change *change = &rules->changes[which];
    int64_t first = date_from_civil((struct civil_date){year, (int)change->month, 1});
    int64_t day = floor_remainder(change->weekday - (first + 6), 7) + 7 * (change->week - 1);

    day -= day >= date_days_in_month(year, (int)change->month) ? 7 : 0;
    return (first + day) * DAY + change->seconds - rules->offsets[which];
}

static int32_t later_offset(const struct zone_rules *rules, int64_t seconds)
{
    int64_t year = date_to_civil(floor_divide(seconds, DAY)).year;
    int64_t start = yearly_change_in(rules, 0, year);
    int64_t end = yearly_change_in(rules, 1, year);

    return rules->offsets[start < end ? seconds >= start && seconds < end
                                      : seconds >= start || seconds < end];
}

int32_t zone_offset(struct zone zone, int64_t timestamp)
{
    const struct zone_rules *rules = zone.rules;
    int64_t seconds = floor_divide(timestamp, MICROS_PER_SECOND);
    size_t passed = 0;

    if (!rules) {
        return zone.offset_seconds;
    }
    for (size_t end = rules->choices.length; passed < end;) {
        size_t middle = (passed + end) / 2;

        if (read_at(rules->times, middle * 8, 8) <= seconds - (int64_t)DATE_UNIX_EPOCH * DAY) {
            passed = middle + 1;
        } else {
            end = middle;
        }
    }
    if (passed == rules->choices.length && rules->has_summer) {
        return later_offset(rules, seconds);
    }
    size_t kind = passed ? (uint8_t)rules->choices.data[passed - 1] : 0;

    return (int32_t)read_at(rules->kinds, kind * KIND_BYTES, 4);
}

int32_t zone_local_offset(struct zone zone, int64_t local)
{
    int32_t before = zone_offset(zone, local - MICROS_PER_DAY);
    int32_t after = zone_offset(zone, local + MICROS_PER_DAY);

    return before == after || zone_offset(zone, local - after * MICROS_PER_SECOND) == after
               ? after
               : before;
}

static char release[LONGEST_NAME];

static void read_release(void)
{
    struct arena arena = {0};
    struct slice text = read_file(slice_of("tzdata.zi"), &arena);
    struct slice label = slice_of("# version ");

    if (slice_starts_with(text, label)) {
        const char *rest = arena_text(&arena, slice_from(text, label.length));

        snprintf(release, sizeof release, "%.*s", (int)strcspn(rest, "\n"), rest);
    }
    arena_free(&arena);
}

const char *zone_release(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_release);
    return release;
}
