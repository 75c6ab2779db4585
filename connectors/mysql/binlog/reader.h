/*
 * reader.h - the log as committed transactions of rows and statements, from either server.
 *
 * It undoes compression, and holds an XA transaction's rows until it commits. If that was
 * prepared before reading began, it goes back for it.
 *
 * Threads: one at a time.
 */
#pragma once

#include "mysql/binlog/dump.h"
#include "mysql/binlog/prepared.h"
#include "mysql/binlog/rows.h"
#include "mysql/charsets.h"
#include "mysql/ddl/statement.h"

enum my_item {
    MY_ITEM_NONE,      /* Wait for my_reader_descriptor. */
    MY_ITEM_FAILED,    /* With ERROR_NOT_FOUND if the log no longer has the place. */
    MY_ITEM_FILE,      /* The reader has come to a file, which was made at `file_created`. */
    MY_ITEM_ROWS,      /* See `rows`. */
    MY_ITEM_STATEMENT, /* See `statement`. */
    MY_ITEM_LOST,      /* Rows changed here that the log does not show. See `loss`. */
    MY_ITEM_END,       /* Of a transaction, or of an event between them. `point` has moved. */
};

struct my_transaction {
    bool is_open;
    bool is_rolled_back; /* Though it is in the log, because part of it could not be. */
    struct my_opening opening;
    uint32_t thread;       /* Or 0. */
    uint64_t begin_offset; /* Of its BEGIN, which on MySQL follows the GTID. */
    uint64_t event_index;  /* Of the present event, counted from there. */
    bool has_query;
    struct buffer query; /* That made the present rows, if the server logs it. */
};

struct my_reader {
    /* After the last whole transaction, which is the start of the open one. */
    struct my_point point;
    struct my_transaction transaction;
    struct my_event event; /* The present one. */
    uint64_t event_offset;
    uint32_t file_created;
    struct my_rows rows;
    struct my_statement statement;
    struct slice statement_text;
    const char *loss;
    bool ended_transaction; /* Of MY_ITEM_END. */

    /* The rest is the reader's own. */
    const struct my_server *server;
    struct my_dump_request request;
    struct my_dump *dump;
    struct my_position cursor; /* After the last event that was received. */
    bool has_checksums;
    bool has_begun;
    bool ends_next;
    struct my_table_maps maps;
    struct my_payload payload;
    struct my_prepared *preparing;
    struct my_prepared *prepared;
    struct my_prepared *committing;
    struct my_position oldest; /* Of the log. */
    uint64_t rewound_to;       /* The rank from which it knows every PREPARE. */
    bool is_rewinding;
    struct my_charsets charsets;
    struct arena arena;
    struct buffer scratch;
};

/*
 * Starts, or starts again, at `point`, which the caller has set. With `by_gtids` the server
 * finds the position. The server must outlive the reader.
 */
MUST_CHECK bool my_reader_start(struct my_reader *reader, const struct my_server *server,
                                struct my_link *link, uint32_t server_id, bool by_gtids,
                                struct error *err);
/* Keeps `point`. */
void my_reader_stop(struct my_reader *reader);
void my_reader_free(struct my_reader *reader);

/* It never waits. What it gives lasts until the next call. */
enum my_item my_reader_next(struct my_reader *reader, struct error *err);
int my_reader_descriptor(const struct my_reader *reader);
