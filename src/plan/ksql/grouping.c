/* WINDOW, GROUP BY, aggregates and HAVING. */
#include "plan/ksql/draft.h"
#include "sql/ksql_expr.h"

enum {
    DAY_MS = 86400000,
    MOST_OVERLAPPING_WINDOWS = 100000,
};

bool draft_is_grouped(const struct draft *draft)
{
    const struct sql_stream_query *query = draft->query;
    bool is_grouped = query->group_by.count > 0;

    for (size_t i = 0; !is_grouped && i < query->item_count; i++) {
        is_grouped = draft_find_call(query->items[i].expr, KSQL_AGGREGATE_FUNCTION) != NULL;
    }
    return is_grouped;
}

static bool check_window(const struct draft *draft)
{
    const struct sql_window *window = &draft->query->window;
    int64_t grace_ms = window->grace_ms == SQL_NO_DURATION ? 0 : window->grace_ms;
    const char *problem = NULL;

    if (draft->top->is_table) {
        problem = "Windowing not supported for table aggregations.";
    } else if (window->size_ms == 0 || window->advance_ms == 0) {
        problem = "a window's durations must be above 0";
    } else if (window->advance_ms > window->size_ms) {
        problem = "a window cannot advance by more than its size";
    } else if (window->size_ms / window->advance_ms > MOST_OVERLAPPING_WINDOWS) {
        problem = "a record can be in at most 100,000 windows";
    } else if (window->retention_ms != SQL_NO_DURATION &&
               window->retention_ms < window->size_ms + grace_ms) {
        problem = "a window's retention must be at least its size plus its grace period";
    }
    return !problem || planner_refuse(draft->err, window->position, "%s", problem);
}

static struct stream_window plan_window(const struct sql_stream_query *query)
{
    static const enum window_kind kinds[] = {[SQL_TUMBLING] = WINDOW_TUMBLING,
                                             [SQL_HOPPING] = WINDOW_HOPPING,
                                             [SQL_SESSION] = WINDOW_SESSION};
    const struct sql_window *given = &query->window;
    struct stream_window window = {kinds[given->kind], given->size_ms, given->advance_ms,
                                   given->grace_ms, given->retention_ms};
    bool has_retention = given->retention_ms != SQL_NO_DURATION;

    if (given->grace_ms == SQL_NO_DURATION) {
        int64_t open_ms =
            has_retention && given->retention_ms < DAY_MS ? given->retention_ms : DAY_MS;

        window.grace_ms = query->emit == SQL_EMIT_FINAL || open_ms < window.size_ms
                              ? 0
                              : open_ms - window.size_ms;
    }
    if (!has_retention) {
        int64_t needed_ms = window.size_ms + window.grace_ms;

        window.retention_ms = needed_ms > DAY_MS ? needed_ms : DAY_MS;
    }
    return window;
}

/* With no GROUP BY, all rows are grouped under the number 1. */
static bool bind_keys(struct draft *draft, struct stream_node *node)
{
    static const struct sql_expr one = {.kind = SQL_NUMBER, .depth = 1, .terms = 1, .text = "1"};
    const struct sql_exprs *given = &draft->query->group_by;
    size_t count = given->count ? given->count : 1;
    const struct expr **exprs = arena_alloc(draft->arena, count, sizeof *exprs);
    struct draft_key *keys = arena_alloc(draft->arena, count, sizeof *keys);

    for (size_t i = 0; i < count; i++) {
        const struct sql_expr *key = given->count ? given->items[i] : &one;
        const char *text = ksql_expr_text(key, draft->arena);

        exprs[i] = draft_bind(draft, STAGE_ROWS, "GROUP BY", key);
        if (!exprs[i]) {
            return false;
        }
        if (exprs[i]->type->id == TYPE_UNKNOWN) {
            return planner_refuse(draft->err, key->position, "cannot GROUP BY a NULL with no type");
        }
        for (size_t j = 0; j < i; j++) {
            if (draft_same(draft, keys[j].node, key)) {
                return planner_refuse(draft->err, key->position,
                                      "Duplicate GROUP BY expression: %s", text);
            }
        }
        keys[i] = (struct draft_key){key, text, expr_column(draft->arena, i, exprs[i]->type)};
        draft_note_layout(draft, "GROUP BY %s", text);
    }
    node->aggregate.keys = exprs;
    draft_set_key_types(draft, node, exprs, count);
    draft->keys = keys;
    draft->key_count = count;
    draft->key_role = "grouping expression";
    draft->key_choices = NULL;
    return true;
}

static int find_call(const struct draft *draft, const struct sql_expr *node)
{
    for (size_t i = 0; i < draft->call_count; i++) {
        if (draft_same(draft, draft->calls[i], node)) {
            return (int)i;
        }
    }
    return -1;
}

static bool add_call(struct draft *draft, const char *clause, const struct sql_expr *node)
{
    struct ksql_scope scope = draft_scope(draft, STAGE_ARGUMENTS, clause);
    struct aggregator_call call;

    if (draft->call_count == SQL_MAX_COLUMNS) {
        return planner_refuse(draft->err, node->position, "a query has at most %d aggregates",
                              SQL_MAX_COLUMNS);
    }
    if (!ksql_bind_aggregate(&scope, node, &call, draft->err)) {
        return false;
    }
    if (draft->top->is_table && !call.function->undo) {
        return planner_refuse(draft->err, node->position,
                              "The aggregation function %s cannot be applied to a table source, "
                              "only to a stream source.",
                              sql_name_upper(&node->function->name.parts[0], draft->arena));
    }
    draft->calls = arena_extend(draft->arena, draft->calls, draft->call_count, sizeof node);
    draft->aggregates =
        arena_extend(draft->arena, draft->aggregates, draft->call_count, sizeof call);
    draft->calls[draft->call_count] = node;
    draft->aggregates[draft->call_count++] = call;
    draft_note_layout(draft, "%s", ksql_expr_text(node, draft->arena));
    return true;
}

static bool add_calls(struct draft *draft, const char *clause, const struct sql_expr *node)
{
    enum ksql_function_kind kind = draft_call_kind(node);

    if (kind == KSQL_TABLE_FUNCTION) {
        return planner_refuse(draft->err, node->position,
                              "Table functions cannot be used with aggregations.");
    }
    if (kind == KSQL_AGGREGATE_FUNCTION) {
        return find_call(draft, node) >= 0 || add_call(draft, clause, node);
    }
    if (node->kind == SQL_FUNCTION && kind == KSQL_NO_FUNCTION) {
        return draft_bind(draft, STAGE_ROWS, clause, node) != NULL; /* For its error. */
    }
    for (size_t i = 0; i < node->arguments.count; i++) {
        if (!add_calls(draft, clause, node->arguments.items[i])) {
            return false;
        }
    }
    return true;
}

static bool add_all_calls(struct draft *draft)
{
    const struct sql_stream_query *query = draft->query;

    for (size_t i = 0; i < query->item_count; i++) {
        if (!add_calls(draft, "SELECT", query->items[i].expr)) {
            return false;
        }
    }
    if (query->having && !add_calls(draft, "HAVING", query->having)) {
        return false;
    }
    return draft->call_count ||
           planner_refuse(draft->err, query->position,
                          "GROUP BY requires aggregate functions in either the SELECT or HAVING "
                          "clause.");
}

/* The text of each key, with "|+|" between them. */
static const struct expr *bind_legacy_key(struct draft *draft)
{
    static const struct sql_type string = {.name = {{{.text = "STRING"}}, 1}};
    static const struct sql_expr separator = {.kind = SQL_STRING, .text = "|+|"};
    static const struct sql_function function = {.name = {{{.text = "CONCAT_WS"}}, 1}};
    const struct sql_expr **arguments =
        arena_alloc(draft->arena, draft->key_count + 1, sizeof *arguments);
    struct sql_expr *casts = arena_alloc(draft->arena, draft->key_count, sizeof *casts);
    struct sql_expr call = {.kind = SQL_FUNCTION,
                            .function = &function,
                            .arguments = {arguments, draft->key_count + 1}};

    arguments[0] = &separator;
    for (size_t i = 0; i < draft->key_count; i++) {
        casts[i] = (struct sql_expr){
            .kind = SQL_CAST, .type = &string, .arguments = {&draft->keys[i].node, 1}};
        arguments[i + 1] = &casts[i];
    }
    return draft_bind(draft, STAGE_GROUPS, draft->clause, draft->key_count == 1 ? casts : &call);
}

static bool is_legacy_key(const struct draft *draft, const struct sql_expr *node)
{
    return draft->inputs[0].source->is_legacy && node->kind == SQL_COLUMN &&
           ksql_names_equal(&node->column->name, &(struct sql_name){.text = "ROWKEY"});
}

static bool resolve_bound(struct draft *draft, const struct sql_expr *node, const struct expr **out)
{
    size_t row_time = draft->key_count + draft->call_count;
    bool is_start = draft_window_bound(node) == PSEUDO_WINDOWSTART;

    if (strcmp(draft->clause, "SELECT") != 0) {
        return draft_bind(draft, STAGE_ROWS, draft->clause, node) != NULL; /* For its error. */
    }
    if (node->column->table.count && draft_find_input(draft, &node->column->table) < 0) {
        return false;
    }
    if (!node->column->table.count && draft->input_count > 1) {
        planner_refuse(draft->err, node->position, "SELECT column '%s' cannot be resolved.",
                       ksql_expr_text(node, draft->arena));
        error_hint(draft->err, "After a join, put an input's name and a dot before it.");
        return false;
    }
    *out = expr_column(draft->arena, row_time + (is_start ? 1 : 2), type_simple(TYPE_BIGINT));
    return true;
}

bool draft_resolve_grouped(struct draft *draft, const struct sql_expr *node,
                           const struct expr **out)
{
    for (size_t i = 0; i < draft->key_count; i++) {
        /* A literal stays one, because some functions need it to be. */
        if ((node->kind == SQL_COLUMN || node->arguments.count) &&
            draft_same(draft, node, draft->keys[i].node)) {
            *out = draft->keys[i].expr;
            return true;
        }
    }
    if (draft_call_kind(node) == KSQL_AGGREGATE_FUNCTION) {
        size_t index = (size_t)find_call(draft, node);

        *out = expr_column(draft->arena, draft->key_count + index, draft->aggregates[index].type);
        return true;
    }
    if (node->kind != SQL_COLUMN) {
        return true;
    }
    if (draft->query->window.kind && draft_window_bound(node) != PSEUDO_COUNT) {
        return resolve_bound(draft, node, out);
    }
    if (is_legacy_key(draft, node)) {
        *out = bind_legacy_key(draft);
        return *out != NULL;
    }
    if (draft_bind(draft, STAGE_ROWS, draft->clause, node)) {
        planner_refuse(draft->err, node->position,
                       "Non-aggregate %s expression(s) not part of GROUP BY: %s", draft->clause,
                       ksql_expr_text(node, draft->arena));
        error_hint(draft->err, "Add it to GROUP BY, or use an aggregate such as LATEST_BY_OFFSET.");
    }
    return false;
}

/* The target's key is ROWKEY, and the selected grouping columns stay in its value. */
static bool rekey_as_legacy(struct draft *draft)
{
    const struct expr **keys = arena_alloc(draft->arena, 1, sizeof *keys);
    bool is_text = draft->key_count == 1 && draft->keys[0].expr->type->id == TYPE_TEXT;

    keys[0] = bind_legacy_key(draft);
    if (!keys[0]) {
        return false;
    }
    if (!is_text) {
        /* The aggregate's row begins with its key, so one expression serves for both. */
        draft->top = draft_node(draft, STREAM_REKEY, draft->top);
        draft->top->rekey = (struct stream_rekey){.keys = keys, .keys_from_key = keys};
        draft_set_key_types(draft, draft->top, keys, 1);
    }
    draft->keys[0] = (struct draft_key){.name = "ROWKEY", .expr = keys[0]};
    draft->key_count = 1;
    for (size_t i = 0; i < draft->output_count; i++) {
        struct draft_output *output = &draft->outputs[i];

        output->key = is_legacy_key(draft, output->node) && strcmp(output->name, "ROWKEY") == 0
                          ? 0
                          : PUSH_NOT_IN_KEY;
    }
    return true;
}

static bool add_having(struct draft *draft)
{
    struct ksql_scope scope = draft_scope(draft, STAGE_GROUPS, "HAVING");

    draft->top = draft_node(draft, STREAM_FILTER, draft->top);
    draft->top->condition = ksql_bind_condition(&scope, draft->query->having, "HAVING", draft->err);
    return draft->top->condition != NULL;
}

bool draft_group(struct draft *draft)
{
    const struct sql_stream_query *query = draft->query;
    struct stream_node *node = draft_node(draft, STREAM_AGGREGATE, draft->top);
    struct stream_window *window = &node->aggregate.window;

    if ((query->window.kind && !check_window(draft)) || !bind_keys(draft, node) ||
        !add_all_calls(draft)) {
        return false;
    }
    if (query->window.kind) {
        *window = plan_window(query);
        draft_note_layout(draft, "WINDOW %d %lld %lld %d", window->kind, (long long)window->size_ms,
                          (long long)window->advance_ms, query->emit == SQL_EMIT_FINAL);
    }
    node->aggregate.calls = draft->aggregates;
    node->aggregate.call_count = draft->call_count;
    node->aggregate.emits_final = query->emit == SQL_EMIT_FINAL;
    node->is_table = true;
    node->window = window->kind;
    node->column_count = draft->key_count + draft->call_count + 3;
    draft->top = node;
    return (!query->having || add_having(draft)) && draft_select(draft, STAGE_GROUPS) &&
           (!draft->target_name || !draft->inputs[0].source->is_legacy || rekey_as_legacy(draft));
}
