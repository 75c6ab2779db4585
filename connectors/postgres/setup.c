#include "postgres/setup.h"

#include <inttypes.h>
#include <stdlib.h>

#include "postgres/publication.h"
#include "postgres/slot.h"
#include "postgres/topics/topics.h"

enum {
    OLDEST_SERVER_VERSION = 140000,
    SLOTS_NEEDED = 2, /* One for the stream, and one for a moment as each load begins. */
};

static const char server_statement[] =
    "SELECT current_database(), quote_ident(current_user), pg_is_in_recovery(),"
    " current_setting('wal_level'), current_setting('max_replication_slots')::int,"
    " (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> $1),"
    " (SELECT oid::regprocedure FROM pg_proc WHERE proname = 'pg_logical_emit_message'"
    "  AND proargtypes[2] = 'text'::regtype AND NOT has_function_privilege(oid, 'EXECUTE')),"
    " current_setting('max_slot_wal_keep_size') = '-1',"
    " current_setting('synchronous_standby_names') LIKE '%*%'";

enum server_field {
    DATABASE,
    ROLE,
    IS_STANDBY,
    WAL_LEVEL,
    MAX_SLOTS,
    OTHER_SLOTS,
    FORBIDDEN_FUNCTION,
    KEEPS_ALL_WAL,
    ANY_STANDBY_IS_SYNCHRONOUS,
};

enum requirement {
    NEEDS_PRIMARY,
    NEEDS_LOGICAL_WAL,
    NEEDS_SLOTS,
    NEEDS_FUNCTION,
    REQUIREMENT_COUNT
};

/* The link holds the result of server_statement. */
static bool meets(const struct pg_link *link, enum requirement requirement, struct error *err)
{
    int64_t other_slots = pg_link_number(link, 0, OTHER_SLOTS);

    error_set(err, ERROR_CONFIG, "could not capture changes from database \"%s\"",
              pg_link_text(link, 0, DATABASE));
    switch (requirement) {
    case NEEDS_PRIMARY:
        error_cause(err, "The server is a standby, which may lag behind what has committed.");
        error_hint(err, "Connect to the primary.");
        return !pg_link_flag(link, 0, IS_STANDBY);
    case NEEDS_LOGICAL_WAL:
        error_cause(err, "The server's wal_level is \"%s\".", pg_link_text(link, 0, WAL_LEVEL));
        error_hint(err, "Set wal_level = logical and restart PostgreSQL. On Amazon RDS, set "
                        "rds.logical_replication = 1 instead.");
        return strcmp(pg_link_text(link, 0, WAL_LEVEL), "logical") == 0;
    case NEEDS_SLOTS:
        error_cause(err,
                    "%" PRId64 " of the server's %s replication slots are taken. Weir needs "
                    "one, and a second as each load begins.",
                    other_slots, pg_link_text(link, 0, MAX_SLOTS));
        error_hint(err,
                   "Drop a slot that is not needed, or set max_replication_slots = %" PRId64
                   " or more and restart PostgreSQL.",
                   other_slots + SLOTS_NEEDED);
        return other_slots + SLOTS_NEEDED <= pg_link_number(link, 0, MAX_SLOTS);
    default:
        error_cause(err, "Strong reads need a function that the role has no permission to call.");
        error_hint(err, "Have a superuser run: GRANT EXECUTE ON FUNCTION %s TO %s;",
                   pg_link_text(link, 0, FORBIDDEN_FUNCTION), pg_link_text(link, 0, ROLE));
        return !*pg_link_text(link, 0, FORBIDDEN_FUNCTION);
    }
}

static bool judge_server(const struct pg_link *link, struct error *err)
{
    for (int requirement = 0; requirement < REQUIREMENT_COUNT; requirement++) {
        if (!meets(link, requirement, err)) {
            return false;
        }
    }
    return true;
}

static bool read_server(struct pg_link *link, struct error *err)
{
    if (PQserverVersion(link->connection) < OLDEST_SERVER_VERSION) {
        error_set(err, ERROR_CONFIG, "could not capture changes from database \"%s\"",
                  PQdb(link->connection));
        error_cause(err, "The server is PostgreSQL %d.", PQserverVersion(link->connection) / 10000);
        error_hint(err, "Upgrade it to version %d or later.", OLDEST_SERVER_VERSION / 10000);
        return false;
    }
    return pg_link_run(link, server_statement, PG_PARAMETERS(link->settings->slot), err);
}

static bool warn_of_risks(struct pg_context *context, struct pg_link *link, struct error *err)
{
    if (!read_server(link, err)) {
        return false;
    }
    if (pg_link_flag(link, 0, KEEPS_ALL_WAL)) {
        pg_context_warn(context,
                        "The server's max_slot_wal_keep_size is -1, so while Weir is stopped its "
                        "slot keeps WAL until the disk is full. Weir reloads if a limit is passed. "
                        "Set one, as in: ALTER SYSTEM SET max_slot_wal_keep_size = '10GB'; "
                        "SELECT pg_reload_conf();");
    }
    if (pg_link_flag(link, 0, ANY_STANDBY_IS_SYNCHRONOUS)) {
        pg_context_warn(context,
                        "The server's synchronous_standby_names has a \"*\", so it may count Weir "
                        "as a synchronous standby and make commits wait for it. List the standbys "
                        "by name.");
    }
    if (!pg_link_run(link,
                     "SELECT slot_name FROM pg_replication_slots WHERE slot_name LIKE 'weir\\_%'"
                     " AND NOT active AND slot_name <> $1 AND database = current_database()",
                     PG_PARAMETERS(context->settings.slot), err)) {
        return false;
    }
    for (int row = 0; row < pg_link_rows(link); row++) {
        pg_context_warn(context,
                        "Replication slot %s is idle, and keeps WAL. If the Weir that made it is "
                        "gone for good, drop the publication of that name too, and run: "
                        "SELECT pg_drop_replication_slot('%s');",
                        pg_link_text(link, row, 0), pg_link_text(link, row, 0));
    }
    return true;
}

/* A load needs a second WAL sender. */
static bool check_spare_sender(struct pg_context *context, struct error *err)
{
    struct pg_link spare = pg_link_make(&context->settings, context->stop_fd);
    bool opened = pg_link_open(&spare, PG_LINK_REPLICATION, err);

    pg_link_close(&spare);
    return opened;
}

/* If an old transaction holds the slot up, it is left for `run` to make. */
static bool make_slot(struct pg_context *context, struct pg_link *replication,
                      const struct pg_slot *slot, const struct pg_server *server,
                      uint32_t publication, struct error *err)
{
    uint64_t position;

    if (pg_link_run(replication, "SET lock_timeout = '1s'", NULL, err) &&
        pg_slot_renew(context, replication, slot, server, publication, &position, err)) {
        return true;
    }
    if (!pg_link_refused_with(replication, PG_LOCK_NOT_AVAILABLE)) {
        return false;
    }
    pg_context_warn(context, "Capture will start once the transactions that are now writing to "
                             "the server have ended.");
    return true;
}

/* The topics' task makes its own publication and slot, and views make theirs when they are needed.
 */
static bool check_for_topics(struct pg_context *context, struct pg_link *link,
                             struct pg_link *replication, struct error *err)
{
    return pg_link_open(link, PG_LINK_CATALOG, err) && read_server(link, err) &&
           judge_server(link, err) && pg_link_open(replication, PG_LINK_REPLICATION, err) &&
           check_spare_sender(context, err) && warn_of_risks(context, link, err) &&
           pg_topics_check_tables(context->settings.config, link, context->host, err);
}

static bool create_with(struct pg_context *context, struct pg_link *link,
                        struct pg_link *replication, struct error *err)
{
    struct pg_server server;
    struct pg_slot slot;
    struct error ignored;
    uint32_t publication;

    if (!pg_link_open(link, PG_LINK_CATALOG, err) || !read_server(link, err) ||
        !judge_server(link, err) || !pg_link_open(replication, PG_LINK_REPLICATION, err) ||
        !pg_slot_identify(replication, &server, err) || !pg_slot_inspect(link, 0, &slot, err) ||
        !check_spare_sender(context, err) || !pg_publication_choose(context, link, err) ||
        !warn_of_risks(context, link, err)) {
        return false;
    }
    /* The publication comes first: a change from before it existed cannot be decoded. */
    if (pg_publication_ensure(context, link, &publication, err) &&
        make_slot(context, replication, &slot, &server, publication, err)) {
        return true;
    }
    pg_link_close(replication);
    if (!pg_setup_drop(context, &ignored)) {
        pg_context_warn(context, "%s. %s", ignored.message, ignored.hint);
    }
    return false;
}

bool pg_setup_create(struct pg_context *context, struct error *err)
{
    struct pg_link link = pg_link_make(&context->settings, context->stop_fd);
    struct pg_link replication = link;
    bool created = context->settings.is_beside_topics
                       ? check_for_topics(context, &link, &replication, err)
                       : create_with(context, &link, &replication, err);

    pg_link_close(&replication);
    pg_link_close(&link);
    if (!created && err->code == ERROR_UNAVAILABLE && !context->stopping) {
        err->code = ERROR_CONFIG; /* To whoever is setting it up, a wrong address is no outage. */
    }
    return created;
}

/* A slot that is in use may be that of the very server whose config this is. */
static void examine_with(struct pg_context *context, struct pg_link *link)
{
    struct pg_link replication = pg_link_make(&context->settings, context->stop_fd);
    struct pg_server server;
    struct pg_slot slot;
    struct error err;

    for (int requirement = 0; requirement < REQUIREMENT_COUNT; requirement++) {
        if (!meets(link, requirement, &err)) {
            pg_context_log_problem(context, &err);
        }
    }
    if (!pg_link_open(&replication, PG_LINK_REPLICATION, &err) ||
        !pg_slot_identify(&replication, &server, &err) || !check_spare_sender(context, &err)) {
        pg_context_log_problem(context, &err);
    }
    pg_link_close(&replication);
    if (!pg_slot_inspect(link, 0, &slot, &err)) {
        if (err.code == ERROR_UNAVAILABLE) {
            pg_context_warn(context, "%s. %s", err.message, err.cause);
        } else {
            pg_context_log_problem(context, &err);
        }
    }
    if (context->settings.is_beside_topics &&
        !pg_topics_check_tables(context->settings.config, link, context->host, &err)) {
        pg_context_log_problem(context, &err);
    }
    if (!pg_publication_suppose(context, link, &err)) {
        pg_context_log_problem(context, &err);
    }
}

bool pg_setup_examine(void *connector, struct error *err)
{
    struct pg_context *context = connector;
    struct pg_link link = pg_link_make(&context->settings, context->stop_fd);
    bool is_reached = pg_link_open(&link, PG_LINK_CATALOG, err) && read_server(&link, err);

    if (is_reached) {
        examine_with(context, &link);
        is_reached = warn_of_risks(context, &link, err);
    }
    pg_link_close(&link);
    return is_reached;
}

static void explain_leftovers(struct pg_context *context, bool slot_remains, struct error *err)
{
    const struct pg_settings *settings = &context->settings;
    struct buffer hint = {0};
    struct arena arena = {0};
    const char *publication = pg_quote(settings->publication, '"', &arena);
    bool drops_publication = pg_publication_is_ours(context);

    if (!drops_publication) {
        buffer_printf(&hint, "Take the tables that Weir added out of publication %s. ",
                      publication);
    }
    if (slot_remains || drops_publication) {
        buffer_append_text(&hint, slot_remains ? "The slot keeps WAL until you run:" : "Run:");
    }
    if (slot_remains) {
        buffer_printf(&hint, " SELECT pg_drop_replication_slot('%s');", settings->slot);
    }
    if (drops_publication) {
        buffer_printf(&hint, " DROP PUBLICATION IF EXISTS %s;", publication);
    }
    error_context(err, "could not clean up in the database");
    error_hint(err, "%s", buffer_text(&hint));
    buffer_free(&hint);
    arena_free(&arena);
}

static void warn_of_kept_slot(struct pg_context *context)
{
    if (pg_slot_was_in_use(context)) {
        pg_context_warn(context,
                        "Replication slot %s remains, and keeps WAL. If nothing will read it "
                        "again, run: SELECT pg_drop_replication_slot('%s');",
                        context->settings.slot, context->settings.slot);
    }
}

bool pg_setup_drop(struct pg_context *context, struct error *err)
{
    struct pg_oid_list added = pg_publication_added(context);
    bool slot_remains = pg_slot_is_ours(context);
    bool has_work = slot_remains || added.count || pg_publication_is_ours(context);

    free(added.items);
    if (context->settings.is_beside_topics) {
        pg_topics_warn_of_slot(context->settings.config, context->host);
    } else if (!slot_remains) {
        warn_of_kept_slot(context);
    }
    if (!has_work) {
        return true;
    }
    /* The connector has been told to stop by now, so only time limits end a wait. */
    struct pg_link link = pg_link_make(&context->settings, PG_NO_INTERRUPT);
    bool opened = pg_link_open(&link, PG_LINK_CATALOG, err);

    slot_remains = slot_remains && !(opened && pg_slot_drop(&link, err));

    bool cleaned = opened && !slot_remains && pg_publication_release(context, &link, err);

    pg_link_close(&link);
    if (!cleaned) {
        explain_leftovers(context, slot_remains, err);
    }
    return cleaned;
}
