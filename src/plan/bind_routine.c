/* Functions that CREATE FUNCTION defines: choosing one, and binding its body in place of a call. */
#include "plan/binder.h"
#include "plan/routines.h"
#include "plan/typing_rules.h"

enum {
    DEEPEST_CALL = 20,
    MOST_CALLS = 5000, /* In one view, counting those in bodies. */
    MOST_NODES = 100000,
    DEEPEST_NODE = 1000
};

/* A function, and the call's arguments in the order of its parameters. */
struct candidate {
    size_t index;
    const struct type **types;
    const struct expr **arguments; /* NULL where the default counts. */
    int score;
};

const char *routine_name(const struct sql_statement *function, struct arena *arena)
{
    return fold_name(&function->name.parts[0], arena);
}

/* As in PostgreSQL, modifiers mean nothing in a function's types. */
static const struct type *bind_type(struct binder *binder, const struct sql_type *type)
{
    struct sql_expr null = {.kind = SQL_NULL};
    const struct sql_expr *operand = &null;
    struct sql_expr cast = {
        .kind = SQL_CAST, .arguments = {.items = &operand, .count = 1}, .type = type};
    const struct expr *bound = bind_cast(binder, &cast);

    return bound ? typing_without_modifier(binder->typing, bound->type) : NULL;
}

static const struct type **bind_parameter_types(struct binder *binder,
                                                const struct sql_routine *routine)
{
    const struct type **types = arena_alloc(binder->arena, routine->parameter_count, sizeof *types);

    for (size_t i = 0; i < routine->parameter_count; i++) {
        types[i] = bind_type(binder, routine->parameters[i].type);
        if (!types[i]) {
            return NULL;
        }
    }
    return types;
}

static const struct type **declared_types(const struct sql_statement *function, struct arena *arena,
                                          struct error *err)
{
    struct planner planner = {
        .typing = {.arena = arena}, .arena = arena, .scratch = arena, .err = err};
    struct binder binder = {
        .planner = &planner, .typing = &planner.typing, .arena = arena, .err = err};

    return bind_parameter_types(&binder, function->routine);
}

const char *routine_signature(const struct sql_statement *function, struct arena *arena,
                              struct error *err)
{
    const struct type **types = declared_types(function, arena, err);
    const char *list = "";

    for (size_t i = 0; types && i < function->routine->parameter_count; i++) {
        list = arena_printf(arena, "%s%s%s", list, i ? ", " : "",
                            typing_label(&(struct typing){.arena = arena}, types[i]));
    }
    return types ? arena_printf(arena, "%s(%s)", routine_name(function, arena), list) : NULL;
}

/* The number of parameters if none has that name. */
static size_t find_parameter(const struct sql_routine *routine, const struct sql_name *name,
                             struct arena *arena)
{
    size_t place = 0;

    while (place < routine->parameter_count &&
           !(routine->parameters[place].name.text &&
             strcmp(fold_name(&routine->parameters[place].name, arena), fold_name(name, arena)) ==
                 0)) {
        place++;
    }
    return place;
}

static bool is_built_in(const char *name, const struct type *const *types, size_t count,
                        struct arena *arena)
{
    const struct expr **columns = arena_alloc(arena, count, sizeof *columns);
    struct error err;

    for (size_t i = 0; i < count; i++) {
        columns[i] = expr_column(arena, i, types[i]);
    }
    return typing_is_aggregate(name) || typing_returns_set(name) || is_window_function(name) ||
           strcmp(name, "age") == 0 || strcmp(name, "make_interval") == 0 ||
           typing_call(&(struct typing){.arena = arena}, name, columns, count, &err) ||
           err.code == ERROR_UNSUPPORTED;
}

bool routine_check_name(const struct sql_statement *function, struct arena *arena,
                        struct error *err)
{
    const struct sql_routine *routine = function->routine;
    const struct type **types = declared_types(function, arena, err);

    for (size_t i = 0; i < routine->parameter_count; i++) {
        const struct sql_name *name = &routine->parameters[i].name;

        if (name->text && find_parameter(routine, name, arena) != i) {
            error_set(err, ERROR_INVALID, "parameter name \"%s\" used more than once", name->text);
            error_hint(err, "Rename one of them.");
            sql_locate(err, name->position);
            return false;
        }
    }
    if (types &&
        is_built_in(routine_name(function, arena), types, routine->parameter_count, arena)) {
        error_set(err, ERROR_CONFLICT, "function \"%s\" is built in",
                  routine_name(function, arena));
        error_hint(err, "Give yours another name.");
        sql_locate(err, function->name.parts[0].position);
        return false;
    }
    return types != NULL;
}

const struct sql_statement *routine_probe(const struct sql_statement *function, struct arena *arena,
                                          struct error *err)
{
    struct buffer text = {0};
    struct sql_script script;

    buffer_append_text(&text, "CREATE MATERIALIZED VIEW probe AS SELECT \"");
    for (const char *letter = routine_name(function, arena); *letter; letter++) {
        buffer_append(&text, letter, 1);
        buffer_append(&text, letter, *letter == '"');
    }
    buffer_append_text(&text, "\"(");
    for (size_t i = 0; i < function->routine->parameter_count; i++) {
        buffer_printf(&text, "%sNULL::%s", i ? ", " : "",
                      function->routine->parameters[i].type_text);
    }
    buffer_append_text(&text, ") IS NULL");
    bool is_parsed = sql_parse(arena_copy(arena, buffer_slice(&text)), arena, &script, err);

    buffer_free(&text);
    return is_parsed ? script.statements : NULL;
}

const struct sql_statement *routines_offer(const struct sql_statement *view,
                                           const struct sql_statement *functions, size_t count,
                                           struct arena *arena)
{
    struct sql_statement *copy = arena_alloc(arena, 1, sizeof *copy);

    *copy = *view;
    copy->library = arena_alloc(arena, 1, sizeof *copy->library);
    *copy->library = (struct sql_library){.functions = functions,
                                          .count = count,
                                          .is_called = arena_alloc(arena, count, sizeof(bool)),
                                          .is_open = arena_alloc(arena, count, sizeof(bool))};
    return copy;
}

const struct sql_statement *routines_read_view(const char *stored, struct arena *arena,
                                               struct error *err)
{
    struct sql_script script;

    return sql_parse(slice_of(stored), arena, &script, err)
               ? routines_offer(script.statements, script.statements + 1, script.count - 1, arena)
               : NULL;
}

static const char *called_name(struct binder *binder, const struct sql_expr *syntax)
{
    const struct sql_path *path = &syntax->function->name;

    return fold_name(&path->parts[path->count - 1], binder->planner->scratch);
}

static bool has_name(struct binder *binder, size_t index, const char *name)
{
    return strcmp(
               routine_name(&binder->planner->library->functions[index], binder->planner->scratch),
               name) == 0;
}

bool is_routine_call(struct binder *binder, const struct sql_expr *syntax)
{
    const struct sql_library *library = binder->planner->library;
    const struct sql_function *function = syntax->function;

    if (!library || function->over || function->star || function->distinct || function->filter ||
        function->order.count) {
        return false;
    }
    const char *name = called_name(binder, syntax);

    for (size_t i = 0; i < library->count; i++) {
        if (has_name(binder, i, name)) {
            return true;
        }
    }
    return false;
}

static bool converts(const struct type *from, const struct type *to)
{
    if (from->id == TYPE_ARRAY && to->id == TYPE_ARRAY) {
        return converts(from->element, to->element);
    }
    return typing_converts_implicitly(from->id, to->id);
}

/* Exact types count first, then text for a literal, then a category's preferred type. */
static int suitability(const struct type *from, const struct type *to)
{
    enum {
        STEP = SQL_MAX_PARAMETERS + 1
    };

    if (typing_same_base(from, to)) {
        return STEP * STEP;
    }
    return (from->id == TYPE_UNKNOWN && type_is_string(to) ? STEP : 0) +
           typing_is_preferred(to->id);
}

/* False if the call does not fit the function. */
static bool match(struct binder *binder, const struct sql_expr *syntax,
                  const struct expr *const *given, struct candidate *candidate)
{
    const struct sql_routine *routine =
        binder->planner->library->functions[candidate->index].routine;
    size_t count = routine->parameter_count;

    candidate->types = bind_parameter_types(binder, routine);
    candidate->arguments = arena_alloc(binder->arena, count, sizeof *candidate->arguments);
    for (size_t i = 0; i < syntax->arguments.count; i++) {
        const struct sql_expr *argument = syntax->arguments.items[i];
        size_t place = argument->kind == SQL_NAMED
                           ? find_parameter(routine, argument->field, binder->arena)
                           : i;

        if (!candidate->types || place >= count || candidate->arguments[place] ||
            !converts(given[i]->type, candidate->types[place])) {
            return false;
        }
        candidate->arguments[place] = given[i];
        candidate->score += suitability(given[i]->type, candidate->types[place]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!candidate->arguments[i] && !routine->parameters[i].fallback) {
            return false;
        }
    }
    return candidate->types != NULL;
}

static bool choose(struct binder *binder, const struct sql_expr *syntax,
                   const struct expr *const *given, struct candidate *out)
{
    const char *name = called_name(binder, syntax);
    size_t best_count = 0;

    for (size_t i = 0; i < binder->planner->library->count; i++) {
        struct candidate candidate = {.index = i};

        if (has_name(binder, i, name) && match(binder, syntax, given, &candidate) &&
            (!best_count || candidate.score >= out->score)) {
            best_count = best_count && candidate.score == out->score ? best_count + 1 : 1;
            *out = candidate;
        }
    }
    if (best_count != 1) {
        typing_fail_call(binder->typing, name, best_count ? "is not unique" : "does not exist",
                         given, syntax->arguments.count, binder->err);
        error_hint(binder->err,
                   "SHOW FUNCTIONS lists the parameters. Cast the arguments to match.");
        binder_locate(binder, syntax->position);
    }
    return best_count == 1;
}

static void add_field(struct binder *binder, struct fields *fields, const char *name,
                      const struct expr *value)
{
    struct field *field = arena_alloc(binder->arena, 1, sizeof *field);

    *field = (struct field){.name = name, .expr = value};
    fields_add(fields, field, binder->arena);
}

/* Casts the arguments in place, and makes each a field under its number and its name. */
static bool bind_parameters(struct binder *binder, const struct sql_routine *routine,
                            const struct candidate *chosen, struct fields *out)
{
    for (size_t i = 0; i < routine->parameter_count; i++) {
        const struct sql_parameter *parameter = &routine->parameters[i];
        const struct expr *value =
            chosen->arguments[i] ? chosen->arguments[i] : bind_expr(binder, parameter->fallback);

        chosen->arguments[i] =
            value ? typing_cast(binder->typing, value, chosen->types[i], binder->err) : NULL;
        if (!chosen->arguments[i]) {
            return false;
        }
        add_field(binder, out, arena_printf(binder->arena, "$%zu", i + 1), chosen->arguments[i]);
        if (parameter->name.text) {
            add_field(binder, out, fold_name(&parameter->name, binder->arena),
                      chosen->arguments[i]);
        }
    }
    return true;
}

/* It takes the casts that an assignment does. */
static const struct expr *convert_result(struct binder *binder, const struct expr *body,
                                         const struct type *type)
{
    enum type_category category = typing_category(type->id);

    if (converts(body->type, type) || category == CATEGORY_STRING ||
        (type_is_json(type) && type_is_json(body->type)) ||
        (category != CATEGORY_OTHER && category == typing_category(body->type->id))) {
        return typing_cast(binder->typing, body, type, binder->err);
    }
    error_set(binder->err, ERROR_INVALID, "return type mismatch in function declared to return %s",
              typing_label(binder->typing, type));
    error_cause(binder->err, "Its body gives %s.", typing_label(binder->typing, body->type));
    error_hint(binder->err, "Cast the result.");
    return NULL;
}

/* The body sees its parameters, and nothing of the query around the call. */
static const struct expr *bind_body(struct binder *binder, const struct sql_statement *function,
                                    const struct candidate *chosen)
{
    static const char place[] = "a function's body";
    const struct sql_routine *routine = function->routine;
    struct scope *scope = arena_alloc(binder->arena, 1, sizeof *scope);
    struct context caller = binder->at;
    struct level level = {.no_aggregates_in = place, .no_windows_in = place, .no_sets_in = place};
    struct range range = {.name = routine_name(function, binder->arena)};
    const struct expr *body = NULL;

    scope->boundary = caller.boundary;
    binder->at = (struct context){
        .scope = scope, .lateral = scope, .level = &level, .boundary = caller.boundary};
    if (bind_parameters(binder, routine, chosen, &range.fields)) {
        scope_add_range(scope, range, binder->arena);
        scope->fields = range.fields;
        body = bind_expr(binder, routine->body);
    }
    binder->at = caller;
    const struct type *type = body ? bind_type(binder, routine->result) : NULL;

    body = type ? convert_result(binder, body, type) : NULL;
    for (size_t i = 0; body && routine->is_strict && i < routine->parameter_count; i++) {
        const struct expr *test = typing_build(binder->typing, function_test("is not null"),
                                               type_simple(TYPE_BOOLEAN), &chosen->arguments[i], 1);

        body = expr_if(test, body, NULL, binder->arena);
    }
    return body;
}

/* A parameter is written out wherever it is used, so nested calls can multiply. */
static bool is_modest(const struct expr *expr, int depth, size_t *nodes)
{
    bool fits = ++*nodes <= MOST_NODES && depth <= DEEPEST_NODE;

    for (size_t i = 0; fits && i < expr->argument_count; i++) {
        fits = is_modest(expr->arguments[i], depth + 1, nodes);
    }
    return fits;
}

static const struct expr *refuse_size(struct binder *binder, const char *name,
                                      struct sql_position position)
{
    binder_fail(binder, position, ERROR_UNSUPPORTED, "function \"%s\" is too large to write out",
                name);
    error_hint(binder->err, "A view may make %d calls, %d deep, and a call may have %d parts.",
               MOST_CALLS, DEEPEST_CALL, MOST_NODES);
    return NULL;
}

static const struct expr *write_out(struct binder *binder, const struct candidate *chosen,
                                    struct sql_position position)
{
    struct sql_library *library = binder->planner->library;
    const struct sql_statement *function = &library->functions[chosen->index];
    const char *name = routine_name(function, binder->arena);
    size_t nodes = 0;

    if (library->is_open[chosen->index]) {
        binder_fail(binder, position, ERROR_UNSUPPORTED, "function \"%s\" calls itself", name);
        error_hint(binder->err, "A view cannot maintain recursion.");
        return NULL;
    }
    if (library->depth == DEEPEST_CALL || ++library->call_count > MOST_CALLS) {
        return refuse_size(binder, name, position);
    }
    library->is_called[chosen->index] = true;
    library->is_open[chosen->index] = true;
    library->depth++;
    const struct expr *body = bind_body(binder, function, chosen);

    library->depth--;
    library->is_open[chosen->index] = false;
    if (!body) {
        if (library->depth == 0) {
            error_context(binder->err, "in function \"%s\"", name);
        }
        binder_locate(binder, position);
        sql_locate(binder->err, position); /* The body's own positions are in another text. */
        return NULL;
    }
    return is_modest(body, 0, &nodes) ? body : refuse_size(binder, name, position);
}

const struct expr *bind_routine_call(struct binder *binder, const struct sql_expr *syntax)
{
    size_t count = syntax->arguments.count;
    const struct expr **given = arena_alloc(binder->arena, count, sizeof *given);
    bool has_names = false;
    struct candidate chosen = {0};

    for (size_t i = 0; i < count; i++) {
        const struct sql_expr *argument = syntax->arguments.items[i];

        has_names = has_names || argument->kind == SQL_NAMED;
        given[i] = bind_expr(binder,
                             argument->kind == SQL_NAMED ? argument->arguments.items[0] : argument);
        if (!given[i]) {
            return NULL;
        }
    }
    const struct expr *built_in =
        has_names
            ? NULL
            : typing_call(binder->typing, called_name(binder, syntax), given, count, binder->err);

    if (built_in) {
        return built_in;
    }
    return choose(binder, syntax, given, &chosen) ? write_out(binder, &chosen, syntax->position)
                                                  : NULL;
}
