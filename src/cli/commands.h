/* commands.h - the subcommands. Each takes the arguments after its name, and gives an exit status.
 */
#pragma once

#include "base/error.h"

enum {
    EXIT_USAGE = 2
};

int command_serve(int count, char **arguments);
int command_cache(int count, char **arguments);
int command_sql(int count, char **arguments);
int command_credential(int count, char **arguments);
int command_check(int count, char **arguments);
int command_backup(int count, char **arguments);
int command_restore(int count, char **arguments);
int command_reference(int count, char **arguments);

/* The connector class that takes a database's URL, or NULL. */
const char *command_class_of_url(const char *url);

/* Prints the error for a person at a terminal, and gives EXIT_FAILURE. */
int command_fail(const struct error *err);
/* Prints what is wrong and how to call Weir, and gives EXIT_USAGE. */
PRINTF_LIKE(1, 2) int command_misused(const char *format, ...);
/* The same for an argument that has no place, less any part that could hold a password. */
int command_unexpected(const char *what, const char *argument);
/* Whether it names no file, and looks like a URL or a setting. */
bool command_is_no_path(const char *argument);
