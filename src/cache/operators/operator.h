/*
 * operator.h - a step of a running query, which turns changes into changes.
 *
 * A change is a row and how many copies of it come or go. Changes keep their
 * order, so no row ever has fewer than zero copies, and an update stays a removal
 * followed by an addition. An operator's plan is read-only, and all that it must
 * remember is in the store or in what `save` writes.
 *
 * `run` stops once its output is full, in the middle of an input if need be. So
 * one row's fan-out is bounded too, and an epoch can end between any two calls.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/epoch.h"
#include "plan/plan.h"

struct change {
    const struct value *row;
    int64_t weight;
};

/* The rows belong to whoever added them, and last until everything downstream is idle. */
struct queue {
    struct change *changes;
    size_t head;
    size_t count; /* Including those before `head`. */
    size_t capacity;
    size_t width;
};

struct operator_class;

/* Each operator's own struct begins with this one. */
struct step {
    const struct operator_class *class;
    const struct plan_node *plan;
    struct dataflow *flow;
    struct epoch *epoch;
    uint16_t number; /* Its place in the dataflow, which is part of its keys. */
    struct queue inputs[2];
    struct step *producers[2]; /* Of those. */
    struct queue *output;
    struct queue **more_outputs; /* Of its other consumers. The dataflow copies `output` to them. */
    size_t more_output_count;
    bool has_backlog;    /* `run` has work to do even with no input. `save` records that work. */
    size_t held_bytes;   /* Of what waits for `flush`. The epoch has the total. */
    struct spill *spill; /* The changes that it has put off, if any. */
    struct arena arena;  /* For output rows, and for evaluating expressions. */
};

/* Only `size` and `run` are required. */
struct operator_class {
    size_t size;
    /* Once its producers are known. */
    void (*connect)(struct step *step);
    /* Once in the life of a view's state, before any input. */
    void (*start)(struct step *step);
    void (*run)(struct step *step);
    /* Gives out what `run` held back, until the output is full. True if that was all. */
    bool (*flush)(struct step *step);
    void (*save)(const struct step *step, struct buffer *out);
    void (*restore)(struct step *step, struct decoder *saved);
    void (*destroy)(struct step *step);
};

extern const struct operator_class filter_operator;
extern const struct operator_class project_operator;
extern const struct operator_class join_operator;
extern const struct operator_class aggregate_operator;
extern const struct operator_class unit_operator;
extern const struct operator_class union_operator;
extern const struct operator_class unnest_operator;
extern const struct operator_class bound_operator;
extern const struct operator_class top_operator;
extern const struct operator_class window_operator;

enum {
    STEP_BATCH_CHANGES = 1024,
    STEP_BATCH_BYTES = 256 * 1024
};

void queue_grow(struct queue *queue);

void change_encode(struct change change, size_t width, struct buffer *out);
/* Takes one such change from the decoder. Its row points into the decoder's bytes. */
void queue_push_encoded(struct queue *queue, struct decoder *encoded, struct arena *arena);

static inline bool queue_is_empty(const struct queue *queue)
{
    return queue->head == queue->count;
}

static inline void queue_push(struct queue *queue, const struct value *row, int64_t weight)
{
    if (queue->count == queue->capacity) {
        queue_grow(queue);
    }
    queue->changes[queue->count++] = (struct change){row, weight};
}

static inline struct change queue_peek(const struct queue *queue)
{
    return queue->changes[queue->head];
}

static inline struct change queue_pop(struct queue *queue)
{
    struct change change = queue->changes[queue->head++];

    if (queue_is_empty(queue)) {
        queue->head = 0;
        queue->count = 0;
    }
    return change;
}

static inline bool step_is_full(const struct step *step)
{
    return step->output->count >= STEP_BATCH_CHANGES || step->arena.size >= STEP_BATCH_BYTES;
}

static inline struct value *step_new_row(struct step *step)
{
    return arena_alloc(&step->arena, step->plan->column_count, sizeof(struct value));
}

/* Starts `key` with the prefix of one part of an operator's state. */
void step_start_key(const struct step *step, uint8_t part, struct buffer *key);

/* Tells the epoch how much the step now holds until it is flushed. */
void step_hold(struct step *step, size_t bytes);
/* A copy of a stored row, which lasts as long as the step's output does. */
const struct value *step_decode_row(struct step *step, struct slice row, size_t width);

/*
 * Evaluates an expression for a change. An error is a change too: it is added to
 * the view's errors with the same weight, so it goes when its row goes.
 */
MUST_CHECK bool step_eval(struct step *step, const struct expr *expr, struct change change,
                          struct value *out);
MUST_CHECK bool step_eval_all(struct step *step, const struct expr *const *exprs, size_t count,
                              struct change change, struct value *out);
/* Evaluates the expressions, and appends them as a key. */
MUST_CHECK bool step_encode_key(struct step *step, const struct expr *const *exprs, size_t count,
                                struct change change, struct buffer *key);
/* Whether the condition is true. NULL stands for no condition. */
bool step_test(struct step *step, const struct expr *condition, struct change change);
void step_raise(struct step *step, const struct error *err, int64_t weight);
