#include "jdbc/source/pass.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/record/decimal.h"

static enum jdbc_dialect dialect_of(const struct pass *pass)
{
    return pass->poller->url.driver->dialect;
}

void pass_explain(const struct poller *poller, const struct jdbc_table *table,
                  struct jdbc_error *err)
{
    struct arena arena = {0};
    const char *subject =
        table ? arena_printf(&arena, "table \"%s\"", jdbc_table_path(table, &arena)) : "the query";

    snprintf(err->detail.message, sizeof err->detail.message, "%s",
             arena_printf(&arena, "reading %s: %s", subject, err->detail.message));
    if (poller->config->masked_query[0] && err->fault != JDBC_UNAVAILABLE) {
        strcpy(err->detail.cause, "It is not shown, since it could quote query.masked.");
    }
    arena_free(&arena);
}

/* Columns */

bool pass_find_column(const struct pass *pass, const char *name, size_t *out,
                      struct jdbc_error *err)
{
    *out = SIZE_MAX;
    for (size_t i = 0; i < pass->result.count; i++) {
        const char *own = pass->result.fields[i].name;

        if (strcmp(own, name) == 0 || (*out == SIZE_MAX && strcasecmp(own, name) == 0)) {
            *out = i;
        }
    }
    return *out != SIZE_MAX || jdbc_fail(err, JDBC_REFUSED, NULL, "it has no column \"%s\"", name);
}

/* In a query that joins tables, a name may have its table's before it. That part stays as it is. */
static bool choose_column(struct pass *pass, const char *name, size_t *index, struct buffer *text,
                          struct jdbc_error *err)
{
    const char *dot = pass->table ? NULL : strrchr(name, '.');

    if (!pass_find_column(pass, name, index, err)) {
        if (!dot || !pass_find_column(pass, dot + 1, index, err)) {
            return false;
        }
        buffer_append(text, name, (size_t)(dot + 1 - name));
    }
    jdbc_append_name(pass->poller->url.driver, pass->result.fields[*index].name, text);
    return true;
}

static bool name_id_column(struct pass *pass, const char **out, struct jdbc_error *err)
{
    const struct poller *poller = pass->poller;
    struct weir_list mapped;

    *out = poller->config->id_column;
    if (poller->id_rules.count) {
        bool is_mapped = poller_mapped_columns(poller->id_rules, "incrementing.column.mapping",
                                               pass->table, &mapped, err);

        *out = is_mapped ? mapped.items[0] : "";
        return is_mapped;
    }
    for (size_t i = 0; !**out && i < pass->result.count; i++) {
        *out = pass->result.fields[i].counts_up ? pass->result.fields[i].name : "";
    }
    return **out || jdbc_fail(err, JDBC_REFUSED, "Set incrementing.column.name.",
                              "it has no column that the database numbers");
}

static bool check_not_null(const struct pass *pass, bool not_null, const char *name,
                           struct jdbc_error *err)
{
    return not_null || !pass->table || !pass->poller->config->needs_not_null ||
           jdbc_fail(err, JDBC_REFUSED,
                     "Rows where it is NULL would never be found. Make it NOT NULL, or set "
                     "validate.non.null=false.",
                     "column \"%s\" is nullable", name);
}

static bool choose_id(struct pass *pass, struct jdbc_error *err)
{
    const char *name;

    pass->query.length = 0;
    if (!name_id_column(pass, &name, err) ||
        !choose_column(pass, name, &pass->id_column, &pass->query, err)) {
        return false;
    }
    const struct jdbc_field *field = &pass->result.fields[pass->id_column];
    bool is_whole = (field->type >= JDBC_TYPE_INT8 && field->type <= JDBC_TYPE_INT64) ||
                    ((field->type == JDBC_TYPE_NUMERIC || field->type == JDBC_TYPE_DECIMAL) &&
                     field->scale <= 0);

    pass->id_text = arena_text(&pass->arena, buffer_slice(&pass->query));
    if (!is_whole && dialect_of(pass) != JDBC_SQLITE) {
        return jdbc_fail(err, JDBC_REFUSED, "It must be an integer, or a decimal of scale 0.",
                         "column \"%s\" cannot be the incrementing one", name);
    }
    return check_not_null(pass, field->not_null, name, err);
}

static bool choose_time(struct pass *pass, const char *name, size_t *index, struct jdbc_error *err)
{
    return choose_column(pass, name, index, &pass->query, err) &&
           (pass->result.fields[*index].type == JDBC_TYPE_DATE ||
            pass->result.fields[*index].type >= JDBC_TYPE_TIMESTAMP ||
            dialect_of(pass) >= JDBC_SQLITE ||
            jdbc_fail(err, JDBC_REFUSED, NULL, "column \"%s\" is not a timestamp", name));
}

static bool choose_times(struct pass *pass, struct jdbc_error *err)
{
    const struct poller *poller = pass->poller;
    struct weir_list names = poller->config->time_columns;
    bool not_null = false;

    if (poller->time_rules.count &&
        !poller_mapped_columns(poller->time_rules, "timestamp.columns.mapping", pass->table, &names,
                               err)) {
        return false;
    }
    pass->time_columns = arena_alloc(&pass->arena, names.count, sizeof *pass->time_columns);
    pass->time_count = names.count;
    buffer_set(&pass->query, slice_of(names.count > 1 ? "COALESCE(" : ""));
    for (size_t i = 0; i < names.count; i++) {
        buffer_append_text(&pass->query, i ? "," : "");
        if (!choose_time(pass, names.items[i], &pass->time_columns[i], err)) {
            return false;
        }
        not_null |= pass->result.fields[pass->time_columns[i]].not_null;
    }
    buffer_append_text(&pass->query, names.count > 1 ? ")" : "");
    /* The zone's name has passed ICU's check, so it has no quote. */
    pass->time_text = dialect_of(pass) == JDBC_SQLITE
                          ? arena_printf(&pass->arena, "weir_micros(%s, '%s')",
                                         buffer_text(&pass->query), poller->config->time_zone)
                          : arena_text(&pass->arena, buffer_slice(&pass->query));
    return check_not_null(pass, not_null, names.items[0], err);
}

static bool check_names(const struct pass *pass, struct jdbc_error *err)
{
    for (size_t i = 0; !pass->table && i < pass->result.count; i++) {
        const char *name = pass->result.fields[i].name;
        size_t last;

        if (!name[0] || !pass_find_column(pass, name, &last, err) || last != i) {
            return jdbc_fail(err, JDBC_REFUSED, "Give each a name of its own, with AS.",
                             "column %zu has no name, or the name \"%s\" of another", i + 1, name);
        }
    }
    return true;
}

/* Life */

static const char *select_of(struct pass *pass)
{
    const struct jdbc_driver *driver = pass->poller->url.driver;
    const char *home = jdbc_table_home(pass->table);

    buffer_set(&pass->query, slice_of("SELECT * FROM "));
    if (home[0]) {
        jdbc_append_name(driver, home, &pass->query);
        buffer_append_byte(&pass->query, '.');
    }
    jdbc_append_name(driver, pass->table->name, &pass->query);
    return arena_text(&pass->arena, buffer_slice(&pass->query));
}

bool pass_open(struct pass *pass, struct poller *poller, const struct jdbc_table *table,
               struct jdbc_error *err)
{
    *pass = (struct pass){.poller = poller, .table = table};
    pass->select = table ? select_of(pass) : poller->query;
    return jdbc_link_describe(poller->link, pass->select, table, &pass->result_arena, &pass->result,
                              err) &&
           check_names(pass, err) && (!poller->uses_id || choose_id(pass, err)) &&
           (!poller->uses_time || choose_times(pass, err));
}

void pass_free(struct pass *pass)
{
    arena_free(&pass->arena);
    arena_free(&pass->result_arena);
    buffer_free(&pass->query);
    *pass = (struct pass){0};
}

/* Places */

static struct jdbc_zone *zone_of(const struct pass *pass, size_t column)
{
    return pass->result.fields[column].type == JDBC_TYPE_UTC_TIMESTAMP ? NULL : pass->poller->zone;
}

bool pass_read_clock(struct pass *pass, int64_t delay_ms, struct jdbc_moment *out,
                     struct jdbc_error *err)
{
    const char *query = pass->poller->url.driver->reader->clock_query;
    struct slice text;

    *out = jdbc_moment_of_millis(clock_wall_ms());
    if (query && !jdbc_link_ask(pass->poller->link, query, &pass->arena, &text, err)) {
        return false;
    }
    if (query && !jdbc_moment_parse(text, NULL, false, out)) {
        return jdbc_fail(err, JDBC_REFUSED, NULL, "the database did not give the time");
    }
    *out = jdbc_zone_before_repeat(zone_of(pass, pass->time_columns[0]),
                                   jdbc_moment_of_millis(jdbc_moment_ticks(*out, 1000) - delay_ms));
    return true;
}

static bool read_id(const struct pass *pass, const struct weir_value *value, int64_t *out,
                    struct jdbc_error *err)
{
    struct slice text = {value->data, value->length};
    struct decimal_text number;

    *out = INT64_MIN;
    return value->kind == WEIR_VALUE_NULL || text_to_integer(text, out) ||
           (decimal_scan(text, &number) && decimal_text_to_exact(&number, out)) ||
           jdbc_fail(err, JDBC_BAD_ROW, NULL, "a value of column \"%s\" is not a 64-bit integer",
                     pass->result.fields[pass->id_column].name);
}

bool pass_place_of(const struct pass *pass, const struct weir_value *row, struct place *out,
                   struct jdbc_error *err)
{
    *out = (struct place){.time.seconds = INT64_MIN};
    for (size_t i = 0; i < pass->time_count; i++) {
        size_t column = pass->time_columns[i];

        if (row[column].kind == WEIR_VALUE_NULL) {
            continue;
        }
        if (!jdbc_moment_parse((struct slice){row[column].data, row[column].length},
                               zone_of(pass, column), false, &out->time)) {
            return jdbc_fail(err, JDBC_BAD_ROW, NULL, "a value of column \"%s\" is not a time",
                             pass->result.fields[column].name);
        }
        break;
    }
    return !pass->id_text || read_id(pass, &row[pass->id_column], &out->id, err);
}

int place_compare(const struct place *left, const struct place *right)
{
    int order = jdbc_moment_compare(left->time, right->time);

    return order ? order : (left->id > right->id) - (left->id < right->id);
}

/* SQL */

/* PostgreSQL heeds the offset for a column with a zone, and passes over it for one without. */
static void append_time(struct pass *pass, struct jdbc_moment moment)
{
    struct jdbc_zone *zone = zone_of(pass, pass->time_columns[0]);
    struct buffer *out = &pass->query;

    if (dialect_of(pass) == JDBC_SQLITE) {
        buffer_printf(out, "%" PRId64, jdbc_moment_ticks(moment, 1000000));
        return;
    }
    bool is_standard = dialect_of(pass) == JDBC_STANDARD;
    size_t digits = moment.nanos % 1000000 == 0 ? 3 : moment.nanos % 1000 && is_standard ? 9 : 6;

    buffer_append_text(out, is_standard ? "{ts '" : "'");
    jdbc_moment_print(moment, zone, ' ', digits, out);
    if (dialect_of(pass) == JDBC_POSTGRES) {
        int32_t offset = jdbc_zone_offset(zone, moment.seconds);

        buffer_printf(out, "%c%02d:%02d", offset < 0 ? '-' : '+', abs(offset) / 3600,
                      abs(offset) / 60 % 60);
    }
    buffer_append_text(out, is_standard ? "'}" : "'");
}

static void append_time_test(struct pass *pass, const char *before, const char *sign,
                             struct jdbc_moment moment)
{
    buffer_printf(&pass->query, "%s%s %s ", before, pass->time_text, sign);
    append_time(pass, moment);
}

/* The first test of the combined mode is one that an index on the time can serve. */
static void append_after(struct pass *pass, const struct place *place)
{
    if (pass->time_text && pass->id_text) {
        append_time_test(pass, "", ">=", place->time);
        append_time_test(pass, " AND (", ">", place->time);
        buffer_printf(&pass->query, " OR %s > %" PRId64 ")", pass->id_text, place->id);
    } else if (pass->time_text) {
        append_time_test(pass, "", ">", place->time);
    } else {
        buffer_printf(&pass->query, "%s > %" PRId64, pass->id_text, place->id);
    }
}

/* What is added starts a line, since the user's query may end in a comment. */
void pass_start(struct pass *pass, struct span span)
{
    struct buffer *query = &pass->query;
    bool has_order = pass->id_text || pass->time_text;

    buffer_set(query, slice_of(pass->select));
    if (span.after && has_order) {
        buffer_append_text(query, "\nWHERE ");
        append_after(pass, span.after);
    }
    if (span.after && span.before && pass->time_text) {
        append_time_test(pass, " AND ", "<", *span.before);
    }
    if (span.is_ordered && has_order) {
        buffer_printf(query, "\nORDER BY %s%s%s ASC", pass->time_text ? pass->time_text : "",
                      pass->time_text && pass->id_text ? "," : "",
                      pass->id_text ? pass->id_text : "");
    }
    if (span.suffix && span.suffix[0]) {
        buffer_printf(query, "\n%s", span.suffix);
        query->length -= query->data[query->length - 1] == ';';
    }
    jdbc_link_start(pass->poller->link, buffer_text(query), pass->result.count);
}

static void begin_count(struct pass *pass)
{
    pass->query.length = 0;
    buffer_printf(&pass->query, "SELECT COUNT(*)%s WHERE ", pass->select + strlen("SELECT *"));
}

static bool finish_count(struct pass *pass, int64_t *out, struct jdbc_error *err)
{
    struct slice text;

    if (!jdbc_link_ask(pass->poller->link, buffer_text(&pass->query), &pass->arena, &text, err)) {
        return false;
    }
    *out = strtoll(text.data, NULL, 10);
    return true;
}

bool pass_count_strays(struct pass *pass, const struct place *start,
                       const struct jdbc_moment *future, int64_t counts[2], struct jdbc_error *err)
{
    counts[1] = 0;
    begin_count(pass);
    buffer_printf(&pass->query, "%s IS NULL OR NOT (",
                  pass->time_text ? pass->time_text : pass->id_text);
    append_after(pass, start);
    buffer_append_byte(&pass->query, ')');
    if (!finish_count(pass, &counts[0], err)) {
        return false;
    }
    if (!pass->time_text) {
        return true;
    }
    begin_count(pass);
    append_time_test(pass, "", ">", *future);
    return finish_count(pass, &counts[1], err);
}
