/*
 * selection.h - which tables and columns a config captures, and which it masks or cuts short.
 *
 * Topics and views both follow it. A *namespace* is PostgreSQL's schema, or MySQL's database.
 *
 * Threads: it is fixed once made, so any may read it.
 */
#pragma once

#include "base/arena.h"
#include "debezium/config.h"
#include "debezium/filter.h"

#define DEBEZIUM_MASKED_REASON "The connector's config masks it."

enum column_rule_kind {
    RULE_TRUNCATE,
    RULE_STARS,
    RULE_HASH_SERIALIZED, /* Of the text as Java serializes it. */
    RULE_HASH,
};

struct column_rule {
    enum column_rule_kind kind;
    struct name_filter columns;
    int64_t length;
    const char *algorithm;
    const char *salt;
};

struct debezium_selection {
    struct arena arena;
    const struct debezium_config *config;
    struct name_filter namespaces;
    struct name_filter tables;
    struct name_filter columns;
    struct column_rule *rules; /* Masks come first. */
    size_t rule_count;
};

/*
 * `namespace_word` is "schema" or "database", for errors. The selection starts zeroed, and
 * must be freed even after a failure.
 */
MUST_CHECK bool debezium_selection_init(struct debezium_selection *selection,
                                        const struct debezium_config *config,
                                        const char *namespace_word, struct error *err);
void debezium_selection_free(struct debezium_selection *selection);

bool debezium_selects_table(const struct debezium_selection *selection, const char *namespace,
                            const char *table);
bool debezium_selects_column(const struct debezium_selection *selection, const char *namespace,
                             const char *table, const char *column);
/* The first rule for the column, or NULL. */
const struct column_rule *debezium_rule_for(const struct debezium_selection *selection,
                                            const char *namespace, const char *table,
                                            const char *column);
/* A view must not show such a column: make it unavailable, for DEBEZIUM_MASKED_REASON. */
bool debezium_masks_column(const struct debezium_selection *selection, const char *namespace,
                           const char *table, const char *column);
/* Whether `signal.data.collection` names it. Topics then capture it, selected or not. */
/* Whether a name that a user gave, whose parts may be quoted, is this "namespace.table". */
bool debezium_names_table(const char *given, const char *id);
bool debezium_is_signal_table(const struct debezium_config *config, const char *namespace,
                              const char *table);
