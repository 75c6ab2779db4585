/* The built-in range types. */
#include "base/text.h"
#include "data/datetime.h"
#include "data/key.h"
#include "data/scanner.h"
#include "expr/functions/carried.h"
#include "expr/functions/family.h"

/* These index a range's edges. As a variant, they choose an edge or an argument. */
enum {
    LOWER,
    UPPER
};

struct edge {
    struct value value; /* NULL if there is no bound. */
    bool is_included;
    int side;
};

struct range {
    const struct type *element;
    bool is_empty;
    struct edge edges[2];
};

const struct type *range_element(const struct type *type)
{
    static const struct {
        const char *name;
        enum type_id element;
    } ranges[] = {{"int4range", TYPE_INTEGER}, {"int8range", TYPE_BIGINT},
                  {"numrange", TYPE_NUMERIC},  {"daterange", TYPE_DATE},
                  {"tsrange", TYPE_TIMESTAMP}, {"tstzrange", TYPE_TIMESTAMPTZ}};

    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (type_is_carried(type, ranges[i].name)) {
            return type_simple(ranges[i].element);
        }
    }
    return NULL;
}

/* -1 for no lower bound, 1 for no upper bound, or else 0. */
static int infinity_of(const struct edge *edge)
{
    return !value_is_null(&edge->value) ? 0 : edge->side == LOWER ? -1 : 1;
}

/* An edge that leaves its value out lies just to one side of it. */
static int nudge_of(const struct edge *edge)
{
    return edge->is_included ? 0 : edge->side == LOWER ? 1 : -1;
}

static int compare_edges(const struct type *element, const struct edge *left,
                         const struct edge *right)
{
    if (infinity_of(left) || infinity_of(right)) {
        return infinity_of(left) - infinity_of(right);
    }
    int order = value_compare(element, &left->value, &right->value);

    return order ? order : nudge_of(left) - nudge_of(right);
}

static bool holds_nothing(const struct range *range)
{
    return range->is_empty ||
           compare_edges(range->element, &range->edges[LOWER], &range->edges[UPPER]) > 0;
}

/* A range of integers or dates includes its lower bound, and not its upper. */
static bool make_half_open(const struct type *element, struct edge *edge, struct error *err)
{
    bool is_date = element->id == TYPE_DATE;
    int64_t *number = &edge->value.integer;

    if ((!is_date && !type_is_integer(element)) || value_is_null(&edge->value) ||
        edge->is_included == (edge->side == LOWER) || (is_date && datetime_is_infinite(*number))) {
        return true;
    }
    if (*number == INT64_MAX || (!is_date && !type_holds_integer(element, *number + 1))) {
        return fail_out_of_range(type_base_name(element), err);
    }
    ++*number;
    edge->is_included = edge->side == LOWER;
    return true;
}

static void print_edge(const struct type *element, const struct edge *edge, struct buffer *out)
{
    struct buffer text = {0};

    if (!value_is_null(&edge->value)) {
        value_print(element, &edge->value, &text);
    }
    buffer_printf(out, strchr(buffer_text(&text), ' ') ? "\"%s\"" : "%s", buffer_text(&text));
    buffer_free(&text);
}

static bool range_value(struct range range, struct arena *arena, struct value *out,
                        struct error *err)
{
    struct edge *lower = &range.edges[LOWER];
    struct edge *upper = &range.edges[UPPER];
    struct buffer text = {0};

    if (!range.is_empty && !infinity_of(lower) && !infinity_of(upper) &&
        value_compare(range.element, &lower->value, &upper->value) > 0) {
        error_set(err, ERROR_DATA,
                  "range lower bound must be less than or equal to range upper bound");
        return false;
    }
    if (!holds_nothing(&range) && (!make_half_open(range.element, lower, err) ||
                                   !make_half_open(range.element, upper, err))) {
        return false;
    }
    if (holds_nothing(&range)) {
        *out = value_bytes(slice_of("empty"));
        return true;
    }
    buffer_append_byte(&text, lower->is_included && !infinity_of(lower) ? '[' : '(');
    print_edge(range.element, lower, &text);
    buffer_append_byte(&text, ',');
    print_edge(range.element, upper, &text);
    buffer_append_byte(&text, upper->is_included && !infinity_of(upper) ? ']' : ')');
    *out = value_bytes(arena_copy(arena, buffer_slice(&text)));
    buffer_free(&text);
    return true;
}

static bool is_in_bound(char character)
{
    return character != ',' && character != ')' && character != ']';
}

static bool is_in_quotes(char character)
{
    return character != '"';
}

static struct slice scan_bound(struct slice *text)
{
    if (!scan_character(text, '"')) {
        return scan_while(text, is_in_bound);
    }
    struct slice bound = scan_while(text, is_in_quotes);

    scan_character(text, '"');
    return bound;
}

static bool scan_bracket(struct slice *text, const char brackets[2], struct edge *edge)
{
    edge->is_included = scan_character(text, brackets[0]);
    return edge->is_included || scan_character(text, brackets[1]);
}

static bool read_range(const struct type *type, struct slice whole, struct arena *arena,
                       struct range *out, struct error *err)
{
    struct slice text = text_trim(whole);
    struct slice bounds[2];

    *out = (struct range){range_element(type), scan_is_word(text, "empty"),
                          .edges[UPPER].side = UPPER};
    if (out->is_empty) {
        return true;
    }
    bool is_valid = scan_bracket(&text, "[(", &out->edges[LOWER]);

    bounds[LOWER] = scan_bound(&text);
    is_valid = is_valid && scan_character(&text, ',');
    bounds[UPPER] = scan_bound(&text);
    if (!is_valid || !scan_bracket(&text, "])", &out->edges[UPPER]) || text.length) {
        error_set(err, ERROR_DATA, "malformed range literal: \"%.*s\"", SLICE_ARGUMENTS(whole));
        return false;
    }
    for (int side = LOWER; side <= UPPER; side++) {
        if (bounds[side].length &&
            !value_parse(out->element, bounds[side], arena, &out->edges[side].value, err)) {
            return false;
        }
    }
    return true;
}

bool range_parse(const struct type *type, struct slice text, struct arena *arena, struct value *out,
                 struct error *err)
{
    struct range range;

    return read_range(type, text, arena, &range, err) && range_value(range, arena, out, err);
}

/* An element is the range that holds only it. */
static bool call_range(const struct call *call, size_t argument, struct range *out)
{
    const struct type *type = call_type(call, argument);
    struct value value = call->arguments[argument];

    *out = (struct range){type, .edges = {{value, true, LOWER}, {value, true, UPPER}}};
    return !range_element(type) ||
           read_range(type, value_slice(&value), call->arena, out, call->err);
}

/* The variant says which argument comes first. */
static bool call_pair(const struct call *call, struct range *first, struct range *second)
{
    return call_range(call, (size_t)call_variant(call), first) &&
           call_range(call, (size_t)!call_variant(call), second);
}

static int compare_sides(const struct range *left, int side, const struct range *right, int other)
{
    return compare_edges(left->element, &left->edges[side], &right->edges[other]);
}

static bool construct(const struct call *call, struct value *out)
{
    struct range range = {
        range_element(call->expr->type),
        .edges = {{call->arguments[0], true, LOWER}, {call->arguments[1], false, UPPER}}};

    if (call_count(call) > 2) {
        if (value_is_null(&call->arguments[2])) {
            return call_fail(call, "range constructor flags argument must not be null");
        }
        struct slice flags = call_slice(call, 2);

        if (!scan_bracket(&flags, "[(", &range.edges[LOWER]) ||
            !scan_bracket(&flags, "])", &range.edges[UPPER]) || flags.length) {
            return call_fail(call, "invalid range bound flags");
        }
    }
    return range_value(range, call->arena, out, call->err);
}

static bool contains(const struct call *call, struct value *out)
{
    struct range outer;
    struct range inner;

    if (!call_pair(call, &outer, &inner)) {
        return false;
    }
    *out = value_integer(inner.is_empty ||
                         (!outer.is_empty && compare_sides(&outer, LOWER, &inner, LOWER) <= 0 &&
                          compare_sides(&outer, UPPER, &inner, UPPER) >= 0));
    return true;
}

static bool precedes(const struct call *call, struct value *out)
{
    struct range first;
    struct range second;

    if (!call_pair(call, &first, &second)) {
        return false;
    }
    *out = value_integer(!first.is_empty && !second.is_empty &&
                         compare_sides(&first, UPPER, &second, LOWER) < 0);
    return true;
}

static bool call_intersection(const struct call *call, struct range *out)
{
    struct range other;

    if (!call_pair(call, out, &other)) {
        return false;
    }
    if (compare_sides(out, LOWER, &other, LOWER) < 0) {
        out->edges[LOWER] = other.edges[LOWER];
    }
    if (compare_sides(out, UPPER, &other, UPPER) > 0) {
        out->edges[UPPER] = other.edges[UPPER];
    }
    out->is_empty = other.is_empty || holds_nothing(out);
    return true;
}

static bool overlaps(const struct call *call, struct value *out)
{
    struct range shared;

    if (!call_intersection(call, &shared)) {
        return false;
    }
    *out = value_integer(!shared.is_empty);
    return true;
}

static bool intersect(const struct call *call, struct value *out)
{
    struct range shared;

    return call_intersection(call, &shared) && range_value(shared, call->arena, out, call->err);
}

static bool is_empty(const struct call *call, struct value *out)
{
    *out = value_integer(scan_is_word(call_slice(call, 0), "empty"));
    return true;
}

static bool bound(const struct call *call, struct value *out)
{
    struct range range;

    if (!call_range(call, 0, &range)) {
        return false;
    }
    *out = range.is_empty ? (struct value){0} : range.edges[call_variant(call)].value;
    return true;
}

static bool includes_bound(const struct call *call, struct value *out)
{
    struct range range;

    if (!call_range(call, 0, &range)) {
        return false;
    }
    *out = value_integer(!range.is_empty && range.edges[call_variant(call)].is_included);
    return true;
}

static bool is_unbounded(const struct call *call, struct value *out)
{
    struct range range;

    if (!call_range(call, 0, &range)) {
        return false;
    }
    *out = value_integer(!range.is_empty && infinity_of(&range.edges[call_variant(call)]));
    return true;
}

/* Empty ranges come first. */
static bool order(const struct call *call, struct value *out)
{
    struct range range;

    if (!call_range(call, 0, &range)) {
        return false;
    }
    struct buffer *key = workbench_text();

    buffer_append_byte(key, !range.is_empty);
    for (int side = LOWER; side <= UPPER && !range.is_empty; side++) {
        const struct edge *edge = &range.edges[side];

        buffer_append_byte(key, (uint8_t)(1 + infinity_of(edge)));
        key_encode(range.element, &edge->value, key);
        buffer_append_byte(key, (uint8_t)(1 + nudge_of(edge)));
    }
    return call_return_copy(call, key, out);
}

const struct function function_range_order = {
    .name = "range_order", .eval = order, .never_fails = true};

#define SIGNATURE(text, ...)                                                                       \
    {                                                                                              \
        .parameters = {__VA_ARGS__}, .result = "range", .function = {                              \
            .name = (text),                                                                        \
            .eval = construct,                                                                     \
            .accepts_null = true                                                                   \
        }                                                                                          \
    }
#define CONSTRUCTOR(text)                                                                          \
    SIGNATURE(text, "element", "element"), SIGNATURE(text, "element", "element", "text")

const struct carried_function range_functions[] = {
    CONSTRUCTOR("int4range"),
    CONSTRUCTOR("int8range"),
    CONSTRUCTOR("numrange"),
    CONSTRUCTOR("daterange"),
    CONSTRUCTOR("tsrange"),
    CONSTRUCTOR("tstzrange"),
    CARRIED("@>", "boolean", contains, 0, "range", "range"),
    CARRIED("@>", "boolean", contains, 0, "range", "element"),
    CARRIED("<@", "boolean", contains, 1, "range", "range"),
    CARRIED("<@", "boolean", contains, 1, "element", "range"),
    CARRIED("&&", "boolean", overlaps, 0, "range", "range"),
    CARRIED("<<", "boolean", precedes, 0, "range", "range"),
    CARRIED(">>", "boolean", precedes, 1, "range", "range"),
    CARRIED("*", "range", intersect, 0, "range", "range"),
    CARRIED("isempty", "boolean", is_empty, 0, "range"),
    CARRIED("lower", "element", bound, LOWER, "range"),
    CARRIED("upper", "element", bound, UPPER, "range"),
    CARRIED("lower_inc", "boolean", includes_bound, LOWER, "range"),
    CARRIED("upper_inc", "boolean", includes_bound, UPPER, "range"),
    CARRIED("lower_inf", "boolean", is_unbounded, LOWER, "range"),
    CARRIED("upper_inf", "boolean", is_unbounded, UPPER, "range"),
    {.result = NULL},
};
