/* The MySQL connector's decoders: DDL, GTIDs, packed values and damaged events. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "mysql/binlog/binary_json.h"
#include "mysql/binlog/packed.h"
#include "mysql/ddl/table.h"
#include "mysql/values.h"

#define BYTES(text) ((struct slice){(text), sizeof(text) - 1})
#define UUID "3e11fa47-71ca-11e1-9e33-c80aa9429562"

static const struct my_name name = {"shop", "t"};

static void assert_altered(const char *before, const char *change, const char *after)
{
    struct arena arena = {0};
    struct buffer text = {0};
    struct error err;
    struct my_layout *layout = my_layout_restore(name, slice_of(before));
    struct my_statement statement =
        my_statement_parse(my_lexer_start(slice_of(change), true, &arena), "shop");
    struct my_layout *altered = my_layout_alter(layout, &statement, &err);

    if (altered) {
        my_layout_print(altered, &text);
    }
    assert_string_equal(buffer_text(&text), after);
    my_layout_free(layout);
    my_layout_free(altered);
    buffer_free(&text);
    arena_free(&arena);
}

static void test_alter_names_columns_as_they_were(void **state)
{
    const char *table = "(a INT PRIMARY KEY, b DATE, c BIT, UNIQUE (b, c))";

    (void)state;
    assert_altered(table, "ALTER TABLE t RENAME COLUMN a TO b, CHANGE b a YEAR FIRST, DROP c",
                   "(`a` YEAR, `b` INT NOT NULL, UNIQUE KEY `b`(`a`), PRIMARY KEY (`b`))");
    assert_altered(table,
                   "alter /* note */ table `shop`.t add (d int default -1.5e3, e serial), -- x\n"
                   "drop index b, drop primary key, modify a tinyint zerofill after c, drop b",
                   "(`c` BIT, `a` TINYINT UNSIGNED ZEROFILL, `d` INT DEFAULT -1.5e3, "
                   "`e` BIGINT UNSIGNED NOT NULL AUTO_INCREMENT, UNIQUE KEY `e`(`e`))");
    assert_altered("(a TEXT) CHARSET latin1",
                   "ALTER TABLE t ADD IF NOT EXISTS a INT, DROP IF EXISTS z, ADD `x``y` "
                   "ENUM('it''s', 'a\\\\b ') /*!80023 INVISIBLE */, DEFAULT CHARSET = utf8mb4",
                   "(`a` TEXT CHARSET 'latin1', `x``y` ENUM('it''s','a\\\\b') CHARSET 'utf8mb4') "
                   "CHARSET 'utf8mb4'");
    assert_altered("(a CHAR(2)) CHARSET latin1", "ALTER TABLE t CONVERT TO CHARACTER SET binary",
                   "(`a` BINARY(2)) CHARSET 'binary'");
    assert_altered(table, "ALTER TABLE t DROP missing", "");
    assert_altered(table, "ALTER TABLE t ADD a INT", "");
}

static void test_statements_name_their_tables(void **state)
{
    static const struct {
        const char *text;
        enum my_statement_kind kind;
        const char *tables;
        bool keeps_rows;
    } cases[] = {
        {"RENAME TABLE a TO o.b, `c` TO a", MY_STATEMENT_RENAME_TABLE, "d.a o.b d.c d.a ", false},
        {"DROP TABLE IF EXISTS `a`,`b` /* by server */", MY_STATEMENT_DROP_TABLE, "d.a d.b ",
         false},
        {"DROP /*!40005 TEMPORARY */ TABLE a", MY_STATEMENT_OTHER, "", false},
        {"SET STATEMENT x=1 FOR truncate a", MY_STATEMENT_TRUNCATE, "d.a ", false},
        {"ALTER TABLE a ADD KEY (x), LOCK=NONE", MY_STATEMENT_ALTER_TABLE, "d.a ", true},
        {"ALTER IGNORE TABLE a ADD UNIQUE (x)", MY_STATEMENT_ALTER_TABLE, "d.a ", false},
        {"ALTER TABLE a LOCK=NONE, DROP PARTITION p", MY_STATEMENT_ALTER_TABLE, "d.a ", false},
        {"ALTER TABLE a RENAME AS o.b", MY_STATEMENT_ALTER_TABLE, "d.a o.b ", false},
        {"CREATE OR REPLACE DATABASE o", MY_STATEMENT_DROP_DATABASE, "o. ", false},
        {"# note\nREPLACE a VALUES (1)", MY_STATEMENT_WRITE, "", false},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct arena arena = {0};
        struct buffer tables = {0};
        struct my_statement statement =
            my_statement_parse(my_lexer_start(slice_of(cases[i].text), true, &arena), "d");

        for (size_t j = 0; j < statement.table_count; j++) {
            buffer_printf(&tables, "%s.%s ", statement.tables[j].database,
                          statement.tables[j].table);
        }
        assert_int_equal(statement.kind, cases[i].kind);
        assert_string_equal(buffer_text(&tables), cases[i].tables);
        assert_int_equal(statement.keeps_rows, cases[i].keeps_rows);
        buffer_free(&tables);
        arena_free(&arena);
    }
}

static void assert_gtids(const char *given, const char *printed)
{
    struct my_gtids set = {0};
    struct buffer text = {0};

    assert_true(my_gtids_parse(&set, given));
    my_gtids_print(&set, &text);
    assert_string_equal(buffer_text(&text), printed);
    assert_true(my_gtids_contain(&set, &set));
    buffer_free(&text);
    my_gtids_free(&set);
}

static void test_gtid_sets_merge(void **state)
{
    struct my_gtids set = {0};
    struct my_gtids other = {0};

    (void)state;
    assert_gtids(UUID ":7:1-3:9-10,\n" UUID ":4-6", UUID ":1-7:9-10");
    assert_gtids(UUID ":tag:2:1," UUID ":5", UUID ":5:tag:1-2");
    assert_gtids("1-2-30,0-1-5,0-3-6", "0-3-6,1-2-30");
    assert_false(my_gtids_parse(&set, "0-1-5'; DROP"));
    assert_true(my_gtids_parse(&set, UUID ":1-3:5") && my_gtids_parse(&other, UUID ":3-5"));
    assert_false(my_gtids_contain(&set, &other));
    my_gtids_free(&set);
    my_gtids_free(&other);
}

static void test_packed_values(void **state)
{
    struct buffer text = {0};

    (void)state;
    assert_true(my_print_decimal(BYTES("\x7e\xf2\x04\xc7\x2d\xfb\x2d"), 14, 4, &text));
    assert_string_equal(buffer_text(&text), "-1234567890.1234");
    assert_false(my_print_decimal(BYTES("\x80"), 14, 4, &text));
    text.length = 0;
    my_print_time_cell(&(struct my_storage){.type = 11}, BYTES("\x59\x0a\x80"), &text);
    assert_string_equal(buffer_text(&text), "-838:59:59");
    text.length = 0;
    assert_true(my_print_json(BYTES("\x00\x01\x00\x0c\x00\x0b\x00\x01\x00\x05\xff\xff"
                                    "a"),
                              false, &text));
    assert_string_equal(buffer_text(&text), "{\"a\": -1}");
    /* An array that holds itself. */
    assert_false(my_print_json(BYTES("\x02\x01\x00\x07\x00\x02\x00\x00"), false, &text));
    buffer_free(&text);
}

static struct slice damaged(struct slice bytes, unsigned *seed, struct arena *arena)
{
    char *copy = arena_text(arena, bytes);

    for (int count = rand_r(seed) % 3; count > 0; count--) {
        copy[(size_t)rand_r(seed) % bytes.length] = (char)rand_r(seed);
    }
    return (struct slice){copy,
                          rand_r(seed) % 4 ? bytes.length : (size_t)rand_r(seed) % bytes.length};
}

static size_t count_values(struct my_rows *rows, const struct my_layout *layout)
{
    struct my_values values = {0};
    struct buffer why = {0};
    size_t count = 0;

    while (my_table_map_fits(rows->map, layout, &why) && my_rows_next(rows)) {
        for (size_t i = 0; i < layout->column_count; i++) {
            struct my_field field = my_field_of(layout, i);
            struct weir_value value;

            count += my_value_of_cell(&values, &field, rows->map, rows->map->after, &value);
        }
    }
    my_values_free(&values);
    buffer_free(&why);
    return count;
}

/* The sanitizers are the judge of those that are damaged. */
static void test_damaged_events_and_statements_stay_in_bounds(void **state)
{
    const char *table = "(a INT, b DECIMAL(4,2), c DATETIME(3), d JSON, e ENUM('x'), f BINARY(2), "
                        "UNIQUE k (a, b)) CHARSET latin1";
    struct slice map = BYTES("\1\0\0\0\0\0\0\0\1d\0\1t\0\6\3\xf6\x12\xf5\xfe\xfe"
                             "\x08\4\2\3\4\xf7\1\xfe\2\0");
    struct slice row = BYTES("\1\0\0\0\0\0\0\0\6\x3f\0\1\0\0\0\x81\2\x99\xb2\x4a\0\0\0\0"
                             "\x08\0\0\0\2\1\0\7\0\4\1\0\1\1z");
    struct slice change = BYTES("ALTER TABLE t ADD g SET('a') DEFAULT b'1' AFTER a, DROP b, "
                                "CHANGE a h INT(3) KEY, ADD UNIQUE (c(1), d), RENAME KEY k TO l");
    struct my_layout *layout = my_layout_restore(name, slice_of(table));
    unsigned seed = 1;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        struct arena arena = {0};
        struct my_table_maps maps = {0};
        struct buffer scratch = {0};
        struct my_event event = {.type = MY_EVENT_ROWS_V1,
                                 .body = round ? damaged(row, &seed, &arena) : row};
        struct my_rows rows;
        struct error err;
        bool has_rows = my_table_maps_add(&maps, round ? damaged(map, &seed, &arena) : map) &&
                        my_rows_open(&event, &maps, &scratch, &rows) && rows.map;
        size_t count = has_rows ? count_values(&rows, layout) : 0;
        struct my_statement statement =
            my_statement_parse(my_lexer_start(damaged(change, &seed, &arena), true, &arena), "d");

        assert_true(round || count == layout->column_count);
        my_layout_free(my_layout_alter(layout, &statement, &err));
        my_table_maps_free(&maps);
        buffer_free(&scratch);
        arena_free(&arena);
    }
    my_layout_free(layout);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_alter_names_columns_as_they_were),
        cmocka_unit_test(test_statements_name_their_tables),
        cmocka_unit_test(test_gtid_sets_merge),
        cmocka_unit_test(test_packed_values),
        cmocka_unit_test(test_damaged_events_and_statements_stay_in_bounds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
