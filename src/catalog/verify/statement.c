/*
 * Runs VERIFY MATERIALIZED VIEW.
 *
 * The view's feed stands still while the database makes a snapshot, which mostly takes a moment.
 * It then goes on to exactly the snapshot's position, the view is read there, and the feed is let
 * go. If the snapshot takes too long the feed goes on anyway, and the whole is tried again.
 */
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "catalog/connectors.h"
#include "catalog/execution.h"
#include "catalog/verify/comparison.h"
#include "catalog/verify/query_text.h"
#include "catalog/views.h"
#include "inquiry.h"

enum {
    MOST_ATTEMPTS = 5,
    CATCHING_UP_MS = 30000,
    STANDSTILL_MS = 2000,
    APPROACH_MS = 10000,
    LOOK_MICROSECONDS = 2000,
};

struct verification {
    struct catalog *catalog;
    struct draft draft;
    struct query_text text;
    const char *name;
    uint32_t view;
    const struct inquiry_class *class;

    bool has_missed; /* The view could not be read at the snapshot. */
    struct reading reading;
    struct comparison *comparison;
};

/* It holds the connector if it succeeds. */
static bool prepare(struct execution *execution, struct verification *verification)
{
    struct catalog *catalog = execution->catalog;

    pthread_mutex_lock(&catalog->statement_lock);
    const struct view_entry *view =
        views_find(catalog, execution->name, &execution->arena, execution->err);
    bool is_prepared = view && query_text_build(&verification->text, view, execution->err);

    if (view) {
        verification->name = arena_string(&execution->arena, view->spec.name);
        verification->view = view->spec.id;
    }
    if (is_prepared) {
        verification->text.source->holder_count++;
    }
    draft_close(&verification->draft);
    pthread_mutex_unlock(&catalog->statement_lock);
    return is_prepared;
}

static bool limit_feed(const struct verification *verification, uint64_t order, int64_t patience_ms)
{
    return engine_limit_feed(verification->catalog->engine, verification->view,
                             verification->text.source->spec.id, order, patience_ms);
}

static bool read_view_at(struct verification *verification, uint64_t order)
{
    int64_t deadline_ms = clock_steady_ms() + APPROACH_MS;
    bool is_in_time = limit_feed(verification, order, APPROACH_MS);

    while (is_in_time &&
           !engine_read_at_limit(verification->catalog->engine, verification->view,
                                 verification->text.source->spec.id, &verification->reading)) {
        usleep(LOOK_MICROSECONDS);
        is_in_time = clock_steady_ms() < deadline_ms;
    }
    limit_feed(verification, 0, 0);
    return is_in_time;
}

static const char *on_snapshot(void *context, uint64_t order, size_t *column_count,
                               struct error *err)
{
    struct verification *verification = context;
    const struct reading *reading = &verification->reading;
    int64_t now = 0;

    verification->has_missed = !read_view_at(verification, order);
    if (verification->has_missed) {
        error_set(err, ERROR_UNAVAILABLE, "the view could not be read at the database's snapshot");
        error_hint(err,
                   "Try again when it is not being replaced, and no long transaction is open.");
        return NULL;
    }
    if (reading->state == VIEW_FAILED) {
        *err = *reading->error;
        error_context(err, "it has failed");
        return NULL;
    }
    if (verification->text.clock) {
        text_to_integer(publication_mark(reading->publication, verification->text.clock)->position,
                        &now);
    }
    *column_count = reading->shape->plan->column_count;
    verification->comparison =
        comparison_open(reading, verification->catalog->log, verification->class->is_mysql);
    return query_text_finish(&verification->text, reading->shape->plan,
                             comparison_json_columns(verification->comparison), now,
                             verification->class->is_mysql);
}

static bool on_row(void *context, const struct weir_value *row, struct error *err)
{
    return comparison_add(((struct verification *)context)->comparison, row, err);
}

static bool attempt(struct verification *verification, struct error *err)
{
    struct inquiry inquiry = {.tables = verification->text.tables,
                              .table_count = verification->text.table_count,
                              .on_snapshot = on_snapshot,
                              .on_row = on_row,
                              .context = verification};

    verification->has_missed = false;
    if (!board_pass_barrier(engine_board(verification->catalog->engine), verification->name,
                            CATCHING_UP_MS)) {
        error_set(err, ERROR_UNAVAILABLE,
                  "it is backfilling, or has not caught up with its database");
        return false;
    }
    limit_feed(verification, 0, STANDSTILL_MS);
    bool is_done = capture_inquire(verification->text.source->capture, &inquiry, err);

    limit_feed(verification, 0, 0);
    if (!is_done && verification->comparison) {
        error_context(err, "running its query on the database");
    }
    return is_done;
}

static json_t *report(const struct verification *verification,
                      const struct comparison_result *result)
{
    json_t *message =
        result->difference_count
            ? json_sprintf("View %s differs from its database in %" PRIu64 " row%s, at %s",
                           verification->name, result->difference_count,
                           result->difference_count == 1 ? "" : "s", verification->reading.position)
            : json_sprintf("View %s equals its database: %" PRIu64 " row%s, at %s",
                           verification->name, result->row_count, result->row_count == 1 ? "" : "s",
                           verification->reading.position);

    return json_pack("{ss ss sb ss sI sI sI so so}", "@type", "verification", "view",
                     verification->name, "equal", result->difference_count == 0, "position",
                     verification->reading.position, "rows", (json_int_t)result->row_count, "ties",
                     (json_int_t)result->tie_count, "difference_count",
                     (json_int_t)result->difference_count, "differences", result->differences,
                     "message", message);
}

static json_t *verify(struct verification *verification, struct error *err)
{
    struct comparison_result result;
    bool is_done = false;

    verification->class = capture_inquiry_class(verification->text.source->capture);
    if (!verification->class) {
        error_set(err, ERROR_UNSUPPORTED, "its connector cannot run a query at an exact commit");
        error_hint(err, "VERIFY needs a connector that reads PostgreSQL's or MySQL's log.");
        return NULL;
    }
    for (int i = 0; i == 0 || (verification->has_missed && i < MOST_ATTEMPTS); i++) {
        is_done = attempt(verification, err);
    }
    return is_done && comparison_finish(verification->comparison, &result, err)
               ? report(verification, &result)
               : NULL;
}

json_t *run_verify(struct execution *execution)
{
    struct catalog *catalog = execution->catalog;
    struct verification verification = {.catalog = catalog,
                                        .draft = {.catalog = catalog, .arena = &execution->arena}};
    json_t *entity = NULL;

    verification.text.draft = &verification.draft;
    if (execution->session->is_start_up || atomic_exchange(&catalog->is_verifying, true)) {
        error_set(execution->err, ERROR_CONFLICT, "VERIFY cannot run %s",
                  execution->session->is_start_up ? "in a start-up script" : "while another does");
        return NULL;
    }
    if (prepare(execution, &verification)) {
        entity = verify(&verification, execution->err);
        connector_entry_release(verification.text.source);
    }
    comparison_close(verification.comparison);
    reading_release(&verification.reading);
    catalog->is_verifying = false;
    if (!entity && verification.name) {
        error_context(execution->err, "cannot verify view \"%s\"", verification.name);
    }
    return entity ? entity : execution_locate_failure(execution);
}
