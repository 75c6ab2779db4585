/*
 * dataflow.h - one view's operators, joined by queues, and the order they run in.
 *
 * The operator nearest the output that has input always runs first. So queues stay
 * short, and an operator can reuse its memory each time it runs. If the epoch ends
 * first, the queues are saved with everything else, and a later epoch, or a later
 * process, carries on from them.
 *
 * Threads: whoever holds the engine.
 */
#pragma once

#include "cache/key_log.h"
#include "cache/operators/scan.h"

/* The number of the last operator, and of the view's errors. */
enum {
    DATAFLOW_OUTPUT = 0,
    DATAFLOW_ERRORS = UINT16_MAX
};

struct dataflow {
    const struct plan *plan;
    struct epoch *epoch; /* Its desk, if there are any. */
    uint32_t space;
    struct step **steps; /* Each comes before those that feed it. */
    size_t step_count;
    struct scan **scans;
    size_t scan_count;

    struct view_writes *writes; /* Its view sets this. */
    int64_t row_count;
    int64_t error_count;
    bool is_unfinished; /* An epoch ended with changes in its queues. */
    size_t spill_count; /* Of its steps. */
    struct arena restored;
    struct buffer error_key;

    bool is_active;
    bool must_flush; /* As this epoch ends. */
    bool may_spill;  /* That flush is of a backfill which has run out of memory. */
    struct dataflow *next_active;
};

/* Follow it with dataflow_start or dataflow_restore. The plan must outlive the dataflow. */
struct dataflow *dataflow_create(const struct plan *plan, uint32_t space, struct epoch *epoch);
void dataflow_destroy(struct dataflow *flow);
void dataflow_start(struct dataflow *flow);
void dataflow_restore(struct dataflow *flow, struct slice saved);

/* Makes it part of this epoch. */
void dataflow_activate(struct dataflow *flow);
/*
 * Call it after each row that is offered to scans. Once enough have gathered, it
 * runs the active dataflows. False if the epoch must take no more.
 */
bool dataflow_pump(struct epoch *epoch);
/*
 * Gives the rest of the epoch to changes that an operator has put off, if any are due. All are,
 * unless a scan is midway. Its queues must be empty.
 */
bool dataflow_spend_spill(struct dataflow *flow, const struct epoch *whole, bool is_scanning);
/* Does at every desk at once most of what dataflow_finish is about to. */
void dataflows_wind_down(struct epoch *epoch);
/*
 * Ends an active dataflow's part in the epoch, and appends what dataflow_restore
 * needs. Without `must_flush` its operators may go on holding changes. What it has
 * stored is then incomplete, and cannot be restored until it has been flushed.
 */
void dataflow_finish(struct dataflow *flow, struct buffer *saved);
bool dataflow_is_holding(const struct dataflow *flow);

void dataflow_start_key(uint32_t space, uint16_t step, uint8_t part, struct buffer *key);
/* Adds to or takes from the view's errors. Those with one `identity` are the same error. */
void dataflow_raise(struct dataflow *flow, struct slice identity, const struct error *err,
                    int64_t weight);
/* One of the errors, if there are any. */
bool dataflow_first_error(struct dataflow *flow, struct error *out);
