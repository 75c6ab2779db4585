#include "ksql_rig.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "data/ksql_type.h"
#include "format/serde/json_values.h"
#include "sql/parser.h"

static bool resolve(void *context, const struct sql_expr *node, const struct expr **out,
                    struct error *err)
{
    static const char *const names[] = {"NO_INT", "NO_STRING", "NO_BOOLEAN", "ROWTIME", "X"};
    struct ksql_rig *rig = context;
    const struct type *types[] = {type_simple(TYPE_INTEGER), type_simple(TYPE_TEXT),
                                  type_simple(TYPE_BOOLEAN), type_simple(TYPE_BIGINT), rig->x_type};

    if (node->kind != SQL_COLUMN) {
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (types[i] && strcmp(sql_name_upper(&node->column->name, &rig->arena), names[i]) == 0) {
            *out = expr_column(&rig->arena, i, types[i]);
            return true;
        }
    }
    error_set(err, ERROR_INVALID, "no column %s", node->column->name.text);
    return false;
}

static const struct type *find_type(void *context, const char *name)
{
    static const struct type real = {.id = TYPE_DOUBLE};
    static const struct type_field fields[] = {{"E", &real}, {"N", &real}};
    static const struct type point = {.id = TYPE_STRUCT, .fields = fields, .field_count = 2};

    (void)context;
    return strcmp(name, "POINT") == 0 ? &point : NULL;
}

void ksql_rig_start(struct ksql_rig *rig)
{
    *rig = (struct ksql_rig){
        .scope = {.arena = &rig->arena, .resolve = resolve, .find_type = find_type, .context = rig},
        .row = {[3] = value_integer(86400000)},
    };
}

const struct sql_expr *ksql_rig_parse(struct ksql_rig *rig, const char *text)
{
    struct parser parser = {.arena = &rig->arena, .err = &rig->err};

    assert_true(lexer_start(&parser.lexer, slice_of(text), &rig->arena, &rig->err));
    parser.lexer.is_ksql = true;
    for (size_t i = 0; i < PARSER_LOOKAHEAD; i++) {
        parser.tokens[i] = lexer_next(&parser.lexer);
    }
    const struct sql_expr *node = parse_expr(&parser);

    if (parser.tokens[0].kind != TOKEN_END) {
        parser_fail_expected(&parser, "the end");
    }
    return parser.failed ? NULL : node;
}

const char *ksql_rig_show(struct ksql_rig *rig, const struct type *type, const struct value *value)
{
    struct buffer text = {0};

    json_from_value(type, value, JSON_FOR_CLIENTS, &rig->arena, &text);
    char *shown = arena_printf(&rig->arena, "%s :: %s", buffer_text(&text),
                               ksql_type_name(type, &rig->arena));

    buffer_free(&text);
    for (char *quote = shown; (quote = strchr(quote, '"'));) {
        *quote = '\'';
    }
    return shown;
}

const char *ksql_rig_run(struct ksql_rig *rig, const char *text)
{
    const struct sql_expr *node = ksql_rig_parse(rig, text);
    const struct expr *expr = node ? ksql_bind(&rig->scope, node, &rig->err) : NULL;
    struct value value;

    if (!expr) {
        assert_int_not_equal(rig->err.line, 0);
        return arena_printf(&rig->arena, "refused: %s", rig->err.message);
    }
    if (!expr_eval(expr, rig->row, &rig->arena, &value, &rig->err)) {
        return arena_printf(&rig->arena, "failed: %s", rig->err.message);
    }
    return ksql_rig_show(rig, expr->type, &value);
}

bool ksql_rig_matches(const char *text, const char *outcome, const char *expected)
{
    size_t length = strlen(expected);
    bool matches = strncmp(outcome, expected, length) == 0 &&
                   (!outcome[length] || strncmp(outcome + length, " :: ", 4) == 0);

    if (strncmp(expected, "refused: ", 9) == 0 || strncmp(expected, "failed: ", 8) == 0) {
        matches = outcome[0] == expected[0] && outcome[2] == expected[2] &&
                  strstr(outcome, strchr(expected, ' ') + 1);
    }
    if (!matches) {
        print_error("%.200s\n  gave %.300s\n  not  %s\n", text, outcome, expected);
    }
    return matches;
}

void ksql_rig_check(const struct ksql_example *examples, size_t count, json_t *properties)
{
    size_t wrong = 0;

    for (size_t i = 0; i < count; i++) {
        struct ksql_rig rig;

        ksql_rig_start(&rig);
        rig.scope.properties = properties;
        wrong += !ksql_rig_matches(examples[i].text, ksql_rig_run(&rig, examples[i].text),
                                   examples[i].expected);
        arena_free(&rig.arena);
    }
    assert_int_equal(wrong, 0);
}
