"""Queries of each construct, over the schema of test_queries.py. Each has only one right answer."""

OF_C = "FROM orders o WHERE o.customer_id = c.id"
BY_CUSTOMER = "PARTITION BY customer_id"

SUBQUERIES = [
    f"SELECT id, (SELECT count(*) {OF_C}) n, (SELECT max(amount) {OF_C}) m FROM customers c",
    "SELECT id, (SELECT name FROM customers c WHERE c.id = o.customer_id) FROM orders o",
    "SELECT id, (SELECT coalesce(name, '?') FROM customers WHERE id = customer_id) FROM orders",
    f"SELECT id, (SELECT amount {OF_C} ORDER BY placed DESC, id LIMIT 1) FROM customers c",
    f"SELECT id, (SELECT count(*) + c.referrer {OF_C} HAVING count(*) <> 1) FROM customers c",
    "SELECT id, (SELECT count(*) FROM orders b WHERE b.amount < a.amount) FROM orders a",
    "SELECT id, (SELECT sum(b.units) FROM orders b WHERE b.id < a.id AND b.status = a.status) "
    "FROM orders a",
    f"SELECT id FROM customers c WHERE EXISTS (SELECT {OF_C} AND o.units > 0)",
    f"SELECT id FROM customers c WHERE NOT EXISTS (SELECT 1 {OF_C} AND o.id <> c.referrer)",
    f"SELECT id FROM customers c WHERE EXISTS (SELECT * {OF_C} AND o.id > c.referrer LIMIT 1)",
    "SELECT id FROM orders a WHERE NOT EXISTS (SELECT FROM orders b "
    "WHERE b.customer_id = a.customer_id AND b.amount > a.amount)",
    f"SELECT id, EXISTS (SELECT {OF_C} AND o.units >= c.referrer) FROM customers c",
    "SELECT id FROM customers WHERE id IN (SELECT customer_id FROM events) OR region = 'n'",
    "SELECT id FROM customers WHERE referrer NOT IN (SELECT customer_id FROM events)",
    "SELECT id FROM customers WHERE id NOT IN (SELECT order_id FROM lines WHERE line = 1)",
    f"SELECT id, referrer IN (SELECT units {OF_C}) a, referrer > ALL (SELECT units {OF_C}) b, "
    f"referrer <= ANY (SELECT units {OF_C}) c, referrer <> ANY (SELECT units {OF_C}) d "
    "FROM customers c",
    "SELECT id FROM orders WHERE amount >= ALL (SELECT price FROM lines WHERE order_id < 3)",
    "SELECT id, (customer_id, units) IN (SELECT id, referrer FROM customers) FROM orders",
    "SELECT id FROM orders WHERE (units, id) NOT IN (SELECT referrer, id FROM customers)",
    "SELECT id, (units, id) < (2, 9) a, (units, customer_id) IN ((1, 2), (0, NULL)) b, "
    "(units, amount) IS NULL c, (units, id) = (SELECT 1, max(id) FROM orders) d FROM orders",
    "SELECT id FROM orders WHERE amount > (SELECT avg(price) FROM lines)",
    "SELECT id, amount <= (SELECT max(price) FROM lines WHERE line = 2) FROM orders",
    "SELECT id FROM orders WHERE amount = (SELECT max(amount) FROM orders)",
    "SELECT id FROM orders a WHERE amount < (SELECT 2 * avg(price) FROM lines WHERE order_id = id)",
    "SELECT id FROM orders WHERE units > (SELECT count(*) FROM lines WHERE order_id = id)",
    "SELECT id FROM orders WHERE units < (SELECT referrer FROM customers c WHERE c.id = 3)",
    "SELECT status, count(*) FROM orders GROUP BY 1 "
    "HAVING count(*) > (SELECT count(*) / 2 FROM events)",
    "SELECT customer_id, (SELECT name FROM customers c WHERE c.id = customer_id), "
    "sum((SELECT count(*) FROM lines WHERE order_id = orders.id)) FROM orders GROUP BY 1",
    "SELECT status, (SELECT count(*) FROM lines WHERE line < min(o.units)) "
    "FROM orders o GROUP BY 1",
    "SELECT (SELECT region FROM customers c WHERE c.id = customer_id), count(*) FROM orders "
    "GROUP BY (SELECT region FROM customers c WHERE c.id = customer_id)",
    f"SELECT id FROM customers c WHERE EXISTS (SELECT {OF_C} AND NOT EXISTS "
    "(SELECT FROM lines l WHERE l.order_id = o.id AND l.line = c.referrer))",
    "SELECT id, (SELECT count(*) FROM (SELECT id FROM orders WHERE customer_id = c.id "
    "UNION SELECT line FROM lines WHERE order_id = c.referrer) u) FROM customers c",
    "SELECT id, (SELECT max(kind || c.profile::text) FROM events) FROM customers c",
    "SELECT c.id, o.id o FROM customers c LEFT JOIN orders o ON o.customer_id = c.id "
    "AND o.id = (SELECT max(id) FROM orders WHERE customer_id = c.id)",
    "SELECT c.id, o.id o FROM customers c LEFT JOIN orders o ON o.customer_id = c.id "
    "AND EXISTS (SELECT FROM lines WHERE order_id = o.id AND line <= c.referrer)",
    f"SELECT id, ARRAY(SELECT o.id {OF_C} ORDER BY amount DESC, id) FROM customers c",
    "SELECT id, CASE WHEN units > 0 THEN (SELECT sum(line / units) FROM lines) END FROM orders",
    f"SELECT id, CASE WHEN (SELECT count(*) {OF_C}) < 2 THEN (SELECT units {OF_C}) END "
    "FROM customers c",
    "SELECT (SELECT max(c.referrer) FROM regions LIMIT 1) FROM customers c",
    "SELECT id, (SELECT max(x) FROM (SELECT c.referrer AS x FROM regions) d) FROM customers c",
    "SELECT (SELECT sum(d.one)) FROM (SELECT 1 AS one FROM customers) d",
    f"SELECT id FROM customers c WHERE 0 IN (SELECT count(*) {OF_C})",
    f"SELECT id FROM customers c WHERE referrer NOT IN (SELECT units + 1 {OF_C})",
    f"SELECT id, (SELECT sum(r) FROM (SELECT rank() OVER (ORDER BY units) + count(*) OVER () r "
    f"{OF_C}) t) FROM customers c",
    "SELECT id, (SELECT count(*) FROM lines l FULL JOIN events e ON e.customer_id = l.line "
    "AND e.customer_id = c.referrer) FROM customers c",
    "SELECT id FROM orders WHERE units = 0 OR 6 / units IN (SELECT line FROM lines)",
    "SELECT id, CASE WHEN id < 0 THEN (SELECT sum(1 / line) FROM lines) END FROM orders",
    "SELECT id FROM orders WHERE id < 0 AND units > (SELECT line FROM lines)",
]

RELATIONS = [
    "SELECT c.id, o.id o FROM customers c JOIN orders o ON c.id IN (o.customer_id, o.units)",
    "SELECT c.id, count(o.id) FROM customers c LEFT JOIN orders o "
    "ON c.region = 'n' AND (c.id = o.units AND o.id > 9 OR o.customer_id = c.id) GROUP BY 1",
    "SELECT c.id, sum(amount) FROM customers c, orders WHERE c.id IN (customer_id, units) "
    "GROUP BY 1",
    "SELECT e.*, o.id FROM orders o JOIN events e "
    "ON e.customer_id = ANY (ARRAY[o.units, o.customer_id, o.units])",
    "SELECT id, (SELECT count(*) FROM regions WHERE code = ANY (tags || region || 'n'::text)) "
    "FROM customers",
    "SELECT id FROM customers c WHERE NOT EXISTS "
    "(SELECT FROM lines l WHERE c.id = l.line OR c.id = l.order_id)",
    "SELECT c.id, o.id o FROM customers c FULL JOIN orders o "
    "ON c.id = o.id AND (c.referrer = o.units OR c.referrer = o.customer_id)",
    "SELECT 1 AS one, 'a' AS a, (SELECT count(*) FROM events)",
    "SELECT * FROM (VALUES (1, 'a'), (2.5, NULL), (3, 'c')) v (n, t)",
    "SELECT id, label FROM ONLY orders JOIN (VALUES (1, 'one'), (2, 'two')) v (n, label) "
    "ON n = units",
    "SELECT c.id, o.id o FROM customers c FULL JOIN orders o ON o.customer_id = c.id AND units > 0",
    "SELECT * FROM events FULL JOIN (SELECT id customer_id, 1 one FROM customers) c "
    "USING (customer_id)",
    "SELECT c.id, o.id o FROM customers c FULL JOIN orders o ON o.id = c.id WHERE o.units > 0",
    "SELECT c.id, s.* FROM customers c LEFT JOIN (SELECT customer_id, count(*), 'x' x "
    "FROM orders GROUP BY 1) s ON s.customer_id = c.id",
    "SELECT * FROM (SELECT id, 6 / units AS part, units FROM orders) s WHERE units <> 0",
    f"SELECT c.id, t.* FROM customers c, LATERAL (SELECT o.id o, c.name {OF_C} "
    "ORDER BY amount, o.id LIMIT 2) t",
    f"SELECT c.id, t.* FROM customers c LEFT JOIN LATERAL (SELECT count(*), min(o.id) {OF_C}) t "
    "ON true",
    f"SELECT c.id, t.* FROM customers c LEFT JOIN LATERAL (SELECT count(*) n {OF_C}) t ON n < 3",
    "SELECT c.id, t.* FROM customers c LEFT JOIN LATERAL (SELECT o.id o, c.id + 1 n FROM orders o "
    "WHERE o.id > c.referrer ORDER BY o.id OFFSET 1 LIMIT 1) t ON true",
    "SELECT id, twice FROM orders, LATERAL (SELECT units * 2 AS twice) t WHERE twice > 2",
    "WITH t AS (SELECT customer_id, sum(units) n FROM orders GROUP BY 1), u (top) AS "
    "(SELECT max(n) FROM t) SELECT a.customer_id, b.n FROM t a, t b, u "
    "WHERE a.n = top AND b.customer_id < a.customer_id",
    f"SELECT id, (WITH t AS (SELECT units {OF_C}) SELECT count(*) FROM t "
    "WHERE units = (SELECT max(units) FROM t)) FROM customers c",
    "SELECT customer_id FROM events UNION SELECT referrer FROM customers UNION SELECT NULL",
    "SELECT 'c' kind, id FROM customers UNION ALL SELECT 'o', id FROM orders WHERE units > 0",
    "SELECT customer_id FROM orders INTERSECT SELECT customer_id FROM events",
    "SELECT customer_id FROM orders EXCEPT SELECT customer_id FROM events",
    "(SELECT id FROM orders ORDER BY id LIMIT 3) UNION ALL SELECT line FROM lines "
    "ORDER BY 1 DESC LIMIT 9",
    "SELECT DISTINCT ON (customer_id) customer_id, id FROM orders ORDER BY 1, placed DESC, id",
    "SELECT id, amount FROM orders ORDER BY amount DESC NULLS LAST, id LIMIT 5 OFFSET 2",
    "SELECT id FROM orders ORDER BY units FETCH FIRST 3 ROWS WITH TIES",
    "SELECT o.id, c.name FROM orders o LEFT JOIN customers c ON c.id = customer_id "
    "ORDER BY o.id DESC LIMIT 4",
    "SELECT DISTINCT units FROM orders ORDER BY units DESC LIMIT 2",
    "SELECT status, units, count(*), grouping(status, units) FROM orders "
    "GROUP BY ROLLUP (status, units)",
    "SELECT status, units, sum(amount) FROM orders GROUP BY CUBE (1, 2) HAVING units IS NULL",
    "SELECT kind, count(*) FROM events GROUP BY GROUPING SETS ((kind), (), (kind, customer_id))",
    "SELECT o.id FROM orders o, customers c WHERE (c.id = customer_id AND units = 1 AND "
    "region = 'n') OR (c.id = customer_id AND units = 2 AND region <> 'n')",
]

WINDOWS = [
    f"SELECT id, row_number() OVER ({BY_CUSTOMER} ORDER BY placed, id), "
    "rank() OVER (ORDER BY units), dense_rank() OVER (ORDER BY units) FROM orders",
    f"SELECT * FROM (SELECT id, customer_id, row_number() OVER ({BY_CUSTOMER} ORDER BY amount, id) "
    "n FROM orders) t WHERE n <= 2 AND customer_id > 1",
    f"SELECT * FROM (SELECT id, rank() OVER ({BY_CUSTOMER} ORDER BY units) n FROM orders) t "
    "WHERE 3 > n",
    "SELECT id, lag(amount) OVER w, lead(units, 2, -1) OVER w, ntile(3) OVER w, "
    "sum(amount) OVER (w ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING), first_value(id) OVER w, "
    "nth_value(id, 2) OVER w FROM orders WINDOW w AS (PARTITION BY status ORDER BY id)",
    f"SELECT id, sum(amount) OVER ({BY_CUSTOMER}), count(*) OVER () FROM orders",
    "SELECT id, count(*) OVER () FROM orders ORDER BY id LIMIT 3",
    "SELECT id, count(*) OVER (ORDER BY units DESC RANGE BETWEEN 1 PRECEDING AND CURRENT ROW), "
    "max(id) OVER (ORDER BY placed::date RANGE '1 day' PRECEDING), "
    "sum(id) OVER (ORDER BY units GROUPS 1 PRECEDING) FROM orders",
    "SELECT status, sum(sum(units)) OVER (ORDER BY status), "
    "percent_rank() OVER (ORDER BY count(*)) FROM orders GROUP BY status",
]

SETS_AND_RECORDS = [
    "SELECT (last).* FROM (SELECT (array_agg(l ORDER BY line))[1] last FROM lines l "
    "GROUP BY order_id) x",
    "SELECT id, (jsonb_each(jsonb_build_object('a', units, 'b', amount))).* FROM orders",
    "SELECT c.id, r.* FROM customers c, jsonb_to_recordset(jsonb_build_array(to_jsonb(c), "
    """'{"tags": [[1], [2]]}'::jsonb)) r (name varchar(10), tags text[], profile jsonb, x int)""",
    "SELECT n, units FROM (SELECT id n, to_json(o) j FROM orders o) s "
    "LEFT JOIN json_to_record(j) AS (units numeric(3, 1), status status) ON status > 'new'",
    "WITH s AS (SELECT unnest('{new,paid}'::status[]) s) "
    "SELECT s, count(id) FROM s LEFT JOIN orders ON status = s GROUP BY s",
    "SELECT id, tag, n FROM customers, unnest(tags) WITH ORDINALITY t (tag, n)",
    "SELECT id, tag FROM customers LEFT JOIN unnest(tags) tag ON tag <> 'a'",
    "SELECT id, unnest(tags), generate_series(1, referrer % 4) FROM customers",
    "SELECT unnest(tags) tag, count(*) FROM customers GROUP BY 1",
    "SELECT n, count(id) FROM generate_series(0, 4) n LEFT JOIN orders ON units = n GROUP BY n",
    "SELECT id, ARRAY(SELECT upper(t) FROM unnest(tags) t) FROM customers",
    "SELECT customer_id FROM orders INTERSECT ALL SELECT customer_id FROM events",
    "SELECT units FROM orders EXCEPT ALL SELECT customer_id FROM events",
    "SELECT c.id, row_to_json(r) FROM customers c LEFT JOIN regions r ON code = region",
    "SELECT id, ROW(id, name), to_json(ROW(id, 'a')) FROM customers",
    f"SELECT id, (SELECT json_agg(t) FROM (SELECT o.id, amount {OF_C} ORDER BY o.id DESC) t) "
    "FROM customers c",
    "SELECT customer_id, string_agg(reference, ',' ORDER BY id) FILTER (WHERE units > 0), "
    "percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) FROM orders GROUP BY 1",
]

# The rows are years from the present, or else compared with a time years from it.
SINCE = "now() - (current_date - DATE '2024-02-15') * interval '1 day'"
CLOCK = [
    f"SELECT id FROM orders WHERE placed > {SINCE}",
    f"SELECT id FROM orders WHERE placed BETWEEN {SINCE} AND now() OR units = 1",
    "SELECT id FROM orders WHERE now() - placed > interval '1 month'",
    "SELECT id FROM orders WHERE extract(epoch FROM now() - placed) > 3600",
    f"SELECT id, extract(epoch FROM {SINCE} - placed) / 3600 > 24 a, "
    f"-14 >= date_part('day', placed - ({SINCE})) b, "
    f"(extract(epoch FROM placed - ({SINCE})) / 86400)::int < 20 c FROM orders",
    f"SELECT id FROM orders WHERE extract(epoch FROM {SINCE}) - extract(epoch FROM placed) > 60",
    "SELECT id FROM orders WHERE coalesce(placed, now()) - '2024-02-10' > interval '1 day'",
    f"SELECT id, least(placed, {SINCE}) < '2024-03-01' a, "
    "now() <= greatest(now(), placed) b FROM orders",
    f"SELECT id, tstzrange(placed, placed + units * interval '9 days', '(]') @> {SINCE} "
    "FROM orders",
    "SELECT id, extract(year FROM age(now(), placed::date)) FROM orders",
    "SELECT id FROM orders WHERE placed > now() - units * interval '100000 days'",
    "SELECT id, placed + interval '1 day' < now() a, placed::date <> current_date b FROM orders",
    f"SELECT status, count(*) FILTER (WHERE placed < {SINCE}) FROM orders GROUP BY 1",
    "SELECT c.id, o.id o FROM customers c LEFT JOIN orders o "
    f"ON o.customer_id = c.id AND placed > {SINCE}",
    f"SELECT id FROM customers c WHERE EXISTS (SELECT {OF_C} AND placed > {SINCE})",
    "SELECT id, extract(year FROM now()) > extract(year FROM placed) FROM orders",
    "SELECT id, extract(century FROM current_date) FROM orders",
]
