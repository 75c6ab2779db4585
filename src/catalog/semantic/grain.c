#include "catalog/semantic/grain.h"

#include <strings.h>

#include "base/text.h"
#include "data/zone.h"
#include "sql/statement.h"

/* In the other dialects' expressions, @ stands for the value. */
static const struct {
    const char *name;
    const char *mysql;
    const char *sqlite;
} grains[GRAIN_COUNT] = {
    [GRAIN_NONE] = {"", "@", "@"},
    [GRAIN_SECOND] = {"second", "DATE_FORMAT(@, '%Y-%m-%d %H:%i:%s')", "datetime(@)"},
    [GRAIN_MINUTE] = {"minute", "DATE_FORMAT(@, '%Y-%m-%d %H:%i:00')",
                      "strftime('%Y-%m-%d %H:%M:00', @)"},
    [GRAIN_HOUR] = {"hour", "DATE_FORMAT(@, '%Y-%m-%d %H:00:00')",
                    "strftime('%Y-%m-%d %H:00:00', @)"},
    [GRAIN_DAY] = {"day", "DATE(@)", "date(@)"},
    [GRAIN_WEEK] = {"week", "DATE(@) - INTERVAL WEEKDAY(@) DAY", "date(@, '-6 days', 'weekday 1')"},
    [GRAIN_MONTH] = {"month", "DATE_FORMAT(@, '%Y-%m-01')", "date(@, 'start of month')"},
    [GRAIN_QUARTER] = {"quarter", "MAKEDATE(YEAR(@), 1) + INTERVAL (QUARTER(@) - 1) QUARTER",
                       "date(@, 'start of month', -((strftime('%m', @) - 1) % 3) || ' months')"},
    [GRAIN_YEAR] = {"year", "DATE_FORMAT(@, '%Y-01-01')", "date(@, 'start of year')"},
};

const char *grain_name(enum grain grain)
{
    return grains[grain].name;
}

enum grain grain_named(const char *name)
{
    enum grain grain = GRAIN_YEAR;

    while (grain != GRAIN_NONE && strcasecmp(grains[grain].name, name) != 0) {
        grain--;
    }
    return grain;
}

/* A URL's plus sign arrives as a space. */
bool grain_check_no_offset(const char *zone, struct error *err)
{
    bool has_prefix = strncasecmp(zone, "utc", 3) == 0 || strncasecmp(zone, "gmt", 3) == 0;
    const char *rest = zone + (has_prefix ? 3 : 0);

    if (strpbrk(rest, "123456789") && !rest[strspn(rest, "0123456789+-: ")]) {
        error_set(err, ERROR_INVALID, "time zone \"%s\" is an offset", zone);
        error_cause(err, "PostgreSQL reads its sign as west of Greenwich, and ISO 8601 as east.");
        error_hint(err, "Give a name such as Asia/Kolkata or UTC.");
        return false;
    }
    return true;
}

bool grain_read_zone(const char *name, struct arena *arena, const char **out, struct error *err)
{
    const char *folded = sql_name_lower(&(struct sql_name){.text = name}, arena);
    struct zone zone;

    /* It is written into statements, so it holds nothing that could end a string. */
    if (folded[strspn(folded, "abcdefghijklmnopqrstuvwxyz0123456789_/+-:")] ||
        !zone_find(slice_of(folded), &zone, err)) {
        error_set(err, ERROR_INVALID, "time zone \"%s\" is not known", name);
        error_hint(err, "Give a name such as Europe/Paris or UTC.");
        return false;
    }
    *out = strcmp(folded, "utc") == 0 || strcmp(folded, "etc/utc") == 0 ? NULL : folded;
    return true;
}

static bool has_same_zone(const struct slicing *first, const struct slicing *second)
{
    return first->zone && second->zone ? strcmp(first->zone, second->zone) == 0
                                       : first->zone == second->zone;
}

bool slicing_equal(const struct slicing *first, const struct slicing *second)
{
    return first->dimension == second->dimension && first->grain == second->grain &&
           has_same_zone(first, second);
}

bool slicing_divides(const struct slicing *fine, const struct slicing *coarse)
{
    return fine->dimension == coarse->dimension &&
           (fine->grain == GRAIN_NONE ||
            (has_same_zone(fine, coarse) && fine->grain <= coarse->grain &&
             (fine->grain != GRAIN_WEEK || coarse->grain == GRAIN_WEEK)));
}

struct slicing slicing_common(const struct slicing *first, const struct slicing *second)
{
    struct slicing common = *first;

    while (!slicing_divides(&common, first) || !slicing_divides(&common, second)) {
        common.grain--;
    }
    common.zone = common.grain ? common.zone : NULL;
    return common;
}

static const char *fill_in(const char *pattern, const char *expression, struct arena *arena)
{
    const char *mark = strchr(pattern, '@');

    return mark ? arena_printf(arena, "%.*s(%s)%s", (int)(mark - pattern), pattern, expression,
                               fill_in(mark + 1, expression, arena))
                : pattern;
}

const char *slicing_sql(const struct slicing *slicing, const char *expression, enum type_id type,
                        enum jdbc_dialect dialect, struct arena *arena, struct error *err)
{
    const char *name = grain_name(slicing->grain);

    if (slicing->zone && dialect != JDBC_POSTGRES) {
        error_set(err, ERROR_UNSUPPORTED, "the history cannot be cut in time zone \"%s\"",
                  slicing->zone);
        error_cause(err, "Weir asks only a PostgreSQL database for a zone other than UTC.");
        error_hint(err, "Ask in UTC, or convert the time in the dimension's expression.");
        return NULL;
    }
    if (dialect == JDBC_MYSQL || dialect == JDBC_SQLITE || !slicing->grain) {
        return fill_in(dialect == JDBC_MYSQL ? grains[slicing->grain].mysql
                                             : grains[slicing->grain].sqlite,
                       expression, arena);
    }
    if (type == TYPE_DATE) {
        return arena_printf(arena, "CAST(date_trunc('%s', CAST(%s AS timestamp)) AS date)", name,
                            expression);
    }
    return slicing->zone ? arena_printf(arena, "date_trunc('%s', CAST(%s AS timestamptz), '%s')",
                                        name, expression, slicing->zone)
                         : arena_printf(arena, "date_trunc('%s', %s)", name, expression);
}

static struct zone zone_named(const char *name)
{
    struct zone zone = {0};
    struct error unused;

    return name && zone_find(slice_of(name), &zone, &unused) ? zone : (struct zone){0};
}

/* After the time of day, only an offset or a zone's name has a sign or a letter. */
static bool states_offset(const char *text)
{
    const char *rest = strchr(text, ':');

    rest = rest ? rest + strspn(rest, "0123456789:. ") : "";
    return *rest && strcasecmp(rest, "am") != 0 && strcasecmp(rest, "pm") != 0;
}

bool grain_read_moment(const char *text, const char *zone, int64_t *out, struct error *err)
{
    struct arena arena = {0};
    struct value value = {0};
    bool is_read = value_parse(type_simple(TYPE_TIMESTAMPTZ), slice_of(text), &arena, &value, err);

    arena_free(&arena);
    *out = value.integer;
    if (is_read && !datetime_is_infinite(*out) && !states_offset(text)) {
        *out -= zone_local_offset(zone_named(zone), *out) * MICROS_PER_SECOND;
    }
    return is_read;
}

const char *grain_print_moment(int64_t moment, struct arena *arena)
{
    struct value value = value_integer(moment);
    struct buffer text = {0};

    value_print(type_simple(TYPE_TIMESTAMP), &value, &text);
    const char *copy = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

/* Where the clocks change at midnight, a day may have two. Its hours still have one start each. */
enum grain grain_beginning_at(int64_t moment, const char *zone)
{
    if (datetime_is_infinite(moment)) {
        return GRAIN_DAY;
    }
    struct zone rules = zone_named(zone);
    int32_t offset = zone_offset(rules, moment);
    int64_t local = moment + offset * MICROS_PER_SECOND;

    if (local % MICROS_PER_DAY == 0 && zone_offset(rules, moment - MICROS_PER_HOUR) == offset &&
        zone_offset(rules, moment + MICROS_PER_HOUR) == offset) {
        return GRAIN_DAY;
    }
    return local % MICROS_PER_HOUR == 0     ? GRAIN_HOUR
           : local % MICROS_PER_MINUTE == 0 ? GRAIN_MINUTE
           : local % MICROS_PER_SECOND == 0 ? GRAIN_SECOND
                                            : GRAIN_NONE;
}
