/* render.h - a statement's result, laid out for a terminal or for a program. */
#pragma once

#include <jansson.h>

#include "cli/shell/cells.h"

/*
 * Prints the entity on standard output, and its warnings on standard error. In CSV, what is not a
 * table goes there too.
 */
void render_entity(json_t *entity, enum output_format format);
