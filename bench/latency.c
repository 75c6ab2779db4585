/*
 * Sends paced inserts, and prints for each the seconds until it was seen: by a bare
 * replication client, or with WEIR_PORT by a lookup in the view.
 */
#include "weir_client.h"

enum {
    PACE_MS = 5,
    GIVE_UP_SECONDS = 30,
    CUSTOMER_STRIDE = 7919, /* A prime, so that the inserts spread over all customers. */
};

/* The number of orders that the view shows for the customer. */
static long look_up(int weir, const char *customer)
{
    static const char field[] = "\"orders\":";
    char path[128];

    snprintf(path, sizeof path, "/v1/views/customer_totals/%s", customer);
    const char *orders = strstr(weir_get(weir, path), field);

    if (!orders) {
        die("no count of orders for customer", customer);
    }
    return strtol(orders + strlen(field), NULL, 10);
}

static void send_insert(PGconn *database, const char *customer)
{
    if (!PQsendQueryPrepared(database, "", 1, &customer, NULL, NULL, 0)) {
        die("could not send an insert", PQerrorMessage(database));
    }
}

static void finish_insert(PGconn *database)
{
    for (PGresult *result; (result = PQgetResult(database));) {
        expect_result(database, result, PGRES_COMMAND_OK);
    }
}

static double time_stream(PGconn *database, PGconn *stream, const char *customer)
{
    double start = now_seconds();

    send_insert(database, customer);
    discard_transaction(stream, false);
    double seconds = now_seconds() - start;

    finish_insert(database);
    return seconds;
}

static double time_lookup(PGconn *database, int weir, const char *customer)
{
    long before = look_up(weir, customer);
    double start = now_seconds();

    send_insert(database, customer);
    /* Polling before the commit would only take the processor from the database. */
    finish_insert(database);
    while (look_up(weir, customer) == before) {
        if (now_seconds() - start > GIVE_UP_SECONDS) {
            die("an insert never showed for customer", customer);
        }
    }
    return now_seconds() - start;
}

int main(int count, char **arguments)
{
    if (count != 4 && count != 5) {
        die("usage", "latency URL INSERTS CUSTOMERS [WEIR_PORT]");
    }
    long inserts = strtol(arguments[2], NULL, 10);
    long customers = strtol(arguments[3], NULL, 10);
    PGconn *database = connect_to(arguments[1], false);
    PGconn *stream = count == 4 ? start_replication(arguments[1]) : NULL;
    int weir = stream ? -1 : connect_to_weir(arguments[4]);

    expect_result(database,
                  PQprepare(database, "", "INSERT INTO orders (customer_id) VALUES ($1)", 1, NULL),
                  PGRES_COMMAND_OK);
    for (long i = 0; i < inserts; i++) {
        char customer[32];

        snprintf(customer, sizeof customer, "%ld", 1 + i * CUSTOMER_STRIDE % customers);
        printf("%.9f\n", stream ? time_stream(database, stream, customer)
                                : time_lookup(database, weir, customer));
        sleep_ms(PACE_MS);
    }
    PQfinish(stream);
    PQfinish(database);
    return 0;
}
