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
 */
#pragma once

#include "cache/operators/operator.h"

struct output_slot {
    int64_t copies;
    int64_t rivals;
    struct slice row;
};

extern const struct operator_class output_operator;

/* Starts `key` with the prefix of all the slots in a view's space. */
void output_start_slot_key(uint32_t space, struct buffer *key);
struct output_slot output_decode_slot(struct slice stored);
