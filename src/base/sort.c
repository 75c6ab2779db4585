#include "base/sort.h"

#include <endian.h>
#include <stdlib.h>

#include "base/memory.h"

enum {
    FIRST_CAPACITY = 64,
    KEPT_CAPACITY = 4096
};

void sort_list_add(struct sort_list *list, struct map_item *item)
{
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? list->capacity * 2 : FIRST_CAPACITY;
        list->entries = memory_resize(list->entries, list->capacity, sizeof *list->entries);
    }
    uint64_t head[2] = {0, 0};

    memcpy(head, item->key.data, item->key.length < sizeof head ? item->key.length : sizeof head);
    list->entries[list->count++] = (struct sort_entry){{be64toh(head[0]), be64toh(head[1])}, item};
}

static int compare_entries(const void *left_entry, const void *right_entry)
{
    const struct sort_entry *left = left_entry;
    const struct sort_entry *right = right_entry;

    for (size_t i = 0; i < 2; i++) {
        if (left->head[i] != right->head[i]) {
            return left->head[i] < right->head[i] ? -1 : 1;
        }
    }
    return slice_compare(left->item->key, right->item->key);
}

static bool is_sorted(const struct sort_list *list)
{
    for (size_t i = 1; i < list->count; i++) {
        if (compare_entries(&list->entries[i - 1], &list->entries[i]) > 0) {
            return false;
        }
    }
    return true;
}

void sort_list_sort(struct sort_list *list)
{
    if (!is_sorted(list)) {
        qsort(list->entries, list->count, sizeof *list->entries, compare_entries);
    }
}

void sort_list_reset(struct sort_list *list)
{
    if (list->capacity > KEPT_CAPACITY) {
        sort_list_free(list);
    }
    list->count = 0;
}

void sort_list_free(struct sort_list *list)
{
    free(list->entries);
    *list = (struct sort_list){0};
}
