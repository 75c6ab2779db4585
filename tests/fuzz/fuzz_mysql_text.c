/* The texts in a binary log, between semicolons: statements about one table, and sets of GTIDs. */
#include "fuzz.h"
#include "mysql/binlog/position.h"
#include "mysql/ddl/table.h"

static const struct my_name name = {"shop", "t"};

static struct my_layout *apply(const struct my_layout *layout, struct slice text,
                               struct arena *arena)
{
    struct my_statement statement = my_statement_parse(my_lexer_start(text, true, arena), "shop");
    struct error err;

    my_statement_mentions(&statement, "t");
    if (statement.kind == MY_STATEMENT_CREATE_TABLE) {
        return my_layout_parse(name, statement.body, "utf8mb4");
    }
    bool alters = statement.kind == MY_STATEMENT_ALTER_TABLE ||
                  statement.kind == MY_STATEMENT_CREATE_INDEX ||
                  statement.kind == MY_STATEMENT_DROP_INDEX;

    return layout && alters ? my_layout_alter(layout, &statement, &err) : NULL;
}

static void read_gtids(const char *text, struct buffer *out)
{
    struct my_gtids set = {0};

    if (my_gtids_parse(&set, text)) {
        my_gtids_print(&set, out);
        my_gtids_encode(&set, out);
        assert(my_gtids_contain(&set, &set));
    }
    my_gtids_free(&set);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct slice input = {data, size};
    struct arena arena = {0};
    struct buffer printed = {0};
    struct my_layout *layout = NULL;

    while (input.length) {
        struct slice text = fuzz_take_until(&input, ';', &arena);
        struct my_layout *next = apply(layout, text, &arena);

        if (next) {
            my_layout_free(layout);
            layout = next;
            printed.length = 0;
            my_layout_print(layout, &printed);
            my_layout_free(my_layout_restore(name, buffer_slice(&printed)));
        }
        read_gtids(arena_text(&arena, text), &printed);
    }
    my_layout_free(layout);
    buffer_free(&printed);
    arena_free(&arena);
    return 0;
}
