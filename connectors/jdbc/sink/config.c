#include "jdbc/sink/config.h"

#include <string.h>

#include "common/option_rows.h"
#include "format/record/failure.h"
#include "jdbc/moment.h"

#define FIELD(name) offsetof(struct jdbc_sink_config, name)
#define ZONE(key, initial)                                                                         \
    {                                                                                              \
        .name = (key), .offset = FIELD(time_zone), .default_value = (initial),                     \
        .check = jdbc_zone_check, .doc = "The zone of columns that have none."                     \
    }

#define SHARED_OPTIONS                                                                             \
    JDBC_LOGIN_OPTIONS,                                                                            \
        CHOICE("insert.mode", insert_mode, "How a row is written.", "insert", "upsert", "update"), \
        OPTION(WEIR_BOOLEAN, "delete.enabled", deletes, "false", "Whether to delete rows."),       \
        TEXT("unavailable.value.placeholder", unavailable_text, "__debezium_unavailable_value",    \
             "A value that means: leave the column as it is.")

const struct weir_option jdbc_sink_options[] = {
    SHARED_OPTIONS,
    TEXT("connection.user", login.user, NULL, "The user to log in as."),
    TEXT("dialect.name", login.dialect_name, "", "It must agree with the URL."),
    NUMBER("connection.attempts", connection_attempts, "3", 1, "Tries to connect, in each retry."),
    NUMBER("connection.backoff.ms", connection_backoff_ms, "0", 0,
           "The pause between them. 0 starts short and grows."),
    NUMBER("max.retries", max_retries, "-1", -1, "Retries before the task fails. -1 is no limit."),
    NUMBER("retry.backoff.ms", retry_backoff_ms, "0", 0,
           "The pause between them. 0 starts short and grows."),
    TEXT("table.name.format", table_format, "${topic}", "The table's name."),
    OPTION(WEIR_LIST, "table.types", table_types, "TABLE,PARTITIONED TABLE",
           "What it may write to: TABLE, PARTITIONED TABLE, VIEW."),
    CHOICE("quote.sql.identifiers", quoting, "Whether names keep their case.", "always", "never"),
    OPTION(WEIR_BOOLEAN, "auto.create", creates_tables, "false", "Whether to create tables."),
    OPTION(WEIR_BOOLEAN, "auto.evolve", adds_columns, "false", "Whether to add columns."),
    CHOICE("pk.mode", key_mode, "Where the key is.", "none", "kafka", "record_key", "record_value"),
    OPTION(WEIR_LIST, "pk.fields", key_fields, "", "The key's fields. None means all."),
    OPTION(WEIR_LIST, "fields.whitelist", included_fields, "",
           "The other fields to write. None means all."),
    TEXT("string.output.value.column.name", string_column, "record_value",
         "The column for a value that is a string."),
    NUMBER("batch.size", batch_size, "3000", 0, "The most rows in one statement."),
    OPTION(WEIR_BOOLEAN, "replace.null.with.default", nulls_take_defaults, "true",
           "Whether a null takes its schema's default."),
    ZONE("db.timezone", "UTC"),
    CHOICE("date.timezone", date_zone, "The zone in which dates are read.", "DB_TIMEZONE", "UTC"),
    CHOICE("date.calendar.system", calendar, "LEGACY is Julian before 1582.", "LEGACY",
           "PROLEPTIC_GREGORIAN"),
    OPTION(WEIR_LIST, "timestamp.fields.list", timestamp_fields, "",
           "Fields of int64 or string that are timestamps."),
    CHOICE("timestamp.precision.mode", timestamp_unit, "What such an int64 counts.", "microseconds",
           "nanoseconds"),
    {0},
};

/* An older spelling has no default, and comes after the newer, which it then replaces. */
const struct weir_option debezium_jdbc_sink_options[] = {
    SHARED_OPTIONS,
    TEXT("connection.username", login.user, NULL, "The user to log in as."),
    NUMBER("flush.max.retries", max_retries, "-1", -1,
           "Retries before the task fails. -1 is no limit."),
    NUMBER("flush.retry.delay.ms", retry_backoff_ms, "0", 0,
           "The pause between them. 0 starts short and grows."),
    TEXT("collection.name.format", table_format, "${topic}", "The table's name."),
    TEXT("table.name.format", table_format, NULL, "The older name of collection.name.format."),
    OPTION(WEIR_BOOLEAN, "quote.identifiers", keeps_case, "false",
           "Whether names keep their case."),
    CHOICE("schema.evolution", schema_evolution, "basic creates tables and adds columns.", "none",
           "basic", "validate-only"),
    CHOICE("primary.key.mode", key_mode, "Where the key is.", "none", "kafka", "record_key",
           "record_value", "record_header"),
    OPTION(WEIR_LIST, "primary.key.fields", key_fields, "", "The key's fields. None means all."),
    OPTION(WEIR_LIST, "field.include.list", included_fields, "",
           "The other fields to write, as [topic:]field. None means all."),
    OPTION(WEIR_LIST, "field.exclude.list", excluded_fields, "", "The fields to leave out."),
    OPTION(WEIR_BOOLEAN, "truncate.enabled", truncates, "false", "Whether to empty tables."),
    OPTION(WEIR_BOOLEAN, "use.reduction.buffer", reduces, "false",
           "Whether an upsert may replace an earlier one of its statement."),
    NUMBER("batch.size", batch_size, "500", 0, "The most rows in one statement."),
    ZONE("use.time.zone", "UTC"),
    ZONE("database.time_zone", NULL),
    {0},
};

bool jdbc_list_has(struct weir_list list, const char *item)
{
    for (size_t i = 0; i < list.count; i++) {
        if (strcmp(list.items[i], item) == 0) {
            return true;
        }
    }
    return false;
}

static void complete_debezium(struct jdbc_sink_config *config)
{
    static const char *const any_table[] = {"TABLE", "PARTITIONED TABLE", "VIEW"};

    config->is_debezium = true;
    config->connection_attempts = 1;
    config->table_types = (struct weir_list){any_table, COUNT_OF(any_table)};
    config->creates_tables = strcmp(config->schema_evolution, "basic") == 0;
    config->adds_columns = config->creates_tables;
    config->date_zone = "UTC";
    config->calendar = "PROLEPTIC_GREGORIAN";
}

static const char *find_conflict(const struct jdbc_sink_config *config)
{
    bool has_key = strcmp(config->key_mode, "none") != 0;

    if (!has_key && strcmp(config->insert_mode, "insert") != 0) {
        return "an upsert or an update needs a key, and the key's mode is \"none\"";
    }
    if (config->deletes && strcmp(config->key_mode, "record_key") != 0) {
        return "delete.enabled needs the key's mode to be \"record_key\"";
    }
    if (strcmp(config->key_mode, "kafka") == 0 && config->key_fields.count != 0 &&
        config->key_fields.count != 3) {
        return "a key of Kafka's coordinates needs three names, or none";
    }
    if (config->included_fields.count && config->excluded_fields.count) {
        return "field.include.list and field.exclude.list are both set";
    }
    return NULL;
}

bool jdbc_sink_config_complete(struct jdbc_sink_config *config, bool is_debezium,
                               struct weir_error *err)
{
    if (is_debezium) {
        complete_debezium(config);
    } else {
        config->keeps_case = strcmp(config->quoting, "always") == 0;
    }
    const char *conflict = find_conflict(config);

    return !conflict || FAIL_AS(err, CONFIG_EXCEPTION, "%s", conflict);
}
