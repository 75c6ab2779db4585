/*
 * ordered.h - what operators share that keep each partition's rows in order.
 *
 * A change enters its partition's bag at once. What it means for other rows is
 * worked out once for the whole epoch: the operator notes a *visit*, the flush
 * makes the visits its backlog, and `run` pays them in order, a batch at a time.
 *
 *     ORDERED_ROWS    partition key, order key, row id    a bag
 *     ORDERED_HEADS   partition key                       each operator's own
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/operators/operator.h"

enum ordered_part {
    ORDERED_ROWS,
    ORDERED_HEADS,
    ORDERED_FIRST_OWN_PART,
};

/* Follows every id, since an order key starts with a small byte and so does a row's id. */
#define ORDERED_END ((struct slice){"\xff", 1})

/* The ids from `low` to `high` include some that changed. */
struct visit {
    struct slice partition;
    struct slice low;
    struct slice high;
};

/* Each such operator's own struct begins with this one. */
struct ordered {
    struct step step;
    struct buffer partition; /* The one at hand. */
    struct buffer id;
    struct buffer key;
    struct buffer stored;

    struct arena held;
    struct map touched;
    struct sort_list order;
    struct buffer visits;
    size_t paid; /* Bytes of `visits`. */
};

/* The key of a part of the partition at hand. It lasts until the next call. */
struct slice ordered_key(struct ordered *ordered, uint8_t part);
/* False if the partition has no head. The bytes last as long as the step's output does. */
bool ordered_get_head(struct ordered *ordered, struct decoder *head);
/* Stores `ordered->stored` as the head, or removes the head if that is empty. */
void ordered_put_head(struct ordered *ordered);

/* Makes the change's partition the one at hand, and `ordered->id` its order key. */
MUST_CHECK bool ordered_locate(struct ordered *ordered, const struct expr *const *partition,
                               size_t partition_count, const struct ordering *order,
                               struct change change);
/* Adds the row's id to `ordered->id`. The member lasts until that or `stored` changes. */
struct bag_member ordered_member(struct ordered *ordered, struct change change);
struct slice ordered_order_key(const struct bag_member *member);
/* `suffix_length` bytes follow the row's id. The row lasts as long as the step's output does. */
const struct value *ordered_row(struct ordered *ordered, const struct bag_member *member,
                                size_t suffix_length);
/* Spares a partition of so many rows, if they are few, the trail of its deletions. */
void ordered_remember(struct ordered *ordered, int64_t rows);

/* Asks for a visit to the id, in the partition at hand, which has so many rows. */
void ordered_touch(struct ordered *ordered, struct slice id, int64_t rows);
/* The visit that is due, while the step has a backlog. Its partition becomes the one at hand. */
struct visit ordered_visit(struct ordered *ordered);
/* Returns whether the next visit is to the same partition. */
bool ordered_end_visit(struct ordered *ordered);

/* For the operator's class. */
bool ordered_flush(struct step *step);
void ordered_save(const struct step *step, struct buffer *out);
void ordered_restore(struct step *step, struct decoder *saved);
void ordered_destroy(struct step *step);
