#include "catalog/semantic/warehouse.h"

#include <poll.h>

#include "base/logger.h"
#include "base/paths.h"
#include "base/plugin_error.h"
#include "base/text.h"
#include "catalog/entries.h"
#include "connect/capture/description.h"
#include "data/row.h"
#include "jdbc/login.h"

enum {
    MOST_ANSWER_MB = 64
};

struct warehouse warehouse_of(struct catalog *catalog, const struct semantic_options *options)
{
    return (struct warehouse){.catalog = catalog,
                              .url = options->url,
                              .user = options->user,
                              .password = options->password};
}

void warehouse_close(struct warehouse *warehouse)
{
    jdbc_link_close(warehouse->link);
    warehouse->link = NULL;
}

enum jdbc_dialect warehouse_dialect(const char *url)
{
    struct arena arena = {0};
    struct jdbc_url parsed;
    enum jdbc_dialect dialect =
        jdbc_url_parse(url, &arena, &parsed) ? JDBC_STANDARD : parsed.driver->dialect;

    arena_free(&arena);
    return dialect;
}

static bool check_path(void *context, const char *path, struct weir_error *err)
{
    const struct warehouse *warehouse = context;

    return paths_check_for_plugin(worker_config_of(warehouse->catalog->worker)->allowed_paths, path,
                                  err);
}

static void warn(void *context, const char *message)
{
    (void)context;
    logger_write(LOGGER_WARNING, "the history of a semantic view: %s", message);
}

static bool wait_for(void *context, int descriptor, int timeout_ms)
{
    const struct warehouse *warehouse = context;

    poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, timeout_ms);
    pthread_mutex_lock(&warehouse->catalog->list_lock);
    bool is_interrupted = warehouse->catalog->is_interrupted;

    pthread_mutex_unlock(&warehouse->catalog->list_lock);
    return !is_interrupted && !(warehouse->is_stopping && *warehouse->is_stopping);
}

static bool fail(struct warehouse *warehouse, const struct weir_error *cause, struct error *err)
{
    plugin_error_import(cause, ERROR_INVALID, err);
    error_context(err, "could not read the history");
    warehouse_close(warehouse);
    return false;
}

static bool fail_in_driver(struct warehouse *warehouse, const struct jdbc_error *cause,
                           struct error *err)
{
    struct weir_error exported = {0};

    jdbc_export(cause, &exported);
    return fail(warehouse, &exported, err);
}

static bool begin(struct warehouse *warehouse, struct error *err)
{
    struct jdbc_owner owner = {warehouse, check_path, warn, wait_for};
    struct jdbc_login login = {
        .url = warehouse->url, .user = warehouse->user, .password = warehouse->password};
    struct weir_error refusal = {0};
    struct jdbc_error failure = {0};
    struct arena arena = {0};
    struct jdbc_url url;

    if (warehouse->link) {
        return true;
    }
    bool is_valid = jdbc_login_read(&login, &owner, &arena, &url, &refusal);

    warehouse->link = is_valid ? jdbc_link_open(&url, &owner, &failure) : NULL;
    arena_free(&arena);
    if (!is_valid) {
        return fail(warehouse, &refusal, err);
    }
    return (warehouse->link &&
            jdbc_link_begin(warehouse->link, JDBC_ISOLATION_DEFAULT, &failure)) ||
           fail_in_driver(warehouse, &failure, err);
}

/* `arena` is empty. */
static bool describe(struct warehouse *warehouse, const char *query, const struct jdbc_table *table,
                     struct arena *arena, struct jdbc_result *out, struct error *err)
{
    struct jdbc_error failure = {0};

    return begin(warehouse, err) &&
           (jdbc_link_describe(warehouse->link, query, table, arena, out, &failure) ||
            fail_in_driver(warehouse, &failure, err));
}

bool warehouse_check(struct warehouse *warehouse, const char *query, struct error *err)
{
    struct arena arena = {0};
    struct jdbc_result result;
    bool is_sound = describe(warehouse, query, NULL, &arena, &result, err);

    arena_free(&arena);
    return is_sound;
}

const char *warehouse_relation(const struct semantic_options *options, struct arena *arena)
{
    struct slice query = slice_of(options->history_query ? options->history_query : "");

    query.length -= query.length && query.data[query.length - 1] == ';';
    /* The line ends, in case the query does with a comment. */
    return options->history_query ? arena_printf(arena, "(%.*s\n)", SLICE_ARGUMENTS(query))
                                  : options->history_table;
}

static const struct table_schema *schema_of(const struct jdbc_result *result, const char *name,
                                            struct arena *arena)
{
    struct weir_column *columns = arena_alloc(arena, result->count, sizeof *columns);
    size_t *key = arena_alloc(arena, result->count, sizeof *key);
    struct weir_table table = {.name = {"", "public", name},
                               .columns = columns,
                               .column_count = result->count,
                               .primary_key = key,
                               .collation = result->collation};

    for (size_t i = 0; i < result->count; i++) {
        const struct jdbc_field *field = &result->fields[i];

        columns[i] = (struct weir_column){.name = field->name, .type = &field->view_type};
        if (field->key_place) {
            key[field->key_place - 1] = i;
            table.primary_key_count++;
        }
    }
    return description_to_schema(&table, arena);
}

const struct table_schema *warehouse_describe_table(struct warehouse *warehouse,
                                                    const struct semantic_options *options,
                                                    const struct sql_path *name,
                                                    struct arena *arena, struct error *err)
{
    const char *relation = warehouse_relation(options, arena);
    const char *quote = warehouse_dialect(warehouse->url) == JDBC_MYSQL ? "`" : "\"";
    const char *path = "";
    struct jdbc_table table = {
        .catalog = "",
        .schema = name->count > 1 ? sql_name_lower(&name->parts[name->count - 2], arena) : "",
        .name = sql_name_lower(&name->parts[name->count - 1], arena),
        .type = "TABLE"};
    struct arena described = {0};
    struct jdbc_result result;

    for (size_t i = 0; i < name->count; i++) {
        const char *mark = name->parts[i].quoted ? quote : "";

        path =
            arena_printf(arena, "%s%s%s%s%s", path, i ? "." : "", mark, name->parts[i].text, mark);
    }
    const char *query = arena_printf(arena, "SELECT * FROM %s history", relation ? relation : path);
    const struct table_schema *schema =
        describe(warehouse, query, relation ? NULL : &table, &described, &result, err)
            ? schema_of(&result, table.name, arena)
            : NULL;

    arena_free(&described);
    return schema;
}

static bool encode_row(const struct table_schema *schema, const struct weir_value *texts,
                       struct arena *scratch, struct buffer *out, struct error *err)
{
    out->length = 0;
    arena_reset(scratch);
    for (size_t i = 0; i < schema->column_count; i++) {
        struct value value = {0};

        if (texts[i].kind == WEIR_VALUE_TEXT &&
            !value_parse(schema->columns[i].type, (struct slice){texts[i].data, texts[i].length},
                         scratch, &value, err)) {
            error_context(err, "the history gave a value that does not fit column \"%s\"",
                          schema->columns[i].name);
            error_hint(err,
                       "Give the history's columns the stream's types, by casts in history_query.");
            return false;
        }
        value_encode(&value, out);
    }
    return true;
}

bool warehouse_fetch(struct warehouse *warehouse, const char *query,
                     const struct table_schema *schema, struct buffer *rows, struct error *err)
{
    struct jdbc_error failure = {0};
    const struct weir_value *texts = NULL;
    struct arena scratch = {0};
    struct buffer row = {0};
    bool is_well = begin(warehouse, err);

    if (is_well) {
        jdbc_link_start(warehouse->link, query, schema->column_count);
    }
    while (is_well) {
        is_well = jdbc_link_next(warehouse->link, &texts, &failure) ||
                  fail_in_driver(warehouse, &failure, err);
        if (!is_well || !texts) {
            break;
        }
        is_well = encode_row(schema, texts, &scratch, &row, err);
        buffer_append_sized(rows, buffer_slice(&row));
        if (rows->length > (size_t)MOST_ANSWER_MB << 20) {
            error_set(err, ERROR_UNSUPPORTED, "the history's answer is larger than %d MB",
                      MOST_ANSWER_MB);
            error_hint(err, "Ask for fewer dimensions, or for a time at a coarser grain.");
            is_well = false;
        }
    }
    warehouse_close(warehouse);
    arena_free(&scratch);
    buffer_free(&row);
    return is_well;
}
