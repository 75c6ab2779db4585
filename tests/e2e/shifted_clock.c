/*
 * Preloaded into a server, it moves the wall clock by the nanoseconds in the file that
 * SHIFTED_CLOCK_FILE names. libfaketime would do, but it deadlocks with jemalloc as they start.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NANOS_PER_SECOND INT64_C(1000000000)

static const _Atomic int64_t *shift;

__attribute__((constructor)) static void map_shift(void)
{
    const char *path = getenv("SHIFTED_CLOCK_FILE");
    int file = path ? open(path, O_RDONLY) : -1;

    shift = mmap(NULL, sizeof *shift, PROT_READ, MAP_SHARED, file, 0);
    if (shift == MAP_FAILED) {
        abort();
    }
    close(file);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);

    if (result == 0 && clock == CLOCK_REALTIME && shift) {
        int64_t nanos = time->tv_sec * NANOS_PER_SECOND + time->tv_nsec + *shift;

        *time = (struct timespec){.tv_sec = nanos / NANOS_PER_SECOND,
                                  .tv_nsec = nanos % NANOS_PER_SECOND};
    }
    return result;
}
