/*
 * What a config may tell unixODBC. Attributes can name libraries to load and files to write,
 * and each driver has its own. So a URL picks only among the drivers and data sources that the
 * operator has installed, and takes only attributes that say where to go and as whom.
 */
#include <odbcinst.h>
#include <strings.h>

#include "jdbc/drivers/odbc.h"

enum {
    LONGEST_SETTING = 1024,
    LONGEST_NAME = 200
};

const char *const jdbc_odbc_parameters[] = {"DSN",
                                            "Driver",
                                            "Server",
                                            "Servername",
                                            "Host",
                                            "Hostname",
                                            "Port",
                                            "Database",
                                            "databaseName",
                                            "UID",
                                            "user",
                                            "PWD",
                                            "password",
                                            "Protocol",
                                            "SSLMode",
                                            "Encrypt",
                                            "TrustServerCertificate",
                                            "ApplicationIntent",
                                            "UseDeclareFetch",
                                            "Fetch",
                                            "BoolsAsChar",
                                            NULL};

static const char *attribute_name(const char *name)
{
    return strcasecmp(name, "user") == 0           ? "UID"
           : strcasecmp(name, "password") == 0     ? "PWD"
           : strcasecmp(name, "databaseName") == 0 ? "Database"
                                                   : name;
}

static bool is_login(const char *name)
{
    return strcasecmp(name, "UID") == 0 || strcasecmp(name, "PWD") == 0;
}

/* Not every driver knows ODBC's braces, so no value may look like a further attribute. */
static bool is_safe(const char *name, const char *value)
{
    const char *semicolon = strchr(value, ';');

    if (is_login(name)) {
        return !semicolon || !strchr(semicolon, '=');
    }
    bool may_be_path = strcasecmp(name, "Database") == 0;

    return !strpbrk(value, may_be_path ? ";{}=" : ";{}=/") &&
           (may_be_path || strlen(value) <= LONGEST_NAME);
}

static bool look_up_driver(const char *section, const char *file, char *out)
{
    return section[0] &&
           SQLGetPrivateProfileString(section, "Driver", "", out, LONGEST_SETTING, file) > 0;
}

/* `library` gets the name of the driver's file. */
static bool check_installed(const struct jdbc_url *url, char *library, struct jdbc_error *err)
{
    const char *source = jdbc_url_parameter(url, "DSN");
    const char *driver = jdbc_url_parameter(url, "Driver");
    char named[LONGEST_SETTING];

    if (!source == !driver) {
        return jdbc_fail(err, JDBC_REFUSED, NULL,
                         "\"connection.url\" must name either a DSN or a Driver");
    }
    if (driver) {
        return look_up_driver(driver, "odbcinst.ini", library) ||
               jdbc_fail(err, JDBC_REFUSED,
                         "PostgreSQL, MySQL, MariaDB and SQLite are built in. Any other database "
                         "needs its ODBC driver, as a section of odbcinst.ini.",
                         "\"connection.url\" names the ODBC driver \"%s\", which is not installed",
                         driver);
    }
    if (!look_up_driver(source, "odbc.ini", named)) {
        return jdbc_fail(
            err, JDBC_REFUSED, NULL,
            "\"connection.url\" names the data source \"%s\", which is not in odbc.ini", source);
    }
    if (!look_up_driver(named, "odbcinst.ini", library)) {
        memcpy(library, named, sizeof named);
    }
    return true;
}

/* It is a name only where a server will look it up. */
static bool is_file(const struct jdbc_url *url, const char *database, const char *library)
{
    static const char *const embedded[] = {"sqlite", "duckdb", "mdb", "odbcfb", "firebird"};
    static const char *const servers[] = {"DSN", "Server", "Servername", "Host", "Hostname"};
    bool has_server = false;

    for (size_t i = 0; i < COUNT_OF(embedded); i++) {
        if (strcasestr(library, embedded[i])) {
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        has_server |= jdbc_url_parameter(url, servers[i]) != NULL;
    }
    return !has_server || strchr(database, '/');
}

static bool check_database_file(const char *path, const struct jdbc_owner *owner,
                                struct jdbc_error *err)
{
    return path[0] == '/' ? jdbc_check_file(owner, path, err)
                          : jdbc_fail(err, JDBC_REFUSED, "Give its whole path, or a Server.",
                                      "the Database of \"connection.url\" is a file");
}

bool jdbc_odbc_check_url(const struct jdbc_url *url, const struct jdbc_owner *owner,
                         struct jdbc_error *err)
{
    char library[LONGEST_SETTING] = "";

    for (size_t i = 0; i < url->parameter_count; i++) {
        const char *name = attribute_name(url->parameters[i].name);

        if (!is_safe(name, url->parameters[i].value)) {
            return jdbc_fail(err, JDBC_REFUSED,
                             "A driver could take it for a path or for more attributes. Set it "
                             "in a data source in odbc.ini.",
                             "the ODBC attribute %s cannot have that value", name);
        }
    }
    bool is_well = check_installed(url, library, err);

    for (size_t i = 0; is_well && i < url->parameter_count; i++) {
        const char *value = url->parameters[i].value;

        is_well = strcasecmp(attribute_name(url->parameters[i].name), "Database") != 0 ||
                  !is_file(url, value, library) || check_database_file(value, owner, err);
    }
    return is_well;
}

char *jdbc_odbc_attributes(const struct jdbc_url *url, struct arena *arena)
{
    struct buffer text = {0};

    for (size_t i = 0; i < url->parameter_count; i++) {
        const char *value = url->parameters[i].value;
        bool needs_braces = strpbrk(value, ";{}") != NULL;

        buffer_printf(&text, "%s=%s", attribute_name(url->parameters[i].name),
                      needs_braces ? "{" : "");
        for (; *value; value++) {
            buffer_append(&text, *value == '}' ? "}}" : value, *value == '}' ? 2 : 1);
        }
        buffer_append_text(&text, needs_braces ? "};" : ";");
    }
    char *attributes = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return attributes;
}
