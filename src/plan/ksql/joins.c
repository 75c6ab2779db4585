/* Joins each input in turn to what comes before it, and works out the result's key. */
#include "data/ksql_type.h"
#include "plan/ksql/draft.h"
#include "sql/ksql_expr.h"

enum side {
    LEFT,
    RIGHT
};

struct joining {
    struct draft *draft;
    /* The expressions that equal the key of all that is joined so far. */
    struct sql_exprs equals;

    /* Of the join at hand. */
    size_t index;
    const struct sql_stream_input *given;
    struct stream_node *nodes[2];
    const struct sql_expr *sides[2];
    const struct expr *keys[2];
};

static bool refuse(const struct joining *joining, const char *message, const char *hint)
{
    planner_refuse(joining->draft->err, joining->given->condition->position, "%s", message);
    error_hint(joining->draft->err, "%s", hint);
    return false;
}

static bool is_among(const struct draft *draft, const struct sql_exprs *list,
                     const struct sql_expr *node)
{
    for (size_t i = 0; i < list->count; i++) {
        if (draft_same(draft, list->items[i], node)) {
            return true;
        }
    }
    return false;
}

static void add_once(struct draft *draft, struct sql_exprs *list, const struct sql_expr *node)
{
    if (!is_among(draft, list, node)) {
        list->items = arena_extend(draft->arena, list->items, list->count, sizeof node);
        list->items[list->count++] = node;
    }
}

/* The columns of an input that equal its whole key. */
static struct sql_exprs own_key(struct draft *draft, size_t input)
{
    const struct ksql_source *source = draft->inputs[input].source;
    struct sql_exprs list = {0};

    if (source->key.column_count == 1) {
        add_once(draft, &list, draft_column_node(draft, (struct origin){input, 0}));
    }
    if (source->legacy_key && source->is_table) {
        size_t position = (size_t)source_find_column(source, source->legacy_key);

        if (source_column(source, position)->type->id == TYPE_TEXT) {
            add_once(draft, &list, draft_column_node(draft, (struct origin){input, position}));
        }
    }
    return list;
}

static bool read_condition(struct joining *joining)
{
    struct draft *draft = joining->draft;
    const struct sql_expr *condition = joining->given->condition;
    uint64_t newest = UINT64_C(1) << joining->index;

    if (condition->kind != SQL_OPERATOR || strcmp(condition->text, "=") != 0) {
        return refuse(joining, "Invalid join condition: it must be one equality",
                      "Put other conditions in WHERE, or join on a STRUCT of several columns.");
    }
    for (size_t i = 0; i < 2; i++) {
        const struct sql_expr *node = condition->arguments.items[i];

        draft->inputs_named = 0;

        const struct expr *key = draft_bind(draft, STAGE_ROWS, "JOIN ON", node);
        enum side side = draft->inputs_named == newest ? RIGHT : LEFT;

        if (!key) {
            return false;
        }
        if (__builtin_popcountll(draft->inputs_named) != 1 || joining->sides[side]) {
            return refuse(joining,
                          "Invalid join condition: each side must reference exactly one source",
                          arena_printf(draft->arena, "Compare `%s` with one that comes before it.",
                                       draft->inputs[joining->index].alias));
        }
        joining->sides[side] = node;
        joining->keys[side] = key;
    }
    return true;
}

static bool check_windows(const struct joining *joining)
{
    enum window_kind left = joining->nodes[LEFT]->window;
    enum window_kind right = joining->nodes[RIGHT]->window;

    if (!left != !right) {
        return refuse(joining, "Can not join windowed source to non-windowed source.",
                      "A window is part of the key, so no keys would be equal.");
    }
    return (left == WINDOW_SESSION) == (right == WINDOW_SESSION) ||
           refuse(joining, "Incompatible windowed sources.", "Sessions join only other sessions.");
}

static bool check_kinds(const struct joining *joining)
{
    const struct draft *draft = joining->draft;
    const struct sql_stream_input *given = joining->given;
    bool is_left_table = joining->nodes[LEFT]->is_table;
    bool is_right_table = joining->nodes[RIGHT]->is_table;

    if (draft->inputs[0].source->is_legacy != draft->inputs[joining->index].source->is_legacy) {
        return refuse(joining, "a source made WITH (KEY=...) joins only others made that way",
                      "Declare its key in the list of columns instead.");
    }
    if (is_left_table && !is_right_table) {
        return refuse(joining,
                      "Invalid join order: table-stream joins are not supported; only "
                      "stream-table joins.",
                      "Put the stream first.");
    }
    if (is_right_table == given->has_within) {
        return is_right_table
                   ? refuse(joining, "A join with a table has no window.", "Leave WITHIN out.")
                   : refuse(joining, "Stream-Stream joins must have a WITHIN clause specified.",
                            "Put one before ON, such as WITHIN 1 HOUR.");
    }
    if (is_right_table && !is_left_table && given->join > SQL_STREAM_LEFT) {
        return refuse(joining, "Invalid join type: a stream joins a table only as INNER or LEFT",
                      "A change of the table gives no rows, so its rows cannot stand alone.");
    }
    return check_windows(joining);
}

static bool check_types(const struct joining *joining)
{
    struct arena *arena = joining->draft->arena;
    const char *left = ksql_type_name(joining->keys[LEFT]->type, arena);
    const char *right = ksql_type_name(joining->keys[RIGHT]->type, arena);

    return strcmp(left, right) == 0 ||
           refuse(joining,
                  arena_printf(arena,
                               "Invalid join condition: types don't match. Got %s{%s} = %s{%s}.",
                               ksql_expr_text(joining->sides[LEFT], arena), left,
                               ksql_expr_text(joining->sides[RIGHT], arena), right),
                  "CAST one side to the other's type.");
}

static void rekey(struct joining *joining, enum side side)
{
    struct draft *draft = joining->draft;
    struct stream_node *node = draft_node(draft, STREAM_REKEY, joining->nodes[side]);
    const struct expr **keys = arena_alloc(draft->arena, 1, sizeof *keys);

    keys[0] = joining->keys[side];
    node->rekey = (struct stream_rekey){.keys = keys, .drops_rowless = true};
    draft_set_key_types(draft, node, keys, 1);
    joining->nodes[side] = node;
}

/* A join stores its inputs' rows, so they keep only the columns that the query uses. */
static void narrow(struct joining *joining, enum side side)
{
    struct draft *draft = joining->draft;
    struct stream_node *node = draft_node(draft, STREAM_PROJECT, joining->nodes[side]);
    const struct expr **kept = arena_alloc(draft->arena, node->column_count, sizeof *kept);
    size_t end = side == LEFT ? joining->index : joining->index + 1;
    size_t count = 0;

    for (size_t i = side == LEFT ? 0 : joining->index; i < end; i++) {
        struct draft_input *input = &draft->inputs[i];

        for (size_t j = 0; j < source_row_width(input->source); j++) {
            const struct column *column = source_column(input->source, j);

            if (draft->knows_uses && !input->is_used[j]) {
                input->places[j] = -1;
                continue;
            }
            kept[count] = expr_column(draft->arena, (size_t)input->places[j], column->type);
            input->places[j] = (int)count++;
            if (draft->knows_uses && i + 1 >= joining->index) {
                draft_note_layout(draft, "`%s`", column->name);
            }
        }
    }
    node->projection = kept;
    node->column_count = count;
    joining->nodes[side] = node;
}

static bool check_foreign_key(const struct joining *joining)
{
    if (joining->given->join > SQL_STREAM_LEFT) {
        return refuse(joining, "Invalid join type: a foreign-key join is only INNER or LEFT",
                      "Join on both tables' primary keys, or change their order.");
    }
    if (joining->index > 1) {
        return refuse(joining,
                      "Invalid join condition: only the first join of tables can be on "
                      "a foreign key",
                      "Join on the key of what comes before, or make that a table of its own.");
    }
    return !joining->nodes[RIGHT]->window ||
           refuse(joining, "Foreign-key table-table joins are not supported on windowed tables.",
                  "Join on both tables' primary keys.");
}

static void add_join(struct joining *joining, const struct expr *foreign_key)
{
    static const enum stream_join_kind kinds[] = {[SQL_STREAM_INNER] = STREAM_INNER_JOIN,
                                                  [SQL_STREAM_LEFT] = STREAM_LEFT_JOIN,
                                                  [SQL_STREAM_RIGHT] = STREAM_RIGHT_JOIN,
                                                  [SQL_STREAM_OUTER] = STREAM_OUTER_JOIN};
    static const int64_t day_ms = 86400000;
    struct draft *draft = joining->draft;
    const struct sql_stream_input *given = joining->given;
    struct stream_node *node = draft_node(draft, STREAM_JOIN, joining->nodes[LEFT]);
    struct draft_input *right = &draft->inputs[joining->index];
    int64_t size_ms = given->before_ms + given->after_ms;
    bool has_grace = given->grace_ms != SQL_NO_DURATION;

    for (size_t i = 0; i < source_row_width(right->source); i++) {
        right->places[i] += right->places[i] < 0 ? 0 : (int)node->column_count;
    }
    node->inputs[RIGHT] = joining->nodes[RIGHT];
    node->input_count = 2;
    node->column_count += joining->nodes[RIGHT]->column_count;
    for (size_t i = 0; i < node->key_count; i++) {
        draft->keys[i].expr = expr_column(draft->arena, node->column_count++, node->key_types[i]);
    }
    node->column_count += 3;
    node->join = (struct stream_join){.kind = kinds[given->join], .foreign_key = foreign_key};
    if (given->has_within) {
        node->join.before_ms = given->before_ms;
        node->join.after_ms = given->after_ms;
        node->join.has_grace = has_grace;
        node->join.grace_ms = has_grace ? given->grace_ms : size_ms < day_ms ? day_ms - size_ms : 0;
    }
    draft->top = node;
    draft_note_layout(draft, "JOIN %d %s %lld %lld %lld %s", given->join, right->source->name,
                      (long long)given->before_ms, (long long)given->after_ms,
                      (long long)given->grace_ms, ksql_expr_text(given->condition, draft->arena));
}

static bool is_selected(const struct draft *draft, const struct sql_expr *column)
{
    struct origin origin;

    draft_origin(draft, column, &origin);
    for (size_t i = 0; i < draft->query->item_count; i++) {
        const struct sql_expr *item = draft->query->items[i].expr;
        struct sql_name alias = {.text = draft->inputs[origin.input].alias, .quoted = true};

        if (item->kind == SQL_STAR ? !item->column->table.count ||
                                         ksql_names_equal(&item->column->table.parts[0], &alias)
                                   : draft_same(draft, item, column)) {
            return true;
        }
    }
    return false;
}

/* No input's column is the key, so it gets a column of its own. */
static void name_own_key(struct draft *draft)
{
    struct namer namer = {0};
    struct sql_column *column = arena_alloc(draft->arena, 1, sizeof *column);
    struct sql_expr *node = arena_alloc(draft->arena, 1, sizeof *node);

    draft->join_key_name = namer_next(&namer, draft, "ROWKEY");
    draft->join_key = draft->keys[0].expr;
    column->name = (struct sql_name){.text = draft->join_key_name, .quoted = true};
    *node = (struct sql_expr){.kind = SQL_COLUMN,
                              .position = draft->query->position,
                              .depth = 1,
                              .terms = 1,
                              .column = column};
    draft->keys[0].node = node;
    draft->keys[0].name = draft->join_key_name;
}

/* The key is the first column that equals it and is selected. */
static void name_key(struct joining *joining)
{
    struct draft *draft = joining->draft;
    const struct sql_expr *chosen = NULL;
    struct origin origin;

    for (size_t i = 0; i < joining->equals.count; i++) {
        const struct sql_expr *node = joining->equals.items[i];

        if (!draft_origin(draft, node, &origin)) {
            continue;
        }
        const char *text = ksql_expr_text(node, draft->arena);

        draft->key_choices =
            chosen ? arena_printf(draft->arena, "%s or %s", draft->key_choices, text) : text;
        if (!chosen || (!is_selected(draft, chosen) && is_selected(draft, node))) {
            chosen = node;
        }
    }
    draft->key_role = "join expression";
    if (!draft_origin(draft, chosen, &origin)) {
        name_own_key(draft);
        return;
    }
    draft->keys[0].node = chosen;
    draft->keys[0].name =
        arena_printf(draft->arena, "%s_%s", draft->inputs[origin.input].alias,
                     source_column(draft->inputs[origin.input].source, origin.position)->name);
}

/* A column that later inputs also have must still mean the same. */
static const struct sql_expr *qualified(struct draft *draft, const struct sql_expr *node)
{
    struct origin origin;

    return draft_origin(draft, node, &origin) ? draft_column_node(draft, origin) : node;
}

static bool join_on_foreign_key(struct joining *joining)
{
    if (!check_foreign_key(joining)) {
        return false;
    }
    narrow(joining, LEFT);
    narrow(joining, RIGHT);

    const struct expr *key =
        draft_bind(joining->draft, STAGE_ROWS, "JOIN ON", joining->sides[LEFT]);

    if (key) {
        add_join(joining, key);
    }
    return key != NULL;
}

static bool join_next(struct joining *joining)
{
    struct draft *draft = joining->draft;

    if (!read_condition(joining) || !check_kinds(joining)) {
        return false;
    }
    struct sql_exprs right_key = own_key(draft, joining->index);
    bool is_keyed[2] = {is_among(draft, &joining->equals, joining->sides[LEFT]),
                        is_among(draft, &right_key, joining->sides[RIGHT])};

    if (joining->nodes[RIGHT]->is_table && !is_keyed[RIGHT]) {
        return refuse(joining,
                      "Invalid join condition: a table on the right must be joined on "
                      "its primary key",
                      "Make a table that has the wanted column as its only key, with GROUP BY.");
    }
    if (!check_types(joining)) {
        return false;
    }
    if (joining->nodes[LEFT]->is_table && !is_keyed[LEFT]) {
        return join_on_foreign_key(joining);
    }
    for (enum side side = LEFT; side <= RIGHT; side++) {
        if (!is_keyed[side]) {
            rekey(joining, side);
        }
        narrow(joining, side);
    }
    if (!is_keyed[LEFT] || joining->index == 1 || joining->given->join == SQL_STREAM_OUTER) {
        joining->equals = (struct sql_exprs){0};
    }
    if (joining->given->join != SQL_STREAM_OUTER) {
        add_once(draft, &joining->equals, qualified(draft, joining->sides[LEFT]));
        add_once(draft, &joining->equals, qualified(draft, joining->sides[RIGHT]));
    }
    draft->key_count = 1;
    draft->keys = arena_alloc(draft->arena, 1, sizeof *draft->keys);
    add_join(joining, NULL);
    return true;
}

bool draft_join_all(struct draft *draft)
{
    struct joining joining = {.draft = draft, .equals = own_key(draft, 0)};

    for (size_t i = 1; i < draft->input_count; i++) {
        joining = (struct joining){.draft = draft,
                                   .equals = joining.equals,
                                   .index = i,
                                   .given = &draft->query->inputs[i],
                                   .nodes = {draft->top, draft_read(draft, i)}};
        draft->joined_count = i + 1;
        if (!join_next(&joining)) {
            return false;
        }
    }
    if (!draft->top->join.foreign_key) {
        name_key(&joining);
        return true;
    }
    for (size_t i = 0; i < draft->key_count; i++) {
        draft->keys[i].name =
            arena_printf(draft->arena, "%s_%s", draft->inputs[0].alias, draft->keys[i].name);
    }
    return true;
}
