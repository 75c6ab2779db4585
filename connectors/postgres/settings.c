#include "postgres/settings.h"

#include <assert.h>
#include <inttypes.h>
#include <libpq-fe.h>

#include "base/plugin_error.h"

#define FIELD(name) offsetof(struct pg_config, name)
#define URL_FORM "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
#define NO_TOPICS "This connector feeds materialized views, and writes no Debezium topics."

static const char *const ssl_modes[] = {"disable",   "allow",       "prefer", "require",
                                        "verify-ca", "verify-full", NULL};
static const char *const plugins[] = {"pgoutput", NULL};
static const char *const autocreate_modes[] = {"filtered", "no_tables", "disabled", "all_tables",
                                               NULL};

const struct weir_option pg_options[] = {
    {.name = "connection.url",
     .type = WEIR_URL,
     .offset = FIELD(url),
     .doc = "A libpq URL, as in " URL_FORM "."},
    {.name = "database.hostname",
     .type = WEIR_STRING,
     .offset = FIELD(hostname),
     .doc = "Host name or address of the primary server."},
    {.name = "database.port",
     .type = WEIR_INT,
     .offset = FIELD(port),
     .min = 1,
     .max = UINT16_MAX,
     .doc = "Port of the server."},
    {.name = "database.user",
     .type = WEIR_STRING,
     .offset = FIELD(user),
     .doc = "Role to connect as. It needs REPLICATION."},
    {.name = "database.password",
     .type = WEIR_SECRET,
     .offset = FIELD(password),
     .doc = "Password of the role."},
    {.name = "database.dbname",
     .type = WEIR_STRING,
     .offset = FIELD(dbname),
     .doc = "Database to capture."},
    {.name = "database.sslmode",
     .type = WEIR_CHOICE,
     .offset = FIELD(sslmode),
     .choices = ssl_modes,
     .doc = "Whether to use TLS, and how far to check the server."},
    {.name = "database.sslrootcert",
     .type = WEIR_STRING,
     .offset = FIELD(sslrootcert),
     .doc = "File of the certificates that may sign the server's."},
    {.name = "database.sslcert",
     .type = WEIR_STRING,
     .offset = FIELD(sslcert),
     .doc = "File of the client's certificate."},
    {.name = "database.sslkey",
     .type = WEIR_STRING,
     .offset = FIELD(sslkey),
     .doc = "File of the client's private key."},
    {.name = "database.sslpassword",
     .type = WEIR_SECRET,
     .offset = FIELD(sslpassword),
     .doc = "Password of the client's private key."},
    {.name = "schema.include.list",
     .type = WEIR_STRING,
     .offset = FIELD(schema_include),
     .doc = "Regular expressions for the only schemas to offer."},
    {.name = "schema.exclude.list",
     .type = WEIR_STRING,
     .offset = FIELD(schema_exclude),
     .doc = "Regular expressions for schemas to leave out."},
    {.name = "table.include.list",
     .type = WEIR_STRING,
     .offset = FIELD(table_include),
     .doc = "Regular expressions for the only tables to offer, as schema.table."},
    {.name = "table.exclude.list",
     .type = WEIR_STRING,
     .offset = FIELD(table_exclude),
     .doc = "Regular expressions for tables to leave out, as schema.table."},
    {.name = "column.include.list",
     .type = WEIR_STRING,
     .offset = FIELD(column_include),
     .doc = "Regular expressions for the only columns to keep, as schema.table.column."},
    {.name = "column.exclude.list",
     .type = WEIR_STRING,
     .offset = FIELD(column_exclude),
     .doc = "Regular expressions for columns to leave out, as schema.table.column."},
    {.name = "plugin.name",
     .type = WEIR_CHOICE,
     .offset = FIELD(plugin),
     .default_value = "pgoutput",
     .choices = plugins,
     .doc = "Logical decoding plugin."},
    {.name = "slot.name",
     .type = WEIR_STRING,
     .offset = FIELD(slot),
     .doc = "Replication slot. The default is a name that no other connector has."},
    {.name = "publication.name",
     .type = WEIR_STRING,
     .offset = FIELD(publication),
     .doc = "Publication. The default is a name that no other connector has."},
    {.name = "publication.autocreate.mode",
     .type = WEIR_CHOICE,
     .offset = FIELD(autocreate),
     .default_value = "filtered",
     .choices = autocreate_modes,
     .doc = "Whether Weir creates the publication, and adds the tables that views read."},
    {.name = "topic.prefix", .type = WEIR_REFUSED, .doc = NO_TOPICS},
    {.name = "database.server.name", .type = WEIR_REFUSED, .doc = NO_TOPICS},
    {0},
};

static const char **find_parameter(struct pg_settings *settings, const char *keyword)
{
    for (size_t i = 0; i < settings->parameter_count; i++) {
        if (strcmp(settings->keywords[i], keyword) == 0) {
            return &settings->values[i];
        }
    }
    return NULL;
}

/* Leaves the parameter alone if it is set. */
static void offer_parameter(struct pg_settings *settings, const char *keyword, const char *value)
{
    if (!value || find_parameter(settings, keyword)) {
        return;
    }
    assert(settings->parameter_count < PG_MAX_PARAMETERS);
    settings->keywords[settings->parameter_count] = arena_string(&settings->arena, keyword);
    settings->values[settings->parameter_count++] = arena_string(&settings->arena, value);
}

/* libpq would take the rest of such a password for the host or database, and quote it in errors. */
static bool has_stray_at_sign(const char *authority)
{
    size_t login_length = strcspn(authority, "@/");
    const char *rest = authority + login_length + (authority[login_length] == '@');

    return rest[strcspn(rest, "@?")] == '@';
}

/* The error never quotes the URL, or libpq's message, which does. */
static bool read_url(struct pg_settings *settings, const char *url, struct error *err)
{
    bool has_scheme = slice_starts_with(slice_of(url), slice_of("postgresql://")) ||
                      slice_starts_with(slice_of(url), slice_of("postgres://"));
    bool is_plain = has_scheme && !has_stray_at_sign(strstr(url, "://") + strlen("://"));
    PQconninfoOption *parsed = is_plain ? PQconninfoParse(url, NULL) : NULL;
    bool is_valid = parsed != NULL;

    for (const PQconninfoOption *option = parsed; option && option->keyword; option++) {
        offer_parameter(settings, option->keyword, option->val);
    }
    PQconninfoFree(parsed);

    const char **port = find_parameter(settings, "port");

    if (is_valid && (!port || !(*port)[strspn(*port, "0123456789,")])) {
        return true;
    }
    error_set(err, ERROR_CONFIG, "invalid value for \"connection.url\"");
    error_cause(err, "%s",
                !has_scheme ? "It does not start with postgresql://."
                : !is_plain ? "It has an \"@\" that does not end the user name and password."
                : !is_valid ? "It has a bad %-escape, host or parameter."
                            : "Its port is not a number.");
    error_hint(err, "Write " URL_FORM ". In the password write @ as %%40, / as %%2F and %% as "
                    "%%25, or give it as \"database.password\".");
    return false;
}

static bool read_database_options(struct pg_settings *settings, struct error *err)
{
    const struct pg_config *config = settings->config;
    const char *port = config->port ? arena_printf(&settings->arena, "%" PRId64, config->port) : 0;
    const struct {
        const char *option;
        const char *keyword;
        const char *value;
        bool required;
    } parts[] = {
        {"hostname", "host", config->hostname, true},
        {"port", "port", port, false},
        {"user", "user", config->user, true},
        {"password", "password", config->password, false},
        {"dbname", "dbname", config->dbname, true},
        {"sslmode", "sslmode", config->sslmode, false},
        {"sslrootcert", "sslrootcert", config->sslrootcert, false},
        {"sslcert", "sslcert", config->sslcert, false},
        {"sslkey", "sslkey", config->sslkey, false},
        {"sslpassword", "sslpassword", config->sslpassword, false},
    };

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const char **in_url = find_parameter(settings, parts[i].keyword);

        if (parts[i].value && in_url && strcmp(*in_url, parts[i].value) != 0) {
            error_set(err, ERROR_CONFIG, "\"database.%s\" contradicts \"connection.url\"",
                      parts[i].option);
            error_hint(err, "Give it in one of them only.");
            return false;
        }
        if (parts[i].required && !config->url && (!parts[i].value || !*parts[i].value)) {
            error_set(err, ERROR_CONFIG, "setting \"%s%s\" is missing",
                      settings->parameter_count ? "database." : "connection.",
                      settings->parameter_count ? parts[i].option : "url");
            error_hint(err, "Give \"connection.url\" as " URL_FORM ", or else "
                            "\"database.hostname\", \"database.user\" and \"database.dbname\".");
            return false;
        }
        offer_parameter(settings, parts[i].keyword, parts[i].value);
    }
    return true;
}

static void add_default_parameters(struct pg_settings *settings)
{
    offer_parameter(settings, "fallback_application_name", "weir");
    offer_parameter(settings, "keepalives_idle", "30");
    offer_parameter(settings, "keepalives_interval", "10");
    offer_parameter(settings, "keepalives_count", "3");
    offer_parameter(settings, "options", "");

    const char **options = find_parameter(settings, "options");

    /* The role's own timeout could cancel the statement that pins the other settings. */
    *options = arena_printf(&settings->arena,
                            "%s -c statement_timeout=0 -c " PG_DIRECT_SETTING "=on", *options);
}

static bool read_names(struct pg_settings *settings, const char *instance, struct error *err)
{
    const struct pg_config *config = settings->config;
    const char *own_name = arena_printf(&settings->arena, "weir_%s", instance);
    const char *slot = config->slot ? config->slot : own_name;
    const char *publication = config->publication ? config->publication : own_name;

    if (!*slot || strlen(slot) > PG_MAX_NAME_BYTES ||
        slot[strspn(slot, "abcdefghijklmnopqrstuvwxyz0123456789_")]) {
        error_set(err, ERROR_CONFIG, "invalid value \"%s\" for \"slot.name\"", slot);
        error_hint(err, "Give up to %d lower-case letters, digits and underscores.",
                   PG_MAX_NAME_BYTES);
        return false;
    }
    if (!*publication || strlen(publication) > PG_MAX_NAME_BYTES) {
        error_set(err, ERROR_CONFIG, "invalid value \"%s\" for \"publication.name\"", publication);
        error_hint(err, "Give a name of up to %d bytes.", PG_MAX_NAME_BYTES);
        return false;
    }
    settings->slot = slot;
    settings->publication = publication;
    return true;
}

static bool read_autocreate_mode(struct pg_settings *settings, struct error *err)
{
    const char *mode = settings->config->autocreate;

    if (strcmp(mode, "all_tables") == 0) {
        error_set(err, ERROR_CONFIG, "\"publication.autocreate.mode\" cannot be \"all_tables\"");
        error_cause(err, "A publication of all tables makes UPDATE and DELETE fail on every table "
                         "that has no primary key, now or later.");
        error_hint(err, "Use \"filtered\", which publishes only the tables that views read.");
        return false;
    }
    settings->may_create_publication = strcmp(mode, "disabled") != 0;
    settings->may_add_tables = strcmp(mode, "filtered") == 0;
    return true;
}

bool pg_settings_init(struct pg_settings *settings, const struct pg_config *config,
                      const char *instance, struct error *err)
{
    settings->config = config;
    if ((config->url && !read_url(settings, config->url, err)) ||
        !read_database_options(settings, err)) {
        return false;
    }
    add_default_parameters(settings);
    return read_names(settings, instance, err) && read_autocreate_mode(settings, err) &&
           name_filter_compile(&settings->schemas, "schema", config->schema_include,
                               config->schema_exclude, err) &&
           name_filter_compile(&settings->tables, "table", config->table_include,
                               config->table_exclude, err) &&
           name_filter_compile(&settings->columns, "column", config->column_include,
                               config->column_exclude, err);
}

bool pg_settings_check_files(struct pg_settings *settings, struct weir_host *host,
                             struct error *err)
{
    static const char *const keywords[] = {"passfile", "sslrootcert", "sslcert",
                                           "sslkey",   "sslcrl",      "sslcrldir"};
    struct weir_error cause = {0};

    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        const char **path = find_parameter(settings, keywords[i]);

        if (path && **path && !host->check_path(host, *path, &cause)) {
            plugin_error_import(&cause, ERROR_CONFIG, err);
            return false;
        }
    }
    return true;
}

void pg_settings_free(struct pg_settings *settings)
{
    name_filter_free(&settings->schemas);
    name_filter_free(&settings->tables);
    name_filter_free(&settings->columns);
    arena_free(&settings->arena);
}

static bool accepts_name(const struct name_filter *filter, const struct weir_table_name *table,
                         const char *column)
{
    struct buffer name = {0};

    buffer_printf(&name, "%s.%s%s%s", table->schema, table->name, column ? "." : "",
                  column ? column : "");

    bool accepted = name_filter_accepts(filter, buffer_text(&name));

    buffer_free(&name);
    return accepted;
}

bool pg_settings_select_table(const struct pg_settings *settings,
                              const struct weir_table_name *table)
{
    return name_filter_accepts(&settings->schemas, table->schema) &&
           accepts_name(&settings->tables, table, NULL);
}

bool pg_settings_select_column(const struct pg_settings *settings,
                               const struct weir_table_name *table, const char *column)
{
    return accepts_name(&settings->columns, table, column);
}
