/*
 * reader.h - reads Avro's binary form as Connect's values, by a plan for the writer's schema.
 *
 * Ownership: a plan is kept in the workspace, and borrows nothing of the Avro schema.
 */
#pragma once

#include "format/avro/mapping.h"
#include "format/avro/schema.h"

struct avro_reader {
    enum avro_kind kind;              /* AVRO_MAP also for an array of a map's entries. */
    const struct weir_schema *schema; /* NULL for the null of a union. */
    struct avro_reader *parts;        /* Fields, branches, the items, or the keys and the values. */
    size_t count;                     /* Of those, of symbols, or of a fixed's bytes. */
    struct slice *symbols;
    bool is_struct; /* Of a union that is more than one type or null: a field for each type. */
    size_t field;   /* Of a branch of such a union. */
};

/*
 * Its `schema` is the one that Confluent's converter would give. `version` is that schema's,
 * unless it is 0 or the type has its own. NULL if Connect has no such schema.
 */
const struct avro_reader *avro_reader_plan(const struct avro_type *type,
                                           const struct avro_mapping *mapping, int32_t version,
                                           struct weir_workspace *workspace,
                                           struct weir_error *err);
/* The result lasts for the batch, and may point into the bytes. Any bytes are safe to give. */
MUST_CHECK bool avro_read(const struct avro_reader *plan, struct slice bytes,
                          struct weir_workspace *workspace, struct weir_datum *out,
                          struct weir_error *err);
