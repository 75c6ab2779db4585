/*
 * Runs the statements in a file, a line each, which change a row and return a place in the log
 * after it. Prints for each the seconds from its commit until a read of the view reflects it.
 */
#include "weir_client.h"

enum {
    PACE_MS = 5
};

static double time_change(PGconn *database, int weir, const char *view, const char *statement)
{
    PGresult *result = PQexec(database, statement);
    double start = now_seconds();
    char path[256];

    if (PQntuples(result) != 1) {
        die("a statement changed no row", PQerrorMessage(database));
    }
    snprintf(path, sizeof path, "/v1/views/%s?limit=1&after=%s", view, PQgetvalue(result, 0, 0));
    PQclear(result);
    weir_get(weir, path);
    return now_seconds() - start;
}

int main(int count, char **arguments)
{
    if (count != 5) {
        die("usage", "changes URL WEIR_PORT VIEW FILE");
    }
    PGconn *database = connect_to(arguments[1], false);
    int weir = connect_to_weir(arguments[2]);
    FILE *statements = fopen(arguments[4], "r");
    char statement[4096];

    if (!statements) {
        die("could not open", arguments[4]);
    }
    while (fgets(statement, sizeof statement, statements)) {
        printf("%.9f\n", time_change(database, weir, arguments[3], statement));
        sleep_ms(PACE_MS);
    }
    fclose(statements);
    PQfinish(database);
    return 0;
}
