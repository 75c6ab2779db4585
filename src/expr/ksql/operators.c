#include "expr/ksql/operators.h"

#include "data/floating.h"
#include "data/row.h"
#include "expr/characters.h"
#include "expr/ksql/decimals.h"
#include "expr/ksql/values.h"

/* The outcomes for which a comparison is true. */
enum {
    WHEN_LESS = 1,
    WHEN_EQUAL = 2,
    WHEN_GREATER = 4,
    WHEN_UNORDERED = 8, /* A NaN. */
    WHEN_ONE_NULL = 16,
    WHEN_BOTH_NULL = 32,
};

static bool require_operands(const struct call *call)
{
    for (size_t i = 0; i < call_count(call); i++) {
        if (call_is_null(call, i)) {
            error_set(call->err, ERROR_DATA, "an operand of %s is NULL",
                      call->expr->function->name);
            return false;
        }
    }
    return true;
}

static bool calculate_integers(const struct call *call, struct value *out)
{
    int64_t left = call_integer(call, 0);
    int64_t right = call_integer(call, 1);
    uint64_t bits;

    switch (call_variant(call)) {
    case '+':
        bits = (uint64_t)left + (uint64_t)right;
        break;
    case '-':
        bits = (uint64_t)left - (uint64_t)right;
        break;
    case '*':
        bits = (uint64_t)left * (uint64_t)right;
        break;
    default:
        if (right == 0) {
            return call_fail(call, "division by zero");
        }
        /* The smallest number divided by -1 would trap. */
        bits = call_variant(call) == '/'
                   ? (right == -1 ? -(uint64_t)left : (uint64_t)(left / right))
                   : (right == -1 ? 0 : (uint64_t)(left % right));
    }
    *out = ksql_wrap(call->expr->type, bits);
    return true;
}

static double calculate_doubles(int operation, double left, double right)
{
    switch (operation) {
    case '+':
        return left + right;
    case '-':
        return left - right;
    case '*':
        return left * right;
    case '/':
        return left / right;
    default:
        return fmod(left, right);
    }
}

static struct slice spelt(const struct value *string)
{
    return value_is_null(string) ? slice_of("null") : value_slice(string);
}

static bool add_strings(const struct call *call, struct value *out)
{
    struct slice left = spelt(&call->arguments[0]);
    struct slice right = spelt(&call->arguments[1]);
    size_t length = left.length + right.length;

    if (!call_has_room(call, length)) {
        return false;
    }
    /* With that much room, the buffer never grows. */
    struct buffer sum = {.data = arena_bytes(call->arena, length), .capacity = length};

    buffer_append_slice(&sum, left);
    buffer_append_slice(&sum, right);
    *out = value_bytes(buffer_slice(&sum));
    return true;
}

static bool calculate(const struct call *call, struct value *out)
{
    const struct type *type = call->expr->type;
    const struct value *left = &call->arguments[0];
    const struct value *right = &call->arguments[1];

    if (type->id == TYPE_TEXT) {
        return add_strings(call, out);
    }
    if (!require_operands(call)) {
        return false;
    }
    if (type->id == TYPE_DOUBLE) {
        *out = floating_value(calculate_doubles(call_variant(call), left->real, right->real));
        return true;
    }
    if (type->id != TYPE_NUMERIC) {
        return calculate_integers(call, out);
    }
    if (call_variant(call) == '/') {
        return decimal_divide(type, left, right, call->arena, out, call->err);
    }
    return numeric_calculate((char)call_variant(call), left, right, call->arena, out, call->err) &&
           decimal_fit(type, out, true, call->arena, out, call->err);
}

static bool negate(const struct call *call, struct value *out)
{
    const struct value *number = &call->arguments[0];

    if (!require_operands(call)) {
        return false;
    }
    *out = number->kind == VALUE_INTEGER ? ksql_wrap(call->expr->type, -(uint64_t)number->integer)
           : number->kind == VALUE_FLOAT ? floating_value(-number->real)
                                         : numeric_negate(number, call->arena);
    return true;
}

static int outcome_of(const struct type *type, const struct value *left, const struct value *right)
{
    if (value_is_null(left) || value_is_null(right)) {
        return left->kind == right->kind ? WHEN_BOTH_NULL : WHEN_ONE_NULL;
    }
    if (left->kind == VALUE_FLOAT && isunordered(left->real, right->real)) {
        return WHEN_UNORDERED;
    }
    int order = left->kind == VALUE_INTEGER
                    ? (left->integer > right->integer) - (left->integer < right->integer)
                : left->kind == VALUE_FLOAT ? floating_compare(left->real, right->real)
                                            : ksql_compare(type, left, right);

    return order < 0 ? WHEN_LESS : order > 0 ? WHEN_GREATER : WHEN_EQUAL;
}

static bool compare(const struct call *call, struct value *out)
{
    int outcome = outcome_of(call_type(call, 0), &call->arguments[0], &call->arguments[1]);

    *out = value_integer((outcome & call_variant(call)) != 0);
    return true;
}

static bool test_null(const struct call *call, struct value *out)
{
    *out = value_integer(call_is_null(call, 0) == call_variant(call));
    return true;
}

static bool invert(const struct call *call, struct value *out)
{
    *out = value_integer(!value_is_true(&call->arguments[0]));
    return require_operands(call);
}

static bool is_in(const struct call *call, struct value *out)
{
    bool found = false;

    for (size_t i = 1; i < call_count(call) && !found && !call_is_null(call, 0); i++) {
        found = ksql_equal(call_type(call, 0), &call->arguments[0], &call->arguments[i]);
    }
    *out = value_integer(found);
    return true;
}

static struct slice take_character(struct slice *text)
{
    struct slice character = characters_first(*text, 1);

    *text = slice_from(*text, character.length);
    return character;
}

/* ksqlDB turns wildcards into the dots of a regular expression, which match no line break. */
static bool is_line_break(struct slice character)
{
    return character.length == 1 ? character.data[0] == '\n' || character.data[0] == '\r'
                                 : slice_equal(character, slice_of("\xc2\x85")) ||
                                       slice_equal(character, slice_of("\u2028")) ||
                                       slice_equal(character, slice_of("\u2029"));
}

/* On a mismatch, the last % takes one more character. No earlier one need be tried again. */
static bool like_matches(struct slice text, struct slice pattern, struct slice escape,
                         size_t *steps)
{
    struct slice retry_text = {0};
    struct slice retry_pattern = {0};

    while ((text.length || pattern.length) && ++*steps <= KSQL_MAX_SEARCH_STEPS) {
        struct slice wanted = take_character(&pattern);
        bool is_escaped = wanted.length && slice_equal(wanted, escape);

        wanted = is_escaped ? take_character(&pattern) : wanted;
        if (!is_escaped && wanted.length && wanted.data[0] == '%') {
            retry_text = text;
            retry_pattern = pattern;
            continue;
        }
        struct slice found = take_character(&text);
        bool is_wild = !is_escaped && wanted.length && wanted.data[0] == '_';

        if (found.length && (is_wild ? !is_line_break(found) : slice_equal(found, wanted))) {
            continue;
        }
        if (!retry_text.length || is_line_break(take_character(&retry_text))) {
            return false;
        }
        text = retry_text;
        pattern = retry_pattern;
    }
    return true;
}

static bool like(const struct call *call, struct value *out)
{
    if (!require_operands(call)) {
        return false;
    }
    struct slice escape = call_count(call) > 2 ? call_slice(call, 2) : (struct slice){0};
    size_t steps = 0;

    for (struct slice rest = call_slice(call, 1); escape.length && rest.length;) {
        if (slice_equal(take_character(&rest), escape) && !take_character(&rest).length) {
            return call_fail(call, "LIKE pattern must not end with escape character");
        }
    }
    *out = value_integer(like_matches(call_slice(call, 0), call_slice(call, 1), escape, &steps));
    return steps <= KSQL_MAX_SEARCH_STEPS || call_fail(call, "LIKE took too many steps");
}

#define ARITHMETIC(symbol, operation)                                                              \
    {                                                                                              \
        .name = (symbol), .eval = calculate, .variant = (operation), .accepts_null = true          \
    }
#define TEST(symbol, test, outcomes)                                                               \
    {                                                                                              \
        .name = (symbol), .eval = (test), .variant = (outcomes), .accepts_null = true,             \
        .never_fails = true                                                                        \
    }

static const struct function operators[] = {
    ARITHMETIC("+", '+'),
    ARITHMETIC("-", '-'),
    ARITHMETIC("*", '*'),
    ARITHMETIC("/", '/'),
    ARITHMETIC("%", '%'),
    TEST("=", compare, WHEN_EQUAL),
    TEST("<>", compare, WHEN_LESS | WHEN_GREATER),
    TEST("<", compare, WHEN_LESS),
    TEST("<=", compare, WHEN_LESS | WHEN_EQUAL),
    TEST(">", compare, WHEN_GREATER),
    TEST(">=", compare, WHEN_GREATER | WHEN_EQUAL),
    TEST("is distinct from", compare, WHEN_LESS | WHEN_GREATER | WHEN_ONE_NULL),
    TEST("is not distinct from", compare, WHEN_EQUAL | WHEN_UNORDERED | WHEN_BOTH_NULL),
    TEST("is null", test_null, true),
    TEST("is not null", test_null, false),
    TEST("in", is_in, 0),
    {.name = "not", .eval = invert, .accepts_null = true},
    {.name = "like", .eval = like, .accepts_null = true},
};

const struct function *ksql_operator(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (strcmp(operators[i].name, name) == 0) {
            return &operators[i];
        }
    }
    return NULL;
}

static bool pass(const struct call *call, struct value *out)
{
    *out = call->arguments[0];
    return require_operands(call);
}

static bool spell_null(const struct call *call, struct value *out)
{
    *out = value_bytes(spelt(&call->arguments[0]));
    return true;
}

static bool construct(const struct call *call, struct value *out)
{
    struct value_list items = {(struct value *)call->arguments, call_count(call)};

    return call->expr->type->id == TYPE_MAP ? call_return_map(call, items, items.count / 2, out)
                                            : call_return_items(call, items, out);
}

static struct value look_up(const struct type *type, struct decoder entries,
                            const struct value *wanted)
{
    while (entries.rest.length) {
        struct value key;
        struct value value;

        value_decode(&entries, &key);
        value_decode(&entries, &value);
        if (ksql_equal(type->key, &key, wanted)) {
            return value;
        }
    }
    return (struct value){0};
}

static bool subscript(const struct call *call, struct value *out)
{
    const struct type *type = call_type(call, 0);

    if (call_is_null(call, 0)) {
        return true;
    }
    struct decoder items = container_items(type, &call->arguments[0]);

    if (type->id == TYPE_MAP) {
        *out = look_up(type, items, &call->arguments[1]);
        return true;
    }
    if (!require_operands(call)) {
        return false;
    }
    int64_t count = (int64_t)container_count(type, &call->arguments[0]);
    int64_t position = call_integer(call, 1);

    position += position < 0 ? count + 1 : 0;
    for (int64_t i = 0; i < position && position <= count; i++) {
        value_decode(&items, out);
    }
    return true;
}

const struct function ksql_negate_function = {
    .name = "negation", .eval = negate, .accepts_null = true};
const struct function ksql_forgive_function = {
    .name = "forgive", .eval = pass, .forgives = true, .never_fails = true};
const struct function ksql_require_function = {
    .name = "AND, OR or WHEN", .eval = pass, .accepts_null = true};
const struct function ksql_spell_null_function = {
    .name = "spell_null", .eval = spell_null, .accepts_null = true, .never_fails = true};
const struct function ksql_construct_functions[2] = {
    {.name = "construct", .eval = construct, .accepts_null = true},
    {.name = "construct_forgiving", .eval = construct, .accepts_null = true, .forgives = true},
};
const struct function ksql_subscript_function = {
    .name = "a subscript", .eval = subscript, .accepts_null = true};
