#include "jdbc/source/poller.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/text.h"
#include "format/record/failure.h"

/* Rules */

/* "a" or "[a|b]" */
static struct weir_list split_columns(const char *text, struct arena *arena)
{
    struct slice list = text_trim(slice_of(text));
    const char **names = NULL;
    size_t count = 0;

    if (list.length > 1 && list.data[0] == '[' && list.data[list.length - 1] == ']') {
        list = (struct slice){list.data + 1, list.length - 2};
    }
    for (char *rest = arena_text(arena, list); rest; count++) {
        names = arena_extend(arena, names, count, sizeof *names);
        names[count] = arena_text(arena, text_trim(slice_of(strsep(&rest, "|"))));
    }
    return (struct weir_list){names, count};
}

static bool read_rules(struct poller *poller, const char *key, struct weir_list texts,
                       struct rules *out, struct weir_error *err)
{
    bool is_mapping = strstr(key, "mapping") != NULL;
    struct error cause;

    out->items = arena_alloc(&poller->arena, texts.count, sizeof *out->items);
    for (size_t i = 0; i < texts.count; i++) {
        char *text = arena_string(&poller->arena, texts.items[i]);
        char *colon = is_mapping ? strrchr(text, ':') : NULL;

        if (is_mapping && !colon) {
            return FAIL_AS(err, CONFIG_EXCEPTION, "each item of \"%s\" must be regex:column", key);
        }
        if (colon) {
            *colon = '\0';
            out->items[i].columns = split_columns(colon + 1, &poller->arena);
        }
        out->items[i].pattern = pattern_compile(text, &cause);
        if (!out->items[i].pattern) {
            return FAIL_AS(err, CONFIG_EXCEPTION, "invalid \"%s\": %s", key, cause.message);
        }
        out->count++;
    }
    return true;
}

static void free_rules(struct rules rules)
{
    for (size_t i = 0; i < rules.count; i++) {
        pattern_free(rules.items[i].pattern);
    }
}

/* Later releases of PostgreSQL's Java driver put the database before the schema. */
static bool rule_matches(const struct rule *rule, const struct jdbc_table *table)
{
    struct arena arena = {0};
    const char *path = jdbc_table_path(table, &arena);
    bool matches = pattern_matches(rule->pattern, slice_of(path)) ||
                   (table->schema[0] && table->catalog[0] &&
                    pattern_matches(rule->pattern,
                                    slice_of(arena_printf(&arena, "%s.%s", table->catalog, path))));

    arena_free(&arena);
    return matches;
}

static size_t count_matches(struct rules rules, const struct jdbc_table *table,
                            struct weir_list *columns)
{
    size_t count = 0;

    for (size_t i = 0; i < rules.count; i++) {
        if (rule_matches(&rules.items[i], table)) {
            *columns = rules.items[i].columns;
            count++;
        }
    }
    return count;
}

bool poller_mapped_columns(struct rules rules, const char *key, const struct jdbc_table *table,
                           struct weir_list *out, struct jdbc_error *err)
{
    size_t count = count_matches(rules, table, out);

    return count == 1 || jdbc_fail(err, JDBC_REFUSED, "Each table must match exactly one.",
                                   "it matches %zu items of %s", count, key);
}

/* Life */

static enum jdbc_isolation isolation_named(const char *name)
{
    static const char *const names[] = {[JDBC_READ_UNCOMMITTED] = "READ_UNCOMMITTED",
                                        [JDBC_READ_COMMITTED] = "READ_COMMITTED",
                                        [JDBC_REPEATABLE_READ] = "REPEATABLE_READ",
                                        [JDBC_SERIALIZABLE] = "SERIALIZABLE"};

    for (size_t i = JDBC_READ_UNCOMMITTED; i < COUNT_OF(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            return (enum jdbc_isolation)i;
        }
    }
    return JDBC_ISOLATION_DEFAULT;
}

bool poller_init(struct poller *poller, const struct jdbc_source_config *config,
                 struct jdbc_owner owner, struct weir_error *err)
{
    struct slice query = text_trim(slice_of(jdbc_source_query(config)));

    *poller = (struct poller){.config = config,
                              .owner = owner,
                              .zone = jdbc_zone_open(config->time_zone),
                              .uses_id = jdbc_source_uses_id(config),
                              .uses_time = jdbc_source_uses_time(config),
                              .isolation = isolation_named(config->isolation)};
    query.length -= query.length && query.data[query.length - 1] == ';';
    poller->query = query.length ? arena_text(&poller->arena, query) : NULL;
    return jdbc_source_config_check(config, err) &&
           jdbc_login_read(&config->login, &owner, &poller->arena, &poller->url, err) &&
           read_rules(poller, "table.include.list", config->included, &poller->included, err) &&
           read_rules(poller, "table.exclude.list", config->excluded, &poller->excluded, err) &&
           read_rules(poller, "incrementing.column.mapping", config->id_mapping, &poller->id_rules,
                      err) &&
           read_rules(poller, "timestamp.columns.mapping", config->time_mapping,
                      &poller->time_rules, err);
}

void poller_free(struct poller *poller)
{
    poller_disconnect(poller);
    free_rules(poller->included);
    free_rules(poller->excluded);
    free_rules(poller->id_rules);
    free_rules(poller->time_rules);
    jdbc_zone_close(poller->zone);
    arena_free(&poller->arena);
}

void poller_disconnect(struct poller *poller)
{
    jdbc_link_close(poller->link);
    poller->link = NULL;
}

/* The server may have closed a connection that was idle, which is no failure. */
bool poller_begin(struct poller *poller, struct jdbc_error *err)
{
    if (poller->link && jdbc_link_begin(poller->link, poller->isolation, err)) {
        return true;
    }
    poller_disconnect(poller);
    poller->link = jdbc_link_open(&poller->url, &poller->owner, err);
    return poller->link && jdbc_link_begin(poller->link, poller->isolation, err);
}

/* Tables */

const char *jdbc_table_home(const struct jdbc_table *table)
{
    return table->schema[0] ? table->schema : table->catalog;
}

const char *jdbc_table_path(const struct jdbc_table *table, struct arena *arena)
{
    const char *home = jdbc_table_home(table);

    return arena_printf(arena, "%s%s%s", home, home[0] ? "." : "", table->name);
}

/* Takes the part, bare or quoted, off the end. */
static bool drop_part(struct slice *text, const char *part)
{
    size_t quotes = text->length && strchr("\"`", text->data[text->length - 1]) ? 1 : 0;
    size_t length = strlen(part);

    if (!length || text->length < length + 2 * quotes ||
        memcmp(text->data + text->length - quotes - length, part, length) != 0) {
        return false;
    }
    text->length -= length + 2 * quotes;
    return true;
}

/* How many parts of the table's name the text gives. 0 if it does not name it. */
static size_t count_parts(const char *given, const struct jdbc_table *table)
{
    const char *parts[] = {table->name, jdbc_table_home(table),
                           table->schema[0] ? table->catalog : ""};
    struct slice text = slice_of(given);

    for (size_t i = 0; i < COUNT_OF(parts) && drop_part(&text, parts[i]); i++) {
        if (text.length == 0) {
            return i + 1;
        }
        if (text.data[--text.length] != '.') {
            break;
        }
    }
    return 0;
}

static size_t find_name(struct weir_list names, const struct jdbc_table *table, size_t least_parts)
{
    for (size_t i = 0; i < names.count; i++) {
        if (count_parts(names.items[i], table) >= least_parts) {
            return i;
        }
    }
    return SIZE_MAX;
}

/* MySQL's catalogs are its databases. Those beside the URL's count only if the config asks. */
static bool is_in_sight(const struct poller *poller, const struct jdbc_table *table)
{
    const struct jdbc_url *url = &poller->url;

    return url->driver->dialect != JDBC_MYSQL || !url->database[0] ||
           strcmp(url->database, table->catalog) == 0 || poller->config->catalog_pattern[0] ||
           poller->included.count || jdbc_url_says(url, "nullCatalogMeansCurrent", "false") ||
           jdbc_url_says(url, "nullDatabaseMeansCurrent", "false");
}

size_t poller_whitelist_place(const struct poller *poller, const struct jdbc_table *table)
{
    return find_name(poller->config->whitelist, table, is_in_sight(poller, table) ? 1 : 2);
}

/* SQL's LIKE. A database that has no such part of a name passes any pattern. */
static bool is_like(const char *name, const char *pattern)
{
    struct buffer glob = {0};

    for (const char *next = pattern; *next; next++) {
        if (*next == '%' || *next == '_') {
            buffer_append_byte(&glob, *next == '%' ? '*' : '?');
        } else {
            next += next[0] == '\\' && next[1];
            buffer_printf(&glob, "%s%c", strchr("*?[\\", *next) ? "\\" : "", *next);
        }
    }
    bool is_alike = !name[0] || !pattern[0] || fnmatch(buffer_text(&glob), name, 0) == 0;

    buffer_free(&glob);
    return is_alike;
}

static bool lists_type(struct weir_list types, const char *type)
{
    for (size_t i = 0; i < types.count; i++) {
        if (strcasecmp(types.items[i], type) == 0) {
            return true;
        }
    }
    return false;
}

/* Reading a partitioned table as well as its partitions would repeat every row. */
static bool is_selected(const struct poller *poller, const struct jdbc_table *table,
                        bool takes_roots)
{
    const struct jdbc_source_config *config = poller->config;
    bool is_root = strcmp(table->type, "PARTITIONED TABLE") == 0;
    bool has_type = lists_type(config->table_types, table->type) ||
                    (is_root && (takes_roots || config->whitelist.count) &&
                     lists_type(config->table_types, "TABLE"));
    struct weir_list unused;

    if (!has_type || !is_like(table->catalog, config->catalog_pattern) ||
        !is_like(table->schema, config->schema_pattern)) {
        return false;
    }
    if (config->whitelist.count) {
        return poller_whitelist_place(poller, table) != SIZE_MAX;
    }
    return is_in_sight(poller, table) && find_name(config->blacklist, table, 1) == SIZE_MAX &&
           (!poller->included.count || count_matches(poller->included, table, &unused)) &&
           !count_matches(poller->excluded, table, &unused);
}

bool poller_list(struct poller *poller, bool takes_roots, struct arena *arena,
                 struct jdbc_tables *out, struct jdbc_error *err)
{
    size_t kept = 0;

    if (!jdbc_link_list_tables(poller->link, arena, out, err)) {
        return false;
    }
    for (size_t i = 0; i < out->count; i++) {
        if (is_selected(poller, &out->items[i], takes_roots)) {
            out->items[kept++] = out->items[i];
        }
    }
    out->count = kept;
    return true;
}
