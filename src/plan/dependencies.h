/*
 * dependencies.h - which columns of a relation determine which others.
 *
 * Take any two rows at one commit. Given columns in which they are equal, with NULL equal to NULL,
 * the tables' keys and the query's equalities tell where else they must be. The answers may fall
 * short, and are never wrong. Parameters count as constants.
 */
#pragma once

#include "plan/relation.h"

/* Whether no two rows are equal in all the expressions. */
bool relation_is_unique(struct planner *planner, const struct relation *relation,
                        struct exprs exprs);
/*
 * Finds which of `outputs` name a row, by the rules of docs/sql.md, and gives their places. False
 * if none do.
 */
bool relation_find_key(struct planner *planner, const struct relation *relation,
                       struct exprs outputs, struct column_list *out);
/* The same among all the relation's columns. */
bool relation_key_columns(struct planner *planner, const struct relation *relation,
                          struct exprs *out);
/* The number of a column, also under a cast that keeps values apart. Otherwise NO_INDEX. */
size_t expr_plain_column(const struct expr *expr);
