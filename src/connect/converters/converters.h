/* converters.h - the built-in converters, and what they share. */
#pragma once

#include "base/version.h"
#include "connect/converter.h"
#include "format/record/kept_schema.h"

/* Connect's converters learn their role from this key. Weir's are told when they are opened. */
struct converter_config {
    const char *type;
};

const char *converter_check_type(const char *value);

/* The first option of a converter whose config begins with a struct converter_config. */
#define CONVERTER_TYPE_OPTION                                                                      \
    {                                                                                              \
        .name = "converter.type", .type = WEIR_STRING, .check = converter_check_type,              \
        .importance = WEIR_IMPORTANCE_LOW,                                                         \
        .doc = "Whether it converts keys, values or headers. The worker sets it."                  \
    }

/* For a converter with no other option, and with no state. */
extern const struct weir_option converter_plain_options[];
void *converter_open_plain(const void *config, enum converter_role role, struct weir_error *err);
void converter_close_plain(void *converter);

extern const struct converter avro_converter;
extern const struct converter boolean_converter;
extern const struct converter byte_array_converter;
extern const struct converter double_converter;
extern const struct converter float_converter;
extern const struct converter integer_converter;
extern const struct converter json_converter;
extern const struct converter long_converter;
extern const struct converter short_converter;
extern const struct converter simple_header_converter;
extern const struct converter string_converter;
