#include "catalog/view_json.h"

#include "base/json.h"

json_t *view_json_progress(const struct view_progress *progress)
{
    static const char *const phases[] = {[WORK_NONE] = "backfilling",
                                         [WORK_BACKFILLING] = "backfilling",
                                         [WORK_WAITING] = "waiting",
                                         [WORK_LOADING] = "loading",
                                         [WORK_RELOADING] = "reloading"};

    return json_pack("{ss sI sI sI sI}", "phase", phases[progress->work], "rows_done",
                     (json_int_t)progress->rows_done, "rows_expected",
                     (json_int_t)progress->rows_expected, "rows_loaded",
                     (json_int_t)progress->rows_loaded, "rows_to_load",
                     (json_int_t)progress->rows_to_load);
}

static json_t *key_names(const struct shape *shape)
{
    if (!shape || !shape->plan->has_key) {
        return json_null();
    }
    const struct plan *plan = shape->plan;
    json_t *names = json_array();

    for (size_t i = 0; i < plan->key.count; i++) {
        json_array_append_new(names, json_string(plan->columns[plan->key.columns[i]].name));
    }
    return names;
}

static void add_replacement(struct board *board, const char *name, json_t *status)
{
    struct reading reading;

    if (board_read_successor(board, name, &reading)) {
        json_object_set_new(
            status, "replacement",
            json_pack("{ss so? so?}", "state", view_state_name(reading.state), "error",
                      reading.error ? json_of_error(reading.error) : NULL, "progress",
                      reading.state == VIEW_BACKFILLING ? view_json_progress(&reading.progress)
                                                        : NULL));
        reading_release(&reading);
    }
}

json_t *view_json_of_reading(const char *name, const struct reading *reading)
{
    bool is_live = reading->state == VIEW_LIVE;

    return json_pack(
        "{ss ss so? so so? so? ss? so?}", "name", name, "state", view_state_name(reading->state),
        "error", reading->error ? json_of_error(reading->error) : NULL, "key",
        key_names(reading->shape), "rows", is_live ? json_integer(reading->row_count) : NULL,
        "lag_ms", is_live ? json_integer(reading_lag_ms(reading)) : NULL, "position",
        is_live ? reading->position : NULL, "progress",
        reading->state == VIEW_BACKFILLING || reading->progress.work
            ? view_json_progress(&reading->progress)
            : NULL);
}

json_t *view_json_status(struct board *board, const char *name)
{
    struct reading reading;
    struct error unused;

    if (!board_read(board, name, &reading, &unused)) {
        return NULL;
    }
    json_t *status = view_json_of_reading(name, &reading);

    if (reading.has_successor) {
        add_replacement(board, name, status);
    }
    reading_release(&reading);
    return status;
}
