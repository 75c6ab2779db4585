/* SHOW FUNCTIONS and DESCRIBE FUNCTION. */
#include <stdlib.h>

#include "plan/ksql/typing.h"
#include "plan/ksql/typing_signature.h"

struct listed {
    const struct routine *routine;
    const char *category;
};

static const char *kind_name(const struct routine *routine)
{
    return routine->aggregator ? "AGGREGATE" : routine->makes_rows ? "TABLE" : "SCALAR";
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct listed *)left)->routine->name,
                  ((const struct listed *)right)->routine->name);
}

json_t *ksql_list_functions(void)
{
    struct arena arena = {0};
    struct listed *all = arena_extend(&arena, NULL, 0, sizeof *all);
    size_t count = 0;
    json_t *list = json_array();

    for (const struct routine_family *family = routine_families; family->routines; family++) {
        for (const struct routine *routine = family->routines; routine->name; routine++) {
            if (routine->doc) {
                all = arena_extend(&arena, all, count, sizeof *all);
                all[count++] = (struct listed){routine, family->category};
            }
        }
    }
    qsort(all, count, sizeof *all, compare_names);
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(list,
                              json_pack("{ssssss}", "name", all[i].routine->name, "type",
                                        kind_name(all[i].routine), "category", all[i].category));
    }
    arena_free(&arena);
    return list;
}

static json_t *describe_signature(const struct signature *signature, const char *doc)
{
    json_t *arguments = json_array();
    json_t *types = json_array();

    for (size_t i = 0; i < signature->parameter_count; i++) {
        const struct parameter *parameter = &signature->parameters[i];

        json_array_append_new(arguments, json_pack("{sssssssb}", "name", parameter->name, "type",
                                                   parameter->text, "description",
                                                   parameter->is_constant ? "A literal." : "",
                                                   "isVariadic", parameter->is_variadic));
        json_array_append_new(types, json_string(parameter->text));
    }
    return json_pack("{soss ssso}", "arguments", arguments, "returnType", signature->result_text,
                     "description", doc, "argumentTypes", types);
}

json_t *ksql_describe_function(const char *name)
{
    const struct routine *routine = routine_find(name);

    if (!routine) {
        return NULL;
    }
    struct arena arena = {0};
    json_t *signatures = json_array();

    for (const struct signature *next = signatures_read(routine, &arena); next; next = next->next) {
        json_array_append_new(signatures, describe_signature(next, routine->doc));
    }
    arena_free(&arena);
    return json_pack("{ss ss ss ss ss ss so}", "name", routine->name, "description", routine->doc,
                     "author", "", "version", "", "path", "internal", "type", kind_name(routine),
                     "functions", signatures);
}
