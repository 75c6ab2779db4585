/* Plans queries that write a stream or table, and defines what CREATE ... AS makes. */
#include "data/ksql_type.h"
#include "plan/ksql/draft.h"
#include "sql/ksql_expr.h"

/* A query's result, as a key and a value. */
struct result {
    struct column *keys;
    struct column *values;
    const struct expr **exprs; /* Of the values. */
    const struct sql_expr **nodes;
    size_t value_count;
};

static bool refuse_missing_key(const struct draft *draft, const struct draft_key *key)
{
    const char *text =
        draft->key_choices ? draft->key_choices : ksql_expr_text(key->node, draft->arena);

    if (draft_is_grouped(draft) && !draft->query->group_by.count) {
        return planner_refuse(draft->err, draft->query->position,
                              "CREATE TABLE AS SELECT statement does not support aggregate "
                              "functions without a GROUP BY clause.");
    }
    planner_refuse(draft->err, draft->query->position,
                   "Key missing from projection (ie, SELECT). The query used to build `%s` must "
                   "include the %s %s in its projection",
                   draft->target_name, draft->key_role, text);
    if (draft->join_key && key->expr == draft->join_key) {
        error_cause(draft->err, "No column of an input equals the join's key, so that has a "
                                "column of its own.");
    }
    return false;
}

static bool name_keys(const struct draft *draft, struct result *result)
{
    for (size_t i = 0; i < draft->key_count; i++) {
        const struct draft_key *key = &draft->keys[i];

        if (!result->keys[i].name && draft->inputs[0].source->is_legacy &&
            strcmp(key->name, "ROWKEY") == 0) {
            result->keys[i].name = key->name;
        }
        if (!result->keys[i].name) {
            return refuse_missing_key(draft, key);
        }
        result->keys[i].type = draft->top->key_types[i];
    }
    return true;
}

static bool split_outputs(const struct draft *draft, struct result *result)
{
    result->keys = arena_alloc(draft->arena, draft->key_count, sizeof *result->keys);
    result->values = arena_alloc(draft->arena, draft->output_count, sizeof *result->values);
    result->exprs = arena_alloc(draft->arena, draft->output_count, sizeof *result->exprs);
    result->nodes = arena_alloc(draft->arena, draft->output_count, sizeof *result->nodes);
    for (size_t i = 0; i < draft->output_count; i++) {
        const struct draft_output *output = &draft->outputs[i];

        if (output->key >= 0) {
            const char *earlier = result->keys[output->key].name;

            if (earlier) {
                planner_refuse(draft->err, output->position,
                               "The projection contains a key column more than once, aliased as: "
                               "%s and %s.",
                               earlier, output->name);
                error_hint(draft->err, "AS_VALUE copies a key into the value.");
                return false;
            }
            result->keys[output->key].name = output->name;
        } else if (!output->is_from_star || pseudocolumn_named(output->name) == PSEUDO_COUNT) {
            result->nodes[result->value_count] = output->node;
            result->exprs[result->value_count] = output->expr;
            result->values[result->value_count++] =
                (struct column){.name = output->name, .type = output->expr->type};
        }
    }
    return name_keys(draft, result) &&
           (result->value_count || planner_refuse(draft->err, draft->query->position,
                                                  "The projection contains no value columns."));
}

static bool choose_formats(const struct draft *draft, const struct with *with,
                           struct ksql_source *target)
{
    const struct ksql_source *first = draft->inputs[0].source;

    target->key.format = with->key.has_format ? with->key.format : first->key.format;
    target->value.format = with->value.has_format ? with->value.format : first->value.format;
    if (draft->is_repartitioned && !draft->key_count) {
        if (with->key.has_format && with->key.format != SERDE_NONE) {
            return planner_refuse(draft->err, draft->query->position,
                                  "Key format specified for stream without key columns.");
        }
        target->key.format = SERDE_NONE;
    }
    if (target->key.format == first->key.format) {
        target->key.delimiter = first->key.delimiter;
    }
    if (target->value.format == first->value.format) {
        target->value.delimiter = first->value.delimiter;
    }
    return with->key.has_format || target->key.format != SERDE_NONE || !draft->key_count ||
           with_default_format(draft->planner, true, &target->key.format, draft->err);
}

/* A schema that is given by its id must begin with the query's columns. */
static bool check_schema_id(const struct draft *draft, const struct with *with,
                            const struct serde_spec *part)
{
    struct serde_spec registered = *part;

    if (!part->schema_id) {
        return true;
    }
    if (!with_infer(draft->planner, with, &registered, draft->err)) {
        return false;
    }
    for (size_t i = 0; i < part->column_count; i++) {
        const struct column *column = &part->columns[i];

        if (i >= registered.column_count ||
            !type_identical(column->type, registered.columns[i].type) ||
            (!part->is_unwrapped && strcmp(column->name, registered.columns[i].name) != 0)) {
            return planner_refuse(draft->err, draft->query->position,
                                  "column `%s` %s is changed, missing or reordered in schema %d",
                                  column->name, ksql_type_name(column->type, draft->arena),
                                  part->schema_id);
        }
    }
    return true;
}

static const struct ksql_source *define_target(const struct draft *draft, const struct with *with,
                                               const struct result *result)
{
    const struct ksql_source *first = draft->inputs[0].source;
    const struct sql_window *window = &draft->query->window;
    const char *prefix = planner_property(draft->planner, "ksql.output.topic.name.prefix");
    struct ksql_source *target = arena_alloc(draft->arena, 1, sizeof *target);

    *target = (struct ksql_source){
        .name = draft->target_name,
        .is_table = draft->top->is_table,
        .is_legacy = first->is_legacy,
        .topic = with->topic
                     ? with->topic
                     : arena_printf(draft->arena, "%s%s", prefix ? prefix : "", draft->target_name),
        .key = {.columns = result->keys, .column_count = draft->key_count},
        .value = {.columns = result->values, .column_count = result->value_count},
        .window = draft->key_count ? draft->top->window : WINDOW_NONE,
    };
    if (target->window && target->window != WINDOW_SESSION) {
        target->window_size_ms = window->kind ? window->size_ms : first->window_size_ms;
    }
    return choose_formats(draft, with, target) &&
                   with_start_source(with, target, draft->arena, draft->err) &&
                   with_finish_source(draft->planner, with, target, draft->err) &&
                   check_schema_id(draft, with, &target->key) &&
                   check_schema_id(draft, with, &target->value)
               ? target
               : NULL;
}

static bool decimal_fits(const struct type *from, const struct type *to)
{
    return from->id == TYPE_NUMERIC && to->id == TYPE_NUMERIC && from->scale <= to->scale &&
           from->precision - from->scale <= to->precision - to->scale;
}

/* A narrower decimal, or a number that is written out, widens to the target's decimal. */
static void widen(struct draft *draft, struct result *result, size_t index, const struct type *type)
{
    struct ksql_scope scope = planner_scope(draft->planner);
    const struct expr *expr = result->exprs[index];
    struct value unused;
    struct error ignored = {0};

    if (decimal_fits(expr->type, type)) {
        expr = ksql_cast(&scope, expr, type, &ignored);
    } else if (type->id == TYPE_NUMERIC && result->nodes[index]->kind == SQL_NUMBER &&
               (expr->type->id != TYPE_NUMERIC || expr->type->scale <= type->scale)) {
        expr = ksql_cast(&scope, expr, type, &ignored);
        expr = expr && expr_eval(expr, NULL, draft->arena, &unused, &ignored) && !ignored.message[0]
                   ? expr
                   : NULL;
    }
    if (expr) {
        result->exprs[index] = expr;
        result->values[index].type = expr->type;
    }
}

static const char *schema_text(const struct serde_spec *key, const struct serde_spec *value,
                               struct arena *arena)
{
    struct buffer text = {0};

    for (size_t i = 0; i < key->column_count + value->column_count; i++) {
        bool is_key = i < key->column_count;
        const struct column *column =
            is_key ? &key->columns[i] : &value->columns[i - key->column_count];

        buffer_printf(&text, "%s`%s` %s%s", i ? ", " : "", column->name,
                      ksql_type_name(column->type, arena), is_key ? " KEY" : "");
    }
    const char *copy = arena_text(arena, buffer_slice(&text));

    buffer_free(&text);
    return copy;
}

static bool fit_target(struct draft *draft, struct result *result, const struct ksql_source *target)
{
    for (size_t i = 0; i < result->value_count && i < target->value.column_count; i++) {
        widen(draft, result, i, target->value.columns[i].type);
    }
    const char *wanted = schema_text(&target->key, &target->value, draft->arena);
    const char *given = schema_text(
        &(struct serde_spec){.columns = result->keys, .column_count = draft->key_count},
        &(struct serde_spec){.columns = result->values, .column_count = result->value_count},
        draft->arena);

    if (strcmp(wanted, given) != 0) {
        planner_refuse(draft->err, draft->query->position,
                       "Incompatible schema between results and sink.");
        error_cause(draft->err, "Result schema is %s", given);
        error_hint(draft->err, "Sink schema is %s", wanted);
        return false;
    }
    return !draft->key_count || !target->window == !draft->top->window ||
           planner_refuse(draft->err, draft->query->position,
                          "only one of the query's result and `%s` has windows", target->name);
}

static bool check_kind(const struct draft *draft, const struct sql_statement *statement)
{
    const char *kind = draft->top->is_table ? "TABLE" : "STREAM";

    if (draft->query->limit >= 0) {
        return planner_refuse(draft->err, draft->query->position,
                              "Persistent queries don't support the LIMIT clause.");
    }
    if (draft->top->is_table == (statement->relation_kind == SQL_TABLE_RELATION)) {
        return true;
    }
    planner_refuse(draft->err, draft->query->position,
                   "Invalid result type. Your SELECT query produces a %s.", kind);
    error_hint(draft->err, "Please use CREATE %s AS SELECT statement instead.", kind);
    return false;
}

static int64_t find_retention(const struct stream_node *node)
{
    while (node->input_count && node->kind != STREAM_AGGREGATE) {
        node = node->inputs[0];
    }
    return node->kind == STREAM_AGGREGATE ? node->aggregate.window.retention_ms : 0;
}

/* Windows that come from a topic have no clause to say how long they are kept. */
static int64_t usual_retention(const struct ksql_source *source)
{
    static const int64_t week_ms = INT64_C(7) * 86400000;

    return source->window ? source->window_size_ms + week_ms : 0;
}

bool ksql_plan_persistent(const struct ksql_planner *planner, const struct sql_statement *statement,
                          const struct ksql_source *target, struct persistent_plan *out,
                          struct error *err)
{
    struct draft draft = {.planner = planner,
                          .query = statement->stream_query,
                          .err = err,
                          .target_name =
                              target ? target->name
                                     : sql_name_upper(&statement->name.parts[0], planner->arena)};
    struct result result = {0};
    struct with with;

    if (!with_read(statement, planner->arena, &with, err) || !draft_plan(&draft) ||
        !check_kind(&draft, statement) || !split_outputs(&draft, &result) ||
        (target && !fit_target(&draft, &result, target))) {
        return false;
    }
    struct stream_plan *plan = draft_new_plan(planner);
    struct stream_node *root = draft_node(&draft, STREAM_PROJECT, draft.top);

    if (target && statement->kind == SQL_INSERT_QUERY) {
        /* What it writes keeps its own time. The target's rule is for those who read it. */
        struct ksql_source *untimed = arena_alloc(planner->arena, 1, sizeof *untimed);

        *untimed = *target;
        untimed->time = (struct time_rule){0};
        target = untimed;
    }
    root->projection = result.exprs;
    root->column_count = result.value_count;
    plan->root = root;
    plan->target = target ? target : define_target(&draft, &with, &result);
    if (!plan->target) {
        return false;
    }
    plan->is_queryable = root->is_table;
    plan->retention_ms = find_retention(root);
    *out = (struct persistent_plan){plan, with.wishes, with.query_id, draft.layout};
    if (!plan->retention_ms) {
        plan->retention_ms =
            with.wishes.retention_ms > 0 ? with.wishes.retention_ms : usual_retention(plan->target);
    } else if (!with.wishes.retention_ms && draft.query->window.retention_ms != SQL_NO_DURATION) {
        out->topic.retention_ms = plan->retention_ms;
    }
    return true;
}

struct stream_plan *ksql_plan_source_table(const struct ksql_planner *planner,
                                           const struct ksql_source *source)
{
    struct draft_input input = {
        .source = source,
        .places = arena_alloc(planner->arena, source_row_width(source), sizeof *input.places)};
    struct draft draft = {.arena = planner->arena, .inputs = &input};
    struct stream_plan *plan = draft_new_plan(planner);
    struct stream_node *root = draft_node(&draft, STREAM_PROJECT, draft_read(&draft, 0));
    struct ksql_source *kept = arena_alloc(planner->arena, 1, sizeof *kept);
    size_t count = source->value.column_count + source->header_count;
    struct column *columns = arena_alloc(planner->arena, count, sizeof *columns);
    const struct expr **exprs = arena_alloc(planner->arena, count, sizeof *exprs);

    for (size_t i = 0; i < count; i++) {
        columns[i] = *source_column(source, source->key.column_count + i);
        exprs[i] = expr_column(planner->arena, source->key.column_count + i, columns[i].type);
    }
    /* Header columns are kept as values, in the same places of the row. */
    *kept = *source;
    kept->value.columns = columns;
    kept->value.column_count = count;
    kept->header_count = 0;
    kept->time = (struct time_rule){0};
    root->projection = exprs;
    root->column_count = count;
    plan->root = root;
    plan->target = kept;
    plan->is_queryable = true;
    plan->writes_no_topic = true;
    plan->retention_ms = usual_retention(source);
    plan->starts_at_end[1] = false;
    return plan;
}
