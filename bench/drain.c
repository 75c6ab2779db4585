/* Discards a backlog of transactions, and prints the rows that they changed and the seconds. */
#include "replication.h"

int main(int count, char **arguments)
{
    if (count != 3) {
        die("usage", "drain URL TRANSACTIONS");
    }
    double start = now_seconds();
    PGconn *stream = start_replication(arguments[1]);
    long changes = 0;

    for (long left = strtol(arguments[2], NULL, 10); left > 0; left--) {
        changes += discard_transaction(stream, true);
    }
    printf("%ld %f\n", changes, now_seconds() - start);
    PQfinish(stream);
    return 0;
}
