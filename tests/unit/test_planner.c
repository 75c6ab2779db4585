#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "plan/plan.h"

#define COLUMNS(list) .columns = (list), .column_count = COUNT_OF(list)

static const struct type integer = {.id = TYPE_INTEGER};
static const struct type bigint = {.id = TYPE_BIGINT};
static const struct type numeric = {.id = TYPE_NUMERIC};
static const struct type text = {.id = TYPE_TEXT};
static const struct type varchar = {.id = TYPE_VARCHAR};
static const struct type json = {.id = TYPE_JSON};
static const size_t first_two[] = {0, 1};

static const struct column customers[] = {{"id", &bigint, .not_null = true},
                                          {"name", .type = &text},
                                          {"region", .type = &text},
                                          {"profile", .type = &json}};
static const struct column orders[] = {{"id", &integer, .not_null = true},
                                       {"customer_id", .type = &integer},
                                       {"amount", .type = &numeric},
                                       {"units", .type = &integer},
                                       {"note", .type = &text}};
static const struct column lines[] = {{"order_id", &integer, .not_null = true},
                                      {"line", &integer, .not_null = true},
                                      {"price", .type = &numeric}};
static const struct column regions[] = {{"code", &varchar, .not_null = true},
                                        {"Title", .type = &text},
                                        {"secret", &text, .unavailable = "It is excluded."}};
static const struct column events[] = {{"id", &integer, .not_null = true}, {"kind", .type = &text}};

static const struct table_schema tables[] = {
    {"db", "public", "customers", COLUMNS(customers), .identity = {first_two, 1},
     .primary_key = {first_two, 1}},
    {"db", "public", "orders", COLUMNS(orders), .identity = {first_two, 1},
     .primary_key = {first_two, 1}},
    {"db", "public", "lines", COLUMNS(lines), .identity = {first_two, 2},
     .primary_key = {first_two, 2}},
    {"db", "public", "regions", COLUMNS(regions), .identity = {first_two, 1}},
    {"db", "public", "events", COLUMNS(events)},
    {"db", "public", "deferred", COLUMNS(events), .primary_key = {first_two, 1}},
};

static struct arena arena;
static struct error err;

static int free_arena(void **state)
{
    (void)state;
    arena_free(&arena);
    return 0;
}

static bool resolve(void *context, const struct sql_path *name, struct plan_table *out,
                    struct error *failure)
{
    (void)context;
    for (uint32_t i = 0; i < COUNT_OF(tables); i++) {
        if (strcmp(tables[i].name, sql_name_lower(&name->parts[name->count - 1], &arena)) == 0) {
            *out = (struct plan_table){.id = i, .schema = &tables[i]};
            return true;
        }
    }
    error_set(failure, ERROR_NOT_FOUND, "no such table");
    return false;
}

static const struct plan *try_plan(const char *query)
{
    const char *statement = arena_printf(&arena, "CREATE MATERIALIZED VIEW v AS\n%s", query);
    struct sql_script script;

    if (!sql_parse(slice_of(statement), &arena, &script, &err)) {
        fail_msg("%s: %s", query, err.message);
    }
    return plan_view(script.statements, &(struct plan_resolver){.resolve = resolve}, &arena, &err);
}

static const struct plan *plan_of(const char *query)
{
    const struct plan *plan = try_plan(query);

    if (!plan) {
        fail_msg("%s: %s", query, err.message);
    }
    return plan;
}

static void assert_all(const char *const cases[][2], size_t count,
                       const char *(*render)(const struct plan *plan))
{
    for (size_t i = 0; i < count; i++) {
        const char *found = render(plan_of(cases[i][0]));

        if (strcmp(found, cases[i][1]) != 0) {
            fail_msg("%s\n   gives %s\n     not %s", cases[i][0], found, cases[i][1]);
        }
    }
}

static const char *join_text(const char *list, const char *item)
{
    return arena_printf(&arena, "%s%s%s", list, list[0] ? " " : "", item);
}

static const char *render_condition(const struct expr *condition)
{
    return !condition ? "" : expr_can_fail(condition) ? "!" : "?";
}

/*
 * A join is followed by its number of keys, and an aggregate by those of its keys and calls.
 * "?" is a condition, "!" one that can fail, and "~" marks what is not a set.
 */
static const char *render_node(const struct plan *plan, const struct plan_node *node)
{
    const char *inside = "";
    const char *head = "project";

    for (size_t i = 0; i < node->input_count; i++) {
        inside = join_text(inside, render_node(plan, node->inputs[i]));
    }
    if (node->kind == PLAN_SCAN) {
        const struct table_schema *schema = plan->tables[node->scan.table].schema;

        head = schema->name;
        for (size_t i = 0; i < node->column_count; i++) {
            inside = join_text(inside, schema->columns[node->scan.columns.columns[i]].name);
        }
    } else if (node->kind == PLAN_FILTER) {
        head = arena_printf(&arena, "filter%s", render_condition(node->filter.condition));
    } else if (node->kind == PLAN_JOIN) {
        head = arena_printf(&arena, "%s%zu%s", node->join.kind == PLAN_LEFT_JOIN ? "left" : "join",
                            node->join.key_count, render_condition(node->join.condition));
    } else if (node->kind == PLAN_AGGREGATE) {
        head = arena_printf(&arena, "group%zu/%zu", node->aggregate.key_count,
                            node->aggregate.call_count);
    }
    return arena_printf(&arena, "%s%s(%s)", node->is_set ? "" : "~", head, inside);
}

static const char *render_tree(const struct plan *plan)
{
    assert_int_equal(plan->root->column_count, plan->column_count);
    return render_node(plan, plan->root);
}

static void operators_carry_only_what_they_need(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT * FROM events", "~events(id kind)"},
        {"SELECT id, note FROM orders", "orders(id note)"},
        {"SELECT note FROM orders WHERE id > 1", "~project(filter?(orders(id note)))"},
        {"SELECT line FROM lines", "~lines(line)"},
        {"SELECT id FROM deferred", "~deferred(id)"},
        {"SELECT count(*) FROM orders", "group0/1(~orders())"},
        {"SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total FROM customers c "
         "JOIN orders o ON o.customer_id = c.id GROUP BY c.id, c.name",
         "~project(~join1(customers(id name) group1/2(~orders(customer_id amount))))"},
        {"SELECT c.name, sum(o.amount) AS total FROM customers c "
         "JOIN orders o ON o.customer_id = c.id GROUP BY c.name",
         "group1/1(join1(customers(id name) orders(id customer_id amount)))"},
        {"SELECT o.id FROM orders o JOIN events e ON e.id = o.units WHERE note = 'x'",
         "~project(~join1(filter?(orders(id units note)) ~events(id)))"},
        {"SELECT sum(units) a, sum(units) + 1 b FROM orders HAVING sum(units) > 0",
         "project(filter?(group0/1(~orders(units))))"},
        {"SELECT count(*) FROM orders GROUP BY note", "~project(group1/1(~orders(note)))"},
        {"SELECT amount FROM orders GROUP BY 1", "project(group1/1(~orders(amount)))"},
        {"SELECT id, name, profile FROM customers GROUP BY id",
         "group2/1(customers(id name profile))"},
        {"SELECT DISTINCT note FROM orders", "group1/0(~orders(note))"},
        {"SELECT DISTINCT count(*) FROM orders GROUP BY note", "group1/0(group1/1(~orders(note)))"},
    };

    (void)state;
    assert_all(cases, COUNT_OF(cases), render_tree);
}

static void conditions_find_their_place(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT count(*) FROM customers c, lines l, orders o "
         "WHERE l.order_id = o.id AND o.customer_id = c.id",
         "group0/1(join1(project(join1(customers(id) orders(id customer_id))) lines(order_id "
         "line)))"},
        {"SELECT a.id, b.id b FROM orders a JOIN orders b ON a.id < b.id",
         "join0?(orders(id) orders(id))"},
        {"SELECT * FROM events e RIGHT JOIN deferred d USING (id, kind)",
         "~project(~left2(~deferred(id kind) ~events(id kind)))"},
        /* ON may filter only the right side of a left join, and WHERE only the left. */
        {"SELECT 1 FROM events e LEFT JOIN deferred d ON d.id = 1 AND e.id = 2",
         "~project(~left1(~events(id) ~project(~filter?(~deferred(id)))))"},
        {"SELECT 1 FROM events e LEFT JOIN deferred d USING (id) WHERE d.id IS NULL AND e.id > 0",
         "~project(~filter?(~left1(~filter?(~events(id)) ~deferred(id))))"},
        /* What can fail waits for the join, and is no key if another exists. */
        {"SELECT 1 FROM events e JOIN deferred d USING (id) WHERE 1 / e.id > 0",
         "~project(~filter!(~join1(~events(id) ~deferred(id))))"},
        {"SELECT 1 FROM events e JOIN deferred d ON 1 / e.id = d.id AND e.kind = d.kind",
         "~project(~filter!(~join1(~events(id kind) ~deferred(id kind))))"},
        /* As the only key, it runs behind every guard. */
        {"SELECT 1 FROM events e JOIN deferred d ON 1 / e.id = d.id WHERE e.id + 0 <> 0",
         "~project(~join1(~filter!(~events(id)) ~deferred(id)))"},
        {"SELECT id, sum(1 / id) FROM events GROUP BY id HAVING id <> 0",
         "group1/1(~filter?(~events(id)))"},
    };

    (void)state;
    assert_all(cases, COUNT_OF(cases), render_tree);
}

static const char *render_key(const struct plan *plan)
{
    const char *names = "";

    for (size_t i = 0; i < plan->key.count; i++) {
        names = join_text(names, plan->columns[plan->key.columns[i]].name);
    }
    return plan->has_key ? names : "(none)";
}

#define CUSTOMER_ORDERS " FROM customers c JOIN orders o ON o.customer_id = c.id"

static void keys_are_derived(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT note, id FROM orders PRIMARY KEY (NOTE, id)", "note id"},
        {"SELECT line, order_id FROM lines", "order_id line"},
        {"SELECT line, order_id FROM lines WHERE order_id = 1", "order_id line"},
        {"SELECT line FROM lines WHERE order_id = 1", "line"},
        {"SELECT line FROM lines", "(none)"},
        {"SELECT abs(id) FROM orders", "(none)"},
        {"SELECT * FROM events", "(none)"},
        {"SELECT * FROM deferred", "id"},
        {"SELECT code FROM regions", "code"},
        {"SELECT c.id c, o.id o" CUSTOMER_ORDERS, "o"},
        {"SELECT c.id" CUSTOMER_ORDERS, "(none)"},
        {"SELECT o.id" CUSTOMER_ORDERS " JOIN regions r ON r.code = c.region", "id"},
        {"SELECT line, o.id" CUSTOMER_ORDERS " JOIN lines ON order_id = o.id", "id line"},
        {"SELECT a.id a, b.id b FROM orders a JOIN orders b USING (note)", "a b"},
        {"SELECT o.id FROM orders o JOIN events e USING (id)", "(none)"},
        {"SELECT o.id FROM orders o LEFT JOIN customers c ON c.id = customer_id AND units > 1",
         "id"},
        {"SELECT c.id c, o.id o FROM customers c LEFT JOIN orders o ON customer_id = c.id", "c o"},
        {"SELECT o.id FROM customers c LEFT JOIN orders o ON customer_id = c.id", "(none)"},
        {"SELECT b.id FROM orders a LEFT JOIN orders b ON a.id = b.id", "(none)"},
        {"SELECT count(*) FROM orders", ""},
        {"SELECT c.name, c.id, count(*)" CUSTOMER_ORDERS " GROUP BY c.name, c.id", "id"},
        {"SELECT c.id" CUSTOMER_ORDERS " GROUP BY c.id, c.name", "id"},
        {"SELECT customer_id, name" CUSTOMER_ORDERS " GROUP BY name, customer_id", "customer_id"},
        {"SELECT o.id, name" CUSTOMER_ORDERS " GROUP BY name, o.id", "id"},
        {"SELECT c.id, note" CUSTOMER_ORDERS " GROUP BY note, c.id, lower(name)", "note id"},
        {"SELECT units, lower(note) n FROM orders GROUP BY n, 1", "n units"},
        {"SELECT units, note FROM orders WHERE units = 1 GROUP BY 1, 2", "units note"},
        {"SELECT units FROM orders GROUP BY units, note", "(none)"},
        {"SELECT DISTINCT units, note FROM orders", "units note"},
        {"SELECT DISTINCT units, count(*) FROM orders GROUP BY units, note", "units count"},
    };

    (void)state;
    assert_all(cases, COUNT_OF(cases), render_key);
}

static const char *render_names(const struct plan *plan)
{
    const char *names = "";

    for (size_t i = 0; i < plan->column_count; i++) {
        names = join_text(names, plan->columns[i].name);
    }
    return names;
}

static void names_resolve(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT ID AS Plain, id \"Quoted\", id desc FROM Orders", "plain Quoted desc"},
        {"SELECT TITLE, \"Title\" FROM regions", "title Title"},
        {"SELECT public.events.id, db.public.events.kind FROM events", "id kind"},
        {"SELECT * FROM lines l (id) JOIN events USING (id)", "id line price kind"},
        {"SELECT j.* FROM (events NATURAL JOIN deferred) j (a)", "a kind"},
    };

    (void)state;
    assert_all(cases, COUNT_OF(cases), render_names);
    assert_int_equal(plan_of("SELECT 1 FROM orders a, public.orders b")->table_count, 1);
}

/* Each query holds one "^", just before the place that the error must point at. */
static void errors_have_a_place_and_a_hint(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT ^*", "needs a table"},
        {"SELECT 1 FROM ^nowhere", "SHOW TABLES"},
        {"SELECT ^nmae FROM customers", "Did you mean \"name\""},
        {"SELECT ^\"title\" FROM regions", "Did you mean \"Title\""},
        {"SELECT ^id FROM orders, events", "ambiguous"},
        {"SELECT ^orders.id FROM orders o", "alias, \"o\""},
        {"SELECT 1 FROM events e, orders JOIN lines ON ^e.id = 1", "missing FROM"},
        {"SELECT 1 FROM orders, ^orders", "more than once"},
        {"SELECT 1 FROM events e (a, b, ^c)", "aliases"},
        {"SELECT 1 FROM orders JOIN lines USING (^id)", "on the right"},
        {"SELECT ^* FROM regions", "It is excluded."},
        {"SELECT max(note), ^note FROM orders GROUP BY units", "must appear in GROUP BY"},
        {"SELECT units FROM orders GROUP BY units HAVING ^id > 1", "must appear in GROUP BY"},
        {"SELECT ^title FROM regions GROUP BY code", "must appear in GROUP BY"},
        {"SELECT id FROM orders GROUP BY ^2", "from 1 to 1"},
        {"SELECT count(*) n FROM orders GROUP BY ^n", "not allowed in GROUP BY"},
        {"SELECT 1 FROM orders WHERE ^count(*) > 1", "not allowed in WHERE"},
        {"SELECT sum(^count(*)) FROM orders", "another aggregate"},
        {"SELECT ^lower(DISTINCT note) FROM orders", "not an aggregate"},
        {"SELECT ^util.lower(note) FROM orders", "built-in"},
        {"SELECT note ^+ 1 FROM orders", "text"},
        {"SELECT id::^intger FROM orders", "integer"},
        {"SELECT DATE ^'soon' FROM orders", "soon"},
        {"SELECT 1 FROM orders WHERE ^units", "boolean"},
        {"SELECT DISTINCT ^profile FROM customers", "json"},
        {"SELECT id FROM orders PRIMARY KEY (^note)", "select list"},
        {"SELECT id FROM orders PRIMARY KEY (id, ^id)", "twice"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *marked = cases[i][0];
        int before = (int)strcspn(marked, "^");

        assert_null(try_plan(arena_printf(&arena, "%.*s%s", before, marked, marked + before + 1)));
        const char *all = arena_printf(&arena, "%s %s %s", err.message, err.cause, err.hint);

        if (err.line != 2 || err.column != before + 1 || !err.hint[0] ||
            !strstr(all, cases[i][1])) {
            fail_msg("%s: %d:%d %s", marked, err.line, err.column, all);
        }
    }
}

static const char *describe(const char *query)
{
    struct buffer out = {0};

    plan_describe(plan_of(query), &out);
    const char *description = arena_text(&arena, buffer_slice(&out));

    buffer_free(&out);
    return description;
}

static void descriptions_differ_when_state_does(void **state)
{
    static const char *const queries[] = {
        "SELECT note, count(units) n FROM orders GROUP BY note",
        "SELECT note, count(units) n FROM orders GROUP BY note PRIMARY KEY (n)",
        "SELECT note, count(customer_id) n FROM orders GROUP BY note",
        "SELECT note, count(DISTINCT units) n FROM orders GROUP BY note",
        "SELECT note, count(units) FILTER (WHERE units > 1) n FROM orders GROUP BY note",
        "SELECT note, count(units) FILTER (WHERE units > 2) n FROM orders GROUP BY note",
        "SELECT 1 FROM events JOIN deferred USING (id)",
        "SELECT 1 FROM events LEFT JOIN deferred USING (id)",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        for (size_t j = 0; j <= i; j++) {
            assert_int_equal(strcmp(describe(queries[i]), describe(queries[j])) == 0, i == j);
        }
    }
}

static void the_largest_queries_are_planned(void **state)
{
    const char *from = "orders t0";
    const char *sum = "units";

    (void)state;
    for (int i = 1; i < 64; i++) {
        from = arena_printf(&arena, "%s LEFT JOIN orders t%d ON t%d.id = t%d.units", from, i, i,
                            i - 1);
    }
    for (int i = 1; i < 499; i++) {
        sum = arena_printf(&arena, "%s + 1.5", sum);
    }
    assert_string_equal(render_key(plan_of(arena_printf(&arena, "SELECT t0.id FROM %s", from))),
                        "id");
    assert_non_null(strstr(describe(arena_printf(&arena, "SELECT %s FROM orders GROUP BY 1", sum)),
                           "any_value"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_carry_only_what_they_need),
        cmocka_unit_test(conditions_find_their_place),
        cmocka_unit_test(keys_are_derived),
        cmocka_unit_test(names_resolve),
        cmocka_unit_test(errors_have_a_place_and_a_hint),
        cmocka_unit_test(descriptions_differ_when_state_does),
        cmocka_unit_test(the_largest_queries_are_planned),
    };

    return cmocka_run_group_tests(tests, NULL, free_arena);
}
