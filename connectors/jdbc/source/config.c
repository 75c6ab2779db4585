#include "jdbc/source/config.h"

#include <ctype.h>
#include <strings.h>

#include "common/option_rows.h"
#include "format/record/failure.h"
#include "jdbc/moment.h"

#define FIELD(name) offsetof(struct jdbc_source_config, name)
#define LIST(key, field, text) OPTION(WEIR_LIST, key, field, "", text)
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *skip_preamble(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r\n(");
        const char *end = strncmp(text, "--", 2) == 0   ? strchr(text, '\n')
                          : strncmp(text, "/*", 2) == 0 ? strstr(text + 2, "*/")
                                                        : NULL;

        if (!end) {
            return text;
        }
        text = end + (*end == '*' ? 2 : 1);
    }
}

static const char *check_query(const char *query)
{
    static const char *const verbs[] = {"SELECT", "WITH", "VALUES", "TABLE"};
    const char *start = skip_preamble(query);

    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        size_t length = strlen(verbs[i]);

        if (strncasecmp(start, verbs[i], length) == 0 && !isalnum((uint8_t)start[length])) {
            return NULL;
        }
    }
    return query[0] ? "It must be one SELECT." : NULL;
}

const struct weir_option jdbc_source_options[] = {
    JDBC_LOGIN_OPTIONS,
    TEXT("connection.user", login.user, NULL, "The user to log in as."),
    TEXT("dialect.name", login.dialect_name, "", "It must agree with the URL."),
    NUMBER("connection.attempts", connection_attempts, "3", 1, "Tries to connect, in each retry."),
    NUMBER("connection.backoff.ms", connection_backoff_ms, "0", 0,
           "The pause between them. 0 starts short and grows."),
    NUMBER("query.retry.attempts", retry_attempts, "-1", -1,
           "Retries before the task fails, if it is positive."),
    CHOICE("transaction.isolation.mode", isolation, "The isolation of each pass.", "DEFAULT",
           "READ_UNCOMMITTED", "READ_COMMITTED", "REPEATABLE_READ", "SERIALIZABLE"),
    CHOICE("quote.sql.identifiers", quoting, "Names are quoted as the database spells them.",
           "always", "never"),

    TEXT("catalog.pattern", catalog_pattern, "", "The catalogs to look in, as for LIKE."),
    TEXT("schema.pattern", schema_pattern, "", "The schemas to look in, as for LIKE."),
    OPTION(WEIR_LIST, "table.types", table_types, "TABLE",
           "What to read: TABLE, PARTITIONED TABLE, VIEW, MATERIALIZED VIEW, FOREIGN TABLE."),
    LIST("table.whitelist", whitelist, "The tables to read, by name."),
    LIST("table.blacklist", blacklist, "The tables to leave out, by name."),
    LIST("table.include.list", included, "The tables to read, as regular expressions."),
    LIST("table.exclude.list", excluded, "Those among them to leave out."),
    {.name = "query",
     .offset = FIELD(query),
     .default_value = "",
     .check = check_query,
     .doc = "A SELECT to read instead of tables."},
    {.name = "query.masked",
     .type = WEIR_SECRET,
     .offset = FIELD(masked_query),
     .default_value = "",
     .check = check_query,
     .doc = "The same, for one that must not be shown."},
    {.name = "query.suffix",
     .offset = FIELD(query_suffix),
     .default_value = "",
     .is_for_records = true,
     .doc = "Text to end each query for records with."},
    TEXT("query.table.name", query_table, "",
         "The name by which views read the query. By default it is the connector's."),
    LIST("query.key.columns", query_key,
         "The columns that tell the query's rows apart, for views."),

    {.name = "mode",
     .type = WEIR_CHOICE,
     .offset = FIELD(mode),
     .choices = CHOICES("bulk", "incrementing", "timestamp", "timestamp+incrementing"),
     .importance = WEIR_IMPORTANCE_HIGH,
     .doc = "How new rows are found. Under the short name it is bulk by default."},
    TEXT("incrementing.column.name", id_column, "",
         "A column that grows with each new row. By default, the one that the database numbers."),
    LIST("timestamp.column.name", time_columns,
         "When a row last changed: the first of these columns that is not NULL."),
    LIST("incrementing.column.mapping", id_mapping, "Each table's, as regex:column."),
    LIST("timestamp.columns.mapping", time_mapping, "Each table's, as regex:[column|column]."),
    OPTION(WEIR_BOOLEAN, "validate.non.null", needs_not_null, "true",
           "Whether those columns must be NOT NULL."),
    {.name = "timestamp.delay.interval.ms",
     .type = WEIR_INT,
     .offset = FIELD(delay_ms),
     .default_value = "0",
     .min = -(INT64_C(1) << 40),
     .max = INT64_C(1) << 40,
     .doc = "How long a transaction may take to commit after it has stamped a row."},
    {.name = "timestamp.initial",
     .type = WEIR_INT,
     .offset = FIELD(initial_ms),
     .is_nullable = true,
     .is_for_records = true,
     .min = -(INT64_C(1) << 45),
     .max = INT64_C(1) << 47,
     .doc = "Where records start, in milliseconds since 1970. -1 is now."},
    NUMBER("poll.interval.ms", poll_interval_ms, "5000", 0, "The pause after a table's pass."),
    NUMBER("table.poll.interval.ms", table_interval_ms, "60000", 0,
           "How often to look for new tables."),

    TEXT("topic.prefix", topic_prefix, NULL, "It and a table's name make the topic's."),
    NUMBER("batch.max.rows", batch_rows, "1000", 1, "The most records in one poll."),
    {.name = "numeric.mapping",
     .type = WEIR_CHOICE,
     .offset = FIELD(numeric_mapping),
     .is_for_records = true,
     .choices = CHOICES("none", "precision_only", "best_fit", "best_fit_eager_double"),
     .doc = "Which NUMERIC columns become integers or doubles."},
    {.name = "numeric.precision.mapping",
     .type = WEIR_BOOLEAN,
     .offset = FIELD(maps_precision),
     .default_value = "false",
     .is_for_records = true,
     .doc = "The older way to say numeric.mapping=precision_only."},
    {.name = "timestamp.granularity",
     .type = WEIR_CHOICE,
     .offset = FIELD(granularity),
     .default_value = "connect_logical",
     .is_for_records = true,
     .choices =
         CHOICES("connect_logical", "micros_long", "micros_string", "micros_iso_datetime_string",
                 "nanos_long", "nanos_string", "nanos_iso_datetime_string"),
     .doc = "How timestamps are written."},
    {.name = "db.timezone",
     .offset = FIELD(time_zone),
     .default_value = "UTC",
     .check = jdbc_zone_check,
     .doc = "The zone of columns that have none."},
    CHOICE("date.calendar.system", calendar, "LEGACY is Julian before 1582.", "LEGACY",
           "PROLEPTIC_GREGORIAN"),
    {0},
};

const char *jdbc_source_query(const struct jdbc_source_config *config)
{
    return config->query[0] ? config->query : config->masked_query;
}

bool jdbc_source_uses_id(const struct jdbc_source_config *config)
{
    return config->mode && strstr(config->mode, "incrementing");
}

bool jdbc_source_uses_time(const struct jdbc_source_config *config)
{
    return config->mode && strstr(config->mode, "timestamp");
}

static const char *conflict_of_tables(const struct jdbc_source_config *config)
{
    bool has_older = config->whitelist.count || config->blacklist.count;
    bool has_newer = config->included.count || config->excluded.count;
    bool has_mapping = config->id_mapping.count || config->time_mapping.count;
    bool has_query = jdbc_source_query(config)[0];

    if (config->query[0] && config->masked_query[0]) {
        return "\"query\" and \"query.masked\" are both set";
    }
    if (has_query && (has_older || has_newer || has_mapping)) {
        return "\"query\" cannot be combined with a list of tables, or a mapping of their columns";
    }
    if (!has_query && (config->query_table[0] || config->query_key.count)) {
        return "\"query.table.name\" and \"query.key.columns\" need a query";
    }
    if (config->whitelist.count && config->blacklist.count) {
        return "\"table.whitelist\" and \"table.blacklist\" are both set";
    }
    if (config->excluded.count && !config->included.count) {
        return "\"table.exclude.list\" needs \"table.include.list\"";
    }
    if ((has_older || config->id_column[0] || config->time_columns.count) &&
        (has_newer || has_mapping)) {
        return "\"table.include.list\", \"table.exclude.list\" and the mappings cannot be combined "
               "with the older \"table.whitelist\", \"table.blacklist\" and column names";
    }
    return NULL;
}

static const char *conflict_of_mode(const struct jdbc_source_config *config)
{
    if (jdbc_source_uses_time(config) && !config->time_columns.count &&
        !config->time_mapping.count) {
        return "this mode needs \"timestamp.column.name\" or \"timestamp.columns.mapping\"";
    }
    if (jdbc_source_uses_id(config) && jdbc_source_query(config)[0] && !config->id_column[0]) {
        return "this mode needs \"incrementing.column.name\" to read a query";
    }
    return NULL;
}

bool jdbc_source_config_check(const struct jdbc_source_config *config, struct weir_error *err)
{
    const char *conflict = conflict_of_tables(config);

    conflict = conflict ? conflict : conflict_of_mode(config);
    return !conflict || FAIL_AS(err, CONFIG_EXCEPTION, "%s", conflict);
}
