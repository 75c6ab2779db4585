/*
 * functions.h - what CREATE FUNCTION has defined. The caller holds the statement lock.
 *
 * A view's stored statement is a script: the view, and then each function that it calls. So it is
 * planned again from that alone, and the script says which functions it depends on.
 */
#pragma once

#include "catalog/execution.h"

/* A copy of a view's statement that can call the catalog's functions. */
const struct sql_statement *functions_offer(const struct catalog *catalog,
                                            const struct sql_statement *view, struct arena *arena);
/* The script to store for such a copy, once it has been planned. */
const char *functions_script(const struct sql_statement *view, struct arena *arena);

MUST_CHECK bool functions_load(struct catalog *catalog, uint32_t id, json_t *record,
                               struct error *err);
void functions_close(struct catalog *catalog);

/* Adds these, and those of plugins, to the list of SHOW FUNCTIONS. */
void functions_list(const struct catalog *catalog, json_t *list);
statement_runner run_create_function, run_drop_function;
