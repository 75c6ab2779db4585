/* clock.h - the time, and waiting for it. */
#pragma once

#include <pthread.h>
#include <stdint.h>

/* Since 1970. It may jump. */
int64_t clock_wall_ms(void);
/* Since an arbitrary start. It never goes back. */
int64_t clock_steady_ms(void);
/* pthread_cond_wait, for no longer than until clock_steady_ms() reaches the deadline. */
void clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ms);
