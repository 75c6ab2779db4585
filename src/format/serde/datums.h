/*
 * datums.h - between ksqlDB's types and values and those of Connect, which Avro's codec speaks.
 *
 * Schemas are kept ones of the workspace. A column takes the field with its name, or else one
 * whose name in upper case is that.
 */
#pragma once

#include "data/value.h"
#include "weir_connector.h"

/* NULL if ksqlDB has no type for it. Fields that have none are left out. */
const struct type *datums_type_of(const struct weir_schema *schema, bool keeps_case,
                                  struct arena *arena);
/* The required schema that ksqlDB derives. Inner structs and maps are named after `name`. */
const struct weir_schema *datums_schema_of(const struct type *type, const char *name,
                                           struct weir_workspace *workspace, struct error *err);

/* The result is wholly in `arena`. */
MUST_CHECK bool datums_to_value(const struct type *type, const struct weir_schema *schema,
                                const struct weir_datum *datum, struct weir_workspace *workspace,
                                struct arena *arena, struct value *out, struct error *err);
/* The same for a struct, giving a value for each field of the type. */
MUST_CHECK bool datums_to_fields(const struct type *type, const struct weir_datum *datum,
                                 struct weir_workspace *workspace, struct arena *arena,
                                 struct value *out, struct error *err);

/* Whether the schema has a place for every part of the type. */
MUST_CHECK bool datums_check_fit(const struct type *type, const struct weir_schema *schema,
                                 struct weir_workspace *workspace, struct error *err);
/* The two have passed datums_check_fit. The result is in the value and the workspace's arena. */
MUST_CHECK bool datums_from_value(const struct type *type, const struct weir_schema *schema,
                                  const struct value *value, struct weir_workspace *workspace,
                                  struct weir_datum *out, struct error *err);
MUST_CHECK bool datums_from_fields(const struct type *type, const struct weir_schema *schema,
                                   const struct value *fields, struct weir_workspace *workspace,
                                   struct weir_datum *out, struct error *err);
