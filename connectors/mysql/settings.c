#include "mysql/settings.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <strings.h>

#include "base/map.h"
#include "debezium/emitter.h"

#define URL_FORM "mysql://USER:PASSWORD@HOST:PORT/DATABASE"

static bool read_tls_mode(const char *word, enum my_tls *out)
{
    static const char *const words[][2] = {
        [MY_TLS_DISABLED] = {"disabled", "disable"},
        [MY_TLS_PREFERRED] = {"preferred", "preferred"},
        [MY_TLS_REQUIRED] = {"required", "trust"},
        [MY_TLS_VERIFY_CA] = {"verify_ca", "verify-ca"},
        [MY_TLS_VERIFY_IDENTITY] = {"verify_identity", "verify-full"},
    };

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(word, words[i][0]) == 0 || strcasecmp(word, words[i][1]) == 0) {
            *out = (enum my_tls)i;
            return true;
        }
    }
    return false;
}

static const char *part_of(CURLU *url, CURLUPart part, const char *otherwise, struct arena *arena)
{
    char *text = NULL;
    bool is_set = curl_url_get(url, part, &text, CURLU_URLDECODE) == CURLUE_OK && *text;
    const char *copy = is_set ? arena_string(arena, text) : otherwise;

    curl_free(text);
    return copy;
}

/* Returns NULL, or what is wrong. */
static const char *read_url(struct my_settings *settings, CURLU *url)
{
    static const char mode_key[] = "ssl-mode=";
    struct arena *arena = &settings->arena;

    if (curl_url_set(url, CURLUPART_URL, settings->config->url, CURLU_NON_SUPPORT_SCHEME) ||
        part_of(url, CURLUPART_FRAGMENT, NULL, arena)) {
        return "It does not have the form of a URL.";
    }
    const char *scheme = part_of(url, CURLUPART_SCHEME, "", arena);
    const char *host = part_of(url, CURLUPART_HOST, "", arena);
    const char *port = part_of(url, CURLUPART_PORT, NULL, arena);
    const char *path = part_of(url, CURLUPART_PATH, "/", arena);
    const char *query = part_of(url, CURLUPART_QUERY, NULL, arena);

    if (strcmp(scheme, "mysql") != 0 && strcmp(scheme, "mariadb") != 0) {
        return "It does not begin with mysql:// or mariadb://.";
    }
    if (query && (strncmp(query, mode_key, strlen(mode_key)) != 0 ||
                  !read_tls_mode(query + strlen(mode_key), &settings->tls))) {
        return "Its only parameter may be ssl-mode, with a value that database.ssl.mode takes.";
    }
    settings->host =
        host[0] == '[' ? arena_text(arena, (struct slice){host + 1, strlen(host) - 2}) : host;
    settings->port = port ? (unsigned)strtoul(port, NULL, 10) : settings->port;
    settings->user = part_of(url, CURLUPART_USER, settings->user, arena);
    settings->password = part_of(url, CURLUPART_PASSWORD, settings->password, arena);
    settings->database = path[1] ? path + 1 : NULL;
    return NULL;
}

static bool take_url(struct my_settings *settings, struct error *err)
{
    CURLU *url = curl_url();
    const char *fault = read_url(settings, url);

    curl_url_cleanup(url);
    if (fault) {
        error_set(err, ERROR_CONFIG, "\"connection.url\" is not valid");
        error_cause(err, "%s", fault);
        error_hint(err, "Write " URL_FORM ". In the password, write @ as %%40, / as %%2F, # as "
                        "%%23 and %% as %%25.");
    }
    return !fault;
}

static bool take_gtid_sources(struct my_settings *settings, struct error *err)
{
    const struct my_config *config = settings->config;
    bool includes = config->gtid_includes && *config->gtid_includes;

    if (includes && config->gtid_excludes && *config->gtid_excludes) {
        error_set(err, ERROR_CONFIG,
                  "set \"gtid.source.includes\" or \"gtid.source.excludes\", and not both");
        return false;
    }
    settings->gtid_sources.excludes = !includes;
    return name_filter_add_list(&settings->gtid_sources,
                                includes ? "gtid.source.includes" : "gtid.source.excludes",
                                includes ? config->gtid_includes : config->gtid_excludes, err);
}

bool my_settings_init(struct my_settings *settings, const struct my_config *config,
                      struct error *err)
{
    const char *authorities = config->ssl_root_certificate;

    settings->config = config;
    settings->host = config->hostname;
    settings->port = (unsigned)config->port;
    settings->user = config->user;
    settings->password = config->password;
    read_tls_mode(config->ssl_mode, &settings->tls);
    if (config->url && !take_url(settings, err)) {
        return false;
    }
    if (!settings->host || !settings->user) {
        error_set(err, ERROR_CONFIG, "the connector does not say %s",
                  settings->host ? "which user to connect as" : "where its database is");
        error_hint(err, "Set connection.url to " URL_FORM ", or set database.hostname and "
                        "database.user.");
        return false;
    }
    if (settings->tls == MY_TLS_VERIFY_CA && !(authorities && *authorities)) {
        error_set(err, ERROR_CONFIG, "TLS mode \"verify_ca\" needs \"database.sslrootcert\"");
        return false;
    }
    return debezium_selection_init(&settings->selection, &config->debezium, "database", err) &&
           (!debezium_wants_topics(&config->debezium) ||
            (debezium_check_config(&settings->selection, err) && take_gtid_sources(settings, err) &&
             my_converters_init(&settings->converters, config->converters, config->converter_keys,
                                &settings->arena, err)));
}

void my_settings_free(struct my_settings *settings)
{
    name_filter_free(&settings->gtid_sources);
    my_converters_free(&settings->converters);
    debezium_selection_free(&settings->selection);
    arena_free(&settings->arena);
}

bool my_settings_select_database(const struct my_settings *settings, const char *database)
{
    static const char *const builtin[] = {"information_schema", "performance_schema", "sys",
                                          "mysql"};

    for (size_t i = 0; i < COUNT_OF(builtin); i++) {
        if (settings->config->ignores_builtin_tables && strcmp(database, builtin[i]) == 0) {
            return false;
        }
    }
    /* A list of databases says more than the URL does. */
    if (settings->database && !settings->config->debezium.namespace_include &&
        strcmp(database, settings->database) != 0) {
        return false;
    }
    return name_filter_accepts(&settings->selection.namespaces, database);
}

bool my_settings_select_table(const struct my_settings *settings, struct my_name name)
{
    return my_settings_select_database(settings, name.database) &&
           debezium_selects_table(&settings->selection, name.database, name.table);
}

uint32_t my_derive_server_id(const char *seed)
{
    return (uint32_t)map_hash(slice_of(seed)) >> 2 | UINT32_C(1) << 30;
}
