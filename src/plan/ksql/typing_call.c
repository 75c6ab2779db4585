/* Calls of functions: choosing a signature, and converting the arguments to it. */
#include "base/text.h"
#include "data/ksql_type.h"
#include "expr/ksql/decimals.h"
#include "plan/ksql/typing_binder.h"
#include "plan/ksql/typing_signature.h"

/* A call on its way to being bound. */
struct site {
    const struct ksql_binder *binder;
    const struct routine *routine;
    struct sql_exprs written;
    const struct expr **arguments; /* NULL for a lambda. */
    struct arena scratch;          /* For the signatures. */

    const struct signature *signature;
    bool spreads; /* One array stands for the arguments of a variadic parameter. */
    struct letters letters;
    struct expr_list passed; /* The arguments that are evaluated, and then lambdas' captures. */
    struct expr_list bodies;
    const struct type *widest_decimal;
    struct aggregate_settings settings;
    const struct type *type;
};

static enum ksql_function_kind kind_of(const struct routine *routine)
{
    return !routine              ? KSQL_NO_FUNCTION
           : routine->aggregator ? KSQL_AGGREGATE_FUNCTION
           : routine->makes_rows ? KSQL_TABLE_FUNCTION
                                 : KSQL_SCALAR_FUNCTION;
}

enum ksql_function_kind ksql_function_kind_of(const char *name)
{
    return kind_of(routine_find(name));
}

static const struct routine *find_routine(const struct ksql_binder *binder, const char *name,
                                          enum ksql_function_kind kind)
{
    const struct routine *found = routine_find(name);

    if (found && kind_of(found) != kind) {
        return ksql_refuse(binder, "the %s function %s cannot be used here",
                           found->aggregator   ? "aggregate"
                           : found->makes_rows ? "table"
                                               : "scalar",
                           found->name);
    }
    if (found) {
        return found;
    }
    struct suggestion suggestion = {
        .wanted = sql_name_upper(&(struct sql_name){.text = name}, binder->arena)};

    for (const struct routine_family *family = routine_families; family->routines; family++) {
        for (const struct routine *routine = family->routines; routine->name; routine++) {
            suggestion_offer(&suggestion, routine->name);
        }
    }
    ksql_refuse(binder, "Can't find any functions with the name '%s'", suggestion.wanted);
    if (suggestion.best) {
        error_hint(binder->err, "Did you mean %s?", suggestion.best);
    } else {
        error_hint(binder->err, "SHOW FUNCTIONS lists them.");
    }
    return NULL;
}

static const struct expr *bind_unit(const char *name, struct arena *arena)
{
    static const struct {
        const char *name;
        int64_t millis;
    } units[] = {{"MILLISECONDS", 1},
                 {"SECONDS", 1000},
                 {"MINUTES", 60000},
                 {"HOURS", 3600000},
                 {"DAYS", 86400000}};
    size_t i = 0;

    while (i + 1 < COUNT_OF(units) && strcmp(units[i].name, name) != 0) {
        i++;
    }
    return expr_constant(arena, value_integer(units[i].millis), &signature_unit_type);
}

static bool bind_plain_arguments(struct site *site)
{
    const struct ksql_binder *binder = site->binder;

    site->arguments = arena_alloc(&site->scratch, site->written.count, sizeof *site->arguments);
    for (size_t i = 0; i < site->written.count; i++) {
        const struct sql_expr *node = site->written.items[i];

        if (node->kind != SQL_LAMBDA) {
            site->arguments[i] = node->kind == SQL_UNIT ? bind_unit(node->text, binder->arena)
                                                        : ksql_bind_node(binder, node);
            if (!site->arguments[i]) {
                return false;
            }
        }
    }
    return true;
}

static bool accepts(const struct site *site, const struct signature *signature, bool widens,
                    struct letters *letters)
{
    size_t count = site->written.count;

    if (signature->is_variadic ? count + 1 < signature->parameter_count
                               : count != signature->parameter_count) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        const struct parameter *parameter = signature_parameter(signature, i, count);
        const struct expr *argument = site->arguments[i];

        if (parameter->variable_count != (argument ? 0 : site->written.items[i]->names->count) ||
            (argument && !signature_match(parameter->pattern, argument->type,
                                          widens && !parameter->is_constant, letters))) {
            return false;
        }
    }
    return true;
}

static bool refuse_call(const struct site *site, const char *problem)
{
    struct arena arena = {0};
    struct buffer text = {0};

    for (size_t i = 0; i < site->written.count && text.length < ERROR_TEXT_SIZE; i++) {
        const struct expr *argument = site->arguments[i];

        buffer_printf(&text, "%s%s", i ? ", " : "",
                      !argument ? "LAMBDA"
                      : argument->type == &signature_unit_type
                          ? "UNIT"
                          : ksql_type_name(argument->type, &arena));
    }
    ksql_refuse(site->binder, "Function '%s' %s (%s)", site->routine->name, problem,
                buffer_text(&text));
    text.length = 0;
    for (const struct signature *next = signatures_read(site->routine, &arena); next;
         next = next->next) {
        buffer_append_text(&text, !text.length ? "(" : next->next ? ", (" : " or (");
        for (size_t i = 0; i < next->parameter_count; i++) {
            buffer_printf(&text, "%s%s%s", i ? ", " : "", next->parameters[i].text,
                          next->parameters[i].is_variadic ? "..." : "");
        }
        buffer_append_byte(&text, ')');
    }
    error_hint(site->binder->err, "It takes %s. CAST can change a type.", buffer_text(&text));
    buffer_free(&text);
    arena_free(&arena);
    return false;
}

static bool choose_spreading(struct site *site, struct signature *all)
{
    for (struct signature *next = all; next && !site->routine->aggregator; next = next->next) {
        if (next->is_variadic) {
            struct parameter *last = &next->parameters[next->parameter_count - 1];

            next->is_variadic = false;
            last->pattern = ksql_type_array(last->pattern, &site->scratch);
            site->letters = (struct letters){0};
            site->spreads = accepts(site, next, false, &site->letters);
        }
        if (site->spreads) {
            site->signature = next;
            return true;
        }
    }
    return false;
}

/* The first that fits as it is, or else the first that fits with wider types. */
static bool choose_signature(struct site *site)
{
    struct signature *all = signatures_read(site->routine, &site->scratch);

    for (int widens = 0; widens < 2 && !site->signature; widens++) {
        for (const struct signature *next = all; next; next = next->next) {
            struct letters letters = {0};

            if (!accepts(site, next, widens, &letters)) {
                continue;
            }
            if (!site->signature) {
                site->signature = next;
                site->letters = letters;
            } else if (site->signature->is_variadic && !site->routine->aggregator) {
                return refuse_call(site, "cannot be resolved due to ambiguous parameters");
            }
        }
    }
    return site->signature || choose_spreading(site, all) ||
           refuse_call(site, "does not accept parameters");
}

static bool take_constant(struct site *site, const struct parameter *parameter,
                          const struct expr *argument)
{
    if (argument->kind != EXPR_CONSTANT || value_is_null(&argument->constant)) {
        return ksql_refuse(site->binder, "the %s of %s must be a literal", parameter->name,
                           site->routine->name);
    }
    if (argument->type->id == TYPE_BOOLEAN) {
        site->settings.keeps_nulls = !argument->constant.integer;
        return true;
    }
    site->settings.limit = (size_t)argument->constant.integer;
    return argument->constant.integer > 0 ||
           ksql_refuse(site->binder, "the %s of %s must be 1 or more", parameter->name,
                       site->routine->name);
}

/* The type that the parameter takes the argument as. */
static const struct type *target_type(struct site *site, const struct type *pattern,
                                      const struct type *type)
{
    struct arena *arena = site->binder->arena;

    if (pattern->id == TYPE_NUMERIC) {
        if (type->id == TYPE_UNKNOWN) {
            return pattern;
        }
        site->widest_decimal = site->widest_decimal
                                   ? decimal_type_wider(site->widest_decimal, type, arena)
                                   : decimal_type_for(type);
        return decimal_type_for(type);
    }
    if (pattern->id == TYPE_ARRAY && type->id == TYPE_ARRAY) {
        return ksql_type_array(target_type(site, pattern->element, type->element), arena);
    }
    const struct type *filled = signature_fill(pattern, &site->letters, arena);

    return filled ? filled : type;
}

static bool pass_arguments(struct site *site)
{
    const struct ksql_binder *binder = site->binder;

    for (size_t i = 0; i < site->written.count; i++) {
        const struct parameter *parameter =
            signature_parameter(site->signature, i, site->written.count);
        const struct expr *argument = site->arguments[i];
        enum sql_expr_kind kind = site->written.items[i]->kind;

        if (parameter->is_constant && !take_constant(site, parameter, argument)) {
            return false;
        }
        if (parameter->is_constant || !argument) {
            continue;
        }
        const struct expr *converted =
            ksql_convert(binder, argument, target_type(site, parameter->pattern, argument->type));

        if (converted != argument || kind == SQL_FUNCTION || kind == SQL_FIELD) {
            converted = ksql_forgiving(binder, converted);
        }
        if (site->routine->aggregator && converted->type->id == TYPE_UNKNOWN &&
            site->signature->is_variadic) {
            return refuse_call(site, "cannot tell a type from parameters");
        }
        expr_list_add(&site->passed, converted, binder->arena);
    }
    return true;
}

static bool bind_lambda(struct site *site, size_t position, struct lambda_frame *frame)
{
    const struct parameter *parameter = &site->signature->parameters[position];
    const struct sql_expr *node = site->written.items[position];
    struct ksql_binder inner = *site->binder;

    if (!ksql_property_is_on(&inner, "ksql.lambdas.enabled")) {
        return ksql_refuse(&inner, "lambdas are turned off by ksql.lambdas.enabled");
    }
    inner.frame = frame;
    frame->names = node->names;
    for (size_t i = 0; i < parameter->variable_count; i++) {
        frame->types[i] = signature_fill(parameter->variables[i], &site->letters, inner.arena);
        if (!frame->types[i]) {
            return refuse_call(site, "cannot tell a type from parameters");
        }
    }
    const struct expr *body = ksql_bind_node(&inner, node->arguments.items[0]);

    if (!body) {
        return false;
    }
    if (!signature_match(parameter->pattern, body->type, false, &site->letters)) {
        const struct type *wanted = signature_fill(parameter->pattern, &site->letters, inner.arena);

        return ksql_refuse(&inner, "the lambda of %s must give %s, not %s", site->routine->name,
                           ksql_type_name(wanted, inner.arena),
                           ksql_type_name(body->type, inner.arena));
    }
    expr_list_add(&site->bodies, body, inner.arena);
    return true;
}

static bool bind_lambdas(struct site *site)
{
    struct lambda_frame frame = {.outer = site->binder->frame};

    for (size_t i = 0; i < site->written.count; i++) {
        if (!site->arguments[i] && !bind_lambda(site, i, &frame)) {
            return false;
        }
    }
    for (size_t i = 0; i < frame.captures.count; i++) {
        expr_list_add(&site->passed, frame.captures.items[i], site->binder->arena);
    }
    return true;
}

static bool find_result_type(struct site *site)
{
    const struct routine *routine = site->signature->routine;
    const struct type *pattern = site->signature->result;
    struct arena *arena = site->binder->arena;

    site->type = pattern->id == TYPE_NUMERIC ? site->widest_decimal
                                             : signature_fill(pattern, &site->letters, arena);
    if (!site->type) {
        return refuse_call(site, "cannot tell a type from parameters");
    }
    if (routine->adjust) {
        site->type = routine->adjust(site->type, site->passed.items, site->passed.count, arena);
    }
    site->routine = routine;
    return ksql_check_size(site->binder, site->type);
}

/* Afterwards the site has its routine, type, settings, and what is passed. */
static bool bind_site(const struct ksql_binder *binder, const struct sql_expr *node,
                      enum ksql_function_kind kind, struct site *site)
{
    *site = (struct site){
        .binder = binder,
        .routine = find_routine(binder, node->function->name.parts[0].text, kind),
        .written = node->arguments,
        .settings = {.limit = SIZE_MAX},
    };
    bool is_bound = site->routine && bind_plain_arguments(site) && choose_signature(site) &&
                    pass_arguments(site) && bind_lambdas(site) && find_result_type(site);

    arena_free(&site->scratch);
    if (!is_bound && !binder->err->line) {
        sql_locate(binder->err, node->position);
    }
    return is_bound;
}

static const struct expr *bind_evaluated(const struct ksql_binder *binder,
                                         const struct sql_expr *node, enum ksql_function_kind kind)
{
    struct site site;

    if (!bind_site(binder, node, kind, &site)) {
        return NULL;
    }
    struct function *function = arena_alloc(binder->arena, 1, sizeof *function);

    *function = (struct function){
        .name = site.routine->name,
        .eval = site.spreads ? routine_spread : site.routine->eval,
        .variant = site.routine->variant,
        .accepts_null = site.routine->accepts_null,
        .origin = site.routine,
        .bodies = site.bodies.items,
        .body_count = site.bodies.count,
    };
    return expr_call(binder->arena, function, site.type, site.passed.items, site.passed.count);
}

const struct expr *ksql_bind_call(const struct ksql_binder *binder, const struct sql_expr *node)
{
    return bind_evaluated(binder, node, KSQL_SCALAR_FUNCTION);
}

bool ksql_bind_table_function(const struct ksql_scope *scope, const struct sql_expr *node,
                              struct table_function_call *out, struct error *err)
{
    struct ksql_binder binder = ksql_binder_for(scope, err);
    const struct expr *array = bind_evaluated(&binder, node, KSQL_TABLE_FUNCTION);

    if (array) {
        *out = (struct table_function_call){.array = array, .type = array->type->element};
    }
    return array;
}

static bool read_limit(struct site *site)
{
    const char *name = site->routine->limit_property;
    const char *text = name ? ksql_property(site->binder, name) : NULL;
    int64_t limit;

    if (!text) {
        return true;
    }
    if (!text_to_integer(text_trim(slice_of(text)), &limit)) {
        return ksql_refuse(site->binder, "%s must be a whole number", name);
    }
    site->settings.limit = limit < 0 ? SIZE_MAX : (size_t)limit;
    return true;
}

bool ksql_bind_aggregate(const struct ksql_scope *scope, const struct sql_expr *node,
                         struct aggregator_call *out, struct error *err)
{
    struct ksql_binder binder = ksql_binder_for(scope, err);
    struct site site;

    if (!bind_site(&binder, node, KSQL_AGGREGATE_FUNCTION, &site) || !read_limit(&site)) {
        return false;
    }
    struct aggregate_settings *settings = arena_alloc(scope->arena, 1, sizeof *settings);

    *settings = site.settings;
    *out = (struct aggregator_call){
        .function = site.routine->aggregator,
        .type = site.type,
        .arguments = site.passed.items,
        .argument_count = site.passed.count,
        .parameters = settings,
    };
    return true;
}
