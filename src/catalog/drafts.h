/*
 * drafts.h - plans views against what their names stand for now, and changes nothing.
 *
 * A name is a table that Weir owns, or else a connector's that can be captured, or else a view, or
 * else a stream or table of ksqlDB's dialect. The caller holds the statement lock.
 */
#pragma once

#include "catalog/tables.h"

/* A table or view that a plan reads. */
struct draft_input {
    struct draft_input *next;
    struct plan_table planned;
    /* One of these two says how to make the entry of a table that no view reads yet. */
    const struct known_table *known;
    json_t *record;
    struct table_entry *fresh;
};

/* Set the first two fields, and `estimates` if plans need their tables' sizes. */
struct draft {
    struct catalog *catalog;
    struct arena *arena;
    bool estimates;

    bool has_directory;
    struct table_directory directory;
    struct draft_input *inputs;
    /* Of the last statement that was planned: its names, and its text with its functions'. */
    struct view_binding *bindings;
    size_t binding_count;
    const char *script;
    size_t depth;
};

enum {
    DRAFT_MOST_LEVELS = 100 /* Of views over views. */
};

/* Results stay, in the arena. */
void draft_close(struct draft *draft);

/* Plans a SQL_CREATE_VIEW. NULL on failure. */
const struct plan *draft_plan_view(struct draft *draft, const struct sql_statement *statement,
                                   struct error *err);
/* Plans a view with the bindings that it has. */
const struct plan *draft_replan(struct draft *draft, const struct view_spec *spec,
                                struct error *err);
/* Has later plans take the table or view with the id to have this schema. */
void draft_suppose(struct draft *draft, uint32_t id, const struct table_schema *schema);
const struct table_schema *draft_view_schema(struct draft *draft, const char *name,
                                             const struct plan *plan);

/* Makes entries for the tables that no view reads yet, and adds their records to the batch. */
MUST_CHECK bool draft_claim_tables(struct draft *draft, struct error *err);
/* Starts to feed those tables if the batch was stored, and otherwise frees their entries. */
void draft_settle_tables(struct draft *draft, bool is_stored);
