#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "plan/explain.h"

#define COLUMNS(list) .columns = (list), .column_count = COUNT_OF(list)

static const struct type integer = {.id = TYPE_INTEGER};
static const struct type bigint = {.id = TYPE_BIGINT};
static const struct type numeric = {.id = TYPE_NUMERIC};
static const struct type text = {.id = TYPE_TEXT};
static const struct type varchar = {.id = TYPE_VARCHAR};
static const struct type json = {.id = TYPE_JSON};
static const struct type instant = {.id = TYPE_TIMESTAMPTZ};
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
static const struct column visits[] = {{"id", &integer, .not_null = true},
                                       {"at", &instant, .not_null = true}};
static const struct column now[] = {{"now", &instant, .not_null = true}};

static const struct table_schema tables[] = {
    {"db", "public", "customers", COLUMNS(customers), .identity = {first_two, 1},
     .primary_key = {first_two, 1}},
    {"db", "public", "orders", COLUMNS(orders), .identity = {first_two, 1},
     .primary_key = {first_two, 1}},
    {"db", "public", "lines", COLUMNS(lines), .identity = {first_two, 2},
     .primary_key = {first_two, 2}},
    {"db", "public", "regions", COLUMNS(regions), .identity = {first_two, 1}},
    {"db", "public", "visits", COLUMNS(visits), .identity = {first_two, 1}},
    {"db", PLAN_CLOCK_SCHEMA, PLAN_CLOCK_TABLE, COLUMNS(now)},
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
            *out = (struct plan_table){.id = i, .schema = &tables[i], .estimated_rows = 1000};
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
    static const char *const kinds[] = {
        [PLAN_PROJECT] = "project", [PLAN_UNIT] = "unit",   [PLAN_UNION] = "union",
        [PLAN_UNNEST] = "unnest",   [PLAN_BOUND] = "bound", [PLAN_TOP] = "top",
        [PLAN_WINDOW] = "window"};
    static const char *const joins[] = {"join", "left", "full", "semi", "anti", "mark"};
    const char *head = kinds[node->kind];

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
        head = arena_printf(&arena, "%s%zu%s", joins[node->join.kind], node->join.key_count,
                            render_condition(node->join.condition));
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

/* The operators that keep state, with a join's number of keys, down to the tables' names. */
static const char *render_stateful(const struct plan *plan, const struct plan_node *node)
{
    const char *inside = "";

    if (node->kind == PLAN_SCAN) {
        return plan->tables[node->scan.table].schema->name;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        inside = join_text(inside, render_stateful(plan, node->inputs[i]));
    }
    if (node->kind == PLAN_FILTER || node->kind == PLAN_PROJECT) {
        return inside;
    }
    const char *head = render_node(plan, node) + !node->is_set;

    return arena_printf(&arena, "%.*s(%s)", (int)strcspn(head, "(/"), head, inside);
}

static const char *render_shape(const struct plan *plan)
{
    return render_stateful(plan, plan->root);
}

#define ITS_ORDERS " FROM orders o WHERE o.customer_id = c.id"

static void cost_follows_the_change(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT (SELECT count(*)" ITS_ORDERS ") FROM customers c",
         "left1(customers group1(orders))"},
        {"SELECT (SELECT name FROM customers WHERE id = customer_id) FROM orders",
         "left1(orders customers)"},
        {"SELECT id FROM (SELECT id, (SELECT count(*)" ITS_ORDERS ") FROM customers c) t",
         "customers"},
        {"SELECT id FROM customers c WHERE NOT EXISTS (SELECT" ITS_ORDERS ")",
         "anti1(customers orders)"},
        {"SELECT id FROM customers c WHERE EXISTS (SELECT" ITS_ORDERS " AND note > name)",
         "bound(customers group1(orders))"},
        {"SELECT id FROM customers WHERE id IN (SELECT units FROM orders) OR name = ''",
         "mark1(customers orders)"},
        {"SELECT id FROM orders WHERE id NOT IN (SELECT line FROM lines)", "anti1(orders lines)"},
        {"SELECT id FROM orders WHERE id NOT IN (SELECT price FROM lines)",
         "left0(anti1(orders lines) group0(lines))"},
        {"SELECT id FROM orders WHERE amount > (SELECT 0.5 * avg(price) FROM lines)",
         "bound(orders group0(lines))"},
        {"SELECT id FROM orders WHERE amount > (SELECT avg(price) FROM lines WHERE order_id = id)",
         "bound(orders group1(lines))"},
        {"SELECT id FROM orders WHERE amount = (SELECT max(price) FROM lines)",
         "semi1(orders group0(lines))"},
        {"SELECT id FROM visits WHERE now() - at < interval '1 month'",
         "bound(visits group0(weir_clock))"},
        {"SELECT id FROM visits WHERE at::date = current_date", "semi1(visits group0(weir_clock))"},
        {"SELECT id, at < now() FROM visits",
         "union(bound(visits group0(weir_clock)) bound(visits group0(weir_clock)))"},
        {"SELECT c.id, t.* FROM customers c, LATERAL (SELECT note" ITS_ORDERS
         " ORDER BY id LIMIT 3) t",
         "join1(customers top(orders))"},
        {"SELECT * FROM (SELECT id, rank() OVER (ORDER BY note) n FROM orders) t WHERE n < 4",
         "window(top(orders))"},
        {"SELECT id, count(*) OVER () FROM orders LIMIT 5", "left0(top(orders) group0(orders))"},
        {"SELECT 1 FROM orders o, lines WHERE (order_id = id AND line = 1) OR (order_id = id AND "
         "units = 2)",
         "join1?(orders lines)"},
        {"SELECT 1 FROM lines, customers c, regions, orders o WHERE order_id = o.id AND "
         "customer_id = c.id AND region = code",
         "join1(lines join1(join1(customers regions) orders))"},
        {"SELECT 1 FROM orders o JOIN lines ON order_id = id WHERE units IN (SELECT id FROM "
         "events)",
         "join1(semi1(orders events) lines)"},
    };

    (void)state;
    assert_all(cases, COUNT_OF(cases), render_shape);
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
        {"SELECT 1", ""},
        {"SELECT * FROM (VALUES (1), (1)) v", "(none)"},
        {"SELECT n FROM (SELECT id n FROM orders) t", "n"},
        {"WITH t AS (SELECT id FROM orders) SELECT * FROM t a, t b", "id id_2"},
        {"SELECT id, (SELECT note" ITS_ORDERS ") FROM customers c", "id"},
        {"SELECT c.id, t.* FROM customers c LEFT JOIN LATERAL (SELECT id" ITS_ORDERS
         " LIMIT 1) t ON true",
         "id"},
        {"SELECT id, n FROM customers JOIN (SELECT units, count(*) n FROM orders GROUP BY 1) t ON "
         "units = id",
         "id"},
        {"SELECT DISTINCT ON (units) id, units FROM orders", "units"},
        {"SELECT id FROM orders ORDER BY note LIMIT 2", "id"},
        {"SELECT note FROM orders LIMIT 1", ""},
        {"SELECT note, row_number() OVER (PARTITION BY note) n FROM orders", "note n"},
        {"SELECT id, sum(units) OVER (PARTITION BY note) FROM orders", "id"},
        {"SELECT id, kind FROM events UNION SELECT units, note FROM orders", "id kind"},
        {"SELECT id, 'a' t FROM orders UNION ALL SELECT id, 'b' FROM customers", "t id"},
        {"SELECT id, 'a' t FROM orders UNION ALL SELECT id, 'a' FROM customers", "(none)"},
        {"SELECT id FROM orders EXCEPT ALL SELECT id FROM events", "(none)"},
        {"SELECT id, n FROM orders, generate_series(1, units) WITH ORDINALITY s (x, n)", "id n"},
        {"SELECT note FROM orders GROUP BY ROLLUP (note)", "(none)"},
        {"SELECT a.id FROM orders a FULL JOIN orders b ON a.id = b.id", "(none)"},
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
        {"SELECT id, id, 1 id_2, id, 2, 3 FROM orders", "id id_3 id_2 id_4 ?column? ?column?_2"},
        {"SELECT (SELECT max(id) FROM orders), EXISTS (SELECT 1), ARRAY(SELECT 1)",
         "max exists array"},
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
        {"WITH RECURSIVE t (n) AS (SELECT 1 UNION SELECT n FROM ^t) TABLE t", "recursive"},
        {"WITH t AS (SELECT 1), ^t AS (SELECT 2) TABLE t", "more than once"},
        {"SELECT id FROM orders WHERE ^random() < 0.5", "volatile"},
        {"SELECT id, ^now() - at FROM visits", "every tick"},
        {"SELECT id, (SELECT ^now() - max(at) FROM visits) FROM orders", "every tick"},
        {"SELECT 1 FROM orders o, (SELECT ^o.id) t", "LATERAL"},
        {"SELECT ^(SELECT 1, 2)", "one column"},
        {"SELECT 1 ^IN (SELECT 1, 2)", "number of columns"},
        {"SELECT 1 ^UNION SELECT 1, 2", "1 and 2 columns"},
        {"VALUES (1), ^(1, 2)", "length"},
        {"SELECT (SELECT ^o.note) FROM orders o GROUP BY units", "must appear in GROUP BY"},
        {"SELECT DISTINCT note FROM orders ORDER BY ^id", "select list"},
        {"SELECT DISTINCT ON (note) id FROM orders ORDER BY ^id", "DISTINCT ON"},
        {"SELECT 1 FROM orders LIMIT ^(SELECT count(*) FROM lines)", "constant"},
        {"SELECT ^rank() FROM orders", "OVER"},
        {"SELECT rank() OVER ^w FROM orders", "WINDOW clause"},
        {"SELECT 1 FROM orders WHERE ^rank() OVER () = 1", "not allowed in WHERE"},
        {"SELECT 1 FROM orders WHERE ^generate_series(1, 2) = 1", "not allowed in WHERE"},
        {"SELECT sum(id) OVER (ORDER BY id RANGE ^-1 PRECEDING) FROM orders", "negative"},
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
        "SELECT 1 FROM events FULL JOIN deferred USING (id)",
        "SELECT 1 FROM events e JOIN deferred d ON e.id IS NOT DISTINCT FROM d.id",
        "SELECT id FROM events ORDER BY id",
        "SELECT id FROM events ORDER BY id DESC",
        "SELECT id FROM events ORDER BY id LIMIT 2",
        "SELECT id FROM events ORDER BY id LIMIT 2 OFFSET 1",
        "SELECT id FROM events ORDER BY id FETCH FIRST 2 ROWS WITH TIES",
        "SELECT id FROM visits WHERE at < now()",
        "SELECT id FROM visits WHERE at <= now()",
        "SELECT sum(id) OVER (ORDER BY id) FROM events",
        "SELECT sum(id) OVER (ORDER BY id ROWS 1 PRECEDING) FROM events",
        "SELECT sum(id) OVER (ORDER BY id ROWS 2 PRECEDING) FROM events",
        "SELECT sum(id) OVER (ORDER BY id GROUPS 2 PRECEDING) FROM events",
        "SELECT lag(id) OVER (ORDER BY id) FROM events",
        "SELECT lag(id, 1, 0) OVER (ORDER BY id) FROM events",
        "SELECT string_agg(kind, ',') FROM events",
        "SELECT string_agg(kind, ';') FROM events",
        "SELECT string_agg(kind, ';' ORDER BY id) FROM events",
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

/* The "%s" of `level` stands for the level below it. */
static const char *nest(const char *level, const char *innermost, int depth)
{
    for (int i = 0; i < depth; i++) {
        innermost = arena_printf(&arena, level, innermost);
    }
    return innermost;
}

static void what_would_grow_without_bound_is_refused(void **state)
{
    const char *doubled = "WITH t0 AS (SELECT id FROM orders)";
    const char *wide = "orders t0";
    const char *lateral = "(SELECT id n FROM orders) t0";
    const char *correlated = "WITH t0 AS (SELECT o.id)";

    (void)state;
    for (int i = 1; i <= 100; i++) {
        doubled = arena_printf(&arena, "%s, t%d AS (SELECT a.id FROM t%d a JOIN t%d USING (id))",
                               doubled, i, i - 1, i - 1);
        lateral = arena_printf(&arena, "%s, LATERAL (SELECT t%d.n + t%d.n AS n) t%d", lateral,
                               i - 1, i - 1, i);
        correlated = arena_printf(&arena, "%s, t%d AS (TABLE t%d UNION TABLE t%d)", correlated, i,
                                  i - 1, i - 1);
        wide = arena_printf(&arena, "%s JOIN orders t%d ON t%d.id = t%d.units", wide, i, i, i - 1);
    }
    assert_true(strlen(describe(arena_printf(&arena, "%s TABLE t100", doubled))) < 100000);
    assert_string_equal(render_key(plan_of(arena_printf(&arena, "SELECT t0.id FROM %s", wide))),
                        "id");
    plan_of(arena_printf(&arena, "SELECT t100.n FROM %s", lateral));
    plan_of(nest("SELECT (%s) FROM orders", "SELECT 1", 200));
    plan_of(nest("SELECT 1 FROM orders o WHERE EXISTS (%s)", "SELECT 1", 150));
    assert_null(try_plan(arena_printf(&arena, "SELECT (%s TABLE t100) FROM orders o", correlated)));
    assert_non_null(strstr(err.message, "too complex"));
    plan_of(nest("SELECT n + n AS n FROM (%s) t", "SELECT id n FROM orders", 100));
    assert_null(try_plan(nest("SELECT units FROM orders WHERE units NOT IN (%s)", "SELECT 1", 60)));
    assert_non_null(strstr(err.message, "too complex"));
    assert_null(
        try_plan("SELECT 1 FROM orders GROUP BY CUBE (id, id, id, id, id, id, id, id, id)"));
    assert_non_null(strstr(err.message, "grouping sets"));
}

static void explain_names_columns_and_sizes(void **state)
{
    struct buffer out = {0};

    (void)state;
    plan_explain(
        plan_of("WITH t AS (SELECT units, sum(amount) total FROM orders WHERE note <> '' "
                "GROUP BY 1) SELECT units FROM t WHERE total > (SELECT avg(total) FROM t)"),
        &out);
    assert_string_equal(
        buffer_text(&out),
        "view (units) key (units)  [rows 34, state 952 B]\n"
        "  project orders.units  [rows 34]\n"
        "    bound sum(orders.amount) > avg(sum(orders.amount))  [rows 34, state 3.5 kB]\n"
        "      @1: aggregate sum(orders.amount) by orders.units  [rows 100, state 3.5 kB]\n"
        "        filter orders.note <> ''  [rows 900]\n"
        "          scan orders (amount, units, note)  [rows 1000]\n"
        "      aggregate avg(sum(orders.amount))  [rows 1, state 32 B]\n"
        "        @1 again\n"
        "estimated state: 8.0 kB, besides the copies of the tables\n");
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_carry_only_what_they_need),
        cmocka_unit_test(conditions_find_their_place),
        cmocka_unit_test(cost_follows_the_change),
        cmocka_unit_test(what_would_grow_without_bound_is_refused),
        cmocka_unit_test(explain_names_columns_and_sizes),
        cmocka_unit_test(keys_are_derived),
        cmocka_unit_test(names_resolve),
        cmocka_unit_test(errors_have_a_place_and_a_hint),
        cmocka_unit_test(descriptions_differ_when_state_does),
        cmocka_unit_test(the_largest_queries_are_planned),
    };

    return cmocka_run_group_tests(tests, NULL, free_arena);
}
