/* render.h - a statement's result, laid out for a terminal. */
#pragma once

#include <jansson.h>

/* Prints the entity on standard output, and its warnings on standard error. */
void render_entity(json_t *entity);
/* Prints a server's message, with control characters made harmless. */
void render_message(FILE *file, const char *label, const char *message);
