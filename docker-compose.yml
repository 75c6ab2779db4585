# Weir as a sidecar beside PostgreSQL, with a small shop and one cached query.
#
#   docker-compose up --build -d
#   curl localhost:8088/v1/views/customer_totals/42
#   docker-compose exec postgres psql -U postgres shop \
#     -c 'INSERT INTO orders (customer_id, amount) VALUES (42, 10)'
#
# The passwords are examples and Weir's ports ask for none, so they are published on loopback only.
version: "3.8"

services:
  postgres:
    image: postgres:15
    command: [postgres, -c, wal_level=logical, -c, max_slot_wal_keep_size=2GB]
    environment:
      POSTGRES_DB: shop
      POSTGRES_PASSWORD: example-superuser-password
    volumes:
      - ./config/shop/postgres.sql:/docker-entrypoint-initdb.d/shop.sql:ro
      - postgres-data:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, on which the server listens only once the shop is loaded.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 2s
      retries: 60
    restart: unless-stopped

  weir:
    build: .
    command: [serve, --init, /etc/weir/init.sql]
    environment:
      WEIR_MEMORY_LIMIT: 256MB
    depends_on:
      postgres:
        condition: service_healthy
    ports:
      - "127.0.0.1:8083:8083"
      - "127.0.0.1:8088:8088"
    volumes:
      - ./config/shop/weir.sql:/etc/weir/init.sql:ro
      - weir-data:/var/lib/weir
    restart: unless-stopped

volumes:
  postgres-data:
  weir-data:
