/* What CREATE OR REPLACE may change of a stream or table. */
#include "data/ksql_type.h"
#include "plan/ksql/planner.h"

static bool is_same_text(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

static bool is_same_column(const struct column *left, const struct column *right)
{
    return strcmp(left->name, right->name) == 0 && type_identical(left->type, right->type);
}

static bool is_same_format(const struct serde_spec *left, const struct serde_spec *right)
{
    return left->format == right->format && left->is_unwrapped == right->is_unwrapped &&
           left->delimiter == right->delimiter;
}

/* The first of the old columns that the new ones do not have in the same place, or NULL. */
static const struct column *find_lost(const struct serde_spec *old, const struct serde_spec *new)
{
    for (size_t i = 0; i < old->column_count; i++) {
        if (i >= new->column_count || !is_same_column(&old->columns[i], &new->columns[i])) {
            return &old->columns[i];
        }
    }
    return NULL;
}

static bool keeps_headers(const struct ksql_source *old, const struct ksql_source *new)
{
    for (size_t i = 0; i < old->header_count; i++) {
        if (i >= new->header_count ||
            !is_same_column(&old->headers[i].column, &new->headers[i].column) ||
            !is_same_text(old->headers[i].key, new->headers[i].key)) {
            return false;
        }
    }
    return true;
}

static const char *find_change(const struct ksql_source *old, const struct ksql_source *new,
                               struct arena *arena)
{
    const struct column *lost = find_lost(&old->value, &new->value);

    if (strcmp(old->topic, new->topic) != 0) {
        return "The topic must stay the same.";
    }
    if (find_lost(&old->key, &new->key) || find_lost(&new->key, &old->key) ||
        !is_same_text(old->legacy_key, new->legacy_key)) {
        return "Key columns must be identical.";
    }
    if (lost) {
        return arena_printf(arena,
                            "Column `%s` %s is changed, missing or reordered. Columns may only be "
                            "added at the end.",
                            lost->name, ksql_type_name(lost->type, arena));
    }
    if (!keeps_headers(old, new)) {
        return "Header columns may only be added at the end.";
    }
    if (!is_same_format(&old->key, &new->key) || !is_same_format(&old->value, &new->value)) {
        return "The formats must stay the same.";
    }
    if (old->window != new->window || old->window_size_ms != new->window_size_ms) {
        return "The window must stay the same.";
    }
    return is_same_text(old->time.column, new->time.column) &&
                   is_same_text(old->time.format, new->time.format)
               ? NULL
               : "The timestamp column and its format must stay the same.";
}

bool ksql_check_upgrade(const struct ksql_source *old, const struct ksql_source *new,
                        struct arena *arena, struct error *err)
{
    const char *change = find_change(old, new, arena);

    if (change) {
        error_set(err, ERROR_INVALID, "Cannot upgrade data source `%s`", old->name);
        error_cause(err, "%s", change);
        error_hint(err, "Drop it, and create it again.");
    }
    return !change;
}
