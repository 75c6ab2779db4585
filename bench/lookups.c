/* Looks up random customers at a fixed rate, and prints the seconds from when each was due. */
#include <unistd.h>

#include "paced.h"
#include "weir_client.h"

enum {
    LOOKUPS_A_SECOND = 2000
};

int main(int count, char **arguments)
{
    if (count != 4) {
        die("usage", "lookups PORT SECONDS CUSTOMERS");
    }
    int weir = connect_to_weir(arguments[1]);
    long lookups = LOOKUPS_A_SECOND * strtol(arguments[2], NULL, 10);
    long customers = strtol(arguments[3], NULL, 10);
    double start = now_seconds();

    srandom((unsigned)getpid()); /* Or one run would warm the very keys of the next. */
    sleep_precisely();
    for (long i = 0; i < lookups; i++) {
        double due = start + (double)i / LOOKUPS_A_SECOND;
        char path[128];

        snprintf(path, sizeof path, "/v1/views/customer_totals/%ld", 1 + random() % customers);
        sleep_until(due);
        weir_get(weir, path);
        printf("%.9f\n", now_seconds() - due);
    }
    return 0;
}
