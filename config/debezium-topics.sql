-- Views over the topics of a Debezium that runs elsewhere:
--   weir serve --set bootstrap.servers=localhost:9092 --init config/debezium-topics.sql

CREATE TABLE customers (id INT PRIMARY KEY, name STRING)
  WITH (kafka_topic = 'shop.public.customers', value_format = 'DEBEZIUM_JSON');

CREATE TABLE orders (id integer, customer_id integer, amount numeric(10,2), PRIMARY KEY (id))
  WITH (kafka_topic = 'shop.public.orders', value_format = 'DEBEZIUM_JSON');

CREATE MATERIALIZED VIEW customer_totals AS
  SELECT c.id, c.name, count(*) AS orders, sum(o.amount) AS total
  FROM customers c JOIN orders o ON o.customer_id = c.id
  GROUP BY c.id, c.name;
