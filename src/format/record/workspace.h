/*
 * workspace.h - the memory and schemas of one task's records: Weir's side of weir_workspace.
 *
 * Ownership: a memo's owner must outlive the workspace, or its address may be mistaken.
 * Threads: one at a time.
 */
#pragma once

#include "base/arena.h"
#include "weir_connector.h"

enum {
    WORKSPACE_KEPT_LIMIT = 4 * 1024 * 1024 /* Bytes that stay from one batch to the next. */
};

struct weir_workspace *workspace_create(void);
void workspace_destroy(struct weir_workspace *workspace);

/* Where `allocate` takes its memory from. */
struct arena *workspace_arena(struct weir_workspace *workspace);
/* The bytes that kept schemas, memos and `allocate_kept` take now. */
size_t workspace_kept_size(const struct weir_workspace *workspace);
/* Frees what the batch allocated, and all that is kept if that has grown past its limit. */
void workspace_end_batch(struct weir_workspace *workspace);

/*
 * Makes every schema of a record from a source a kept one, those inside its values too.
 * It costs a few comparisons if they are already.
 */
void workspace_adopt(struct weir_workspace *workspace, struct weir_record *record);
