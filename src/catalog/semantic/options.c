#include "catalog/semantic/options.h"

#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "catalog/semantic/grain.h"
#include "data/interval.h"
#include "sql/quoting.h"
#include "sql/semantic_syntax.h"

enum {
    DAY_MS = 24 * 3600 * 1000,
    USUAL_MOST_QUERIES = 100,
    LARGEST_MOST_QUERIES = 1000,
    MOST_PARTITIONS = 1000,
};

enum option {
    LIFETIME,
    ACTIVE_HOURS,
    ACTIVE_DAYS,
    REFRESH,
    MAX_QUERIES,
    TIME_ZONE,
    HISTORY_URL,
    HISTORY_USER,
    HISTORY_PASSWORD,
    HISTORY_QUERY,
    HISTORY_TABLE,
    CUTOVER_COLUMN,
    CUTOVER_TIME,
    CUTOVER_OFFSETS,
    CUTOVER_PARTITION_COLUMN,
    OPTION_COUNT,
};

static const struct {
    const char *name;
    const char *synonym;
    bool is_secret;
} known[OPTION_COUNT] = {
    [LIFETIME] = {.name = "lifetime"},
    [ACTIVE_HOURS] = {.name = "active_hours"},
    [ACTIVE_DAYS] = {.name = "active_days"},
    [REFRESH] = {.name = "refresh"},
    [MAX_QUERIES] = {.name = "max_queries"},
    [TIME_ZONE] = {.name = "time_zone", .synonym = "timezone"},
    [HISTORY_URL] = {.name = "history_url", .synonym = "connection_url", .is_secret = true},
    [HISTORY_USER] = {.name = "history_user", .synonym = "connection_user"},
    [HISTORY_PASSWORD] = {.name = "history_password",
                          .synonym = "connection_password",
                          .is_secret = true},
    [HISTORY_QUERY] = {.name = "history_query"},
    [HISTORY_TABLE] = {.name = "history_table"},
    [CUTOVER_COLUMN] = {.name = "cutover_column"},
    [CUTOVER_TIME] = {.name = "cutover_time", .synonym = "cutover"},
    [CUTOVER_OFFSETS] = {.name = "cutover_offsets", .synonym = "cutover_offset"},
    [CUTOVER_PARTITION_COLUMN] = {.name = "cutover_partition_column"},
};

/* Letter case does not count, and a dot is an underscore. OPTION_COUNT if there is none such. */
static enum option find_option(const char *key, struct arena *arena)
{
    char *name = arena_text(arena, slice_of(key));
    enum option option = 0;

    for (char *mark = name; (mark = strpbrk(mark, ".-"));) {
        *mark = '_';
    }
    while (option < OPTION_COUNT && strcasecmp(name, known[option].name) != 0 &&
           !(known[option].synonym && strcasecmp(name, known[option].synonym) == 0)) {
        option++;
    }
    return option;
}

const char *semantic_shown_text(const struct sql_statement *statement, struct arena *arena)
{
    const char *text = statement->semantic->text_without_options;

    for (size_t i = 0; i < statement->property_count; i++) {
        const struct sql_property *property = &statement->properties[i];
        enum option option = find_option(property->key.text, arena);
        bool is_shown = option < OPTION_COUNT && !known[option].is_secret;

        text = arena_printf(arena, "%s%s%s = %s%s", text, i ? ", " : " WITH (",
                            option < OPTION_COUNT ? known[option].name
                                                  : sql_quote_text(property->key.text, arena),
                            is_shown ? sql_quote_text(property->value, arena) : "'[string]'",
                            i + 1 == statement->property_count ? ")" : "");
    }
    return arena_printf(arena, "%s;", text);
}

static bool refuse_value(enum option option, const char *value, const char *hint, struct error *err)
{
    error_set(err, ERROR_INVALID, "invalid value \"%s\" for \"%s\"", value, known[option].name);
    error_hint(err, "%s", hint);
    return false;
}

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && strcasecmp(text, *words) != 0) {
        words++;
    }
    return *words != NULL;
}

/* As PostgreSQL reads an interval. It is a millisecond at least. */
static bool read_duration(struct slice text, struct arena *arena, int64_t *out_ms)
{
    struct value value;
    struct error unused;

    if (!value_parse(type_simple(TYPE_INTERVAL), text, arena, &value, &unused)) {
        return false;
    }
    struct interval span = interval_of(&value);

    *out_ms = ((int64_t)span.months * DAYS_PER_MONTH + span.days) * DAY_MS + span.micros / 1000;
    return *out_ms > 0;
}

static bool read_lifetime(const char *text, struct arena *arena, int64_t *out_ms, struct error *err)
{
    static const char *const endless[] = {"forever", "none", "never", "infinity", NULL};

    *out_ms = text ? 0 : DAY_MS;
    return !text || is_one_of(text, endless) || read_duration(slice_of(text), arena, out_ms) ||
           refuse_value(LIFETIME, text, "Give a time such as '30 minutes', or 'forever'.", err);
}

static bool read_cadence(struct slice text, struct arena *arena, struct pace_spec *out)
{
    static const char *const units[] = {"changes", "change",  "rows",   "row", "events",
                                        "event",   "records", "record", NULL};
    char *number = arena_text(arena, text_trim(text));
    char *unit;
    long long count = strtoll(number, &unit, 10);

    unit += strspn(unit, " ");
    if (!is_one_of(unit, units)) {
        return *unit && !out->gather_ms && read_duration(slice_of(number), arena, &out->gather_ms);
    }
    bool is_first = !out->gather_changes;

    out->gather_changes = (uint64_t)count;
    return is_first && count > 0;
}

static bool read_refresh(const char *text, struct arena *arena, struct pace_spec *out,
                         struct error *err)
{
    static const char *const at_once[] = {"immediate", "continuous", "0", NULL};

    if (!text || is_one_of(text, at_once)) {
        return true;
    }
    const char *start = text + (strncasecmp(text, "every ", 6) == 0 ? 6 : 0);
    const char *word = strcasestr(start, " or ");
    const char *split = word ? word : strchr(start, ',');

    if (!split ? read_cadence(slice_of(start), arena, out)
               : read_cadence((struct slice){start, (size_t)(split - start)}, arena, out) &&
                     read_cadence(slice_of(split + (word ? 4 : 1)), arena, out)) {
        return true;
    }
    return refuse_value(REFRESH, text,
                        "Give '5 seconds', '1000 changes' or '5 seconds or 1000 changes'.", err);
}

static bool read_most_queries(const char *text, int64_t *out, struct error *err)
{
    *out = USUAL_MOST_QUERIES;
    return !text ||
           (text_to_integer(slice_of(text), out) && *out > 0 && *out <= LARGEST_MOST_QUERIES) ||
           refuse_value(MAX_QUERIES, text, "Give a whole number from 1 to 1000.", err);
}

static bool read_hours(const char *const *given, struct arena *arena, struct semantic_options *out,
                       struct error *err)
{
    const char *days = given[ACTIVE_DAYS];
    const char *hours = given[ACTIVE_HOURS];

    return (!days && !hours) ||
           hours_parse(days && hours ? arena_printf(arena, "%s %s", days, hours)
                       : days        ? days
                                     : hours,
                       out->zone, arena, &out->hours, err);
}

/* "120,98" or "0:120,1:98". */
static bool read_offsets(const char *text, struct arena *arena, struct semantic_options *out,
                         struct error *err)
{
    char *rest = arena_string(arena, text);
    int64_t *offsets = NULL;

    for (char *item; (item = strsep(&rest, ","));) {
        char *colon = strchr(item, ':');
        int64_t partition = (int64_t)out->offset_count;

        offsets = arena_extend(arena, offsets, out->offset_count, sizeof *offsets);
        if ((colon && !text_to_integer(text_trim((struct slice){item, (size_t)(colon - item)}),
                                       &partition)) ||
            !text_to_integer(text_trim(slice_of(colon ? colon + 1 : item)),
                             &offsets[out->offset_count]) ||
            offsets[out->offset_count] < 0 || partition != (int64_t)out->offset_count++ ||
            partition == MOST_PARTITIONS) {
            return refuse_value(CUTOVER_OFFSETS, text,
                                "Give each partition's offset in their order, as in '0:120, 1:98'.",
                                err);
        }
    }
    out->offsets = offsets;
    return true;
}

static bool check_column(const char *const *given, enum option option, struct error *err)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    const char *name = given[option];

    return !name || (name[0] > '9' && !name[strspn(name, letters)]) ||
           refuse_value(option, name, "Give a column's name that needs no quotes.", err);
}

/* What is wrong with the options about history together, or NULL. */
static const char *find_fault(const char *const *given, const struct semantic_options *options)
{
    for (enum option option = HISTORY_USER; option < OPTION_COUNT; option++) {
        if (given[option] && !options->url) {
            return "the history's and the cut-over's options need \"history_url\"";
        }
    }
    if (options->history_query && options->history_table) {
        return "only one of \"history_query\" and \"history_table\" may be given";
    }
    if (options->cutover_time && options->offsets) {
        return "only one of \"cutover_time\" and \"cutover_offsets\" may be given";
    }
    if (options->cutover_time ? !options->cutover_column
                              : options->cutover_column && !options->offsets) {
        return "a cut-over needs \"cutover_column\", and \"cutover_time\" or \"cutover_offsets\"";
    }
    if (options->partition_column ? !options->offsets || !options->cutover_column
                                  : options->offset_count > 1 && options->cutover_column) {
        return "\"cutover_partition_column\" goes with \"cutover_column\" and the offsets of "
               "several partitions";
    }
    if (options->history == HISTORY_ALONE && given[REFRESH] &&
        (options->refresh.gather_changes || !options->refresh.gather_ms)) {
        return "with no stream, \"refresh\" is a time: how long the history's answer is kept";
    }
    return NULL;
}

static bool read_history(const char *const *given, struct arena *arena,
                         struct semantic_options *out, struct error *err)
{
    out->url = given[HISTORY_URL];
    out->user = given[HISTORY_USER];
    out->password = given[HISTORY_PASSWORD];
    out->history_query = given[HISTORY_QUERY];
    out->history_table = given[HISTORY_TABLE];
    out->cutover_column = given[CUTOVER_COLUMN];
    out->cutover_time = given[CUTOVER_TIME];
    out->partition_column = given[CUTOVER_PARTITION_COLUMN];
    if ((given[CUTOVER_OFFSETS] && !read_offsets(given[CUTOVER_OFFSETS], arena, out, err)) ||
        !check_column(given, CUTOVER_COLUMN, err) ||
        !check_column(given, CUTOVER_PARTITION_COLUMN, err)) {
        return false;
    }
    if (out->url) {
        out->history = out->cutover_time || out->offsets ? HISTORY_ADDITIVE : HISTORY_ALONE;
    }
    const char *fault = find_fault(given, out);

    if (fault) {
        error_set(err, ERROR_INVALID, "%s", fault);
    } else if (out->history == HISTORY_ALONE && !given[REFRESH]) {
        out->refresh.gather_ms = DAY_MS;
    }
    return !fault;
}

static bool refuse_key(const struct sql_name *key, bool is_repeated, struct error *err)
{
    struct suggestion suggestion = {.wanted = key->text};

    for (enum option option = 0; option < OPTION_COUNT; option++) {
        suggestion_offer(&suggestion, known[option].name);
    }
    error_set(err, ERROR_INVALID,
              is_repeated ? "option \"%s\" is given twice" : "a semantic view has no option \"%s\"",
              key->text);
    if (!is_repeated && suggestion.best) {
        error_hint(err, "Did you mean \"%s\"?", suggestion.best);
    } else if (!is_repeated) {
        error_hint(err, "It takes lifetime, active_hours, refresh, max_queries, time_zone, and for "
                        "a warehouse history_url, history_query, cutover_column and cutover_time.");
    }
    sql_locate(err, key->position);
    return false;
}

bool semantic_options_read(const struct sql_statement *statement, struct arena *arena,
                           struct semantic_options *out, struct error *err)
{
    const char *given[OPTION_COUNT] = {0};

    *out = (struct semantic_options){0};
    for (size_t i = 0; i < statement->property_count; i++) {
        const struct sql_property *property = &statement->properties[i];
        enum option option = find_option(property->key.text, arena);

        if (option == OPTION_COUNT || given[option]) {
            return refuse_key(&property->key, option < OPTION_COUNT, err);
        }
        given[option] = option == HISTORY_PASSWORD
                            ? property->value
                            : arena_text(arena, text_trim(slice_of(property->value)));
    }
    return (!given[TIME_ZONE] || grain_read_zone(given[TIME_ZONE], arena, &out->zone, err)) &&
           read_lifetime(given[LIFETIME], arena, &out->lifetime_ms, err) &&
           read_hours(given, arena, out, err) &&
           read_refresh(given[REFRESH], arena, &out->refresh, err) &&
           read_most_queries(given[MAX_QUERIES], &out->most_queries, err) &&
           read_history(given, arena, out, err);
}
