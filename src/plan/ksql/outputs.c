/* The columns that SELECT gives, and their names. */
#include <strings.h>

#include "base/text.h"
#include "plan/ksql/draft.h"

static const char generated_stem[] = "KSQL_COL";

struct name_series {
    const char *stem;
    int64_t next;
};

/* "A_2" has the stem "A" and the number 2. "A" has the number 0. */
static struct slice split_name(const char *name, int64_t *number)
{
    const char *underscore = strrchr(name, '_');

    if (underscore && strspn(underscore + 1, "0123456789") == strlen(underscore + 1) &&
        text_to_integer(slice_of(underscore + 1), number) && *number <= INT32_MAX) {
        return (struct slice){name, (size_t)(underscore - name)};
    }
    *number = 0;
    return slice_of(name);
}

static bool is_taken(const struct draft *draft, const char *stem, int64_t number)
{
    for (size_t i = 0; i < draft->input_count; i++) {
        const struct ksql_source *source = draft->inputs[i].source;

        for (size_t j = 0; j < source_column_count(source); j++) {
            int64_t its_number;

            if (slice_equal(split_name(source_column(source, j)->name, &its_number),
                            slice_of(stem)) &&
                its_number == number) {
                return true;
            }
        }
    }
    return false;
}

const char *namer_next(struct namer *namer, const struct draft *draft, const char *name)
{
    int64_t number;
    const char *stem = arena_text(draft->arena, split_name(name, &number));
    size_t index = 0;

    while (index < namer->count && strcmp(namer->series[index].stem, stem) != 0) {
        index++;
    }
    if (index == namer->count) {
        namer->series = arena_extend(draft->arena, namer->series, index, sizeof *namer->series);
        namer->series[namer->count++] = (struct name_series){stem, number};
    }
    do {
        number = namer->series[index].next++;
    } while (is_taken(draft, stem, number));
    return number || strcmp(stem, generated_stem) == 0
               ? arena_printf(draft->arena, "%s_%lld", stem, (long long)number)
               : stem;
}

const char *namer_name(struct namer *namer, const struct draft *draft, const struct sql_expr *node)
{
    return namer_next(namer, draft,
                      node->kind == SQL_FIELD ? sql_name_upper(node->field, draft->arena)
                                              : generated_stem);
}

static int find_key(const struct draft *draft, const struct sql_expr *node)
{
    for (size_t i = 0; i < draft->key_count; i++) {
        if (draft_same(draft, node, draft->keys[i].node)) {
            return (int)i;
        }
    }
    enum pseudocolumn bound = draft_window_bound(node);

    return bound == PSEUDO_WINDOWSTART ? PUSH_WINDOW_START
           : bound == PSEUDO_WINDOWEND ? PUSH_WINDOW_END
                                       : PUSH_NOT_IN_KEY;
}

static void add_output(struct draft *draft, const struct sql_item *item, const char *name,
                       const struct sql_expr *node)
{
    draft->outputs =
        arena_extend(draft->arena, draft->outputs, draft->output_count, sizeof *draft->outputs);
    draft->outputs[draft->output_count++] =
        (struct draft_output){.name = name,
                              .node = node,
                              .position = item->position,
                              .is_from_star = item->expr->kind == SQL_STAR,
                              .key = find_key(draft, node)};
}

/* Adds the input's columns from `start` up to `end`, but for any that PARTITION BY put first. */
static void add_range(struct draft *draft, const struct sql_item *item, size_t input, size_t start,
                      size_t end, bool skips_keys)
{
    for (size_t position = start; position < end; position++) {
        const struct sql_expr *node = draft_column_node(draft, (struct origin){input, position});
        const char *name = node->column->name.text;

        if (draft->input_count > 1) {
            name = arena_printf(draft->arena, "%s_%s", draft->inputs[input].alias, name);
        }
        if (!skips_keys || find_key(draft, node) < 0) {
            add_output(draft, item, name, node);
        }
    }
}

static void add_bounds(struct draft *draft, const struct sql_item *item, size_t input,
                       bool skips_keys)
{
    const struct ksql_source *source = draft->inputs[input].source;
    bool hides_end = draft->is_pull && source->is_legacy && source->window != WINDOW_SESSION;

    if (source->window) {
        add_range(draft, item, input, source_pseudocolumn(source, PSEUDO_WINDOWSTART),
                  source_pseudocolumn(source, hides_end ? PSEUDO_WINDOWEND : PSEUDO_COUNT),
                  skips_keys);
    }
}

static void expand_input(struct draft *draft, const struct sql_item *item, size_t input)
{
    const struct ksql_source *source = draft->inputs[input].source;

    add_range(draft, item, input, 0, source->key.column_count, false);
    add_bounds(draft, item, input, false);
    add_range(draft, item, input, source->key.column_count, source_column_count(source), false);
}

static void add_join_key(struct draft *draft, const struct sql_item *item, bool skips_keys)
{
    struct sql_column *column = arena_alloc(draft->arena, 1, sizeof *column);
    struct sql_expr *node = arena_alloc(draft->arena, 1, sizeof *node);

    column->name = (struct sql_name){.text = draft->join_key_name, .quoted = true};
    *node = (struct sql_expr){
        .kind = SQL_COLUMN, .position = item->position, .depth = 1, .terms = 1, .column = column};
    if (!skips_keys || find_key(draft, node) < 0) {
        add_output(draft, item, draft->join_key_name, node);
    }
}

/* The new keys come first and the old ones last. After a join, ksqlDB keeps the pseudocolumns. */
static void expand_repartitioned(struct draft *draft, const struct sql_item *item)
{
    bool is_join = draft->input_count > 1;

    for (size_t i = 0; i < draft->key_count; i++) {
        add_output(draft, item, draft->keys[i].name, draft->keys[i].node);
    }
    if (!is_join) {
        add_bounds(draft, item, 0, true);
    }
    for (size_t i = 0; i < draft->input_count; i++) {
        const struct ksql_source *source = draft->inputs[i].source;
        enum pseudocolumn end = is_join && !source->view ? PSEUDO_WINDOWSTART : PSEUDO_ROWTIME;

        add_range(draft, item, i, source->key.column_count, source_pseudocolumn(source, end), true);
        add_range(draft, item, i, 0, source->key.column_count, true);
        if (is_join) {
            add_bounds(draft, item, i, true);
        }
    }
    if (draft->join_key) {
        add_join_key(draft, item, true);
    }
}

static bool expand_star(struct draft *draft, const struct sql_item *item)
{
    const struct sql_path *alias = &item->expr->column->table;
    int input = alias->count ? draft_find_input(draft, alias) : 0;

    if (input < 0) {
        return false;
    }
    if (draft->is_repartitioned && (!alias->count || draft->input_count == 1)) {
        expand_repartitioned(draft, item);
    } else if (alias->count) {
        expand_input(draft, item, (size_t)input);
    } else {
        if (draft->join_key) {
            add_join_key(draft, item, false);
        }
        for (size_t i = 0; i < draft->input_count; i++) {
            expand_input(draft, item, i);
        }
    }
    return true;
}

static bool expand_fields(struct draft *draft, enum draft_stage stage, const struct sql_item *item)
{
    struct ksql_scope scope = draft_scope(draft, stage, "SELECT");
    const struct expr *whole = ksql_bind(&scope, item->expr->arguments.items[0], draft->err);

    if (!whole) {
        return false;
    }
    if (whole->type->id != TYPE_STRUCT) {
        return planner_refuse(draft->err, item->position, "only a STRUCT can come before ->*");
    }
    for (size_t i = 0; i < whole->type->field_count; i++) {
        struct sql_name *field = arena_alloc(draft->arena, 1, sizeof *field);
        struct sql_expr *node = arena_alloc(draft->arena, 1, sizeof *node);

        *field = (struct sql_name){whole->type->fields[i].name, true, item->position};
        *node = *item->expr;
        node->field = field;
        add_output(draft, item, field->text, node);
        draft->outputs[draft->output_count - 1].expr = ksql_field(&scope, whole, i);
    }
    return true;
}

/* In a join, a name that several inputs have takes its input's alias before it. */
static const char *name_of_column(const struct draft *draft, const struct sql_expr *node)
{
    const char *name = sql_name_upper(&node->column->name, draft->arena);
    struct origin origin;
    size_t owner_count = 0;

    for (size_t i = 0; draft->input_count > 1 && i < draft->input_count; i++) {
        owner_count += source_find_column(draft->inputs[i].source, name) >= 0;
    }
    return owner_count > 1 && draft_origin(draft, node, &origin)
               ? arena_printf(draft->arena, "%s_%s", draft->inputs[origin.input].alias, name)
               : name;
}

static bool check_reserved(const struct draft *draft, const struct sql_item *item, const char *name)
{
    const char *folded = sql_name_upper(&(struct sql_name){.text = name}, draft->arena);

    if (pseudocolumn_named(folded) == PSEUDO_COUNT) {
        return true;
    }
    if (item->expr->kind != SQL_COLUMN || strcasecmp(item->expr->column->name.text, name) != 0) {
        return planner_refuse(
            draft->err, item->position,
            "`%s` is a reserved column name. You cannot use it as an alias for a column.", folded);
    }
    return !draft->target_name ||
           planner_refuse(draft->err, item->position,
                          "Reserved column name in select: `%s`. Please remove or alias the "
                          "column.",
                          folded);
}

static bool add_item(struct draft *draft, enum draft_stage stage, struct namer *namer,
                     const struct sql_item *item)
{
    const struct sql_expr *node = item->expr;

    if (node->kind == SQL_STAR) {
        return expand_star(draft, item);
    }
    if (node->kind == SQL_FIELD && !node->field->text) {
        return expand_fields(draft, stage, item);
    }
    const char *name = item->alias.text           ? sql_name_upper(&item->alias, draft->arena)
                       : node->kind == SQL_COLUMN ? name_of_column(draft, node)
                                                  : namer_name(namer, draft, node);

    add_output(draft, item, name, node);
    return check_reserved(draft, item, name);
}

static bool bind_output(struct draft *draft, enum draft_stage stage, struct draft_output *output)
{
    if (!output->expr) {
        output->expr = draft_bind(draft, stage, "SELECT", output->node);
    }
    if (output->expr && output->expr->type->id == TYPE_UNKNOWN) {
        return planner_refuse(draft->err, output->position,
                              "Can't infer a type of null. Please explicitly cast it to a "
                              "required type, e.g. CAST(null AS VARCHAR).");
    }
    return output->expr != NULL;
}

bool draft_select(struct draft *draft, enum draft_stage stage)
{
    struct namer namer = {0};

    for (size_t i = 0; i < draft->query->item_count; i++) {
        const struct sql_item *item = &draft->query->items[i];
        size_t first = draft->output_count;

        if (!add_item(draft, stage, &namer, item)) {
            return false;
        }
        if (draft->output_count > SQL_MAX_COLUMNS) {
            return planner_refuse(draft->err, item->position, "a query gives at most %d columns",
                                  SQL_MAX_COLUMNS);
        }
        for (size_t j = first; j < draft->output_count; j++) {
            if (!bind_output(draft, stage, &draft->outputs[j])) {
                return false;
            }
        }
    }
    return true;
}
