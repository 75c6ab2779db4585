/*
 * view_records.h - a view's rows as Connect's records, in Debezium's default types.
 *
 * Threads: the task's.
 */
#pragma once

#include "data/schema.h"
#include "weir_connector.h"

/* The schemas of some columns. They are kept ones, so they last for the batch. */
struct row_form {
    const struct weir_schema *schema;
    const struct column *columns;
    size_t count;
};

/* With no columns, a key has one field that holds the topic. */
struct row_form row_form_make(const struct column *columns, size_t count, const char *topic,
                              bool is_key, struct weir_workspace *workspace);

/*
 * Makes a struct of a row in the encoding of data/row.h, whose bytes must last for the batch. It
 * fails for a value that Connect's type cannot hold, such as a numeric NaN.
 */
MUST_CHECK bool row_form_read(const struct row_form *form, struct slice row, const char *topic,
                              struct weir_workspace *workspace, struct weir_datum *out,
                              struct weir_error *err);
