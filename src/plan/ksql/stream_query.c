/* Plans a query's clauses in order, and makes push queries. */
#include <strings.h>

#include "plan/ksql/draft.h"
#include "sql/ksql_expr.h"

static bool add_where(struct draft *draft)
{
    struct ksql_scope scope = draft_scope(draft, STAGE_ROWS, "WHERE");

    /* An aggregate of a table takes back old rows, which must pass as they once did. */
    if (draft->top->is_table && draft_is_grouped(draft)) {
        draft_note_layout(draft, "WHERE %s", ksql_expr_text(draft->query->where, draft->arena));
    }
    const struct expr *where =
        ksql_bind_condition(&scope, draft->query->where, "WHERE", draft->err);

    if (!where) {
        return false;
    }
    draft_filter_early(draft, draft->top, where);
    draft->top = draft_node(draft, STREAM_FILTER, draft->top);
    draft->top->condition = where;
    return true;
}

static const char *name_key(const struct draft *draft, struct namer *namer,
                            const struct sql_expr *node)
{
    struct origin origin;

    if (node->kind != SQL_COLUMN) {
        return namer_name(namer, draft, node);
    }
    const char *name = sql_name_upper(&node->column->name, draft->arena);

    return draft->input_count > 1 && draft_origin(draft, node, &origin)
               ? arena_printf(draft->arena, "%s_%s", draft->inputs[origin.input].alias, name)
               : name;
}

static bool bind_partition_key(struct draft *draft, size_t index, const struct expr **exprs,
                               const struct expr **from_key)
{
    const struct sql_exprs *given = &draft->query->partition_by;
    const struct sql_expr *node = given->items[index];

    exprs[index] = draft_bind(draft, STAGE_ROWS, "PARTITION BY", node);
    if (!exprs[index]) {
        return false;
    }
    if (exprs[index]->type->id == TYPE_UNKNOWN) {
        return planner_refuse(draft->err, node->position,
                              "Cannot PARTITION BY multiple columns including NULL");
    }
    for (size_t i = 0; i < index; i++) {
        if (draft_same(draft, given->items[i], node)) {
            return planner_refuse(draft->err, node->position,
                                  "Duplicate PARTITION BY expression: %s",
                                  ksql_expr_text(node, draft->arena));
        }
    }
    /* This fails, and stays NULL, if it needs more than the old key. */
    from_key[index] = draft_bind(draft, STAGE_OLD_KEY, "PARTITION BY", node);
    return true;
}

static bool add_partition_by(struct draft *draft)
{
    const struct sql_exprs *given = &draft->query->partition_by;
    size_t count = given->count == 1 && given->items[0]->kind == SQL_NULL ? 0 : given->count;
    const struct expr **exprs = arena_alloc(draft->arena, count, sizeof *exprs);
    const struct expr **from_key = arena_alloc(draft->arena, count, sizeof *from_key);
    struct draft_key *keys = arena_alloc(draft->arena, count, sizeof *keys);
    bool keeps_key = count > 0 && count == draft->key_count;
    struct namer namer = {0};

    for (size_t i = 0; i < count; i++) {
        const struct sql_expr *node = given->items[i];

        if (!bind_partition_key(draft, i, exprs, from_key)) {
            return false;
        }
        keys[i] = (struct draft_key){node, name_key(draft, &namer, node), exprs[i]};
        keeps_key = keeps_key && count == 1 && draft_same(draft, node, draft->keys[i].node);
    }
    if (!keeps_key && draft->top->is_table) {
        planner_refuse(draft->err, given->items[0]->position, "Cannot repartition a TABLE source.");
        error_hint(draft->err, "GROUP BY gives a table a new key.");
        return false;
    }
    if (!keeps_key) {
        draft->top = draft_node(draft, STREAM_REKEY, draft->top);
        draft->top->rekey = (struct stream_rekey){.keys = exprs, .keys_from_key = from_key};
        draft_set_key_types(draft, draft->top, exprs, count);
    }
    draft->keys = keys;
    draft->key_count = count;
    draft->key_role = "partitioning expression";
    draft->key_choices = NULL;
    draft->is_repartitioned = true;
    return true;
}

static bool select_rows(struct draft *draft)
{
    draft->first_call = draft->top->column_count;
    if (!draft_select(draft, STAGE_SELECT)) {
        return false;
    }
    if (draft->call_count && draft->top->is_table) {
        return planner_refuse(draft->err, draft->query->position,
                              "Table source is not supported with table functions");
    }
    if (draft->call_count) {
        draft->top = draft_node(draft, STREAM_FLAT_MAP, draft->top);
        draft->top->flat_map = (struct stream_flat_map){draft->table_functions, draft->call_count};
        draft->top->column_count += draft->call_count;
    }
    return true;
}

static bool check_clauses(const struct draft *draft)
{
    const struct sql_stream_query *query = draft->query;
    bool is_grouped = draft_is_grouped(draft);
    bool needs_keys = draft->target_name || draft->input_count > 1;
    const char *problem = NULL;

    if (is_grouped && query->partition_by.count) {
        problem = "Queries only support one of PARTITION BY and GROUP BY.";
    } else if (!is_grouped && query->window.kind) {
        problem = "WINDOW clause requires a GROUP BY clause.";
    } else if (!is_grouped && query->having) {
        problem = "HAVING clause requires a GROUP BY clause.";
    } else if (query->emit == SQL_EMIT_FINAL && !query->window.kind) {
        problem = "EMIT FINAL is only supported for windowed aggregations.";
    }
    for (size_t i = 0; !problem && needs_keys && i < draft->input_count; i++) {
        const struct ksql_source *source = draft->inputs[i].source;

        if (source->view && !source->key.column_count) {
            problem = arena_printf(
                draft->arena,
                "\"%s\" has no key columns, so it can be neither joined nor kept in a topic",
                source->name);
        }
    }
    return !problem || planner_refuse(draft->err, query->position, "%s", problem);
}

static bool plan_clauses(struct draft *draft)
{
    const struct sql_stream_query *query = draft->query;

    return (draft->input_count == 1 || draft_join_all(draft)) &&
           (!query->where || add_where(draft)) &&
           (!query->partition_by.count || add_partition_by(draft)) &&
           (draft_is_grouped(draft) ? draft_group(draft) : select_rows(draft));
}

bool draft_plan(struct draft *draft)
{
    if (!draft_open(draft, NULL) || !check_clauses(draft) || !plan_clauses(draft)) {
        return false;
    }
    if (draft->input_count == 1) {
        return true;
    }
    draft_restart(draft);
    return plan_clauses(draft);
}

struct stream_plan *draft_new_plan(const struct ksql_planner *planner)
{
    struct stream_plan *plan = arena_alloc(planner->arena, 1, sizeof *plan);
    const char *reset = planner_property(planner, "auto.offset.reset");
    const char *cache = planner_property(planner, "cache.max.bytes.buffering");

    plan->limit = -1;
    plan->starts_at_end[0] = !reset || strcasecmp(reset, "earliest") != 0;
    plan->starts_at_end[1] = reset && strcasecmp(reset, "latest") == 0;
    plan->merges_updates = !cache || strcmp(cache, "0") != 0;
    return plan;
}

bool draft_check_pull(const struct sql_stream_query *query, struct error *err)
{
    const char *clause = query->input_count > 1      ? "JOIN"
                         : query->window.kind        ? "WINDOW"
                         : query->group_by.count     ? "GROUP BY"
                         : query->partition_by.count ? "PARTITION BY"
                         : query->having             ? "HAVING"
                                                     : NULL;

    for (size_t i = 0; !clause && i < query->item_count; i++) {
        clause = draft_find_call(query->items[i].expr, KSQL_AGGREGATE_FUNCTION) ? "GROUP BY" : NULL;
    }
    if (clause) {
        planner_refuse(err, query->position, "Pull queries don't support %s clauses.", clause);
        error_hint(err, "Add EMIT CHANGES if you meant a push query.");
    }
    return !clause;
}

const struct stream_plan *ksql_plan_push(const struct ksql_planner *planner,
                                         const struct sql_stream_query *query, struct error *err)
{
    bool is_pull = query->emit == SQL_NO_EMIT;
    struct draft draft = {.planner = planner, .query = query, .err = err, .is_pull = is_pull};

    if ((is_pull && !draft_check_pull(query, err)) || !draft_plan(&draft)) {
        return NULL;
    }
    struct stream_plan *plan = draft_new_plan(planner);
    struct stream_node *root = draft_node(&draft, STREAM_PROJECT, draft.top);
    const struct expr **exprs = arena_alloc(draft.arena, draft.output_count, sizeof *exprs);
    struct column *columns = arena_alloc(draft.arena, draft.output_count, sizeof *columns);
    int *key_places = arena_alloc(draft.arena, draft.output_count, sizeof *key_places);

    for (size_t i = 0; i < draft.output_count; i++) {
        exprs[i] = draft.outputs[i].expr;
        columns[i] = (struct column){.name = draft.outputs[i].name, .type = exprs[i]->type};
        key_places[i] = draft.outputs[i].key;
    }
    root->projection = exprs;
    root->column_count = draft.output_count;
    plan->root = root;
    plan->columns = columns;
    plan->key_places = key_places;
    plan->limit = query->limit;
    plan->ends_at_present = is_pull;
    plan->starts_at_end[0] = plan->starts_at_end[0] && !is_pull;
    return plan;
}
