/* select.h - a table's rows from a SELECT, for its events. */
#pragma once

#include "mysql/topics/state.h"

struct my_select {
    const struct debezium_table *table;
    struct my_link *link;
    size_t *sources; /* For each column, its place in the result, or SIZE_MAX. */
    struct weir_value *row;
    size_t bytes; /* Read so far. */
};

/* Appends "SELECT columns FROM table". */
void my_select_print(const struct debezium_table *table, struct buffer *out);
/* The result's columns are found by name. The select must be freed even after a failure. */
MUST_CHECK bool my_select_start(struct my_select *select, struct my_link *link,
                                const struct debezium_table *table, const char *statement,
                                struct error *err);
/* Fills `row`, unless the link's is NULL, as it is after the last. It resets the values' arena. */
MUST_CHECK bool my_select_next(struct my_select *select, struct my_values *values,
                               struct error *err);
void my_select_free(struct my_select *select);

/* What signalled snapshots read with. */
struct debezium_reader my_chunk_reader(struct my_task *task);
/* The table as it is now, which the caller frees. NULL on failure. */
struct debezium_table *my_describe_now(struct my_task *task, struct my_name name,
                                       struct error *err);
