/*
 * weir_connector.h - the interface between Weir and a connector.
 *
 * It depends on the C library alone. A connector is a descriptor (struct
 * weir_source) with an option table. Weir calls the descriptor's functions, and
 * the connector calls back through struct weir_host.
 *
 * A connector that reads tables reports *changes*: rows with an operation,
 * between begin and commit marks, in the database's commit order. It reports a
 * table's existing rows by a *load*:
 *
 *     load_begin    From here the table is not current. Weir sets its changes aside.
 *                   Then choose a position S, after every transaction reported so far.
 *     load_row ...  The table as it was at S, while the stream of changes goes on.
 *     load_end      Once the stream has passed S. Weir replaces its copy, and applies
 *                   the changes that it set aside whose order is S or later.
 *
 * A second load_begin discards an unfinished load. The same steps repair anything
 * that the stream cannot describe, such as a schema change or a lost position.
 *
 * Compatibility: within one WEIR_ABI_VERSION, structs and enums only grow at the end.
 * Ownership: unless it says otherwise, a call borrows its arguments until it returns.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WEIR_ABI_VERSION 1

/* Errors */

enum {
    WEIR_ERROR_TEXT_SIZE = 1024
};

/* The message is one lower-case line. The cause and hint are sentences. None holds a secret. */
struct weir_error {
    bool retriable; /* The cause may pass by itself, as when the database is down. */
    char message[WEIR_ERROR_TEXT_SIZE];
    char cause[WEIR_ERROR_TEXT_SIZE];
    char hint[WEIR_ERROR_TEXT_SIZE];
};

/* Options */

/* The comments give the type of the field that an option fills. */
enum weir_option_type {
    WEIR_STRING,  /* const char *, NULL if unset */
    WEIR_SECRET,  /* const char *, never shown */
    WEIR_URL,     /* const char *, shown without its password */
    WEIR_CHOICE,  /* const char *, one of `choices` */
    WEIR_INT,     /* int64_t, from `min` to `max` */
    WEIR_SIZE,    /* int64_t, bytes from `min` to `max`, written with a unit */
    WEIR_BOOLEAN, /* bool */
    WEIR_REFUSED, /* No field. Setting it is an error, and `doc` says why. */
};

/* A table of options ends with a zeroed entry. */
struct weir_option {
    const char *name;
    enum weir_option_type type;
    size_t offset; /* Of the field in the config struct. */
    bool required;
    const char *default_value;
    int64_t min;
    int64_t max;
    const char *const *choices; /* Ends with NULL. */
    const char *doc;
};

/* Tables */

/* PostgreSQL's types. Another database's columns take the nearest. */
enum weir_type_id {
    WEIR_TYPE_BOOLEAN = 1,
    WEIR_TYPE_SMALLINT,
    WEIR_TYPE_INTEGER,
    WEIR_TYPE_BIGINT,
    WEIR_TYPE_REAL,
    WEIR_TYPE_DOUBLE,
    WEIR_TYPE_NUMERIC,
    WEIR_TYPE_TEXT,
    WEIR_TYPE_VARCHAR,
    WEIR_TYPE_CHAR,
    WEIR_TYPE_BYTEA,
    WEIR_TYPE_DATE,
    WEIR_TYPE_TIME,
    WEIR_TYPE_TIMETZ,
    WEIR_TYPE_TIMESTAMP,
    WEIR_TYPE_TIMESTAMPTZ,
    WEIR_TYPE_INTERVAL,
    WEIR_TYPE_UUID,
    WEIR_TYPE_JSON,
    WEIR_TYPE_JSONB,
    WEIR_TYPE_ENUM,
    WEIR_TYPE_ARRAY,
    WEIR_TYPE_OTHER, /* Carried as text. */
};

enum weir_case_rule {
    WEIR_CASE_ASCII,  /* Only A to Z have a case. */
    WEIR_CASE_SIMPLE, /* Unicode, one character to one, as the C library maps it. */
    WEIR_CASE_ICU,    /* ICU's full mapping for the locale. */
};

struct weir_collation {
    const char *name;
    const char *locale;
    bool sorts_by_bytes;
    bool deterministic; /* Only texts with the same bytes are equal. */
    enum weir_case_rule case_rule;
};

struct weir_type {
    enum weir_type_id id;
    bool has_modifier;
    int32_t precision; /* Digits of a numeric, characters of a text, fractional digits of a time. */
    int32_t scale;
    const char *name;                /* Of an enum, or of WEIR_TYPE_OTHER. */
    const struct weir_type *element; /* Of an array. */
    char delimiter;                  /* Of an array, in its text. */
    const char *const *labels;       /* Of an enum, in sort order. */
    size_t label_count;
    const struct weir_collation *collation; /* Of text, varchar and char. NULL means "C". */
};

struct weir_column {
    const char *name;
    const struct weir_type *type;
    bool not_null;
    /* If set, a sentence on why the column cannot be captured. Rows hold NULL for it. */
    const char *unavailable;
};

struct weir_table_name {
    const char *database;
    const char *schema;
    const char *name;
};

struct weir_table {
    struct weir_table_name name;
    const struct weir_column *columns;
    size_t column_count;
    /*
     * The columns by which changes name a row. They are unique after every change.
     * With none the table is a multiset, and each old row must be given whole.
     */
    const size_t *identity;
    size_t identity_count;
    const size_t *primary_key; /* Unique at every commit. */
    size_t primary_key_count;
    const struct weir_collation *collation; /* The database's default. */
};

enum weir_value_kind {
    WEIR_VALUE_NULL,
    WEIR_VALUE_TEXT,      /* PostgreSQL's text for the column's type, in UTF-8. */
    WEIR_VALUE_UNCHANGED, /* In an update's new row: the column keeps its old value. */
};

struct weir_value {
    enum weir_value_kind kind;
    const char *data; /* Needs no NUL at the end. */
    size_t length;
};

enum weir_operation {
    WEIR_INSERT,
    WEIR_UPDATE,
    WEIR_DELETE,
    WEIR_TRUNCATE
};

/* Each row has one value for each column of the table's latest load. */
struct weir_change {
    enum weir_operation operation;
    uint32_t table;
    /* Only the identity columns matter. An update that keeps them may leave this NULL. */
    const struct weir_value *old_row;
    const struct weir_value *new_row;
};

/* A place in the database's log, between transactions. */
struct weir_position {
    const char *text; /* As the database spells it. Readers see it, and so does the next run. */
    /* Everything committed before this time, by Weir's clock, is behind it. 0 if unknown. */
    int64_t as_of_ms;
};

/* What Weir offers a connector */

enum weir_log_level {
    WEIR_LOG_INFO,
    WEIR_LOG_WARNING,
    WEIR_LOG_ERROR
};

/*
 * Every function takes the host itself. Any thread may call them, but only one
 * may report transactions. A mark or load reported while a transaction is open
 * counts as coming before that transaction.
 *
 * A false result with an error means that Weir could not store what it was given,
 * or that a value does not fit its column's type.
 */
struct weir_host {
    const char *connector_name;
    /* Sixteen hexadecimal digits that no other connector has, here or in any data directory. */
    const char *instance;
    /* The descriptor's alias named the connector, so what it makes in the database is Weir's. */
    bool is_short_form;

    void (*log)(struct weir_host *host, enum weir_log_level level, const char *message);
    /* Logs a warning, and shows it to whoever is creating the connector. */
    void (*warn)(struct weir_host *host, const char *message);
    /* Says what keeps the connector from working, for its status. NULL clears it. */
    void (*set_trouble)(struct weir_host *host, const struct weir_error *trouble);

    /*
     * Small facts that outlive a restart. A value is stored together with whatever
     * was reported before it. NULL removes it. The caller frees what `recall` returns.
     */
    void (*remember)(struct weir_host *host, const char *key, const char *value);
    char *(*recall)(struct weir_host *host, const char *key);
    /* The text of the last position reported, or NULL. The caller frees it. */
    char *(*position)(struct weir_host *host);

    /* `order` grows with commit order. Beginning again discards an open transaction. */
    void (*begin)(struct weir_host *host, uint64_t order);
    bool (*change)(struct weir_host *host, const struct weir_change *change,
                   struct weir_error *err);
    bool (*commit)(struct weir_host *host, const struct weir_position *position,
                   struct weir_error *err);
    /*
     * Says that every transaction before the position has been reported. That
     * answers the barriers up to `ticket`, which is 0 if none was asked for. It
     * comes between transactions, so it too discards an open one.
     */
    void (*progress)(struct weir_host *host, const struct weir_position *position, uint64_t ticket);

    /* Rows that follow, in the load and in changes, have the columns of `description`. */
    void (*load_begin)(struct weir_host *host, uint32_t table, const struct weir_table *description,
                       uint64_t estimated_rows);
    bool (*load_row)(struct weir_host *host, uint32_t table, const struct weir_value *row,
                     struct weir_error *err);
    /* `state` is any text, handed back to add_table in the next run. */
    void (*load_end)(struct weir_host *host, uint32_t table, uint64_t order, const char *state);
    /* Fails the table's views, until a later load ends. */
    void (*table_failed)(struct weir_host *host, uint32_t table, const struct weir_error *reason);

    /*
     * Back-pressure. Each waits for at most `timeout_ms`, and returns whether Weir
     * has room for more transactions, or for more rows of a load. Without room a
     * connector stops reading, but keeps its connections alive.
     */
    bool (*await_stream_room)(struct weir_host *host, int timeout_ms);
    bool (*await_load_room)(struct weir_host *host, int timeout_ms);

    /* Hands what was reported to the cache. Call it before waiting for the database. */
    bool (*flush)(struct weir_host *host, struct weir_error *err);
    /* Flushes, and makes it durable. Call it before telling the database that data is safe. */
    bool (*sync)(struct weir_host *host, struct weir_error *err);
};

/* What a connector offers Weir */

/* Weir makes these calls one at a time, but while `run` is running. `barrier` may come any time. */
struct weir_capture {
    /* Calls `found` for each table that the config selects. */
    bool (*list_tables)(void *connector, void (*found)(void *, const struct weir_table_name *),
                        void *context, struct weir_error *err);
    /* Calls `found` once, with the table as it is now. */
    bool (*describe_table)(void *connector, const struct weir_table_name *name,
                           void (*found)(void *, const struct weir_table *), void *context,
                           struct weir_error *err);
    /* Fails, with the remedy, if the table cannot be captured safely. It changes nothing. */
    bool (*check_table)(void *connector, const struct weir_table_name *name,
                        struct weir_error *err);
    /*
     * Starts capturing a table, without waiting for the database. `state` is from
     * its last load_end, or NULL if it needs a load. An id is never used again.
     */
    void (*add_table)(void *connector, uint32_t table, const struct weir_table_name *name,
                      const char *state);
    /* Stops capturing it. Weir ignores whatever is still reported for the id. */
    void (*remove_table)(void *connector, uint32_t table);
    /*
     * Asks for a `progress` with this ticket or a later one, behind everything that
     * has committed by now, schema changes included. Tickets grow. It must not block.
     */
    void (*barrier)(void *connector, uint64_t ticket);
};

struct weir_source {
    uint32_t abi_version;
    const char *class_name;
    const char *alias; /* A short name for the class, or NULL. */
    const char *version;
    const struct weir_option *options;
    size_t config_size;

    /* Checks the config, with no I/O. Both arguments outlive the connector. NULL on failure. */
    void *(*open)(const void *config, struct weir_host *host, struct weir_error *err);
    /* Once, when the user creates the connector: fails, with the remedy, if it could not work. */
    bool (*create)(void *connector, struct weir_error *err);
    /*
     * Works on a thread of its own until `stop`, and retries whatever may pass.
     * The tables of the previous run have been added by then. False means that it
     * cannot go on.
     */
    bool (*run)(void *connector, struct weir_error *err);
    /* From any thread: makes `run`, and any other call that is waiting, return soon. */
    void (*stop)(void *connector);
    /* When the user drops the connector, after `run`: removes what it made elsewhere. */
    bool (*drop)(void *connector, struct weir_error *err);
    void (*close)(void *connector);

    const struct weir_capture *capture;
};
