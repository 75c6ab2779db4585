#include "postgres/publication.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "postgres/shape.h"

#define NAME_FACT "publication.name"
#define MADE_FACT "publication.made"
#define BORROWED_FACT "publication.borrowed"
#define ADDED_FACT "publication.added"

static const char state_statement[] =
    "SELECT (SELECT oid FROM pg_publication WHERE pubname = $1),"
    " has_database_privilege(current_database(), 'CREATE'), quote_ident($1),"
    " quote_ident(current_user), quote_ident(current_database())";

enum state_field {
    OID,
    MAY_CREATE,
    QUOTED_NAME,
    QUOTED_ROLE,
    QUOTED_DATABASE
};

static bool read_state(struct pg_link *link, struct error *err)
{
    return pg_link_run(link, state_statement, PG_PARAMETERS(link->settings->publication), err);
}

static void borrow(struct pg_settings *settings)
{
    settings->publication = pg_topic_publication(settings->config);
    settings->is_publication_named = true;
    settings->may_create_publication = false;
    settings->may_add_tables = false;
}

void pg_publication_recall_name(struct pg_context *context)
{
    char *name = context->host->recall(context->host, NAME_FACT);

    if (name && !context->settings.is_publication_named) {
        context->settings.publication = arena_string(&context->settings.arena, name);
    }
    if (context->settings.is_beside_topics && pg_context_recalls(context, BORROWED_FACT)) {
        borrow(&context->settings);
    }
    free(name);
}

static const char *name_after_connector(struct pg_context *context)
{
    char *name =
        arena_printf(&context->settings.arena, "weir_%.*s",
                     PG_MAX_NAME_BYTES - (int)strlen("weir_"), context->host->connector_name);

    for (char *next = name; *next; next++) {
        *next = isalnum((uint8_t)*next) ? (char)tolower((uint8_t)*next) : '_';
    }
    return name;
}

/*
 * The default name differs at each attempt to create the connector. If somebody else must make
 * the publication, it needs a name that is the same when the statement is repeated.
 */
bool pg_publication_choose(struct pg_context *context, struct pg_link *link, struct error *err)
{
    struct pg_settings *settings = &context->settings;

    if (settings->is_publication_named) {
        return true;
    }
    if (!read_state(link, err)) {
        return false;
    }
    if (!settings->may_create_publication || !pg_link_flag(link, 0, MAY_CREATE)) {
        settings->publication = name_after_connector(context);
        context->host->remember(context->host, NAME_FACT, settings->publication);
    }
    return true;
}

/* Views that have streamed, and have no publication of their own, used the one that is now the
 * topics'. */
static bool should_borrow(struct pg_context *context, struct pg_link *link, bool *borrows,
                          struct error *err)
{
    const struct pg_settings *settings = &context->settings;
    char *position = context->host->position(context->host);
    bool has_streamed = position != NULL;

    free(position);
    if (!pg_link_run(link,
                     "SELECT NOT has_database_privilege(current_database(), 'CREATE')"
                     " OR EXISTS (SELECT FROM pg_publication WHERE pubname = $1"
                     " AND NOT pg_has_role(pubowner, 'USAGE'))",
                     PG_PARAMETERS(pg_topic_publication(settings->config)), err)) {
        return false;
    }
    *borrows = pg_link_flag(link, 0, 0) || !settings->may_add_tables || has_streamed;
    return true;
}

bool pg_publication_prepare(struct pg_context *context, struct pg_link *link, struct error *err)
{
    struct pg_settings *settings = &context->settings;
    bool borrows = false;
    uint32_t unused;

    if (!settings->is_beside_topics || settings->is_publication_named ||
        settings->supposes_publication) {
        return true;
    }
    if (!read_state(link, err)) {
        return false;
    }
    if (pg_link_number(link, 0, OID) || pg_context_recalls(context, MADE_FACT)) {
        return true;
    }
    if (!should_borrow(context, link, &borrows, err)) {
        return false;
    }
    if (borrows) {
        borrow(settings);
        context->host->remember(context->host, BORROWED_FACT, "true");
    }
    return borrows || pg_publication_ensure(context, link, &unused, err);
}

static void explain_missing(const struct pg_link *link, struct error *err)
{
    const struct pg_settings *settings = link->settings;

    error_set(err, ERROR_CONFIG, "publication \"%s\" does not exist", settings->publication);
    if (settings->may_create_publication) {
        error_cause(err, "Role %s has no CREATE privilege on database %s, so Weir cannot make it.",
                    pg_link_text(link, 0, QUOTED_ROLE), pg_link_text(link, 0, QUOTED_DATABASE));
    } else {
        error_cause(err, "\"publication.autocreate.mode\" tells Weir not to make it.");
    }
    error_hint(err,
               "Name another as \"publication.name\", or have the owner of the database and "
               "its tables run: CREATE PUBLICATION %s;",
               pg_link_text(link, 0, QUOTED_NAME));
}

static bool create_publication(struct pg_context *context, struct pg_link *link, struct error *err)
{
    if (!context->settings.may_create_publication || !pg_link_flag(link, 0, MAY_CREATE)) {
        explain_missing(link, err);
        return false;
    }
    context->host->remember(context->host, MADE_FACT, "true");
    return pg_context_sync(context, err) &&
           pg_link_runf(link, err, "CREATE PUBLICATION %s", pg_link_text(link, 0, QUOTED_NAME)) &&
           read_state(link, err);
}

bool pg_publication_ensure(struct pg_context *context, struct pg_link *link, uint32_t *oid,
                           struct error *err)
{
    if (!read_state(link, err) ||
        (!pg_link_number(link, 0, OID) && !create_publication(context, link, err))) {
        return false;
    }
    *oid = (uint32_t)pg_link_number(link, 0, OID);
    return true;
}

bool pg_publication_suppose(struct pg_context *context, struct pg_link *link, struct error *err)
{
    struct pg_settings *settings = &context->settings;
    bool borrows = false;

    settings->supposes_publication = true;
    if (!(settings->is_beside_topics ? should_borrow(context, link, &borrows, err)
                                     : pg_publication_choose(context, link, err))) {
        return false;
    }
    if (borrows) {
        borrow(settings);
    }
    if (!read_state(link, err)) {
        return false;
    }
    settings->supposes_publication = !pg_link_number(link, 0, OID);
    settings->supposes_ownership = settings->supposes_publication &&
                                   settings->may_create_publication &&
                                   pg_link_flag(link, 0, MAY_CREATE);
    explain_missing(link, err);
    return !settings->supposes_publication || settings->supposes_ownership || borrows;
}

struct pg_oid_list pg_publication_added(struct pg_context *context)
{
    char *text = context->host->recall(context->host, ADDED_FACT);
    struct pg_oid_list list = {0};
    char *next = text;

    for (uint32_t oid; next && (oid = (uint32_t)strtoul(next, &next, 10));) {
        list.items = memory_resize(list.items, list.count + 1, sizeof oid);
        list.items[list.count++] = oid;
    }
    free(text);
    return list;
}

/* Returns whether it was noted before. */
static bool note_added(struct pg_context *context, uint32_t table, bool added)
{
    struct pg_oid_list list = pg_publication_added(context);
    struct buffer text = {0};
    bool was_added = false;

    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i] == table) {
            was_added = true;
        } else {
            buffer_printf(&text, "%" PRIu32 " ", list.items[i]);
        }
    }
    if (added) {
        buffer_printf(&text, "%" PRIu32, table);
    }
    context->host->remember(context->host, ADDED_FACT, buffer_text(&text));
    buffer_free(&text);
    free(list.items);
    return was_added;
}

/* ALTER PUBLICATION locks out schema changes, so what is checked after it still holds at commit. */
static bool add_if_safe(struct pg_link *link, const struct weir_table_name *name, uint32_t table,
                        bool *is_safe, struct error *err)
{
    struct arena arena = {0};
    bool altered =
        pg_link_runf(link, err, "BEGIN; ALTER PUBLICATION %s ADD TABLE ONLY %s.%s",
                     pg_quote(link->settings->publication, '"', &arena),
                     pg_quote(name->schema, '"', &arena), pg_quote(name->name, '"', &arena));
    struct pg_shape *shape = altered ? pg_shape_read(link, name, err) : NULL;

    arena_free(&arena);
    if (!shape) {
        return false;
    }
    *is_safe = !shape->problem && shape->facts->members[0].oid == table;
    pg_shape_free(shape);
    return true;
}

bool pg_publication_add(struct pg_context *context, struct pg_link *link,
                        const struct weir_table_name *name, uint32_t table, struct error *err)
{
    bool was_added = note_added(context, table, true);
    bool is_safe = false;
    bool checked = pg_context_sync(context, err) && add_if_safe(link, name, table, &is_safe, err);

    if (!is_safe) {
        note_added(context, table, was_added);
    }
    if (checked ? pg_link_run(link, is_safe ? "COMMIT" : "ROLLBACK", NULL, err)
                : pg_link_refused_with(link, PG_DUPLICATE_OBJECT)) {
        return true;
    }
    error_context(err, "publishing table \"%s.%s\"", name->schema, name->name);
    return false;
}

bool pg_publication_remove(struct pg_context *context, struct pg_link *link, uint32_t table,
                           struct error *err)
{
    struct arena arena = {0};
    bool removed = pg_link_run(
        link,
        "SELECT format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, prrelid::regclass)"
        " FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid"
        " WHERE pubname = $1 AND prrelid = $2",
        PG_PARAMETERS(link->settings->publication, arena_printf(&arena, "%" PRIu32, table)), err);

    if (removed && pg_link_rows(link) > 0) {
        const char *statement = arena_string(&arena, pg_link_text(link, 0, 0));

        removed = pg_link_run(link, statement, NULL, err);
        if (!removed) {
            error_context(err, "taking a table out of the publication");
            error_hint(err, "If this lasts, run: %s;", statement);
        }
    }
    if (removed) {
        note_added(context, table, false);
    }
    arena_free(&arena);
    return removed;
}

bool pg_publication_is_ours(struct pg_context *context)
{
    return pg_context_recalls(context, MADE_FACT) &&
           (context->host->is_short_form || !context->settings.is_publication_named);
}

bool pg_publication_release(struct pg_context *context, struct pg_link *link, struct error *err)
{
    if (pg_publication_is_ours(context)) {
        return read_state(link, err) && pg_link_runf(link, err, "DROP PUBLICATION IF EXISTS %s",
                                                     pg_link_text(link, 0, QUOTED_NAME));
    }
    struct pg_oid_list added = pg_publication_added(context);
    bool released = true;

    for (size_t i = 0; i < added.count && released; i++) {
        released = pg_publication_remove(context, link, added.items[i], err);
    }
    free(added.items);
    return released;
}
