#include "mysql/server.h"

#include <inttypes.h>
#include <mariadb/mysqld_error.h>
#include <strings.h>

#include "mysql/ddl/table.h"

#define GRANT_HINT "Run GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO the user."

enum {
    FIRST_WITH_NEW_WORDS = 80200 /* In place of MASTER and SLAVE. */
};

static bool is_recent_mysql(const struct my_link *link)
{
    return !link->is_mariadb && mysql_get_server_version(link->connection) >= FIRST_WITH_NEW_WORDS;
}

static bool refuse(const char *setting, const char *value, const char *remedy, struct error *err)
{
    error_set(err, ERROR_CONFIG, "could not capture changes from the database");
    error_cause(err, "The server's %s is \"%s\".", setting, value);
    error_hint(err, "%s", remedy);
    return false;
}

bool my_server_read_format(struct my_link *link, struct error *err)
{
    bool ran = my_link_run(
        link, "SELECT @@global.log_bin, @@global.binlog_format, @@global.binlog_row_image", err);

    return ran && my_link_next(link);
}

bool my_server_judge_format(struct my_link *link, enum my_format_setting setting, struct error *err)
{
    const char *value = my_link_text(link, setting);

    switch (setting) {
    case MY_LOG_BIN:
        return my_link_number(link, setting) ||
               refuse("log_bin", "OFF", "Start it with log_bin and binlog_format = ROW.", err);
    case MY_BINLOG_FORMAT:
        return strcmp(value, "ROW") == 0 ||
               refuse("binlog_format", value,
                      "Run SET GLOBAL binlog_format = ROW, put it in the server's configuration, "
                      "and have the application connect again.",
                      err);
    default:
        return strcmp(value, "FULL") == 0 || strcmp(value, "NOBLOB") == 0 ||
               refuse("binlog_row_image", value,
                      "Run SET GLOBAL binlog_row_image = FULL, and put it in the server's "
                      "configuration.",
                      err);
    }
}

bool my_server_check_format(struct my_link *link, struct error *err)
{
    bool is_fit = my_server_read_format(link, err);

    for (int setting = 0; is_fit && setting < MY_FORMAT_SETTING_COUNT; setting++) {
        is_fit = my_server_judge_format(link, setting, err);
    }
    return is_fit;
}

static bool read_identity(struct my_link *link, struct error *err)
{
    bool ran = my_link_runf(link, err, "SELECT CONCAT(%s, '/', @@server_id), @@server_id",
                            link->is_mariadb ? "@@hostname, ':', @@port" : "@@server_uuid");

    return ran && my_link_next(link);
}

bool my_server_confirm(struct my_link *link, const char *identity, struct error *err)
{
    if (!read_identity(link, err)) {
        return false;
    }
    if (strcmp(my_link_text(link, 0), identity) != 0) {
        error_set(err, ERROR_UNAVAILABLE, "the address now leads to another server");
        return false;
    }
    return true;
}

/* Each server lacks some of these, so they cannot be selected. */
static bool read_variables(struct my_server *server, struct my_link *link, bool *logs_replicated,
                           struct error *err)
{
    if (!my_link_run(link,
                     "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('gtid_mode',"
                     " 'lower_case_table_names', 'character_set_server', 'log_slave_updates',"
                     " 'log_replica_updates', 'innodb_native_foreign_keys',"
                     " 'binlog_row_value_options')",
                     err)) {
        return false;
    }
    while (my_link_next(link)) {
        const char *name = my_link_text(link, 0);
        const char *value = my_link_text(link, 1);

        if (strcmp(name, "gtid_mode") == 0) {
            server->has_gtids = strcmp(value, "ON") == 0;
        } else if (strcmp(name, "lower_case_table_names") == 0) {
            server->folds_case = strcmp(value, "0") != 0;
        } else if (strcmp(name, "character_set_server") == 0) {
            server->charset = arena_string(&server->arena, value);
        } else if (strcmp(name, "innodb_native_foreign_keys") == 0) {
            server->logs_cascades = strcmp(value, "OFF") == 0;
        } else if (strcmp(name, "binlog_row_value_options") != 0) {
            *logs_replicated = strcmp(value, "ON") == 0;
        } else if (*value) {
            return refuse(name, value, "Run SET PERSIST binlog_row_value_options = ''.", err);
        }
    }
    return true;
}

/* What a replica applies is in its own log only if it is told so. */
static bool check_not_replica(struct my_link *link, struct error *err)
{
    const char *statement = is_recent_mysql(link) ? "SHOW REPLICA STATUS" : "SHOW SLAVE STATUS";

    if (link->is_mariadb) {
        statement = "SHOW GLOBAL STATUS WHERE Variable_name = 'Slaves_running' AND Value > 0";
    }
    if (!my_link_run(link, statement, err)) {
        return false;
    }
    return !my_link_next(link) ||
           refuse("log_slave_updates", "OFF",
                  "It is a replica: start it with log_slave_updates, or connect to its source.",
                  err);
}

static bool read_collations(struct my_server *server, struct my_link *link, struct error *err)
{
    if (!my_link_run(link, "SELECT id, character_set_name FROM information_schema.collations",
                     err)) {
        return false;
    }
    while (my_link_next(link)) {
        server->collations = arena_extend(&server->arena, server->collations,
                                          server->collation_count, sizeof *server->collations);
        server->collations[server->collation_count++] = (struct my_collation_id){
            (uint32_t)my_link_number(link, 0), arena_string(&server->arena, my_link_text(link, 1))};
    }
    return true;
}

static bool read_log_status(struct my_link *link, struct error *err)
{
    if (!my_link_run(link, is_recent_mysql(link) ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS",
                     err)) {
        if (my_link_was_denied(link)) {
            error_hint(err, GRANT_HINT);
        }
        return false;
    }
    return my_link_next(link) || refuse("log_bin", "OFF", "Start it with log_bin.", err);
}

bool my_server_read(struct my_server *server, struct my_link *link, struct error *err)
{
    bool logs_replicated = true;

    my_server_free(server);
    server->is_mariadb = link->is_mariadb;
    server->has_gtids = link->is_mariadb;
    if (!my_server_check_format(link, err) || !read_identity(link, err)) {
        return false;
    }
    server->identity = arena_string(&server->arena, my_link_text(link, 0));
    server->id = (uint32_t)my_link_number(link, 1);
    if (!read_log_status(link, err)) {
        return false;
    }
    server->only_logged = arena_string(&server->arena, my_link_text(link, 2));
    server->never_logged = arena_string(&server->arena, my_link_text(link, 3));
    return read_variables(server, link, &logs_replicated, err) &&
           (logs_replicated || check_not_replica(link, err)) && read_collations(server, link, err);
}

void my_server_free(struct my_server *server)
{
    arena_free(&server->arena);
    *server = (struct my_server){0};
}

static bool is_listed(const char *list, const char *name)
{
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (slice_equal((struct slice){list, length}, slice_of(name))) {
            return true;
        }
    }
    return false;
}

bool my_server_logs(const struct my_server *server, const char *database)
{
    return *server->only_logged ? is_listed(server->only_logged, database)
                                : !is_listed(server->never_logged, database);
}

const char *my_server_charset_of(const struct my_server *server, uint32_t collation)
{
    for (size_t i = 0; i < server->collation_count; i++) {
        if (server->collations[i].id == collation) {
            return server->collations[i].charset;
        }
    }
    return NULL;
}

/* The log */

static bool take_gtids(struct my_link *link, size_t column, struct my_point *out, struct error *err)
{
    my_gtids_free(&out->gtids);
    if (!my_gtids_parse(&out->gtids, my_link_text(link, column))) {
        error_set(err, ERROR_DATA, "the database sent GTIDs that make no sense");
        return false;
    }
    return true;
}

bool my_log_end(struct my_link *link, struct my_point *out, struct error *err)
{
    if (!read_log_status(link, err)) {
        return false;
    }
    my_position_set(&out->position, slice_of(my_link_text(link, 0)), my_link_number(link, 1));
    return take_gtids(link, link->is_mariadb ? SIZE_MAX : 4, out, err);
}

static const char *literal(const char *text, struct arena *arena)
{
    struct buffer quoted = {0};

    my_append_literal(text, &quoted);

    const char *result = arena_text(arena, buffer_slice(&quoted));

    buffer_free(&quoted);
    return result;
}

bool my_log_find_gtids(struct my_link *link, struct my_point *point, struct error *err)
{
    if (!link->is_mariadb) {
        return true;
    }
    struct arena arena = {0};
    bool ran = my_link_runf(link, err, "SELECT BINLOG_GTID_POS(%s, %" PRIu64 ")",
                            literal(point->position.file, &arena), point->position.offset);

    arena_free(&arena);
    return ran && my_link_next(link) && take_gtids(link, 0, point, err);
}

bool my_log_start(struct my_link *link, struct my_position *out, struct error *err)
{
    if (!my_link_run(link, "SHOW BINARY LOGS", err)) {
        return false;
    }
    my_link_next(link);
    my_position_set(out, slice_of(my_link_text(link, 0)), MY_FIRST_OFFSET);
    return true;
}

bool my_snapshot_begin(struct my_link *link, struct my_point *out, struct error *err)
{
    if (!my_link_run(link, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ", err) ||
        !my_link_run(link, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", err)) {
        return false;
    }
    if (!link->is_mariadb) {
        return my_log_end(link, out, err);
    }
    if (!my_link_run(link, "SHOW STATUS LIKE 'binlog\\_snapshot\\_%'", err)) {
        return false;
    }
    while (my_link_next(link)) {
        if (strcasecmp(my_link_text(link, 0), "binlog_snapshot_file") == 0) {
            my_position_set(&out->position, slice_of(my_link_text(link, 1)), out->position.offset);
        } else {
            out->position.offset = my_link_number(link, 1);
        }
    }
    return true;
}

/* Tables */

bool my_catalog_list(struct my_link *link, my_table_visitor *visit, void *context,
                     struct error *err)
{
    if (!my_link_run(link,
                     "SELECT table_schema, table_name, table_type = 'VIEW'"
                     " FROM information_schema.tables"
                     " WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW')"
                     " AND table_schema NOT IN ('information_schema', 'performance_schema', 'sys')"
                     " ORDER BY 1, 2",
                     err)) {
        return false;
    }
    while (my_link_next(link)) {
        visit(context, (struct my_name){my_link_text(link, 0), my_link_text(link, 1)},
              my_link_number(link, 2));
    }
    return true;
}

static void refuse_view(struct my_name name, struct error *err)
{
    error_set(err, ERROR_UNSUPPORTED, "cannot capture table \"%s.%s\"", name.database, name.table);
    error_cause(err, "It is a view, and the log has no rows for those.");
}

static void explain_absence(const struct my_link *link, struct my_name name, struct error *err)
{
    if (link->error_number == ER_NO_SUCH_TABLE || link->error_number == ER_BAD_DB_ERROR) {
        error_set(err, ERROR_NOT_FOUND, "cannot capture table \"%s.%s\"", name.database,
                  name.table);
        error_cause(err, "It does not exist.");
    } else if (my_link_was_denied(link) && strstr(err->cause, "SHOW VIEW")) {
        refuse_view(name, err);
    } else if (my_link_was_denied(link)) {
        struct arena arena = {0};

        error_context(err, "reading the definition of table \"%s.%s\"", name.database, name.table);
        error_hint(err, "Run GRANT SELECT ON %s TO the user.", my_quoted_name(name, &arena));
        arena_free(&arena);
    }
}

struct my_layout *my_catalog_layout(struct my_link *link, struct my_name name, struct error *err)
{
    struct arena arena = {0};
    struct my_layout *layout = NULL;

    if (my_link_runf(link, err, "SHOW CREATE TABLE %s", my_quoted_name(name, &arena))) {
        struct slice text =
            my_link_next(link) ? (struct slice){link->row[1], link->lengths[1]} : slice_of("");
        struct my_statement statement = my_statement_parse(my_lexer_start(text, true, &arena), "");

        if (statement.kind == MY_STATEMENT_CREATE_TABLE) {
            layout = my_layout_parse(name, statement.body, NULL);
        }
        refuse_view(name, err);
    } else {
        explain_absence(link, name, err);
    }
    arena_free(&arena);
    return layout;
}

bool my_catalog_rows(struct my_link *link, struct my_name name, uint64_t *out, struct error *err)
{
    struct arena arena = {0};
    bool ran = my_link_runf(link, err,
                            "SELECT table_rows FROM information_schema.tables"
                            " WHERE table_schema = %s AND table_name = %s",
                            literal(name.database, &arena), literal(name.table, &arena));

    arena_free(&arena);
    *out = ran && my_link_next(link) ? my_link_number(link, 0) : 0;
    return ran;
}

bool my_catalog_charset(struct my_link *link, const char *database, const char **out,
                        struct error *err)
{
    struct arena arena = {0};
    bool ran = my_link_runf(link, err,
                            "SELECT default_character_set_name, default_collation_name"
                            " FROM information_schema.schemata WHERE schema_name = %s",
                            literal(database, &arena));

    arena_free(&arena);
    *out = ran && my_link_next(link) ? my_link_text(link, 0) : NULL;
    return ran;
}
