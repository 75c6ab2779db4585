/*
 * layout.h - the columns of a table that Weir owns, and how its rows are stored.
 *
 * Nothing can load these rows again, so all of this is part of the storage format. Each column has
 * a slot, which is never used again. A stored row is a value for each slot that existed when it was
 * written, in the encoding of data/row.h. So ALTER TABLE rewrites no row.
 *
 * The catalog's record has "definition", "version", "schema" (schema_encode, in a bytea's text),
 * "slots" (how many there have been), and "columns". Each of those has "slot", "default" (SQL, or
 * null) and "missing" (the value of a row that lacks the slot, encoded, in a bytea's text). Once
 * the table has been altered, "alterations" has how often each ALTER TABLE has run, by its
 * definition.
 */
#pragma once

#include <jansson.h>

#include "data/schema.h"
#include "data/value.h"
#include "sql/statement.h"

#define OWN_TABLE_KIND "own_table"

struct own_column {
    size_t slot;
    const char *default_text;
    struct value missing;
};

struct own_layout {
    struct table_schema schema;
    struct own_column *columns;
    size_t slot_count;
    int64_t version;        /* Each ALTER TABLE adds one. */
    const char *definition; /* Of its CREATE TABLE. */
};

/* Results are in `arena`, and may point into the arguments. */
MUST_CHECK bool own_layout_declare(const struct sql_statement *statement, struct arena *arena,
                                   struct own_layout *out, struct error *err);
MUST_CHECK bool own_layout_alter(struct own_layout *layout, const struct sql_statement *statement,
                                 bool has_rows, struct arena *arena, struct error *err);
MUST_CHECK bool own_layout_read(json_t *record, struct arena *arena, struct own_layout *out,
                                struct error *err);
/* Whether they have the same columns, defaults and key, however they came by them. */
bool own_layout_is_like(const struct own_layout *first, const struct own_layout *second);
/* A new record, without "alterations". */
json_t *own_layout_record(const struct own_layout *layout);

/* Fails, at the name's position, if there is no such column. */
MUST_CHECK bool own_layout_find(const struct own_layout *layout, const struct sql_name *name,
                                struct arena *arena, size_t *out, struct error *err);

void own_layout_encode(const struct own_layout *layout, const struct value *row,
                       struct buffer *out);
/* The values point into `stored`. False if that is damaged. */
MUST_CHECK bool own_layout_decode(const struct own_layout *layout, struct slice stored,
                                  struct value *row);
