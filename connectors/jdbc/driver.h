/*
 * driver.h - one kind of database, on its own client library: its connection and its SQL.
 *
 * A connection keeps no state between transactions, so a pooler may stand in between.
 * Its calls block. reader.h has those that read, and link.h makes them so that they can be left.
 *
 * Threads: a connection is used by one at a time.
 */
#pragma once

#include "base/buffer.h"
#include "jdbc/url.h"

enum jdbc_fault {
    JDBC_REFUSED,     /* The statement, the login or a setting is wrong. */
    JDBC_UNAVAILABLE, /* The server is out of reach, or the transaction lost a race. */
    JDBC_BAD_ROW,     /* A value or a constraint. */
};

struct jdbc_error {
    enum jdbc_fault fault;
    struct weir_error detail;
};

enum jdbc_value_kind {
    JDBC_NULL,
    JDBC_TEXT,
    JDBC_NUMBER, /* As text too. */
    JDBC_BYTES
};

struct jdbc_value {
    enum jdbc_value_kind kind;
    struct slice bytes; /* A NUL follows. */
};

struct jdbc_statement {
    const char *text;
    const struct jdbc_value *values;
    size_t value_count;
    /* Gets each row of the result, as texts or NULLs. May be NULL. */
    void (*on_row)(void *context, const char *const *row);
    void *context;
    uint64_t *matched_count; /* Unless it is NULL, it gets the rows that an UPDATE found. */
};

enum jdbc_column_kind {
    JDBC_COLUMN_BOOLEAN,
    JDBC_COLUMN_INT8,
    JDBC_COLUMN_INT16,
    JDBC_COLUMN_INT32,
    JDBC_COLUMN_INT64,
    JDBC_COLUMN_FLOAT32,
    JDBC_COLUMN_FLOAT64,
    JDBC_COLUMN_STRING,
    JDBC_COLUMN_BYTES,
    JDBC_COLUMN_DECIMAL,
    JDBC_COLUMN_DATE,
    JDBC_COLUMN_TIME,
    JDBC_COLUMN_TIMESTAMP,
    JDBC_COLUMN_ZONED_TIME,
    JDBC_COLUMN_ZONED_TIMESTAMP,
    JDBC_COLUMN_DURATION,
    JDBC_COLUMN_BITS,
    JDBC_COLUMN_JSON,
    JDBC_COLUMN_UUID,
    JDBC_COLUMN_POINT,
    JDBC_COLUMN_GEOMETRY,
    JDBC_COLUMN_KIND_COUNT
};

enum jdbc_dialect {
    JDBC_POSTGRES,
    JDBC_MYSQL,
    JDBC_SQLITE,
    JDBC_STANDARD /* Any other database. */
};

enum {
    JDBC_MOST_RESULT_COLUMNS = 4,
    JDBC_CONNECT_SECONDS = 10,
};

/* Whoever connects: a task, or a capture. */
struct jdbc_owner {
    void *context;
    bool (*check_path)(void *context, const char *path, struct weir_error *err);
    void (*warn)(void *context, const char *message);
    /* Waits for at most the time, or until the descriptor can be read. False means give up. */
    bool (*wait)(void *context, int descriptor, int timeout_ms);
};

struct jdbc_driver {
    enum jdbc_dialect dialect;
    const char *dialect_name; /* Confluent's. */
    char quote;               /* Of names. */
    size_t most_values;       /* In one statement. */
    const char *type_names[JDBC_COLUMN_KIND_COUNT];
    /* The names of the URL's parameters that it honours, and of those that only tune Java's. */
    const char *const *parameters;
    const char *const *idle_parameters;
    const struct jdbc_reader *reader;

    /* Fails if a parameter's value is wrong, or names a file outside allowed.paths. */
    bool (*check)(const struct jdbc_url *url, const struct jdbc_owner *owner,
                  struct jdbc_error *err);
    /* The URL has passed `check`, and outlives the connection. NULL on failure. */
    void *(*open)(const struct jdbc_url *url, struct jdbc_error *err);
    bool (*begin)(void *connection, struct jdbc_error *err);
    bool (*execute)(void *connection, const struct jdbc_statement *statement,
                    struct jdbc_error *err);
    /*
     * The statement has no text, and two values: a table's schema, or NULL, and its name. It gets
     * a row for each column: its name, its type's, and "TABLE", "PARTITIONED TABLE" or "VIEW".
     */
    bool (*list_columns)(void *connection, struct jdbc_statement statement, struct jdbc_error *err);
    bool (*end)(void *connection, bool commits, struct jdbc_error *err);
    /* Appends a string literal, for the places where SQL takes no parameter. */
    void (*append_literal)(void *connection, struct slice text, struct buffer *out);
    void (*close)(void *connection);
};

extern const struct jdbc_driver jdbc_postgres_driver;
extern const struct jdbc_driver jdbc_mysql_driver;
extern const struct jdbc_driver jdbc_sqlite_driver;
extern const struct jdbc_driver jdbc_odbc_driver;

/* Always false. `cause` may be NULL. */
PRINTF_LIKE(4, 5)
bool jdbc_fail(struct jdbc_error *err, enum jdbc_fault fault, const char *cause, const char *format,
               ...);
/* Always false. Only JDBC_UNAVAILABLE is retriable. */
bool jdbc_export(const struct jdbc_error *cause, struct weir_error *err);
/* By the class of an SQLSTATE. */
enum jdbc_fault jdbc_fault_of_state(const char *state);
/* Fails unless the file, which a client library will open, is under allowed.paths. NULL passes. */
MUST_CHECK bool jdbc_check_file(const struct jdbc_owner *owner, const char *path,
                                struct jdbc_error *err);
struct jdbc_owner jdbc_owner_of_task(struct weir_task_host *host);
void jdbc_append_name(const struct jdbc_driver *driver, const char *name, struct buffer *out);
