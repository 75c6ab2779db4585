"""Views compute on citext, hstore, addresses and ranges as PostgreSQL does."""

from harness import refusal

SCHEMA = r"""
    CREATE EXTENSION citext;
    CREATE EXTENSION hstore;
    CREATE TABLE users (email citext PRIMARY KEY, name text, traits hstore, ip inet,
                        ages int4range);
    CREATE TABLE visits (id int PRIMARY KEY, email citext, aliases citext[]);
    INSERT INTO users VALUES
        ('Ann@Example.com', 'ann@example.com', 'a=>1, "b \"c"=>NULL', '10.0.0.9', '[1,3]'),
        ('bob@example.com', 'Bob', '', '9.0.0.1/8', 'empty'),
        ('ÉVA@test.org', NULL, 'a=>"x\\y"', '::1', '(,2)'),
        ('Cy@test.org', 'bob', NULL, '10.0.0.10', '[1,4)');
    INSERT INTO visits VALUES
        (1, 'ANN@example.com', '{BOB@example.com}'), (2, 'éva@TEST.org', NULL),
        (3, 'Ann@Example.com', '{}'), (4, NULL, '{x}');
"""
CHANGES = """
    UPDATE users SET email = upper(email), traits = traits || 'z=>2' WHERE name <> 'Bob';
    INSERT INTO visits VALUES (5, 'CY@test.org', NULL), (6, 'nobody', '{cy@test.org}');
    DELETE FROM visits WHERE id = 1;
"""
EXPRESSIONS = """
    email = 'ann@example.COM'; email = name; email IN ('BOB@example.com', 'éva@test.org')
    email < 'c'; email LIKE '%EXAMPLE%'; name LIKE email; email ~ '^b'; email !~ 'TEST'
    email || '!' = 'BOB@example.com!'; coalesce(name, email) = 'éva@test.org'; length(email)
    nullif(email, 'BOB@example.com'); split_part(email, 'E', 2); strpos(email, 'EX')
    replace(email, 'EXAMPLE.', '-'); regexp_replace(email, 'e', '_', 'g'); regexp_match(email, 'E.')
    regexp_replace(email, 'e', '_', 'gc'); position('EX' IN email); name::citext = 'BOB'
    rank() OVER (ORDER BY email); rank() OVER (ORDER BY ip); rank() OVER (ORDER BY ages)
    traits; to_jsonb(traits); traits -> 'a'; traits ? 'b "c'; traits ?| ARRAY['z', 'y']
    traits @> 'a => 1'; traits <@ 'a=>1,"b \\"c"=>null'; traits::jsonb
"""
QUERIES = [
    "SELECT DISTINCT u.* FROM users u JOIN visits v USING (email)",
    "SELECT u.email, count(v.id) FROM users u LEFT JOIN visits v ON v.email = u.email GROUP BY 1",
    "SELECT v.id, u.email FROM visits v JOIN users u ON u.email = v.aliases[1]",
    "SELECT v.id, u.email FROM visits v JOIN users u ON u.email = ANY (v.aliases)",
    "SELECT id FROM visits WHERE email NOT IN (SELECT email FROM users)",
    "SELECT count(DISTINCT email), string_agg(email, ',' ORDER BY email, id) FROM visits",
    "WITH w AS (SELECT 'éva@test.org'::citext AS email) SELECT id FROM w JOIN visits USING (email)",
    "SELECT ages, count(*) FROM users GROUP BY ages",
]


def test_views_equal_the_database(cache):
    cache.database.execute(SCHEMA)
    expressions = filter(str.strip, EXPRESSIONS.replace("\n", ";").split(";"))
    items = ", ".join(f"{expression} AS x{i}" for i, expression in enumerate(expressions))
    cache.create_view("by_email", f"SELECT email, {items} FROM users")
    for i, query in enumerate(QUERIES):
        cache.create_view(f"v{i}", query)
    cache.check()
    cache.database.execute(CHANGES)
    cache.check()

    assert cache.weir.lookup("by_email", "BOB@Example.com").json()["email"] == "bob@example.com"
    assert [row["ip"] for row in cache.weir.rows("v0", ip="eq.0::1/128")] == ["::1"]
    assert [row["count"] for row in cache.weir.rows(f"v{len(QUERIES) - 1}", ages="eq.[1,3]")] == [2]
    for name in cache.queries:
        assert cache.weir.sql(f"VERIFY MATERIALIZED VIEW {name}")[0]["equal"], name
    query = "SELECT email SIMILAR TO 'a%' FROM users"
    assert "Cast the citext to text" in refusal(cache.create_view, "similar_to", query)
