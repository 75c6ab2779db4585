/* change.h - what a record asks of a table: the operation, the table's name and the row. */
#pragma once

#include "jdbc/driver.h"
#include "jdbc/sink/config.h"

enum change_kind {
    CHANGE_NONE, /* The config says to pass over it. */
    CHANGE_INSERT,
    CHANGE_UPSERT,
    CHANGE_UPDATE,
    CHANGE_DELETE,
    CHANGE_TRUNCATE,
};

struct change {
    enum change_kind kind;
    const struct weir_record *record;
    const struct weir_schema *row_schema; /* NULL for a delete and a truncate. */
    const struct weir_datum *row;
    const struct weir_datum *source; /* Of an envelope, or NULL. */
};

MUST_CHECK bool change_read(const struct jdbc_sink_config *config, const struct weir_record *record,
                            struct change *out, struct jdbc_error *err);
MUST_CHECK bool change_append_table(const struct jdbc_sink_config *config,
                                    const struct change *change, struct buffer *out,
                                    struct jdbc_error *err);
