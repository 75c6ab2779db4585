#include "postgres/topics/continuity.h"

#include <stdlib.h>

#include "postgres/slot.h"
#include "postgres/topics/publishing.h"

static bool has_mode(const struct pg_config *config, const char *mode)
{
    return strcmp(config->debezium.snapshot_mode, mode) == 0;
}

bool pg_takes_snapshots(const struct pg_config *config)
{
    return !has_mode(config, "no_data") && !has_mode(config, "never");
}

bool pg_streams(const struct pg_config *config)
{
    return !has_mode(config, "initial_only");
}

/* A history has a line for each earlier timeline: its number, and the LSN where it was left. */
static bool history_keeps(const char *history, long timeline, uint64_t position)
{
    for (const char *line = history; line; line = strchr(line + 1, '\n')) {
        char *rest;

        if (strtol(line, &rest, 10) == timeline) {
            return pg_lsn_parse(rest) >= position;
        }
    }
    return false;
}

/* An identity is "system/timeline". A promoted standby continues it if it had got that far. */
static bool is_continued(struct pg_run *run, const char *identity, bool *continues,
                         struct error *err)
{
    const char *stored = json_string_value(json_object_get(run->state, "server"));
    size_t system_length = strcspn(identity, "/") + 1;

    *continues = !stored || strcmp(stored, identity) == 0;
    if (*continues || strncmp(stored, identity, system_length) != 0 ||
        strcmp(identity + system_length, "1") == 0) {
        return true;
    }
    if (!pg_link_runf(&run->replication, err, "TIMELINE_HISTORY %s", identity + system_length)) {
        return false;
    }
    *continues = history_keeps(pg_link_text(&run->replication, 0, 1),
                               strtol(stored + system_length, NULL, 10), run->position.commit);
    return true;
}

static const char *find_gap(struct pg_run *run, const struct pg_slot *slot,
                            const struct pg_server *server, bool continues)
{
    json_t *publication = json_object_get(run->state, "publication");
    const char *strategy = run->config->mismatch_strategy;

    if (!continues || run->position.commit > server->flushed) {
        return "The server was replaced by one that lacks part of its history.";
    }
    if (!slot->exists) {
        return "The slot is gone.";
    }
    if (slot->is_lost) {
        return "The server has removed WAL that the slot needs.";
    }
    if (!run->census.publication ||
        (publication && json_integer_value(publication) != run->census.publication)) {
        return "The publication was dropped.";
    }
    if (slot->confirmed > run->position.commit && strcmp(strategy, "trust_slot") != 0 &&
        strcmp(strategy, "trust_greater_lsn") != 0) {
        return "The slot is ahead of the stored offset. If no change to a captured table lies "
               "between them, as after an idle spell under an older Debezium, set "
               "offset.mismatch.strategy to trust_slot.";
    }
    return NULL;
}

static bool mend_gap(struct pg_run *run, const char *gap, struct error *err)
{
    char text[PG_LSN_TEXT_SIZE];

    error_set(err, ERROR_CONFIG, "replication slot \"%s\" cannot go on from position %s",
              run->settings.slot, pg_lsn_print(run->position.commit, text));
    error_cause(err, "%s", gap);
    if (!has_mode(run->config, "when_needed") && !has_mode(run->config, "always") &&
        !run->position.awaits_snapshot) {
        error_hint(err, "For a new snapshot, set snapshot.mode to when_needed, or stop the "
                        "connector and delete its offsets.");
        return false;
    }
    error_hint(err, "Weir takes a new snapshot. Rows deleted in between get no event.");
    pg_run_warn(run, err);
    run->position = (struct pg_position){.kind = PGOUTPUT_COMMIT, .awaits_snapshot = true};
    pg_publishing_forget_tables(run);
    return true;
}

static bool make_slot(struct pg_run *run, struct pg_slot *slot, struct error *err)
{
    const char *name = run->settings.slot;
    bool has_failover = run->config->has_failover_slot;

    if (has_failover && PQserverVersion(run->control.connection) < 170000) {
        error_set(err, ERROR_CONFIG, "\"slot.failover\" needs PostgreSQL 17 or later");
        return false;
    }
    return (!slot->exists ||
            pg_link_runf(&run->replication, err, "DROP_REPLICATION_SLOT \"%s\"", name)) &&
           pg_slot_create(&run->replication, name, has_failover ? PG_SLOT_FAILOVER : PG_SLOT_PLAIN,
                          &slot->confirmed, err);
}

/* The publication comes first: a change from before it existed cannot be decoded. */
static bool start_afresh(struct pg_run *run, struct pg_slot *slot, struct error *err)
{
    bool is_usable = slot->exists && !slot->is_lost && run->census.publication;

    if ((!run->census.publication && !pg_publishing_create(run, err)) ||
        !pg_publishing_follow(run, err) || (!is_usable && !make_slot(run, slot, err))) {
        return false;
    }
    run->position.commit = run->position.awaits_snapshot ? 0 : slot->confirmed;
    return true;
}

static bool resume(struct pg_run *run, const struct pg_slot *slot, struct error *err)
{
    if (slot->confirmed > run->position.commit) {
        run->position.commit = slot->confirmed;
    }
    return pg_publishing_follow(run, err);
}

static bool establish_stream(struct pg_run *run, struct error *err)
{
    struct pg_server server;
    struct pg_slot slot;
    bool continues;

    if (!pg_link_open(&run->replication, PG_LINK_REPLICATION, err) ||
        !pg_slot_identify(&run->replication, &server, err) ||
        !pg_slot_inspect(&run->control, 0, &slot, err) ||
        !pg_census_take(&run->census, &run->settings, &run->control, err) ||
        !is_continued(run, server.identity, &continues, err)) {
        return false;
    }
    const char *gap = run->position.commit ? find_gap(run, &slot, &server, continues) : NULL;

    /* The user has agreed to lose what happens while the task is stopped. */
    if (gap && run->config->drops_slot_on_stop && !slot.exists) {
        run->position.commit = 0;
        run->position.kind = PGOUTPUT_COMMIT;
    } else if (gap && !mend_gap(run, gap, err)) {
        return false;
    }
    if (run->position.commit ? !resume(run, &slot, err) : !start_afresh(run, &slot, err)) {
        return false;
    }
    json_object_set_new(run->state, "server", json_string(server.identity));
    json_object_set_new(run->state, "publication", json_integer(run->census.publication));
    run->has_new_state = true;
    return true;
}

bool pg_continuity_establish(struct pg_run *run, struct error *err)
{
    if (!pg_link_open(&run->control, PG_LINK_CATALOG, err)) {
        return false;
    }
    if (!run->database) {
        run->database = arena_string(&run->arena, PQdb(run->control.connection));
    }
    return pg_streams(run->config) ? establish_stream(run, err) : pg_publishing_follow(run, err);
}
