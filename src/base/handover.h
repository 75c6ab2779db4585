/*
 * handover.h - tells ThreadSanitizer of an order between threads that a library keeps out of sight.
 *
 * What a thread did before it gave a token comes before what another does after taking it. A token
 * is any address. These order nothing themselves, and are empty in other builds.
 */
#pragma once

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define HANDOVER_GIVE(token) __tsan_release(token)
#define HANDOVER_TAKE(token) __tsan_acquire(token)
#else
#define HANDOVER_GIVE(token) ((void)(token))
#define HANDOVER_TAKE(token) ((void)(token))
#endif
