/*
 * weir_connector.h - the interface between Weir and its connectors and transforms.
 *
 * It depends on the C library alone. Each of them is a descriptor with an option
 * table. Weir calls the descriptor's functions, and they call back through the host
 * or workspace that they are given. A shared object lists its descriptors in a
 * struct weir_plugin.
 *
 * Sources emit *records* for topics, transforms change them, and sinks take them,
 * in Kafka Connect's data model.
 *
 * A source that reads tables reports *changes*: rows with an operation,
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
 * Compatibility: within one WEIR_ABI_VERSION, enums and the structs that only Weir
 * allocates (hosts and workspaces) may grow at the end. Nothing else changes.
 * Weir keeps loading plugins of every earlier version.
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
    /* The Java exception that Connect would name in a trace or a dead letter: a literal, or NULL.
     */
    const char *exception;
    int64_t retry_after_ms; /* Of a task's retriable error. 0 leaves the pause to Weir. */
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
    WEIR_LIST,    /* struct weir_list, written with commas */
    WEIR_CLASS,   /* const char *, the name of a plugin */
    WEIR_PATH,    /* const char *, a file under allowed.paths, or empty */
    /*
     * struct weir_family: a connector's keys that start with `name`, and that no other row has.
     * The name "${KEY}" takes those that start with an item of the list KEY and a dot, whole.
     */
    WEIR_FAMILY,
};

struct weir_parameter {
    const char *name;
    const char *value;
};

struct weir_family {
    const struct weir_parameter *members; /* Each name lacks the family's. */
    size_t count;
};

struct weir_list {
    const char *const *items; /* NULL if unset. */
    size_t count;
};

struct weir_nullable_int {
    int64_t value;
    bool is_set;
};

enum weir_importance {
    WEIR_IMPORTANCE_MEDIUM,
    WEIR_IMPORTANCE_HIGH,
    WEIR_IMPORTANCE_LOW
};

enum weir_width {
    WEIR_WIDTH_NONE,
    WEIR_WIDTH_SHORT,
    WEIR_WIDTH_MEDIUM,
    WEIR_WIDTH_LONG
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
    bool is_nullable;    /* An INT that fills a struct weir_nullable_int, to tell 0 from unset. */
    bool is_for_records; /* It is refused in a source that only captures tables. */
    const char *const *choices; /* Ends with NULL. */
    const char *doc;
    /*
     * A further test of the value, or NULL. It returns NULL, or a text that says what is
     * wrong and lasts until the thread's next check.
     */
    const char *(*check)(const char *value);

    /* For forms, through Connect's API. An INT shows as the narrowest type that holds `max`. */
    enum weir_importance importance;
    const char *group;
    const char *display_name;
    enum weir_width width;
};

/* Records */

enum weir_datum_type {
    WEIR_DATUM_NULL,
    WEIR_DATUM_BOOLEAN,
    WEIR_DATUM_INT8,
    WEIR_DATUM_INT16,
    WEIR_DATUM_INT32,
    WEIR_DATUM_INT64,
    WEIR_DATUM_FLOAT32,
    WEIR_DATUM_FLOAT64,
    WEIR_DATUM_STRING,
    WEIR_DATUM_BYTES,
    WEIR_DATUM_ARRAY,
    WEIR_DATUM_MAP,
    WEIR_DATUM_STRUCT,
    /* Values of the logical types. No schema has these two as its type. */
    WEIR_DATUM_DECIMAL,
    WEIR_DATUM_INSTANT,
};

/* The names of the logical types' schemas. */
#define WEIR_DECIMAL_NAME "org.apache.kafka.connect.data.Decimal"     /* BYTES, with a "scale" */
#define WEIR_DATE_NAME "org.apache.kafka.connect.data.Date"           /* INT32 */
#define WEIR_TIME_NAME "org.apache.kafka.connect.data.Time"           /* INT32 */
#define WEIR_TIMESTAMP_NAME "org.apache.kafka.connect.data.Timestamp" /* INT64 */

/* Needs no NUL at the end. */
struct weir_bytes {
    const char *data;
    size_t length;
};

/* A value, with or without a schema. A zeroed one is null. What it points to never changes. */
struct weir_datum {
    enum weir_datum_type type;
    int32_t scale; /* Of a DECIMAL. In a MAP it is Weir's own, and a new one has 0. */
    union {
        bool boolean;
        int64_t
            integer; /* Also an INSTANT: a date, time or timestamp, in milliseconds since 1970. */
        double real;
        /* A STRING is UTF-8. A DECIMAL is its unscaled value, in big-endian two's complement. */
        struct weir_bytes bytes;
        struct {
            const struct weir_datum *items;
            size_t count;
        } array;
        struct {
            const struct weir_entry *entries;
            size_t count;
        } map;
        struct {
            const struct weir_datum *fields; /* One for each of the schema's. */
            const struct weir_schema *schema;
        } structure;
    };
};

struct weir_entry {
    struct weir_datum key;
    struct weir_datum value;
};

struct weir_field {
    const char *name;
    const struct weir_schema *schema;
};

struct weir_schema {
    enum weir_datum_type type;
    bool optional;
    bool has_version;
    int32_t version;
    const char *name; /* This and the doc may be NULL. */
    const char *doc;
    struct weir_datum default_value; /* Null if there is none. */
    const struct weir_parameter *parameters;
    size_t parameter_count;
    const struct weir_schema *keys;   /* Of a map. */
    const struct weir_schema *values; /* Of a map or an array. */
    const struct weir_field *fields;
    size_t field_count;
    const void *kept; /* Weir's own. It counts only at the address where Weir put it. */
};

/* Here and in a record, a NULL schema means that the value has none. */
struct weir_header {
    const char *name;
    const struct weir_schema *schema;
    struct weir_datum value;
};

enum {
    WEIR_NONE = -1
};

struct weir_record {
    const char *topic;
    int32_t partition;    /* WEIR_NONE lets the key choose. */
    int64_t offset;       /* WEIR_NONE, except on the way to a sink. */
    int64_t timestamp_ms; /* Or WEIR_NONE. */
    const struct weir_schema *key_schema;
    struct weir_datum key;
    const struct weir_schema *value_schema;
    struct weir_datum value;
    const struct weir_header *headers;
    size_t header_count;
};

/*
 * Memory and schemas for one task's records, on that task's thread. A *batch* is one
 * poll of a source, or one put to a sink. Between batches Weir may drop all that is
 * *kept*, memos included, so only a memo may carry a kept pointer to the next batch.
 */
struct weir_workspace {
    /* Zero-filled. It lasts until the end of the batch. */
    void *(*allocate)(struct weir_workspace *workspace, size_t count, size_t size);
    /* Zero-filled, and kept. */
    void *(*allocate_kept)(struct weir_workspace *workspace, size_t count, size_t size);
    /*
     * The kept schema that equals this one, so equal schemas have one address. It costs
     * nothing for one that is kept already, as all are that reach a transform or a sink.
     */
    const struct weir_schema *(*keep_schema)(struct weir_workspace *workspace,
                                             const struct weir_schema *schema);
    /* A kept slot, NULL at first, for what `owner` works out from the key. */
    void **(*memo)(struct weir_workspace *workspace, const void *owner, const void *key,
                   size_t key_length);
    /* The value as Java's toString prints it, until the end of the batch. */
    struct weir_bytes (*text)(struct weir_workspace *workspace, const struct weir_datum *datum);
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

/*
 * Views can compare text in a collation that is not deterministic only if its locale says how:
 * "fold:letters", "fold:accents" or "fold:case" for the Unicode Collation Algorithm up to that
 * level, or "fold:general" or "fold:swedish" as MySQL has them. With ":pad" after it, spaces at
 * the end do not count. "fold:bytes:pad" ignores only those.
 *
 * They can order text that does not sort by bytes only if a space follows the locale, and then the
 * library, its version and the locale that sort it: "libc:2.36:en_US.UTF-8" or "icu:153.120:en".
 */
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
    WEIR_TRUNCATE,
    WEIR_UPSERT /* The new row replaces any with its identity, which the table must have. */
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

/* What Weir offers a source that reads tables */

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
    /* Fails unless the file is under `allowed.paths`. */
    bool (*check_path)(struct weir_host *host, const char *path, struct weir_error *err);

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

/* What such a source offers Weir */

struct weir_capture {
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

    /* Weir makes these calls one at a time, but while `run` is running. `barrier` may come any
     * time. */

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

/* Tasks */

enum {
    WEIR_RECEIPT_SIZE = 256
};

enum weir_readiness {
    WEIR_READABLE,
    WEIR_WRITABLE
};

struct weir_stored_offset {
    struct weir_datum offset; /* Null if there is none. It lasts until the end of the batch. */
    bool is_from_java;        /* A Java worker stored it, before Weir took over. */
};

/* What Weir offers a task. Each function takes the host itself, on the task's own thread. */
struct weir_task_host {
    const char *connector_name;
    uint32_t task_id; /* From 0. A source's task picks its share of the work by these two. */
    uint32_t task_count;
    struct weir_workspace *workspace;
    int64_t snapshot_rows_per_second; /* The user's limit for a source that captures too, or 0. */
    int stop_descriptor;              /* For poll(2): readable for good once the task is to stop. */

    void (*log)(struct weir_task_host *host, enum weir_log_level level, const char *message);
    /* Says what keeps the task from working for now, for its status. NULL clears it. */
    void (*set_trouble)(struct weir_task_host *host, const struct weir_error *trouble);
    /*
     * open(2), for a path under `allowed.paths`. Returns -1 on failure, with a retriable
     * error if the file is not there.
     */
    int (*open_file)(struct weir_task_host *host, const char *path, int flags,
                     struct weir_error *err);
    /* Fails unless the file, which a library will open, is under `allowed.paths`. */
    bool (*check_path)(struct weir_task_host *host, const char *path, struct weir_error *err);
    /*
     * Waits for the time, or until the descriptor, unless it is -1, is ready. It ends
     * early when Weir wants the task back. Returns whether the descriptor is ready.
     */
    bool (*wait)(struct weir_task_host *host, int descriptor, enum weir_readiness readiness,
                 int timeout_ms);

    /*
     * For sources. A *partition* names something that a source reads, and an *offset* a
     * place in it. Each is a map from strings to booleans, numbers, strings and nulls.
     * A partition with the key "weir" is private: the API resets it, and does not list it.
     */

    bool (*read_offset)(struct weir_task_host *host, const struct weir_datum *partition,
                        struct weir_stored_offset *out, struct weir_error *err);
    /*
     * Sends a record, and may wait for room. The offset is where to resume after it. That
     * and the partition must last until `poll` returns, or both be NULL. False means that
     * the task is ending: return from `poll`, with true.
     */
    bool (*emit)(struct weir_task_host *host, const struct weir_record *record,
                 const struct weir_datum *partition, const struct weir_datum *offset);
    /* Inside `poll`: moves an offset as `emit` does, with no record, even after `emit` failed. */
    void (*note_offset)(struct weir_task_host *host, const struct weir_datum *partition,
                        const struct weir_datum *offset);
    /* Whether this poll's records have come to a few megabytes, so that it should end soon. */
    bool (*is_full)(struct weir_task_host *host);
    /* With transaction.boundary=connector, commits what was emitted once `poll` returns. */
    void (*end_transaction)(struct weir_task_host *host);

    /* For sinks, inside `put` */

    /*
     * Says that the first `count` records need not come again, even if `put` then fails. False
     * means that Weir wants the task back: write no more, and return true. It keeps the rest.
     */
    bool (*delivered)(struct weir_task_host *host, size_t count);
    /*
     * Gives up on one record, which then follows `errors.tolerance` and goes to the
     * dead-letter topic. False means that the task is ending: return false.
     */
    bool (*reject)(struct weir_task_host *host, size_t index, const struct weir_error *reason);
    /*
     * For a sink that wants no record twice. Call it when all earlier batches are durable,
     * just before writing this one. The receipt is a text that describes the write. After a
     * crash, `was_written` gets it back, and the batch is skipped if it says yes.
     */
    bool (*announce)(struct weir_task_host *host, const char *receipt, struct weir_error *err);
};

/* What every descriptor begins with. */
struct weir_class {
    const char *name;  /* As a Java class, such as "com.example.TickerSourceConnector". */
    const char *alias; /* Another short name, or NULL. The last part of `name` always works. */
    const char *version;
    const struct weir_option *options; /* May be NULL. */
    size_t config_size;                /* Of the struct that the options fill. */
};

/*
 * Each task has a thread, which makes all its calls. A call that fails with a retriable
 * error is made again after a pause, and any other failure ends the task. The config and
 * the host outlive it.
 */
struct weir_source_task {
    const char *class_name;
    bool marks_transactions; /* It calls end_transaction. */

    /* Whether resuming from an offset repeats no record. NULL means that it may. */
    bool (*is_exact)(const void *config);
    /* How many tasks the work divides into, up to `most`. NULL means one. */
    uint32_t (*count)(const void *config, uint32_t most);
    /* Tests an offset that a user wants to set, which is null to clear it. May be NULL. */
    bool (*check_offset)(const void *config, const struct weir_datum *partition,
                         const struct weir_datum *offset, struct weir_error *err);

    /* NULL on failure. */
    void *(*start)(const void *config, struct weir_task_host *host, struct weir_error *err);
    /* Emits one batch. With nothing to emit, it calls `wait` once. */
    bool (*poll)(void *task, struct weir_error *err);
    /* Says, at most once a second, that all records and offsets are durable. May be NULL. */
    void (*committed)(void *task);
    void (*stop)(void *task);
};

/*
 * It has tasks that emit records, or it captures tables, or both. The two share only the
 * config, so that neither a stalled topic nor a failed transform holds up a view.
 */
struct weir_source {
    struct weir_class about;
    const struct weir_source_task *task;
    const struct weir_capture *capture;
    /* Of one with both: whether this config asks for records. See weir_host.is_short_form. */
    bool (*wants_records)(const void *config, bool is_short_form);
};

/* It runs `tasks.max` tasks, as a source runs its own, and they share the partitions. */
struct weir_sink {
    struct weir_class about;
    const char *task_class_name;

    void *(*start)(const void *config, struct weir_task_host *host, struct weir_error *err);
    /* Takes one batch, in order within each partition. A retry brings what was not delivered. */
    bool (*put)(void *task, const struct weir_record *records, size_t count,
                struct weir_error *err);
    /* Makes all that was put durable, so that its offsets can be committed. May be NULL. */
    bool (*flush)(void *task, struct weir_error *err);
    /* See `announce`. It should undo a write that was cut short. May be NULL. */
    bool (*was_written)(void *task, const char *receipt, bool *is_written, struct weir_error *err);
    void (*stop)(void *task);
};

/* Transforms */

enum weir_verdict {
    WEIR_KEEP,
    WEIR_DROP,
    WEIR_FAIL
};

/* Each task opens its own. The config outlives it. */
struct weir_transform {
    struct weir_class about;

    /* Checks the config, with no I/O. NULL on failure. Without it, the config is the transform. */
    void *(*open)(const void *config, struct weir_error *err);
    /* Sets fields of the record, to memory of the workspace or its own, and to kept schemas. */
    enum weir_verdict (*apply)(void *transform, struct weir_record *record,
                               struct weir_workspace *workspace, struct weir_error *err);
    void (*close)(void *transform); /* May be NULL. */
};

/* It says whether a transform applies to a record, and is opened as a transform is. */
struct weir_predicate {
    struct weir_class about;

    void *(*open)(const void *config, struct weir_error *err);
    bool (*test)(void *predicate, const struct weir_record *record);
    void (*close)(void *predicate);
};

/* Plugins */

/* Each list ends with NULL, or is NULL. */
struct weir_plugin {
    uint32_t abi_version; /* WEIR_ABI_VERSION */
    const struct weir_source *const *sources;
    const struct weir_sink *const *sinks;
    const struct weir_transform *const *transforms;
    const struct weir_predicate *const *predicates;
};

/* What a shared object in `plugin.path` defines. */
extern const struct weir_plugin weir_plugin;
