/* weir credential: prints the settings for a new token or password. */
#include <stdlib.h>
#include <unistd.h>

#include "api/access/credentials.h"
#include "base/text_file.h"
#include "cli/commands.h"

enum {
    SHORTEST_PASSWORD = 8
};

struct order {
    const char *name;
    struct buffer roles;
    struct buffer views;
    bool has_password;
    struct arena arena;
};

static void add_item(struct buffer *list, const char *item)
{
    buffer_printf(list, "%s%s", list->length ? "," : "", item);
}

static int read_arguments(struct order *order, int count, char **arguments)
{
    for (int i = 0; i < count; i++) {
        const char *argument = arguments[i];
        bool is_role = strcmp(argument, "--role") == 0;

        if (is_role || strcmp(argument, "--view") == 0) {
            if (i + 1 == count || !arguments[i + 1][0]) {
                return command_misused("%s needs a value", argument);
            }
            add_item(is_role ? &order->roles : &order->views, arguments[++i]);
        } else if (strcmp(argument, "--password") == 0) {
            order->has_password = true;
        } else if (argument[0] != '-' && !order->name) {
            order->name = argument;
        } else if (order->has_password && argument[0] != '-') {
            return command_misused("--password takes no value: it reads standard input");
        } else {
            return command_unexpected("unexpected argument", argument);
        }
    }
    if (!order->roles.length && order->views.length) {
        add_item(&order->roles, "read");
    }
    return order->name && order->roles.length
               ? EXIT_SUCCESS
               : command_misused("give a name, and a --role: read, ingest or admin");
}

/* One line, from a terminal that does not show it, or from standard input. */
static const char *read_password(struct arena *arena, struct error *err)
{
    const char *text =
        isatty(STDIN_FILENO) ? getpass("Password: ") : text_file_read("-", arena, err);

    if (!text) {
        return NULL;
    }
    struct slice line = {text, strcspn(text, "\r\n")};
    const char *rest = text + line.length;

    if (line.length < SHORTEST_PASSWORD || rest[strspn(rest, "\r\n")]) {
        error_set(err, ERROR_INVALID, "a password is one line of at least %d characters",
                  SHORTEST_PASSWORD);
        return NULL;
    }
    return arena_text(arena, line);
}

static void print_setting(const char *key, const char *value)
{
    printf(CREDENTIAL_PREFIX "%s=", key);
    for (const char *next = value; *next; next++) {
        if (*next == '\\' || (uint8_t)*next < ' ') {
            printf("\\u%04x", (uint8_t)*next);
        } else {
            putchar(*next);
        }
    }
    putchar('\n');
}

static void set(json_t *settings, struct order *order, const char *name, const char *value)
{
    json_object_set_new_nocheck(settings, arena_printf(&order->arena, "%s.%s", order->name, name),
                                json_string_nocheck(value));
}

/* They are read as the server will read them, so that it is this command which refuses. */
static bool print_settings(struct order *order, const char *hash, struct error *err)
{
    json_t *settings = json_object();
    struct credentials checked = {0};
    const char *key;
    json_t *value;

    set(settings, order, order->has_password ? "password" : "token", hash);
    set(settings, order, "roles", buffer_text(&order->roles));
    if (order->views.length) {
        set(settings, order, "views", buffer_text(&order->views));
    }
    bool is_valid = credentials_read(settings, &order->arena, &checked, err);

    if (is_valid) {
        putchar('\n'); /* The file that this is added to may not end in one. */
        json_object_foreach (settings, key, value) {
            print_setting(key, json_string_value(value));
        }
    }
    credentials_free(&checked);
    json_decref(settings);
    return is_valid;
}

static int make(struct order *order)
{
    struct arena *arena = &order->arena;
    struct error err;
    const char *secret = order->has_password ? read_password(arena, &err) : token_create(arena);

    if (!secret || !print_settings(order,
                                   (order->has_password ? password_hash_text
                                                        : token_hash_text)(slice_of(secret), arena),
                                   &err)) {
        return command_fail(&err);
    }
    fflush(stdout);
    if (!order->has_password) {
        fprintf(stderr, "The token of %s, which is kept nowhere: %s\n", order->name, secret);
    }
    return EXIT_SUCCESS;
}

int command_credential(int count, char **arguments)
{
    struct order order = {0};
    int status = read_arguments(&order, count, arguments);

    if (status == EXIT_SUCCESS) {
        status = make(&order);
    }
    buffer_free(&order.roles);
    buffer_free(&order.views);
    arena_free(&order.arena);
    return status;
}
