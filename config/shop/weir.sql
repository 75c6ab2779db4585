-- docker-compose.yml gives this to `weir serve --init`, which runs it at every start.

CREATE SOURCE CONNECTOR shop WITH (
  'connector.class' = 'postgres',
  'connection.url'  = 'postgresql://weir:example-password@postgres:5432/shop');

CREATE MATERIALIZED VIEW customer_totals AS
  SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total
  FROM customers c JOIN orders o ON o.customer_id = c.id
  GROUP BY c.id, c.name;
