/*
 * layout.h - a table's columns and keys, as its CREATE TABLE statement gives them.
 *
 * The log's rows do not say what their columns are called or mean, so every reader needs the
 * layout that the table had when they were written.
 *
 * Ownership: a layout holds all that it points to in its arena.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

enum my_kind {
    MY_UNKNOWN,
    MY_TINYINT,
    MY_SMALLINT,
    MY_MEDIUMINT,
    MY_INT,
    MY_BIGINT,
    MY_FLOAT,
    MY_DOUBLE,
    MY_DECIMAL,
    MY_BIT,
    MY_YEAR,
    MY_DATE,
    MY_TIME,
    MY_DATETIME,
    MY_TIMESTAMP,
    MY_CHAR,
    MY_VARCHAR,
    MY_TEXT,
    MY_ENUM,
    MY_SET,
    MY_BINARY,
    MY_VARBINARY,
    MY_BLOB,
    MY_JSON,
    MY_GEOMETRY,
    MY_VECTOR,
    MY_UUID,
    MY_INET4,
    MY_INET6,
};

enum my_default {
    MY_DEFAULT_NONE, /* Also DEFAULT NULL. */
    MY_DEFAULT_TEXT,
    MY_DEFAULT_NUMBER,
    MY_DEFAULT_BITS, /* Binary digits. */
    MY_DEFAULT_HEX,  /* Hexadecimal digits. */
    MY_DEFAULT_NOW,
    MY_DEFAULT_EXPRESSION,
};

enum {
    MY_UNSET = -1
};

struct my_name {
    const char *database;
    const char *table;
};

struct my_names {
    const char **items;
    size_t count;
};

struct my_column {
    const char *name;
    const char *type_name; /* As it was declared, in capitals: "MEDIUMTEXT", "BOOLEAN". */
    enum my_kind kind;
    int32_t length; /* The numbers in parentheses, or MY_UNSET. */
    int32_t scale;
    bool is_unsigned;
    bool is_zerofill;
    bool not_null;
    bool is_auto_increment;
    bool is_updated_to_now;
    bool is_generated;
    bool is_row_end;     /* Of system versioning. */
    const char *charset; /* These two are set for the kinds from MY_CHAR to MY_SET. */
    const char *collation;
    struct my_names labels;
    enum my_default default_kind;
    struct slice default_text;
    const char *comment; /* Or NULL. */
};

/* A primary or unique key. */
struct my_key {
    const char *name;
    struct my_names columns; /* None if a part is an expression. */
};

enum my_action {
    MY_RESTRICT,
    MY_CASCADE,
    MY_OVERWRITE, /* SET NULL or SET DEFAULT. */
};

struct my_foreign_key {
    struct my_names columns;
    struct my_name parent;
    struct my_names parent_columns;
    enum my_action on_delete;
    enum my_action on_update;
};

struct my_layout {
    struct arena arena;
    struct my_name name;
    struct my_column *columns;
    size_t column_count;
    struct my_key *keys;
    size_t key_count;
    struct my_foreign_key *foreign_keys; /* Only of a CREATE TABLE, and not printed. */
    size_t foreign_key_count;
    const char *charset;
    const char *collation; /* NULL for the charset's default. */
    const char *engine;    /* Or NULL. */
    const char *comment;   /* Or NULL. */
    bool is_versioned;
};

#define MY_PRIMARY "PRIMARY"

static inline bool my_kind_is_text(enum my_kind kind)
{
    return kind >= MY_CHAR && kind <= MY_SET;
}

struct my_layout *my_layout_create(struct my_name name);
void my_layout_free(struct my_layout *layout);

/* Names match in any letter case. Each gives the count if there is none. */
size_t my_layout_find_column(const struct my_layout *layout, const char *name);
size_t my_layout_find_key(const struct my_layout *layout, const char *name);
size_t my_names_find(const struct my_names *names, const char *name);
void my_names_add(struct my_names *names, const char *name, struct arena *arena);

/* Appends the part of a CREATE TABLE statement after the name, which gives the layout again. */
void my_layout_print(const struct my_layout *layout, struct buffer *out);
/* Appends `database`.`table`. */
void my_name_print(struct my_name name, struct buffer *out);
struct my_name my_name_copy(struct my_name name, struct arena *arena);
/* `folds_case` is the server's lower_case_table_names. */
bool my_name_equal(struct my_name left, struct my_name right, bool folds_case);
