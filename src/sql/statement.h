/*
 * statement.h - parsed statements.
 *
 * The parser knows no dialect: names keep their spelling, and whoever uses one
 * folds it. Everything lives in the arena given to sql_parse.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct sql_query;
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

struct sql_column_definition {
    struct sql_name name;
    const struct sql_type *type;
    bool not_null;
};

enum sql_statement_kind {
    SQL_CREATE_CONNECTOR,       /* CREATE SOURCE|SINK CONNECTOR [IF NOT EXISTS] name WITH (...) */
    SQL_DROP_CONNECTOR,         /* DROP CONNECTOR [IF EXISTS] name */
    SQL_SHOW_CONNECTORS,        /* SHOW|LIST [SOURCE|SINK] CONNECTORS */
    SQL_SHOW_CONNECTOR_PLUGINS, /* SHOW|LIST CONNECTOR PLUGINS */
    SQL_DESCRIBE_CONNECTOR,     /* DESCRIBE CONNECTOR name */
    /* CREATE [OR REPLACE] MATERIALIZED VIEW [IF NOT EXISTS] name AS query [PRIMARY KEY (...)] */
    SQL_CREATE_VIEW,
    SQL_DROP_VIEW,   /* DROP MATERIALIZED VIEW [IF EXISTS] name */
    SQL_SHOW_VIEWS,  /* SHOW|LIST [MATERIALIZED] VIEWS */
    SQL_SHOW_TABLES, /* SHOW|LIST TABLES */
    SQL_DESCRIBE,    /* DESCRIBE [TABLE | [MATERIALIZED] VIEW] path [EXTENDED] */
    /* CREATE [OR REPLACE] [SOURCE] TABLE [IF NOT EXISTS] name (columns) [WITH (...)] */
    SQL_CREATE_TABLE,
    SQL_DROP_TABLE, /* DROP TABLE [IF EXISTS] name [DELETE TOPIC] */
};

enum sql_connector_kind {
    SQL_ANY_CONNECTOR,
    SQL_SOURCE_CONNECTOR,
    SQL_SINK_CONNECTOR
};
enum sql_relation_kind {
    SQL_ANY_RELATION,
    SQL_TABLE_RELATION,
    SQL_VIEW_RELATION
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
    enum sql_connector_kind connector_kind;
    enum sql_relation_kind relation_kind;

    const struct sql_property *properties;
    size_t property_count;

    const struct sql_column_definition *columns;
    size_t column_count;
    const struct sql_query *query;
    const struct sql_name *primary_key;
    size_t primary_key_count;
    /*
     * A view's query and key, or a table's columns and properties, as tokens with single spaces
     * between them and unquoted words in lower case: the same however it was laid out.
     */
    const char *definition;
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

/* The name as it is if quoted, and otherwise in ASCII lower or upper case. */
const char *sql_name_lower(const struct sql_name *name, struct arena *arena);
const char *sql_name_upper(const struct sql_name *name, struct arena *arena);

static inline void sql_locate(struct error *err, struct sql_position position)
{
    err->line = position.line;
    err->column = position.column;
}
