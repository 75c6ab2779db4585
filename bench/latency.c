/*
 * Sends one-row inserts at a fixed rate. For each tenth it prints the seconds from when it was
 * due until it was seen: by a bare replication client, or with PORT by a lookup in the view.
 */
#include <pthread.h>
#include <semaphore.h>

#include "paced.h"
#include "weir_client.h"

enum {
    INSERTS_A_SECOND = 1000,
    WRITERS = 5,
    SAMPLE_EVERY = 10, /* A multiple of WRITERS, so that the first writer sends all samples. */
    GIVE_UP_SECONDS = 60,
    POLLS_PER_WAIT = 20,    /* A poll's pause is this part of the time waited so far. */
    CUSTOMER_STRIDE = 7919, /* A prime, so that no customer comes twice before all have. */
};

struct run {
    long inserts;
    long customers;
    double start;
    sem_t committed_samples;
};

struct writer {
    struct run *run;
    PGconn *database;
    long first;
    pthread_t thread;
};

static long customer_of(const struct run *run, long insert)
{
    return 1 + insert * CUSTOMER_STRIDE % run->customers;
}

static double due(const struct run *run, long insert)
{
    return run->start + (double)insert / INSERTS_A_SECOND;
}

static void *write_inserts(void *argument)
{
    struct writer *writer = argument;
    struct run *run = writer->run;

    for (long insert = writer->first; insert < run->inserts; insert += WRITERS) {
        char customer[32];
        const char *values[] = {customer};

        snprintf(customer, sizeof customer, "%ld", customer_of(run, insert));
        sleep_until(due(run, insert));
        expect_result(writer->database,
                      PQexecPrepared(writer->database, "", 1, values, NULL, NULL, 0),
                      PGRES_COMMAND_OK);
        if (insert % SAMPLE_EVERY == 0) {
            sem_post(&run->committed_samples);
        }
    }
    return NULL;
}

static void start_writers(struct run *run, const char *url, struct writer *writers)
{
    static const char insert[] = "INSERT INTO orders (customer_id) VALUES ($1)";

    for (long i = 0; i < WRITERS; i++) {
        PGconn *database = connect_to(url, false);

        expect_result(database, PQprepare(database, "", insert, 1, NULL), PGRES_COMMAND_OK);
        writers[i] = (struct writer){.run = run, .database = database, .first = i};
    }
    run->start = now_seconds() + 0.5;
    for (long i = 0; i < WRITERS; i++) {
        pthread_create(&writers[i].thread, NULL, write_inserts, &writers[i]);
    }
}

/* The customer of the next inserted order, which is its second column. */
static long receive_customer(PGconn *stream)
{
    enum {
        FIRST_COLUMN = XLOG_DATA_HEADER_SIZE + 8, /* 'I', the table, 'N' and a count. */
        COLUMN_HEADER = 5,                        /* 't' and a length, here below 128. */
    };
    long customer = 0;

    while (!customer) {
        char *message = NULL;
        int length = receive(stream, false, &message);

        if (message[0] == 'w' && length > FIRST_COLUMN && message[XLOG_DATA_HEADER_SIZE] == 'I') {
            const char *id = message + FIRST_COLUMN + COLUMN_HEADER;

            customer = strtol(id + id[-1] + COLUMN_HEADER, NULL, 10);
        }
        PQfreemem(message);
    }
    return customer;
}

static void watch_stream(struct run *run, PGconn *stream, double *seen)
{
    long *inserts = calloc((size_t)run->customers + 1, sizeof *inserts);

    for (long insert = 0; insert < run->inserts; insert++) {
        inserts[customer_of(run, insert)] = insert;
    }
    for (long left = run->inserts; left > 0; left--) {
        seen[inserts[receive_customer(stream)]] = now_seconds();
    }
    free(inserts);
}

/* The number of orders that the view shows for the customer. */
static long look_up(int server, long customer)
{
    static const char field[] = "\"orders\":";
    char path[128];

    snprintf(path, sizeof path, "/v1/views/customer_totals/%ld", customer);
    const char *orders = strstr(weir_get(server, path), field);

    if (!orders) {
        die("no count of orders at", path);
    }
    return strtol(orders + strlen(field), NULL, 10);
}

static void watch_view(struct run *run, int server, const long *counts, double *seen)
{
    for (long insert = 0; insert < run->inserts; insert += SAMPLE_EVERY) {
        /* Polling before the commit would only take the processor from the database. */
        sem_wait(&run->committed_samples);
        while (look_up(server, customer_of(run, insert)) == counts[insert]) {
            double waited = now_seconds() - due(run, insert);

            if (waited > GIVE_UP_SECONDS) {
                die("an insert never showed", "the view is stuck");
            }
            sleep_until(now_seconds() + waited / POLLS_PER_WAIT);
        }
        seen[insert] = now_seconds();
    }
}

int main(int count, char **arguments)
{
    if (count != 4 && count != 5) {
        die("usage", "latency URL INSERTS CUSTOMERS [PORT]");
    }
    struct run run = {.inserts = strtol(arguments[2], NULL, 10),
                      .customers = strtol(arguments[3], NULL, 10)};
    struct writer writers[WRITERS];

    if (run.inserts < 1 || run.inserts > run.customers) {
        die("could not start", "each insert needs a customer of its own");
    }
    PGconn *stream = count == 4 ? start_replication(arguments[1]) : NULL;
    int server = stream ? -1 : connect_to_weir(arguments[4]);
    long *counts = calloc((size_t)run.inserts, sizeof *counts);
    double *seen = calloc((size_t)run.inserts, sizeof *seen);

    for (long insert = 0; !stream && insert < run.inserts; insert += SAMPLE_EVERY) {
        counts[insert] = look_up(server, customer_of(&run, insert));
    }
    sleep_precisely();
    sem_init(&run.committed_samples, 0, 0);
    start_writers(&run, arguments[1], writers);
    if (stream) {
        watch_stream(&run, stream, seen);
    } else {
        watch_view(&run, server, counts, seen);
    }
    for (long i = 0; i < WRITERS; i++) {
        pthread_join(writers[i].thread, NULL);
        PQfinish(writers[i].database);
    }
    for (long insert = 0; insert < run.inserts; insert += SAMPLE_EVERY) {
        printf("%.9f\n", seen[insert] - due(&run, insert));
    }
    free(counts);
    free(seen);
    PQfinish(stream);
    return 0;
}
