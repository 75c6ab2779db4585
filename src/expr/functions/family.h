/* family.h - what the families of PostgreSQL's functions share, and those beyond the basic ones. */
#pragma once

#include "data/array.h"
#include "data/interval.h"
#include "data/row.h"
#include "expr/function.h"
#include "expr/workbench.h"

enum {
    FAMILY_LONGEST_SERIES = 1000 * 1000 /* Rows from one call of generate_series. */
};

extern const struct function array_shape_functions[];
extern const struct function date_printing_functions[];
extern const struct function date_reading_functions[];
extern const struct function encoding_functions[];
extern const struct function json_functions[];
extern const struct function json_edit_functions[];
extern const struct function json_path_functions[];
extern const struct function math_functions[];
extern const struct function moment_functions[];
extern const struct function number_printing_functions[];
extern const struct function regex_functions[];
extern const struct function string_functions[];
/* Each gives its rows as an array. A second column is a function with " values" after the name. */
extern const struct function series_functions[];

/* TYPE_OTHER stands for an element. All elements and arrays of a call have one element type. */
extern const struct function element_functions[];
/* After the parameters that they list, they take any number of arguments of any types. */
extern const struct function variadic_functions[];

extern const struct function function_slice;
/* The binder copies these, and gives each copy its test as a body. */
extern const struct function function_any;
extern const struct function function_all;

extern const struct function function_record;
extern const struct function function_whole_record; /* NULL if any field is. */
extern const struct function function_field;        /* A record, and the position of a field. */
extern const struct function function_record_is_null;
extern const struct function function_record_is_not_null;

/* These take arguments of any types. The call's type says whether it is json or jsonb. */
extern const struct function function_to_json;
extern const struct function function_json_array;
extern const struct function function_json_object;

/* An object and a key. It reads that member as the call's type, as json_to_record does. */
extern const struct function function_json_column;

/* Fails if the argument nests too deeply to be walked by recursion. */
MUST_CHECK bool json_require_shallow(const struct call *call, size_t argument);
/* Appends a value as the key of an object. */
MUST_CHECK bool json_append_key(const struct type *type, const struct value *key,
                                struct arena *arena, struct buffer *out, struct error *err);
/* Copies JSON text to `arena` as a value of the type, which is json or jsonb. */
MUST_CHECK bool json_finish(const struct type *type, struct slice text, struct arena *arena,
                            struct value *out, struct error *err);

/* Adds the interval, or with a sign of -1 subtracts it. An infinite timestamp stays. */
MUST_CHECK bool timestamp_shift(int64_t *timestamp, struct interval interval, int sign,
                                struct error *err);

/* date_trunc of a unit and a timestamp. */
MUST_CHECK bool timestamp_truncate(const struct call *call, struct value *out);

/* A table's entry. The parameters' types come last. */
#define FUNCTION(text, type, function, how, ...)                                                   \
    {                                                                                              \
        .name = (text), .result = (type), .eval = (function), .variant = (how), .parameters = {    \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define SAFE_FUNCTION(text, type, function, how, ...)                                              \
    {                                                                                              \
        .name = (text), .result = (type), .eval = (function), .variant = (how),                    \
        .never_fails = true, .parameters = {                                                       \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
/* One that takes or gives arrays of `item`. */
#define ARRAY_FUNCTION(text, type, item, function, how, ...)                                       \
    {                                                                                              \
        .name = (text), .result = (type), .element = (item), .eval = (function), .variant = (how), \
        .parameters = {                                                                            \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static inline size_t call_count(const struct call *call)
{
    return call->expr->argument_count;
}

static inline int64_t call_integer(const struct call *call, size_t argument)
{
    return call->arguments[argument].integer;
}

static inline bool call_require_length(const struct call *call, __int128 length)
{
    return length <= VALUE_MAX_LENGTH || call_fail(call, "requested length too large");
}

/* Copies bytes, such as those of workbench_text, to the arena as the result. */
static inline bool call_return_copy(const struct call *call, const struct buffer *bytes,
                                    struct value *out)
{
    if (!call_require_length(call, bytes->length)) {
        return false;
    }
    *out = value_bytes(arena_copy(call->arena, buffer_slice(bytes)));
    return true;
}

/* An array of one dimension that grows at its end, in workbench_text. */
struct array_builder {
    struct buffer *elements;
    int32_t count;
};

static inline struct array_builder array_builder_start(void)
{
    return (struct array_builder){.elements = workbench_text()};
}

static inline void array_builder_add(struct array_builder *builder, struct value element)
{
    if (builder->elements->length <= VALUE_MAX_LENGTH) {
        value_encode(&element, builder->elements);
        builder->count++;
    }
}

static inline bool array_builder_finish(const struct array_builder *builder,
                                        const struct call *call, struct value *out)
{
    struct array_shape shape = {
        .dimension_count = builder->count > 0, .lengths = {builder->count}, .lower_bounds = {1}};

    if (!call_require_length(call, builder->elements->length)) {
        return false;
    }
    *out = array_value(&shape, buffer_slice(builder->elements), call->arena);
    return true;
}
