/* routines.h - functions that CREATE FUNCTION defines. The binder writes them into each view. */
#pragma once

#include "sql/routine.h"

/* A copy of a view's statement that can call the functions. Planning marks those that it does. */
const struct sql_statement *routines_offer(const struct sql_statement *view,
                                           const struct sql_statement *functions, size_t count,
                                           struct arena *arena);
/* The same for a view's stored text: its statement, and then the functions that it calls. */
const struct sql_statement *routines_read_view(const char *stored, struct arena *arena,
                                               struct error *err);

/* These take CREATE FUNCTION or DROP FUNCTION. Failure is NULL or false, with a position. */
const char *routine_name(const struct sql_statement *function, struct arena *arena);
/* The name and the parameters' types, the same however those were spelt. */
const char *routine_signature(const struct sql_statement *function, struct arena *arena,
                              struct error *err);
/* Refuses a function that no call could reach, and parameters that share a name. */
MUST_CHECK bool routine_check_name(const struct sql_statement *function, struct arena *arena,
                                   struct error *err);
/* A view that calls it with NULLs. */
const struct sql_statement *routine_probe(const struct sql_statement *function, struct arena *arena,
                                          struct error *err);
