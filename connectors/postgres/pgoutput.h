/*
 * pgoutput.h - decodes what a walsender sends with the pgoutput plugin, protocol version 1.
 *
 * A pure function of the bytes, which need not be trusted.
 */
#pragma once

#include "base/arena.h"
#include "weir_connector.h"

enum pgoutput_kind {
    PGOUTPUT_KEEPALIVE,
    PGOUTPUT_BEGIN,
    PGOUTPUT_COMMIT,
    PGOUTPUT_RELATION,
    PGOUTPUT_INSERT,
    PGOUTPUT_UPDATE,
    PGOUTPUT_DELETE,
    PGOUTPUT_TRUNCATE,
    PGOUTPUT_TYPE,
    PGOUTPUT_ORIGIN,
    PGOUTPUT_MESSAGE, /* A logical message. */
};

struct pgoutput_column {
    struct slice name;
    uint32_t type;
    int32_t modifier;
    bool is_identity;
};

struct pgoutput_tuple {
    const struct weir_value *values; /* NULL if the message has no such tuple. */
    size_t count;
};

/* Times are the server's, in milliseconds since 1970. */
struct pgoutput_message {
    enum pgoutput_kind kind;
    int64_t sent_ms;
    /*
     * KEEPALIVE: how far the log was read. BEGIN: where its commit record starts. COMMIT and
     * MESSAGE: where the record ends. ORIGIN: where it committed there.
     */
    uint64_t lsn;
    /* Where it was logged. Among a transaction's rows it never falls, but rows may share one. */
    uint64_t record_lsn;
    int64_t committed_us;
    bool wants_reply;     /* KEEPALIVE */
    int64_t committed_ms; /* BEGIN, COMMIT */
    uint32_t xid;         /* BEGIN */

    uint32_t relation;     /* RELATION, INSERT, UPDATE, DELETE */
    char replica_identity; /* RELATION, as in pg_class */
    const struct pgoutput_column *columns;
    size_t column_count;
    bool has_only_identity; /* The old row's other columns read as null. */
    struct pgoutput_tuple old_row;
    struct pgoutput_tuple new_row;

    /* A NUL follows each of these two. */
    struct slice schema;  /* RELATION */
    struct slice name;    /* RELATION, ORIGIN. A MESSAGE's prefix. */
    struct slice content; /* MESSAGE */
    bool is_transactional;

    const uint32_t *truncated;
    size_t truncated_count;
};

/* Whether it says nothing about rows or transactions. */
static inline bool pgoutput_is_remark(const struct pgoutput_message *message)
{
    return message->kind >= PGOUTPUT_TYPE;
}

/* Decodes one CopyData message. The result points into `bytes` and `arena`. */
MUST_CHECK bool pgoutput_decode(struct slice bytes, struct arena *arena,
                                struct pgoutput_message *out);

enum {
    PGOUTPUT_STATUS_BYTES = 34
};

/* The client's status update. A `flushed` of 0 confirms nothing. */
void pgoutput_encode_status(uint64_t received, uint64_t flushed, int64_t now_ms, bool wants_reply,
                            char out[PGOUTPUT_STATUS_BYTES]);
