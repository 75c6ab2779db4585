-- weir.service runs this at every start. What exists as written is left alone.

-- CREATE SOURCE CONNECTOR shop WITH (
--   'connector.class' = 'postgres',
--   'connection.url'  = 'postgresql://weir:PASSWORD@localhost/shop');

-- CREATE MATERIALIZED VIEW customer_totals AS
--   SELECT customer_id, sum(amount) AS total FROM orders GROUP BY customer_id;
