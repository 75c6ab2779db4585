#include "debezium/table.h"

#include <stdlib.h>

#include "base/text.h"
#include "data/binary.h"
#include "debezium/names.h"

#define KEY_SETTING "message.key.columns"

/* The style */

static bool refuse_key_columns(const char *entry, struct error *err)
{
    error_set(err, ERROR_CONFIG, "invalid entry \"%s\" in \"" KEY_SETTING "\"", entry);
    error_hint(err, "Write namespace.table:column,column, with \";\" between tables.");
    return false;
}

static bool add_key_patterns(struct debezium_style *style, char *entry, struct error *err)
{
    struct arena *arena = &style->arena;
    char *columns = strchr(entry, ':');

    if (!columns || !text_trim(slice_of(columns + 1)).length) {
        return refuse_key_columns(entry, err);
    }
    *columns++ = '\0';
    while (columns) {
        struct slice table = text_trim(slice_of(entry));
        struct slice column = text_trim(slice_of(strsep(&columns, ",")));
        const char *pattern =
            arena_printf(arena, "%.*s.%.*s", SLICE_ARGUMENTS(table), SLICE_ARGUMENTS(column));

        style->key_patterns = arena_extend(arena, style->key_patterns, style->key_pattern_count,
                                           sizeof *style->key_patterns);
        if (!name_filter_add(&style->key_patterns[style->key_pattern_count++], KEY_SETTING,
                             slice_of(pattern), err)) {
            return false;
        }
    }
    return true;
}

static bool read_placeholder(struct debezium_style *style, const char *text, struct error *err)
{
    struct value bytes;

    style->placeholder = slice_of(text);
    if (!slice_starts_with(style->placeholder, slice_of("hex:"))) {
        return true;
    }
    if (!bytea_parse(slice_of(arena_printf(&style->arena, "\\x%s", text + strlen("hex:"))),
                     &style->arena, &bytes, err)) {
        error_set(err, ERROR_CONFIG, "invalid value \"%s\" for \"unavailable.value.placeholder\"",
                  text);
        error_hint(err, "After \"hex:\", give pairs of hexadecimal digits.");
        return false;
    }
    style->placeholder = value_slice(&bytes);
    return true;
}

bool debezium_style_init(struct debezium_style *style, const struct debezium_selection *selection,
                         struct weir_task_host *host, struct error *err)
{
    const struct debezium_config *config = selection->config;

    style->selection = selection;
    style->host = host;
    for (char *rest = arena_string(&style->arena, config->key_columns); rest;) {
        char *entry = strsep(&rest, ";");

        if (text_trim(slice_of(entry)).length && !add_key_patterns(style, entry, err)) {
            return false;
        }
    }
    return read_placeholder(style, config->placeholder, err) &&
           name_filter_add_list(&style->snapshot_tables, "snapshot.include.collection.list",
                                config->snapshot_tables, err) &&
           name_filter_add_list(&style->typed_columns, "column.propagate.source.type",
                                config->typed_columns, err) &&
           name_filter_add_list(&style->typed_types, "datatype.propagate.source.type",
                                config->typed_types, err);
}

void debezium_style_free(struct debezium_style *style)
{
    for (size_t i = 0; i < style->key_pattern_count; i++) {
        name_filter_free(&style->key_patterns[i]);
    }
    name_filter_free(&style->typed_columns);
    name_filter_free(&style->typed_types);
    name_filter_free(&style->snapshot_tables);
    map_free(&style->warnings);
    arena_free(&style->arena);
}

void debezium_style_warn(struct debezium_style *style, const char *text)
{
    uint64_t hash = map_hash(slice_of(text));

    if (!map_find(&style->warnings, slice_of(text), hash)) {
        struct map_item *item = arena_alloc(&style->arena, 1, sizeof *item);

        item->key = arena_copy(&style->arena, slice_of(text));
        map_insert(&style->warnings, item, hash);
        style->host->log(style->host, WEIR_LOG_WARNING, text);
    }
}

/* Tables */

struct debezium_table *debezium_table_create(struct debezium_style *style, const char *namespace,
                                             const char *name)
{
    struct debezium_table *table = memory_alloc(1, sizeof *table);

    table->style = style;
    table->namespace = arena_string(&table->arena, namespace);
    table->name = arena_string(&table->arena, name);
    table->id = arena_printf(&table->arena, "%s.%s", namespace, name);
    return table;
}

void debezium_table_free(struct debezium_table *table)
{
    if (table) {
        arena_free(&table->arena);
        free(table);
    }
}

void debezium_table_add_column(struct debezium_table *table, struct debezium_column column)
{
    table->columns =
        arena_extend(&table->arena, table->columns, table->column_count, sizeof column);
    table->columns[table->column_count++] = column;
}

static bool is_listed(struct column_list list, size_t column)
{
    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i] == column) {
            return true;
        }
    }
    return false;
}

static void list_column(struct debezium_table *table, struct column_list *list, size_t column)
{
    list->items = arena_extend(&table->arena, list->items, list->count, sizeof column);
    list->items[list->count++] = column;
}

void debezium_table_add_key(struct debezium_table *table, size_t column)
{
    list_column(table, &table->primary_key, column);
}

size_t debezium_table_find(const struct debezium_table *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (strcmp(table->columns[i].name, name) == 0) {
            return i;
        }
    }
    return SIZE_MAX;
}

bool debezium_table_needs(const struct debezium_table *table, size_t column)
{
    return is_listed(table->fields, column) || is_listed(table->key, column) ||
           is_listed(table->primary_key, column);
}

static bool matches(const struct name_filter *filter, struct debezium_table *table,
                    const char *last)
{
    return filter->count > 0 &&
           name_filter_accepts(filter, arena_printf(&table->arena, "%s.%s", table->id, last));
}

/* A key must be whole, so a column of a type that events lack goes into it as text. */
static void choose_key(struct debezium_table *table)
{
    const struct debezium_style *style = table->style;

    for (size_t i = 0; i < style->key_pattern_count; i++) {
        for (size_t column = 0; column < table->column_count; column++) {
            if (!is_listed(table->key, column) &&
                matches(&style->key_patterns[i], table, table->columns[column].name)) {
                list_column(table, &table->key, column);
            }
        }
    }
    if (table->key.count == 0) {
        table->key = table->primary_key;
    }
    for (size_t i = 0; i < table->key.count; i++) {
        struct debezium_type *type = &table->columns[table->key.items[i]].type;

        *type = type->convert ? *type : debezium_plain(WEIR_DATUM_STRING);
    }
}

PRINTF_LIKE(3, 4)
static void warn(struct debezium_table *table, size_t column, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    buffer_printf(&text, "column \"%s.%s\" ", table->id, table->columns[column].name);
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    debezium_style_warn(table->style, buffer_text(&text));
    buffer_free(&text);
}

static void choose_field(struct debezium_table *table, size_t index)
{
    const struct debezium_selection *selection = table->style->selection;
    struct debezium_column *column = &table->columns[index];

    if (!table->is_signal_table &&
        !debezium_selects_column(selection, table->namespace, table->name, column->name)) {
        return;
    }
    if (!column->type.convert) {
        warn(table, index, "is left out of events, which have no form for type %s",
             column->type_name);
        return;
    }
    const struct column_rule *rule =
        debezium_rule_for(selection, table->namespace, table->name, column->name);

    if (rule && rule->kind != RULE_TRUNCATE && !column->type.is_text) {
        warn(table, index, "is not masked, since it is not text. Exclude it instead");
    }
    table->rules[index] = rule;
    column->names_its_type =
        !rule && (matches(&table->style->typed_columns, table, column->name) ||
                  matches(&table->style->typed_types, table, column->type_name));
    list_column(table, &table->fields, index);
}

static bool name_fields(struct debezium_table *table, struct error *err)
{
    const struct debezium_config *config = table->style->selection->config;

    for (size_t i = 0; i < table->column_count; i++) {
        struct debezium_column *column = &table->columns[i];

        column->field_name = debezium_field_name(config, column->name, &table->arena);
        for (size_t j = 0; j < i && is_listed(table->fields, i); j++) {
            if (strcmp(column->field_name, table->columns[j].field_name) == 0 &&
                is_listed(table->fields, j)) {
                error_set(err, ERROR_CONFIG,
                          "columns \"%s\" and \"%s\" of table \"%s\" would both be field \"%s\"",
                          table->columns[j].name, column->name, table->id, column->field_name);
                error_hint(err, "Set field.name.adjustment.mode to avro_unicode, or exclude one.");
                return false;
            }
        }
    }
    return true;
}

bool debezium_table_complete(struct debezium_table *table, struct error *err)
{
    const struct debezium_config *config = table->style->selection->config;

    table->serial = ++table->style->table_count;
    table->topic = debezium_table_topic(config, table->style->has_schemas, table->namespace,
                                        table->name, &table->arena);
    table->is_signal_table = debezium_is_signal_table(config, table->namespace, table->name);
    table->rules = arena_alloc(&table->arena, table->column_count, sizeof(struct column_rule *));
    choose_key(table);
    for (size_t i = 0; i < table->column_count; i++) {
        choose_field(table, i);
    }
    return name_fields(table, err);
}
