/* Looking into json and jsonb. */
#include "base/text.h"
#include "data/json_parts.h"
#include "data/numeric.h"
#include "expr/functions/family.h"

enum {
    AS_JSON,
    AS_TEXT,
    AS_KEYS
};

enum {
    FOR_ONE,
    FOR_ANY,
    FOR_ALL
};

static struct slice call_part(const struct call *call, size_t argument)
{
    return part_of(&call->arguments[argument]);
}

static bool is_jsonb(const struct call *call)
{
    return call_type(call, 0)->id == TYPE_JSONB;
}

static struct value part_value(const struct call *call, struct slice part)
{
    if (!part.length || (call_variant(call) == AS_TEXT && part_kind_of(part) == PART_NULL)) {
        return (struct value){0};
    }
    return value_bytes(call_variant(call) == AS_JSON ? part : part_text(part, call->arena));
}

static bool member(const struct call *call, struct value *out)
{
    *out = part_value(call, part_member(call_part(call, 0), call_slice(call, 1), call->arena));
    return true;
}

/* PostgreSQL holds a jsonb scalar as an array of one, which shows here. */
static bool element(const struct call *call, struct value *out)
{
    struct slice whole = call_part(call, 0);
    int64_t index = call_integer(call, 1);
    bool is_itself = is_jsonb(call) && part_is_scalar(whole) && (index == 0 || index == -1);

    *out = part_value(call, is_itself ? whole : part_element(whole, index));
    return true;
}

static bool at_path(const struct call *call, struct value *out)
{
    struct slice part = call_part(call, 0);
    struct array_reader path;
    struct value step;
    int64_t index;

    array_open(&call->arguments[1], &path);
    while (array_next(&path, &step)) {
        if (value_is_null(&step)) {
            return true;
        }
        part = part_kind_of(part) == PART_ARRAY && text_to_integer(value_slice(&step), &index)
                   ? part_element(part, index)
                   : part_member(part, value_slice(&step), call->arena);
    }
    *out = part_value(call, part);
    return true;
}

static bool scalars_equal(struct slice left, struct slice right, struct arena *arena)
{
    struct value first;
    struct value second;
    struct error ignored;

    return slice_equal(left, right) ||
           (part_kind_of(left) == PART_NUMBER && part_kind_of(right) == PART_NUMBER &&
            numeric_parse(left, arena, &first, &ignored) &&
            numeric_parse(right, arena, &second, &ignored) &&
            numeric_compare(&first, &second) == 0);
}

static bool part_contains(struct slice whole, struct slice sought, struct arena *arena);

static bool has_element(struct slice array, struct slice sought, struct arena *arena)
{
    for (struct part_reader reader = part_open(array); part_next(&reader);) {
        if (part_contains(reader.value, sought, arena)) {
            return true;
        }
    }
    return false;
}

static bool part_contains(struct slice whole, struct slice sought, struct arena *arena)
{
    if (part_kind_of(whole) != part_kind_of(sought) || part_is_scalar(whole)) {
        return scalars_equal(whole, sought, arena);
    }
    struct part_reader members = part_open(whole);

    for (struct part_reader wanted = part_open(sought); part_next(&wanted);) {
        bool is_found = false;

        /* Both objects have their keys in one order. */
        while (wanted.is_object && !is_found && part_next(&members)) {
            is_found = slice_equal(members.key, wanted.key);
        }
        if (wanted.is_object ? !is_found || !part_contains(members.value, wanted.value, arena)
                             : !has_element(whole, wanted.value, arena)) {
            return false;
        }
    }
    return true;
}

/* The variant is the argument that must contain the other. */
static bool contains(const struct call *call, struct value *out)
{
    struct slice whole = call_part(call, (size_t)call_variant(call));
    struct slice sought = call_part(call, (size_t)(1 - call_variant(call)));

    if (!json_require_shallow(call, (size_t)(1 - call_variant(call)))) {
        return false;
    }
    *out = value_integer(part_kind_of(whole) == PART_ARRAY && part_is_scalar(sought)
                             ? has_element(whole, sought, call->arena)
                             : part_contains(whole, sought, call->arena));
    return true;
}

/* A constant has been read from text, which bounds its depth. */
static bool contains_can_fail(const struct expr *expr)
{
    return expr->arguments[1 - expr->function->variant]->kind != EXPR_CONSTANT;
}

static bool is_string(struct slice part, struct slice text, struct arena *arena)
{
    return part_kind_of(part) == PART_STRING && slice_equal(part_text(part, arena), text);
}

static bool has_key(struct slice whole, struct slice key, struct arena *arena)
{
    for (struct part_reader reader = part_open(whole); part_next(&reader);) {
        if (is_string(reader.is_object ? reader.key : reader.value, key, arena)) {
            return true;
        }
    }
    return is_string(whole, key, arena);
}

static bool exists(const struct call *call, struct value *out)
{
    bool wants_all = call_variant(call) == FOR_ALL;
    struct array_reader keys;
    struct value key;

    if (call_variant(call) == FOR_ONE) {
        *out = value_integer(has_key(call_part(call, 0), call_slice(call, 1), call->arena));
        return true;
    }
    *out = value_integer(wants_all);
    array_open(&call->arguments[1], &keys);
    while (out->integer == wants_all && array_next(&keys, &key)) {
        if (!value_is_null(&key)) {
            out->integer = has_key(call_part(call, 0), value_slice(&key), call->arena);
        }
    }
    return true;
}

static bool type_of(const struct call *call, struct value *out)
{
    static const char *const names[] = {
        [PART_NULL] = "null",       [PART_STRING] = "string", [PART_NUMBER] = "number",
        [PART_BOOLEAN] = "boolean", [PART_ARRAY] = "array",   [PART_OBJECT] = "object"};

    *out = value_bytes(slice_of(names[part_kind_of(call_part(call, 0))]));
    return true;
}

static bool array_length(const struct call *call, struct value *out)
{
    struct slice array = call_part(call, 0);

    *out = value_integer(part_count(array));
    return part_kind_of(array) == PART_ARRAY ||
           call_fail(call, part_is_scalar(array) ? "cannot get array length of a scalar"
                                                 : "cannot get array length of a non-array");
}

static bool list_parts(const struct call *call, struct value *out)
{
    struct array_builder rows = array_builder_start();

    for (struct part_reader reader = part_open(call_part(call, 0)); part_next(&reader);) {
        array_builder_add(
            &rows, part_value(call, call_variant(call) == AS_KEYS ? reader.key : reader.value));
    }
    return array_builder_finish(&rows, call, out);
}

static bool fail_call_on(const struct call *call, const char *what)
{
    const char *name = call->expr->function->name;

    error_set(call->err, ERROR_DATA, "cannot call %.*s on %s", (int)strcspn(name, " "), name, what);
    return false;
}

static bool elements(const struct call *call, struct value *out)
{
    bool is_scalar = part_is_scalar(call_part(call, 0));

    if (part_kind_of(call_part(call, 0)) == PART_ARRAY) {
        return list_parts(call, out);
    }
    return is_jsonb(call) ? call_fail(call, is_scalar ? "cannot extract elements from a scalar"
                                                      : "cannot extract elements from an object")
                          : fail_call_on(call, is_scalar ? "a scalar" : "a non-array");
}

static bool members(const struct call *call, struct value *out)
{
    if (part_kind_of(call_part(call, 0)) == PART_OBJECT) {
        return list_parts(call, out);
    }
    if (is_jsonb(call)) {
        return fail_call_on(call, "a non-object");
    }
    return call_fail(call, part_is_scalar(call_part(call, 0))
                               ? "cannot deconstruct a scalar"
                               : "cannot deconstruct an array as an object");
}

static bool object_keys(const struct call *call, struct value *out)
{
    return part_kind_of(call_part(call, 0)) == PART_OBJECT
               ? list_parts(call, out)
               : fail_call_on(call, part_is_scalar(call_part(call, 0)) ? "a scalar" : "an array");
}

#define WITH_TEXTS(text, type, function, how, first)                                               \
    {                                                                                              \
        .name = (text), .result = (type), .element = TYPE_TEXT, .eval = (function),                \
        .variant = (how), .never_fails = true, .parameters = {                                     \
            first,                                                                                 \
            TYPE_ARRAY                                                                             \
        }                                                                                          \
    }
#define CONTAINS(text, whole)                                                                      \
    {                                                                                              \
        .name = (text), .result = TYPE_BOOLEAN, .eval = contains, .variant = (whole),              \
        .can_fail = contains_can_fail, .parameters = {                                             \
            TYPE_JSONB,                                                                            \
            TYPE_JSONB                                                                             \
        }                                                                                          \
    }
#define ROWS(text, item, function, how, type)                                                      \
    ARRAY_FUNCTION(text, TYPE_ARRAY, item, function, how, type)
#define FOR_TYPE(prefix, type)                                                                     \
    SAFE_FUNCTION("->", type, member, AS_JSON, type, TYPE_TEXT),                                   \
        SAFE_FUNCTION("->", type, element, AS_JSON, type, TYPE_INTEGER),                           \
        SAFE_FUNCTION("->>", TYPE_TEXT, member, AS_TEXT, type, TYPE_TEXT),                         \
        SAFE_FUNCTION("->>", TYPE_TEXT, element, AS_TEXT, type, TYPE_INTEGER),                     \
        WITH_TEXTS("#>", type, at_path, AS_JSON, type),                                            \
        WITH_TEXTS("#>>", TYPE_TEXT, at_path, AS_TEXT, type),                                      \
        WITH_TEXTS(prefix "_extract_path", type, at_path, AS_JSON, type),                          \
        WITH_TEXTS(prefix "_extract_path_text", TYPE_TEXT, at_path, AS_TEXT, type),                \
        SAFE_FUNCTION(prefix "_typeof", TYPE_TEXT, type_of, 0, type),                              \
        FUNCTION(prefix "_array_length", TYPE_INTEGER, array_length, 0, type),                     \
        ROWS(prefix "_array_elements", type, elements, AS_JSON, type),                             \
        ROWS(prefix "_array_elements_text", TYPE_TEXT, elements, AS_TEXT, type),                   \
        ROWS(prefix "_object_keys", TYPE_TEXT, object_keys, AS_KEYS, type),                        \
        ROWS(prefix "_each", TYPE_TEXT, members, AS_KEYS, type),                                   \
        ROWS(prefix "_each values", type, members, AS_JSON, type),                                 \
        ROWS(prefix "_each_text", TYPE_TEXT, members, AS_KEYS, type),                              \
        ROWS(prefix "_each_text values", TYPE_TEXT, members, AS_TEXT, type)

const struct function json_functions[] = {
    FOR_TYPE("json", TYPE_JSON),
    FOR_TYPE("jsonb", TYPE_JSONB),
    CONTAINS("@>", 0),
    CONTAINS("<@", 1),
    CONTAINS("jsonb_contains", 0),
    SAFE_FUNCTION("?", TYPE_BOOLEAN, exists, FOR_ONE, TYPE_JSONB, TYPE_TEXT),
    SAFE_FUNCTION("jsonb_exists", TYPE_BOOLEAN, exists, FOR_ONE, TYPE_JSONB, TYPE_TEXT),
    WITH_TEXTS("?|", TYPE_BOOLEAN, exists, FOR_ANY, TYPE_JSONB),
    WITH_TEXTS("jsonb_exists_any", TYPE_BOOLEAN, exists, FOR_ANY, TYPE_JSONB),
    WITH_TEXTS("?&", TYPE_BOOLEAN, exists, FOR_ALL, TYPE_JSONB),
    WITH_TEXTS("jsonb_exists_all", TYPE_BOOLEAN, exists, FOR_ALL, TYPE_JSONB),
    {0},
};
