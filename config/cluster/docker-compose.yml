# A broker and three Weirs that count words.
#
#   docker-compose up --build -d
#   curl localhost:8088/ksql -d "{\"ksql\": \"INSERT INTO lines VALUES ('to be or not to be');\"}"
#   curl localhost:8089/v1/views/word_counts/be
#   curl localhost:8090/v1/cluster
#
# Weir's ports ask for no password, so they are published on loopback only.
version: "3.8"

x-weir: &weir
  build: ../..
  command: [serve, --init, /etc/weir/init.sql]
  environment:
    WEIR_BOOTSTRAP_SERVERS: kafka:9092
    WEIR_GROUP_ID: words
  depends_on: [kafka]
  volumes:
    - ./word-count.sql:/etc/weir/init.sql:ro
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.0.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

  # Each advertises its host name.
  weir-1:
    <<: *weir
    hostname: weir-1
    ports: ["127.0.0.1:8088:8088"]
  weir-2:
    <<: *weir
    hostname: weir-2
    ports: ["127.0.0.1:8089:8088"]
  weir-3:
    <<: *weir
    hostname: weir-3
    ports: ["127.0.0.1:8090:8088"]
