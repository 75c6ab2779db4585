/* Makes a source from its columns and its WITH clause. */
#include <ctype.h>
#include <strings.h>

#include "data/ksql_type.h"
#include "expr/ksql/time_pattern.h"
#include "plan/ksql/with.h"

static const struct sql_position nowhere;

static bool resolve_nothing(void *context, const struct sql_expr *node, const struct expr **out,
                            struct error *err)
{
    (void)context;
    *out = NULL;
    return node->kind != SQL_COLUMN ||
           planner_refuse(err, node->position, "column \"%s\" cannot be used here",
                          node->column->name.text);
}

struct ksql_scope planner_scope(const struct ksql_planner *planner)
{
    return (struct ksql_scope){planner->arena, planner->properties, resolve_nothing,
                               planner->find_type, planner->context};
}

const struct type *ksql_plan_type(const struct ksql_planner *planner, const struct sql_type *type,
                                  struct error *err)
{
    struct ksql_scope scope = planner_scope(planner);

    return ksql_bind_type(&scope, type, err);
}

static bool resolve_time_column(void *context, const struct sql_expr *node, const struct expr **out,
                                struct error *err)
{
    (void)err;
    *out = node->kind == SQL_COLUMN ? context : NULL;
    return true;
}

/* The named function of the column, and of the format if there is one. */
static const struct expr *convert_time(const char *name, const struct expr *column,
                                       const char *format, struct arena *arena, struct error *err)
{
    struct ksql_scope scope = {
        .arena = arena, .resolve = resolve_time_column, .context = (void *)column};
    struct sql_expr first = {.kind = SQL_COLUMN, .column = &(struct sql_column){.name.text = ""}};
    struct sql_expr second = {.kind = SQL_STRING, .text = format};
    const struct sql_expr *arguments[] = {&first, &second};
    struct sql_function function = {.name = {{{.text = name}}, 1}};
    struct sql_expr call = {
        .kind = SQL_FUNCTION, .function = &function, .arguments = {arguments, format ? 2 : 1}};

    return ksql_bind(&scope, &call, err);
}

bool ksql_bind_time_rule(struct ksql_source *source, struct arena *arena, struct error *err)
{
    struct time_rule *rule = &source->time;

    if (!rule->column) {
        return true;
    }
    int position = source_find_column(source, rule->column);

    if (position < 0 || (size_t)position >= source_column_count(source)) {
        return planner_refuse(err, nowhere,
                              "The TIMESTAMP column set in the WITH clause does not exist in the "
                              "schema: '%s'",
                              rule->column);
    }
    const struct type *type = source_column(source, (size_t)position)->type;

    if (type->id != TYPE_TEXT && rule->format) {
        return planner_refuse(err, nowhere,
                              "TIMESTAMP_FORMAT is only for a TIMESTAMP column of type STRING");
    }
    if (rule->format && !time_pattern_find(slice_of(rule->format), err)) {
        err->code = ERROR_INVALID;
        error_context(err, "reading TIMESTAMP_FORMAT");
        return false;
    }
    rule->expr = expr_column(arena, (size_t)position, type);
    if (type->id == TYPE_TIMESTAMP || rule->format) {
        rule->expr = convert_time(rule->format ? "STRINGTOTIMESTAMP" : "UNIX_TIMESTAMP", rule->expr,
                                  rule->format, arena, err);
        return rule->expr != NULL;
    }
    return type->id == TYPE_BIGINT ||
           planner_refuse(err, nowhere,
                          "Timestamp column, `%s`, should be a BIGINT, a TIMESTAMP, or a STRING "
                          "with a TIMESTAMP_FORMAT",
                          rule->column);
}

bool with_default_format(const struct ksql_planner *planner, bool is_key, enum serde_format *out,
                         struct error *err)
{
    const char *name = planner_property(planner, is_key ? "ksql.persistence.default.format.key"
                                                        : "ksql.persistence.default.format.value");

    if (!name && !is_key) {
        planner_refuse(err, nowhere,
                       "Statement is missing the 'VALUE_FORMAT' property from the "
                       "WITH clause.");
        error_hint(err, "Give it, or set ksql.persistence.default.format.value.");
        return false;
    }
    return serde_find_format(name ? name : "KAFKA", out, err);
}

/* As ksqlDB names it: PAGE_VIEWS gives PageViewsKey. */
static const char *key_schema_name(const char *source, struct arena *arena)
{
    char *name = arena_alloc(arena, strlen(source) + 2, 1);
    size_t length = 0;

    if (isdigit((uint8_t)source[0])) {
        name[length++] = '_';
    }
    for (size_t i = 0; source[i]; i++) {
        uint8_t letter = (uint8_t)source[i];

        if (isalnum(letter)) {
            bool starts_word = i == 0 || !isalnum((uint8_t)source[i - 1]);

            name[length++] = (char)(starts_word ? toupper(letter) : tolower(letter));
        }
    }
    return arena_printf(arena, "io.confluent.ksql.avro_schemas.%sKey", name);
}

static bool start_part(const struct with_part *given, struct serde_spec *part, struct error *err)
{
    const char *side = part->is_key ? "KEY" : "VALUE";
    const char *format = serde_format_name(part->format);

    if (given->delimiter && part->format != SERDE_DELIMITED) {
        return planner_refuse(err, nowhere, "%s_DELIMITER does not apply to the %s format", side,
                              format);
    }
    if ((given->schema_id || given->schema_name) && !serde_needs_registry(part->format)) {
        return planner_refuse(err, nowhere, "%s_SCHEMA_%s does not apply to the %s format", side,
                              given->schema_id ? "ID" : "FULL_NAME", format);
    }
    if (given->delimiter || !part->delimiter) {
        part->delimiter = (char)(given->delimiter ? given->delimiter : ',');
    }
    part->schema_id = given->schema_id;
    part->schema_name = given->schema_name;
    return true;
}

static bool check_name(const char *name, struct error *err)
{
    for (const char *next = name; *next; next++) {
        if (!isalnum((uint8_t)*next) && *next != '_' && *next != '-') {
            planner_refuse(err, nowhere, "Illegal argument: \"%s\" cannot name a stream or table",
                           name);
            error_hint(err, "Use only letters, digits, \"_\" and \"-\".");
            return false;
        }
    }
    return true;
}

bool with_start_source(const struct with *with, struct ksql_source *source, struct arena *arena,
                       struct error *err)
{
    source->key.is_key = true;
    source->key.topic = source->topic;
    source->value.topic = source->topic;
    if (!check_name(source->name, err) || !start_part(&with->key, &source->key, err) ||
        !start_part(&with->value, &source->value, err)) {
        return false;
    }
    if (source->key.format == SERDE_AVRO && !source->key.schema_name && !source->key.schema_id) {
        source->key.schema_name = key_schema_name(source->name, arena);
    }
    if (with->wishes.retention_ms && source->is_table && !source->window) {
        return planner_refuse(err, nowhere,
                              "Invalid config variable in the WITH clause: RETENTION_MS. "
                              "Non-windowed tables do not support retention.");
    }
    return true;
}

static bool has_choice_of_wrapping(enum serde_format format)
{
    return serde_can_wrap(format) && serde_can_unwrap(format);
}

static bool check_registry(const struct ksql_planner *planner, const struct serde_spec *part,
                           struct error *err)
{
    if (serde_needs_registry(part->format) && !planner->registry) {
        error_set(err, ERROR_CONFIG, "the %s format needs a schema registry",
                  serde_format_name(part->format));
        error_hint(err, "Set ksql.schema.registry.url in the server's settings.");
        return false;
    }
    return true;
}

bool with_infer(const struct ksql_planner *planner, const struct with *with,
                struct serde_spec *part, struct error *err)
{
    part->is_unwrapped = part->is_key || (with->has_wrapping && !with->wraps);
    if (!check_registry(planner, part, err)) {
        return false;
    }
    bool is_inferred = serde_infer(part, planner->registry, planner->arena, err);

    if (!is_inferred && err->code == ERROR_INVALID) {
        err->code = ERROR_NOT_FOUND;
    }
    return is_inferred;
}

static bool set_value_wrapping(const struct ksql_planner *planner, const struct with *with,
                               struct serde_spec *value, struct error *err)
{
    const char *usual = planner_property(planner, "ksql.persistence.wrap.single.values");
    bool wraps = with->has_wrapping ? with->wraps : !usual || strcasecmp(usual, "false") != 0;

    if (with->has_wrapping && !(wraps ? serde_can_wrap : serde_can_unwrap)(value->format)) {
        return planner_refuse(err, nowhere,
                              "Format '%s' does not support 'WRAP_SINGLE_VALUE' set to '%s'.",
                              serde_format_name(value->format), wraps ? "true" : "false");
    }
    if (with->has_wrapping && value->column_count != 1) {
        return planner_refuse(err, nowhere,
                              "'WRAP_SINGLE_VALUE' is only valid for single-field value schemas");
    }
    value->is_unwrapped =
        !wraps && value->column_count == 1 && has_choice_of_wrapping(value->format);
    return true;
}

static bool holds_map(const struct type *type)
{
    for (size_t i = 0; i < type->field_count; i++) {
        if (holds_map(type->fields[i].type)) {
            return true;
        }
    }
    return type->id == TYPE_MAP || (type->element && holds_map(type->element));
}

static bool check_unreserved(const struct column *column, struct error *err)
{
    return pseudocolumn_named(column->name) == PSEUDO_COUNT ||
           planner_refuse(
               err, nowhere,
               "'%s' is a reserved column name. You cannot use it as a name for a column.",
               column->name);
}

bool with_check_columns(const struct ksql_source *source, struct error *err)
{
    for (size_t i = 0; i < source_column_count(source); i++) {
        const struct column *column = source_column(source, i);

        /* A query's key may have such a name, from `SELECT * ... PARTITION BY ROWTIME`. */
        if (i >= source->key.column_count && !check_unreserved(column, err)) {
            return false;
        }
        if (source_find_column(source, column->name) != (int)i) {
            return planner_refuse(err, nowhere, "Duplicate column names: `%s`", column->name);
        }
        if (i < source->key.column_count && holds_map(column->type)) {
            planner_refuse(err, nowhere, "key column `%s` holds a map", column->name);
            error_cause(err, "Equal maps may be written as different bytes.");
            return false;
        }
    }
    if (!serde_check(&source->key, err)) {
        error_context(err, "Key format does not support schema");
        return false;
    }
    return serde_check(&source->value, err);
}

bool with_finish_source(const struct ksql_planner *planner, const struct with *with,
                        struct ksql_source *source, struct error *err)
{
    source->key.is_unwrapped =
        source->key.column_count == 1 && has_choice_of_wrapping(source->key.format);
    source->time = (struct time_rule){.column = with->time_column, .format = with->time_format};
    if (with->time_format && !with->time_column) {
        return planner_refuse(err, nowhere, "TIMESTAMP_FORMAT needs a TIMESTAMP column");
    }
    return set_value_wrapping(planner, with, &source->value, err) &&
           with_check_columns(source, err) &&
           (!source->key.column_count || check_registry(planner, &source->key, err)) &&
           check_registry(planner, &source->value, err) &&
           ksql_bind_time_rule(source, planner->arena, err);
}

static void add_column(struct serde_spec *part, struct column column, struct arena *arena)
{
    struct column *columns =
        arena_extend(arena, (struct column *)part->columns, part->column_count, sizeof column);

    columns[part->column_count++] = column;
    part->columns = columns;
}

static bool add_header(struct ksql_source *source, const struct sql_column_definition *given,
                       struct column column, struct arena *arena, struct error *err)
{
    const char *key = given->header_key;
    const char *wanted = key ? "BYTES" : "ARRAY<STRUCT<`KEY` STRING, `VALUE` BYTES>>";
    const char *type = ksql_type_name(column.type, arena);

    if (strcmp(type, wanted) != 0) {
        return planner_refuse(err, given->name.position,
                              "Invalid type for HEADER%s column: expected %s, got %s",
                              key ? "" : "S", wanted, type);
    }
    for (size_t i = 0; i < source->header_count; i++) {
        const struct header_column *other = &source->headers[i];

        if (!key || !other->key || strcmp(key, other->key) == 0) {
            return planner_refuse(err, given->name.position,
                                  "column `%s` reads a header that column `%s` reads already",
                                  column.name, other->column.name);
        }
    }
    struct header_column *headers = arena_extend(arena, (struct header_column *)source->headers,
                                                 source->header_count, sizeof *headers);

    headers[source->header_count++] = (struct header_column){column, key};
    source->headers = headers;
    return true;
}

static bool add_declared(const struct ksql_planner *planner, struct ksql_source *source,
                         const struct sql_column_definition *given, struct error *err)
{
    struct column column = {.name = sql_name_upper(&given->name, planner->arena),
                            .type = ksql_plan_type(planner, given->type, err)};

    if (!column.type) {
        return false;
    }
    if (given->role == SQL_HEADER_COLUMN) {
        return add_header(source, given, column, planner->arena, err);
    }
    if (given->role == (source->is_table ? SQL_KEY_COLUMN : SQL_PRIMARY_KEY_COLUMN)) {
        return planner_refuse(err, given->name.position,
                              source->is_table
                                  ? "Column `%s` is a 'KEY' column: please use 'PRIMARY KEY' for "
                                    "tables."
                                  : "Column `%s` is a 'PRIMARY KEY' column: please use 'KEY' for "
                                    "streams.",
                              column.name);
    }
    add_column(given->role == SQL_VALUE_COLUMN ? &source->value : &source->key, column,
               planner->arena);
    return true;
}

static bool infer_missing(const struct ksql_planner *planner, const struct with *with,
                          struct serde_spec *part, struct error *err)
{
    if (part->column_count && part->schema_id) {
        return planner_refuse(err, nowhere, "Table elements and %s_SCHEMA_ID cannot both exist",
                              part->is_key ? "KEY" : "VALUE");
    }
    return part->column_count || !serde_needs_registry(part->format) ||
           with_infer(planner, with, part, err);
}

static bool add_legacy_key(const struct with *with, struct ksql_source *source, struct arena *arena,
                           struct error *err)
{
    if (source->key.column_count) {
        return planner_refuse(err, nowhere,
                              "KEY in the WITH clause cannot go with a key column in the list");
    }
    source->is_legacy = true;
    source->legacy_key = with->legacy_key;
    add_column(&source->key, (struct column){.name = "ROWKEY", .type = type_simple(TYPE_TEXT)},
               arena);
    return true;
}

static bool check_declared(const struct ksql_source *source, struct error *err)
{
    int legacy = source->legacy_key ? source_find_column(source, source->legacy_key) : 0;

    if (legacy < 0 || (source->legacy_key && (size_t)legacy > source->value.column_count)) {
        return planner_refuse(err, nowhere,
                              "The KEY column set in the WITH clause does not exist in the "
                              "schema: '%s'",
                              source->legacy_key);
    }
    for (size_t i = 0; i < source->key.column_count; i++) {
        if (!check_unreserved(&source->key.columns[i], err)) {
            return false;
        }
    }
    if (!source_column_count(source)) {
        planner_refuse(err, nowhere, "The statement does not define any columns.");
        error_hint(err, "List them, or use a format whose schema is in the registry.");
        return false;
    }
    if (!source->key.column_count && source->is_table) {
        return planner_refuse(err, nowhere,
                              "Tables require a PRIMARY KEY. Please define the PRIMARY KEY.");
    }
    return source->key.column_count || !source->window ||
           planner_refuse(err, nowhere, "Windowed sources require a key column.");
}

static bool define(const struct ksql_planner *planner, const struct sql_statement *statement,
                   const struct with *with, struct ksql_source *source, struct error *err)
{
    if (!with->topic) {
        return planner_refuse(err, nowhere,
                              "Missing required property \"KAFKA_TOPIC\" which has "
                              "no default value.");
    }
    if ((!with->key.has_format && !with_default_format(planner, true, &source->key.format, err)) ||
        (!with->value.has_format &&
         !with_default_format(planner, false, &source->value.format, err)) ||
        !with_start_source(with, source, planner->arena, err)) {
        return false;
    }
    for (size_t i = 0; i < statement->column_count; i++) {
        if (!add_declared(planner, source, &statement->columns[i], err)) {
            return false;
        }
    }
    return (!with->legacy_key || add_legacy_key(with, source, planner->arena, err)) &&
           infer_missing(planner, with, &source->key, err) &&
           infer_missing(planner, with, &source->value, err) && check_declared(source, err) &&
           with_finish_source(planner, with, source, err);
}

struct ksql_source *ksql_define_source(const struct ksql_planner *planner,
                                       const struct sql_statement *statement,
                                       struct topic_wishes *wishes, struct error *err)
{
    struct ksql_source *source = arena_alloc(planner->arena, 1, sizeof *source);
    struct with with;

    if (!with_read(statement, planner->arena, &with, err)) {
        return NULL;
    }
    *wishes = with.wishes;
    *source = (struct ksql_source){
        .name = sql_name_upper(&statement->name.parts[0], planner->arena),
        .is_table = statement->relation_kind == SQL_TABLE_RELATION,
        .is_read_only = statement->is_source,
        .topic = with.topic,
        .key.format = with.key.format,
        .value.format = with.value.format,
        .window = with.window,
        .window_size_ms = with.window_size_ms,
    };
    return define(planner, statement, &with, source, err) ? source : NULL;
}

struct ksql_source *ksql_alter_source(const struct ksql_planner *planner,
                                      const struct sql_statement *statement,
                                      const struct ksql_source *source, struct error *err)
{
    struct ksql_source *altered = arena_alloc(planner->arena, 1, sizeof *altered);

    *altered = *source;
    altered->value.columns = NULL;
    altered->value.column_count = 0;
    for (size_t i = 0; i < source->value.column_count; i++) {
        add_column(&altered->value, source->value.columns[i], planner->arena);
    }
    if (source->value.is_unwrapped) {
        planner_refuse(err, nowhere, "a value that is not wrapped holds only one column");
        return NULL;
    }
    for (size_t i = 0; i < statement->column_count; i++) {
        const struct sql_name *name = &statement->columns[i].name;
        const char *folded = sql_name_upper(name, planner->arena);

        if (source_find_column(altered, folded) >= 0) {
            planner_refuse(err, name->position,
                           "Cannot add column `%s` to schema. A column with the same name already "
                           "exists.",
                           folded);
            return NULL;
        }
        if (!add_declared(planner, altered, &statement->columns[i], err)) {
            return NULL;
        }
    }
    return with_check_columns(altered, err) && ksql_bind_time_rule(altered, planner->arena, err)
               ? altered
               : NULL;
}
