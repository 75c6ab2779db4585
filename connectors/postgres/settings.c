#include "postgres/settings.h"

#include <assert.h>
#include <inttypes.h>
#include <libpq-fe.h>

#include "base/plugin_error.h"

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
    error_hint(err, "Write " PG_URL_FORM ". In the password write @ as %%40, / as %%2F and %% as "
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
            error_hint(err, "Give \"connection.url\" as " PG_URL_FORM ", or else "
                            "\"database.hostname\", \"database.user\" and \"database.dbname\".");
            return false;
        }
        offer_parameter(settings, parts[i].keyword, parts[i].value);
    }
    return true;
}

static void add_default_parameters(struct pg_settings *settings)
{
    offer_parameter(settings, "sslmode", settings->config->needs_ssl ? "verify-full" : NULL);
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

const char *pg_topic_slot(const struct pg_config *config)
{
    return config->slot ? config->slot : "debezium";
}

const char *pg_topic_publication(const struct pg_config *config)
{
    return config->publication ? config->publication : "dbz_publication";
}

static void choose_names(struct pg_settings *settings, const char *instance)
{
    const struct pg_config *config = settings->config;

    if (!instance) {
        settings->slot = pg_topic_slot(config);
        settings->publication = pg_topic_publication(config);
        return;
    }
    const char *own_name = arena_printf(&settings->arena, "weir_%s", instance);

    settings->is_beside_topics = debezium_wants_topics(&config->debezium);
    settings->is_slot_named = config->slot && !settings->is_beside_topics;
    settings->is_publication_named = config->publication && !settings->is_beside_topics;
    settings->slot = settings->is_slot_named ? config->slot : own_name;
    settings->publication = settings->is_publication_named ? config->publication : own_name;
}

static bool check_names(const struct pg_settings *settings, struct error *err)
{
    const char *slot = settings->slot;
    const char *publication = settings->publication;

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
    return true;
}

/* An existing Debezium config runs as it is, but a connector that only feeds views is new. */
static bool read_modes(struct pg_settings *settings, struct error *err)
{
    const struct pg_config *config = settings->config;
    const char *mode = config->autocreate ? config->autocreate : "filtered";
    bool has_topics = debezium_wants_topics(&config->debezium);

    if (!has_topics && strcmp(config->plugin, "pgoutput") != 0) {
        error_set(err, ERROR_CONFIG, "\"plugin.name\" must be pgoutput");
        return false;
    }
    if (!has_topics && strcmp(mode, "all_tables") == 0) {
        error_set(err, ERROR_CONFIG, "\"publication.autocreate.mode\" cannot be \"all_tables\"");
        error_cause(err, "A publication of all tables makes UPDATE and DELETE fail on every table "
                         "that has no primary key, now or later.");
        error_hint(err, "Use \"filtered\", which publishes only the tables that views read.");
        return false;
    }
    settings->may_create_publication = strcmp(mode, "disabled") != 0;
    settings->may_add_tables = settings->may_create_publication && strcmp(mode, "no_tables") != 0;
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
    choose_names(settings, instance);
    return check_names(settings, err) && read_modes(settings, err) &&
           debezium_selection_init(&settings->selection, &config->debezium, "schema", err);
}

bool pg_settings_check_files(struct pg_settings *settings,
                             bool (*check_path)(void *host, const char *path, struct weir_error *),
                             void *host, struct error *err)
{
    static const char *const keywords[] = {"passfile", "sslrootcert", "sslcert",
                                           "sslkey",   "sslcrl",      "sslcrldir"};
    struct weir_error cause = {0};

    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        const char **path = find_parameter(settings, keywords[i]);

        if (path && **path && !check_path(host, *path, &cause)) {
            plugin_error_import(&cause, ERROR_CONFIG, err);
            return false;
        }
    }
    return true;
}

void pg_settings_free(struct pg_settings *settings)
{
    debezium_selection_free(&settings->selection);
    arena_free(&settings->arena);
}

bool pg_settings_select_table(const struct pg_settings *settings,
                              const struct weir_table_name *table)
{
    return debezium_selects_table(&settings->selection, table->schema, table->name);
}

bool pg_settings_select_column(const struct pg_settings *settings,
                               const struct weir_table_name *table, const char *column)
{
    return debezium_selects_column(&settings->selection, table->schema, table->name, column);
}
