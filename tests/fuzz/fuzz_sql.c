/* Statements in both dialects. Each one that parses must parse alike from the text that is kept. */
#include "fuzz.h"
#include "sql/semantic_syntax.h"
#include "sql/statement.h"

static void parse_again(const struct sql_statement *statement, struct arena *arena)
{
    struct sql_script again;
    struct error err;

    if (!strstr(statement->text, "${")) {
        bool parses = sql_parse(slice_of(statement->text), arena, &again, &err);

        assert(parses && again.count == 1 && again.statements->kind == statement->kind);
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    static const struct sql_variable variables[] = {{"n", "42"}, {"name", "it's"}};
    struct slice text = {data, size};
    struct arena arena = {0};
    struct sql_script script;
    struct sql_name source;
    struct error err;

    if (sql_parse_with(text, variables, COUNT_OF(variables), &arena, &script, &err)) {
        for (size_t i = 0; i < script.count; i++) {
            parse_again(&script.statements[i], &arena);
        }
    }
    if (sql_peek_source(text, &arena, &source) && sql_parse_query(text, &arena, &err)) {
        sql_normal_text(text, &arena);
    }
    arena_free(&arena);
    return 0;
}
