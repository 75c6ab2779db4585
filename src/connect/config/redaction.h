/* redaction.h - configs as they may be shown, without their secrets. */
#pragma once

#include "connect/config/worker_config.h"

/* A URL, whatever the option's type, loses its password and the parameters that may be secrets. */
const char *redaction_of_value(const char *text, enum weir_option_type type, struct arena *arena);
/* For a key that no option table describes: WEIR_SECRET, WEIR_URL or WEIR_STRING. */
enum weir_option_type redaction_guess_type(const char *key, const char *value);
/* A new object. The value of a key that nothing reads is hidden too. */
json_t *redaction_of_config(const struct plugins *plugins, json_t *values);
