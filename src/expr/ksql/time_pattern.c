#include "expr/ksql/time_pattern.h"

#include "data/scanner.h"
#include "expr/workbench.h"
#include "format/record/calendar.h"

enum {
    DEEPEST_OPTIONAL = 16,
    NANOS_PER_SECOND = 1000000000,
};

/* What a run of one letter means. A limit of 0 says that it has no such form. */
struct letter {
    enum time_field field;
    uint8_t most_for_number;
    uint8_t least_for_name;
};

static const struct letter letters[128] = {
    ['G'] = {.field = FIELD_ERA, .least_for_name = 1},
    ['u'] = {.field = FIELD_YEAR, .most_for_number = TIME_WIDEST_NUMBER},
    ['y'] = {.field = FIELD_YEAR_OF_ERA, .most_for_number = TIME_WIDEST_NUMBER},
    ['Y'] = {.field = FIELD_WEEK_YEAR, .most_for_number = TIME_WIDEST_NUMBER},
    ['Q'] = {.field = FIELD_QUARTER, .most_for_number = 2, .least_for_name = 3},
    ['q'] = {.field = FIELD_QUARTER, .most_for_number = 2, .least_for_name = 3},
    ['M'] = {.field = FIELD_MONTH, .most_for_number = 2, .least_for_name = 3},
    ['L'] = {.field = FIELD_MONTH, .most_for_number = 2, .least_for_name = 3},
    ['w'] = {.field = FIELD_WEEK_OF_YEAR, .most_for_number = 2},
    ['W'] = {.field = FIELD_WEEK_OF_MONTH, .most_for_number = 1},
    ['D'] = {.field = FIELD_DAY_OF_YEAR, .most_for_number = 3},
    ['d'] = {.field = FIELD_DAY, .most_for_number = 2},
    ['E'] = {.field = FIELD_WEEKDAY, .least_for_name = 1},
    ['e'] = {.field = FIELD_WEEKDAY, .most_for_number = 2, .least_for_name = 3},
    ['c'] = {.field = FIELD_WEEKDAY, .most_for_number = 1, .least_for_name = 3},
    ['F'] = {.field = FIELD_DAY_IN_CYCLE, .most_for_number = 1},
    ['g'] = {.field = FIELD_JULIAN_DAY, .most_for_number = TIME_WIDEST_NUMBER},
    ['a'] = {.field = FIELD_AFTERNOON, .least_for_name = 1},
    ['H'] = {.field = FIELD_HOUR, .most_for_number = 2},
    ['k'] = {.field = FIELD_CLOCK_HOUR, .most_for_number = 2},
    ['K'] = {.field = FIELD_HALF_HOUR, .most_for_number = 2},
    ['h'] = {.field = FIELD_HALF_CLOCK_HOUR, .most_for_number = 2},
    ['m'] = {.field = FIELD_MINUTE, .most_for_number = 2},
    ['s'] = {.field = FIELD_SECOND, .most_for_number = 2},
    ['S'] = {.field = FIELD_NANO, .most_for_number = TIME_NANO_DIGITS},
    ['n'] = {.field = FIELD_NANO, .most_for_number = TIME_WIDEST_NUMBER},
    ['A'] = {.field = FIELD_MILLI_OF_DAY, .most_for_number = TIME_WIDEST_NUMBER},
    ['N'] = {.field = FIELD_NANO_OF_DAY, .most_for_number = TIME_WIDEST_NUMBER},
};

static void shape_number(char letter, size_t count, struct time_part *part)
{
    bool is_year = strchr("uyY", letter);

    part->kind = letter == 'S'           ? PART_FRACTION
                 : is_year && count == 2 ? PART_SHORT_YEAR
                                         : PART_NUMBER;
    part->widest = count;
    if (part->kind != PART_NUMBER || strchr("ecW", letter)) {
        return;
    }
    if (count == 1 || letters[(uint8_t)letter].most_for_number == TIME_WIDEST_NUMBER) {
        part->widest = TIME_WIDEST_NUMBER;
        part->is_signed = is_year || letter == 'g';
        part->marks_excess = is_year && count >= 4;
    } else if (letter == 'D') {
        part->widest = 3;
    }
}

static bool shape_zone(char letter, size_t count, struct time_part *part)
{
    static const char *const zeros[] = {"", "+00", "+0000", "+00:00", "+0000", "+00:00"};

    part->field = FIELD_OFFSET;
    if (letter == 'V' || letter == 'z') {
        part->kind = letter == 'V' ? PART_ZONE_ID : PART_ZONE_NAME;
        return letter == 'V' ? count == 2 : count <= 4;
    }
    if (letter == 'O' || (letter == 'Z' && count == 4)) {
        part->kind = PART_GMT_OFFSET;
        return count == 1 || count == 4;
    }
    if (count >= COUNT_OF(zeros)) {
        return false;
    }
    part->kind = PART_OFFSET;
    part->width = letter == 'Z' && count < 4 ? 2 : count;
    part->text =
        slice_of(letter == 'X' || (letter == 'Z' && count == 5) ? "Z" : zeros[part->width]);
    return true;
}

static bool shape_field(char letter, size_t count, struct time_part *part)
{
    const struct letter *meaning = &letters[(uint8_t)letter];

    part->field = meaning->field;
    part->width = count;
    if (strchr("VzOXxZ", letter)) {
        return shape_zone(letter, count, part);
    }
    if (count <= meaning->most_for_number) {
        shape_number(letter, count, part);
        return true;
    }
    part->kind = PART_NAME;
    part->width = count < 3 ? 3 : count;
    return meaning->least_for_name && count >= meaning->least_for_name &&
           count <= (letter == 'a' ? 1 : 5);
}

static size_t take_run(struct slice *text, char letter)
{
    size_t count = 0;

    while (scan_character(text, letter)) {
        count++;
    }
    return count;
}

/* After the opening quote. Two quotes stand for one, there and outside. */
static bool read_quoted(struct slice *text, struct arena *arena, struct slice *out)
{
    size_t length = 0;
    size_t end = 0;

    while (end < text->length &&
           (text->data[end] != '\'' || slice_starts_with(slice_from(*text, end), slice_of("''")))) {
        end += text->data[end] == '\'' ? 2 : 1;
    }
    char *bytes = arena_bytes(arena, end);

    for (size_t i = 0; i < end; i += text->data[i] == '\'' ? 2 : 1) {
        bytes[length++] = text->data[i];
    }
    *out = length ? (struct slice){bytes, length} : slice_of("'");
    scan_take(text, end);
    return scan_character(text, '\'');
}

static bool read_part(struct slice *text, struct arena *arena, struct time_part *part)
{
    part->padded = take_run(text, 'p');
    char next = scan_peek(text);

    if (scan_is_letter(next)) {
        return shape_field(next, take_run(text, next), part);
    }
    if (part->padded) {
        return false;
    }
    part->kind = next == '[' ? PART_OPTIONAL : PART_LITERAL;
    part->text = scan_take(text, 1);
    return next == '\'' ? read_quoted(text, arena, &part->text) : !strchr("#{}]", next);
}

static bool is_fixed_number(const struct time_part *part)
{
    return part->widest && part->width == part->widest && !part->padded;
}

static void *make_pattern(const char *source, struct arena *arena, struct error *err)
{
    struct time_pattern *pattern = arena_alloc(arena, 1, sizeof *pattern);
    struct time_part *varying = NULL; /* The number that the fixed ones since then follow. */
    struct slice text = slice_of(source);
    size_t open[DEEPEST_OPTIONAL];
    size_t depth = 0;

    pattern->parts = arena_alloc(arena, text.length, sizeof *pattern->parts);
    while (text.length || depth) {
        if (depth && (!text.length || scan_character(&text, ']'))) {
            depth--;
            pattern->parts[open[depth]].width = pattern->count - open[depth] - 1;
            varying = NULL;
            continue;
        }
        struct time_part *part = &pattern->parts[pattern->count++];
        size_t position = (size_t)(text.data - source) + 1;

        if (!read_part(&text, arena, part) ||
            (part->kind == PART_OPTIONAL && depth == DEEPEST_OPTIONAL)) {
            error_set(err, ERROR_DATA, "the time pattern is wrong at its character %zu", position);
            error_hint(err, "Use Java's letters, as in yyyy-MM-dd'T'HH:mm:ss.SSSXXX, with quotes "
                            "around any others.");
            return NULL;
        }
        if (part->kind == PART_OPTIONAL) {
            open[depth++] = pattern->count - 1;
        }
        if (!is_fixed_number(part)) {
            varying = part->kind == PART_NUMBER && !part->padded ? part : NULL;
        } else if (varying) {
            varying->reserved += part->width;
        }
    }
    return pattern;
}

const struct time_pattern *time_pattern_find(struct slice text, struct error *err)
{
    static const struct workbench_maker maker = {.shelf = SHELF_TIME_PATTERNS,
                                                 .make = make_pattern};

    return workbench_find(&maker, text, err);
}

void time_fields_add_date(struct time_fields *fields, int64_t days)
{
    struct civil_date date = date_to_civil(days + DATE_UNIX_EPOCH);
    int weekday = calendar_weekday(days);
    /* A week is of the year in which it ends. */
    int64_t saturday = days + DATE_UNIX_EPOCH + 6 - weekday;
    int64_t week_year = date_to_civil(saturday).year;

    time_fields_set(fields, FIELD_ERA, date.year > 0);
    time_fields_set(fields, FIELD_YEAR, date.year);
    time_fields_set(fields, FIELD_YEAR_OF_ERA, calendar_year_of_era(date.year));
    time_fields_set(fields, FIELD_WEEK_YEAR, week_year);
    time_fields_set(fields, FIELD_QUARTER, (date.month + 2) / 3);
    time_fields_set(fields, FIELD_MONTH, date.month);
    time_fields_set(fields, FIELD_WEEK_OF_YEAR,
                    (saturday - date_from_civil((struct civil_date){week_year, 1, 1})) / 7 + 1);
    time_fields_set(fields, FIELD_WEEK_OF_MONTH, (date.day + 5 - weekday) / 7 + 1);
    time_fields_set(fields, FIELD_DAY_OF_YEAR,
                    days + DATE_UNIX_EPOCH - date_from_civil((struct civil_date){date.year, 1, 1}) +
                        1);
    time_fields_set(fields, FIELD_DAY, date.day);
    time_fields_set(fields, FIELD_WEEKDAY, weekday + 1);
    time_fields_set(fields, FIELD_DAY_IN_CYCLE, (date.day - 1) % 7 + 1);
    time_fields_set(fields, FIELD_JULIAN_DAY, days + TIME_JULIAN_DAY_OF_1970);
}

void time_fields_add_time(struct time_fields *fields, int64_t nanos)
{
    int64_t seconds = nanos / NANOS_PER_SECOND;
    int64_t hour = seconds / 3600;

    time_fields_set(fields, FIELD_AFTERNOON, hour / 12);
    time_fields_set(fields, FIELD_HOUR, hour);
    time_fields_set(fields, FIELD_CLOCK_HOUR, hour ? hour : 24);
    time_fields_set(fields, FIELD_HALF_HOUR, hour % 12);
    time_fields_set(fields, FIELD_HALF_CLOCK_HOUR, hour % 12 ? hour % 12 : 12);
    time_fields_set(fields, FIELD_MINUTE, seconds / 60 % 60);
    time_fields_set(fields, FIELD_SECOND, seconds % 60);
    time_fields_set(fields, FIELD_NANO, nanos % NANOS_PER_SECOND);
    time_fields_set(fields, FIELD_MILLI_OF_DAY, nanos / 1000000);
    time_fields_set(fields, FIELD_NANO_OF_DAY, nanos);
}

struct slice time_field_name(enum time_field field, int64_t value, size_t width)
{
    static const char *const eras[][2] = {{"BC", "Before Christ"}, {"AD", "Anno Domini"}};
    static const char *const quarters[][2] = {
        {"Q1", "1st quarter"}, {"Q2", "2nd quarter"}, {"Q3", "3rd quarter"}, {"Q4", "4th quarter"}};
    const char *name = "";

    if (field == FIELD_ERA && value <= 1) {
        name = eras[value][width > 3];
    } else if (field == FIELD_AFTERNOON && value <= 1) {
        name = value ? "PM" : "AM";
    } else if (field == FIELD_QUARTER && value >= 1 && value <= 4) {
        name = quarters[value - 1][width > 3];
    } else if (field == FIELD_MONTH && value >= 1 && value <= 12) {
        name = calendar_months[value - 1];
    } else if (field == FIELD_WEEKDAY && value >= 1 && value <= 7) {
        name = calendar_weekdays[value - 1];
    }
    return (struct slice){name, strnlen(name, width == 3 ? 3 : width == 5 ? 1 : SIZE_MAX / 2)};
}
