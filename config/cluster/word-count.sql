-- Counts the words of every line that is inserted.
SET 'auto.offset.reset' = 'earliest';

CREATE STREAM lines (text STRING)
  WITH (kafka_topic = 'lines', value_format = 'JSON', partitions = 3);

CREATE STREAM words AS
  SELECT EXPLODE(REGEXP_EXTRACT_ALL('\w+', LCASE(text))) AS word FROM lines;

CREATE TABLE word_counts AS
  SELECT word, COUNT(*) AS count FROM words GROUP BY word;
