#include "api/v1/parameters.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "expr/functions/carried.h"
#include "format/serde/json_values.h"

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    FIRST_KEY_SEGMENT = V1_NAME_SEGMENT + 1
};

static const struct {
    const char *prefix;
    enum filter_operator comparison;
} operators[] = {
    {"eq.", FILTER_IN},
    {"in.", FILTER_IN},
    {"is.", FILTER_IN},
    {"lt.", FILTER_LESS},
    {"lte.", FILTER_LESS_OR_EQUAL},
    {"gt.", FILTER_GREATER},
    {"gte.", FILTER_GREATER_OR_EQUAL},
};

static const char *const freshness_names[] = {"consistency", "timeout_ms", "max_lag_ms", "after",
                                              "local"};

/* COUNT_OF(operators) if the value begins with none. */
static size_t operator_of(const char *value)
{
    size_t index = 0;

    while (index < COUNT_OF(operators) &&
           !slice_starts_with(slice_of(value), slice_of(operators[index].prefix))) {
        index++;
    }
    return index;
}

/* A column may be called "limit" too. Its filter begins with an operator, and a limit does not. */
static bool is_option(const struct http_field *parameter, const char *name)
{
    return strcmp(parameter->name, name) == 0 &&
           operator_of(parameter->value) == COUNT_OF(operators);
}

bool parameters_is_freshness(const struct http_field *parameter)
{
    for (size_t i = 0; i < COUNT_OF(freshness_names); i++) {
        if (is_option(parameter, freshness_names[i])) {
            return true;
        }
    }
    return false;
}

static bool read_number(const struct http_field *parameter, int64_t min, int64_t max, int64_t *out,
                        struct error *err)
{
    if (text_to_integer(slice_of(parameter->value), out) && *out >= min && *out <= max) {
        return true;
    }
    error_set(err, ERROR_INVALID, "invalid value \"%s\" for \"%s\"", parameter->value,
              parameter->name);
    error_hint(err, "Give a whole number from %" PRId64 " to %" PRId64 ".", min, max);
    return false;
}

static bool read_freshness_option(const struct http_field *parameter, struct freshness *out,
                                  struct error *err)
{
    if (is_option(parameter, "timeout_ms")) {
        return read_number(parameter, 0, V1_LONGEST_TIMEOUT_MS, &out->timeout_ms, err);
    }
    if (is_option(parameter, "max_lag_ms")) {
        return read_number(parameter, 0, INT64_MAX, &out->max_lag_ms, err);
    }
    if (is_option(parameter, "local")) {
        out->is_local = strcasecmp(parameter->value, "true") == 0;
        error_set(err, ERROR_INVALID, "invalid value \"%s\" for \"local\"", parameter->value);
        error_hint(err, "Give true or false.");
        return out->is_local || strcasecmp(parameter->value, "false") == 0;
    }
    if (is_option(parameter, "after")) {
        out->after = parameter->value;
        return true;
    }
    out->is_strong = strcasecmp(parameter->value, "strong") == 0;
    if (!out->is_strong) {
        error_set(err, ERROR_INVALID, "invalid value \"%s\" for \"consistency\"", parameter->value);
        error_hint(err, "Give \"strong\", or leave the parameter out.");
    }
    return out->is_strong;
}

struct freshness parameters_usual_freshness(void)
{
    return (struct freshness){.timeout_ms = DEFAULT_TIMEOUT_MS, .max_lag_ms = INT64_MAX};
}

bool parameters_freshness(const struct http_request *request, struct freshness *out,
                          struct error *err)
{
    *out = parameters_usual_freshness();
    for (size_t i = 0; i < request->parameter_count; i++) {
        const struct http_field *parameter = &request->parameters[i];

        if (parameters_is_freshness(parameter) && !read_freshness_option(parameter, out, err)) {
            return false;
        }
    }
    return true;
}

static bool has_fields_or_keys(const struct type *type)
{
    return type->id == TYPE_STRUCT || type->id == TYPE_MAP ||
           (type->element && has_fields_or_keys(type->element));
}

/* PostgreSQL has no text for ksqlDB's structs and maps, so they are given as JSON. */
static bool parse_json(const struct type *type, struct slice text, struct arena *arena,
                       struct value *out, struct error *err)
{
    struct json_reader reader = {0};
    const struct json_node *node = json_read(&reader, text, arena, err);
    struct json_shape shape;

    json_shape_make(type, JSON_FOR_CLIENTS, arena, &shape);
    bool is_read = node && json_to_value(&shape, node, arena, out, err);

    json_reader_free(&reader);
    return is_read;
}

/* A query string turns the + of a time that was pasted from a row into a space. */
static struct slice with_plus_restored(struct slice text, struct arena *arena)
{
    size_t length = strlen("+00:00");

    if (text.length <= length || text.data[text.length - length] != ' ' ||
        text.data[text.length - strlen(":00")] != ':' ||
        !memchr(text.data, ':', text.length - length)) {
        return text;
    }
    char *copy = arena_text(arena, text);

    copy[text.length - length] = '+';
    return (struct slice){copy, text.length};
}

static bool parse_value(const struct type *type, struct slice text, struct arena *arena,
                        struct value *out, struct error *err)
{
    if (has_fields_or_keys(type)) {
        return parse_json(type, text, arena, out, err);
    }
    if (type_is_address(type) || range_element(type)) {
        return (type_is_address(type) ? address_parse : range_parse)(type, text, arena, out, err);
    }
    return value_parse(type, type->id == TYPE_TIMESTAMPTZ ? with_plus_restored(text, arena) : text,
                       arena, out, err);
}

bool parameters_value(struct http_request *request, const struct column *column, struct slice text,
                      struct value *out, struct error *err)
{
    if (parse_value(column->type, text, &request->arena, out, err)) {
        return true;
    }
    error_context(err, "column \"%s\"", column->name);
    err->code = ERROR_INVALID;
    return false;
}

/* A final slash stands for an empty text, where the key needs one more value and that is a text. */
static size_t count_key_values(const struct http_request *request, const struct plan *plan)
{
    size_t count = request->segment_count - FIRST_KEY_SEGMENT;

    if (!request->ends_in_slash || count + 1 != plan->key.count) {
        return count;
    }
    enum type_id type = plan->columns[plan->key.columns[count]].type->id;

    return count + (type == TYPE_TEXT || type == TYPE_VARCHAR || type == TYPE_CHAR);
}

bool parameters_name_a_key(const struct http_request *request, const struct plan *plan)
{
    return count_key_values(request, plan) > 0;
}

static void refuse_key_count(const struct http_request *request, const struct plan *plan,
                             struct error *err)
{
    const char *view = request->segments[FIRST_KEY_SEGMENT - 1];
    struct buffer path = {0};

    if (plan->key.count == 0) {
        error_set(err, ERROR_INVALID, "view \"%s\" has no key columns", view);
        error_hint(err, "Read it at /v1/views/%s.", view);
        return;
    }
    for (size_t i = 0; i < plan->key.count; i++) {
        buffer_printf(&path, "/{%s}", plan->columns[plan->key.columns[i]].name);
    }
    error_set(err, ERROR_INVALID, "the key of view \"%s\" has %zu column%s, but the path gives %zu",
              view, plan->key.count, plan->key.count == 1 ? "" : "s",
              count_key_values(request, plan));
    error_hint(err, "Use /v1/views/%s%s, or filter the list.", view, buffer_text(&path));
    buffer_free(&path);
}

bool parameters_check_lookup(const struct http_request *request, struct error *err)
{
    for (size_t i = 0; i < request->parameter_count; i++) {
        if (!parameters_is_freshness(&request->parameters[i])) {
            error_set(err, ERROR_INVALID, "unknown parameter \"%s\"", request->parameters[i].name);
            error_hint(err, "A lookup takes consistency, after, timeout_ms, max_lag_ms and local.");
            return false;
        }
    }
    return true;
}

const struct value *parameters_key(struct http_request *request, const struct plan *plan,
                                   struct error *err)
{
    struct value *key = arena_alloc(&request->arena, plan->key.count, sizeof *key);

    if (!parameters_check_lookup(request, err)) {
        return NULL;
    }
    if (count_key_values(request, plan) != plan->key.count) {
        refuse_key_count(request, plan, err);
        return NULL;
    }
    for (size_t i = 0; i < plan->key.count; i++) {
        size_t segment = FIRST_KEY_SEGMENT + i;
        const char *text = segment < request->segment_count ? request->segments[segment] : "";

        if (!parameters_value(request, &plan->columns[plan->key.columns[i]], slice_of(text),
                              &key[i], err)) {
            error_context(err, "invalid key");
            return NULL;
        }
    }
    return key;
}

static bool find_column(const struct plan *plan, const char *name, size_t *out, struct error *err)
{
    struct suggestion suggestion = {.wanted = name};
    size_t loose_matches = 0;

    for (size_t i = 0; i < plan->column_count; i++) {
        if (strcasecmp(plan->columns[i].name, name) == 0) {
            *out = i;
            loose_matches++;
        }
        if (strcmp(plan->columns[i].name, name) == 0) {
            return true;
        }
        suggestion_offer(&suggestion, plan->columns[i].name);
    }
    if (loose_matches != 1) {
        error_set(err, ERROR_INVALID, "\"%s\" is neither a column of the view nor a parameter",
                  name);
        if (suggestion.best) {
            error_hint(err, "Did you mean \"%s\"?", suggestion.best);
        }
    }
    return loose_matches == 1;
}

bool parameters_read_item(const char **next, const char *end, struct arena *arena,
                          struct slice *out)
{
    const char *at = *next;

    if (at == end || *at != '"') {
        const char *comma = memchr(at, ',', (size_t)(end - at));

        *next = comma ? comma : end;
        *out = (struct slice){at, (size_t)(*next - at)};
        return true;
    }
    const char *closing = at + 1;

    while (closing < end && *closing != '"') {
        closing += *closing == '\\' && closing + 1 < end ? 2 : 1;
    }
    char *text = arena_bytes(arena, (size_t)(closing - at));

    *out = (struct slice){text, 0};
    for (at++; at < closing; at++) {
        at += *at == '\\' && at + 1 < closing;
        text[out->length++] = *at;
    }
    *next = closing + 1;
    return closing < end && (*next == end || **next == ',');
}

/* "(a,b)" or "a,b". */
static bool read_list(struct http_request *request, const struct column *column, const char *text,
                      struct row_filter *filter, struct error *err)
{
    const char *end = text + strlen(text);
    struct value *values = NULL;
    struct slice item;

    if (text[0] == '(' && end[-1] == ')') {
        text++;
        end--;
    }
    for (const char *next = text; text < end && next <= end; next++) {
        if (!parameters_read_item(&next, end, &request->arena, &item)) {
            error_set(err, ERROR_INVALID, "malformed list for column \"%s\"", column->name);
            error_hint(err, "Write in.(a,b), with double quotes around an item that has a comma.");
            return false;
        }
        values = arena_extend(&request->arena, values, filter->value_count, sizeof *values);
        if (!parameters_value(request, column, item, &values[filter->value_count++], err)) {
            return false;
        }
    }
    filter->values = values;
    return true;
}

static bool check_comparable(struct http_request *request, const struct column *column,
                             enum filter_operator comparison, struct error *err)
{
    bool needs_order = comparison != FILTER_IN;

    if (needs_order ? type_has_order(column->type) : type_has_equality(column->type)) {
        return true;
    }
    error_set(err, ERROR_UNSUPPORTED, "cannot filter column \"%s\" by %s", column->name,
              needs_order ? "order" : "equality");
    error_cause(err, "Weir cannot compare this %s as the database does.",
                type_name(column->type, &request->arena));
    error_hint(err, "Give the view a column of text with COLLATE \"C\", and filter on that.");
    return false;
}

static bool read_filter(struct http_request *request, const struct plan *plan,
                        const struct http_field *parameter, struct row_filter *filter,
                        struct error *err)
{
    size_t index = operator_of(parameter->value);
    bool is_null_test = strcasecmp(parameter->value, "is.null") == 0;

    if (!find_column(plan, parameter->name, &filter->column, err)) {
        return false;
    }
    if (index == COUNT_OF(operators) ||
        (strncmp(parameter->value, "is.", 3) == 0 && !is_null_test)) {
        error_set(err, ERROR_INVALID, "invalid filter \"%s\" for column \"%s\"", parameter->value,
                  parameter->name);
        error_hint(err, "Use eq.x, lt.x, lte.x, gt.x, gte.x, in.(x,y) or is.null.");
        return false;
    }
    const struct column *column = &plan->columns[filter->column];
    const char *operand = parameter->value + strlen(operators[index].prefix);

    filter->comparison = operators[index].comparison;
    if (!is_null_test && !check_comparable(request, column, filter->comparison, err)) {
        return false;
    }
    if (strncmp(parameter->value, "in.", 3) == 0) {
        return read_list(request, column, operand, filter, err);
    }
    struct value *value = arena_alloc(&request->arena, 1, sizeof *value);

    filter->values = value;
    filter->value_count = 1;
    return is_null_test || parameters_value(request, column, slice_of(operand), value, err);
}

/* A cursor is hexadecimal: a bytea's text without its prefix. */
static const char bytea_prefix[] = "\\x";

static bool read_cursor(struct http_request *request, const char *text, struct slice *out,
                        struct error *err)
{
    const char *bytea = arena_printf(&request->arena, "%s%s", bytea_prefix, text);
    struct value value;

    if (!value_parse(type_simple(TYPE_BYTEA), slice_of(bytea), &request->arena, &value, err)) {
        reader_refuse_cursor(err);
        return false;
    }
    *out = value_slice(&value);
    return true;
}

void parameters_write_cursor(struct slice cursor, struct buffer *out)
{
    struct value value = value_bytes(cursor);
    struct buffer text = {0};

    value_print(type_simple(TYPE_BYTEA), &value, &text);
    buffer_append_slice(out, slice_from(buffer_slice(&text), strlen(bytea_prefix)));
    buffer_free(&text);
}

static bool read_order(const char *text, const struct plan *plan, struct row_selection *out,
                       struct error *err)
{
    out->in_query_order = strcasecmp(text, "query") == 0;
    if (!out->in_query_order && strcasecmp(text, "key") != 0) {
        error_set(err, ERROR_INVALID, "invalid value \"%s\" for \"order\"", text);
        error_hint(err, "Give \"key\", or \"query\" for the order of the view's ORDER BY.");
        return false;
    }
    if (out->in_query_order && plan->order.count == 0) {
        error_set(err, ERROR_INVALID, "the view's query has no ORDER BY");
        error_hint(err, "Leave \"order\" out.");
        return false;
    }
    return true;
}

bool parameters_page(struct http_request *request, const struct plan *plan,
                     struct page_request *out, struct error *err)
{
    struct row_filter *filters =
        arena_alloc(&request->arena, request->parameter_count, sizeof *filters);
    int64_t limit = V1_DEFAULT_LIMIT;
    bool is_valid = true;

    *out = (struct page_request){.selection.filters = filters,
                                 .byte_limit = http_answer_room(request)};
    for (size_t i = 0; is_valid && i < request->parameter_count; i++) {
        const struct http_field *parameter = &request->parameters[i];

        if (is_option(parameter, "limit")) {
            is_valid = read_number(parameter, 1, V1_LARGEST_LIMIT, &limit, err);
        } else if (is_option(parameter, "cursor")) {
            is_valid = read_cursor(request, parameter->value, &out->cursor, err);
        } else if (is_option(parameter, "order")) {
            is_valid = read_order(parameter->value, plan, &out->selection, err);
        } else if (!parameters_is_freshness(parameter)) {
            is_valid =
                read_filter(request, plan, parameter, &filters[out->selection.filter_count++], err);
        }
    }
    out->limit = (size_t)limit;
    return is_valid;
}

bool parameters_filters(struct http_request *request, const struct plan *plan,
                        struct row_selection *out, struct error *err)
{
    struct row_filter *filters =
        arena_alloc(&request->arena, request->parameter_count, sizeof *filters);

    *out = (struct row_selection){.filters = filters};
    for (size_t i = 0; i < request->parameter_count; i++) {
        const struct http_field *parameter = &request->parameters[i];

        if (is_option(parameter, "limit") || is_option(parameter, "cursor") ||
            is_option(parameter, "order")) {
            error_set(err, ERROR_INVALID, "a stream of events takes no \"%s\"", parameter->name);
            return false;
        }
        if (!parameters_is_freshness(parameter) &&
            !read_filter(request, plan, parameter, &filters[out->filter_count++], err)) {
            return false;
        }
    }
    return true;
}
