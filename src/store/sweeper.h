/*
 * sweeper.h - compacts ranges in which many keys were deleted.
 *
 * A scan steps over each deleted key until RocksDB happens to rewrite its file, which a quiet
 * store never does. A range is swept once what was deleted is a fair part of it, so the work
 * follows the deletions. Before a small sweep, the thread rests for three times as long as it last
 * worked.
 *
 * Threads: any.
 */
#pragma once

#include <rocksdb/c.h>

#include "store/deletions.h"

struct sweeper *sweeper_start(rocksdb_t *database, rocksdb_column_family_handle_t *family);
void sweeper_note(struct sweeper *sweeper, const struct store_deletions *deletions);
/* For a range that has been deleted whole. A seek that ends beside it steps over all its keys. */
void sweeper_note_drop(struct sweeper *sweeper, struct slice start, struct slice end);
/* Cuts short a compaction that is under way, and frees the sweeper. */
void sweeper_stop(struct sweeper *sweeper);
