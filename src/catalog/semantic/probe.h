/*
 * probe.h - plans queries over what a semantic view reads, to learn their types and keys.
 *
 * The caller holds the statement lock. It may wait for a database.
 */
#pragma once

#include "catalog/drafts.h"
#include "catalog/semantic/model.h"
#include "catalog/semantic/warehouse.h"

struct probe {
    const struct model *model;
    struct draft draft;
    struct warehouse warehouse; /* Opened when it is first needed. */
    struct probed_table *tables;
    json_t *stream; /* The record of an additive view's topic table, once it has been named. */
    const char *topic;
};

struct probe probe_open(struct catalog *catalog, const struct model *model, struct arena *arena);
void probe_close(struct probe *probe);

/* Each is NULL on failure. */
const struct plan *probe_plan(struct probe *probe, const struct sql_query *query,
                              struct error *err);
const struct plan *probe_plan_text(struct probe *probe, const char *text, struct error *err);
/* Of a query whose only table, called t, has these columns. It needs no lock. */
const struct plan *probe_plan_over(const struct column *columns, size_t count, const char *text,
                                   struct arena *arena, struct error *err);

/* Whether the name is a stream's. */
bool probe_names_stream(struct catalog *catalog, const struct sql_from *from, struct arena *arena);
