#include "jdbc/source/view_table.h"

#include <inttypes.h>

#include "base/map.h"
#include "data/binary.h"

struct weir_table_name view_table_name(const struct poller *poller, const struct jdbc_table *table,
                                       const char *connector_name)
{
    const char *chosen = poller->config->query_table;

    if (!table) {
        return (struct weir_table_name){connector_name, "public",
                                        chosen[0] ? chosen : connector_name};
    }
    const char *home = jdbc_table_home(table);

    return (struct weir_table_name){table->catalog[0] ? table->catalog : connector_name,
                                    home[0] ? home : "main", table->name};
}

/* Keys */

static bool choose_key(struct view_table *table, size_t *key, size_t *count, struct jdbc_error *err)
{
    const struct pass *pass = table->pass;
    struct weir_list declared = pass->poller->config->query_key;

    for (size_t i = 0; i < pass->result.count; i++) {
        size_t place = pass->result.fields[i].key_place;

        if (place) {
            key[place - 1] = i;
            ++*count;
        }
    }
    table->has_own_key = *count > 0;
    for (size_t i = 0; i < declared.count; i++) {
        if (!pass_find_column(pass, declared.items[i], &key[(*count)++], err)) {
            return false;
        }
    }
    if (*count == 0 && pass->id_text) {
        key[(*count)++] = pass->id_column;
    }
    return *count > 0 || !pass->time_text ||
           jdbc_fail(err, JDBC_REFUSED,
                     pass->table ? "Give it a primary key, or use mode=bulk."
                                 : "Set query.key.columns, or use mode=bulk.",
                     "it has no key by which a changed row could replace its old one");
}

/* Fingerprints */

static void sign_type(const struct weir_type *type, struct buffer *out)
{
    buffer_printf(out, "%d %d %d %d %s %s;", type->id, type->has_modifier, type->precision,
                  type->scale, type->name ? type->name : "",
                  type->collation ? type->collation->name : "");
    for (size_t i = 0; i < type->label_count; i++) {
        buffer_append_sized(out, slice_of(type->labels[i]));
    }
    if (type->element) {
        sign_type(type->element, out);
    }
}

static const char *fingerprint_of(const struct weir_table *description, struct pass *pass)
{
    const struct poller *poller = pass->poller;
    struct buffer text = {0};

    buffer_printf(&text, "%s\n%s\n%s\n%s\n%s\n", poller->url.database, pass->select,
                  pass->id_text ? pass->id_text : "", pass->time_text ? pass->time_text : "",
                  poller->config->time_zone);
    for (size_t i = 0; i < poller->url.host_count; i++) {
        buffer_printf(&text, "%s:%s\n", poller->url.hosts[i].name, poller->url.hosts[i].port);
    }
    for (size_t i = 0; i < description->column_count; i++) {
        buffer_append_sized(&text, slice_of(description->columns[i].name));
        buffer_append_byte(&text, description->columns[i].not_null);
        sign_type(description->columns[i].type, &text);
    }
    for (size_t i = 0; i < description->identity_count; i++) {
        buffer_append_varint(&text, description->identity[i]);
    }
    uint64_t hash = map_hash(buffer_slice(&text));

    buffer_free(&text);
    return arena_printf(&pass->arena, "%016" PRIx64, hash);
}

/* An outer join gives NULLs in any column, and MySQL's zero dates read as NULL. */
static bool is_never_null(const struct pass *pass, const struct jdbc_field *field)
{
    return field->not_null && pass->table &&
           (pass->poller->url.driver->dialect != JDBC_MYSQL || field->type < JDBC_TYPE_DATE);
}

/* In bulk mode a key that was only declared names no row, so that a repeat shows as an error. */
bool view_table_describe(struct pass *pass, const char *connector_name, struct view_table *out,
                         struct jdbc_error *err)
{
    size_t width = pass->result.count;
    struct weir_column *columns = arena_alloc(&pass->arena, width, sizeof *columns);
    size_t *key =
        arena_alloc(&pass->arena, width + pass->poller->config->query_key.count, sizeof *key);
    size_t key_count = 0;

    *out = (struct view_table){.pass = pass,
                               .row = arena_alloc(&pass->arena, width, sizeof *out->row)};
    if (!choose_key(out, key, &key_count, err)) {
        return false;
    }
    for (size_t i = 0; i < width; i++) {
        const struct jdbc_field *field = &pass->result.fields[i];

        columns[i] = (struct weir_column){
            .name = field->name, .type = &field->view_type, .not_null = is_never_null(pass, field)};
    }
    out->description = (struct weir_table){
        .name = view_table_name(pass->poller, pass->table, connector_name),
        .columns = columns,
        .column_count = width,
        .identity = key,
        .identity_count = out->has_own_key || pass->id_text || pass->time_text ? key_count : 0,
        .primary_key = key,
        .primary_key_count = key_count,
        .collation = pass->result.collation};
    out->fingerprint = fingerprint_of(&out->description, pass);
    return true;
}

/* Rows */

static struct weir_value spell_bytes(const struct weir_value *raw, struct arena *arena)
{
    char *text = arena_bytes(arena, 2 + 2 * raw->length);

    text[0] = '\\';
    text[1] = 'x';
    binary_write_hex((struct slice){raw->data, raw->length}, text + 2);
    return (struct weir_value){WEIR_VALUE_TEXT, text, 2 + 2 * raw->length};
}

const struct weir_value *view_table_row(struct view_table *table, const struct weir_value *row,
                                        struct arena *arena)
{
    const struct jdbc_result *result = &table->pass->result;

    for (size_t i = 0; i < result->count; i++) {
        bool is_raw = result->fields[i].type == JDBC_TYPE_BYTES && row[i].kind == WEIR_VALUE_TEXT;

        table->row[i] = is_raw ? spell_bytes(&row[i], arena) : row[i];
    }
    return table->row;
}
