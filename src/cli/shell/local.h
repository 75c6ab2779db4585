/* local.h - the commands that the shell runs itself. */
#pragma once

#include "cli/shell/session.h"

/* Whether the statement is one of them. */
bool local_is_command(struct slice statement);
/* Whether it is one that needs no semicolon at a prompt. */
bool local_is_bare_command(struct slice statement);
/* False, having printed why, if it fails. */
bool local_run(struct session *session, struct slice statement);

/* Whether it is a SET, UNSET, DEFINE or UNDEFINE, whose effect the server would not keep. */
bool local_is_setting(struct slice statement);
/* Keeps the effect of one that the server has accepted. */
void local_keep_setting(struct session *session, struct slice statement);
/* Variables' names have no letter case. A NULL value removes one. */
void local_define(struct session *session, struct slice name, const char *value);
