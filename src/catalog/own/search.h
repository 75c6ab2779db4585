/* search.h - the parts of an owned table's key order that can hold the rows which meet a WHERE. */
#pragma once

#include "cache/key_ranges.h"
#include "catalog/own/formula.h"
#include "catalog/own/tables.h"

/*
 * The ranges may also hold rows that fail the condition, which must have been bound in the scope.
 * They are in the scope's arena.
 */
struct key_ranges search_ranges(const struct own_table *table, const struct formula_scope *scope,
                                const struct sql_expr *condition);
