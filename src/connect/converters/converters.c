#include "connect/converters/converters.h"

const struct converter *const builtin_converters[] = {
    &avro_converter,  &boolean_converter,       &byte_array_converter, &double_converter,
    &float_converter, &integer_converter,       &json_converter,       &long_converter,
    &short_converter, &simple_header_converter, &string_converter,     NULL,
};

const struct weir_option converter_plain_options[] = {CONVERTER_TYPE_OPTION, {0}};

const char *converter_check_type(const char *value)
{
    bool is_known =
        strcmp(value, "key") == 0 || strcmp(value, "value") == 0 || strcmp(value, "header") == 0;

    return is_known ? NULL : "String must be one of: key, value, header";
}

void *converter_open_plain(const void *config, enum converter_role role, struct weir_error *err)
{
    static char nothing;

    (void)config, (void)role, (void)err;
    return &nothing;
}

void converter_close_plain(void *converter)
{
    (void)converter;
}
