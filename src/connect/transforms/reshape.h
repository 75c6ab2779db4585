/*
 * reshape.h - making one struct from the fields of another.
 *
 * A transform plans that once for each schema that it meets. A record then costs only
 * the copying of its fields.
 */
#pragma once

#include "connect/transforms/support.h"

struct reshape_step {
    size_t source; /* The input's field, or NO_FIELD to leave it null. */
    int action;    /* What the transform is to do to it, or 0. */
};

/* It is kept. */
struct reshape {
    const struct weir_schema *schema;
    struct reshape_step steps[]; /* One for each of that schema's fields. */
};

/* It begins as a required struct with the input's name, version, doc and parameters. */
struct reshape_draft {
    struct weir_schema schema;
    struct weir_field *fields;
    struct reshape_step *steps;
    const struct operand *operand;
};

struct reshaper {
    const char *purpose; /* For messages. */
    MUST_CHECK bool (*plan)(void *transform, const struct weir_schema *input,
                            struct reshape_draft *draft);
    /* Does a step's action to a field of that schema. NULL if no step has one. */
    MUST_CHECK bool (*act)(void *transform, int action, const struct weir_schema *schema,
                           struct weir_datum *field, const struct operand *operand);
};

void reshape_add(struct reshape_draft *draft, const char *name, const struct weir_schema *schema,
                 struct reshape_step step);
/* Adds the input's field as it is. */
void reshape_keep(struct reshape_draft *draft, const struct weir_schema *input, size_t index,
                  int action);

/* The plan for a struct's schema, or NULL on failure. */
const struct reshape *reshape_plan(const struct reshaper *reshaper, void *transform,
                                   const struct weir_schema *input, const struct operand *operand);
/* The fields of the new struct, each checked against its schema, or NULL on failure. */
struct weir_datum *reshape_fields(const struct reshaper *reshaper, void *transform,
                                  const struct reshape *plan, const struct weir_datum *input,
                                  bool use_defaults, const struct operand *operand);
/* Both, for an operand that must be a struct. It is replaced, with its schema. */
MUST_CHECK bool reshape_operand(const struct reshaper *reshaper, void *transform, bool use_defaults,
                                const struct operand *operand);
