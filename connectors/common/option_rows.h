/*
 * option_rows.h - short forms for the rows of a long option table.
 *
 * The file that includes it defines FIELD(name) as the offset in its config.
 */
#pragma once

#include "weir_connector.h"

#define OPTION(kind, key, field, initial, text)                                                    \
    {                                                                                              \
        .name = (key), .type = (kind), .offset = FIELD(field), .default_value = (initial),         \
        .doc = (text)                                                                              \
    }
#define TEXT(key, field, initial, text) OPTION(WEIR_STRING, key, field, initial, text)
#define NUMBER(key, field, initial, least, text)                                                   \
    {                                                                                              \
        .name = (key), .type = WEIR_INT, .offset = FIELD(field), .default_value = (initial),       \
        .min = (least), .max = INT32_MAX, .doc = (text)                                            \
    }
/* The first choice is the default. */
#define CHOICE(key, field, text, initial, ...)                                                     \
    {                                                                                              \
        .name = (key), .type = WEIR_CHOICE, .offset = FIELD(field), .default_value = (initial),    \
        .choices = (const char *const[]){initial, __VA_ARGS__, NULL}, .doc = (text)                \
    }
