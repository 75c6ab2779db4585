#include "catalog/semantic/hours.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "catalog/semantic/grain.h"

enum {
    DAYS = 7,
    EVERY_DAY = (1 << DAYS) - 1,
    HOUR = 3600,
    DAY = 24 * HOUR,
    WEEK = DAYS * DAY,
    LONGEST_TEXT = 1000,
};

/* Some days, and the times that go with them. */
struct window {
    unsigned days;
    struct hours_span *times;
    size_t time_count;
    bool has_days_last; /* It was written as 9-17 Mon-Fri. */
};

/* Drops the spaces around a dash and before am or pm, and reads "to" and an en dash as a dash. */
static char *tighten(const char *text, struct arena *arena)
{
    char *tight = arena_alloc(arena, strlen(text) + 1, 1);
    size_t length = 0;

    while (*text) {
        const char *next = text + strspn(text, " \t");
        size_t dash = *next == '-'                                      ? 1
                      : strncmp(next, "\xe2\x80\x93", 3) == 0           ? 3
                      : next > text && strncasecmp(next, "to ", 3) == 0 ? 2
                                                                        : 0;

        if (dash) {
            tight[length++] = '-';
            text = next + dash + strspn(next + dash, " \t");
        } else if (next > text && (!strncasecmp(next, "am", 2) || !strncasecmp(next, "pm", 2)) &&
                   !isalpha((unsigned char)next[2])) {
            text = next;
        } else {
            tight[length++] = *text++;
        }
    }
    return tight;
}

static int day_named(const char *name, size_t length)
{
    static const char *const names[DAYS] = {"mondays", "tuesdays",  "wednesdays", "thursdays",
                                            "fridays", "saturdays", "sundays"};

    for (int day = 0; length >= 2 && day < DAYS; day++) {
        if (strncasecmp(name, names[day], length) == 0) {
            return day;
        }
    }
    return -1;
}

/* A bit for each, or 0 if the word names none. */
static unsigned read_days(const char *word)
{
    static const struct {
        const char *name;
        unsigned days;
    } sets[] = {
        {"daily", EVERY_DAY}, {"always", EVERY_DAY}, {"weekdays", 0x1f}, {"weekends", 0x60}};
    const char *dash = strchr(word, '-');
    int day = day_named(word, strcspn(word, "-"));
    int last = dash ? day_named(dash + 1, strlen(dash + 1)) : day;

    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        if (strcasecmp(word, sets[i].name) == 0) {
            return sets[i].days;
        }
    }
    if (day < 0 || last < 0) {
        return 0;
    }
    unsigned days = 1U << last;

    for (; day != last; day = (day + 1) % DAYS) {
        days |= 1U << day;
    }
    return days;
}

/* Takes 9, 09:30, 09:30:15 or 5pm. Negative if the text begins with none. */
static int32_t take_time(char **text)
{
    long parts[3] = {0};

    for (size_t i = 0; i < COUNT_OF(parts) && (i == 0 || **text == ':'); i++) {
        *text += i > 0;
        parts[i] = isdigit((unsigned char)**text) ? strtol(*text, text, 10) : -1;
        if (parts[i] < 0 || parts[i] > (i ? 59 : 24)) {
            return -1;
        }
    }
    if (!strncasecmp(*text, "am", 2) || !strncasecmp(*text, "pm", 2)) {
        parts[0] =
            parts[0] > 12 ? 25 : parts[0] % 12 + (tolower((unsigned char)**text) == 'p' ? 12 : 0);
        *text += 2;
    }
    long seconds = parts[0] * HOUR + parts[1] * 60 + parts[2];

    return seconds <= DAY ? (int32_t)seconds : -1;
}

static bool read_times(char *word, struct hours_span *out)
{
    out->start = take_time(&word);
    if (out->start < 0 || *word++ != '-') {
        return false;
    }
    out->end = take_time(&word);
    if (out->end < 0 || *word || out->end == out->start) {
        return false;
    }
    out->end += out->end < out->start ? DAY : 0;
    return true;
}

static void add_time(struct window *window, struct hours_span time, struct arena *arena)
{
    window->times = arena_extend(arena, window->times, window->time_count, sizeof time);
    window->times[window->time_count++] = time;
}

static void close_window(struct window *window, struct arena *arena, struct hours *hours)
{
    if (window->days && !window->time_count) {
        add_time(window, (struct hours_span){0, DAY}, arena);
    }
    for (int32_t day = 0; day < DAYS; day++) {
        for (size_t i = 0; (!window->days || window->days >> day & 1) && i < window->time_count;
             i++) {
            hours->spans =
                arena_extend(arena, hours->spans, hours->span_count, sizeof *hours->spans);
            hours->spans[hours->span_count++] = (struct hours_span){
                day * DAY + window->times[i].start, day * DAY + window->times[i].end};
        }
    }
    *window = (struct window){0};
}

/* False if it is neither days nor times. */
static bool take_word(char *word, struct window *window, struct arena *arena, struct hours *hours)
{
    unsigned days = read_days(word);
    struct hours_span time;

    if (days) {
        if (window->days && window->time_count && !window->has_days_last) {
            close_window(window, arena, hours);
        }
        window->has_days_last = window->time_count > 0;
        window->days |= days;
        return true;
    }
    if (!read_times(word, &time)) {
        return false;
    }
    if (window->has_days_last) {
        close_window(window, arena, hours);
    }
    add_time(window, time, arena);
    return true;
}

static bool refuse(const char *cause, const char *word, struct error *err)
{
    error_set(err, ERROR_INVALID, "invalid value for \"active_hours\"");
    error_cause(err, "\"%s\" %s.", word, cause);
    error_hint(err, "Write days, times and a zone, as in 'Mon-Fri 09:00-17:00 Europe/Paris'.");
    return false;
}

bool hours_parse(const char *text, const char *zone, struct arena *arena, struct hours *out,
                 struct error *err)
{
    char *rest = strlen(text) <= LONGEST_TEXT ? tighten(text, arena) : NULL;
    const char *stated = NULL;
    struct window window = {0};

    *out = (struct hours){0};
    for (char *part; (part = strsep(&rest, ";")); close_window(&window, arena, out)) {
        for (char *word; (word = strsep(&part, " ,\t\r\n"));) {
            if (!*word || take_word(word, &window, arena, out)) {
                continue;
            }
            if (!isalpha((unsigned char)*word) || !zone_find(slice_of(word), &out->zone, err)) {
                return refuse("is neither days, nor a range of two times, nor a time zone", word,
                              err);
            }
            if (!grain_check_no_offset(word, err)) {
                return false;
            }
            if (stated && strcasecmp(stated, word) != 0) {
                return refuse("is a second time zone", word, err);
            }
            stated = word;
        }
    }
    if (out->span_count == 0) {
        return refuse("names no days or times, or is too long", text, err);
    }
    return stated || !zone || zone_find(slice_of(zone), &out->zone, err);
}

bool hours_include(const struct hours *hours, int64_t time_ms)
{
    enum {
        FIRST_MONDAY = 2 /* Of the days that timestamps count. */
    };
    int64_t seconds = floor_divide(time_ms, 1000) + (int64_t)DATE_UNIX_EPOCH * DAY;
    int64_t local = seconds + zone_offset(hours->zone, seconds * MICROS_PER_SECOND);
    int64_t in_week = floor_remainder(local - (int64_t)FIRST_MONDAY * DAY, WEEK);

    for (size_t i = 0; i < hours->span_count; i++) {
        const struct hours_span *span = &hours->spans[i];

        if ((span->start <= in_week && in_week < span->end) || in_week + WEEK < span->end) {
            return true;
        }
    }
    return hours->span_count == 0;
}
