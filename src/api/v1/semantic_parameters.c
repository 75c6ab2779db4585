/* What a URL asks of a semantic view. */
#include <microhttpd.h>
#include <strings.h>

#include "api/v1/semantic.h"
#include "base/text.h"

static const struct {
    const char *prefix;
    const char *comparison;
    bool is_negated;
} operators[] = {
    {"eq.", "=", false}, {"neq.", "=", true},   {"lt.", "<", false},  {"lte.", "<=", false},
    {"gt.", ">", false}, {"gte.", ">=", false}, {"in.", "in", false}, {"is.", "is null", false},
};

struct reader {
    struct question *question;
    enum semantic_format *format;
    struct arena *arena;
    struct error *err;
};

static bool take_prefix(const char **text, const char *prefix)
{
    bool has_it = strncmp(*text, prefix, strlen(prefix)) == 0;

    *text += has_it ? strlen(prefix) : 0;
    return has_it;
}

static bool refuse_value(const struct reader *reader, const struct http_field *parameter,
                         const char *hint)
{
    error_set(reader->err, ERROR_INVALID, "invalid value \"%s\" for \"%s\"", parameter->value,
              parameter->name);
    error_hint(reader->err, "%s", hint);
    return false;
}

/* Filters */

/* Takes the operator. False if the text begins with none, and so is no filter. */
static bool read_operator(const char **text, struct test *test)
{
    test->is_negated = take_prefix(text, "not.");
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (take_prefix(text, operators[i].prefix)) {
            test->comparison = operators[i].comparison;
            test->is_negated ^= operators[i].is_negated;
            return true;
        }
    }
    return false;
}

static void add_value(struct test *test, struct slice value, struct arena *arena)
{
    test->values = arena_extend(arena, test->values, test->value_count, sizeof *test->values);
    test->values[test->value_count++] = arena_text(arena, value);
}

static bool read_list(const char *text, struct arena *arena, struct test *test)
{
    const char *end = text + strlen(text);
    bool has_parentheses = text[0] == '(' && end[-1] == ')';
    struct slice item;

    end -= has_parentheses;
    text += has_parentheses;
    for (const char *next = text; text < end && next <= end; next++) {
        if (!parameters_read_item(&next, end, arena, &item)) {
            return false;
        }
        add_value(test, item, arena);
    }
    return test->value_count > 0;
}

static bool read_filter(const struct reader *reader, const struct http_field *parameter,
                        const char *operand, struct test test)
{
    bool is_null_test = strcmp(test.comparison, "is null") == 0;

    if (is_null_test && (strcasecmp(operand, "true") == 0 || strcasecmp(operand, "false") == 0) &&
        !test.is_negated) {
        test.comparison = "=";
        is_null_test = false;
    }
    if (is_null_test && strcasecmp(operand, "null") != 0) {
        return refuse_value(reader, parameter, "Write is.null or not.is.null.");
    }
    if (strcmp(test.comparison, "in") == 0) {
        if (!read_list(operand, reader->arena, &test)) {
            return refuse_value(
                reader, parameter,
                "Write in.(a,b), with double quotes around an item that has a comma.");
        }
    } else if (!is_null_test) {
        add_value(&test, slice_of(operand), reader->arena);
    }
    test.term.name = arena_string(reader->arena, parameter->name);
    question_add_test(reader->question, test, reader->arena);
    return true;
}

/* Other parameters */

/* Cuts off the next name of a list. NULL after the last. */
static char *next_name(char **list, struct arena *arena)
{
    for (char *item; (item = strsep(list, ","));) {
        if (text_trim(slice_of(item)).length) {
            return arena_text(arena, text_trim(slice_of(item)));
        }
    }
    return NULL;
}

static void read_terms(const struct reader *reader, const char *text, enum term_kind kind,
                       struct terms *out)
{
    char *list = arena_string(reader->arena, text);

    for (const char *name; (name = next_name(&list, reader->arena));) {
        terms_add(out, (struct term){.kind = kind, .name = name}, reader->arena);
    }
}

/* The word must follow a dot, a colon or a space. */
static bool take_suffix(char *text, const char *word)
{
    size_t length = strlen(text);
    char *mark = length > strlen(word) + 1 ? text + length - strlen(word) - 1 : NULL;
    bool has_it = mark && strchr(".: ", *mark) && strcasecmp(mark + 1, word) == 0;

    if (has_it) {
        *mark = '\0';
    }
    return has_it;
}

static void read_order(const struct reader *reader, const char *text)
{
    char *list = arena_string(reader->arena, text);

    for (char *name; (name = next_name(&list, reader->arena));) {
        bool nulls_first = take_suffix(name, "nullsfirst");
        bool nulls_last = take_suffix(name, "nullslast");
        bool descending =
            take_suffix(name, "desc") || (!take_suffix(name, "asc") && name[0] == '-');

        question_add_sort(reader->question,
                          (struct term_sort){{.name = name + (name[0] == '-')},
                                             descending,
                                             nulls_first || (descending && !nulls_last)},
                          reader->arena);
    }
}

static bool read_count(const struct reader *reader, const struct http_field *parameter,
                       int64_t *out)
{
    return (text_to_integer(slice_of(parameter->value), out) && *out >= 0) ||
           refuse_value(reader, parameter, "Give a whole number that is not negative.");
}

static bool read_format(const struct reader *reader, const struct http_field *parameter)
{
    bool is_csv = strcasecmp(parameter->value, "csv") == 0;

    *reader->format = is_csv ? SEMANTIC_CSV : SEMANTIC_JSON;
    return is_csv || strcasecmp(parameter->value, "json") == 0 ||
           refuse_value(reader, parameter, "Give json or csv.");
}

static bool is_called(const struct http_field *parameter, const char *name, const char *synonym)
{
    return strcasecmp(parameter->name, name) == 0 ||
           (synonym && strcasecmp(parameter->name, synonym) == 0);
}

/* `metrics` gathers those, which come after the dimensions. */
static bool read_option(const struct reader *reader, const struct http_field *parameter,
                        struct terms *metrics, bool *explains)
{
    struct question *question = reader->question;

    if (is_called(parameter, "metrics", "metric")) {
        read_terms(reader, parameter->value, TERM_METRIC, metrics);
    } else if (is_called(parameter, "by", "dimensions")) {
        read_terms(reader, parameter->value, TERM_DIMENSION, &question->shown);
    } else if (is_called(parameter, "order", "order_by")) {
        read_order(reader, parameter->value);
    } else if (is_called(parameter, "grain", NULL)) {
        question->grain = arena_string(reader->arena, parameter->value);
    } else if (is_called(parameter, "time_zone", "timezone") || is_called(parameter, "tz", NULL)) {
        question->zone = arena_string(reader->arena, parameter->value);
    } else if (is_called(parameter, "limit", "offset")) {
        return read_count(reader, parameter,
                          is_called(parameter, "limit", NULL) ? &question->limit
                                                              : &question->offset);
    } else if (is_called(parameter, "format", NULL)) {
        return read_format(reader, parameter);
    } else if (is_called(parameter, "explain", NULL)) {
        *explains = strcasecmp(parameter->value, "true") == 0;
        return *explains || strcasecmp(parameter->value, "false") == 0 ||
               refuse_value(reader, parameter, "Give true or false.");
    } else if (!parameters_is_freshness(parameter)) {
        error_set(reader->err, ERROR_INVALID, "\"%s=%s\" is neither a parameter nor a filter",
                  parameter->name, parameter->value);
        error_hint(
            reader->err,
            "The parameters are metrics, by, order, limit, offset, grain and time_zone. A filter "
            "is dimension=eq.x, or has neq, lt, lte, gt, gte, in.(x,y) or is.null.");
        return false;
    }
    return true;
}

bool semantic_read_parameters(const struct http_request *request, struct arena *arena,
                              struct question *out, enum semantic_format *format, struct error *err)
{
    const char *accept = http_header(request, MHD_HTTP_HEADER_ACCEPT);
    struct reader reader = {out, format, arena, err};
    struct terms metrics = {0};
    bool explains = false;

    *out = (struct question){.view = arena_string(arena, request->segments[2]), .limit = INT64_MAX};
    *format = !accept                                   ? SEMANTIC_JSON
              : strcasestr(accept, "text/event-stream") ? SEMANTIC_EVENTS
              : strcasestr(accept, "text/csv")          ? SEMANTIC_CSV
                                                        : SEMANTIC_JSON;
    for (size_t i = 0; i < request->parameter_count; i++) {
        const struct http_field *parameter = &request->parameters[i];
        const char *operand = parameter->value;
        struct test test = {0};

        if (read_operator(&operand, &test)
                ? !read_filter(&reader, parameter, operand, test)
                : !read_option(&reader, parameter, &metrics, &explains)) {
            return false;
        }
    }
    for (size_t i = 0; i < metrics.count; i++) {
        terms_add(&out->shown, metrics.items[i], arena);
    }
    *format = explains ? SEMANTIC_EXPLANATION : *format;
    return true;
}
