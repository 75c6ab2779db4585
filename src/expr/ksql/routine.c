#include "expr/ksql/routine.h"

#include <strings.h>

#include "expr/ksql/values.h"

const struct routine_family routine_families[] = {
    {.category = "AGGREGATE", .routines = statistic_routines},
    {.category = "AGGREGATE", .routines = collecting_routines},
    {.category = "AGGREGATE", .routines = distinct_count_routines},
    {.category = "ARRAY", .routines = array_routines},
    {.category = "CONDITIONAL", .routines = null_routines},
    {.category = "DATE / TIME", .routines = time_routines},
    {.category = "JSON", .routines = json_routines},
    {.category = "LAMBDA", .routines = lambda_routines},
    {.category = "MAP", .routines = map_routines},
    {.category = "MATHEMATICAL", .routines = math_routines},
    {.category = "REGULAR EXPRESSION", .routines = regex_routines},
    {.category = "STRING", .routines = string_routines},
    {.category = "STRING", .routines = encoding_routines},
    {.category = "TABLE", .routines = table_routines},
    {.category = "URL", .routines = url_routines},
    {0},
};

const struct routine *routine_find(const char *name)
{
    for (const struct routine_family *family = routine_families; family->routines; family++) {
        for (const struct routine *routine = family->routines; routine->name; routine++) {
            if (strcasecmp(routine->name, name) == 0) {
                return routine;
            }
        }
    }
    return NULL;
}

const struct routine *routine_next(const struct routine *routine)
{
    return routine[1].name && strcmp(routine[1].name, routine->name) == 0 ? routine + 1 : NULL;
}

bool routine_spread(const struct call *call, struct value *out)
{
    const struct routine *routine = call->expr->function->origin;
    size_t leading = call_count(call) - 1;
    struct value_list rest = call_items(call, leading);
    struct value *values = arena_alloc(call->arena, leading + rest.count, sizeof *values);
    const struct expr **arguments =
        arena_alloc(call->arena, leading + rest.count, sizeof *arguments);
    struct expr element = {.type = call_type(call, leading)->element};
    struct expr spread = *call->expr;

    spread.arguments = arguments;
    spread.argument_count = leading + rest.count;
    for (size_t i = 0; i < spread.argument_count; i++) {
        values[i] = i < leading ? call->arguments[i] : rest.items[i - leading];
        arguments[i] = i < leading ? call->expr->arguments[i] : &element;
    }
    return call_is_null(call, leading) ||
           routine->eval(&(struct call){&spread, values, call->arena, call->err}, out);
}
