/* weir cache: a server with one connector and one view, from a URL and a query. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/cluster/peer_tls.h"
#include "base/text.h"
#include "cache/row_scan.h"
#include "catalog/roster.h"
#include "cli/commands.h"
#include "cli/serve.h"
#include "sql/quoting.h"
#include "store/health.h"

enum {
    LOOK_MICROSECONDS = 100 * 1000,
    LOOKS_FOR_A_LINE = 20, /* Where the output is not a terminal. */
};

static const char connector_name[] = "SOURCE";

struct order {
    struct invocation invocation;
    const char *url;
    const char *query;
    const char *name;
    struct sql_statement connector;
    struct sql_script view;
};

/* What is not understood is never quoted, since it may be the URL. */
static int read_arguments(struct order *order, int count, char **arguments)
{
    int status = EXIT_SUCCESS;

    for (int i = 0; status == EXIT_SUCCESS && i < count; i++) {
        const char *argument = arguments[i];

        if (!text_is_utf8(slice_of(argument))) {
            status = command_misused("argument %d is not UTF-8 text", i + 1);
        } else if (strcmp(argument, "--set") == 0 && i + 1 < count) {
            status = serve_read_override(&order->invocation, arguments[++i]);
        } else if (strcmp(argument, "--name") == 0 && i + 1 < count && *arguments[i + 1]) {
            order->name = arguments[++i];
        } else if (order->query || (argument[0] == '-' && !strchr(argument, '\n'))) {
            status = command_misused("argument %d is unexpected, or lacks its value", i + 1);
        } else {
            *(order->url ? &order->query : &order->url) = argument;
        }
    }
    if (status == EXIT_SUCCESS && !(order->url && order->query)) {
        command_misused("give a database's URL, and a query in quotes");
        return EXIT_USAGE;
    }
    return status;
}

const char *command_class_of_url(const char *url)
{
    static const char *const classes[][2] = {
        {"postgresql://", "postgres"}, {"postgres://", "postgres"}, {"mysql://", "mysql"}};

    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        if (slice_starts_with(slice_of(url), slice_of(classes[i][0]))) {
            return classes[i][1];
        }
    }
    return NULL;
}

static bool describe_connector(struct order *order, struct error *err)
{
    const char *class = command_class_of_url(order->url);
    struct sql_property *properties = arena_alloc(&order->invocation.arena, 2, sizeof *properties);

    if (!class) {
        error_set(err, ERROR_INVALID, "the first argument is not a database's URL");
        error_hint(err, "Begin it with postgresql:// or mysql://.");
        return false;
    }
    properties[0] = (struct sql_property){{.text = "connector.class", .quoted = true}, class};
    properties[1] = (struct sql_property){{.text = "connection.url", .quoted = true}, order->url};
    order->connector = (struct sql_statement){.kind = SQL_CREATE_CONNECTOR,
                                              .name = {{{.text = connector_name}}, 1},
                                              .connector_kind = SQL_SOURCE_CONNECTOR,
                                              .properties = properties,
                                              .property_count = 2};
    return true;
}

/* The statement has a line before the query. */
static bool locate_in_query(struct error *err)
{
    err->line -= err->line > 0;
    return false;
}

static bool describe_view(struct order *order, struct error *err)
{
    struct arena *arena = &order->invocation.arena;
    const char *text = arena_printf(arena, "CREATE MATERIALIZED VIEW %s AS\n%.*s",
                                    sql_quote_name(order->name, arena),
                                    SLICE_ARGUMENTS(text_skip_bom(slice_of(order->query))));

    if (!sql_parse(slice_of(text), arena, &order->view, err)) {
        return locate_in_query(err);
    }
    if (order->view.count > 1) {
        error_set(err, ERROR_INVALID, "there is more than one statement");
        error_hint(err, "Give one query. For more, use weir serve --init FILE.sql.");
        return false;
    }
    return true;
}

/* A first run that fails leaves nothing in the database. */
static bool prepare(void *context, struct catalog *catalog, struct error *err)
{
    struct order *order = context;
    struct roster_item found;
    bool had_connector = roster_find(catalog, connector_name, &found);
    struct error dropping;

    if (had_connector) {
        roster_item_release(&found);
    }
    if (!catalog_ensure(catalog, &(struct sql_script){&order->connector, 1}, err)) {
        return false;
    }
    if (catalog_ensure(catalog, &order->view, err)) {
        return true;
    }
    json_t *warnings = json_array();

    if (!had_connector && !roster_drop(catalog, connector_name, warnings, &dropping)) {
        command_fail(&dropping);
    }
    json_decref(warnings);
    return locate_in_query(err);
}

static void print_progress(const struct view_progress *progress, bool is_terminal)
{
    fputs(is_terminal ? "\r\033[K" : "", stdout);
    if (progress->work == WORK_LOADING || progress->work == WORK_RELOADING) {
        printf("Loading: %" PRIu64 " of about %" PRIu64 " rows", progress->rows_loaded,
               progress->rows_to_load);
    } else if (progress->work == WORK_BACKFILLING && progress->rows_expected) {
        printf("Computing: %" PRIu64 "%%", progress->rows_done * 100 / progress->rows_expected);
    } else {
        fputs("Loading: waiting for the database", stdout);
    }
    fputs(is_terminal ? "" : "\n", stdout);
    fflush(stdout);
}

static void append_segment(struct slice text, struct buffer *url)
{
    buffer_append_byte(url, '/');
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];

        buffer_printf(url, isalnum(byte) || byte == '_' || byte == '-' ? "%c" : "%%%02X", byte);
    }
}

/* False if the first row has no key that a path can give. */
static bool append_first_key(const struct reading *reading, struct buffer *url)
{
    const struct plan *plan = reading->shape->plan;
    struct row_scan *scan = row_scan_open(reading, &(struct row_selection){0}, (struct slice){0});
    struct buffer text = {0};
    struct scanned_row row;
    struct error unused;
    bool has_key = plan->key.count && row_scan_next(scan, &row, &unused) == STORE_FOUND;

    for (size_t i = 0; has_key && i < plan->key.count; i++) {
        size_t column = plan->key.columns[i];

        has_key = !value_is_null(&row.values[column]);
        if (has_key) {
            text.length = 0;
            value_print(plan->columns[column].type, &row.values[column], &text);
            append_segment(buffer_slice(&text), url);
        }
    }
    buffer_free(&text);
    row_scan_close(scan);
    return has_key;
}

static void print_urls(const struct order *order, const struct reading *reading,
                       const char *address)
{
    const char *scheme = peer_tls_scheme(PEER_KSQL);
    struct buffer url = {0};

    buffer_printf(&url, "%s://%s/v1/views", scheme, address);
    append_segment(slice_of(order->name), &url);
    printf("View %s is live, with %" PRId64 " row%s. Try:\n\n  curl %s\n", order->name,
           reading->row_count, reading->row_count == 1 ? "" : "s", buffer_text(&url));
    if (append_first_key(reading, &url)) {
        printf("  curl %s\n", buffer_text(&url));
    }
    printf("\nPress Ctrl-C to stop. The database then keeps its changes for the next run. To end "
           "that, run this first:\n\n  weir sql %s://%s -e 'DROP CONNECTOR source CASCADE'\n",
           scheme, address);
    fflush(stdout);
    buffer_free(&url);
}

/* A replacement is what the user is waiting for. */
static bool read_view(struct board *board, const char *name, struct reading *out)
{
    struct error unused;

    return board_read_successor(board, name, out) || board_read(board, name, out, &unused);
}

static void accompany(void *context, const struct api *api, const _Atomic int *received_signal)
{
    const struct order *order = context;
    bool is_terminal = isatty(STDOUT_FILENO);
    bool has_told_failure = false;
    bool is_live = false;
    struct reading reading;

    for (size_t looks = 0;
         !is_live && !*received_signal && health_survey().state < STORE_HAS_FAILED &&
         read_view(api->board, order->name, &reading);
         looks++) {
        is_live = reading.state == VIEW_LIVE;
        if (reading.state == VIEW_BACKFILLING && (is_terminal || looks % LOOKS_FOR_A_LINE == 0)) {
            print_progress(&reading.progress, is_terminal);
        } else if (is_live) {
            fputs(is_terminal ? "\r\033[K" : "", stdout);
            print_urls(order, &reading, api->ksql_settings->address);
        } else if (reading.state == VIEW_FAILED && !has_told_failure) {
            error_context(reading.error, "view \"%s\" has failed until the cause is gone",
                          order->name);
            command_fail(reading.error);
            has_told_failure = true;
        }
        reading_release(&reading);
        usleep(LOOK_MICROSECONDS);
    }
}

int command_cache(int count, char **arguments)
{
    struct order order = {.invocation = {.overrides = json_object(),
                                         .prepare = prepare,
                                         .accompany = accompany,
                                         .context = &order},
                          .name = "cache"};
    int status = read_arguments(&order, count, arguments);
    struct error err;

    if (status == EXIT_SUCCESS) {
        status = describe_connector(&order, &err) && describe_view(&order, &err)
                     ? serve(&order.invocation)
                     : command_fail(&err);
    }
    json_decref(order.invocation.overrides);
    arena_free(&order.invocation.arena);
    return status;
}
