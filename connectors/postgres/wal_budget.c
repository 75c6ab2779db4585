#include "postgres/wal_budget.h"

#include <inttypes.h>

#include "base/clock.h"
#include "postgres/slot.h"

enum {
    MEGABYTE = 1024 * 1024,
    WARNING_INTERVAL_MS = 5 * 60 * 1000
};

/* A slot that is still being made has confirmed nothing, and waits for others' transactions. */
static const char statement[] =
    "SELECT slot_name, greatest(pg_current_wal_lsn() - restart_lsn, 0)::int8, active_pid"
    " FROM pg_replication_slots WHERE slot_name IN ($1, $2) AND database = current_database()"
    " AND confirmed_flush_lsn IS NOT NULL";

enum field {
    NAME,
    HELD_BYTES,
    HOLDER
};

/* The stream finds the slot gone, as it would after any other loss, and reloads every table. */
static void give_up(struct pg_context *context, struct pg_link *link, int64_t held_bytes,
                    int64_t holder)
{
    struct error err;
    bool is_dropped =
        (!holder || pg_link_runf(link, &err, "SELECT pg_terminate_backend(%" PRId64 ")", holder)) &&
        pg_slot_drop(link, &err);

    pg_context_warn(context,
                    "%s replication slot \"%s\", which held %" PRId64 " MB of WAL, more than "
                    "slot.wal.budget. %s",
                    is_dropped ? "gave up" : "could not give up", context->settings.slot,
                    held_bytes / MEGABYTE,
                    is_dropped ? "Every table will be reloaded." : err.cause);
}

static void warn(struct pg_context *context, const char *slot, int64_t held_bytes)
{
    bool is_of_views = strcmp(slot, context->settings.slot) == 0;

    if (clock_steady_ms() >= context->next_wal_warning_ms[is_of_views]) {
        context->next_wal_warning_ms[is_of_views] = clock_steady_ms() + WARNING_INTERVAL_MS;
        pg_context_warn(context,
                        "replication slot \"%s\" holds %" PRId64 " MB of WAL, more than "
                        "slot.wal.budget. Look for a connector that is paused or stalled, or an "
                        "old transaction in pg_stat_activity.%s",
                        slot, held_bytes / MEGABYTE,
                        is_of_views ? "" : " Weir never gives up the slot that feeds topics.");
    }
}

static void judge_slots(struct pg_context *context, struct pg_link *link, slot_visitor *visit,
                        void *visit_context)
{
    const struct pg_config *config = context->settings.config;
    int64_t excess_row = -1;

    for (int row = 0; row < pg_link_rows(link); row++) {
        const char *name = pg_link_text(link, row, NAME);
        int64_t held_bytes = pg_link_number(link, row, HELD_BYTES);
        int64_t holder = pg_link_number(link, row, HOLDER);

        visit(visit_context, name, held_bytes, config->wal_budget_bytes);
        if (held_bytes <= config->wal_budget_bytes) {
            continue;
        }
        if (strcmp(config->wal_budget_action, "resnapshot") == 0 &&
            strcmp(name, context->settings.slot) == 0 &&
            (!holder || holder == context->sender_pid)) {
            excess_row = row;
        } else {
            warn(context, name, held_bytes);
        }
    }
    if (excess_row >= 0) {
        give_up(context, link, pg_link_number(link, (int)excess_row, HELD_BYTES),
                pg_link_number(link, (int)excess_row, HOLDER));
    }
}

/* The connector's status already tells of a database that is out of reach. */
int64_t pg_wal_budget_watch(void *connector, slot_visitor *visit, void *visit_context)
{
    struct pg_context *context = connector;
    const struct pg_settings *settings = &context->settings;
    const char *other = settings->is_beside_topics ? pg_topic_slot(settings->config) : "";
    struct pg_link link = pg_link_make(settings, context->stop_fd);
    struct error unused;

    if (pg_link_open(&link, PG_LINK_CATALOG, &unused) &&
        pg_link_run(&link, statement, PG_PARAMETERS(settings->slot, other), &unused)) {
        judge_slots(context, &link, visit, visit_context);
    }
    pg_link_close(&link);
    return settings->config->wal_check_interval_ms;
}
