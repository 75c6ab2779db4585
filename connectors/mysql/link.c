#include "mysql/link.h"

#include "data/binary.h"

#include <errno.h>
#include <mariadb/errmsg.h>
#include <mariadb/mysqld_error.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    SILENCE_MS = 60 * 1000,
    MYSQL_QUERY_TIMEOUT = 3024,
};

/* The library's hook for waiting takes no argument. */
static _Thread_local const struct my_link *waiting_link;

static int await_socket(my_socket socket, my_bool is_read, int timeout_ms)
{
    const struct my_link *link = waiting_link;
    struct pollfd waits[] = {{.fd = socket, .events = is_read ? POLLIN : POLLOUT},
                             {.fd = link->interrupt_fd, .events = POLLIN}};
    int ready;

    do {
        ready = poll(waits, COUNT_OF(waits), timeout_ms > 0 ? timeout_ms : link->silence_ms);
    } while (ready < 0 && errno == EINTR);
    if (ready <= 0 || waits[1].revents) {
        errno = ready ? ECANCELED : ETIMEDOUT;
        return -1;
    }
    return 1;
}

static MYSQL *use(struct my_link *link)
{
    waiting_link = link;
    return link->connection;
}

static bool may_pass(unsigned number)
{
    switch (number) {
    case ER_CON_COUNT_ERROR:
    case ER_TOO_MANY_USER_CONNECTIONS:
    case ER_USER_LIMIT_REACHED:
    case ER_SERVER_SHUTDOWN:
    case ER_QUERY_INTERRUPTED:
    case ER_CONNECTION_KILLED:
    case ER_LOCK_WAIT_TIMEOUT:
    case ER_LOCK_DEADLOCK:
    case ER_TABLE_DEF_CHANGED:
    case ER_STATEMENT_TIMEOUT:
    case MYSQL_QUERY_TIMEOUT:
        return true;
    default:
        return number >= CR_MIN_ERROR && number <= CR_MAX_ERROR;
    }
}

static bool fail(struct my_link *link, const char *action, struct error *err)
{
    link->error_number = mysql_errno(link->connection);
    error_set(err, may_pass(link->error_number) ? ERROR_UNAVAILABLE : ERROR_CONFIG,
              "could not %s the database at %s:%u", action, link->settings->host,
              link->settings->port);
    error_cause(err, "Error %u: %s", link->error_number, mysql_error(link->connection));
    return false;
}

struct my_link my_link_make(const struct my_settings *settings, int interrupt_fd)
{
    return (struct my_link){
        .settings = settings, .interrupt_fd = interrupt_fd, .silence_ms = SILENCE_MS};
}

static void set_text_option(MYSQL *connection, enum mysql_option option, const char *value)
{
    if (value && *value) {
        mysql_optionsv(connection, option, value);
    }
}

static void set_tls_options(MYSQL *connection, const struct my_settings *settings)
{
    const struct my_config *config = settings->config;
    my_bool encrypts = 1;
    my_bool checks_name = (my_bool)(settings->tls == MY_TLS_VERIFY_IDENTITY);

    mysql_optionsv(connection, MYSQL_OPT_SSL_ENFORCE, &encrypts);
    mysql_optionsv(connection, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &checks_name);
    set_text_option(connection, MYSQL_OPT_SSL_CA, config->ssl_root_certificate);
    set_text_option(connection, MYSQL_OPT_SSL_CERT, config->ssl_certificate);
    set_text_option(connection, MYSQL_OPT_SSL_KEY, config->ssl_key);
    set_text_option(connection, MARIADB_OPT_TLS_PASSPHRASE, config->ssl_password);
}

static void set_options(MYSQL *connection, const struct my_settings *settings, bool encrypts)
{
    unsigned protocol = MYSQL_PROTOCOL_TCP;
    unsigned sends_files = 0;
    unsigned seconds = (unsigned)((settings->config->connect_timeout_ms + 999) / 1000);

    mysql_optionsv(connection, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_optionsv(connection, MYSQL_OPT_LOCAL_INFILE, &sends_files);
    mysql_optionsv(connection, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
    mysql_optionsv(connection, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_optionsv(connection, MARIADB_OPT_IO_WAIT, await_socket);
    /* The others prompt on a terminal, or give a server the password in the clear. */
    mysql_optionsv(connection, MARIADB_OPT_RESTRICTED_AUTH,
                   "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519");
    if (encrypts) {
        set_tls_options(connection, settings);
    }
}

static bool connect_once(struct my_link *link, bool encrypts, struct error *err)
{
    const struct my_settings *settings = link->settings;

    link->connection = mysql_init(NULL);
    set_options(link->connection, settings, encrypts);
    return mysql_real_connect(use(link), settings->host, settings->user, settings->password, NULL,
                              settings->port, NULL, 0) ||
           fail(link, "connect to", err);
}

static bool connect_as_configured(struct my_link *link, struct error *err)
{
    enum my_tls tls = link->settings->tls;
    bool connected = connect_once(link, tls != MY_TLS_DISABLED, err);

    if (tls == MY_TLS_DISABLED || !link->connection->server_capabilities ||
        link->connection->server_capabilities & CLIENT_SSL) {
        return connected;
    }
    if (tls != MY_TLS_PREFERRED) {
        error_set(err, ERROR_CONFIG, "the database at %s:%u does not offer TLS",
                  link->settings->host, link->settings->port);
        return false;
    }
    if (connected || link->error_number != CR_SSL_CONNECTION_ERROR) {
        return connected;
    }
    my_link_close(link);
    return connect_once(link, false, err);
}

/* A load may wait long for room, and must outlast the limits that the application works under. */
static bool set_up_session(struct my_link *link, struct error *err)
{
    link->is_mariadb = strstr(mysql_get_server_info(link->connection), "MariaDB") != NULL;
    return my_link_runf(link, err,
                        "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '', autocommit = 1,"
                        " sql_quote_show_create = 1, sql_select_limit = 18446744073709551615,"
                        " character_set_results = NULL, sql_big_selects = 1,"
                        " net_write_timeout = 86400, wait_timeout = 86400,"
                        " lock_wait_timeout = 1, %s = 0",
                        link->is_mariadb ? "max_statement_time" : "max_execution_time");
}

bool my_link_open(struct my_link *link, struct error *err)
{
    if (link->connection || (connect_as_configured(link, err) && set_up_session(link, err))) {
        return true;
    }
    my_link_close(link);
    return false;
}

bool my_link_revive(struct my_link *link, struct error *err)
{
    if (link->connection && !my_link_run(link, "DO 0", err)) {
        my_link_close(link);
    }
    return my_link_open(link, err);
}

static void drop_result(struct my_link *link)
{
    use(link);
    mysql_free_result(link->result);
    link->result = NULL;
    link->row = NULL;
    link->is_streaming = false;
}

void my_link_close(struct my_link *link)
{
    int socket = link->is_streaming ? mysql_get_socket(link->connection) : -1;

    /* The library would read the remaining rows. Only a reset stops a server that is mid-write. */
    if (socket >= 0) {
        setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
        shutdown(socket, SHUT_RDWR);
    }
    drop_result(link);
    mysql_close(link->connection);
    link->connection = NULL;
}

static bool query(struct my_link *link, const char *statement, bool streams, struct error *err)
{
    drop_result(link);
    link->error_number = 0;
    if (mysql_real_query(use(link), statement, strlen(statement)) != 0) {
        return fail(link, "query", err);
    }
    link->result = (streams ? mysql_use_result : mysql_store_result)(link->connection);
    link->is_streaming = streams && link->result;
    return !mysql_errno(link->connection) || fail(link, "query", err);
}

bool my_link_run(struct my_link *link, const char *statement, struct error *err)
{
    return query(link, statement, false, err);
}

bool my_link_runf(struct my_link *link, struct error *err, const char *format, ...)
{
    struct buffer statement = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&statement, format, arguments);
    va_end(arguments);

    bool ran = my_link_run(link, buffer_text(&statement), err);

    buffer_free(&statement);
    return ran;
}

bool my_link_next(struct my_link *link)
{
    use(link);
    link->row = link->result ? mysql_fetch_row(link->result) : NULL;
    link->lengths = link->row ? mysql_fetch_lengths(link->result) : NULL;
    return link->row != NULL;
}

const char *my_link_text(const struct my_link *link, size_t column)
{
    bool is_set = link->row && column < mysql_num_fields(link->result) && link->row[column];

    return is_set ? link->row[column] : "";
}

uint64_t my_link_number(const struct my_link *link, size_t column)
{
    return strtoull(my_link_text(link, column), NULL, 10);
}

bool my_link_stream(struct my_link *link, const char *statement, struct error *err)
{
    return query(link, statement, true, err);
}

bool my_link_fetch(struct my_link *link, struct error *err)
{
    if (my_link_next(link)) {
        return true;
    }
    link->is_streaming = false;
    return !mysql_errno(link->connection) || fail(link, "read rows from", err);
}

bool my_link_command(struct my_link *link, uint8_t command, struct slice argument,
                     struct error *err)
{
    MYSQL *connection = use(link);

    drop_result(link);
    return connection->methods->db_command(connection, command, argument.data, argument.length, 1,
                                           NULL) == 0 ||
           fail(link, "ask for the log of", err);
}

bool my_link_packet(struct my_link *link, struct slice *out, struct error *err)
{
    unsigned long length = mysql_net_read_packet(use(link));

    if (length == packet_error) {
        return fail(link, "read the log of", err);
    }
    *out = (struct slice){(const char *)link->connection->net.read_pos, length};
    return true;
}

bool my_link_was_denied(const struct my_link *link)
{
    switch (link->error_number) {
    case ER_ACCESS_DENIED_ERROR:
    case ER_DBACCESS_DENIED_ERROR:
    case ER_TABLEACCESS_DENIED_ERROR:
    case ER_COLUMNACCESS_DENIED_ERROR:
    case ER_SPECIFIC_ACCESS_DENIED_ERROR:
        return true;
    default:
        return false;
    }
}

bool my_link_was_blocked(const struct my_link *link)
{
    return link->error_number == ER_LOCK_WAIT_TIMEOUT || link->error_number == ER_LOCK_DEADLOCK ||
           link->error_number == MYSQL_QUERY_TIMEOUT;
}

const char *my_quoted_name(struct my_name name, struct arena *arena)
{
    struct buffer text = {0};

    my_name_print(name, &text);

    const char *quoted = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return quoted;
}

void my_append_literal(const char *text, struct buffer *out)
{
    buffer_append_text(out, "_utf8mb4 x'");
    binary_append_hex(slice_of(text), out);
    buffer_append_byte(out, '\'');
}
