#include "postgres/topics/publishing.h"

#include <ctype.h>
#include <strings.h>

#include "base/options.h"
#include "base/text.h"
#include "debezium/snapshot.h"
#include "postgres/topics/continuity.h"

#define IDENTITY_SETTING "replica.identity.autoset.values"

/* Replica identities */

struct identity_rule {
    struct name_filter tables;
    char identity;      /* As in pg_class. */
    const char *clause; /* For ALTER TABLE. */
};

static bool read_rule(const char *text, struct arena *arena, struct identity_rule *rule,
                      struct error *err)
{
    const char *colon = strrchr(text, ':');
    const char *mode = arena_text(arena, text_trim(slice_of(colon ? colon + 1 : "")));

    *rule = (struct identity_rule){.identity = (char)tolower((uint8_t)mode[0]), .clause = mode};
    if (strncasecmp(mode, "INDEX ", strlen("INDEX ")) == 0) {
        const char *index = arena_text(arena, text_trim(slice_of(mode + strlen("INDEX "))));

        rule->clause = arena_printf(arena, "USING INDEX %s", pg_quote(index, '"', arena));
    } else if (strcasecmp(mode, "FULL") != 0 && strcasecmp(mode, "DEFAULT") != 0 &&
               strcasecmp(mode, "NOTHING") != 0) {
        error_set(err, ERROR_CONFIG, "invalid item \"%s\" in \"" IDENTITY_SETTING "\"", text);
        error_hint(err, "After a pattern and a colon, write DEFAULT, FULL, NOTHING or INDEX name.");
        return false;
    }
    return name_filter_add(&rule->tables, IDENTITY_SETTING,
                           text_trim((struct slice){text, (size_t)(colon - text)}), err);
}

/* A refusal is a warning, as in Debezium, and the next census tries again. */
static bool set_identity(struct pg_run *run, const struct pg_entry *entry, const char *clause,
                         struct error *err)
{
    if (pg_link_runf(&run->control, err, "ALTER TABLE %s REPLICA IDENTITY %s", entry->quoted,
                     clause)) {
        return true;
    }
    if (err->code == ERROR_UNAVAILABLE &&
        !pg_link_refused_with(&run->control, PG_LOCK_NOT_AVAILABLE)) {
        return false;
    }
    error_context(err, "applying \"" IDENTITY_SETTING "\" to table \"%s\"", entry->id);
    pg_run_warn(run, err);
    return true;
}

/*
 * With no run, it only reads the rule. `is_ruled` marks the census's tables that an earlier rule
 * took, since two rules would undo each other for ever.
 */
static bool apply_rule(struct pg_run *run, const char *text, bool *is_ruled, bool *has_altered,
                       struct error *err)
{
    struct arena arena = {0};
    struct identity_rule rule;
    bool applied = read_rule(text, &arena, &rule, err);

    for (size_t i = 0; run && applied && i < run->census.count; i++) {
        const struct pg_entry *entry = &run->census.entries[i];

        if (!entry->is_selected || is_ruled[i] || !name_filter_matches(&rule.tables, entry->id)) {
            continue;
        }
        is_ruled[i] = true;
        if (entry->replica_identity != rule.identity) {
            applied = set_identity(run, entry, rule.clause, err);
            *has_altered = true;
        }
    }
    name_filter_free(&rule.tables);
    arena_free(&arena);
    return applied;
}

static bool apply_rules(const struct pg_config *config, struct pg_run *run, bool *has_altered,
                        struct error *err)
{
    struct arena arena = {0};
    struct weir_list rules =
        option_split_list(config->replica_identities ? config->replica_identities : "", &arena);
    bool *is_ruled = arena_alloc(&arena, run ? run->census.count : 0, sizeof *is_ruled);
    bool applied = true;

    for (size_t i = 0; applied && i < rules.count; i++) {
        applied = apply_rule(run, rules.items[i], is_ruled, has_altered, err);
    }
    arena_free(&arena);
    return applied;
}

bool pg_publishing_check(const struct pg_config *config, struct error *err)
{
    return apply_rules(config, NULL, NULL, err);
}

/* The publication */

bool pg_publishing_insists(const struct pg_config *config)
{
    const char *list = config->debezium.table_include;

    return list && list[0] && !config->replica_identities;
}

bool pg_publishing_create(struct pg_run *run, struct error *err)
{
    const char *name = pg_quote(run->settings.publication, '"', &run->arena);

    if (!run->settings.may_create_publication) {
        error_set(err, ERROR_CONFIG, "publication %s does not exist", name);
        error_cause(err, "\"publication.autocreate.mode\" tells Weir not to make it.");
    } else if (pg_link_runf(&run->control, err,
                            "CREATE PUBLICATION %s WITH (publish_via_partition_root = %s);"
                            " COMMENT ON PUBLICATION %s IS '" PG_MANAGED_COMMENT "'",
                            name, run->config->publishes_via_root ? "true" : "false", name)) {
        return true;
    } else {
        error_context(err, "creating publication %s", name);
    }
    if (err->code != ERROR_UNAVAILABLE) {
        error_hint(err, "Have the tables' owner run: CREATE PUBLICATION %s FOR TABLE ...;", name);
    }
    return false;
}

/* A refusal is a warning, and the next census tries again. */
static bool alter(struct pg_run *run, struct pg_entry *entry, bool adds, struct error *err)
{
    struct arena *arena = &run->census.arena;
    const char *statement = arena_printf(arena, "ALTER PUBLICATION %s %s TABLE ONLY %s",
                                         pg_quote(run->settings.publication, '"', arena),
                                         adds ? "ADD" : "DROP", entry->quoted);

    if (pg_link_run(&run->control, statement, NULL, err)) {
        entry->is_listed = adds;
        entry->is_published = adds;
        run->has_published |= adds;
        return true;
    }
    bool is_locked = pg_link_refused_with(&run->control, PG_LOCK_NOT_AVAILABLE);

    error_context(err, "%spublishing table \"%s\"", adds ? "" : "un", entry->id);
    if (err->code == ERROR_UNAVAILABLE && !is_locked) {
        return false;
    }
    error_hint(err, "If this lasts, have a role that owns both run: %s;", statement);
    if (!is_locked && run->position.commit == 0) {
        return false;
    }
    pg_run_warn(run, err);
    return true;
}

static bool publish(struct pg_run *run, struct pg_entry *entry, struct error *err)
{
    bool is_managed = run->census.is_managed;

    if (entry->flawed && (is_managed || entry->is_unlogged)) {
        pg_entry_explain(entry, err);
        if (is_managed && run->position.commit == 0 && pg_publishing_insists(run->config)) {
            return false;
        }
        pg_run_warn(run, err);
        return !is_managed || !entry->is_listed || alter(run, entry, false, err);
    }
    if (!entry->is_published && !is_managed) {
        error_set(err, ERROR_CONFIG, "topics get no changes to table \"%s\"", entry->id);
        error_hint(err, "Have its owner run: ALTER PUBLICATION %s ADD TABLE %s;",
                   pg_quote(run->settings.publication, '"', &run->census.arena), entry->quoted);
        pg_run_warn(run, err);
    }
    return entry->is_published || !is_managed || alter(run, entry, true, err);
}

/* A table that was renamed or deselected stays listed, as another connector may capture it. */
static bool guard_uncaptured(struct pg_run *run, struct pg_entry *entry, struct error *err)
{
    return !pg_streams(run->config) || !run->census.is_managed || !entry->is_listed ||
           !entry->flawed || alter(run, entry, false, err);
}

/* Which tables to read */

/* For a name that the state lacks: whether its topic should be taken to have its rows. */
static bool starts_whole(struct pg_run *run, const struct pg_entry *entry, bool was_published)
{
    json_t *newest = json_object_get(run->state, "newest");

    if (run->position.awaits_snapshot) {
        return !debezium_snapshot_includes(&run->emitter, entry->id);
    }
    /* With no state, this is Debezium's place, or a start with no snapshot. */
    if (!run->census.is_managed || (!newest && was_published)) {
        return true;
    }
    return !pg_takes_snapshots(run->config) &&
           (!newest || entry->oid <= json_integer_value(newest));
}

static bool follow_table(struct pg_run *run, struct pg_entry *entry, json_t *tables,
                         struct error *err)
{
    json_t *stored = json_object_get(json_object_get(run->state, "tables"), entry->id);
    bool is_whole = !stored && starts_whole(run, entry, entry->is_published);

    if (pg_streams(run->config) && !publish(run, entry, err)) {
        return false;
    }
    json_int_t oid = is_whole ? entry->oid : json_integer_value(stored);
    bool has_gap = pg_streams(run->config) && run->census.is_managed && !entry->is_published;

    json_object_set_new(tables, entry->id, json_integer(has_gap ? 0 : oid));
    return true;
}

static void set_state(struct pg_run *run, const char *key, json_t *value)
{
    run->has_new_state |= !json_equal(json_object_get(run->state, key), value);
    json_object_set_new(run->state, key, value);
}

bool pg_publishing_follow(struct pg_run *run, struct error *err)
{
    struct pg_census *census = &run->census;
    bool has_altered = false;

    if (!pg_census_take(census, &run->settings, &run->control, err) ||
        !apply_rules(run->config, run, &has_altered, err) ||
        (has_altered && !pg_census_take(census, &run->settings, &run->control, err))) {
        return false;
    }
    json_t *tables = json_object();

    for (size_t i = 0; i < census->count; i++) {
        struct pg_entry *entry = &census->entries[i];

        if (entry->is_captured ? !follow_table(run, entry, tables, err)
                               : !guard_uncaptured(run, entry, err)) {
            json_decref(tables);
            return false;
        }
    }
    set_state(run, "tables", tables);
    set_state(run, "newest",
              json_integer(census->count ? census->entries[census->count - 1].oid : 0));
    return true;
}

bool pg_publishing_awaits_rows(const struct pg_run *run, const struct pg_entry *entry)
{
    json_t *stored = json_object_get(json_object_get(run->state, "tables"), entry->id);

    return entry->is_captured && stored && json_integer_value(stored) != entry->oid &&
           (entry->is_published || !run->census.is_managed || !pg_streams(run->config));
}

void pg_publishing_note_read(struct pg_run *run, const char *id, uint32_t oid)
{
    json_object_set_new(json_object_get(run->state, "tables"), id, json_integer(oid));
    run->has_new_state = true;
}

void pg_publishing_forget_tables(struct pg_run *run)
{
    set_state(run, "tables", json_object());
}
