#include "postgres/facts.h"

#include <inttypes.h>
#include <xxhash.h>

#define KEY_COLUMNS_OF_INDEX                                                                       \
    "SELECT string_agg(quote_ident(a.attname), ', ' ORDER BY a.attname)"                           \
    " FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid"                              \
    " AND a.attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])"                                \
    " WHERE i.indrelid = c.oid AND i.indisvalid AND i.indimmediate AND "

/*
 * A catalog row's xmin moves when the row is updated. In pg_attribute that is on ALTER COLUMN,
 * and not on TRUNCATE, VACUUM FULL, ANALYZE or CREATE INDEX. Dropped columns keep their rows.
 */
#define COLUMN_VERSIONS_OF(relation)                                                               \
    "(SELECT string_agg(xmin::text, ',' ORDER BY attnum) FROM pg_attribute"                        \
    " WHERE attrelid = " relation " AND attnum > 0)"

/* Labels and fields show in a value's text, however deep their type is. Built-in types are fixed.
 */
#define TYPE_VERSIONS                                                                              \
    "(WITH RECURSIVE used (oid) AS ("                                                              \
    "  SELECT atttypid FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0"                    \
    "   AND atttypid >= 16384"                                                                     \
    "  UNION SELECT part.oid FROM used JOIN pg_type t USING (oid), LATERAL ("                      \
    "   SELECT t.typelem UNION ALL SELECT t.typbasetype"                                           \
    "   UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0"    \
    "   UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid"                          \
    "   UNION ALL SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid) part (oid)"           \
    "  WHERE part.oid >= 16384)"                                                                   \
    " SELECT string_agg(concat_ws(':', t.typname, (SELECT string_agg(xmin::text, ',' ORDER BY"     \
    "  oid) FROM pg_enum WHERE enumtypid = t.oid), " COLUMN_VERSIONS_OF(                           \
        "t.typrelid") "), ';' ORDER BY t.oid) FROM used JOIN pg_type t USING (oid))"

/* The selected columns are those of enum field. */
#define FACTS_STATEMENT(schema_listing)                                                            \
    "WITH RECURSIVE member (position, oid, depth, link) AS ("                                      \
    " SELECT w.position, c.oid, 0, ''"                                                             \
    " FROM unnest($1::name[], $2::name[]) WITH ORDINALITY w (schema, name, position)"              \
    " JOIN pg_namespace n ON n.nspname = w.schema"                                                 \
    " JOIN pg_class c ON c.relname = w.name AND c.relnamespace = n.oid"                            \
    " UNION ALL SELECT m.position, next.* FROM member m, LATERAL ("                                \
    "  SELECT inhrelid, m.depth + 1, xmin::text FROM pg_inherits"                                  \
    "  WHERE inhparent = m.oid AND m.depth >= 0 AND NOT inhdetachpending"                          \
    "  UNION ALL SELECT inhparent, m.depth - 1, xmin::text FROM pg_inherits"                       \
    "  WHERE inhrelid = m.oid AND m.depth <= 0"                                                    \
    "  AND (SELECT relispartition FROM pg_class WHERE oid = m.oid)) next)"                         \
    " SELECT m.position, c.reltuples::int8, c.oid, m.depth, c.oid::regclass, c.relkind,"           \
    " c.relpersistence, c.relreplident,"                                                           \
    " (" KEY_COLUMNS_OF_INDEX "CASE c.relreplident WHEN 'd' THEN i.indisprimary"                   \
    "  WHEN 'i' THEN i.indisreplident END),"                                                       \
    " (" KEY_COLUMNS_OF_INDEX "i.indisprimary),"                                                   \
    " (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attname) FROM pg_attribute"           \
    "  WHERE attrelid = c.oid AND attnum > 0 AND attgenerated <> '' AND NOT attisdropped),"        \
    " k.condeferrable,"                                                                            \
    " concat_ws(' ', m.link, k.oid, CASE WHEN m.depth = 0 THEN " TYPE_VERSIONS " END,"             \
    "  CASE WHEN m.depth >= 0 THEN " COLUMN_VERSIONS_OF(                                           \
        "c.oid") " END),"                                                                          \
                 " c.relfilenode, r.oid, " schema_listing ","                                      \
                 " (SELECT jsonb_strip_nulls(to_jsonb(r)) ?| '{prqual,prattrs}' WHERE r.oid IS "   \
                 "NOT NULL),"                                                                      \
                 " p.oid || ':' || p.xmin, quote_ident($3), p.puballtables,"                       \
                 " p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate, p.pubviaroot,"   \
                 " pg_has_role(p.pubowner, 'USAGE'), quote_ident(current_user), "                  \
                 "c.relowner::regrole,"                                                            \
                 " c.relnamespace::regnamespace, pg_has_role(c.relowner, 'USAGE'),"                \
                 " has_schema_privilege(c.relnamespace, 'USAGE'), row_security_active(c.oid),"     \
                 " has_table_privilege(c.oid, 'SELECT'), has_any_column_privilege(c.oid, "         \
                 "'SELECT')"                                                                       \
                 " FROM member m JOIN pg_class c USING (oid)"                                      \
                 " LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'"            \
                 " LEFT JOIN pg_publication p ON p.pubname = $3"                                   \
                 " LEFT JOIN pg_publication_rel r ON r.prrelid = c.oid AND r.prpubid = p.oid"      \
                 " ORDER BY m.position, abs(m.depth), c.oid"

/* A table's row type moves with it, so that shows a trip to another schema and back. */
static const char statement[] = FACTS_STATEMENT(
    "(SELECT s.oid || ':' || (SELECT xmin FROM pg_type WHERE oid = c.reltype)"
    " FROM pg_publication_namespace s WHERE s.pnnspid = c.relnamespace AND s.pnpubid = p.oid)");
static const char statement_before_15[] = FACTS_STATEMENT("NULL");

enum field {
    POSITION,
    ESTIMATED_ROWS,
    OID, /* The stamp covers the fields from here on. */
    DEPTH,
    NAME,
    KIND,
    PERSISTENCE,
    REPLICA_IDENTITY,
    IDENTITY_KEY,
    PRIMARY_KEY,
    GENERATED,
    HAS_DEFERRABLE_KEY,
    LAYOUT,
    STORAGE,
    LISTING,
    SCHEMA_LISTING,
    IS_FILTERED,
    PUBLICATION_VERSION,
    PUBLICATION_NAME,
    HAS_ALL_TABLES,
    HAS_ALL_OPERATIONS,
    VIA_ROOT,
    PUBLICATION_IS_OWNED,
    ROLE,
    OWNER,
    SCHEMA,
    IS_OWNED,
    MAY_USE_SCHEMA,
    HIDES_ROWS,
    MAY_SELECT, /* These two serve only the stamp. */
    MAY_SELECT_ANY_COLUMN,
    FIELD_COUNT,
};

static void append_element(struct buffer *array, const char *text)
{
    buffer_append_text(array, array->length > 1 ? ",\"" : "\"");
    for (; *text; text++) {
        if (*text == '"' || *text == '\\') {
            buffer_append_byte(array, '\\');
        }
        buffer_append_byte(array, (uint8_t)*text);
    }
    buffer_append_byte(array, '"');
}

static bool run_statement(struct pg_link *link, const struct weir_table_name *names, size_t count,
                          struct error *err)
{
    struct buffer schemas = {0};
    struct buffer tables = {0};

    buffer_append_byte(&schemas, '{');
    buffer_append_byte(&tables, '{');
    for (size_t i = 0; i < count; i++) {
        append_element(&schemas, names[i].schema);
        append_element(&tables, names[i].name);
    }
    buffer_append_byte(&schemas, '}');
    buffer_append_byte(&tables, '}');

    bool succeeded = pg_link_run_prepared(
        link, PQserverVersion(link->connection) >= 150000 ? statement : statement_before_15,
        PG_PARAMETERS(buffer_text(&schemas), buffer_text(&tables), link->settings->publication),
        err);

    buffer_free(&schemas);
    buffer_free(&tables);
    return succeeded;
}

static const char *copy_field(const struct pg_link *link, int row, enum field field,
                              struct arena *arena)
{
    return arena_string(arena, pg_link_text(link, row, field));
}

static struct pg_member read_member(const struct pg_link *link, int row, struct arena *arena)
{
    return (struct pg_member){
        .oid = (uint32_t)pg_link_number(link, row, OID),
        .depth = (int)pg_link_number(link, row, DEPTH),
        .name = copy_field(link, row, NAME, arena),
        .kind = pg_link_text(link, row, KIND)[0],
        .persistence = pg_link_text(link, row, PERSISTENCE)[0],
        .replica_identity = pg_link_text(link, row, REPLICA_IDENTITY)[0],
        .identity_key = copy_field(link, row, IDENTITY_KEY, arena),
        .primary_key = copy_field(link, row, PRIMARY_KEY, arena),
        .generated = copy_field(link, row, GENERATED, arena),
        .has_deferrable_key = pg_link_flag(link, row, HAS_DEFERRABLE_KEY),
        .layout = copy_field(link, row, LAYOUT, arena),
        .storage = copy_field(link, row, STORAGE, arena),
        .listing = copy_field(link, row, LISTING, arena),
        .schema_listing = copy_field(link, row, SCHEMA_LISTING, arena),
        .is_filtered = pg_link_flag(link, row, IS_FILTERED),
    };
}

static void read_table(const struct pg_link *link, int row, struct arena *arena,
                       struct pg_facts *facts)
{
    facts->publication = (struct pg_publication){
        .version = copy_field(link, row, PUBLICATION_VERSION, arena),
        .name = copy_field(link, row, PUBLICATION_NAME, arena),
        .has_all_tables = pg_link_flag(link, row, HAS_ALL_TABLES),
        .has_all_operations = pg_link_flag(link, row, HAS_ALL_OPERATIONS),
        .via_root = pg_link_flag(link, row, VIA_ROOT),
        .is_owned = pg_link_flag(link, row, PUBLICATION_IS_OWNED),
    };
    facts->role = copy_field(link, row, ROLE, arena);
    facts->owner = copy_field(link, row, OWNER, arena);
    facts->schema = copy_field(link, row, SCHEMA, arena);
    facts->is_owned = pg_link_flag(link, row, IS_OWNED);
    facts->may_use_schema = pg_link_flag(link, row, MAY_USE_SCHEMA);
    facts->hides_rows = pg_link_flag(link, row, HIDES_ROWS);
    facts->server_version = PQserverVersion(link->connection);
}

static void add_row(const struct pg_link *link, int row, struct arena *arena,
                    struct pg_facts *facts)
{
    struct pg_member member = read_member(link, row, arena);
    int64_t estimated_rows = pg_link_number(link, row, ESTIMATED_ROWS);

    if (facts->member_count == 0) {
        read_table(link, row, arena, facts);
    }
    if (pg_member_is_leaf(&member) && estimated_rows > 0) {
        facts->estimated_rows += (uint64_t)estimated_rows;
    }
    facts->members = arena_extend(arena, facts->members, facts->member_count, sizeof member);
    facts->members[facts->member_count++] = member;
    for (int field = OID; field < FIELD_COUNT; field++) {
        const char *text = pg_link_text(link, row, field);

        facts->stamp = XXH3_64bits_withSeed(text, strlen(text), facts->stamp);
    }
}

struct pg_facts *pg_facts_read(struct pg_link *link, const struct weir_table_name *names,
                               size_t count, struct arena *arena, struct error *err)
{
    if (!run_statement(link, names, count, err)) {
        error_context(err, "reading the database's catalog");
        return NULL;
    }
    struct pg_facts *facts = arena_alloc(arena, count, sizeof *facts);

    for (int row = 0; row < pg_link_rows(link); row++) {
        size_t index = (size_t)pg_link_number(link, row, POSITION) - 1;

        if (index < count) {
            add_row(link, row, arena, &facts[index]);
        }
    }
    return facts;
}

bool pg_member_is_leaf(const struct pg_member *member)
{
    return member->depth >= 0 && member->kind != 'p';
}

static bool is_listed(const struct pg_member *member)
{
    return *member->listing || *member->schema_listing;
}

bool pg_facts_ancestor_published(const struct pg_facts *facts)
{
    for (size_t i = 0; i < facts->member_count; i++) {
        const struct pg_member *member = &facts->members[i];

        if (member->depth < 0 && (facts->publication.has_all_tables || is_listed(member))) {
            return true;
        }
    }
    return false;
}

bool pg_facts_published(const struct pg_facts *facts)
{
    return facts->member_count &&
           (facts->publication.has_all_tables || is_listed(&facts->members[0]) ||
            pg_facts_ancestor_published(facts));
}

/*
 * The server keeps a table that is listed by name from becoming unlogged. Any other may have
 * been unlogged for a while, or be a partition that was truncated in silence, and only its new
 * file tells.
 */
void pg_facts_fingerprint(const struct pg_facts *facts, struct buffer *out)
{
    bool is_listed_by_name = *facts->members[0].listing;

    buffer_append_sized(out, slice_of(facts->publication.version));
    for (size_t i = 0; i < facts->member_count; i++) {
        const struct pg_member *member = &facts->members[i];
        bool stays_logged = member->depth == 0 && is_listed_by_name;

        if (member->depth < 0 && is_listed_by_name) {
            continue;
        }
        buffer_printf(out, "%" PRIu32 "%c", member->oid, member->replica_identity);
        buffer_append_sized(out, slice_of(member->identity_key));
        buffer_append_sized(out, slice_of(member->primary_key));
        buffer_append_sized(out, slice_of(member->layout));
        buffer_append_sized(out, slice_of(stays_logged ? "" : member->storage));
        buffer_append_sized(out, slice_of(member->listing));
        buffer_append_sized(out, slice_of(member->schema_listing));
    }
}
