/* Calls on records, arrays and JSON whose types follow from their arguments', and those that give
 * rows. */
#include <ctype.h>

#include "expr/functions/family.h"
#include "plan/typing_rules.h"

const struct expr *typing_pack(const struct typing *typing, const struct function *function,
                               const char *const *names, const struct expr *const *fields,
                               size_t count)
{
    struct type *type = arena_alloc(typing->arena, 1, sizeof *type);
    struct type_field *described = arena_alloc(typing->arena, count, sizeof *described);
    const struct expr **settled = arena_alloc(typing->arena, count, sizeof *settled);

    for (size_t i = 0; i < count; i++) {
        settled[i] = typing_settle(typing, fields[i]);
        described[i].type = settled[i]->type;
        described[i].name = names && names[i] ? arena_string(typing->arena, names[i])
                                              : arena_printf(typing->arena, "f%zu", i + 1);
    }
    *type = (struct type){
        .id = TYPE_STRUCT, .name = "record", .fields = described, .field_count = count};
    return typing_build(typing, function, type, settled, count);
}

const struct expr *typing_record(const struct typing *typing, const char *const *names,
                                 const struct expr *const *fields, size_t count, struct error *err)
{
    (void)err;
    return typing_pack(typing, &function_record, names, fields, count);
}

const struct expr *typing_field_at(const struct typing *typing, const struct expr *record,
                                   size_t position)
{
    const struct expr *operands[] = {
        record,
        expr_constant(typing->arena, value_integer((int64_t)position), type_simple(TYPE_INTEGER))};

    if (record->kind == EXPR_CALL && record->function == &function_record) {
        return record->arguments[position];
    }
    return typing_build(typing, &function_field, record->type->fields[position].type, operands, 2);
}

const struct expr *typing_field(const struct typing *typing, const struct expr *const *arguments,
                                size_t count, struct error *err)
{
    const struct type *type = arguments[0]->type;
    const struct expr *name = arguments[count - 1];
    struct slice wanted = name->kind == EXPR_CONSTANT && name->constant.kind == VALUE_BYTES
                              ? value_slice(&name->constant)
                              : (struct slice){0};

    for (size_t i = 0; type->id == TYPE_STRUCT && i < type->field_count; i++) {
        if (slice_equal(slice_of(type->fields[i].name), wanted)) {
            return typing_field_at(typing, arguments[0], i);
        }
    }
    error_set(err, ERROR_INVALID, "could not identify column \"%.*s\" in %s data type",
              SLICE_ARGUMENTS(wanted), typing_label(typing, type));
    error_hint(err, "Only ROW(...) and a table's whole row have fields that Weir can read.");
    return NULL;
}

const struct expr *typing_json_subscript(const struct typing *typing, const struct expr *base,
                                         const struct expr *index, struct error *err)
{
    if (!type_is_integer(index->type) && !typing_converts_implicitly(index->type->id, TYPE_TEXT)) {
        error_set(err, ERROR_INVALID, "subscript type %s is not supported",
                  typing_label(typing, index->type));
        error_hint(err, "A jsonb takes an integer or a text.");
        return NULL;
    }
    const struct expr *step = typing_cast(typing, index, type_simple(TYPE_TEXT), err);
    const struct expr *path = step ? typing_call(typing, "array", &step, 1, err) : NULL;

    return path ? typing_resolve(typing, "#>", (const struct expr *[]){base, path}, 2, err) : NULL;
}

/* In a[1:2][1:2] the second slice joins the first, as its next dimension. */
const struct expr *typing_slice(const struct typing *typing, const struct expr *const *arguments,
                                size_t count, struct error *err)
{
    const struct expr *base = arguments[0];
    bool continues = base->kind == EXPR_CALL && base->function == &function_slice;
    size_t earlier = continues ? base->argument_count : 1;
    const struct expr **operands = arena_alloc(typing->arena, earlier + count, sizeof *operands);

    if (base->type->id != TYPE_ARRAY) {
        error_set(err, ERROR_INVALID, "cannot slice type %s", typing_label(typing, base->type));
        error_hint(err, "Only an array can be sliced.");
        return NULL;
    }
    memcpy(operands, continues ? base->arguments : arguments, earlier * sizeof *operands);
    for (size_t i = 1; i < count; i++) {
        operands[earlier] = typing_array_index(typing, arguments[i], err);
        if (!operands[earlier++]) {
            return NULL;
        }
    }
    return expr_call(typing->arena, &function_slice, base->type, operands, earlier);
}

const struct expr *typing_array_index(const struct typing *typing, const struct expr *index,
                                      struct error *err)
{
    if (index->type->id != TYPE_UNKNOWN && typing_category(index->type->id) != CATEGORY_NUMBER) {
        error_set(err, ERROR_INVALID, "array subscript must have type integer");
        error_hint(err, "Cast it to integer.");
        return NULL;
    }
    return typing_coerce(typing, index, type_simple(TYPE_INTEGER), err);
}

const struct function *typing_find_on_elements(const char *name,
                                               const struct expr *const *arguments, size_t count)
{
    bool has_array = false;

    for (size_t i = 0; i < count; i++) {
        has_array = has_array || arguments[i]->type->id == TYPE_ARRAY;
    }
    if (has_array && count == 2 && strcmp(name, "||") == 0) {
        name = !typing_converts_implicitly(arguments[0]->type->id, TYPE_ARRAY)   ? "array_prepend"
               : !typing_converts_implicitly(arguments[1]->type->id, TYPE_ARRAY) ? "array_append"
                                                                                 : "array_cat";
    }
    for (const struct function *function = element_functions; function->name; function++) {
        if ((has_array || isalpha((uint8_t)name[0])) && strcmp(function->name, name) == 0 &&
            count && count < FUNCTION_MAX_PARAMETERS && function->parameters[count - 1] &&
            !function->parameters[count]) {
            return function;
        }
    }
    return NULL;
}

/* The type, with its collation, that the elements and those of the arrays have in common. */
static const struct type *common_element(const struct typing *typing,
                                         const struct function *function,
                                         const struct expr *const *arguments, size_t count,
                                         struct error *err)
{
    const struct expr *elements[FUNCTION_MAX_PARAMETERS];
    const struct collation *collation;
    size_t element_count = 0;
    bool fits = true;

    for (size_t i = 0; i < count && function->parameters[i] != TYPE_INTEGER; i++) {
        const struct type *type = arguments[i]->type;

        fits = fits && (type->id == TYPE_UNKNOWN ||
                        (type->id == TYPE_ARRAY) == (function->parameters[i] == TYPE_ARRAY));
        elements[element_count++] =
            expr_column(typing->arena, 0, type->id == TYPE_ARRAY ? type->element : type);
    }
    const struct type *common =
        fits ? typing_common_type(typing, elements, element_count, function->name, err) : NULL;

    if (!common) {
        typing_fail_call(typing, function->name, "does not exist", arguments, count, err);
        return NULL;
    }
    if (!typing_derive_collation(typing, elements, element_count, function->collation_use,
                                 &collation, err)) {
        return NULL;
    }
    common = typing_collated(typing, common, collation);
    return function->collation_use == COLLATION_UNUSED || typing_require_equality(common, err)
               ? common
               : NULL;
}

const struct expr *typing_on_elements(const struct typing *typing, const struct function *function,
                                      const struct expr *const *arguments, size_t count,
                                      struct error *err)
{
    const struct type *element = common_element(typing, function, arguments, count, err);
    const struct expr *operands[FUNCTION_MAX_PARAMETERS];

    if (!element) {
        return NULL;
    }
    const struct type *array = typing_array_of(typing, element);

    for (size_t i = 0; i < count; i++) {
        enum type_id parameter = function->parameters[i];

        operands[i] = typing_cast(typing, arguments[i],
                                  parameter == TYPE_ARRAY   ? array
                                  : parameter == TYPE_OTHER ? element
                                                            : type_simple(parameter),
                                  err);
        if (!operands[i]) {
            return NULL;
        }
    }
    const struct type *result = function->element
                                    ? typing_array_of(typing, type_simple(function->element))
                                : function->result == TYPE_ARRAY ? array
                                                                 : type_simple(function->result);

    return typing_build(typing, function, result, operands, count);
}

const struct expr *typing_quantify(const struct typing *typing, const char *name, bool is_all,
                                   const struct expr *const operands[2], struct error *err)
{
    const struct expr *value = operands[0];
    const struct expr *array = operands[1];

    if (array->type->id == TYPE_UNKNOWN) {
        value = typing_settle(typing, value);
        array = typing_coerce(typing, array, typing_array_of(typing, value->type), err);
    } else if (array->type->id != TYPE_ARRAY) {
        error_set(err, ERROR_INVALID, "op ANY/ALL (array) requires array on right side");
        error_hint(err, "Write x < ALL (ARRAY[1, 2]).");
        return NULL;
    }
    if (!array) {
        return NULL;
    }
    /* A literal is part of the test, where it takes the type that the operator asks for. */
    const struct expr *row[] = {
        value->kind == EXPR_CONSTANT ? value : expr_column(typing->arena, 0, value->type),
        expr_column(typing->arena, 1, array->type->element)};
    const struct expr **test = arena_alloc(typing->arena, 1, sizeof *test);
    struct function *function = arena_alloc(typing->arena, 1, sizeof *function);

    *test = typing_call(typing, name, row, 2, err);
    if (!*test || !typing_condition(typing, *test, is_all ? "ALL" : "ANY", err)) {
        return NULL;
    }
    *function = is_all ? function_all : function_any;
    function->origin = is_all ? &function_all : &function_any;
    function->bodies = test;
    function->body_count = 1;
    return typing_build(typing, function, type_simple(TYPE_BOOLEAN),
                        (const struct expr *[]){value, array}, 2);
}

static const struct function *find_json_builder(const char *name)
{
    static const struct {
        const char *name;
        const struct function *function;
    } builders[] = {
        {"to_json", &function_to_json},
        {"to_jsonb", &function_to_json},
        {"row_to_json", &function_to_json},
        {"array_to_json", &function_to_json},
        {"json_build_array", &function_json_array},
        {"jsonb_build_array", &function_json_array},
        {"json_build_object", &function_json_object},
        {"jsonb_build_object", &function_json_object},
    };

    for (size_t i = 0; i < COUNT_OF(builders); i++) {
        if (strcmp(builders[i].name, name) == 0) {
            return builders[i].function;
        }
    }
    return NULL;
}

bool typing_builds_json(const char *name)
{
    return find_json_builder(name) != NULL;
}

const struct expr *typing_build_json(const struct typing *typing, const char *name,
                                     const struct expr *const *arguments, size_t count,
                                     struct error *err)
{
    const struct function *function = find_json_builder(name);
    enum type_id required = name[0] == 'r'   ? TYPE_STRUCT
                            : name[0] == 'a' ? TYPE_ARRAY
                                             : TYPE_UNKNOWN;

    if (function == &function_to_json &&
        (count != 1 || (required && arguments[0]->type->id != required))) {
        typing_fail_call(typing, name, "does not exist", arguments, count, err);
        error_hint(err, "to_json takes one value of any type.");
        return NULL;
    }
    if (function == &function_json_object && count % 2) {
        error_set(err, ERROR_INVALID, "argument list must have even number of elements");
        error_hint(err, "The arguments of %s are keys and values in turn.", name);
        return NULL;
    }
    return typing_build(typing, function,
                        type_simple(strstr(name, "jsonb") ? TYPE_JSONB : TYPE_JSON), arguments,
                        count);
}

/* Such as jsonb_extract_path(value, 'a', 'b'), whose last arguments make an array. */
const struct expr *typing_extract_path(const struct typing *typing, const char *name,
                                       const struct expr *const *arguments, size_t count,
                                       struct error *err)
{
    const struct expr *path = typing_call(typing, "array", arguments + 1, count - 1, err);

    return path ? typing_resolve(typing, name, (const struct expr *[]){arguments[0], path}, 2, err)
                : NULL;
}

bool typing_returns_set(const char *name)
{
    static const char *const names[] = {
        "unnest",         "generate_series",       "generate_subscripts",
        "regexp_matches", "regexp_split_to_table", "string_to_table"};
    static const char *const of_json[] = {"_array_elements", "_array_elements_text", "_each",
                                          "_each_text",      "_object_keys",         "_path_query"};
    size_t prefix = strncmp(name, "jsonb", 5) == 0 ? 5 : strncmp(name, "json", 4) == 0 ? 4 : 0;

    for (size_t i = 0; i < (prefix ? COUNT_OF(of_json) : COUNT_OF(names)); i++) {
        if (strcmp(name + prefix, (prefix ? of_json : names)[i]) == 0) {
            return true;
        }
    }
    return false;
}

static bool type_unnest(const struct typing *typing, const struct expr *const *arguments,
                        size_t count, struct set_call *out, struct error *err)
{
    bool fits = count > 0;

    out->count = count;
    for (size_t i = 0; i < count; i++) {
        fits = fits && arguments[i]->type->id == TYPE_ARRAY;
        out->arrays[i] = arguments[i];
        out->names[i] = count > 1 ? "unnest" : NULL;
    }
    if (!fits) {
        typing_fail_call(typing, "unnest", "does not exist", arguments, count, err);
        error_hint(err, "It takes arrays. Cast a literal, as in '{1,2}'::integer[].");
    }
    return fits;
}

/* The call under the type of an array of its rows, where its table entry gives that of one row. */
static const struct expr *as_rows(const struct typing *typing, const struct expr *call)
{
    struct type *type = arena_alloc(typing->arena, 1, sizeof *type);

    *type = (struct type){.id = TYPE_ARRAY, .element = call->type, .delimiter = ','};
    return call->kind == EXPR_CONSTANT ? expr_constant(typing->arena, call->constant, type)
                                       : expr_call(typing->arena, call->function, type,
                                                   call->arguments, call->argument_count);
}

bool typing_set_call(const struct typing *typing, const char *name,
                     const struct expr *const *arguments, size_t count, struct set_call *out,
                     struct error *err)
{
    *out = (struct set_call){.arrays = arena_alloc(typing->arena, count + 2, sizeof *out->arrays),
                             .names = arena_alloc(typing->arena, count + 2, sizeof *out->names),
                             .count = 1};
    if (strcmp(name, "unnest") == 0) {
        return type_unnest(typing, arguments, count, out, err);
    }
    out->arrays[0] = typing_resolve(typing, name, arguments, count, err);
    if (!out->arrays[0]) {
        return false;
    }
    if (strcmp(name, "regexp_matches") == 0 || strcmp(name, "generate_subscripts") == 0) {
        out->arrays[0] = as_rows(typing, out->arrays[0]);
    } else if (strstr(name, "_elements")) {
        out->names[0] = "value";
    } else if (strstr(name, "_each")) {
        out->arrays[1] = typing_resolve(typing, arena_printf(typing->arena, "%s values", name),
                                        arguments, count, err);
        out->names[0] = "key";
        out->names[1] = "value";
        out->count = 2;
    }
    return out->arrays[out->count - 1] != NULL;
}
