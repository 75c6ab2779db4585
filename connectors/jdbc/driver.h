/*
 * driver.h - one kind of database, on its own client library: its connection and its SQL.
 *
 * A connection keeps no state between transactions, so a pooler may stand in between.
 * Its calls block.
 *
 * Threads: a connection belongs to its task.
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
    JDBC_COLUMN_KIND_COUNT
};

enum jdbc_dialect {
    JDBC_POSTGRES,
    JDBC_MYSQL,
    JDBC_SQLITE
};

enum {
    JDBC_MOST_RESULT_COLUMNS = 4,
    JDBC_CONNECT_SECONDS = 10,
};

struct jdbc_driver {
    enum jdbc_dialect dialect;
    const char *dialect_name; /* Confluent's. */
    char quote;               /* Of names. */
    size_t most_values;       /* In one statement. */
    const char *type_names[JDBC_COLUMN_KIND_COUNT];
    /*
     * Takes a table's schema, or NULL, and its name. It gives a row for each column: its
     * name, its type's, and "TABLE", "PARTITIONED TABLE" or "VIEW".
     */
    const char *columns_query;

    /* The URL and the host outlive the connection. NULL on failure. */
    void *(*open)(const struct jdbc_url *url, struct weir_task_host *host, struct jdbc_error *err);
    bool (*begin)(void *connection, struct jdbc_error *err);
    bool (*execute)(void *connection, const struct jdbc_statement *statement,
                    struct jdbc_error *err);
    /* Appends a string literal, for the places where SQL takes no parameter. */
    void (*append_literal)(void *connection, struct slice text, struct buffer *out);
    void (*close)(void *connection);
};

extern const struct jdbc_driver jdbc_postgres_driver;
extern const struct jdbc_driver jdbc_mysql_driver;
extern const struct jdbc_driver jdbc_sqlite_driver;

/* Always false. `cause` may be NULL. */
PRINTF_LIKE(4, 5)
bool jdbc_fail(struct jdbc_error *err, enum jdbc_fault fault, const char *cause, const char *format,
               ...);
/* By the class of an SQLSTATE. */
enum jdbc_fault jdbc_fault_of_state(const char *state);
/* Fails unless the file, which a client library will open, is under allowed.paths. */
MUST_CHECK bool jdbc_check_file(struct weir_task_host *host, const char *path,
                                struct jdbc_error *err);
/* Logs each parameter of the URL that is not among the names, which end with NULL. */
void jdbc_warn_of_parameters(struct weir_task_host *host, const struct jdbc_url *url,
                             const char *const *known);
void jdbc_append_name(const struct jdbc_driver *driver, const char *name, struct buffer *out);
