/* Following SQL/JSON paths. In lax mode, what does not fit a step gives no items, and no error. */
#include "data/json_parts.h"
#include "data/numeric.h"
#include "expr/functions/family.h"
#include "expr/functions/json_path_syntax.h"

enum {
    AS_EXISTENCE,
    AS_MATCH,
    AS_SILENT_MATCH,
    AS_FIRST,
    AS_ARRAY,
    AS_ROWS,
};

/* AND takes the least of these, and OR the greatest. */
enum truth {
    TRUTH_FALSE,
    TRUTH_UNKNOWN,
    TRUTH_TRUE,
};

struct walk {
    const struct call *call;
    struct slice current;
    bool failed;
};

/* A sequence is a buffer of parts. */
static void add_item(struct buffer *items, struct slice item)
{
    if (item.length) {
        buffer_append(items, &item, sizeof item);
    }
}

static size_t item_count(const struct buffer *items)
{
    return items->length / sizeof(struct slice);
}

static struct slice item_at(const struct buffer *items, size_t index)
{
    struct slice item;

    memcpy(&item, items->data + index * sizeof item, sizeof item);
    return item;
}

static void add_children(struct buffer *items, struct slice container)
{
    for (struct part_reader reader = part_open(container); part_next(&reader);) {
        add_item(items, reader.value);
    }
}

static void follow(struct walk *walk, const struct path *path, struct buffer *out);
static enum truth decide(struct walk *walk, const struct path *path);

/* With each array replaced by its elements. */
static void follow_unwrapped(struct walk *walk, const struct path *path, struct buffer *out)
{
    struct buffer items = {0};

    follow(walk, path, &items);
    for (size_t i = 0; i < item_count(&items); i++) {
        struct slice item = item_at(&items, i);

        (part_kind_of(item) == PART_ARRAY ? add_children : add_item)(out, item);
    }
    buffer_free(&items);
}

static int compare_scalars(struct slice left, struct slice right, struct arena *arena)
{
    struct value first;
    struct value second;
    struct error ignored;

    if (part_kind_of(left) == PART_NUMBER && numeric_parse(left, arena, &first, &ignored) &&
        numeric_parse(right, arena, &second, &ignored)) {
        return numeric_compare(&first, &second);
    }
    return slice_compare(part_text(left, arena), part_text(right, arena));
}

static enum truth truth_of(bool holds)
{
    return holds ? TRUTH_TRUE : TRUTH_FALSE;
}

static enum truth test_pair(const struct path *test, struct slice left, struct slice right,
                            struct arena *arena)
{
    enum part_kind kind = part_kind_of(left);

    if (test->kind == PATH_STARTS_WITH) {
        if (kind != PART_STRING || part_kind_of(right) != PART_STRING) {
            return TRUTH_UNKNOWN;
        }
        left = part_text(left, arena);
        right = part_text(right, arena);
        return truth_of(left.length >= right.length &&
                        slice_equal((struct slice){left.data, right.length}, right));
    }
    if (kind != part_kind_of(right)) {
        return kind == PART_NULL || part_kind_of(right) == PART_NULL
                   ? truth_of(test->orders == (PATH_LESS | PATH_GREATER))
                   : TRUTH_UNKNOWN;
    }
    if (!part_is_scalar(left)) {
        return TRUTH_UNKNOWN;
    }
    int order = compare_scalars(left, right, arena);

    return truth_of(test->orders & (order < 0 ? PATH_LESS : order ? PATH_GREATER : PATH_EQUAL));
}

/* It is true if it holds for any item of the left side with any of the right. */
static enum truth test_pairs(struct walk *walk, const struct path *test)
{
    struct buffer left = {0};
    struct buffer right = {0};
    struct arena scratch = {0};
    enum truth best = TRUTH_FALSE;

    follow_unwrapped(walk, test->left, &left);
    (test->kind == PATH_COMPARE ? follow_unwrapped : follow)(walk, test->right, &right);
    for (size_t i = 0; i < item_count(&left); i++) {
        for (size_t j = 0; j < item_count(&right) && best != TRUTH_TRUE; j++) {
            enum truth truth = test_pair(test, item_at(&left, i), item_at(&right, j), &scratch);

            best = truth > best ? truth : best;
        }
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    buffer_free(&left);
    buffer_free(&right);
    return best;
}

static enum truth decide(struct walk *walk, const struct path *path)
{
    if (path->kind == PATH_COMPARE || path->kind == PATH_STARTS_WITH) {
        return test_pairs(walk, path);
    }
    if (path->kind == PATH_EXISTS) {
        struct buffer items = {0};

        follow(walk, path->left, &items);
        bool exists = items.length > 0;

        buffer_free(&items);
        return truth_of(exists);
    }
    enum truth left = decide(walk, path->left);

    if (path->kind == PATH_NOT) {
        return left == TRUTH_UNKNOWN ? left : truth_of(left == TRUTH_FALSE);
    }
    if (path->kind == PATH_IS_UNKNOWN) {
        return truth_of(left == TRUTH_UNKNOWN);
    }
    if (left == truth_of(path->kind == PATH_OR)) {
        return left;
    }
    enum truth right = decide(walk, path->right);

    return (right > left) == (path->kind == PATH_OR) ? right : left;
}

static int64_t resolve_index(struct path_index index, struct slice item)
{
    if (!index.is_from_end) {
        return index.offset;
    }
    return (part_kind_of(item) == PART_ARRAY ? part_count(item) : 1) - 1 - index.offset;
}

/* Anything but an array counts as an array of itself. */
static void add_elements(const struct path *step, struct slice item, struct buffer *out)
{
    int64_t first = resolve_index(step->first, item);
    int64_t last = resolve_index(step->last, item);
    struct part_reader reader = part_open(item);

    if (part_kind_of(item) != PART_ARRAY) {
        add_item(out, first <= 0 && last >= 0 ? item : (struct slice){0});
        return;
    }
    for (int64_t i = 0; i <= last && part_next(&reader); i++) {
        add_item(out, i >= first ? reader.value : (struct slice){0});
    }
}

static void take_step(struct walk *walk, const struct path *step, struct slice item,
                      struct buffer *out)
{
    static const char *const types[] = {
        [PART_NULL] = "\"null\"",       [PART_STRING] = "\"string\"", [PART_NUMBER] = "\"number\"",
        [PART_BOOLEAN] = "\"boolean\"", [PART_ARRAY] = "\"array\"",   [PART_OBJECT] = "\"object\""};
    struct arena *arena = walk->call->arena;
    enum part_kind kind = part_kind_of(item);
    struct slice outer = walk->current;

    switch (step->kind) {
    case PATH_MEMBER:
        add_item(out, part_member(item, step->text, arena));
        break;
    case PATH_MEMBERS:
        add_children(out, kind == PART_OBJECT ? item : slice_of("{}"));
        break;
    case PATH_ELEMENTS:
        add_elements(step, item, out);
        break;
    case PATH_FILTER:
        walk->current = item;
        add_item(out, decide(walk, step->right) == TRUTH_TRUE ? item : (struct slice){0});
        walk->current = outer;
        break;
    case PATH_SIZE:
        add_item(out, slice_of(arena_printf(arena, "%d",
                                            kind == PART_ARRAY ? (int)part_count(item) : 1)));
        break;
    default:
        add_item(out, slice_of(types[kind]));
    }
}

static struct slice variable(struct walk *walk, struct slice name)
{
    const struct call *call = walk->call;
    struct slice value = call_count(call) > 2
                             ? part_member(part_of(&call->arguments[2]), name, call->arena)
                             : (struct slice){0};

    if (!value.length && !walk->failed) {
        error_set(call->err, ERROR_DATA, "could not find jsonpath variable \"%.*s\"",
                  SLICE_ARGUMENTS(name));
        walk->failed = true;
    }
    return value;
}

static void follow(struct walk *walk, const struct path *path, struct buffer *out)
{
    static const char *const truths[] = {"false", "null", "true"};
    struct buffer items = {0};

    if (path->kind >= PATH_COMPARE) {
        add_item(out, slice_of(truths[decide(walk, path)]));
    } else if (path->kind == PATH_ROOT || path->kind == PATH_CURRENT) {
        add_item(out, path->kind == PATH_ROOT ? part_of(walk->call->arguments) : walk->current);
    } else if (path->kind == PATH_VARIABLE || path->kind == PATH_LITERAL) {
        add_item(out, path->kind == PATH_LITERAL ? path->text : variable(walk, path->text));
    } else if (path->kind == PATH_MEMBER || path->kind == PATH_MEMBERS ||
               path->kind == PATH_FILTER) {
        follow_unwrapped(walk, path->left, &items);
    } else {
        follow(walk, path->left, &items);
    }
    for (size_t i = 0; i < item_count(&items); i++) {
        take_step(walk, path, item_at(&items, i), out);
    }
    buffer_free(&items);
}

static bool give_match(const struct call *call, const struct buffer *items, struct value *out)
{
    struct slice only = item_count(items) == 1 ? item_at(items, 0) : slice_of("[]");

    if (part_kind_of(only) == PART_BOOLEAN) {
        *out = value_integer(slice_equal(only, slice_of("true")));
        return true;
    }
    return part_kind_of(only) == PART_NULL || call_variant(call) == AS_SILENT_MATCH ||
           call_fail(call, "single boolean result is expected");
}

static bool give_array(const struct call *call, const struct buffer *items, struct value *out)
{
    struct buffer *text = workbench_text();

    buffer_append_byte(text, '[');
    for (size_t i = 0; i < item_count(items) && text->length <= VALUE_MAX_LENGTH; i++) {
        buffer_append_text(text, i ? ", " : "");
        buffer_append_slice(text, item_at(items, i));
    }
    buffer_append_byte(text, ']');
    return call_return_copy(call, text, out);
}

static bool give_rows(const struct call *call, const struct buffer *items, struct value *out)
{
    struct array_builder rows = array_builder_start();

    for (size_t i = 0; i < item_count(items); i++) {
        array_builder_add(&rows, value_bytes(item_at(items, i)));
    }
    return array_builder_finish(&rows, call, out);
}

static bool give(const struct call *call, const struct buffer *items, struct value *out)
{
    switch (call_variant(call)) {
    case AS_EXISTENCE:
        *out = value_integer(items->length > 0);
        return true;
    case AS_FIRST:
        *out = items->length ? value_bytes(item_at(items, 0)) : (struct value){0};
        return true;
    case AS_ARRAY:
        return give_array(call, items, out);
    case AS_ROWS:
        return give_rows(call, items, out);
    default:
        return give_match(call, items, out);
    }
}

static bool query(const struct call *call, struct value *out)
{
    const struct path *path = path_parse(call_slice(call, 1), call->arena, call->err);
    struct walk walk = {.call = call};
    struct buffer items = {0};

    if (!path) {
        return false;
    }
    if (call_count(call) > 2 && part_kind_of(part_of(&call->arguments[2])) != PART_OBJECT) {
        return call_fail(call, "\"vars\" argument is not an object");
    }
    follow(&walk, path, &items);
    *out = (struct value){0};
    bool is_given = !walk.failed && give(call, &items, out);

    buffer_free(&items);
    return is_given;
}

static bool check_path(const struct expr *expr, struct arena *arena, struct error *err)
{
    const struct expr *path = expr->arguments[1];

    if (path->kind != EXPR_CONSTANT) {
        error_set(err, ERROR_UNSUPPORTED, "a JSON path must be a constant");
        error_hint(err, "Name a value as $x, and pass it in jsonb_build_object('x', value).");
        return false;
    }
    return value_is_null(&path->constant) || path_parse(value_slice(&path->constant), arena, err);
}

#define ENTRY(text, type, item, how, ...)                                                          \
    {                                                                                              \
        .name = (text), .result = (type), .element = (item), .eval = query, .variant = (how),      \
        .check = check_path, .parameters = {                                                       \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define QUERY(text, type, item, how)                                                               \
    ENTRY(text, type, item, how, TYPE_JSONB, TYPE_TEXT),                                           \
        ENTRY(text, type, item, how, TYPE_JSONB, TYPE_TEXT, TYPE_JSONB)

const struct function json_path_functions[] = {
    ENTRY("@?", TYPE_BOOLEAN, TYPE_UNKNOWN, AS_EXISTENCE, TYPE_JSONB, TYPE_TEXT),
    ENTRY("@@", TYPE_BOOLEAN, TYPE_UNKNOWN, AS_SILENT_MATCH, TYPE_JSONB, TYPE_TEXT),
    QUERY("jsonb_path_exists", TYPE_BOOLEAN, TYPE_UNKNOWN, AS_EXISTENCE),
    QUERY("jsonb_path_match", TYPE_BOOLEAN, TYPE_UNKNOWN, AS_MATCH),
    QUERY("jsonb_path_query_first", TYPE_JSONB, TYPE_UNKNOWN, AS_FIRST),
    QUERY("jsonb_path_query_array", TYPE_JSONB, TYPE_UNKNOWN, AS_ARRAY),
    QUERY("jsonb_path_query", TYPE_ARRAY, TYPE_JSONB, AS_ROWS),
    {0},
};
