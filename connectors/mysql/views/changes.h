/* changes.h - reports what a transaction's rows and statements do to the captured tables. */
#pragma once

#include "mysql/binlog/reader.h"
#include "mysql/views/tables.h"

struct my_changes {
    struct my_tables *tables;
    bool has_begun; /* The host has heard of the open transaction. */
    struct my_values values;
    uint32_t *touched; /* The ids of the tables that it has changed. */
    size_t touched_count;
    size_t touched_capacity;
};

/* Takes MY_ITEM_ROWS, MY_ITEM_STATEMENT or MY_ITEM_LOST. */
void my_changes_take(struct my_changes *changes, struct my_reader *reader, enum my_item item);
/* Says that some of what was reported for the open transaction did not happen. */
void my_changes_undo(struct my_changes *changes, uint64_t order);
/* Readies it for the next transaction. */
void my_changes_reset(struct my_changes *changes);
void my_changes_free(struct my_changes *changes);
