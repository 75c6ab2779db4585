/*
 * spill.h - changes that an operator puts off, to take them later a few keys at a time.
 *
 * When a backfill has more keys than memory holds, in no order, nearly every row would read and
 * store its key's state. So the changes are dealt into piles by their key's hash, and stored in
 * chunks. The piles then come back one after another, and each key's state is stored about once.
 * A key's changes keep their order, since live ones join its pile until that is spent.
 *
 *     part    pile, chunk's number    weights and rows
 *
 * Ownership: the spill is `step->spill`. Its view is not published while it has one.
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/operators/operator.h"

/* It takes the changes of the step's first input, and stores them under that part of its state. */
void spill_open(struct step *step, uint8_t part);
/* Frees its memory, if the step has one. */
void spill_close(struct step *step);

/* False if the change's turn has come, so that the operator must take it now. */
bool spill_add(struct spill *spill, uint64_t key_hash, struct change change);
/* Of the changes that are not yet stored. */
size_t spill_held_bytes(const struct spill *spill);
void spill_flush(struct spill *spill);

/* Whether it should be spent now, and not when its input pauses. */
bool spill_is_due(const struct spill *spill);
/* Runs the operator on the next chunk, or closes the spill. The dataflow's queues must be empty. */
void spill_give_back(struct spill *spill);

/* These also record that the step has none. */
void spill_save(const struct step *step, struct buffer *out);
void spill_restore(struct step *step, uint8_t part, struct decoder *saved);
