#include "postgres/safety.h"

/* Each check returns false once it has set the cause and the hint. */

static bool check_exists(const struct pg_shape *shape, struct error *err)
{
    if (pg_shape_exists(shape)) {
        return true;
    }
    error_cause(err, "The table does not exist. It may have been dropped or renamed.");
    error_hint(err, "Create it again, or drop the views that read it.");
    return false;
}

static bool check_storage(const struct pg_member *member, struct error *err)
{
    if (member->kind == 'v' || member->kind == 'm') {
        error_cause(err, "%s is a %sview, and PostgreSQL sends changes only for tables.",
                    member->name, member->kind == 'm' ? "materialized " : "");
        error_hint(err, "Put the view's own query into Weir's view.");
        return false;
    }
    if (member->kind != 'r' && member->kind != 'p') {
        error_cause(err, "%s is %s, and PostgreSQL sends changes only for its own tables.",
                    member->name, member->kind == 'f' ? "a foreign table" : "not a table");
        error_hint(err, "Connect to the database that holds the rows.");
        return false;
    }
    if (member->persistence != 'p') {
        error_cause(err, "%s is unlogged, so its changes never reach the log.", member->name);
        error_hint(err, "Run: ALTER TABLE %s SET LOGGED;", member->name);
        return false;
    }
    return true;
}

static bool check_tree(const struct pg_shape *shape, struct error *err)
{
    const struct pg_facts *facts = shape->facts;
    const struct pg_member *root = &facts->members[0];

    for (size_t i = 0; i < facts->member_count; i++) {
        const struct pg_member *member = &facts->members[i];

        if (member->depth > 0 && root->kind != 'p') {
            error_cause(err, "%s inherits from it, so queries read that table's rows too.",
                        member->name);
            error_hint(err, "Use declarative partitioning, or run: ALTER TABLE %s NO INHERIT %s;",
                       member->name, root->name);
            return false;
        }
        if (member->depth >= 0 && !check_storage(member, err)) {
            return false;
        }
        if (member->depth > 0 && strcmp(member->generated, root->generated) != 0) {
            error_cause(err, "Its partition %s has other generated columns than it has.",
                        member->name);
            error_hint(err, "Give them the same generated columns.");
            return false;
        }
    }
    return true;
}

static void explain_missing_identity(const struct pg_member *leaf, struct error *err)
{
    const char *reason = leaf->replica_identity == 'n'   ? "has REPLICA IDENTITY NOTHING"
                         : leaf->replica_identity == 'i' ? "has lost its replica identity's index"
                         : leaf->has_deferrable_key
                             ? "has only a deferrable primary key, which is no replica identity"
                             : "has no primary key or other replica identity";

    error_cause(err, "%s %s, so publishing it would make every UPDATE and DELETE on it fail.",
                leaf->name, reason);
    if (*leaf->primary_key) {
        error_hint(err, "Run: ALTER TABLE %s REPLICA IDENTITY DEFAULT;", leaf->name);
    } else {
        error_hint(err, "Give it a primary key%s, or run: ALTER TABLE %s REPLICA IDENTITY FULL;",
                   leaf->has_deferrable_key ? " that is not deferrable" : "", leaf->name);
    }
}

/* From version 18 a replica identity must not have a column that goes unpublished. */
static bool may_be_full(const struct pg_member *leaf, int server_version)
{
    return !*leaf->generated || server_version < 180000;
}

static bool check_leaf_identity(const struct pg_member *leaf, int server_version, struct error *err)
{
    if (leaf->replica_identity != 'f' && !*leaf->identity_key) {
        explain_missing_identity(leaf, err);
        return false;
    }
    if (leaf->replica_identity == 'f' && !may_be_full(leaf, server_version)) {
        error_cause(err,
                    "%s has REPLICA IDENTITY FULL and generated columns, so publishing it "
                    "would make every UPDATE and DELETE on it fail.",
                    leaf->name);
        error_hint(err, "Give it a primary key, and run: ALTER TABLE %s REPLICA IDENTITY DEFAULT;",
                   leaf->name);
        return false;
    }
    return true;
}

/* With no key to go by, Weir needs the whole of each old row. */
static void explain_unusable_identity(const struct pg_member *root, const struct pg_member *leaf,
                                      struct error *err)
{
    if (strcmp(leaf->identity_key, root->identity_key) == 0 ||
        strcmp(leaf->identity_key, root->primary_key) == 0) {
        error_cause(err,
                    "Changes to %s name a row by (%s), and one of those columns is generated, "
                    "masked, or excluded by the connector's column list.",
                    leaf->name, leaf->identity_key);
        error_hint(err, "Capture those columns, or run: ALTER TABLE %s REPLICA IDENTITY FULL;",
                   leaf->name);
    } else {
        error_cause(err,
                    "Changes to its partition %s name a row by (%s), which is not a key of "
                    "the whole table.",
                    leaf->name, leaf->identity_key);
        error_hint(err,
                   "Give %s a primary key, or for each partition run: "
                   "ALTER TABLE %s REPLICA IDENTITY FULL;",
                   root->name, leaf->name);
    }
}

static bool check_identity(const struct pg_shape *shape, struct error *err)
{
    const struct pg_facts *facts = shape->facts;

    for (size_t i = 0; i < facts->member_count; i++) {
        const struct pg_member *member = &facts->members[i];

        if (pg_member_is_leaf(member) && !check_leaf_identity(member, facts->server_version, err)) {
            return false;
        }
    }
    for (size_t i = 0; i < facts->member_count && !shape->table.identity_count; i++) {
        const struct pg_member *member = &facts->members[i];

        if (pg_member_is_leaf(member) && member->replica_identity != 'f') {
            explain_unusable_identity(&facts->members[0], member, err);
            if (!may_be_full(member, facts->server_version)) {
                error_hint(err,
                           "Give it a primary key of captured columns that are not generated.");
            }
            return false;
        }
    }
    return true;
}

static bool may_read_columns(const struct pg_shape *shape)
{
    for (size_t i = 0; i < shape->table.column_count; i++) {
        if (!shape->columns[i].is_readable && !shape->columns[i].is_absent) {
            return false;
        }
    }
    return true;
}

static bool check_access(const struct pg_shape *shape, struct error *err)
{
    const struct pg_facts *facts = shape->facts;

    if (!facts->may_use_schema) {
        error_cause(err, "Role %s has no permission to use its schema.", facts->role);
        error_hint(err, "Have the schema's owner run: GRANT USAGE ON SCHEMA %s TO %s;",
                   facts->schema, facts->role);
        return false;
    }
    if (!may_read_columns(shape)) {
        error_cause(err, "Role %s has no permission to read it.", facts->role);
        error_hint(err, "Have its owner, %s, run: GRANT SELECT ON %s TO %s;", facts->owner,
                   facts->members[0].name, facts->role);
        return false;
    }
    if (facts->hides_rows) {
        error_cause(err, "Row-level security could hide some of its rows from role %s.",
                    facts->role);
        error_hint(err,
                   "Weir serves every row to whoever can reach it. If that is acceptable, "
                   "have a superuser run: ALTER ROLE %s BYPASSRLS;",
                   facts->role);
        return false;
    }
    return true;
}

static bool check_publication(const struct pg_shape *shape, struct error *err)
{
    const struct pg_facts *facts = shape->facts;
    const struct pg_publication *publication = &facts->publication;

    if (!*publication->version) {
        error_cause(err, "The publication %s does not exist.", publication->name);
        error_hint(err, "Have the database's owner run: CREATE PUBLICATION %s FOR TABLE %s;",
                   publication->name, facts->members[0].name);
        return false;
    }
    if (!publication->has_all_operations) {
        error_cause(err, "The publication %s leaves out some kinds of change.", publication->name);
        error_hint(err,
                   "Have its owner run: ALTER PUBLICATION %s SET (publish = 'insert, update, "
                   "delete, truncate');",
                   publication->name);
        return false;
    }
    if (publication->via_root && pg_facts_ancestor_published(facts)) {
        error_cause(err,
                    "It is a partition, and the publication %s sends its changes as those of "
                    "the whole table.",
                    publication->name);
        error_hint(err,
                   "Read the whole table, or have the publication's owner run: "
                   "ALTER PUBLICATION %s SET (publish_via_partition_root = false);",
                   publication->name);
        return false;
    }
    for (size_t i = 0; i < facts->member_count; i++) {
        const char *name = facts->members[i].name;

        if (facts->members[i].is_filtered) {
            error_cause(err, "The publication %s has a row filter or a column list for %s.",
                        publication->name, name);
            error_hint(err,
                       "Filter in the view instead, and have the publication's owner run: "
                       "ALTER PUBLICATION %s DROP TABLE %s; ALTER PUBLICATION %s ADD TABLE %s;",
                       publication->name, name, publication->name, name);
            return false;
        }
    }
    return true;
}

static bool check_publishable(const struct pg_shape *shape, const struct pg_settings *settings,
                              struct error *err)
{
    const struct pg_facts *facts = shape->facts;
    const struct pg_publication *publication = &facts->publication;
    bool owns_publication = publication->is_owned || settings->supposes_ownership;

    if (pg_facts_published(facts) ||
        (settings->may_add_tables && owns_publication && facts->is_owned)) {
        return true;
    }
    if (settings->may_add_tables) {
        error_cause(err,
                    "It is not in the publication %s, and role %s cannot add it without "
                    "owning the %s.",
                    publication->name, facts->role, facts->is_owned ? "publication" : "table");
    } else {
        error_cause(err,
                    "It is not in the publication %s, and \"publication.autocreate.mode\" "
                    "tells Weir not to add it.",
                    publication->name);
    }
    error_hint(err,
               "Have a role that owns both, or a superuser, run: "
               "ALTER PUBLICATION %s ADD TABLE %s;",
               publication->name, facts->members[0].name);
    return false;
}

bool pg_safety_check(const struct pg_shape *shape, const struct pg_settings *settings,
                     struct error *err)
{
    error_set(err, ERROR_UNSUPPORTED, "cannot capture table \"%s.%s\"", shape->table.name.schema,
              shape->table.name.name);
    return check_exists(shape, err) && check_tree(shape, err) && check_identity(shape, err) &&
           check_access(shape, err) &&
           (settings->supposes_publication || check_publication(shape, err)) &&
           check_publishable(shape, settings, err);
}
