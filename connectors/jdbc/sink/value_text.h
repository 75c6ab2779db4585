/*
 * value_text.h - a field of a record, as the value that a database takes for its column.
 *
 * Threads: the task's.
 */
#pragma once

#include "jdbc/sink/column_type.h"
#include "jdbc/sink/config.h"

struct value_writer;

/* Both must outlive it. */
struct value_writer *value_writer_create(const struct jdbc_sink_config *config,
                                         const struct jdbc_driver *driver);
void value_writer_destroy(struct value_writer *writer);

/*
 * The result lives in `arena`. False, with
 * JDBC_BAD_ROW, if the database has no such value.
 */
MUST_CHECK bool value_write(struct value_writer *writer, const struct column_type *type,
                            enum column_target target, const struct weir_datum *datum,
                            struct arena *arena, struct jdbc_value *out, struct jdbc_error *err);
