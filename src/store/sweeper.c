#include "store/sweeper.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

enum {
    FEWEST_DELETIONS = 500,
    URGENT_DELETIONS = 100000, /* With fewer, it first rests, and lets the deleting pause. */
    PAUSE_MS = 100,
    LONGEST_WAIT_MS = 10000,
    SIZE_FOR_EACH_DELETED_BYTE = 8,
    SMALL_RANGE_BYTES = 1024 * 1024,
    REST_FACTOR = 3,
    MOST_RANGES = 1024,
    /* Of BottommostLevelCompaction. A file that was only moved would keep its deletions. */
    FORCE_OPTIMIZED = 3,
};

struct range {
    struct range *next;
    struct buffer prefix;
    struct buffer first;
    struct buffer last;
    uint64_t count;
    uint64_t bytes;
    uint64_t awaited_count;
    int64_t began_ms;
    int64_t changed_ms;
};

struct sweeper {
    rocksdb_t *database;
    rocksdb_column_family_handle_t *family;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct range *ranges; /* The newest first. */
    bool is_stopping;
};

static void remove_range(struct range **link)
{
    struct range *range = *link;

    *link = range->next;
    buffer_free(&range->prefix);
    buffer_free(&range->first);
    buffer_free(&range->last);
    free(range);
}

static struct range *find_range(struct sweeper *sweeper, const struct store_deletions *deletions)
{
    size_t count = 0;

    for (struct range **link = &sweeper->ranges; *link; link = &(*link)->next) {
        if (slice_equal(buffer_slice(&(*link)->prefix), deletions->prefix)) {
            return *link;
        }
        if (++count == MOST_RANGES) {
            remove_range(link);
            break;
        }
    }
    struct range *range = memory_alloc(1, sizeof *range);

    *range = (struct range){
        .next = sweeper->ranges, .awaited_count = FEWEST_DELETIONS, .began_ms = clock_steady_ms()};
    buffer_set(&range->prefix, deletions->prefix);
    buffer_set(&range->first, deletions->first);
    sweeper->ranges = range;
    return range;
}

void sweeper_note(struct sweeper *sweeper, const struct store_deletions *deletions)
{
    pthread_mutex_lock(&sweeper->lock);
    struct range *range = find_range(sweeper, deletions);

    if (slice_compare(deletions->first, buffer_slice(&range->first)) < 0) {
        buffer_set(&range->first, deletions->first);
    }
    if (slice_compare(deletions->last, buffer_slice(&range->last)) > 0) {
        buffer_set(&range->last, deletions->last);
    }
    if (range->count < range->awaited_count &&
        range->count + deletions->count >= range->awaited_count) {
        pthread_cond_signal(&sweeper->changed);
    }
    range->count += deletions->count;
    range->bytes += deletions->bytes;
    range->changed_ms = clock_steady_ms();
    pthread_mutex_unlock(&sweeper->lock);
}

static uint64_t size_in_files(const struct sweeper *sweeper, struct slice first, struct slice last)
{
    uint64_t size = 0;
    char *problem = NULL;

    rocksdb_approximate_sizes_cf(sweeper->database, sweeper->family, 1, &first.data, &first.length,
                                 &last.data, &last.length, &size, &problem);
    rocksdb_free(problem);
    return size;
}

/* It counts no further than FEWEST_DELETIONS. */
static uint64_t count_dropped(const struct sweeper *sweeper, struct slice start, struct slice end)
{
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    uint64_t count = 0;

    rocksdb_readoptions_set_ignore_range_deletions(options, true);
    rocksdb_readoptions_set_iterate_upper_bound(options, end.data, end.length);
    rocksdb_iterator_t *keys =
        rocksdb_create_iterator_cf(sweeper->database, options, sweeper->family);

    rocksdb_iter_seek(keys, start.data, start.length);
    for (; count < FEWEST_DELETIONS && rocksdb_iter_valid(keys); count++) {
        rocksdb_iter_next(keys);
    }
    rocksdb_iter_destroy(keys);
    rocksdb_readoptions_destroy(options);
    return count;
}

void sweeper_note_drop(struct sweeper *sweeper, struct slice start, struct slice end)
{
    if (count_dropped(sweeper, start, end) == FEWEST_DELETIONS) {
        sweeper_note(sweeper,
                     &(struct store_deletions){.prefix = start,
                                               .first = start,
                                               .last = end,
                                               .count = FEWEST_DELETIONS,
                                               .bytes = size_in_files(sweeper, start, end)});
    }
}

static bool is_worth_sweeping(const struct sweeper *sweeper, const struct range *range)
{
    uint64_t size = size_in_files(sweeper, buffer_slice(&range->first), buffer_slice(&range->last));

    return size <= SMALL_RANGE_BYTES + range->bytes * SIZE_FOR_EACH_DELETED_BYTE;
}

/* Unlinks a range that is due. Otherwise it lowers `*next_ms` to when one may be. */
static struct range *take_range(struct sweeper *sweeper, int64_t rested_ms, int64_t *next_ms)
{
    int64_t now_ms = clock_steady_ms();

    for (struct range **link = &sweeper->ranges; *link; link = &(*link)->next) {
        struct range *range = *link;

        if (range->count < range->awaited_count) {
            continue;
        }
        bool is_busy =
            now_ms < range->changed_ms + PAUSE_MS && now_ms < range->began_ms + LONGEST_WAIT_MS;

        if (range->count < URGENT_DELETIONS && (is_busy || now_ms < rested_ms)) {
            *next_ms = now_ms + PAUSE_MS;
        } else if (is_worth_sweeping(sweeper, range)) {
            *link = range->next;
            return range;
        } else {
            range->awaited_count = range->count + range->count / 8;
        }
    }
    return NULL;
}

static void compact(const struct sweeper *sweeper, const struct range *range)
{
    rocksdb_compactoptions_t *options = rocksdb_compactoptions_create();

    rocksdb_compactoptions_set_exclusive_manual_compaction(options, false);
    rocksdb_compactoptions_set_bottommost_level_compaction(options, FORCE_OPTIMIZED);
    rocksdb_compact_range_cf_opt(sweeper->database, sweeper->family, options, range->first.data,
                                 range->first.length, range->last.data, range->last.length);
    rocksdb_compactoptions_destroy(options);
}

static void *run_thread(void *argument)
{
    struct sweeper *sweeper = argument;
    int64_t rested_ms = 0;

    pthread_mutex_lock(&sweeper->lock);
    while (!sweeper->is_stopping) {
        int64_t started_ms = clock_steady_ms();
        int64_t next_ms = INT64_MAX;
        struct range *range = take_range(sweeper, rested_ms, &next_ms);

        if (!range) {
            clock_wait_until(&sweeper->changed, &sweeper->lock, next_ms);
            continue;
        }
        pthread_mutex_unlock(&sweeper->lock);
        compact(sweeper, range);
        remove_range(&range);
        rested_ms = started_ms + (clock_steady_ms() - started_ms) * (1 + REST_FACTOR);
        pthread_mutex_lock(&sweeper->lock);
    }
    pthread_mutex_unlock(&sweeper->lock);
    return NULL;
}

struct sweeper *sweeper_start(rocksdb_t *database, rocksdb_column_family_handle_t *family)
{
    struct sweeper *sweeper = memory_alloc(1, sizeof *sweeper);

    sweeper->database = database;
    sweeper->family = family;
    pthread_mutex_init(&sweeper->lock, NULL);
    pthread_cond_init(&sweeper->changed, NULL);
    thread_start(&sweeper->thread, "sweeper", run_thread, sweeper);
    return sweeper;
}

void sweeper_stop(struct sweeper *sweeper)
{
    pthread_mutex_lock(&sweeper->lock);
    sweeper->is_stopping = true;
    pthread_cond_signal(&sweeper->changed);
    pthread_mutex_unlock(&sweeper->lock);
    rocksdb_disable_manual_compaction(sweeper->database);
    pthread_join(sweeper->thread, NULL);
    while (sweeper->ranges) {
        remove_range(&sweeper->ranges);
    }
    free(sweeper);
}
