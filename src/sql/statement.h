/*
 * statement.h - parsed statements.
 *
 * A statement's first words pick its dialect. Names keep their spelling, and whoever
 * uses one folds it. Everything lives in the arena given to sql_parse.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct sql_expr;
struct sql_edit;
struct sql_library;
struct sql_query;
struct sql_routine;
struct sql_semantic;
struct sql_stream_query;
struct sql_type;

/* Both count from 1. A column is a character. */
struct sql_position {
    int line;
    int column;
};

struct sql_name {
    const char *text; /* Without its quotes. */
    bool quoted;
    struct sql_position position;
};

/* One to three names joined by dots. */
struct sql_path {
    struct sql_name parts[3];
    size_t count;
};

/* An entry of WITH (...). A key written as a string counts as quoted. */
struct sql_property {
    struct sql_name key;
    const char *value; /* A string, number or boolean, as text. */
};

/* Where a stream's or table's column is in a record. */
enum sql_column_role {
    SQL_VALUE_COLUMN,
    SQL_KEY_COLUMN,
    SQL_PRIMARY_KEY_COLUMN,
    SQL_HEADER_COLUMN,
};

struct sql_column_definition {
    struct sql_name name;
    const struct sql_type *type;
    bool not_null;
    enum sql_column_role role;
    const char *header_key;   /* Of HEADER('key'). NULL for HEADERS. */
    const char *default_text; /* Of its DEFAULT expression, or NULL. */
};

enum sql_statement_kind {
    SQL_CREATE_CONNECTOR,       /* CREATE SOURCE|SINK CONNECTOR [IF NOT EXISTS] name WITH (...) */
    SQL_DROP_CONNECTOR,         /* DROP CONNECTOR [IF EXISTS] name */
    SQL_SHOW_CONNECTORS,        /* SHOW|LIST [SOURCE|SINK] CONNECTORS */
    SQL_SHOW_CONNECTOR_PLUGINS, /* SHOW|LIST CONNECTOR PLUGINS */
    SQL_DESCRIBE_CONNECTOR,     /* DESCRIBE CONNECTOR name */
    SQL_CREATE_FUNCTION,        /* CREATE [OR REPLACE] FUNCTION name (parameters) RETURNS ... */
    SQL_DROP_FUNCTION,          /* DROP FUNCTION [IF EXISTS] name [(parameters)] [CASCADE] */
    /* CREATE [OR REPLACE] MATERIALIZED VIEW [IF NOT EXISTS] name AS query [PRIMARY KEY (...)] */
    SQL_CREATE_VIEW,
    SQL_DROP_VIEW,   /* DROP MATERIALIZED VIEW [IF EXISTS] name */
    SQL_SHOW_VIEWS,  /* SHOW|LIST [MATERIALIZED] VIEWS */
    SQL_SHOW_TABLES, /* SHOW|LIST TABLES [EXTENDED], or DESCRIBE TABLES [EXTENDED] */
    SQL_DESCRIBE,    /* DESCRIBE [TABLE | [MATERIALIZED] VIEW] path [EXTENDED] */
    /* CREATE [OR REPLACE] [SOURCE] TABLE ..., with no WITH or on a topic of Debezium's events */
    SQL_CREATE_TABLE,
    SQL_DROP_TABLE, /* DROP TABLE [IF EXISTS] name [DELETE TOPIC] */

    /* These five are about a table that Weir owns. See edit_syntax.h. */
    SQL_INSERT_ROWS,
    SQL_UPDATE,
    SQL_DELETE,
    SQL_TRUNCATE,
    SQL_ALTER_TABLE,
    SQL_CREATE_INDEX, /* CREATE INDEX [IF NOT EXISTS] [name] ON view (columns) */
    SQL_DROP_INDEX,   /* DROP INDEX [IF EXISTS] name */
    SQL_EXPLAIN_VIEW, /* EXPLAIN explained, a SQL_CREATE_VIEW, which for a bare query has no name */
    SQL_VERIFY,       /* VERIFY MATERIALIZED VIEW name */

    SQL_CREATE_SEMANTIC,   /* CREATE [OR REPLACE] SEMANTIC VIEW ... See semantic_syntax.h. */
    SQL_DROP_SEMANTIC,     /* DROP SEMANTIC VIEW [IF EXISTS] name */
    SQL_SHOW_SEMANTIC,     /* SHOW|LIST SEMANTIC VIEWS */
    SQL_DESCRIBE_SEMANTIC, /* DESCRIBE SEMANTIC VIEW name */

    /* The rest are in ksqlDB's dialect. */

    /* CREATE [OR REPLACE] [SOURCE] STREAM|TABLE [IF NOT EXISTS] name [(columns)] WITH (...) */
    SQL_CREATE_SOURCE,
    /* CREATE [OR REPLACE] STREAM|TABLE [IF NOT EXISTS] name [WITH (...)] AS query */
    SQL_CREATE_AS,
    SQL_INSERT_QUERY,      /* INSERT INTO name [WITH (...)] query */
    SQL_INSERT_VALUES,     /* INSERT INTO name [(columns)] VALUES (values) */
    SQL_DROP_STREAM,       /* DROP STREAM [IF EXISTS] name [DELETE TOPIC] */
    SQL_ALTER_SOURCE,      /* ALTER STREAM|TABLE name ADD [COLUMN] column, ... */
    SQL_CREATE_TYPE,       /* CREATE TYPE [IF NOT EXISTS] name AS type */
    SQL_DROP_TYPE,         /* DROP TYPE [IF EXISTS] name */
    SQL_TERMINATE,         /* TERMINATE name|ALL. For ALL the name has no parts. */
    SQL_PAUSE,             /* PAUSE name|ALL */
    SQL_RESUME,            /* RESUME name|ALL */
    SQL_ALTER_SYSTEM,      /* ALTER SYSTEM 'name' = 'value' */
    SQL_SET,               /* SET 'name' = 'value' */
    SQL_UNSET,             /* UNSET 'name' */
    SQL_DEFINE,            /* DEFINE name = 'value' */
    SQL_UNDEFINE,          /* UNDEFINE name */
    SQL_SHOW_STREAMS,      /* SHOW|LIST STREAMS [EXTENDED], or DESCRIBE STREAMS [EXTENDED] */
    SQL_SHOW_QUERIES,      /* SHOW|LIST QUERIES [EXTENDED] */
    SQL_SHOW_TOPICS,       /* SHOW|LIST [ALL] TOPICS [EXTENDED] */
    SQL_SHOW_PROPERTIES,   /* SHOW|LIST PROPERTIES */
    SQL_SHOW_FUNCTIONS,    /* SHOW|LIST FUNCTIONS */
    SQL_SHOW_TYPES,        /* SHOW|LIST TYPES */
    SQL_SHOW_VARIABLES,    /* SHOW|LIST VARIABLES */
    SQL_DESCRIBE_FUNCTION, /* DESCRIBE FUNCTION name */
    SQL_EXPLAIN,           /* EXPLAIN explained|name */
    SQL_ASSERT_TOPIC,      /* ASSERT [NOT EXISTS] TOPIC name [WITH (...)] [TIMEOUT n unit] */
    SQL_ASSERT_SCHEMA,     /* ASSERT [NOT EXISTS] SCHEMA [SUBJECT name] [ID n] [TIMEOUT n unit] */
    SQL_SELECT,            /* query */
    SQL_PRINT,             /* PRINT name [FROM BEGINNING] [INTERVAL n] [LIMIT n] */
    SQL_STATEMENT_KIND_COUNT,
};

enum sql_connector_kind {
    SQL_ANY_CONNECTOR,
    SQL_SOURCE_CONNECTOR,
    SQL_SINK_CONNECTOR
};
enum sql_relation_kind {
    SQL_ANY_RELATION,
    SQL_TABLE_RELATION,
    SQL_VIEW_RELATION,
    SQL_STREAM_RELATION
};

struct sql_statement {
    enum sql_statement_kind kind;
    const char *text; /* From its first token to its last, without the semicolon. */
    struct sql_position position;
    struct sql_path name; /* Only SQL_DESCRIBE has more than one part. */
    bool if_exists;
    bool if_not_exists;
    bool or_replace;
    bool deletes_topic;
    bool cascades;
    enum sql_connector_kind connector_kind;
    enum sql_relation_kind relation_kind;

    const struct sql_property *properties;
    size_t property_count;

    const struct sql_routine *routine;
    struct sql_library *library; /* Of a view, from routines_offer. Or NULL. */

    const struct sql_column_definition *columns;
    size_t column_count;
    const struct sql_query *query;
    const struct sql_name *primary_key;
    size_t primary_key_count;
    /*
     * A view's query and key, a table's columns and properties, or ALTER TABLE's changes, as tokens
     * with single spaces between them and unquoted words in lower case: the same however it was
     * laid out.
     */
    const char *definition;
    const struct sql_edit *edit;
    const struct sql_semantic *semantic;
    /*
     * INSERT, ALTER TABLE and EXPLAIN are read in both dialects, since only the catalog knows which
     * is meant. The statement is ksqlDB's if it parses so. One of these two gives the other
     * reading.
     */
    const struct sql_statement *twin;
    const struct error *twin_error;

    bool is_source;   /* CREATE SOURCE ... */
    bool is_extended; /* ... EXTENDED */
    bool describes;   /* A list gives descriptions, and not summaries. */
    bool shows_all;
    bool from_beginning;
    bool asserts_absence;
    const struct sql_stream_query *stream_query;
    const struct sql_expr *const *values;
    size_t value_count;
    const struct sql_type *type;
    const char *value;
    const struct sql_statement *explained;
    int64_t interval; /* These four are negative if they were left out. */
    int64_t limit;
    int64_t schema_id;
    int64_t timeout_ms;
};

/* What ${name} stands for. Names match without regard to case. */
struct sql_variable {
    const char *name;
    const char *value;
};

struct sql_script {
    const struct sql_statement *statements;
    size_t count;
};

/*
 * Parses statements separated by semicolons; the last may lack one. An error has
 * a position and a hint, and never quotes a string, which may be a secret.
 */
MUST_CHECK bool sql_parse(struct slice text, struct arena *arena, struct sql_script *out,
                          struct error *err);
/* The same, with variables that are defined before the first statement. */
MUST_CHECK bool sql_parse_with(struct slice text, const struct sql_variable *variables,
                               size_t variable_count, struct arena *arena, struct sql_script *out,
                               struct error *err);

/* The name as it is if quoted, and otherwise in ASCII lower or upper case. */
const char *sql_name_lower(const struct sql_name *name, struct arena *arena);
const char *sql_name_upper(const struct sql_name *name, struct arena *arena);

static inline void sql_locate(struct error *err, struct sql_position position)
{
    err->line = position.line;
    err->column = position.column;
}
