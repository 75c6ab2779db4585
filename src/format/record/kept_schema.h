/*
 * kept_schema.h - Connect's schemas, and what is worked out once when a workspace keeps one.
 *
 * Every schema here is a kept one, unless a comment says otherwise. Those are equal
 * only if they have one address.
 */
#pragma once

#include "format/record/datum.h"
#include "format/record/failure.h"

enum logical_type {
    LOGICAL_NONE,
    LOGICAL_DECIMAL,
    LOGICAL_DATE,
    LOGICAL_TIME,
    LOGICAL_TIMESTAMP,
};

#define NO_FIELD SIZE_MAX

struct kept_schema {
    struct weir_schema schema;
    const struct weir_workspace *keeper;
    enum logical_type logical;       /* By its name alone, as in Connect. */
    enum weir_datum_type value_type; /* Of the datums that fit it. */
    bool has_scale;
    int32_t scale;
    size_t
        default_size; /* Roughly the bytes of its default, with the nulls in that replaced too. */
    const struct slice *field_names;
    bool has_plain_names;         /* JSON needs no escape in any. */
    const size_t *fields_by_name; /* Their indexes, in the order of their names. */
};

static inline const struct kept_schema *kept_schema(const struct weir_schema *schema)
{
    return (const struct kept_schema *)schema;
}

/* `schema` may be NULL. */
static inline enum logical_type schema_logical(const struct weir_schema *schema)
{
    return schema ? kept_schema(schema)->logical : LOGICAL_NONE;
}

/* For the workspace: fills in all that follows from `kept->schema`. */
void kept_schema_prepare(struct kept_schema *kept, struct weir_workspace *workspace);

const struct weir_schema *schema_of_type(struct weir_workspace *workspace,
                                         enum weir_datum_type type, bool optional);
/* `scale` counts only for a decimal. */
const struct weir_schema *schema_of_logical(struct weir_workspace *workspace,
                                            enum logical_type logical, int32_t scale,
                                            bool optional);
/* A draft of a required schema, with the name, version, doc and parameters of another. */
struct weir_schema schema_draft_like(const struct weir_schema *model, enum weir_datum_type type);
/* Keeps a draft. NULL if a field's name is empty or repeated, or if the default does not fit. */
const struct weir_schema *schema_build(struct weir_workspace *workspace,
                                       const struct weir_schema *draft, struct weir_error *err);

/* The field's index, or NO_FIELD. */
size_t schema_find_field(const struct weir_schema *schema, struct slice name);

/* Whether the value fits, all the way down. `field` is for the message, and may be NULL. */
MUST_CHECK bool schema_validate_deeply(const struct weir_schema *schema,
                                       const struct weir_datum *value, const char *field,
                                       struct weir_error *err);

MUST_CHECK static inline bool schema_validate(const struct weir_schema *schema,
                                              const struct weir_datum *value, const char *field,
                                              struct weir_error *err)
{
    return (value->type == kept_schema(schema)->value_type &&
            !datum_type_is_container(value->type)) ||
           schema_validate_deeply(schema, value, field, err);
}

/* The number that stands for an instant: days for a date, and otherwise milliseconds. */
MUST_CHECK bool logical_encode_instant(enum logical_type logical, int64_t millis,
                                       struct weir_datum *out, struct weir_error *err);
MUST_CHECK bool logical_decode_instant(enum logical_type logical, int64_t number,
                                       struct weir_datum *out, struct weir_error *err);
