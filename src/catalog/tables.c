#include "catalog/tables.h"

#include <strings.h>

#include "base/text.h"
#include "catalog/clock_table.h"
#include "catalog/connectors.h"
#include "catalog/feeder.h"
#include "catalog/own/tables.h"
#include "catalog/semantic/batch_table.h"
#include "catalog/topic_table.h"
#include "connect/capture/instance.h"
#include "connect/ingest/ingest.h"

static const char default_schema[] = "public";

static bool is_entry_for(const struct table_entry *entry, const struct connector_entry *source,
                         const struct table_name *name)
{
    return entry->source == source && strcmp(entry->name.schema, name->schema) == 0 &&
           strcmp(entry->name.name, name->name) == 0;
}

static void add_known(struct table_directory *directory, struct known_table table,
                      struct arena *arena)
{
    directory->tables = arena_extend(arena, directory->tables, directory->count, sizeof table);
    directory->tables[directory->count++] = table;
}

static void list_captured(const struct catalog *catalog, struct connector_entry *source,
                          struct arena *arena, struct table_directory *out)
{
    for (struct table_entry *entry = catalog->tables; entry; entry = entry->next) {
        if (entry->source == source) {
            add_known(out, (struct known_table){source, entry->name, entry}, arena);
        }
    }
}

bool tables_check_source(const struct connector_entry *source, struct error *err)
{
    if (source->refuses_tables) {
        error_set(err, ERROR_CONFLICT, "connector \"%s\" is being dropped", source->spec.name);
        return false;
    }
    return true;
}

static void list_source(const struct catalog *catalog, struct connector_entry *source,
                        struct arena *arena, struct table_directory *out)
{
    struct table_name *names = NULL;
    struct error err;
    size_t count = 0;

    pthread_mutex_lock(&source->capture_lock);

    bool is_gone = !source->is_listed;
    bool is_read = is_gone || capture_list_tables(source->capture, arena, &names, &count, &err);

    pthread_mutex_unlock(&source->capture_lock);
    if (!is_read) {
        out->is_partial = true;
        out->reason = err;
        error_context(&out->reason, "listing the tables of connector \"%s\"", source->spec.name);
        list_captured(catalog, source, arena, out);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        struct table_entry *captured = catalog->tables;

        while (captured && !is_entry_for(captured, source, &names[i])) {
            captured = captured->next;
        }
        add_known(out, (struct known_table){source, names[i], captured}, arena);
    }
}

void tables_list(struct catalog *catalog, struct arena *arena, struct table_directory *out)
{
    *out = (struct table_directory){0};
    pthread_mutex_lock(&catalog->list_lock);
    for (struct connector_entry *source = catalog->connectors; source; source = source->next) {
        if (source->is_listed && source->capture) {
            out->sources = arena_extend(arena, out->sources, out->source_count, sizeof source);
            out->sources[out->source_count++] = source;
            source->holder_count++;
        }
    }
    pthread_mutex_unlock(&catalog->list_lock);
    for (size_t i = 0; i < out->source_count; i++) {
        list_source(catalog, out->sources[i], arena, out);
    }
}

void tables_unlist(struct table_directory *directory)
{
    for (size_t i = 0; i < directory->source_count; i++) {
        connector_entry_release(directory->sources[i]);
    }
}

/* The parts of a path, folded. Those that it leaves out are NULL. */
struct wanted {
    const char *parts[3]; /* The connector or database, the schema, the table. */
    bool quoted[3];
};

enum match {
    NO_MATCH,
    LOOSE_MATCH,
    EXACT_MATCH
};

static enum match match_part(const struct wanted *wanted, size_t part, const char *name)
{
    if (!wanted->parts[part] || strcmp(wanted->parts[part], name) == 0) {
        return EXACT_MATCH;
    }
    return !wanted->quoted[part] && strcasecmp(wanted->parts[part], name) == 0 ? LOOSE_MATCH
                                                                               : NO_MATCH;
}

/* 0 if the path does not name the table. Otherwise, more for a better match. */
static int score(const struct wanted *wanted, const struct known_table *table)
{
    bool by_connector = match_part(wanted, 0, table->source->spec.name) != NO_MATCH;
    bool by_database = match_part(wanted, 0, table->name.database) != NO_MATCH;
    enum match schema = match_part(wanted, 1, table->name.schema);
    enum match name = match_part(wanted, 2, table->name.name);

    if (!(by_connector || by_database) || schema == NO_MATCH || name == NO_MATCH) {
        return 0;
    }
    /* A bare name means the table that was created under it, before any connector's. */
    bool is_own = table->source->is_table && !wanted->parts[1];

    return 1 + 8 * is_own + 4 * by_connector + 2 * (name == EXACT_MATCH) + (schema == EXACT_MATCH);
}

/* Within one database, a bare name means the table in the default schema, as it does there. */
static bool is_hidden(const struct table_directory *directory, const struct wanted *wanted,
                      const struct known_table *table)
{
    for (size_t i = 0; !wanted->parts[1] && i < directory->count; i++) {
        const struct known_table *other = &directory->tables[i];

        if (other != table && other->source == table->source &&
            strcmp(other->name.schema, default_schema) == 0 &&
            strcmp(other->name.name, table->name.name) == 0) {
            return true;
        }
    }
    return false;
}

static void refuse_missing(const struct table_directory *directory, const char *name,
                           const char *path_text, struct error *err)
{
    struct suggestion suggestion = {.wanted = name};
    const struct known_table *nearest = NULL;

    if (directory->is_partial) {
        *err = directory->reason;
        return;
    }
    for (size_t i = 0; i < directory->count; i++) {
        suggestion_offer(&suggestion, directory->tables[i].name.name);
        nearest =
            suggestion.best == directory->tables[i].name.name ? &directory->tables[i] : nearest;
    }
    error_set(err, ERROR_NOT_FOUND, "table \"%s\" does not exist", path_text);
    if (nearest) {
        error_hint(err, "Did you mean \"%s.%s\"?", nearest->name.schema, nearest->name.name);
    } else if (directory->source_count > 0) {
        error_hint(err, "SHOW TABLES lists the tables that the connectors' settings select.");
    } else {
        error_hint(err, "Connect to its database first, with CREATE SOURCE CONNECTOR.");
    }
}

static void refuse_ambiguous(const char *path_text, const struct known_table *first,
                             const struct known_table *second, struct error *err)
{
    error_set(err, ERROR_INVALID, "table name \"%s\" is ambiguous", path_text);
    error_hint(err, "Write \"%s\".\"%s\".\"%s\" or \"%s\".\"%s\".\"%s\".", first->source->spec.name,
               first->name.schema, first->name.name, second->source->spec.name, second->name.schema,
               second->name.name);
}

const struct known_table *tables_find(const struct table_directory *directory,
                                      const struct sql_path *path, struct arena *arena,
                                      struct error *err)
{
    struct wanted wanted = {0};
    const char *path_text = "";
    const struct known_table *best = NULL;
    const struct known_table *rival = NULL;
    int best_score = 1;

    for (size_t i = 0; i < path->count; i++) {
        size_t part = COUNT_OF(wanted.parts) - path->count + i;

        wanted.parts[part] = sql_name_lower(&path->parts[i], arena);
        wanted.quoted[part] = path->parts[i].quoted;
        path_text = arena_printf(arena, "%s%s%s", path_text, i ? "." : "", wanted.parts[part]);
    }
    for (size_t i = 0; i < directory->count; i++) {
        const struct known_table *table = &directory->tables[i];
        int table_score = score(&wanted, table);

        if (table_score >= best_score && !is_hidden(directory, &wanted, table)) {
            rival = table_score == best_score ? best : NULL;
            best = table;
            best_score = table_score;
        }
    }
    if (!best) {
        refuse_missing(directory, wanted.parts[2], path_text, err);
    } else if (rival) {
        refuse_ambiguous(path_text, rival, best, err);
    }
    return rival ? NULL : best;
}

bool tables_check(const struct known_table *table, struct error *err)
{
    struct connector_entry *source = table->source;

    pthread_mutex_lock(&source->capture_lock);

    bool is_safe =
        tables_check_source(source, err) && capture_check_table(source->capture, &table->name, err);

    pthread_mutex_unlock(&source->capture_lock);
    return is_safe;
}

const struct table_schema *tables_schema(struct catalog *catalog, const struct known_table *table,
                                         struct arena *arena, struct error *err)
{
    struct connector_entry *source = table->source;
    struct table_status status;

    pthread_mutex_lock(&source->capture_lock);

    const struct table_schema *schema =
        tables_check_source(source, err)
            ? capture_describe_table(source->capture, &table->name, arena, err)
            : NULL;

    pthread_mutex_unlock(&source->capture_lock);
    if (schema || !table->captured || err->code != ERROR_UNAVAILABLE) {
        return schema;
    }
    engine_table_status(catalog->engine, table->captured->id, arena, &status);
    return status.schema;
}

const char *tables_statement(struct catalog *catalog, const char *connector, struct arena *arena)
{
    pthread_mutex_lock(&catalog->list_lock);
    const struct connector_entry *entry = connectors_find(catalog, connector, NAME_AS_IN_ROUTES);
    json_t *statement = entry && entry->is_listed
                            ? json_object_get(entry->spec.config, INGEST_STATEMENT_KEY)
                            : NULL;
    const char *text = arena_string(arena, json_string_value(statement));

    pthread_mutex_unlock(&catalog->list_lock);
    return text;
}

struct table_entry *table_entry_create(uint32_t id, struct connector_entry *source,
                                       const struct table_name *name)
{
    struct table_entry *entry = memory_alloc(1, sizeof *entry);

    entry->id = id;
    entry->source = source;
    source->table_count++;
    entry->name.database = arena_string(&entry->arena, name->database);
    entry->name.schema = arena_string(&entry->arena, name->schema);
    entry->name.name = arena_string(&entry->arena, name->name);
    return entry;
}

static const struct {
    const char *name;
    enum table_kind kind;
    /* Sets the entry's schema and feeder. */
    bool (*open)(struct catalog *catalog, struct table_entry *entry, struct error *err);
} fed_kinds[] = {
    {CLOCK_TABLE_KIND, TABLE_OF_CLOCK, clock_table_open},
    {OWN_TABLE_KIND, TABLE_OF_WEIR, own_tables_open},
    {TOPIC_TABLE_KIND, TABLE_OF_TOPIC, topic_table_open},
    {BATCH_TABLE_KIND, TABLE_OF_BATCH, batch_table_open},
};

static size_t find_fed_kind(const char *kind)
{
    size_t index = 0;

    while (index < COUNT_OF(fed_kinds) && strcmp(fed_kinds[index].name, kind) != 0) {
        index++;
    }
    return index;
}

bool tables_takes_kind(const char *kind)
{
    return find_fed_kind(kind) < COUNT_OF(fed_kinds);
}

struct table_entry *table_entry_open(struct catalog *catalog, uint32_t id, json_t *record,
                                     struct error *err)
{
    size_t index = find_fed_kind(json_string_value(json_object_get(record, "kind")));
    struct table_entry *entry = memory_alloc(1, sizeof *entry);

    *entry = (struct table_entry){.id = id, .kind = fed_kinds[index].kind, .record = record};
    if (!fed_kinds[index].open(catalog, entry, err)) {
        table_entry_destroy(entry);
        return NULL;
    }
    const struct table_schema *schema = entry->schema;

    entry->name = table_name_copy(
        &(struct table_name){schema->database, schema->schema, schema->name}, &entry->arena);
    return entry;
}

struct table_entry *tables_find_own(const struct catalog *catalog, const struct sql_name *name,
                                    struct arena *arena)
{
    const char *wanted = sql_name_lower(name, arena);
    struct table_entry *similar = NULL;
    size_t similar_count = 0;

    for (struct table_entry *table = catalog->tables; table; table = table->next) {
        if (table->kind != TABLE_OF_WEIR) {
            continue;
        }
        if (strcmp(table->name.name, wanted) == 0) {
            return table;
        }
        if (!name->quoted && strcasecmp(table->name.name, wanted) == 0) {
            similar = table;
            similar_count++;
        }
    }
    return similar_count == 1 ? similar : NULL;
}

void table_entry_destroy(struct table_entry *entry)
{
    if (entry->source) {
        entry->source->table_count--;
    } else if (entry->feeder && entry->kind == TABLE_OF_WEIR) {
        own_tables_forget(entry);
    } else if (entry->feeder) {
        feeder_close(entry->feeder);
    }
    json_decref(entry->record);
    arena_free(&entry->arena);
    free(entry);
}

struct table_entry *tables_with_id(const struct catalog *catalog, uint32_t id)
{
    struct table_entry *entry = catalog->tables;

    while (entry && entry->id != id) {
        entry = entry->next;
    }
    return entry;
}

struct table_entry *tables_with_alias(const struct catalog *catalog, const char *alias)
{
    for (struct table_entry *entry = catalog->tables; entry; entry = entry->next) {
        const char *own = json_string_value(json_object_get(entry->record, "alias"));

        if (own && strcmp(own, alias) == 0) {
            return entry;
        }
    }
    return NULL;
}

void tables_capture(struct catalog *catalog, struct table_entry *entry)
{
    pthread_mutex_lock(&catalog->list_lock);
    entry->next = catalog->tables;
    catalog->tables = entry;
    pthread_mutex_unlock(&catalog->list_lock);
    if (!entry->source) {
        feeder_install(entry->feeder);
        engine_add_table(catalog->engine, entry->id, entry->feeder->id);
        if (entry->kind == TABLE_OF_WEIR) {
            engine_meter_table(catalog->engine, entry->id, "", entry->name.name);
            own_tables_install(entry);
        }
        return;
    }
    engine_add_table(catalog->engine, entry->id, entry->source->spec.id);
    engine_meter_table(catalog->engine, entry->id, entry->source->spec.name,
                       arena_printf(&entry->arena, "%s.%s", entry->name.schema, entry->name.name));
    pthread_mutex_lock(&entry->source->capture_lock);
    capture_add_table(entry->source->capture, entry->id, &entry->name);
    pthread_mutex_unlock(&entry->source->capture_lock);
}

void tables_release(struct catalog *catalog, struct table_entry *entry)
{
    struct table_entry **link = &catalog->tables;

    while (*link != entry) {
        link = &(*link)->next;
    }
    pthread_mutex_lock(&catalog->list_lock);
    *link = entry->next;
    pthread_mutex_unlock(&catalog->list_lock);
    if (entry->source) {
        pthread_mutex_lock(&entry->source->capture_lock);
        capture_remove_table(entry->source->capture, entry->id);
        pthread_mutex_unlock(&entry->source->capture_lock);
    }
    engine_drop_table(catalog->engine, entry->id);
    if (!entry->source && entry->kind != TABLE_OF_WEIR) {
        feeder_drop(entry->feeder);
    }
    table_entry_destroy(entry);
}
