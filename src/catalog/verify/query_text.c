#include "catalog/verify/query_text.h"

#include "catalog/views.h"
#include "plan/routines.h"
#include "sql/parser.h"
#include "sql/quoting.h"
#include "weir_connector.h"

enum {
    LONGEST_TEXT = 16 * 1024 * 1024
};

/* Some text, or else one of the clock's functions. */
struct text_piece {
    struct slice text;
    const struct clock_function *clock;
};

static const struct clock_function {
    const char *name;
    bool is_call;
    const char *type;
    const char *mysql_type;
} clock_functions[] = {
    {"now", true, "timestamptz", "DATETIME(6)"},
    {"transaction_timestamp", true, "timestamptz", "DATETIME(6)"},
    {"statement_timestamp", true, "timestamptz", "DATETIME(6)"},
    {"current_timestamp", false, "timestamptz", "DATETIME(6)"},
    {"localtimestamp", false, "timestamp", "DATETIME(6)"},
    {"current_date", false, "date", "DATE"},
    {"current_time", false, "timetz", "TIME(6)"},
    {"localtime", false, "time", "TIME(6)"},
};

/* A name in a FROM, and what it stands for. */
struct mention {
    struct sql_path path;
    struct plan_table input;
};

struct expansion {
    struct query_text *text;
    const struct view_entry *view;
    const struct plan *plan;
    struct mention *mentions;
    size_t mention_count;
};

static void add_piece(struct query_text *text, struct text_piece piece)
{
    text->pieces = arena_extend(text->draft->arena, text->pieces, text->piece_count, sizeof piece);
    text->pieces[text->piece_count++] = piece;
    text->length += piece.text.length + sizeof piece;
}

static void add_text(struct query_text *text, const char *bytes)
{
    add_piece(text, (struct text_piece){.text = slice_of(bytes)});
}

static bool note_mention(void *context, const struct sql_path *path, struct plan_table *out,
                         struct error *err)
{
    struct expansion *expansion = context;
    struct arena *arena = expansion->text->draft->arena;
    uint32_t id = view_spec_input(&expansion->view->spec, path, arena, err);

    for (size_t i = 0; i < expansion->plan->table_count; i++) {
        if (expansion->plan->tables[i].id == id) {
            *out = expansion->plan->tables[i];
            expansion->mentions = arena_extend(arena, expansion->mentions, expansion->mention_count,
                                               sizeof *expansion->mentions);
            expansion->mentions[expansion->mention_count++] = (struct mention){*path, *out};
            return true;
        }
    }
    return false;
}

static bool note_table(struct query_text *text, const struct table_entry *table, struct error *err)
{
    struct arena *arena = text->draft->arena;

    if (table->kind == TABLE_OF_CLOCK) {
        text->clock = table->id;
        return true;
    }
    if (!table->source || (text->source && text->source != table->source)) {
        error_set(err, ERROR_UNSUPPORTED, "no one database can run the query");
        error_cause(
            err, table->source ? "Table \"%s\" is another connector's." : "Only Weir has \"%s\".",
            table->name.name);
        return false;
    }
    text->source = table->source;
    for (size_t i = 0; i < text->table_count; i++) {
        if (strcmp(text->tables[i].schema, table->name.schema) == 0 &&
            strcmp(text->tables[i].name, table->name.name) == 0) {
            return true;
        }
    }
    text->tables = arena_extend(arena, text->tables, text->table_count, sizeof *text->tables);
    text->tables[text->table_count++] = (struct weir_table_name){
        "", arena_string(arena, table->name.schema), arena_string(arena, table->name.name)};
    return true;
}

static const char *quoted_path(const struct mention *mention, struct arena *arena)
{
    return sql_quote_name(sql_name_lower(&mention->path.parts[0], arena), arena);
}

static const struct mention *mention_at(const struct expansion *expansion,
                                        struct sql_position position)
{
    for (size_t i = 0; i < expansion->mention_count; i++) {
        struct sql_position own = expansion->mentions[i].path.parts[0].position;

        if (own.line == position.line && own.column == position.column &&
            expansion->mentions[i].input.id != expansion->text->clock) {
            return &expansion->mentions[i];
        }
    }
    return NULL;
}

static const struct clock_function *clock_at(const struct parser *parser)
{
    for (size_t i = 0; i < COUNT_OF(clock_functions); i++) {
        if (token_is_any(&parser->tokens[0], clock_functions[i].name) &&
            clock_functions[i].is_call == token_is_any(&parser->tokens[1], "(")) {
            return &clock_functions[i];
        }
    }
    return NULL;
}

/* Takes what starts at the current token and gives what replaces it, if anything does. */
static bool replace_token(const struct expansion *expansion, struct parser *parser,
                          struct text_piece *out)
{
    struct arena *arena = parser->arena;
    const struct mention *mention = mention_at(expansion, parser_position(parser));
    const struct table_entry *table =
        mention ? tables_with_id(expansion->text->draft->catalog, mention->input.id) : NULL;
    size_t count = 1;

    if (token_is_any(&parser->tokens[0], "pg_catalog") && token_is_any(&parser->tokens[1], ".") &&
        token_is_any(&parser->tokens[2], "now")) {
        *out = (struct text_piece){.clock = clock_functions};
        count = 5;
    } else if (clock_at(parser)) {
        *out = (struct text_piece){.clock = clock_at(parser)};
        count = out->clock->is_call ? 3 : 1;
    } else if (table) {
        *out = (struct text_piece){
            .text = slice_of(arena_printf(arena, "%s.%s", sql_quote_name(table->name.schema, arena),
                                          sql_quote_name(table->name.name, arena)))};
        count = 2 * mention->path.count - 1;
    } else if (mention) {
        *out = (struct text_piece){.text = slice_of(quoted_path(mention, arena))};
    } else if (parser->tokens[0].kind == TOKEN_QUOTED_NAME) {
        *out =
            (struct text_piece){.text = slice_of(sql_quote_name(parser->tokens[0].value, arena))};
    } else {
        return false;
    }
    while (count-- > 0) {
        parser_take(parser);
    }
    return true;
}

/* After it may come PRIMARY KEY, WITH DATA, and the definitions of the functions that it calls. */
static bool is_at_end_of_query(const struct parser *parser)
{
    const struct token *next = &parser->tokens[parser_at(parser, "with data") ? 2 : 0];

    return next->kind == TOKEN_END || token_is_any(next, ";") || parser_at(parser, "primary key");
}

/* The query begins after the statement's first AS. */
static void copy_query(const struct expansion *expansion, const char *statement)
{
    struct query_text *text = expansion->text;
    struct error unused;
    struct parser parser = {.arena = text->draft->arena, .err = &unused};
    struct text_piece piece;
    bool is_label = false;

    parser_start(&parser, slice_of(statement), (struct sql_position){1, 1}, false);
    while (!parser_accept(&parser, "as")) {
        parser_take(&parser);
    }
    const char *start = parser.previous_end;

    while (!is_at_end_of_query(&parser)) {
        struct slice before = {start, (size_t)(parser.tokens[0].source.data - start)};

        if ((!is_label || parser.tokens[0].kind == TOKEN_QUOTED_NAME) &&
            replace_token(expansion, &parser, &piece)) {
            add_piece(text, (struct text_piece){.text = before});
            add_piece(text, piece);
            start = parser.previous_end;
            is_label = false;
        } else {
            is_label = token_is_any(&parser.tokens[0], "as .");
            parser_take(&parser);
        }
    }
    add_piece(text, (struct text_piece){.text = parser_taken_since(&parser, start)});
}

const struct plan_node *query_text_last_limit(const struct plan *plan)
{
    const struct plan_node *node = plan->root;

    while (node->kind == PLAN_PROJECT) {
        node = node->inputs[0];
    }
    return node->kind == PLAN_TOP && node->top.partition_count == 0 ? node : NULL;
}

static bool expand(struct query_text *text, const struct view_entry *view, struct error *err);

/* Notes each table, and defines each view. Returns how many of those there are, or -1. */
static int define_inputs(const struct expansion *expansion, struct error *err)
{
    struct query_text *text = expansion->text;
    struct draft *draft = text->draft;
    int count = 0;

    for (const struct mention *mention = expansion->mentions;
         mention < expansion->mentions + expansion->mention_count; mention++) {
        const struct table_entry *table = tables_with_id(draft->catalog, mention->input.id);
        const char *name = quoted_path(mention, draft->arena);
        const struct mention *first = expansion->mentions;

        while (first->input.id != mention->input.id ||
               strcmp(quoted_path(first, draft->arena), name) != 0) {
            first++;
        }
        if (table && !note_table(text, table, err)) {
            return -1;
        }
        if (table || first != mention) {
            continue;
        }
        add_text(text, arena_printf(draft->arena, "%s %s AS (", count++ ? "," : "WITH", name));
        if (!expand(text, views_with_id(draft->catalog, mention->input.id), err)) {
            return -1;
        }
        add_text(text, ")");
    }
    return count;
}

static bool expand(struct query_text *text, const struct view_entry *view, struct error *err)
{
    struct arena *arena = text->draft->arena;
    struct expansion expansion = {
        .text = text, .view = view, .plan = draft_replan(text->draft, &view->spec, err)};
    const char *statement = arena_string(arena, view->spec.statement);
    const struct sql_statement *parsed =
        expansion.plan ? routines_read_view(statement, arena, err) : NULL;

    if (!parsed ||
        !plan_view(parsed, &(struct plan_resolver){.resolve = note_mention, .context = &expansion},
                   arena, err)) {
        return false;
    }
    if (text->length > LONGEST_TEXT) {
        error_set(err, ERROR_UNSUPPORTED, "with the views that it reads, the query is over 16 MB");
        return false;
    }
    int defined_count = define_inputs(&expansion, err);

    add_text(text, defined_count ? " SELECT * FROM (" : "");
    copy_query(&expansion, statement);
    add_text(text, defined_count ? ") expanded" : "");
    return defined_count >= 0;
}

bool query_text_build(struct query_text *text, const struct view_entry *view, struct error *err)
{
    if (!expand(text, view, err)) {
        return false;
    }
    if (!text->source) {
        error_set(err, ERROR_UNSUPPORTED, "the query reads no database");
    }
    return text->source != NULL;
}

const char *query_text_finish(const struct query_text *text, const struct plan *plan,
                              const bool *as_json, int64_t now, bool is_mysql)
{
    struct arena *arena = text->draft->arena;
    struct value moment = value_integer(now);
    struct buffer out = {0};

    for (size_t i = 0; !is_mysql && i < plan->column_count; i++) {
        buffer_printf(&out, "%s %s(c%zu)", i ? "," : "SELECT", as_json[i] ? "to_json" : "", i);
    }
    buffer_append_text(&out, is_mysql ? "" : " FROM (");
    for (const struct text_piece *piece = text->pieces; piece < text->pieces + text->piece_count;
         piece++) {
        buffer_append_slice(&out, piece->text);
        if (piece->clock) {
            buffer_append_text(&out, "(SELECT CAST(TIMESTAMP '");
            value_print(type_simple(TYPE_TIMESTAMP), &moment, &out);
            buffer_printf(&out, "'%s AS %s) AS \"%s\")", is_mysql ? "" : "::timestamptz",
                          is_mysql ? piece->clock->mysql_type : piece->clock->type,
                          piece->clock->name);
        }
    }
    for (size_t i = 0; !is_mysql && i < plan->column_count; i++) {
        buffer_printf(&out, "%sc%zu%s", i ? ", " : ") answer (", i,
                      i + 1 == plan->column_count ? ")" : "");
    }
    const char *query = arena_text(arena, buffer_slice(&out));

    buffer_free(&out);
    return query;
}
