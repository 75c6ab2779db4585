/* session.h - runs what a user types or a file holds, and keeps the settings between statements. */
#pragma once

#include "cli/shell/remote.h"
#include "cli/shell/results.h"

struct session {
    struct remote remote;
    struct display display;
    json_t *properties;
    json_t *variables;
    int script_depth; /* Of RUN SCRIPT. */
    bool is_over;     /* EXIT was given. */
};

void session_open(struct session *session, const char *url);
void session_close(struct session *session);

/* Stops at the first statement that fails or is interrupted, having printed why. */
bool session_run(struct session *session, struct slice text);
/* The entities of a statement, as a new reference, or NULL. It prints nothing. */
json_t *session_ask(struct session *session, const char *statement);
/* Prints the server's version, or why it cannot be reached. */
bool session_greet(struct session *session);
