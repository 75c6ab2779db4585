/*
 * history.h - semantic views that start from a warehouse.
 *
 * A running query's outline is computed there too, and its groups come back as a batch table. With
 * a stream, the view is the union of those and the stream's own groups from the cut-over on, and a
 * request merges the two. Views name these tables in ALIAS_SCHEMA.
 *
 * The caller holds the statement lock. Each function passes a model that has no history.
 */
#pragma once

#include "catalog/semantic/outline.h"
#include "catalog/semantic/probe.h"

/* The fact with the offsets that the topic must still have, for a new copy of the stream. */
#define HISTORY_STARTS_FACT "starts"

/* Before the survey: checks the options against FROM, and adds the cut-over to the facts. */
MUST_CHECK bool history_check_definition(struct probe *probe, json_t *facts, struct error *err);
/* After it: the metrics can be merged, and the warehouse takes them. */
MUST_CHECK bool history_check_warehouse(struct probe *probe, json_t *facts, struct error *err);

/*
 * Makes the tables that a query of the semantic view with the id reads, and gives its SELECT. They
 * are released by the next drop of views, unless one reads them by then. NULL on failure.
 */
const char *history_prepare(struct catalog *catalog, const struct model *model, uint32_t id,
                            json_t *facts, const struct outline *outline, struct arena *arena,
                            struct error *err);
