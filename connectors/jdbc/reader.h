/*
 * reader.h - the calls of a driver that read: its catalog, and the rows of any query.
 *
 * Values are text, in UTF-8, and times are spelt as ISO 8601 has them. Rows are handed over
 * as they arrive, so a result of any size takes little memory.
 *
 * Threads: one at a time, but for `interrupt`.
 */
#pragma once

#include "jdbc/driver.h"

/* What a column is to Java, where its driver knows it. */
enum jdbc_type {
    JDBC_TYPE_OTHER,
    JDBC_TYPE_BOOLEAN, /* "t" or "1" is true. */
    JDBC_TYPE_INT8,
    JDBC_TYPE_INT16,
    JDBC_TYPE_INT32,
    JDBC_TYPE_INT64,
    JDBC_TYPE_FLOAT32,
    JDBC_TYPE_FLOAT64,
    JDBC_TYPE_MONEY,
    JDBC_TYPE_NUMERIC,
    JDBC_TYPE_DECIMAL,
    JDBC_TYPE_STRING,
    JDBC_TYPE_BYTES,     /* As they are. */
    JDBC_TYPE_HEX_BYTES, /* As PostgreSQL prints them. */
    JDBC_TYPE_BITS,      /* Zeros and ones. */
    JDBC_TYPE_YEAR,
    JDBC_TYPE_DATE,
    JDBC_TYPE_TIME,
    JDBC_TYPE_TIMESTAMP,
    JDBC_TYPE_UTC_TIMESTAMP, /* It is in UTC, whether or not it says so. */
};

struct jdbc_field {
    const char *name;
    enum jdbc_type type;
    int32_t precision; /* 0 if it has none. */
    int32_t scale;
    bool not_null;
    bool counts_up;             /* The database numbers its rows. */
    size_t key_place;           /* In its table's primary key, from 1. 0 if it is not in it. */
    struct weir_type view_type; /* The nearest of PostgreSQL's. */
};

struct jdbc_result {
    struct jdbc_field *fields;
    size_t count;
    const struct weir_collation *collation; /* The database's default. May be NULL. */
};

struct jdbc_table {
    const char *catalog; /* This and the schema are empty where the database has none. */
    const char *schema;
    const char *name;
    const char *type; /* As JDBC names it: "TABLE", "VIEW" and so on. */
};

enum jdbc_isolation {
    JDBC_ISOLATION_DEFAULT,
    JDBC_READ_UNCOMMITTED,
    JDBC_READ_COMMITTED,
    JDBC_REPEATABLE_READ,
    JDBC_SERIALIZABLE,
};

struct jdbc_consumer {
    /* The row lasts for the call. False ends the query, and its connection must be closed. */
    bool (*take)(struct jdbc_consumer *consumer, const struct weir_value *row, size_t width);
};

/* A small result, kept whole. A NULL is an empty text. */
struct jdbc_texts {
    struct jdbc_consumer consumer;
    struct arena *arena;
    const char ***rows;
    size_t count;
};

struct jdbc_reader {
    int socket_timeout_unit_ms; /* Of the URL's socketTimeout, if the link is to enforce it. */
    const char *clock_query;    /* It gives the time in UTC. With NULL, Weir's clock does. */

    /* The driver's `end` ends the transaction. The other calls come inside it. */
    bool (*begin)(void *connection, enum jdbc_isolation isolation, struct jdbc_error *err);
    /* Gives a row with the fields of a jdbc_table for each that is not the system's. */
    bool (*list_tables)(void *connection, struct jdbc_consumer *consumer, struct jdbc_error *err);
    /* The columns of a query, in `arena`. `table` is the one that it reads whole, or NULL. */
    bool (*describe)(void *connection, const char *query, const struct jdbc_table *table,
                     struct arena *arena, struct jdbc_result *out, struct jdbc_error *err);
    bool (*read)(void *connection, const char *query, struct jdbc_consumer *consumer,
                 struct jdbc_error *err);
    /* From any thread: makes the call under way fail soon. The connection must then be closed. */
    void (*interrupt)(void *connection);
};

struct jdbc_table jdbc_table_copy(const struct jdbc_table *table, struct arena *arena);

/* For drivers */

struct jdbc_texts jdbc_texts_in(struct arena *arena);
/* `names` has the key's columns, in order. With one missing from the result, none is marked. */
void jdbc_mark_key(struct jdbc_result *result, const struct jdbc_texts *names);
/* Sets the view's type from the field's, its precision and its scale. */
void jdbc_choose_view_type(struct jdbc_field *field);
/* Its name in SQL. */
const char *jdbc_isolation_name(enum jdbc_isolation isolation);
/* Always false: the error of a query that its consumer ended. */
bool jdbc_fail_as_ended(struct jdbc_error *err);
