/*
 * output.h - the last operator, which keeps a view's rows where readers find them.
 *
 * Midway through a transaction a key may have several rows. One of them is in the
 * key's slot and the others in a bag. A key that still has more than one when the
 * view is published is an error, so readers need only the slot. A view with no key
 * files each row under its own id, with the number of copies.
 *
 *     SLOTS    view key            copies of the row, rows in the bag, the row
 *     RIVALS   view key, row id    a bag
 *     ORDER    order, view key     the length of the view key
 *     INDEXES  index id, its columns, view key    the same
 *     BUILDS   index id            see cache/indexes.h
 *
 * The entries of ORDER and INDEXES follow the slots. With no key, a row's id begins with its place
 * in the query's order, and ORDER is empty. A stored row may end in columns that only order it.
 */
#pragma once

#include "cache/operators/operator.h"
#include "cache/shape.h"

struct output_slot {
    int64_t copies;
    int64_t rivals;
    struct slice row;
};

extern const struct operator_class output_operator;

/* Starts `key` with the prefix of all the slots in a view's space. */
void output_start_slot_key(uint32_t space, struct buffer *key);
struct output_slot output_decode_slot(struct slice stored);

/* Whether the query's order differs from that of the slots, and so has entries of its own. */
bool output_lists_order(const struct plan *plan);
void output_start_order_key(uint32_t space, struct buffer *key);
void output_start_index_key(uint32_t space, uint32_t index, struct buffer *key);
void output_start_build_key(uint32_t space, struct buffer *key);
/* Appends the row's place in the query's order. */
void output_append_order(const struct plan *plan, const struct value *row, struct buffer *key);
/* Appends the row's values of the index's columns. */
void output_append_indexed(const struct plan *plan, const struct index_layout *index,
                           const struct value *row, struct buffer *key);
/* The id of the slot that an entry leads to. */
struct slice output_entry_id(struct slice key, struct slice value);
/* How many values a stored row has. */
size_t output_width(const struct plan *plan);
/* Tells the store what has been deleted since the last call, once that is committed. */
void output_report_deletions(struct dataflow *flow);
