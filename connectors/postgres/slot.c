#include "postgres/slot.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

#define ORIGIN_FACT "origin"
#define NAME_FACT "slot.name"
#define MADE_FACT "slot.made"
#define CONFIGURATION_LIMIT_EXCEEDED "53400"

enum {
    CREATE_TIMEOUT_MS = 10 * 60 * 1000,
    RELEASE_TIMEOUT_MS = 5000,
    RELEASE_POLL_MS = 20,
};

bool pg_slot_identify(struct pg_link *replication, struct pg_server *out, struct error *err)
{
    if (!pg_link_run(replication, "IDENTIFY_SYSTEM", NULL, err)) {
        error_context(err, "starting replication");
        error_hint(err, "Connect directly to PostgreSQL, with no connection pooler in the way.");
        return false;
    }
    snprintf(out->identity, sizeof out->identity, "%s/%s", pg_link_text(replication, 0, 0),
             pg_link_text(replication, 0, 1));
    out->flushed = pg_link_lsn(replication, 0, 2);
    return true;
}

bool pg_slot_create(struct pg_link *replication, const char *name, enum pg_slot_kind kind,
                    uint64_t *start, struct error *err)
{
    static const char *const forms[] = {
        [PG_SLOT_PLAIN] = "LOGICAL pgoutput NOEXPORT_SNAPSHOT",
        [PG_SLOT_FAILOVER] = "LOGICAL pgoutput (SNAPSHOT 'nothing', FAILOVER true)",
        [PG_SLOT_TEMPORARY] = "TEMPORARY LOGICAL pgoutput EXPORT_SNAPSHOT",
    };

    replication->timeout_ms = CREATE_TIMEOUT_MS;

    bool created =
        pg_link_runf(replication, err, "CREATE_REPLICATION_SLOT \"%s\" %s", name, forms[kind]);

    replication->timeout_ms = PG_STATEMENT_TIMEOUT_MS;
    if (created) {
        *start = pg_link_lsn(replication, 0, 1);
        return true;
    }
    error_context(err, "creating a replication slot");
    if (pg_link_refused_with(replication, CONFIGURATION_LIMIT_EXCEEDED)) {
        error_hint(err, "Drop a slot that is not needed, or raise max_replication_slots and "
                        "restart PostgreSQL.");
    } else if (replication->busy) {
        error_hint(err, "A new slot waits for every transaction that is writing. Look for an old "
                        "one in pg_stat_activity.");
    }
    return false;
}

/* The slot goes as soon as the reader has its snapshot, because it holds back WAL. */
bool pg_slot_begin_snapshot(struct pg_link *replication, struct pg_link *reader, const char *name,
                            uint64_t *position, struct error *err)
{
    struct arena arena = {0};
    bool began = pg_slot_create(replication, name, PG_SLOT_TEMPORARY, position, err) &&
                 pg_link_runf(reader, err,
                              "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                              " SET TRANSACTION SNAPSHOT %s",
                              pg_quote(pg_link_text(replication, 0, 2), '\'', &arena)) &&
                 pg_link_runf(replication, err, "DROP_REPLICATION_SLOT %s", name);

    arena_free(&arena);
    return began;
}

bool pg_slot_inspect(struct pg_link *link, int64_t own_pid, struct pg_slot *out, struct error *err)
{
    const char *name = link->settings->slot;

    if (!pg_link_run(link,
                     "SELECT plugin = 'pgoutput' AND database = current_database(), active_pid,"
                     " wal_status = 'lost' OR restart_lsn IS NULL, confirmed_flush_lsn"
                     " FROM pg_replication_slots WHERE slot_name = $1",
                     PG_PARAMETERS(name), err)) {
        return false;
    }
    *out = (struct pg_slot){.exists = pg_link_rows(link) > 0};
    if (!out->exists) {
        return true;
    }
    int64_t holder = pg_link_number(link, 0, 1);

    if (!pg_link_flag(link, 0, 0)) {
        error_set(err, ERROR_CONFIG, "replication slot \"%s\" serves another purpose", name);
        error_cause(err, "It is not a pgoutput slot of this database.");
        error_hint(err, "Choose another \"slot.name\", or leave that setting out.");
        return false;
    }
    if (holder && holder != own_pid) {
        error_set(err, ERROR_UNAVAILABLE, "replication slot \"%s\" is in use", name);
        error_cause(err,
                    "Server process %" PRId64 " holds it. A slot serves one reader, and "
                    "belongs to one data directory.",
                    holder);
        error_hint(err, "Stop the other reader, or give this connector another \"slot.name\".");
        return false;
    }
    out->is_lost = pg_link_flag(link, 0, 2);
    out->confirmed = pg_link_lsn(link, 0, 3);
    return true;
}

/* Asked for a position behind the slot's, the server silently starts at the slot's. */
bool pg_slot_stream(struct pg_link *replication, struct pg_link *control, uint64_t position,
                    bool wants_messages, struct error *err)
{
    const struct pg_settings *settings = replication->settings;
    struct arena arena = {0};
    char text[PG_LSN_TEXT_SIZE];
    struct pg_slot slot;

    if (!pg_link_run(replication, "SELECT pg_backend_pid()", NULL, err)) {
        return false;
    }
    int64_t pid = pg_link_number(replication, 0, 0);
    bool started =
        pg_link_runf(replication, err,
                     "START_REPLICATION SLOT \"%s\" LOGICAL %s"
                     " (proto_version '1', publication_names %s, messages '%s')",
                     settings->slot, pg_lsn_print(position, text),
                     pg_quote(pg_quote(settings->publication, '"', &arena), '\'', &arena),
                     wants_messages ? "true" : "false") &&
        pg_slot_inspect(control, pid, &slot, err);

    arena_free(&arena);
    if (started && slot.confirmed > position) {
        error_set(err, ERROR_UNAVAILABLE, "another reader moved replication slot \"%s\"",
                  settings->slot);
        return false;
    }
    return started;
}

static const char *print_origin(const struct pg_server *server, uint32_t publication,
                                char text[PG_ORIGIN_SIZE])
{
    snprintf(text, PG_ORIGIN_SIZE, "%s/%" PRIu32, server->identity, publication);
    return text;
}

const char *pg_slot_gap(struct pg_context *context, const struct pg_slot *slot,
                        const struct pg_server *server, uint32_t publication, uint64_t position)
{
    char origin[PG_ORIGIN_SIZE];
    char *stored = context->host->recall(context->host, ORIGIN_FACT);
    bool same_origin = stored && strcmp(stored, print_origin(server, publication, origin)) == 0;

    free(stored);
    if (!position) {
        return "there is no position to go on from";
    }
    if (!same_origin) {
        return "the server, its timeline or the publication has been replaced";
    }
    if (!slot->exists) {
        return "the slot is gone";
    }
    if (slot->is_lost) {
        return "the server has removed WAL that the slot needs";
    }
    if (slot->confirmed > position) {
        return "another reader has moved the slot ahead";
    }
    return position > server->flushed ? "the server has gone back in time" : NULL;
}

/* A new config may name another slot. Someone may want the old one, so it stays. */
static void note_name(struct pg_context *context)
{
    struct weir_host *host = context->host;
    char *old_name = host->recall(host, NAME_FACT);

    if (old_name && strcmp(old_name, context->settings.slot) != 0) {
        pg_context_warn(context,
                        "replication slot \"%s\" is no longer used, but keeps WAL. To remove it, "
                        "run: SELECT pg_drop_replication_slot('%s');",
                        old_name, old_name);
        host->remember(host, MADE_FACT, NULL);
    }
    host->remember(host, NAME_FACT, context->settings.slot);
    free(old_name);
}

bool pg_slot_renew(struct pg_context *context, struct pg_link *replication,
                   const struct pg_slot *slot, const struct pg_server *server, uint32_t publication,
                   uint64_t *position, struct error *err)
{
    struct weir_host *host = context->host;
    const char *name = context->settings.slot;
    int64_t started_ms = clock_wall_ms();
    char origin[PG_ORIGIN_SIZE];
    char text[PG_LSN_TEXT_SIZE];

    note_name(context);
    /* Stored first, so that after a crash no slot is left unclaimed, or taken for the old one. */
    if (!slot->exists) {
        host->remember(host, MADE_FACT, "true");
    }
    host->remember(host, ORIGIN_FACT, NULL);
    if (!pg_context_sync(context, err) ||
        (slot->exists && !pg_link_runf(replication, err, "DROP_REPLICATION_SLOT \"%s\"", name)) ||
        !pg_slot_create(replication, name, PG_SLOT_PLAIN, position, err)) {
        if (pg_link_refused_with(replication, PG_DUPLICATE_OBJECT)) {
            host->remember(host, MADE_FACT, NULL); /* Somebody else was quicker. */
        }
        return false;
    }
    host->progress(host, &(struct weir_position){pg_lsn_print(*position, text), started_ms}, 0);
    host->remember(host, ORIGIN_FACT, print_origin(server, publication, origin));
    return pg_context_sync(context, err);
}

/* A slot with the default name is of no use to anyone else. */
bool pg_slot_is_ours(struct pg_context *context)
{
    return pg_context_recalls(context, MADE_FACT) &&
           (context->host->is_short_form || !context->settings.is_slot_named);
}

bool pg_slot_was_in_use(struct pg_context *context)
{
    return pg_context_recalls(context, ORIGIN_FACT);
}

bool pg_slot_give_up(struct pg_context *context, struct pg_link *link, struct error *err)
{
    struct weir_host *host = context->host;

    if (!pg_slot_is_ours(context)) {
        return true;
    }
    host->remember(host, ORIGIN_FACT, NULL);

    bool dropped = pg_context_sync(context, err) && pg_link_open(link, PG_LINK_CATALOG, err) &&
                   pg_slot_drop(link, err);

    pg_link_close(link);
    if (dropped) {
        host->remember(host, MADE_FACT, NULL);
    }
    return dropped && pg_context_flush(context, err);
}

/* The connector's own walsender may take a moment to notice that it has hung up. */
bool pg_slot_drop(struct pg_link *link, struct error *err)
{
    int64_t deadline_ms = clock_steady_ms() + RELEASE_TIMEOUT_MS;

    while (!pg_link_run(link,
                        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
                        " WHERE slot_name = $1 AND database = current_database()",
                        PG_PARAMETERS(link->settings->slot), err)) {
        if (pg_link_refused_with(link, PG_UNDEFINED_OBJECT)) {
            return true;
        }
        if (!pg_link_refused_with(link, PG_OBJECT_IN_USE) || clock_steady_ms() >= deadline_ms ||
            !pg_link_pause(link, RELEASE_POLL_MS, err)) {
            return false;
        }
    }
    return true;
}
