/*
 * processors.c - makes every machine look alike to the HTTP server.
 *
 * On two cores a listener has one thread, so no two of its handlers could be seen to race.
 */
#include <sys/sysinfo.h>

enum {
    PROCESSORS = 8
};

int get_nprocs(void)
{
    return PROCESSORS;
}
