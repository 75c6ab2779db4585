/* Calls on the types that are held as the database's text: citext, hstore, addresses and ranges. */
#include "data/folding.h"
#include "expr/cast.h"
#include "expr/functions/carried.h"
#include "plan/typing_rules.h"

static bool is_citext(const struct expr *expr)
{
    return type_is_carried(expr->type, "citext");
}

static bool is_named(const char *name, const char *wanted)
{
    return strcmp(name, wanted) == 0;
}

const struct type *typing_with_equality(const struct type *type, const struct collation *database,
                                        struct arena *arena)
{
    const struct collation *lowering =
        type_is_carried(type, "citext") ? folding_to_lower_case(database) : NULL;

    if (!lowering || type->collation) {
        return type;
    }
    struct type *copy = arena_alloc(arena, 1, sizeof *copy);

    *copy = *type;
    copy->collation = lowering;
    return copy;
}

const struct type *typing_carried_type(const struct typing *typing, const char *name)
{
    struct type wanted = {.id = TYPE_OTHER, .name = name};

    if (!type_is_address(&wanted) && !range_element(&wanted) && !is_named(name, "citext")) {
        return NULL;
    }
    struct type *type = arena_alloc(typing->arena, 1, sizeof *type);

    *type = (struct type){.id = TYPE_OTHER, .name = arena_string(typing->arena, name)};
    return typing_with_equality(type, typing->collation, typing->arena);
}

bool typing_widens(const struct type *from, const struct type *to)
{
    return (type_is_carried(from, "citext") && type_is_string(to)) ||
           (type_is_carried(from, "cidr") && type_is_carried(to, "inet"));
}

const struct expr *typing_citext_as_text(const struct typing *typing, const struct expr *expr)
{
    return is_citext(expr)
               ? typing_relabel(typing, expr,
                                typing_collated(typing, type_simple(TYPE_TEXT), typing->collation))
               : expr;
}

static const struct expr *lower(const struct typing *typing, const struct expr *expr,
                                struct error *err)
{
    return typing_resolve(typing, "lower", &expr, 1, err);
}

const struct expr *typing_carried_order(const struct typing *typing, const struct expr *expr)
{
    const struct function *order = type_is_address(expr->type) ? &function_address_order
                                   : range_element(expr->type) ? &function_range_order
                                                               : NULL;
    struct error ignored;

    if (order) {
        return typing_build(typing, order, type_simple(TYPE_BYTEA), &expr, 1);
    }
    return is_citext(expr) ? lower(typing, expr, &ignored) : expr;
}

static const struct expr *literal(const struct typing *typing, const char *text)
{
    return expr_constant(typing->arena, value_bytes(slice_of(text)), type_simple(TYPE_UNKNOWN));
}

/* The regular expression that matches just this text. */
static const struct expr *quoted(const struct typing *typing, const struct expr *text,
                                 struct error *err)
{
    const struct expr *operands[] = {text, literal(typing, "([^a-zA-Z_0-9])"),
                                     literal(typing, "\\\\\\1"), literal(typing, "g")};

    return typing_resolve(typing, "regexp_replace", operands, COUNT_OF(operands), err);
}

/* Gives a regular expression function the flag i, unless its flags have c. */
static bool ignore_case(const struct typing *typing, const char *name, struct exprs *arguments,
                        struct error *err)
{
    size_t place = is_named(name, "regexp_replace") ? 3 : 2;

    if (arguments->count == place) {
        exprs_add(arguments, literal(typing, "i"), typing->arena);
    } else if (arguments->count == place + 1 && !type_is_integer(arguments->items[place]->type)) {
        /* Of two flags that disagree, the later counts. */
        const struct expr *flags[] = {literal(typing, "i"), arguments->items[place]};

        arguments->items[place] = typing_resolve(typing, "||", flags, 2, err);
        return arguments->items[place] != NULL;
    }
    return true;
}

/* Whether the call would be the extension's own overload, which takes only citext. */
static bool has_only_citext(const struct expr *const *arguments, size_t count)
{
    return count >= 2 && (is_citext(arguments[0]) || is_citext(arguments[1])) &&
           !type_is_string(arguments[0]->type) && !type_is_string(arguments[1]->type);
}

bool typing_citext_flags(const struct typing *typing, const char *name, struct exprs *arguments,
                         struct error *err)
{
    bool has_overload = strncmp(name, "regexp_match", strlen("regexp_match")) == 0 ||
                        strncmp(name, "regexp_split", strlen("regexp_split")) == 0 ||
                        is_named(name, "regexp_replace");

    return !has_overload || !has_only_citext(arguments->items, arguments->count) ||
           ignore_case(typing, name, arguments, err);
}

static const struct expr *citext_function(const struct typing *typing, const char *name,
                                          const struct expr *const *arguments, struct error *err)
{
    if (is_named(name, "strpos")) {
        const struct expr *lowered[] = {lower(typing, arguments[0], err),
                                        lower(typing, arguments[1], err)};

        return lowered[0] && lowered[1] ? typing_resolve(typing, name, lowered, 2, err) : NULL;
    }
    const struct expr *operands[] = {typing_citext_as_text(typing, arguments[0]),
                                     quoted(typing, arguments[1], err), arguments[2],
                                     literal(typing, "gi")};

    if (!operands[1]) {
        return NULL;
    }
    if (is_named(name, "replace")) {
        return typing_resolve(typing, "regexp_replace", operands, COUNT_OF(operands), err);
    }
    operands[2] = literal(typing, "i");
    operands[0] = typing_resolve(typing, "regexp_split_to_array", operands, 3, err);
    operands[1] = arguments[2];
    return operands[0] ? typing_call(typing, "subscript", operands, 2, err) : NULL;
}

/* The operator that a citext on its left turns this one into, or NULL. */
static const char *citext_operator(const char *name)
{
    static const char *const names[][2] = {{"like", "ilike"}, {"ilike", "ilike"}, {"~~", "~~*"},
                                           {"~~*", "~~*"},    {"!~~", "!~~*"},    {"!~~*", "!~~*"},
                                           {"~", "~*"},       {"!~", "!~*"}};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (is_named(name, names[i][0])) {
            return names[i][1];
        }
    }
    return NULL;
}

static bool call_on_citext(const struct typing *typing, const char *name,
                           const struct expr *const *arguments, size_t count,
                           const struct expr **out, struct error *err)
{
    bool has_overload = count == 3 ? (is_named(name, "replace") || is_named(name, "split_part")) &&
                                         !type_is_string(arguments[2]->type)
                                   : count == 2 && is_named(name, "strpos");
    bool ignores_case = is_citext(arguments[0]) || has_only_citext(arguments, count);
    struct exprs texts = {0};

    if (ignores_case && (is_named(name, "translate") || is_named(name, "similar to"))) {
        typing_fail_call(typing, name, "is not supported", arguments, count, err);
        error_hint(err, "Cast the citext to text.");
        *out = NULL;
        return true;
    }
    if (has_overload && has_only_citext(arguments, count)) {
        *out = citext_function(typing, name, arguments, err);
        return true;
    }
    if (!citext_operator(name) && !is_named(name, "||")) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        exprs_add(&texts, typing_citext_as_text(typing, arguments[i]), typing->arena);
    }
    name = ignores_case && citext_operator(name) ? citext_operator(name) : name;
    *out = typing_call(typing, name, texts.items, count, err);
    return true;
}

/* A literal is an hstore only here, since its text may not be the one that the database prints. */
static const struct expr *hstore_as_jsonb(const struct typing *typing, const struct expr *expr,
                                          const struct type *hstore, struct error *err)
{
    const struct type *jsonb = type_simple(TYPE_JSONB);
    struct value value;

    if (expr->kind == EXPR_CONSTANT && expr->type->id == TYPE_UNKNOWN) {
        return cast_value(hstore, jsonb, &expr->constant, typing->arena, &value, err)
                   ? expr_constant(typing->arena, value, jsonb)
                   : NULL;
    }
    expr = typing_cast(typing, expr, hstore, err);
    return expr ? typing_cast(typing, expr, jsonb, err) : NULL;
}

/* An hstore's operators are those of the jsonb that it casts to. */
static bool call_on_hstore(const struct typing *typing, const char *name,
                           const struct expr *const arguments[2], const struct expr **out,
                           struct error *err)
{
    const struct type *jsonb = type_simple(TYPE_JSONB);
    const struct expr *operands[] = {arguments[0], arguments[1]};
    bool takes_two = is_named(name, "@>") || is_named(name, "<@");

    if (is_named(name, "->") || is_named(name, "subscript")) {
        name = "->>";
    } else if (is_named(name, "exist")) {
        name = "?";
    }
    if (takes_two) {
        operands[1] = hstore_as_jsonb(typing, operands[1], operands[0]->type, err);
    } else if ((name[0] != '?' && !is_named(name, "->>")) || type_is_integer(operands[1]->type)) {
        return false;
    }
    operands[0] = typing_cast(typing, operands[0], jsonb, err);
    *out = operands[0] && operands[1] ? typing_resolve(typing, name, operands, 2, err) : NULL;
    return true;
}

/* NULL if it needs a range type, and the call has none. */
static const struct type *declared(const struct typing *typing, const char *name,
                                   const struct type *range)
{
    struct error ignored;

    if (is_named(name, "range") || is_named(name, "element")) {
        return range && name[0] == 'e' ? range_element(range) : range;
    }
    const struct type *carried = typing_carried_type(typing, name);

    return carried ? carried : typing_type(typing, name, NULL, 0, &ignored);
}

static bool fits(const struct type *argument, const struct type *parameter)
{
    if (parameter->id == TYPE_OTHER && argument->id == TYPE_OTHER) {
        return typing_same_base(argument, parameter) || typing_widens(argument, parameter);
    }
    return typing_converts_implicitly(argument->id, parameter->id);
}

static bool call_entry(const struct typing *typing, const struct carried_function *entry,
                       const struct type *range, const struct expr *const *arguments, size_t count,
                       const struct expr **out, struct error *err)
{
    const struct type *types[CARRIED_MAX_PARAMETERS];
    const struct expr *operands[CARRIED_MAX_PARAMETERS];

    for (size_t i = 0; i < CARRIED_MAX_PARAMETERS; i++) {
        types[i] = entry->parameters[i] ? declared(typing, entry->parameters[i], range) : NULL;
        if (i < count ? !types[i] || !fits(arguments[i]->type, types[i])
                      : entry->parameters[i] != NULL) {
            return false;
        }
    }
    *out = NULL;
    for (size_t i = 0; i < count; i++) {
        operands[i] = typing_cast(typing, arguments[i], types[i], err);
        if (!operands[i]) {
            return true;
        }
    }
    *out = typing_build(typing, &entry->function, declared(typing, entry->result, range), operands,
                        count);
    return true;
}

bool typing_call_carried(const struct typing *typing, const char *name,
                         const struct expr *const *arguments, size_t count, const struct expr **out,
                         struct error *err)
{
    static const struct carried_function *const tables[] = {range_functions, address_functions};
    const struct type *range = strstr(name, "range") ? typing_carried_type(typing, name) : NULL;
    bool is_carried = range != NULL;

    for (size_t i = 0; i < count; i++) {
        if (is_citext(arguments[i])) {
            return call_on_citext(typing, name, arguments, count, out, err);
        }
        is_carried = is_carried || arguments[i]->type->id == TYPE_OTHER;
        range = !range && range_element(arguments[i]->type) ? arguments[i]->type : range;
    }
    if (count == 2 && type_is_carried(arguments[0]->type, "hstore")) {
        return call_on_hstore(typing, name, arguments, out, err);
    }
    for (size_t i = 0; is_carried && count <= CARRIED_MAX_PARAMETERS && i < COUNT_OF(tables); i++) {
        for (const struct carried_function *entry = tables[i]; entry->result; entry++) {
            if (is_named(name, entry->function.name) &&
                call_entry(typing, entry, range, arguments, count, out, err)) {
                return true;
            }
        }
    }
    return false;
}
