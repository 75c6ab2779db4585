#include "postgres/topics/census.h"

#include <stdlib.h>

static const char publication_statement[] =
    "SELECT p.oid, p.puballtables, p.pubviaroot, obj_description(p.oid, 'pg_publication')"
    " FROM pg_publication p WHERE pubname = $1";

enum publication_field {
    PUBLICATION_OID,
    HAS_ALL_TABLES,
    VIA_ROOT,
    COMMENT
};

/* From version 18 a full identity must not have generated columns, which go unpublished. */
#define TABLES_STATEMENT(schema_is_listed)                                                         \
    "SELECT c.oid, coalesce(CASE WHEN c.relispartition THEN pg_partition_root(c.oid) END, "        \
    "c.oid)::oid,"                                                                                 \
    " n.nspname, c.relname, c.oid::regclass, c.relkind = 'p', c.relreplident, c.relpersistence = " \
    "'u',"                                                                                         \
    " c.relkind = 'p' OR CASE c.relreplident WHEN 'f' THEN"                                        \
    "  current_setting('server_version_num')::int < 180000 OR NOT EXISTS (SELECT FROM "            \
    "pg_attribute"                                                                                 \
    "   WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped)"                       \
    "  ELSE EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate"   \
    "   AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) END," \
    " EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = c.oid AND prpubid = "                 \
    "$1), " schema_is_listed " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"      \
    " WHERE c.oid >= 16384 AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't'"                \
    " AND n.nspname <> 'information_schema' AND c.relname <> 'spatial_ref_sys' ORDER BY c.oid"

static const char tables_statement[] = TABLES_STATEMENT(
    "EXISTS (SELECT FROM pg_publication_namespace WHERE pnnspid = n.oid AND pnpubid = $1)");
static const char tables_statement_before_15[] = TABLES_STATEMENT("false");

enum table_field {
    OID,
    ROOT,
    SCHEMA,
    NAME,
    QUOTED,
    IS_PARTITIONED,
    REPLICA_IDENTITY,
    IS_UNLOGGED,
    HAS_IDENTITY,
    IS_LISTED,
    SCHEMA_IS_LISTED
};

static int compare_entries(const void *left, const void *right)
{
    uint32_t left_oid = ((const struct pg_entry *)left)->oid;
    uint32_t right_oid = ((const struct pg_entry *)right)->oid;

    return (left_oid > right_oid) - (left_oid < right_oid);
}

static struct pg_entry *find(const struct pg_census *census, uint32_t oid)
{
    struct pg_entry wanted = {.oid = oid};

    return census->count
               ? bsearch(&wanted, census->entries, census->count, sizeof wanted, compare_entries)
               : NULL;
}

const struct pg_entry *pg_census_find(const struct pg_census *census, uint32_t oid)
{
    return find(census, oid);
}

static void read_entry(const struct pg_settings *settings, const struct pg_link *link, int row,
                       struct arena *arena, struct pg_entry *entry)
{
    *entry = (struct pg_entry){
        .oid = (uint32_t)pg_link_number(link, row, OID),
        .root = (uint32_t)pg_link_number(link, row, ROOT),
        .schema = arena_string(arena, pg_link_text(link, row, SCHEMA)),
        .name = arena_string(arena, pg_link_text(link, row, NAME)),
        .quoted = arena_string(arena, pg_link_text(link, row, QUOTED)),
        .is_partitioned = pg_link_flag(link, row, IS_PARTITIONED),
        .replica_identity = pg_link_text(link, row, REPLICA_IDENTITY)[0],
        .is_listed = pg_link_flag(link, row, IS_LISTED),
        .is_unlogged = pg_link_flag(link, row, IS_UNLOGGED),
    };
    entry->id = arena_printf(arena, "%s.%s", entry->schema, entry->name);
    entry->is_published = entry->is_listed || pg_link_flag(link, row, SCHEMA_IS_LISTED);
    entry->is_selected =
        debezium_selects_table(&settings->selection, entry->schema, entry->name) ||
        debezium_is_signal_table(&settings->config->debezium, entry->schema, entry->name);
    entry->is_captured =
        entry->is_selected && (!entry->is_partitioned || entry->oid == entry->root);
    entry->flawed = entry->is_unlogged || !pg_link_flag(link, row, HAS_IDENTITY) ? entry : NULL;
}

static void relate_partitions(struct pg_census *census, bool via_root)
{
    for (size_t i = 0; i < census->count; i++) {
        struct pg_entry *entry = &census->entries[i];
        struct pg_entry *root = find(census, entry->root);

        if (!root || root == entry) {
            continue;
        }
        entry->is_published |= root->is_published;
        root->flawed = entry->flawed ? entry->flawed : root->flawed;
        if (via_root && root->is_selected) {
            entry->is_captured = false;
        } else if (entry->is_captured) {
            root->is_captured = false;
        }
    }
}

bool pg_census_take(struct pg_census *census, const struct pg_settings *settings,
                    struct pg_link *link, struct error *err)
{
    const struct pg_config *config = settings->config;

    if (!pg_link_run_prepared(link, publication_statement, PG_PARAMETERS(settings->publication),
                              err)) {
        return false;
    }
    bool exists = pg_link_rows(link) > 0;
    bool has_all = exists && pg_link_flag(link, 0, HAS_ALL_TABLES);
    bool via_root = exists ? pg_link_flag(link, 0, VIA_ROOT) : config->publishes_via_root;
    bool is_ours = !exists || strcmp(pg_link_text(link, 0, COMMENT), PG_MANAGED_COMMENT) == 0;

    arena_reset(&census->arena);
    census->count = 0;
    census->publication = exists ? (uint32_t)pg_link_number(link, 0, PUBLICATION_OID) : 0;
    census->is_managed =
        settings->may_add_tables && !has_all &&
        (is_ours || (config->autocreate && strcmp(config->autocreate, "filtered") == 0));
    if (!pg_link_run_prepared(
            link,
            PQserverVersion(link->connection) >= 150000 ? tables_statement
                                                        : tables_statement_before_15,
            PG_PARAMETERS(arena_printf(&census->arena, "%u", census->publication)), err)) {
        return false;
    }
    census->entries =
        arena_alloc(&census->arena, (size_t)pg_link_rows(link), sizeof *census->entries);
    for (int row = 0; row < pg_link_rows(link); row++) {
        struct pg_entry *entry = &census->entries[census->count++];

        read_entry(settings, link, row, &census->arena, entry);
        entry->is_published |= has_all && !entry->is_unlogged;
    }
    relate_partitions(census, via_root);
    return true;
}

void pg_entry_explain(const struct pg_entry *entry, struct error *err)
{
    const char *name = entry->flawed->quoted;

    error_set(err, ERROR_CONFIG, "cannot capture table \"%s\"", entry->id);
    if (entry->flawed->is_unlogged) {
        error_cause(err, "%s is unlogged, so its changes never reach the log.", name);
        error_hint(err, "Exclude it, or run: ALTER TABLE %s SET LOGGED;", name);
        return;
    }
    error_cause(err,
                "%s has no primary key or other usable replica identity, so publishing it would "
                "make every UPDATE and DELETE on it fail.",
                name);
    error_hint(err,
               "Exclude it, give it a primary key, or run: ALTER TABLE %s REPLICA IDENTITY FULL;",
               name);
}
