/* The pages that are made from the two dialects' function tables. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "expr/functions/carried.h"
#include "expr/functions/family.h"
#include "plan/ksql/typing_signature.h"
#include "plan/typing.h"

#include "cli/reference/pages.h"

/* Views */

struct listing {
    struct arena *arena;
    struct line {
        const char *name;
        const char *signature;
    } * lines;
    size_t count;
};

/* Operators are left to the manual, and a name with a space is one that only the binder calls. */
static void add_line(struct listing *listing, const struct function *function,
                     struct buffer *parameters, const char *result)
{
    const char *name = function->name;

    if (isalpha((uint8_t)name[0]) && !strchr(name, ' ') && !function->refusal) {
        listing->lines =
            arena_extend(listing->arena, listing->lines, listing->count, sizeof *listing->lines);
        listing->lines[listing->count++] = (struct line){
            name, arena_printf(listing->arena, "(%s) → %s", buffer_text(parameters), result)};
    }
    buffer_free(parameters);
}

static void add_parameter(struct buffer *parameters, const char *type)
{
    buffer_printf(parameters, "%s%s", parameters->length ? ", " : "", type);
}

static const char *name_of_type(enum type_id id, enum type_id element, struct arena *arena)
{
    switch (id) {
    case TYPE_ARRAY:
        return arena_printf(arena, "%s[]", name_of_type(element, TYPE_UNKNOWN, arena));
    case TYPE_UNKNOWN:
    case TYPE_OTHER:
        return "T";
    case TYPE_TIME:
        return "time";
    case TYPE_TIMETZ:
        return "timetz";
    case TYPE_TIMESTAMP:
        return "timestamp";
    case TYPE_TIMESTAMPTZ:
        return "timestamptz";
    default:
        return type_base_name(&(struct type){.id = id});
    }
}

static const char *name_of_result(const struct function *function, struct arena *arena)
{
    return typing_returns_set(function->name)
               ? "rows"
               : name_of_type(function->result, function->element, arena);
}

static void add_family(struct listing *listing, const struct function *family)
{
    for (const struct function *function = family; function->name; function++) {
        enum type_id element = family == element_functions || typing_returns_set(function->name)
                                   ? TYPE_UNKNOWN
                                   : function->element;
        struct buffer parameters = {0};

        for (size_t i = 0; i < FUNCTION_MAX_PARAMETERS && function->parameters[i]; i++) {
            add_parameter(&parameters,
                          name_of_type(function->parameters[i], element, listing->arena));
        }
        if (family == variadic_functions) {
            add_parameter(&parameters, "…");
        }
        add_line(listing, function, &parameters, name_of_result(function, listing->arena));
    }
}

static void add_carried(struct listing *listing, const struct carried_function *table)
{
    for (const struct carried_function *entry = table; entry->result; entry++) {
        struct buffer parameters = {0};

        for (size_t i = 0; i < CARRIED_MAX_PARAMETERS && entry->parameters[i]; i++) {
            add_parameter(&parameters, entry->parameters[i]);
        }
        add_line(listing, &entry->function, &parameters, entry->result);
    }
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *first = left;
    const struct line *second = right;
    int order = strcmp(first->name, second->name);

    return order ? order : strcmp(first->signature, second->signature);
}

void reference_print_functions(struct arena *arena)
{
    struct listing listing = {arena, arena_extend(arena, NULL, 0, sizeof(struct line)), 0};

    for (size_t i = 0; typing_family(i); i++) {
        add_family(&listing, typing_family(i));
    }
    add_family(&listing, element_functions);
    add_family(&listing, variadic_functions);
    add_carried(&listing, range_functions);
    add_carried(&listing, address_functions);
    qsort(listing.lines, listing.count, sizeof *listing.lines, compare_lines);

    puts("Each does what PostgreSQL's does. `T` is any type, and `range` any range type, whose\n"
         "bounds are of type `element`. A JSON path shows as `text`, and the keys that\n"
         "`json_extract_path` and its like take as one array.\n\n"
         "[functions.md](../functions.md) also has the operators, the aggregates, and the\n"
         "functions that take values of any type, such as `coalesce`.\n\n"
         "| Function | Signatures |\n|---|---|");
    for (size_t i = 0; i < listing.count;) {
        const char *name = listing.lines[i].name;

        printf("| `%s` | `%s`", name, listing.lines[i].signature);
        while (++i < listing.count && strcmp(listing.lines[i].name, name) == 0) {
            printf("<br>`%s`", listing.lines[i].signature);
        }
        puts(" |");
    }
}

/* Stream queries */

static void print_signature(const struct signature *signature)
{
    fputs("`(", stdout);
    for (size_t i = 0; i < signature->parameter_count; i++) {
        const struct parameter *parameter = &signature->parameters[i];

        printf("%s%s %s", i ? ", " : "", parameter->name, parameter->text);
    }
    printf(") → %s`", signature->result_text);
}

static void print_routine(const struct routine *routine, struct arena *arena)
{
    printf("| `%s` | ", routine->name);
    markdown_print_text(routine->doc);
    fputs(" | ", stdout);
    for (const struct signature *each = signatures_read(routine, arena); each; each = each->next) {
        print_signature(each);
        fputs(each->next ? "<br>" : " |\n", stdout);
    }
}

void reference_print_stream_functions(struct arena *arena)
{
    const char *category = "";

    puts(
        "A letter stands for the same type wherever it is in a signature. `DESCRIBE FUNCTION` "
        "gives\n"
        "the same, and [stream-functions.md](../stream-functions.md) has the types and operators.");
    for (const struct routine_family *family = routine_families; family->routines; family++) {
        if (strcmp(family->category, category) != 0) {
            category = family->category;
            printf("\n## %s\n\n| Function | Gives | Signatures |\n|---|---|---|\n", category);
        }
        for (const struct routine *routine = family->routines; routine->name; routine++) {
            if (routine->doc) {
                print_routine(routine, arena);
            }
        }
    }
}
