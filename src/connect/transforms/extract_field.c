/* ExtractField: replaces the key or value with one of its fields. */
#include <stdlib.h>
#include <strings.h>

#include "base/arena.h"
#include "connect/transforms/support.h"

struct extract_config {
    const char *field;
    bool use_defaults;
    const char *syntax;
};

struct extract {
    const struct extract_config *config;
    struct slice *steps;
    size_t step_count;
    struct arena arena;
};

static const char *check_syntax(const char *value)
{
    return strcasecmp(value, "V1") == 0 || strcasecmp(value, "V2") == 0
               ? NULL
               : "String must be one of (case insensitive): V1, V2";
}

static const struct weir_option options[] = {
    {.name = "field",
     .type = WEIR_STRING,
     .offset = offsetof(struct extract_config, field),
     .required = true,
     .doc = "The field to keep."},
    USE_DEFAULTS_OPTION(struct extract_config),
    {.name = "field.syntax.version",
     .type = WEIR_STRING,
     .offset = offsetof(struct extract_config, syntax),
     .default_value = "V1",
     .check = check_syntax,
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "With V1 the field is one name. With V2 it is a path such as a.b, in which a name "
            "with a dot is put in backticks."},
    {0},
};

/*
 * `at` is after the opening backtick. Another closes the name only before a dot or the
 * end, and a backslash there keeps it open. Returns the place after it, or NULL.
 */
static const char *take_quoted(const char *at, struct arena *arena, struct slice *step)
{
    char *name = arena_bytes(arena, strlen(at));
    size_t length = 0;

    for (; *at; at++) {
        bool may_close = *at == '`' && (at[1] == '.' || !at[1]);

        if (may_close && at[-1] != '\\') {
            *step = (struct slice){name, length};
            return at + 1;
        }
        length -= may_close;
        name[length++] = *at;
    }
    return NULL;
}

static bool parse_path(struct extract *extract, const char *path, struct weir_error *err)
{
    for (const char *at = path; *path; at++) {
        struct slice *step = &extract->steps[extract->step_count++];
        const char *start = at;

        *step = (struct slice){at, strcspn(at, ".")};
        at = *at == '`' ? take_quoted(at + 1, &extract->arena, step) : at + step->length;
        if (!at) {
            return FAIL_AS(err, CONFIG_EXCEPTION,
                           "Incomplete backtick pair in path: [%s], consider adding a backslash "
                           "before backtick at position %td to escape it",
                           path, start - path);
        }
        if (!*at) {
            break;
        }
    }
    return true;
}

static void close_extract(void *transform)
{
    arena_free(&((struct extract *)transform)->arena);
    free(transform);
}

static void *open_extract(const void *config, struct weir_error *err)
{
    struct extract *extract = memory_alloc(1, sizeof *extract);

    extract->config = config;
    const char *path = extract->config->field;

    extract->steps = arena_alloc(&extract->arena, strlen(path) + 1, sizeof *extract->steps);
    if (strcasecmp(extract->config->syntax, "V2") != 0) {
        extract->steps[extract->step_count++] = slice_of(path);
    } else if (!parse_path(extract, path, err)) {
        close_extract(extract);
        return NULL;
    }
    return extract;
}

static bool extract_from_map(const struct extract *extract, const struct operand *operand)
{
    const struct weir_datum *value = operand->datum;

    for (size_t i = 0; i < extract->step_count && !datum_is_null(value); i++) {
        if (value->type != WEIR_DATUM_MAP) {
            return operand_refuse(value, WEIR_DATUM_MAP, "nested field access", operand->err);
        }
        value = datum_lookup(value, extract->steps[i]);
    }
    *operand->datum = *value;
    return true;
}

static bool extract_from_struct(const struct extract *extract, const struct operand *operand)
{
    const struct weir_schema *schema = *operand->schema;
    struct weir_datum value = *operand->datum;

    for (size_t i = 0; i < extract->step_count; i++) {
        if (schema->type != WEIR_DATUM_STRUCT) {
            return FAIL_DATA(operand->err, "Cannot look up fields on non-struct type");
        }
        size_t index = schema_find_field(schema, extract->steps[i]);

        if (index == NO_FIELD) {
            return FAIL_AS(operand->err, ARGUMENT_EXCEPTION, "Unknown field: %s",
                           extract->config->field);
        }
        if (value.type == WEIR_DATUM_STRUCT && value.structure.schema == schema) {
            bool is_last = i + 1 == extract->step_count;

            value = *datum_field(&value, index, !is_last || extract->config->use_defaults);
        } else if (!datum_is_null(&value)) {
            return FAIL_DATA(operand->err, "Struct schemas do not match.");
        }
        schema = schema->fields[index].schema;
    }
    *operand->schema = schema;
    *operand->datum = value;
    return true;
}

static bool apply(const struct extract *extract, const struct operand *operand)
{
    bool is_null = datum_is_null(operand->datum);

    if (!is_null && !operand_has_fields(operand, "field extraction")) {
        return false;
    }
    if (!extract->step_count && (*operand->schema || !is_null)) {
        return FAIL_AS(operand->err, ARGUMENT_EXCEPTION, "The path of the field is empty");
    }
    return *operand->schema ? extract_from_struct(extract, operand)
                            : extract_from_map(extract, operand);
}

DEFINE_KEY_AND_VALUE(extract_field, "ExtractField", struct extract_config, open_extract,
                     close_extract);
