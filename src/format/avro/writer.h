/*
 * writer.h - writes Connect's values in Avro's binary form, by a plan for a pair of schemas.
 *
 * Ownership: a plan is kept in the workspace, and borrows nothing of the Avro schema.
 */
#pragma once

#include "base/buffer.h"
#include "format/avro/mapping.h"
#include "format/avro/schema.h"

struct avro_writer;

/*
 * Fields go by name, and one that the Connect schema lacks takes its default. One that the
 * Avro schema lacks is left out if `may_drop`. NULL, with the reason, if the two do not fit.
 */
const struct avro_writer *avro_writer_plan(const struct weir_schema *schema,
                                           const struct avro_type *type,
                                           const struct avro_mapping *mapping, bool may_drop,
                                           struct weir_workspace *workspace,
                                           struct weir_error *err);
/* A failure may leave part in `out`. */
MUST_CHECK bool avro_write(const struct avro_writer *plan, const struct weir_datum *value,
                           struct buffer *out, struct weir_error *err);
