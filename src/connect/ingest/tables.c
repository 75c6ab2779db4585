/* The list of a `debezium` source's tables, and the config's rules for them. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/options.h"
#include "base/text.h"
#include "connect/ingest/parts.h"

/* Rules */

/* As in Debezium, letter case does not count. */
static struct pattern *compile(const char *key, const char *text, struct arena *arena,
                               struct error *err)
{
    struct pattern *pattern = pattern_compile(arena_printf(arena, "(?i)%s", text), err);

    if (!pattern) {
        error_context(err, "in \"%s\"", key);
    }
    return pattern;
}

static bool compile_list(const char *key, struct weir_list list, struct arena *arena,
                         struct pattern ***out, struct error *err)
{
    *out = arena_alloc(arena, list.count + 1, sizeof **out);
    for (size_t i = 0; i < list.count; i++) {
        (*out)[i] = compile(key, list.items[i], arena, err);
        if (!(*out)[i]) {
            return false;
        }
    }
    return true;
}

static bool read_key_rule(char *text, struct arena *arena, struct table_rules *out,
                          struct error *err)
{
    char *colon = strrchr(text, ':');
    struct key_rule rule = {.columns = option_split_list(colon ? colon + 1 : "", arena)};

    if (!colon || colon == text || !rule.columns.count) {
        error_set(err, ERROR_CONFIG, "\"message.key.columns\" is not of the form table:column");
        error_hint(err, "Write it as in public.orders:id;public.lines:order_id,number.");
        return false;
    }
    *colon = '\0';
    rule.tables =
        compile("message.key.columns", arena_text(arena, text_trim(slice_of(text))), arena, err);
    if (rule.tables) {
        out->keys = arena_extend(arena, out->keys, out->key_count, sizeof rule);
        out->keys[out->key_count++] = rule;
    }
    return rule.tables != NULL;
}

bool rules_read(const struct ingest_config *config, struct arena *arena, struct table_rules *out,
                struct error *err)
{
    for (char *rest = arena_string(arena, config->key_columns); rest;) {
        char *item = strsep(&rest, ";");

        if (text_trim(slice_of(item)).length && !read_key_rule(item, arena, out, err)) {
            return false;
        }
    }
    return compile_list("table.include.list", config->included, arena, &out->included, err) &&
           compile_list("table.exclude.list", config->excluded, arena, &out->excluded, err);
}

static void free_list(struct pattern **patterns)
{
    for (; patterns && *patterns; patterns++) {
        pattern_free(*patterns);
    }
}

void rules_free(struct table_rules *rules)
{
    for (size_t i = 0; i < rules->key_count; i++) {
        pattern_free(rules->keys[i].tables);
    }
    free_list(rules->included);
    free_list(rules->excluded);
}

/* A pattern may name a table with its schema, with its database too, or with neither. */
static bool names_table(struct pattern *pattern, const struct table_schema *table,
                        struct arena *scratch)
{
    struct slice whole =
        slice_of(arena_printf(scratch, "%s.%s.%s", table->database, table->schema, table->name));

    return pattern_matches(pattern, slice_from(whole, strlen(table->database) + 1)) ||
           pattern_matches(pattern, slice_of(table->name)) || pattern_matches(pattern, whole);
}

static bool any_names_table(struct pattern **patterns, const struct table_schema *table,
                            struct arena *scratch)
{
    while (*patterns && !names_table(*patterns, table, scratch)) {
        patterns++;
    }
    return *patterns != NULL;
}

bool rules_select(const struct table_rules *rules, const struct table_schema *table,
                  struct arena *scratch)
{
    return (!rules->included[0] || any_names_table(rules->included, table, scratch)) &&
           !any_names_table(rules->excluded, table, scratch);
}

bool rules_find_key(const struct table_rules *rules, const struct table_schema *table,
                    struct arena *scratch, struct weir_list *out, struct error *err)
{
    for (size_t i = 0; i < rules->key_count; i++) {
        if (names_table(rules->keys[i].tables, table, scratch)) {
            *out = rules->keys[i].columns;
            return true;
        }
    }
    error_set(err, ERROR_INVALID, "the key of table \"%s.%s\" is not known", table->schema,
              table->name);
    error_cause(err, "Debezium's HTTP sink sends no key.");
    error_hint(err,
               "Add %s.%s:COLUMN to the connector's message.key.columns, or put the table in "
               "its table.exclude.list.",
               table->schema, table->name);
    return false;
}

/* The list */

static struct slice name_key(const char *schema, const char *name, struct buffer *key)
{
    buffer_append_sized(key, slice_of(schema));
    buffer_append_text(key, name);
    return buffer_slice(key);
}

struct ingest_table *tables_named(struct ingest *ingest, const char *schema, const char *name)
{
    ingest->batch.key.length = 0;

    struct slice key = name_key(schema, name, &ingest->batch.key);

    return map_find(&ingest->tables_by_name, key, map_hash(key));
}

static void link_table(struct ingest *ingest, struct ingest_table *table)
{
    struct buffer key = {0};

    table->item.key = name_key(table->facts.schema.schema, table->facts.schema.name, &key);
    map_insert(&ingest->tables_by_name, &table->item, map_hash(table->item.key));
    table->next = ingest->tables;
    ingest->tables = table;
}

struct ingest_table *tables_add(struct ingest *ingest, const struct table_schema *schema)
{
    struct ingest_table *table = memory_alloc(1, sizeof *table);
    struct table_facts *facts = &table->facts;

    table->number = ++ingest->last_number;
    facts->schema = *schema;
    facts->schema.database = arena_string(&table->arena, schema->database);
    facts->schema.schema = arena_string(&table->arena, schema->schema);
    facts->schema.name = arena_string(&table->arena, schema->name);
    facts->columns = arena_alloc(&table->arena, schema->column_count + 1, sizeof *facts->columns);
    for (size_t i = 0; i < schema->column_count; i++) {
        facts->columns[i].id = ++facts->last_column_id;
    }
    facts->swept_ms = clock_wall_ms();
    link_table(ingest, table);
    return table;
}

void tables_remove(struct ingest *ingest, struct ingest_table *table)
{
    struct ingest_table **link = &ingest->tables;

    while (*link != table) {
        link = &(*link)->next;
    }
    *link = table->next;
    pass_abandon(ingest, table);
    map_remove(&ingest->tables_by_name, &table->item, map_hash(table->item.key));
    free((char *)table->item.key.data);
    arena_free(&table->arena);
    free(table);
}

/* Storage */

void tables_save_head(struct ingest *ingest)
{
    struct batch *batch = &ingest->batch;

    batch->value.length = 0;
    buffer_append_varint(&batch->value, ingest->last_number);
    buffer_append_varint(&batch->value, ingest->order);
    buffer_append_varint(&batch->value, ingest->fingerprint);
    for (int32_t i = 0; i < ingest->offset_count; i++) {
        buffer_append_signed(&batch->value, ingest->offsets[i]);
    }
    store_batch_put(batch->writes, STORE_TABLES, table_store_key(ingest->id, "h", &batch->key),
                    buffer_slice(&batch->value));
}

static bool restore_head(struct ingest *ingest, struct error *err)
{
    struct batch *batch = &ingest->batch;
    enum store_result result =
        store_get(ingest->store, NULL, STORE_TABLES, table_store_key(ingest->id, "h", &batch->key),
                  &batch->value, err);
    struct decoder head = {.rest = result == STORE_FOUND ? buffer_slice(&batch->value)
                                                         : (struct slice){0}};

    ingest->last_number = (uint32_t)decode_varint(&head);
    ingest->order = decode_varint(&head);
    ingest->fingerprint = decode_varint(&head);
    ingest->offsets = memory_alloc(head.rest.length + 1, sizeof *ingest->offsets);
    while (head.rest.length) {
        ingest->offsets[ingest->offset_count++] = decode_signed(&head);
    }
    return result != STORE_FAILED;
}

bool tables_restore(struct ingest *ingest, struct error *err)
{
    if (!restore_head(ingest, err)) {
        return false;
    }
    struct store_iterator *iterator =
        store_iterator_create(ingest->store, NULL, STORE_TABLES, true);
    struct slice prefix = table_store_key(ingest->id, "t", &ingest->batch.key);
    enum store_result result;
    struct slice key;
    struct slice stored;

    store_iterator_seek_prefix(iterator, prefix, prefix);
    while ((result = store_iterator_next(iterator, &key, &stored, err)) == STORE_FOUND) {
        struct ingest_table *table = memory_alloc(1, sizeof *table);
        struct decoder number = {.rest = slice_from(key, prefix.length)};

        table->number = (uint32_t)decode_big_endian(&number, sizeof table->number);
        table->is_stored = true;
        if (!table_decode_facts(table, stored, err)) {
            free(table);
            break;
        }
        link_table(ingest, table);
    }
    store_iterator_destroy(iterator);
    return result == STORE_MISSING;
}
