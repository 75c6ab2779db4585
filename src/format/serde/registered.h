/* registered.h - what the formats with a schema registry share. */
#pragma once

#include "format/registry/client.h"
#include "format/serde/serde.h"

enum {
    REGISTERED_HEAD_BYTES = 5 /* A zero, and a schema's id. */
};

/* Consumes the head of a record. */
MUST_CHECK bool registered_take_id(struct slice *bytes, int32_t *id, struct error *err);
/* The spec's schema, by its id or else its subject's latest. `kind` is "AVRO" or "JSON". */
MUST_CHECK bool registered_fetch(struct registry *registry, const struct serde_spec *spec,
                                 const char *kind, struct registry_schema *out, struct error *err);
/* Registers the schema under the spec's subject, unless it is there. */
MUST_CHECK bool registered_add(struct registry *registry, const struct serde_spec *spec,
                               const char *kind, struct slice text, int32_t *id, struct error *err);

/* A field's name as a column's: in upper case, unless the spec names its schema by id. */
const char *registered_name(const char *name, bool keeps_case, struct arena *arena);
/* Gives the spec the columns that a schema of this type stands for. */
MUST_CHECK bool registered_set_columns(struct serde_spec *spec, const struct type *type,
                                       struct arena *arena, struct error *err);
