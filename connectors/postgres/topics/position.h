/*
 * position.h - how far the topics have got, as Debezium's offset says it.
 *
 * Streaming from `commit` gives the transactions that remain. The first of them may have been
 * sent in part. Rows can share an LSN, so the part ends with a count of rows at one.
 */
#pragma once

#include "base/error.h"
#include "postgres/pgoutput.h"

struct pg_position {
    uint64_t commit; /* 0 if nothing is stored. */
    bool awaits_snapshot;
    enum pgoutput_kind kind; /* Of the last message. COMMIT means that none is partly sent. */
    uint32_t xid;
    uint64_t lsn;
    int64_t count;
    int64_t time_us;
};

/* A null offset gives the position of a new connector. */
MUST_CHECK bool pg_position_read(const struct weir_datum *offset, struct pg_position *out,
                                 struct error *err);
const struct weir_datum *pg_position_offset(const struct pg_position *position,
                                            struct arena *arena);
