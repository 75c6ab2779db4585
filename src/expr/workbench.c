#include "expr/workbench.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MOST_KEPT = 256, /* On a shelf. A full one is emptied. */
    LONGEST_PATTERN = 32768,
};

struct kept {
    struct map_item item;
    struct arena arena;
    void *thing;
    void (*release)(void *thing);
};

struct workbench {
    struct buffer text;
    struct json_reader json_reader;
    struct map shelves[SHELF_COUNT];
};

static _Thread_local struct workbench *current;
static pthread_key_t owner;

static void free_kept(struct kept *kept)
{
    if (kept->thing && kept->release) {
        kept->release(kept->thing);
    }
    arena_free(&kept->arena);
    free(kept);
}

static void empty_shelf(struct map *shelf)
{
    for (size_t i = 0; i < shelf->capacity; i++) {
        if (shelf->slots[i].item) {
            free_kept((struct kept *)shelf->slots[i].item);
        }
    }
    map_free(shelf);
}

static void free_workbench(void *argument)
{
    struct workbench *workbench = argument;

    for (size_t i = 0; i < SHELF_COUNT; i++) {
        empty_shelf(&workbench->shelves[i]);
    }
    json_reader_free(&workbench->json_reader);
    buffer_free(&workbench->text);
    free(workbench);
    current = NULL;
}

static void create_owner(void)
{
    pthread_key_create(&owner, free_workbench);
}

static struct workbench *this_workbench(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (!current) {
        current = memory_alloc(1, sizeof *current);
        pthread_once(&once, create_owner);
        pthread_setspecific(owner, current);
    }
    return current;
}

struct buffer *workbench_text(void)
{
    struct buffer *text = &this_workbench()->text;

    buffer_reset(text);
    return text;
}

struct json_reader *workbench_json_reader(void)
{
    return &this_workbench()->json_reader;
}

void *workbench_find(const struct workbench_maker *maker, struct slice text, struct error *err)
{
    struct map *shelf = &this_workbench()->shelves[maker->shelf];
    uint64_t hash = map_hash(text);
    struct kept *kept = map_find(shelf, text, hash);

    if (kept) {
        return kept->thing;
    }
    if (text.length > LONGEST_PATTERN || (text.length && memchr(text.data, 0, text.length))) {
        error_set(err, ERROR_DATA, "a pattern holds a NUL or is longer than %d bytes",
                  LONGEST_PATTERN);
        return NULL;
    }
    kept = memory_alloc(1, sizeof *kept);
    kept->item.key = slice_of(arena_text(&kept->arena, text));
    kept->release = maker->release;
    kept->thing = maker->make(kept->item.key.data, &kept->arena, err);
    if (!kept->thing) {
        err->code = ERROR_DATA;
        free_kept(kept);
        return NULL;
    }
    if (shelf->count == MOST_KEPT) {
        empty_shelf(shelf);
    }
    map_insert(shelf, &kept->item, hash);
    return kept->thing;
}
