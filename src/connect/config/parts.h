/* parts.h - reads the parts of a config that have keys of their own, under a prefix. */
#pragma once

#include "connect/config/common_keys.h"
#include "connect/config/review.h"

/* classes.c */

/* "key.converter" and so on, by enum converter_role. */
extern const char *const converter_keys[3];

/* The class that the key names, or NULL with the key refused. */
const struct plugin *classes_find(struct review *review, const char *key, enum plugin_kind kind,
                                  const char *name);
void classes_read_converter(struct review *review, enum converter_role role, const char *name,
                            struct configured_plugin *out);
/* The transforms and their predicates. */
void classes_read_steps(struct review *review, struct common_fields *fields);

/* Refuses the key, and returns false, if its list of names is too long or has one twice. */
bool classes_check_aliases(struct review *review, const char *key, struct weir_list aliases);

/* topic_groups.c */

void topic_groups_read(struct review *review, struct common_fields *fields);

/* overrides.c */

void overrides_read(struct review *review, struct connector_config *config);

/* capture_trial.c */

/* Has a capture connector check its keys against each other. Each must be valid by itself. */
void capture_trial_run(struct review *review, const struct connector_config *config);
