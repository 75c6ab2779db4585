/* A draft's inputs, and what the names in its expressions mean. */
#include "plan/ksql/draft.h"

#include "base/text.h"
#include "sql/ksql_expr.h"

static bool open_input(struct draft *draft, size_t index, const struct ksql_source *source)
{
    const struct sql_stream_input *given = &draft->query->inputs[index];
    const struct sql_name *last = &given->name.parts[given->name.count - 1];
    struct draft_input *input = &draft->inputs[index];

    if (!source) {
        source = draft->planner->find_source(draft->planner->context, &given->name, draft->err);
    }
    if (!source) {
        sql_locate(draft->err, given->name.parts[0].position);
        return false;
    }
    input->source = source;
    input->alias = sql_name_upper(given->alias.text ? &given->alias : last, draft->arena);
    input->places = arena_alloc(draft->arena, source_row_width(source), sizeof *input->places);
    input->is_used = arena_alloc(draft->arena, source_row_width(source), sizeof *input->is_used);
    for (size_t i = 0; i < index; i++) {
        if (strcmp(draft->inputs[i].source->name, source->name) == 0) {
            planner_refuse(draft->err, last->position, "Can not join '%s' to itself", source->name);
            error_hint(draft->err, "Declare a second stream or table on its topic.");
            return false;
        }
        if (strcmp(draft->inputs[i].alias, input->alias) == 0) {
            return planner_refuse(draft->err, last->position, "alias `%s` is used twice",
                                  input->alias);
        }
    }
    return true;
}

struct stream_node *draft_read(struct draft *draft, size_t input)
{
    const struct ksql_source *source = draft->inputs[input].source;
    struct stream_node *node = arena_alloc(draft->arena, 1, sizeof *node);
    const struct type **types = arena_alloc(draft->arena, source->key.column_count, sizeof *types);

    for (size_t i = 0; i < source->key.column_count; i++) {
        types[i] = source->key.columns[i].type;
    }
    for (size_t i = 0; i < source_row_width(source); i++) {
        draft->inputs[input].places[i] = (int)i;
    }
    *node = (struct stream_node){.kind = STREAM_SOURCE,
                                 .is_table = source->is_table,
                                 .window = source->window,
                                 .key_types = types,
                                 .key_count = source->key.column_count,
                                 .column_count = source_row_width(source),
                                 .is_used = draft->inputs[input].is_used,
                                 .source = source};
    return node;
}

static void read_first(struct draft *draft)
{
    const struct ksql_source *source = draft->inputs[0].source;

    draft->joined_count = 1;
    draft->top = draft_read(draft, 0);
    draft->layout = source->name;
    draft->key_role = "key column";
    draft->key_count = source->key.column_count;
    draft->keys = arena_alloc(draft->arena, draft->key_count, sizeof *draft->keys);
    for (size_t i = 0; i < draft->key_count; i++) {
        const struct column *column = &source->key.columns[i];

        draft->keys[i] =
            (struct draft_key){draft_column_node(draft, (struct origin){0, i}), column->name,
                               expr_column(draft->arena, i, column->type)};
    }
}

bool draft_open(struct draft *draft, const struct ksql_source *first)
{
    draft->arena = draft->planner->arena;
    draft->input_count = draft->query->input_count;
    draft->inputs = arena_alloc(draft->arena, draft->input_count, sizeof *draft->inputs);
    for (size_t i = 0; i < draft->input_count; i++) {
        if (!open_input(draft, i, i == 0 ? first : NULL)) {
            return false;
        }
    }
    read_first(draft);
    return true;
}

void draft_restart(struct draft *draft)
{
    *draft = (struct draft){.planner = draft->planner,
                            .query = draft->query,
                            .arena = draft->arena,
                            .err = draft->err,
                            .target_name = draft->target_name,
                            .inputs = draft->inputs,
                            .input_count = draft->input_count,
                            .knows_uses = true};
    read_first(draft);
}

struct stream_node *draft_node(struct draft *draft, enum stream_node_kind kind,
                               const struct stream_node *input)
{
    struct stream_node *node = arena_alloc(draft->arena, 1, sizeof *node);

    node->kind = kind;
    node->inputs[0] = input;
    node->input_count = 1;
    node->is_table = input->is_table;
    node->window = input->window;
    node->key_types = input->key_types;
    node->key_count = input->key_count;
    node->column_count = input->column_count;
    return node;
}

void draft_set_key_types(struct draft *draft, struct stream_node *node,
                         const struct expr *const *keys, size_t count)
{
    const struct type **types = arena_alloc(draft->arena, count, sizeof *types);

    for (size_t i = 0; i < count; i++) {
        types[i] = keys[i]->type;
    }
    node->key_types = types;
    node->key_count = count;
}

void draft_note_layout(struct draft *draft, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;

    if (!draft->target_name) {
        return;
    }
    buffer_printf(&text, "%s ", draft->layout);
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    draft->layout = arena_text(draft->arena, buffer_slice(&text));
    buffer_free(&text);
}

const struct sql_expr *draft_column_node(struct draft *draft, struct origin origin)
{
    const struct draft_input *input = &draft->inputs[origin.input];
    struct sql_column *column = arena_alloc(draft->arena, 1, sizeof *column);
    struct sql_expr *node = arena_alloc(draft->arena, 1, sizeof *node);

    column->table = (struct sql_path){{{.text = input->alias, .quoted = true}}, 1};
    column->name = (struct sql_name){.text = source_column(input->source, origin.position)->name,
                                     .quoted = true};
    *node = (struct sql_expr){.kind = SQL_COLUMN,
                              .position = draft->query->position,
                              .depth = 1,
                              .terms = 1,
                              .column = column};
    return node;
}

const struct expr *draft_column(struct draft *draft, struct origin origin)
{
    struct draft_input *input = &draft->inputs[origin.input];

    input->is_used[origin.position] = true;
    draft->inputs_named |= UINT64_C(1) << origin.input;
    return expr_column(draft->arena, (size_t)input->places[origin.position],
                       source_column(input->source, origin.position)->type);
}

static bool is_named(const struct sql_name *name, const char *text)
{
    return name->quoted ? strcmp(name->text, text) == 0
                        : ksql_names_equal(name, &(struct sql_name){.text = text, .quoted = true});
}

static int find_position(const struct ksql_source *source, const struct sql_name *name)
{
    size_t count = source_pseudocolumn(source, source->window ? PSEUDO_COUNT : PSEUDO_WINDOWSTART);

    for (size_t i = 0; i < count; i++) {
        if (is_named(name, source_column(source, i)->name)) {
            return (int)i;
        }
    }
    return -1;
}

/* How many inputs have the column. The first two go in `found`. */
static size_t find_origins(const struct draft *draft, const struct sql_column *column,
                           struct origin found[2])
{
    size_t count = 0;

    for (size_t i = 0; i < draft->joined_count && column->table.count < 2; i++) {
        const struct draft_input *input = &draft->inputs[i];
        int position = !column->table.count || is_named(&column->table.parts[0], input->alias)
                           ? find_position(input->source, &column->name)
                           : -1;

        if (position >= 0 && count < 2) {
            found[count++] = (struct origin){i, (size_t)position};
        }
    }
    return count;
}

bool draft_origin(const struct draft *draft, const struct sql_expr *node, struct origin *out)
{
    struct origin found[2] = {0};
    bool is_found =
        node && node->kind == SQL_COLUMN && find_origins(draft, node->column, found) == 1;

    *out = found[0];
    return is_found;
}

int draft_find_input(const struct draft *draft, const struct sql_path *alias)
{
    for (size_t i = 0; i < draft->joined_count && alias->count == 1; i++) {
        if (is_named(&alias->parts[0], draft->inputs[i].alias)) {
            return (int)i;
        }
    }
    planner_refuse(draft->err, alias->parts[0].position,
                   "'%s' is not a valid stream/table name or alias.",
                   sql_name_upper(&alias->parts[0], draft->arena));
    return -1;
}

static bool is_same_column(void *context, const struct sql_expr *left, const struct sql_expr *right)
{
    struct origin origins[2];
    bool is_known = draft_origin(context, left, &origins[0]);

    if (is_known != draft_origin(context, right, &origins[1])) {
        return false;
    }
    return is_known
               ? origins[0].input == origins[1].input && origins[0].position == origins[1].position
               : ksql_names_equal(&left->column->name, &right->column->name);
}

bool draft_same(const struct draft *draft, const struct sql_expr *left,
                const struct sql_expr *right)
{
    return left && right && sql_expr_equal(left, right, is_same_column, (void *)draft);
}

enum pseudocolumn draft_window_bound(const struct sql_expr *node)
{
    if (!node || node->kind != SQL_COLUMN) {
        return PSEUDO_COUNT;
    }
    if (is_named(&node->column->name, "WINDOWSTART")) {
        return PSEUDO_WINDOWSTART;
    }
    return is_named(&node->column->name, "WINDOWEND") ? PSEUDO_WINDOWEND : PSEUDO_COUNT;
}

static bool refuse_unknown(const struct draft *draft, const struct sql_expr *node)
{
    struct suggestion suggestion = {.wanted = sql_name_upper(&node->column->name, draft->arena)};

    if (node->column->table.count && draft_find_input(draft, &node->column->table) < 0) {
        return false;
    }
    planner_refuse(draft->err, node->position, "%s column '%s' cannot be resolved.", draft->clause,
                   ksql_expr_text(node, draft->arena));
    for (size_t i = 0; i < draft->joined_count; i++) {
        for (size_t j = 0; j < source_column_count(draft->inputs[i].source); j++) {
            suggestion_offer(&suggestion, source_column(draft->inputs[i].source, j)->name);
        }
    }
    if (suggestion.best) {
        error_hint(draft->err, "Did you mean `%s`?", suggestion.best);
    }
    return false;
}

static bool check_pseudocolumn(const struct draft *draft, const struct sql_expr *node,
                               struct origin origin)
{
    const struct ksql_source *source = draft->inputs[origin.input].source;
    bool is_place = origin.position == source_pseudocolumn(source, PSEUDO_ROWPARTITION) ||
                    origin.position == source_pseudocolumn(source, PSEUDO_ROWOFFSET);

    return !is_place || !(draft->is_pull || source->view) ||
           planner_refuse(draft->err, node->position, "%s don't support the column `%s`.",
                          draft->is_pull ? "Pull queries" : "Views",
                          source_column(source, origin.position)->name);
}

static bool resolve_column(struct draft *draft, const struct sql_expr *node,
                           const struct expr **out)
{
    struct origin found[2];
    size_t count = find_origins(draft, node->column, found);

    if (draft->query->window.kind && draft_window_bound(node) != PSEUDO_COUNT) {
        return planner_refuse(draft->err, node->position,
                              "Window bounds column %s can only be used in the SELECT clause of "
                              "windowed aggregations and can not be passed to aggregate functions.",
                              ksql_expr_text(node, draft->arena));
    }
    if (count == 0 && draft->join_key && !node->column->table.count &&
        is_named(&node->column->name, draft->join_key_name)) {
        *out = draft->join_key;
        return true;
    }
    if (count == 0) {
        return refuse_unknown(draft, node);
    }
    if (count > 1) {
        const char *name = sql_name_upper(&node->column->name, draft->arena);

        return planner_refuse(
            draft->err, node->position, "Column '%s' is ambiguous. Could be %s.%s or %s.%s.", name,
            draft->inputs[found[0].input].alias, name, draft->inputs[found[1].input].alias, name);
    }
    *out = draft_column(draft, found[0]);
    return check_pseudocolumn(draft, node, found[0]);
}

static bool resolve_in_key(struct draft *draft, const struct sql_expr *node,
                           const struct expr **out)
{
    for (size_t i = 0; i < draft->key_count; i++) {
        if (draft_same(draft, node, draft->keys[i].node)) {
            *out = expr_column(draft->arena, i, draft->keys[i].expr->type);
            return true;
        }
    }
    return refuse_unknown(draft, node);
}

/* Its result is a column that the flat map adds. */
static bool resolve_table_function(struct draft *draft, const struct sql_expr *node,
                                   const struct expr **out)
{
    struct ksql_scope scope = draft_scope(draft, STAGE_ARGUMENTS, draft->clause);
    struct table_function_call call;

    if (!ksql_bind_table_function(&scope, node, &call, draft->err)) {
        return false;
    }
    draft->stage = STAGE_SELECT;
    draft->table_functions =
        arena_extend(draft->arena, draft->table_functions, draft->call_count, sizeof call);
    draft->table_functions[draft->call_count] = call;
    *out = expr_column(draft->arena, draft->first_call + draft->call_count++, call.type);
    return true;
}

enum ksql_function_kind draft_call_kind(const struct sql_expr *node)
{
    return node->kind == SQL_FUNCTION ? ksql_function_kind_of(node->function->name.parts[0].text)
                                      : KSQL_NO_FUNCTION;
}

const struct sql_expr *draft_find_call(const struct sql_expr *node, enum ksql_function_kind kind)
{
    const struct sql_expr *call = NULL;

    if (draft_call_kind(node) == kind) {
        return node;
    }
    for (size_t i = 0; !call && i < node->arguments.count; i++) {
        call = draft_find_call(node->arguments.items[i], kind);
    }
    return call;
}

static bool refuse_call(const struct draft *draft, const struct sql_expr *node, const char *kind)
{
    const char *name = sql_name_upper(&node->function->name.parts[0], draft->arena);

    if (draft->stage == STAGE_ARGUMENTS) {
        return planner_refuse(draft->err, node->position,
                              "Aggregate and table functions can not be nested: %s", name);
    }
    return planner_refuse(draft->err, node->position, "%s does not support %s functions: %s",
                          draft->is_pull ? "A pull query" : draft->clause, kind, name);
}

/* In ksqlDB a lambda's variable cannot hide a column. */
static bool check_lambda(const struct draft *draft, const struct sql_expr *node)
{
    for (size_t i = 0; i < node->names->count; i++) {
        struct sql_column column = {.name = node->names->items[i]};
        struct origin found[2];

        if (find_origins(draft, &column, found)) {
            return planner_refuse(draft->err, column.name.position,
                                  "Lambda function argument can't be a column name: %s",
                                  sql_name_upper(&column.name, draft->arena));
        }
    }
    return true;
}

static bool check_lambdas(const struct draft *draft, const struct sql_expr *call)
{
    for (size_t i = 0; i < call->arguments.count; i++) {
        const struct sql_expr *argument = call->arguments.items[i];

        if (argument->kind == SQL_LAMBDA && !check_lambda(draft, argument)) {
            return false;
        }
    }
    return true;
}

static bool resolve(void *context, const struct sql_expr *node, const struct expr **out,
                    struct error *err)
{
    struct draft *draft = context;
    enum ksql_function_kind kind = draft_call_kind(node);

    (void)err; /* It is the draft's. */
    *out = NULL;
    if (kind == KSQL_SCALAR_FUNCTION && !check_lambdas(draft, node)) {
        return false;
    }
    if (draft->stage == STAGE_GROUPS) {
        return draft_resolve_grouped(draft, node, out);
    }
    if (node->kind == SQL_COLUMN) {
        return (draft->stage == STAGE_OLD_KEY ? resolve_in_key : resolve_column)(draft, node, out);
    }
    if (kind == KSQL_TABLE_FUNCTION) {
        return draft->stage == STAGE_SELECT ? resolve_table_function(draft, node, out)
                                            : refuse_call(draft, node, "table");
    }
    if (node->kind == SQL_CASE && draft->stage == STAGE_SELECT &&
        draft_find_call(node, KSQL_TABLE_FUNCTION)) {
        return planner_refuse(draft->err, node->position, "Table functions cannot be used in CASE");
    }
    return kind != KSQL_AGGREGATE_FUNCTION || refuse_call(draft, node, "aggregate");
}

static const struct type *find_type(void *context, const char *name)
{
    const struct ksql_planner *planner = ((struct draft *)context)->planner;

    return planner->find_type(planner->context, name);
}

struct ksql_scope draft_scope(struct draft *draft, enum draft_stage stage, const char *clause)
{
    draft->stage = stage;
    draft->clause = clause;
    return (struct ksql_scope){draft->arena, draft->planner->properties, resolve, find_type, draft};
}

const struct expr *draft_bind(struct draft *draft, enum draft_stage stage, const char *clause,
                              const struct sql_expr *node)
{
    struct ksql_scope scope = draft_scope(draft, stage, clause);

    return ksql_bind(&scope, node, draft->err);
}
